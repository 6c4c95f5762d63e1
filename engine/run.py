"""One run of the engine: a lane for each respondent, all at once, until they end or are stopped."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..store import batches, queries
from ..store.queries import Wanted
from ..store.records import FAILED, Account, Batch, Count, Lineage, Share, Spending
from ..store.schema import StoreError
from ..store.writer import Store
from .arms import Arm, RowState, Shard, Wave
from .backlog import Backlog
from .batches import Batcher
from .budget import OUT_OF_BUDGET, Budget
from .endpoint import Endpoint
from .lane import Lane
from .memory import Memory
from .monitor import Monitor
from .pool import Pool
from .questions import Model
from .replies import Replies
from .rereading import Rereading
from .retry import RetryPolicy
from .sweep import Work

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


class Progress(NamedTuple):
    """Where one model stands. `account` and `errors` cover this run, and `earlier` the others."""

    model: str
    total: int
    left: int
    failed: int
    errors: int
    account: Account
    state: str
    earlier: Account
    respondent: bool = True
    """If not, its conversations are those of others that have come to need it."""


class Run:
    def __init__(self, store: Store, wave: Wave, options: Options) -> None:
        self._store, self._wave, self._options = store, wave, options
        self._endpoints: dict[str, Endpoint] = {}
        self._replies = Replies(store, self._endpoints)
        self._memory = Memory()
        self._backlog: Backlog | None = None
        self._lanes: list[Lane] = []
        self._earlier: dict[str, Account] = {}
        self._totals = Counter[str]()
        self._failed = Counter[str]()
        self._second_models: set[str] = set()
        self._stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()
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
            self._backlog = Backlog(budget, self._endpoints)
        past = await store.do(queries.past_calls)
        batching = sum(model.batched for model in models.values())
        self._earlier = await store.do(queries.accounts)
        pools: dict[str, Pool] = {}
        twins: dict[tuple[str, str], list[Batcher]] = defaultdict(list)
        for name, model in models.items():
            provider, settings = model.settings.provider, model.provider_settings
            pool = pools[provider] = pools.get(provider) or Pool(model, options.shard.count)
            earlier = self._earlier.get(name) or Account()
            policy = RetryPolicy(settings.attempts, settings.patience, earlier.calls > 0)
            monitor = Monitor(store.account(name).alerts, declines, policy.patience)
            endpoint = self._endpoints[name] = Endpoint(model, pool, store, budget, policy, monitor)
            endpoint.stopped_before = earlier.stopped not in (None, OUT_OF_BUDGET)
            endpoint.throttle.resume(earlier, asyncio.get_running_loop().time())
            if calls := past.get((provider, model.settings.id)):
                endpoint.ledger.recall(calls)
                sizes = [call.request_bytes + call.reply_bytes for call in calls]
                endpoint.recorder.call_size = sum(sizes) / len(sizes)
            if api := model.provider.batches:
                parts = (
                    store,
                    endpoint.ledger,
                    endpoint.recorder,
                    endpoint.budget,
                    endpoint.give_up,
                )
                batcher = Batcher(
                    model, api, *parts, policy.patience, options.retry_failed, batching
                )
                endpoint.batcher, batcher.twins = batcher, twins[provider, model.settings.id]
                batcher.twins.append(batcher)
        if budget:
            waiting = await store.do(batches.outstanding)
            budget.written_off = {batch.token for batch in waiting if not self._owner(batch)}
            await budget.recount(store)

    def halt(self, model: str, reason: str) -> None:
        self._endpoints[model].halt(reason)

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.unload()
            if endpoint.batcher:
                await endpoint.batcher.close()

    def stop(self) -> None:
        """Send nothing more, and give the calls in flight a moment to be stored."""
        if not self._stopped.done():
            self._stopped.set_result(None)
        for endpoint in self._endpoints.values():
            endpoint.halt()

    async def reread(self, wave: Wave, arms: Sequence[Arm]) -> None:
        """Bring the stored rows of any wave up to date, at no cost."""
        ids = await self._register(wave, arms)
        if self._options.replay:
            await self._store.outdate(list(ids.values()))
        size = max(each.recorder.call_size for each in self._endpoints.values())
        await self.rereading.reread(self._store, self._replies, wave, ids, self._stopped.done, size)

    async def collect(self, arms: Sequence[Arm]) -> None:
        """Have the pending conversations of `arms`, none of which this run has seen before."""
        lanes = await self._lanes_for(arms)
        self._lanes += lanes
        earlier: dict[Batcher, list[Batch]] = defaultdict(list)
        for batch in await self._store.do(batches.outstanding):
            if owner := self._owner(batch):
                earlier[owner].append(batch)
        if not self._stopped.done():
            await self._until_stopped(self._run(lanes, earlier))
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

    async def _run(self, lanes: list[Lane], earlier: Mapping[Batcher, list[Batch]]) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                # Even with `batch` now off: those calls are paid for.
                for batcher, its in earlier.items():
                    group.create_task(batcher.recover(its))
                for lane in lanes:
                    group.create_task(lane.run())
        except* StoreError:
            pass  # The store keeps its error, and raises it again at the next commit.

    def _owner(self, batch: Batch) -> Batcher | None:
        """The model that collects a batch, which the study may have renamed since."""
        able = {
            name: endpoint.batcher
            for name, endpoint in self._endpoints.items()
            if (endpoint.model.settings.provider, endpoint.model.settings.id)
            == (batch.provider, batch.model_id)
        }
        return able.get(batch.model) or next(iter(able.values()), None)

    async def _register(self, wave: Wave, arms: Sequence[Arm]) -> dict[Arm, int]:
        named = [(wave.fingerprint(arm), arm.model, arm.variant) for arm in arms]
        return dict(zip(arms, await self._store.register(named, wave.name), strict=True))

    async def _lanes_for(self, arms: Sequence[Arm]) -> list[Lane]:
        store, options = self._store, self._options
        ids = await self._register(self._wave, arms)
        lineages = await store.do(queries.lineages)
        known: dict[Share, tuple[int, dict[int, list[Count]]]] = {}
        works: dict[str, list[Work]] = defaultdict(list)
        for arm in arms:
            if (share := options.shard.share(arm, options.limit)) is None:
                continue
            if share not in known:
                known[share] = await store.do(queries.size, share), await store.tally(share)
            size, tally = known[share]
            work = Work(arm, ids[arm], share, size, Wanted(()), 0)
            self._sort(work, tally.get(work.id, ()), lineages)
            works[arm.model].append(work)
            self._second_models.update(arm.asks)

        begun = {work.id: name for name, its in works.items() for work in its[-1:] + its[:1]}
        for name, versions in (await store.do(queries.served, begun)).items():
            if name in self._endpoints and not self._endpoints[name].monitor.versions:
                self._endpoints[name].monitor.versions += versions
        parts = (store, self._wave, self._endpoints, self._replies, self._memory, self._backlog)
        return [Lane(name, its, *parts) for name, its in works.items()]

    def _sort(self, work: Work, counts: Sequence[Count], lineages: Mapping[int, Lineage]) -> None:
        """Find which of an arm's conversations are done, and which model the others wait for."""
        arm, retry = work.arm, self._options.retry_failed
        stale: set[int] = set()
        work.waiting[arm.model] = work.size - sum(count.number for count in counts)
        for lineage, status, _, number in counts:
            state = self._wave.state(arm, lineages[lineage])
            if state is RowState.WAITING:
                work.waiting[str(lineages[lineage].waits)] += number
            elif state is RowState.STALE or (status == FAILED and retry):
                stale |= {lineage} if state is RowState.STALE else set()
                work.waiting[arm.model] += number
            elif status == FAILED:
                self._failed[arm.model] += number
            else:
                work.done += number
        work.wanted = Wanted(stale, new=True, retry_before=self._store.run if retry else 0)
        self._totals[arm.model] += work.size

    def progress(self) -> list[Progress]:
        """Another thread may be asking."""
        rows: list[Progress] = []
        lanes = list(self._lanes)
        for name, endpoint in list(self._endpoints.items()):
            own = [lane for lane in lanes if lane.name == name]
            account, waiting = endpoint.ledger.account, endpoint.left + endpoint.guests
            total = self._totals[name] if own else waiting + sum(x.asked[name] for x in lanes)
            left = sum(lane.left for lane in own) if own else waiting
            collecting = endpoint.batcher and endpoint.batcher.out
            if not (own or total or account.calls or collecting or name in self._second_models):
                continue
            if account.stopped:
                state = f"stopped: {account.stopped}"
            elif all(lane.ended for lane in own or lanes) and not collecting:
                state = "stopped" if left else "done"
            else:
                others = {
                    other
                    for lane in own
                    for other, each in self._endpoints.items()
                    if other != name and (lane.parked[other] or (each.guests and not endpoint.left))
                }
                state = endpoint.waiting_for() or ", ".join(sorted(others))
            failed = self._failed[name] + sum(lane.failed for lane in own)
            counts = (total, left, failed, endpoint.recorder.errors)
            earlier = self._earlier.get(name, Account())
            rows.append(Progress(name, *counts, account, state, earlier, bool(own)))
        return rows
