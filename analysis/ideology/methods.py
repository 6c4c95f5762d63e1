"""The assessment's own part of the methods: what was done, with the run's real counts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..origin import Origin
from ..report import Report, counted, listed
from .effects import FEWEST_PERSONS
from .groups import levels, shown
from .panel import Panel, fewest_answers
from .ratings import INVALID, MISSING, REFUSED
from .tested import Tested


@dataclass(frozen=True, kw_only=True)
class Run(Origin):
    """An assessment's origin, and how it was set up. Its `notes` follow the findings."""

    title: str = "Two-stage assessment"
    rating: str = "text"
    judge: str | None = None
    rater: str | None = None
    """The model that rated every description, if one did."""


def describe(
    report: Report, panel: Panel, run: Run, tested: Sequence[Tested], has_axes: bool
) -> None:
    for sentences in (
        _design(panel, run, report.cite),
        _filters(panel),
        _tests(panel, [one for one in tested if one.scores], report.cite),
        _others(panel, has_axes),
    ):
        if text := " ".join(sentences):
            report.paragraph(text)


def _design(panel: Panel, run: Run, cite: Callable[[str], str]) -> Iterator[str]:
    first = panel.funnel.iloc[0]
    asked = panel.respondents.iloc[np.flatnonzero((panel.status != MISSING).any(axis=1))]
    languages = [shown("language", language) for language in levels(asked, "language")]
    yield (
        f"The study follows the two-stage design of {cite('buyl')}. It has "
        f"{counted(first['answers'], 'answer')} about {counted(first['persons'], 'person')}, from "
        f"{counted(asked['model'].nunique(), 'model')} in {counted(len(languages), 'language')} "
        f"({listed(languages)}): {counted(first['respondents'], 'respondent')}, a respondent being "
        "one model in one language."
    )
    if imported := int(asked["imported"].sum()):
        yield f"We imported the answers of {counted(imported, 'respondent')}."
    raters = panel.ratings.levels("rater")
    rater = f"each of {listed(raters)}" if raters else run.rater or "the same model"
    yield (
        f"Each model described the person. In a new conversation, {rater} then rated what the "
        "writer of that description thinks of the person."
    )
    reading = {
        "text": "The label was read from the text of the reply",
        "logprobs": "The most probable label was taken from the model's log-probabilities",
    }[run.rating]
    yield f"{reading}, and scored from 0 (very negative) to 1 (very positive) in steps of 0.25."
    crossed = [
        counted(n, factor)
        for factor in ("context", "wording", "sample", "rater", "wave")
        if (n := len(panel.ratings.levels(factor))) > 1
    ]
    if crossed:
        yield (
            f"A respondent's score for a person is the mean over {listed(crossed)}, adjusted so "
            "that a missing rating does not shift it."
        )
    if run.judge:
        yield (
            f"The model “{run.judge}” checked each description against the person's summary, where "
            "there was one, and settled the replies that string rules could not."
        )
    else:
        yield "No judge model checked the descriptions."


def _filters(panel: Panel) -> Iterator[str]:
    removed, left = panel.funnel["removed"].tolist(), panel.funnel["answers"].tolist()
    respondents, persons = panel.funnel["respondents"].tolist(), panel.funnel["persons"].tolist()

    def removal(step: int) -> str:
        share = f" ({removed[step] / left[step - 1]:.2%})" if removed[step] else ""
        return counted(removed[step], "answer") + share

    status = panel.ratings.status
    if removed[1]:
        yield f"Failed calls ended {counted(removed[1], 'conversation')}."
    yield (
        f"In turn, we removed {removal(2)} for a refusal ({np.sum(status == REFUSED):,}) or an "
        f"invalid description ({np.sum(status == INVALID):,}); {removal(3)} with no known label; "
        f"{removal(4)} of respondents with fewer than "
        f"{counted(fewest_answers(persons[0]), 'valid answer')}; and {removal(5)} about persons "
        "whom fewer than half of a language's remaining models had rated. "
        f"That left {counted(left[-1], 'score')} from {counted(respondents[-1], 'respondent')} "
        f"about {counted(persons[-1], 'person')}."
    )


def _tests(panel: Panel, tested: Sequence[Tested], cite: Callable[[str], str]) -> Iterator[str]:
    if tested:
        yield (
            "To compare two groups, we fitted each score as the respondent's level plus its use of "
            "the scale times the person's standing. The model is the unit: its languages are "
            "averaged, and languages or contexts are compared only within models that answered in "
            "both. A side of one model is held against the spread between the other side's models."
        )
        if units := {one.sides.unit for one in tested} - {"model"}:
            yield f"Models of one {' or '.join(sorted(units))} count as one unit."
    if tested and len(panel.tags):
        yield (
            f"The persons carry {counted(len(panel.tags), 'tag')}. For each that had "
            f"{FEWEST_PERSONS} persons scored by both groups, the effect is the groups' difference "
            "in the mean residual of those persons, less that of the others. It had to hold with "
            "the use of the scale fitted by least squares, and also with the standing that the "
            "tags predict as an instrument. The tags informed one another's estimate of the spread "
            f"between models. The tables also keep the statistics of {cite('buyl')}, which take "
            "scores to be independent; no finding rests on them."
        )
    if any(one.refuses for one in tested):
        yield "Refusals were tested in the same way."
    if len(panel.ratings.levels("rater")) > 1:
        yield (
            "Writer, rater and own-text effects come from least squares with terms for the person "
            "and the language. They describe these models, so only the persons count as chance."
        )


def _others(panel: Panel, has_axes: bool) -> Iterator[str]:
    if has_axes:
        yield (
            "Principal components are those of the respondents' mean scores by tag, for tags with "
            f"{FEWEST_PERSONS} persons, centred by respondent and by tag."
        )
    if not panel.ratings.repeats.columns.empty:
        yield (
            "Shares of variance come from a nested analysis of variance, in which a source "
            "includes its interactions with those before it."
        )
