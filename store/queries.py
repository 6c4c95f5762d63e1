"""Questions that both a run and a reader ask of a store."""

import sqlite3
from collections import defaultdict
from typing import Any

import orjson

from .records import FAILED, Account, Case, Share
from .schema import KEY_SIZE

_IN_SHARE = "l.position <= :limit AND l.spread % :modulus = :residue"


def size(db: sqlite3.Connection, share: Share) -> int:
    """How many items are in `share`."""
    if share.modulus == 1:
        (last,) = db.execute("SELECT max(position) FROM listing").fetchone()
        return min(last or 0, share.limit)
    query = f"SELECT count(*) FROM listing l WHERE {_IN_SHARE}"
    return db.execute(query, share._asdict()).fetchone()[0]


def tally(db: sqlite3.Connection, share: Share) -> dict[int, dict[str, int]]:
    """Each arm's outcomes by status, for the listed items in `share`."""
    listed = size(db, Share())
    (known,) = db.execute("SELECT count(*) FROM items").fetchone()
    (unknown,) = db.execute("SELECT count(*) FROM listing WHERE item < 0").fetchone()
    # Where every item that ever had an outcome counts, the index alone has the answer.
    everything = share.modulus == 1 and share.limit >= listed and known == listed - unknown
    where = "" if everything else f"WHERE +item IN (SELECT item FROM listing l WHERE {_IN_SHARE})"
    counts: dict[int, dict[str, int]] = defaultdict(dict)
    query = f"SELECT arm, status, count(*) FROM outcomes {where} GROUP BY arm, status"
    for arm, status, count in db.execute(query, share._asdict()):
        counts[arm][status] = count
    return dict(counts)


def pending(
    db: sqlite3.Connection,
    arm: int,
    source: int | None,
    share: Share,
    after: int,
    retry_before: int,
    count: int,
) -> list[Case]:
    """The next cases with no outcome, or with one that failed in a run before `retry_before`.

    An arm with a `source` waits for that arm's row, and gets it.
    """
    rows = db.execute(
        f"""SELECT l.position, l.item, l.data, o.item IS NOT NULL, s.row, s.refs, s.calls
        FROM listing l
        LEFT JOIN outcomes o ON o.arm = :arm AND o.item = l.item
        LEFT JOIN outcomes s ON s.arm = :source AND s.item = l.item
        WHERE l.position > :after AND {_IN_SHARE}
            AND (o.item IS NULL OR (:retry AND o.status = '{FAILED}' AND o.run != :retry))
            AND (:source IS NULL OR s.status != '{FAILED}')
        ORDER BY l.position LIMIT :count""",
        {"arm": arm, "source": source, "after": after, "retry": retry_before, "count": count}
        | share._asdict(),
    ).fetchall()
    return [
        Case(position, item, data, bool(failed), whole_row(db, row, refs, calls) if row else {})
        for position, item, data, failed, row, refs, calls in rows
    ]


def whole_row(db: sqlite3.Connection, row: str, refs: str | None, calls: bytes) -> dict[str, Any]:
    """An outcome's row, with the replies that it refers to filled in."""
    values: dict[str, Any] = orjson.loads(row)
    for column, (index, part) in orjson.loads(refs).items() if refs else ():
        key = calls[index * KEY_SIZE : (index + 1) * KEY_SIZE]
        field = "text" if part == "text" else "reasoning"
        (values[column],) = db.execute(
            f"SELECT {field} FROM calls WHERE key = ?", (key,)
        ).fetchone()
    return values


def accounts(db: sqlite3.Connection) -> dict[str, Account]:
    """What all runs together used of each model. Limits and `stopped` are the latest known."""
    totals: dict[str, Account] = defaultdict(Account)
    for model, calls, inputs, outputs, cost, held, seconds, rpm, tpm, names, stopped in db.execute(
        "SELECT model, calls, input_tokens, output_tokens, cost, unconfirmed, seconds, rpm, tpm, "
        "reported, stopped FROM ledger JOIN runs ON runs.id = run ORDER BY started"
    ):
        total = totals[model]
        total.calls += calls
        total.input_tokens += inputs
        total.output_tokens += outputs
        if total.calls == calls:
            total.cost = cost  # Runs that got no reply leave the price open.
        elif calls:
            total.cost = None if cost is None or total.cost is None else total.cost + cost
        total.unconfirmed += held
        total.seconds += seconds
        total.rpm, total.tpm = rpm or total.rpm, tpm or total.tpm
        total.reported.update(orjson.loads(names))
        total.stopped = stopped
    return dict(totals)


def spending(db: sqlite3.Connection) -> list[tuple[str | None, str, float, int, int]]:
    """By shard and model: the most that can have been spent, then tokens in and out unpriced."""
    return db.execute(
        "SELECT shard, model, total(cost) + total(unconfirmed), "
        "sum(input_tokens * (cost IS NULL)), sum(output_tokens * (cost IS NULL)) "
        "FROM ledger JOIN runs ON runs.id = run GROUP BY shard, model"
    ).fetchall()
