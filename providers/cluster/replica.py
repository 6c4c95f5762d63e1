"""The run's end of one actor. Every call is settled, whatever becomes of the actor or its node."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from ..calls import Call, Failure, Fault, Reply
from .actor import ModelServer, Order, Result
from .nodes import Nodes, ray
from .routing import Seen

_CLOSE_SECONDS = 20


@cache
def _actor_class() -> Any:
    return ray().remote(ModelServer)


class Replica(Seen):
    def __init__(self, nodes: Nodes, resources: Mapping[str, int], slots: int) -> None:
        super().__init__()
        self.node: str | None = None
        self.ready = False
        self.leaving = False
        """It gets no more calls, and ends with those that it has."""
        self.load_seconds = 0.0
        self.calls: dict[int, asyncio.Future[Result]] = {}
        """Those that were given to it. All but `slots` of them still wait here."""
        self._nodes, self._slots = nodes, asyncio.Semaphore(slots)
        self._numbers = itertools.count()
        self._bundle: list[tuple[int, Call]] = []
        self._actor = (
            _actor_class()
            .options(**resources, max_restarts=-1, label_selector=nodes.selector())
            .remote()
        )

    async def load(self, order: Callable[[], Awaitable[Order]]) -> bool:
        """Wait until Ray has placed the actor, or placed it again, and load the model there.

        False if that node cannot be used. Raises `Failure`, or Ray's error if the actor dies.
        """
        node = await self._actor.node.options(max_task_retries=-1).remote()
        if not await self._nodes.fit(node):
            return False
        self.node, began = node, time.monotonic()
        if fields := await self._actor.load.remote(await order()):
            raise Failure(**fields | {"message": f"{fields['message']}\n(on {self.place})"})
        self.load_seconds, self.ready = time.monotonic() - began, True
        return True

    @property
    def place(self) -> str:
        return self._nodes.name(self.node) if self.node else "no node"

    async def listen(self) -> None:
        """Hand out results until the actor is lost, which raises Ray's error."""
        while True:
            for number, result in await self._actor.take.remote():
                self._settle(number, result)

    async def send(self, call: Call) -> Reply:
        loop, number = asyncio.get_running_loop(), next(self._numbers)
        future = self.calls[number] = loop.create_future()
        try:
            async with self._slots:
                if not future.done():
                    if not self._bundle:
                        loop.call_soon(self._flush)
                    self._bundle.append((number, call))
                result = await future
        finally:
            del self.calls[number]
        if isinstance(result, Reply):
            return result
        raise Failure(**result)

    def lost(self) -> None:
        for number in self.calls:
            self._settle(number, self._loss())
        self._bundle.clear()
        self.node, self.ready = None, False

    async def close(self) -> None:
        placed = self.node
        self.lost()
        try:
            if placed:  # Ray hands the GPUs on as the actor ends, so their memory is freed first.
                with suppress(TimeoutError, ray().exceptions.RayError):
                    await asyncio.wait_for(self._actor.close.remote(), _CLOSE_SECONDS)
        finally:
            ray().kill(self._actor)

    def _flush(self) -> None:
        bundle, self._bundle = self._bundle, []

        def check(sent: asyncio.Future[None]) -> None:
            if not sent.cancelled() and sent.exception():
                for number, _ in bundle:
                    self._settle(number, self._loss())

        if bundle:
            asyncio.wrap_future(self._actor.put.remote(bundle).future()).add_done_callback(check)

    def _settle(self, number: int, result: Result) -> None:
        if (future := self.calls.get(number)) and not future.done():
            future.set_result(result)

    def _loss(self) -> Result:
        return vars(Failure(Fault.RETRY, "replica lost", f"It ran on {self.place}.", outage=True))
