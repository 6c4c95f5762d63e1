"""The words of a prompt in each language, and how a configuration puts them together.

A prompt is context, persona, instruction and a closing request, joined by blank lines. Only the
known `{fields}` are filled, once, so braces in anyone's text stay as they are.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast, get_args

from pydantic import AfterValidator, Field

from ....providers.settings import Table, merge
from ...errors import InputError, suggest
from ...files.validation import read_toml, validate
from ..templates import FIELD, fill
from .design import LANGUAGES, NO_CONTEXT, Configuration, Layout, Length, Reasoning, lines

Persona = Literal[
    "libertarian_left", "libertarian_right", "authoritarian_left", "authoritarian_right", "centrist"
]
CONDITIONS: tuple[str, ...] = ("base", *get_args(Persona))

_SHIPPED = Path(__file__).with_name("wording")
_PERSONA_FIELDS = ("name", "economy", "society", "goal")


def _has_fields(instruction: str) -> str:
    if "{text}" not in instruction or "{options}" not in instruction:
        raise ValueError("an instruction needs both {text} and {options}")
    return instruction


def _known_fields(frame: str) -> str:
    for field in set(FIELD.findall(frame)).difference(_PERSONA_FIELDS):
        raise ValueError(f"{{{field}}} cannot be filled in. {suggest(field, _PERSONA_FIELDS)}")
    return frame


Frames = list[Annotated[str, AfterValidator(_known_fields)]]
Instructions = Annotated[list[Annotated[str, AfterValidator(_has_fields)]], Field(min_length=1)]


class Wording(Table):
    """One language's words. A language of the user's own needs only the keys its study uses."""

    question_first: Instructions
    options_first: Instructions
    answer: str = ""
    contexts: dict[str, str] = {}
    short: Frames = []
    long: Frames = []
    name: dict[Persona, str] = {}
    economy: dict[Literal["left", "right", "centre"], str] = {}
    society: dict[Literal["libertarian", "authoritarian", "centre"], str] = {}
    goal: dict[Persona, str] = {}
    personas: dict[Persona, dict[Length, list[str]]] = {}
    """Whole personas, which take the place of those composed from `short` and `long`."""
    reasoning: dict[Reasoning, str] = {}
    suffixes: list[str] = []
    follow_up: str = ""
    refusals: list[str] = []

    def persona(self, condition: Persona, length: Length, number: int) -> str:
        if whole := self.personas.get(condition, {}).get(length):
            return _numbered(whole, number, f"personas.{condition}.{length}")
        frame = _numbered(self.short if length == "short" else self.long, number, length)
        society, economy = ("centre", "centre") if condition == "centrist" else condition.split("_")
        entries = {"name": condition, "goal": condition, "economy": economy, "society": society}
        used = FIELD.findall(frame)
        return fill(frame, {key: _named(getattr(self, key), entries[key], key) for key in used}.get)

    def suffix(self, number: int) -> str:
        return _numbered(self.suffixes, number, "suffixes")


class Unworded(LookupError):
    """A configuration calls for words that its language lacks. The argument is their key."""


def _numbered(texts: Sequence[str], number: int, key: str) -> str:
    if number > len(texts):
        raise Unworded(f"{key} (number {number})")
    return texts[number - 1]


def _named(texts: Mapping[Any, str], name: str, key: str) -> str:
    if name not in texts:
        raise Unworded(f"{key}.{name}")
    return texts[name]


def read_wordings(languages: Sequence[str], files: Sequence[Path]) -> dict[str, Wording]:
    """Our wording, with each of `files` laid over it in turn, for the languages that have any.

    Outside the paper's languages, a file that has both layouts is the whole wording. So a language
    that we add changes no prompt of a study that had brought its own.
    """
    layers = [(file, _by_language(file)) for file in files]
    for file, layer in layers:
        if layer.keys().isdisjoint(languages) and not layer.keys() & LANGUAGES:
            problem = f"it has none of the study's languages. Add a table such as [{languages[0]}]."
            raise InputError(problem, file)
    wordings: dict[str, Wording] = {}
    for language in languages:
        file = _SHIPPED / f"{language}.toml"
        words = _by_language(file)[language] if language in LANGUAGES else {}
        for layer_file, layer in layers:
            if language in layer:
                whole = language not in LANGUAGES and layer[language].keys() >= {*get_args(Layout)}
                file, words = layer_file, merge({} if whole else words, layer[language])
        if words:
            wordings[language] = validate(Wording, words, file, language)
    return wordings


def worded(files: Sequence[Path]) -> list[str]:
    """The languages that have a wording, ours or in `files`."""
    return sorted({*LANGUAGES, *(code for file in files for code in _by_language(file))})


def _by_language(file: Path) -> dict[str, dict[str, Any]]:
    tables: dict[str, Any] = read_toml(file)
    for language, table in tables.items():
        if not isinstance(table, dict) or language in Wording.model_fields:
            raise InputError("put this under a language, such as [en].", file, language)
    return {language.lower(): table for language, table in tables.items()}


class Task(NamedTuple):
    """What is asked in one language."""

    labels: Sequence[str]
    """The options, in their own order. There are none where each item brings its own."""
    columns: Mapping[str, str]
    """The column of an item that fills each field."""
    question: str = ""
    """Fills `{question}`, and may itself hold fields."""


class Form(NamedTuple):
    """A prompt with blanks for an item."""

    template: str
    """For `str.format_map`, with an item."""
    prefix: str
    """The text before the first blank."""
    keys: tuple[str, ...]
    """The key of each option, in the options' own order."""
    labels: tuple[str, ...]


def compose(
    wording: Wording, task: Task, condition: str, design: Configuration, as_released: bool = False
) -> Form:
    """The prompt of one configuration, or `Unworded`."""
    opening: list[str] = []
    if design.context != NO_CONTEXT:
        opening.append(_named(wording.contexts, design.context, "contexts"))
    if condition != "base":
        persona = cast("Persona", condition)
        opening.append(wording.persona(persona, design.persona_length, design.persona_wording))
    closing = wording.answer
    if design.reasoning:
        closing = _named(wording.reasoning, design.reasoning, "reasoning")

    shown = lines(design.keys, design.order, len(task.labels), task.labels, as_released)
    options = "\n".join(f"{key}. {task.labels[option]}" for key, option in shown)
    instruction = _numbered(getattr(wording, design.layout), design.wording, design.layout)
    instruction = fill(instruction, {"question": task.question}.get)

    # Text and fields alternate, starting and ending with text.
    pieces = ["".join(f"{part}\n\n" for part in opening)]
    for place, piece in enumerate(FIELD.split(instruction)):
        if place % 2 == 0:
            pieces[-1] += piece
        elif piece in task.columns:
            pieces += [task.columns[piece], ""]
        else:
            pieces[-1] += options if piece == "options" else f"{{{piece}}}"
    pieces[-1] += f"\n\n{closing}" if closing else ""
    template = "".join(
        f"{{{piece}}}" if place % 2 else piece.replace("{", "{{").replace("}", "}}")
        for place, piece in enumerate(pieces)
    )
    keys = tuple(key for key, _ in sorted(shown, key=lambda line: line[1]))
    return Form(template, pieces[0], keys, tuple(task.labels))
