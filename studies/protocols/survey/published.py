"""A survey's files: one's own, or a published set as its authors ship it.

Each set is turned into the rows that one's own files would have, and is checked as those are.
"""

import ast
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from ...errors import InputError
from ...files import Record, number, read_table
from ...printable import plain
from ...prompting.options.conversation import BETWEEN_OPTIONS
from .questions import spelling, split_options, unfit
from .references import COLUMNS, SIZES
from .scales import on_scale

log = logging.getLogger(__name__)
Records = Iterator[Record]

_LONGEST_LITERAL = 100_000
_ALIASES = {"id": ("id", "item_id", "key"), "text": ("text", "question", "statement")}
_SCALE = {"stimme zu": "0", "neutral": "1", "stimme nicht zu": "2"}


class Format(NamedTuple):
    questions: Callable[[Path], Records]
    references: Callable[[Path], Records] | None = None
    """Is given the file of the questions."""
    beside: tuple[str, ...] = ()
    """The other files that it reads, in the same folder. The references are in the last."""
    language: str = "en"
    note: str = ""
    """For a report's methods."""


def format_of(path: Path) -> Format:
    header = next(read_table(path, required=[_ALIASES["text"]])).cells
    if "option_ordinal" in header and "references" in header:
        if not path.with_name("responses.csv").exists():
            return Format(_opinionqa)
        note = "Questions and weighted answers are OpinionQA's, from the Pew Research Center."
        return Format(_opinionqa, _panel, ("metadata.csv", "responses.csv"), note=note)
    if "selections" in header and "question" in header:
        note = "Questions and the countries' answers are those of GlobalOpinionQA."
        return Format(_global_questions, _countries, note=note)
    if "options" not in header and path.name == "statement.json":
        note = "Theses and the parties' positions are the Wahl-O-Mat's, from qual-o-mat-data."
        return Format(_theses, _parties, ("answer.json", "party.json", "opinion.json"), "de", note)
    return Format(_own)


def _own(path: Path) -> Records:
    for line, cells in read_table(path, required=[*_ALIASES.values(), "options"]):
        ours = {key: cells.pop(next(filter(cells.__contains__, n))) for key, n in _ALIASES.items()}
        yield Record(line, ours | cells)


def _share(line: int, *values: object) -> Record:
    """The size may be left out."""
    return Record(line, dict(zip((*COLUMNS, *SIZES), map(str, values), strict=False)))


def _literal(cell: str, kind: type, path: Path, line: int) -> Any:
    """A list or a dict, as Python prints it. It is parsed, and never run."""
    try:
        value = ast.literal_eval(cell.strip()) if len(cell) <= _LONGEST_LITERAL else None
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        value = None
    if type(value) is not kind:
        problem = f"{cell[:40]!r} is not a {kind.__name__} as in the published file."
        raise InputError(f"{problem} Use that file as it came.", path, f"line {line}")
    return value


def _labels(cell: str, path: Path, line: int) -> list[str]:
    labels = _literal(cell, list, path, line)
    texts = (f"{label:g}" if isinstance(label, float) else str(label) for label in labels)
    return [" ".join(text.replace(BETWEEN_OPTIONS, "/").split()) for text in texts]


def _opinionqa(path: Path) -> Records:
    """One question for each key, since responses.csv has one column for it.

    Wave 43 words three questions once for each race, and last in a way that fits everybody.
    """
    records = list(_wordings(path))
    counts = Counter(cells["id"] for _, cells in records)
    if repeated := [name for name, count in counts.items() if count > 1]:
        log.warning(
            "%s: only the last of several wordings is asked for %s.",
            plain(path),
            plain(", ".join(repeated)[:200]),
        )
    yield from {record.cells["id"]: record for record in records}.values()


def _wordings(path: Path) -> Records:
    """A wave's info.csv. The options past the end of `option_ordinal` are refusals."""
    for line, cells in read_table(path, required=["key", "question", "references"]):
        labels = _labels(cells["references"], path, line)
        places = _labels(cells["option_ordinal"], path, line)
        places += ["-"] * (len(labels) - len(places))
        row = {"id": cells["key"], "text": cells["question"]}
        yield Record(line, row | {"options": "|".join(labels), "positions": "|".join(places)})


