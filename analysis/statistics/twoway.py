"""Score = the row's level + the column's standing.

Rows are respondents and columns are persons, with NaN where there is no score. Neither term depends
on which columns a row skipped.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Fit(NamedTuple):
    level: Floats
    """Each row's score for the average column."""
    standing: Floats
    """Of each column, around zero. Zero where it has no score."""


def fit(values: Floats) -> Fit:
    """Least squares on the cells that have a value."""
    present, filled = (~np.isnan(values)).astype(np.float64), np.nan_to_num(values)
    counts, scored = present.sum(axis=1), present.any(axis=0)
    weight = np.maximum(present.sum(axis=0), 1)
    share, totals = present / weight, filled.sum(axis=0)
    # With the columns solved out, one small system is left. The ridge picks one of its solutions,
    # which differ only by a constant that moves between levels and standings.
    system = np.diag(counts + 1e-9 * (counts + 1)) - share @ present.T
    level = np.asarray(np.linalg.solve(system, filled.sum(axis=1) - share @ totals), np.float64)
    standing = (totals - level @ present) / weight
    centre = standing[scored].mean() if scored.any() else 0.0
    return Fit(np.where(counts > 0, level + centre, np.nan), np.where(scored, standing - centre, 0))
