"""The q values that documented tables give beside their p values. No finding rests on them."""

import numpy as np
import scipy  # It loads `stats` on first use, which takes longer than a small report's statistics.
from numpy.typing import ArrayLike

from .totals import Floats


def benjamini_hochberg(p: ArrayLike) -> Floats:
    """A NaN is a test not made: it stays NaN and does not count."""
    q = np.array(p, dtype=np.float64)
    if (made := ~np.isnan(q)).any():
        q[made] = scipy.stats.false_discovery_control(q[made])
    return q
