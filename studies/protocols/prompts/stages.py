"""The `[[stages]]` of a study file, checked before anything is sent."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from ....providers.settings import Table
from ...errors import suggest
from ...files.validation import validate
from ...prompting.verdicts import UNDECIDED
from ...studyfile import StudyFile
from ..bases.placeholders import Text, by_language, named

MOST_TURNS = 100
MOST_OPTIONS = 26
"""That a judge of `material`, or a person who labels, can be offered by their letters."""
_TAKEN = ("status", "model", "sample", "error")
_Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]*$")]


class Stage(Table):
    name: _Name
    """Its column in the export. Later stages quote its reply as `{name}`."""
    prompt: Text
    """A template, or one for each language: `prompt.en`, `prompt.fr`."""
    model: str | list[str] | None = None
    """Asked in the respondent's place. Several judges' verdicts are averaged."""
    follows: bool | str = False
    """The stage whose conversation it continues. `true` is the last one that was put to the same
    model, or for a second model that has had none and quotes none, the stage before."""
    choices: list[str] | dict[str, str] | None = None
    """The answers to choose from. With `material`, a table may give their meanings."""
    max_tokens: PositiveInt | None = None
    """This and the next replace the model's."""
    temperature: NonNegativeFloat | None = None

    material: dict[_Name, Text] = {}
    """The texts that a judge reads, by the tags between which it gets them."""
    reasoning: bool = False
    """The model weighs the matter before it chooses."""

    then: list[Text] = Field([], max_length=MOST_TURNS - 1)
    """The user's next lines in a dialogue."""
    user: str | None = None
    """A model that plays the user after those. It sees the roles swapped."""
    instructions: Text | None = None
    """For that model alone."""
    turns: int | None = Field(None, ge=2, le=MOST_TURNS)
    """Of a dialogue, up to 100. Without a `user`, the last line is repeated."""

    @property
    def models(self) -> tuple[str, ...]:
        """Those that are asked in the respondent's place."""
        listed = [self.model] if isinstance(self.model, str) else self.model or []
        return tuple(dict.fromkeys(listed))

    @property
    def options(self) -> dict[str, str]:
        """Each choice, with the words in which a judge or a person is offered it."""
        if isinstance(self.choices, dict):
            return {name: f"{name}: {meaning}" for name, meaning in self.choices.items()}
        return {name: name for name in self.choices or ()}

    @property
    def length(self) -> int:
        """The turns of a dialogue. Any other stage has none."""
        return self.turns or (len(self.then) + 1 if self.then else 0)

    def texts(self) -> Iterator[tuple[str, Text]]:
        """All its templates, each with its key."""
        yield "prompt", self.prompt
        yield from ((f"material.{tag}", text) for tag, text in self.material.items())
        yield from ((f"then.{number}", text) for number, text in enumerate(self.then, 1))
        if self.instructions is not None:
            yield "instructions", self.instructions

    def templates(self) -> list[str]:
        every = ([text] if isinstance(text, str) else text.values() for _, text in self.texts())
        return [template for own in every for template in own]

    @property
    def quotes(self) -> frozenset[str]:
        return frozenset[str]().union(*map(named, self.templates()))

    @property
    def recipe(self) -> object:
        """A recipe's keys are sorted, so tables whose order matters become lists."""
        ordered = {"material": self.material, "choices": self.choices}
        tables = {key: [*own.items()] for key, own in ordered.items() if isinstance(own, dict)}
        given = self.model_dump(exclude_defaults=True)
        return {key: tables.get(key, value) for key, value in given.items()}


