"""The index of a study's imported files: a SQLite file that is made anew whenever they change.

It holds nothing of its own, so it can be deleted at any time. Memory does not grow with the rows.
"""

import os
import sqlite3
import sys
import unicodedata
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import file_digest
from itertools import groupby
from pathlib import Path
from tempfile import mkstemp
from typing import Any, NamedTuple

import orjson

from ...engine import keys
from ...engine.conversation import Item, Row
from ...providers.settings import TRAITS
from ..errors import InputError
from ..files.text import COMPRESSED, count_lines
from ..printable import plain
from .rows import Imported, Receipt, Shape, read_rows

_FORMAT = 2
_SLOW = 20 << 20
"""Bytes of files, from which a progress bar is shown."""
_SCHEMA = """
PRAGMA page_size = 16384; PRAGMA cache_size = -64000;
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
CREATE TABLE about (signature BLOB, facts TEXT);
CREATE TABLE rows (
    arm, item, is_open, status, reason, body, PRIMARY KEY (arm, item)
) WITHOUT ROWID;
CREATE TABLE bodies (id INTEGER PRIMARY KEY, file, line, receipt, row, to_ask, texts);
CREATE TABLE cells (item, language, wave, data, UNIQUE (item, language, wave));
BEGIN;
"""


@dataclass
class Group:
    """The rows of one model under one variant, in one wave."""

    id: int
    wave: str
    model: str
    variant: dict[str, Any]
    to_ask: list[str] = field(default_factory=list[str])
    """The steps that any of them lacks."""
    digest: str = "0"
    """Of the rows that lack one, in any order."""
    served: list[Any] = field(default_factory=list[Any])
    """Each version that answered, with its upstream, its first and last time, and its replies."""


class Body(NamedTuple):
    file: Path
    line: int
    receipt: Receipt
    row: Row
    to_ask: list[str]


