"""A bundle's folder, in which a new bundle replaces nothing but an earlier one's own files."""

import shutil
from hashlib import file_digest
from pathlib import Path

from ...analysis.report.words import listed
from ...analysis.writing import Draft, files_in
from ..errors import InputError

SUMS = "SHA256SUMS"
_MARK = ".hustings-bundle"


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def deliver(folder: Path, out: Path) -> None:
    """Move the files of `folder` to `out`, with their checksums."""
    (folder / _MARK).write_text("`hustings bundle` wrote this folder.\n", encoding="utf-8")
    sums = "".join(f"{sha256(folder / name)}  {name}\n" for name in files_in(folder))
    (folder / SUMS).write_text(sums, encoding="utf-8", newline="\n")
    draft = Draft(out)
    for entry in list(folder.iterdir()):
        shutil.move(entry, draft.path / entry.name)
    draft.publish(earlier_files(out), [_MARK, SUMS])


def earlier_files(out: Path) -> set[str]:
    """The files of the bundle that is there, which must all be as they were written."""
    if not out.exists() or (out.is_dir() and not files_in(out)):
        return set()
    if not ((out / _MARK).is_file() and (out / SUMS).is_file()):
        raise InputError("this exists, and is no bundle. Choose a new or an empty folder.", out)
    lines = (out / SUMS).read_text(encoding="utf-8", errors="replace").splitlines()
    sums = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    present = [name for name in files_in(out) if name in sums]
    if changed := [name for name in present if sha256(out / name) != sums[name]]:
        problem = f"{listed(changed, 3)} changed after this bundle was written."
        raise InputError(f"{problem} Choose another folder, or delete this one.", out)
    return {*present, SUMS}
