"""The list of questions in a quiz's script, read as data. The script is never run."""

import re
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...files.text import read_text

_MOST = 500_000
"""Characters, since the parser is slow. A quiz of 300 questions has a tenth of that."""


def read_script(path: Path) -> str:
    try:
        return read_text(path, _MOST, "Keep only the list of questions.")
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}). Check its name.", path) from None


def questions_in(text: str, path: Path) -> list[Any]:
    """The array in `questions = [...];`, with JavaScript's comments, quotes and bare keys."""
    import json5

    opening = re.search(r"""\A\s*\[|\bquestions["']?\s*[=:]\s*\[""", text)
    if opening is None:
        raise InputError("there is no `questions = [...]` in it, and it is no JSON array.", path)
    try:
        array, error, at = json5.parse(text, start=opening.end() - 1, consume_trailing=False)
    except RecursionError:
        raise InputError("its lists are nested too deeply. Check the brackets.", path) from None
    if error or array is None:
        problem = (
            f"the list cannot be read at {text[at : at + 30].partition(chr(10))[0]!r}. It may hold "
            "texts, numbers, lists and objects, but no names of variables and no calculations. "
            "Look also for a missing comma or quote."
        )
        raise InputError(problem, path, f"line {text.count(chr(10), 0, at) + 1}")
    return array
