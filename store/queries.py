"""Questions that both a run and a reader ask of a store."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import closing
from typing import Any, NamedTuple

import orjson

from .records import (
    FAILED,
    Account,
    Alert,
    Count,
    Lineage,
    PastCall,
    Pending,
    Share,
    split_keys,
    sql_list,
)

CURRENT = "current_items"
_PAGE_BYTES = 256 << 10
_SAMPLE = 128
_IN_SHARE = "l.position <= :limit AND l.spread % :modulus = :residue"


class Wanted(NamedTuple):
    """Which of an arm's conversations are to be had."""

    lineages: Collection[int]
    """Those with an outcome on one of these."""
    new: bool = False
    """Those with no outcome."""
    retry_before: int = 0
    """Those that failed in another run than this one."""
    unfailed: Collection[int] = ()
    """Those with an outcome of one of these lineages, unless it is a failure."""


def size(db: sqlite3.Connection, share: Share, items: str = CURRENT) -> int:
    """How many items are in `share`."""
    if share.only:
        query = f"SELECT json_extract(data, '$.id') FROM {items} l WHERE {_IN_SHARE}"
        return sum(share.only.has(id) for (id,) in db.execute(query, share._asdict()))
    if share.modulus == 1:
        (last,) = db.execute(f"SELECT max(position) FROM {items}").fetchone()
        return min(last or 0, share.limit)
    query = f"SELECT count(*) FROM {items} l WHERE {_IN_SHARE}"
    return db.execute(query, share._asdict()).fetchone()[0]


def lineages(db: sqlite3.Connection) -> dict[int, Lineage]:
    return {number: Lineage.parse(text) for number, text in db.execute("SELECT * FROM bases")}


def waves(db: sqlite3.Connection) -> list[str]:
    """In the order in which they began. The unnamed one is the empty string."""
    query = "SELECT wave FROM runs GROUP BY wave ORDER BY min(started)"
    return [wave for (wave,) in db.execute(query)]


def tally(
    db: sqlite3.Connection,
    share: Share,
    items: str = CURRENT,
    wave: str | None = None,
    arms: Collection[int] | None = None,
) -> dict[int, list[Count]]:
    """Each arm's outcomes, for the `items` in `share`, of any `wave` and `arms` given."""
    current = size(db, Share(), items)
    (known,) = db.execute("SELECT coalesce(max(id), 0) FROM items").fetchone()
    (unknown,) = db.execute(f"SELECT count(*) FROM {items} WHERE item < 0").fetchone()
    # Where every item that ever had an outcome counts, the index alone has the answer.
    everything = share.modulus == 1 and share.limit >= current and known == current - unknown
    among = "true" if everything else f"+item IN (SELECT item FROM {items} l WHERE {_IN_SHARE})"
    among += "" if wave is None else " AND arm IN (SELECT id FROM arms WHERE wave = :wave)"
    among += "" if arms is None else f" AND arm IN ({sql_list(arms)})"
    columns = "arm, basis, status, reason"
    query = f"SELECT {columns}, count(*) FROM outcomes WHERE {among} GROUP BY {columns}"
    counts: dict[int, list[Count]] = defaultdict(list)
    for arm, *count in db.execute(query, share._asdict() | {"wave": wave}):
        counts[arm].append(Count(*count))
    return dict(counts)


def pending(
    db: sqlite3.Connection, arm: int, wanted: Wanted, share: Share, after: int, count: int
) -> list[Pending]:
    """The next `count` of the `wanted` conversations by position, or fewer if they are long."""
    rows = db.execute(
        f"""SELECT l.position, l.item, l.data, o.status, o.row, o.basis
        FROM current_items l LEFT JOIN outcomes o ON o.arm = :arm AND o.item = l.item
        WHERE l.position > :after AND {_IN_SHARE} AND CASE
            WHEN o.item IS NULL THEN :new
            WHEN o.basis IN ({sql_list(wanted.lineages)}) THEN true
            WHEN o.status = '{FAILED}' THEN :retry AND o.run != :retry
            ELSE o.basis IN ({sql_list(wanted.unfailed)}) END
        ORDER BY l.position LIMIT :count""",
        {"arm": arm, "after": after, "count": -1 if share.only else count}
        | {"new": wanted.new, "retry": wanted.retry_before}
        | share._asdict(),
    )
    page: list[Pending] = []
    left = _PAGE_BYTES
    with closing(rows):
        for row in rows:
            if share.only and not share.only.has(orjson.loads(row[2])["id"]):
                continue
            page.append(Pending._make(row))
            left -= len(row[2]) + len(row[4] or "")
            if left < 0 or len(page) == count:
                break
    return page


