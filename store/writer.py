"""The one writer of a store.

Writes gather while the last commit is on its way to disk, and go down together in the next, through
aiosqlite. Look-ups of calls ride along. Between commits, `Store.do` runs the plain sqlite3
functions that readers share. Once either fails, every later call raises that `StoreError`.
"""

import asyncio
import sqlite3
import threading
import time
import uuid
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import aiosqlite
import orjson

from . import queries, schema
from .known import PAGE, KnownKeys
from .records import (
    CALL_COLUMNS,
    REPLAY,
    REPLY_COLUMNS,
    Account,
    Count,
    Ending,
    Lineage,
    Share,
    lineage_row,
)
from .schema import StoreError

P = ParamSpec("P")
T = TypeVar("T")
Values = tuple[Any, ...]

# orjson gives bytes, which SQLite can take as text without Python decoding them.
_JSON = "CAST(? AS TEXT)"
_CALL = (
    f"INSERT OR IGNORE INTO calls (key, run, {CALL_COLUMNS}) VALUES {{}}",
    f"(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {_JSON}, ?, ?, ?, {_JSON}, {_JSON})",
)
_LINEAGE = ("INSERT OR IGNORE INTO bases VALUES {}", f"(?, {_JSON})")
_OUTCOME = (
    "INSERT OR REPLACE INTO outcomes "
    "(arm, item, run, basis, status, reason, calls, asked, refs, row) VALUES {}",
    f"(?, ?, ?, ?, ?, ?, ?, {_JSON}, {_JSON}, {_JSON})",
)
_LEDGER = (
    "INSERT OR REPLACE INTO ledger VALUES {}",
    f"(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {_JSON}, ?, {_JSON}, {_JSON})",
)
_ENQUEUE = ("INSERT OR IGNORE INTO queue VALUES {}", f"(?, ?, NULL, ?, {_JSON})")
_DEQUEUE = ("DELETE FROM queue WHERE key IN ({})", "?")
_FIND = (f"SELECT key, {REPLY_COLUMNS} FROM calls WHERE key IN ({{}})", "?")
# As one text, since sqlite3 gives up the interpreter lock for each row.
_KEYS = (
    "SELECT coalesce(group_concat(hex(key), ''), '') "
    "FROM (SELECT key FROM calls WHERE key > ? ORDER BY key LIMIT ?)"
)
_SETTINGS = ("synchronous", "cache_size", "wal_autocheckpoint", "journal_size_limit")
Statement = tuple[str, str]
_MOST_ROWS = 256
_LONG = 128 << 10  # bytes


class _Group:
    def __init__(self) -> None:
        self.writes: dict[Statement, list[Values]] = {
            statement: [] for statement in (_CALL, _LINEAGE, _OUTCOME, _LEDGER, _ENQUEUE, _DEQUEUE)
        }
        self.long = False
        """Whether it has long texts. SQLite copies a statement's values, and keeps the copies."""
        self.committed: list[asyncio.Future[None]] = []
        self.finds: list[tuple[bytes, asyncio.Future[Values | None]]] = []