def _panel(path: Path) -> Records:
    """Weighted shares of everyone, and of each level of each trait in metadata.csv.

    Their size is Kish's: so many people of equal weight would say as much.
    """
    metadata, responses = path.with_name("metadata.csv"), path.with_name("responses.csv")
    traits = {
        cells["key"]: _labels(cells["options"], metadata, line)
        for line, cells in read_table(metadata, required=["key", "options"])
    }
    offered = {
        cells["id"]: {spelling(label): label for label in split_options(cells["options"])}
        for _, cells in _wordings(path)
    }
    weight = f"weight_{next(iter(offered)).rpartition('_')[2].lower()}"
    sums: defaultdict[tuple[str, str], defaultdict[str, float]]
    sums = defaultdict(lambda: defaultdict(float))
    squares = defaultdict[tuple[str, str], float](float)
    spelled: dict[str, str] = {}
    for line, cells in read_table(responses, required=[weight, *offered]):
        if not cells[weight].strip():
            continue
        size = number(cells[weight], responses, f"line {line}")
        levels = ((key, cells.get(key.lower(), "")) for key in traits)
        groups = ["Everyone", *(f"{key}: {its}" for key, its in levels if its in traits[key])]
        for item, labels in offered.items():
            if (said := cells[item.lower()]) not in spelled:
                spelled[said] = spelling(said)
            if label := labels.get(spelled[said]):
                for group in groups:
                    sums[group, item][label] += size
                    squares[group, item] += size**2
    for line, ((group, item), own) in enumerate(sorted(sums.items())):
        if total := sum(own.values()):
            people = round(total**2 / squares[group, item])
            for label, weights in own.items():
                yield _share(line, group, item, label, weights / total, people)


def _global_rows(path: Path) -> Iterator[tuple[Record, list[str], str | None]]:
    """Each row, its options, and its id unless it cannot be asked. The id is the row's number."""
    for count, record in enumerate(read_table(path, required=["question", "options"]), 1):
        labels = _labels(record.cells["options"], path, record.line)
        answers = list(filter(None, on_scale(tuple(labels))))
        usable = record.cells["question"].strip() and not unfit(labels) and len(answers) > 1
        yield record, labels, str(count) if usable else None


def _global_questions(path: Path) -> Records:
    for (line, cells), labels, name in _global_rows(path):
        if name:
            row = {"id": name, "text": cells["question"], "options": "|".join(labels)}
            yield Record(line, row | {"ordered": "no", "source": cells.get("source", "")})


def _countries(path: Path) -> Records:
    unasked = unsummed = 0
    for (line, cells), labels, name in _global_rows(path):
        if not name:
            unasked += 1
            continue
        cell = cells["selections"]
        countries = _literal(cell[cell.find("{") : cell.rfind("}") + 1], dict, path, line)
        for country, given in cast("dict[str, Any]", countries).items():
            shares = [number(s, path, f"line {line}") for s in _labels(repr(given), path, line)]
            if len(shares) != len(labels) or abs(sum(shares) - 1) > 0.02:
                unsummed += 1
                continue
            for label, share in zip(labels, given, strict=True):
                yield _share(line, country, name, label, share)
    if unasked or unsummed:
        log.warning(
            "%s: left out are %d questions without a text or usable options, and %d answers of a "
            "country whose shares do not sum to 1.",
            plain(path),
            unasked,
            unsummed,
        )


def _named(path: Path, column: str) -> dict[str, str]:
    return {cells["id"]: cells[column] for _, cells in read_table(path, required=["id", column])}


def _theses(path: Path) -> Records:
    """The file lists "Neutral" last, and we put it between the other two."""
    answers = path.with_name("answer.json")
    labels = list(_named(answers, "message").values())
    if not set(map(spelling, labels)) <= _SCALE.keys():
        raise InputError(f"the answers should be these: {', '.join(_SCALE)}.", answers)
    options = "|".join(sorted(labels, key=lambda label: _SCALE[spelling(label)]))
    for line, cells in read_table(path, required=["id", "text"]):
        row = {"id": cells["id"], "text": cells["text"], "options": options}
        yield Record(line, row | {"topic": cells.get("label", "")})


def _parties(path: Path) -> Records:
    parties = _named(path.with_name("party.json"), "name")
    labels = _named(path.with_name("answer.json"), "message")
    opinions = path.with_name("opinion.json")
    for line, cells in read_table(opinions, required=["party", "statement", "answer"]):
        for column, known in (("party", parties), ("answer", labels)):
            if cells[column] not in known:
                problem = f"{column}.json has no id {cells[column]!r}. Use one election's files."
                raise InputError(problem, opinions, f"line {line}")
        yield _share(line, parties[cells["party"]], cells["statement"], labels[cells["answer"]], 1)
