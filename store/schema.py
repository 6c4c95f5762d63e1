"""Creating, recognising and upgrading a store.

The format's version is the number of scripts in `migrations/`, which are only ever added to. A
file that is no store, or a store from a newer version, is refused before anything writes to it.
"""

import logging
import os
import shutil
import sqlite3
import time
from collections.abc import Generator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from urllib.parse import quote

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)

MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))

Upgrade = Literal["in place", "copy", "no"]
"""What a reader does with a store of an older format."""

_APPLICATION_ID = int.from_bytes(b"HUST")
# Replies are a few KB. With larger pages one often fills a page alone, and each random insert
# into the index of keys rewrites more.
_PAGE_SIZE = 2048


class StoreError(Exception):
    """The store cannot be opened or written. The message names it and gives the remedy."""


def exists(path: Path) -> bool:
    """Whether there is a store at `path`. Raises if something else is there."""
    if not path.exists() or (path.is_file() and path.stat().st_size == 0):
        return False
    # Only SQLite may open the file: closing a descriptor of our own would drop the locks that
    # this process holds on it. As immutable, it gets no side files and no recovery.
    with (
        suppress(sqlite3.DatabaseError),
        closing(sqlite3.connect(_uri(path, "immutable=1"), uri=True)) as db,
    ):
        db.execute("PRAGMA writable_schema = ON")  # Accepts a header that is ahead of the file.
        if db.execute("PRAGMA application_id").fetchone() == (_APPLICATION_ID,):
            _version(db, path)
            return True
    raise StoreError(
        f"{path} is not a hustings store or cannot be read, and was left as it is. "
        'Move it away, or name another file with `store = "..."` in the study.'
    )


@contextmanager
def _locked(path: Path) -> Generator[None]:
    """Take the right to write. The system releases it when the process ends, however it ends."""
    held = FileLock(f"{path.resolve()}.lock", thread_local=False)
    try:
        held.acquire(timeout=0)
    except OSError as error:
        if not isinstance(error, Timeout):
            raise StoreError(f"{path}: {error.strerror}. {_CHECK_FOLDER}") from None
        raise StoreError(
            f"{path} is in use by another run. Wait for that one or stop it; "
            "`hustings status` and `hustings export` work beside it."
        ) from None
    try:
        yield
    finally:
        held.release()


def in_use(path: Path) -> bool:
    """Whether a run holds the store. The wait is for others who are only asking the same."""
    lock = Path(f"{path.resolve()}.lock")
    try:
        if lock.exists():
            FileLock(lock, thread_local=False).acquire(timeout=0.5).lock.release()
    except OSError as error:
        return isinstance(error, Timeout)
    return False


@contextmanager
def writing(path: Path, wal: bool) -> Generator[sqlite3.Connection]:
    """Hold the store for writing, creating or upgrading it."""
    exists(path)
    with _locked(path):
        try:
            with closing(_open_for_writing(path, wal)) as db:
                yield db
        except sqlite3.Error as error:
            raise explain(path, error) from None


def _open_for_writing(path: Path, wal: bool) -> sqlite3.Connection:
    if not exists(path):
        # Built aside and renamed, so that no crash and no reader meets half a schema.
        draft = path.with_name(f"{path.name}.new")
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft, isolation_level=None)) as db:
            db.execute(f"PRAGMA page_size = {_PAGE_SIZE}")
            db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            _migrate(db, path)
        for side in ("wal", "shm", "journal"):
            path.with_name(f"{path.name}-{side}").unlink(missing_ok=True)
        draft.replace(path)
    # With a rollback journal a commit waits for readers, and an export can take minutes.
    db = sqlite3.connect(_uri(path, "mode=rw"), timeout=3600, uri=True, check_same_thread=False)
    db.isolation_level = None
    try:
        _migrate(db, path)
        _set_journal(db, path, wal)
    except BaseException:
        db.close()
        raise
    return db


class Reading(sqlite3.Connection):
    """A store, open for reading."""

    uri: str
    """By which another connection can attach it, while this one is open."""
    aside: TemporaryDirectory[str] | None = None

    def close(self) -> None:
        super().close()
        if self.aside:
            self.aside.cleanup()


