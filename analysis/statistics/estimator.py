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
from scipy.special import digamma, fdtri, ndtri, polygamma, stdtr, stdtrit

from .totals import Floats, Indices, Units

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
_LEAST_ALIKE = 4


class Scale(NamedTuple):
    """The ends of the units' values, and their `step`, which is 0 if they are continuous."""

    low: float
    high: float
    step: float = 0


class Growth(NamedTuple):
    """How many times as large a study is to be."""

    items: float = 1
    models: float = 1
    samples: float = 1
    """They are given the most that they could do."""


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
    """The variance if all units were independent, which every source's includes."""
    slope: Floats
    """Downwards and upwards: what the variance gains with the distance from the estimate."""
    free: Floats
    """Downwards and upwards: the distance before it gains any."""
    scatter: Floats
    """The variance between the units of the smallest mean."""
    fewest: Floats
    """The number of those units."""
    tied: Floats
    """If most units are equal and all move alike: the variance gained, over the move squared."""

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

    def slope_at(self, freedom: Floats) -> Floats:
        """Unseen clusters of items widen an interval alike under any degrees of freedom."""
        first, own = (stdtrit(df, 1 - ALPHA / 2) for df in (self.freedom[0], freedom))
        return self.slope * (first / own) ** 2

    def beside(self, units: Units, signs: Sequence[int]) -> Self:
        """The fit of a bound. Its estimate is beyond the one that the withheld answers would have
        given, so it needs only their variance, and they are taken to cluster as the given ones."""
        means, _, _, shared = _moments(units)
        added = np.maximum(shared - self.shared, 0)
        estimate, variance = means @ np.asarray(signs, np.float64), self.variance + added
        return replace(self, estimate=estimate, variance=variance, shared=self.shared + added)

    def grown(self, growth: Growth) -> Self:
        """What is to be expected of a larger study. The last of several sources is the models'."""
        own = np.minimum(self.shared, self.variance[0])
        noise = own / (growth.items * growth.models * growth.samples)
        times = np.ones((len(self.variance), 1))
        times[-1], times[0] = growth.models, growth.items
        variance = np.maximum(self.variance - own, 0) / times + noise
        freedom, fewest = (self.freedom + 1) * times - 1, self.fewest * growth.items
        grown = replace(self, variance=variance, freedom=freedom, shared=noise, fewest=fewest)
        return replace(grown, tied=self.tied / growth.items)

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


def fit(units: Units, signs: Sequence[int], scale: Scale, null: float | None) -> Fit:
    """Each test's means, summed under their `signs`. Without a `null` nothing is being tested."""
    sign = np.asarray(signs, np.float64)
    means, n, scatter, shared = _moments(units)
    with np.errstate(invalid="ignore", divide="ignore"):
        floor = (scale.step / n.max(axis=1)) ** 2
        floor = np.maximum(floor, (_ROUNDING * (scale.high - scale.low)) ** 2 + 1e-30)
        doubt = 0 if units.doubt is None else (units.total(units.doubt) / n**2).sum(axis=1)
        found = [_jackknife(units, source, means, n, sign) for source in units.sources]
        variance = np.array([np.maximum(one.variance, floor) + doubt for one in found])
        freedom = np.array([one.freedom for one in found])
        clusters = np.array([one.clusters.min(axis=1) for one in found])
        for own, fewest, one in zip(variance[1:], clusters[1:], found[1:], strict=True):
            # A side of one model is held against what one more of the other side might show.
            lone, others = fewest == 1, one.clusters.max(axis=1)
            own[lone] *= 1 + others[lone]
            fewest[lone] = others[lone]

        centre, room, majority = _unseen(units, n, scale, null)
        effective = found[0].effective
        gain = majority * _unseen_slope(effective, freedom[0][:, None])
        slopes = room * gain
        # Of two means, the less certain is the likelier to be the one that is off.
        slope = (np.where(sign > 0, slopes, slopes[::-1]) / effective).sum(axis=2)
        slope /= (1 / effective).sum(axis=1)
    free, tied = np.zeros_like(slope), np.zeros(len(n))
    if len(signs) == 1:
        tied = gain[:, 0]
        free = np.maximum([means - centre, centre - means], 0)[:, :, 0]
    smallest = np.arange(len(n)), n.argmin(axis=1)
    spread = clusters, variance, freedom, shared + doubt, slope, free
    return Fit(means @ sign, n.sum(axis=1), *spread, scatter[smallest], n[smallest], tied)


