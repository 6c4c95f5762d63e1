"""The `prompt-search` protocol.

A round tries a base template and all that differ from it in one dimension. Once it is collected
and judged, the template with the lowest share of invalid answers, over all respondents, is the next
round's base. A tie keeps the base, and then the search has nothing new to try.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import TYPE_CHECKING, Annotated

import tomli_w
from pydantic import Field, PositiveInt

from ....analysis.scale import LABELS
from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ....providers.settings import Table
from ...prompting.rating.wording import Scale, Wording, WordingError
from ...results import Results
from ...studyfile import StudyFile
from ..bases.rating.export import Layout, assessed
from ..bases.rating.protocol import RatingProtocol, respondent_arm
from .space import DIMENSIONS, START, Point, Space, name, named, own_variants

if TYPE_CHECKING:
    from ....analysis.skeleton import Analysis

_TABLE = "prompt-search"
_INVALID = ("refused", "invalid", "unknown")
_Few = Field(min_length=1, max_length=20)


class Settings(Table):
    rounds: PositiveInt = 2
    persons: PositiveInt = 200
    """The size of the sample, drawn by the study's seed."""
    judge: str | None = None
    describe: Annotated[list[str], _Few] | None = None
    """This and the rest are variants, in place of the built-in ones."""
    reflect: Annotated[list[str], _Few] | None = None
    rate: Annotated[list[str], _Few] | None = None
    assurance: Annotated[list[str], _Few] | None = None
    scale: Annotated[list[Scale], _Few] | None = None


@dataclass
class Round:
    templates: list[Point]
    """The base first."""
    counts: dict[Point, dict[str, Counter[str]]]
    """By template and model, how often each label or each status but "ok" came."""
    winner: Point | None
    """None until the round is complete."""

    def invalid_rate(self, point: Point) -> float:
        """A failed call says nothing about its template, so it counts on neither side."""
        total = sum(self.counts[point].values(), Counter[str]())
        answered = sum(total[key] for key in (*LABELS, *_INVALID))
        return sum(total[key] for key in _INVALID) / answered if answered else 1.0


class PromptSearch(RatingProtocol):
    keys = frozenset({"items", _TABLE})
    adaptive = True

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self.settings = study.section(_TABLE, Settings)
        study.check_model(self.settings.judge, f"{_TABLE}.judge")
        if len(self.languages) != 1:
            raise study.error("languages", "a search runs in one language. Name exactly one.")
        language = self.languages[0]
        given = self.settings.model_dump(include=set(DIMENSIONS), exclude_none=True)
        # As in an assessment, our assurance is appended only to our own questions.
        unassured = {"assurance": [""]} if "rate" in given else {}
        variants = {**own_variants(language), **unassured, **given}
        if lacking := [dimension for dimension in DIMENSIONS if not variants[dimension]]:
            problem = f"there are no built-in prompts for {language!r}."
            raise study.error(_TABLE, f"{problem} Give lists for {', '.join(lacking)}.")
        try:
            self.space = Space(language, variants)
        except WordingError as error:
            raise study.error(f"{_TABLE}.{error.key}", str(error)) from None

    def items(self) -> Iterator[Item]:
        """A seeded sample in file order. Adding a person to the file changes at most one of it."""

        def draw(numbered: tuple[int, Item]) -> bytes:
            return blake2b(f"{self.study.seed} {numbered[1]['id']}".encode()).digest()

        sample = dict(heapq.nsmallest(self.settings.persons, enumerate(super().items()), key=draw))
        return (sample[position] for position in sorted(sample))

    def arms(self, results: Results) -> list[Arm]:
        points = dict.fromkeys(point for one in self._rounds(results) for point in one.templates)
        return [arm for point in points for arm in self._arms_of(point)]

    def wording_of(self, arm: Arm) -> Wording:
        return self.space.wording(named(str(arm.variant["template"])))

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        return self._layout(results).columns

    def rows(self, results: Results, arms: list[Arm]) -> Iterable[Row]:
        return self._layout(results).rows(arms)

    def conclusion(self, results: Results, arms: list[Arm]) -> str:
        return self._winner(self._rounds(results))

    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        import pandas as pd

        from ....analysis.prompt_search.report import analysis

        rounds = self._rounds(results)
        templates = pd.DataFrame(
            {
                "round": number,
                "template": name(point),
                "change": self.space.change(one.templates[0], point),
                "chosen": point == one.winner,
            }
            for number, one in enumerate(rounds, 1)
            for point in one.templates
        )
        outcomes = pd.DataFrame(
            [
                (arm.variant["template"], arm.model, one.item["id"], found.label or found.status)
                for arm in arms
                for one in assessed(results, [arm], text=False)
                if not one.waiting and (found := one.found)
            ],
            columns=["template", "model", "item_id", "outcome"],
        )
        variants = pd.DataFrame(
            {"dimension": dimension, "variant": number, "text": _shown(given)}
            for dimension in DIMENSIONS
            for number, given in enumerate(self.space.variants[dimension], 1)
        )
        return analysis(
            templates,
            outcomes,
            variants,
            models=[model for model, _ in self.respondents],
            winner=self._winner(rounds),
            persons=results.item_count,
            judge=self.settings.judge,
        )

    def _arms_of(self, point: Point) -> list[Arm]:
        wording = self.space.wording(point)
        reader = self.study.reader.judged_by(self.settings.judge)
        return [
            respondent_arm(model, wording, reader, template={"template": name(point)})
            for model, _ in self.respondents
        ]

    def _rounds(self, results: Results) -> list[Round]:
        rounds: list[Round] = []
        base = START
        while len(rounds) < self.settings.rounds:
            current = Round(self.space.round(base), {}, None)
            rounds.append(current)
            complete = True
            for point in current.templates:
                arms = self._arms_of(point)
                complete = complete and all(map(results.complete, arms))
                tallies = {model: Counter[str]() for model, _ in self.respondents}
                for one in assessed(results, arms, text=False):
                    if not one.waiting:
                        tallies[one.arm.model][one.found.label or one.found.status] += 1
                current.counts[point] = tallies
            if complete:
                current.winner = min(current.templates, key=current.invalid_rate)
            if current.winner is None or current.winner == base:
                break
            base = current.winner
        return rounds

    def _winner(self, rounds: list[Round]) -> str:
        """The table to paste into an assessment; empty while the search goes on."""
        last = rounds[-1]
        if last.winner is None:
            return ""
        if (rate := last.invalid_rate(last.winner)) == 1:
            return "# No template got a valid answer, so there is no winner.\n"
        prompts = self.space.wording(last.winner).prompts.model_dump()
        table = tomli_w.dumps({"prompts": {self.space.language: prompts}})
        return f"# {name(last.winner)} had the fewest invalid answers: {rate:.1%}.\n{table}"

    def _layout(self, results: Results) -> Layout:
        return Layout(
            self.study,
            results,
            reflects=any(self.space.variants["reflect"]),
            logprobs=False,
            judged=self.settings.judge is not None,
            variants=["template"],
        )


def _shown(variant: str | Scale) -> str:
    if isinstance(variant, str):
        return variant or "(left out)"
    return ", ".join(variant.values() if isinstance(variant, dict) else variant)
