"""Reading a store, also while a run writes to it. A reader sees one moment throughout."""

import sqlite3
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from . import batches, items, queries, schema, stops, waves
from .records import (
    CALL_COLUMNS,
    FAILED,
    KEY_SIZE,
    REHEARSAL,
    Account,
    Alert,
    Batch,
    Count,
    Share,
    own_calls,
    split_keys,
    sql_list,
)

Row = dict[str, Any]
Item = dict[str, str]

_CALL_FIELDS = CALL_COLUMNS.split(", ")


class Stored(NamedTuple):
    """A conversation as the store has it."""

    item: Item
    lineage: int
    status: str
    row: Row
    calls: bytes
    """The keys of its calls, in order."""
    asked: list[str | None] | None
    """For each call, the second model that it went to. None if all went to the respondent."""


class Answered(NamedTuple):
    """A conversation of any version of the study, with the keys of the respondent's calls."""

    model: str
    variant: dict[str, Any]
    item_id: str
    calls: list[bytes]


class CallGroup(NamedTuple):
    """Calls behind some rows that are alike in where they came from."""

    model: str
    """Its name in the study as it now stands."""
    reported: str
    upstream: str | None
    simulated: bool
    settings: str | None
    version: str
    """Of hustings."""
    first: float
    last: float
    number: int


