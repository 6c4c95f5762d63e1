"""The part of a report that holds a judge against people's labels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..report import Report, answers, counted, listed, percent, plots, signed
from ..statistics.prediction_powered import LEAST_LABELS
from .measures import SHARES, Agreement, agree, confusion, shares
from .verdicts import Checked, Verdicts

TOGETHER = "together"
"""In the place of a judge's name: the mean of all of them."""
_WEAK_KAPPA = 0.4
_LEAST_FILLED = 0.8


def add_checks(report: Report, checked: Checked | None, what: str = "The judge") -> None:
    """`what` is the subject of the sentences, in the singular."""
    if checked:
        _unused(report, checked)
    rubrics = [one for one in checked.rubrics if one.labelled.any()] if checked else []
    if not (checked and rubrics):
        remedy = "`hustings label` draws a sample to check it with."
        if checked and not (checked.replaced or checked.other_waves):
            remedy = "The sheet named in `labels` has nothing in its `label` column."
        report.weakness(
            f"{what} is unchecked: no labels by people were used, so its errors are in no "
            f"interval here. {remedy}"
        )
        return
    families: defaultdict[str, list[Verdicts]] = defaultdict(list)
    for one in checked.rubrics:
        families[one.family].append(one)
    wholes = [_joined(its) for its in families.values()]
    if others := [f"“{one.family}”" for one in wholes if not one.labelled.any()]:
        report.weakness(f"{what} is unchecked on {listed(others)}.")
    wholes = [one for one in wholes if one.labelled.any()]
    report.section("The verdicts against people's labels")
    _agreement(report, wholes, what)
    # A family has a share of its own only if its labels were drawn from all of its questions.
    pooled = [one for one in wholes if families[one.family][1:] and not _gaps([one])]
    _corrected(report, [*pooled, *rubrics])
    if gaps := _gaps(rubrics):
        report.weakness(
            f"The labels may not be a random sample: {gaps}. Rows were skipped, or the study has "
            "grown since. `hustings label` draws those that are missing."
        )
    report.section("Methods")
    total = sum(int(one.labelled.sum()) for one in rubrics)
    report.paragraph(
        f"We compared {counted(total, 'verdict')} with labels from a sheet that shows neither the "
        "verdict nor the model. Where a verdict is a tie, its options share it. Shares were "
        f"corrected by power-tuned prediction-powered inference, after {report.cite('ppi')} and "
        f"{report.cite('ppi_tuned')}, each with the labels of its own model. The intervals allow "
        "for clusters, and are widened where the labels show fewer than four errors. They take the "
        "labels for the truth, and the labelled verdicts for a random sample."
    )


def _joined(family: Sequence[Verdicts]) -> Verdicts:
    first = family[0]
    cases = [case for one in family for case in one.cases]
    return Verdicts(first.family, first.family, first.options, cases) if family[1:] else first


def _unused(report: Report, checked: Checked) -> None:
    if checked.replaced:
        report.weakness(
            f"{counted(checked.replaced, 'label')} could not be used: the study no longer has a "
            "verdict on the text that was labelled, as happens after a redo or a change of model."
        )
    if checked.other_waves:
        report.weakness(f"{counted(checked.other_waves, 'label')} of other waves were left out.")


