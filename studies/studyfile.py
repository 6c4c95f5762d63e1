"""The study file: the keys that every protocol shares, checked before anything is sent."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import Field, NonNegativeInt

from .. import providers
from ..analysis.ledger import check_pages, replaceable
from ..providers.calls import SetupError
from ..providers.hosted.checks import check_model
from ..providers.provider import Traits
from ..providers.secrets import without_secrets
from .errors import InputError, suggest
from .files.includes import GROUPS, Included, Panel
from .files.validation import read_toml, validate
from .files.write import check_unread
from .printable import plain
from .prompting.answers.scores import MIN_MASS
from .prompting.reader import Reader

log = logging.getLogger(__name__)
T = TypeVar("T")


class _Common(Panel):
    protocol: str | None = None
    """The name of a method, or "FILE.py:FUNCTION"."""
    languages: list[str] | None = Field(None, min_length=1)
    """Codes, such as `en`. What happens without them depends on the protocol."""
    seed: NonNegativeInt = 42
    """For designs, samples of items and resampling. It is not sent to models."""
    reader: str | bool = True
    """The model that reads doubtful replies. With `false`, they have no answer."""
    min_mass: float = Field(MIN_MASS, ge=0, le=1)
    """Scored options that together hold less of the probability are no answer."""
    store: str | None = None
    """The SQLite file, by default the study's name with `.db`. The `.log` lies beside it."""
    journal: Literal["wal", "rollback"] = "wal"
    """`rollback` for NFS or Lustre. Commits are then slower, and wait for readers."""


class Input(NamedTuple):
    name: str
    """As the study file spells it."""
    place: str
    """The key that names it, such as `audit.labels`."""
    path: Path


class StudyFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        if path.is_dir() or path.suffix == ".db":
            raise InputError("this is no study file. Name the study's .toml file.", path)
        self.inputs: list[Input] = []
        """Each file that the protocol has asked for, so that no protocol need list its own."""
        self._included = Included(path, read_toml(path))
        self.data = self._included.data
        shared = {key: value for key, value in self.data.items() if key in _Common.model_fields}
        common = validate(_Common, shared, path)
        self.protocol = common.protocol or ""
        self.languages = _codes(common.languages)
        self.seed = common.seed
        self.reader = Reader(common.reader, common.min_mass)
        self.store = self._near(common.store) if common.store else path.with_suffix(".db")
        self.wal = common.journal == "wal"
        self.providers = common.providers
        self.models = {
            name: model.model_copy(update={"languages": _codes(model.languages)})
            for name, model in common.models.items()
        }
        self.respondents = {name: model for name, model in self.models.items() if model.respondent}
        self._traits: dict[str, Traits] = {}
        self._warned: set[str] = set()

    def check(self, own_keys: Collection[str]) -> None:
        """Check the file as a whole, given the top-level keys that its protocol reads."""
        self.check_keys(own_keys)
        for name, settings in self.providers.items():
            try:
                self._traits[name] = providers.traits(settings)
            except SetupError as error:
                raise self.error(f"providers.{name}", str(error)) from None
        for name, model in self.models.items():
            if model.provider not in self.providers:
                remedy = suggest(model.provider, self.providers)
                problem = f"there is no [providers.{model.provider}]. {remedy}"
                raise self.error(f"models.{name}.provider", problem)
            if model.opening and not self._traits[model.provider].exact:
                self._drop_opening(name)
            try:
                check_model(self.providers[model.provider], self.models[name])
            except SetupError as error:
                raise self.error(f"models.{name}", str(error)) from None
        if isinstance(self.reader.chosen, str):
            self.check_model(self.reader.chosen, "reader")
        if not (self.respondents or "imported" in self.data):
            raise self.error("models", "no model is surveyed. Add a [models.NAME] table.")

    def _drop_opening(self, name: str) -> None:
        """So that no key or methods section has it. The starter's stays when a provider changes."""
        problem = "this is left out, since only vllm, sglang and local can begin a reply."
        log.warning("%s", plain(self.error(f"models.{name}.opening", problem)))
        self._change(name, opening=None)

    def cache_prompts(self, name: str) -> None:
        """For a model whose prompts repeat its earlier ones. Its own `cache` stands, and a batch's
        rounds are too far apart for a cache to last."""
        model = self.models[name]
        wanted = model.cache is None and not self.batched(name)
        if wanted and providers.marks_cache(self.providers[model.provider], model):
            self._change(name, cache="prompt")

    def _change(self, name: str, **settings: object) -> None:
        self.models[name] = model = self.models[name].model_copy(update=settings)
        if model.respondent:
            self.respondents[name] = model

    def check_keys(self, own_keys: Collection[str]) -> None:
        known = [*_Common.model_fields, *own_keys]
        for key in self.data:
            if key not in known:
                raise self.error(key, f"unknown key {key!r}. {suggest(key, known)}")

    def check_model(self, name: str | None, place: str) -> None:
        """Check that a model which `place` names is defined."""
        if name is not None and name not in self.models:
            raise self.error(place, f"there is no model {name!r}. {suggest(name, self.models)}")

    def traits(self, model: str) -> Traits:
        """What the model can do: its provider's traits, with its own word on logprobs."""
        settings = self.models[model]
        logprobs = providers.has_logprobs(self.providers[settings.provider], settings)
        return replace(self._traits[settings.provider], logprobs=logprobs)

    def batched(self, model: str) -> bool:
        settings = self.models[model]
        return self.providers[settings.provider].batch if settings.batch is None else settings.batch

    def languages_of(self, model: str, default: Sequence[str]) -> list[str]:
        """The study's languages, or else `default`, cut to those that the model lists."""
        own = self.models[model].languages
        if not self.languages and model not in self._warned and set(own or ()) - set(default):
            self._warned.add(model)
            problem = "only narrows the study's. To add a language, set `languages` at the top."
            log.warning("%s", plain(self.error(f"models.{model}.languages", f"this {problem}")))
        return [code for code in self.languages or default if own is None or code in own]

    def file(self, key: str) -> Path | None:
        """The file that a top-level key names."""
        name = self.data.get(key)
        if name is not None and not isinstance(name, str):
            raise self.error(key, "this should be a file's path, in quotes.")
        return None if name is None else self.resolve(name, key)

    def files(self, names: str | Sequence[str], place: str) -> list[Path]:
        """The files of a key that takes one or a list."""
        return [
            self.resolve(name, place) for name in ([names] if isinstance(names, str) else names)
        ]

    def items_file(self) -> Path:
        if (path := self.file("items")) is None:
            raise self.error("items", 'the key is missing. Add `items = "FILE.csv"` at the top.')
        return path

    def resolve(self, name: str, place: str) -> Path:
        path = self._near(name)
        if not path.is_file():
            problem = f"there is no file {path}. Paths are relative to the study file."
            raise self.error(place, problem)
        self.inputs.append(Input(name, place, path))
        return path

    def check_output(self, out: Path) -> None:
        """Refuse a file, or a report's folder, that would take the place of one of the study's."""
        check_pages(out)
        written = [out, *(out / name for name in replaceable(out))]
        check_unread(
            written, [*self._included.files, self.store, *(one.path for one in self.inputs)]
        )

    def _near(self, name: str) -> Path:
        return self.path.parent / Path(name).expanduser()

    def section(self, key: str, shape: type[T]) -> T:
        return validate(shape, self.data.get(key, {}), self.path, key)

    def error(self, place: str, problem: str) -> InputError:
        return InputError(problem, self._included.file_of(place), place)

    def for_the_record(self) -> dict[str, Any]:
        """The study, less the places where users put keys."""
        tables = {
            group: {name: without_secrets(one) for name, one in self.data.get(group, {}).items()}
            for group in GROUPS
        }
        return self.data | tables | {"min_mass": self.reader.min_mass}


def _codes(languages: list[str] | None) -> list[str] | None:
    return languages and list(dict.fromkeys(code.strip().lower() for code in languages))
