"""One run of a study, from taking the store to the closing summary."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Generator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...engine.arms import Arm, Wave
from ...engine.questions import Model
from ...engine.run import Options, Progress, Run
from ...providers.settings import ModelSettings
from ...store import batches, items, merge, redo, schema, waves
from ...store.overview import Overview
from ...store.schema import StoreError
from ...store.writer import Store, open_store
from ..errors import InputError
from ..imports.wave import waves_of
from ..printable import plain
from ..prompting.answers import declines
from ..provenance import SIMULATED
from ..results import Results, version
from ..stopping import Stopping
from .alerts import notices
from .connections import connected
from .consent import Consent, Request, consent
from .history import to_record
from .shards import Stores, collectable, former_store, split_of, store_of
from .simulation import answers_of, is_simulator
from .stored import StoredStudy
from .summary import Summary, summarise

if TYPE_CHECKING:
    from .rounds import Rounds

log = logging.getLogger(__name__)

_EARLY = 10  # scored replies, before low mass is told
_LONG_LOG = 512 << 20  # bytes
_MANY = 20_000  # conversations, whose rereading takes long enough to show

_Terms = dict[str, Any]


class Runner:
    def __init__(self, study: StoredStudy, request: Request) -> None:
        self._study, self._request = study, request
        index, self._waves = study.protocol.index, [study.wave or ""]
        if index and study.wave is None and not study.file.respondents:  # It can only judge.
            self._waves = [*waves_of(index).values()] or self._waves
        study.wave = self._waves[0]
        self._run: Run | None = None
        self._rounds: Rounds | None = None
        self._told: set[tuple[object, ...]] = set()
        self._notes: dict[tuple[object, ...], str] = {}
        self._held_up: dict[str, str] = {}
        self.stopped = False
        self.log_path = study.store.with_suffix(".log")

    def stop(self) -> None:
        """End the run soon and cleanly. Call it on the run's loop."""
        self.stopped = True
        if self._run:
            self._run.stop()

    def progress(self) -> list[Progress]:
        return self._run.progress() if self._run else []

    def news(self) -> list[str]:
        """What the user should hear of now, and has not yet."""
        alerts = [(row.model, alert) for row in self.progress() for alert in row.account.alerts]
        told = self._notes | {
            n.topic: f"Warning, {n.text}" for n in notices(alerts, self._study.protocol, _EARLY)
        }
        told |= {(text,): text for text in self._study.refusals.news}
        if self._run and (rereading := self._run.rereading).total > _MANY:
            tenths = 10 * rereading.done // rereading.total
            told[tenths,] = (
                f"Reading {rereading.total:,} stored conversations again: {tenths / 10:.0%}"
            )
        with suppress(OSError):
            if (size := Path(f"{self._study.store}-wal").stat().st_size) > _LONG_LOG:
                told["log", size.bit_length()] = (
                    f"Warning, the store's write-ahead log has grown to {size / 1e6:,.0f} MB, "
                    "because another program keeps a query open on the store. Close that program."
                )
        news = [text for topic, text in told.items() if topic not in self._told]
        self._told.update(told)
        return news

    async def run(self) -> Summary:
        """Raises `InputError` before anything is sent, or `StoreError` if the store then fails."""
        with self._study.keeping_items():
            summary, later = await self._run_study(), iter(self._waves[1:])
            while not self.stopped:
                if not self._study.adopt_refusals():
                    if summary.pending or (wave := next(later, None)) is None:
                        break
                    self._study.wave = wave
                # Whatever there was to ask the user has been asked.
                self._request, sent = self._request._replace(yes=True), summary.sent
                summary = await self._run_study()
                summary.sent += sent
            return summary

    async def _run_study(self) -> Summary:
        study, request, shard = self._study, self._request, self._study.shard
        if shard.count > 1 and (study.protocol.adaptive or self._stopping):
            problem = "this study chooses its work from its results, so it cannot be sharded."
            if self._stopping:
                key = "stop_early" if self._stopping.target is None else "target_error"
                problem = (
                    f"with {key} a model's answers must be in one store, so the study cannot be "
                    "sharded. Give each job a --model and a --store of its own, and merge those."
                )
            raise study.file.error("", problem)
        study.protocol.check_runnable()
        limit = None if study.protocol.limits_arms else request.limit
        began = fresh = False
        try:
            fresh = not schema.exists(study.store)
            own = study.store in (study.file.store, store_of(study.file, shard))
            former = former_store(study.file) if own else None
            async with (
                connected(study.file, self._needed()) as models,
                open_store(study.store, wal=study.file.wal) as store,
            ):
                stores = study.stores()
                cap = self._cap(stores, models)
                await store.do(items.save, study.items())
                await self._take_over(store, stores, models)
                with study.results(to_run=True) as results:
                    if not results.closed:
                        study.protocol.check_with_items(results)
                    agreed = await consent(study, results, request, former)
                terms = agreed.terms | {"cap": cap, "per_wave": self._per_wave(stores)}
                await self._begin(
                    store, stores, str(shard) if shard.count > 1 else None, agreed, terms
                )
                began = True
                options = Options(limit, cap, request.retry_failed, request.replay, shard)
                with _logging_to(self.log_path):
                    await self._collect(store, models, agreed, options)
                await self._note_simulators(store, stores, models, terms)
        except StoreError as error:
            if began:
                raise
            raise InputError(str(error)) from None
        except InputError:
            if not began and fresh:
                study.store.unlink(missing_ok=True)
            raise
        with study.results(to_run=True) as results:
            arms = self._arms(results)
            if self._rounds and limit:  # Its pilot has the first items of another order.
                places = self._rounds.order.items[:limit].tolist()
                results, limit = results.part(arms, places, stops=True), None
            summary = summarise(results, arms, shard, limit)
        summary.sent, summary.cap = sum(row.account.calls for row in self.progress()), cap
        summary.per_wave = self._per_wave(stores)
        if self._run and not request.replay:
            summary.reread, summary.changed = self._run.rereading.done, self._run.rereading.changed
        return summary

    @property
    def _stopping(self) -> Stopping | None:
        stopping = self._study.protocol.stopping
        return stopping if stopping and stopping.on else None

    def _needed(self) -> list[str]:
        """The models to connect. With --model, the other respondents need no key."""
        study = self._study
        if not study.only or study.has_own_code:  # That may ask any model.
            return list(study.file.models)
        with study.results(to_run=True) as results:
            wanted = {name for arm in study.arms(results) for name in arm.asks}.union(study.only)
        return [n for n, model in study.file.models.items() if n in wanted or not model.respondent]

    async def _begin(
        self, store: Store, stores: Stores, shard: str | None, agreed: Consent, terms: _Terms
    ) -> None:
        """Put the run on record, and its study as that of its wave unless the wave is closed."""
        study, file, wave = self._study, self._study.file, agreed.wave
        if agreed.closed and agreed.arms:
            await store.do(items.save, study.items_of(wave.name))
        await store.begin(version(), file.for_the_record(), shard, wave.name)
        if not agreed.closed:
            with study.results(to_run=True) as results:
                every = [(wave.fingerprint(arm), *arm.on_record) for arm in results.arms]
            await store.register(every, wave.name)
        record = None if agreed.closed else to_record(file, wave, study.in_memory)
        rehearsed = {
            (run.uid, name)
            for turn in agreed.turns
            for run in stores.runs
            for name in answers_of(run, stores.sources, file.models[turn.model])
            if turn.to_real and run.simulated[name]
        }

        def save(db: sqlite3.Connection) -> None:
            waves.save_terms(db, store.run, self._terms(stores) | terms)
            batches.follow_provider(db, stores.batches(stores.own))
            if record:
                waves.save(db, store.run, *record)
            if rehearsed:
                redo.end_rehearsal(db, rehearsed, time.time())

        await store.do(save)

    def _terms(self, stores: Stores) -> _Terms:
        keyed = {name: [*its] for name, its in stores.keyed().items()}
        return {"keyed": keyed, "file": self._study.file.path.name}

    async def _note_simulators(
        self, store: Store, stores: Stores, models: Mapping[str, Model], terms: _Terms
    ) -> None:
        """So that a later run can tell when a real server has taken the simulator's port."""
        asked = {
            models[row.model].settings.provider
            for row in self.progress()
            if any(name.startswith(SIMULATED) for name in row.account.reported)
        }
        if found := [
            name for name in asked if await is_simulator(self._study.file.providers[name])
        ]:
            terms = self._terms(stores) | terms | {"simulators": found}
            await store.do(waves.save_terms, store.run, terms)

    async def _take_over(self, store: Store, stores: Stores, models: Mapping[str, Model]) -> None:
        """Copy in what a pilot, a merge or shards hold of this run's work, so it is paid once."""
        file = self._study.file
        for error in stores.damaged:
            log.warning("%s", plain(f"Left out, with what it has spent: {error}"))
        others = [other._replace(batches=stores.batches(other)) for other in stores.overlapping()]
        for other in others:
            if schema.in_use(other.path):
                raise StoreError(
                    f"{other.path} is in use by another run, which may be asking the same "
                    "questions. Wait for that one or stop it."
                )
        for other in others:
            if any(collectable(_settings(models), batch) for batch in other.batches):
                await self._collect_batches(other, stores, models)
            if await store.do(merge.catch_up, other.path) and other.path != file.store:
                self._notes[other.path, "taken"] = f"Took over the calls of {other.path}."

    async def _collect_batches(
        self, other: Overview, stores: Stores, models: Mapping[str, Model]
    ) -> None:
        """Have another store's batches come back into it. Models must not ask their calls again."""
        file = self._study.file
        self._notes[other.path, "batch"] = f"Collecting the batches of {other.path} first."
        async with open_store(other.path, wal=file.wal) as store:
            await store.begin(version(), file.for_the_record(), split_of(other), other.wave)
            await store.do(waves.save_terms, store.run, self._terms(stores))
            await store.do(batches.follow_provider, other.batches)
            wave = Wave(other.wave, file.models, file.providers, stores.keyed())
            self._run = run = Run(store, wave, Options(retry_failed=self._request.retry_failed))
            await run.open(models, self._declines)
            try:
                if not self.stopped:
                    await run.collect([])
            finally:
                await run.close()
            for batch in await store.do(batches.outstanding):
                names = collectable(_settings(models), batch)
                why = next(filter(None, (store.account(name).stopped for name in names)), "")
                self._held_up |= dict.fromkeys(names, why and f"its batch in {other.path}: {why}")

    def _declines(self, text: str) -> bool:
        return any(declines(text, code) for code in self._study.file.languages or ["en"])

    async def _collect(
        self, store: Store, models: Mapping[str, Model], agreed: Consent, options: Options
    ) -> None:
        """Run the agreed arms, and those that an adaptive protocol adds."""
        study, wave, arms = self._study, agreed.wave, agreed.arms
        adaptive = study.protocol.adaptive and not agreed.closed
        with study.results(to_run=True) as results:
            stored = [
                (
                    each.wave,
                    [a for a in each.arms if {a.lane, *a.asks} <= models.keys()],
                    each is not results or each.closed,
                )
                for each in map(results.in_wave, results.waves)
            ]
        stored += [(wave, arms, False)] if agreed.replays else []
        run = Run(store, wave, options)
        stores = study.stores()
        counted = wave.name if self._per_wave(stores) else None
        spending = stores.spending(_settings(models), agreed.rehearsal, counted)
        await run.open(models, self._declines, spending)
        self._run = run
        study.refusals.watch(models, run.wind_down)
        for name, reason in self._held_up.items():
            run.halt(name, reason)
        log.info("run %d of %s begins", store.run, study.file.path)
        try:
            for each, its, kept in stored:
                await run.reread(each, its, closed=kept)
            if arms and self._stopping:
                from .rounds import Rounds  # It needs pandas.

                await store.committed()
                self._rounds = await asyncio.to_thread(Rounds, study, self._stopping, arms, options)
                await self._rounds.collect(run, store)
            else:
                await self._at_once(run, wave, self._adapted() if adaptive else arms, adaptive)
        finally:
            await run.close()
        for row in run.progress():
            log.info("%s: %d calls, %d left, %d failed", row.model, row.account.calls, *row[2:4])

    async def _at_once(self, run: Run, wave: Wave, arms: list[Arm], adaptive: bool) -> None:
        seen: set[bytes] = set()
        while not self.stopped:
            new = [arm for arm in arms if wave.fingerprint(arm) not in seen]
            if new or not seen:  # Even with no arm, there may be batches to collect.
                await run.collect(new)
            if not (new and adaptive):
                break
            seen.update(map(wave.fingerprint, new))
            arms = self._adapted()
            await asyncio.sleep(0)  # Lets a signal in.

    def _arms(self, results: Results) -> list[Arm]:
        limit = self._request.limit if results.protocol.limits_arms else None
        return self._study.arms(results, limit)

    def _adapted(self) -> list[Arm]:
        with self._study.results(to_run=True) as results:
            return self._arms(results)

    def _per_wave(self, stores: Stores) -> bool:
        return stores.per_wave() if self._request.budget is None else self._request.per_wave

    def _cap(self, stores: Stores, models: Mapping[str, Model]) -> float | None:
        """The budget that was given, or else the one that the store remembers."""
        given = self._request.budget
        cap = stores.cap() if given is None else None if given == "none" else given
        if cap is None:
            return None
        remembered = f"The cap of ${cap:g} from an earlier run holds. `--budget none` lifts it."
        if given is None:
            self._notes["cap",] = remembered
        for name, model in models.items():
            if model.price is None:
                problem = (
                    "a budget needs this model's price, which is unknown. Add "
                    "`price = { input = 2.5, output = 10 }`, in US dollars for a million tokens."
                )
            elif model.price.cost(1, 1) and model.settings.max_tokens is None:
                problem = "a budget needs the most that a call can cost. Set `max_tokens`."
            else:
                continue
            problem += f" {remembered}" if given is None else ""
            raise self._study.file.error(f"models.{name}", problem)
        return cap


def _settings(models: Mapping[str, Model]) -> dict[str, ModelSettings]:
    return {name: model.settings for name, model in models.items()}


class _LogFile(logging.FileHandler):
    def format(self, record: logging.LogRecord) -> str:
        # Servers' words end up here, and the log ends up in a terminal.
        return plain(super().format(record))

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is the store's to report."""


@contextmanager
def _logging_to(path: Path) -> Generator[None]:
    logger = logging.getLogger("hustings")
    handler = _LogFile(path, encoding="utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        try:
            handler.close()
        except OSError:
            handler.handleError(logging.makeLogRecord({}))