class Index:
    def __init__(self, paths: Sequence[Path], shape: Shape, places: Sequence[Path]) -> None:
        """It is looked for in all `places`, and kept in the first. Raises `InputError`."""
        self.paths, self._shape, self._places = paths, shape, places
        self._seen: object = None
        self.refresh()

    def refresh(self) -> None:
        """Follow the files, if they were edited since."""
        try:
            seen = [(one.st_mtime_ns, one.st_size) for one in map(os.stat, self.paths)]
            if seen == self._seen:
                return
            signature = self._signature()
        except OSError as error:
            raise InputError(f"it cannot be read ({error.strerror}).", error.filename) from None
        kept = (db for place in self._places if (db := _opened(place, signature)))
        self._db = db = next(kept, None) or self._made(signature)
        weakref.finalize(self, db.close)
        facts = orjson.loads(db.execute("SELECT facts FROM about").fetchone()[0])
        self.groups = [Group(**one) for one in facts["groups"]]
        self.waves: list[str] = facts["waves"]
        """Oldest first, as the files spell them. Empty if no row names one."""
        self.traits: dict[str, dict[str, str]] = facts["traits"]
        self.searched: bool = facts["searched"]
        """Whether any row gives its sources."""
        self._varying: list[str] = facts["varying"]
        self._translated: list[str] = facts["translated"]
        self._seen = seen

    def _signature(self) -> bytes:
        shape = self._shape
        factors, needed = [*shape.factors.items()], sorted(shape.needed)
        parts = [keys.canonical([_FORMAT, factors, needed, shape.gives_items, shape.recipe])]
        for path in self.paths:
            with path.open("rb") as file:
                parts.append(file_digest(file, "sha256").digest())
        return keys.digest(*parts)

    def _made(self, signature: bytes) -> sqlite3.Connection:
        """Beside the study if it can be kept there, and otherwise for this command alone."""
        place, draft = self._places[0], ""
        with suppress(OSError):
            handle, draft = mkstemp(".new", f"{place.name}.", place.parent)
            os.close(handle)
        db = sqlite3.connect(draft, isolation_level=None, check_same_thread=False)
        try:
            db.executescript(_SCHEMA)
            facts = _Builder(db, self.paths, self._shape).build()
            db.execute("INSERT INTO about VALUES (?, ?)", (signature, orjson.dumps(facts)))
            db.execute("COMMIT")
            if draft:
                db.close()
                with Path(draft).open("rb+") as file:
                    os.fsync(file.fileno())
                Path(draft).replace(place)
                db = _opened(place, signature) or self._made(signature)
        except BaseException as error:
            db.close()
            with suppress(OSError):
                Path(draft).unlink()
            if isinstance(error, sqlite3.Error | OSError):
                problem = f"it cannot be written ({error}). Make room, or close other programs."
                raise InputError(problem, place) from None
            raise
        return db

    def rows(self, group: Group) -> Iterator[tuple[str, bool, str, str, int]]:
        """Each one's item, whether it lacks a step, its status, its reason and its body's id."""
        query = "SELECT item, is_open, status, reason, body FROM rows WHERE arm = ?"
        return self._db.execute(query, (group.id,))

    def ids(self, group: Group, *, is_open: bool) -> frozenset[str]:
        return frozenset(sys.intern(row[0]) for row in self.rows(group) if row[1] == is_open)

    def body(self, id: int, text: bool = True) -> Body:
        """Without `text`, its free replies are None."""
        query = f"SELECT file, line, receipt, row, to_ask, {'texts' if text else 'NULL'} "
        file, line, receipt, row, to_ask, texts = self._db.execute(
            f"{query} FROM bodies WHERE id = ?", (id,)
        ).fetchone()
        row = orjson.loads(row) | (orjson.loads(texts) if texts else {})
        return Body(self.paths[file], line, Receipt(*orjson.loads(receipt)), row, to_ask.split())

    def find(self, group: Group, item: str) -> Body | None:
        query = "SELECT body FROM rows WHERE arm = ? AND item = ?"
        found = self._db.execute(query, (group.id, item)).fetchone()
        return found and self.body(found[0])

    def items(self) -> Iterator[Item]:
        """From the columns that every row of an item agrees on, as its latest wave has them.

        A column that differs between languages becomes one for each, such as `question_en`.
        """
        languages = self._shape.factors.get("language", ())
        blank = {f"{name}_{code}": "" for name in self._translated for code in languages}
        for id, versions in _versions(self._db):
            item = {"id": id, **blank}
            for language, _, cells in sorted(versions, key=lambda one: self._age(one[1])):
                for name in (name for name in cells if name not in self._varying):
                    item[f"{name}_{language}" if name in self._translated else name] = cells[name]
            yield item

    def _age(self, wave: str) -> int:
        return self.waves.index(wave) if self.waves else 0

    def untranslated(self, language: str) -> frozenset[str]:
        """The items of `items` for which the study would need a text that no row gives."""
        if not (self._shape.gives_items and {*self._translated} & {*self._shape.needed}):
            return frozenset()
        query = "SELECT item FROM cells GROUP BY item HAVING NOT max(language = ?)"
        return frozenset(id for (id,) in self._db.execute(query, (language,)))

    def edited(self, *waves: str) -> Iterator[str]:
        """The items whose rows show other texts in one of these waves than in another."""
        for id, versions in _versions(self._db):
            own = [(language, cells) for language, wave, cells in versions if wave in waves]
            if any(_is_needed(name, self._shape) for name in _differing(own)):
                yield id


def _opened(path: Path, signature: bytes) -> sqlite3.Connection | None:
    if not path.is_file():
        return None
    with suppress(sqlite3.Error), ExitStack() as unless_current:
        db = unless_current.enter_context(closing(sqlite3.connect(path, check_same_thread=False)))
        if db.execute("SELECT signature FROM about").fetchone() == (signature,):
            unless_current.pop_all()
            return db
    return None


def _versions(db: sqlite3.Connection) -> Iterator[tuple[str, list[tuple[str, str, Item]]]]:
    """Each item in the files' order, with its cells in each language and wave."""
    rows = db.execute(
        "SELECT item, language, wave, data FROM cells "
        "ORDER BY min(rowid) OVER (PARTITION BY item), rowid"
    )
    for id, own in groupby(rows, lambda row: row[0]):
        yield id, [(language, wave, orjson.loads(data)) for _, language, wave, data in own]