def _moments(units: Units) -> tuple[Floats, Floats, Floats, Floats]:
    """Each mean, its units and their variance; and each test's variance, without clusters."""
    n = units.sums(0).round()
    with np.errstate(invalid="ignore", divide="ignore"):
        means = units.sums() / np.where(n > 0, n, np.nan)
        scatter = np.maximum(units.sums(2) - n * means**2, 0) / np.maximum(n - 1, 1)
    return means, n, scatter, (scatter / np.maximum(n, 1)).sum(axis=1)


def interval(fit: Fit, strict: Sequence[bool]) -> tuple[Floats, Floats]:
    """The values that the test does not reject at 5%."""
    reach = np.zeros_like(fit.slope)
    for variance, freedom in fit.routes(strict):
        square = stdtrit(freedom, 1 - ALPHA / 2) ** 2
        plain, gain = np.sqrt(square * variance), square * fit.slope_at(freedom)
        root = np.sqrt(np.maximum(gain**2 + 4 * (plain**2 - gain * fit.free), 0))
        reach = np.maximum(reach, np.where(plain <= fit.free, plain, (gain + root) / 2))
    return fit.estimate - reach[0], fit.estimate + reach[1]


def p_value(fit: Fit, strict: Sequence[bool], null: float = 0) -> Floats:
    distance: Floats = np.abs(fit.estimate - null)
    below = fit.estimate > null
    free = np.asarray(np.where(below, fit.free[0], fit.free[1]), np.float64)
    beyond = np.maximum(distance - free, 0)
    each: list[Floats] = []
    for variance, freedom in fit.routes(strict):
        slope = fit.slope_at(freedom)
        gained = np.asarray(np.where(below, slope[0], slope[1]), np.float64) * beyond
        each.append(2 * stdtr(freedom, -distance / np.sqrt(variance + gained)))
    return np.max(each, axis=0)


class Planting(NamedTuple):
    """How an effect would change the variance of values that move in steps."""

    step: float
    repeats: float
    """The answers that each unit averages."""
    paired: bool
    share: Floats | None = None
    """For a share: where it stands now."""
    signed: bool = False
    """Each unit is one step up, one down or none, as the difference of a pair is."""
    room: tuple[float, float] | None = None
    """For one mean on a bounded scale: from the tested value to the nearer and the farther end."""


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

    def loosened(effect: Floats) -> Floats:
        """Away from the end of a scale the variance grows, as that of a share does."""
        near, far = planting.room or (0, 0)
        if not 0 < near < far:
            return np.zeros_like(effect)
        return (near + effect) * np.maximum(far - effect, 0) / (near * far)

    def differing(effect: Floats) -> Floats:
        """The majority that would differ from the tested value, times how far they would."""
        moved = effect / step
        if planting.signed:  # Signed units change sides before any leaves 0.
            return np.clip(np.maximum(now, moved) + moved - 1, 0, 1) * step
        if share is not None and planting.paired:
            return np.clip(squares(effect) + moved - 1, 0, 1) * step
        if share is not None and planting.room:
            near, far = planting.room
            return np.clip(2 * (near / step + moved) - 1, 0, 1) * far
        return np.zeros_like(effect)

    found = np.zeros_like(fit.estimate)
    for seen, freedom in fit.routes(strict):
        variance = seen * (1 + 0.5 / freedom)  # A variance from few clusters is usually too low.
        critical = stdtrit(freedom, 1 - alpha / 2)
        effect = critical * np.sqrt(variance)
        for _ in range(12):
            then = np.maximum(
                variance + added(effect), variance * np.maximum(loosened(effect), 0.25)
            )
            if step and planting.repeats == 1:  # Unseen clusters would count against the effect.
                slope = _unseen_slope(fit.freedom[0] + 1, fit.freedom[0])
                then += differing(effect) * effect * slope
            # A variance that rises with the estimate steadies the statistic.
            rise = (added(effect * 1.01) - added(effect)) / (0.02 * then)
            # The standard error is uncertain: in the study that tests, and in this one. Half of the
            # second's variance serves both a typical page and one that is drawn at random.
            doubt = (critical**2 + effect**2 / then / 2) / (2 * freedom)
            wobble = np.sqrt(np.clip(1 - rise, 0.5, 1) ** 2 + doubt)
            effect = (critical * (1 - 1 / (4 * freedom)) + ndtri(POWER) * wobble) * np.sqrt(then)
        found = np.maximum(found, effect)
    if share is None and not planting.signed:
        # As in a sign test, so few equal units pass at this level for no size of their move.
        found[stdtrit(fit.freedom[0], 1 - alpha / 2) ** 2 * fit.tied >= 1] = np.inf
    return found


