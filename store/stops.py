"""Where a run stopped an arm early, and the order in which it asks the items to that end."""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson


class Stop(NamedTuple):
    rule: str
    """A digest of what decided it."""
    unasked: int


def save(db: sqlite3.Connection, stops: Mapping[bytes, Stop | None]) -> None:
    """By the arms' fingerprints."""
    db.executemany(
        "UPDATE arms SET stop = CAST(? AS TEXT) WHERE fingerprint = ?",
        ((stop and orjson.dumps([*stop]), mark) for mark, stop in stops.items()),
    )


def read(db: sqlite3.Connection) -> dict[bytes, Stop]:
    rows = db.execute("SELECT fingerprint, stop FROM arms WHERE stop NOT NULL")
    return {mark: Stop(*orjson.loads(stop)) for mark, stop in rows}


def select(db: sqlite3.Connection, name: str, items: str, places: Iterable[int]) -> None:
    """Make a temporary table of the `items` at these places from 0, in that order."""
    db.execute(f"CREATE TEMP TABLE {name} (position INTEGER PRIMARY KEY, item, spread, data)")
    db.execute(
        f"INSERT INTO temp.{name} SELECT key + 1, item, spread, data "
        f"FROM json_each(?) CROSS JOIN {items} WHERE position = value + 1",
        (orjson.dumps([*places]).decode(),),
    )


def ask_in_order(db: sqlite3.Connection, places: Iterable[int]) -> None:
    """For this connection alone: the store keeps the file's order, and so do exports."""
    select(db, "current_items", "main.current_items", places)
