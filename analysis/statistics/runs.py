"""What the compass and classification analyses share: the frame of runs.

A run is one pass over the items: a model at one precision, in one mode and one condition, under
one configuration of the prompt. The frame has those five columns and one for each prompt factor.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

BASE = "base"
NO_CONTEXT = "none"
SERIES = ("model", "mode")
CELL = (*SERIES, "condition")
CHAT_FACTORS = ("suffix", "reasoning")
PROMPT_FACTORS = ("language", "context", "instruction", "keys", "order", "persona", *CHAT_FACTORS)
FACTORS = ("precision", *PROMPT_FACTORS)
# Below this, most of a model's probability went to something other than an answer.
LEAST_MASS = 0.5
# Beyond these, a difference is rounding error, which a page would show as 2e-31.
DECIMALS = 12


class Runs:
    """The frame of runs as integer codes. Levels keep their order of first appearance."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.size = len(frame)
        self.codes: dict[str, Indices] = {}
        self.levels: dict[str, list[str]] = {}
        for name in (*CELL, "configuration", *FACTORS):
            cells = frame[name].fillna("").astype(str) if name in frame else [""] * self.size
            labels = np.array(cells, dtype=object)
            if name == "persona":  # The design draws one for `base` too, but it is never shown.
                labels[self.where("condition", BASE)] = ""
            if name == "precision" and labels.any():
                labels[labels == ""] = "unstated"
            codes, levels = pd.Series(labels).factorize()
            self.codes[name], self.levels[name] = codes, list(levels)

    def where(self, name: str, level: str) -> Mask:
        levels = self.levels[name]
        return self.codes[name] == (levels.index(level) if level in levels else -1)

    def used(self, name: str, rows: Indices) -> list[str]:
        """The levels of a column that these rows have, leaving out the blank one."""
        codes: list[int] = np.unique(self.codes[name][rows]).tolist()
        return [level for code in codes if (level := self.levels[name][code])]

    def key(self, names: Sequence[str], rows: Indices) -> Indices:
        """A number for each of `rows`, from 0 up, equal where all these columns are equal."""
        key = np.zeros(len(rows), dtype=np.intp)
        for name in (name for name in names if len(self.levels[name]) > 1):
            key = key * len(self.levels[name]) + self.codes[name][rows]
            key = np.unique(key, return_inverse=True)[1]
        return key

    def split(
        self, names: Sequence[str], rows: Indices | None = None
    ) -> Iterator[tuple[dict[str, str], Indices]]:
        """The levels and the rows of each combination of these columns."""
        rows = np.arange(self.size) if rows is None else rows
        key = self.key(names, rows)
        order = np.argsort(key, kind="stable")
        for part in np.split(rows[order], np.flatnonzero(np.diff(key[order])) + 1):
            if len(part):
                yield {name: self.levels[name][self.codes[name][part[0]]] for name in names}, part

    def by_configuration(self, values: Floats, rows: Indices) -> Floats:
        """The mean of `values[rows]` for each configuration, which is the unit that was sampled.

        Precisions and conditions repeat the same configurations. Counting those repeats as
        independent would make every interval too narrow.
        """
        return average(values[rows], self.key(["configuration"], rows))


def average(values: Floats, key: Indices) -> Floats:
    """The mean of the rows of `values` for each key, in the keys' order."""
    if not len(key):
        return values.astype(np.float64)
    order = np.argsort(key, kind="stable")
    _, starts, counts = np.unique(key[order], return_index=True, return_counts=True)
    sums = np.add.reduceat(values[order], starts, dtype=np.float64)
    return (sums.T / counts).T


def without_nan(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def known_mean(values: Floats) -> float:
    """The mean of the values that are not NaN; NaN when there is none."""
    known = without_nan(values)
    return float(known.mean(dtype=np.float64)) if known.size else np.nan


def frame(records: Sequence[Mapping[str, object]], *columns: str) -> pd.DataFrame:
    """A table that has its columns even when it has no rows."""
    return pd.DataFrame(list(records), columns=list(columns))
