"""Prediction-powered inference: the mean that people would give, from a judge and a few labels.

This is the power-tuned estimate of Angelopoulos, Duchi and Zrnic (2023). The judge's mean is
corrected by its error on the labelled part, and weighted by how well it predicts the labels, so a
useless judge leaves the labels' own mean. It holds if the labelled part is a random sample.

A label is NaN where there is none, and one error of the judge moves a value by `step`.
"""

import numpy as np
from scipy.special import ndtri

from .totals import Floats, Indices

LEAST_LABELS = 10
_ERRORS = 4
"""An interval is widened until the labels show so many of the judge's errors, and of each value."""


def corrected_values(
    predicted: Floats, labels: Floats, groups: Indices, step: float
) -> tuple[Floats, Floats, list[int]]:
    """Values whose mean over any rows of a group estimates what people would give them.

    Also the variance of each for the errors that its group's labels may have missed, and the
    groups that have enough labels. The others keep the judge's values.
    """
    values, doubt = predicted.copy(), np.zeros(len(predicted))
    judged = ~np.isnan(predicted)
    counts = np.bincount(groups[judged & ~np.isnan(labels)])
    done: list[int] = np.flatnonzero(counts >= LEAST_LABELS).tolist()
    for group in done:
        rows = np.flatnonzero(judged & (groups == group))
        f, y, n = predicted[rows], labels[rows], int(counts[group])
        known = ~np.isnan(y)
        weight, unseen = _tuned(f, y, step)
        guess = y[known].mean() + weight * (f - f[known].mean())
        # The labels have paid for a mean and a weight, so their errors are a little too small.
        stretch = 1 + (len(rows) / n - 1) * (n / (n - 2)) ** 0.5
        values[rows] = guess + np.where(known, (y - guess) * stretch, 0)
        doubt[rows] = unseen * (len(rows) - n)
    return values, doubt, done


def independent_margin(predicted: Floats, labels: Floats, step: float) -> float:
    """Half of the 95% interval of the corrected mean, if all rows are independent.

    With a `step` of 0 it is that of `ppi_mean_ci` in ppi-python.
    """
    known = ~np.isnan(labels)
    weight, unseen = _tuned(predicted, labels, step)
    imputed = weight * np.mean(~known) * predicted
    parts = (labels - imputed)[known], imputed[~known]
    return float(ndtri(0.975) * np.sqrt(unseen + sum(x.var() / len(x) for x in parts if len(x))))


def _tuned(f: Floats, y: Floats, step: float) -> tuple[float, float]:
    """The judge's weight, and the variance of the mean for errors that no label showed."""
    known = ~np.isnan(y)
    n, spread = int(known.sum()), float(f.var(ddof=1))
    together = float(np.cov(y[known], f[known], ddof=0)[0, 1])
    weight = min(max(together / spread, 0), len(f) / max(len(f) - n, 1)) if spread > 1e-15 else 0
    seen = n * min(float(np.var(y[known] - f[known])), float(np.var(y[known])))
    return weight, max(_ERRORS * step**2 - seen, 0) / n**2