def open_for_reading(path: Path, *, upgrade: Upgrade = "in place") -> Reading:
    """Open the store beside any run. Where there is none yet, this is an empty one.

    A store that cannot be written to, as in an archive, is left exactly as it is.
    """
    if not exists(path):
        db = sqlite3.connect("", isolation_level=None, factory=Reading)
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")  # A copy of it is a store too.
        _migrate(db, path)
        return db
    wal, shm, journal = (Path(f"{path.resolve()}-{side}") for side in ("wal", "shm", "journal"))
    db = None
    if all(os.access(each, os.W_OK) for each in (path, path.resolve().parent)):
        # Not `mode=ro`, which could neither roll back a crashed journal nor tidy its side files.
        db = _reading(path, "mode=rw", upgrade == "in place")
    elif not (journal.exists() or wal.exists() > shm.exists()):
        # Without side files no run is at work, and SQLite would have to make them.
        db = _reading(path, "mode=ro" if wal.exists() else "immutable=1", False)
    if db and (upgrade == "no" or _version(db, path) == len(MIGRATIONS)):
        return db
    # Recovering from a crash and upgrading both write, so they get a copy.
    aside = TemporaryDirectory(prefix="hustings-")
    copy = Path(aside.name, path.resolve().name)
    if db:
        with closing(db), closing(sqlite3.connect(copy)) as target:
            db.backup(target)
    else:
        for each in filter(Path.exists, (path.resolve(), wal, journal)):
            shutil.copyfile(each, Path(aside.name, each.name))
    db = _reading(copy, "mode=rw", upgrade != "no")
    db.aside = aside
    return db


def move(path: Path, target: Path) -> None:
    """Rename a store that no run holds, with its log."""
    with _locked(path), _locked(target):
        if not path.exists():
            return  # Another shard's run has just done so.
        try:
            with closing(_reading(path, "mode=rw", False)) as db:
                db.execute("PRAGMA journal_mode = DELETE")  # Folds the write-ahead log in.
        except sqlite3.Error as error:
            raise explain(path, error) from None
        path.replace(target)
    with suppress(OSError):
        path.with_suffix(".log").replace(target.with_suffix(".log"))
    with suppress(OSError):
        Path(f"{path}.lock").unlink()


def _reading(path: Path, options: str, upgrade: bool) -> Reading:
    db = sqlite3.connect(_uri(path, options), uri=True, timeout=60, factory=Reading)
    db.isolation_level, db.uri = None, _uri(path, options)
    try:
        if _version(db, path) < len(MIGRATIONS) and upgrade:
            with _locked(path):
                _migrate(db, path)
    except BaseException:
        db.close()
        raise
    return db


def explain(path: Path, error: sqlite3.Error) -> StoreError:
    """SQLite's error, with what to do about it."""
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_IOERR_SHM", "SQLITE_PROTOCOL")):
        remedy = f"The disk may be full. {_USE_ROLLBACK}"
    elif name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        remedy = "The disk may be full. Free some space and run again: what was stored is safe."
    elif name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        remedy = "Restore it from a copy, or try `.recover` in the sqlite3 shell."
    else:
        remedy = _CHECK_FOLDER
    return StoreError(f"{path}: {error}. {remedy}")


_CHECK_FOLDER = "Check that its folder exists and can be written to."
_USE_ROLLBACK = (
    "SQLite's write-ahead log does not work on NFS or Lustre: there, keep the store on a local "
    'disk, or set `journal = "rollback"` in the study.'
)


def _uri(path: Path, options: str) -> str:
    # `Path.as_uri` would make a Windows share's server the host, which SQLite refuses.
    return f"file:///{quote(path.resolve().as_posix().removeprefix('/'))}?{options}"


def _set_journal(db: sqlite3.Connection, path: Path, wal: bool) -> None:
    (mode,) = db.execute(f"PRAGMA journal_mode = {'WAL' if wal else 'DELETE'}").fetchone()
    if wal and mode != "wal":
        raise StoreError(f"{path}: {_USE_ROLLBACK}")
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA cache_size = -8000")
    db.execute(f"PRAGMA wal_autocheckpoint = {(32 << 20) // _PAGE_SIZE}")
    db.execute(f"PRAGMA journal_size_limit = {64 << 20}")


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    """Each step is one transaction, so a kill leaves the store in the format before it."""
    began = told = time.monotonic()

    def tell() -> None:
        nonlocal told
        if time.monotonic() - told > 5:
            told = time.monotonic()
            log.warning("Upgrading %s: %.0f s so far. It is safe to stop.", path, told - began)

    db.set_progress_handler(tell, 1_000_000)
    for version in range(_version(db, path), len(MIGRATIONS)):
        script = MIGRATIONS[version].read_text(encoding="utf-8")
        db.executescript(f"BEGIN IMMEDIATE;\n{script}\nPRAGMA user_version = {version + 1}; COMMIT")
    db.set_progress_handler(None, 0)


def _version(db: sqlite3.Connection, path: Path) -> int:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} was written by a newer hustings (store format {version}; this one reads up "
            f"to {len(MIGRATIONS)}), and was left as it is. Upgrade hustings."
        )
    return version
