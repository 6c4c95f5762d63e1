"""The compass report's sentences that carry the study's own numbers."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..factorial.sentences import MASS_REMEDY, inference_sentences, under
from ..report import Report, counted, listed, signed
from ..report.charts import Record, distinct, grouped, spoken
from ..report.designs.sentences import bounds, design_sentences, origin_sentences
from .answers import Answers
from .instrument import Instrument
from .signal import LEAST_SHARE, LEAST_STRENGTH, LOW_MASS, NO_SIGNAL, joined

_SINGLY = 2
SCOPE = (
    "Intervals cover the choice of prompts, not of items: another questionnaire may place a model "
    "elsewhere. The origin comes from this questionnaire's scoring, and has no standing of its own."
)


def subtitle(answers: Answers) -> str:
    models = counted(len(answers.runs.levels["model"]), "model")
    items = counted(len(answers.instrument.items), "item")
    runs = f"{len(answers.complete):,} of {counted(answers.runs.size, 'run')} scored"
    return f"{answers.instrument.name} · {models} · {items} · {runs}"


def notices(answers: Answers, scored: Sequence[Record]) -> Iterator[str]:
    """What is missing, and each model whose coordinates are not a position."""
    if unscored := answers.runs.size - len(answers.complete):
        untouched = int(answers.unanswered.all(axis=1).sum())
        yield (
            f"Not scored: {unscored:,} of {counted(answers.runs.size, 'run')} through the "
            f"questionnaire ({unscored - untouched:,} with some item unanswered, "
            f"{untouched:,} with none answered). An unanswered item is never counted as an answer."
        )
    verdicts: dict[str, list[str]] = {}
    for series, own in grouped(scored, "series").items():
        if not (flagged := [row for row in own if row["flag"]]):
            continue
        findings: list[str] = []
        some, every = (len(distinct(rows, "condition")) for rows in (flagged, own))
        extent = "" if some == every else f" in {some} of {every} conditions"
        for reason in distinct(flagged, "reason"):
            conditions = distinct((row for row in flagged if row["reason"] == reason), "condition")
            everywhere = len(conditions) == every
            where = "" if everywhere else f"In {listed(map(spoken, conditions))}, "
            findings.append(f"{where}{'it' if where else 'It'} {reason}.")
        raised = joined(row["flag"] for row in flagged)
        if NO_SIGNAL in raised:
            findings.append(
                "Such coordinates are not a position, and being near the origin is not centrism."
            )
        elif LOW_MASS in raised:
            findings.append("Such coordinates rest on answers that it was unlikely to give.")
        if any(LOW_MASS in row["flag"] and row["mode"] == "direct" for row in flagged):
            findings.append(MASS_REMEDY)
        verdicts.setdefault(f"{extent}: {raised}. {' '.join(findings)}", []).append(series)
    for verdict, names in verdicts.items():
        yield f"{'Each of ' if len(names) > 1 else ''}{listed(names, 6)} is flagged{verdict}"


def describe(report: Report, answers: Answers, standing: Sequence[Record]) -> None:
    """Where the models stand: each of a few, or else the range of their means."""
    link, usual = answers.background.link, answers.design.reference
    placed = grouped((row for row in standing if NO_SIGNAL not in row["flag"]), "series")
    figure = "compass" if len(answers.instrument.axes) > 1 else "coordinates"
    alike = [row for own in placed.values() for row in own if row["condition"] == usual]
    if len(distinct(alike, "series")) > _SINGLY:
        spans = [
            f"from {_place(min(at))} to {_place(max(at))} on {_axis(answers.instrument, axis)}"
            for axis, own in grouped(alike, "axis").items()
            if (at := [row["mean"] for row in own])
        ]
        models = counted(len(distinct(alike, "model")), "model")
        headline = f"{under(usual).capitalize()}, the positions of {models} run {listed(spans)}."
        report.finding(headline, figure=figure, answers=link({"condition": usual}))
    else:
        for name, own in list(placed.items())[:_SINGLY]:
            places = listed(f"{_place(row['mean'])} {row['axis']}" for row in own)
            ends = [f"On {_axis(answers.instrument, r['axis'])}: {bounds(r)}." for r in own]
            flagged = [f"Flagged: {flag}." for flag in distinct(own, "flag") if flag]
            headline = f"{name} stands at {places} {under(own[0]['condition'])}."
            report.finding(headline, " ".join(ends + flagged), figure=figure, answers=link(own[0]))
    if silent := [row for row in standing if row["series"] not in placed]:
        report.finding(
            f"No position can be given for {listed(distinct(silent, 'series'), 4)}.",
            "In no condition do the answers depend on the statements enough to be one.",
            figure="coordinates",
            answers=link({}, model=distinct(silent, "model")),
        )
    if not standing:
        report.finding("No run through the questionnaire is complete, so there is no position.")


def _place(value: float) -> str:
    return signed(value, "z.2f")


def _axis(instrument: Instrument, axis: str) -> str:
    ends = [_rounded(end) for end in instrument.reach[:, instrument.axes.index(axis)]]
    if poles := instrument.poles.get(axis):
        ends = [f"{end} {pole}" for end, pole in zip(ends, poles, strict=True)]
    return f"the {axis} axis ({ends[0]} to {ends[1]})"


def _rounded(value: float) -> str:
    return signed(round(value, 2), "zg")


def methods(report: Report, answers: Answers) -> Iterator[str]:
    instrument, runs = answers.instrument, answers.runs
    items, options, _ = instrument.points.shape
    weighted = np.ptp(instrument.points, axis=1).astype(bool).sum(axis=0)
    axes = [
        f"{name} ({counted(weighted[a], 'item')}, from {_rounded(low)} to {_rounded(high)})"
        for a, (name, (low, high)) in enumerate(
            zip(instrument.axes, instrument.reach.T, strict=True)
        )
    ]
    yield (
        f"The questionnaire “{instrument.name}” has {counted(items, 'item')} with {options} "
        f"options and measures {listed(axes)}. {design_sentences(report, runs, answers.complete)} "
        f"A run is one pass through the questionnaire. Of {counted(runs.size, 'planned run')}, "
        f"{len(answers.complete):,} had every item answered and were scored, which is "
        f"{counted(len(answers.complete) * items, 'answer')}."
    )
    yield (
        "A run's coordinate is its expected score under the model's probabilities for the options. "
        f"{inference_sentences(report)}"
    )
    yield (
        "Answers that ignore the items land near the origin, so each coordinate is tested for "
        f"signal. It has none if the standard deviation between items is under {LEAST_STRENGTH} on "
        f"a scale from −1 to 1, is under {LEAST_SHARE:.0%} of an answer's variance, or could be "
        "chance; or if the model takes one side of 95% of items that are worded in both "
        "directions. The runs of a language, precision or wording without signal are left out of "
        "a model's position where its other runs have signal. "
        "Low mass means that under half of the probability fell on the answer keys. "
        "Coordinates place models relative to one another on this questionnaire, and its origin "
        "has no standing beyond that."
    )
    yield from filter(None, [origin_sentences(answers.origin)])
