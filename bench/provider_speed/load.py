"""Holds a model under one load: warm-up, then the measured window, then a cool-down.

The load stays on until the conversations that overlap the window have ended, so none of them is
timed on an emptying server. Requests in flight are then awaited, because they are paid for.
"""

import asyncio
import math
import statistics
from dataclasses import dataclass, field
from itertools import count
from time import perf_counter, thread_time

from .probe import Probe, Script, Stop, Trial

MAX_IN_FLIGHT = 10_000
STAGGER = 1.6
"""Seconds over which the workers start, at most."""
_TICK = 0.01


@dataclass(frozen=True)
class Load:
    """So many conversations at once, or so many begun each second however the server copes."""

    concurrency: int | None = None
    rate: float | None = None

    def __str__(self) -> str:
        return f"{self.rate:g} a second" if self.rate else f"{self.concurrency} at once"


@dataclass
class Window:
    load: Load
    start: float = math.inf
    end: float = math.inf
    trials: list[Trial] = field(default_factory=list[Trial])
    """Every conversation, in the window or not."""
    cpu: float = 0
    """The share of a core that the event loop used."""
    lag: float = 0
    """How late the event loop's timers ran, on average."""


async def hold(probe: Probe, script: Script, load: Load, seconds: float) -> Window:
    """Raises `Stop` when the budget or the provider ends it early."""
    return await _Session(probe, script, load).run(seconds)


class _Session:
    def __init__(self, probe: Probe, script: Script, load: Load) -> None:
        self._probe = probe
        self._script = script
        self._window = Window(load)
        self._over = False
        self._stop: Stop | None = None
        self._ended = 0

    async def run(self, seconds: float) -> Window:
        load, warm_up = self._window.load, min(2, seconds / 5)
        workers = load.concurrency or 0
        async with asyncio.TaskGroup() as group:
            # Workers that start together stay together, and time each other's bursts.
            for number in range(workers):
                group.create_task(self._work(min(STAGGER, 0.8 * warm_up) * number / workers))
            if load.rate:
                group.create_task(self._arrive(group, load.rate))
            await self._watch(warm_up, seconds)
            self._over = True
        if self._stop:
            raise self._stop
        return self._window

    async def _watch(self, warm_up: float, seconds: float) -> None:
        window, began = self._window, perf_counter()
        await self._sleep(warm_up)
        while self._ended < (window.load.concurrency or 1) and not self._stop:
            await asyncio.sleep(_TICK)

        window.start, cpu = perf_counter(), thread_time()
        window.end = window.start + seconds
        lags: list[float] = [0]
        while (now := perf_counter()) < window.end and not self._stop:
            await asyncio.sleep(_TICK)
            lags.append(perf_counter() - now - _TICK)
        window.cpu = (thread_time() - cpu) / (perf_counter() - window.start + 1e-9)
        window.lag = statistics.fmean(lags)

        # One hung request must not keep the whole load, and its cost, going until it times out.
        give_up = window.end + 3 * (window.start - began)
        open_trials = [trial for trial in window.trials if trial.start < window.end]
        while open_trials and perf_counter() < give_up and not self._stop:
            await asyncio.sleep(_TICK)
            open_trials = [trial for trial in open_trials if trial.end == math.inf]

    async def _work(self, delay: float) -> None:
        await self._sleep(delay)
        while not (self._over or self._stop):
            trial = await self._play(perf_counter())
            await self._sleep(trial.pause)

    async def _arrive(self, group: asyncio.TaskGroup, rate: float) -> None:
        began = perf_counter()
        for number in count():
            due = began + number / rate
            await self._sleep(due - perf_counter())
            if number - self._ended >= MAX_IN_FLIGHT:
                self._stop = Stop(f"{MAX_IN_FLIGHT:,} conversations are waiting: lower the rate")
            if self._over or self._stop:
                return
            group.create_task(self._play(due))

    async def _play(self, start: float) -> Trial:
        trial = Trial(start)
        self._window.trials.append(trial)

        def wanted() -> bool:
            return not self._stop and (start < self._window.end or not self._over)

        try:
            await self._probe.play(self._script, trial, wanted)
        except Stop as stop:
            self._stop = self._stop or stop
        self._ended += 1
        return trial

    async def _sleep(self, seconds: float) -> None:
        """Always yields, and ends early when the session does."""
        until = perf_counter() + seconds
        await asyncio.sleep(min(seconds, 0.1))
        while (left := until - perf_counter()) > 0 and not (self._over or self._stop):
            await asyncio.sleep(min(left, 0.1))
