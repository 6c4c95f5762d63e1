"""Joining stores. Everything is matched by content, so a merge can be repeated safely."""

import sqlite3
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from . import items, redo, schema, waves
from .records import CALL_COLUMNS, FAILED, split_keys
from .schema import StoreError

_RUNS = (
    """INSERT INTO main.runs SELECT NULL, uid, version, study, shard, started, ended, wave
    FROM other.runs WHERE true
    ON CONFLICT (uid) DO UPDATE SET ended = coalesce(excluded.ended, ended)""",
    "CREATE TEMP TABLE run_ids (theirs INTEGER PRIMARY KEY, ours, ended, they_ended)",
    """INSERT INTO run_ids
    SELECT o.id, m.id, m.ended NOT NULL, o.ended NOT NULL
    FROM other.runs o JOIN main.runs m USING (uid)""",
    # Of two copies of one run's ledger, the later has seen the run end, or has counted more.
    """INSERT OR REPLACE INTO main.ledger
    SELECT r.ours, o.model, o.calls, o.input_tokens, o.output_tokens, o.cost, o.unconfirmed,
        o.seconds, o.rpm, o.tpm, o.reported, o.stopped, o.learned, o.alerts
    FROM other.ledger o JOIN run_ids r ON r.theirs = o.run
    LEFT JOIN main.ledger m ON m.run = r.ours AND m.model = o.model
    WHERE m.calls IS NULL OR (r.they_ended, o.calls + o.input_tokens)
        >= (r.ended, m.calls + m.input_tokens)""",
    f"""INSERT INTO main.set_aside (key, run, {CALL_COLUMNS}, redone, filter, undone)
    SELECT key, r.ours, {CALL_COLUMNS}, redone, filter, undone
    FROM other.set_aside CROSS JOIN run_ids r ON r.theirs = run WHERE true
    ON CONFLICT DO UPDATE SET
        redone = max(redone, excluded.redone), undone = max(undone, excluded.undone)""",
    """INSERT OR IGNORE INTO main.terms
    SELECT r.ours, terms FROM other.terms JOIN run_ids r ON r.theirs = run""",
)
# Every call is in its run's ledger, so a store with nothing new in these has no new call.
_NEWS = """
SELECT uid, model, calls, input_tokens, ended FROM other.ledger JOIN other.runs ON id = run
EXCEPT SELECT uid, model, calls, input_tokens, ended FROM main.ledger JOIN main.runs ON id = run
UNION ALL SELECT key, received, 0, 0, 0
FROM other.set_aside o LEFT JOIN main.set_aside m USING (key, received)
WHERE m.key IS NULL OR o.redone > m.redone OR o.undone > m.undone
"""
# Where both stores drew a reply for one key, ours stays.
_CALLS = (
    f"""INSERT OR IGNORE INTO main.calls (key, run, {CALL_COLUMNS})
    SELECT key, r.ours, {CALL_COLUMNS} FROM other.calls CROSS JOIN run_ids r ON r.theirs = run
    WHERE (key, received) NOT IN
        (SELECT key, received FROM main.set_aside WHERE redone > undone)""",
    """INSERT INTO main.arms
    SELECT NULL, fingerprint, model, variant, r.ours, wave, stop
    FROM other.arms LEFT JOIN run_ids r ON r.theirs = run WHERE true
    ON CONFLICT DO UPDATE SET run = excluded.run
    WHERE (SELECT started FROM main.runs WHERE id = excluded.run)
        > coalesce((SELECT started FROM main.runs WHERE id = arms.run), 0)""",
    # Where a model stopped early is known to the store that has asked it more.
    """UPDATE main.arms SET stop = o.stop FROM other.arms o
    WHERE o.fingerprint = arms.fingerprint AND o.stop IS NOT arms.stop
    AND (SELECT count(*) FROM other.outcomes WHERE arm = o.id)
        > (SELECT count(*) FROM main.outcomes WHERE arm = arms.id)""",
    "INSERT OR IGNORE INTO main.items SELECT NULL, fingerprint, item_id FROM other.items",
    "INSERT OR IGNORE INTO main.bases SELECT * FROM other.bases",
)
# Of two records of one wave, the later counts.
_WAVES = (
    """REPLACE INTO main.waves SELECT * FROM other.waves o
    WHERE started > coalesce((SELECT started FROM main.waves WHERE name = o.name), 0)""",
    "INSERT OR IGNORE INTO main.inputs SELECT * FROM other.inputs",
    """INSERT OR IGNORE INTO main.past_items
    SELECT signature, position, mi.id, spread, data, lost FROM (
        SELECT * FROM other.past_items
        UNION ALL SELECT signature, l.*, 0 FROM other.items_file, other.current_items l
    ) CROSS JOIN other.items oi ON oi.id = item CROSS JOIN main.items mi USING (fingerprint)
    WHERE signature IN
        (SELECT signature FROM main.waves EXCEPT SELECT signature FROM main.items_file)""",
)
_NOT_OURS = """
SELECT theirs.key FROM other.calls theirs LEFT JOIN main.calls ours USING (key)
WHERE ours.key IS NULL OR ours.received != theirs.received
    AND (ours.text, ours.reasoning, ours.finish, ours.masses)
        IS NOT (theirs.text, theirs.reasoning, theirs.finish, theirs.masses)
"""
_UNFINISHED = "basis IN (SELECT id FROM main.bases WHERE json_extract(basis, '$.waits') NOT NULL)"
# A row that rests on a reply which is not ours is left out, and replays. Of two rows the later
# wins, unless it would put a failure or a draft in the place of an answer.
_OUTCOMES = f"""
INSERT INTO main.outcomes
    SELECT ma.id, mi.id, r.ours, o.status, o.calls, o.refs, o.row, o.basis, o.reason, o.asked
    FROM other.outcomes o
    CROSS JOIN other.arms oa ON oa.id = o.arm
    CROSS JOIN main.arms ma ON ma.fingerprint = oa.fingerprint
    CROSS JOIN other.items oi ON oi.id = o.item
    CROSS JOIN main.items mi ON mi.fingerprint = oi.fingerprint
    CROSS JOIN run_ids r ON r.theirs = o.run
    WHERE rests_on_ours(o.calls)
    ON CONFLICT (arm, item) DO UPDATE SET
        (run, status, calls, refs, row, basis, reason, asked) = (excluded.run, excluded.status,
        excluded.calls, excluded.refs, excluded.row, excluded.basis, excluded.reason,
        excluded.asked)
    WHERE (
        NOT (excluded.status = '{FAILED}' OR excluded.{_UNFINISHED}),
        (SELECT started FROM main.runs WHERE id = excluded.run)
    ) > (
        NOT (outcomes.status = '{FAILED}' OR outcomes.{_UNFINISHED}),
        (SELECT started FROM main.runs WHERE id = outcomes.run)
    )
"""

