"""For `plan`: the smallest effect that the whole study will find, by the report's own tests."""

from typing import NamedTuple

from ..files import column_key
from ..results import Results

FEWEST = 20
"""The items that a pilot needs."""
_MOST = 3


class Option(NamedTuple):
    """A size of the study, and the effect that it finds four times in five."""

    name: str
    smallest: float
    corrected: float
    """The same, after correcting for all the report's tests."""
    doubled: list[str]
    """The respondents whose work it asks once more."""


class Outlook(NamedTuple):
    """What one of the study's comparisons can find."""

    title: str
    options: list[Option]
    notes: list[str]


def outlook(results: Results) -> list[Outlook]:
    """A wave that is yet to run is planned from the latest that has."""
    waves = [results, *map(results.in_wave, reversed(results.waves))]
    pilot = next((wave for wave in waves if any(map(wave.counts, wave.arms))), None)
    if pilot is None:
        return [Outlook("", [], [f"It needs a pilot of {FEWEST} items, and better 100."])]

    from ...analysis.sentences import compared, subject
    from ...analysis.statistics.estimator import Growth
    from .report import analysis_of

    inference = analysis_of(pilot).infer(cells=False)
    times = sum(map(results.size, results.arms)) / sum(pilot.counts(a).total() for a in pilot.arms)
    more = min(_more_clusters(results, pilot) or times, times)
    whole = Growth(more, samples=times / more)
    everyone, found = list(results.protocol.study.respondents), list[Outlook]()
    asked = [one for own in inference.observations for one in own.comparisons if not one.detail]
    for comparison, tests in [(one, own) for one in asked if (own := inference.of(one))][:_MOST]:
        first = tests[0]
        title = f"{subject(first.measure, level=False)} {compared(first)}"
        noun = next(iter(first.clusters))
        sizes: list[tuple[str, Growth, list[str]]] = [
            ("as planned", whole, []),
            (f"twice the {noun}s", whole._replace(items=2 * more), everyone),
            ("twice the samples", whole._replace(samples=2 * whole.samples), everyone),
        ]
        if comparison.general:
            sizes.append(("twice the models", whole._replace(models=2), everyone))
        options = [
            Option(name, *effects, doubled)
            for name, growth, doubled in sizes
            if (effects := inference.findable(comparison, growth, whole))
        ]
        notes = ["For a typical test. More samples gain this at best."]
        if not options:
            notes = [f"The pilot cannot tell: {first.why or 'its answers do not vary'}."]
        found.append(Outlook(title[0].upper() + title[1:], options, notes))
    return found or [Outlook("", [], ["It needs two models or two levels with valid answers."])]


def _more_clusters(results: Results, pilot: Results) -> float | None:
    """How many times the pilot's clusters the study has. Its other items only fill those."""
    cluster = results.protocol.stopping and results.protocol.stopping.cluster
    header = next((name for name in results.item_columns if column_key(name) == cluster), None)
    if header is None:
        return None
    met = (one.item for arm in pilot.arms for one in pilot.outcomes(arm, text=False))
    whole, seen = (
        len({item.get(header, "").strip() or (item["id"],) for item in items})
        for items in (results.items(), met)
    )
    return whole / seen
