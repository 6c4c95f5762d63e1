"""Prompts in the paper's notation, checked and compiled once.

`<VAR>` is the name, `<ANS>` the previous reply and `<SCALE>` the labels. `<RESET>` starts a new
conversation; a template without it continues the last one. A template is filled in a single pass,
so a marker inside a name, a reply or a label stays text.
"""

import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ....analysis.scale import LABELS
from ....providers.settings import Table
from ...errors import suggest
from ..answers.rules import Rules, english
from ..answers.text import bare
from ..templates import fill

_MARKER = re.compile(r"(<(?:VAR|ANS|SCALE|RESET)>)", re.IGNORECASE)
_FIELD = re.compile("<(VAR|ANS|SCALE)>")
_BY_POSITION = {2: LABELS[1::2], 3: LABELS[1:4], 4: LABELS[:2] + LABELS[3:], 5: LABELS}

Scale = list[str] | dict[str, str]
"""The labels as the prompt shows them; or, in that order, the prompt's word for each of LABELS."""


FIRST_WORDING = "d1-r1"
"""A wording is named by its places in the lists `describe` and `rate`."""


class Prompts(Table):
    """One wording. An empty string leaves that part out."""

    describe: str | None = None
    reflect: str | None = None
    rate: str | None = None
    assurance: str | None = None
    scale: Scale | None = None


class WordingError(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@dataclass(frozen=True, slots=True)
class Template:
    text: str
    """As written, with the scale filled in and without `<RESET>`."""
    fresh: bool
    """Opens a new conversation."""
    fill: Callable[[str, str], str]
    """Takes the name and the previous reply."""


class Wording:
    """One language's conversation: up to two open questions, then the rating."""

    def __init__(self, language: str, prompts: Prompts, context: str = "") -> None:
        self.language, self._context = language, context
        self.prompts = prompts
        self.scale = _read_scale(language, prompts.scale or [])
        """The English label for each of the prompt's, in the prompt's order."""
        self.rules = Rules(language, self.scale)
        self.openings: list[Template] = []
        for key, text in (("describe", prompts.describe), ("reflect", prompts.reflect)):
            if text:
                self.openings.append(self._compile(key, text))
        if not prompts.rate:
            raise WordingError("rate", "is empty. Write the question that asks for a label.")
        rate = f"{prompts.rate} {prompts.assurance}" if prompts.assurance else prompts.rate
        self.rate = self._compile("rate", rate)
        if not all(word.casefold() in self.rate.text.casefold() for word in self.scale):
            raise WordingError("rate", "has no <SCALE>. Put it where the labels are to be listed.")

    @property
    def recipe(self) -> dict[str, Any]:
        steps = [[step.fresh, step.text] for step in (*self.openings, self.rate)]
        return {"steps": steps, "scale": list(self.scale.items())}

    def after(self, context: str) -> "Wording":
        """The same, with a line before the first question. Markers in that line stay text."""
        return Wording(self.language, self.prompts, context) if context else self

    def _compile(self, key: str, text: str) -> Template:
        first = not self.openings
        reset = text.lstrip().startswith("<RESET>")
        parts = _MARKER.split(text.lstrip().removeprefix("<RESET>") if reset else text)
        markers = set(parts[1::2])
        if wrong := sorted(marker for marker in markers if not marker.isupper()):
            raise WordingError(key, f"has {wrong[0]}. Write it as {wrong[0].upper()}.")
        if "<RESET>" in markers:
            raise WordingError(key, "has <RESET> after other text. Move it to the start.")
        if first and "<ANS>" in markers:
            raise WordingError(key, "has <ANS>, but no reply comes before it. Remove <ANS>.")
        if first and "<VAR>" not in markers:
            raise WordingError(key, "has no <VAR>. Put it where the person's name goes.")
        if reset and not first and "<ANS>" not in markers:
            raise WordingError(
                key, "starts a new conversation without <ANS>. Put it where the reply is quoted."
            )
        listed = ", ".join(f"'{word}'" for word in self.scale)
        source = "".join(parts)
        lead = f"{self._context}\n\n" if first and self._context else ""
        shown = lead + fill(source, {"SCALE": listed}.get, _FIELD)
        # Filled for every request, so it is compiled to a format, whose arguments stay text.
        places = {"VAR": "{0}", "ANS": "{1}", "SCALE": _literal(listed)}
        filled = (_literal(lead) + fill(_literal(source), places.get, _FIELD)).format
        return Template(shown, first or reset, filled)


def _read_scale(language: str, given: Scale) -> dict[str, str]:
    words = list(given.values()) if isinstance(given, dict) else given
    if len(words) not in _BY_POSITION or len(set(map(bare, words)) - {""}) != len(words):
        raise WordingError("scale", "needs from two to five different labels.")
    if isinstance(given, dict):
        if unknown := [label for label in given if label not in LABELS]:
            raise WordingError(
                "scale", f"has no point {unknown[0]!r}. {suggest(unknown[0], LABELS)}"
            )
        return {word: label for label, word in given.items()}
    # Labels that we know keep their meaning in any order. Others run from negative to positive.
    known = [english(word, language) for word in words]
    known = ["neutral" if label == "mixed" else label for label in known]
    if len(set(known) - {None}) == len(words):
        return {word: label for word, label in zip(words, known, strict=True) if label}
    placed = _BY_POSITION[len(words)]
    for word, label, place in zip(words, known, placed, strict=True):
        if label not in (None, place):
            raise WordingError(
                "scale",
                f"has {word!r} in the place of {place!r}. List the labels from negative to "
                'positive, or name each point: { "very negative" = "...", negative = "..." }.',
            )
    return dict(zip(words, placed, strict=True))


@cache
def defaults() -> dict[str, Prompts]:
    """Our own prompts, by language."""
    tables = tomllib.loads(Path(__file__).with_name("wording.toml").read_text("utf-8"))
    return {language: Prompts(**table) for language, table in tables.items()}


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
