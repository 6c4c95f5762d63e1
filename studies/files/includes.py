"""`include`: providers and models that several studies take from one file."""

import os
from pathlib import Path
from typing import Any

from ...providers.settings import ModelSettings, ProviderSettings, Table
from ..errors import InputError
from .validation import read_toml, validate

GROUPS = ("providers", "models")
MOST_FILES = 100


class Panel(Table):
    """All that an included file holds. Of a study, only these keys are taken."""

    include: str | list[str] = []
    """Files of providers and models, which may include others."""
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}


class Included:
    def __init__(self, path: Path, data: dict[str, Any]) -> None:
        self._path = path
        self.data = {key: value for key, value in data.items() if key != "include"}
        """The study as if it were one file, with the included tables first."""
        self.files: dict[Path, Path] = {}
        """The study's file and those that it includes, by their real paths."""
        self._origins: dict[str, Path] = {}
        """The file of each table, by a place such as `models.NAME`."""
        self._tables: dict[str, dict[str, Any]] = {group: {} for group in GROUPS}
        self._take([path], data)
        self.data |= {group: tables for group, tables in self._tables.items() if tables}

    def file_of(self, place: str) -> Path:
        """The file that holds a place such as `models.NAME.id`. A name may have dots."""
        while place and place not in self._origins:
            place = place.rpartition(".")[0]
        return self._origins.get(place, self._path)

    def _take(self, chain: list[Path], data: dict[str, Any]) -> None:
        """`chain` leads from the study to the file that holds `data`."""
        path = self.files[chain[-1].resolve()] = chain[-1]
        if len(chain) == 1 or "protocol" in data:
            data = {key: value for key, value in data.items() if key in Panel.model_fields}
        panel = validate(Panel, data, path)
        for name in [panel.include] if isinstance(panel.include, str) else panel.include:
            self._follow(chain, _shortest(path.parent / Path(name).expanduser()))
        for group, tables in self._tables.items():
            for name, table in data.get(group, {}).items():
                first = self._origins.setdefault(place := f"{group}.{name}", path)
                if tables.setdefault(name, table) != table:
                    problem = f"{first} defines this too, in another way. Delete one of the two, "
                    raise InputError(f"{problem}or give it another name.", path, place)

    def _follow(self, chain: list[Path], other: Path) -> None:
        if not other.is_file():
            problem = f"there is no file {other}. Paths are relative to the file that names them."
        elif other.resolve() in map(Path.resolve, chain):
            problem = f"this leads back to {other}, which makes a loop. Take out one `include`."
        elif other.resolve() in self.files:
            return
        elif len(self.files) > MOST_FILES:
            problem = f"the limit is {MOST_FILES} included files. Join some of them."
        else:
            self._take([*chain, other], read_toml(other))
            return
        raise InputError(problem, chain[-1], "include")


def _shortest(path: Path) -> Path:
    """Without the steps down and up again, unless one of them follows a link."""
    short = Path(os.path.normpath(path))
    return short if os.path.realpath(short) == os.path.realpath(path) else path
