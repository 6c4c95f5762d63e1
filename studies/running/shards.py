"""A study's stores side by side: its own, and one for each shard.

Between them no call is paid for twice, and one budget holds, whether or not they were merged. A
run reads the ledgers of all that lie beside the study file. It takes over the calls of those that
split the study in another way, since they may have had its conversations.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from glob import escape
from pathlib import Path
from typing import Any, NamedTuple

from ...engine.arms import Shard
from ...engine.keys import Keyed
from ...providers.settings import ModelSettings
from ...store import schema
from ...store.overview import Overview, PastRun, overview
from ...store.records import Batch, Spending
from ...store.schema import StoreError
from ..studyfile import StudyFile
from .renames import sources


def store_of(file: StudyFile, shard: Shard) -> Path:
    main = file.store
    return main.with_name(f"{main.stem}.shard-{shard.index}-of-{shard.count}{main.suffix}")


def shard_stores(file: StudyFile) -> list[Path]:
    main = file.store
    return sorted(main.parent.glob(f"{escape(main.stem)}.shard-*-of-*{escape(main.suffix)}"))


class Former(NamedTuple):
    path: Path
    certain: bool
    """If not, it is of a format that kept no name of the study file."""


def former_store(file: StudyFile) -> Former | None:
    """For a study with no store yet: one beside it with its models, whose study file has gone."""
    if "store" in file.data or file.store.exists() or shard_stores(file):
        return None
    ids = {model.id for model in file.models.values()}
    found: dict[Path, Former] = {}
    for path in sorted(file.store.parent.glob("*.db")):
        main = path.with_name(re.sub(r"\.shard-\d+-of-\d+(?=\.db$)", "", path.name))
        with suppress(StoreError):
            for run in [] if main.with_suffix(".toml").exists() else overview(path).runs[-1:]:
                name = run.terms.get("file")
                if (
                    run.study.get("protocol") == file.data.get("protocol")
                    and "store" not in run.study
                    and ids & {model["id"] for model in run.models.values()}
                    and (Path(name).stem == main.stem if name else not any(run.simulated.values()))
                    and not (name and path.with_name(name).exists())
                ):
                    same = run.study.get("items") == file.data.get("items")
                    found[main] = Former(main, bool(name) and same)
    first = next(iter(found.values()), None)
    return first and first._replace(certain=first.certain and len(found) == 1)


def split_of(store: Overview) -> str | None:
    """The shard that last ran in a store, as K/N. None if that was the whole study."""
    return store.runs[-1].shard if store.runs else None


def collectable(models: Mapping[str, ModelSettings], batch: Batch) -> list[str]:
    """The study's models whose calls may be in this batch, under whatever name they now have."""
    sent_to = (batch.provider, batch.model_id)
    return [name for name, model in models.items() if (model.provider, model.id) == sent_to]


