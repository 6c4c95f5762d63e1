"""Drawing a random sample of verdicts, and writing it as a sheet that shows no verdict or model."""

import io
import re
from bisect import insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from importlib import import_module
from itertools import chain, zip_longest
from pathlib import Path
from string import ascii_uppercase

from ..errors import InputError, suggest
from ..files import read_table, write_table
from ..files.write import writing
from ..labelling.judged import Judged, turn
from ..labelling.labels import read_labels
from ..labelling.matching import Matching
from ..study import Study

MOST_ROWS = 20_000
_WIDTHS = {
    "id": 10,
    "context": 35,
    "text": 80,
    "second_context": 35,
    "second_text": 80,
    "question": 40,
    "options": 40,
    "label": 14,
    "note": 25,
}
_FOR_THE_PERSON = ("label", "note")
_LONGEST = 32_000
"""Excel holds 32,767 characters in a cell, and spills the rest of a CSV's into other rows."""
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_sheet(study: Study, count: int, out: Path, only: Collection[str] = ()) -> int:
    """Write `count` verdicts that have no label yet, or all if there are fewer. Return how many."""
    protocol = study.protocol
    names = [question.name for question in protocol.rubrics]
    if not names:
        problem = "nothing in this study is judged, as by a stage with a `model` and `choices`."
        raise InputError(problem, study.file.path)
    for name in only:
        if name not in names:
            raise InputError(f"this study has no question {name!r}. {suggest(name, names)}")
    if not 0 < count <= MOST_ROWS:
        raise InputError(f"--n must be from 1 to {MOST_ROWS:,}.")
    _check_output(out)
    study.file.check_output(out)
    labelled = read_labels(protocol.sheets, protocol.rubrics)
    with study.results() as results:
        protocol, arms = results.protocol, results.arms
        matching = Matching(labelled, results, arms)
        every = protocol.judged(results, arms)
        wanted = (matching.forms(one) for one in every if not only or one.question.name in only)
        unlabelled = (forms for forms in wanted if matching.option(forms) is None)
        drawn = _draw((next(iter(forms.items())) for forms in unlabelled), count, study)
    if not drawn:
        problem = "every verdict has a label." if labelled else "nothing has been judged yet."
        raise InputError(f"{problem} `hustings status` shows what there is.", study.file.path)
    rows = [_row(id, one) for id, one in drawn]
    columns = [c for c in _WIDTHS if c in _FOR_THE_PERSON or any(row.get(c) for row in rows)]
    if out.suffix.lower() == ".xlsx":
        _write_workbook(out, columns, rows)
    else:
        write_table(out, dict.fromkeys(columns, str), rows)
    return len(rows)


def _draw(
    every: Iterable[tuple[str, Judged]], count: int, study: Study
) -> list[tuple[str, Judged]]:
    """The questions take turns, so whoever stops early has still labelled a random sample."""
    first: defaultdict[str, list[tuple[str, str, Judged]]] = defaultdict(list)
    for id, one in every:
        its, place = first[one.question.family or one.question.name], turn(study.file.seed, id)
        if len(its) < count or place < its[-1][0]:
            insort(its, (place, id, one), key=lambda entry: entry[0])
            del its[count:]
    mixed = chain.from_iterable(zip_longest(*(first[name] for name in sorted(first))))
    return [entry[1:] for entry in mixed if entry][:count]


def _row(id: str, one: Judged) -> dict[str, str]:
    options = zip(ascii_uppercase, one.question.options.values(), strict=False)
    row = {"id": id, "question": one.question.text}
    row["options"] = "\n".join(f"{key}. {label}" for key, label in options)
    for prefix, passage in zip(("", "second_"), one.shown, strict=False):
        row |= {f"{prefix}context": passage.context, f"{prefix}text": passage.text}
    return {column: _fitted(text) for column, text in row.items()}


def _fitted(text: str) -> str:
    text = _CONTROL.sub(" ", text)
    units = text.encode("utf-16-le", "replace")  # Excel counts an emoji as two.
    if len(units) <= 2 * _LONGEST:
        return text
    return units[: 2 * _LONGEST].decode("utf-16-le", "ignore") + " [cut to fit a spreadsheet]"


def _check_output(out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError("a sheet's name ends in .csv or .xlsx.", out)
    if out.exists() and not _untouched(out):
        problem = "this file exists and is not an empty sheet, so it was kept. Name a new file."
        raise InputError(problem, out)


def _untouched(path: Path) -> bool:
    try:
        return all(
            cells.keys() <= _WIDTHS.keys() and not any(map(cells.get, _FOR_THE_PERSON))
            for _, cells in read_table(path, required=["id", "question", "options", "label"])
        )
    except InputError:
        return False


def _write_workbook(out: Path, columns: Sequence[str], rows: Sequence[dict[str, str]]) -> None:
    """In memory, so that a full disk meets one plain write and not the library's own files."""
    with import_module("xlsxwriter").Workbook(data := io.BytesIO(), {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        wrapped = book.add_format({"text_wrap": True, "valign": "top", "quote_prefix": True})
        sheet.freeze_panes(1, 0)
        for at, column in enumerate(columns):
            sheet.set_column(at, at, _WIDTHS[column])
            sheet.write_string(0, at, column, bold)
            for line, row in enumerate(rows, 1):
                if text := row.get(column):
                    sheet.write_string(line, at, text, wrapped)  # Even if it opens with "=".
    with writing(out) as draft:
        draft.write_bytes(data.getvalue())
