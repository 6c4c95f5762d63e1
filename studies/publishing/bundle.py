"""A replication package.

It is made in a private temporary folder. A copy of the study without keys and paths gives the
report, as the reader's copy will. What may be passed on is taken from those two, and searched
before any of it goes to the user's folder.
"""

import csv
import logging
import shutil
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
import tomli_w

from ...analysis.ledger import LEDGER
from ...analysis.report.latex import tabular
from ...analysis.report.page import CONTENTS
from ...analysis.report.words import listed
from ...analysis.spreadsheet import unguard
from ...analysis.writing import files_in
from ...store.compact import Changes, Withholding, compact
from ...store.schema import StoreError
from ..errors import InputError
from ..files import write_table, write_text
from ..files.write import writing
from ..reporting.privacy import Private, portable
from ..results import version
from ..study import Study, load
from .destination import deliver, earlier_files, sha256
from .inputs import STORE, Inputs
from .readme import CODEBOOK, Contents, codebook, readme
from .records import carried
from .redacting import write_labels
from .search import search, texts_of
from .withholding import Withheld

log = logging.getLogger(__name__)

_METHODS = "data/methods.txt"
_BESIDE_TABLES = (_METHODS, "data/references.bib", "data/axes.json")
_REMEDY = "Take it out, or leave that input out with --without. No bundle was written."

_Files = dict[str, dict[str, Any]]
"""A report's tables and figures, each with its `caption`."""


def write_bundle(study: Study, out: Path, without: Sequence[str] = ()) -> list[Path]:
    """Write the bundle, leaving out the inputs named in `without`, and return those in it."""
    inputs = Inputs(study.file)
    left_out = inputs.named(without)
    own = [study.file.path, study.store, *inputs.places]
    if any(path.resolve().is_relative_to(out.resolve()) for path in own):
        raise InputError("this folder holds the study's own files. Choose another.", out)
    if not (study.protocol.imported or _finished(study)):
        raise InputError("there is no answer to bundle yet. Run the study first.", study.store)
    if pending := study.status().pending:
        log.warning("%s conversations are still pending.", f"{pending:,}")
    private = Private(study.file, own)
    with study.results() as results:
        waves = [*map(results.in_wave, results.waves)]
        withheld = Withheld(left_out, study.protocol, waves) if left_out else None
    quotations = withheld and withheld.quotations
    earlier = earlier_files(out)
    added = [name for name in files_in(out) if name not in earlier]
    if leak := search(out, private.keys, quotations, added):
        problem = f"this is no part of the earlier bundle, and holds {leak.what}."
        raise InputError(f"{problem} Move it away, or choose another folder.", out / leak.name)

    with TemporaryDirectory(prefix="hustings-bundle-") as scratch:
        folder = _build(study, Path(scratch), inputs, left_out, private, withheld)
        if leak := search(folder, private.keys, quotations):
            sources = {place: path for path, place in inputs.places.items()}
            name = (sources | {"study.toml": study.file.path}).get(leak.name)
            problem = f"this holds {leak.what}. {_REMEDY}"
            raise InputError(problem, name or f"the bundle's {leak.name}")
        deliver(folder, out)
    return [path for path in inputs.places if path not in left_out]


def _build(
    study: Study,
    scratch: Path,
    inputs: Inputs,
    left_out: Sequence[Path],
    private: Private,
    withheld: Withheld | None,
) -> Path:
    """Return the folder in `scratch` that is the bundle."""
    whole, report, folder = scratch / "whole", scratch / "report", scratch / "bundle"
    for path, place in inputs.places.items():
        _copy(path, whole / place)
    path = _write_study(whole, inputs, private, study)
    copy = load(path, wave=study.wave)
    rekeyed = _write_store(study, copy, whole, private, None)
    copy.report(report)
    files: _Files = orjson.loads((report / CONTENTS).read_bytes())

    folder.mkdir()
    rows = _write_data(folder, load(path), withheld)
    with copy.results() as results:
        wave, simulated = results.wave.name, results.simulated(results.arms)
    sheets = {sheet.resolve() for sheet in study.protocol.sheets if withheld} - {*left_out}
    for source in inputs.places.keys() - {*left_out, *sheets}:
        _check_paths(source, private, source)
        _copy(source, folder / inputs.places[source])
    if withheld:
        _write_store(study, copy, folder, private, withheld)
        files = _take_results(report, folder, files, withheld)
        for sheet in sheets:
            inputs.as_csv(sheet)
        if targets := {sheet: folder / inputs.places[sheet] for sheet in sheets}:
            write_labels(copy, load(path, store=folder / STORE), targets)
    else:
        (whole / STORE).rename(folder / STORE)
        for name in {*files_in(report)} - {LEDGER}:
            _copy(report / name, folder / name)
    _write_study(folder, inputs, private, study)
    _write_latex(folder, files)
    missing = {inputs.places[source]: sha256(source) for source in left_out}
    methods = (folder / _METHODS).read_text(encoding="utf-8")
    contents = Contents(version(), simulated, wave, rows, methods, files, missing, rekeyed)
    write_text(folder / "README.md", readme(contents))
    return folder


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _write_study(folder: Path, inputs: Inputs, private: Private, study: Study) -> Path:
    write_text(path := folder / "study.toml", tomli_w.dumps(inputs.study(private)))
    _check_paths(path, private, study.file.path)
    return path


