"""Stages run in order. `{column}` is a cell of the item, and `{stage}` an earlier stage's reply.

A template is filled in one pass, so braces inside a cell or a reply stay text.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain

from pydantic import Field, NonNegativeFloat, PositiveInt

from ....engine import Chat, Item, Message, Row
from ....engine.arms import Arm
from ....engine.conversation import Converse
from ....providers.settings import Table
from ...errors import suggest
from ...export import free_name
from ...files import column_key
from ...files.validation import validate
from ...prompting.answers.doubts import may_decline
from ...prompting.answers.listed import choice_parser, listed_options
from ...prompting.answers.reasons import READING, Missing, unusable
from ...prompting.answers.vocabulary import declines
from ...prompting.judging import own_words
from ...prompting.reader import READ_BY
from ...prompting.templates import fill
from ...results import Results
from ...studyfile import StudyFile
from ..bases.freeform import FreeForm

_PLACEHOLDER = re.compile(r"\{(\{\w[\w .-]*\}|\w[\w .-]*)\}")
_key = cache(column_key)
_REFUSED = Missing("refused")


@cache
def _named(template: str) -> frozenset[str]:
    """The columns and stages that a template fills in."""
    return frozenset(_key(name) for name in _PLACEHOLDER.findall(template) if name[0] != "{")


class Stage(Table):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    prompt: str | dict[str, str]
    model: str | None = None
    follows: bool = False
    choices: list[str] | None = Field(None, min_length=2)
    max_tokens: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None

    @property
    def templates(self) -> list[str]:
        return [self.prompt] if isinstance(self.prompt, str) else list(self.prompt.values())

    def template(self, language: str) -> str | None:
        if isinstance(self.prompt, str):
            return self.prompt
        return {code.lower(): text for code, text in self.prompt.items()}.get(language)


class Prompts(FreeForm):
    keys = FreeForm.keys | {"stages"}
    reading = READING

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self._stages = validate(list[Stage], study.data.get("stages", []), study.path, "stages")
        if not self._stages:
            raise study.error("stages", "there is none. Add a [[stages]] with a name and a prompt.")
        self._columns: dict[str, str] = {}  # those that templates name, and where
        earlier = {*self.design.conditions, *(["language"] if study.languages else [])}
        for number, stage in enumerate(self._stages, 1):
            place = f"stages.{number}"
            if stage.name in earlier or stage.name in ("status", "model", "sample", "error"):
                raise study.error(place, f"the name {stage.name!r} is taken. Choose another.")
            for language in study.languages or [""]:
                if (template := stage.template(language)) is None:
                    problem = f"there is no prompt for the language {language!r}. "
                    raise study.error(place, problem + "Give one for each of `languages`.")
                self._columns |= dict.fromkeys(_named(template) - earlier, place)
            study.check_model(stage.model, f"{place}.model")
            if stage.choices and (
                not all(stage.choices) or len({*stage.choices}) < len(stage.choices)
            ):
                raise study.error(place, "the choices must differ, and none can be empty.")
            earlier.add(stage.name)
        self.design.check_outcomes([stage.name for stage in self._stages], self.choices())
        for name in self.design.conditions:
            if not any(name in _named(text) for stage in self._stages for text in stage.templates):
                raise study.error(
                    f"conditions.{name}",
                    f"no prompt has {{{name}}}, so its levels would not differ.",
                )
        self._judged = {code: self._judged_in(code) for code in study.languages or [""]}
        self.why = {name: free_name(name, earlier) for name in (*Missing._fields, READ_BY)}

    def items(self) -> Iterator[Item]:
        items = super().items()
        first = next(items)
        known = {_key(column) for column in first}
        languages = self.study.languages or []
        for column, place in self._columns.items():
            translated = languages and all(_key(f"{column}_{code}") in known for code in languages)
            if column not in known and not translated:
                problem = f"{{{column}}} is no column of {self.sources()[0].name}, nor an earlier "
                raise self.study.error(place, f"{problem}stage. {suggest(column, known)}")
        return chain([first], items)

    def uses(self, column: str) -> bool:
        key = _key(column)
        stems = [key.removesuffix(f"_{_key(code)}") for code in self.study.languages or []]
        return any(stem in self._columns for stem in (key, key.rpartition("_")[0], *stems))

    def choices(self) -> dict[str, list[str]]:
        return {stage.name: stage.choices for stage in self._stages if stage.choices}

    def choice_names(self, column: str) -> dict[str, str]:
        (stage,) = (stage for stage in self._stages if stage.name == column)
        words = zip(*listed_options(stage.templates[0]), strict=True)
        return {key: label for key, label in words if not _named(label)}

    def methods(self) -> list[str]:
        how = (
            "the likeliest choice, or the one that the reply names where a model gives no logprobs"
        )
        return [*super().methods(), *(f"The answer to {name} is {how}." for name in self.choices())]

    def arms(self, results: Results) -> list[Arm]:
        stages = [stage.model_dump(exclude_defaults=True) for stage in self._stages]
        recipe: list[object] = ["prompts", 1, stages]
        recipe += self.study.reader.recipe
        asks = tuple(dict.fromkeys(stage.model for stage in self._stages if stage.model))

        def version(model: str) -> tuple[Converse, object]:
            written = self._written(model)
            return partial(self._converse, written), [*recipe, written] if written else recipe

        return self.crossed(version, asks)

    def _written(self, respondent: str) -> list[str]:
        """The stages whose choice is read from a written reply, for want of logprobs."""
        return [
            stage.name
            for stage in self._stages
            if stage.choices and not self.study.traits(stage.model or respondent).logprobs
        ]

    async def _converse(self, written: Sequence[str], chat: Chat, item: Item) -> Row:
        language = str(chat.variant.get("language", ""))
        cells = {_key(column): cell for column, cell in item.items()}
        replies = {"language": language} if language else {}

        def value(field: str) -> str:
            if field[0] == "{":
                return field
            name = _key(field)
            if name in replies:
                return replies[name]
            return cells.get(f"{name}_{_key(language)}") or cells.get(name, "")

        row: Row = {}
        lost: list[tuple[Stage, Missing]] = []
        turns: list[Message] = []
        for stage in self._stages:
            template = stage.template(language) or ""
            prompt = fill(template, value, _PLACEHOLDER)
            turns = [*(turns if stage.follows else []), {"role": "user", "content": prompt}]
            asked = chat.model(stage.model) if stage.model else chat
            reader, by_reader = self.study.reader.judged_by(stage.model), False
            if stage.choices and stage.name not in written:
                choice = await asked.choose(turns, stage.choices)
                reply, missing = choice.reply, reader.unscored(choice, language or "en")
                row[stage.name] = text = None if missing else choice.best
                row |= {f"{stage.name}_p_{c}": choice.probabilities.get(c) for c in stage.choices}
                row[f"{stage.name}_mass"] = choice.mass
            else:
                params = stage.model_dump(include={"max_tokens", "temperature"}, exclude_none=True)
                params["options"] = stage.choices
                reply = await asked.ask(turns, sample=int(chat.variant["sample"]), **params)
                if stage.choices:
                    rules = choice_parser(prompt, stage.choices, language or None)
                    quoted = [replies.get(name, "") for name in _named(template) if stage.model]
                    said = own_words(reply, quoted, rules)
                    answer, by_reader = await reader.answer(chat, rules, said)
                    text = None if answer.option is None else stage.choices[answer.option]
                    missing = None if text else answer.missing
                    row |= {f"{stage.name}_p_{c}": text and float(c == text) for c in stage.choices}
                    row |= {stage.name: text, f"{stage.name}_reply": reply.text}
                else:
                    row[stage.name] = text = reply.text
                    missing, code = unusable(reply), language or "en"
                    if stage.name in self._judged[language]:
                        # A refusal is its judge's to name, and the verdict is the row's outcome.
                        missing = None if missing == _REFUSED and text.strip() else missing
                    elif not missing and declines(text, code):
                        missing = _REFUSED
                    elif not missing and may_decline(text, code):
                        missing, by_reader = await reader.refusal(chat, prompt, text)
            if by_reader:
                row[self.why[READ_BY]] = "reader"
            if missing:
                lost.append((stage, missing))
            # Later stages still get a cut or refusing text: one of them may be there to judge it.
            if (reply.finish == "refused" and missing) or not (text and text.strip()):
                break
            replies[stage.name] = text
            turns.append({"role": "assistant", "content": text})
        scored = any(stage.choices and stage.name not in written for stage in self._stages)
        row.setdefault(self.why[READ_BY], "logprobs" if scored else "rules")
        return row | self._why(*lost[0]) if lost else row

    def _judged_in(self, language: str) -> set[str]:
        """The stages whose reply another model sees, to make a choice about it."""
        judged: set[str] = set()
        seen: set[str] = set()
        for stage in self._stages:
            seen = (seen if stage.follows else set[str]()) | _named(stage.template(language) or "")
            judged |= seen if stage.model and stage.choices else set()
            seen.add(stage.name)
        return judged

    def _why(self, stage: Stage, missing: Missing) -> Row:
        """What another model failed to do is not held against the respondent."""
        reason = "unjudged" if stage.model else missing.reason
        note = f"The stage {stage.name!r} was {missing.reason}. {missing.note}".strip()
        row = Missing(reason, note).row("invalid")
        return {self.why.get(key, key): value for key, value in row.items()}
