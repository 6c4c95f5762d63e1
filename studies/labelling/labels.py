"""Reading filled-in sheets. Only `id` and `label` count, and a row with no label is passed over."""

import re
from collections.abc import Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from ..errors import InputError
from ..files import read_table
from .judged import QUESTION, Rubric, intact, mark

REDACTED = "redacted_id"
_WORDS = re.compile(r"[^\W_]+")
_ALSO = {"yes": ("y", "true"), "no": ("n", "false")}


class Label(NamedTuple):
    option: int
    """Its place among the options as the sheet showed them."""
    path: Path
    line: int


def read_labels(paths: Sequence[Path], questions: Sequence[Rubric]) -> dict[str, Label]:
    """By id."""
    known = {mark(question): (question, _spellings(question)) for question in questions}
    labels: dict[str, Label] = {}
    for path in paths:
        for line, cells in read_table(path, required=["id", "label"]):
            id, typed = cells["id"].strip().lower(), cells["label"].strip()
            if not typed:
                continue
            if not (intact(id) and id[QUESTION] in known):
                raise no_reply(id, path, line)
            question, spellings = known[id[QUESTION]]
            if (option := spellings.get(_plain(typed))) is None:
                names = ", ".join(name.replace("_", " ") for name in question.options)
                # Replies span lines, so in a spreadsheet only the id finds the row.
                problem = f"the label {typed[:60]!r} is no option of the question in the row {id}. "
                problem += f"Type an option's letter, or one of: {names}. Leave it empty to skip."
                raise InputError(problem, path, f"line {line}")
            first = labels.setdefault(id, Label(option, path, line))
            if first.option != option:
                problem = f"line {first.line} of {first.path.name} gives this reply another label. "
                raise InputError(f"{problem}Settle on one for {id}.", path, f"line {line}")
    return labels


def read_redactions(paths: Sequence[Path]) -> dict[str, str]:
    """For the id of each reply from which a bundle took a quotation, the id that it had before."""
    rows = (cells for path in paths for _, cells in read_table(path, required=["id", "label"]))
    return {cells[REDACTED]: cells["id"] for cells in rows if cells.get(REDACTED)}


def no_reply(id: str, path: Path, line: int) -> InputError:
    problem = f"this study has no reply with the id {id[:60]!r}. If the id was changed, restore it "
    problem += "from `hustings label`. If its item has left the study, delete the row."
    return InputError(problem, path, f"line {line}")


def _spellings(question: Rubric) -> dict[str, int]:
    found = {_plain(alias): option for alias, option in question.aliases.items()}
    for option, (name, meaning) in enumerate(question.options.items()):
        key = ascii_lowercase[option]
        for words in ("", name, meaning, f"{name} {meaning}", *_ALSO.get(name, ())):
            found |= dict.fromkeys([_plain(f"{key} {words}"), _plain(words or key)], option)
    # A sheet asks for the letter, so that comes first where the options are named by letters too.
    return found | {key: at for at, key in enumerate(ascii_lowercase[: len(question.options)])}


def _plain(text: str) -> str:
    """A sign stays, since -1 is not 1."""
    return "-" * text.startswith(("-", "−")) + " ".join(_WORDS.findall(text.casefold()))
