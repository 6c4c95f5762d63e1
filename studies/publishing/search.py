"""The last check of a folder that will be passed on: no file in it holds a key or withheld text.

Files are read as their recipient could read them: unpacked, unescaped, and a store cell by cell.
"""

import html
import io
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import IO, Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from ...analysis.report.packing import from_script
from ...analysis.writing import files_in
from ...providers.secrets import Secrets
from ..errors import InputError
from ..files.parquet import read_parquet
from ..files.text import COMPRESSED
from .quotations import Quotations

_PIECE, _OVERLAP = 1 << 20, 1 << 13
_MARKUP = (".html", ".svg", ".xml", ".atom")


class Leak(NamedTuple):
    name: str
    """The file, relative to the folder."""
    what: str
    """In words that can be printed, so never the key or the text itself."""


def search(
    folder: Path,
    keys: Collection[str],
    withheld: Quotations | None = None,
    names: Iterable[str] | None = None,
) -> Leak | None:
    """The first leak in the folder, or in those of its files that `names` gives."""
    secrets = Secrets(keys)
    for name in files_in(folder) if names is None else names:
        try:
            for text in texts_of(folder / name):
                if secrets.hide(text) != text:
                    return Leak(name, "one of your keys")
                if withheld and withheld.found_in(text):
                    return Leak(name, "text of an input that is left out")
        except (BadZipFile, EOFError, RuntimeError, ValueError, sqlite3.Error, zlib.error) as error:
            problem = f"this cannot be searched for keys ({error}). Move it away."
            raise InputError(problem, folder / name) from None
    return None


def texts_of(path: Path) -> Iterator[str]:
    """All the text in a file, in pieces of bounded size."""
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(b"SQLite format 3\0"):
        yield from _cells(path)
    elif start.startswith(b'hustings.receive("'):
        yield from _pieces(io.BytesIO(from_script(path.read_bytes())), path.name)
    elif start.startswith(b"PAR1"):
        yield from ("\n".join(cells) for _, cells in read_parquet(path, ()))
    elif start.startswith(b"PK\x03\x04"):
        with ZipFile(path) as archive:
            for name in archive.namelist():
                yield from _pieces(archive.open(name), name)
    else:
        opener: Any = COMPRESSED.get(path.suffix.lower(), open)
        yield from _pieces(opener(path, "rb"), path.name)


def _pieces(file: IO[bytes], name: str) -> Iterator[str]:
    with io.TextIOWrapper(file, encoding="utf-8", errors="replace") as text:
        piece = ""
        while more := text.read(_PIECE):
            piece = piece[-_OVERLAP:] + more
            yield html.unescape(piece) if name.lower().endswith(_MARKUP) else piece


def _cells(path: Path) -> Iterator[str]:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as db:
        db.text_factory = bytes
        for (table,) in db.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table'"
        ).fetchall():
            quoted = table.decode().replace('"', '""')
            for row in db.execute(f'SELECT * FROM "{quoted}"'):
                cells = (cell for cell in row if isinstance(cell, bytes))
                yield b"\n".join(cells).decode(errors="replace")
