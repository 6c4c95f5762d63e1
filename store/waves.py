"""Each wave's record: the study, items and input files with which it last ran."""

import os
import shutil
import sqlite3
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import orjson


class Record(NamedTuple):
    started: float
    study: dict[str, Any]
    signature: bytes
    columns: list[str]
    digests: dict[str, dict[str, str]]
    """Empty for a wave that last ran in format 1 or 2."""


def records(db: sqlite3.Connection) -> dict[str, Record]:
    return {
        name: Record(at, orjson.loads(study), signature, orjson.loads(columns), orjson.loads(its))
        for name, at, study, signature, columns, its in db.execute("SELECT * FROM waves")
    }


def save(
    db: sqlite3.Connection,
    run: int,
    digests: Mapping[str, Mapping[str, str]],
    inputs: Mapping[str, Path],
) -> None:
    """Make a run's study, and the current items, the record of its wave. `inputs` are by digest."""
    db.execute(
        "INSERT OR REPLACE INTO waves SELECT wave, started, study, signature, columns, "
        "CAST(? AS TEXT) FROM runs, items_file WHERE id = ?",
        (orjson.dumps(digests), run),
    )
    for digest in inputs.keys() - {each for (each,) in db.execute("SELECT digest FROM inputs")}:
        with inputs[digest].open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            row = db.execute("INSERT INTO inputs VALUES (?, zeroblob(?))", (digest, size)).lastrowid
            with db.blobopen("inputs", "content", row or 0) as blob:
                shutil.copyfileobj(file, blob)
    prune(db)


def prune(db: sqlite3.Connection) -> None:
    """Drop the items and files that no record names."""
    db.execute(
        "DELETE FROM main.past_items WHERE signature NOT IN (SELECT signature FROM main.waves)"
    )
    db.execute(
        "DELETE FROM main.inputs WHERE digest NOT IN "
        "(SELECT value FROM main.waves, json_each(digests, '$.files'))"
    )


def items_of(db: sqlite3.Connection, record: Record, whole: bool) -> str:
    """SQL for a table like `current_items`, with the wave's, or only its `whole` ones."""
    rows = f"FROM past_items p WHERE signature = x'{record.signature.hex()}'"
    (lost,) = db.execute(f"SELECT max(lost) {rows}").fetchone()
    if not lost:
        return "main.current_items" if lost is None else f"(SELECT * {rows})"
    # What is lost of an item may be there again today, as in a bundle that left the items out.
    today = "(SELECT data FROM current_items c WHERE lost AND c.item = p.item)"
    return (
        "(SELECT row_number() OVER (ORDER BY position) AS position, item, spread, "
        f"coalesce({today}, data) AS data {rows} AND NOT ({whole} AND lost AND {today} IS NULL))"
    )


def input_file(db: sqlite3.Connection, digest: str) -> bytes | None:
    found = db.execute("SELECT content FROM inputs WHERE digest = ?", (digest,)).fetchone()
    return found and found[0]


def arms_of(db: sqlite3.Connection, wave: str, record: Record) -> list[tuple[str, Any, bytes]]:
    """The model, variant and fingerprint of each arm with rows that the wave's last run had.

    Format 2 cannot always tell. Of two arms that may be meant, the later is listed last.
    """
    return [
        (model, orjson.loads(variant), fingerprint)
        for model, variant, fingerprint in db.execute(
            """SELECT model, variant, fingerprint FROM arms a LEFT JOIN runs r ON r.id = a.run
            WHERE a.wave = ? AND coalesce(r.started >= ?, true)
                AND EXISTS (SELECT 1 FROM outcomes WHERE arm = a.id)
            ORDER BY r.started, a.id""",
            (wave, record.started),
        )
    ]


def save_terms(db: sqlite3.Connection, run: int, terms: Mapping[str, object]) -> None:
    db.execute("REPLACE INTO terms VALUES (?, CAST(? AS TEXT))", (run, orjson.dumps(terms)))
