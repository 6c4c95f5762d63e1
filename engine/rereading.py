"""Making stored rows again from the stored replies, after the code that reads them has changed.

Nothing is sent. A conversation that now needs a call which the store lacks is parked for its lane.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NoReturn

import orjson

from ..store import queries
from ..store.queries import Wanted
from ..store.records import FAILED, REPLAY, Pending, Share
from ..store.writer import Store
from .arms import Arm, RowState, Wave
from .conversation import Conversation, Row
from .endpoint import Endpoint
from .memory import ALLOWANCE
from .questions import Postponed
from .replies import Replies

_PAGE = 256


@dataclass
class Rereading:
    total: int = 0
    done: int = 0
    changed: int = 0
    """How many rows now have another status, or another value in a column that they had."""

    async def reread(
        self,
        store: Store,
        replies: Replies,
        wave: Wave,
        arms: dict[Arm, int],
        stopped: Callable[[], bool],
        call_size: float,
        closed: bool,
    ) -> None:
        count = int(min(max(ALLOWANCE / (4 * call_size + 1), 1), _PAGE))
        lineages = await store.do(queries.lineages)
        older = {
            kind: wave.lineages(arm, lineages, RowState.OLDER)
            for kind, arm in {(arm.reading, arm.asks): arm for arm in arms}.items()
        }
        tally = await store.tally(Share())
        counts = {
            arm: sum(
                each.number
                for each in tally.get(number, ())
                if each.lineage == REPLAY
                or (each.lineage in older[arm.reading, arm.asks] and each.status != FAILED)
            )
            for arm, number in arms.items()
        }
        self.total += sum(counts.values())
        # Format 1 stored a row's status before its second model had answered.
        provisional = {key for key, lineage in lineages.items() if lineage.declared is None}

        async def again(arm: Arm, number: int, old: Pending) -> None:
            item = orjson.loads(old.data)
            conversation = wave.conversation(arm, item, partial(replies.get, _send_nothing))
            conversation.rereading = old.lineage != REPLAY
            ending = await conversation.have(arm.converse, item)
            if closed and (conversation.cut_short or conversation.bug):
                return  # Nothing will be asked for it, so its row stays as it is.
            store.add_outcome(number, old.item, wave.lineage(arm, conversation), ending)
            self.done += 1
            if _differs(orjson.loads(old.row or "{}"), orjson.loads(ending.row)) or (
                ending.status != old.status and old.lineage not in provisional
            ):
                self.changed += 1

        for arm, number in arms.items():
            wanted, after = Wanted([REPLAY], unfailed=older[arm.reading, arm.asks]), 0
            while counts[arm] and not stopped():
                page = await store.do(queries.pending, number, wanted, Share(), after, count)
                if not page:
                    break
                await asyncio.gather(*(again(arm, number, old) for old in page))
                after = page[-1].position
        await store.committed()


def _send_nothing(endpoint: Endpoint, conversation: Conversation) -> NoReturn:
    raise Postponed(endpoint.name)


def _differs(before: Row, now: Row) -> bool:
    """Columns that are new do not count, and the status is compared apart."""
    return any(
        _differs(value, now.get(column) or {})  # pyright: ignore[reportUnknownArgumentType]
        if isinstance(value, dict)
        else column != "status" and value != now.get(column)
        for column, value in before.items()
    )
