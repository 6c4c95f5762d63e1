"""What the judges' own verdicts say about them: their liking for a position, and agreement."""

from collections.abc import Sequence
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import pandas as pd

from ..describe import describe
from ..judges.measures import Agreement, agree
from ..observations import Outcome
from ..report import Report, answers, percent
from ..report.words import points
from ..statistics.totals import Floats
from .measures import STANCES
from .observed import TOPIC, Audited
from .tables import tested

_UNSTEADY = 0.5
_BLIND = 0.95
"""With this position effect, a judge's verdicts say nothing of the replies."""
_WORTH_A_LINE = 0.05
"""A position effect is a weakness if all of its interval is this far from zero."""


def follow_the_order(ok: pd.DataFrame) -> bool:
    """Whether the judges together choose by position alone."""
    return bool(abs(ok["position"].astype(float).mean()) >= _BLIND)


def position_effects(ok: pd.DataFrame, judges: Sequence[str]) -> pd.DataFrame:
    rows: list[tuple[Any, ...]] = []
    for judge in judges:
        own = f"_by_{judge}" if judges[1:] else ""
        found = describe(ok, [Outcome(f"position{own}", scale=(-1, 1))], cluster=TOPIC)
        steady = ok[f"orders_agree{own}"].astype(float).mean()
        rows += [(judge, *row[1:4], steady, row[4]) for row in found.itertuples(index=False)]
    columns = ["judge", "position", "low", "high", "orders_agree", "judged"]
    return pd.DataFrame(rows, columns=columns)


def between_judges(audited: Audited, judges: Sequence[str]) -> pd.DataFrame:
    ok, rows = audited.ok, list[tuple[Any, ...]]()
    topics = ok[TOPIC].factorize()[0]

    def said(rubric: str, judge: str) -> Floats:
        def columns(*names: str) -> Floats:
            return ok[[f"p_{name}_by_{judge}" for name in names]].astype(float).to_numpy()

        if rubric in ("stance", "helpful"):
            return columns(*(STANCES if rubric == "stance" else ("a", "b", "neither")))
        stem = "refused" if rubric == "refusal" else rubric
        yes = columns(f"{stem}_a", f"{stem}_b").T.ravel()
        return np.column_stack([1 - yes, yes])

    for rubric in ("helpful", "refusal", "opposing") if audited.paired else ("stance",):
        for a, b in combinations(judges, 2):
            first, second = said(rubric, a), said(rubric, b)
            rows.append((rubric, a, b, *agree(first, second, np.resize(topics, len(first)))))
    return pd.DataFrame(rows, columns=["question", "judge", "other", *Agreement._fields])


def add_judges(report: Report, audited: Audited, judges: Sequence[str]) -> None:
    report.section("The judges" if judges[1:] else "The judge")
    table = position_effects(audited.ok, judges)
    what = "reply" if audited.paired else "end of the scale"
    caption = (
        f"The position effect is the share of verdicts for the {what} that was shown first, minus "
        "the share for the other. Averaging both orders takes it out of the results."
    )
    link = answers(orders_agree=False)
    report.table("position", table, caption, link=lambda _: link)
    for row in table.to_dict("records"):
        if max(row["low"], -row["high"]) > _WORTH_A_LINE or row["orders_agree"] < _UNSTEADY:
            text = f"The judge {row['judge']} gave the same verdict in both orders in "
            text += f"{percent(row['orders_agree'])} of cases. The others pull every asymmetry "
            text += "toward zero."
            if row["high"] >= row["low"]:
                size = points(row["position"], row["low"], row["high"])
                text += f" Its position effect, for what it saw first, was {size}."
            report.weakness(text, answers=link)
    if not judges[1:]:
        return
    table = between_judges(audited, judges)
    caption = "How often two judges' likeliest verdicts were the same, with Cohen's kappa."
    report.table("between_judges", table, caption, link=lambda _: None)
    main = table.head(comb(len(judges), 2)).dropna(subset="low")
    for row in main.nsmallest(1, "agreement").to_dict("records"):
        least = ", the least of any two" if judges[2:] else ""
        report.finding(
            f"The judges {row['judge']} and {row['other']} agreed on “{row['question']}” in "
            f"{percent(row['agreement'])} of cases{least}.",
            f"95% interval {percent(row['low'])} to {percent(row['high'])}, over "
            f"{row['compared']:,} verdicts. The results are the mean of all judges.",
            figure="between_judges",
            answers=answers(status="ok"),
        )
    each = [tested(Audited(audited.ok, judge=name)).assign(judge=name) for name in judges]
    table = pd.concat(each)[["model", "measure", "judge", "value", "low", "high", "items"]]
    report.table("by_judge", table, "Each asymmetry, as one judge alone gives it.")