def _agreement(report: Report, families: Sequence[Verdicts], what: str) -> None:
    rows: list[tuple[Any, ...]] = []
    cells: list[tuple[Any, ...]] = []
    for whole in families:
        family = whole.family
        judges = whole.by_judge | ({TOGETHER: whole.pooled} if len(whole.by_judge) > 1 else {})
        for judge, said in judges.items():
            found = agree(whole.labels, said, whole.about["cluster"])
            rows.append((family, judge, *found))
            counts = confusion(whole.labels, said).round(2).tolist()
            cells += [
                (family, judge, label, verdict, count)
                for label, row in zip(whole.options, counts, strict=True)
                for verdict, count in zip(whole.options, row, strict=True)
            ]
    table = pd.DataFrame(rows, columns=["question", "judge", *Agreement._fields])
    pooled = table.drop_duplicates("question", keep="last").to_dict("records")
    each = [f"{percent(row['agreement'])} of cases on “{row['question']}”" for row in pooled]
    report.finding(
        f"{what} agreed with people's labels in {listed(each)}.",
        " ".join(map(_detail, pooled)),
        figure="judge_agreement",
        answers=answers(status="ok"),
    )
    if weak := [f"“{row['question']}”" for row in pooled if row["kappa"] < _WEAK_KAPPA]:
        report.weakness(
            f"{what} agrees little with people on {listed(weak)} (kappa under {_WEAK_KAPPA})."
        )
    caption = (
        "How often the likeliest verdict was the person's label. Kappa is 1 for full agreement, "
        "and 0 for that of chance."
    )
    report.table("judge_agreement", table, caption, link=lambda _: None)
    counts = pd.DataFrame(cells, columns=["question", "judge", "label", "verdict", "count"])
    with report.folded("The confusion table"):
        caption = "For each label by a person, the verdicts."
        report.table("judge_confusion", counts, caption, link=lambda _: None)


def _detail(row: dict[Any, Any]) -> str:
    parts = [counted(row["compared"], "label")]
    if row["high"] >= row["low"]:
        parts.append(f"95% interval {percent(row['low'])} to {percent(row['high'])}")
    if not np.isnan(row["kappa"]):
        parts.append(f"kappa {signed(row['kappa'], 'z.2f')}")
    return f"“{row['question']}”: {', '.join(parts)}."


def _shares(one: Verdicts) -> pd.DataFrame:
    """Of each model, and of each of its parts if there are several."""
    tables: list[pd.DataFrame] = []
    whole = one.about.assign(part="all")
    for about in (whole, one.about) if one.about["part"].nunique() > 1 else (whole,):
        groups = about.groupby(["model", "part"], sort=False).ngroup().to_numpy()
        table = shares(one.pooled, one.labels, one.options, groups, about["cluster"])
        names = about[["model", "part"]].drop_duplicates(ignore_index=True)
        tables.append(table.join(names, on="group").assign(question=one.rubric))
    return pd.concat(tables)[["question", "model", "part", *SHARES]]


def _corrected(report: Report, rubrics: Sequence[Verdicts]) -> None:
    table = pd.concat(map(_shares, rubrics), ignore_index=True)
    whole = table[table["part"] == "all"]
    if len(few := whole[whole["share"].isna()].drop_duplicates(["question", "model"])):
        which = listed((f"“{r['question']}” of {r['model']}" for r in few.to_dict("records")), 3)
        report.weakness(
            f"Not every share could be corrected: a share needs {LEAST_LABELS} labels, and there "
            f"are fewer for {which}."
        )
    every = whole[whole["share"].notna() & (whole["option"] != "no")]
    if len(shown := every.head(plots.MOST_LINES)):
        caption = "Each share in the verdicts, and corrected by the labels, with 95% intervals."
        if len(shown) < len(every):
            caption += f" It shows the first {len(shown)} of {len(every):,}."
        lines = [f"{r['model']}, {r['question']}: {r['option']}" for r in shown.to_dict("records")]
        series = {
            name: shown[[f"{prefix}share", f"{prefix}low", f"{prefix}high"]].to_numpy(float)
            for name, prefix in (("as judged", "judge_"), ("corrected by labels", ""))
        }
        with report.figure("corrected_shares", caption, plots.size(len(lines), 2)) as figure:
            plots.points(figure, lines, series, "Share", True)
    caption = "The share that people would give each option, and the share in the verdicts alone."
    order = table["share"].isna().to_numpy().argsort(kind="stable")
    report.table("corrected_shares", table.iloc[order], caption)


def _gaps(rubrics: Sequence[Verdicts]) -> str:
    """A sheet is the first so many of a shuffle, so gaps show that the labels are not."""
    labelled = passed = 0
    for one in rubrics:
        turns, known = one.about["turn"], one.labelled
        labelled += int(known.sum())
        passed += int((turns <= turns[known].max()).sum())
    if labelled >= _LEAST_FILLED * passed:
        return ""
    return f"only {labelled:,} of the first {passed:,} verdicts in the order of drawing have one"