class _Spread(NamedTuple):
    variance: Floats
    freedom: Floats
    clusters: Floats
    """Test × mean, as is `effective`: so many equal clusters would say as much."""
    effective: Floats


def _jackknife(units: Units, source: Indices, means: Floats, n: Floats, sign: Floats) -> _Spread:
    counts, moves = units.sums(0, source), units.sums(1, source)
    present = np.minimum(counts, 1)
    clusters = present.sum(axis=2)
    moves -= counts * means[:, :, None]
    others = n[:, :, None] - counts
    moves /= np.maximum(others, 1, out=others)
    moves *= (sign * np.sqrt(1 - 1 / clusters))[:, :, None]
    own, joint = np.einsum("tpc,tpc->tp", moves, moves), moves.sum(axis=1)

    # The degrees of freedom follow from the design (Bell and McCaffrey 2002).
    expected = np.add(counts, 1 / _CORRELATION - 1, out=others)
    expected *= counts
    planned = expected.sum(axis=2)
    effective = planned**2 / np.einsum("tpc,tpc->tp", expected, expected)

    # Means that have the same clusters, as a model's tagged and other items do, count as one.
    overlap = present @ present.transpose(0, 2, 1)
    overlap /= np.sqrt(clusters[:, :, None] * clusters[:, None])

    def welch(weights: Floats) -> Floats:
        each = weights / np.sqrt(np.maximum(effective - 1, 1))
        return weights.sum(axis=1) ** 2 / np.einsum("tp,tpq,tq->t", each, overlap, each)

    freedom = np.fmin(welch(np.where(clusters > 1, planned / n**2, 0)), welch(own))
    freedom = np.nan_to_num(freedom, nan=1)
    return _Spread(np.einsum("tc,tc->t", joint, joint), np.maximum(freedom, 1), clusters, effective)


def _unseen_slope(clusters: Floats, freedom: Floats) -> Floats:
    return _UNSEEN / clusters * (ndtri(1 - ALPHA / 2) / stdtrit(freedom, 1 - ALPHA / 2)) ** 2


def _unseen(
    units: Units, n: Floats, scale: Scale, null: float | None
) -> tuple[Floats, Floats, Floats]:
    """For each mean: the value that most units have; downwards and upwards, how far from it an
    unseen cluster could lie; and how much of a majority they are."""
    medians = pd.Series(units.values).groupby(units.mean).median()
    centre = np.asarray(medians.reindex(range(np.prod(units.shape))), np.float64)
    near = _NEAR * (scale.high - scale.low)

    def share(around: Floats | float, within: float) -> Floats:
        return units.total((np.abs(units.values - around) <= within).astype(np.float64)) / n

    most = share(centre[units.mean], near if null is None else 1e-9)
    centre = centre.reshape(units.shape)
    if units.sets:
        centre = np.tile(centre.repeat(2, axis=1), (len(n) // len(centre), 1))
    if null is None or n.shape[1] > 1:
        room = np.array([centre - scale.low, scale.high - centre])
    else:
        empty = share(null, near)
        centre, most = np.where(most >= empty, centre, null), np.maximum(most, empty)
        down = np.where(centre > null + 1e-9, centre - null, centre - scale.low)
        room = np.array([down, np.where(centre < null - 1e-9, null - centre, scale.high - centre)])
    return centre, np.maximum(room, 0), np.maximum(2 * most - 1, 0)
