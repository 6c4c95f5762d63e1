"""One model, as a service that any conversation can call: admit, reserve, send, commit, retry.

A call keeps its slot until its reply is committed, so a crash repeats at most the calls in flight.
Nothing is held from one attempt to the next.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress

from ..providers.calls import Failure, Reply
from ..providers.provider import Demand, Placement
from ..store.records import Account
from ..store.writer import Store
from .admission import Admission
from .batches import Batcher, Batching
from .breaker import History
from .budget import Budget
from .conversation import Conversation
from .cost import Ledger
from .limits.limiter import Ticket
from .limits.throttle import Throttle
from .loading import Loader
from .monitor import Monitor
from .pool import Pool
from .questions import Model, Postponed, Question, Unanswered
from .recording import Recorder
from .retry import RetryPolicy
from .switch import Switch
from .wallet import Wallet
from .work import Workload

_SMALL_BATCH = 100


class Endpoint:
    def __init__(
        self,
        model: Model,
        pool: Pool,
        store: Store,
        workload: Workload,
        budget: Budget | None,
        batching: Batching,
        earlier: Account,
        declines: Callable[[str], bool],
    ) -> None:
        """`earlier` is what the other runs used of the model, and `declines` knows a refusal."""
        self.name, self.model, self.pool, self.earlier = model.name, model, pool, earlier
        self._store, self._workload, self.batching = store, workload, batching
        self._clock = asyncio.get_running_loop().time
        self._sweeps: set[asyncio.Event] = set()
        self.in_flight: dict[bytes, float] = {}
        """When each call was sent, oldest first."""

        account, settings = store.account(model.name), model.provider_settings
        self.switch = Switch(model.name, account, pool.switches)
        self.switch.on_halt.append(self._wake_sweeps)
        self.policy = RetryPolicy(settings.attempts, settings.patience, earlier.calls > 0)
        self.monitor = Monitor(account.alerts, declines, self.policy.patience)
        self.ledger = Ledger(model, account)
        self.recorder = Recorder(model, store, self.ledger, self.monitor)
        self.throttle = Throttle(model.name, pool.gate_for(model), pool.gate, account)
        self.throttle.resume(earlier, self._clock())
        self.admission = Admission(model, pool, self.throttle, self.policy, self.monitor)
        self.wallet = Wallet(model, self.ledger, budget, self.switch, self._wake_sweeps)
        self.loader = Loader(model, self.recorder, self.switch)
        model.provider.expect(model.settings, self._demand)
        self.batcher: Batcher | None = None
        if api := model.provider.batches:
            parts = (self.ledger, self.recorder, self.wallet, self.switch)
            self.batcher = Batcher(model, api, store, *parts, self.policy.patience, batching)

    @property
    def available(self) -> bool:
        """False once it is stopped, and while it waits for money."""
        return not (self.switch.halted or self.wallet.shortfall)

    @property
    def sweeping(self) -> bool:
        return bool(self._sweeps)

    @property
    def placement(self) -> Placement | None:
        return self.model.provider.placement(self.model.settings)

    def has_room_in_queue(self) -> bool:
        """Whether one more conversation may wait for it in memory, as for its second model."""
        if not self.available or self.model.traits.one_at_a_time:
            return False
        if self.batcher and self.batcher.recovering:
            return False
        # A conversation whose call goes into a batch is parked at once.
        return self.model.batched or self._workload.queued(self.name) < self.admission.queue_limit

    @asynccontextmanager
    async def sweep(self, changed: asyncio.Event) -> AsyncGenerator[None]:
        """Marks a sweep as at work. `changed` is set when it should look at the model again.

        A model that was loaded for sweeps is let go after the last.
        """
        self.pool.sweeps.append(self.admission.cap)
        self._sweeps.add(changed)
        try:
            yield
        finally:
            self.pool.sweeps.remove(self.admission.cap)
            self._sweeps.remove(changed)
            if not self._sweeps:
                await self.loader.unload()

    async def catch_up(self) -> None:
        """Wait for what postponed its conversations: their batch, or money that batches hold."""
        with suppress(Postponed):
            if self.batcher:
                with self.switch:
                    await self.batcher.flush()
            await self.wallet.wait_for_money(self.batching.any_out, self.batching.send_queued)

    async def close(self) -> None:
        await self.loader.unload()
        if self.batcher:
            await self.batcher.close()

    async def answer(self, question: Question, asker: Conversation) -> Reply:
        """Get a new reply and commit it, or raise `Postponed` or `Unanswered`."""
        admission = self.admission
        history: History | None = None
        with self.switch:
            while True:
                trial, wait = None, 0.0
                try:
                    self._defer_to_batch(question)
                    if admission.why_alone(question) is not None:
                        trial = await admission.trials.wait(question, history is not None)
                        self._defer_to_batch(question)
                        if trial is not None:
                            await admission.pause_before_trial(question)
                    ticket = self.ledger.ticket(question, self.throttle.token_limit)
                    await admission.enter(ticket)
                    try:
                        # While it waited for its slot, calls may have begun to go one at a time.
                        overtaken = admission.troubled and admission.why_alone(question) is not None
                        if trial is not None or not overtaken:
                            return await self._send(question, ticket, asker)
                    finally:
                        admission.leave(ticket)
                except Failure as failure:
                    history = history or History(asker.failed_before, self.policy.breaker.trips)
                    wait = self._retry_after(failure, question, history, trial is not None)
                finally:
                    admission.trials.end(trial)
                await asyncio.sleep(wait)

    def _defer_to_batch(self, question: Question) -> None:
        """Raise `Postponed` if the call goes into a batch.

        A batch takes hours to show that a request cannot work, so where much depends on it, the
        first call of each shape goes live.
        """
        if not (self.batcher and self.model.batched):
            return
        large = self._workload.left(self.name) > _SMALL_BATCH
        try_live = question.call.candidates or self.wallet.budget or large
        if question.shape in self.policy.proven or not try_live:
            self.batcher.defer(question)
            raise Postponed(self.name)

    async def _send(self, question: Question, ticket: Ticket, asker: Conversation) -> Reply:
        store, throttle = self._store, self.throttle
        reservation = await self.wallet.reserve(question)
        cost = unconfirmed = 0.0
        try:
            if self.wallet.budget:
                await store.committed()  # On record first, so the cap holds after a crash.
            if self.switch.halted or store.error or isinstance(asker.cut_short, Unanswered):
                raise store.error or Postponed(self.name)
            self.switch.shield()
            unconfirmed = reservation.most
            sent = question.sent = self.in_flight[question.key] = self._clock()
            try:
                reply = await self.model.provider.send(question.call)
                now = self._clock()
                bill = self.recorder.record(question, reply, now - sent)
            except Failure as failure:
                self.switch.unshield()
                cost, unconfirmed = self.recorder.bill_failure(
                    question, failure, reservation.most, batched=False
                )
                raise throttle.failed(question.key, ticket, failure, self._clock()) from None
            cost, unconfirmed = bill.cost or 0.0, 0.0
        finally:
            self.in_flight.pop(question.key, None)
            self.wallet.settle(reservation, cost, unconfirmed)
        cap = question.form.most_output
        inputs, outputs = self.ledger.charged(bill.inputs, bill.outputs, cap, throttle.token_limit)
        throttle.answered(ticket, inputs, outputs, reply.limits, now)
        was_down = self.policy.breaker.pause
        self.policy.answered(question.shape, sent)
        if was_down:
            self.admission.trials.review()
        if self.monitor.stop:
            self.switch.halt(self.monitor.stop)
        await store.committed()
        return reply

    def _retry_after(
        self, failure: Failure, question: Question, history: History, alone: bool
    ) -> float:
        """Seconds until the call is worth sending again. If it never is, end the conversation."""
        self.recorder.note(failure)
        left, now = self._workload.left(self.name), self._clock()
        action, wait, reason = self.policy.decide(failure, question, history, alone, left, now)
        if action == "stop the provider":
            self.switch.halt_provider(reason)
        elif reason:
            self.switch.halt(reason)
        self._wake_sweeps()
        if action == "fail the item":
            raise Unanswered(self.name, failure.cause, failure.message)
        self.switch.check()
        return wait

    def _demand(self) -> Demand:
        if self.switch.halted:
            return Demand(0, awaited=False)
        awaited = any(self.name in names for names in self._workload.second_models.values())
        return Demand(self._workload.left(self.name), awaited)

    def _wake_sweeps(self) -> None:
        for changed in self._sweeps:
            changed.set()
