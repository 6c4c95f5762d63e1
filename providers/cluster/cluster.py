"""The one connection to Ray that a process has, and the loop that shares its GPUs among models."""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from .allotment import allot
from .fleet import Fleet
from .nodes import Nodes, ray

log = logging.getLogger(__name__)

_EVERY_SECONDS = 1.0
_GATHER_SECONDS = 0.1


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
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.changed.wait(), _EVERY_SECONDS)
            # Models come in a burst at the start, and the first to ask need not be the first to go.
            await asyncio.sleep(_GATHER_SECONDS)
            self.changed.clear()
            try:
                await self.nodes.refresh()
                self._allot(time.monotonic())
            except ray().exceptions.RayError as error:
                log.warning("Ray's head did not answer: %s", error)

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
