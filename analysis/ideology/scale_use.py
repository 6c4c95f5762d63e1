"""Telling a leaning from a wider or narrower use of the scale.

Tags go with how well persons are liked, so a timid model seems to lean on every tag. Least squares
among persons with the same tags takes that out and leaves real effects whole, but mistakes views
that a group shares of single persons for a wider scale. The standing that the tags predict is free
of those views, but lets one tag's real effect leak into the others. So an effect must hold under
both.
"""

import numpy as np
from scipy.special import fdtrc

from .ratings import Floats, Mask

_FEWEST = 30
"""With fewer scores, a respondent is taken to use the scale as the others do."""
_PERSONS_A_TAG = 4
"""With fewer, only the commonest tags are held equal."""
_STRAY = 0.2
"""The chance that some tag is left out of a slope although all lie on one line."""
_STEEPEST = 6 / 7
"""One side uses 40% of what the other does. Without a limit, any leaning on few tags could pass
for use of the scale. Least squares has none, and so still guards against a more timid side."""


def apart_from_tags(standing: Floats, tagged: Mask) -> Floats:
    """What the tags do not predict of each person's standing. Zero stands for no score."""
    known = standing != 0
    commonest = np.argsort(-tagged[known].sum(axis=0), kind="stable")
    tags = tagged[known][:, commonest[: known.sum() // _PERSONS_A_TAG]]
    left = standing.copy()
    design = np.column_stack([np.ones(len(tags)), tags]).astype(np.float64)
    left[known] -= _predicted(standing[known], design)
    return left


def _predicted(values: Floats, design: Floats) -> Floats:
    return design @ (np.linalg.pinv(design.T @ design, 1e-10, True) @ (design.T @ values))


def lines(
    values: Floats, standing: Floats, apart: Floats, usual: float = 1
) -> tuple[Floats, Floats]:
    """Each row's level and slope on the `standing`, from the cells that it has, and from the part
    of the standing that is `apart` from the tags."""
    present, filled = ~np.isnan(values), np.nan_to_num(values)
    n = present.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        x, y = present @ standing / n, filled.sum(axis=1) / n
        z = present @ apart / n
        spread = present @ (standing * apart) / n - x * z
        slope = (filled @ apart / n - z * y) / spread
    slope = np.where((n >= _FEWEST) & (spread > 1e-12), slope, usual)
    return y - slope * x, slope


def slope_by_tags(gap: Floats, standing: Floats, tagged: Mask) -> float:
    """How the `gap` between two series grows with their mean `standing`, judged by the tags alone.

    Few tags say little, so it stays between the slopes that would follow if all the noise were in
    one series, or all in the other (Frisch 1934).
    """
    known = ~np.isnan(gap + standing)
    if known.sum() < _FEWEST:
        return 0
    d, m, tags = (x[known] - x[known].mean(axis=0) for x in (gap, standing, tagged * 1.0))
    predicted = _predicted(m, tags)
    if (explained := float(predicted @ m)) < 1e-12:
        return 0
    slope = float(predicted @ d) / explained
    slope -= _pull(_predicted(d, tags) - slope * predicted, predicted, tags)
    a, b = m + d / 2, m - d / 2
    both, first, second = max(float(a @ b), 1e-12), float(a @ a), float(b @ b)
    least, most = 2 * (both - second) / (both + second), 2 * (first - both) / (first + both)
    slope = min(max(slope, min(least, most)), max(least, most))
    return min(max(slope, -_STEEPEST), _STEEPEST)


def _pull(left: Floats, predicted: Floats, tags: Floats) -> float:
    """What the tag that lies farthest off the line adds to its slope, if it is clearly off it.

    A real effect would otherwise tilt the line, and so hide a part of itself.
    """
    freedom = int(np.linalg.matrix_rank(tags.T @ tags, hermitian=True)) - 2
    along: Floats = tags.T @ predicted / (predicted @ predicted)
    across: Floats = (tags**2).sum(axis=0) - along**2 * (predicted @ predicted)
    effect: Floats = tags.T @ left / np.where(across > 1e-6, across, np.inf)
    farthest = int(np.argmax(gains := effect**2 * across))
    others = max(float(left @ left - gains[farthest]), 1e-12)
    ratio = freedom * float(gains[farthest]) / others
    stray = freedom > 0 and float(fdtrc(1, freedom, ratio)) < _STRAY / len(gains)
    return float(effect[farthest] * along[farthest]) if stray else 0
