"""One run of the engine: a lane for each model, all at once, until they end or are told to stop."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..store import batches, queries
from ..store.records import FAILED, Account, Batch, Share
from ..store.schema import StoreError
from ..store.writer import Store
from .arms import Arm, Fingerprints, Shard
from .batcher import Batcher
from .budget import Budget
from .caller import Caller, Flights
from .lane import Lane, Stint
from .meter import Model
from .pool import Pool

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


class Collector:
    def __init__(
        self,
        store: Store,
        models: Mapping[str, Model],
        fingerprint: Fingerprints,
        options: Options,
    ) -> None:
        self._store, self._models = store, models
        self._fingerprint, self._options = fingerprint, options
        self._callers: dict[str, Caller] = {}
        self._batchers: dict[str, Batcher] = {}
        self._lanes: list[Lane] = []
        self._earlier: dict[str, Account] = {}
        self._totals: dict[str, int] = defaultdict(int)
        self._failed: dict[str, int] = defaultdict(int)
        self._stopped: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.budget: Budget | None = None

    async def prepare(self) -> None:
        """Read what earlier runs left: spending, and batches."""
        store, options = self._store, self._options
        await store.do(batches.drop_unsubmitted)
        if options.budget is not None:
            self.budget = await self._budget(options.budget)
        earlier = self._earlier = await store.do(queries.accounts)
        pools: dict[str, Pool] = {}
        flights: Flights = {}
        for name, model in self._models.items():
            provider = model.settings.provider
            pool = pools[provider] = pools.get(provider) or Pool(model, options.shard.count)
            answered = name in earlier and earlier[name].calls > 0
            caller = self._callers[name] = Caller(
                model, pool, store, flights, self.budget, answered
            )
            if api := model.provider.batches:
                self._batchers[name] = Batcher(caller, api, options.retry_failed)
                if model.batched:
                    caller.batcher = self._batchers[name]

    async def _budget(self, cap: float) -> Budget:
        """This shard's part of what was left when the study was split as it now is."""
        shard, own, left = self._options.shard, 0.0, cap
        for label, name, spent, inputs, outputs in await self._store.do(queries.spending):
            if name in self._models and (price := self._models[name].price):
                # What ran before its price was known.
                spent += (price.input * inputs + price.output * outputs) / 1e6
            left -= spent
            if shard.count == 1 or label == str(shard):
                own += spent
            elif not (label or "").endswith(f"/{shard.count}"):
                cap -= spent
        budget = Budget(min(cap / shard.count, own + left), own)
        budget.queued = await self._store.do(batches.holds)
        return budget

    def stop(self) -> None:
        """Send nothing more, and give the calls in flight a moment to be stored."""
        if not self._stopped.done():
            self._stopped.set_result(None)
        for caller in self._callers.values():
            caller.halt()

    async def collect(self, arms: Sequence[Arm]) -> None:
        """Have the pending conversations of `arms`, none of which this run has seen before."""
        lanes = await self._lanes_for(arms)
        self._lanes += lanes
        earlier: dict[str, list[Batch]] = defaultdict(list)
        for batch in await self._store.do(batches.outstanding):
            earlier[self._owner(batch)].append(batch)
        if self._stopped.done():
            return
        work = asyncio.create_task(self._run(lanes, earlier))
        try:
            await asyncio.wait([work, self._stopped], return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait([work], timeout=GRACE)
        finally:
            work.cancel()
            await asyncio.wait([work])
        if not work.cancelled():
            work.result()
        await self._store.committed()

    async def _run(self, lanes: list[Lane], earlier: Mapping[str, list[Batch]]) -> None:
        async def model(name: str, caller: Caller) -> None:
            if name in earlier:
                # Even with `batch` now off: those calls are paid for.
                recovery = group.create_task(self._recover(name, earlier[name]))
                await asyncio.wait([recovery, caller.halted], return_when=asyncio.FIRST_COMPLETED)
                recovery.cancel()
            for lane in lanes:
                if lane.caller is caller:
                    group.create_task(lane.run())

        async with asyncio.TaskGroup() as group:
            for name, caller in self._callers.items():
                group.create_task(model(name, caller))

    async def _recover(self, name: str, earlier: list[Batch]) -> None:
        try:
            await self._batchers[name].recover(earlier)
        except StoreError as error:
            self._callers[name].halt(str(error))

    def _owner(self, batch: Batch) -> str:
        """The model that collects a batch, which the study may have renamed since."""
        able = [
            name
            for name in self._batchers
            if (self._models[name].settings.provider, self._models[name].settings.id)
            == (batch.provider, batch.model_id)
        ]
        return batch.model if batch.model in able else next(iter(able), "")

    async def _lanes_for(self, arms: Sequence[Arm]) -> list[Lane]:
        store, options = self._store, self._options
        everyone = list(dict.fromkeys([*arms, *(arm.source for arm in arms if arm.source)]))
        named = [(self._fingerprint(arm), arm.model, arm.variant) for arm in everyone]
        ids = dict(zip(everyone, await store.register(named), strict=True))
        if options.replay:
            await store.forget([ids[arm] for arm in arms], options.limit)

        known: dict[Share, tuple[int, dict[int, dict[str, int]]]] = {}
        stints: dict[tuple[str, bool], list[Stint]] = defaultdict(list)
        for arm in arms:
            if (share := options.shard.share(arm, options.limit)) is None:
                continue
            if share not in known:
                known[share] = (
                    await store.do(queries.size, share),
                    await store.do(queries.tally, share),
                )
            size, tally = known[share]
            counts = tally.get(ids[arm], {})
            failed = counts.get(FAILED, 0)
            left = size - sum(counts.values()) + (failed if options.retry_failed else 0)
            self._totals[arm.model] += size
            self._failed[arm.model] += 0 if options.retry_failed else failed
            self._callers[arm.model].left += left
            if left:
                stint = Stint(arm, ids[arm], arm.source and ids[arm.source], share, left)
                stints[arm.model, arm.source is not None].append(stint)

        lanes = {
            key: Lane(self._callers[key[0]], its, options.retry_failed)
            for key, its in stints.items()
        }
        for lane in lanes.values():
            read = {stint.arm.source.model for stint in lane.stints if stint.arm.source}
            lane.sources = [lanes[name, False] for name in read if (name, False) in lanes]
        return list(lanes.values())

    def progress(self) -> list[Progress]:
        rows: list[Progress] = []
        for name, total in list(self._totals.items()):  # Another thread may be asking.
            caller = self._callers[name]
            lanes = [lane for lane in self._lanes if lane.caller is caller]
            account = caller.meter.account
            if account.stopped:
                state = f"stopped: {account.stopped}"
            elif all(lane.ended.is_set() for lane in lanes):
                state = "stopped" if caller.halted.done() and caller.left else "done"
            else:
                batcher = self._batchers.get(name)
                state = (batcher and batcher.waiting) or caller.waiting_for()
                state = state or ("answers to judge" if any(x.sources for x in lanes) else "")
            failed = self._failed[name] + sum(lane.failed for lane in lanes)
            counts = (total, caller.left, failed, caller.errors)
            rows.append(Progress(name, *counts, account, state, self._earlier.get(name, Account())))
        return rows
