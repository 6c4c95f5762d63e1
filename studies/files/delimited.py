"""CSV and TSV, whatever separates the cells."""

import csv
import logging
import re
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ...analysis.spreadsheet import unguard
from ..errors import InputError
from . import limits
from .header import SEARCHED, Required, Rows, find_header, missing, width
from .text import read_lines

_SEPARATORS = "\t,;|"
_NO_SEPARATOR = "\x1f"
"""For a table of one column, whose commas are text."""
_DECLARED = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_IN_PROSE = {",": re.compile(r", |(?<=\d),\d{3}\b"), ";": re.compile("; ")}
"""Separators as they stand in sentences, where they part no cells."""

log = logging.getLogger(__name__)


class _Layout(NamedTuple):
    """One way to read the top of a file. The greatest is the best."""

    found: int
    """Minus the number of required columns that its header lacks."""
    fitting: int
    """Rows that split as the header does, which commas in text or tags' semicolons rarely do."""
    named: int
    cells: int
    skipped: int
    """Lines above the header."""
    separator: str


def read_delimited(path: Path, required: Required) -> Rows:
    # The module's own limit is the whole process's, so it is only ever raised. Ours are below.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.ROW))
    with closing(read_lines(path)) as lines:
        top = _top(lines)
        separators = _SEPARATORS
        if top and (declared := _DECLARED.fullmatch(top[0])) and declared[1] != '"':
            top[0], separators = "\n", declared[1]
        layouts = [layout for one in separators if (layout := _layout(top, one, required))]
        if not layouts:
            return
        best = max(layouts, key=lambda layout: layout[:4])
        separator = best.separator if best.cells > 1 else _NO_SEPARATOR
        yield from _rows(chain(top[best.skipped :], lines), separator, best.skipped, path)


def _top(lines: Iterator[str]) -> list[str]:
    top: list[str] = []
    size = 0
    for line in islice(lines, SEARCHED):
        top.append(line)
        if (size := size + len(line)) > limits.FIELD:
            break
    return top


def _layout(top: list[str], separator: str, required: Required) -> _Layout | None:
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    starts = [0]
    for row in reader:
        rows.append(row[: limits.COLUMNS + 1])
        starts.append(reader.line_num)
    if (at := find_header(rows, required)) is None:
        return None
    if not required and _is_one_column(rows, at, top[starts[at]], separator):
        at = next(index for index, row in enumerate(rows) if width(row))
    header = rows[at]
    named = sum(1 for cell in header if cell.strip())
    size = width(header)
    fitting = sum(0 < width(row) <= size <= len(row) for row in rows[at:]) if size > 1 else 0
    found = -len(missing(header, required))
    return _Layout(found, fitting, named, len(header), starts[at], separator)


def _is_one_column(rows: list[list[str]], at: int, line: str, separator: str) -> bool:
    """Whether what looks like a title over a table is a header over sentences with commas."""
    above = [row for row in rows[:at] if width(row)]
    if not above or len(above[0]) > 1:
        return False
    uneven = len({len(row) for row in rows[at:-1] or rows[at:] if width(row)}) > 1
    return uneven or (f"{separator} " in line and bool(width(rows[at - 1])))


def _rows(lines: Iterator[str], separator: str, skipped: int, path: Path) -> Rows:
    start, size, guarded = skipped + 1, 0, False
    spanned: list[str] = []
    warned = False
    prose = _IN_PROSE.get(separator)

    def measured() -> Iterator[str]:
        nonlocal size, guarded
        for line in lines:
            size += len(line)
            guarded = guarded or "'" in line
            if size > limits.ROW:
                raise InputError(
                    f"the row has more than {limits.ROW:,} characters, which is the limit. "
                    'Look for a quote (") that is never closed.',
                    path,
                    f"line {start}",
                )
            spanned.append(line)
            yield line

    reader = csv.reader(measured(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if size > limits.FIELD:
                limits.check_fields(row, path, f"line {start}")
            if start == skipped + 1 and f"{separator} " in spanned[0]:
                prose = None  # This file has a space after its real separators too.
            if len(spanned) > 1 and separator != _NO_SEPARATOR:
                if _are_rows(spanned, len(row), separator, prose):
                    raise _swallowed(path, start, start + len(spanned) - 1)
            elif len(spanned) > 1 and not warned:
                _warn_of_span(path, start, start + len(spanned) - 1)
                warned = True
            spanned.clear()
            cells = list(map(str.strip, row))
            yield start, list(map(unguard, cells)) if guarded else cells
            start, size, guarded = skipped + reader.line_num + 1, 0, False
    except csv.Error:
        raise InputError(
            'a cell opens with a quote (") and does not end with one. Put the whole cell in '
            'quotes, and write each quote inside it twice ("").',
            path,
            f"line {start}",
        ) from None


def _are_rows(lines: list[str], cells: int, separator: str, prose: re.Pattern[str] | None) -> bool:
    """Whether the lines of one record are mostly rows themselves, as between two stray quotes."""

    def parts(line: str) -> int:
        return (prose.sub("", line) if prose else line).count(separator) + 1

    fits = [
        line.count(separator) + 1 >= cells  # Far quicker than what it saves.
        and parts(line) == cells
        and not line.startswith(f'"{separator}')  # The end of a cell that ends in a line break.
        for line in lines[1:]
        if not line.isspace()
    ]
    return 2 * sum(fits) > len(fits) and parts(lines[0]) >= cells


def _swallowed(path: Path, first: int, last: int) -> InputError:
    return InputError(
        f'a quote (") opens a cell here and closes it on line {last}, but the lines between look '
        "like rows of their own. If they are, put each of the two cells in quotes, and write the "
        'quote inside it twice (""). If they are one cell, save the table as xlsx or JSON Lines.',
        path,
        f"line {first}",
    )


@cache  # A command reads a file several times.
def _warn_of_span(path: Path, first: int, last: int) -> None:
    """With one column, nothing tells stray quotes from a text of several lines."""
    log.warning(
        f'{path}, line {first}: a quote (") opens here and closes on line {last}, so these lines '
        'are one row. If each is a row, put those two in quotes and write their own twice ("").'
    )
