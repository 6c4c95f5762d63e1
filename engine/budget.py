"""A hard cap on spending. A call holds the most that it can cost until its real cost is known."""

import asyncio
from contextlib import suppress


class Budget:
    def __init__(self, cap: float, spent: float) -> None:
        self.cap = cap
        self.spent = spent
        self.queued: dict[str, float] = {}
        """What each model's calls in batches hold."""
        self.collectors: dict[str, asyncio.Future[None]] = {}
        """For each of those models, done once this run will not collect its batches."""
        self._held = 0.0
        self._holders = 0
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()

    def fits(self, most: float) -> bool:
        return self.spent + self._held + sum(self.queued.values()) + most <= self.cap

    @property
    def unsettled(self) -> bool:
        """Whether money is held that this run may yet get back."""
        return self._holders > 0 or any(
            self.queued.get(name) and not halted.done() for name, halted in self.collectors.items()
        )

    async def hold(self, most: float) -> bool:
        """Hold `most`, waiting for calls in flight to cost less than they hold. False if spent."""
        async with self._turn:
            while not self.fits(most):
                if not self.unsettled:
                    return False
                self._settled.clear()
                with suppress(TimeoutError):  # Batches end without a word.
                    await asyncio.wait_for(self._settled.wait(), 1)
            self._held += most
            self._holders += 1
            return True

    def settle(self, most: float, cost: float) -> None:
        self.spent += cost
        self._holders -= 1
        self._held = self._held - most if self._holders else 0.0
        self._settled.set()
