"""The most that a table may hold. Each is checked before the memory is spent."""

from pathlib import Path

from ..errors import InputError

FIELD = 1_000_000
"""Characters in one cell."""
ROW = 4_000_000
"""Characters in one row, or in one line of JSON Lines."""
COLUMNS = 2_000
NESTING = 32
"""Levels of lists and objects inside one cell."""
UNPACKED = 256 * 2**20
"""Bytes of an xlsx workbook, unpacked. Its texts have to be held in memory."""


def check_fields(cells: list[str], path: Path, place: str) -> None:
    if (longest := max(map(len, cells), default=0)) > FIELD:
        raise InputError(
            f"a cell has {longest:,} characters, and the limit is {FIELD:,}. Shorten it.",
            path,
            place,
        )


def check_columns(count: int, path: Path, place: str) -> None:
    if count > COLUMNS:
        raise InputError(
            f"there are more than {COLUMNS:,} columns, which is the limit. "
            "Keep those that the study needs.",
            path,
            place,
        )
