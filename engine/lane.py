"""A lane has one respondent's conversations, and records how each ends.

It works in sweeps. A sweep draws the conversations that wait for one model, its home, from the
store into a bounded window. A conversation that asks another model leaves the window and waits as
that model's guest. If the model has no room for it, it is parked in the store, and a later sweep
with that model as its home takes it up. So a slow model holds up only the conversations that need
it, and nothing in memory grows with the study.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import partial

import orjson

from ..store.queries import Wanted
from ..store.records import FAILED, Lineage, Pending, lineage_row
from ..store.schema import StoreError
from ..store.writer import Store
from .arms import Wave
from .backlog import Backlog
from .conversation import UnknownModel
from .endpoint import Endpoint
from .memory import Memory
from .replies import Replies
from .sweep import Cursor, Sweep, Work

_PILOTS = 3
_BUGS_IN_A_ROW = 10
_IDLE_SWEEPS = 20
_LONG_PREFIX = 10_000


class Lane:
    def __init__(
        self,
        name: str,
        works: list[Work],
        store: Store,
        wave: Wave,
        endpoints: Mapping[str, Endpoint],
        replies: Replies,
        memory: Memory,
        backlog: Backlog | None,
    ) -> None:
        self.name, self.works = name, works
        self.left = sum(work.waiting.total() for work in works)
        self.failed = 0
        self.parked = sum((work.waiting for work in works), Counter[str]())
        """How many conversations are in the store for each model's next sweep."""
        self.asked = Counter[str]()
        """How many conversations have finished after asking each second model."""
        self.ended = False
        self._store, self._wave = store, wave
        self._endpoints, self._replies = endpoints, replies
        self._memory, self._size = memory, 0.0
        self._serving: set[str] = set()
        self._bugs = self._idle = 0
        for model, count in self.parked.items():
            endpoints[model].left += count
        self._backlog = backlog if endpoints[name].budget else None
        self._second_models = {second for work in works for second in work.arm.asks} | set(
            self.parked
        )
        if backlog:
            backlog.parked[name] = self.parked

    async def run(self) -> None:
        """Return when nothing is left to do but for models that have halted."""
        try:
            async with asyncio.TaskGroup() as group:
                self._serve_parked(group)
        finally:
            self.ended = True

    def _serve_parked(self, group: asyncio.TaskGroup) -> None:
        for name, count in self.parked.items():
            if count and name not in self._serving and not self._endpoints[name].halted:
                self._serving.add(name)
                group.create_task(self._serve(self._endpoints[name], group))

    async def _serve(self, home: Endpoint, group: asyncio.TaskGroup) -> None:
        try:
            while self.parked[home.name] and not home.halted:
                before = self._progress()
                await home.catch_up()
                if self._gives_way(home):
                    break
                await self._sweep(home)
                self._idle = self._idle + 1 if self._progress() == before else 0
                if self._idle > _IDLE_SWEEPS:
                    home.halt("its calls wait in the batch of a model that has stopped.")
                self._serve_parked(group)
        except StoreError as error:
            home.halt(str(error))
        self._serving.remove(home.name)
        if home.name != self.name:
            self._serve_parked(group)  # The respondent may have given way to it.

    def _gives_way(self, home: Endpoint) -> bool:
        """Whether the respondent rests until a second model has been through its conversations."""
        behind = any(self.parked[name] for name in self._serving if name != self.name)
        return behind and not self._affords(home, 0, 0)

    def _affords(self, home: Endpoint, opened: int, batched: int) -> bool:
        """Whether the budget can also pay the second models of one more conversation."""
        if not self._backlog or home.name != self.name:
            return True
        second_models = [
            name
            for name, each in self._endpoints.items()
            if (each.guests or name in self._second_models) and each is not home
            if each.budget and not each.halted
        ]
        self._backlog.count(self.name, opened, batched)
        return not second_models or self._backlog.affords(self.name, second_models)

    def _progress(self) -> tuple[int, ...]:
        endpoints = self._endpoints.values()
        batches = sum(each.batcher.closed for each in endpoints if each.batcher)
        return self.left, batches, sum(each.ledger.account.calls for each in endpoints)

    async def _sweep(self, home: Endpoint) -> None:
        """Have every conversation that waits for `home`, unless that has to stop first."""
        sweep = Sweep(home, self._endpoints[self.name], self._memory, self._size)
        cursors = [self._cursor(work, home) for work in self.works if work.waiting[home.name]]
        try:
            async with home.sweeping(sweep.changed):
                try:
                    await self._store.committed()
                    await self._pilot(sweep, cursors)
                    await self._draw(sweep, cursors)
                    if sweep.tasks:
                        await asyncio.wait(sweep.tasks)
                finally:
                    for task in sweep.tasks:
                        task.cancel()
                    if sweep.tasks:
                        await asyncio.wait(sweep.tasks)
        finally:
            self._memory.release(sweep)
            self._size = sweep.size
            if self._backlog and home.name == self.name:
                self._backlog.count(self.name, 0, sweep.returned)
            for cursor in cursors:
                cursor.work.waiting[home.name] += cursor.left
            self.parked[home.name] = sum(work.waiting[home.name] for work in self.works)

    async def _draw(self, sweep: Sweep, cursors: list[Cursor]) -> None:
        for cursor in cursors:
            while not sweep.over and (cursor.page or await cursor.fill()):
                if not sweep.has_room(cursor.page[0]):
                    await sweep.change()
                elif self._affords(sweep.home, len(sweep.tasks), sweep.returned):
                    self._start(sweep, cursor)
                elif sweep.tasks:
                    await sweep.change()
                elif sweep.returned or sweep.passed_on:
                    return  # What it has begun is finished first.
                else:
                    self._start(sweep, cursor)

    def _cursor(self, work: Work, home: Endpoint) -> Cursor:
        parked = lineage_row(Lineage(waits=home.name))[0]
        wanted = work.wanted if home.name == self.name else Wanted(())
        wanted = wanted._replace(lineages=[*wanted.lineages, parked])
        start = work.done if work.done > _LONG_PREFIX else 0  # Finished items mostly come first.
        if home.stopped_before:
            # The first item may be what stopped it, so each such run begins with another.
            start += int(self._store.run * 0.618 % 1 * (work.size - start))
        start *= work.share.modulus
        return Cursor(
            self._store, work, wanted, work.waiting.pop(home.name), min(start, work.share.limit)
        )

    async def _pilot(self, sweep: Sweep, cursors: list[Cursor]) -> None:
        """Have one conversation of each new kind before the bulk, to try all of its calls."""
        home = sweep.home
        if home.name != self.name or home.model.traits.exact:
            return
        kinds: dict[str, list[Cursor]] = defaultdict(list)
        for cursor in cursors:
            kinds[cursor.work.arm.kind].append(cursor)
        for kind, (cursor, *_) in kinds.items():
            if any(work.done for work in self.works if work.arm.kind == kind):
                continue
            for _ in range(_PILOTS):
                if sweep.over or not await cursor.fill():
                    break
                errors, guests = home.recorder.errors, len(sweep.guests)
                task = self._start(sweep, cursor)
                while not task.done() and (errors, guests) == (
                    home.recorder.errors,
                    len(sweep.guests),
                ):
                    await sweep.change()
                if len(sweep.guests) > guests or (task.done() and task.result() in ("ok", "")):
                    break

    def _start(self, sweep: Sweep, cursor: Cursor) -> asyncio.Task[str]:
        cursor.left -= 1
        self.parked[sweep.home.name] -= 1
        task = asyncio.create_task(self._converse(sweep, cursor.work, cursor.page.popleft()))
        sweep.tasks.add(task)
        task.add_done_callback(sweep.leave)
        return task

    async def _converse(self, sweep: Sweep, work: Work, pending: Pending) -> str:
        """Returns its status, which is empty if it was parked."""
        arm, item = work.arm, orjson.loads(pending.data)
        conversation = self._wave.conversation(arm, item, partial(self._replies.get, sweep.admit))
        conversation.failed_before = pending.status == FAILED
        try:
            ending = await conversation.have(arm.converse, item)
        finally:
            sweep.home.left -= 1
            if conversation.size:
                sweep.weigh(conversation.size)
            for endpoint in sweep.guests.pop(conversation, ()):
                endpoint.guests -= 1
        if isinstance(conversation.bug, UnknownModel):
            self._endpoints[self.name].halt(str(conversation.bug))
            return ""
        lineage = self._wave.lineage(arm, conversation)
        self._store.add_outcome(work.id, pending.item, lineage, ending)
        if lineage.waits:
            work.waiting[lineage.waits] += 1
            self.parked[lineage.waits] += 1
            self._endpoints[lineage.waits].left += 1
            self._second_models.add(lineage.waits)
            sweep.returned += lineage.waits == sweep.home.name
            sweep.passed_on += lineage.waits != sweep.home.name
            return ""
        self.left -= 1
        if conversation.second_models:
            self.asked.update(conversation.second_models)
            if self._backlog:
                self._second_models.update(conversation.second_models)
                self._backlog.learn(conversation)
        if ending.status == FAILED:
            self.failed += 1
        else:
            work.done += 1
        self._bugs = self._bugs + 1 if conversation.bug else 0
        if self._bugs >= _BUGS_IN_A_ROW:
            cause = f"{type(conversation.bug).__name__} in the protocol"
            sweep.home.halt(f"{cause}, {self._bugs} times in a row. The log has the traceback.")
        return ending.status
