"""One run of the engine: a lane for each respondent, all at once, until they end or are stopped."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ..store import batches, queries
from ..store.records import Account, Batch, Count, Share, Spending
from ..store.schema import StoreError
from ..store.writer import Store
from .arms import Arm, Shard, Wave
from .backlog import Backlog
from .batches import Batcher, Batching
from .budget import Budget
from .endpoint import Endpoint
from .lane import Lane
from .memory import Memory
from .pool import Pool
from .questions import Model
from .replies import Replies
from .rereading import Rereading
from .status import Progress, progress
from .work import Work, Workload

GRACE = 10.0
"""Seconds that calls in flight get to finish after `stop`."""


@dataclass(frozen=True)
class Options:
    limit: int | None = None
    """Only the first so many items."""
    budget: float | None = None
    retry_failed: bool = False
    replay: bool = False
    shard: Shard = field(default_factory=Shard)


class Round(NamedTuple):
    """Work for some lanes, which end before their next round begins."""

    limits: Mapping[Arm, int | None]
    """For each arm, only the first so many items."""
    retry: bool = False
    """Whether those that failed in an earlier run are had again."""
    new: bool = True
    """Whether those that have not begun are had."""


class Run:
    def __init__(self, store: Store, wave: Wave, options: Options) -> None:
        self._store, self._wave, self._options = store, wave, options
        self._endpoints: dict[str, Endpoint] = {}
        self._replies = Replies(store, self._endpoints)
        self._memory = Memory()
        self._backlog: Backlog | None = None
        self._lanes: list[Lane] = []
        self._workload = Workload()
        self._batching = Batching(0, options.retry_failed)
        self._loop = asyncio.get_running_loop()
        self._stopped: asyncio.Future[None] = self._loop.create_future()
        self.rereading = Rereading()

    async def open(
        self,
        models: Mapping[str, Model],
        declines: Callable[[str], bool],
        spending: Sequence[Spending] = (),
    ) -> None:
        """Make the models' endpoints. `declines` knows a refusal.

        `spending` is all that counts against the budget, but for the batches that it collects.
        """
        store, options, budget = self._store, self._options, None
        await store.do(batches.drop_unsubmitted)
        if options.budget is not None:
            part = (options.shard.index, options.shard.count)
            budget = Budget.of_shard(options.budget, part, spending, models)
            self._backlog = Backlog(budget, self._endpoints, self._workload)
        past = await store.do(queries.past_calls)
        accounts = await store.do(queries.accounts)
        batched = sum(model.batched for model in models.values())
        batching = self._batching = Batching(batched, options.retry_failed)
        pools: dict[str, Pool] = {}
        for name, model in models.items():
            provider, earlier = model.settings.provider, accounts.get(name) or Account()
            pool = pools[provider] = pools.get(provider) or Pool(model, options.shard.count)
            endpoint = self._endpoints[name] = Endpoint(
                model, pool, store, self._workload, budget, batching, earlier, declines
            )
            if calls := past.get((provider, model.settings.id)):
                endpoint.ledger.recall(calls)
                sizes = [call.request_bytes + call.reply_bytes for call in calls]
                endpoint.recorder.call_size = sum(sizes) / len(sizes)
        if budget:
            waiting = await store.do(batches.outstanding)
            budget.written_off = {each.token for each in waiting if not batching.collector(each)}
            await budget.recount(store)

    def halt(self, model: str, reason: str) -> None:
        self._endpoints[model].switch.halt(reason)

    def wind_down(self) -> None:
        """Send nothing more, and let the calls in flight be stored."""
        for endpoint in self._endpoints.values():
            endpoint.switch.halt()

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()

    def stop(self) -> None:
        """Send nothing more, and give the calls in flight a moment to be stored."""
        if not self._stopped.done():
            self._stopped.set_result(None)
        for endpoint in self._endpoints.values():
            endpoint.switch.halt()

    async def reread(self, wave: Wave, arms: Sequence[Arm], closed: bool = False) -> None:
        """Bring the stored rows of any wave up to date, at no cost. A `closed` one loses none."""
        ids = await self._register(wave, arms)
        if self._options.replay and not closed:
            await self._store.outdate(list(ids.values()))
        size = max((each.recorder.call_size for each in self._endpoints.values()), default=0)
        parts = (self._store, self._replies, wave, ids)
        await self.rereading.reread(*parts, self._stopped.done, size, closed)

    async def collect(
        self, arms: Sequence[Arm], rounds: Sequence[AsyncIterator[Round]] = ()
    ) -> None:
        """Have the pending conversations of `arms`, none of which this run has seen before, and
        beside them those of `rounds`, which share no lane."""
        limits = dict.fromkeys(arms, self._options.limit)
        lanes = await self._lanes_for(Round(limits, self._options.retry_failed))
        self._lanes += lanes
        earlier: dict[Batcher, list[Batch]] = defaultdict(list)
        for batch in await self._store.do(batches.outstanding):
            if collector := self._batching.collector(batch):
                earlier[collector].append(batch)
        if not self._stopped.done():
            await self._until_stopped(self._run(lanes, earlier, rounds))
        await self._store.committed()

    async def _until_stopped(self, running: Coroutine[Any, Any, None]) -> None:
        work = asyncio.create_task(running)
        try:
            await asyncio.wait([work, self._stopped], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([work], timeout=GRACE)
        finally:
            work.cancel()
            await asyncio.wait([work])
        if not work.cancelled():
            work.result()

    async def _run(
        self,
        lanes: list[Lane],
        earlier: Mapping[Batcher, list[Batch]],
        rounds: Sequence[AsyncIterator[Round]],
    ) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                # Even with `batch` now off: those calls are paid for.
                for batcher, its in earlier.items():
                    group.create_task(batcher.recover(its))
                for lane in lanes:
                    group.create_task(lane.run())
                for each in rounds:
                    group.create_task(self._in_rounds(each))
        except* StoreError:
            pass  # The store keeps its error, and raises it again at the next commit.

    async def _in_rounds(self, rounds: AsyncIterator[Round]) -> None:
        async for each in rounds:
            lanes = {lane.name: lane for lane in await self._lanes_for(each, alone=True)}
            for before in (lane for lane in self._lanes if lane.name in lanes):
                lanes[before.name].asked += before.asked
            self._lanes = [*(one for one in self._lanes if one.name not in lanes), *lanes.values()]
            async with asyncio.TaskGroup() as group:
                for lane in lanes.values():
                    group.create_task(lane.run())
            await self._store.committed()
            if self._stopped.done():
                return

    async def _register(self, wave: Wave, arms: Sequence[Arm]) -> dict[Arm, int]:
        named = [(wave.fingerprint(arm), *arm.on_record) for arm in arms]
        return dict(zip(arms, await self._store.register(named, wave.name), strict=True))

    async def _lanes_for(self, wanted: Round, alone: bool = False) -> list[Lane]:
        """If `alone`, other lanes are at work, and their arms are not worth counting."""
        store, options = self._store, self._options
        ids = await self._register(self._wave, [*wanted.limits])
        lineages = await store.do(queries.lineages)
        retry = store.run if wanted.retry else 0
        known: dict[Share, tuple[int, dict[int, list[Count]]]] = {}
        works: dict[str, list[Work]] = defaultdict(list)
        for arm, limit in wanted.limits.items():
            if (share := options.shard.share(arm, limit)) is None:
                continue
            if share not in known:
                whole = share._replace(only=None)
                own = partial(store.do, queries.tally, arms=[*ids.values()])
                tally = await (own if alone else store.tally)(whole)
                known[share] = await store.do(queries.size, share), tally
            size, tally = known[share]
            work = Work(arm, ids[arm], share, size)
            counts = tally.get(work.id, ())
            waiting = work.take_stock(counts, lineages, self._wave, retry, wanted.new)
            for model, count in waiting.items():
                self._workload.park(work, model, count)
            works[arm.lane].append(work)

        begun = {work.id: name for name, its in works.items() for work in its[-1:] + its[:1]}
        for name, versions in (await store.do(queries.served, begun)).items():
            if name in self._endpoints and not self._endpoints[name].monitor.versions:
                self._endpoints[name].monitor.versions += versions
        shared = (self._endpoints, self._replies, self._workload, self._memory, self._backlog)
        return [Lane(name, its, store, self._wave, *shared) for name, its in works.items()]

    def progress(self) -> list[Progress]:
        """Another thread may be asking."""
        lanes, now = list(self._lanes), self._loop.time()
        rows = (progress(each, lanes, self._workload, now) for each in [*self._endpoints.values()])
        return [row for row in rows if row]