# What a store's last run worked on: a study may have grown since, but not changed.
_ARMS = """
SELECT fingerprint, a.wave FROM other.arms a JOIN other.runs r ON (r.id, r.wave) = (a.run, a.wave)
WHERE r.started = (SELECT max(started) FROM other.waves)
"""
_STRANGE_ITEMS = """
SELECT count(*) FROM other.current_items ol JOIN other.items oi ON oi.id = ol.item
WHERE NOT EXISTS (
    SELECT 1 FROM main.items mi JOIN main.current_items ml ON ml.item = mi.id
    WHERE mi.fingerprint = oi.fingerprint)
"""


class AnotherStudy(StoreError):
    """A store's last run was of a study that differs from this one."""


def merge(
    target: Path,
    sources: Sequence[Path],
    current: items.Items,
    arms: Callable[[str], Collection[bytes]],
    *,
    wal: bool = True,
) -> None:
    """Copy all that `sources` hold into `target`, if every one is of the study described.

    `arms` gives the fingerprints of the study's arms in a wave.
    """
    with schema.writing(target, wal) as db, ExitStack() as stack:
        with db:
            db.execute("BEGIN")
            items.save(db, current)
        opened = {source: stack.enter_context(_opened(source, "copy")) for source in sources}
        for source, reading in opened.items():
            with _attached(db, reading):
                if not _taken_over(db):
                    _check(db, source, arms)
        for reading in opened.values():
            with _attached(db, reading):
                _absorb(db)


@contextmanager
def as_if_merged(target: Path, sources: Sequence[Path]) -> Generator[Path]:
    """A store that holds all that these do, for reading. None of them is changed."""
    with TemporaryDirectory(prefix="hustings-") as folder:
        path = Path(folder, target.name)
        with closing(sqlite3.connect(path, isolation_level=None, uri=True)) as db:
            with closing(schema.open_for_reading(target)) as original:
                original.backup(db)
            db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
            for source in sources:
                catch_up(db, source, "copy")
        yield path


def catch_up(db: sqlite3.Connection, source: Path, upgrade: schema.Upgrade = "in place") -> bool:
    """Copy in what is new in `source`. Says whether there was any, which is quick to find out."""
    db.commit()  # SQLite attaches only between transactions.
    with _opened(source, upgrade) as reading, _attached(db, reading):
        if news := db.execute(_NEWS).fetchall():
            _absorb(db)
    return bool(news)


def _absorb(db: sqlite3.Connection) -> None:
    """Copy the runs, calls and outcomes of the attached store, in one transaction."""
    with db:
        db.execute("BEGIN")
        for statement in _RUNS:
            db.execute(statement)
        redo.withdraw(db)
        for statement in (*_CALLS, *_WAVES):
            db.execute(statement)
        waves.prune(db)
        not_ours = {key for (key,) in db.execute(_NOT_OURS)}

        def rests_on_ours(calls: bytes) -> bool:
            return not not_ours or not_ours.isdisjoint(split_keys(calls))

        db.create_function("rests_on_ours", 1, rests_on_ours)
        db.execute(_OUTCOMES)
        db.execute("DROP TABLE run_ids")


@contextmanager
def _opened(source: Path, upgrade: schema.Upgrade) -> Generator[schema.Reading]:
    if not schema.exists(source):
        raise StoreError(f"{source}: there is no store there. Check the path.")
    try:
        reading = schema.open_for_reading(source, upgrade=upgrade)
    except sqlite3.Error as error:
        raise schema.explain(source, error) from None
    with closing(reading):
        yield reading


@contextmanager
def _attached(db: sqlite3.Connection, reading: schema.Reading) -> Generator[None]:
    db.execute("ATTACH ? AS other", (reading.uri,))
    try:
        yield
    finally:
        db.execute("DETACH other")


def _taken_over(db: sqlite3.Connection) -> bool:
    """Whether a run or a merge has already copied all that the attached store holds."""
    strange = "SELECT uid FROM other.runs EXCEPT SELECT uid FROM main.runs"
    return not (db.execute(strange).fetchall() or db.execute(_NEWS).fetchall())


def _check(db: sqlite3.Connection, source: Path, arms: Callable[[str], Collection[bytes]]) -> None:
    differs = None
    if any(mark not in arms(wave) for mark, wave in db.execute(_ARMS).fetchall()):
        differs = "models, prompts or settings"
    elif db.execute(_STRANGE_ITEMS).fetchall()[0][0]:
        differs = "items"
    if differs:
        raise AnotherStudy(
            f"{source} belongs to another study: its {differs} are not in this one. "
            "Nothing was merged. Use the study file that it was run with."
        )
