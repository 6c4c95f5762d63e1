"""Estimates and tests, typed, from observations. All the tests of a page are corrected together."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .contrasts import LEAST_FAMILIES, Contrast, Design, Pair, Source, sources
from .measures import Coded, Measure
from .observations import FAMILY, ITEM, MODEL, WAVE, Comparison, Observations
from .statistics import estimator
from .statistics.correction import holm
from .statistics.estimator import ALPHA, Fit, Growth, Planting
from .statistics.hypercube import Balanced, levelled
from .statistics.totals import Floats, Units, numbered_within

_DETAIL = 0.5
"""The weight of a comparison that is a detail, where a main one has 1."""
_MOST_CELLS = 20_000


class Estimate(NamedTuple):
    """A mean or share in one cell. It has no interval where the cell has too few clusters."""

    measure: Measure
    cell: Mapping[str, str]
    estimate: float
    low: float
    high: float
    n: int
    where: Mapping[str, Collection[str]] = {}
    """What it is limited to, besides its `cell`."""


class Given(NamedTuple):
    """A test's interval and p value if withheld answers were like the given ones."""

    low: float
    high: float
    p: float


@dataclass(slots=True, eq=False)
class Test:
    __test__ = False

    observations: Observations
    comparison: Comparison
    measure: Measure
    cell: Mapping[str, str]
    pairs: Sequence[Pair]
    """The levels a and b of the factor, and then those of the one across."""
    sides: tuple[float, float]
    """What the estimate is the difference of."""
    estimate: float
    low: float
    high: float
    p: float
    given: Given
    bounds: tuple[float, float]
    """The least and the most that the estimate could be, whatever was withheld."""
    n: int
    clusters: Mapping[str, int]
    """For each source of chance, by its noun: the fewest on either side."""
    why: str
    """Why there is no p value, if there is none."""
    middle: bool
    """Its level b stands for many, as the one in the middle."""
    p_adjusted: float = np.nan
    alpha: float = np.nan
    """Its share of the page's 5%, at which it passes whatever the other tests do."""
    smallest: float = np.nan
    """The difference that it finds four times in five. Infinite if the scale has none so large."""

    @property
    def holds(self) -> bool:
        return self.p_adjusted < ALPHA


class _Batch(NamedTuple):
    """The tests of one measure in one comparison, and their `smallest` at given levels."""

    tests: list[Test]
    smallest: Callable[[Floats, Growth], Floats]
    sources: Sequence[Source]


class Inference(NamedTuple):
    observations: Sequence[Observations]
    estimates: Sequence[Estimate]
    tests: Sequence[Test]
    batches: Sequence[_Batch]

    def findable(
        self, comparison: Comparison, growth: Growth, planned: Growth | None = None
    ) -> tuple[float, float] | None:
        """What a typical test of a comparison would find four times in five in a larger study: at
        5%, and after the page's correction. None if no test could be made.

        It is typical of those that the `planned` study makes, since the further tests of a still
        larger one, such as of rare tags, would make that look worse.
        """
        own = [one for one in self.batches if one.tests and one.tests[0].comparison is comparison]
        made, usual = (
            [_testable(t, batch.sources, size) for batch in own for t in batch.tests]
            for size in (growth, planned or growth)
        )
        if not any(made):
            return None
        asked = {id(test.comparison): _weight(test.comparison) for test in self.tests}
        alpha = ALPHA * _weight(comparison) / sum(asked.values()) / sum(made)

        def typical(level: float) -> float:
            sizes = [batch.smallest(np.full(len(batch.tests), level), growth) for batch in own]
            return float(np.median(np.concatenate(sizes)[usual if any(usual) else made]))

        return (typical(ALPHA), corrected) if np.isfinite(corrected := typical(alpha)) else None

    def of(self, comparison: Comparison) -> list[Test]:
        return [test for test in self.tests if test.comparison is comparison]

    def cells(self, outcome: str, *by: str) -> list[Estimate]:
        """The estimates of an outcome in the cells of exactly these factors."""
        return [
            one
            for one in self.estimates
            if one.measure.outcome.name == outcome and set(one.cell) == set(by)
        ]


