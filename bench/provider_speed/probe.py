"""Sends one model's conversations and times each request, within the budget and set limits."""

import asyncio
import math
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import NamedTuple

from ...engine.budget import Budget, Reservation
from ...engine.limits.buckets import Bucket
from ...engine.questions import Model, most_output
from ...providers import Call, Failure, Fault, Reply
from ...providers.calls import Limits

Answer = Callable[[Call], Awaitable[Reply]]
Script = Callable[[Answer], Awaitable[object]]
"""Plays the next conversation, taking its replies from the function given."""

_TEMPLATE = 64
"""Tokens that a chat template may add to a message."""
_PAUSE = 0.25
"""After a failure, so that a server that fails at once is not flooded."""


class Timing(NamedTuple):
    """A request that was answered. Times are `perf_counter`'s."""

    stage: int
    start: float
    end: float
    first: float | None
    between: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None
    scored: bool


@dataclass
class Trial:
    """One conversation. It ends at its first failure."""

    start: float
    end: float = math.inf
    timings: list[Timing] = field(default_factory=list[Timing])
    failure: Failure | None = None
    complete: bool = False
    paced: float = 0
    """Seconds spent waiting for the study's own `rpm` or `tpm`."""

    @property
    def pause(self) -> float:
        if self.failure is None:
            return 0
        return self.failure.retry_after or (1 if self.failure.fault is Fault.SLOW_DOWN else _PAUSE)


class Stop(Exception):
    """This model cannot be measured any further. The argument says why."""


class _Unwanted(Exception):
    pass


def guess_tokens(text: str) -> int:
    return math.ceil(len(text.encode()) / 4)


def prompt_tokens(call: Call) -> int:
    return sum(guess_tokens(message["content"]) for message in call.messages)


def _guess_output(reply: Reply, pieces: int) -> int:
    """Most servers stream a token at a time. Pieces far longer than a token show one does not."""
    by_length = guess_tokens(reply.reasoning + reply.text)
    return pieces if by_length <= 3 * pieces else by_length


class Probe:
    def __init__(self, model: Model, budget: Budget) -> None:
        self._provider = model.provider
        self._price = model.price
        self._budget, self._overcharge = budget, 0.0
        tables = model.settings, model.provider_settings
        rpm = min((table.rpm for table in tables if table.rpm), default=None)
        tpm = min((table.tpm for table in tables if table.tpm), default=None)
        self._requests = Bucket(rpm / 60, 0.05, perf_counter()) if rpm else None
        self._tokens = Bucket(tpm / 60, 0.05, perf_counter()) if tpm else None
        self._turn = asyncio.Lock()
        self._outputs: dict[int, int] = {}
        self.last_call: Call | None = None
        """The final call of the latest conversation that was completed."""
        self.limits: Limits | None = None
        self.simulated = False
        self.guessed = False
        """Some reply came without its usage."""

    async def play(self, script: Script, trial: Trial, wanted: Callable[[], bool]) -> None:
        """Fill in `trial`. It is dropped at its next request once it is no longer `wanted`."""
        # No two conversations begin alike, in this run or another, so no prefix cache can help.
        salt = f"[{secrets.token_hex(4)}] "
        calls: list[Call] = []

        async def answer(call: Call) -> Reply:
            first, *rest = call.messages
            salted = first.copy()
            salted["content"] = salt + first["content"]
            calls.append(call)
            return await self._send(replace(call, messages=[salted, *rest]), trial, wanted)

        try:
            await script(answer)
            trial.complete = True
            self.last_call = calls[-1] if calls else self.last_call
        except Failure as failure:
            self.limits = failure.limits or self.limits
            if failure.fault in (Fault.MODEL, Fault.ACCOUNT):
                raise Stop(str(failure)) from None
            trial.failure = failure
        except _Unwanted:
            pass
        finally:
            trial.end = perf_counter()

    async def _send(self, call: Call, trial: Trial, wanted: Callable[[], bool]) -> Reply:
        stage = len(trial.timings) + 1
        # The first request is timed from when it was due, so that a late start is not hidden.
        start = trial.timings[-1].end if trial.timings else trial.start
        reserved = 0
        if self._requests or self._tokens:
            output = self._outputs.get(stage) or most_output(call) or 1000
            reserved = prompt_tokens(call) + output
            waited = await self._pace(reserved, wanted)
            trial.paced += waited
            start += waited
        if not wanted():
            raise _Unwanted
        cost = most = self._ceiling(call) + self._overcharge
        if not self._budget.fits(most):
            # Waiting for room, as a run does, would lighten the load that is being measured.
            raise Stop("the rest of the budget cannot cover this load's longest possible replies")
        reservation = Reservation(most, most)
        await self._budget.hold(lambda: reservation)
        try:
            if call.candidates:
                reply, arrivals = await self._provider.send(call), list[float]()
            else:
                reply, arrivals = await self._provider.stream(call)
            timing = self._time(call, reply, stage, start, arrivals)
            if reply.output_tokens is not None:
                cost = timing.cost or 0
        except Failure as failure:
            cost = most if failure.maybe_billed else 0
            raise
        finally:
            self._overcharge = max(self._overcharge, cost - self._ceiling(call))
            self._budget.settle(reservation, cost)
        if self._tokens:
            self._tokens.take(timing.input_tokens + timing.output_tokens - reserved, timing.end)
        self._outputs[stage] = timing.output_tokens
        trial.timings.append(timing)
        return reply

    def _ceiling(self, call: Call) -> float:
        """The most that a call can cost: no tokenizer makes more than one token of a byte."""
        size = sum(len(message["content"].encode()) + _TEMPLATE for message in call.messages)
        return self._price.cost(size, most_output(call) or 0) if self._price else 0

    async def _pace(self, tokens: int, wanted: Callable[[], bool]) -> float:
        began = perf_counter()
        async with self._turn:
            for bucket, weight in (self._requests, 1), (self._tokens, tokens):
                if bucket and wanted():
                    while (delay := bucket.delay(perf_counter())) > 0 and wanted():
                        await asyncio.sleep(min(delay, 0.25))
                    bucket.take(weight, perf_counter())
        return perf_counter() - began

    def _time(
        self, call: Call, reply: Reply, stage: int, start: float, arrivals: list[float]
    ) -> Timing:
        end = perf_counter()
        self.limits = reply.limits or self.limits
        self.simulated |= reply.model.startswith("simulated/")
        self.guessed |= reply.output_tokens is None and reply.finish != "refused"
        read, written = reply.input_tokens, reply.output_tokens
        read = prompt_tokens(call) if read is None else read
        written = _guess_output(reply, len(arrivals)) if written is None else written
        first = arrivals[0] if arrivals else None
        between = None
        if len(arrivals) > 1 and written > 1:
            between = (arrivals[-1] - arrivals[0]) / (written - 1)
        cost = self._price.cost(read, written, reply.cached_tokens) if self._price else None
        return Timing(stage, start, end, first, between, read, written, cost, bool(call.candidates))
