"""A study's waves as they go into a bundle's store, whose study has no keys and no paths."""

from typing import Any, NamedTuple

from ...engine.arms import Wave
from ...store.waves import Record
from ..reporting.privacy import Private, mapped, portable, public_settings
from ..results import Results
from ..studyfile import StudyFile


class Carried(NamedTuple):
    """The first three are those of `store.compact.Changes`."""

    arms: dict[bytes, bytes]
    models: dict[str, str]
    records: dict[str, Record]

    @property
    def rekeyed(self) -> bool:
        """Whether the copy's models differ from the study's in what keys are made of."""
        return any(old != new for old, new in self.models.items())


def carried(results: Results, copy: StudyFile, private: Private) -> Carried:
    """A wave of today's study goes under the copy of that. Any other keeps its own record."""
    found = Carried({}, {}, {})
    for name in results.waves:
        old = results.in_wave(name)
        new = old.wave if old.restored else Wave(name, copy.models, copy.providers)
        found.arms.update({old.fingerprint(arm): new.fingerprint(arm) for arm in old.arms})
        found.models.update({old.wave.marks[k].hex(): mark.hex() for k, mark in new.marks.items()})
        if old.restored:
            found.records[name] = _public(old, private)
    return found


def _public(wave: Results, private: Private) -> Record:
    record = wave.reader.records[wave.wave.name]
    file: StudyFile = wave.protocol.study
    inputs = {one.name for one in file.inputs}

    def clean(text: str) -> str:
        return private.cleaned(portable(text) if text in inputs or ".py:" in text else text)

    study: dict[str, Any] = {k: v for k, v in record.study.items() if k not in ("store", "journal")}
    for group in ("providers", "models"):
        study[group] = {name: public_settings(table) for name, table in file.data[group].items()}
    digests = record.digests | {
        "marks": {name: mark.hex() for name, mark in wave.wave.marks.items()},
        "files": {clean(name): its for name, its in record.digests.get("files", {}).items()},
    }
    digests.pop("settings", None)  # They would differ from the copy's where nothing has changed.
    return record._replace(study=mapped(study, clean), digests=digests)
