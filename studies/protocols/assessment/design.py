"""The `[assessment]` table, and the crossing of contexts, wordings, samples and raters.

A factor's first level adds nothing to an arm's variant or its keys, so a study that gains a level
keeps every answer that it has.
"""

import logging
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from ....providers.settings import Table
from ...errors import suggest
from ...files.validation import Text
from ...prompting.rating.wording import FIRST_WORDING, Wording
from ...studyfile import StudyFile
from .wordings import read_wordings

MOST_REPEATS = 2_000
"""Ratings of one person by one respondent."""
NO_CONTEXT = "none"

log = logging.getLogger(__name__)


class Settings(Table):
    rating: Literal["text", "logprobs"] = "text"
    """With `logprobs`, every respondent must give them."""
    judge: str | None = None
    """The model that checks descriptions and reads doubtful ratings."""
    labels: str | list[str] = []
    """Filled-in sheets that check the judge."""
    imported: str | list[str] = []
    """Answers from elsewhere: an export, or what `hustings import` wrote."""
    raters: Annotated[list[str], Field(min_length=1)] | None = None
    """Models that each rate every description, in its writer's place."""
    samples: Annotated[int, Field(ge=1, strict=True)] = 1
    """Descriptions of each person."""
    contexts: list[str] | dict[Text, str | dict[str, str]] = []
    """Lines to put before the question, each a level of the factor `context`."""
    unit: str | None = None
    """The trait whose models count as one in tests, or `model`. Else maker or family."""
    axes: str | None = None
    """An earlier report's `data/axes.json`, to draw on the same biplot."""


class Repeat(NamedTuple):
    """One way in which a respondent is asked about every person."""

    model: str
    language: str
    context: str
    wording: str
    sample: int
    rater: str
    prompts: Wording
    variant: dict[str, str | int]
    shared: int
    """How many of its first calls an earlier repeat has made."""

    @property
    def levels(self) -> dict[str, str | int]:
        return {factor: getattr(self, factor) for factor in FACTORS}


FACTORS = {"rater": str, "sample": int, "wording": str, "context": str}


class Design:
    def __init__(self, study: StudyFile, settings: Settings, languages: list[str]) -> None:
        self._study, self._samples = study, settings.samples
        self.raters = list(dict.fromkeys(settings.raters or []))
        self.wordings = read_wordings(study, languages)
        """By language and name."""
        self.contexts = self._read_contexts(settings, languages)
        """Each one's line, by name and language."""
        for rater in self.raters:
            study.check_model(rater, "assessment.raters")
        if self.raters:
            self._check_rating_stands_alone()
        most = max(map(len, self.wordings.values()), default=1) * len(self.contexts)
        if (most := most * self._samples * max(len(self.raters), 1)) > MOST_REPEATS:
            raise study.error(
                "assessment",
                f"its contexts, wordings, samples and raters make {most:,} ratings of each person "
                f"by each respondent. The limit is {MOST_REPEATS:,}: use fewer levels.",
            )
        self._prompts = {
            (language, context, name): wording.after(lines[language])
            for language, wordings in self.wordings.items()
            for (context, lines), (name, wording) in product(
                self.contexts.items(), wordings.items()
            )
        }
        self.doubts = list(self._doubts())
        for doubt in self.doubts:
            log.warning("%s", doubt)

    def repeats(self, model: str, language: str) -> Iterator[Repeat]:
        written: set[object] = set()
        raters = sorted(self.raters or [model], key=lambda rater: rater != model)
        levels = self.contexts, self.wordings[language], range(self._samples), raters
        for context, wording, sample, rater in product(*levels):
            prompts = self._prompts[language, context, wording]
            variant: dict[str, str | int] = {"language": language}
            for factor, level, added in (
                ("context", context, bool(self.contexts[context][language])),
                ("wording", wording, wording != FIRST_WORDING),
                ("sample", sample, sample > 0),
                ("rater", rater, rater != model),
            ):
                if added:
                    variant[factor] = level
            text = sample, *(step.text for step in prompts.openings)
            shared = len(prompts.openings) * (text in written)
            written.add(text)
            yield Repeat(model, language, context, wording, sample, rater, prompts, variant, shared)

    def _read_contexts(self, settings: Settings, languages: list[str]) -> dict[str, dict[str, str]]:
        given, place = settings.contexts or [""], "assessment.contexts"
        named = (
            given.items()
            if isinstance(given, dict)
            else [(c.strip() or NO_CONTEXT, c) for c in given]
        )
        contexts: dict[str, dict[str, str]] = {}
        for name, lines in named:
            own = dict.fromkeys(languages, lines) if isinstance(lines, str) else lines
            own = {code.lower(): line.strip() for code, line in own.items()}
            if missing := [code for code in languages if code not in own]:
                problem = f"has no line for {missing[0]!r}. {suggest(missing[0], own)}"
                raise self._study.error(f"{place}.{name}", problem)
            for other, its in contexts.items():
                if other.casefold() == name.casefold() or any(its[c] == own[c] for c in languages):
                    raise self._study.error(place, f"{name!r} repeats {other!r}. Keep one.")
            contexts[name] = own
        return contexts

    def _check_rating_stands_alone(self) -> None:
        for language, wordings in self.wordings.items():
            if not all(one.openings and one.rate.fresh for one in wordings.values()):
                raise self._study.error(
                    f"prompts.{language}",
                    "raters need a description to rate in a new conversation. Give `describe`, "
                    "and start `rate` with <RESET>.",
                )

    def _doubts(self) -> Iterator[str]:
        models = self._study.respondents.items()
        fixed = [name for name, own in models if own.temperature == 0 or own.seed is not None]
        if fixed and self._samples > 1:
            yield (
                f"The samples of {', '.join(fixed)} are drawn at temperature 0 or with a fixed "
                "seed, so they may be alike, and their agreement shows little."
            )
