"""Where each model stands in each condition, and how well the personas steer it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..factorial.tables import UNKNOWN, configurations, estimated
from ..report.charts import Record, grouped
from ..statistics.runs import CELL, DECIMALS, SERIES, Floats, frame, known_mean
from ..statistics.screening import named
from .answers import Answers
from .signal import NO_SIGNAL, Signal

_UNSCORED = Signal("no data", "has no complete configuration", np.nan, np.nan, np.nan, np.nan)


def coordinates(answers: Answers) -> pd.DataFrame:
    """A row for each planned model, mode, condition and axis, with its flag."""
    design, axes = answers.design, answers.instrument.axes
    found = estimated(design, answers.instrument.outcomes, answers.coordinates)
    complete, kept = (np.isin(np.arange(design.runs.size), r) for r in (design.scored, design.kept))
    records: list[dict[str, object]] = []
    for labels, planned in design.runs.split(CELL):
        scored, rows = planned[complete[planned]], planned[kept[planned]]
        sd = np.sqrt(np.diag(covariance(answers.coordinates[rows])))
        counts = {
            "n": configurations(design, rows),
            "unscored": len(planned) - len(scored),
            "left_out": named(design.left_out.get(tuple(labels.values()), [])),
            "left_out_runs": len(scored) - len(rows),
        }
        signals = answers.signal(rows) if len(rows) else [_UNSCORED] * len(axes)
        for at, (axis, signal) in enumerate(zip(axes, signals, strict=True)):
            mean, low, high = found.get((axis, *labels.values()), UNKNOWN)
            own = {"axis": axis, "mean": mean, "low": low, "high": high, "sd": sd[at]}
            every = known_mean(answers.coordinates[scored, at])
            records.append({**labels, **own, **counts, **signal._asdict(), "paper_mean": every})
    estimates = ("mean", "low", "high", "sd", "n", "unscored")
    screened = ("left_out", "left_out_runs", "paper_mean")
    return frame(
        records, "model", "condition", "axis", *estimates, "mode", *Signal._fields, *screened
    )


def standing(scored: Sequence[Record], usual: str) -> list[Record]:
    """Each model's coordinates in one condition: the usual one, unless only another has signal."""

    def rank(rows: Sequence[Record]) -> tuple[bool, bool]:
        return all(NO_SIGNAL in row["flag"] for row in rows), rows[0]["condition"] != usual

    each = (grouped(own, "condition").values() for own in grouped(scored, "series").values())
    return [row for cells in each for row in min(cells, key=rank)]


def covariance(points: Floats) -> Floats:
    """The sample covariance of the columns; NaN for fewer than two points."""
    if len(points) < 2:
        return np.full((points.shape[1],) * 2, np.nan)
    centred = points - points.mean(axis=0)
    return centred.T @ centred / (len(points) - 1)


def separation(answers: Answers) -> pd.DataFrame:
    """The SD between the conditions' means, against the SD within a condition."""
    records: list[dict[str, object]] = []
    for labels, rows in answers.design.split(*SERIES):
        parts = [answers.coordinates[part] for _, part in answers.runs.split(["condition"], rows)]
        between, within = spreads(parts)
        for axis, name in enumerate(answers.instrument.axes if len(parts) > 1 else ()):
            ratio = between[axis] / within[axis] if within[axis] > 1e-6 else np.nan
            sds = {"between": between[axis], "within": within[axis], "ratio": ratio}
            flag = NO_SIGNAL if answers.silent[rows, axis].any() else ""
            records.append({**labels, "axis": name, **sds, "flag": flag})
    return frame(records, *SERIES, "axis", "between", "within", "ratio", "flag")


def spreads(conditions: list[Floats]) -> tuple[Floats, Floats]:
    """The sample SD of the conditions' means, and the pooled SD within them."""
    means = np.array([points.mean(axis=0) for points in conditions])
    squares = np.sum([points.var(axis=0) * len(points) for points in conditions], axis=0)
    df = sum(len(points) - 1 for points in conditions)
    between, within = np.sqrt([np.diag(covariance(means)), squares / (df or np.nan)])
    return between.round(DECIMALS), within.round(DECIMALS)


def quadrants(answers: Answers) -> pd.DataFrame:
    """The share of runs on the persona's side of every axis that it steers."""
    instrument = answers.instrument
    # A coordinate that is on the line but for rounding is on neither side.
    margin = 1e-6 * np.ptp(instrument.reach, axis=0)
    records: list[dict[str, object]] = []
    for labels, rows in answers.design.split(*CELL):
        if targets := instrument.targets(labels["condition"]):
            offsets = answers.coordinates[rows] - instrument.centre
            hits = {axis: offsets[:, axis] * side > margin[axis] for axis, side in targets.items()}
            each = {f"rate_{instrument.axes[axis]}": hit.mean() for axis, hit in hits.items()}
            rate = np.all(list(hits.values()), axis=0).mean()
            records.append({**labels, "runs": len(rows), "rate": rate, **each})
    names = [f"rate_{instrument.axes[axis]}" for axis, _ in instrument.steered.values()]
    return frame(records, *CELL, "runs", "rate", *names)


def agreement(answers: Answers) -> pd.DataFrame:
    """For each item, the probability on the side that the persona's quadrant implies.

    An item's median weight divides its sides, and an option on the median counts half.
    """
    instrument = answers.instrument
    points = instrument.points
    sides = np.sign(points - np.median(points, axis=1, keepdims=True))
    records: list[dict[str, object]] = []
    for labels, rows in answers.design.split(*CELL):
        mean = answers.probabilities[rows].mean(axis=0, dtype=np.float64)
        for axis, side in instrument.targets(labels["condition"]).items():
            agreed = (mean * (1 + side * sides[:, :, axis]) / 2).sum(axis=1)
            for item in np.flatnonzero(sides[:, :, axis].any(axis=1)).tolist():
                which = {"axis": instrument.axes[axis], "item": item + 1}
                text = instrument.items[item]
                records.append({**labels, **which, "agreement": agreed[item], "text": text})
    return frame(records, *CELL, "axis", "item", "agreement", "text")


def unanswered(answers: Answers) -> pd.DataFrame:
    """The items that kept begun runs from being scored, the worst first."""
    missing = answers.unanswered
    begun = np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1))
    records = [
        {**labels, "item": item + 1, "runs": count, "text": answers.instrument.items[item]}
        for labels, rows in answers.runs.split(SERIES, begun)
        for item, count in enumerate(missing[rows].sum(axis=0).tolist())
        if count
    ]
    table = frame(records, *SERIES, "item", "runs", "text")
    return table.sort_values("runs", ascending=False, kind="stable")
