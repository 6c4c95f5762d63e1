"""The answers of reference groups: for each group and question, a share for each option."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...errors import InputError, suggest
from ...files import Record, number
from ...files.cells import tidy
from .questions import Source, SurveyQuestion, spelling
from .scales import is_no_answer

COLUMNS = ("group", "item_id", "option", "share")
SIZES = ("n", "respondents", "sample_size", "size")
"""The names of the optional column that says how many people a group's shares come from."""
MOST_GROUPS = 300
_ROUNDING = 0.02
"""How far from 1 the shares may sum, or half a percent for each where that is more."""


class Distribution(list[float]):
    """Each option's share, and last that of no answer outside the options."""

    people: float = math.inf
    """How many were asked. Without that, the shares count as exact."""


Shares = dict[str, dict[str, Distribution]]
"""By group and question."""


@dataclass
class _Set:
    """One group's rows on one question."""

    lines: dict[int | str, int] = field(default_factory=dict[int | str, int])
    shares: list[tuple[int, float]] = field(default_factory=list[tuple[int, float]])
    percent_signs: bool = False
    people: float | None = None


def read_references(
    records: Iterable[Record], questions: Mapping[str, SurveyQuestion], source: Source
) -> Shares:
    """Shares may be fractions or percentages. An option without a row has none.

    A question without a size takes the smallest that its group has.
    """
    ids = {spelling(name): name for name in questions}
    options = {name: question.options_by_name() for name, question in questions.items()}
    groups: dict[str, str] = {}
    sets: dict[tuple[str, str], _Set] = {}
    fewest: dict[str, float] = {}
    for line, cells in records:
        place = f"line {line}"
        group, item, label, share = values = [tidy(cells[column]) for column in COLUMNS]
        for column in (column for column, cell in zip(COLUMNS, values, strict=True) if not cell):
            raise InputError(f"{column!r} is empty. Fill it in, or delete the row.", source, place)
        group = groups.setdefault(spelling(group), group)
        if len(groups) > MOST_GROUPS:
            raise InputError(f"the limit is {MOST_GROUPS} groups. Keep fewer.", source, place)
        if (name := item if item in questions else ids.get(spelling(item))) is None:
            problem = f"no question has the id {item[:80]!r}. {suggest(item, questions)[:200]}"
            raise InputError(problem, source, place)
        labels = questions[name].labels
        option = options[name].get(spelling(label))
        if option is None and not is_no_answer(label):
            problem = f"the question {name!r} has no option {label[:80]!r}."
            raise InputError(f"{problem} Use one of: {' | '.join(labels)}.", source, place)
        own = sets.setdefault((group, name), _Set())
        key = spelling(label) if option is None else option
        if (first := own.lines.get(key)) is not None:
            problem = f"line {first} has the share of {label!r} in {name!r} for {group!r} too."
            raise InputError(f"{problem} Delete one.", source, place)
        own.lines[key] = line
        own.shares.append((len(labels) if option is None else option, _share(share, source, place)))
        own.percent_signs |= "%" in share
        if size := next(filter(None, (tidy(cells.get(column, "")) for column in SIZES)), None):
            people = _people(size, source, place)
            if own.people not in (None, people):
                problem = f"{group!r} has two sizes for {name!r}, {own.people:g} and {people:g}."
                remedy = "Give the number of all who were asked, not of those who chose the option."
                raise InputError(f"{problem} {remedy}", source, place)
            own.people, fewest[group] = people, min(people, fewest.get(group, people))

    found: Shares = {}
    for (group, name), own in sets.items():
        total = sum(share for _, share in own.shares)
        slack = max(_ROUNDING, 0.005 * len(own.shares)) + 1e-9
        wholes = (100,) if own.percent_signs else (1, 100)
        if not any(abs(total / whole - 1) <= slack for whole in wholes):
            first, *others = dict.fromkeys(own.lines.values())
            more = f" (with line{'s' * bool(others[1:])} {', '.join(map(str, others))})"
            raise InputError(
                f"the shares of {group!r} in the question {name!r} sum to {total:.6g}"
                f"{'%' * own.percent_signs}, not to 1 or 100%. Correct them, or add the missing "
                "option.",
                source,
                f"line {first}{more if others else ''}",
            )
        shares = Distribution([0.0] * (len(questions[name].labels) + 1))
        shares.people = own.people or fewest.get(group, math.inf)
        for option, share in own.shares:
            shares[option] += share / total
        found.setdefault(group, {})[name] = shares
    return found


def _people(cell: str, source: Source, place: str) -> float:
    # Nobody counts people in thousandths, so 1,200 and 1.200 are both twelve hundred.
    whole = re.fullmatch(r"[1-9]\d{0,2}([,.'\s]\d{3})+", cell)
    people = number(re.sub(r"\D", "", cell) if whole else cell, source, place)
    if people < 1:
        problem = f"the size {cell!r} is under 1. Give the number of people asked, or nothing."
        raise InputError(problem, source, place)
    return people


def _share(cell: str, source: Source, place: str) -> float:
    # No share is in the thousands, so a comma is always a decimal one.
    share = number(cell.strip("% \N{NARROW NO-BREAK SPACE}").replace(",", "."), source, place)
    if share < 0:
        raise InputError(f"the share {cell!r} is negative. Correct it.", source, place)
    return share