class Reader:
    """Arms are named by fingerprint. Only outcomes of one list of items are ever shown."""

    def __init__(
        self,
        db: sqlite3.Connection,
        earlier: Sequence[str] = (),
        wave: str | None = None,
        whole: bool = False,
    ) -> None:
        """With a `wave`, it reads only that, for the items of its record.

        `earlier` are waves that began elsewhere, before the store's own.
        """
        self._db, self._wave = db, wave
        record = None if wave is None else self.records[wave]
        self._items = waves.items_of(db, record, whole) if record else queries.CURRENT
        self._arms: dict[bytes, int] = dict(db.execute("SELECT fingerprint, id FROM arms"))
        self._tallies: dict[Share, dict[int, list[Count]]] = {}
        self._sizes: dict[Share, int] = {}
        self._only: list[int] | None = None
        self._tables = count()
        self.lineages = queries.lineages(db)
        self.waves = list(dict.fromkeys([*earlier, *queries.waves(db)]))
        (columns,) = db.execute("SELECT columns FROM items_file").fetchone()
        self.columns: list[str] = record.columns if record else orjson.loads(columns)

    @cached_property
    def records(self) -> dict[str, waves.Record]:
        return waves.records(self._db)

    @cached_property
    def stops(self) -> dict[bytes, stops.Stop]:
        return stops.read(self._db)

    def part(self, arms: Collection[bytes], places: Sequence[int] | None) -> "Reader":
        """As if the study had only these arms, and the items at `places` from 0."""
        part = copy(self)
        part._only = [self._arms[arm] for arm in arms if arm in self._arms]
        part._tallies, part._sizes = {}, {}
        if places is not None and len(places) < self.size(Share()):
            part._items = f"part_{next(self._tables)}"
            stops.select(self._db, part._items, self._items, places)
            vars(part).pop("_few_items", None)
        return part

    def as_in(self, wave: str, *, whole: bool = False) -> "Reader":
        """The same store at the same moment, with the items of a wave's record.

        `whole` leaves out those of which format 2 kept only the id.
        """
        return Reader(self._db, self.waves, wave, whole)

    def arms_in(self, wave: str) -> list[tuple[str, Any, bytes]]:
        return waves.arms_of(self._db, wave, self.records[wave])

    def input_file(self, digest: str) -> bytes | None:
        return waves.input_file(self._db, digest)

    def item_ids(self, other: "Reader", shared: bool) -> Iterator[str]:
        """Of the items that `other` has too, word for word, or else of those that it has not."""
        query = (
            f"SELECT json_extract(data, '$.id') FROM {self._items} "
            f"WHERE (item IN (SELECT item FROM {other._items})) = ?"
        )
        return (id for (id,) in self._db.execute(query, (shared,)))

    def answered(
        self, wave: str, since: float, models: Collection[str], most: int
    ) -> tuple[int, list[Answered]]:
        """How many conversations these models have had in a wave, and an even sample of them.

        Each counts once, in its latest version, and only in arms that a run has had `since`.
        """
        rows = self._db.execute(
            f"""WITH latest AS (
                SELECT model, variant, item_id, o.rowid AS n, max(o.run)
                FROM arms a CROSS JOIN outcomes o ON o.arm = a.id JOIN items i ON i.id = o.item
                WHERE a.wave = ? AND model IN (SELECT value FROM json_each(?))
                    AND coalesce((SELECT started FROM runs WHERE id = a.run) >= ?, true)
                    AND o.status != '{FAILED}' AND length(o.calls)
                GROUP BY 1, 2, 3
            ), some AS (
                SELECT *, count(*) OVER () AS total FROM latest
                ORDER BY n * 2654435761 % 4294967296 LIMIT ?
            )
            SELECT total, model, variant, item_id, calls, asked
            FROM some JOIN outcomes ON outcomes.rowid = n""",
            (wave, orjson.dumps([*models]).decode(), since, most),
        ).fetchall()
        return rows[0][0] if rows else 0, [
            Answered(model, orjson.loads(variant), id, own_calls(calls, orjson.loads(asked or "0")))
            for _, model, variant, id, calls, asked in rows
        ]

    def successors(self, wave: str, ids: Collection[str]) -> dict[str, tuple[int, int, Item]]:
        """The position, spread and cells of the item with each id, or of one that only has another.

        For that, the id must have been in the wave's record.
        """
        id, rest = "json_extract(data, '$.id')", "json_remove(data, '$.id')"
        among = "IN (SELECT value FROM json_each(?))"

        def current(by: str, wanted: Collection[str]) -> dict[str, tuple[int, int, Item]]:
            query = f"SELECT {by}, position, spread, data FROM {self._items} WHERE {by} {among}"
            rows = self._db.execute(query, (orjson.dumps([*wanted]).decode(),))
            return {key: (at, spread, orjson.loads(data)) for key, at, spread, data in rows}

        found = current(id, ids)
        if (missing := [*{*ids} - found.keys()]) and wave in self.records:
            query = f"SELECT {rest}, {id} FROM {self.as_in(wave)._items} WHERE {id} {among}"
            before: dict[str, str] = dict(
                self._db.execute(query, (orjson.dumps(missing).decode(),))
            )
            found |= {before[cells]: item for cells, item in current(rest, before).items()}
        return found

    def size(self, share: Share) -> int:
        if share not in self._sizes:
            self._sizes[share] = queries.size(self._db, share, self._items)
        return self._sizes[share]

    def counts(self, arm: bytes, share: Share) -> list[Count]:
        share = share._replace(only=None) if share.only else share
        if share not in self._tallies:
            self._tallies[share] = queries.tally(
                self._db, share, self._items, self._wave, self._only
            )
        return self._tallies[share].get(self._arms.get(arm, 0), [])

    def items(self, step: int = 1) -> Iterator[Item]:
        query = f"SELECT data FROM {self._items} WHERE (position - 1) % ? = 0 ORDER BY position"
        return (orjson.loads(data) for (data,) in self._db.execute(query, (step,)))

    def item_at(self, position: int) -> Item:
        if self._few_items is not None:
            return self._few_items[position - 1]
        query = f"SELECT data FROM {self._items} WHERE position = ?"
        return orjson.loads(self._db.execute(query, (position,)).fetchone()[0])

    @cached_property
    def _few_items(self) -> list[Item] | None:
        # A questionnaire meets thousands of arms, so its items are worth parsing only once.
        length = f"SELECT total(length(data)) FROM {self._items}"
        few = self.size(Share()) <= 1000 and self._db.execute(length).fetchone()[0] < 8 << 20
        return list(self.items()) if few else None

    def outcomes(
        self, arm: bytes, lineages: Collection[int], text: bool, item: str | None = None
    ) -> Iterator[Stored]:
        """In item order, or only that of one `item` (its id or name).

        Without `text`, the long replies in a row are None.
        """
        few = self._few_items
        named = "json_extract(l.data, '$.id'), json_extract(l.data, '$.name')"
        for data, lineage, status, row, refs, calls, asked in self._db.execute(
            f"""SELECT l.{"data" if few is None else "position"},
                o.basis, o.status, o.row, o.refs, o.calls, o.asked
            {self._rows_of(":arm", lineages)}
                AND (:item IS NULL OR :item COLLATE NOCASE IN ({named}))
            ORDER BY l.position""",
            {"arm": self._arms.get(arm), "item": item},
        ):
            values: Row = orjson.loads(row)
            for column, (index, part) in orjson.loads(refs).items() if refs and text else ():
                query = (
                    f"SELECT {'text' if part == 'text' else 'reasoning'} FROM calls WHERE key = ?"
                )
                key = calls[index * KEY_SIZE : (index + 1) * KEY_SIZE]
                (values[column],) = self._db.execute(query, (key,)).fetchone() or (None,)
            cells: dict[str, str] = orjson.loads(data) if few is None else few[int(data) - 1]
            yield Stored(cells, lineage, status, values, calls, asked and orjson.loads(asked))

    def rows(self, arm: bytes, lineages: Collection[int]) -> tuple[list[int], list[Row]]:
        """The places of the items with an outcome, from 0, and their rows without long replies.

        Parsing an arm as one text is three times as fast as `outcomes`.
        """
        places, rows = self._db.execute(
            f"SELECT group_concat(l.position - 1), group_concat(o.row) "
            f"{self._rows_of('?', lineages)}",
            (self._arms.get(arm),),
        ).fetchone()
        return (orjson.loads(f"[{places}]"), orjson.loads(f"[{rows}]")) if rows else ([], [])

    def call(self, key: bytes) -> dict[str, Any] | None:
        """A call by the names of its columns, with its JSON parsed. None if it was deleted."""
        query = f"SELECT {CALL_COLUMNS} FROM calls WHERE key = ?"
        if (values := self._db.execute(query, (key,)).fetchone()) is None:
            return None
        call = dict(zip(_CALL_FIELDS, values, strict=True))
        as_json = ("masses", "settings", "request", "sources")
        return call | {name: orjson.loads(call[name] or "null") for name in as_json}

    def sources(self, calls: bytes) -> list[dict[str, Any]]:
        """The queries and citations of each of these calls that could search."""
        query = "SELECT sources FROM calls WHERE key = ? AND sources IS NOT NULL"
        found = (row for key in split_keys(calls) for row in self._db.execute(query, (key,)))
        return [orjson.loads(sources) for (sources,) in found]

    def receipts(self, calls: bytes) -> list[tuple[float, str, str | None, str]]:
        """The time, served model, upstream and finish reason of each of these calls."""
        query = "SELECT received, reported, upstream, finish FROM calls WHERE key = ?"
        return [row for key in split_keys(calls) for row in self._db.execute(query, (key,))]

    def call_groups(self, arms: Sequence[bytes], lineages: Collection[int]) -> list[CallGroup]:
        """Where the calls behind these arms' rows came from."""
        groups = self._behind(
            arms,
            lineages,
            "coalesce(json_extract(o.asked, '$[' || n.key || ']'), a.model), c.reported, "
            "c.upstream, c.simulated, c.settings, (SELECT version FROM runs WHERE id = c.run), "
            "min(c.received), max(c.received), count(*)",
            "GROUP BY 1, 2, 3, 5, c.run",
        )
        return [*map(CallGroup._make, groups)]

    def simulated(self, arms: Sequence[bytes], lineages: Collection[int]) -> bool:
        """Whether any of `call_groups` is, found without reading every call where that can be."""
        ever = "SELECT 1 FROM ledger WHERE instr(reported, '\"simulated/')"
        return bool(
            self._db.execute(ever).fetchone()
            and self._behind(arms, lineages, "1", "AND c.simulated LIMIT 1")
        )

    def _behind(
        self, arms: Sequence[bytes], lineages: Collection[int], columns: str, rest: str
    ) -> list[Any]:
        ids = orjson.dumps([self._arms[arm] for arm in arms if arm in self._arms]).decode()
        # `json_each` counts the keys: it gets a list with a 0 for each.
        zeros = (
            f"'[' || rtrim(replace(hex(zeroblob(length(o.calls) / {KEY_SIZE})), '00', '0,'), ',')"
        )
        return self._db.execute(
            f"""SELECT {columns}
            FROM json_each(?) wanted CROSS JOIN arms a ON a.id = wanted.value
            CROSS JOIN {self._items} l CROSS JOIN outcomes o ON o.arm = a.id AND o.item = l.item
            CROSS JOIN json_each({zeros} || ']') n
            CROSS JOIN calls c ON c.key = substr(o.calls, n.key * {KEY_SIZE} + 1, {KEY_SIZE})
            WHERE +o.basis IN ({sql_list(lineages)}) {rest}""",
            (ids,),
        ).fetchall()

    def failures(self, arm: bytes, lineages: Collection[int]) -> list[tuple[Any, Any, int, Any]]:
        """Each cause of failure: any second model at fault, the cause, a count and a message."""
        return self._db.execute(
            f"""SELECT json_extract(row, '$.failed_model'), json_extract(row, '$.error'), count(*),
                max(json_extract(row, '$.message'))
            FROM outcomes WHERE arm = ? AND basis IN ({sql_list(lineages)}) AND status = '{FAILED}'
                AND +item IN (SELECT item FROM {self._items}) GROUP BY 1, 2""",
            (self._arms.get(arm),),
        ).fetchall()

    def redone(self, wave: str) -> list[tuple[str, str, int]]:
        """How many of a wave's replies were set aside, by model and by the flags that chose them.

        A run of any wave may have fetched a batch, so batched replies count in every wave.
        """
        return self._db.execute(
            f"""SELECT model, filter, count(*) FROM set_aside
            WHERE (seconds IS NULL OR run NOT IN (SELECT id FROM runs WHERE wave != ?))
                AND redone > undone AND filter != '{REHEARSAL}'
            GROUP BY 1, 2 ORDER BY min(redone)""",
            (wave,),
        ).fetchall()

    def studies(self) -> list[dict[str, Any]]:
        """The study file as each run had it, oldest first, each version once."""
        query = "SELECT study FROM runs GROUP BY study ORDER BY min(started)"
        return [orjson.loads(text) for (text,) in self._db.execute(query)]

    def variants(self) -> list[tuple[str, dict[str, Any]]]:
        """The model and variant of every arm that has an outcome, in any version of the study."""
        query = (
            "SELECT model, variant FROM arms WHERE EXISTS (SELECT 1 FROM outcomes WHERE arm = id)"
        )
        return [(model, orjson.loads(variant)) for model, variant in self._db.execute(query)]

    def timings(self, model: str, most: int) -> list[tuple[float, float]]:
        """When each of the model's latest live calls was sent and answered, in order of sending."""
        latest = (
            "SELECT received - seconds, received FROM calls "
            "WHERE model = ? AND seconds IS NOT NULL ORDER BY rowid DESC LIMIT ?"
        )
        return sorted(self._db.execute(latest, (model, most)))

    def accounts(self) -> dict[str, Account]:
        return queries.accounts(self._db)

    def alerts(self, wave: str) -> list[tuple[str, Alert]]:
        return queries.alerts(self._db, wave)

    def batches(self) -> list[Batch]:
        return batches.outstanding(self._db)

    def _rows_of(self, arm: str, lineages: Collection[int]) -> str:
        return (
            f"FROM {self._items} l CROSS JOIN outcomes o ON o.arm = {arm} AND o.item = l.item "
            f"WHERE +o.basis IN ({sql_list(lineages)})"
        )


@contextmanager
def read_store(path: Path, current: items.Items, earlier: Sequence[str] = ()) -> Generator[Reader]:
    """Read the store at `path` as it bears on these items. A missing one reads as empty."""
    try:
        with closing(schema.open_for_reading(path)) as db:
            db.execute("BEGIN")
            items.overlay(db, current)
            yield Reader(db, earlier)
    except sqlite3.Error as error:
        raise schema.explain(path, error) from None
