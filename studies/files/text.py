"""Text files, plain or compressed, never more than a bounded amount at a time."""

import bz2
import gzip
import zlib
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from . import limits

COMPRESSED: dict[str, Callable[..., IO[Any] | gzip.GzipFile]] = {".gz": gzip.open, ".bz2": bz2.open}


@contextmanager
def _opened(path: Path) -> Generator[IO[str]]:
    opener: Callable[..., Any] = COMPRESSED.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding="utf-8-sig") as file:
        try:
            yield file
        except UnicodeDecodeError:
            raise InputError(
                'the text is not UTF-8. Save it again as UTF-8: in Excel, as "CSV UTF-8" or xlsx.',
                path,
            ) from None


def read_lines(path: Path) -> Generator[str]:
    """Lines that end in `\\n` however the file ends them, so its origin changes no prompt."""
    with _opened(path) as file:
        count = size = 0
        while line := file.readline(limits.ROW + 1):
            count += 1
            if len(line) > limits.ROW:
                raise InputError(
                    f"the line has more than {limits.ROW:,} characters, which is the limit. "
                    "Put each row on a line of its own, and shorten long cells.",
                    path,
                    f"line {count}",
                )
            limits.check_file(size := size + len(line), path)
            yield line


def read_start(path: Path) -> str:
    """Enough to tell what kind of file it is."""
    with _opened(path) as file:
        return file.read(2**16)


def count_lines(path: Path) -> int | None:
    """For a progress bar. None if the file is no text of lines, or cannot be read."""
    if path.suffix.lower() in (".parquet", ".xlsx", ".json"):
        return None
    with suppress(OSError, EOFError, zlib.error), _opened(path) as file:
        return sum(piece.count("\n") for piece in iter(lambda: file.read(2**20), ""))
    return None


def read_text(path: Path, most: int, remedy: str) -> str:
    """A whole file of at most `most` characters."""
    pieces: list[str] = []
    with _opened(path) as file:
        size = 0
        while piece := file.read(2**20):
            if (size := size + len(piece)) > most:
                problem = f"it has more than {most:,} characters, which is the limit."
                raise InputError(f"{problem} {remedy}", path)
            pieces.append(piece)
    return "".join(pieces)
