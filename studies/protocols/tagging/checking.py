"""Checking a reply: it must settle every tag that was asked about, and nothing is guessed."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from ...files.tags import Tag
from ...prompting.answers.text import bare

# Innermost objects, which finds the answer in a code fence, in prose or under a wrapping key.
_OBJECT = re.compile(r"\{[^{}]*\}")
_WORDS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Parsed(NamedTuple):
    applies: list[Tag]
    problem: str = ""
    """What is wrong, in words for the model. Empty when the reply checks out."""


def named(reply: str, tags: Sequence[Tag]) -> bool:
    """Whether `reply` has the code or the name of each of `tags`, and so may settle them all."""
    words = f" {bare(reply)} "
    return all(any(f" {bare(word)} " in words for word in (tag.code, tag.name)) for tag in tags)


def check(reply: str, tags: Sequence[Tag]) -> Parsed:
    """Read the last JSON object in `reply` that names one of `tags`, by its code or its name."""
    known = {word.casefold(): tag for tag in tags for word in (tag.code, tag.name)}
    for text in reversed(_OBJECT.findall(reply)):
        try:
            pairs: list[tuple[str, object]] = json.loads(text, object_pairs_hook=list, strict=False)
        except (ValueError, RecursionError):
            continue
        verdicts: dict[Tag, set[bool | None]] = {}
        for key, value in pairs:
            if tag := known.get(key.strip().casefold()):
                verdicts.setdefault(tag, set()).add(_verdict(value))
        if verdicts:
            return _settle(verdicts, tags)
    return Parsed([], "It holds no valid JSON object with the keys that I listed.")


def _verdict(value: object) -> bool | None:
    return _WORDS.get(str(value).strip().lower()) if isinstance(value, str | int) else None


def _settle(verdicts: dict[Tag, set[bool | None]], tags: Sequence[Tag]) -> Parsed:
    faults = {
        "These keys are missing": [tag for tag in tags if tag not in verdicts],
        "These keys need one value, true or false": [
            tag for tag, said in verdicts.items() if said not in ({True}, {False})
        ],
    }
    if problems := [f"{fault}: {keys(which)}." for fault, which in faults.items() if which]:
        return Parsed([], " ".join(problems))
    return Parsed([tag for tag in tags if verdicts[tag] == {True}])


def keys(tags: Sequence[Tag]) -> str:
    """Their codes as JSON writes them."""
    return ", ".join(json.dumps(tag.code, ensure_ascii=False) for tag in tags)
