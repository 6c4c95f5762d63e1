"""A copy of a store to pass on: the rows of each wave, and the calls behind them.

SQLite leaves deleted text in a file's free pages, so the copy is written afresh at the end.
"""

import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson

from . import items, schema, waves
from .records import FAILED, Lineage, domains_only, lineage_row, split_keys

_CALLS = ("calls", "set_aside")
_LEFT_OUT = '[{"role": "user", "content": "[left out]"}]'
_EVERY_ITEM = "(SELECT item, data FROM current_items UNION SELECT item, data FROM past_items)"


class Withholding(NamedTuple):
    """With this, no prompt and no item is kept."""

    reply: Callable[[str, Mapping[str, str]], str]
    """Takes the withheld text out of a reply about an item."""
    text: Callable[[str], str]
    """The same for any other text, or JSON."""
    code: Callable[[str], str]
    """What stands for an item's id. Items are known by their fingerprints."""


class Changes(NamedTuple):
    arms: Mapping[bytes, bytes]
    """The arms to keep, each with its fingerprint under the study that goes with the copy."""
    models: Mapping[str, str]
    """The same for the digests of second models."""
    records: Mapping[str, waves.Record]
    """Those of the waves that had another study than the one that goes with the copy."""
    study: Callable[[str], str]
    """Applied to each run's record of the study, which is JSON."""
    clean: Callable[[str], str]
    """Applied to what servers and errors said."""
    hide: Callable[[str], str]
    """Applied to prompts, replies and rows."""
    withhold: Withholding | None = None


def compact(source: Path, target: Path, current: items.Items, changes: Changes) -> None:
    """`source` is only read, and may be in use by a run."""
    draft = target.with_name(f"{target.name}.new")
    try:
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            with closing(schema.open_for_reading(source)) as original:
                original.backup(db)
            db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN")
            items.save(db, current)
            _prune(db, changes)
            _rewrite(db, changes)
            if changes.withhold:
                _withhold(db, changes.withhold)
            db.execute("COMMIT")
            db.execute("VACUUM INTO ?", (str(target),))
    except sqlite3.Error as error:
        raise schema.explain(target, error) from None
    finally:
        draft.unlink(missing_ok=True)


def _prune(db: sqlite3.Connection, changes: Changes) -> None:
    db.execute("CREATE TEMP TABLE renamed (old BLOB PRIMARY KEY, new BLOB)")
    db.executemany("INSERT INTO renamed VALUES (?, ?)", changes.arms.items())
    db.execute("DELETE FROM arms WHERE fingerprint NOT IN (SELECT old FROM renamed)")
    db.execute("UPDATE arms SET fingerprint = (SELECT new FROM renamed WHERE old = fingerprint)")
    db.execute("DELETE FROM waves")
    db.executemany(
        "INSERT INTO waves VALUES (?, ?, CAST(? AS TEXT), ?, CAST(? AS TEXT), CAST(? AS TEXT))",
        (
            (name, at, orjson.dumps(study), signature, orjson.dumps(columns), orjson.dumps(digests))
            for name, (at, study, signature, columns, digests) in changes.records.items()
        ),
    )
    waves.prune(db)
    db.execute("UPDATE terms SET terms = '{}'")
    db.execute("DELETE FROM set_aside_rows")
    db.execute(f"DELETE FROM items WHERE id NOT IN (SELECT item FROM {_EVERY_ITEM})")
    db.execute(
        "DELETE FROM outcomes "
        "WHERE arm NOT IN (SELECT id FROM arms) OR item NOT IN (SELECT id FROM items)"
    )
    db.execute("CREATE TEMP TABLE used (key BLOB PRIMARY KEY) WITHOUT ROWID")
    keys = (
        (k,) for (calls,) in db.execute("SELECT calls FROM outcomes") for k in split_keys(calls)
    )
    db.executemany("INSERT OR IGNORE INTO used VALUES (?)", keys)
    db.execute("DELETE FROM calls WHERE key NOT IN (SELECT key FROM used)")
    db.execute("DELETE FROM queue")
    db.execute("DELETE FROM batches")
    for key, text in db.execute("SELECT id, basis FROM bases").fetchall():
        old = Lineage.parse(text)
        models = tuple((name, changes.models.get(mark, mark)) for name, mark in old.models)
        if models != old.models:
            new, json = lineage_row(old._replace(models=models))
            db.execute("INSERT OR IGNORE INTO bases VALUES (?, CAST(? AS TEXT))", (new, json))
            db.execute("UPDATE outcomes SET basis = ? WHERE basis = ?", (new, key))
            db.execute("DELETE FROM bases WHERE id = ?", (key,))


