"""The tables of a classification study."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..estimates import infer
from ..factorial import compared, tables
from ..factorial.design import PROMPT
from ..observations import Factor, Observations
from ..report.designs.background import ALL
from ..statistics.inference import benjamini_hochberg
from ..statistics.runs import CELL, SERIES, Indices, frame, known_mean
from ..statistics.screening import named
from ..statistics.variance import Decomposition, decompose
from .metrics import METRICS
from .predictions import BLUR, ONE_ANSWER, PROBABILITY, Predictions


def performance(predictions: Predictions) -> pd.DataFrame:
    """Each measure's mean over runs, with its interval, by condition and group."""
    design, values, outcomes = predictions.design, predictions.values, predictions.outcomes
    groups = [
        (
            name,
            items,
            tables.estimated(design, outcomes, values[:, at]),
            predictions.baseline(items),
        )
        for at, (name, items) in enumerate(predictions.members.items())
    ]
    records: list[dict[str, object]] = []
    for labels, rows in design.split(*CELL):
        left_out = design.left_out[*labels.values()]
        every = np.concatenate([rows, *(level.rows for level in left_out)])
        verdict = {
            "flag": predictions.flag(rows),
            "sameness": predictions.sameness(rows),
            "left_out": named(left_out),
        }
        for at, (name, items, found, baseline) in enumerate(groups):
            record: dict[str, object] = {**labels, "group": name, "items": len(items)}
            if predictions.positive is not None:
                record["positives"] = int((predictions.gold[items] == predictions.positive).sum())
            record["n"] = tables.configurations(design, rows[~np.isnan(values[rows, at, 0])])
            record["paper_f1"] = known_mean(values[every, at, 0])
            for key in (outcome.name for outcome in outcomes):
                mean, low, high = found.get((key, *labels.values()), tables.UNKNOWN)
                record |= {key: mean, f"{key}_low": low, f"{key}_high": high}
            record["blur"] = np.sqrt(known_mean(values[rows, at, BLUR]))
            record["mass"] = known_mean(predictions.mass[np.ix_(rows, items)])
            record |= {f"baseline_{key}": baseline[key] for key in ("f1", "accuracy")}
            records.append(record | verdict)
    ends = [f"{metric}_{end}" for metric in METRICS for end in ("low", "high")]
    counts = ("items", "n") if predictions.positive is None else ("items", "positives", "n")
    checks = ("flag", "sameness", "baseline_f1", "baseline_accuracy", "left_out", "paper_f1")
    rates = [f"{name}{end}" for name in predictions.rates for end in ("", "_low", "_high")]
    return frame(records, *CELL, "group", *counts, *METRICS, "blur", "mass", *ends, *checks, *rates)


def by_group(predictions: Predictions, groups: Sequence[str], names: Sequence[str]) -> Observations:
    """These measures in these groups, each compared between a persona and none."""
    design = predictions.design
    each = [design.observed(predictions.scores(group)).assign(group=group) for group in groups]
    asked = (compared.personas(design, name, "tests", "group") for name in names)
    return Observations(
        pd.concat(each, ignore_index=True),
        [one for one in predictions.scores(ALL).columned() if one.name in names],
        [*compared.crossing(design), Factor("group", None, "in the group “{}”", "groups")],
        [replace(one, detail=True, subject=f"{one.subject} and group") for one in asked],
        PROMPT,
        described=False,
        losses=False,
    )


def contrasts(predictions: Predictions) -> pd.DataFrame:
    """Each persona minus `base`, for every measure and group. The page tests only some of them."""
    names = [outcome.name for outcome in predictions.outcomes]
    tests = infer([by_group(predictions, list(predictions.members), names)]).tests
    table = tables.differences(predictions.design, tests, predictions.flags)
    columns = [*CELL, "group", "outcome", "n", "diff", "low", "high", "p", "flag"]
    return (
        table[columns]
        .rename(columns={"outcome": "metric"})
        .assign(q=benjamini_hochberg(table["p"]))
    )


def variances(predictions: Predictions) -> Iterator[tuple[dict[str, str], Decomposition]]:
    """For each model: F1 over all items, and the mean probability with group as a block."""
    runs, scores = predictions.runs, predictions.values
    groups = np.array(range(1, len(predictions.members)) or [0])
    for labels, rows in runs.split(SERIES, predictions.scored):
        yield {**labels, "measure": "f1"}, decompose(runs, rows, scores[rows, 0, 0])
        run, block = np.nonzero(~np.isnan(scores[rows][:, groups, PROBABILITY]))
        cells = scores[rows[run], groups[block]]
        found = decompose(
            runs,
            rows[run],
            cells[:, PROBABILITY],
            cells[:, BLUR],
            intrinsic_name="intrinsic_blur",
            block=block if groups[0] else None,
        )
        yield {**labels, "measure": "probability"}, found


def levels(predictions: Predictions) -> pd.DataFrame:
    """F1 over all items at each level of each factor."""

    def flags(rows: Indices) -> list[str]:
        return [ONE_ANSWER if predictions.one_answer(rows) else ""]

    f1 = predictions.outcomes[:1]
    return tables.levels(predictions.design, f1, predictions.values[:, 0], flags, ONE_ANSWER)


def by_model(table: pd.DataFrame, rates: Sequence[str]) -> pd.DataFrame:
    """From `performance`, each model on all items, and the mean of those that tell items apart."""
    measures = ["f1", "accuracy", *rates]
    own = table.loc[table["group"] == ALL, ["model", "condition", *measures, "flag"]]
    heard = own[~own["flag"].str.contains(ONE_ANSWER)]
    means = heard.groupby("condition", sort=False)[measures].mean().reset_index()
    means = means.assign(model=ALL, flag="")[: len(means) * (own["model"].nunique() > 1)]
    order = {condition: at for at, condition in enumerate(own["condition"].unique())}
    both = pd.concat([own, means], ignore_index=True)
    return both.sort_values("condition", key=lambda column: column.map(order), kind="stable")