class Store:
    """A store held for one run. Get one from `open_store`."""

    def __init__(self, path: Path, db: aiosqlite.Connection, for_jobs: sqlite3.Connection) -> None:
        self.path = path
        self.run = 0
        self._db, self._for_jobs = db, for_jobs
        self._turn = asyncio.Lock()
        self._job_running = threading.Lock()  # A job goes on if its task is cancelled.
        self._loop = asyncio.get_running_loop()
        self._tallies: dict[Share, dict[int, list[Count]]] = {}
        self._lineages: dict[Lineage, int] = {}
        self.keys = KnownKeys()
        self._group = _Group()
        self._committing: _Group | None = None
        self._wanted = asyncio.Event()
        self._accounts: dict[str, Account] = {}
        self._ledger: dict[str, Values] = {}
        self.error: StoreError | None = None

    async def do(
        self, job: Callable[Concatenate[sqlite3.Connection, P], T], *args: P.args, **keys: P.kwargs
    ) -> T:
        """Run `job(db, ...)` in a transaction of its own."""

        def transaction(db: sqlite3.Connection) -> T:
            with self._job_running, db:
                db.execute("BEGIN")
                return job(db, *args, **keys)

        async with self._turn:
            if self.error is None:
                try:
                    return await asyncio.to_thread(transaction, self._for_jobs)
                except sqlite3.Error as error:
                    self.error = schema.explain(self.path, error)
        raise self.error

    async def begin(self, version: str, study: object, shard: str | None, wave: str) -> None:
        """Record that a run starts."""
        values = (uuid.uuid4().hex, version, orjson.dumps(study).decode(), shard, time.time(), wave)
        insert = "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, NULL, ?)"
        self.run = await self.do(lambda db: db.execute(insert, values).lastrowid or 0)

    async def register(self, arms: Sequence[tuple[bytes, str, object]], wave: str) -> list[int]:
        """The ids of arms given as (fingerprint, model, variant)."""

        def job(db: sqlite3.Connection) -> list[int]:
            db.executemany(
                f"INSERT INTO arms VALUES (NULL, ?, ?, {_JSON}, ?, ?, NULL) "
                "ON CONFLICT (fingerprint) DO UPDATE SET run = excluded.run",
                ((mark, model, orjson.dumps(how), self.run, wave) for mark, model, how in arms),
            )
            ids = dict(db.execute("SELECT fingerprint, id FROM arms WHERE run = ?", (self.run,)))
            return [ids[mark] for mark, _, _ in arms]

        return await self.do(job)

    async def outdate(self, arms: Sequence[int]) -> None:
        """Hide these arms' rows until they have been made again from the stored calls."""
        update = f"UPDATE outcomes SET basis = {REPLAY} WHERE arm = ?"
        self._tallies.clear()
        await self.do(lambda db: db.executemany(update, zip(arms)).rowcount)

    async def tally(self, share: Share) -> dict[int, list[Count]]:
        """`queries.tally`, which is slow in a large store, so it is kept until a row changes."""
        if share not in self._tallies:
            await self.committed()
            self._tallies[share] = await self.do(queries.tally, share)
        return self._tallies[share]

    def account(self, model: str) -> Account:
        """This run's row of the ledger. Each commit saves it as it then stands."""
        return self._accounts.setdefault(model, Account())

    def find(self, key: bytes) -> asyncio.Future[Values | None]:
        """The `REPLY_COLUMNS` of a call, once all that was added so far is on disk."""
        future: asyncio.Future[Values | None] = self._loop.create_future()
        self._group.finds.append((key, future))
        self._wanted.set()
        return future

    def add_call(self, key: bytes, values: Values, size: int = 0) -> None:
        """`values` are those of `CALL_COLUMNS`, which take about `size` bytes."""
        if size > _LONG:
            self._group.long = True
        self.keys.add(key)
        self._write(_CALL, (key, self.run, *values))

    def add_outcome(self, arm: int, item: int, lineage: Lineage, ending: Ending) -> None:
        if (number := self._lineages.get(lineage)) is None:
            self._write(_LINEAGE, row := lineage_row(lineage))
            number = self._lineages[lineage] = row[0]
        self._tallies.clear()
        self._write(_OUTCOME, (arm, item, self.run, number, *ending))

    def enqueue(self, key: bytes, model: str, hold: float, request: bytes) -> None:
        self._group.long |= len(request) > _LONG
        self._write(_ENQUEUE, (key, model, hold, request))

    def dequeue(self, key: bytes) -> None:
        self._write(_DEQUEUE, (key,))

    def committed(self) -> asyncio.Future[None]:
        """Done when all that was added so far is on disk."""
        future: asyncio.Future[None] = self._loop.create_future()
        self._group.committed.append(future)
        self._wanted.set()
        return future

    def _write(self, statement: Statement, values: Values) -> None:
        self._group.writes[statement].append(values)
        self._wanted.set()

    async def keep_committing(self) -> None:
        """If it is cancelled and called again, it begins with the group that it was at."""
        while True:
            if self._committing is None:
                await self._wanted.wait()
            async with self._turn:
                group = self._committing = self._committing or self._close_group()
                found: dict[bytes, Values] = {}
                try:
                    if self.error is None:
                        await self._commit(group)
                        found = await self._find([key for key, _ in group.finds])
                except sqlite3.Error as error:
                    self.error = schema.explain(self.path, error)
                except Exception as error:
                    self.error = StoreError(f"{self.path}: cannot store a value: {error}")
            self._committing = None
            for future in group.committed:
                self._resolve(future, None)
            for key, finding in group.finds:
                self._resolve(finding, found.get(key))

    async def finish(self) -> None:
        """Commit what is left, and record that the run has ended."""
        try:
            with suppress(StoreError):
                await self.committed()
                ended = "UPDATE runs SET ended = ? WHERE id = ?"
                await self.do(lambda db: db.execute(ended, (time.time(), self.run)).rowcount)
        finally:
            with self._job_running:  # Its connection is about to be closed.
                pass

    def _close_group(self) -> _Group:
        self._wanted.clear()
        group, self._group = self._group, _Group()
        group.writes[_LEDGER] = self._changed_accounts()
        return group

    async def _commit(self, group: _Group) -> None:
        """The first write begins the transaction. To make any of them twice changes nothing."""
        if not any(group.writes.values()):
            return
        try:
            await self._execute(group.writes, 1 if group.long else _MOST_ROWS)
            await self._db.commit()
        except Exception:
            await self._db.rollback()
            raise

    async def _find(self, keys: list[bytes]) -> dict[bytes, Values]:
        rows = await self._execute({_FIND: [(key,) for key in keys]}, _MOST_ROWS)
        found = {row[0]: row[1:] for row in rows}
        # The filter is filled from the first miss on, so a run that only replays never pays for it.
        if not self.keys.whole and (self.keys.loaded_to or any(key not in found for key in keys)):
            [(page,)] = await self._db.execute_fetchall(_KEYS, (self.keys.loaded_to, PAGE))
            self.keys.load(bytes.fromhex(page))
            self._wanted.set()
        return found

    async def _execute(self, work: Mapping[Statement, list[Values]], most: int) -> list[Any]:
        """aiosqlite keeps the order. Awaited in turn, each statement would wait for a busy loop."""
        parts = (part for each, rows in work.items() for part in _in_parts(each, rows, most))
        results = await asyncio.gather(*(self._db.execute_fetchall(*part) for part in parts))
        return [*chain.from_iterable(results)]

    def _resolve(self, future: asyncio.Future[T], value: T) -> None:
        if future.done():
            return
        if self.error is None:
            future.set_result(value)
        else:
            future.set_exception(StoreError(*self.error.args))

    def _changed_accounts(self) -> list[Values]:
        changed: list[Values] = []
        for model, a in self._accounts.items():
            used = (a.calls, a.input_tokens, a.output_tokens, a.cost, max(a.unconfirmed, 0.0))
            names = orjson.dumps(sorted(a.reported))
            known = (a.stopped, orjson.dumps(a.learned), orjson.dumps(a.alerts))
            row = (self.run, model, *used, a.seconds, a.rpm, a.tpm, names, *known)
            if row != self._ledger.get(model):
                self._ledger[model] = row
                changed.append(row)
        return changed