def infer(every: Sequence[Observations], *, cells: bool = True, share: float = 1) -> Inference:
    """Each comparison gets an equal share of the 5%, or a detail half as much, and divides it
    among its tests. So a question is no harder to answer because another has many parts.

    One part of a larger whole, such as one wave of a site, has only its `share` of the 5%.
    """
    estimates: list[Estimate] = []
    batches: list[_Batch] = []
    weights: list[float] = []
    for observations in every:
        coded = Coded(observations)
        estimates += _estimates(coded) if cells and observations.described else []
        for comparison in observations.comparisons if coded.measures else ():
            design = Design(coded, comparison)
            own = [
                _batch(design, measure, found)
                for measure in coded.measures
                if measure.outcome.name == comparison.outcome and not measure.mirror
                if (found := list(design.contrasts(measure)))
            ]
            tests = [test for batch in own for test in batch.tests]
            made = max(sum(not test.why for test in tests), 1)
            weights += [_weight(comparison) / made] * len(tests)
            batches += own
    tests = [test for batch in batches for test in batch.tests]
    correct(tests, weights, share)
    for own, smallest, _ in batches:
        sizes = smallest(np.array([test.alpha for test in own]), Growth())
        for test, size in zip(own, sizes, strict=True):
            test.smallest = np.nan if test.why else float(size)
    return Inference(every, estimates, tests, batches)


def correct(tests: Sequence[Test], weights: Sequence[float], share: float = 1) -> None:
    """Set each test's `p_adjusted` and `alpha`."""
    p = np.array([test.p for test in tests])
    total = float(np.sum(weights, where=~np.isnan(p))) or 1
    adjusted = np.minimum(holm(p, weights) / share, 1).tolist()
    for test, own, weight in zip(tests, adjusted, weights, strict=True):
        test.p_adjusted, test.alpha = own, ALPHA * share * min(weight / total, 1)


def means(
    coded: Coded, measure: Measure, by: Sequence[str], where: Mapping[str, Sequence[str]]
) -> list[Estimate]:
    """A measure in each cell of the columns `by`, where every row counts once."""
    rows = coded.rows(where)
    rows = rows[~np.isnan(measure.values[rows])]
    for name in by:
        rows = rows[~coded.among(name, [""])[rows]]
    cell, first = coded.key(by, rows)
    if not 0 < len(first) <= _MOST_CELLS:
        return []
    general = MODEL not in by and len(coded[FAMILY].levels) >= LEAST_FAMILIES
    cluster = coded.observations.cluster
    chance = sources(coded, ITEM if cluster in by else cluster, general=general)
    clusters = [numbered_within(cell, coded[source.column].codes[rows]) for source in chance]
    doubt = None if measure.doubt is None else measure.doubt[rows]
    values, freedom = measure.values[rows], np.inf
    if MODEL in by and coded.observations.balanced:
        factors = [
            Balanced(coded[name].codes[rows], np.array([own.get(v, 1) for v in coded[name].levels]))
            for name, own in coded.observations.balanced.items()
        ]
        values, added, freedom = levelled(values, cell, clusters[0], factors)
        doubt = added if doubt is None else doubt + added
    units = Units((len(first), 1), cell, values, clusters, doubt)
    fit = estimator.fit(units, [1], measure.scale, None)
    fit = replace(fit, freedom=np.minimum(fit.freedom, freedom))
    ends = np.array(estimator.interval(fit, [source.strict for source in chance]))
    ends[:, fit.clusters[0] < chance[0].least] = np.nan
    found = np.vstack([fit.estimate, ends])
    if measure.bounded:
        found = np.clip(found, measure.scale.low, measure.scale.high)
    return [
        Estimate(measure, labels, value, low, high, int(n), where)
        for labels, (value, low, high), n in zip(
            coded.labels(by, first), found.round(12).T.tolist(), fit.units, strict=True
        )
    ]


def _estimates(coded: Coded) -> Iterator[Estimate]:
    """Each model's and all models' means: overall, and in the cells that comparisons are about."""
    observations = coded.observations
    columns = [factor.name for factor in observations.factors if factor.sets is None]
    for measure in coded.measures:
        asked = [one for one in observations.comparisons if one.outcome == measure.outcome.name]
        named = [{*one.within, one.factor, one.across} for one in asked]
        # What means something else at each level is pooled only for a comparison that pools it.
        apart = {f.name for f in observations.factors if f.separate}.intersection(*named)
        apart -= {*observations.where}
        named = named or [{column} for column in columns]
        named = [set[str | None](), *named, set[str | None]().union(*named)]
        layouts = dict.fromkeys(tuple(c for c in columns if c in {*n, *apart, WAVE}) for n in named)
        for layout in layouts:
            where = {k: list(v) for k, v in observations.where.items() if k not in layout}
            yield from means(coded, measure, layout, where)
            if not any(observations.factor(name).of == "model" for name in layout):
                yield from means(coded, measure, [MODEL, *layout], where)


