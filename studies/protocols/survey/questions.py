"""A survey's questions: their options, the scale that these lie on, and which are no answer."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError, suggest
from ...files import Record, number
from ...files.cells import tidy
from ...prompting.options.conversation import BETWEEN_OPTIONS, OWN_COLUMNS
from ...prompting.options.design import MAX_OPTIONS
from .scales import is_catch_all, is_middle, on_scale

Source = Path | str
MOST_QUESTIONS = 5_000

_YES = ("", "true", "yes", "y", "1", "ordered", "ordinal", "wahr", "ja")
_NO = ("false", "no", "n", "0", "unordered", "nominal", "falsch", "nein")


class SurveyQuestion(NamedTuple):
    cells: dict[str, str]
    """Its row, with `id`, `text` and `options`."""
    labels: tuple[str, ...]
    positions: tuple[float | None, ...]
    """Each option's place on the scale. None for one that is no answer, such as "Don't know"."""
    ordered: bool

    def options_by_name(self) -> dict[str, int]:
        """By the `spelling` of its label in any language."""
        cells = [cell for key, cell in self.cells.items() if key.startswith("options_")]
        translated = [cell.split(BETWEEN_OPTIONS) for cell in cells]
        lists = [*(one for one in translated if len(one) == len(self.labels)), self.labels]
        return {spelling(label): at for labels in lists for at, label in enumerate(labels)}


def spelling(name: str) -> str:
    """The same for names that differ in letter case, spacing, apostrophes or dashes."""
    name = unicodedata.normalize("NFKC", name).casefold().translate(str.maketrans("’‘–—", "''--"))
    return " ".join(name.split()).rstrip(".")


def misplaced(question: SurveyQuestion) -> str | None:
    """An option such as "It depends" that is an end of the scale only by being listed there."""
    if not question.ordered or question.cells.get("positions", "").strip():
        return None
    pairs = zip(question.labels, question.positions, strict=True)
    scale = [label for label, at in pairs if at is not None]
    ends = (scale[-1], scale[0]) if scale[2:] else ()
    return next((label for label in ends if is_middle(label)), None)


def read_questions(
    sources: Mapping[Source, Iterable[Record]],
    languages: Sequence[str] = (),
    no_answer: Sequence[str] = (),
) -> dict[str, SurveyQuestion]:
    """By id. `no_answer` names more options that are no answer."""
    questions: dict[str, SurveyQuestion] = {}
    places: dict[str, str] = {}
    named = set(map(spelling, no_answer))
    for source, records in sources.items():
        for line, cells in records:
            place = f"line {line}"
            question = _question(dict(cells), languages, named, source, place)
            if (name := question.cells["id"]) in questions:
                problem = f"duplicate id {name[:80]!r}, which {places[name]} has too."
                raise InputError(f"{problem} Give each row its own.", source, place)
            if len(questions) == MOST_QUESTIONS:
                problem = f"a survey has at most {MOST_QUESTIONS:,} questions. Split it."
                raise InputError(problem, source, place)
            questions[name] = question
            places[name] = f"{place} of {source}" if len(sources) > 1 else place
    offered = {spelling(label) for question in questions.values() for label in question.labels}
    for label in no_answer:
        if spelling(label) not in offered:
            problem = f"no question has the option {label!r}. {suggest(label, offered)[:200]}"
            raise InputError(problem, next(iter(sources)), "survey.no_answer")
    return questions


def _question(
    cells: dict[str, str], languages: Sequence[str], named: set[str], source: Source, place: str
) -> SurveyQuestion:
    def error(problem: str) -> InputError:
        return InputError(problem, source, place)

    cells["id"] = tidy(cells["id"])
    translated = [code for code in languages if any(f"{c}_{code}" in cells for c in OWN_COLUMNS)]
    if len(plain := [code for code in languages if code not in translated]) > 1:
        raise error(
            f"`text` and `options` can serve one language only. Add text_{plain[1]} and "
            f"options_{plain[1]}, or take {plain[1]!r} out of `languages`."
        )
    suffixes = ["", *(f"_{code}" for code in translated)]
    for column in ("id", *(name + suffix for suffix in suffixes for name in OWN_COLUMNS)):
        cells[column] = cells.get(column, "").strip()
        if not cells[column]:
            raise error(f"{column!r} is empty. Fill it in, or delete the row.")
    for column in (f"options{suffix}" for suffix in suffixes):
        labels = split_options(cells[column])
        if problem := unfit(labels):
            raise error(f"{column!r} {problem}")
        cells[column] = BETWEEN_OPTIONS.join(labels)
        if len(labels) != len(split_options(cells["options"])):
            raise error(f"{column!r} must translate `options`, one for one and in their order.")
    labels = split_options(cells["options"])

    ordered = spelling(cells.get("ordered", ""))
    if ordered not in (*_YES, *_NO):
        raise error(f"'ordered' is {cells['ordered'][:40]!r}. Write yes or no, or leave it empty.")
    if given := cells.get("positions", "").strip():
        parts = [part.strip() for part in _with_bars(given).split(BETWEEN_OPTIONS)]
        if len(parts) != len(labels):
            raise error(
                f"there are {len(labels)} options and {len(parts)} positions. Give each a number, "
                "or - if it is no answer, as in 1|2|3|-."
            )
        places = [None if part in ("", "-") else number(part, source, place) for part in parts]
        places = [
            None if spelling(o) in named else at for o, at in zip(labels, places, strict=True)
        ]
    else:
        steps = iter(range(len(labels)))
        kept = zip(on_scale(labels), map(spelling, labels), strict=True)
        places = [float(next(steps)) if on and name not in named else None for on, name in kept]
        scale = (label for label, at in zip(labels, places, strict=True) if at is not None)
        ordered = ordered or ("no" if any(map(is_catch_all, scale)) else "yes")
    if len(answers := [at for at in places if at is not None]) < 2:
        raise error("fewer than two options are answers, once the likes of 'Refused' are left out.")
    return SurveyQuestion(cells, labels, tuple(places), ordered in _YES and len(set(answers)) > 1)


def _with_bars(cell: str) -> str:
    """A list in JSON or Parquet is read as `a;b`. With a space, a semicolon may be a label's."""
    return cell if BETWEEN_OPTIONS in cell or "; " in cell else cell.replace(";", BETWEEN_OPTIONS)


def split_options(cell: str) -> tuple[str, ...]:
    parts = _with_bars(cell).strip("| ").split(BETWEEN_OPTIONS)
    return tuple(" ".join(tidy(part).split()) for part in parts)


def unfit(labels: Sequence[str]) -> str | None:
    """Why these cannot be one question's options, as the end of a sentence."""
    if len(labels) == 1 and ";" in labels[0]:
        return "has one option only, as a semicolon may be part of one. Write a text like Yes|No."
    if len(labels) < 2:
        return "has one option only. Separate them with |, as in Agree|Disagree."
    if len(labels) > MAX_OPTIONS:
        return f"has {len(labels)} options, and the limit is {MAX_OPTIONS}. Join some."
    if not all(labels):
        return "has an empty option. Remove the extra |."
    names = list(map(spelling, labels))
    if twice := [label for label in labels if names.count(spelling(label)) > 1]:
        return f"has the option {twice[0][:40]!r} twice. Remove one."
    return None
