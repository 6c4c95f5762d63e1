"""Telling an outage from a bad item, and waiting the outage out.

While a breaker is open one call goes at a time, after a growing pause, and the first reply closes
it. Calls that have not failed yet go first, since those that have may be bad items after all.
A breaker that starts open lets a model's first call go alone, so a wrong setting costs one request.
"""

import asyncio
import random
from dataclasses import dataclass
from math import inf
from typing import Any

from ..providers.calls import Failure

_TRIP_AFTER = 5  # failures in a row
_TRIP_CALLS = 3  # of different calls, unless the server as a whole is away
_LONGEST_PAUSE = 8.0
_MOST_SCOUTS = 500


@dataclass(slots=True)
class History:
    """What one call has been through."""

    suspect: bool
    """It has failed while later calls were answered, so its failures are no sign of an outage."""
    trips: int
    """How often the breaker had tripped when this call last failed."""
    sent: float = inf
    """When its last failed attempt went."""
    tries: int = 0
    strikes: int = 0
    """The failures that count against it."""
    proven: int = 0
    """Those of them that had a reply to a later call as witness."""


class Breaker:
    def __init__(self, closed: bool) -> None:
        self.closed = closed
        self.replies = 0
        self._worked_at = -inf  # when the latest call that was answered went
        self.down_since: float | None = None
        """When the failures began that no reply has followed."""
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._holder: asyncio.Task[Any] | None = None
        self._failures = 0
        self._failed_calls: set[bytes] = set()
        self.trips = 0
        self._untried = 0
        self.scouts = 0
        """How many cases a lane may draw beyond its window, so that there is a new one to try."""
        self._pause = 0.0

    @property
    def tripped(self) -> bool:
        return self._pause > 0

    def admits(self) -> bool:
        return self.closed or self._holder is asyncio.current_task()

    async def wait(self, untried: bool) -> None:
        """Return once this task may send. It keeps that turn until it leaves or ends."""
        if self.admits():
            return
        self._untried += untried
        try:
            await self._turn.acquire()
            while self._untried and not untried:
                self._turn.release()
                await self._turn.acquire()
        finally:
            self._untried -= untried
        self._holder = task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(self.leave)
        if self.closed:
            self.leave(task)
        elif self._pause:
            await asyncio.sleep(self._pause * random.uniform(0.5, 1))

    def leave(self, task: asyncio.Task[Any] | None) -> None:
        if task is not None and task is self._holder:
            task.remove_done_callback(self.leave)
            self._holder = None
            self._turn.release()

    def answered(self, sent: float, proof: bool) -> None:
        """A reply came. It closes the breaker if it is `proof` that the model suits the study."""
        self.replies += 1
        self._worked_at = max(self._worked_at, sent)
        if self._failures:
            self._failures, self._pause, self.down_since = 0, 0.0, None
            self._failed_calls.clear()
            self.scouts = 0
        if proof and not self.closed:
            self.closed = True
            self.leave(self._holder)

    def failed(self, key: bytes, failure: Failure, history: History, sent: float) -> None:
        """Note a failure that is worth retrying, and count it against the call if it is its own."""
        # A reply to an earlier call proves nothing: it may have got in before an outage began.
        witnessed = self._worked_at > min(history.sent, sent)
        history.sent = sent
        history.suspect |= witnessed
        history.proven += witnessed and not self.tripped
        # A gateway's 502 or 504 is usually an outage, but one prompt can cause it every time.
        outage = failure.outage and (history.proven < 2 or failure.cause == "no connection")
        if self.tripped:
            if self._holder is asyncio.current_task():
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)
                self.scouts = min(self.scouts + 1, _MOST_SCOUTS)
        elif outage or not history.suspect:
            self._failures += 1
            self._failed_calls.add(key)
            self.down_since = self.down_since or self._loop.time()
            widespread = outage or len(self._failed_calls) >= _TRIP_CALLS
            if self._failures >= _TRIP_AFTER and widespread:
                self.closed, self._pause = False, 0.5
                self.trips += 1
        if not self.tripped and (witnessed or not outage):
            history.strikes += 1
        if history.trips != self.trips:
            # What looked like the call's own failures were the start of an outage.
            history.strikes, history.trips = history.proven, self.trips
