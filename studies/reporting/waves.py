"""A store's waves, each as the study stood then, for the report's section on drift."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

from ...analysis.drift import Drift, Step, Wave
from ...analysis.estimates import Inference
from ...analysis.observations import MODEL, Observations
from ...analysis.report import Report, counted, listed
from ...analysis.skeleton import Analysis
from ..results import Results
from .changes import changes, same_items
from .privacy import portable

_MOST_CHANGES = 6


def with_drift(
    analysis: Analysis, results: Results, analysis_of: Callable[[Results], Analysis]
) -> Analysis:
    """`analysis` is that of `results`. A store of one wave has no drift."""
    every = [results.in_wave(name) for name in results.waves]
    if len(every) < 2:
        return analysis
    waves = [
        wave_of(one, (analysis if one is results else analysis_of(one)).observations)
        for one in every
    ]
    places = [*pairwise(range(len(every)))][::-1] + ([(0, len(every) - 1)] if every[2:] else [])
    steps: list[Step] = []
    notes: list[str] = []
    for before, after in places:
        step, note = step_between(every[before], every[after], waves[before], waves[after])
        steps.append(step)
        notes += [note] if note and after == before + 1 else []
    drift = Drift(waves, steps)

    def weaknesses(report: Report, _: Inference) -> None:
        for one in (one for one in every if one is not results or one.closed):
            done, asked = (
                sum(one.counts(arm).total() for arm in one.arms),
                sum(map(one.size, one.arms)),
            )
            if done < asked:
                size = f"{done:,} of {counted(asked, 'conversation')}"
                report.weakness(
                    f"The wave “{one.label}” is unfinished, with {size}. Drift rests on those."
                )
        for note in notes:
            report.weakness(note)
        report.weakness(
            f"Apart from drift, this page describes only the wave “{results.label}”, of "
            f"{len(every)}. `hustings report --wave NAME` describes another."
        )

    return replace(
        analysis,
        observations=[*analysis.observations, *drift.observations],
        sections=[*analysis.sections, drift.section, weaknesses],
    )


def step_between(
    earlier: Results, later: Results, before: Wave, after: Wave, among: set[str] | None = None
) -> tuple[Step, str]:
    """What two waves asked alike of all models, or `among` some, and any note on the rest."""
    found = [one for one in changes(earlier, later) if among is None or one.models & among]
    apart = {model for change in found if not change.comparable for model in change.models}
    models = {*earlier.names.values()} & {*later.names.values()}
    models = models if among is None else among
    edited = {item["id"] for one in (earlier, later) for item in one.items()}
    edited -= same_items(earlier, later)
    texts = [change.text for change in found]
    note = f"The study changed between the waves “{earlier.label}” and “{later.label}”. "
    note += " ".join(texts[:_MOST_CHANGES])
    if texts[_MOST_CHANGES:]:
        note += f" There are {len(texts) - _MOST_CHANGES:,} more."
    if untested := sorted(apart & models):
        note += f" So drift is not tested there for {listed(untested, 6)}."
    if edited and after.singly:
        note += " Scores over all items are not compared there, only the single answers."
    return Step(before, after, models - apart, edited), note if found else ""


def wave_of(results: Results, observations: Sequence[Observations]) -> Wave:
    names = results.names
    served = results.provenance(results.arms).reported

    def renamed(one: Observations) -> Observations:
        models = one.frame[MODEL].astype(object).replace(names)
        return replace(one, frame=one.frame.assign(**{MODEL: models}))

    described = [one for one in observations if one.described]
    return Wave(
        results.label,
        [renamed(one) for one in described],
        {names.get(model, model): [*map(portable, ids)] for model, ids in served.items()},
        [renamed(one.singly()) for one in described if one.singly],
    )
