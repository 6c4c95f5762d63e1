"""What an input that may not be passed on says, and taking that out of rows, tables and replies."""

import ast
import csv
import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from hashlib import blake2b
from itertools import chain
from pathlib import Path
from typing import Any, cast

import orjson

from ...analysis.spreadsheet import unguard
from ...engine.conversation import Item
from ..files import read_table
from ..files.validation import read_toml
from ..protocol import Protocol
from ..results import Results
from .quotations import MARK, Quotations

_SHORTEST = 16
"""A shorter text is a label or a name, which may be in an input by chance."""
_ANSWERS = re.compile(r"(option|label|choice|tag)s?(_\w+|\d*)")
"""The keys and columns that name possible answers. Without those, no result could be read."""
_CODE = re.compile(r"[!-~]*")
_DRAWN = re.compile(r"<!-- (.*?) -->", re.DOTALL)
"""Matplotlib writes each line of a figure's text into the SVG file as a comment."""


class Withheld:
    def __init__(self, files: Sequence[Path], protocol: Protocol, waves: Sequence[Results]) -> None:
        """What earlier `waves` had in the place of these files is withheld too."""
        of_items = any(source.resolve() in files for source in protocol.sources())
        places = {one.place for one in protocol.study.inputs if one.path.resolve() in files}
        texts = {text for file in files for text in _said_in(file, protocol)}
        read = {one.path.resolve() for one in protocol.study.inputs}
        earlier = [wave for wave in waves if wave.restored]
        for wave in earlier:
            for _, place, path in wave.protocol.study.inputs:
                if place in places and path.resolve() not in read:
                    texts.update(_said_in(path.resolve(), wave.protocol))
        self._items: dict[str, list[Item]] = {}
        """Each item's versions."""
        for item in chain(protocol.items(), *(w.items() for w in earlier)) if of_items else ():
            if item not in (versions := self._items.setdefault(item["id"], [])):
                versions.append(item)
        self.quotations = Quotations(texts)
        texts.update(
            c for versions in self._items.values() for its in versions for c in _cells(its)
        )
        self._texts, self._whole = texts, " ".join(" ".join(texts).split())
        self._quotes = cache(self._is_part)

    def code(self, id: str) -> str:
        """An item's id, or a digest of it where it is made of the item's words."""
        if id not in self._items or _CODE.fullmatch(id):
            return id
        return f"item-{blake2b(id.encode(errors='replace'), digest_size=6).hexdigest()}"

    def from_reply(self, text: str, item: Mapping[str, str]) -> str:
        """A reply also loses the shorter cells of the item that it is about."""
        for cell in _cells(item) if self._items else ():
            if len(cell) >= _SHORTEST:
                text = re.sub(re.escape(cell.rstrip(" .!?") or cell), MARK, text, flags=re.I)
        return self.quotations.removed_from(text)

    def from_row(self, row: Mapping[str, object]) -> dict[str, object]:
        """A row of the export. Cells of the item are blanked, however short."""
        versions = self._items.get(str(row.get("item_id", row.get("id")))) or [{}]

        def cleaned(column: str, value: object) -> object:
            if not isinstance(value, str) or column in ("model", "status"):
                return value
            if column in ("id", "item_id"):
                return self.code(value)
            for item in versions:
                if value and value == item.get(column.removeprefix("item_"), item.get(column)):
                    return MARK
            return reduce(self.from_reply, versions, value)

        return {column: cleaned(column, value) for column, value in row.items()}

    def from_table(self, source: Path, target: Path) -> None:
        def cleaned(cell: str) -> str:
            if (text := unguard(cell)) in self._items:
                return cell if self.code(text) == text else self.code(text)
            return MARK if self._quotes(text) else self.quotations.removed_from(cell)

        with (
            source.open(encoding="utf-8", newline="") as whole,
            target.open("w", encoding="utf-8", newline="") as file,
        ):
            csv.writer(file).writerows(map(cleaned, row) for row in csv.reader(whole))

    def is_drawn_in(self, svg: Path) -> bool:
        lines = [*map(html.unescape, _DRAWN.findall(svg.read_text(encoding="utf-8")))]
        return any(map(self._quotes, lines)) or self.quotations.found_in(" ".join(lines))

    def _is_part(self, text: str) -> bool:
        """A label may be cut short, or begin with an item's number."""
        if len(text) < _SHORTEST or _CODE.fullmatch(text):
            return False
        if text in self._texts:
            return True
        pieces = (piece.split() for piece in text.split("…"))
        tails = (" ".join(words[skip:]) for words in pieces for skip in (0, 1))
        return any(len(tail) >= _SHORTEST and tail in self._whole for tail in tails)


def _cells(item: Mapping[str, str]) -> list[str]:
    """The longest first, since one may hold another."""
    return sorted((c for column, c in item.items() if column != "id" and c), key=len, reverse=True)


def _said_in(path: Path, protocol: Protocol) -> Iterable[str]:
    """A file's own texts. Sheets and imported answers also repeat texts that are the study's."""
    if path.suffix == ".py":
        nodes = ast.walk(ast.parse(path.read_bytes()))
        return _strings([node.value for node in nodes if isinstance(node, ast.Constant)])
    if path.suffix.lower() == ".toml":
        return _strings(read_toml(path))
    if path in (sheet.resolve() for sheet in protocol.sheets):
        return (cells.get("note", "") for _, cells in read_table(path, required=["id", "label"]))
    if path in (file.resolve() for file in protocol.imported):
        rows = (cells.items() for _, cells in read_table(path))
        return (cell for row in rows for column, cell in row if "prompt" not in column)
    if path.suffix.lower() == ".json":
        return _strings(orjson.loads(path.read_text(encoding="utf-8-sig")))
    return (text for _, cells in read_table(path) for text in _strings(cells))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for member in cast("list[Any]", value):
            yield from _strings(member)
    elif isinstance(value, dict):
        for key, member in cast("dict[str, Any]", value).items():
            if not _ANSWERS.fullmatch(key):
                yield from _strings(member)
