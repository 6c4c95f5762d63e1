"""One run of a study, from taking the store to the closing summary."""

import asyncio
import logging
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..engine.arms import Arm
from ..engine.collector import Collector, Options, Progress
from ..engine.meter import Model
from ..store import listing, merge, schema
from ..store.schema import StoreError
from ..store.writer import Store, open_store
from .connections import connected
from .errors import InputError
from .printable import plain
from .results import version
from .summary import Summary, summarise

if TYPE_CHECKING:
    from .study import Study

log = logging.getLogger(__name__)


class Runner:
    def __init__(self, study: "Study", options: Options, limit: int | None) -> None:
        """`limit` is `--limit` for a protocol that applies it to arms, not items."""
        self._study, self._options, self._arm_limit = study, options, limit
        self._collector: Collector | None = None
        self.stopped = False
        self.log_path = study.store.with_suffix(".log")

    def stop(self) -> None:
        """End the run soon and cleanly. Call it on the run's loop."""
        self.stopped = True
        if self._collector:
            self._collector.stop()

    def progress(self) -> list[Progress]:
        return self._collector.progress() if self._collector else []

    async def run(self) -> Summary:
        """Raises `InputError` before anything is sent, or `StoreError` if the store then fails."""
        study, options = self._study, self._options
        if options.shard.count > 1 and study.protocol.adaptive:
            problem = "this study chooses its work from its results, so it cannot be sharded."
            raise study.file.error("", problem)
        began = fresh = False
        try:
            fresh = not schema.exists(study.store)
            async with (
                connected(study.file, study.file.models) as models,
                open_store(study.store, wal=study.file.wal) as store,
            ):
                self._check_budget(models)
                await store.do(listing.save, study.items())
                if options.shard.count > 1 and schema.exists(study.file.store):
                    # What a pilot or an earlier merge holds is not paid for again.
                    await store.do(merge.absorb, study.file.store)
                arms = self._arms()
                shard = str(options.shard) if options.shard.count > 1 else None
                await store.begin(version(), study.file.for_the_record(), shard)
                began = True
                with _logging_to(self.log_path):
                    arms = await self._collect(store, models, arms)
        except StoreError as error:
            if began:
                raise
            raise InputError(str(error)) from None
        except InputError:
            if not began and fresh:
                study.store.unlink(missing_ok=True)
            raise
        with study.results() as results:
            summary = summarise(results, arms, options.shard, options.limit)
        summary.sent = sum(row.account.calls for row in self.progress())
        return summary

    async def _collect(
        self, store: Store, models: Mapping[str, Model], arms: list[Arm]
    ) -> list[Arm]:
        """Run `arms`, and those that an adaptive protocol adds. Returns the study's arms."""
        fingerprint = self._study.fingerprints()
        collector = Collector(store, models, fingerprint, self._options)
        await collector.prepare()
        self._collector = collector
        log.info("run %d of %s begins", store.run, self._study.file.path)
        seen: set[bytes] = set()
        while not self.stopped and (new := [a for a in arms if fingerprint(a) not in seen]):
            seen.update(map(fingerprint, new))
            await collector.collect(new)
            if self._study.protocol.adaptive:
                arms = self._arms()
            await asyncio.sleep(0)  # Lets a signal in.
        for row in collector.progress():
            log.info("%s: %d calls, %d left, %d failed", row.model, row.account.calls, *row[2:4])
        return arms

    def _arms(self) -> list[Arm]:
        protocol = self._study.protocol
        with self._study.results() as results:
            arms = protocol.arms(results)
        return protocol.limit_arms(arms, self._arm_limit) if self._arm_limit else arms

    def _check_budget(self, models: Mapping[str, Model]) -> None:
        if self._options.budget is None:
            return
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
            raise self._study.file.error(f"models.{name}", problem)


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
