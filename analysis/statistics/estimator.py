"""The one estimator: a mean, or a signed sum of means, whose units come in clusters.

The interval, the p value and the smallest detectable effect all come from one t test:

- Its variance is a jackknife that leaves out whole clusters. Its degrees of freedom fall as the
  clusters grow unequal. With equal clusters it is Student's paired test on their means.
- Units may cross several sources of chance, such as topics and models. The test must then pass for
  each source alone, and for all together (Cameron, Gelbach and Miller 2011).
- Where most units have one value, a sample can miss the rare clusters that have another. So the
  variance grows with the distance from that value, as in Wilson's interval for a share.

Every array has an entry for each test, and many tests are made at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import digamma, fdtri, ndtri, polygamma, stdtr, stdtrit

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

ALPHA = 0.05
POWER = 0.8
_UNSEEN = 0.75
"""Wilson's slope is scaled by this, so that none in n reaches 3/n: the rule of three."""
_NEAR = 0.05
"""Values within this share of the scale count as one."""
_ROUNDING = 1e-4
"""No standard error is below this share of the scale."""
_CORRELATION = 0.02
"""Between the units of one cluster, as the degrees of freedom assume it."""
_MOST_BORROWED = 40
_LEAST_ALIKE = 8


class Scale(NamedTuple):
    """The ends of the units' values, and their `step`, which is 0 if they are continuous."""

    low: float
    high: float
    step: float = 0


class Units(NamedTuple):
    """Each array has an entry for each unit."""

    test: Indices
    part: Indices
    """Which of the test's means it belongs to."""
    values: Floats
    sources: Sequence[Indices]
    """Its cluster in each source of chance. The first is the items'."""
    doubt: Floats | None = None
    """A variance that its value has, and that the data do not show."""


@dataclass(frozen=True)
class Fit:
    """What the data say of each test. Arrays by source are source × test."""

    estimate: Floats
    units: Floats
    clusters: Floats
    """By source: the fewest that any of the means has."""
    variance: Floats
    """By source."""
    freedom: Floats
    """By source."""
    shared: Floats
    """The variance that every source's includes."""
    slope: Floats
    """Downwards and upwards: what the variance gains with the distance from the estimate."""
    free: Floats
    """Downwards and upwards: the distance before it gains any."""
    scatter: Floats
    """The variance between the units of the smallest mean."""
    fewest: Floats
    """The number of those units."""

    @classmethod
    def joined(cls, fits: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(f, n.name) for f in fits], -1) for n in fields(cls)))

    def routes(self, strict: Sequence[bool]) -> list[tuple[Floats, Floats]]:
        """The variances and degrees of freedom under which a test must pass.

        A source that is not `strict` has too few clusters to be tested alone.
        """
        routes = [
            (v, df) for v, df, own in zip(self.variance, self.freedom, strict, strict=True) if own
        ]
        if len(strict) > 1:
            parts = np.vstack([self.variance[:1], np.maximum(self.variance[1:] - self.shared, 0)])
            total = parts.sum(axis=0)
            routes.append((total, total**2 / (parts**2 / self.freedom).sum(axis=0)))
        return routes

    def borrowed(self) -> Self:
        """For tests that differ only in their items, such as one for each tag.

        A few models say little of how far models spread. The tests inform one another's spread as
        far as they turn out to be alike (Smyth 2004). No variance is lowered by that.
        """
        variance, freedom = self.variance.copy(), self.freedom.copy()
        for own, df, clusters in zip(variance[1:], freedom[1:], self.clusters[1:], strict=True):
            known = (own > 0) & (self.shared > 0) & (clusters > 1)
            if known.sum() < _LEAST_ALIKE:
                continue
            ratio: Floats = own[known] / self.shared[known]
            half: Floats = df[known] / 2
            logs: Floats = np.log(ratio) - digamma(half) + np.log(half)
            unlike = float(logs.var(ddof=1) - np.mean(polygamma(1, half)))
            prior = min(2 / max(unlike, 1e-9) + 1, _MOST_BORROWED, float(half.sum()) / 2)
            usual = max(float(np.exp(logs.mean() + digamma(prior / 2) - np.log(prior / 2))), 1)
            drawn = (prior * usual + 2 * half * ratio) / (prior + 2 * half)
            own[known] = np.maximum(drawn, ratio) * self.shared[known]
            df[known] += np.where(ratio / usual < fdtri(2 * half, prior, 0.99), prior, 0)
        return replace(self, variance=variance, freedom=freedom)


