"""Joining stores. Everything is matched by content, so a merge can be repeated safely."""

import sqlite3
from collections.abc import Collection, Generator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from . import listing, schema
from .records import FAILED, REPLY_COLUMNS
from .schema import KEY_SIZE, StoreError

_COPY = f"""
INSERT INTO main.runs SELECT NULL, uid, version, study, shard, started, ended FROM other.runs
    WHERE true ON CONFLICT (uid) DO UPDATE SET ended = coalesce(excluded.ended, ended);
CREATE TEMP TABLE run_ids (theirs INTEGER PRIMARY KEY, ours);
INSERT INTO run_ids SELECT o.id, m.id FROM other.runs o JOIN main.runs m USING (uid);

-- Of two copies of one run's ledger, the later has counted more calls.
INSERT OR REPLACE INTO main.ledger
    SELECT r.ours, o.model, o.calls, o.input_tokens, o.output_tokens, o.cost, o.unconfirmed,
        o.seconds, o.rpm, o.tpm, o.reported, o.stopped
    FROM other.ledger o JOIN run_ids r ON r.theirs = o.run
    LEFT JOIN main.ledger m ON m.run = r.ours AND m.model = o.model
    WHERE m.calls IS NULL OR o.calls >= m.calls;

INSERT OR IGNORE INTO main.calls
    SELECT key, r.ours, model, received, seconds, cost, {REPLY_COLUMNS}, request
    FROM other.calls CROSS JOIN run_ids r ON r.theirs = run;
INSERT OR IGNORE INTO main.arms SELECT NULL, fingerprint, model, variant, NULL FROM other.arms;
INSERT OR IGNORE INTO main.items SELECT NULL, fingerprint, item_id FROM other.items;

-- Where both stores drew a reply for one key, ours stays. An outcome that quotes theirs is left
-- out, and replays.
INSERT INTO main.outcomes
    SELECT ma.id, mi.id, r.ours, o.status, o.calls, o.refs, o.row FROM other.outcomes o
    CROSS JOIN other.arms oa ON oa.id = o.arm
    CROSS JOIN main.arms ma ON ma.fingerprint = oa.fingerprint
    CROSS JOIN other.items oi ON oi.id = o.item
    CROSS JOIN main.items mi ON mi.fingerprint = oi.fingerprint
    CROSS JOIN run_ids r ON r.theirs = o.run
    WHERE NOT EXISTS (
        SELECT 1 FROM json_each(o.refs) ref
        CROSS JOIN other.calls theirs ON theirs.key =
            substr(o.calls, json_extract(ref.value, '$[0]') * {KEY_SIZE} + 1, {KEY_SIZE})
        CROSS JOIN main.calls ours ON ours.key = theirs.key
        WHERE ours.text != theirs.text OR ours.reasoning != theirs.reasoning
    )
    ON CONFLICT (arm, item) DO UPDATE SET run = excluded.run, status = excluded.status,
        calls = excluded.calls, refs = excluded.refs, row = excluded.row
    WHERE status = '{FAILED}' AND excluded.status != '{FAILED}';
DROP TABLE run_ids;
"""

# What a store's last run worked on: a study may have grown since, but not changed.
_ARMS = "SELECT fingerprint FROM other.arms WHERE run = (SELECT max(run) FROM other.arms)"
_STRANGE_ITEMS = """
SELECT count(*) FROM other.listing ol JOIN other.items oi ON oi.id = ol.item WHERE NOT EXISTS (
    SELECT 1 FROM main.items mi JOIN main.listing ml ON ml.item = mi.id
    WHERE mi.fingerprint = oi.fingerprint)
"""


def merge(
    target: Path,
    sources: Sequence[Path],
    items: listing.Items,
    arms: Collection[bytes],
    *,
    wal: bool = True,
) -> None:
    """Copy all that `sources` hold into `target`, if every one is of the study described."""
    schema.exists(target)
    held = schema.lock(target)
    try:
        with closing(schema.open_for_writing(target, wal)) as db:
            with db:
                db.execute("BEGIN")
                listing.save(db, items)
            for source in sources:
                with _attached(db, source):
                    _check(db, source, arms)
            for source in sources:
                absorb(db, source)
    except sqlite3.Error as error:
        raise schema.explain(target, error) from None
    finally:
        held.release()


def absorb(db: sqlite3.Connection, source: Path) -> None:
    """Copy the runs, calls and outcomes of `source` that `db` lacks, in one transaction."""
    db.commit()  # SQLite attaches only between transactions.
    with _attached(db, source), db:
        db.executescript(f"BEGIN; {_COPY}")


@contextmanager
def _attached(db: sqlite3.Connection, source: Path) -> Generator[None]:
    if not schema.exists(source):
        raise StoreError(f"{source}: there is no store there. Check the path.")
    schema.open_for_reading(source).close()  # Brings an older format up to date.
    db.execute("ATTACH ? AS other", (str(source),))
    try:
        yield
    finally:
        db.execute("DETACH other")


def _check(db: sqlite3.Connection, source: Path, arms: Collection[bytes]) -> None:
    differs = None
    if any(mark not in arms for (mark,) in db.execute(_ARMS).fetchall()):
        differs = "models, prompts or settings"
    elif db.execute(_STRANGE_ITEMS).fetchall()[0][0]:
        differs = "items"
    if differs:
        raise StoreError(
            f"{source} belongs to another study: its {differs} are not in this one. "
            "Nothing was merged. Use the study file that it was run with."
        )
    if db.execute("SELECT count(*) FROM other.batches").fetchall()[0][0]:
        raise StoreError(
            f"{source} still waits for a provider's batch. Nothing was merged. "
            "Run that shard again to collect the batch, so that it is not paid for twice."
        )
