"""One model's calls through its provider's Batch API.

`ask` queues the call and unwinds; the conversation replays once the reply is in. A batch is on
record before it is submitted. If the provider's id for it is then lost, the provider is searched
for it, and only a batch that is not there is ever submitted again.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import NoReturn, TypeVar

import orjson

from ..providers.calls import Call, Failure, Fault
from ..providers.provider import BatchApi
from ..store import batches
from ..store.records import Batch
from .caller import OUT_OF_BUDGET, Caller
from .chat import Question
from .meter import BATCH_DISCOUNT, most_output
from .unwinding import Postponed, Unanswered

log = logging.getLogger(__name__)
T = TypeVar("T")

# Below the providers' own limits, since a batch is in memory while it is sent or read.
_MOST_CALLS = 10_000
_MOST_BYTES = 20 << 20
_PASSING = (Fault.RETRY, Fault.SLOW_DOWN)


class Batcher:
    def __init__(self, caller: Caller, api: BatchApi, retry_failed: bool) -> None:
        self._caller, self._api = caller, api
        self._model, self._store = caller.model, caller.store
        self._poll = caller.model.provider_settings.batch_poll
        self._retry_failed = retry_failed
        self._size = min(api.max_requests, _MOST_CALLS)
        self._crowded = False  # The provider's queue has been full, so batches go one at a time.
        self._one_in_memory = asyncio.Lock()
        self._one_round = asyncio.Lock()
        self._strikes: Counter[bytes] = Counter()
        self._failed: dict[bytes, Failure] = {}
        self._unaffordable = False
        self._open: dict[str, int] = {}
        self._fatal: Failure | None = None
        if caller.budget:
            caller.budget.collectors[caller.model.name] = caller.halted

    @property
    def waiting(self) -> str:
        return f"batch of {sum(self._open.values()):,}" if self._open else ""

    def defer(self, question: Question) -> NoReturn:
        if failure := self._failed.get(question.key):
            raise Unanswered(failure.cause, failure.message)
        budget, name = self._caller.budget, self._model.name
        hold = self._caller.meter.most_cost(question) * BATCH_DISCOUNT
        if budget:
            if most_output(question.call) is None or not budget.fits(hold):
                self._unaffordable = True
                raise Postponed
            budget.queued[name] = budget.queued.get(name, 0.0) + hold
        self._store.enqueue(question.key, name, hold, question.request)
        raise Postponed

    async def recover(self, earlier: list[Batch]) -> None:
        """Collect the batches that an earlier run left with the provider."""
        if budget := self._caller.budget:
            budget.collectors |= {batch.model: self._caller.halted for batch in earlier}
        await self._until_stopped(self._collect_all(earlier))
        self._fatal = None  # Its cause may have been mended since.

    async def round(self) -> None:
        """Submit what has been deferred, and return when its results are stored."""
        async with self._one_round:
            await self._until_stopped(self._round())

    async def _until_stopped(self, work: Awaitable[None]) -> None:
        try:
            await work
        except Failure as failure:
            self._caller.give_up(failure)

    async def _round(self) -> None:
        await self._store.committed()
        unaffordable, self._unaffordable = self._unaffordable, False
        model, sent = self._model, 0
        waiting: list[Batch] = []
        owner = (model.name, model.settings.provider, model.settings.id)
        most_bytes = min(self._api.max_bytes // 2, _MOST_BYTES)
        while not (self._caller.halted.done() or self._fatal) and (
            batch := await self._store.do(batches.create, *owner, self._size, most_bytes)
        ):
            sent += 1
            waiting.append(await self._submit(batch))
            if self._crowded or waiting[-1].remote is None:
                await self._collect_all(waiting)
                waiting = []
        await self._collect_all(waiting)
        if self._fatal:
            raise self._fatal  # Only now, so that no batch is left to report it again.
        if not sent:
            budget = self._caller.budget
            if unaffordable and not (budget and budget.unsettled):
                self._caller.halt(OUT_OF_BUDGET)
            else:
                await asyncio.sleep(self._poll)  # Another model holds the calls or the money.

    async def _submit(self, batch: Batch) -> Batch:
        calls = {name: asked.call for name, asked in (await self._questions(batch)).items()}
        try:
            remote = await self._api.submit(batch.token, calls)
        except Failure as failure:
            if failure.fault not in _PASSING:
                raise
            self._caller.note(failure)
            return batch  # It may have been created all the same.
        await self._store.do(batches.record_remote, batch.token, remote)
        log.info("%s: submitted batch %s of %d calls", batch.model, remote, batch.size)
        return batch._replace(remote=remote)

    async def _collect_all(self, waiting: list[Batch]) -> None:
        tasks = [asyncio.create_task(self._collect(batch)) for batch in waiting]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _collect(self, batch: Batch) -> None:
        self._open[batch.token] = batch.size
        try:
            for remote in [batch.remote] if batch.remote else await self._search(batch):
                while not await self._patiently(self._api.ended, remote):
                    age = time.time() - batch.created
                    await asyncio.sleep(min(max(age / 4, 0.5), self._poll))
                async with self._one_in_memory:
                    if await self._patiently(self._download, batch, remote) or batch.remote:
                        break
            else:
                self._strike(b"", self._caller.last_failure or Failure(Fault.RETRY, "batch lost"))
                if failure := self._failed.pop(b"", None):
                    await self._close(batch)
                    raise failure
        except Failure as failure:
            # Results expire. Asking again is paid for, so it takes the user's word.
            gone = failure.fault in (Fault.ITEM, Fault.MODEL)
            if not (gone and self._retry_failed and batch.remote):
                raise
        finally:
            del self._open[batch.token]
        await self._close(batch)

    async def _search(self, batch: Batch) -> list[str]:
        # A request that was cut off may still be on its way to creating the batch.
        await asyncio.sleep(max(batch.created + self._poll - time.time(), 0.0))
        found = await self._patiently(self._api.find, batch.token, batch.size, batch.created)
        taken = {other.remote for other in await self._store.do(batches.outstanding)}
        return [remote for remote in found if remote not in taken]

    async def _download(self, batch: Batch, remote: str) -> bool:
        """Store the results of `remote`, and say whether any of them were ours."""
        questions = await self._questions(batch)
        calls = {name: question.call for name, question in questions.items()}
        caller, count, crowded = self._caller, 0, False
        async for name, result in self._api.results(remote, calls):
            if not count:
                await self._store.do(batches.record_remote, batch.token, remote)
                self._strikes.pop(b"", None)
            count += 1
            if (question := questions.pop(name, None)) is None:
                continue
            if not isinstance(result, Failure):
                _, _, cost = caller.meter.record(question, result, None)
                self._store.dequeue(question.key)
                if caller.budget:
                    caller.budget.spent += cost
            elif result.fault is Fault.SLOW_DOWN and batch.size > 1:
                crowded = True
            else:
                self._caller.note(result)
                self._strike(question.key, result)
            if count % 500 == 0:
                await self._store.committed()
        if crowded:
            self._crowded, self._size = True, min(self._size, (batch.size + 1) // 2)
        for question in questions.values() if count or batch.remote else ():
            self._strike(question.key, Failure(Fault.RETRY, "missing from its batch"))
        await self._store.committed()
        return count > 0

    def _strike(self, key: bytes, failure: Failure) -> None:
        """Count a failure against a call; against submitting as such, for the empty key."""
        if failure.fault in (Fault.MODEL, Fault.ACCOUNT):
            self._fatal = failure
            return
        self._strikes[key] += 1
        attempts = self._model.provider_settings.attempts
        if not key:
            attempts = max(attempts, self._caller.patience / self._poll)
        if failure.fault is Fault.ITEM or self._strikes[key] >= attempts:
            self._failed[key] = failure

    async def _close(self, batch: Batch) -> None:
        await self._store.do(batches.close, batch.token)
        if budget := self._caller.budget:
            await self._store.committed()
            holds = await self._store.do(batches.holds)
            budget.queued[batch.model] = holds.get(batch.model, 0.0)

    async def _questions(self, batch: Batch) -> dict[str, Question]:
        questions: dict[str, Question] = {}
        for key, request in await self._store.do(batches.requests, batch.token):
            asked = orjson.loads(request)
            scored = (tuple(asked.get("candidates", ())), asked.get("raw", False))
            call = Call(self._model.settings, asked["messages"], asked["params"], *scored)
            questions[f"{batch.token}-{key.hex()}"] = Question(call, key, request)
        return questions

    async def _patiently(self, attempt: Callable[..., Awaitable[T]], *args: object) -> T:
        started = time.monotonic()
        while True:
            try:
                return await attempt(*args)
            except Failure as failure:
                waited = time.monotonic() - started
                if failure.fault not in _PASSING or waited > self._caller.patience:
                    raise
                self._caller.note(failure)
                await asyncio.sleep(failure.retry_after or min(max(waited, 0.5), self._poll))
