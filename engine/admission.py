"""When one model's calls may go: alone or together, in which slot, and within which rate limits."""

import asyncio
import random
import time
from collections.abc import Hashable

from .limits.limiter import Ticket
from .limits.throttle import Throttle
from .monitor import Monitor
from .pool import UNLIMITED, Pool
from .questions import Model, Question
from .retry import RetryPolicy
from .slots import Slots
from .trials import Trials

_MOST_TRIALS = 500


class Admission:
    def __init__(
        self, model: Model, pool: Pool, throttle: Throttle, policy: RetryPolicy, monitor: Monitor
    ) -> None:
        self._model, self._pool, self._throttle = model, pool, throttle
        self._policy, self._monitor = policy, monitor
        self.cap = min(pool.part_of(model.settings.concurrency or UNLIMITED), pool.concurrency)
        """The most calls that it may have in flight."""
        self.trials = Trials(self.why_alone)
        self._slots = Slots(self.cap) if self.cap < pool.concurrency else None
        self._clock = asyncio.get_running_loop().time

    @property
    def window(self) -> int:
        """How many conversations each sweep for this model may have open.

        During a fault it grows, so that there is always a new prompt to try.
        """
        cap = self.cap
        if placement := self._model.provider.placement(self._model.settings):
            cap = min(cap, self._pool.server_slots * max(placement.replicas, 1))
        return self._pool.window(cap) + min(self._policy.breaker.trials, _MOST_TRIALS)

    @property
    def queue_limit(self) -> int:
        """How many conversations may queue for it as their second model."""
        if placement := self._model.provider.placement(self._model.settings):
            return self.window if placement.replicas else 0  # It may need the asker's GPUs.
        # Its first call always goes, so that a wrong setting is found at the start.
        return max(self._pool.queue_limit(self.cap), 0 if self._policy.proven else 1)

    @property
    def troubled(self) -> bool:
        """Whether a fault makes any of its calls go one at a time."""
        return self._policy.breaker.pause > 0 or self._monitor.paused

    def why_alone(self, question: Question) -> Hashable | None:
        """Why a call may only go as a trial, or None if it may go beside others."""
        if self._policy.breaker.pause:
            return "outage"
        # A first call costs nothing on one's own machine, where a batch of them is faster.
        if (shape := question.shape) not in self._policy.proven and not self._model.traits.exact:
            return shape
        if self._monitor.paused and self._monitor.pause(question.stage, 0.0) is not None:
            return "identical replies", question.stage
        return None

    async def pause_before_trial(self, question: Question) -> None:
        if pause := self._policy.pause or self._monitor.pause(question.stage, time.time()):
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def enter(self, ticket: Ticket) -> None:
        """Return once the call has its slots and has passed the limits. `leave` must follow."""
        throttle = self._throttle
        if ticket.most > throttle.token_limit:
            throttle.check(ticket)
        if self._slots:
            await self._slots.take()
        has_shared_slot = False
        try:
            # A model's own limits come first, so that it waits for them in no shared slot.
            if throttle.own and (turn := throttle.own.enter(ticket, self._clock())):
                await throttle.wait(turn)
            await self._pool.slots.take()
            has_shared_slot = True
            if throttle.shared and (turn := throttle.shared.enter(ticket, self._clock())):
                await throttle.wait(turn)
        except BaseException:
            self.leave(ticket, has_shared_slot)
            raise

    def leave(self, ticket: Ticket, has_shared_slot: bool = True) -> None:
        if has_shared_slot:
            self._pool.slots.give_back()
        if self._slots:
            self._slots.give_back()
        if ticket.request:
            self._throttle.abandon(ticket, self._clock())
