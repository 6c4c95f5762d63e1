"""The one way to write a file or a folder: whole or not at all.

All is written into a hidden draft on the target's own file system, and then renamed. A failure
or an interrupt leaves what was there before. The draft of a process that was killed is removed
by the next one that writes the same target.
"""

import os
import shutil
import tempfile
import weakref
from collections.abc import Collection, Generator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

import psutil

_DRAFT = ".hustings-draft"


@contextmanager
def whole_file(path: Path) -> Generator[Path]:
    """Where to write what becomes `path` if the block ends well. A link is followed."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise FileExistsError("it is no ordinary file")
    draft = Draft(target.parent, target.name)
    try:
        yield (new := draft.path / target.name)
        _flush(new)
        if target.exists():
            shutil.copymode(target, new)
        new.replace(target)
    finally:
        draft.discard()


def files_in(folder: Path) -> list[str]:
    """The relative paths of all files below a folder, but for those of drafts."""
    names = (path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir())
    return sorted(name.as_posix() for name in names if not name.parts[0].startswith(_DRAFT))


class Draft:
    """The files under `path`, on their way into the folder `out`."""

    def __init__(self, out: Path, name: str = "") -> None:
        """`name` tells drafts of single files from those of the folder."""
        self.out = out
        made = [folder for folder in (out, *out.parents) if not folder.exists()]
        out.mkdir(parents=True, exist_ok=True)
        prefix = f"{_DRAFT}-{blake2b(os.fsencode(name), digest_size=4).hexdigest()}-"
        for other in out.glob(f"{prefix}*"):
            writer = other.name.removeprefix(prefix).partition("-")[0]
            if writer.isdecimal() and not psutil.pid_exists(int(writer)):
                shutil.rmtree(other, ignore_errors=True)
        aside = Path(tempfile.mkdtemp(prefix=f"{prefix}{os.getpid()}-", dir=out))
        self.discard = weakref.finalize(self, _remove, aside, made)
        """Also called when nothing refers to the draft any more."""
        self.path, self._old = aside / "new", aside / "old"
        self.path.mkdir()

    def publish(self, earlier: Collection[str], ledgers: Collection[str]) -> None:
        """Put the draft in the place of the `earlier` files, and touch no other file in `out`.

        All old files leave before a new one comes. The `ledgers`, which list a folder's files,
        leave last and come first, and its pages leave first and come last. So even a power cut
        leaves no page beside another version's tables, and no file that is not accounted for.
        """

        def turn(name: str) -> tuple[bool, bool]:
            return name not in ledgers, name.endswith(".html")

        old = sorted((name for name in earlier if (self.out / name).is_file()), key=turn)
        moves = [(self.out / name, self._old / name) for name in reversed(old)]
        begun: list[tuple[Path, Path]] = []
        try:
            for name in sorted(files_in(self.path), key=turn):
                _flush(self.path / name)
                moves.append((self.path / name, self.out / name))
            for source, target in moves:
                check_free(target)
                target.parent.mkdir(parents=True, exist_ok=True)
                begun.append((source, target))
                source.rename(target)
        except BaseException:
            for source, target in reversed(begun):
                with suppress(OSError):
                    target.rename(source)
            raise
        finally:
            self.discard()


def check_free(path: Path) -> None:
    if os.path.lexists(path):
        raise FileExistsError(
            f"{path}: hustings did not write this file, and would have to replace it. Move it, or "
            "choose another folder."
        )


def _flush(path: Path) -> None:
    """Without this, a power cut can keep a new name and lose its contents."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _remove(aside: Path, made: list[Path]) -> None:
    shutil.rmtree(aside, ignore_errors=True)
    with suppress(OSError):
        for folder in made:
            folder.rmdir()  # Only while it is empty.
