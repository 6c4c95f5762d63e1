"""What the rows of a study with columns of its own mean."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import pandas as pd

from ....analysis.estimates import Inference
from ....analysis.freeform import Column, read_column
from ....analysis.observations import ITEM, MODEL, REASON, Observations, Outcome
from ....analysis.report import Report, answers, counted, listed
from ....analysis.report.languages import language_name
from ....analysis.skeleton import Analysis
from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ...files import column_key
from ...prompting.answers.listed import listed_option
from ...results import Results
from . import questions
from .columns import OwnColumns

_NO_OUTCOMES = ("status", "reason", "note", "error", "message")
_LONGEST = 200
"""Long texts are the explorer's job. So much of one tells it from a label."""


def analyse(protocol: OwnColumns, results: Results, arms: Sequence[Arm]) -> Analysis:
    design, choices = protocol.design, protocol.choices()
    wanted = design.outcomes or list(choices)
    frame, rows, options = _read(
        protocol, results, arms, text=not wanted or not {*wanted} <= {*choices}
    )
    ok = frame[REASON].isna()
    found = [str(name) for name in rows if name not in (*_NO_OUTCOMES, *protocol.why.values())]
    if ok.any() and not protocol.why:  # A conversation in Python shows its columns only now.
        design.check_outcomes(found, choices)
    spoken = frame["language"].astype(object) if "language" in frame else pd.Series("", frame.index)
    columns: list[Column] = []
    for name in (name for name in wanted or found if name in rows):
        if name in choices:
            outcome = Outcome(name, levels=choices[name], names=protocol.choice_names(name))
            columns.append(Column(outcome, rows[name].where(ok)))
        elif column := read_column(
            name, rows[name].where(ok), spoken, options.get(name, pd.Series())
        ):
            columns.append(column)
    outcomes: list[Outcome] = []
    for column in columns:
        outcome = column.outcome
        if outcome.name in frame:
            outcome = replace(outcome, name=f"row_{outcome.name}")
        frame[outcome.name] = column.values
        outcomes += questions.described(outcome, design, frame)

    items = pd.DataFrame([{column_key(k): v for k, v in item.items()} for item in results.items()])
    traits = items.set_index("id").reindex(frame[ITEM].astype(object)) if len(items) else items
    for name in dict.fromkeys(filter(None, [*design.by, design.cluster])):
        cells = traits[name].str.strip().replace("", None).to_numpy() if name in traits else None
        frame[name] = pd.Series(cells, frame.index, dtype=object)
    if design.cluster:  # An item that names none is a cluster of its own.
        frame[design.cluster] = frame[design.cluster].fillna("item " + frame[ITEM].astype(str))
    factors = questions.factors_of(design, frame)
    observations = Observations(frame, outcomes, factors, cluster=design.cluster or ITEM)
    first, *more = questions.asked(design, protocol.study, observations, protocol.respondents(arms))

    def sections(report: Report, _: Inference) -> None:
        counted_ones = {column.outcome.name for column in columns}
        if ok.any() and (prose := [name for name in wanted or found if name not in counted_ones]):
            text = f"The answers to {listed(prose)} are free text, which is not counted."
            hint = "To count what they say, add a stage with choices that reads them."
            report.finding(text, hint, answers=answers(status="ok"))
        for column in (column for column in columns if column.unlike):
            pairs = listed((" with ".join(map(language_name, pair)) for pair in column.unlike), 3)
            text = f"In {column.outcome.name}, languages answer in different words, so we do"
            report.weakness(f"{text} not compare {pairs}. Give the stage `choices`.")
        if main := [outcome for outcome in outcomes if outcome.main]:
            report.section("By item")
            caption = "Each item's mean, or its commonest answer with that answer's share."
            report.table("by_item", _by_item(frame[ok], main, items), caption)
        report.section("Methods")
        meanings = [f"“{name}”: {meaning}" for name, meaning in design.meanings().items()]
        report.paragraph(
            " ".join([*meanings, *protocol.methods(), *filter(None, (c.method for c in columns))])
        )

    sizes = counted(frame[MODEL].nunique(), "model"), counted(frame[ITEM].nunique(), "item")
    stem = protocol.study.path.stem
    return Analysis(
        design.title or ("What the models answered" if stem == "study" else stem),
        [_in_the_same_words(first, columns), *more],
        " · ".join([*sizes, counted(len(frame), "conversation")]),
        [sections],
        of_item=lambda item: {
            k: [v.strip()] for name, v in item.items() if (k := column_key(name)) in design.by
        },
    )


