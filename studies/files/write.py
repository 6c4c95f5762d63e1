"""Writing a file: whole or not at all, and never over what the command reads."""

import csv
import filecmp
import math
import os
import tomllib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import orjson

from ...analysis.spreadsheet import guard
from ...analysis.writing import whole_file
from ..errors import InputError
from .parquet import write_parquet
from .typed import encodable, json_text

_Columns = Mapping[str, type]
_Values = Iterator[list[Any]]


@contextmanager
def writing(path: Path) -> Generator[Path]:
    """`whole_file`, with a message for each way in which the system can refuse."""
    try:
        with whole_file(path) as draft:
            yield draft
    except OSError as error:
        raise InputError(
            f"it cannot be written ({error.strerror or error}). Close it in other programs, make "
            "room, or choose another place.",
            path,
        ) from None


def write_text(path: Path, text: str) -> None:
    with writing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def check_unread(written: Iterable[Path], read: Iterable[Path]) -> None:
    """Refuse to write a file that is read, whatever link or spelling leads to it."""
    kept = set(map(_identity, read))
    for path in written:
        if _identity(path) in kept:
            problem = "this file is an input, so it was kept. Write to another place."
            raise InputError(problem, path)


def _study_naming(path: Path) -> Path | None:
    """A study file that names `path`, and lies beside it, a folder above it, or where we are."""

    def texts(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list | dict):
            inside = cast("list[object] | dict[str, object]", value)
            for each in inside.values() if isinstance(inside, dict) else inside:
                yield from texts(each)

    def leads_here(folder: Path, text: str) -> bool:
        try:
            return path.samefile(folder / Path(text).expanduser())
        except (OSError, ValueError, RuntimeError):  # Most texts are no file's name.
            return False

    for folder in (path.parent, path.absolute().parent.parent, Path()):
        for study in sorted(folder.glob("*.toml")):
            with suppress(OSError, ValueError, RecursionError), study.open("rb") as file:
                if any(leads_here(folder, text) for text in texts(tomllib.load(file))):
                    return study
    return None


def _identity(path: Path) -> object:
    if not (real := Path(os.path.realpath(path))).exists():
        return real
    status = real.stat()
    return status.st_dev, status.st_ino


def check_output(path: Path) -> None:
    """Refuse a path that `write_table` cannot write, before any work is spent on its rows."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(
            f"this kind of file cannot be written. End its name in one of: {', '.join(_WRITERS)}.",
            path,
        )
    if path.is_dir():
        raise InputError("this is a folder. Name a file.", path)


def write_table(
    path: Path, columns: _Columns, rows: Iterable[Mapping[str, Any]], *, spare: bool = False
) -> int:
    """Stream `rows` into CSV, JSON Lines or Parquet, and return how many there were.

    `columns` gives each one's type: `str`, `int`, `float` or `bool`. A missing value is null.
    Any JSON value can be written: a Parquet column that its type cannot hold becomes text.
    A command that is given no study can `spare` a file that a study nearby reads.
    """
    check_output(path)
    count = 0

    def values() -> _Values:
        nonlocal count
        for row in rows:
            count += 1
            yield list(map(row.get, columns))

    with writing(path) as draft:
        _WRITERS[path.suffix.lower()](draft, columns, values())
        changes = spare and path.is_file() and not filecmp.cmp(draft, path, shallow=False)
        if changes and (study := _study_naming(path)):
            remedy = "Choose another --out, or add --yes to replace it."
            raise InputError(f"{study} reads this file, so it was kept. {remedy}", path)
    return count


def _write_csv(path: Path, columns: _Columns, rows: _Values) -> None:
    def cell(value: object) -> object:
        if isinstance(value, str):
            return guard(value)
        if isinstance(value, list | dict):
            return json_text(cast(object, value))
        return None if isinstance(value, float) and math.isnan(value) else value

    # Without the byte-order mark Excel takes Arabic, Chinese and Russian for a local code page.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(guard, columns))
        writer.writerows(map(cell, row) for row in rows)


def _write_json_lines(path: Path, columns: _Columns, rows: _Values) -> None:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    with path.open("wb") as file:
        for row in rows:
            record = dict(zip(columns, row, strict=True))
            try:
                file.write(orjson.dumps(record, option=options))
            except orjson.JSONEncodeError:
                file.write(orjson.dumps(encodable(record), option=options))


_WRITERS: dict[str, Callable[[Path, _Columns, _Values], None]] = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".parquet": write_parquet,
}
