"""A site is drafted aside, searched for keys and withheld text, and then put in its folder.

The folder's manifest lists the files that are the site's, and no others are ever replaced.
"""

import filecmp
import logging
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import pandas as pd
from pydantic import ValidationError

from ....analysis.site.pages import Pages
from ....analysis.site.records import MANIFEST, Entry, Site, slug
from ....analysis.writing import Draft, files_in
from ...errors import InputError
from ...printable import plain
from ...reporting.privacy import Private
from ...study import Study, load
from ..quotations import Quotations
from ..search import search
from ..withholding import Withheld
from .left_out import LeftOut
from .waves import Waves

log = logging.getLogger(__name__)


def write_site(paths: Sequence[Path], out: Path, title: str, without: Sequence[str]) -> list[str]:
    """Returns the studies that could not be read, which keep what an earlier build had of them."""
    named, present = _named(paths), set(files_in(out))
    earlier = _earlier(out, present)
    ours = present & {*earlier.files, MANIFEST}
    unread: dict[str, InputError] = {}
    studies: dict[str, Study] = {}
    for name, path in named.items():
        try:
            studies[name] = load(path)
        except InputError as error:
            # A mistyped path, or a fault at the first build, is bad input and no gap.
            if not (name in earlier.studies or (earlier.studies and path.is_file())):
                raise
            unread[name] = error
    _check_names(studies.values())
    left_out = LeftOut(studies, without, earlier.withheld)

    draft, lost = Draft(out), {*earlier.files} - present
    site = Site(generator="hustings site", id=earlier.id, withheld=left_out.records)
    site.studies = {name: earlier.studies.get(name, []) for name in named}
    quotations: list[Quotations] = []
    for name, study in studies.items():
        kept = [entry for entry in site.studies[name] if not _files([entry], lost)]
        try:
            with study.results() as results:
                if any(entry.results for entry in kept) and not (
                    results.waves or study.protocol.imported
                ):
                    raise InputError("this store is missing or empty.", study.store)
                waves = Waves(name, results, draft.path, site.withheld)
                site.studies[name] = waves.entries(kept, len(named))
                if files := left_out.files.get(name):
                    every = [*map(results.in_wave, results.waves)]
                    quotations.append(Withheld(files, study.protocol, every).quotations)
        except InputError as error:
            unread[name] = error
            for part in ("studies", "changes"):
                shutil.rmtree(draft.path / part / slug(name), ignore_errors=True)
    entries = [entry for own in site.studies.values() for entry in own]
    for name, error in unread.items():
        if len(unread) == len(named) or left_out.needs(name):
            raise error
    for error in unread.values():
        log.error("%s", plain(error))
    if not any(entry.results for entry in entries):
        raise InputError("these studies have no results yet. Run them first.")
    for entry in entries:
        entry.date = entry.date or datetime.now(UTC).date().isoformat()

    Pages(site, title, unread).write(draft.path)
    same = [entry for entry in entries if not (draft.path / entry.folder).exists()]
    carried = _files(same, ours) | ours & {entry.tests for entry in entries}
    _join_tests([entry.tests for entry in entries], draft.path, out)
    site.files = sorted({*files_in(draft.path), *carried})
    (draft.path / MANIFEST).write_text(site.model_dump_json(), encoding="utf-8")

    keys = {key for study in studies.values() for key in Private(study.file, []).keys}
    added = [name for name in present - ours if not name.startswith(".git/")]
    for one in quotations or [None]:
        if leak := search(draft.path, keys, one) or search(out, keys, one, added):
            problem = f"this would hold {leak.what}, so the site was left as it was."
            raise InputError(problem, out / leak.name)
    _publish(draft, ours, carried)
    return list(unread)


def _named(paths: Sequence[Path]) -> dict[str, Path]:
    """A study goes by the name of its file, and a `study.toml` by that of its folder."""
    named: dict[str, Path] = {}
    for path in paths:
        name = path.stem if path.stem != "study" else path.resolve().parent.name or path.stem
        if name in named:
            problem = f"{named[name]} and {path} would both be the study {name!r}."
            raise InputError(f"{problem} Rename one of them, or its folder.")
        named[name] = path
    return named


def _earlier(out: Path, present: Collection[str]) -> Site:
    with suppress(OSError, ValidationError):
        return Site.model_validate_json((out / MANIFEST).read_bytes())
    if present or out.is_file():
        raise InputError(
            "this exists, and is no site of ours. Choose a new or an empty folder.", out
        )
    return Site(generator="hustings site", id=str(uuid4()))


def _check_names(studies: Collection[Study]) -> None:
    """A name must mean one model, since the site gives it one row."""
    first: dict[str, tuple[str, Path]] = {}
    for study in studies:
        file = study.file
        for name in file.respondents:
            id, path = first.setdefault(name, (file.models[name].id, file.path))
            if id != file.models[name].id:
                raise InputError(
                    f"the model {name!r} is {id} in {path}, and {file.models[name].id} in "
                    f"{file.path}. Give them two names, or `include` one file of models in both."
                )


def _files(entries: Collection[Entry], among: Collection[str]) -> set[str]:
    """Those of the entries' reports and tests."""
    folders = tuple(f"{entry.folder}/" for entry in entries if entry.has_report)
    tests = {entry.tests for entry in entries}
    return {name for name in among if name.startswith(folders) or name in tests}


def _join_tests(names: Sequence[str], draft: Path, out: Path) -> None:
    """As text, since each cell is already as a spreadsheet should get it."""
    paths = (draft / name if (draft / name).exists() else out / name for name in names)
    tables = [pd.read_csv(p, dtype=str, keep_default_na=False) for p in paths if p.exists()]
    table = pd.concat(tables)
    table.insert(0, "study", table.pop("study"))
    table.to_csv(draft / "tables" / "tests.csv", index=False, lineterminator="\r\n")


def _publish(draft: Draft, ours: set[str], carried: set[str]) -> None:
    """A file that is as it was stays, so that a host is sent only what changed."""
    new = set(files_in(draft.path))
    same = {name for name in new & ours if filecmp.cmp(draft.path / name, draft.out / name, False)}
    for name in same:
        (draft.path / name).unlink()
    draft.publish(replaced := ours - same - (carried - new), [MANIFEST])
    folders = {folder for name in replaced - new for folder in Path(name).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (draft.out / folder).rmdir()  # Only if it is empty.