def _finished(study: Study) -> bool:
    with study.results() as results:
        return any(
            wave.counts(arm) for wave in map(results.in_wave, results.waves) for arm in wave.arms
        )


def _check_paths(path: Path, private: Private, name: Path) -> None:
    """A model may write anything, so only what the user wrote is searched for paths."""
    for text in texts_of(path):
        if folder := next((folder for folder in private.folders if folder in text), None):
            raise InputError(f"this holds a path of this machine, {folder}. {_REMEDY}", name)


def _write_store(
    study: Study, copy: Study, folder: Path, private: Private, withheld: Withheld | None
) -> bool:
    """Return whether the copy's models differ from the study's in what keys are made of."""
    with study.results() as results:
        waves = carried(results, copy.file, private)

    def record(of_run: str) -> str:
        """The bundle's study, with the names that the run gave its models, which labels go by."""
        study = copy.file.for_the_record()
        study["models"] = {
            name: study["models"].get(name, {}) | {"id": portable(table["id"])}
            for name, table in orjson.loads(of_run)["models"].items()
        }
        return orjson.dumps(study).decode()

    changes = Changes(
        *waves,
        record,
        private.cleaned,
        private.without_keys,
        withheld
        and Withholding(withheld.from_reply, withheld.quotations.removed_from, withheld.code),
    )
    try:
        compact(study.store, folder / STORE, copy.items(), changes)
    except StoreError as error:
        raise InputError(str(error)) from None
    return waves.rekeyed


def _write_data(folder: Path, copy: Study, withheld: Withheld | None) -> int:
    with copy.exporting() as export:
        rows = export.rows(withholding=bool(withheld))
        rows = map(withheld.from_row, rows) if withheld else rows
        count = write_table(folder / "answers.csv", export.columns, rows)
        meanings: dict[str, str] = {}
        for results, arms in export.arms:
            meanings |= results.protocol.meanings(results, arms)
        of_items = [column for results, _ in export.arms for column in results.item_columns]
        entries = codebook(export.columns, [*dict.fromkeys(of_items)], meanings)
        entries = map(withheld.from_row, entries) if withheld else entries
        write_table(folder / "codebook.csv", CODEBOOK, entries)
    return count


def _take_results(report: Path, folder: Path, files: _Files, withheld: Withheld) -> _Files:
    """Copy what quotes no withheld text, or can be cleaned of it. The page and prompts cannot."""
    without = withheld.quotations.removed_from
    for name in filter(lambda name: (report / name).exists(), _BESIDE_TABLES):
        write_text(folder / name, without((report / name).read_text(encoding="utf-8")))
    kept: _Files = {}
    for name, about in files.items():
        if name.endswith(".csv"):
            with writing(folder / name) as draft, _long_cells():
                withheld.from_table(report / name, draft)
        elif withheld.is_drawn_in(report / name):
            continue
        else:
            for drawn in filter(Path.exists, (report / name, (report / name).with_suffix(".pdf"))):
                _copy(drawn, folder / drawn.relative_to(report))
        kept[name] = about | {"caption": without(about["caption"])}
    lost = ["the prompts", "the report's page", *(name for name in files if name not in kept)]
    log.warning(
        "Also left out are %s. Quotations in replies and tables are removed, but a model's "
        "paraphrase is not: read answers.csv before you pass it on.",
        listed(lost, 6),
    )
    return kept


@contextmanager
def _long_cells() -> Generator[None]:
    limit = csv.field_size_limit(1 << 30)
    try:
        yield
    finally:
        csv.field_size_limit(limit)


def _write_latex(folder: Path, files: Mapping[str, Mapping[str, Any]]) -> None:
    with _long_cells():
        for name, table in files.items():
            if not name.endswith(".csv"):
                continue
            with (
                (folder / name).open(encoding="utf-8", newline="") as source,
                (folder / name)
                .with_suffix(".tex")
                .open("w", encoding="utf-8", newline="\n") as tex,
            ):
                rows = ([*map(unguard, row)] for row in csv.reader(source))
                tex.writelines(tabular(table["caption"], next(rows), table["numeric"], rows))
