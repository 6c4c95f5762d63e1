"""The record of calls that wait in a provider's batch queue."""

import json
import secrets
import sqlite3
import time
from collections.abc import Collection

from .records import Batch

GONE = "To give this batch up and pay for its calls again, add --retry-failed."


def outstanding(db: sqlite3.Connection) -> list[Batch]:
    return [Batch(*row) for row in db.execute("SELECT * FROM batches ORDER BY created")]


def create(
    db: sqlite3.Connection, model: str, provider: str, model_id: str, most: int, most_bytes: int
) -> Batch | None:
    """Put waiting calls into a new batch, which is on record before anyone submits it."""
    rows: list[int] = []
    for rowid, length in db.execute(
        "SELECT rowid, length(CAST(request AS BLOB)) FROM queue "
        "WHERE batch IS NULL AND model = ? LIMIT ?",
        (model, most),
    ):
        most_bytes -= length
        if rows and most_bytes < 0:
            break
        rows.append(rowid)
    if not rows:
        return None
    batch = Batch(secrets.token_hex(8), model, provider, model_id, len(rows), time.time(), None)
    db.execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?)", batch)
    db.executemany("UPDATE queue SET batch = ? WHERE rowid = ?", ((batch.token, n) for n in rows))
    return batch


def record_remote(db: sqlite3.Connection, token: str, remote: str) -> None:
    db.execute("UPDATE batches SET remote = ? WHERE token = ?", (remote, token))


def follow_provider(db: sqlite3.Connection, renamed: Collection[Batch]) -> None:
    """Note the names that these batches' providers now have."""
    update = "UPDATE batches SET provider = ? WHERE token = ?"
    db.executemany(update, ((batch.provider, batch.token) for batch in renamed))


def requests(db: sqlite3.Connection, token: str) -> list[tuple[bytes, bytes]]:
    """The key and request of each call in the batch that has no stored reply yet."""
    query = "SELECT key, CAST(request AS BLOB) FROM queue WHERE batch = ? ORDER BY rowid"
    return db.execute(query, (token,)).fetchall()


def close(db: sqlite3.Connection, token: str) -> None:
    """Forget a batch. Conversations ask again for whatever it left unanswered."""
    db.execute("DELETE FROM queue WHERE batch = ?", (token,))
    db.execute("DELETE FROM batches WHERE token = ?", (token,))


def drop_unsubmitted(db: sqlite3.Connection) -> None:
    """Forget calls that an earlier run queued and never sent: the study may have changed since."""
    db.execute("DELETE FROM queue WHERE batch IS NULL")


def hold(db: sqlite3.Connection, token: str) -> float:
    """The most that a batch's calls without a result can cost."""
    return db.execute("SELECT total(hold) FROM queue WHERE batch = ?", (token,)).fetchone()[0]


def holds(db: sqlite3.Connection, but: Collection[str]) -> dict[str, float]:
    """The most that each model's waiting calls can cost, leaving out some batches."""
    query = (
        "SELECT model, total(hold) FROM queue "
        "WHERE coalesce(batch, '') NOT IN (SELECT value FROM json_each(?)) GROUP BY model"
    )
    return dict(db.execute(query, (json.dumps([*but]),)))
