"""A table as a CSV file that a spreadsheet opens safely, and as the cells that a page shows."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from ..spreadsheet import guard
from .folder import Folder
from .packing import write_packed
from .words import signed

Record = Mapping[Any, Any]
Link = Callable[[Record], str | None]
MOST_ROWS = 50_000
"""The page holds no more of a table, and says so. The CSV file has them all."""


class Table:
    """What a page holds of a frame: its first `rows`, and a file for scripts that has the rest."""

    def __init__(
        self,
        frame: pd.DataFrame,
        rows: int,
        link: Link | None,
        headings: Mapping[str, str],
        hidden: Collection[str],
    ) -> None:
        self._frame, self.total = frame.head(MOST_ROWS), len(frame)
        self._visible = self._frame.loc[:, ~frame.columns.isin(list(hidden))]
        names: list[Any] = list(self._visible.columns)
        self.columns = [headings.get(name, str(name).replace("_", " ")) for name in names]
        self.numeric = numeric_columns(self._visible)
        self.held, self.first = len(self._frame), min(rows, len(self._frame))
        self._own_links = self._linked(link) if link else None
        self.rows: list[tuple[str, ...]] = []
        self.links: list[str | None] = []
        self.file: str | None = None

    def finish(
        self, folder: Folder, name: str, link: Link, finds_any: Callable[[str], bool]
    ) -> None:
        """`link` serves a table that has none of its own. A link that finds nothing is dropped."""
        links = self._linked(link) if self._own_links is None else self._own_links
        self.links = [one if one and finds_any(one) else None for one in links]
        rows = list(zip(*(_cells(cells) for _, cells in self._visible.items()), strict=True))
        self.rows = rows[: self.first]
        if self.first < self.held:
            data = orjson.dumps({"rows": rows, "links": self.links})
            self.file = write_packed(folder, f"table-{name}", data)

    def _linked(self, link: Link) -> list[str | None]:
        """A table that opens with no rows is an appendix, often a long one, and has no links."""
        names = list(self._frame.columns)
        rows = self._frame.itertuples(index=False) if self.first else ()
        return [link(dict(zip(names, row, strict=True))) for row in rows]


def numeric_columns(frame: pd.DataFrame) -> list[bool]:
    return [pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes]


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    safe = frame.rename(columns=_inert)
    for position, is_number in enumerate(numeric_columns(frame)):
        if not is_number:
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(_inert).array)
    safe.to_csv(path, index=False, encoding="utf-8", errors="replace", lineterminator="\r\n")


def shown(cell: Any) -> str:
    """A number is written out, with no exponent, and one above zero never as zero."""
    if pd.isna(cell) is True:
        return "–"
    if isinstance(cell, float):
        if 0 < cell < 0.0001:
            return "<0.0001"
        size = abs(cell)
        return signed(
            cell, "z,.4f" if 0.0001 <= size < 0.001 else "z,.3f" if size < 1000 else ",.0f"
        )
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return signed(cell, ",") if type(cell) is int else str(cell).encode(errors="replace").decode()


def _cells(column: "pd.Series[Any]") -> list[str]:
    return list(map(shown, column.tolist()))


def _inert(cell: Any) -> Any:
    return guard(cell) if isinstance(cell, str) else cell
