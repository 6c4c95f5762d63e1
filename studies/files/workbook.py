"""Excel workbooks, whose cells become the text that their author sees."""

import re
import warnings
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..errors import InputError
from . import limits
from .header import SEARCHED, Required, Rows, find_header, missing, width
from .typed import as_text

_PADDED = re.compile(r"00+")
_LAST_ROW = 2**20
_TEXT_BYTES = 10 * limits.FIELD + 1
"""More than a cell within the limit can take in XML, where a character is at most ten bytes."""


def read_workbook(path: Path, required: Required) -> Rows:
    """The first visible sheet that has the required columns."""
    from openpyxl import load_workbook

    try:
        _check_size(path)
        # openpyxl warns of styles and extensions that it would lose on saving, which we never do.
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            tables = [table for sheet in sheets if (table := _table(sheet, path, required))]
            if tables:
                header, rows = min(tables, key=lambda table: len(missing(table[0][1], required)))
                yield header
                # No separator can have shifted a cell here, so one beyond the header is a note.
                size = width(header[1])
                for line, cells in rows:
                    yield line, cells[:size] + [""] * (size - len(cells))
    except (InputError, OSError):
        raise
    except Exception:  # openpyxl has no error of its own for a damaged workbook.
        raise InputError(
            "this is not a readable workbook. Save it again as xlsx, without a password.", path
        ) from None


def _check_size(path: Path) -> None:
    """Refuse what openpyxl would load whole before any row could be measured."""
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.UNPACKED:
            raise InputError(
                f"the workbook unpacks to more than {limits.UNPACKED // 2**20} MB, which is the "
                'limit. Save the sheet as "CSV UTF-8".',
                path,
            )
        for name in filter(lambda name: name.endswith(".xml"), archive.namelist()):
            with archive.open(name) as member:
                while len(piece := member.read(_TEXT_BYTES)) == _TEXT_BYTES:
                    if b"<" not in piece:
                        raise InputError(
                            f"a cell has more than {limits.FIELD:,} characters, which is the "
                            "limit. Shorten it.",
                            path,
                        )


def _table(sheet: Any, path: Path, required: Required) -> tuple[tuple[int, list[str]], Rows] | None:
    rows = _rows(sheet, path)
    top = list(islice(rows, SEARCHED))
    at = find_header([cells for _, cells in top], required)
    return None if at is None else (top[at], chain(top[at + 1 :], rows))


def _rows(sheet: Any, path: Path) -> Rows:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut the table short.
    for line, row in enumerate(sheet.iter_rows(), 1):
        if line > _LAST_ROW:  # openpyxl would make up each empty row on the way to it.
            raise ValueError(line)
        cells = list(map(_shown, row))
        limits.check_fields(cells, path, f"line {line}")
        yield line, cells


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, int | float):
        return as_text(value).strip()
    if _PADDED.fullmatch(cell.number_format) and value == int(value):
        return str(int(value)).zfill(len(cell.number_format))
    if cell.number_format.endswith("%"):
        return f"{value * 100:.15g}%"
    # A spreadsheet shows fifteen digits, which hides the error of binary fractions.
    return str(value) if isinstance(value, int) else f"{value:.15g}"
