"""Items: a table's rows, each with an id that stays the same when other rows come and go."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from hashlib import blake2b
from pathlib import Path

import orjson

from ..errors import InputError
from .cells import tidy
from .header import Required, choices, column_key
from .table import checked_rows

TRANSLATED = re.compile(r"(name|summary)_[a-z]{2,3}(_[a-z0-9]{2,4})?")
"""The columns that hold a name or a summary in one language."""


def read_items(
    path: Path,
    *,
    required: Required = ("name",),
    present: Required = (),
    keep_repeats: bool = False,
) -> Iterator[dict[str, str]]:
    """Stream items with distinct ids: the `id` column, or else the name, or else a digest.

    `required` columns need a value in every row, while `present` ones may have empty cells. Both
    come under their `column_key`, like `id`, `name`, `name_xx`, `summary_xx` and `tags`; other
    columns keep their header. Namesakes get " (2)" and so on. A row that repeats another is an
    error, unless `keep_repeats` numbers it likewise. A repeat in the `id` column always is.
    """
    needed = choices(required)
    known = {"id", "name", "tags"}.union(*needed, *choices(present))
    rows = checked_rows(path, [*required, *present])
    header = next(rows)[1]
    keys = [column_key(name) for name in header]
    columns = [
        key if key in known or TRANSLATED.fullmatch(key) else name
        for key, name in zip(keys, header, strict=True)
    ]
    labels = [key for key in columns if key == "id" or key.partition("_")[0] == "name"]
    if "id" in keys:
        needed.append(("id",))

    with closing(_Ids(path, keep_repeats)) as ids:
        for line, cells in rows:
            item = {"id": ""}
            item.update(zip(columns, cells, strict=True))
            for key in labels:
                item[key] = tidy(item[key])
            for names in needed:
                if not any(map(item.get, names)):
                    problem = f"{' or '.join(map(repr, names))} is empty."
                    raise InputError(
                        f"{problem} Fill it in, or delete the row.", path, f"line {line}"
                    )
            if item["id"]:
                ids.claim(item["id"], line)
            else:
                digest = _digest(keys, cells)
                item["id"] = ids.derive(item.get("name") or digest, digest, line)
            yield item


def _digest(keys: list[str], cells: list[str]) -> str:
    """The same for a row whatever the order of its columns, and whatever empty ones it gains."""
    content = {key: cell for key, cell in zip(keys, cells, strict=True) if cell}
    return blake2b(orjson.dumps(content, option=orjson.OPT_SORT_KEYS), digest_size=8).hexdigest()


class _Ids:
    """The ids given out so far, in a temporary database so that memory stays flat."""

    def __init__(self, path: Path, keep_repeats: bool) -> None:
        self._path = path
        self._keep_repeats = keep_repeats
        # A generator may be advanced from one thread after another, though never from two at once.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            """
            PRAGMA journal_mode = OFF;
            PRAGMA cache_size = -8000;
            CREATE TABLE ids (id TEXT PRIMARY KEY, line, digest, copies DEFAULT 1) WITHOUT ROWID;
            CREATE TABLE namesakes (digest TEXT PRIMARY KEY, line) WITHOUT ROWID;
            """
        )

    def close(self) -> None:
        self._db.close()

    def claim(self, id: str, line: int) -> None:
        if not self._take(id, line, ""):
            (first,) = self._db.execute("SELECT line FROM ids WHERE id = ?", (id,)).fetchone()
            raise InputError(
                f"duplicate id {id[:80]!r}, which line {first} has too. Give each row its own.",
                self._path,
                f"line {line}",
            )

    def derive(self, name: str, digest: str, line: int) -> str:
        if self._take(name, line, digest):
            return name
        db = self._db
        query = "SELECT line, digest, copies FROM ids WHERE id = ?"
        first, its_digest, copies = db.execute(query, (name,)).fetchone()
        if not self._keep_repeats:
            if its_digest != digest:
                db.execute("INSERT OR IGNORE INTO namesakes VALUES (?, ?)", (digest, line))
                query = "SELECT line FROM namesakes WHERE digest = ?"
                (first,) = db.execute(query, (digest,)).fetchone()
            if first != line:
                which = "the row" if name == digest else f"the row of {name[:80]!r}"
                raise InputError(
                    f"{which} is a duplicate of line {first}. Delete one, or add an `id` column "
                    "that tells them apart.",
                    self._path,
                    f"line {line}",
                )
        copies += 1
        while not self._take(f"{name} ({copies})", line, digest):
            copies += 1
        db.execute("UPDATE ids SET copies = ? WHERE id = ?", (copies, name))
        return f"{name} ({copies})"

    def _take(self, id: str, line: int, digest: str) -> bool:
        query = "INSERT OR IGNORE INTO ids (id, line, digest) VALUES (?, ?, ?)"
        return self._db.execute(query, (id, line, digest)).rowcount == 1
