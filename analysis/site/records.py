"""What a site keeps of each wave, so that a later build need not read its answers again."""

import re
from hashlib import blake2b
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from ..methods.results import Result
from ..origin import Served

MANIFEST = "site.json"


class Note(NamedTuple):
    """One thing to say of a wave. Only a "difference" or a "null" rests on tests."""

    kind: Literal["difference", "null", "new", "version", "gap", "caution"]
    headline: str
    detail: str = ""
    models: tuple[str, ...] = ()
    earlier: str = ""
    """The wave that it was compared with."""
    filters: tuple[tuple[str, str], ...] = ()
    """What its answers have in common, besides the model."""


class Omitted(NamedTuple):
    """An input whose text is withheld."""

    study: str
    place: str
    digest: str

    def continues(self, other: "Omitted") -> bool:
        """It is that file, though it was edited, or it or its study was renamed."""
        return self.digest == other.digest or self[:2] == other[:2]


class _Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")


class Entry(_Record):
    """One wave of one study. Models have today's names."""

    study: str
    wave: str
    key: str
    """A digest of all that its results and its report were made from."""
    title: str = ""
    date: str = ""
    simulated: bool = False
    results: list[Result] = []
    served: list[Served] = []
    lacking: dict[str, tuple[int, int]] = {}
    """For each unfinished model, the conversations that are pending or failed, and all of them."""
    called: dict[str, list[str]] = {}
    """What its report calls each model."""
    has_report: bool = False
    notes: list[Note] = []
    notes_key: str = ""

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(one.model for one in self.results))

    @property
    def folder(self) -> str:
        return f"studies/{slug(self.study)}/{slug(self.wave)}"

    @property
    def tests(self) -> str:
        """The file with the tests of what changed in it."""
        return f"changes/{slug(self.study)}/{slug(self.wave)}.csv"


class Site(_Record):
    generator: Literal["hustings site"]
    id: str
    """The feed's, which stays the same from build to build."""
    studies: dict[str, list[Entry]] = {}
    """Each one's waves, oldest first."""
    withheld: list[Omitted] = []
    files: list[str] = []


def slug(name: str) -> str:
    """A file name of its own on every file system, which an address can hold as it is."""
    plain = re.sub(r"[^a-z0-9._]+", "-", name.lower())[:60].strip("-._")
    digest = blake2b(name.encode(errors="replace"), digest_size=4).hexdigest()
    return plain if name and plain == name else f"{plain}-{digest}".lstrip("-")
