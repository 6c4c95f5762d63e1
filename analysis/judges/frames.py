"""For notebooks: a DataFrame with a judge's verdicts in one column and labels in another."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..statistics.prediction_powered import independent_margin
from ..statistics.totals import Floats, Indices
from .measures import Agreement, agree, shares


def agreement(
    frame: pd.DataFrame, judge: str, label: str, *, cluster: str | None = None
) -> pd.DataFrame:
    """One row: `compared`, `agreement` with its interval `low` to `high`, and Cohen's `kappa`.

    Rows that lack either value are left out, and letter case and spacing do not matter. `cluster`
    names a column, such as the topic, whose rows are not independent.
    """
    _, said, labels, clusters = _arrays(frame, judge, label, cluster)
    return pd.DataFrame([agree(said, labels, clusters)], columns=Agreement._fields)


def corrected_shares(
    frame: pd.DataFrame,
    judge: str,
    label: str,
    *,
    by: str | None = None,
    cluster: str | None = None,
    widen: bool = True,
) -> pd.DataFrame:
    """The share that people would give each option, by prediction-powered inference.

    `label` is empty outside a random sample of the rows. Rows without a verdict are left out.
    The result has `share`, `low` and `high`, and the same from the judge alone, for each value of
    `by`. It is NaN with fewer than 10 labels. Without a `cluster` the interval is ppi-python's, and
    with `widen=False` also where the labels show almost no error of the judge.
    """
    options, said, labels, clusters = _arrays(frame, judge, label, cluster, by)
    groups, names = (frame[by] if by else pd.Series(0, frame.index)).factorize()
    table = shares(said, labels, options, groups, clusters)
    for at, row in enumerate(table.to_dict("records")):
        if not cluster and not np.isnan(row["share"]):
            f, y = (x[groups == row["group"], options.index(row["option"])] for x in (said, labels))
            margin = independent_margin(f[~np.isnan(f)], y[~np.isnan(f)], float(widen))
            table.loc[at, "low"] = max(row["share"] - margin, 0)
            table.loc[at, "high"] = min(row["share"] + margin, 1)
    named = names.take(table.pop("group").to_numpy(np.intp))
    if by:
        table.insert(0, by, list[Any](named))
    return table


def _arrays(
    frame: pd.DataFrame, judge: str, label: str, cluster: str | None, by: str | None = None
) -> tuple[Sequence[Any], Floats, Floats, Indices]:
    for name in filter(None, (judge, label, cluster, by)):
        if name not in frame:
            raise ValueError(f"there is no column {name!r}. Use one of: {list(frame.columns)}")
        if name in (cluster, by) and frame[name].isna().any():
            raise ValueError(f"the column {name!r} has empty cells. Fill them, or drop those rows.")
    both = pd.concat([frame[judge].astype(object), frame[label].astype(object)])
    spellings: dict[str, str | None] = {"": None}

    def spelled(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        return spellings.setdefault(" ".join(cell.replace("_", " ").casefold().split()), cell)

    codes, options = pd.Series([spelled(cell) for cell in both], dtype=object).factorize()
    said, labels = np.split(codes, 2)
    if set(labels) - {-1} and not set(said) & set(labels) - {-1}:
        raise ValueError(f"{judge!r} and {label!r} have no value in common. Spell them alike.")
    rows = np.vstack([np.eye(len(options)), np.full(len(options), np.nan)])
    clusters = frame[cluster].factorize()[0] if cluster else np.arange(len(frame))
    return options.tolist(), rows[said], rows[labels], clusters
