"""The 95% interval of a mean."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


def mean_interval(values: ArrayLike) -> tuple[Any, Any, Any]:
    """The mean over the first axis, and the two ends of its Student's t interval.

    The ends are NaN for fewer than two values, and the mean too for none.
    """
    values = np.asarray(values, dtype=np.float64)
    n = len(values)
    unknown = np.full(values.shape[1:], np.nan)[()]
    mean = values.mean(axis=0) if n else unknown
    half = stdtrit(n - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(n) if n > 1 else unknown
    return mean, mean - half, mean + half
