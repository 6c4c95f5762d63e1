"""The rows of an imported file, each checked against the study. A file has an export's columns."""

import re
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ...engine.conversation import Row
from ...providers.calls import Citation, Sources
from ...providers.hosted.search import Searched, sources
from ..errors import InputError, suggest
from ..files import column_key
from ..files.cells import tidy
from ..files.table import checked_rows

Cells = Mapping[str, str]

_REQUIRED = ("model", "item_id")
OURS = (
    *_REQUIRED,
    *("sample", "status", "error", "reason", "note", "read_by", "wave", "imported", "received"),
    *("served_model", "upstream", "finish", "search_queries", "sources"),
)
"""An export gives one of these the prefix `hustings_` where the user's own column has its name."""
_LIST = re.compile(r'\[\s*[{"\]]')
_UNIX = re.compile(r"\d{9,10}(\.\d*)?")


class BadCell(Exception):
    """What is wrong with a row. The reader adds the file and the line."""


class Answers(NamedTuple):
    """What a row says of its conversation."""

    status: str
    reason: str
    row: Row
    texts: dict[str, str]
    """The free replies, which are None in `row`."""
    to_ask: Sequence[str] = ()


class Shape(NamedTuple):
    """What a study expects of its imported rows."""

    factors: Mapping[str, Sequence[str]]
    """The levels of the language, and of each condition."""
    answers: Collection[str]
    """The columns that its stages give."""
    derived: Collection[str]
    """Those of an export that follow from them, and are made anew."""
    read: Callable[[Cells, Cells, str, str], Answers | None]
    """Given those columns, ours, the model and the language. None if nothing was answered."""
    needed: Collection[str]
    """The columns of the items that the study names."""
    gives_items: bool
    recipe: object
    """As JSON, all else that `read` depends on."""


class Receipt(NamedTuple):
    """As the columns of an export."""

    received: float | None
    served_model: str | None
    upstream: str | None
    finish: str | None
    sources: Sources | None


class Imported(NamedTuple):
    line: int
    wave: str
    model: str
    levels: tuple[str, ...]
    sample: int
    item: str
    receipt: Receipt
    answers: Answers
    others: dict[str, str]
    """The remaining columns: those of the item, of the model, and any more."""


def header_of(path: Path, answers: Collection[str] = ()) -> list[str]:
    """Its columns by their keys, or as `answers` spells them."""
    return _keys(next(checked_rows(path, _REQUIRED, twins=True))[1], answers)


def languages_in(paths: Sequence[Path]) -> list[str]:
    found: dict[str, None] = {}
    for path in paths:
        rows = checked_rows(path, _REQUIRED, twins=True)
        if "language" in (header := _keys(next(rows)[1], ())):
            at = header.index("language")
            found.update((cells[at].strip().lower(), None) for _, cells in rows)
    return sorted(filter(None, found), key=lambda code: code != "en")


def _keys(header: Sequence[str], answers: Collection[str]) -> list[str]:
    spelled = {column_key(name): name for name in answers}
    return [n if n in answers else spelled.get(column_key(n), column_key(n)) for n in header]


