"""A wave is a record: what is kept of the study as a wave runs, and that study made again.

A wave is read with today's study wherever that asks the very same, so that a new tag or
comparison serves it too. Python code is never kept in a store, and never run from one.
"""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from hashlib import file_digest, sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import tomli_w

from ...engine import keys
from ...engine.arms import Wave
from ...engine.conversation import Chat, Converse, Item, Row
from ...store.reader import Reader
from ...store.waves import Record
from ..errors import InputError
from ..protocol import Protocol
from ..results import Results
from ..studyfile import Input, StudyFile
from .renames import HIDDEN, names_now

LARGEST_INPUT = 8 << 20
"""Bytes. Of a larger file only the items are kept. Imported rows are always today's."""

MakeProtocol = Callable[[StudyFile, Converse | None], Protocol]


def to_record(
    file: StudyFile, wave: Wave, own_code: bool
) -> tuple[dict[str, dict[str, str]], dict[str, Path]]:
    """The digests and the input files of `store.waves.save`."""
    files: dict[str, str] = {}
    code = {"protocol": "in memory"} if own_code else {}
    kept: dict[str, Path] = {}
    for name, place, path in file.inputs:
        with suppress(OSError):  # It has gone since the study was read, and so cannot be kept.
            if place == "protocol":
                code[place] = sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
            elif place != "imported" and path.stat().st_size <= LARGEST_INPUT:
                files[name] = _digest(path)
                kept[files[name]] = path
    digests = {
        "marks": {name: mark.hex() for name, mark in wave.marks.items()},
        "settings": {name: mark.hex() for name, mark in wave.settings.items()},
    }
    return digests | {"files": files, "code": code}, kept


class History(ExitStack):
    """The waves of one store, at one moment. Closing it removes the files that it restored."""

    def __init__(
        self, reader: Reader, today: Protocol, make: MakeProtocol, keyed: Mapping[str, keys.Keyed]
    ) -> None:
        super().__init__()
        self._reader, self._today, self._make, self._keyed = reader, today, make, keyed
        self._stood: dict[tuple[str, bool], Results] = {}

    def as_edited(self, name: str) -> Results:
        """The wave under the study as it now stands."""
        file = self._today.study
        wave = Wave(name, file.models, file.providers, self._keyed)
        return Results(self._reader, self._today, file, wave, self.as_it_stood)

    def as_it_stood(self, name: str, exactly: bool = False) -> Results:
        """As `Results.in_wave`. A study that never had a named wave is shown as it stands, unless
        an edit that changed no request may have hidden its rows."""
        if (name, exactly) not in self._stood:
            found = now = self.as_edited(name)
            record = self._reader.records.get(name)
            if record and (exactly or any(now.waves) or self._may_hide_rows(record)):
                then = self._restored(name, record)
                grown = (exactly or now.closed) and not _covers(then, now)
                found = then if grown or not _covers(now, then) else now
            self._stood[name, exactly] = found
        return self._stood[name, exactly]

    def _may_hide_rows(self, record: Record) -> bool:
        """Fingerprints hold a model's name, and in formats 1 and 2 an API key in `extra_body`."""
        today = self._today.study.for_the_record()["models"]
        names = names_now(record.study.get("models", {}), today)
        renamed = any(old != new and new in today for old, new in names.items())
        return renamed or any(keyed.secrets for keyed in self._keyed.values())

    def _restored(self, name: str, record: Record) -> Results:
        protocol = self._protocol(record)
        file = protocol.study
        names = names_now(
            file.for_the_record()["models"], self._today.study.for_the_record()["models"]
        )
        keyed = {old: self._keyed[new] for old, new in names.items() if new in self._keyed}
        if not record.digests:  # Formats 1 and 2 made keys of the tables as they were.
            keyed = {old: keys.Keyed(one.provider, True) for old, one in file.models.items()}
        wave = Wave(name, file.models, file.providers, keyed)
        wave.marks |= {k: bytes.fromhex(v) for k, v in record.digests.get("marks", {}).items()}
        wave.settings |= {
            k: bytes.fromhex(v) for k, v in record.digests.get("settings", {}).items()
        }
        stored = self._reader.arms_in(name)
        wave.recorded = {keys.canonical([model, variant]): mark for model, variant, mark in stored}
        # A study that is piloted by its arms scores its items together, and reads all their cells.
        reader = self._reader.as_in(name, whole=protocol.limits_arms)
        return Results(reader, protocol, file, wave, self.as_it_stood, names)

    def _protocol(self, record: Record) -> Protocol:
        today = self._today
        own_code = record.digests.get("code") or ".py:" in record.study.get("protocol", ".py:")
        folder = self.enter_context(TemporaryDirectory(prefix="hustings-"))
        muted = logging.root.manager.disable
        logging.disable(logging.WARNING)  # They were given when it ran, and cannot be acted on.
        try:
            file = _PastFile(today.study, record, self._reader, Path(folder))
            protocol = self._make(file, _not_kept if own_code else None)
        except InputError:
            if record.study.get("protocol") != today.study.data.get("protocol"):
                raise
            return today  # It needs a file that was not kept. Its arms are still found by place.
        finally:
            logging.disable(muted)
        if type(protocol) is type(today):  # People label a wave long after it ran.
            protocol.sheets = today.sheets
        return protocol


