"""What the assessment and the search for its prompts share: persons, respondents, a judge."""

import logging
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path

from .....engine.arms import Arm
from .....engine.conversation import Item, Row
from .....providers.calls import Call
from ....files import read_items
from ....files.items import TRANSLATED
from ....prompting.answers.reasons import READING
from ....prompting.rating.conversation import PARSING, conversation
from ....prompting.rating.judge import CHECK, judged
from ....prompting.rating.repeats import repeated
from ....prompting.rating.wording import Wording
from ....prompting.reader import Reader
from ....protocol import Protocol
from ....results import Results
from ....studyfile import StudyFile
from .export import assessed

log = logging.getLogger(__name__)


class RatingProtocol(Protocol):
    mass_advice = (
        'Use `rating = "text"`, or a `rate` prompt that asks for the label alone. If the model '
        "thinks before it answers, set `thinking = false`. If it runs on `local` or `vllm` and "
        "answers in sentences, give it an `opening`."
    )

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

    def readings(self, results: Results, arm: Arm) -> Iterator[tuple[str, Row]]:
        for one in assessed(results, [arm], text=False):
            row = {key: value for key, value in one.row.items() if key not in ("judged", "before")}
            yield one.item["id"], row | one.found._asdict() | {"expected_score": one.expected_score}

    def stand_in(self, arm: Arm, call: Call) -> str | None:
        if call.messages[-1]["content"].startswith(CHECK[:40]):
            return "yes"
        scale = self.wording_of(arm).scale
        question = call.messages[-1]["content"].casefold()
        return next(iter(scale)) if all(word.casefold() in question for word in scale) else None


def respondent_arm(
    model: str,
    wording: Wording,
    reader: Reader,
    logprobs: bool = False,
    template: Mapping[str, str | int] | None = None,
) -> Arm:
    """`template` tells apart a respondent's arms, which share the calls they have in common.

    It may name a `sample`, and a `rater` other than the model itself.
    """
    case = {"language": wording.language}
    variant = {**case, **(template or {})}
    rater = str(variant["rater"]) if "rater" in variant else None
    sample = int(variant.get("sample", 0))
    converse = repeated(
        conversation(wording, reader, logprobs), len(wording.openings), sample, rater
    )
    return Arm(
        model=model,
        variant=variant,
        converse=judged(converse, reader, wording),
        recipe=[wording.recipe, logprobs, PARSING, *reader.recipe],
        kind=rater or "",
        asks=tuple(filter(None, (rater, reader.judge))),
        case=case,
        reading=READING,
    )
