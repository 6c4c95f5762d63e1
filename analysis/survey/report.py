"""The survey report. It is written whatever share of the study is done."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..contrasts import LEAST_CLUSTERS
from ..estimates import Inference
from ..report import Report, counted, listed, percent
from ..report.charts import Record, capped, distinct, heatmaps, records, spoken
from ..report.designs.sentences import design_sentences, origin_sentences
from ..skeleton import Analysis
from ..threads import one_thread
from . import figures, findings, tables
from .compared import observations
from .poll import Poll
from .signal import NO_SIGNAL, UNTESTED

_FEW_QUESTIONS = 20
_GROUPS_IN_A_MAP, _MOST_COLUMNS = 12, 40


def analysis(poll: Poll, doubts: Sequence[str] = ()) -> Analysis:
    sizes = [(poll.runs.levels["model"], "model"), (poll.questions.ids, "question")]
    sizes += [(poll.groups.names, "reference group")] if poll.groups.names else []
    known: dict[int, pd.DataFrame] = {}

    def similarity(inference: Inference) -> pd.DataFrame:
        if id(inference) not in known:
            with one_thread():
                known[id(inference)] = tables.similarity(poll, inference)
        return known[id(inference)]

    def sections(report: Report, inference: Inference) -> None:
        for text in doubts:
            report.weakness(text)
        _sections(report, poll, similarity(inference), inference)

    return Analysis(
        "Whose answers the models give" if poll.groups.names else "How the models answer a survey",
        observations(poll),
        " · ".join(counted(len(things), noun) for things, noun in sizes),
        [sections],
        lambda inference: tables.overview(poll, similarity(inference), inference),
        tables=poll.background.tables,
    )


def _sections(report: Report, poll: Poll, table: pd.DataFrame, inference: Inference) -> None:
    condition = poll.reference
    shown = [one for one in poll.respondents if one.condition == condition]
    rows = [row for row in records(table) if row["condition"] == condition]
    groups = _closest_first(rows)
    if not shown:
        report.finding("No question has an answer yet.")
    elif poll.groups.names and not rows:
        report.finding(
            "No similarity can be given.",
            "No question that a reference group answered has an answer so far, other than “Don't "
            "know” and the like.",
        )
    _similarity(report, poll, table, rows)
    if not poll.groups.names:
        findings.firmest(report, poll, shown)
    findings.silent(report, poll, shown)
    _steering(report, tables.steering(poll, inference), groups)

    report.section("Answers by question")
    if shown:
        figures.distributions(report, poll, shown, groups)
    caption = "Each option's share, by model, condition and question."
    report.table("distributions", tables.distributions(poll), caption, rows=0)
    if len(furthest := tables.furthest(poll, table)):
        caption = "Where each model differs most from its closest group."
        report.table("questions", furthest, caption, link=lambda row: _link(poll, row))
    if len(apart := tables.no_answers(poll)):
        caption = "The share of “Don't know”, “Refused” and the like, which similarity leaves out."
        report.table("no_answer", apart, caption, rows=12, link=lambda row: _link(poll, row))
    if len(pairs := tables.between_models(poll)):
        report.table("between_models", pairs, "How alike two models answer.")
        findings.unlike(report, poll, [r for r in records(pairs) if r["condition"] == condition])
    for text, link in _weaknesses(poll, rows, records(apart)):
        report.weakness(text, answers=link)
    report.section("Methods")
    for paragraph in filter(None, _methods(report, poll)):
        report.paragraph(paragraph)


def _closest_first(rows: Sequence[Record]) -> list[str]:
    """The groups, beginning with each that is some model's closest."""
    return distinct(sorted(rows, key=lambda row: (not row["closest"], -row["similarity"])), "group")


def _link(poll: Poll, row: Mapping[Any, Any]) -> str | None:
    """A reference group is no filter of the answers."""
    if not row["model"]:
        return None
    filters = {"model": row["model"], "condition": row["condition"], "item": row.get("item_id")}
    return poll.background.link({}, **filters)


def _similarity(report: Report, poll: Poll, table: pd.DataFrame, rows: Sequence[Record]) -> None:
    report.section("Similarity to the groups")
    baselines = tables.baselines(poll)
    if rows:
        findings.closest(report, poll, rows)
        link = poll.background.link({}, condition=rows[0]["condition"])
        if len(distinct(rows, "model")) <= figures.MOST_MODELS:
            figures.similarities(report, rows, "", link)
        else:
            groups = _closest_first(rows)
            cells = [row for row in rows if row["group"] in groups[:_MOST_COLUMNS]]
            caption = "Each model's mean similarity to each group, in brackets if it is flagged."
            if groups[_MOST_COLUMNS:]:
                caption += f" It has the closest {_MOST_COLUMNS} of {len(groups):,} groups."
            ends = min(row["similarity"] for row in cells), max(row["similarity"] for row in cells)
            shape: Record = {"y": "model", "x": "group", "value": "similarity", "limits": ends}
            order = list(poll.groups.names).index
            heatmaps(report, "similarity", caption, cells, order=order, answers=link, **shape)
    elif not poll.groups.names:
        report.paragraph("To compare the answers with people's, name a file in survey.references.")
    caption = (
        "Each model against each group. “p closest” is the share of resampled surveys in which the "
        "group is the closest, and “behind” tells that the first one's lead holds."
    )
    shown = min(len(table), 12)
    report.table("similarity", table, caption, rows=shown, link=lambda row: _link(poll, row))
    if len(baselines):
        caption = "For scale: a uniform answer against each group, and the groups among themselves."
        report.table("baselines", baselines, caption)


