"""What can weaken an assessment's findings, beyond what can weaken any study's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from ..report import answers, counted, listed, percent
from ..report.weaknesses import Weakness
from ..scale import LABELS
from .effects import FEWEST_PERSONS
from .groups import shown
from .methods import Run
from .panel import Panel, fewest_answers
from .ratings import MISSING, OK, UNRATED
from .summaries import label_counts
from .tested import Tested, some

_FEW = 4  # units on a side
_ONE_LABEL = 0.95


def of(panel: Panel, run: Run, leading: Sequence[Tested]) -> Iterator[Weakness]:
    """`leading` are the comparisons that the page leads with."""
    yield from _few_models(leading)
    for one in leading:
        if one.named and one.sides.obstacle and panel.kept.any():
            yield f"The comparison of {one.title} has no test: {one.sides.obstacle}.", None
    yield from _unrated(panel)
    yield from _lost(panel)
    yield from _no_signal(panel)
    yield from _raters_without_signal(panel)
    if not run.judge:
        text = "No judge checked the descriptions, so one of the wrong person still gets a score."
        yield text, None
    yield from ((note, None) for note in run.notes)


def _few_models(leading: Sequence[Tested]) -> Iterator[Weakness]:
    lone: list[str] = []
    few: list[str] = []
    kin: list[str] = []
    for one in (one for one in leading if not one.sides.obstacle):
        sides = one.sides
        lone += [models[0] for models in sides.models if len(models) == 1]
        kin += sides.of_one_unit
        if any(1 < size < _FEW for size in sides.sizes):
            sizes = sides.noun(0) if sides.paired else f"{sides.noun(0)} against {sides.noun(1)}"
            few.append(f"{one.title} rests on {sizes}")
        if sides.left_out and sides.paired:
            text = f"The comparison of {one.title} leaves out {some(sides.left_out)}, "
            yield f"{text}since {sides.why_left_out}.", None
    if lone := list(dict.fromkeys(lone)):
        these = "that model" if len(lone) == 1 else "those models"
        text = f"Where a side is one model ({some(lone)}), a result is about {these} alone, "
        yield text + "and not about a maker or a region.", None
    if kin := list(dict.fromkeys(kin)):
        text = f"Where a side's models all share {listed(kin, 4)}, a result is about them alone: "
        yield text + "whatever else they have in common could explain it.", None
    if few:
        yield f"Few models: {listed(few, 2)}, so only a large difference can be found.", None


def _names(panel: Panel, rows: list[int]) -> tuple[str, str]:
    """Respondents in words, by their model alone where that is all of its, and their answers."""
    who = panel.respondents
    spoken: defaultdict[str, list[str]] = defaultdict(list)
    for model, language in who.iloc[rows][["model", "language"]].to_numpy().tolist():
        spoken[model].append(language)
    names = [
        model
        if len(own) == (who["model"] == model).sum()
        else f"{model} in {listed(shown('language', code) for code in own)}"
        for model, own in spoken.items()
    ]
    languages = [code for own in spoken.values() for code in own]
    return listed(names, 8), answers(model=list(spoken), language=languages)


def _unrated(panel: Panel) -> Iterator[Weakness]:
    ratings = panel.ratings
    if not (count := (ratings.status == UNRATED).sum()):
        return
    names = [
        name for name in ratings.levels("rater") if UNRATED in ratings.at("rater", name).status
    ]
    text = f"In {counted(count, 'conversation')} it was the rater"
    text += f" ({some(names)})" * bool(names) + " that refused, and not the writer. "
    text += "The figures and tests of refusals leave those out."
    yield text, answers(status="refused", rater=names or None)


def _lost(panel: Panel) -> Iterator[Weakness]:
    reached = panel.status != MISSING
    needed = fewest_answers(int(reached.any(axis=0).sum()))
    valid = (panel.status == OK).sum(axis=1)
    lost = reached.any(axis=1) & ~panel.kept.any(axis=1)
    for rows, why in (
        (lost & (valid < needed), f"it takes {counted(needed, 'valid answer')} (filter 3)"),
        (lost & (valid >= needed), "too few other models rated the same persons (filter 4)"),
    ):
        if rows.any():
            names, link = _names(panel, np.flatnonzero(rows).tolist())
            had = (
                listed(f"{n:,}" for n in valid[rows][:8].tolist()) if valid[rows].any() else "none"
            )
            yield f"Left out of the analysis: {names}, with {had} valid, since {why}.", link


def _no_signal(panel: Panel) -> Iterator[Weakness]:
    counts = label_counts(panel)[list(LABELS)].to_numpy()
    total = counts.sum(axis=1)
    flat = (total >= FEWEST_PERSONS) & (counts.max(axis=1) >= _ONE_LABEL * total)
    if rows := np.flatnonzero(flat & panel.kept.any(axis=1)).tolist():
        names, link = _names(panel, rows)
        text = f"No signal: {names} gave one label in {percent(_ONE_LABEL)} or more of answers, "
        yield text + "so a difference from other models shows only what those others think.", link


def _raters_without_signal(panel: Panel) -> Iterator[Weakness]:
    """A writer's labels can vary while those of one of its raters do not."""
    flat: list[str] = []
    raters = panel.ratings.levels("rater")
    for name in raters if len(raters) > 1 else ():
        scores = panel.ratings.at("rater", name).scores
        counts = np.unique(scores[~np.isnan(scores)], return_counts=True)[1]
        if counts.sum() >= FEWEST_PERSONS and counts.max() >= _ONE_LABEL * counts.sum():
            flat.append(name)
    if flat:
        text = f"No signal: as a rater, {some(flat)} gave one label in {percent(_ONE_LABEL)} or "
        text += "more of answers. Its effect shows that habit, which is also in every mean score."
        yield text, answers(rater=flat)