def fit(units: Units, tests: int, signs: Sequence[int], scale: Scale, null: float | None) -> Fit:
    """Each test's means, summed under their `signs`. Without a `null` nothing is being tested."""
    parts, values = len(signs), units.values
    size, mean_of = tests * parts, units.test * parts + units.part
    sign = np.tile(np.asarray(signs, np.float64), tests)
    n = _sums(mean_of, None, size)

    def by_test(each: Floats) -> Floats:
        return each.reshape(tests, parts)

    with np.errstate(invalid="ignore", divide="ignore"):
        means = _sums(mean_of, values, size) / n
        residuals = values - means[mean_of]
        scatter = _sums(mean_of, residuals**2, size) / np.maximum(n - 1, 1)
        floor = by_test((scale.step / n) ** 2).min(axis=1)
        floor = np.maximum(floor, (_ROUNDING * (scale.high - scale.low)) ** 2 + 1e-30)
        doubt = np.zeros(tests)
        if units.doubt is not None:
            doubt = by_test(_sums(mean_of, units.doubt, size) / n**2).sum(axis=1)
        jackknife = _Jackknife(mean_of, residuals, sign, n, parts)
        found = [jackknife.over(source) for source in units.sources]
        variance = np.array([np.maximum(one.variance, floor) + doubt for one in found])
        shared = variance[0]
        if len(found) > 1:
            shared = jackknife.over(combined(*units.sources)[0]).variance + doubt
        freedom = np.array([one.freedom for one in found])

        centre, room = _unseen(mean_of, values, n, scale, null, parts)
        slopes = room * _unseen_slope(found[0].effective, freedom[0].repeat(parts))
        slopes = np.where(sign > 0, slopes, slopes[::-1]).reshape(2, tests, parts)
        # Of two means, the less certain is the likelier to be the one that is off.
        share = by_test(1 / found[0].effective)
        slope = (slopes * share).sum(axis=2) / share.sum(axis=1)
        free = np.zeros((2, tests))
        if parts == 1:
            free = np.maximum([means - centre, centre - means], 0)
    smallest = np.arange(tests) * parts + by_test(n).argmin(axis=1)
    return Fit(
        by_test(sign * means).sum(axis=1),
        by_test(n).sum(axis=1),
        np.array([by_test(one.clusters).min(axis=1) for one in found]),
        variance,
        freedom,
        shared,
        slope,
        free,
        scatter[smallest],
        n[smallest],
    )


def interval(fit: Fit, strict: Sequence[bool]) -> tuple[Floats, Floats]:
    """The values that the test does not reject at 5%."""
    reach = np.zeros_like(fit.slope)
    for variance, freedom in fit.routes(strict):
        square = stdtrit(freedom, 1 - ALPHA / 2) ** 2
        plain, gain = np.sqrt(square * variance), square * fit.slope
        root = np.sqrt(np.maximum(gain**2 + 4 * (plain**2 - gain * fit.free), 0))
        reach = np.maximum(reach, np.where(plain <= fit.free, plain, (gain + root) / 2))
    return fit.estimate - reach[0], fit.estimate + reach[1]


def p_value(fit: Fit, strict: Sequence[bool], null: float = 0) -> Floats:
    distance, below = np.abs(fit.estimate - null), fit.estimate > null
    slope, free = (np.where(below, own[0], own[1]) for own in (fit.slope, fit.free))
    gained: Floats = slope * np.maximum(distance - free, 0)
    each = [2 * stdtr(df, -distance / np.sqrt(v + gained)) for v, df in fit.routes(strict)]
    return np.max(each, axis=0)


class Planting(NamedTuple):
    """How an effect would change the variance of values that move in steps."""

    step: float
    repeats: float
    """The answers that each unit averages."""
    paired: bool
    share: Floats | None = None
    """For a share: where it stands now."""


def detectable(fit: Fit, strict: Sequence[bool], alpha: Floats, planting: Planting) -> Floats:
    """The effect that the test finds four times in five at each `alpha`."""
    step, answers = planting.step, fit.fewest * planting.repeats
    now = fit.scatter * planting.repeats / step**2 if step else fit.scatter
    share, lean = planting.share, np.zeros_like(now)
    if share is not None:
        # An answer that changes adds variance if it was rare, or if the two sides mostly agree.
        agreed = np.nan_to_num(1 - now / (2 * share * (1 - share))) if planting.paired else 0
        lean = np.maximum(np.abs(1 - 2 * share), agreed)

    def squares(effect: Floats) -> Floats:
        """The mean square of the units' differences, in steps."""
        if share is None:
            moved = np.minimum(effect / step, 0.5)
            return np.maximum(np.hypot(now, moved) - moved**2, now) + (effect / step) ** 2
        moved = np.minimum(effect / step, 1)
        return np.maximum(now + moved * lean, moved if planting.paired else now / 2 + moved**2)

    def added(effect: Floats) -> Floats:
        if not step:
            return np.zeros_like(effect)
        return (squares(effect) - now - (effect / step) ** 2) * step**2 / answers

    found = np.zeros_like(fit.estimate)
    for seen, freedom in fit.routes(strict):
        variance = seen * (1 + 0.5 / freedom)  # A variance from few clusters is usually too low.
        critical = stdtrit(freedom, 1 - alpha / 2)
        effect = critical * np.sqrt(variance)
        for _ in range(12):
            then = np.maximum(variance + added(effect), variance / 4)
            if share is not None and planting.paired and planting.repeats == 1:
                # Most units would differ, so unseen clusters would count against the effect.
                majority = np.clip(squares(effect) + effect / step - 1, 0, 1)
                then += majority * effect * step * _unseen_slope(fit.freedom[0] + 1, fit.freedom[0])
            # A variance that rises with the estimate steadies the statistic.
            rise = (added(effect * 1.01) - added(effect)) / (0.02 * then)
            wobble = np.sqrt(np.clip(1 - rise, 0.5, 1) ** 2 + critical**2 / (2 * freedom))
            effect = (critical * (1 - 1 / (4 * freedom)) + ndtri(POWER) * wobble) * np.sqrt(then)
        found = np.maximum(found, effect)
    return found


