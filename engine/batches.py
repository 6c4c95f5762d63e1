"""One model's calls through its provider's Batch API.

With a Batch API, `ask` saves the request and ends the conversation for now. When the batch comes
back, the conversation runs again from its start and finds the reply in the store.

A batch is on record before it is submitted. If the provider's id for it is then lost, the provider
is searched for it, and only a batch that is not there is ever submitted again.
"""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from ..providers.calls import Failure, Fault, Reply
from ..providers.provider import DAMAGED_RESULTS, BatchApi
from ..store import batches
from ..store.records import Batch
from ..store.schema import StoreError
from ..store.writer import Store
from .cost import Ledger
from .memory import ALLOWANCE
from .questions import Form, Model, Question, Unanswered
from .recording import Recorder
from .switch import Switch
from .wallet import Wallet

log = logging.getLogger(__name__)
T = TypeVar("T")

# Below the providers' own limits, since a batch is in memory while it is sent or read.
_MOST_CALLS = 10_000
_MOST_BYTES = 20 << 20
_OVERDUE = 8 * 86_400  # seconds, well past the day that providers promise
_PASSING = (Fault.RETRY, Fault.SLOW_DOWN)
_NO_SUCH_PATH = ("HTTP 404", "HTTP 405", "HTTP 501")  # A 404's own remedy is for a model's id.
_LASTING = (*_NO_SUCH_PATH, DAMAGED_RESULTS)
_NO_API = "The server has no Batch API at this address."
_SUBMITTING = b""
"""Stands for a call's key where it is the submitting of a whole batch that failed."""


class Batching:
    """What the batchers of one run share."""

    def __init__(self, models: int, retry_failed: bool) -> None:
        """So many `models` send batches, and share the memory for them."""
        self.memory = ALLOWANCE // max(models, 1)
        self.retry_failed = retry_failed
        self.closed = 0
        """How many batches have come back."""
        self.batchers: defaultdict[tuple[str, str], list[Batcher]] = defaultdict(list)
        """By provider and model id. A study may give one model several names."""

    def collector(self, batch: Batch) -> "Batcher | None":
        """Who collects a batch, whose model the study may have renamed since."""
        able = self.batchers[batch.provider, batch.model_id]
        named = [batcher for batcher in able if batcher.model.name == batch.model]
        return next(iter(named or able), None)

    def any_out(self) -> bool:
        return any(batcher.out for batcher in self._all())

    async def send_queued(self) -> bool:
        """Flush every model whose calls hold money, and say whether any batch came back."""
        before = self.closed
        for batcher in self._all():
            budget = batcher.wallet.budget
            if budget and budget.queued(batcher.model.name) and not batcher.switch.halted:
                await batcher.flush()
        return self.closed > before

    def _all(self) -> list["Batcher"]:
        return [batcher for aliases in self.batchers.values() for batcher in aliases]


