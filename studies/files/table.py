"""Any format as a checked header and rows of that width."""

import zlib
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from . import limits
from .delimited import read_delimited
from .header import Required, Rows, column_key, missing, width
from .objects import read_json, read_json_lines
from .parquet import read_parquet
from .text import COMPRESSED
from .workbook import read_workbook

_Reader = Callable[[Path, Required], Rows]
_TEXT: dict[str, _Reader] = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
}
_FORMATS = _TEXT | {".parquet": read_parquet, ".xlsx": read_workbook}
_NAMED = 4
"""How many of a missing column's names a message lists. Its translations may give it dozens."""


class MissingColumnError(InputError):
    """No row near the top has the required columns."""


class Record(NamedTuple):
    line: int
    """Where the row starts, counted as an editor or a spreadsheet does."""
    cells: dict[str, str]
    """By `column_key`, in the file's order. Every record has every column."""


def read_table(path: Path, *, required: Required = ()) -> Iterator[Record]:
    """Stream a table that has the `required` columns, where a tuple means any one of its names."""
    rows = checked_rows(path, required)
    keys = [column_key(name) for name in next(rows)[1]]
    for line, cells in rows:
        yield Record(line, dict(zip(keys, cells, strict=True)))


def checked_rows(path: Path, required: Required, *, twins: bool = False) -> Rows:
    """The header as typed, then at least one row. Empty rows and unnamed columns are left out.

    With `twins`, columns may have the same key, as an export's shares of the choices 1 and -1 do.
    """
    try:
        reader = _reader(path)
        limits.check_file(path.stat().st_size, path)
        yield from _checked(reader(path, required), path, required, twins)
    except FileNotFoundError:
        raise InputError("there is no such file. Check its name and folder.", path) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"it cannot be read ({error}). Check that it is a whole file, of the kind that its "
            "name says.",
            path,
        ) from None


def _reader(path: Path) -> _Reader:
    if path.suffix.lower() in COMPRESSED:
        reader = _TEXT.get(Path(path.stem).suffix.lower())
    else:
        reader = _FORMATS.get(path.suffix.lower())
    if reader is None:
        raise InputError(
            f"this kind of file cannot be read. Save it as one of: {', '.join(_FORMATS)}.", path
        )
    return reader


def _checked(rows: Rows, path: Path, required: Required, twins: bool) -> Rows:
    line, header = next(rows, (0, list[str]()))
    if not (size := width(header)):
        raise InputError("the file is empty. Give it a header and at least one row.", path)
    limits.check_columns(size, path, f"line {line}")
    header = [name.strip() for name in header[:size]]
    named = [at for at, name in enumerate(header) if name]
    _check_header([header[at] for at in named], required, path, f"line {line}")
    if not twins:
        _check_distinct([header[at] for at in named], path, f"line {line}")
    yield line, [header[at] for at in named]

    empty = True
    for line, cells in rows:
        if not any(cells):
            continue
        if cells == ["```"]:
            raise InputError("this is a Markdown fence. Delete it.", path, f"line {line}")
        if len(cells) != size:
            if len(cells) < size or any(cells[size:]):
                raise _ragged(max(width(cells), min(len(cells), size)), size, path, line)
            cells = cells[:size]
        if cells == header:
            raise InputError("the header is repeated here. Delete this row.", path, f"line {line}")
        empty = False
        yield line, cells if len(named) == size else [cells[at] for at in named]
    if empty:
        raise InputError("there are no rows under the header. Add at least one.", path)


def _check_header(header: list[str], required: Required, path: Path, place: str) -> None:
    if absent := missing(header, required):
        wanted = ", ".join(" or ".join(map(repr, names[:_NAMED])) for names in absent)
        found = ", ".join(repr(name[:40]) for name in header[:12]) + ", ..." * (len(header) > 12)
        spare = {
            column_key(name): name
            for name in header
            if len(missing([name], required)) == len(required)
        }
        near = get_close_matches(absent[0][0], spare)
        likely = " or ".join(repr(name[:40]) for key, name in spare.items() if key in near)
        remedy = f"Rename {likely}, or add it." if near else "Add it to the header."
        raise MissingColumnError(
            f"there is no column {wanted}. The header has {found}. {remedy}", path, place
        )


def _check_distinct(header: list[str], path: Path, place: str) -> None:
    first: dict[str, int] = {}
    for at, name in enumerate(header):
        if (other := first.setdefault(column_key(name), at)) != at:
            raise InputError(
                f"the columns {header[other]!r} and {name!r} have the same name. "
                "Rename or delete one.",
                path,
                place,
            )


def _ragged(cells: int, size: int, path: Path, line: int) -> InputError:
    remedy = (
        'Put quotes (") around a cell that holds the separator, or name the extra column.'
        if cells > size
        else "Add a separator for each empty cell, or delete the row if it is a note."
    )
    count = "1 cell" if cells == 1 else f"{cells} cells"
    return InputError(
        f"the row has {count}, but the header has {size}. {remedy}", path, f"line {line}"
    )
