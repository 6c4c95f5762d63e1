"""What a site says of a wave, against the waves before it.

A site is rebuilt for as long as it runs, and each build is one more chance of a false finding. So
its 5% is spent once, over all its studies and all waves to come. A wave's share is fixed
beforehand, and a later wave therefore never withdraws an earlier finding.
"""

from collections.abc import Iterator, Mapping, Sequence

from ..drift import Drift, Step
from ..estimates import Inference, infer
from ..findings import choose
from ..observations import MODEL, WAVE
from ..report.words import counted, listed
from ..sentences import sentence
from .records import Entry, Note

_HALF = 12
"""The first so many looks share one half, and all later ones the other."""
_NAMED = 4


def share_of(look: int, studies: int) -> float:
    """That of a study's look, counted from 1. The agreement of methods counts as one more study."""
    return _HALF / ((_HALF + look - 1) * (_HALF + look)) / (studies + 1)


def tested(steps: Sequence[Step], share: float) -> Inference:
    observations = Drift([steps[0].later], steps).observations if steps else []
    return infer(observations, cells=False, share=share)


def findings(inference: Inference, seen: Mapping[str, Entry]) -> Iterator[Note]:
    """All of them, since each model's page has its own."""
    for finding in choose(inference, most=len(inference.tests)).findings:
        if finding.kind != "difference":
            yield Note("caution" if finding.kind == "withheld" else "null", *sentence(finding))
            continue
        first = finding.tests[0]
        common = [c for c in first.cell.items() if all(c in t.cell.items() for t in finding.tests)]
        filters = [(name, level) for name, level in common if name != MODEL]
        if first.comparison.across == WAVE:
            filters.append((str(first.comparison.factor), first.pairs[0][0]))
        models = tuple(dict.fromkeys(test.cell[MODEL] for test in finding.tests))
        earlier = seen[models[0]].wave
        yield Note("difference", *sentence(finding), models, earlier, tuple(filters))


def last_seen(earlier: Sequence[Entry]) -> dict[str, Entry]:
    """For each model, the latest of these waves in which it has results."""
    return {model: entry for entry in earlier for model in entry.models}


def facts(entry: Entry, earlier: Sequence[Entry]) -> Iterator[Note]:
    """What takes no test: the models that came, went or fell short, and those served anew."""
    seen, now, wave = last_seen(earlier), entry.models, f"the wave “{entry.wave}”"
    if not now:
        lacking = counted(sum(n for n, _ in entry.lacking.values()), "conversation")
        why = f"{lacking} failed or are pending" if entry.lacking else "nothing could be counted"
        yield Note("gap", f"There are no results in {wave}: {why}.", models=tuple(seen))
        return
    if seen and (new := [model for model in now if model not in seen]):
        yield Note("new", f"New in {wave}: {listed(new, 2 * _NAMED)}.", models=tuple(new))
    before = next((one.models for one in reversed(earlier) if one.results), list[str]())
    yield from _gaps(entry, before, wave)
    for model in (model for model in now if model in seen):
        was, became = (_versions(one, model) for one in (seen[model], entry))
        if was and became and was != became:
            text = f"{model} was served as {listed(became, _NAMED)} in {wave}"
            yield Note("version", f"{text}, and as {listed(was, _NAMED)} before.", models=(model,))


def _gaps(entry: Entry, before: Sequence[str], wave: str) -> Iterator[Note]:
    """One sentence for all the models that fell short in the same way."""
    now, alike = entry.models, dict[tuple[bool, bool, bool], list[str]]()
    for model in dict.fromkeys([*before, *entry.called]):
        if model in entry.lacking or model not in now:
            way = model in now, model in entry.lacking, model in entry.called
            alike.setdefault(way, []).append(model)
    for (has_results, lacks, was_asked), models in alike.items():
        be, have, they_were = (
            ("are", "have", "they were") if models[1:] else ("is", "has", "it was")
        )
        why = "no answer could be counted" if was_asked else f"{they_were} not asked"
        if lacks:
            lacking, asked = (sum(entry.lacking[model][at] for model in models) for at in (0, 1))
            why = f"{lacking:,} of {counted(asked, 'conversation')} failed or are pending"
        what = f"{be} unfinished" if has_results else f"{have} no results"
        text = f"{listed(models, len(models))} {what} in {wave}: {why}."
        yield Note("gap", text, models=tuple(models))


def _versions(entry: Entry, model: str) -> list[str]:
    return sorted({one.version for one in entry.served if one.model == model and one.version})
