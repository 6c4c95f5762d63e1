"""The one connection to Ray that a process has, and the loop that shares its GPUs among models."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from ..calls import Failure, Fault
from .allotment import allot
from .fleet import Fleet
from .nodes import Nodes

log = logging.getLogger(__name__)

_EVERY_SECONDS = 1.0
_GATHER_SECONDS, _MOST_GATHERS = 0.1, 20


class Cluster:
    def __init__(self) -> None:
        self.nodes = Nodes()
        self.changed = asyncio.Event()
        self._fleets: list[Fleet] = []
        self._joining = asyncio.Lock()
        self._sharing: asyncio.Task[None] | None = None

    async def add(self, fleets: list[Fleet], env: Mapping[str, str]) -> None:
        """Raises `SetupError` if the cluster cannot be used."""
        async with self._joining:
            self._fleets += fleets
            if not self._sharing:
                await self.nodes.join(env)
                self._sharing = asyncio.create_task(self._share())

    async def remove(self, fleets: list[Fleet]) -> None:
        self._fleets = [fleet for fleet in self._fleets if fleet not in fleets]
        await asyncio.gather(*(fleet.close() for fleet in fleets))
        if not self._fleets:
            shared.cache_clear()
            if self._sharing:
                self._sharing.cancel()
                await asyncio.wait([self._sharing])
            await self.nodes.leave()

    async def _share(self) -> None:
        told: set[str] = set()
        while True:
            await self._next_change()
            try:
                await self.nodes.refresh()
                self._allot(time.monotonic())
            except Exception as error:  # Unsaid, it would leave every model waiting for ever.
                log.exception("the cluster is lost")
                for fleet in self._fleets:
                    fleet.give_up(Failure(Fault.MODEL, "the cluster is lost", str(error)[:300]))
            for node, problem in self.nodes.unfit.items():
                if node not in told:
                    told.add(node)
                    log.warning("%s, so it is not used", problem)

    async def _next_change(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_EVERY_SECONDS):
                await self.changed.wait()
        # Models come in a burst at the start, and the first to ask need not be the first to go.
        for _ in range(_MOST_GATHERS):
            if self.changed.is_set():
                self.changed.clear()
                await asyncio.sleep(_GATHER_SECONDS)

    def _allot(self, now: float) -> None:
        for resource in ("GPU", "CPU"):
            fleets = {
                fleet.need(now): fleet for fleet in self._fleets if fleet.resource == resource
            }
            counts = allot(self.nodes.capacity(resource), list(fleets))
            # Ray places in the order asked, and the small would break up the nodes for the large.
            for need in sorted(fleets, key=lambda need: -need.size):
                fleets[need].resize(counts[need])


@cache
def shared() -> Cluster:
    """All providers draw on the same GPUs."""
    return Cluster()