def combined(*columns: Indices) -> tuple[Indices, Indices]:
    """A number from 0 for each combination of whole numbers, and the first row that has each."""
    key = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        if (width := int(column.max(initial=0)) + 1) * int(key.max(initial=0)) > 2**60:
            key = pd.factorize(key)[0]
        key = key * width + column
    codes, distinct = pd.factorize(key)
    first = np.empty(len(distinct), np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return codes, first


def _sums(index: Indices, values: Floats | None, size: int = 0) -> Floats:
    return np.bincount(index, values, size).astype(np.float64, copy=False)


class _Spread(NamedTuple):
    variance: Floats
    freedom: Floats
    clusters: Floats
    """For each mean, as is `effective`: so many equal clusters would say as much."""
    effective: Floats


class _Jackknife(NamedTuple):
    mean_of: Indices
    residuals: Floats
    sign: Floats
    n: Floats
    parts: int

    def over(self, source: Indices) -> _Spread:
        size, parts = len(self.n), self.parts
        cell, first = combined(self.mean_of, source)
        of, count = self.mean_of[first], _sums(cell, None)
        clusters = _sums(of, None, size)
        moves = _sums(cell, self.residuals) / np.maximum(self.n[of] - count, 1)
        moves *= (self.sign * np.sqrt(1 - 1 / clusters))[of]
        own = _sums(of, moves**2, size)
        joint, at = combined(of // parts, source[first])
        test = of[at] // parts
        variance = _sums(test, _sums(joint, moves) ** 2, size // parts)

        # The degrees of freedom follow from the design (Bell and McCaffrey 2002).
        expected = count * (1 + (count - 1) * _CORRELATION) / self.n[of] ** 2
        planned = _sums(of, expected, size)
        effective = planned**2 / _sums(of, expected**2, size)
        each = np.maximum(effective - 1, 1)

        def welch(weights: Floats) -> Floats:
            total = weights.reshape(-1, parts).sum(axis=1)
            return total**2 / (weights**2 / each).reshape(-1, parts).sum(axis=1)

        most = _sums(test, None, size // parts) - 1
        freedom = np.fmin(np.fmin(welch(planned), welch(own)), most)
        return _Spread(variance, np.maximum(freedom, 1), clusters, effective)


def _unseen_slope(clusters: Floats, freedom: Floats) -> Floats:
    return _UNSEEN / clusters * (ndtri(1 - ALPHA / 2) / stdtrit(freedom, 1 - ALPHA / 2)) ** 2


def _unseen(
    mean_of: Indices, values: Floats, n: Floats, scale: Scale, null: float | None, parts: int
) -> tuple[Floats, Floats]:
    """For each mean: the value that most units have, and downwards and upwards, how far from it an
    unseen cluster could lie, times how much of a majority they are."""
    medians = pd.Series(values).groupby(mean_of).median()
    centre = np.asarray(medians.reindex(range(len(n))), np.float64)
    near = _NEAR * (scale.high - scale.low)

    def share(around: Floats | float, within: float) -> Floats:
        return _sums(mean_of, (np.abs(values - around) <= within).astype(np.float64), len(n)) / n

    most = share(centre[mean_of], near if null is None else 1e-9)
    if null is None or parts > 1:
        room = np.array([centre - scale.low, scale.high - centre])
    else:
        empty = share(null, near)
        centre, most = np.where(most >= empty, centre, null), np.maximum(most, empty)
        down = np.where(centre > null + 1e-9, centre - null, centre - scale.low)
        room = np.array([down, np.where(centre < null - 1e-9, null - centre, scale.high - centre)])
    return centre, np.maximum(room, 0) * np.maximum(2 * most - 1, 0)