class _PastFile(StudyFile):
    """A recorded study, written out again into `folder` with the input files that have changed."""

    def __init__(self, today: StudyFile, record: Record, reader: Reader, folder: Path) -> None:
        path = folder / "study.toml"
        path.write_text(tomli_w.dumps(_unhidden(record.study, today.data)), encoding="utf-8")
        super().__init__(path)
        self.path, self._today, self._reader, self._folder = today.path, today, reader, folder
        self._digests = record.digests.get("files", {})

    def resolve(self, name: str, place: str) -> Path:
        """The file as it was, if that was kept. Otherwise the one that is there today."""
        path, digest = self._near(name), self._digests.get(name)
        changed = digest and not (path.is_file() and _digest(path) == digest)
        if changed and (content := self._reader.input_file(digest or "")) is not None:
            path = self._folder / str(len(self.inputs)) / path.name
            path.parent.mkdir()
            path.write_bytes(content)
        if not path.is_file():
            path = next((one.path for one in self._today.inputs if one.place == place), path)
        if not path.is_file():
            return super().resolve(name, place)
        self.inputs.append(Input(name, place, path))
        return path


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _unhidden(recorded: Any, today: Any) -> Any:
    """A recorded study, with today's values where it left secrets out, or else with none."""
    if not isinstance(recorded, dict):
        return recorded
    now = cast("dict[str, Any]", today) if isinstance(today, dict) else {}
    return {
        key: now[key] if value == HIDDEN else _unhidden(value, now.get(key))
        for key, value in cast("dict[str, Any]", recorded).items()
        if value is not None and (value != HIDDEN or key in now)
    }


async def _not_kept(chat: Chat, item: Item) -> Row:
    raise NotImplementedError("a wave's own code is not kept")


def _covers(one: Results, other: Results) -> bool:
    """Whether `one` has every conversation of `other`, with the same second models."""
    asked = {(one.fingerprint(arm), arm.asks) for arm in one.arms}
    idle = {(arm.place, arm.asks) for arm in one.arms if not one.stored(arm)}
    return (
        all(
            (other.fingerprint(arm), arm.asks) in asked
            or (not other.stored(arm) and (arm.place, arm.asks) in idle)
            for arm in other.arms
        )
        and all(
            one.wave.marks.get(name) == other.wave.marks.get(name)
            for name in {name for arm in other.arms for name in other.second_models(arm)}
        )
        and next(other.reader.item_ids(one.reader, shared=False), None) is None
    )
