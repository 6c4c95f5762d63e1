"""Setting replies aside, so that they are asked again. They stay in the store, for audits."""

import sqlite3
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import orjson

from .records import CALL_COLUMNS, REHEARSAL, split_keys

_UNDO = "--undo"


class Filter(NamedTuple):
    """Which replies are meant. None matches every one."""

    authors: Collection[tuple[int, str]] | None = None
    """Each a run, and a model's name in that run."""
    since: float | None = None
    until: float | None = None
    containing: str | None = None
    keys: Collection[bytes] | None = None
    wave: tuple[str, Collection[bytes], Collection[bytes]] | None = None
    """A wave's name, the keys behind its rows, and those behind other waves' rows.

    A run of any wave may fetch a batch, so a reply's run counts only where no row rests on it.
    """


class Match(NamedTuple):
    key: bytes
    received: float
    model: str
    cost: float | None
    text: str
    """Its beginning."""


def models_by_run(db: sqlite3.Connection) -> dict[int, dict[str, Any]]:
    """The study's tables of models, as each run had them."""
    query = "SELECT id, json_extract(study, '$.models') FROM runs"
    return {run: orjson.loads(models or "{}") for run, models in db.execute(query)}


def matches(db: sqlite3.Connection, chosen: Filter) -> Iterator[Match]:
    sought = (chosen.containing or "").casefold()
    name, ours, theirs = chosen.wave or (None, (), ())
    runs = {run for (run,) in db.execute("SELECT id FROM runs WHERE wave = ?", (name,))}
    for key, received, run, model, cost, text in db.execute(
        f"""SELECT key, received, run, model, cost, {"text" if sought else "substr(text, 1, 200)"}
        FROM calls WHERE received >= coalesce(?, received) AND received <= coalesce(?, received)""",
        (chosen.since, chosen.until),
    ):
        if (
            (chosen.authors is None or (run, model) in chosen.authors)
            and (chosen.keys is None or key in chosen.keys)
            and (name is None or key in ours or (run in runs and key not in theirs))
            and sought in text.casefold()
        ):
            yield Match(key, received, model, cost, text[:200])


def set_aside(
    db: sqlite3.Connection, calls: Collection[tuple[bytes, float]], why: str, now: float
) -> None:
    """Set aside those of the replies, given by key and time, that this store has."""
    db.executemany(
        f"INSERT INTO set_aside (key, run, {CALL_COLUMNS}, redone, filter) "
        f"SELECT key, run, {CALL_COLUMNS}, ?, ? FROM calls WHERE key = ? AND received = ? "
        "ON CONFLICT DO UPDATE SET (redone, filter) = (excluded.redone, excluded.filter)",
        ((now, why, *call) for call in calls),
    )
    withdraw(db)


def withdraw(db: sqlite3.Connection) -> None:
    """Take what is set aside out of `calls`, with every row that rests on it."""
    both = "FROM main.set_aside CROSS JOIN main.calls USING (key, received) WHERE redone > undone"
    gone: dict[bytes, float] = dict(db.execute(f"SELECT key, redone {both}"))
    if gone:

        def redone_at(calls: bytes) -> float | None:
            return min((gone[key] for key in split_keys(calls) if key in gone), default=None)

        db.create_function("redone_at", 1, redone_at)
        resting = "FROM main.outcomes WHERE redone_at(calls) NOT NULL"
        db.execute(f"INSERT INTO main.set_aside_rows SELECT redone_at(calls), * {resting}")
        db.execute(f"DELETE {resting}")
        db.executemany("DELETE FROM main.calls WHERE key = ?", zip(gone))


def end_rehearsal(db: sqlite3.Connection, authors: Collection[tuple[str, str]], now: float) -> None:
    """Set aside the simulator's replies and dollars. `authors` are runs' uids with model names."""
    whose = "run = (SELECT id FROM runs WHERE uid = ?) AND model = ?"
    db.executemany(f"UPDATE ledger SET cost = 0, unconfirmed = 0 WHERE {whose}", authors)
    query = "SELECT key, received, uid, model FROM calls JOIN runs ON id = run WHERE simulated"
    calls = [(key, at) for key, at, uid, model in db.execute(query) if (uid, model) in authors]
    set_aside(db, calls, REHEARSAL, now)
    db.execute("DELETE FROM set_aside_rows WHERE redone = ?", (now,))


def last_redo(db: sqlite3.Connection) -> tuple[float, str] | None:
    """The time and the flags of the latest that was not undone."""
    return db.execute(
        "SELECT redone, filter FROM set_aside WHERE redone > undone AND filter NOT IN (?, ?) "
        "ORDER BY redone DESC LIMIT 1",
        (_UNDO, REHEARSAL),
    ).fetchone()


def taken_back(db: sqlite3.Connection, redone: float) -> Iterator[Match]:
    """The replies that one redo set aside."""
    query = (
        "SELECT key, received, model, cost, substr(text, 1, 200) FROM set_aside WHERE redone = ?"
    )
    return map(Match._make, db.execute(query, (redone,)))


def undo(db: sqlite3.Connection, redone: float, keys: Collection[bytes], now: float) -> None:
    """Put back the replies of one redo, and their rows. Those that replaced them are set aside."""
    query = "SELECT key, received FROM calls WHERE key = ?"
    set_aside(db, [call for key in keys for call in db.execute(query, (key,))], _UNDO, now)
    db.execute(
        f"INSERT OR IGNORE INTO calls (key, run, {CALL_COLUMNS}) "
        f"SELECT key, run, {CALL_COLUMNS} FROM set_aside WHERE redone = ?",
        (redone,),
    )
    db.execute("UPDATE set_aside SET undone = ? WHERE redone = ?", (now, redone))
    for _, *row in db.execute("SELECT * FROM set_aside_rows WHERE redone = ?", (redone,)):
        if all(db.execute(query, (key,)).fetchone() for key in split_keys(row[4])):
            db.execute(f"REPLACE INTO outcomes VALUES ({', '.join('?' * len(row))})", row)
    db.execute("DELETE FROM set_aside_rows WHERE redone IN (?, ?)", (redone, now))
