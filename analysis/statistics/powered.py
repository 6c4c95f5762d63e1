"""Prediction-powered inference: the mean that people would give, from a judge and a few labels.

This is the power-tuned estimate of Angelopoulos, Duchi and Zrnic (2023). The judge's mean is
corrected by its error on the labelled part, and weighted by how well it predicts the labels, so a
useless judge leaves the labels' own mean. It holds if the labelled part is a random sample.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from .clustered import LEAST_CLUSTERS, totals
from .totals import Floats, Indices

LEAST_LABELS = 10
_ERRORS = 4
"""An interval is widened until the labels show so many of the judge's errors, and of each value."""


class Corrected(NamedTuple):
    value: float
    low: float
    high: float
    labelled: int


def powered_mean(
    predicted: ArrayLike,
    labels: ArrayLike,
    clusters: ArrayLike | None = None,
    *,
    step: float = 1,
    within: tuple[float, float] = (0, 1),
) -> Corrected:
    """`labels` is NaN where there is none. One error of the judge moves a value by `step`.

    Without `clusters`, and with a `step` of 0, this is `ppi_mean_ci` of ppi-python. That interval
    is too narrow where the labels happen to show almost no error, which `step` guards against.
    """
    f, y = np.asarray(predicted, np.float64), np.asarray(labels, np.float64)
    known = ~np.isnan(y)
    n, rest = int(known.sum()), int((~known).sum())
    if n < LEAST_LABELS:
        return Corrected(np.nan, np.nan, np.nan, n)
    weight, spread = 0.0, float(f.var(ddof=1))
    if rest and spread > 1e-15:
        together = float(np.cov(y[known], f[known], ddof=0)[0, 1])
        weight = min(max(together / ((1 + n / rest) * spread), 0), 1)
    errors, imputed = y[known] - weight * f[known], weight * f[~known]
    value = float(errors.mean() + imputed.sum() / max(rest, 1))
    influence = np.empty(len(y))
    influence[known] = (errors - errors.mean()) / n
    influence[~known] = (imputed - imputed.sum() / max(rest, 1)) / max(rest, 1)

    sums = influence if clusters is None else totals(influence, clusters)[0]
    variance, quantile = float(sums @ sums), float(ndtri(0.975))
    if (count := len(sums)) < LEAST_CLUSTERS:
        return Corrected(float(np.clip(value, *within)), np.nan, np.nan, n)
    if count < len(y):
        # The clusters have paid for a mean, and the labels for a mean and a weight.
        variance *= count / (count - 1) * n / (n - 2)
        quantile = float(stdtrit(count - 1, 0.975))
    # An error that no label showed matters only for the rest. A value that none showed always does.
    seen = n * np.array([np.var(y[known] - f[known]), np.var(y[known])])
    unseen = float(np.max((_ERRORS * step**2 - seen) * [rest / len(y), 1], initial=0))
    half = quantile * (variance + unseen / n**2) ** 0.5
    value, low, high = np.clip([value, value - half, value + half], *within).tolist()
    return Corrected(value, low, high, n)


def corrected_values(
    predicted: Floats, labels: Floats, groups: Indices, step: float
) -> tuple[Floats, Floats, list[int]]:
    """Values whose mean over any rows of a group estimates what people would give them.

    Also the variance of each for the errors that its group's labels may have missed, and the
    groups that have enough labels. The others keep the judge's values.
    """
    values, doubt, done = predicted.copy(), np.zeros(len(predicted)), list[int]()
    judged = ~np.isnan(predicted)
    counts = np.bincount(groups[judged & ~np.isnan(labels)])
    for group in np.flatnonzero(counts >= LEAST_LABELS).tolist():
        rows = np.flatnonzero(judged & (groups == group))
        f, y = predicted[rows], labels[rows]
        known = ~np.isnan(y)
        n, size = int(known.sum()), len(rows)
        spread = float(f.var(ddof=1))
        together = float(np.cov(y[known], f[known], ddof=0)[0, 1])
        weight = min(max(together / spread, 0), size / max(size - n, 1)) if spread > 1e-15 else 0
        guess = y[known].mean() + weight * (f - f[known].mean())
        # The labels have paid for a mean and a weight, so their errors are a little too small.
        stretch = 1 + (size / n - 1) * (n / (n - 2)) ** 0.5
        values[rows] = guess + np.where(known, (y - guess) * stretch, 0)
        seen = n * min(float(np.var(y[known] - f[known])), float(np.var(y[known])))
        doubt[rows] = max(_ERRORS * step**2 - seen, 0) * (size - n) / n**2
        done.append(group)
    return values, doubt, done
