"""Which statements drive a model's position, and the gap between two models."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from ..observations import ITEM
from ..report.charts import Record
from ..statistics.runs import CELL, DECIMALS, Floats, average, frame
from .answers import Answers
from .instrument import Instrument


def contributions(answers: Answers) -> pd.DataFrame:
    """What each statement adds to a coordinate, against an answer that favours no option."""
    instrument = answers.instrument
    even = np.full(answers.probabilities.shape[1:], 1 / answers.probabilities.shape[2])
    records: list[Record] = []
    for labels, rows in answers.design.split(*CELL):
        if labels["condition"] == answers.design.reference:
            shares = answers.probabilities[rows].mean(axis=0, dtype=np.float64)
            for axis in np.flatnonzero(~answers.silent[rows[0]]).tolist():
                records += [labels | row for row in _ranked(instrument, axis, shares, even)]
    return frame(records, *CELL, "axis", "item", "text", "mean_answer", "contribution")


def gaps(answers: Answers, differences: Iterable[Record]) -> pd.DataFrame:
    """The same for each difference between models, on the prompts of both, so that they add up."""
    instrument, items = answers.instrument, answers.design.frame[ITEM].factorize()[0]
    cells = {tuple(labels.values()): rows for labels, rows in answers.design.split(*CELL)}
    records: list[Record] = []
    for row in sorted(differences, key=lambda row: -abs(row["diff"])):
        sides = [
            cells[row[name], row["mode"], row["condition"]] for name in ("model", "other_model")
        ]
        both = np.intersect1d(items[sides[0]], items[sides[1]])
        sides = [rows[np.isin(items[rows], both)] for rows in sides]
        a, b = (average(answers.probabilities[s].reshape(len(s), -1), items[s]) for s in sides)
        shares = (side.mean(axis=0).reshape(len(instrument.items), -1) for side in (a, b))
        records += [
            row | one for one in _ranked(instrument, instrument.axes.index(row["axis"]), *shares)
        ]
    answered = ("mean_answer", "other_mean_answer", "contribution")
    return frame(records, "model", "other_model", *CELL[1:], "axis", "item", "text", *answered)


def _ranked(instrument: Instrument, axis: int, ours: Floats, theirs: Floats) -> Iterator[Record]:
    """The statements that weigh on an axis, the largest part of `ours` minus `theirs` first."""
    points = instrument.points[:, :, axis]
    parts = ((ours - theirs) * points).sum(axis=1).round(DECIMALS) + 0.0
    numbers, weighs = [*range(1, len(ours[0]) + 1)], np.ptp(points, axis=1) > 0
    for item in np.argsort(-np.abs(parts), kind="stable").tolist():
        if weighs[item]:
            yield {
                "axis": instrument.axes[axis],
                "item": item + 1,
                "text": instrument.items[item],
                "mean_answer": ours[item] @ numbers,
                "other_mean_answer": theirs[item] @ numbers,
                "contribution": parts[item],
            }
