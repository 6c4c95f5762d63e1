"""A user's table of domains, with each one's kind and score."""

import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ..errors import InputError
from .cells import number, tidy
from .header import column_key
from .table import read_table

MOST_KINDS = 20
_DOMAIN = ("domain", "site", "url")
_HOST = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_UNRATED = ("", "-", "na", "n/a", "#n/a", "nan", "null")


class Rating(NamedTuple):
    kind: str | None
    score: float | None


def host_of(address: str) -> str:
    """A link's or a domain's host, in one spelling and without "www.". Empty if it has none."""
    try:
        host = urlsplit(address if "://" in address else f"//{address}").hostname or ""
        host = host.lstrip("*").strip(".").encode("idna").decode().removeprefix("www.")
    except ValueError:
        return ""
    return host if _HOST.fullmatch(host) else ""


def entry_for(host: str, table: Mapping[str, Rating]) -> str | None:
    """The host itself, or else the nearest domain above it that the table has."""
    labels = host.split(".")
    above = (".".join(labels[at:]) for at in range(len(labels)))
    return next((domain for domain in above if domain in table), None)


def _spelled(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", cell).lower().split())


def read_domains(path: Path, kind: str | None, score: str | None) -> dict[str, Rating]:
    """By host. A column that is not named is `kind` or `score`, and one of the two is enough."""
    columns = column_key(kind or "kind"), column_key(score or "score")
    table: dict[str, Rating] = {}
    lines: dict[str, int] = {}
    for line, cells in read_table(path, required=[_DOMAIN, columns, *filter(None, (kind, score))]):
        place, typed = f"line {line}", next(tidy(cells[key]) for key in _DOMAIN if key in cells)
        if not (host := host_of(typed)) or "." not in typed:
            problem = f"{typed[:80]!r} is not a domain. Write one such as example.org, or .gov."
            raise InputError(problem, path, place)
        if typed.split("://", 1)[-1].partition("/")[2]:
            problem = f"{typed[:80]!r} is part of a site, and only whole domains are looked up."
            raise InputError(f"{problem} Write {host}, or delete the row.", path, place)
        said, scored = (_spelled(cells.get(key, "")) for key in columns)
        rating = Rating(
            None if said in _UNRATED else said.rstrip("."),
            None if scored in _UNRATED else number(scored, path, place),
        )
        if table.setdefault(host, rating) != rating:
            problem = f"line {lines[host]} rates {host} differently. Keep one of the two."
            raise InputError(problem, path, place)
        lines.setdefault(host, line)
    if (count := len({rating.kind for rating in table.values()} - {None})) > MOST_KINDS:
        problem = f"there are {count:,} kinds of source, and the limit is {MOST_KINDS}. Join some."
        raise InputError(problem, path, columns[0])
    return table
