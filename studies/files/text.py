"""Text files, plain or compressed, a bounded line at a time."""

import bz2
import gzip
from collections.abc import Callable, Generator
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from . import limits

COMPRESSED: dict[str, Callable[..., IO[Any] | gzip.GzipFile]] = {".gz": gzip.open, ".bz2": bz2.open}


def read_lines(path: Path) -> Generator[str]:
    """Lines that end in `\\n` however the file ends them, so its origin changes no prompt."""
    opener: Callable[..., Any] = COMPRESSED.get(path.suffix.lower(), open)
    with opener(path, "rt", encoding="utf-8-sig") as file:
        count = 0
        try:
            while line := file.readline(limits.ROW + 1):
                count += 1
                if len(line) > limits.ROW:
                    raise InputError(
                        f"the line has more than {limits.ROW:,} characters, which is the limit. "
                        "Put each row on a line of its own, and shorten long cells.",
                        path,
                        f"line {count}",
                    )
                yield line
        except UnicodeDecodeError:
            raise InputError(
                'the text is not UTF-8. Save it again as UTF-8: in Excel, as "CSV UTF-8" or xlsx.',
                path,
            ) from None