class Stores:
    """The store in use, and the study's others. One that `--store` names alone has no others."""

    def __init__(self, file: StudyFile, store: Path, shard: Shard) -> None:
        self._file, self._shard = file, shard
        self.own = overview(store)
        self.others: list[Overview] = []
        self.damaged: list[StoreError] = []
        related = shard.count > 1 or store.resolve() in (
            file.store.resolve(),
            store_of(file, shard).resolve(),
        )
        for path in (file.store, *shard_stores(file)) if related else ():
            try:
                if path.resolve() != store.resolve() and schema.exists(path):
                    self.others.append(overview(path))
            except StoreError as error:
                if path == file.store:
                    raise
                self.damaged.append(error)
        self.consider(())

    def consider(self, more: Iterable[Overview]) -> None:
        """Count the runs of these stores too as the study's."""
        runs = {run.uid: run for store in (self.own, *self.others, *more) for run in store.runs}
        self.runs: list[PastRun] = sorted(runs.values(), key=lambda run: run.started)
        self.sources = sources(self.runs, self._file.for_the_record())

    def keyed(self) -> dict[str, Keyed]:
        models = self._file.models.items()
        return {name: self.sources[model.provider, model.id].keyed for name, model in models}

    def provider_now(self, provider: str, id: str) -> str:
        """The name that a model's provider has been given since."""
        if (provider, id) in self.sources:
            return provider
        heirs = (p for (p, its), one in self.sources.items() if its == id and provider in one.names)
        return next(heirs, provider)

    def batches(self, store: Overview) -> dict[Batch, float]:
        """A store's batches, under today's names of their providers."""
        return {
            batch._replace(provider=self.provider_now(batch.provider, batch.model_id)): hold
            for batch, hold in store.batches.items()
        }

    def cap(self) -> float | None:
        """That of the latest run."""
        return next((run.terms["cap"] for run in reversed(self.runs) if "cap" in run.terms), None)

    def per_wave(self) -> bool:
        """Whether that cap counts each wave by itself."""
        terms = (run.terms for run in reversed(self.runs) if "cap" in run.terms)
        return next((one.get("per_wave", False) for one in terms), False)

    def overlapping(self) -> list[Overview]:
        """Those that may hold conversations of this run."""
        count = self._shard.count
        siblings = {store_of(self._file, Shard(n + 1, count)) for n in range(count)}
        return [other for other in self.others if count == 1 or other.path not in siblings]

    def spending(
        self, models: Mapping[str, ModelSettings], rehearsal: bool, wave: str | None = None
    ) -> list[Spending]:
        """All that was spent, and what the batches hold that a run of `models` will not collect.

        The simulator's dollars count only in a `rehearsal`. Given a `wave`, other waves' do not.
        """
        every = [self.own, *self.others]
        free = {(r.uid, name) for r in self.runs for name in r.simulated if r.simulated[name]}
        entries = [e for s in every for e in s.ledger.items() if rehearsal or e[0] not in free]
        apart = {run.uid for run in self.runs if wave not in (None, run.wave)}
        entries = [e for e in entries if e[0][0] not in apart]
        latest = {key: spent for key, (_, spent) in sorted(entries, key=lambda e: e[1][0])}
        # A copy of this very shard, such as a checkpoint, may show a batch that has come back.
        copy = store_of(self._file, self._shard) if self._shard.count > 1 else None
        return [*latest.values()] + [
            Spending(split_of(store), batch.model, hold, 0, 0)
            for store in every
            for batch, hold in self.batches(store).items()
            if (not collectable(models, batch) if store is self.own else store.path != copy)
        ]

    def first_names(self) -> dict[str, str]:
        """For each model that was renamed, the name under which shards first ran it."""
        versions = [
            {
                name: its | {"provider": self.provider_now(its.get("provider", ""), its["id"])}
                for name, its in run.models.items()
            }
            for run in self.runs
            if run.shard
        ]
        return _first_names([*versions, self._file.for_the_record()["models"]])


def _first_names(versions: Iterable[Mapping[str, Mapping[str, Any]]]) -> dict[str, str]:
    """A new name takes the place of one that the same model has lost, with like settings first."""
    known: dict[tuple[str, object, object], tuple[str, Mapping[str, Any]]] = {}
    firsts: dict[str, str] = {}
    for models in versions:
        now = {(name, its.get("provider"), its.get("id")): its for name, its in models.items()}
        lost = {key: known[key] for key in reversed(known) if key not in now}
        for exact in (True, False):
            for key in sorted(now.keys() - known.keys()):
                for old, (first, table) in lost.items():
                    if old[1:] == key[1:] and (table == now[key] or not exact):
                        known[key] = first, now[key]
                        del lost[old]
                        break
        known |= {key: (known.get(key, key)[0], table) for key, table in now.items()}
        firsts = {key[0]: known[key][0] for key in now}
    return {name: first for name, first in firsts.items() if name != first}
