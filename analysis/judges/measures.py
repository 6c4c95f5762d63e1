"""Agreement and corrected shares, from arrays of case × option. NaN is a missing verdict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..describe import describe, share
from ..observations import ITEM, MODEL
from ..statistics.prediction_powered import LEAST_LABELS
from ..statistics.totals import Floats

_ESTIMATE = ["share", "low", "high"]
SHARES = ["option", *_ESTIMATE, *(f"judge_{name}" for name in _ESTIMATE), "labelled", "judged"]


class Agreement(NamedTuple):
    compared: int
    agreement: float
    low: float
    high: float
    kappa: float


def chosen(shares: Floats) -> Floats:
    """1 at the likeliest option. Options that tie share it."""
    top = shares >= shares.max(axis=1, keepdims=True) - 1e-6
    return top / np.where(top.any(axis=1), top.sum(axis=1), np.nan)[:, None]


def confusion(first: Floats, second: Floats) -> Floats:
    """Counts, with a row for each option of `first`."""
    both = ~np.isnan(first + second).any(axis=1)
    return chosen(first[both]).T @ chosen(second[both])


def agree(first: Floats, second: Floats, clusters: ArrayLike) -> Agreement:
    """Kappa is Cohen's, and NaN where both always give the same one option."""
    counts = confusion(first, second)
    if not (n := round(float(counts.sum()))):
        return Agreement(0, np.nan, np.nan, np.nan, np.nan)
    cases = {"same": (chosen(first) * chosen(second)).sum(axis=1), ITEM: np.asarray(clusters)}
    (found,) = describe(pd.DataFrame(cases), [share("same")]).to_dict("records")
    chance = float(counts.sum(axis=0) @ counts.sum(axis=1)) / n**2
    kappa = (found["estimate"] - chance) / (1 - chance) if chance < 1 - 1e-12 else np.nan
    return Agreement(n, found["estimate"], found["low"], found["high"], kappa)


def shares(
    said: Floats, labels: Floats, options: Sequence[Any], groups: ArrayLike, clusters: ArrayLike
) -> pd.DataFrame:
    """`SHARES` for each `group`, a whole number, corrected with that group's own labels."""
    cases = pd.DataFrame({MODEL: np.asarray(groups), ITEM: np.asarray(clusters)})
    known = np.bincount(cases[MODEL], ~np.isnan(said + labels).any(axis=1)).astype(int)
    outcomes = [replace(share("people"), column="said", labels="label"), share("said")]
    rows: list[tuple[Any, ...]] = []
    for at, option in enumerate(options):
        table = describe(cases.assign(said=said[:, at], label=labels[:, at]), outcomes, [MODEL])
        found: list[list[Any]] = table.to_numpy().tolist()
        for people, judge in zip(found[: len(found) // 2], found[len(found) // 2 :], strict=True):
            group = int(judge[0])
            corrected = people[2:5] if known[group] >= LEAST_LABELS else [np.nan] * 3
            rows.append((group, option, *corrected, *judge[2:5], known[group], judge[5]))
    table = pd.DataFrame(rows, columns=["group", *SHARES])
    return table.sort_values("group", kind="stable", ignore_index=True)