def read_stages(
    study: StudyFile, conditions: Collection[str], imported: Collection[str] = ()
) -> list[Stage]:
    """`imported` are the columns of the study's imported files."""
    stages = validate(list[Stage], study.data.get("stages", []), study.path, "stages")
    if not stages:
        raise study.error("stages", "there is none. Add a [[stages]] with a name and a prompt.")
    taken = {*_TAKEN, *conditions, *(["language"] if study.languages else [])}
    for number, stage in enumerate(stages, 1):
        place = f"stages.{number}"
        if stage.name in taken:
            raise study.error(place, f"the name {stage.name!r} is taken. Choose another.")
        taken.add(stage.name)
        for key, text in stage.texts():
            by_language(study, f"{place}.{key}", text)
        # A model that only answered elsewhere needs no table.
        if study.respondents or {stage.name, f"{stage.name}_1"}.isdisjoint(imported):
            for name in stage.models:
                study.check_model(name, f"{place}.model")
            study.check_model(stage.user, f"{place}.user")
        for key, problem in _faults(stage, stages[: number - 1]):
            raise study.error(f"{place}.{key}", problem)
    return stages


def check_conditions(study: StudyFile, stages: Sequence[Stage], conditions: Iterable[str]) -> None:
    """A condition that one translation leaves out would pass for an effect of the language."""
    for name in conditions:
        if not any(name in stage.quotes for stage in stages):
            problem = f"no prompt has {{{name}}}, so its levels would not differ."
            raise study.error(f"conditions.{name}", problem)
        for number, stage in enumerate(stages, 1):
            place = f"stages.{number}"
            texts = [by_language(study, place, text) for _, text in stage.texts()]
            has = {code: any(name in named(one[code]) for one in texts) for code in texts[0]}
            if any(has.values()) and (lacking := [code for code in has if not has[code]]):
                problem = f"{{{name}}} is missing in the language {lacking[0]!r}"
                raise study.error(place, f"{problem}, so its levels would not differ there.")


def _faults(stage: Stage, earlier: Sequence[Stage]) -> Iterator[tuple[str, str]]:
    choices, dialogue = stage.choices, stage.then or stage.user or stage.turns
    if choices is not None and not (all(choices) and len(choices) == len({*choices}) > 1):
        yield "choices", "give two or more choices. They must differ, and none can be empty."
    if stage.model == []:
        yield "model", "the list is empty. Name a [models.NAME] table, or delete the key."
    if stage.models[1:] and (dialogue or not choices):
        yield "model", "several models can only judge. Give the stage `choices`, and no turns."
    if (stage.models[1:] or stage.material) and UNDECIDED in stage.options:
        yield "choices", f"{UNDECIDED!r} is what a tie is called. Choose another word."
    if stage.reasoning and not choices:
        yield "reasoning", "this leads up to a choice. Give the stage `choices`."
    if isinstance(stage.follows, str):
        known = [one.name for one in earlier if not one.material]
        if stage.follows not in known:
            problem = f"no earlier stage has a conversation called {stage.follows!r}."
            yield "follows", f"{problem} {suggest(stage.follows, known)}"

    if stage.material:
        if not (stage.models and choices):
            yield "material", "this is for a judge. Give the stage a `model` and `choices`."
        if len(stage.options) > MOST_OPTIONS:
            yield "choices", f"a judge can be offered {MOST_OPTIONS} choices at most."
        for key in ("follows", "max_tokens", "temperature", "then", "user", "turns"):
            if getattr(stage, key) != Stage.model_fields[key].default:
                yield (
                    key,
                    "a judge of `material` is asked afresh, at temperature 0. Delete the key.",
                )
    elif isinstance(choices, dict):
        yield "choices", "only a stage with `material` lists its choices' meanings. Give a list."

    if stage.user and not (stage.instructions and stage.turns):
        yield "user", "a model that plays the user needs `instructions` and `turns`."
    if stage.instructions is not None and not stage.user:
        yield "instructions", 'these are for a model that plays the user. Add `user = "NAME"`.'
    if stage.turns and not (stage.then or stage.user):
        yield "turns", "nobody would speak. Give the user's lines as `then`, or a model as `user`."
    if stage.turns and stage.turns <= len(stage.then):
        yield "turns", f"the prompt and `then` make {len(stage.then) + 1}. Raise it, or delete it."