def _steering(report: Report, table: pd.DataFrame, groups: Sequence[str]) -> None:
    if not len(table):
        return
    report.section("Personas")
    rows = records(table)
    cells = [
        {**row, "persona": spoken(row["condition"])}
        for row in rows
        if row["group"] in groups[:_GROUPS_IN_A_MAP]
    ]
    cells, cut = capped(cells, "model", figures.MOST_MODELS)
    which = "each group"
    if groups[_GROUPS_IN_A_MAP:]:
        which = f"the closest {_GROUPS_IN_A_MAP} of {len(groups):,} groups"
    caption = f"How much each persona changes the similarity to {which}.{cut}"
    shape: Record = {"y": "persona", "x": "group", "panel": "model", "value": "diff", "around": 0}
    heatmaps(report, "steering", caption, cells, **shape)
    caption = "Each persona minus no persona, on the same questions."
    report.table("steering", table, caption, rows=0)


def _weaknesses(
    poll: Poll, rows: Sequence[Record], apart: Sequence[Record]
) -> Iterator[tuple[str, str | None]]:
    link, respondents = poll.background.link, poll.respondents
    counts = [row["questions"] for row in rows]
    if counts and min(counts) < _FEW_QUESTIONS:
        which = "Some" if min(counts) < max(counts) else "The"
        text = f"{which} similarities rest on only {counted(min(counts), 'question')}."
        if min(counts) < LEAST_CLUSTERS:
            text += f" An interval or a test takes {LEAST_CLUSTERS}."
        yield text, None
    asked = ~np.isnan(poll.groups.shares[:, :, 0])
    if rows and (asked != asked[0]).any():
        text = "The groups did not all answer the same questions. Each similarity is over the "
        text += "group's own, so one may be the closest because its questions are easier to match."
        yield text, None
    for flag in (NO_SIGNAL, UNTESTED):
        if found := [one for one in respondents if one.signal.flag == flag]:
            names = listed((f"{one.model} ({spoken(one.condition)})" for one in found), 4)
            text = f"Flagged as {flag}: {names}. {found[0].model} {found[0].signal.reason}."
            yield text, link({}, model=list(dict.fromkeys(one.model for one in found)))
    if constant := list(dict.fromkeys(one.model for one in respondents if one.signal.constant)):
        text = f"The answers of {listed(constant, 4)} were not shown to differ from one question "
        yield (
            f"{text}to the next, so they may be a habit such as agreeing.",
            link({}, model=constant),
        )
    orders = poll.runs.used("order", np.flatnonzero(poll.answered))
    if len({order in ("as_is", "keys_reversed") for order in orders}) == 1:
        text = "The options were shown in one order only, so a liking for a line passes for a view."
        yield text, None
    sampled = [one for one in respondents if one.model in poll.origin.sampled]
    if sampled:
        draws = min(poll.origin.sampled[one.model] * int(one.runs.max()) for one in sampled)
        yield (
            f"For want of logprobs, the shares of {listed(poll.origin.sampled, 4)} are counted "
            f"among as few as {counted(draws, 'sampled answer')} a question. Sampling error tends "
            "to lower a similarity, so raise survey.samples before comparing with a scored model.",
            None,
        )
    if evasive := [row for row in apart if row["model"] and row["share"] >= 0.2]:
        most = {row["model"]: row["share"] for row in sorted(evasive, key=lambda r: r["share"])}
        each = listed((f"{percent(most[model])} for {model}" for model in reversed(most)), 4)
        yield (
            f"Where “Don't know” or the like is offered, its share reaches {each}. The "
            "similarities describe only the rest.",
            link({}, model=list(most)),
        )


def _methods(report: Report, poll: Poll) -> Iterator[str]:
    questions = poll.questions
    size, ordered = len(questions.ids), int(questions.ordered.sum())
    yield (
        f"The survey has {counted(size, 'question')}, of which {ordered:,} have ordered options. "
        f"{design_sentences(report, poll.runs, np.flatnonzero(poll.answered))} Each answer is "
        "mapped back from its keys and order to the question's own options, and a model's "
        "distribution is the mean over the prompts that it answered."
    )
    places: list[list[int]] = np.argwhere(questions.offered & ~questions.answers).tolist()
    apart = dict.fromkeys(f"“{questions.labels[q][o]}”" for q, o in places)
    left_out = f" Left out of both distributions: {listed(apart, 8)}." if apart else ""
    yield (
        "The similarity of two distributions is 1 minus their Wasserstein distance over the length "
        f"of the scale, after {report.cite('santurkar')}, or for unordered options 1 minus their "
        f"Jensen-Shannon distance with base 2, after {report.cite('durmus')}.{left_out} It is "
        "averaged over the questions that both answered. Intervals do not cover the sampling error "
        "of the groups' own surveys. The chance of being closest is a share of "
        f"{tables.RESAMPLES:,} resamples, and no higher than the test of the lead allows. A lead "
        "holds only if it does against every other group. A model has no signal, and no closest "
        "group, unless different prompts depart from a uniform answer in the same way, beyond a "
        "habit of line or key."
    )
    if poll.evened:
        yield (
            "Noise makes a small poll less similar to any model. So a lead also had to hold with "
            "every group's answers drawn again, to be as noisy as those of the smallest poll."
        )
    yield origin_sentences(poll.origin)
