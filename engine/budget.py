"""The cap on spending, over live calls, batches and shards.

A call holds the most that it is known to cost until its bill comes. In case it costs more, calls
go together only while each could cost several times the dearest so far. Near the cap they
therefore go one at a time, and a surprise costs one call.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ..store import batches
from ..store.records import Spending
from ..store.writer import Store
from .questions import Model

OUT_OF_BUDGET = "the budget is spent"
_FEW = 4


class Reservation(NamedTuple):
    most: float
    """What a call holds."""
    risk: float
    """What it counts for when the question is whether another may go beside it."""
    jump: float = 0.0
    """The same, for a live call when more than a few are out."""


class Budget:
    def __init__(self, cap: float, spent: float) -> None:
        self.cap = cap
        self.spent = spent
        self.written_off: set[str] = set()
        """The batches that this run will not collect. What they hold is part of `spent`."""
        self._queued: dict[str, float] = {}  # what each model's calls in batches hold
        self._ever_queued: dict[str, float] = defaultdict(float)
        self._caution: dict[str, float] = {}  # their risk, as a multiple of that
        self._held = self._risked = 0.0
        self._holders = 0
        self._turn, self._counting = asyncio.Lock(), asyncio.Lock()
        self._freed = asyncio.Event()

    @classmethod
    def of_shard(
        cls,
        cap: float,
        shard: tuple[int, int],
        spending: Iterable[Spending],
        models: Mapping[str, Model],
    ) -> "Budget":
        """A shard's even part of what the study has left, less what other shards took beyond it.

        The parts add up to the cap however the shards overlap in time.
        """
        index, count = shard
        parts = {f"{n + 1}/{count}": 0.0 for n in range(count)}
        for label, name, spent, inputs, outputs in spending:
            if name in models and (price := models[name].price):
                # What ran before its price was known.
                spent += (price.input * inputs + price.output * outputs) / 1e6
            if (label := "1/1" if count == 1 else label) in parts:
                parts[label] += spent
            else:
                cap -= spent
        sharing = sorted(parts.values())
        while len(sharing) > 1 and sharing[-1] > cap / len(sharing):
            cap -= sharing.pop()
        return cls(cap / len(sharing), parts[f"{index}/{count}"])

    def fits(self, most: float) -> bool:
        return self.spent + self._held + sum(self._queued.values()) + most <= self.cap

    def queued(self, model: str) -> float:
        """What a model's calls in batches hold."""
        return self._queued.get(model, 0.0)

    def _is_safe(self, risk: float) -> bool:
        queued = sum(hold * self._caution.get(name, 1.0) for name, hold in self._queued.items())
        return self.spent + self._risked + queued + risk <= self.cap

    def _may_join(self, reservation: Reservation) -> bool:
        few = self._holders < _FEW
        return self._is_safe(reservation.risk) and (
            few or self.fits((self._holders + 1) * reservation.jump)
        )

    async def hold(self, estimate: Callable[[], Reservation]) -> Reservation | None:
        """Reserve for a live call, waiting for the bills of those in flight. None if it cannot.

        It never waits for a batch, which may not be sent until the caller has given up.
        """
        async with self._turn:
            while True:
                reservation = estimate()
                if self.fits(reservation.most) and (
                    not self._holders or self._may_join(reservation)
                ):
                    break
                if not self._holders:
                    return None
                await self._change()
            self._held += reservation.most
            self._risked += reservation.risk
            self._holders += 1
            return reservation

    def settle(self, reservation: Reservation, cost: float) -> None:
        self.spent += cost
        self._holders -= 1
        self._held = self._held - reservation.most if self._holders else 0.0
        self._risked = self._risked - reservation.risk if self._holders else 0.0
        self.changed()

    def spend(self, cost: float) -> None:
        """Count the result of a batched call."""
        self.spent += cost

    def queue(self, model: str, reservation: Reservation) -> bool:
        """Hold a batched call's reservation, if it may go with those that are out."""
        if not self.fits(reservation.most):
            return False
        self._caution[model] = reservation.risk / reservation.most if reservation.most else 1.0
        if self._queued.get(model) and not self._is_safe(reservation.risk):
            return False
        self._queued[model] = self._queued.get(model, 0.0) + reservation.most
        self._ever_queued[model] += reservation.most
        return True

    async def recount(self, store: Store) -> None:
        """Take from the store what the calls in batches still hold."""
        async with self._counting:
            before = dict(self._ever_queued)
            await store.committed()
            self._queued = await store.do(batches.holds, self.written_off)
            # Calls that were queued meanwhile must stay counted.
            for name, ever in self._ever_queued.items():
                if added := ever - before.get(name, 0.0):
                    self._queued[name] = self._queued.get(name, 0.0) + added
        self.changed()

    async def room_for(self, most: float, batches_out: Callable[[], bool]) -> bool:
        """Wait until `most` fits, or until no more money can come back from calls or batches."""
        while not self.fits(most):
            if not (self._holders or batches_out()):
                return False
            await self._change()
        return True

    def changed(self) -> None:
        self._freed.set()

    async def _change(self) -> None:
        self._freed.clear()
        await self._freed.wait()
