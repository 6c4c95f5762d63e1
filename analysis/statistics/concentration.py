"""How far citations gather on few domains, as a number for each reply."""

from collections.abc import Sequence

import pandas as pd

_LEAST_CLUSTERS = 3


def concentration(cited: pd.DataFrame, cell: Sequence[str], cluster: str) -> "pd.Series[float]":
    """For each `reply`, a value whose mean over a cell's items is Simpson's index: the chance that
    two citations, for items of different clusters, name the same domain.

    `cited` has a row for each citation, with its `domain` and its `weight` in its `item_id`, where
    these add up to 1. Pairs within a cluster are left out, so the index does not depend on the
    number of samples. A reply's value is a jackknife pseudo-value, which may lie outside 0 to 1:
    each reply stands on both sides of the pairs, and its plain overlap would vary half as much.
    """

    def total(*keys: str) -> "pd.Series[float]":
        return cited.groupby([*cell, *keys], dropna=False)["weight"].transform("sum")

    def by_cell(values: "pd.Series[float]") -> "pd.Series[float]":
        return values.groupby([cited[key] for key in cell], dropna=False).transform("sum")

    clusters = cited.groupby(list(cell), dropna=False)[cluster].transform("nunique")
    clusters = clusters.where(clusters >= _LEAST_CLUSTERS)
    overlap = (total("domain") - total("domain", cluster)) / (total() - total(cluster))
    index = by_cell(overlap * cited["weight"]) / total()
    values = index + 2 * (clusters - 1) / (clusters - 2) * (overlap - index)
    return values.groupby(cited["reply"]).mean()