def served(db: sqlite3.Connection, arms: Mapping[int, str]) -> dict[str, set[str]]:
    """The versions that answered for each model, in a late row of each of these models' arms."""
    found: dict[str, set[str]] = defaultdict(set)
    for arm, model in arms.items():
        for calls, asked in db.execute(
            "SELECT calls, asked FROM outcomes WHERE arm = ? ORDER BY item DESC LIMIT 3", (arm,)
        ).fetchall():
            for index, key in enumerate(split_keys(calls)):
                name = (asked and orjson.loads(asked)[index]) or model
                query = "SELECT reported FROM calls WHERE key = ? AND reported != ''"
                found[name].update(reported for (reported,) in db.execute(query, (key,)))
    return dict(found)


def accounts(db: sqlite3.Connection) -> dict[str, Account]:
    """What all runs together used of each model. Limits and `stopped` are the latest known."""
    totals: dict[str, Account] = defaultdict(Account)
    for model, calls, inputs, outputs, cost, held, seconds, rpm, tpm, *rest in db.execute(
        "SELECT model, calls, input_tokens, output_tokens, cost, unconfirmed, seconds, rpm, tpm, "
        "reported, stopped, learned FROM ledger JOIN runs ON runs.id = run ORDER BY started"
    ):
        total, (names, stopped, learned) = totals[model], rest
        used_before = total.calls or total.input_tokens
        total.calls += calls
        total.input_tokens += inputs
        total.output_tokens += outputs
        if not used_before:
            total.cost = cost  # Runs that got no reply leave the price open.
        elif calls or inputs:
            total.cost = None if cost is None or total.cost is None else total.cost + cost
        total.unconfirmed += held
        total.seconds += seconds
        total.rpm, total.tpm = rpm or total.rpm, tpm or total.tpm
        total.reported.update(orjson.loads(names))
        total.stopped = stopped
        total.learned = orjson.loads(learned or "null") or total.learned
    return dict(totals)


def alerts(db: sqlite3.Connection, wave: str) -> list[tuple[str, Alert]]:
    """The alerts of a wave's runs with their models, oldest first, less those that were redone."""
    query = "SELECT model, alerts FROM ledger JOIN runs ON id = run WHERE wave = ? ORDER BY started"
    redone = (
        "SELECT 1 FROM set_aside "
        "WHERE model = ? AND received BETWEEN ? AND ? AND text = ? AND redone > undone"
    )
    return [
        (model, alert)
        for model, text in db.execute(query, (wave,)).fetchall()
        for alert in (Alert(**each) for each in orjson.loads(text))
        if alert.kind != "identical"
        or not db.execute(redone, (model, alert.since, alert.until, alert.text)).fetchone()
    ]


def past_calls(db: sqlite3.Connection) -> dict[tuple[str, str], list[PastCall]]:
    """The latest calls and an even sample of the others, by provider and the model's id."""
    (last,) = db.execute("SELECT coalesce(max(rowid), 0) FROM calls").fetchone()
    chosen = {*range(last, 0, -max(last // _SAMPLE, 1)), *range(max(last - _SAMPLE, 0), last)}
    models: dict[int, dict[str, Any]] = {}
    found: dict[tuple[str, str], list[PastCall]] = defaultdict(list)
    for run, name, *sizes in db.execute(
        f"""SELECT run, model, length(CAST(request AS BLOB)),
            length(CAST(text AS BLOB)) + length(CAST(reasoning AS BLOB)), input_tokens,
            output_tokens,
            CASE WHEN json_valid(request) THEN json_extract(request, '$.params.max_tokens') END
        FROM calls WHERE rowid IN ({sql_list(chosen)})"""
    ).fetchall():
        if run not in models:
            record = db.execute("SELECT study FROM runs WHERE id = ?", (run,)).fetchone()
            models[run] = orjson.loads(record[0]).get("models", {}) if record else {}
        if table := models[run].get(name):
            found[table.get("provider"), table.get("id")].append(PastCall(*sizes))
    return dict(found)
