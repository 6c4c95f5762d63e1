"""The one correction for many tests."""

import numpy as np
from numpy.typing import ArrayLike

from .totals import Floats


def holm(p: ArrayLike, weights: ArrayLike = 1) -> Floats:
    """Each p value, corrected so that the chance of any false finding is held, whatever else is
    true (Holm 1979). A test's share of that chance goes by its weight. A NaN stays, and is no test.
    """
    p = np.asarray(p, np.float64)
    weights = np.broadcast_to(np.asarray(weights, np.float64), p.shape)
    order = np.argsort(p / weights)[: np.count_nonzero(~np.isnan(p))]
    left = np.cumsum(weights[order][::-1])[::-1]
    corrected = np.full(p.shape, np.nan)
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * (left / weights[order])), 1)
    return corrected
