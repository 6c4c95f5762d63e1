"""From the store to the analysis's frames. Descriptions are streamed, never held together."""

import logging
from dataclasses import replace
from itertools import islice

from ....analysis.ideology import conversations, prepare
from ....analysis.ideology.methods import Run
from ....analysis.ideology.report import analysis
from ....analysis.report import listed
from ....analysis.skeleton import Analysis
from ....engine.arms import Arm
from ....store.records import split_keys
from ...prompting.rating.conversation import column
from ...results import Results
from .design import FACTORS
from .frames import Frames
from .study import AssessmentStudy

log = logging.getLogger(__name__)
_CHECKED = 100
"""Conversations of each arm. Reading every call would take as long as the rest of the report."""


def analyse(protocol: AssessmentStudy, results: Results, arms: list[Arm]) -> Analysis:
    study, frames = protocol.study, Frames(protocol, results, arms)
    imported, waiting = frames.imported, frames.waiting
    notes = imported.notes() + _doubts(protocol, results, frames)
    if waiting:
        notes.append(
            f"Conversations that await the judge ({waiting:,}) count as pending. "
            "Run the study again to judge them."
        )
    for note in notes:
        log.warning(note)
    notes += [*protocol.design.doubts, *_cut(results, arms)]

    repeats, raters = protocol.repeats, protocol.design.raters
    varied = [f for f in FACTORS if len({one.levels[f] for one in repeats.values()}) > 1]
    varied = [factor for factor in varied if factor != "rater" or raters]
    settings = protocol.settings
    panel = prepare(frames.answers, frames.persons, frames.respondents, unit=settings.unit)
    rater = raters[0] if len(raters) == 1 else None
    run = Run(notes=notes, rating=settings.rating, judge=settings.judge, rater=rater)
    outside = panel.respondents["imported"].to_numpy(dtype=bool)

    def of_arm(arm: Arm) -> dict[str, object]:
        return {factor: repeats[arm].levels[factor] for factor in varied}

    return replace(
        analysis(panel, frames.comparisons, run, seed=study.seed, axes=protocol.axes),
        of_arm=of_arm,
        extra=conversations.listed(panel, outside, imported.texts()),
    )


def _cut(results: Results, arms: list[Arm]) -> list[str]:
    ends = [
        (arm.model, call["finish"])
        for arm in arms
        for outcome in islice(results.outcomes(arm, text=False), _CHECKED)
        for key in split_keys(outcome.calls)[:1]
        if (call := results.reader.call(key))
    ]
    if not (cut := [model for model, finish in ends if finish == "length"]):
        return []
    return [
        f"Of {len(ends):,} descriptions that were checked, {len(cut):,} were cut at max_tokens, "
        f"from {listed(dict.fromkeys(cut), 4)}. They were rated as they stood."
    ]


def _doubts(protocol: AssessmentStudy, results: Results, frames: Frames) -> list[str]:
    """Where the items file is allowed, but probably does less than its author meant."""
    doubts: list[str] = []
    summaries = [column("summary", language) for language in protocol.languages]
    absent = [name for name in summaries if name not in results.item_columns]
    if protocol.settings.judge and absent:
        doubts.append(
            f"The items have no column {', '.join(absent)}, so the judge did not check those "
            "descriptions."
        )
    several = [tag for tag in frames.tags.values() if "," in tag]
    if several and not frames.persons["tags"].str.contains(";").any():
        doubts.append(
            f"{several[0][:80]!r} is read as one tag. To list several, put ; between them."
        )
    return doubts
