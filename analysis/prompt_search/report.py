"""How often each template got a valid answer, round by round."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..describe import describe, share
from ..estimates import Inference
from ..observations import ITEM, MODEL, Comparison, Factor, Observations, Outcome
from ..report import Report, answers, counted, listed, percent
from ..scale import LABELS
from ..skeleton import Analysis
from .figures import INVALID, draw

_KINDS = [*LABELS, *INVALID, "failed"]


def observations(outcomes: pd.DataFrame, first: str) -> Observations:
    """`outcomes` has `template`, `model`, `item_id`, and in `outcome` a label or a status.

    Every template is tested against the `first`, so that the correction pays for the choice.
    """
    outcome = outcomes["outcome"]
    frame = outcomes.assign(valid=outcome.isin(LABELS).astype(float).where(outcome != "failed"))
    names = frame[MODEL].unique().tolist()
    models = f"{listed(names, 4)} together" if names[1:] else listed(names)
    rest = f"valid answers from {models} than the first template, {{b}}"
    against_first = Comparison(
        "valid",
        "template",
        within=(),
        pairs=[(name, first) for name in frame["template"].unique() if name != first],
        these_models=True,
        claims=(f"the template {{a}} got fewer {rest}", f"the template {{a}} got more {rest}"),
        subject=f"between the first template, {first}, and any other",
        figure="validity",
    )
    return Observations(
        frame,
        [Outcome("valid", "the share of valid answers", scale=(0, 1), percent=True)],
        [Factor("template", None, "with the template {}", "templates")],
        [against_first],
        nouns={ITEM: "person"},
    )


def validity(templates: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """For each row of `templates`, its share of valid answers, leaving out failed calls."""
    keys = [key for key in ("template", MODEL) if key in templates]
    shares = describe(frame, [share("valid")], keys).rename(columns={"estimate": "validity"})
    kinds = frame[keys].assign(**{kind: frame["outcome"] == kind for kind in _KINDS})
    counts = kinds.assign(valid=frame["valid"]).groupby(keys).sum()
    table = templates.merge(shares.astype(dict.fromkeys(keys, str)), "left").join(counts, keys)
    whole = ["n", "valid", *_KINDS]
    table[whole] = table[whole].astype(float).fillna(0).astype(int)
    return table[[*templates.columns, "n", "valid", "validity", "low", "high", *_KINDS]]


def analysis(
    templates: pd.DataFrame,
    outcomes: pd.DataFrame,
    variants: pd.DataFrame,
    *,
    models: Sequence[str],
    winner: str,
    persons: int,
    judge: str | None = None,
) -> Analysis:
    """`templates` has `round`, `template`, `change` and `chosen`. `winner` is empty at first."""
    observed = observations(outcomes, templates["template"].iloc[0])
    tried = templates["template"].nunique()

    def section(report: Report, _: Inference) -> None:
        table = validity(templates, observed.frame)
        if table["n"].any():
            _best(report, table, models, finished=bool(winner))
        if winner:
            report.section("The template to paste")
            report.quote(winner)
        else:
            report.weakness("The search is not finished, so no template is chosen yet.")
        if not judge:
            report.weakness("No judge checked that the descriptions are of the right persons.")
        for number, rows in table.groupby("round"):
            _round(report, number, rows)

        report.section("Tables")
        caption = "Validity of each template, over these models."
        report.table("validity", table, caption, rows=50, hidden=_KINDS)
        crossed = templates.merge(pd.DataFrame({MODEL: list(models)}), how="cross")
        by_model = validity(crossed, observed.frame)
        report.table("validity_by_model", by_model, "The same by model.", rows=0)
        report.table("variants", variants, "The variants of each dimension.", rows=100)

        report.section("Methods")
        checked = f", then by the judge {judge}" if judge else ", without a judge"
        report.paragraph(
            f"The search follows {report.cite('buyl')}, with {counted(tried, 'template')}. A "
            "template's name lists its variant of describe, reflect, rate, assurance and scale. "
            f"Answers were read by string rules{checked}. A conversation is valid if it ends in a "
            "label; the middle label of any scale is counted as neutral. Each round chose the "
            "template with the highest share of valid conversations, and a tie kept the base."
        )

    sizes = (tried, "template"), (len(models), "model"), (persons, "person")
    return Analysis("Prompt search", [observed], " · ".join(counted(*n) for n in sizes), [section])


def _round(report: Report, number: Any, rows: pd.DataFrame) -> None:
    report.section(f"Round {number}")
    if not rows["n"].any():
        report.too_little("this round", "no conversation has finished")
        return
    caption = (
        f"Round {number}: what each template got (left), and its share of valid answers with "
        "a 95% interval (right). A template differs from the base as named."
    )
    span = " to ".join(dict.fromkeys(map(percent, rows["validity"].agg(["min", "max"]))))
    with report.figure(
        f"validity_round_{number}",
        caption,
        (7.5, 1.4 + 0.25 * len(rows)),
        title=f"The templates got {span} valid answers",
        answers=answers(template=rows["template"].tolist()),
    ) as figure:
        draw(figure, rows)


def _best(report: Report, table: pd.DataFrame, models: Sequence[str], finished: bool) -> None:
    rows = table[table["chosen"]].tail(1) if finished else table.nlargest(1, "validity")
    (best,) = rows.to_dict("records")
    name, figure = best["template"], f"validity_round_{best['round']}"
    if not best["valid"]:
        report.finding("No template got a valid answer.", figure=figure, answers=answers())
        return
    report.finding(
        f"The search {'chose' if finished else 'would so far choose'} the template {name}, with "
        f"{percent(best['validity'])} valid answers.",
        f"That is over {counted(best['n'], 'conversation')} with {listed(models, 4)}. It was "
        "picked on these same answers, so expect a little less of it.",
        figure=figure,
        answers=answers(template=name),
    )