def _batch(design: Design, measure: Measure, contrasts: Sequence[Contrast]) -> _Batch:
    comparison, size = design.comparison, len(design.groups)
    strict = [source.strict for source in design.sources]
    fits = [Fit.joined(version) for version in zip(*(c.fits for c in contrasts), strict=True)]
    if design.tags:
        fits = [fit.borrowed() for fit in fits]
    null = 0 if design.factors else comparison.value
    main = fits[0]
    with np.errstate(invalid="ignore", divide="ignore"):
        ends = np.array([estimator.interval(fit, strict) for fit in fits]) - null
        turned = [np.sign(fit.estimate - null) != np.sign(main.estimate - null) for fit in fits]
        each = np.where(turned, 1, [estimator.p_value(fit, strict, null) for fit in fits])
    lowest, highest = measure.scale.low - null, measure.scale.high - null
    if design.factors:
        highest = (highest - lowest) * len(design.factors)
        lowest = -highest
    limits = (lowest, highest) if measure.bounded else (-np.inf, np.inf)
    estimates, plain = (
        np.array([fit.estimate for fit in fits]) - null,
        1 + len(measure.alternatives),
    )
    bounds = estimates[[0, *range(plain, len(fits))]]
    found = [np.clip([estimates[0], bounds.min(axis=0), bounds.max(axis=0)], *limits).round(12)]
    for versions in (len(fits), plain):
        hull = [ends[:versions, 0].min(axis=0), ends[:versions, 1].max(axis=0)]
        found += [np.clip(hull, *limits).round(12), each[:versions].max(axis=0)]
    numbers: list[list[float]] = np.vstack(found).T.tolist()
    choices = [pairs for contrast in contrasts for pairs in contrast.choices]
    sides = np.concatenate([contrast.sides for contrast in contrasts], axis=1)
    best = design.best(measure) if comparison.pairs == "best" else None

    tests: dict[int, Test] = {}
    for at in np.flatnonzero(~np.isnan(main.estimate)).tolist():
        group, pairs = at % size, choices[at // size]
        if best:
            pairs = [(best[group], pairs[0][1])]
            if pairs[0][0] == pairs[0][1]:
                continue
        counts = dict(zip(design.sources, map(int, main.clusters[:, at]), strict=True))
        why = _why(counts, bool(design.split or design.tags))
        estimate, least, most, *tested = numbers[at]
        low, high, p, *given = [np.nan] * len(tested) if why else tested
        tests[at] = Test(
            design.coded.observations,
            comparison,
            measure,
            design.groups[group],
            pairs,
            (float(sides[0, at]), float(sides[1, at])),
            estimate,
            low,
            high,
            p,
            Given(*given),
            (least, most),
            n=int(main.units[at]),
            clusters={source.noun: count for source, count in counts.items()},
            why=why,
            middle=comparison.factor in design.middle,
        )
    if best:
        # A lead over all is as sure as the least sure one (Hung and Fithian 2019).
        ranked = sorted(tests, key=lambda at: (tests[at].p if not tests[at].why else -1, at))
        tests = {at: tests[at] for at in sorted({at % size: at for at in ranked}.values())}

    repeats, paired = design.repeats, bool(design.paired)  # The design is too large to keep.

    def smallest(alpha: Floats, growth: Growth) -> Floats:
        levels = np.full(len(main.estimate), ALPHA)
        levels[list(tests)] = alpha
        low, high, step = measure.scale
        grown = fits if growth == Growth() else [fit.grown(growth) for fit in fits]
        share = (sides[1] - low) / step if step and step == high - low else None
        share = None if comparison.across else share
        near, far = sorted((-limits[0], limits[1]))
        room = (near, far) if measure.bounded and not comparison.factor else None
        signed = not comparison.factor and high - low == 2 * step and near == far
        planting = Planting(step, repeats, paired or share is None, share, signed, room)
        with np.errstate(invalid="ignore", divide="ignore"):
            found = [estimator.detectable(fit, strict, levels, planting) for fit in grown]
        found = np.max(found + np.abs([fit.estimate - main.estimate for fit in fits]), axis=0)
        return np.where(found > max(-limits[0], limits[1]), np.inf, found)[list(tests)]

    return _Batch(list(tests.values()), smallest, design.sources)


def _weight(comparison: Comparison) -> float:
    return comparison.weight * (_DETAIL if comparison.detail else 1)


def _testable(test: Test, sources: Sequence[Source], growth: Growth) -> bool:
    items, *others = test.clusters.values()
    enough = (count >= source.least for count, source in zip(others, sources[1:], strict=False))
    return items > 2 and items * growth.items >= sources[0].least and all(enough)


def _why(counts: Mapping[Source, int], split: bool) -> str:
    for source, count in counts.items():
        if count < source.least:
            sides = " on each side" if split else ""
            has = "one side has" if split else "this has"
            return f"a test needs {source.least} {source.noun}s{sides}, and {has} {count}"
    return ""
