"""What a balanced sample, such as a Latin hypercube, takes out of the error of its mean.

A factor whose levels come in exactly their planned shares adds nothing to that error, however
large its effect (Stein 1987). What remains is the residual of a main-effects fit, plus what each
factor's leftover imbalance lets through. That second part measures the sample at hand, so the
interval also holds for a pilot or an unfinished study.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .totals import Floats, Indices

_LEAST_FREEDOM = 12
"""With less, Student's t would widen an interval by more than the fit narrows it."""


class Balanced(NamedTuple):
    codes: Indices
    """The level of each row."""
    weights: Floats
    """By level, in proportion to its planned share. Levels without a row do not count."""


class Levelled(NamedTuple):
    values: Floats
    """By row: the cell's mean, plus what the factors do not explain."""
    doubt: Floats
    """By row: the variance that imbalance adds."""
    freedom: Floats
    """By cell: the most that its test may have."""


class _Model(NamedTuple):
    x: Floats
    inverse: Floats
    factors: list[tuple[slice, float]]
    """The columns of each one that is fitted, and its imbalance."""


def levelled(
    values: Floats, cell: Indices, cluster: Indices, factors: Sequence[Balanced]
) -> Levelled:
    """The values without their factors' main effects. Clusters are numbered within each cell."""
    found = Levelled(values.copy(), np.zeros(len(values)), np.full(cell.max() + 1, np.inf))
    models: dict[bytes, _Model] = {}
    order = np.argsort(cell, kind="stable")
    for at, rows in enumerate(np.split(order, np.cumsum(np.bincount(cell))[:-1])):
        _, first, sizes = np.unique(cluster[rows], return_index=True, return_counts=True)
        if len(sizes) <= _LEAST_FREEDOM + 1:
            continue
        own = [Balanced(codes[rows[first]], weights) for codes, weights in factors]
        if (design := np.array([sizes, *(one.codes for one in own)]).tobytes()) not in models:
            models[design] = _model(own, sizes)
        x, inverse, fitted = models[design]
        if not fitted:
            continue
        means = np.bincount(cluster[rows], values[rows]) / sizes
        effects: Floats = inverse @ (x.T @ means)
        freedom = len(x) - len(effects)
        residuals = means - x @ effects
        noise = residuals @ residuals / freedom
        spread = residuals[cluster[rows]] * np.sqrt((len(x) - 1) / freedom)
        found.values[rows] = values[rows].mean() + spread - spread.mean()
        found.doubt[rows] = len(rows) * sum(
            imbalance * max(np.mean(effects[part] ** 2 - noise * inverse.diagonal()[part]), 0)
            for part, imbalance in fitted
        )
        found.freedom[at] = freedom
    return found


def _model(factors: Sequence[Balanced], sizes: Indices) -> _Model:
    """A small sample takes the factors that cost least. The others stay in the residual."""
    n = len(sizes)
    model = _Model(np.ones((n, 1)), np.full((1, 1), 1 / n), [])
    each = (_contrasts(factor, sizes) for factor in factors)
    for columns, imbalance in sorted(each, key=lambda one: one[0].shape[1]):
        x = np.hstack([model.x, columns])
        if not columns.size or n - x.shape[1] < max(_LEAST_FREEDOM, n // 4):
            continue
        values, vectors = np.linalg.eigh(x.T @ x)
        if values[0] > 1e-6 * values[-1]:
            added = slice(model.x.shape[1], x.shape[1]), imbalance
            model = _Model(x, vectors / values @ vectors.T, [*model.factors, added])
    return model


def _contrasts(factor: Balanced, sizes: Indices) -> tuple[Floats, float]:
    """Orthonormal contrasts by cluster, and the squared distance of the shares from the planned."""
    levels, codes = np.unique(factor.codes, return_inverse=True)
    planned = factor.weights[levels] / factor.weights[levels].sum()
    row, column = np.ogrid[: len(levels), 1 : len(levels)]
    helmert = ((row < column) - column * (row == column)) / np.sqrt(column * (column + 1))
    return helmert[codes], float(((np.bincount(codes, sizes) / sizes.sum() - planned) ** 2).sum())
