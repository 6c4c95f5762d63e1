"""A loaded study, and all that can be done with it from Python or the command line."""

import asyncio
import logging
import math
import sys
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..engine.arms import Arm
from ..engine.conversation import Converse, Item, Row
from .errors import InputError
from .export import Export
from .protocols.catalogue import protocol_of
from .results import Results
from .running.shards import former_store
from .running.stored import StoredStudy
from .running.summary import OLDER, Summary, summarise
from .running.twins import twin_warnings
from .spool import spooled
from .studyfile import StudyFile

if TYPE_CHECKING:
    import pandas as pd

    from .running.runner import Runner

log = logging.getLogger(__name__)
StrPath = str | PathLike[str]
Budget = float | Literal["none"] | None


def load(
    path: StrPath,
    *,
    protocol: Converse | None = None,
    store: StrPath | None = None,
    wave: str | None = None,
) -> "Study":
    """Read and check a study file, or raise `InputError`.

    `protocol` is a conversation of one's own, in place of the one that the file names. `store`
    replaces the file's store. `wave` is as `--wave`.
    """
    return Study(StudyFile(Path(path)), protocol, store, wave)


class Study(StoredStudy):
    """Public are `run`, `run_async`, `status`, `rows`, `frame`, `export` and `report`."""

    def __init__(
        self,
        file: StudyFile,
        conversation: Converse | None,
        store: StrPath | None,
        wave: str | None = None,
    ) -> None:
        if store is None and (former := former_store(file)) and former.certain:
            file.store = former.path
        path = file.store if store is None else Path(store)
        super().__init__(file, protocol_of, conversation, path, wave)
        for warning in twin_warnings(file):
            log.warning("%s", warning)

    def run(
        self,
        *,
        limit: int | None = None,
        budget: Budget = None,
        retry_failed: bool = False,
        models: Sequence[str] = (),
        yes: bool = False,
    ) -> Summary:
        """Collect what is pending. Works in a notebook too, and an interrupt stops it cleanly.

        The arguments are the flags of `hustings run`. The store remembers a `budget`, until it is
        "none". Where the command would stop to ask, this raises `InputError`, unless `yes`.
        """
        runner = self.runner(limit, budget, retry_failed, models, yes)
        loop = asyncio.new_event_loop()
        watched = "ipykernel" in sys.modules or sys.stderr.isatty()

        def work() -> Summary:
            with asyncio.Runner(loop_factory=lambda: loop) as running:
                return running.run(runner.run())

        with ThreadPoolExecutor(1) as thread:
            outcome = thread.submit(work)
            try:
                # In short waits, since on Windows Ctrl-C cannot break into a long one.
                while not wait([outcome], timeout=1).done:
                    if watched and (rows := runner.progress()):
                        left = sum(row.left for row in rows if row.respondent)
                        print(f"\r{left:,} conversations left ", end="", file=sys.stderr)
                if watched:
                    print(f"\r{'':40}\r", end="", file=sys.stderr)
                return _told(outcome.result(), runner.log_path)
            except KeyboardInterrupt:
                loop.call_soon_threadsafe(runner.stop)
                raise

    async def run_async(
        self,
        *,
        limit: int | None = None,
        budget: Budget = None,
        retry_failed: bool = False,
        models: Sequence[str] = (),
        yes: bool = False,
    ) -> Summary:
        """Like `run`, on the running loop. Cancelling it loses only the calls in flight."""
        runner = self.runner(limit, budget, retry_failed, models, yes)
        return _told(await runner.run(), runner.log_path)

    def status(self) -> Summary:
        with self.results(as_edited=True) as results:
            summary, stores = summarise(results, results.arms, self.shard), self.stores()
            return replace(summary, cap=stores.cap(), per_wave=stores.per_wave())

    def rows(self) -> Iterator[Row]:
        """A row for each conversation that has finished or failed, as in an export."""
        return spooled(self._rows())

    def _rows(self) -> Iterator[Row]:
        with self.exporting() as export:
            yield from export.rows()

    def frame(self) -> "pd.DataFrame":
        """`rows` as a DataFrame."""
        import pandas as pd

        with self.exporting() as export:
            return pd.DataFrame(list(export.rows()), columns=list(export.columns))

    def export(self, path: StrPath) -> int:
        """Write `rows` as `.csv`, `.jsonl` or `.parquet`, and return how many there were."""
        from .files import check_output, write_table

        out = Path(path)
        check_output(out)
        self.file.check_output(out)
        with self.exporting() as export:
            summaries = [summarise(*its, self.shard) for its in export.arms]
            if pending := sum(summary.pending for summary in summaries):
                log.warning("%s conversations are still pending.", f"{pending:,}")
            if older := sum(summary.older for summary in summaries):
                log.warning("%s", OLDER.format(older))
            return write_table(out, export.columns, export.rows())

    @contextmanager
    def exporting(self) -> Generator[Export]:
        """The export of the chosen wave, or else of all."""
        with self.results() as results:
            names = results.waves if self.wave is None else []
            yield Export([*map(_noted, map(results.in_wave, names))] or [_noted(results)])

    def report(self, folder: StrPath) -> Path:
        """Write the report of whatever has finished, and return the path of its page."""
        from .reporting.report import write_report

        self.file.check_output(Path(folder))
        with self.results() as results:
            write_report(_noted(results), Path(folder))
        return Path(folder) / "index.html"

    def runner(
        self,
        limit: int | None = None,
        budget: Budget = None,
        retry_failed: bool = False,
        models: Sequence[str] = (),
        yes: bool = False,
        replay: bool = False,
        per_wave: bool = False,
    ) -> "Runner":
        from .running.consent import Request
        from .running.runner import Runner

        if limit is not None and limit < 1:
            raise InputError("the limit must be 1 or more.")
        if budget not in (None, "none") and (isinstance(budget, str) or not 0 <= budget < math.inf):
            raise InputError('the budget must be 0 or more, in US dollars, or "none".')
        if per_wave and budget in (None, "none"):
            raise InputError("--per-wave says how a budget counts. Give one with --budget USD.")
        budget = budget if budget is None or isinstance(budget, str) else float(budget)
        self.follow_rename()
        study = copy(self)
        study.use_models([models] if isinstance(models, str) else models)
        replay = replay or self.in_memory
        return Runner(study, Request(limit, budget, retry_failed, replay, yes, per_wave))

    def sample(self, count: int) -> list[tuple[Arm, Item]]:
        """Up to `count` conversations of each respondent, spread over its arms and the items."""
        with self.results(to_run=True) as results:
            arms = self.protocol.arms(results)
            items = list(results.reader.items(step=max(results.item_count // count, 1)))[:count]
        cases: list[tuple[Arm, Item]] = []
        for name in self.file.models:
            its = [arm for arm in arms if arm.model == name]
            its = its[:: max(len(its) // count, 1)]
            for n in range(min(count, len(its) * len(items))):
                # Each pass over the items meets the arms one step further on.
                cases.append(
                    (its[(n % len(items) + n // len(items)) % len(its)], items[n % len(items)])
                )
        return cases


def _noted(results: Results) -> Results:
    if results.restored and not results.closed:
        log.warning("The study has changed since the wave %s ran. This is that run.", results.label)
    return results


def _told(summary: Summary, log_path: Path) -> Summary:
    if summary.warnings or summary.changed or not summary.finished:
        log.warning("%r\nThe log is %s.", summary, log_path)
    return summary
