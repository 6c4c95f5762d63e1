"""The `assessment` protocol: an arm for each respondent, and one more for its judge."""

import logging
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from ...engine.arms import Arm, Item, Row
from ...providers.calls import Call
from ...providers.local_settings import Table
from ..errors import suggest
from ..files import read_items
from ..files.items import TRANSLATED
from ..protocol import Protocol
from ..results import Results
from ..studyfile import StudyFile
from . import export
from .comparisons import read_comparisons
from .conversation import PARSING, conversation
from .judge import judge_arm
from .wording import Wording, read_wordings

log = logging.getLogger(__name__)


class Settings(Table):
    rating: Literal["text", "logprobs"] = "text"
    judge: str | None = None
    imported: str | list[str] = []


class PersonStudy(Protocol):
    """What the assessment and the search for its prompts share: persons, respondents, a judge."""

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self._items = study.items_file()
        self.respondents = [
            (model, language)
            for model in study.respondents
            for language in study.languages_of(model, ["en"])
        ]
        self.languages = list(dict.fromkeys(language for _, language in self.respondents))
        for model in study.respondents:
            if not study.languages_of(model, ["en"]):
                asked = ", ".join(study.languages or ["en"])
                problem = f"has none of the study's languages ({asked})"
                if not self.respondents:
                    raise study.error(
                        f"models.{model}.languages",
                        f"{problem}, so nothing would be asked. Add one to `languages` at the top.",
                    )
                log.warning("The model %r %s, and is left out.", model, problem)

    def sources(self) -> list[Path]:
        return [self._items]

    def items(self) -> Iterator[Item]:
        return read_items(self._items)

    def uses(self, column: str) -> bool:
        # Summaries count even without a judge, so that adding one leaves the answers current.
        return column == "name" or TRANSLATED.fullmatch(column) is not None

    @abstractmethod
    def wording_of(self, arm: Arm) -> Wording: ...

    def stand_in(self, arm: Arm, call: Call) -> str | None:
        if arm.source:
            return "yes"
        scale = self.wording_of(arm).scale
        question = call.messages[-1]["content"].casefold()
        return next(iter(scale)) if all(word.casefold() in question for word in scale) else None

    def check_judge(self, judge: str | None, place: str) -> None:
        if judge is not None and judge not in self.study.models:
            remedy = suggest(judge, self.study.models)
            raise self.study.error(place, f"there is no model {judge!r}. {remedy}")


def respondent_arm(
    model: str,
    wording: Wording,
    logprobs: bool = False,
    template: Mapping[str, str] | None = None,
) -> Arm:
    """`template` tells apart a respondent's wordings, which share the calls they have in common."""
    case = {"language": wording.language}
    return Arm(
        model=model,
        variant={**case, **(template or {})},
        converse=conversation(wording, logprobs),
        recipe=[wording.recipe, logprobs, PARSING],
        scores=logprobs,
        case=case,
    )


class Assessment(PersonStudy):
    keys = frozenset({"items", "assessment", "prompts", "comparisons"})

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self.settings = settings = study.section("assessment", Settings)
        self.check_judge(settings.judge, "assessment.judge")
        self.logprobs = settings.rating == "logprobs"
        for model in study.respondents:
            if self.logprobs and not study.traits(model).logprobs:
                raise study.error(
                    "assessment.rating",
                    f'the model {model!r} gives no logprobs. Use rating = "text", or survey it '
                    "in a study of its own.",
                )
        names = [settings.imported] if isinstance(settings.imported, str) else settings.imported
        self.imported = [study.resolve(name, "assessment.imported") for name in names]
        self.wordings = read_wordings(study, self.languages)
        self.comparisons = read_comparisons(study, self.respondents, self.imported)

    def arms(self, results: Results) -> list[Arm]:
        arms = [
            respondent_arm(model, self.wordings[language], self.logprobs)
            for model, language in self.respondents
        ]
        if judge := self.settings.judge:
            arms += [judge_arm(judge, arm, self.wording_of(arm)) for arm in arms]
        return arms

    def wording_of(self, arm: Arm) -> Wording:
        return self.wordings[str(arm.variant["language"])]

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        return self._layout(results).columns

    def rows(self, results: Results, arms: list[Arm]) -> Iterable[Row]:
        return self._layout(results).rows(arms)

    def report(self, results: Results, arms: list[Arm], out: Path) -> None:
        from .report import write

        write(self, results, arms, out)

    def _layout(self, results: Results) -> export.Layout:
        return export.Layout(
            self.study,
            results,
            reflects=any(len(wording.openings) > 1 for wording in self.wordings.values()),
            logprobs=self.logprobs,
            judged=self.settings.judge is not None,
        )
