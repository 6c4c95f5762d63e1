"""A lane draws one model's cases from the store into a bounded window, and records how each ends.

It sweeps its arms once, and again whenever a batch or the lane that it reads from may have made
more of them ready. Nothing in it grows with the study.
"""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from ..store import queries
from ..store.records import FAILED, Case, Share
from ..store.schema import StoreError
from . import keys
from .arms import Arm
from .caller import Caller, Trail
from .chat import Chat, Voice
from .unwinding import Postponed, Unanswered

log = logging.getLogger(__name__)

_PAGE = 128
_QUOTED = 48  # A reply this long is stored once, and rows refer to it.
_BUGS_IN_A_ROW = 10
_ROW_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


@dataclass(slots=True)
class Stint:
    """This run's part of an arm."""

    arm: Arm
    id: int
    source: int | None
    share: Share
    left: int


class Lane:
    def __init__(self, caller: Caller, stints: list[Stint], retry_failed: bool) -> None:
        self.caller, self.stints = caller, stints
        self.sources: list[Lane] = []
        self.ended = asyncio.Event()
        self.failed = 0
        self._store = caller.store
        self._voice = Voice(caller.model.settings, caller.model.provider_settings)
        self._retry_before = caller.store.run if retry_failed else 0
        self._tasks: set[asyncio.Task[None]] = set()
        self._postponed = False
        self._bugs = 0

    async def run(self) -> None:
        """Return when nothing is left to do, or the model is halted and its calls are in."""
        work = asyncio.create_task(self._work())
        try:
            await asyncio.wait([work, self.caller.halted], return_when=asyncio.FIRST_COMPLETED)
            while not work.done() and self.caller.in_flight:
                await asyncio.sleep(0.02)
        finally:
            work.cancel()
            await asyncio.wait([work])
            self.ended.set()
        if not work.cancelled():
            work.result()

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            if self.caller.model.traits.one_at_a_time:
                await self._sources_end()  # Judging as answers come would swap models all night.
            while not self.caller.halted.done():
                last = all(source.ended.is_set() for source in self.sources)
                await self._store.committed()
                started, self._postponed = loop.time(), False
                searched = await self._sweep() - started
                if self._postponed and self.caller.batcher:
                    await self.caller.batcher.round()
                elif last:
                    return
                else:
                    await self._sources_end(timeout=min(max(20 * searched, 1.0), 60.0))
        except StoreError as error:
            self.caller.halt(str(error))

    async def _sources_end(self, timeout: float | None = None) -> None:
        try:
            async with asyncio.timeout(timeout):
                for source in self.sources:
                    await source.ended.wait()
        except TimeoutError:
            pass

    async def _sweep(self) -> float:
        """Have every conversation that is ready. Returns the time at which the last was drawn."""
        caller, tasks = self.caller, self._tasks
        async with caller.sweeping():
            try:
                for stint in self.stints:
                    await self._draw(stint)
                drawn = asyncio.get_running_loop().time()
                if tasks:
                    await asyncio.wait(tasks)
                return drawn
            finally:
                for task in tasks:
                    task.cancel()
                if tasks:
                    await asyncio.wait(tasks)

    async def _draw(self, stint: Stint) -> None:
        """Start each of the stint's ready cases as the window has room, until a halt."""
        caller, after = self.caller, 0
        scope = keys.canonical(stint.arm.case or stint.arm.variant)
        while stint.left and not caller.halted.done():
            where = (stint.id, stint.source, stint.share, after, self._retry_before)
            cases = await self._store.do(queries.pending, *where, _PAGE)
            for case in cases:
                while len(self._tasks) >= caller.window:
                    caller.room.clear()
                    await caller.room.wait()
                if caller.halted.done():
                    return
                task = asyncio.create_task(self._converse(stint, case, scope))
                self._tasks.add(task)
                task.add_done_callback(self._leave)
            if len(cases) < _PAGE:
                return
            after = cases[-1].position

    def _leave(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self.caller.room.set()

    async def _converse(self, stint: Stint, case: Case, scope: bytes) -> None:
        arm, caller = stint.arm, self.caller
        item = orjson.loads(case.data)
        trail = Trail(arm.scores, case.failed_before)
        identity = scope + orjson.dumps(item["id"])
        chat = Chat(self._voice, partial(caller.answer, trail), identity, arm.variant, case.source)
        try:
            try:
                status, refs, row = _packed(await arm.converse(chat, item), trail)
            except BaseExceptionGroup as group:  # from a protocol's own TaskGroup
                raise group.exceptions[0] from None
            finally:
                if trail.unwound:
                    raise trail.unwound
            self._bugs = 0
        except Postponed:
            self._postponed = True
            return
        except Unanswered as error:
            status, refs, row = _failure(error.cause, error.message)
            log.warning("%s, %s: failed: %s: %s", arm.model, item["id"], *error.args)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__} in the protocol"
            status, refs, row = _failure(cause, ascii(str(error))[1:-1][:500])
            log.exception("%s, %s: %s", arm.model, item["id"], cause)
            self._bugs += 1
            if self._bugs >= _BUGS_IN_A_ROW:
                caller.halt(f"{cause}, {self._bugs} times in a row. The log has the traceback.")
        calls = b"".join([key for key, _ in trail.calls])
        self._store.add_outcome(stint.id, case.item, status, calls, refs, row)
        stint.left -= 1
        caller.left -= 1
        self.failed += status == FAILED


def _failure(cause: str, message: str) -> tuple[str, None, bytes]:
    return FAILED, None, orjson.dumps({"error": cause, "message": message})


def _packed(returned: Any, trail: Trail) -> tuple[str, bytes | None, bytes]:
    """A row's status, its references to replies, and the rest of it."""
    if not isinstance(returned, dict | Mapping):
        raise TypeError(f"a conversation must return a dict, not {type(returned).__name__}")
    row: dict[str, Any] = dict(returned)  # pyright: ignore[reportUnknownArgumentType]
    refs: dict[str, tuple[int, str]] = {}
    for column, value in row.items():
        if type(value) is str and len(value) >= _QUOTED:
            for index, (_, reply) in enumerate(trail.calls):
                if value == reply.text or value == reply.reasoning:
                    refs[column] = (index, "text" if value == reply.text else "reasoning")
                    row[column] = None
                    break
    packed = orjson.dumps(row, option=_ROW_OPTIONS)
    return str(row.get("status", "ok")), orjson.dumps(refs) if refs else None, packed
