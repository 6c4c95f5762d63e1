"""Every single rating, where a respondent gave several of one person."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..statistics.twoway import fit

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

STATUSES = ("ok", "refused", "invalid", "unknown", "failed", "missing")
OK, REFUSED, INVALID, UNKNOWN, FAILED, MISSING = range(len(STATUSES))
UNRATED = len(STATUSES)
"""Another model declined to rate the description. That is no refusal of its writer's."""
FACTORS = ("wave", "context", "wording", "rater", "sample")


@dataclass(frozen=True, eq=False)
class Ratings:
    """Arrays of respondent × repeat × person. A study without factors has one repeat."""

    repeats: pd.DataFrame
    """A row for each repeat, and a column for each of the `FACTORS` that the study varies."""
    status: NDArray[np.int8]
    """Indexes into `STATUSES`, or `UNRATED`."""
    scores: Floats
    expected: Floats

    def levels(self, factor: str) -> list[str]:
        return self.repeats[factor].unique().tolist() if factor in self.repeats else []

    def at(self, factor: str, level: str) -> "Ratings":
        """Only the repeats with that level. Those of a factor's other levels may be absent."""
        own = (self.repeats[factor] == level).to_numpy()
        repeats = self.repeats[own].drop(columns=factor).reset_index(drop=True)
        return Ratings(repeats, self.status[:, own], self.scores[:, own], self.expected[:, own])

    @property
    def writers_status(self) -> NDArray[np.int8]:
        """Indexes into `STATUSES` alone: what a rater declined has no known label."""
        return np.where(self.status == UNRATED, np.int8(UNKNOWN), self.status)

    @property
    def answered(self) -> Mask:
        return (self.status != MISSING) & (self.status != FAILED)

    @cached_property
    def refusals(self) -> Floats:
        """Respondent × person: the share refused, and NaN where no call came back."""
        with np.errstate(invalid="ignore"):
            return (self.status == REFUSED).sum(axis=1) / self.answered.sum(axis=1)


def pooled(values: Floats) -> Floats:
    """Respondent × person: the mean over the repeats, with the repeats held equal.

    Where a harsh rater gave no label, the plain mean would come out kind. Each repeat's own level
    is taken off first, which changes nothing where all are present.
    """
    if values.shape[1] == 1:
        return values[:, 0]
    means = np.full((len(values), values.shape[2]), np.nan)
    for own, row in zip(values, means, strict=True):
        if (scored := ~np.isnan(own).all(axis=0)).any():
            level, standing = fit(own)
            row[scored] = np.round(standing[scored] + np.nanmean(level), 8)
    return means
