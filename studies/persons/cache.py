"""What has been fetched, committed a reply at a time, so that a stopped fetch can go on."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path

import orjson

from ..errors import InputError

_APPLICATION_ID = 0x68777063
"""Marks the file as this cache, so that a study's store named by mistake is left untouched."""

Entry = dict[str, str]
"""What one source says of one id or title. Empty when it has nothing, which is also an answer."""


class Cache:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        refusal = InputError("this cannot be used as the cache. Name another file.", path)
        if path.is_dir():
            raise refusal
        self._db = sqlite3.connect(path)
        try:
            if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._db.executescript(
                    f"""
                    PRAGMA application_id = {_APPLICATION_ID};
                    CREATE TABLE entries (
                        source TEXT, key TEXT, value BLOB, fetched TEXT DEFAULT CURRENT_DATE,
                        PRIMARY KEY (source, key)
                    );
                    """
                )
            ours = self._db.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION_ID
        except sqlite3.DatabaseError:
            ours = False
        if not ours:
            self._db.close()
            raise refusal

    def close(self) -> None:
        self._db.close()

    def get(self, source: str, keys: Iterable[str]) -> dict[str, Entry]:
        """The entries of those `keys` that have been fetched."""
        query = "SELECT value FROM entries WHERE source = ? AND key = ?"
        rows = ((key, self._db.execute(query, (source, key)).fetchone()) for key in keys)
        return {key: orjson.loads(row[0]) for key, row in rows if row}

    def put(self, source: str, entries: Mapping[str, Entry]) -> None:
        with self._db:
            self._db.executemany(
                "INSERT OR REPLACE INTO entries (source, key, value) VALUES (?, ?, ?)",
                [(source, key, orjson.dumps(entry)) for key, entry in entries.items()],
            )