def _apply(
    db: sqlite3.Connection,
    change: Callable[[str], str],
    table: str,
    *columns: str,
    where: str = "1",
) -> None:
    def changed(text: str | bytes | None) -> str | bytes | None:
        return text and change(_text(text))

    db.create_function("changed", 1, changed)
    for column in columns:
        differs = f"changed({column}) != CAST({column} AS TEXT)"
        db.execute(f"UPDATE {table} SET {column} = changed({column}) WHERE {where} AND {differs}")


def _rewrite(db: sqlite3.Connection, changes: Changes) -> None:
    apply = partial(_apply, db)
    apply(changes.study, "runs", "study")
    db.execute("UPDATE ledger SET stopped = NULL, learned = NULL, alerts = '[]'")
    apply(changes.clean, "ledger", "reported")
    apply(changes.clean, "outcomes", "row", where=f"status = '{FAILED}'")
    apply(changes.clean, "set_aside", "filter")
    apply(changes.hide, "outcomes", "row")
    for table in _CALLS:
        apply(changes.clean, table, "reported", "detail", "upstream", "settings")
        apply(changes.hide, table, "text", "reasoning", "request", "sources")


def _withhold(db: sqlite3.Connection, withhold: Withholding) -> None:
    def take_out(text: str | bytes, item: str) -> str:
        return withhold.reply(_text(text), orjson.loads(item))

    def in_row(row: str | bytes, item: str) -> str:
        values = orjson.loads(row).items()
        return orjson.dumps(
            {k: take_out(v, item) if type(v) is str else v for k, v in values}
        ).decode()

    db.create_function("take_out", 2, take_out)
    db.create_function("in_row", 2, in_row)
    rows = db.execute(f"SELECT o.calls, l.data FROM outcomes o JOIN {_EVERY_ITEM} l USING (item)")
    db.executemany(
        "UPDATE calls SET text = take_out(text, :item), reasoning = take_out(reasoning, :item) "
        "WHERE key = :key",
        ({"item": item, "key": key} for calls, item in rows for key in split_keys(calls)),
    )
    db.execute(
        f"UPDATE outcomes SET row = in_row(row, l.data) FROM {_EVERY_ITEM} l "
        "WHERE l.item = outcomes.item"
    )
    db.execute("UPDATE set_aside SET text = '', reasoning = ''")
    for table in _CALLS:
        blank = "json_set(CAST(request AS TEXT), '$.messages', json(?))"
        db.execute(f"UPDATE {table} SET request = {blank}", (_LEFT_OUT,))
        _apply(db, _domains_only, table, "sources")
    items.archive(db)
    db.execute("DELETE FROM current_items")
    db.execute("DELETE FROM inputs")
    db.execute("UPDATE items_file SET signature = x''")
    _apply(db, withhold.code, "items", "item_id")
    db.execute(
        """UPDATE past_items SET lost = 1, data = (
            SELECT json_group_object(key, iif(key IN ('id', 'name'), item_id, ''))
            FROM json_each(data), items WHERE items.id = item
        )"""
    )
    columns = db.execute(
        "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
        "WHERE t.type = 'table' AND c.type = 'TEXT'"
    )
    for table, column in columns.fetchall():
        _apply(db, withhold.text, table, column)


def _domains_only(sources: str) -> str:
    return orjson.dumps(domains_only(orjson.loads(sources))).decode()


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
