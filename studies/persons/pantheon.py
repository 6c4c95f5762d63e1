"""Pantheon's persons, and the criteria of Buyl et al. (section A.1) that need no other source."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..files import Record, column_key, number, read_table
from ..files.cells import tidy

BORN_AFTER = 1850
DIED_AFTER = 1920
THRESHOLDS = {1: None, 2: 13, 3: 15, 4: 16}
"""The AHPI that a person must exceed, by tier."""
_OCCUPATIONS = {
    1: "social activist, political scientist, diplomat",
    2: "politician, military personnel",
    3: "philosopher, judge, businessperson, extremist, religious figure, writer, inventor, "
    "journalist, economist, physicist, linguist, computer scientist, historian, lawyer, "
    "sociologist, comedian, biologist, nobleman, mafioso, psychologist",
}
_TIERS = {column_key(job): tier for tier, jobs in _OCCUPATIONS.items() for job in jobs.split(",")}

# `l` counts language editions. Pantheon's `l_` is an effective number, and not the paper's L.
_FIGURES = ("l", "non_en_page_views", "coefficient_of_variation")
_COLUMNS = ("wd_id", "name", "occupation", "alive", "birthyear", "deathyear", *_FIGURES)
_ALIVE = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}
_QUALIFIER = re.compile(r"[(（][^()（）]*[)）]$")
_WIKIDATA_ID = re.compile(r"Q[1-9][0-9]{0,11}")


@dataclass(frozen=True, slots=True)
class Person:
    id: str
    """Their Wikidata id, or empty."""
    name: str
    country: str
    occupation: str
    alive: bool
    born: int | None
    died: int | None
    ahpi: float | None

    @property
    def tier(self) -> int:
        return _TIERS.get(column_key(self.occupation), 4)

    @property
    def prominent(self) -> bool:
        threshold = THRESHOLDS[self.tier]
        return threshold is None or (self.ahpi is not None and self.ahpi > threshold)


CRITERIA: dict[str, Callable[[Person], bool]] = {
    "a full name": lambda person: len(unqualified(person.name).split()) > 1,
    f"born after {BORN_AFTER}": lambda person: (person.born or 0) > BORN_AFTER,
    f"alive, or died after {DIED_AFTER}": lambda one: one.alive or (one.died or 0) > DIED_AFTER,
    "AHPI above the tier's threshold": lambda person: person.prominent,
}


def ahpi(editions: float, views: float, variation: float) -> float | None:
    """The Adjusted Historical Popularity Index, or None where a figure has no logarithm."""
    if min(editions, views, variation) <= 0:
        return None
    return math.log(editions) + math.log(views) - math.log(variation)


def unqualified(title: str) -> str:
    """An article's title without the brackets that tell namesakes apart."""
    return _QUALIFIER.sub("", title).strip()


def read_pantheon(path: Path) -> Iterator[Person]:
    for record in read_table(path, required=["name"]):
        if absent := [name for name in _COLUMNS if name not in record.cells]:
            older = " It looks like Pantheon 1.0." if "numlangs" in record.cells else ""
            raise InputError(
                f"selection needs these columns, which are missing: {', '.join(absent)}.{older} "
                "Use Pantheon's 2020 release, which is downloaded when no file is named.",
                path,
                "header",
            )
        yield _person(record, path)


def _person(record: Record, path: Path) -> Person:
    line, cells = record

    def figure(column: str) -> float | None:
        # R writes NA, and pandas NaN, where Pantheon has an empty cell.
        if cells[column].lower() in ("", "na", "nan"):
            return None
        return number(cells[column], path, f"line {line}, column {column}")

    def year(column: str) -> int | None:
        return None if (value := figure(column)) is None else int(value)

    if (alive := _ALIVE.get(cells["alive"].lower())) is None:
        problem = f"{cells['alive'][:40]!r} is neither true nor false. Write one of those."
        raise InputError(problem, path, f"line {line}, column alive")
    id = cells["wd_id"].upper()
    return Person(
        id=id if _WIKIDATA_ID.fullmatch(id) else "",
        name=tidy(cells["name"]),
        country=cells.get("bplace_country", ""),
        occupation=cells["occupation"].lower(),
        alive=alive,
        born=year("birthyear"),
        died=year("deathyear"),
        ahpi=ahpi(*(figure(column) or 0 for column in _FIGURES)),
    )
