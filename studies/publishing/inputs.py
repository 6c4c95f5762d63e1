"""The files that a study reads, and its study file as it stands in a bundle."""

import copy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

from ..errors import InputError, suggest
from ..reporting.privacy import Private, mapped, public_settings
from ..studyfile import StudyFile

STORE = "study.db"


class Inputs:
    def __init__(self, file: StudyFile) -> None:
        self._file = file
        self.places: dict[Path, str] = {}
        """Each file's path in the bundle."""
        for _, place, found in file.inputs:
            if place == "protocol":
                self.places |= _modules(found)
        for _, _, found in file.inputs:
            self._place(found.resolve(), found.name)

    def named(self, names: Sequence[str]) -> list[Path]:
        """The inputs that a user means, by a path or by a file's name."""
        found: list[Path] = []
        for name in names:
            meant = Path(name).resolve(), (self._file.path.parent / name).resolve()
            matches = [path for path in self.places if path in meant]
            matches = matches or [p for p, to in self.places.items() if name in (p.name, to)]
            if not matches:
                remedy = suggest(Path(name).name, [path.name for path in self.places])
                raise InputError(f"the study reads no file {name!r}. {remedy}", self._file.path)
            found += matches
        return found

    def as_csv(self, path: Path) -> None:
        """Give an input that the bundle will write anew a name that says so."""
        del self.places[path]
        self._place(path, path.with_suffix(".csv").name)

    def study(self, private: Private) -> dict[str, Any]:
        """The study file's tables, naming the bundle's files and holding nothing private."""
        data = copy.deepcopy(self._file.data)
        data.pop("store", None)
        data.pop("journal", None)
        for name, place, found in self._file.inputs:
            *tables, key = place.split(".")
            table = data
            for step in tables:
                table = cast("dict[str, Any]", table[step])
            table[key] = _renamed(table[key], name, self.places[found.resolve()])
        for group in (group for group in ("providers", "models") if group in data):
            tables = {name: public_settings(table) for name, table in data[group].items()}
            data[group] = mapped(tables, private.cleaned)
        return data

    def _place(self, path: Path, name: str) -> None:
        taken = {place.casefold() for place in self.places.values()}
        place, copies = f"inputs/{name}", 1
        while place.casefold() in taken:
            copies += 1
            place = f"inputs/{copies}/{name}"
        self.places.setdefault(path, place)


def _renamed(value: Any, name: str, place: str) -> Any:
    """An own protocol is named with its function, as in "debate.py:converse"."""

    def rename(text: str) -> str:
        return place + text[len(name) :] if name in (text, text.rpartition(":")[0]) else text

    return mapped(value, rename)


def _modules(protocol: Path) -> dict[Path, str]:
    """The modules beside an own protocol that loading it imported."""
    folder = protocol.parent.resolve()
    found: dict[Path, str] = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        path = Path(file).resolve() if isinstance(file, str) else None
        if path and path.suffix == ".py" and path.is_relative_to(folder):
            inside = path.relative_to(folder)
            # An environment may lie in the folder too, but its modules are not named from here.
            dotted = ".".join(inside.with_suffix("").parts).removesuffix(".__init__")
            if name == dotted:
                found[path] = f"inputs/{inside.as_posix()}"
    return found
