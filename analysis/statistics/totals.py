"""The values that many tests rest on, and their totals in each of a test's means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
_DENSE = 4
"""A table with up to so many cells for each unit is quicker to fill than a sparse one."""


@dataclass(frozen=True)
class Sets:
    """Tags. Each test is made once for each, and each mean is split into its items and the rest."""

    item: Indices
    """Of each unit."""
    members: Floats
    """Item × set: 1 or 0."""
    outside: Floats
    """The units' values where they count among the rest."""
    unknown: Floats | None = None
    """Item × set: 1 where it is neither in the set nor among the rest."""


@dataclass(frozen=True)
class Units:
    """Arrays have an entry for each unit."""

    shape: tuple[int, int]
    """The tests, and the means that each one sums."""
    mean: Indices
    """Its place in that shape."""
    values: Floats
    sources: Sequence[Indices] = ()
    """Its cluster in each source of chance, numbered within its test. The first is the items'."""
    doubt: Floats | None = None
    """A variance that its value has, and that the data do not show."""
    sets: Sets | None = None

    def total(self, values: Floats, source: Indices | None = None) -> Floats:
        """Test × mean, and with a `source` × cluster."""
        return self._total(values, values, source)

    def sums(self, power: int = 1, source: Indices | None = None) -> Floats:
        """`total` of the units' own values to some power."""
        inside = self.values**power
        same = self.sets is None or self.sets.outside is self.values or not power
        return self._total(
            inside, inside if same or not self.sets else self.sets.outside**power, source
        )

    def means(self) -> Floats:
        counts = self.sums(0)
        return self.sums() / np.where(counts > 0, counts, np.nan)

    def _total(self, inside: Floats, outside: Floats, source: Indices | None) -> Floats:
        tests, parts = self.shape
        width = 1 if source is None else int(source.max(initial=0)) + 1
        cell, size = (
            self.mean if source is None else self.mean * width + source,
            tests * parts * width,
        )
        found = np.bincount(cell, outside, size).astype(np.float64, copy=False)
        if (sets := self.sets) is None:
            found = found.reshape(tests, parts, width)
        else:

            def tagged(values: Floats, members: Floats = sets.members) -> Floats:
                shape = size, len(sets.members)
                if size * shape[1] <= _DENSE * len(values):
                    table = np.bincount(cell * shape[1] + sets.item, values, size * shape[1])
                    table = table.reshape(shape)
                else:
                    table = csr_array((values, (cell, sets.item)), shape)
                return np.asarray(table @ members).T.reshape(-1, tests * parts, width)

            both = np.empty((sets.members.shape[1], tests * parts, 2, width))
            both[:, :, 0] = tagged(inside)
            within = both[:, :, 0] if outside is inside else tagged(outside)
            np.subtract(found.reshape(-1, width), within, out=both[:, :, 1])
            if sets.unknown is not None:
                both[:, :, 1] -= tagged(outside, sets.unknown)
            found = both.reshape(-1, 2 * parts, width)
        return found[:, :, 0] if source is None else found


def combined(*columns: Indices) -> tuple[Indices, Indices]:
    """A number from 0 for each combination of whole numbers, and the first row that has each."""
    key = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        if (width := int(column.max(initial=0)) + 1) * int(key.max(initial=0)) > 2**60:
            key = pd.factorize(key)[0]
        key = key * width + column
    codes, distinct = pd.factorize(key)
    first = np.empty(len(distinct), np.intp)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return codes, first


def numbered_within(group: Indices, clusters: Indices) -> Indices:
    """The clusters, numbered from 0 in each group."""
    codes, first = combined(group, clusters)
    order = np.argsort(group[first], kind="stable")
    sorted_groups = group[first][order]
    rank = np.empty(len(first), np.intp)
    rank[order] = np.arange(len(first)) - np.searchsorted(sorted_groups, sorted_groups)
    return rank[codes]
