"""A bound on the calls in flight: first come, first served.

A group commit frees hundreds of slots in one turn of the loop. For each, `asyncio.Semaphore` would
step over all the waiters that it has already woken.
"""

import asyncio
from collections import deque


class Slots:
    def __init__(self, count: int) -> None:
        self.free = count
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[asyncio.Future[None]] = deque()

    async def take(self) -> None:
        if self.free:
            self.free -= 1
            return
        self._waiting.append(turn := self._loop.create_future())
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.give_back()
            raise

    def give_back(self) -> None:
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_result(None)
                return
        self.free += 1
