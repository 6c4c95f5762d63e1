"""The measurements. The simulator runs in this process and each client in one of its own.

Work done is counted by the simulator, never taken from a client's own account.
"""

import asyncio
import os
import shutil
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from ..simulator import Scenario, Simulator, Stats
from .clients import Job, environment

Figures = dict[str, float]
CONCURRENCY = 256
LATENCY = 0.05
LIMIT = Scenario(latency=0.5, rpm=1200, headers=False, retry_after=1)
_STRICT = LIMIT.model_copy(update={"window": "sliding", "retry_after": 0.1})
HARD = {
    "short": _STRICT,
    "strays": _STRICT.model_copy(update={"fault_rate": 0.05, "faults": ["429"]}),
    "no_wait": _STRICT.model_copy(update={"retry_after": False}),
}
"""A strict one-second window: with too short a wait, with stray 429s on top, with no wait given."""
_LEARNING, _MEASURED = 15, 30
_DEADLINE = 600
_LIMIT_SECONDS = 90
"""From the first request. Twice what the job takes at the full limit, and a little more."""


class ClientError(Exception):
    """A client crashed, or did not do the work."""


@dataclass(frozen=True)
class Trial:
    cpu: float
    """Of all children that ended meanwhile, so it holds only for a client that ran alone."""
    peak_mb: float
    startup: float
    """From launch to the first request that was answered."""
    busy: float
    """From the first request that was answered to the last."""


def _distinct(stats: Stats) -> int:
    return stats.answers - stats.repeats


@dataclass(frozen=True)
class Bench:
    command: list[str]
    scratch: Path
    """Where jobs keep their files. A folder in memory would make commits look free."""
    store: Path | None = None
    """What each job's store is a copy of."""

    async def warm(self) -> Figures:
        """A tiny job, which compiles bytecode and fills the disk cache."""
        await self._whole(5)
        return {}

    async def speed(self, large: int) -> Figures:
        """CPU is the difference between two run sizes, which leaves start-up out."""
        small = large // 5
        few, many = await self._whole(small), await self._whole(large)
        return {
            "conversations": large,
            "cpu_ms": 1000 * (many.cpu - few.cpu) / (2 * (large - small)),
            "requests_per_s": 2 * large / (many.busy + LATENCY),
            "small_mb": few.peak_mb,
            "large_mb": many.peak_mb,
            "startup_s": few.startup,
        }

    async def resume(self, size: int) -> Figures:
        """Kill the client at four fifths of its requests, and start it again."""
        async with self._job(Scenario(latency=LATENCY), size) as (stats, folder):
            await self._run(folder, stats, kill_when=lambda: stats.answers >= 1.6 * size)
            await asyncio.sleep(0.3)  # requests already on the wire belong to the first run
            again = await self._run(folder, stats)
            self._check(stats, size, folder)
            return {"resume_s": again.startup, "repeated": stats.repeats}

    async def limit(self, size: int) -> Figures:
        """The client is told twice the true limit, which no header states."""
        rpm = LIMIT.rpm or 0
        async with self._job(LIMIT.model_copy(), size, int(2 * rpm)) as (stats, folder):
            trial = await self._run(folder, stats, lambda: len(stats.timeline) > _LIMIT_SECONDS)
            return {
                "limit_share": _distinct(stats) / (rpm / 60 * (trial.busy + LIMIT.burst)),
                "share_429": stats.statuses[429] / stats.requests,
                "unanswered": 2 * size - _distinct(stats),
            }

    async def hard(self, name: str) -> Figures:
        """As `limit`, over half a minute after 15 s to learn. Stray 429s are not counted."""
        rpm, end = HARD[name].rpm or 0, _LEARNING + _MEASURED
        strays: dict[int, int] = {}  # up to the end of each second
        async with self._job(HARD[name].model_copy(), int(rpm), int(2 * rpm)) as (stats, folder):

            def over() -> bool:
                now = time.time()
                second = int(now - (stats.first_request or now))
                strays[min(second, end - 1)] = stats.faults["429"]
                return second >= end

            await self._run(folder, stats, over)
        before = max(count for second, count in strays.items() if second < _LEARNING)
        seconds = stats.timeline[_LEARNING:end]
        sent = max(sum(second.requests for second in seconds), 1)
        refused = sum(second.limited for second in seconds) - (max(strays.values()) - before)
        return {
            f"{name}_share": sum(second.answers for second in seconds) / (rpm / 60 * _MEASURED),
            f"{name}_429": max(refused, 0) / sent,
        }

    async def _whole(self, size: int) -> Trial:
        async with self._job(Scenario(latency=LATENCY), size) as (stats, folder):
            trial = await self._run(folder, stats)
            self._check(stats, size, folder)
            return trial

    @asynccontextmanager
    async def _job(
        self, scenario: Scenario, size: int, rpm: int | None = None
    ) -> AsyncGenerator[tuple[Stats, Path]]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="job-", dir=self.scratch.resolve()) as folder:
            async with Simulator(scenario) as simulator:
                Job(simulator.url, size, CONCURRENCY, rpm).write(Path(folder))
                if self.store:
                    shutil.copyfile(self.store, Path(folder, "study.db"))
                yield simulator.stats, Path(folder)

    async def _run(
        self, folder: Path, stats: Stats, kill_when: Callable[[], bool] = lambda: False
    ) -> Trial:
        stats.first_answer = None
        before, launched, peak, killed = os.times(), time.time(), 0, False
        with (folder / "output.txt").open("wb") as output:
            child = await asyncio.create_subprocess_exec(
                *self.command, cwd=folder, env=environment(folder), stdout=output, stderr=output
            )
        try:
            while child.returncode is None and not killed:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, psutil.Process(child.pid).memory_info().rss)
                await asyncio.sleep(0.02)
                killed = kill_when() or time.time() > launched + _DEADLINE
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
        after = os.times()
        first, last = _answer_times(stats)
        if first is None or last is None or (child.returncode and not killed):
            raise ClientError(f"exit code {child.returncode}\n{_tail(folder)}")
        cpu = sum(after[2:4]) - sum(before[2:4])
        return Trial(cpu, peak / 1e6, first - launched, last - first)

    @staticmethod
    def _check(stats: Stats, size: int, folder: Path) -> None:
        if _distinct(stats) != 2 * size:
            raise ClientError(f"{_distinct(stats)} of {2 * size} prompts sent\n{_tail(folder)}")


def _answer_times(stats: Stats) -> tuple[float | None, float | None]:
    return stats.first_answer, stats.last_answer


def _tail(folder: Path) -> str:
    return (folder / "output.txt").read_text("utf-8", errors="replace")[-2000:]
