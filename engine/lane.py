"""A lane has one respondent's conversations, and records how each ends.

It works in sweeps (`sweep.py`), each of which draws from the store the conversations that wait for
one model. A conversation that cannot go on is parked in the store, and a later sweep for the model
that it needs takes it up. So a slow model holds up only the conversations that need it, and
nothing in memory grows with the study.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import orjson

from ..store.records import FAILED, Pending
from ..store.schema import StoreError
from ..store.writer import Store
from .arms import Wave
from .backlog import Backlog
from .budget import OUT_OF_BUDGET
from .conversation import Conversation, UnknownModel
from .endpoint import Endpoint
from .memory import Memory
from .replies import Replies
from .sweep import Sweep
from .work import Cursor, Work, Workload

_PILOTS = 3
_BUGS_IN_A_ROW = 10
_IDLE_SWEEPS = 20
_GOLDEN = 0.618  # Its multiples spread evenly between 0 and 1.


@dataclass(eq=False)
class Lane:
    name: str
    works: list[Work]
    store: Store
    wave: Wave
    endpoints: Mapping[str, Endpoint]
    replies: Replies
    workload: Workload
    memory: Memory
    backlog: Backlog | None

    def __post_init__(self) -> None:
        self.total = sum(work.size for work in self.works)
        self.failed = sum(work.failed for work in self.works)
        self.left = self.total - self.failed - sum(work.done for work in self.works)
        self.asked = Counter[str]()
        """How many conversations have finished after asking each second model."""
        self.ended = False
        self._parked = self.workload.parked(self.name)
        self.second_models = {name for work in self.works for name in work.arm.asks}
        """Those that the study names, and those that its conversations have turned to."""
        self.second_models |= self._parked.keys()
        self.second_models.discard(self.name)
        self._respondent = self.endpoints[self.name]
        self._serving: set[str] = set()
        self._size = 0.0
        self._bugs = self._idle = 0

    async def run(self) -> None:
        """Return when nothing is left to do but for models that have halted."""
        self.workload.second_models[self.name] = self.second_models
        try:
            async with asyncio.TaskGroup() as group:
                self._serve_parked(group)
        finally:
            del self.workload.second_models[self.name]
            self.ended = True

    def _serve_parked(self, group: asyncio.TaskGroup) -> None:
        for name, count in self._parked.items():
            if count and name not in self._serving and not self.endpoints[name].switch.halted:
                self._serving.add(name)
                group.create_task(self._serve(self.endpoints[name], group))

    async def _serve(self, endpoint: Endpoint, group: asyncio.TaskGroup) -> None:
        try:
            while self._parked[endpoint.name] and not endpoint.switch.halted:
                before = self._progress()
                await endpoint.catch_up()
                if endpoint is self._respondent and self._must_give_way():
                    break
                await self._sweep(endpoint)
                self._idle = self._idle + 1 if self._progress() == before else 0
                if self._idle > _IDLE_SWEEPS:
                    endpoint.switch.halt("its calls wait in the batch of a model that has stopped.")
                self._serve_parked(group)
        except StoreError as error:
            endpoint.switch.halt(str(error))
        self._serving.remove(endpoint.name)
        if endpoint is not self._respondent:
            self._serve_parked(group)  # The respondent may have given way to it.

    def _must_give_way(self) -> bool:
        """True when the budget must first pay for the second models' calls that are already due."""
        if not (self.backlog and self._respondent.wallet.budget):
            return False
        self.backlog.drop_claim(self.name)  # Its batch is back.
        due = any(self._parked[name] for name in self._serving if name != self.name)
        return due and not self.backlog.affords_new(self.name, self.second_models)

    def _progress(self) -> tuple[int, ...]:
        calls = sum(each.ledger.account.calls for each in self.endpoints.values())
        return self.left, self._respondent.batching.closed, calls

    async def _sweep(self, endpoint: Endpoint) -> None:
        """Have every conversation that waits for `endpoint`, unless that has to stop first."""
        sweep = Sweep(endpoint, self._respondent, self.workload, self.memory, self._size)
        # The first item may be what stopped the last run, so each such run begins with another.
        failed_last_run = endpoint.earlier.stopped not in (None, OUT_OF_BUDGET)
        offset = self.store.run * _GOLDEN % 1 if failed_last_run else 0.0
        cursors = [
            Cursor(self.store, self.workload, work, endpoint.name, offset)
            for work in self.works
            if self.workload.parked_in(work, endpoint.name)
        ]
        async with endpoint.sweep(sweep.changed):
            try:
                await self.store.committed()
                await self._pilot(sweep, cursors)
                await self._draw(sweep, cursors)
                await sweep.drain()
            finally:
                await sweep.close()
                self._size = sweep.size
                if self.backlog:
                    self.backlog.release(sweep, self.second_models)

    async def _pilot(self, sweep: Sweep, cursors: list[Cursor]) -> None:
        """Have one conversation of each new kind before the bulk, to try all of its calls."""
        if sweep.endpoint is not self._respondent or sweep.endpoint.model.traits.exact:
            return
        recorder = sweep.endpoint.recorder
        kinds: dict[str, list[Cursor]] = defaultdict(list)
        for cursor in cursors:
            kinds[cursor.work.arm.kind].append(cursor)
        for kind, (cursor, *_) in kinds.items():
            if any(work.done for work in self.works if work.arm.kind == kind):
                continue
            for _ in range(_PILOTS):
                if sweep.over or not await cursor.fill(_PILOTS):
                    break
                errors, queued = recorder.errors, len(sweep.queued)
                task = self._start(sweep, cursor)
                while not task.done() and (errors, queued) == (recorder.errors, len(sweep.queued)):
                    await sweep.change()
                if len(sweep.queued) > queued or (task.done() and task.result() in ("ok", "")):
                    break

    async def _draw(self, sweep: Sweep, cursors: list[Cursor]) -> None:
        for cursor in cursors:
            while not sweep.over and (cursor.page or await cursor.fill(sweep.page_size)):
                if not sweep.has_room(cursor.page[0]):
                    await sweep.change()
                elif self._affords(sweep):
                    self._start(sweep, cursor)
                elif sweep.tasks:
                    await sweep.change()
                elif sweep.parked_again or sweep.passed_on:
                    return  # What it has begun is finished first.
                else:
                    self._start(sweep, cursor)

    def _affords(self, sweep: Sweep) -> bool:
        if not self.backlog:
            return True
        self.second_models |= sweep.second_models
        return self.backlog.affords(sweep, self.second_models)

    def _start(self, sweep: Sweep, cursor: Cursor) -> asyncio.Task[str]:
        return sweep.start(self._converse(sweep, cursor.work, cursor.take()))

    async def _converse(self, sweep: Sweep, work: Work, pending: Pending) -> str:
        """Returns its status, which is empty if it was parked."""
        arm, item = work.arm, orjson.loads(pending.data)
        conversation = self.wave.conversation(arm, item, partial(self.replies.get, sweep.admit))
        conversation.failed_before = pending.status == FAILED
        try:
            ending = await conversation.have(arm.converse, item)
        finally:
            sweep.end(conversation)
        self.second_models.update(conversation.second_models)
        if isinstance(conversation.bug, UnknownModel):
            self._respondent.switch.halt(str(conversation.bug))
            return ""
        lineage = self.wave.lineage(arm, conversation)
        self.store.add_outcome(work.id, pending.item, lineage, ending)
        if self.backlog:
            self.backlog.learn(conversation, finished=not lineage.waits)
        if lineage.waits:
            self.workload.park(work, lineage.waits)
            sweep.note_parked(lineage.waits)
            return ""
        self._count(work, conversation, ending.status)
        if self._bugs >= _BUGS_IN_A_ROW:
            cause = f"{type(conversation.bug).__name__} in the protocol"
            sweep.endpoint.switch.halt(
                f"{cause}, {self._bugs} times in a row. The log has the traceback."
            )
        return ending.status

    def _count(self, work: Work, finished: Conversation, status: str) -> None:
        self.left -= 1
        if status == FAILED:
            self.failed += 1
        else:
            work.done += 1
        if finished.second_models:
            self.asked.update(finished.second_models)
        self._bugs = self._bugs + 1 if finished.bug else 0
