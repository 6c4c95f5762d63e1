"""A sweep: the open conversations that one lane has drawn for one model, within a window.

A conversation that asks a second model leaves the window and queues for that model. If the queue
is full, it is postponed. The window is bounded in count by the model's slots, and in bytes.
"""

import asyncio
from collections.abc import Coroutine
from typing import Any

from ..store.records import Pending
from .conversation import Conversation
from .endpoint import Endpoint
from .memory import LIGHT, Memory
from .questions import Postponed
from .work import Workload

_SMALLEST_PAGE = 128


class Sweep:
    def __init__(
        self,
        endpoint: Endpoint,
        respondent: Endpoint,
        workload: Workload,
        memory: Memory,
        size: float,
    ) -> None:
        self.endpoint, self.respondent = endpoint, respondent
        self.size = size
        """Bytes that its conversations have lately taken."""
        self.tasks: set[asyncio.Task[str]] = set()
        self.queued: dict[Conversation, set[str]] = {}
        """The open conversations that have turned to second models, and to which."""
        self.second_models: set[str] = set()
        """All that its conversations have turned to."""
        self.changed = asyncio.Event()
        self.parked_again = self.passed_on = 0
        """How many of its conversations were parked for its own model, and for another."""
        self._workload, self._memory = workload, memory

    @property
    def over(self) -> bool:
        """Whether it must draw no more conversations."""
        return not self.endpoint.available

    @property
    def page_size(self) -> int:
        """How many conversations to read at once. None starts while a read waits for a commit."""
        return max(4 * self.endpoint.admission.window, _SMALLEST_PAGE)

    def has_room(self, pending: Pending) -> bool:
        if len(self.tasks) - len(self.queued) >= self.endpoint.admission.window:
            return False
        calls = max(self.size, self.endpoint.recorder.call_size, self.respondent.recorder.call_size)
        return len(self.tasks) < self._memory.room(self, calls + len(pending.data))

    def start(self, conversing: Coroutine[Any, Any, str]) -> asyncio.Task[str]:
        task = asyncio.create_task(conversing)
        self.tasks.add(task)
        task.add_done_callback(self._leave)
        return task

    def admit(self, endpoint: Endpoint, conversation: Conversation) -> None:
        """Let a conversation wait for a model in memory, or raise `Postponed`."""
        known = endpoint is self.endpoint or endpoint.name in self.queued.get(conversation, ())
        if conversation.size > LIGHT:
            # Where replies turn out longer than was reckoned with, the surplus waits in the store.
            self._weigh(conversation.size)
            room = self._memory.room(self, self.size)
            if len(self.tasks) > 2 * room or (not known and len(self.queued) >= room / 2):
                raise Postponed(endpoint.name)
        if known:
            return
        if endpoint is not self.respondent:
            self.second_models.add(endpoint.name)
        if conversation.ended or not endpoint.has_room_in_queue():
            raise Postponed(endpoint.name)
        self._workload.join_queue(endpoint.name)
        self.queued.setdefault(conversation, set()).add(endpoint.name)
        self.changed.set()

    def end(self, conversation: Conversation) -> None:
        if conversation.size:
            self._weigh(conversation.size)
        for model in self.queued.pop(conversation, ()):
            self._workload.leave_queue(model)

    def note_parked(self, model: str) -> None:
        if model == self.endpoint.name:
            self.parked_again += 1
        else:
            self.passed_on += 1

    async def change(self) -> None:
        self.changed.clear()
        await self.changed.wait()

    async def drain(self) -> None:
        if self.tasks:
            await asyncio.wait(self.tasks)

    async def close(self) -> None:
        """Cancel the conversations that are still open."""
        for task in self.tasks:
            task.cancel()
        try:
            await self.drain()
        finally:
            self._memory.release(self)

    def _weigh(self, size: int) -> None:
        self.size += (size - self.size) / 8 if self.size else size

    def _leave(self, task: asyncio.Task[str]) -> None:
        self.tasks.discard(task)
        self._workload.close(self.endpoint.name)
        self.changed.set()
