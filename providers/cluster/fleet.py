"""One model's replicas: what it needs, who takes its calls, and when it is given up."""

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from math import inf

from ..calls import Call, Failure, Fault, Reply
from ..hosted.checks import kind_of
from ..provider import Demand, Placement
from .actor import Order
from .allotment import Need
from .nodes import Nodes, ray
from .replica import Replica
from .routing import choose, prefixes

log = logging.getLogger(__name__)

_QUIET_SECONDS = 30
"""A model without calls for so long makes way: it may be waiting for a judge that has no GPU."""
_IDLE_SECONDS = 120
"""Until a model that nobody wants gives its GPUs back to the cluster."""
_DEATHS = 3  # in a row, with no answer between them

_loads = itertools.count(1)


class Fleet:
    def __init__(
        self,
        order: Order,
        gpus: int,
        keyed: Callable[[Order], Awaitable[Order]],
        nodes: Nodes,
        changed: Callable[[], None],
    ) -> None:
        """`keyed` gives an order the key that it needs. `changed` asks for a new allotment."""
        self.name, self.gpus = order.model.id, gpus
        self.resource = "GPU" if gpus else "CPU"
        self._slots = order.settings.concurrency or kind_of(order.settings).traits.concurrency
        self.demands: list[Callable[[], Demand]] = []
        self._order, self._keyed, self._nodes, self._changed = order, keyed, nodes, changed
        self._replicas: dict[Replica, asyncio.Task[None]] = {}
        self._ready: list[Replica] = []
        self._news = asyncio.Event()
        self._failure: Failure | None = None
        self._most = inf
        self._holders = self._callers = self._deaths = 0
        self._used = -inf
        self._looked = self._fitted = time.monotonic()
        self._answered = self._most_left = 0
        self._served = 0.0
        """Seconds for which its replicas have had calls, summed."""

    @property
    def size(self) -> int:
        """On CPUs a replica takes as much as the smallest node has, and so that node's memory."""
        return self.gpus or min(self._nodes.capacity("CPU").values(), default=1)

    def misfit(self) -> str:
        """Why no node can take a replica, or nothing."""
        most = max(self._nodes.capacity(self.resource).values(), default=0)
        if most >= self.size:
            return ""
        lack = f"no node has more than {most}" if most else "no node has any"
        return f"{self.name} needs {_counted(self.size, self.resource)} on one node, and {lack}"

    def placement(self) -> Placement:
        if self._ready or not self._callers:
            return Placement(len(self._ready))
        if any(replica.node for replica in list(self._replicas)):
            return Placement(0, "model to load")
        size = _counted(self.size, self.resource)
        wanted = f"a node with {size} to join" if self.misfit() else f"{size} to come free"
        return Placement(0, "; ".join([wanted, *self._nodes.unfit.values()]))

    @asynccontextmanager
    async def serving(self) -> AsyncGenerator[None]:
        self._holders += 1
        try:
            async with self._calling():
                pass
            yield
        finally:
            self._holders -= 1
            self._changed()

    async def send(self, call: Call) -> Reply:
        async with self._calling():
            loads = {replica: len(replica.calls) for replica in self._ready}
            hashes = prefixes(call.messages) if len(loads) > 1 else []
            replica = choose(loads, hashes, self._slots)
            try:
                reply = await replica.send(call)
            except Failure as failure:
                if failure.fault is Fault.MODEL and len(self._ready) > 1 and not replica.leaving:
                    self._fail(replica, failure)  # Failing at once, it would draw every call.
                raise
            self._answered, self._deaths = self._answered + 1, 0
            return reply

    def need(self, now: float) -> Need:
        """How it stands. Call it about once a second."""
        self._served += (now - self._looked) * sum(bool(each.calls) for each in self._ready)
        self._looked = now
        if not (self._callers and (problem := self.misfit())):
            self._fitted = now
        elif now - self._fitted > self._order.settings.startup_timeout:
            self.give_up(Failure(Fault.MODEL, "no node for it", f"{problem}."))
        if self._failure:
            return Need(self.size, working=False)
        demands = [demand() for demand in self.demands]
        left, judge = sum(each.left for each in demands), any(each.awaited for each in demands)
        self._most_left = max(self._most_left, left)
        quiet = 0.0 if self._callers else now - self._used
        kept = self._staying() if judge or quiet < _IDLE_SECONDS else []
        return Need(
            self.size,
            [replica.node for replica in kept],
            working=self._callers + self._holders > 0 and quiet < _QUIET_SECONDS,
            judge=judge,
            left=left,
            work=left * self._seconds_each(left, judge),
            load_seconds=max((replica.load_seconds for replica in kept), default=0.0),
            most=min(self._most, left / self._slots),
        )

    def resize(self, count: int) -> None:
        staying = self._staying()
        resources = {"num_cpus": 0, "num_gpus": self.gpus} if self.gpus else {"num_cpus": self.size}
        for _ in range(count - len(staying)):
            replica = Replica(self._nodes, resources, self._slots)
            self._replicas[replica] = asyncio.create_task(self._keep(replica))
        for replica in staying[count:]:
            replica.leaving = True
        self._review()
        for replica, task in self._replicas.items():
            if replica.leaving and not replica.calls and not task.cancelling():
                task.cancel()

    def give_up(self, failure: Failure) -> None:
        """Whoever waits for a replica, now or later, gets `failure`."""
        self._failure = failure
        self._review()

    async def close(self) -> None:
        for task in self._replicas.values():
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._replicas.values(), return_exceptions=True)

    @asynccontextmanager
    async def _calling(self) -> AsyncGenerator[None]:
        """Wait until a replica is ready, or raise why none will be."""
        self._callers += 1
        try:
            while not self._ready:
                if self._failure:
                    raise replace(self._failure)
                self._changed()
                await self._news.wait()
            yield
        finally:
            self._callers -= 1
            self._used = time.monotonic()

    def _seconds_each(self, left: int, judge: bool) -> float:
        """What a conversation has taken of one replica. In doubt, too little."""
        done = self._most_left - left
        # A judge's conversations keep coming, so its calls are counted in their place.
        begun = self._answered if judge else done
        return self._served / (begun + self._slots * len(self._ready) or inf)

    def _staying(self) -> list[Replica]:
        staying = [replica for replica in self._replicas if not replica.leaving]
        return sorted(staying, key=lambda replica: (not replica.ready, not replica.node))

    def _review(self) -> None:
        ready = [replica for replica in self._replicas if replica.ready and not replica.leaving]
        if ready != self._ready or self._failure:
            self._ready = ready
            self._news.set()
            self._news.clear()

    async def _keep(self, replica: Replica) -> None:
        """A replica's life, through each of Ray's restarts."""
        try:
            while await self._serve(replica):
                pass
        except Failure as failure:
            self._fail(replica, failure)
        except Exception as error:  # Or else Ray would be asked for one replica after another.
            log.exception("%s: its replica failed", self.name)
            self._fail(replica, Failure(Fault.MODEL, "the replica failed", str(error)[:300]))
        finally:
            replica.leaving = True
            self._review()
            self._changed()
            try:
                await replica.close()
            finally:
                del self._replicas[replica]

    async def _serve(self, replica: Replica) -> bool:
        """Load the model and pass on its results. Returns whether Ray starts the actor again."""
        try:
            if await replica.load(self._next_order):
                log.info(
                    "%s: loaded on %s in %.0f s", self.name, replica.place, replica.load_seconds
                )
                self._review()
                await replica.listen()
        except ray().exceptions.RayError as error:
            said = str(error).strip()[-600:]
            log.info("%s: lost its replica on %s. %s", self.name, replica.place, said)
            restarts = replica.node is not None  # Or else it could not even say where it was.
            replica.lost()
            self._review()
            self._changed()
            self._deaths += 1
            if self._deaths > _DEATHS + len(self._replicas):
                raise Failure(Fault.MODEL, "its replicas keep dying", said) from None
            if restarts:
                return not replica.leaving
            await self._nodes.probed()  # The next one then avoids a node that lacks hustings.
        return False

    async def _next_order(self) -> Order:
        """Each load has a name of its own, and so a log of its own."""
        name = f"{self._order.name}.{self.name.rpartition('/')[2]}.{next(_loads)}"
        return (await self._keyed(self._order))._replace(name=name)

    def _fail(self, replica: Replica, failure: Failure) -> None:
        replica.leaving = True
        if others := self._staying():
            log.warning(
                "%s goes on without its replica on %s. %s", self.name, replica.place, failure
            )
            self._most = len(others)
            self._review()
        else:
            self.give_up(failure)


def _counted(number: int, thing: str) -> str:
    return f"{number} {thing}" if number == 1 else f"{number} {thing}s"
