"""A study file with its protocol and its store: what a run, a redo and every reader start from."""

import logging
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from hashlib import file_digest
from pathlib import Path

from ...engine import keys
from ...engine.arms import Arm, Shard
from ...engine.conversation import Converse, Item
from ...store import schema
from ...store.items import Items
from ...store.reader import read_store
from ...store.schema import StoreError
from ..errors import InputError, suggest
from ..imports.wave import waves_of
from ..results import Results, label_of, version
from ..studyfile import StudyFile
from .history import History, MakeProtocol
from .refusals import Refusals
from .shards import Stores, shard_stores, store_of

log = logging.getLogger(__name__)

_LONGEST_WAVE = 64


class StoredStudy:
    def __init__(
        self,
        file: StudyFile,
        make: MakeProtocol,
        conversation: Converse | None,
        store: Path,
        wave: str | None,
    ) -> None:
        self.refusals = Refusals(file, store, own_protocol=conversation is not None)
        self.refusals.recall()
        self.file, self.protocol, self._make = file, make(file, conversation), make
        self._conversation, self._original = conversation, self  # A run works on a copy.
        self.in_memory = conversation is not None
        """Whether its protocol is a function, which can change in ways that no fingerprint sees."""
        self.store = store
        self.only: Sequence[str] = ()
        """The respondents to work on, if not all."""
        self._shard = Shard()
        self._kept: Items | None = None
        self._seen: Stores | None = None
        self.wave = wave and wave.strip()
        """The wave that the user chose, if any. The unnamed one is the empty string."""
        if self.wave and not (self.wave.isprintable() and len(self.wave) <= _LONGEST_WAVE):
            raise InputError(f"a wave's name is one line of up to {_LONGEST_WAVE} characters.")

    def adopt_refusals(self) -> bool:
        """Do without what servers have refused in a run, and say whether they refused anything."""
        if refused := self.refusals.adopt():
            self.protocol = self._original.protocol = self._make(self.file, self._conversation)
        return refused

    def use_shard(self, shard: Shard) -> None:
        """Work on one shard, in a store of its own beside the study's."""
        self._shard, self.store = shard, store_of(self.file, shard)

    def use_models(self, names: Sequence[str]) -> None:
        for name in names:
            self.file.check_model(name, "")
            if name not in self.file.respondents:
                remedy = "It answers for the respondents that need it. Name those."
                raise InputError(f"the model {name!r} is no respondent. {remedy}", self.file.path)
        self.only = names

    def follow_rename(self) -> None:
        """Give the stores of a study file that was renamed its new name."""
        home = self.file.path.with_suffix(".db")
        if "store" in self.file.data or self.file.store == home:
            return
        old, new = self.file.store.stem, home.stem
        paths = [self.file.store, *self.shard_stores()]
        if self.store in (*paths, store_of(self.file, self._shard)):
            try:
                for path in filter(Path.exists, paths):
                    schema.move(path, path.with_name(path.name.replace(old, new, 1)))
            except StoreError as error:
                raise InputError(str(error)) from None
            log.warning("The study was renamed, so %s is now %s.", self.file.store, home)
            self.store = self.store.with_name(self.store.name.replace(old, new, 1))
            self.file.store = home

    @property
    def has_own_code(self) -> bool:
        return self.in_memory or any(one.place == "protocol" for one in self.file.inputs)

    def stores(self) -> Stores:
        try:
            return Stores(self.file, self.store, self._shard)
        except StoreError as error:
            raise InputError(str(error)) from None

    def _names(self) -> Stores:
        """For following renames. A run looks once, since its own record changes none of them."""
        if self._kept and not self._seen:
            self._seen = self.stores()
        return self._seen or self.stores()

    def arms(self, results: Results, limit: int | None = None) -> list[Arm]:
        """Those of the chosen respondents, and of a pilot if the protocol applies `limit`."""
        arms = results.arms
        arms = results.protocol.limit_arms(arms, limit) if limit else arms
        return [arm for arm in arms if not self.only or results.names[arm.model] in self.only]

    @property
    def shard(self) -> Shard:
        if self._shard.count == 1:
            return self._shard
        return replace(self._shard, first_names=self._names().first_names())

    def shard_stores(self) -> list[Path]:
        return shard_stores(self.file)

    @contextmanager
    def results(
        self, *, to_run: bool = False, as_edited: bool = False, store: Path | None = None
    ) -> Generator[Results]:
        """Of the chosen wave, or else the unnamed one, or if that never ran, the latest.

        It is as it last ran, or `as_edited` since, unless it is closed. A wave `to_run` is as
        edited, may be new, and is the unnamed one unless another was chosen.
        """
        keyed = self._names().keyed()
        current, index = self.items(), self.protocol.index
        imported = [*waves_of(index).values()] if index else []
        try:
            with (
                read_store(store or self.store, current, imported) as reader,
                History(reader, self.protocol, self._make, keyed) as history,
            ):
                name = self._wave_among(reader.waves, to_run)
                edited = (to_run or as_edited) and name not in reader.waves[:-1]
                yield history.as_edited(name) if edited else history.as_it_stood(name)
        except StoreError as error:
            raise InputError(str(error)) from None

    def _wave_among(self, known: list[str], to_run: bool) -> str:
        wave = self.wave
        if wave is None:
            return "" if to_run or "" in known or not known else known[-1]
        if not wave or wave in known:
            return wave
        if wave.casefold() == label_of("", known):
            return ""
        named = [each for each in known if each]
        if twin := next((each for each in named if each.casefold() == wave.casefold()), None):
            raise InputError(f"there is no wave {wave!r}. Did you mean {twin!r}?", self.store)
        if to_run:
            return wave
        if named:
            remedy = suggest(wave, named)
        elif self.store == self.file.store and self.shard_stores():
            remedy = "A shard's wave counts once it is merged."
        else:
            remedy = "Begin one with `hustings run --wave NAME`."
        raise InputError(f"there is no wave {wave!r}. {remedy}", self.store)

    @contextmanager
    def keeping_items(self) -> Generator[None]:
        """Take the items files for what they are now, though the user may edit them meanwhile.

        Once a run has copied them into the store, nothing inside reads them again.
        """
        before, self._kept = self._kept, self.items()
        try:
            yield
        finally:
            self._kept, self._seen = before, None

    def items_of(self, wave: str) -> Items:
        """Those that a closed wave was asked about."""

        def read() -> Iterator[Item]:
            with self.results() as results:
                stood = results.in_wave(wave)
                yield from (
                    stood.reader.as_in(wave, whole=True) if stood.restored else stood
                ).items()

        signature = keys.digest(self.items().signature, keys.canonical(wave))
        return Items(signature, read, self.protocol.uses)

    def items(self) -> Items:
        if self._kept:
            return self._kept
        if self.protocol.index:
            self.protocol.index.refresh()
        settings = {k: v for k, v in self.file.data.items() if k not in ("providers", "models")}
        parts = [keys.canonical([version(), type(self.protocol).__name__, settings])]
        for source in self.protocol.sources():
            with source.open("rb") as file:
                parts.append(file_digest(file, "sha256").digest())
        return Items(keys.digest(*parts), self.protocol.items, self.protocol.uses)
