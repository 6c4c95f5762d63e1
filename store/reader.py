"""Reading a store, also while a run writes to it. A reader sees one moment throughout."""

import sqlite3
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from . import batches, listing, queries, schema
from .records import FAILED, REPLY_COLUMNS, Account, Batch, Share, StoredReply
from .schema import KEY_SIZE

Row = dict[str, Any]
Item = dict[str, str]


class StoredCall(NamedTuple):
    request: dict[str, Any]
    reply: StoredReply
    seconds: float | None
    cost: float | None


class Run(NamedTuple):
    version: str
    shard: str | None
    started: float
    ended: float | None


class Reader:
    """Arms are named by fingerprint. Only outcomes of the listed items are ever shown."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._arms: dict[bytes, int] = dict(db.execute("SELECT fingerprint, id FROM arms"))
        self._tallies: dict[Share, dict[int, dict[str, int]]] = {}
        self._sizes: dict[Share, int] = {}
        self.columns: list[str] = orjson.loads(
            db.execute("SELECT columns FROM listed").fetchone()[0]
        )

    def size(self, share: Share) -> int:
        if share not in self._sizes:
            self._sizes[share] = queries.size(self._db, share)
        return self._sizes[share]

    def counts(self, arm: bytes, share: Share) -> dict[str, int]:
        if share not in self._tallies:
            self._tallies[share] = queries.tally(self._db, share)
        return self._tallies[share].get(self._arms.get(arm, 0), {})

    def items(self, step: int = 1) -> Iterator[Item]:
        query = "SELECT data FROM listing WHERE (position - 1) % ? = 0 ORDER BY position"
        return (orjson.loads(data) for (data,) in self._db.execute(query, (step,)))

    @cached_property
    def _few_items(self) -> list[Item] | None:
        # A questionnaire meets thousands of arms, so its items are worth parsing only once.
        return list(self.items()) if self.size(Share()) <= 1000 else None

    def outcomes(
        self, arm: bytes, judge: bytes | None, text: bool
    ) -> Iterator[tuple[Item, str, Row, Row | None]]:
        """In item order: the item, status and row, and the finished row of the `judge` arm."""
        db, few = self._db, self._few_items
        judge_id = self._arms.get(judge or b"")
        query = f"""SELECT l.{"data" if few is None else "position"}, o.status, o.row,
                {"o.refs, o.calls" if text else "NULL, NULL"},
                {"j.row, j.refs, j.calls" if judge_id else "NULL, NULL, NULL"}
            FROM listing l CROSS JOIN outcomes o ON o.arm = ? AND o.item = l.item
            LEFT JOIN outcomes j ON j.arm = ? AND j.item = l.item AND j.status != '{FAILED}'
            ORDER BY l.position"""
        for item, status, row, refs, calls, verdict, its_refs, its_calls in db.execute(
            query, (self._arms.get(arm), judge_id)
        ):
            yield (
                orjson.loads(item) if few is None else few[item - 1],
                status,
                queries.whole_row(db, row, refs, calls) if refs else orjson.loads(row),
                verdict and queries.whole_row(db, verdict, its_refs if text else None, its_calls),
            )

    def rows(self, arm: bytes) -> tuple[list[int], list[Row]]:
        """The places of the items with an outcome, from 0, and their rows without long replies.

        Parsing an arm as one text is three times as fast as `outcomes`.
        """
        places, rows = self._db.execute(
            """SELECT group_concat(l.position - 1), group_concat(o.row)
            FROM listing l CROSS JOIN outcomes o ON o.arm = ? AND o.item = l.item""",
            (self._arms.get(arm),),
        ).fetchone()
        return (orjson.loads(f"[{places}]"), orjson.loads(f"[{rows}]")) if rows else ([], [])

    def transcripts(
        self, arm: bytes, item: str | None, status: str | None
    ) -> Iterator[tuple[Item, str, Row, list[StoredCall]]]:
        """Outcomes with their calls; only those of one `item` (id or name) or `status` if given."""
        for data, found, row, refs, calls in self._db.execute(
            """SELECT l.data, o.status, o.row, o.refs, o.calls
            FROM listing l CROSS JOIN outcomes o ON o.arm = :arm AND o.item = l.item
            WHERE (:status IS NULL OR o.status = :status) AND (:item IS NULL OR :item COLLATE NOCASE
                IN (json_extract(l.data, '$.id'), json_extract(l.data, '$.name')))
            ORDER BY l.position""",
            {"arm": self._arms.get(arm), "item": item, "status": status},
        ):
            keys = (calls[at : at + KEY_SIZE] for at in range(0, len(calls), KEY_SIZE))
            values = queries.whole_row(self._db, row, refs, calls)
            yield orjson.loads(data), found, values, [self._call(key) for key in keys]

    def _call(self, key: bytes) -> StoredCall:
        query = f"SELECT request, seconds, cost, {REPLY_COLUMNS} FROM calls WHERE key = ?"
        request, seconds, cost, *reply = self._db.execute(query, (key,)).fetchone()
        return StoredCall(orjson.loads(request), StoredReply(*reply), seconds, cost)

    def failures(self, arm: bytes) -> list[tuple[str, int, str]]:
        """Each cause of failure in an arm, with how often it struck and one of its messages."""
        return self._db.execute(
            f"""SELECT json_extract(row, '$.error'), count(*), max(json_extract(row, '$.message'))
            FROM outcomes WHERE arm = ? AND status = '{FAILED}'
                AND +item IN (SELECT item FROM listing) GROUP BY 1""",
            (self._arms.get(arm),),
        ).fetchall()

    def accounts(self) -> dict[str, Account]:
        return queries.accounts(self._db)

    def batches(self) -> list[Batch]:
        return batches.outstanding(self._db)

    def runs(self) -> list[Run]:
        query = "SELECT version, shard, started, ended FROM runs ORDER BY started"
        return [Run(*row) for row in self._db.execute(query)]


@contextmanager
def read_store(path: Path, items: listing.Items) -> Generator[Reader]:
    """Read the store at `path` as it bears on `items`. A missing store reads as an empty one."""
    try:
        with closing(schema.open_for_reading(path)) as db:
            db.execute("BEGIN")
            listing.overlay(db, items)
            yield Reader(db)
    except sqlite3.Error as error:
        raise schema.explain(path, error) from None
