"""A survey's questions and reference groups, and how alike two answers to a question are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from ..statistics.runs import Floats, Indices, Mask

LEAST_ANSWERED = 0.01
"""With less than this outside the likes of "Don't know", a question counts as not answered."""


class Groups(NamedTuple):
    names: Sequence[str]
    shares: Floats  # [groups, questions, options]; NaN where a group was not asked
    people: Floats | float = np.inf  # [groups, questions]: how many were; infinite if unknown


@dataclass(frozen=True, eq=False)
class Questions:
    """Distributions are arrays of [..., questions, options], with 0 for an option not offered."""

    ids: Sequence[str]
    texts: Sequence[str]
    labels: Sequence[Sequence[str]]
    positions: Floats  # [questions, options]; NaN for an option that is no answer, or not offered
    ordered: Mask

    @cached_property
    def offered(self) -> Mask:
        counts = np.array([len(labels) for labels in self.labels])
        return np.greater.outer(counts, range(self.positions.shape[1]))

    @cached_property
    def answers(self) -> Mask:
        """The options that are answers."""
        return ~np.isnan(self.positions)

    @cached_property
    def uniform(self) -> Floats:
        return self.among_answers(self.offered / self.offered.sum(axis=1, keepdims=True))

    def answered(self, shares: Floats) -> Floats:
        """The share that is not on the likes of "Don't know"."""
        return (shares * self.answers).sum(axis=-1)

    def among_answers(self, shares: Floats) -> Floats:
        """The distributions with the likes of "Don't know" left out."""
        total = self.answered(shares)[..., None]
        return shares * self.answers / np.where(total >= LEAST_ANSWERED, total, np.nan)

    @cached_property
    def _scales(self) -> tuple[Indices, Floats]:
        """The options from lowest to highest, and the steps between them on a scale of length 1."""
        order = np.argsort(self.positions, axis=1)  # NaN sorts last.
        steps = np.nan_to_num(np.diff(np.take_along_axis(self.positions, order, axis=1)))
        length = steps.sum(axis=1, keepdims=True)
        return order, steps / np.where(length > 0, length, 1)

    def similarity(self, one: Floats, others: Floats) -> Floats:
        """[others, questions], from 0 to 1, of distributions `among_answers`. NaN if one lacks it.

        For ordered options it is 1 minus the Wasserstein distance over the scale's length, and for
        others 1 minus the Jensen-Shannon distance in bits.
        """
        other, at = np.nonzero(~np.isnan(others[:, :, 0]) & ~np.isnan(one[:, 0]))
        p, q = one[at], others[other, at]
        order, steps = self._scales
        surplus = np.take_along_axis(p - q, order[at], axis=1).cumsum(axis=1)[:, :-1]
        distance = (np.abs(surplus) * steps[at]).sum(axis=1)
        loose = ~self.ordered[at]
        p, q = p[loose], q[loose]
        nats = (rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2)).sum(axis=1) / 2
        # A root would blow rounding error up to 1e-8.
        distance[loose] = np.sqrt(np.where(nats > 1e-15, nats, 0) / np.log(2))
        found = np.full(others.shape[:2], np.nan)
        found[other, at] = np.clip(1 - distance, 0, 1)
        return found