@dataclass(eq=False)
class Batcher:
    model: Model
    api: BatchApi
    store: Store
    ledger: Ledger
    recorder: Recorder
    wallet: Wallet
    switch: Switch
    patience: float
    batching: Batching

    def __post_init__(self) -> None:
        # A call that several names of one model ask waits under the first of them.
        self._aliases = self.batching.batchers[self.model.settings.provider, self.model.settings.id]
        self._aliases.append(self)
        self.switch.on_halt.append(self._halt)
        self._budget = self.wallet.budget
        self._poll = self.model.provider_settings.batch_poll
        self._size = self._largest = min(self.api.max_requests, _MOST_CALLS)
        self._memory = self.batching.memory
        self._crowded = False  # The provider's queue has been full, so batches go one at a time.
        self._halted = False
        self._submitting = asyncio.Lock()
        self._one_in_memory = asyncio.Lock()
        self._collecting: dict[asyncio.Task[None], Batch] = {}
        self._strikes: Counter[bytes] = Counter()
        self._failed: dict[bytes, Failure] = {}
        self._fatal: Failure | None = None
        self._recovered: set[Batch] = set()

    @property
    def out(self) -> int:
        """How many calls are with the provider."""
        return sum(batch.size for batch in list(self._collecting.values()))

    def defer(self, question: Question) -> None:
        """Queue a call. Raises `Postponed` if the budget has no room for it yet."""
        name = self.model.name
        if failure := self._failed.get(question.key):
            raise Unanswered(name, failure.cause, failure.message)
        reserved = self.wallet.reserve_batched(question)
        self.store.enqueue(question.key, name, reserved, question.request)

    def recover(self, earlier: list[Batch]) -> Coroutine[Any, Any, None]:
        """Begin to collect the batches that an earlier run left with the provider."""
        for batch in earlier:
            self._start_collecting(batch)
        self._recovered = set(earlier)
        return self._collected()

    @property
    def recovering(self) -> bool:
        """Whether a call that is not in the store may yet come from an earlier run's batch."""
        return any(
            not alias._recovered.isdisjoint(alias._collecting.values()) for alias in self._aliases
        )

    async def flush(self) -> None:
        """Submit what has been deferred, and return when all that is out has been stored."""
        await self.store.committed()
        for alias in self._aliases:
            await alias._submit_all()
        for alias in self._aliases:
            await alias._collected()
        if self._budget:
            await self._budget.recount(self.store)  # A call asked twice was queued once.
        if self._fatal:
            # Only now, so that no batch is left to report it again.
            self.switch.give_up(self._fatal)

    def _halt(self) -> None:
        """Leave the open batches to the next run."""
        self._halted = True
        for task in self._collecting:
            task.cancel()

    async def close(self) -> None:
        self._halt()
        await self._collected()

    async def _submit_all(self) -> None:
        owner = (self.model.name, self.model.settings.provider, self.model.settings.id)
        most_bytes = min(self.api.max_bytes // 2, _MOST_BYTES, self._memory)
        async with self._submitting:
            while not (self._halted or self._fatal) and (
                batch := await self.store.do(batches.create, *owner, self._size, most_bytes)
            ):
                if (batch := await self._submit(batch)) and not self._halted:
                    self._start_collecting(batch)
                    if self._crowded or batch.remote is None:
                        await self._collected()

    async def _submit(self, batch: Batch) -> Batch | None:
        calls = {name: asked.call for name, asked in (await self._questions(batch)).items()}
        try:
            remote = await self.api.submit(batch.token, calls)
        except Failure as failure:
            self.recorder.note(failure)
            if failure.cause in _NO_SUCH_PATH:
                advice = f"{_NO_API} Set batch = false, or check base_url."
                failure = Failure(Fault.MODEL, failure.cause, advice)
            elif failure.fault in _PASSING:
                return batch  # It may have been created all the same.
            elif failure.fault is Fault.ITEM:
                _advise(failure, "Try batch = false.")
            if not _may_exist(failure):
                await self._close(batch)  # It was refused, so no later run has to look for it.
            self.switch.give_up(failure)
            return None
        await self.store.do(batches.record_remote, batch.token, remote)
        log.info("%s: submitted batch %s of %d calls", batch.model, remote, batch.size)
        return batch._replace(remote=remote)

    def _start_collecting(self, batch: Batch) -> None:
        task = asyncio.create_task(self._collect(batch))
        self._collecting[task] = batch
        task.add_done_callback(self._stop_collecting)

    def _stop_collecting(self, task: asyncio.Task[None]) -> None:
        del self._collecting[task]
        if self._budget:
            self._budget.changed()

    async def _collected(self) -> None:
        if self._collecting:
            done, _ = await asyncio.wait(self._collecting)
            for task in done:
                if not task.cancelled():
                    task.result()

    async def _collect(self, batch: Batch) -> None:
        remotes: list[str] | None = None
        try:
            remotes = [batch.remote] if batch.remote else await self._search(batch)
            await self._fetch(batch, remotes)
        except Failure as failure:
            # Results expire. Asking again is paid for, so it takes the user's word.
            lasting = failure.fault in (Fault.ITEM, Fault.MODEL) or failure.cause in _LASTING
            gone = lasting and remotes != []
            if not (gone and self.batching.retry_failed):
                if gone and failure.cause in _NO_SUCH_PATH:
                    lost = "The provider no longer has the batch."
                    failure.message = lost if remotes else _NO_API
                if gone:
                    _advise(failure, batches.GONE)
                self.switch.give_up(failure)
                return
            self.wallet.settle_batched(0.0, await self.store.do(batches.hold, batch.token))
            await self.store.committed()
        except StoreError as error:
            self.switch.give_up(Failure(Fault.MODEL, str(error)))
            return
        await self._close(batch)

    async def _fetch(self, batch: Batch, remotes: list[str]) -> None:
        for remote in remotes:
            # Providers have no way to tell us, so they have to be asked.
            while not await self._patiently(self.api.ended, remote):
                age = time.time() - batch.created
                if age > _OVERDUE:
                    waited = f"It has not ended in {age / 86_400:.0f} days."
                    raise Failure(Fault.MODEL, "batch overdue", waited)
                await asyncio.sleep(min(max(age / 4, 0.5), self._poll))
            async with self._one_in_memory:
                if await self._patiently(self._download, batch, remote) or batch.remote:
                    return
        self._strike(_SUBMITTING, self.recorder.last_failure or Failure(Fault.RETRY, "batch lost"))
        if failure := self._failed.pop(_SUBMITTING, None):
            await self._close(batch)
            raise failure

    async def _search(self, batch: Batch) -> list[str]:
        # A request that was cut off may still be on its way to creating the batch.
        await asyncio.sleep(max(batch.created + self._poll - time.time(), 0.0))
        found = await self._patiently(self.api.find, batch.token, batch.size, batch.created)
        taken = {other.remote for other in await self.store.do(batches.outstanding)}
        return [remote for remote in found if remote not in taken]

    async def _download(self, batch: Batch, remote: str) -> bool:
        """Store the results of `remote`, and say whether any of them were ours."""
        await self.store.committed()  # What an earlier try stored has then left the queue.
        questions = await self._questions(batch)
        calls = {name: question.call for name, question in questions.items()}
        count, crowded, unsaved = 0, False, 0
        async for name, result in self.api.results(remote, calls):
            if not count:
                await self.store.do(batches.record_remote, batch.token, remote)
                self._strikes.pop(_SUBMITTING, None)
            count += 1
            if (question := questions.pop(name, None)) and (
                failure := self._take(question, result)
            ):
                if failure.fault is Fault.SLOW_DOWN and batch.size > 1:
                    crowded = True
                else:
                    self.recorder.note(failure)
                    self._strike(question.key, failure)
            unsaved += len(result.text) + len(result.reasoning) if isinstance(result, Reply) else 0
            if count % 500 == 0 or unsaved > self._memory // 8:
                unsaved = 0
                await self.store.committed()
        if crowded:
            self._crowded, self._size = True, min(self._size, (batch.size + 1) // 2)
        elif self._crowded:
            # The queue may have been full only of other batches, so larger ones are tried again.
            self._size = min(2 * self._size, self._largest)
        for question in questions.values() if count or batch.remote else ():
            missing = Failure(Fault.RETRY, "missing from its batch", maybe_billed=True)
            self._strike(question.key, self._take(question, missing) or missing)
        await self.store.committed()
        return count > 0

    def _take(self, question: Question, result: Reply | Failure) -> Failure | None:
        """Bill one result, and store it if it is a reply. Both go into one commit."""
        self.store.dequeue(question.key)
        failure, unconfirmed = None, 0.0
        try:
            if isinstance(result, Failure):
                raise result
            cost = self.recorder.record(question, result, None).cost or 0.0
        except Failure as raised:
            failure = raised.with_traceback(None)
            most = self.ledger.most_cost(question) * self.model.traits.batch_share
            cost, unconfirmed = self.recorder.bill_failure(question, failure, most, batched=True)
        self.wallet.settle_batched(cost, unconfirmed)
        return failure

    def _strike(self, key: bytes, failure: Failure) -> None:
        # Where other calls have been answered, the fault is this one's, whatever it looks like.
        blames_model = failure.fault is Fault.MODEL and not self.ledger.account.calls
        blames_model |= failure.conclusive
        if blames_model or (failure.fault is Fault.ACCOUNT and failure.certain):
            self._fatal = failure
            return
        self._strikes[key] += 1
        attempts = self.model.provider_settings.attempts
        if key == _SUBMITTING:
            attempts = max(attempts, self.patience / self._poll)
        if failure.fault is Fault.ITEM or self._strikes[key] >= attempts:
            self._failed[key] = failure

    async def _close(self, batch: Batch) -> None:
        await self.store.do(batches.close, batch.token)
        self.batching.closed += 1
        answers = self._fatal and self._fatal.fault is Fault.MODEL and self.ledger.account.calls
        doubtful = answers and not (self._fatal and self._fatal.conclusive)
        if doubtful or batch in self._recovered:  # An earlier run's cause may have been mended.
            self._fatal = None
        if self._budget:
            await self._budget.recount(self.store)

    async def _questions(self, batch: Batch) -> dict[str, Question]:
        questions: dict[str, Question] = {}
        for key, request in await self.store.do(batches.requests, batch.token):
            asked = orjson.loads(request)
            scored = (tuple(asked.get("candidates", ())), asked.get("raw", False))
            form = Form(self.model.settings, asked["params"], *scored)
            questions[f"{batch.token}-{key.hex()}"] = form.question(asked["messages"], key, request)
        return questions

    async def _patiently(self, attempt: Callable[..., Awaitable[T]], *args: object) -> T:
        clock = asyncio.get_running_loop().time
        started = clock()
        while True:
            try:
                return await attempt(*args)
            except Failure as failure:
                waited = clock() - started
                if failure.fault not in _PASSING or waited > self.patience:
                    raise
                self.recorder.note(failure)
                wait = failure.retry_after or min(max(waited, 0.5), self._poll)
                await asyncio.sleep(min(wait, self.patience))


def _may_exist(failure: Failure) -> bool:
    """Whether a batch can have been created, though it is no use to submit it again."""
    return failure.maybe_billed or (failure.fault is Fault.ITEM and "HTTP 5" in failure.cause)


def _advise(failure: Failure, advice: str) -> None:
    failure.message = f"{failure.message.rstrip('. ')}. {advice}".lstrip(". ")
