"""The explorer's files: an index of all conversations, and their texts a few hundred to a file.

Texts pass through one file's buffer, and only the index is held whole.
"""

from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from .evidence import Call, Conversation, Evidence, Item
from .folder import Folder
from .languages import attributes
from .links import LONGEST_VALUE, MOST_VALUES, answers, filter_of, spelled
from .packing import write_packed
from .selection import Filter, Selection
from .words import shorten

_BYTES_A_FILE = 600_000
_WORTH_A_REFERENCE = 40


class _Column:
    """A value for each conversation, as a code. The code 0 means none."""

    def __init__(self) -> None:
        self.values: dict[Any, int] = {None: 0}
        self.codes = array("I")

    def put(self, place: int, value: object) -> None:
        if gap := place - len(self.codes):
            self.codes.extend([0] * gap)
        self.codes.append(self.values.setdefault(value, len(self.values)))

    def packed(self) -> dict[str, list[Any]]:
        return {"values": list(self.values), "codes": self.codes.tolist()}

    def filter(self, size: int, values: Mapping[str, Sequence[int]] | None = None) -> Filter:
        """By its own values, unless others are given with their codes."""
        codes = np.pad(np.asarray(self.codes, np.uint32), (0, size - len(self.codes)))
        return Filter(
            codes, values or {value: [code] for value, code in self.values.items() if code}
        )


class Explorer:
    def __init__(self, folder: Folder, evidence: Evidence) -> None:
        self._folder, self._evidence = folder, evidence
        self.size = 0
        self._arms, self._items = _Column(), _Column()
        self._columns: defaultdict[str, _Column] = defaultdict(_Column)
        self._not_filters: set[str] = set()
        self._names: list[str] = [""]
        self._groups: defaultdict[str, defaultdict[str, list[int]]] = defaultdict(
            lambda: defaultdict(list)
        )
        self._buffer = bytearray()
        self._files: list[tuple[str, int]] = []
        self._naming: dict[str, Filter] = {}
        self.selection = Selection({}, "")

    def add(self, conversation: Conversation) -> None:
        model, variant, item, status, reason, row, calls, _ = conversation
        place = self.size
        self.size += 1
        self._arms.put(place, (("model", model), *variant.items()))
        if item["id"] not in self._items.values:
            here = self._evidence.origin.wave
            self._meet(item, variant.get("wave", here) == here)
        self._items.put(place, item["id"])
        self._columns["status"].put(place, status)
        self._columns["reason"].put(place, reason)
        replies = [call.reply for call in calls]
        read: dict[str, Any] = {}
        for column, value in row.items():
            if value is None or column in ("status", "reason") or column in variant:
                continue
            if type(value) is str and len(value) > LONGEST_VALUE:
                if value not in replies:
                    read[column] = value
                continue
            read[column] = value
            if type(value) in (str, int, bool) and column not in self._not_filters:
                self._note(place, column, spelled(value))
        packed = [_packed(call, calls[:number]) for number, call in enumerate(calls)]
        line: list[object] = [read, packed]
        if self._evidence.digest and status == "ok":
            verdicts, fields, sides, filters = self._evidence.digest(conversation)
            line += [list(verdicts), dict(fields), [tuple(side) for side in sides]]
            for name, value in filters.items():
                if name not in read and name not in self._not_filters:
                    self._note(place, name, spelled(value))
        self._buffer += orjson.dumps(line, default=str) + b"\n"
        if len(self._buffer) > _BYTES_A_FILE:
            self._flush()

    def finish(self) -> dict[str, Any]:
        """Write the index, and return what the page's script needs before loading it."""
        self._flush()
        arms = [{key: spelled(value) for key, value in arm or ()} for arm in self._arms.values]
        languages = {arm["language"] for arm in arms if "language" in arm}
        index = {
            "size": self.size,
            "arms": {"values": arms, "codes": self._arms.codes.tolist()},
            "items": self._items.packed() | {"names": self._names},
            "groups": self._groups,
            "columns": {name: column.packed() for name, column in self._columns.items()},
            "files": self._files,
            "languages": {language: attributes(language) for language in languages},
            "wave": self._evidence.origin.wave,
            "reasons": dict(self._evidence.reasons),
        }
        self._make_filters(arms)
        path = write_packed(self._folder, "answers-index", orjson.dumps(index))
        return {"index": path, "size": self.size}

    def _make_filters(self, arms: Sequence[Mapping[str, str]]) -> None:
        of_arms: dict[str, dict[str, list[int]]] = {}
        for code, arm in enumerate(arms):
            for name, value in arm.items():
                of_arms.setdefault(name, {}).setdefault(value, []).append(code)
        own = {name: column.filter(self.size) for name, column in self._columns.items()}
        self._naming = {
            **{name: own[name] for name in ("status", "reason")},
            **{name: self._arms.filter(self.size, values) for name, values in of_arms.items()},
            "item": self._items.filter(self.size),
            **{name: self._items.filter(self.size, its) for name, its in self._groups.items()},
        }
        self.selection = Selection(own | self._naming, self._evidence.origin.wave)

    def link_of(self, record: Mapping[Any, Any]) -> str | None:
        """The answers that share this row of a table's values, if any of its columns say which."""
        filters: dict[str, str] = {}
        for column, value in record.items():
            name = "item" if column == "item_id" else column
            if name in self._naming and spelled(value) in self._naming[name].values:
                filters[name] = spelled(value)
            elif name in ("model", "item"):
                return None  # A judge, say, or an item that has no answer yet.
        return answers(**filters) if filters else None

    def _meet(self, item: Item, of_this_wave: bool) -> None:
        """The report knows nothing of an item that only another wave has."""
        code = len(self._names)
        others = (cell for column, cell in item.items() if column != "id" and cell)
        self._names.append(shorten(item.get("name") or item.get("text") or next(others, ""), 160))
        of_item = self._evidence.of_item
        for name, values in of_item(item).items() if of_item and of_this_wave else ():
            for value in dict.fromkeys(values):
                self._groups[name][value].append(code)

    def _note(self, place: int, column: str, value: str) -> None:
        name = filter_of(column)
        self._columns[name].put(place, value)
        if len(self._columns[name].values) > MOST_VALUES + 1:
            del self._columns[name]
            self._not_filters.add(column)

    def _flush(self) -> None:
        if self._buffer:
            path = write_packed(self._folder, f"answers-{len(self._files)}", bytes(self._buffer))
            self._files.append((path, self.size))
            self._buffer.clear()


def _packed(call: Call, earlier: Sequence[Call]) -> list[Any]:
    """A message's text is a list of pieces, in which a number stands for that call's reply."""
    messages: list[Any] = []
    for role, text in call.messages:
        pieces: list[str | int] = [text]
        for number, before in enumerate(earlier):
            if len(before.reply) >= _WORTH_A_REFERENCE and before.reply in text:
                head, _, tail = text.partition(before.reply)
                pieces = [head, number, tail]
                break
        messages.append([role, *pieces])
    packed = [call.model, messages, call.reply, call.reasoning, call.masses, dict(call.facts)]
    return [*packed, call.sources] if call.sources else packed
