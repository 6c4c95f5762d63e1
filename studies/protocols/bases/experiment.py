"""What the rows of a study with columns of its own mean."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import pandas as pd

from ....analysis.curves import add_curves
from ....analysis.estimates import Inference
from ....analysis.freeform import Column, read_column
from ....analysis.judges.verdicts import Checked
from ....analysis.observations import ITEM, MODEL, REASON, Observations, Outcome
from ....analysis.report import Report, answers, counted, listed, percent
from ....analysis.report.languages import language_name
from ....analysis.skeleton import Analysis
from . import questions, turns
from .collected import LONGEST, Collected, wanted_outcomes
from .columns import OwnColumns
from .searching import on_against_off
from .sources import Cited

_NO_OUTCOMES = ("status", "reason", "note", "error", "message")


def analyse(protocol: OwnColumns, collected: Collected, checked: Checked | None = None) -> Analysis:
    design, choices, wanted = protocol.design, protocol.choices(), wanted_outcomes(protocol)
    frame, rows, items, respondents, options, hosts = collected
    ok = frame[REASON].isna()
    found = [str(name) for name in rows if name not in (*_NO_OUTCOMES, *protocol.why.values())]
    if ok.any() and not protocol.why:  # A conversation in Python shows its columns only now.
        design.check_outcomes(found, choices)
    frame = questions.with_traits(frame, items, filter(None, [*design.by, design.cluster]))
    if design.cluster:  # An item that names none is a cluster of its own.
        frame[design.cluster] = frame[design.cluster].fillna("item " + frame[ITEM].astype(str))
    spoken = frame.get("language", pd.Series("", frame.index)).astype(object).fillna("")
    factors = questions.factors_of(design, frame)
    design_only = Observations(frame.copy(False), [], factors, cluster=design.cluster or ITEM)
    chosen = turns.Chosen(protocol, design_only, rows, checked)

    columns: list[Column] = []
    cited = Cited(design, design_only, hosts) if hosts else None
    outcomes = list(cited.outcomes(frame) if cited else ())
    for name in (name for name in wanted or found if name in rows):
        values = rows[name].where(ok)
        if name in choices:
            column = Column(chosen.outcome(name, [name]), values)
        elif counts := turns.counted(protocol, name):
            column = Column(counts, values.astype(float))
        elif not (column := read_column(name, values, spoken, options.get(name, pd.Series()))):
            continue
        columns.append(column)
        outcome = replace(column.outcome, name=f"row_{name}" if name in frame else name)
        frame[outcome.name] = column.values
        if outcome.labels:
            frame[outcome.labels] = chosen.labels(name)
        outcomes += questions.described(outcome, design, frame, chosen.ties(name))
    observations = replace(design_only, frame=frame, outcomes=outcomes)
    first, *more = questions.asked(design, protocol.study, observations, respondents)
    first, *searched = on_against_off(first, protocol.study.respondents)
    curves = list(chosen.curves(wanted))

    def sections(report: Report, _: Inference) -> None:
        counted_ones = {*design.cited, *(column.outcome.name for column in columns)}
        prose = [name for name in wanted or (() if cited else found) if name not in counted_ones]
        if ok.any() and prose:
            text = f"The answers to {listed(prose)} are free text, which is not counted."
            hint = "To count what they say, add a stage with choices that reads them."
            report.finding(text, hint, answers=answers(status="ok"))
        _weaknesses(report, protocol, rows[ok], columns)
        if main := [outcome for outcome in outcomes if outcome.main]:
            report.section("By item")
            caption = "Each item's mean, or its commonest answer with that answer's share."
            report.table("by_item", _by_item(frame[ok], main, items), caption)
        report.section("Methods")
        meanings = questions.meanings(design)
        report.paragraph(
            " ".join([*meanings, *protocol.methods(), *filter(None, (c.method for c in columns))])
        )

    sizes = counted(frame[MODEL].nunique(), "model"), counted(frame[ITEM].nunique(), "item")
    stem = protocol.study.path.stem
    return Analysis(
        design.title or ("What the models answered" if stem == "study" else stem),
        [_in_the_same_words(first, columns), *searched, *more, *curves],
        " · ".join([*sizes, counted(len(frame), "conversation")]),
        [partial(add_curves, curves), *([cited.sections] if cited else []), sections],
        of_item=partial(questions.filters, design),
        checked=checked,
    )


def _weaknesses(
    report: Report, protocol: OwnColumns, rows: pd.DataFrame, columns: Sequence[Column]
) -> None:
    for column in (column for column in columns if column.unlike):
        pairs = listed((" with ".join(map(language_name, pair)) for pair in column.unlike), 3)
        text = f"In {column.outcome.name}, languages answer in different words, so we do"
        report.weakness(f"{text} not compare {pairs}. Give the stage `choices`.")
    for flag in protocol.flags:
        known = rows.reindex(columns=list(flag.columns))
        share = known.eq(flag.value).to_numpy().sum() / max(known.count().sum(), 1)
        if share > flag.tolerated:
            report.weakness(flag.text.replace("{}", percent(share)))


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
            name = outcome.column or outcome.name
            table[name] = cells[name].mean()
            continue
        shares = (
            cells[outcome.name]
            .value_counts(normalize=True)
            .rename("share")
            .reset_index(outcome.name)
        )
        top = shares.sort_values("share", ascending=False, kind="stable")
        top = top[~top.index.duplicated()]
        table[outcome.name] = top[outcome.name].replace(dict(outcome.names))
        table[f"{outcome.name}_share"] = top["share"]
    table = table.reset_index()
    # The longest column is what the item says.
    if texts := [name for name in items if name != "id"]:
        longest = max(texts, key=lambda name: items[name].str.len().mean())
        table.insert(1, "item", table[ITEM].map(items.set_index("id")[longest].str[:LONGEST]))
    return table
