"""A design's means and differences as the documented tables. Their numbers are the estimator's."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from ..estimates import Test, means
from ..measures import Coded
from ..observations import MODEL, Observations, Outcome
from ..report.designs.background import ALL
from ..statistics.runs import CELL, FACTORS, Floats, Indices, frame
from .design import LEFT_OUT, PROMPT, Design

Interval = tuple[float, float, float]
UNKNOWN: Interval = np.nan, np.nan, np.nan


def unscreened(design: Design, outcomes: Sequence[Outcome], values: Floats) -> Observations:
    """The scores behind the tables' means, with or without signal."""
    own = [replace(outcome, column=f"{outcome.name} score") for outcome in outcomes]
    rows = design.frame.assign(**{o.column: values[:, at] for at, o in enumerate(own)})
    return Observations(rows, own, cluster=PROMPT, where={LEFT_OUT: [""]}, balanced=design.balanced)


def estimated(
    design: Design, outcomes: Sequence[Outcome], values: Floats, *factor: str
) -> dict[tuple[str, ...], Interval]:
    """By outcome, model, mode, condition and any level of a factor: the mean and its interval.

    Scores without signal have theirs too, and a level that is left out has its own.
    """
    every = unscreened(design, outcomes, values)
    coded = Coded(replace(every, balanced={}) if factor else every)
    levels = design.runs.levels
    found: dict[tuple[str, ...], Interval] = {}
    for measure, mode, condition in product(coded.measures, levels["mode"], levels["condition"]):
        where = {"mode": [mode], "condition": [condition], LEFT_OUT: ["", *factor]}
        for one in means(coded, measure, [*CELL, *factor], where):
            found[measure.outcome.name, *one.cell.values()] = one.estimate, one.low, one.high
    return found


def configurations(design: Design, rows: Indices) -> int:
    return len(np.unique(design.runs.codes["configuration"][rows]))


def levels(
    design: Design,
    outcomes: Sequence[Outcome],
    values: Floats,
    flags: Callable[[Indices], Sequence[str]],
    silent: str,
) -> pd.DataFrame:
    """Scores at each level of each factor, and their drift from the mean of the levels that count.

    `flags` gives some runs' flag for each outcome, and `silent` is that of a level left out.
    """
    records: list[dict[str, object]] = []
    for factor in (name for name in FACTORS if len(design.runs.used(name, design.scored)) > 1):
        found = estimated(design, outcomes, values, factor)
        for labels, rows in design.split(*CELL):
            cell = tuple(labels.values())
            parts = [(level[factor], part) for level, part in design.runs.split([factor], rows)]
            kept = len(parts)
            parts += [(o.level, o.rows) for o in design.left_out[cell] if o.factor == factor]
            if len(parts) < 2:
                continue
            each = np.array(
                [[found.get((o.name, *cell, v), UNKNOWN) for o in outcomes] for v, _ in parts]
            )
            drifts = each[:, :, 0] - each[:kept, :, 0].mean(axis=0)
            for at, (level, part) in enumerate(parts):
                which = (*cell, factor, level)
                n, left_out = configurations(design, part), at >= kept
                for o, ends, drift, flag in zip(
                    outcomes, each[at], drifts[at], flags(part), strict=True
                ):
                    row = (
                        *which,
                        o.name,
                        n,
                        *ends,
                        drift,
                        flag or (silent if left_out else ""),
                        left_out,
                    )
                    records.append(dict(zip(_LEVELS, row, strict=True)))
    return frame(records, *_LEVELS)


_LEVELS = (
    *CELL,
    "factor",
    "level",
    "outcome",
    "n",
    "mean",
    "low",
    "high",
    "drift",
    "flag",
    LEFT_OUT,
)


def differences(
    design: Design, tests: Iterable[Test], flags: Mapping[tuple[str, ...], str]
) -> pd.DataFrame:
    """Each row is its model, mode and condition minus the `other_` ones.

    `flags` are by model, mode and condition.
    """
    records: list[Mapping[str, object]] = []
    for test in tests:
        factor, (a, b) = str(test.comparison.factor), test.pairs[0]
        condition = design.reference if test.comparison.where else ALL
        cell = {MODEL: ALL, "mode": design.runs.levels["mode"][0], "condition": condition}
        ours, theirs = ({**cell, **test.cell, factor: level} for level in (a, b))
        flagged = (flags.get(tuple(side[name] for name in CELL)) for side in (ours, theirs))
        records.append(
            ours
            | {f"other_{name}": theirs[name] for name in CELL}
            | {"factor": factor, "outcome": test.measure.outcome.name, "diff": test.estimate}
            | {name: getattr(test, name) for name in TESTED[:-1] if name != "diff"}
            | {"flag": next(filter(None, flagged), "")}
        )
    others = (f"other_{name}" for name in CELL)
    return frame(records, "factor", *CELL, *others, "group", "outcome", *TESTED)


TESTED = ("n", "diff", "low", "high", "p", "p_adjusted", "holds", "flag")