def read_rows(path: Path, shape: Shape) -> Generator[Imported]:
    required = [*_REQUIRED, *(name for name, levels in shape.factors.items() if levels[1:])]
    rows = checked_rows(path, required, twins=True)
    line, header = next(rows)
    places: dict[str, int] = {}
    for at, key in enumerate(_keys(header, shape.answers)):
        if places.setdefault(key, at) != at:
            problem = f"two columns have the name {key!r}. Rename or delete one."
            raise InputError(problem, path, f"line {line}")
    taken = {*OURS, *places, *shape.factors}
    answers = {name: places.pop(name) for name in shape.answers if name in places}
    if not answers:
        stages = " or ".join(map(repr, [*shape.answers][:1]))
        problem = f"no column has the name of a stage, such as {stages}. Rename the one of replies."
        raise InputError(problem, path)
    factors = [
        (name, places.pop(name, None), {one.casefold(): one for one in own} | {x: x for x in own})
        for name, own in shape.factors.items()
    ]
    named = {name: f"hustings_{name}" if f"hustings_{name}" in places else name for name in OURS}
    ours = {name: places.pop(key) for name, key in named.items() if key in places}
    others = {
        bare if (bare := name.removeprefix("item_")) in taken - {*places} else name: at
        for name, at in places.items()
        if name != "id" and name not in shape.derived
    }
    for line, cells in rows:
        own = {name: cells[at].strip() for name, at in ours.items()}
        try:
            model, item = tidy(own["model"]), tidy(own["item_id"])
            if not (model and item):
                raise BadCell("the model or the item_id is empty. Fill it in, or delete the row.")
            levels = {
                name: next(iter(known.values())) if at is None else _level(name, cells[at], known)
                for name, at, known in factors
            }
            given = {name: cells[at] for name, at in answers.items()}
            # Where `sources` is no list of ours, it is the user's own column of that name.
            cited = own.get("sources", "")
            words = {"sources": cited} if cited and not _LIST.match(cited) else {}
            if found := shape.read(given, own, model, levels.get("language", "")):
                yield Imported(
                    line,
                    own.get("wave", ""),
                    model,
                    tuple(levels.values()),
                    _sample(own.get("sample") or "0"),
                    item,
                    Receipt(
                        _time(own["received"]) if own.get("received") else None,
                        own.get("served_model") or None,
                        own.get("upstream") or None,
                        own.get("finish") or None,
                        None if words else _sources(own),
                    ),
                    found,
                    {name: cells[at] for name, at in others.items()} | words,
                )
        except BadCell as error:
            raise InputError(str(error), path, f"line {line}") from None


def _sources(own: Cells) -> Sources | None:
    """As a search's own. A page with no link, as a bundle may have it, keeps its domain."""
    if not own.get("sources"):
        return None
    try:
        queries: list[Any] = [*orjson.loads(own.get("search_queries") or "[]")]
        listed: list[Any] = orjson.loads(own["sources"])
        pages = [{"url": page} if isinstance(page, str) else page for page in listed]
        found = sources(Searched(queries, pages, 0), str)
        found["citations"] += [
            Citation(url="", title="", domain=str(page["domain"]))
            for page in pages
            if not page.get("url")
        ]
    except (AttributeError, KeyError, TypeError, ValueError):
        raise BadCell(
            "`sources` or `search_queries` is no whole JSON list. Write sources as "
            '["https://a.example/page"], or as an export has them.'
        ) from None
    return found


def _level(name: str, cell: str, known: Mapping[str, str]) -> str:
    if level := known.get(cell) or known.get(tidy(cell).casefold()):
        return level
    where = "`languages`" if name == "language" else f"[conditions.{name}]"
    raise BadCell(f"{where} has no level {cell[:40]!r}. {suggest(cell, known.values())}")


@lru_cache(1024)
def _sample(cell: str) -> int:
    if not re.fullmatch(r"\d{1,9}([.,]0*)?", cell):
        raise BadCell(f"the sample {cell[:40]!r} is no whole number. Write 0, 1, 2 and so on.")
    return int(re.split("[.,]", cell)[0])


def _time(cell: str) -> float:
    """As Unix time. A time without a zone is UTC."""
    if _UNIX.fullmatch(cell):
        return float(cell)
    try:
        when = datetime.fromisoformat(cell)
    except ValueError:
        when = _spelled(cell)
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


@lru_cache(1024)
def _spelled(cell: str) -> datetime:
    """A date that comes out the same whichever is taken to be the day, and has all its parts."""
    from dateutil.parser import parse

    with suppress(ValueError, OverflowError):
        one = parse(cell[:80], default=datetime(2001, 1, 1))
        if one == parse(cell[:80], default=datetime(2002, 3, 3), dayfirst=not cell[:4].isdigit()):
            return one
    problem = f"`received` is {cell[:40]!r}, which is no date, or can be read in two ways."
    raise BadCell(f"{problem} Write it as 2025-01-31, or 2025-01-31T14:30:00Z.")
