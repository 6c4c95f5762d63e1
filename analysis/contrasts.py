"""From a comparison to the units that the estimator takes.

Samples of one question are averaged first. A factor that crosses the items is paired: only the
questions that both levels answered count, and the unit is their difference. A trait of items or of
models splits the units, and both sides are held to what they have in common otherwise.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from math import prod
from typing import NamedTuple

import numpy as np

from .measures import Coded, Measure
from .observations import FAMILY, ITEM, MODEL, REST, Comparison, Factor, Observations
from .statistics.estimator import Fit, Floats, Indices, Mask, Scale, Units, combined, fit

MOST_LEVELS = 8
"""With more, each level is compared with the middle one, and not with every other."""
LEAST_CLUSTERS, LEAST_FAMILIES = 5, 3
_BEST = "\0best"
Pair = tuple[str, str]


class Source(NamedTuple):
    """Something of which a study has only a sample."""

    column: str
    noun: str
    least: int
    """With fewer there is no test."""
    strict: bool


def sources(coded: Coded, cluster: str, *, general: bool, sides: int = 1) -> list[Source]:
    observations = coded.observations
    found = [Source(cluster, observations.noun(cluster), LEAST_CLUSTERS, True)]
    if (name := observations.wordings) and name != cluster and len(coded[name].levels) > 1:
        enough = len(coded[name].levels) >= LEAST_CLUSTERS
        found.append(Source(name, observations.noun(name), 1, enough))
    if general:
        related = len(coded[FAMILY].levels) < len(coded[MODEL].levels)
        least = LEAST_FAMILIES if sides == 1 else 2
        found.append(Source(FAMILY, "maker" if related else "model", least, True))
    return found


class Contrast(NamedTuple):
    """One choice of levels, in every group. Arrays have an entry for each group."""

    pairs: Sequence[Pair]
    """For the factor, and then for the one across."""
    fits: Sequence[Fit]
    """Of the measure, of its alternatives, and last of its two bounds, if it has any."""
    sides: tuple[Floats, Floats]
    """The two things whose difference is the estimate."""


class Design:
    """A comparison's rows, gathered into groups and questions."""

    def __init__(self, coded: Coded, comparison: Comparison) -> None:
        self.coded, self.comparison = coded, comparison
        observations: Observations = coded.observations
        names = [name for name in (comparison.factor, comparison.across) if name]
        self.factors = [observations.factor(name) for name in names]
        self.paired = [factor for factor in self.factors if not _splits(factor)]
        self.split = [factor for factor in self.factors if _splits(factor)]
        cluster = comparison.cluster or observations.cluster
        sides = 2 if any(factor.of == "model" for factor in self.split) else 1
        self.sources = sources(coded, cluster, general=comparison.general, sides=sides)
        self.rows = coded.rows(comparison.where)
        for name in comparison.within:
            self.rows = self.rows[~coded.among(name, [""])[self.rows]]

        crossed = [f.name for f in observations.factors if not _splits(f)]
        crossed = [name for name in crossed if name not in (*names, *comparison.pooled)]
        models = [] if MODEL in names else [MODEL]
        items = [ITEM, *(source.column for source in self.sources if source.column != FAMILY)]
        traits = [factor.name for factor in self.split if factor.sets is None]
        common = [*comparison.within, *crossed]
        self._question, self._first = coded.key([*common, *models, *items, *traits], self.rows)
        self._group, first = coded.key(comparison.within, self._first)
        self.groups = coded.labels(comparison.within, first)
        self._clusters = [coded[source.column].codes[self._first] for source in self.sources]
        # Models of one family count as one, once each has been paired with itself.
        self._kin = None
        if comparison.general and self.sources[-1].noun == "maker":
            self._kin = coded.key([*common, FAMILY, *items, *traits], self._first)[0]
        self.middle: dict[str, str] = {}
        """For a factor with many levels, the one that the others are compared with."""
        self._shared = [
            coded.key([*common, *(items if f.of == "model" else models)], self._first)[0]
            for f in self.split
        ]
        self._at: dict[str, dict[str, Indices]] = {}
        for factor in self.factors:
            if factor.sets is None:
                codes, levels = coded[factor.name]
                own = codes[self.rows]
                order = np.argsort(own, kind="stable")
                parts = np.split(order, np.cumsum(np.bincount(own, minlength=len(levels)))[:-1])
                named = zip(levels, parts, strict=True)
                self._at[factor.name] = {level: at for level, at in named if level and len(at)}

    @property
    def repeats(self) -> float:
        """The rows behind each mean that a unit is made of."""
        cells = [self.coded[factor.name].codes[self.rows] for factor in self.paired]
        return len(self.rows) / max(len(combined(self._question, *cells)[1]), 1)

    def best(self, measure: Measure) -> list[str]:
        """The level with the highest mean in each group."""
        at = self._at[self.factors[0].name]
        values, group = measure.values[self.rows], self._group[self._question]
        means = [_means(group[rows], values[rows], len(self.groups)) for rows in at.values()]
        levels = list(at)
        return [levels[top] for top in np.nan_to_num(means, nan=-np.inf).argmax(axis=0).tolist()]

    def contrasts(self, measure: Measure) -> Iterator[Contrast]:
        if not len(self.rows) or not all(self._at.values()):
            return
        comparison = self.comparison
        given = (comparison.pairs, comparison.across_pairs)
        choices = [
            self._pairs(f, own, measure) for f, own in zip(self.factors, given, strict=False)
        ]
        versions = [(values, values) for values in (measure.values, *measure.alternatives)]
        versions += [measure.bounds, measure.bounds[::-1]] if measure.bounds else []
        own = [(added[self.rows], taken[self.rows]) for added, taken in versions]
        cells = _Cells(self._question, len(self._first), own, measure, self.rows)
        for pairs in product(*choices):
            yield self._contrast(measure, cells, pairs)

    def _pairs(self, factor: Factor, given: object, measure: Measure) -> list[Pair]:
        if factor.sets is not None:
            return [(tag, REST) for tag in factor.sets]
        at = self._at[factor.name]
        if given == "best":
            group, best = self._group[self._question], np.array(self.best(measure), object)
            tops = [rows[best[group[rows]] == level] for level, rows in at.items()]
            self._best = np.sort(np.concatenate(tops))
            return [(_BEST, level) for level in at]
        if not isinstance(given, str) and isinstance(given, Sequence):
            pairs: Sequence[Pair] = given  # pyright: ignore[reportUnknownVariableType]
            return [(a, b) for a, b in pairs if a in at and b in at]
        if given == "all" or len(at) <= MOST_LEVELS:
            return [(a, b) for b, a in combinations(at, 2)]
        if factor.name not in self.middle:
            self.middle[factor.name] = self._middle(at, measure)
        return [(a, b) for b in [self.middle[factor.name]] for a in at if a != b]

    def _middle(self, at: dict[str, Indices], measure: Measure) -> str:
        values = measure.values[self.rows]
        known = {level: values[rows][~np.isnan(values[rows])] for level, rows in at.items()}
        # The reference must have answered enough to be compared with the others.
        usual = np.median([len(own) for own in known.values()])
        means = {level: own.mean() for level, own in known.items() if len(own) >= max(usual, 1)}
        ranked = sorted(means, key=means.__getitem__)
        return ranked[len(ranked) // 2] if ranked else next(iter(at))

    def _contrast(self, measure: Measure, cells: "_Cells", pairs: Sequence[Pair]) -> Contrast:
        chosen = dict(zip((factor.name for factor in self.factors), pairs, strict=True))
        part, signs = np.zeros(len(self._first), np.intp), [1]
        inside = np.ones(len(part), np.bool_)
        halves: list[Mask] = []
        for factor in self.split:
            a, b = self._sides(factor, chosen[factor.name])
            part, inside = 2 * part + b, inside & (a | b)
            signs = [sign * own for sign in signs for own in (1, -1)]
            halves.append(b)
        turned = np.asarray(signs)[part] < 0
        combos = [
            (prod(1 - 2 * side for side in sides), sides, self._cell(chosen, sides))
            for sides in product((0, 1), repeat=len(self.paired))
        ]
        low, high, step = measure.scale
        reach = (high - low) * len(combos) / 2
        scale = Scale(-reach, reach, step) if self.paired else measure.scale
        null = 0 if self.factors else self.comparison.value
        plain = [cells.means(0, False, *cell) for _, _, cell in combos]
        answered = ~np.isnan(plain).all(axis=0) | (not self.paired)
        doubt = None
        if measure.doubt is not None:
            doubt = np.sum([cells.doubt(*cell) for _, _, cell in combos], axis=0)
        fits: list[Fit] = []
        kept = inside
        for version in range(len(cells.versions)):
            values = np.zeros(len(part))
            for sign, _, cell in combos:
                ours, theirs = (cells.means(version, flag, *cell) for flag in (sign < 0, sign > 0))
                values += sign * np.where(turned, theirs, ours)
            keep = inside & answered & ~np.isnan(values)
            for shared, half in zip(self._shared, halves, strict=True):
                seen = [np.bincount(shared, keep & side) > 0 for side in (half, ~half)]
                keep &= (seen[0] & seen[1])[shared]
            kept = kept if fits else keep
            units = self._units(keep, part, values, doubt)
            fits.append(fit(units, len(self.groups), signs, scale, null))

        # The last factor's levels are the two sides.
        size, parts = len(self.groups), len(signs)
        sides = np.zeros((2, size))
        for (sign, own, _), means in zip(combos, plain, strict=True):
            units = self._units(kept, part, means, None)
            each = _means(units.test * parts + units.part, units.values, size * parts)
            for at, column in enumerate(each.reshape(size, parts).T):
                last = self.factors[-1] if self.factors else None
                side = 0 if last is None else at % 2 if _splits(last) else own[-1]
                sides[side] += sign * signs[at] * (1 - 2 * side) * column
        return Contrast(pairs, fits, (sides[0], sides[1] + null))

    def _units(self, keep: Mask, part: Indices, values: Floats, doubt: Floats | None) -> Units:
        at = np.flatnonzero(keep)
        values, doubt = values[at], None if doubt is None else doubt[at]
        if self._kin is not None:
            unit, first = combined(self._kin[at])
            at, counts = at[first], np.bincount(unit)
            values = np.bincount(unit, values) / counts
            doubt = None if doubt is None else np.bincount(unit, doubt) / counts**2
        return Units(self._group[at], part[at], values, [own[at] for own in self._clusters], doubt)

    def _sides(self, factor: Factor, pair: Pair) -> tuple[Mask, Mask]:
        """The questions on each side of a trait."""
        if factor.sets is not None:
            tagged = self.coded.tagged(factor.sets[pair[0]])[self._first]
            return tagged, ~tagged
        a, b = (self.coded.among(factor.name, [level])[self._first] for level in pair)
        return a, b

    def _cell(self, chosen: dict[str, Pair], sides: Sequence[int]) -> tuple[object, Indices]:
        """A name for these levels of the paired factors, and the places of their rows."""
        levels = [chosen[f.name][side] for f, side in zip(self.paired, sides, strict=True)]
        found = [
            self._best if level == _BEST else self._at[factor.name][level]
            for factor, level in zip(self.paired, levels, strict=True)
        ]
        if len(found) == 2:
            return tuple(levels), np.intersect1d(found[0], found[1], assume_unique=True)
        return tuple(levels), found[0] if found else np.arange(len(self.rows))


class _Cells:
    """Each question's mean at some levels of the paired factors."""

    def __init__(
        self,
        question: Indices,
        size: int,
        versions: Sequence[tuple[Floats, Floats]],
        measure: Measure,
        rows: Indices,
    ) -> None:
        self._question, self._size, self.versions = question, size, versions
        self._doubt = np.zeros(0) if measure.doubt is None else measure.doubt[rows]
        self._known: dict[object, Floats] = {}

    def means(self, version: int, taken: bool, name: object, at: Indices) -> Floats:
        """Of a version's values for what is added, or for what is `taken` away."""
        if (key := (version, taken, name)) not in self._known:
            if len(self._known) > 16 * len(self.versions):
                self._known.clear()
            values = self.versions[version][taken][at]
            self._known[key] = _means(self._question[at], values, self._size)
        return self._known[key]

    def doubt(self, _: object, at: Indices) -> Floats:
        question = self._question[at]
        counts = np.maximum(np.bincount(question, minlength=self._size), 1)
        return np.bincount(question, self._doubt[at], self._size) / counts**2


def _splits(factor: Factor) -> bool:
    return factor.of is not None or factor.sets is not None


def _means(index: Indices, values: Floats, size: int) -> Floats:
    known = ~np.isnan(values)
    counts = np.bincount(index[known], minlength=size)
    return np.bincount(index[known], values[known], size) / np.where(counts, counts, np.nan)
