"""From a comparison to the units that the estimator takes.

Samples of one question are averaged first. A factor that crosses the items is paired: only the
questions that both levels answered count, and the unit is their difference. A trait of items or of
models splits the units, and both sides are held to what they have in common otherwise.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from .measures import Coded, Measure
from .observations import FAMILY, ITEM, MODEL, REST, Comparison, Factor, Observations
from .statistics.estimator import Fit, Scale, fit
from .statistics.totals import Floats, Indices, Mask, Sets, Units, combined, numbered_within

MOST_LEVELS = 8
"""With more, each level is compared with the middle one, and not with every other."""
LEAST_CLUSTERS, LEAST_FAMILIES = 5, 3
_BEST = "\0best"
_MOST_CELLS = 2_000_000
"""Tags are tested in batches of about so many totals."""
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
        noun = observations.nouns.get(FAMILY, "maker" if coded.related else "model")
        least = LEAST_FAMILIES if sides == 1 else 2
        found.append(Source(FAMILY, noun, least, True))
    return found


class Contrast(NamedTuple):
    """Some choices of levels. Arrays have an entry for each choice in each group."""

    choices: Sequence[Sequence[Pair]]
    """Each has a pair for the factor, and then one for the factor across."""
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
        self.split = [f for f in self.factors if _splits(f) and f.sets is None]
        self.tags = next((factor for factor in self.factors if factor.sets is not None), None)
        cluster = comparison.cluster or observations.cluster
        sides = 2 if any(factor.of == "model" for factor in self.split) else 1
        self.sources = sources(coded, cluster, general=comparison.general, sides=sides)
        if self.tags:
            self.sources[0] = self.sources[0]._replace(least=self.tags.least)
        self.rows = coded.rows(comparison.where)
        for name in comparison.within:
            self.rows = self.rows[~coded.among(name, [""])[self.rows]]

        crossed = [f.name for f in observations.factors if not _splits(f)]
        crossed = [name for name in crossed if name not in (*names, *comparison.pooled)]
        models = [] if MODEL in names else [MODEL]
        items = [ITEM, *(source.column for source in self.sources if source.column != FAMILY)]
        traits = [factor.name for factor in self.split]
        common = [*comparison.within, *crossed]
        self._question, self._first = coded.key([*common, *models, *items, *traits], self.rows)
        self._group, first = coded.key(comparison.within, self._first)
        self.groups = coded.labels(comparison.within, first)
        self._clusters = [
            numbered_within(self._group, coded[source.column].codes[self._first])
            for source in self.sources
        ]
        # Models of one family count as one, once each has been paired with itself.
        self._kin = None
        if comparison.general and coded.related:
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
        given = zip(self.factors, (comparison.pairs, comparison.across_pairs), strict=False)
        choices = {f.name: self._pairs(f, own, measure) for f, own in given if f is not self.tags}
        versions = [(values, values) for values in (measure.values, *measure.alternatives)]
        versions += [measure.bounds, measure.bounds[::-1]] if measure.bounds else []
        own = [(added[self.rows], taken[self.rows]) for added, taken in versions]
        cells = _Cells(self._question, len(self._first), own, measure, self.rows)
        for pairs in product(*choices.values()):
            for tags in self._batches():
                yield self._contrast(measure, cells, dict(zip(choices, pairs, strict=True)), tags)

    def _batches(self) -> list[list[str]]:
        if self.tags is None:
            return [[]]
        tags = list(self.tags.sets or ())
        size = len(self.groups) * 2 ** len(self.factors) * (int(self._clusters[0].max()) + 1)
        step = max(_MOST_CELLS // size, 1)
        return [tags[start : start + step] for start in range(0, len(tags), step)]

    def _pairs(self, factor: Factor, given: object, measure: Measure) -> list[Pair]:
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

    def _contrast(
        self, measure: Measure, cells: "_Cells", chosen: dict[str, Pair], tags: Sequence[str]
    ) -> Contrast:
        part, inside = np.zeros(len(self._first), np.intp), np.ones(len(self._first), np.bool_)
        halves: list[Mask] = []
        for factor in self.split:
            a, b = (
                self.coded.among(factor.name, [one])[self._first] for one in chosen[factor.name]
            )
            part, inside = 2 * part + b, inside & (a | b)
            halves.append(b)
        splitting = [*self.split, *filter(None, [self.tags])]
        parts = list(product((0, 1), repeat=len(splitting)))
        signs = [(-1) ** sum(sides) for sides in parts]
        turned = np.sum(halves, axis=0) % 2 == 1
        combos = {s: self._cell(chosen, s) for s in product((0, 1), repeat=len(self.paired))}
        plain = [cells.means(0, False, *cell) for cell in combos.values()]
        if self.paired:  # What both sides withheld tells nothing of their difference.
            inside &= ~np.isnan(plain).all(axis=0)
        members = self._members(self.tags, tags) if self.tags else None

        def summed(version: int, turned: Mask) -> Floats:
            total = np.zeros(len(part))
            for sides, cell in combos.items():
                taken = sum(sides) % 2 == 1
                ours, theirs = (cells.means(version, one, *cell) for one in (taken, not taken))
                total += (-1 if taken else 1) * np.where(turned, theirs, ours)
            return total

        def kept(values: Floats) -> Mask:
            keep = inside & ~np.isnan(values)
            for shared, half in zip(self._shared, halves, strict=True):
                seen = [np.bincount(shared, keep & side) > 0 for side in (half, ~half)]
                keep &= (seen[0] & seen[1])[shared]
            return keep

        low, high, step = measure.scale
        reach = (high - low) * len(combos) / 2
        scale = Scale(-reach, reach, step) if self.paired else measure.scale
        null = 0 if self.factors else self.comparison.value
        values, doubt = summed(0, turned), None
        if measure.doubt is not None:
            doubt = np.sum([cells.doubt(*cell) for cell in combos.values()], axis=0)
        keep = kept(values)
        fits = [fit(self._units(keep, part, members, values, values, doubt), signs, scale, null)]
        for version in range(1, len(cells.versions)):
            values, bound = summed(version, turned), version > len(measure.alternatives)
            outside = summed(version, ~turned) if bound else values
            units = self._units(kept(values), part, members, values, outside, doubt)
            fits.append(fits[0].beside(units, signs) if bound else fit(units, signs, scale, null))

        # The last factor's levels are the two sides.
        sides = np.zeros((2, len(fits[0].estimate)))
        for own, means in zip(combos, plain, strict=True):
            each = self._units(keep, part, members, means, means).means()
            for theirs, column in zip(parts, each.T, strict=True):
                names = [factor.name for factor in (*self.paired, *splitting)]
                at = dict(zip(names, (*own, *theirs), strict=True))
                side = at.pop(self.factors[-1].name) if self.factors else 0
                sides[side] += (-1) ** sum(at.values()) * column
        choices = [
            [chosen.get(factor.name, (tag, REST)) for factor in self.factors]
            for tag in tags or [""]
        ]
        return Contrast(choices, fits, (sides[0], sides[1] + null))

    def _members(self, factor: Factor, tags: Sequence[str]) -> tuple[Floats, Floats | None]:
        unknown = Factor(factor.name, sets=factor.unknown)
        members = self.coded.members(factor, tags)
        return members, self.coded.members(unknown, tags) if factor.unknown else None

    def _units(
        self,
        keep: Mask,
        part: Indices,
        members: tuple[Floats, Floats | None] | None,
        values: Floats,
        outside: Floats,
        doubt: Floats | None = None,
    ) -> Units:
        rows = at = np.flatnonzero(keep)
        unit = np.arange(len(rows))
        if self._kin is not None:
            unit, first = combined(self._kin[rows])
            at = rows[first]
        counts = np.bincount(unit)

        def merged(each: Floats) -> Floats:
            return each[rows] if self._kin is None else np.bincount(unit, each[rows]) / counts

        own, sets = merged(values), None
        if members is not None:
            items = self.coded[ITEM].codes[self._first[at]]
            sets = Sets(
                items, members[0], own if outside is values else merged(outside), members[1]
            )
        parts = 2 ** len(self.split)
        return Units(
            (len(self.groups), parts),
            self._group[at] * parts + part[at],
            own,
            [codes[at] for codes in self._clusters],
            None if doubt is None else merged(doubt) / counts,
            sets,
        )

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
