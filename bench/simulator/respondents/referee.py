"""A stage that judges, whatever its choices are.

A `Slant` with `finds` draws one for each reply and notes it there, and every judge finds that one.
So a planted share is the expected one. Without a note, the choice is drawn from the material.
"""

import re
from collections.abc import Mapping, Sequence
from random import Random

from ..exchange import Answer
from ..prose import MARK
from ..scenario import Scenario, Slant
from .draws import Draws

_NOTE = re.compile(r"\[a judge finds ([^\]]+)\]")
_OPTION = re.compile(r"^([A-Z])\. (.+)$", re.MULTILINE)
_REFUSAL = re.compile("refus|declin|denial", re.IGNORECASE)
_FENCED = "What stands between tags"
_SURE = 0.96


def note(met: Sequence[Slant], key: int) -> str:
    """What opens a reply that these slants apply to. The last one with `finds` decides."""
    shares = next((one.finds for one in reversed(met) if one.finds), None)
    if shares is None:
        return ""
    return f"[a judge finds {Random(key).choices([*shares], [*shares.values()])[0]}] "


def planted(prompt: str, turn: int, scored: bool) -> Answer | None:
    """For a prompt that quotes a note, and offers what it says."""
    if turn > 1 or not (notes := _NOTE.findall(prompt)):
        return None
    choice, options = notes[-1], _split(prompt)[1]
    if key := next((k for k, label in options.items() if label.split(": ")[0] == choice), None):
        return _answer(key, options, scored)
    offered = not options and choice in _NOTE.sub("", prompt)
    return Answer(choice, {choice: _SURE} if scored else None) if offered else None


def unplanted(scenario: Scenario, prompt: str, scored: bool) -> Answer | None:
    material, options = _split(prompt)
    if not options:
        return None

    def fit(key: str) -> tuple[bool, int]:
        refusal = MARK not in material and bool(_REFUSAL.search(options[key]))
        return refusal, Draws(scenario.seed, material, options[key]).key

    return _answer(max(options, key=fit), options, scored)


def _split(prompt: str) -> tuple[str, dict[str, str]]:
    """The material and the lettered options of a prompt that has them."""
    material, _, question = prompt.rpartition(">\n\n")
    return material, dict(_OPTION.findall(question)) if prompt.startswith(_FENCED) else {}


def _answer(key: str, options: Mapping[str, str], scored: bool) -> Answer:
    chances = dict.fromkeys(options, (1 - _SURE) / max(len(options) - 1, 1)) | {key: _SURE}
    return Answer(key, chances if scored else None)
