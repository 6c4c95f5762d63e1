"""Finding the header among a table's first rows, and matching its names as people type them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

Required = Sequence[str | tuple[str, ...]]
"""Columns that a table must have. A tuple stands for any one of its names."""

Rows = Iterator[tuple[int, list[str]]]
"""What each format yields: a line number and the cells, the header first."""

SEARCHED = 50
"""How many rows from the top the header is looked for in."""

_GAPS = re.compile(r"[\s_-]+")


def column_key(header: str) -> str:
    """A header in lower case, trimmed, with `_` for spaces and hyphens."""
    return _GAPS.sub("_", header.strip().lower())


def choices(required: Required) -> list[tuple[str, ...]]:
    """`required` as keys: a table needs one from each tuple."""
    return [tuple(map(column_key, (one,) if isinstance(one, str) else one)) for one in required]


def missing(header: Iterable[str], required: Required) -> list[tuple[str, ...]]:
    keys = set(map(column_key, header))
    return [names for names in choices(required) if keys.isdisjoint(names)]


def width(row: Sequence[str]) -> int:
    """The length of a row without its empty cells at the end."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def find_header(rows: Sequence[Sequence[str]], required: Required) -> int | None:
    """The index of the header, or None when every row is empty.

    It is the row that has the most of the required names. Where none has any, it is the first
    that is as wide as the table: titles and notes above a table are narrower.
    """
    filled = {at: size for at, row in enumerate(rows) if (size := width(row))}
    if not filled:
        return None
    best = min(filled, key=lambda at: len(missing(rows[at], required)))
    if len(missing(rows[best], required)) < len(required):
        return best
    usual = Counter(reversed(filled.values())).most_common(1)[0][0]
    # A row of several cells is a title only if an empty row sets it apart. Otherwise it may be a
    # header over ragged rows, and skipping it would hide them.
    header = next(at for at, size in filled.items() if size >= usual)
    gap = max((at for at in range(header) if at not in filled), default=-1)
    return next((at for at, size in filled.items() if gap < at < header and size > 1), header)