def _differing(versions: Iterable[tuple[str, Item]]) -> set[str]:
    """The columns in which two versions with the same key differ."""
    first: dict[tuple[str, str], str] = {}
    return {
        name
        for key, cells in versions
        for name, cell in cells.items()
        if first.setdefault((key, name), cell) != cell
    }


def _is_needed(name: str, shape: Shape) -> bool:
    stems = (name.removesuffix(f"_{code}") for code in shape.factors.get("language", ()))
    return name in shape.needed or any(stem in shape.needed for stem in stems)


class _Builder:
    def __init__(self, db: sqlite3.Connection, paths: Sequence[Path], shape: Shape) -> None:
        self._db, self._paths, self._shape = db, paths, shape
        self._groups: dict[tuple[str, str, tuple[str, ...], int], Group] = {}
        self._served: dict[tuple[int, str | None, str | None], list[Any]] = {}
        self._traits: dict[str, dict[str, str]] = {}
        self._spellings: dict[str, str] = {}
        self._no_traits: set[str] = set()
        self._varying: set[str] = set()
        self._first = lru_cache(1 << 15)(self._first_cells)
        self._count, self._searched = 0, False

    def build(self) -> dict[str, object]:
        for file, path in enumerate(self._paths):
            with closing(read_rows(path, self._shape)) as rows, _progress(path) as advance:
                for row in rows:
                    self._add(file, row)
                    if self._count % 1024 == 0:
                        advance(row.line)
        if not self._count:
            raise InputError("no row has an answer to any stage.", self._paths[0])
        groups = [*self._groups.values()]
        ranks = [[*self._traits], *self._shape.factors.values()]

        def rank(key: tuple[str, str, tuple[str, ...], int]) -> list[int]:
            """In the study's order of levels, whatever the order of the rows."""
            return [
                *(own.index(x) for own, x in zip(ranks, (key[1], *key[2]), strict=True)),
                key[3],
            ]

        began: dict[str, float] = {}
        for (id, *who), (first, last, count) in self._served.items():
            groups[id].served.append([*who, first, last, count])
            if first is not None:
                began[groups[id].wave] = min(began.get(groups[id].wave, first), first)
        waves = list(dict.fromkeys(group.wave for group in groups))
        if began.keys() == {*waves}:
            waves.sort(key=began.__getitem__)
        translated: set[str] = set()
        for _, versions in _versions(self._db) if self._shape.gives_items else ():
            translated |= _differing((wave, cells) for _, wave, cells in versions)
        of_models = {name for own in self._traits.values() for name in own} - self._no_traits
        return {
            "searched": self._searched,
            "groups": [self._groups[key] for key in sorted(self._groups, key=rank)],
            "waves": waves if any(waves) else [],
            "traits": {
                model: {k.removeprefix("model_"): v for k, v in own.items() if k in of_models}
                for model, own in self._traits.items()
            },
            "varying": sorted(self._varying | of_models),
            "translated": sorted(translated - self._varying - of_models),
        }

    def _add(self, file: int, row: Imported) -> None:
        group, answers = self._group(file, row), row.answers
        self._count += 1
        state = bool(answers.to_ask), answers.status, answers.reason, self._count
        try:
            self._db.execute(
                "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", (group.id, row.item, *state)
            )
        except sqlite3.IntegrityError:
            raise self._repeated(file, row, group) from None
        said = orjson.dumps(answers.row), " ".join(answers.to_ask), orjson.dumps(answers.texts)
        self._db.execute(
            "INSERT INTO bodies VALUES (?, ?, ?, ?, ?, ?, ?)",
            (self._count, file, row.line, orjson.dumps([*row.receipt]), *said),
        )
        if answers.to_ask:
            mark = keys.digest(keys.canonical([row.item, said[1]]), said[0], said[2])
            group.digest = f"{int(group.digest, 16) ^ int.from_bytes(mark):x}"
            group.to_ask += [name for name in answers.to_ask if name not in group.to_ask]
        when, served, upstream, _, sources = row.receipt
        self._searched |= bool(sources)
        span = self._served.setdefault((group.id, served, upstream), [when, when, 0])
        span[2] += 1
        if when is not None:
            span[:2] = min(span[0] or when, when), max(span[1] or when, when)
        self._add_traits(row)
        if self._shape.gives_items or row.wave:
            self._add_cells(file, row, group.variant.get("language", ""))

    def _group(self, file: int, row: Imported) -> Group:
        key = row.wave, row.model, row.levels, row.sample
        if key not in self._groups:
            folded = unicodedata.normalize("NFKC", row.model).casefold().rstrip(".")
            if (first := self._spellings.setdefault(folded, row.model)) != row.model:
                problem = (
                    f"the model {row.model!r} is {first!r} in an earlier row. Use one spelling."
                )
                raise InputError(problem, self._paths[file], f"line {row.line}")
            variant = {**dict(zip(self._shape.factors, row.levels, strict=True)), "sample": key[3]}
            self._groups[key] = Group(len(self._groups), row.wave, row.model, variant)
        return self._groups[key]

    def _repeated(self, file: int, row: Imported, group: Group) -> InputError:
        query = "SELECT file, line FROM rows JOIN bodies ON id = body WHERE arm = ? AND item = ?"
        other, line = self._db.execute(query, (group.id, row.item)).fetchone()
        where = f"line {line}" if other == file else f"{self._paths[other]}, line {line}"
        same = ", ".join(["model", *self._shape.factors, "sample"])
        problem = (
            f"this row repeats {where}: it is a duplicate in {same} and item_id. Delete one, or "
            "tell them apart by `sample`, by `wave`, by a condition or by one of `languages`."
        )
        return InputError(problem, self._paths[file], f"line {row.line}")

    def _add_traits(self, row: Imported) -> None:
        """A column `model_NAME` that differs within a model is no trait, but for the usual."""
        own = self._traits.setdefault(row.model, {})
        for name, cell in row.others.items():
            if cell and name.startswith("model_") and own.setdefault(name, cell) != cell:
                own[name] = cell
                if name.removeprefix("model_") not in TRAITS:
                    self._no_traits.add(name)

    def _first_cells(self, item: str, language: str, wave: str) -> dict[str, str]:
        query = "SELECT data FROM cells WHERE item = ? AND language = ? AND wave = ?"
        found = self._db.execute(query, (item, language, wave)).fetchone()
        return orjson.loads(found[0]) if found else {}

    def _add_cells(self, file: int, row: Imported, language: str) -> None:
        key = row.item, language, row.wave
        first = self._first(*key)
        if first and row.others.items() <= first.items():
            return
        for name, cell in row.others.items():
            if first.get(name, cell) != cell and name not in self._varying:
                self._varying.add(name)
                if self._shape.gives_items and _is_needed(name, self._shape):
                    problem = (
                        f"the item {row.item[:80]!r} has another {name!r} here than in an earlier "
                        "row. Give each item its own item_id, or name a file of `items`."
                    )
                    raise InputError(problem, self._paths[file], f"line {row.line}")
        if not first or not row.others.keys() - self._varying <= first.keys():
            first["id"] = row.item
            first |= {name: cell for name, cell in row.others.items() if name not in self._varying}
            self._db.execute(
                "INSERT INTO cells VALUES (?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET data = excluded.data",
                (*key, orjson.dumps(first)),
            )


@contextmanager
def _progress(path: Path) -> Generator[Callable[[int], None]]:
    """Gives what to call with the line that has been reached."""
    if path.stat().st_size * (4 if path.suffix.lower() in COMPRESSED else 1) < _SLOW:
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True)) as progress:
        task = progress.add_task(f"Loading {escape(plain(path.name))}", total=count_lines(path))
        yield lambda line: progress.update(task, completed=line)
        progress.update(task, total=1, completed=1)
