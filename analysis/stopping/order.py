"""A seeded order of a study's items, of which every beginning is a small copy of the whole.

Each cluster comes in proportion to its size, so a beginning estimates what the whole would. Within
the clusters the strata take turns, as in a Latin square. The items of one unit stay together.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..statistics.totals import Floats, Indices

_CANDIDATES = 200


class Place(NamedTuple):
    """Where an item belongs. A study without clusters or strata leaves those empty."""

    unit: str
    cluster: str = ""
    stratum: str = ""


class Order:
    """Items are known by their places in the study, from 0."""

    def __init__(self, places: Sequence[Place], seed: int) -> None:
        table = pd.DataFrame(places, columns=Place._fields, dtype=object)
        self._unit, _ = table["unit"].factorize()
        units = table.drop_duplicates("unit")
        luck, cluster, stratum = (_shuffled(units[name], seed) for name in Place._fields)
        named = (units["cluster"] != "").to_numpy()
        self._cluster = np.where(named, cluster, -1 - luck)
        """Of each unit, which is its own if it names none."""
        start = _spaced(cluster)
        cell = cluster * (stratum.max() + 1) + stratum
        within = _in_turns(luck, cell, (_spaced(stratum) + start) % 1)
        rank = _in_turns(within, cluster, start)
        self._alike = np.lexsort([rank, cell])
        self.items: Indices = np.argsort(rank[self._unit], kind="stable")
        self.ends: Indices = np.cumsum(np.bincount(rank[self._unit]))
        """How many items there are up to the end of each unit."""
        self.clusters = self.counts(self.items)[1]

    def counts(self, items: Indices) -> tuple[int, int]:
        """The units and the clusters that these items are of."""
        units = np.unique(self._unit[items])
        return len(units), len(np.unique(self._cluster[units]))

    def effective(self, items: Indices) -> float:
        """So many equal clusters would say as much as rows about these items (Kish 1965)."""
        sizes = np.unique(self._cluster[self._unit[items]], return_counts=True)[1]
        return float(sizes.sum() ** 2 / (sizes**2).sum())

    def halves(self, items: Indices) -> list[Indices]:
        """Each gets every other unit of each cluster and stratum."""
        own = self._unit[items]
        first = np.isin(own, self._alike[np.isin(self._alike, own)][::2])
        return [items[first], items[~first]]


def balanced_turns(points: Sequence[Sequence[Hashable]]) -> Indices:
    """Each point's turn, so that every beginning has each factor's levels about in proportion.

    A point of a design has a level of each factor. The next is always the one whose levels lag
    most, with the rare ones weighing more.
    """
    levels = dict.fromkeys(level for point in points for level in enumerate(point))
    has = np.array([[point[factor] == level for factor, level in levels] for point in points])
    share, seen = has.mean(axis=0), np.zeros(has.shape[1])
    waiting, turns = list(range(len(has))), np.empty(len(has), np.intp)
    for turn in range(len(has)):
        off: Floats = seen + has[waiting[:_CANDIDATES]] - (turn + 1) * share
        point = waiting.pop(int((off**2 / share).sum(axis=1).round(9).argmin()))
        turns[point], seen = turn, seen + has[point]
    return turns


def _shuffled(names: "pd.Series[str]", seed: int) -> Indices:
    """A number from 0 for each name. Their order depends on the seed, and not on the file's."""
    hashes = pd.util.hash_array(names.to_numpy(object), hash_key=f"{seed:016}"[-16:])
    return np.unique(hashes, return_inverse=True)[1]


def _spaced(numbers: Indices) -> Floats:
    return (numbers + 0.5) / (numbers.max() + 1)


def _in_turns(ranks: Indices, group: Indices, start: Floats) -> Indices:
    """New ranks, among which each group's members are spread evenly, in the order that they had."""
    members = pd.Series(ranks).groupby(group)
    turn = members.rank().to_numpy(np.float64) - 1 + start
    return np.argsort(np.lexsort([ranks, turn / members.transform("size").to_numpy(np.float64)]))
