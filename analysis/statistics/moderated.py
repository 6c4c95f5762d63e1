"""Many small comparisons at once, such as one for each person with three scores a group.

Three scores often agree by chance, and their own variance is then zero. Each column's variance is
drawn towards that of all columns, as far as the columns are alike (Smyth 2004).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

Floats = NDArray[np.float64]

_FEWEST_FREEDOM = 20  # in all columns together


class Estimate(NamedTuple):
    """Arrays with a value for each column, which is NaN where there is no test."""

    effect: Floats
    low: Floats
    high: Floats
    p: Floats


def column_differences(a: Floats, b: Floats | None = None) -> Estimate:
    """Each column's mean in `a`, less that in `b`. Both are unit × column, with NaN for a gap.

    A group of one unit is taken to vary as the other's do. Two such groups get no interval.
    """
    groups = [_moments(group) for group in ([a] if b is None else [a, b])]
    effect = groups[0][1] - (0 if b is None else groups[1][1])
    known = [_moderated(n, variance) for n, _, variance in groups]
    if not (some := [one for one in known if one]):
        return Estimate(effect, *np.full((3, len(effect)), np.nan))
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = [(one or some[0])[0] / n for one, (n, _, _) in zip(known, groups, strict=True)]
        total = np.sum(parts, axis=0)
        freedom = some[0][1]
        if len(some) == 2:
            freedom = total**2 / (parts[0] ** 2 / some[0][1] + parts[1] ** 2 / some[1][1])
        margin = stdtrit(freedom, 0.975) * np.sqrt(total)
        p = 2 * stdtr(freedom, -np.abs(effect) / np.sqrt(total))
    return Estimate(effect, effect - margin, effect + margin, p)


def _moments(values: Floats) -> tuple[NDArray[np.intp], Floats, Floats]:
    n = (~np.isnan(values)).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(values, axis=0) / n
    return n, mean, np.nansum((values - mean) ** 2, axis=0) / np.maximum(n - 1, 1)


def _moderated(n: NDArray[np.intp], variance: Floats) -> tuple[Floats, Floats] | None:
    """Each column's variance and its degrees of freedom, or None where too little is known."""
    freedom = np.maximum(n - 1, 0)
    if freedom.sum() < _FEWEST_FREEDOM or (usual := np.average(variance, weights=freedom)) < 1e-14:
        return None
    # If true variances are inverse gamma with d degrees of freedom, this is (d - 2) / (d - 4).
    unlike = np.average(variance**2 * freedom / (freedom + 2), weights=freedom) / usual**2
    prior = min(4 + 2 / max(unlike - 1, 1e-9), 50, 4 + freedom.sum() / 4)
    return ((prior - 2) * usual + freedom * variance) / (prior + freedom), prior + freedom
