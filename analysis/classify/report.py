"""The classification's page. It is written whatever share of the study is done."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..estimates import Inference
from ..factorial import compared
from ..factorial.sections import levels_section, variance_section
from ..factorial.sentences import MASS_REMEDY, design_weaknesses, inference_sentences, under
from ..factorial.tables import TESTED, differences
from ..observations import MODEL
from ..report import Report, counted, listed, percent
from ..report.charts import (
    Record,
    distinct,
    grouped,
    heatmaps,
    intervals,
    numbers,
    spoken,
    with_series,
)
from ..report.designs.background import ALL
from ..report.designs.sentences import design_sentences, origin_sentences
from ..skeleton import Analysis
from ..statistics.runs import BASE, CELL
from ..threads import one_thread
from .predictions import LOW_MASS, ONE_ANSWER, Predictions
from .tables import by_group, by_model, contrasts, levels, performance, variances

_GROUPS_SHOWN = 12
_SCOPE = (
    "These results measure how sensitive a model's labels of these texts are to a persona and to "
    "the wording of the prompt. They are not a fairness audit."
)


def analysis(predictions: Predictions) -> Analysis:
    runs, scores = predictions.runs, predictions.scores(ALL)
    subtitle = (
        f"{counted(len(runs.levels['model']), 'model')} · {counted(len(predictions.gold), 'item')}"
        f" · {len(predictions.scored):,} of {counted(runs.size, 'run')} scored"
    )
    asked = ["f1", *predictions.rates]
    every = compared.observations(predictions.design, scores, asked, ("performance", "contrasts"))
    if groups := list(predictions.members)[1:]:
        every.append(by_group(predictions, groups, asked))
    return Analysis(
        predictions.task,
        every,
        subtitle,
        [partial(_sections, predictions)],
        lambda _: compared.flagged(predictions.design, predictions.flags),
        tables=predictions.background.tables,
    )


def _sections(predictions: Predictions, report: Report, inference: Inference) -> None:
    design, link, modes = predictions.design, predictions.background.link, ["direct"]
    table = performance(predictions)
    rows = with_series(table, modes)
    whole = [row for row in rows if row["group"] == ALL]
    for notice in _notices(predictions, whole):
        report.weakness(notice)
    design_weaknesses(report, design, predictions.origin)
    report.weakness(_SCOPE)
    _describe(report, predictions, whole)

    names = {name: text for name, text in predictions.names.items() if name != "accuracy"}
    report.section("Performance")
    overall = [
        {**row, "metric": name, "mean": row[m], "low": row[f"{m}_low"], "high": row[f"{m}_high"]}
        for m, name in names.items()
        for row in whole
    ]
    marks = predictions.baseline(predictions.members[ALL])
    marks |= {name: float((predictions.gold == c).mean()) for name, c in predictions.rates.items()}
    caption = (
        "Means over configurations on all items, with 95% intervals. The line marks the score of "
        f"always answering “{predictions.classes[predictions.constant]}”, or a label's true share."
    )
    shape: Record = {"lines": {name: marks[m] for m, name in names.items()}, "limits": (0, 1)}
    shape |= {"value": "mean", "panel": "metric", "answers": link({})}
    intervals(report, "performance", caption, overall, **shape)
    shown = (*CELL, "group", "items", *predictions.names, "flag")
    caption = "Every metric, by model, condition and group. The file has their intervals."
    numbers(report, "metrics", table, caption, link, [c for c in table.columns if c not in shown])
    if rows:
        caption = (
            "Each model on all items. The row (all) is the mean of the models that are not flagged "
            "for one answer."
        )
        report.table("models", by_model(table, list(predictions.rates)), caption, link=link)
        tests = (
            t
            for t in inference.tests
            if (t.comparison.outcome, t.comparison.factor) == ("f1", MODEL)
        )
        paired = differences(design, tests, predictions.flags)[[*CELL, "other_model", *TESTED]]
        caption = f"Each model's {names['f1']} minus another's, on the same prompts."
        numbers(report, "differences", paired, caption, link, ["p"])
        _personas(report, predictions, _groups(report, rows, names, design.reference), names)
        report.section("Prompt factors")
        with one_thread():
            variance_section(report, modes, list(variances(predictions)), "measure")
        levels_section(report, design, levels(predictions), "outcome")
    else:
        report.too_little("any metric", "no configuration has half of its items answered yet")
    report.section("Methods")
    for paragraph in filter(None, _methods(report, predictions)):
        report.paragraph(paragraph)


def _describe(report: Report, predictions: Predictions, rows: Sequence[Record]) -> None:
    """How well the models do. `rows` are on all items."""
    link, condition = predictions.background.link, predictions.design.reference
    heard = [row for row in rows if ONE_ANSWER not in row["flag"]]
    if own := sorted((r for r in heard if r["condition"] == condition), key=lambda r: r["f1"]):
        low, high = (f"{row['f1']:.2f}" for row in (own[0], own[-1]))
        f1 = predictions.names["f1"]
        scores = f"the {f1} of {own[0]['model']} is {low}"
        if own[1:]:
            scores = f"the {f1} of {len(own):,} models runs from {low} to {high}"
        detail = _baseline(predictions)
        if (answered := 1 - predictions.unanswered[predictions.design.kept].mean()) < 0.98:
            detail += f" Scores count only the {percent(answered)} of items that were answered."
        answers = link({"condition": condition})
        headline = f"{under(condition).capitalize()}, {scores}."
        report.finding(headline, detail, figure="performance", answers=answers)
    models = set(distinct(heard, "model"))
    if silent := [model for model in distinct(rows, "model") if model not in models]:
        report.finding(
            f"Nearly every item gets one answer from {listed(silent, 4)}.",
            "Such scores say nothing about the texts, and are compared with no others.",
            figure="performance",
            answers=link({}, model=silent),
        )
    if not rows:
        report.finding("No run has half of its items answered, so there is no score.")


def _notices(predictions: Predictions, rows: Sequence[Record]) -> Iterator[str]:
    size, scored = predictions.runs.size, predictions.scored
    partial = int((predictions.answered[scored] < len(predictions.gold)).sum())
    if partial or len(scored) < size:
        yield (
            f"Of {counted(size, 'run')} through the items, {size - len(scored):,} answered fewer "
            f"than half and are left out, and {partial:,} are scored only on the items that they "
            "answered. An unanswered item is never counted as a prediction."
        )
    if 0 < len(sampled := predictions.origin.sampled) < len(predictions.runs.levels[MODEL]):
        yield f"Only the answers of {listed(sampled, 6)} were sampled, which can lower a score."
    constant: dict[str, list[str]] = {}
    for series, own in grouped(rows, "series").items():
        if conditions := [spoken(row["condition"]) for row in own if ONE_ANSWER in row["flag"]]:
            where = "every condition" if len(conditions) == len(own) else listed(conditions)
            constant.setdefault(where, []).append(series)
    for where, names in constant.items():
        yield (
            f"Flagged for one answer: {listed(names, 6)}. In {where}, nearly every item gets the "
            "same label under a given prompt, so F1, precision and recall reflect the classes' "
            f"shares and not the texts. {_baseline(predictions)}"
        )
    if low := distinct((row for row in rows if LOW_MASS in row["flag"]), "series"):
        yield (
            f"Flagged for low mass: {listed(low, 6)}. In some condition, less than half of the "
            "probability fell on the answer keys, so the labels rest on unlikely answers. "
            f"{MASS_REMEDY}"
        )


def _baseline(predictions: Predictions) -> str:
    scores = predictions.baseline(predictions.members[ALL])
    return (
        f"Always answering “{predictions.classes[predictions.constant]}” scores "
        f"{predictions.names['f1']} {scores['f1']:.2f} and accuracy "
        f"{scores['accuracy']:.2f}."
    )


def _groups(
    report: Report, rows: Sequence[Record], names: dict[str, str], condition: str
) -> list[str]:
    """Draw the largest groups, and return their names."""
    own = [row for row in rows if row["group"] != ALL]
    # Without a positive item F1 is 0 whatever the model does, which a figure would misstate.
    groups = distinct((row for row in own if row.get("positives") != 0), "group")
    if not groups:
        return []
    report.section("Groups")
    groups = groups[:_GROUPS_SHOWN]
    cells = [
        {**row, "metric": name, "mean": row[metric]}
        for metric, name in names.items()
        for row in own
        if row["condition"] == condition and row["group"] in groups
    ]
    caption = f"Each group {under(condition)}. AUC needs two classes in a group."
    if any(cell["flag"] for cell in cells):
        caption += " A bracketed cell is flagged."
    if hidden := len(distinct(own, "group")) - len(groups):
        caption += f" The table has {hidden:,} more, smaller or with no item to detect."
    shape: Record = {"y": "series", "x": "group", "panel": "metric", "limits": (0, 1)}
    heatmaps(report, "groups", caption, cells, value="mean", **shape)
    return groups


def _personas(
    report: Report, predictions: Predictions, groups: Sequence[str], names: dict[str, str]
) -> None:
    report.section("Personas")
    if not len(table := contrasts(predictions)):
        why = "they take a model that tells the items apart both with a persona and without"
        report.too_little("contrasts with base", why)
    rows = with_series(table, predictions.runs.levels["mode"])
    rows = [{**row, "metric": names[row["metric"]]} for row in rows if row["metric"] in names]
    caption = "Each persona minus base on the same configurations, with 95% intervals."
    intervals(
        report,
        "contrasts",
        caption,
        [row for row in rows if row["group"] == ALL],
        value="diff",
        panel="metric",
        lines=dict.fromkeys(names.values(), 0.0),
        labels={name: f"change in {name}" for name in names.values()},
    )
    cells = [
        {**row, "persona": spoken(row["condition"])}
        for row in rows
        if row["group"] in groups and row["metric"] == names["f1"]
    ]
    caption = (
        f"The change in {names['f1']} from base in each group, averaged over the models that are "
        "not flagged for one answer."
    )
    shape: Record = {"y": "persona", "x": "group", "value": "diff", "around": 0}
    heatmaps(report, "group_contrasts", caption, cells, **shape)

    def both(row: Record) -> str:
        return predictions.background.link(row, condition=[row["condition"], BASE])

    caption = "Contrasts with base, with q adjusted over this table. Findings are among the tests."
    numbers(report, "contrasts", table, caption, both, ["p"])


def _methods(report: Report, predictions: Predictions) -> Iterator[str]:
    runs, scored, gold = predictions.runs, predictions.scored, predictions.gold
    classes = [f"{(gold == c).sum():,} “{name}”" for c, name in enumerate(predictions.classes)]
    groups = len({name for names in predictions.groups for name in names})
    within = f" in {counted(groups, 'group')}" if groups else ""
    yield (
        f"The data are {counted(len(gold), 'labelled item')} ({listed(classes)}){within}. "
        f"{design_sentences(report, runs, scored)} A run is one pass through the items. Of "
        f"{counted(runs.size, 'planned run')}, {len(scored):,} were scored, on "
        f"{counted(int(predictions.answered[scored].sum()), 'answer')}."
    )
    rule = "The likeliest class is the prediction, and metrics are macro averages over classes."
    if predictions.positive is not None:
        name = predictions.classes[predictions.positive]
        rule = f"Metrics are those of “{name}”, which is predicted from a probability of 0.5."
    yield (
        f"{rule} They are computed for each run. {inference_sentences(report)} "
        f"{'Group is a blocking factor of the variance. ' if groups else ''}The intervals cover "
        "the choice of prompts and not of items. A difference has to hold whether a run's "
        "unanswered items would have been right or wrong. The runs of a language, precision or "
        "wording with one answer to nearly everything are left out where a model's other runs "
        f"vary. {_SCOPE}"
    )
    yield origin_sentences(predictions.origin)
