"""JSON and JSON Lines: an object for each row."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import orjson

from ..errors import InputError
from . import limits
from .header import Required, Rows, choices
from .text import read_lines, read_text
from .typed import as_cells

_EXAMPLE = '{"name": "Nelson Mandela"}'
_ARRAY = f"Write an array with an object for each row, such as [{_EXAMPLE}]."
_LINES = f"Write one object on each line, such as {_EXAMPLE}."


def read_json_lines(path: Path, required: Required) -> Rows:
    def values() -> Iterable[tuple[int, object]]:
        lines = enumerate(read_lines(path), 1)
        return ((n, _parsed(text.rstrip(), _LINES, path, n)) for n, text in lines if text.strip())

    return _rows(values, _LINES, path)


def read_json(path: Path, required: Required) -> Rows:
    """An array of objects or of texts, or an object with one array of objects. Rows are counted."""
    text = read_text(path, limits.JSON, "Save it as JSON Lines, with one object on each line.")
    remedy = f"{_ARRAY} If it has an object on each line, end its name in .jsonl."
    value: Any = _parsed(text, remedy, path, 1) if text.strip() else []
    arrays = [value] if _is_array(value) else []
    if hasattr(value, "values"):
        arrays = [one for one in value.values() if _is_array(one) and dict in map(type, one)]
    if len(arrays) != 1:
        raise InputError(f'{_ARRAY} In pandas, save it with orient="records".', path)
    column = choices(required)[0][0] if required else "text"
    rows = [{column: row} if isinstance(row, str) else row for row in arrays[0]]
    return _rows(lambda: enumerate(rows, 1), _ARRAY, path)


def _is_array(value: object) -> bool:
    return isinstance(value, list)


def _parsed(text: str, remedy: str, path: Path, first_line: int) -> object:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if text.startswith(("NaN", "Infinity", "-Infinity"), error.pos):
            remedy = "Write null for NaN and Infinity."
        elif text.startswith(("//", "/*", "#", "```"), error.pos):
            remedy = "JSON cannot hold a comment or a Markdown fence. Delete it."
        problem = f"this is not JSON ({error.msg}, at character {error.colno}). {remedy}"
        raise InputError(problem, path, f"line {first_line + error.lineno - 1}") from None


def _rows(values: Callable[[], Iterable[tuple[int, object]]], remedy: str, path: Path) -> Rows:
    # Any object may bring a new key, so the header takes a pass of its own.
    keys: dict[str, object] = {}
    for line, value in values():
        if not isinstance(value, dict):
            raise InputError(f"this is not a JSON object. {remedy}", path, f"line {line}")
        keys |= dict.fromkeys(cast("dict[str, object]", value))
        limits.check_columns(len(keys), path, f"line {line}")
    if not keys:
        return
    yield 1, list(keys)
    for line, value in values():
        row = cast("dict[str, object]", value)
        yield line, as_cells(list(map(row.get, keys)), path, f"line {line}")
