"""The study's items, kept in SQLite so that memory does not grow with them.

They are read from the user's files only when those change. A reader cannot write to a store that
a run holds, so it keeps changed items in temporary tables, which hide the store's own.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

import orjson

from .records import KEY_SIZE


class Items(NamedTuple):
    signature: bytes
    """Changes whenever `read` or `uses` could give something else."""
    read: Callable[[], Iterable[Mapping[str, str]]]
    uses: Callable[[str], bool]
    """Whether a column is part of an item's fingerprint."""


def save(db: sqlite3.Connection, items: Items) -> None:
    """Make `items` the store's current ones. Those that they replace stay while a wave has them."""
    if _is_current(db, items):
        return
    columns = _read(db, items)
    db.execute(
        "INSERT OR IGNORE INTO items (fingerprint, item_id) "
        "SELECT fingerprint, item_id FROM incoming ORDER BY rowid"
    )
    archive(db)
    db.execute("DELETE FROM current_items")
    db.execute("DELETE FROM items_file")
    _make_current(db, items, columns)


def archive(db: sqlite3.Connection) -> None:
    """Copy the current items to the past ones, if a wave's record names them."""
    db.execute(
        "INSERT OR IGNORE INTO past_items SELECT signature, l.*, 0 "
        "FROM items_file, current_items l WHERE signature IN (SELECT signature FROM waves)"
    )


def overlay(db: sqlite3.Connection, items: Items) -> None:
    """Make `items` the current ones for this connection alone."""
    if _is_current(db, items):
        return
    columns = _read(db, items)
    db.execute(
        "CREATE TEMP TABLE current_items (position INTEGER PRIMARY KEY, item UNIQUE, spread, data)"
    )
    db.execute("CREATE TEMP TABLE items_file (signature, columns)")
    _make_current(db, items, columns)


def _is_current(db: sqlite3.Connection, items: Items) -> bool:
    return db.execute("SELECT signature FROM items_file").fetchone() == (items.signature,)


def _read(db: sqlite3.Connection, items: Items) -> list[str]:
    used: dict[str, bool] = {}

    def rows() -> Iterator[tuple[bytes, str, int, bytes]]:
        for item in items.read():
            for column in item:
                if column not in used:
                    used[column] = column == "id" or items.uses(column)
            # Empty cells are left out, so that a new column changes only the items that fill it.
            read = {column: cell for column, cell in item.items() if cell and used[column]}
            fingerprint = sha256(orjson.dumps(read, option=orjson.OPT_SORT_KEYS)).digest()
            spread = int.from_bytes(sha256(item["id"].encode()).digest()[:4])
            yield fingerprint[:KEY_SIZE], item["id"], spread, orjson.dumps(item)

    db.execute("CREATE TEMP TABLE incoming (fingerprint, item_id, spread, data)")
    db.executemany("INSERT INTO incoming VALUES (?, ?, ?, CAST(? AS TEXT))", rows())
    return list(used)


def _make_current(db: sqlite3.Connection, items: Items, columns: list[str]) -> None:
    # An item that no run has seen gets a negative number, which no outcome has.
    db.execute(
        "INSERT INTO current_items SELECT n.rowid, coalesce(i.id, -n.rowid), n.spread, n.data "
        "FROM incoming n LEFT JOIN items i USING (fingerprint) ORDER BY n.rowid"
    )
    db.execute("DROP TABLE incoming")
    db.execute(
        "INSERT INTO items_file VALUES (?, ?)", (items.signature, orjson.dumps(columns).decode())
    )