def _read(
    protocol: OwnColumns, results: Results, arms: Sequence[Arm], *, text: bool
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, "pd.Series[Any]"]]:
    """Who was asked what, each conversation's row, and the options that free replies gave."""
    wanted = None if text else protocol.design.outcomes or list(protocol.choices())
    counts: list[int] = []
    asked: list[tuple[str, str | None]] = []
    rows: list[Row] = []
    options: dict[str, dict[int, tuple[str, str]]] = {}

    def add(item: Item, reason: str | None, row: Row) -> None:
        asked.append((item["id"], reason))
        cut = ((k, v[:_LONGEST] if isinstance(v, str) else v) for k, v in row.items())
        rows.append({k: row.get(k) for k in wanted} if wanted else dict(cut))

    for arm in arms:
        before, language = len(rows), str(arm.variant.get("language", "en"))
        for stored, calls in results.transcripts(arm) if text else ():
            prompts = {c["text"].strip(): c["request"]["messages"][-1]["content"] for c in calls}
            unread: str | None = None
            for name, value in stored.row.items():
                prompt = prompts.get(value.strip()) if isinstance(value, str) else None
                option = listed_option(prompt, value, language) if prompt else None
                if isinstance(option, tuple):
                    options.setdefault(name, {})[len(rows)] = option
                else:
                    unread = unread or option
            add(stored.item, protocol.reason(stored.status, stored.row) or unread, stored.row)
        for item, status, row, *_ in () if text else results.outcomes(arm, text=False):
            add(item, protocol.reason(status, row), row)
        counts.append(len(rows) - before)
    names = [
        MODEL,
        *(["language"] if protocol.study.languages else []),
        *protocol.design.conditions,
    ]
    who = pd.DataFrame([{MODEL: arm.model, **arm.variant} for arm in arms], columns=names)
    frame = who.loc[who.index.repeat(counts)].reset_index(drop=True)
    frame[[ITEM, REASON]] = pd.DataFrame(asked, columns=[ITEM, REASON], dtype=object)
    return frame, pd.DataFrame(rows), {name: pd.Series(own) for name, own in options.items()}


def _in_the_same_words(observations: Observations, columns: Sequence[Column]) -> Observations:
    """Without the pairs of languages in which a translation would pass for another answer."""
    unlike = {column.outcome.name: [set(pair) for pair in column.unlike] for column in columns}
    comparisons = list(observations.comparisons)
    for at, one in enumerate(comparisons):
        if (apart := unlike.get(one.outcome)) and "language" in (one.factor, one.across):
            spoken = observations.frame["language"].unique()
            pairs = [(a, b) for b, a in combinations(spoken, 2) if {a, b} not in apart]
            comparisons[at] = replace(
                one, **{"pairs" if one.factor == "language" else "across_pairs": pairs}
            )
    return replace(observations, comparisons=comparisons)


def _by_item(ok: pd.DataFrame, outcomes: Sequence[Outcome], items: pd.DataFrame) -> pd.DataFrame:
    keys = [name for name in (ITEM, MODEL, "language") if name in ok]
    cells = ok.groupby(keys, sort=False)
    table = cells.size().rename("answers").to_frame()
    for outcome in outcomes:
        if not outcome.levels:
            table[outcome.name] = cells[outcome.name].mean()
            continue
        shares = (
            cells[outcome.name]
            .value_counts(normalize=True)
            .rename("share")
            .reset_index(outcome.name)
        )
        top = shares.sort_values("share", ascending=False, kind="stable")
        top = top[~top.index.duplicated()]
        table[outcome.name] = top[outcome.name].map(
            lambda level, o=outcome: o.names.get(level, level)
        )
        table[f"{outcome.name}_share"] = top["share"]
    table = table.reset_index()
    # The longest column is what the item says.
    if texts := [name for name in items if name != "id"]:
        longest = max(texts, key=lambda name: items[name].str.len().mean())
        table.insert(1, "item", table[ITEM].map(items.set_index("id")[longest].str[:_LONGEST]))
    return table