@asynccontextmanager
async def open_store(path: Path, *, wal: bool = True) -> AsyncGenerator[Store]:
    """Hold the store at `path`, creating it if need be. On any exit, commits and lets go."""
    with schema.writing(path, wal) as for_jobs:
        # With a rollback journal a commit waits for readers, and an export can take minutes.
        connecting = aiosqlite.connect(path.resolve(), timeout=3600, isolation_level="IMMEDIATE")
        async with connecting as db:
            for name in _SETTINGS:
                (value,) = for_jobs.execute(f"PRAGMA {name}").fetchone()
                await db.execute_fetchall(f"PRAGMA {name} = {value}")
            store = Store(path, db, for_jobs)
            committer = asyncio.create_task(store.keep_committing())
            try:
                yield store
            finally:
                try:
                    if committer.done() or committer.cancelling():  # as when a loop shuts down
                        await asyncio.wait([committer])
                        committer = asyncio.create_task(store.keep_committing())
                    await store.finish()
                finally:
                    committer.cancel()


def _in_parts(statement: Statement, rows: list[Values], most: int) -> Iterator[tuple[str, Values]]:
    # Many rows to a statement: `executemany` would give up the interpreter lock for each row
    # and wait to get it back. Sizes are powers of two, so the statements stay in the cache.
    start = 0
    while left := len(rows) - start:
        count = min(1 << (left.bit_length() - 1), most)
        yield _sql(statement, count), tuple(chain.from_iterable(rows[start : start + count]))
        start += count


@cache
def _sql(statement: Statement, count: int) -> str:
    template, row = statement
    return template.format(", ".join([row] * count))
