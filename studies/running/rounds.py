"""A run that may stop early: each model is asked in rounds, with a look at its intervals between.

A look takes only the answers of the rounds so far, so it has one result whenever it is taken. A run
that was killed takes its looks again from the first, and only the decision to stop is stored.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from functools import partial

from ...analysis.stopping.rule import Size
from ...engine.arms import Arm
from ...engine.run import Options, Round, Run
from ...store import stops
from ...store.stops import Stop
from ...store.writer import Store
from ..errors import InputError
from ..results import Results
from ..stopping import Stopping
from .parts import Group, groups_of, order_of
from .stored import StoredStudy

log = logging.getLogger(__name__)


class Rounds:
    def __init__(
        self, study: StoredStudy, stopping: Stopping, agreed: Sequence[Arm], options: Options
    ) -> None:
        """Only the `agreed` arms are asked. A limit takes the first items of the order."""
        self._study, self._stopping, self._limit = study, stopping, options.limit
        self._retry, self._agreed = options.retry_failed, {arm.place: arm for arm in agreed}
        self._turn = asyncio.Lock()
        with study.results(to_run=True) as results:
            self.order = order_of(stopping, results)
            self._rule, self._wave = stopping.rule(results.item_count), results.wave
            arms = [self._agreed.get(arm.place, arm) for arm in study.protocol.arms(results)]
            groups = groups_of(study.protocol, stopping, arms, self.order)
            self._groups = [g for g in groups if any(a.place in self._agreed for a in g.arms)]
            self._open = {g for g in self._groups if not all(map(results.complete, g.arms))}
        self._sizes = {group: group.rule.sizes[0] for group in self._open}

    async def collect(self, run: Run, store: Store) -> None:
        """Models that do not stop together do not wait for one another."""
        await store.do(stops.ask_in_order, self.order.items.tolist())
        undecided = (arm for group in self._open for arm in group.arms)
        await store.do(stops.save, dict.fromkeys(map(self._wave.fingerprint, undecided)))
        parties: defaultdict[frozenset[str], list[Group]] = defaultdict(list)
        for group in self._groups:
            parties[frozenset(arm.lane for arm in group.arms)].append(group)
        await run.collect([], [self._rounds(run, store, groups) for groups in parties.values()])

    async def _rounds(self, run: Run, store: Store, groups: list[Group]) -> AsyncIterator[Round]:
        if self._retry:  # A pilot's failures may lie beyond every round.
            arms = (arm for group in groups for arm in group.arms if arm.place in self._agreed)
            yield Round(dict.fromkeys(arms, self._limit), retry=True, new=False)
        growing = bool(groups := [group for group in groups if group in self._open])
        while growing:
            yield Round({arm: n for group in groups for arm, n in self._asked(group) if n})
            try:
                async with self._turn:  # One look at a time bounds the memory.
                    growing, stopped = await asyncio.to_thread(self._look, groups)
            except InputError as error:  # As for an outcome that a Python protocol never gives.
                run.halt(next(iter(groups[0].arms)).lane, str(error))
                return
            await store.do(stops.save, stopped)

    def _asked(self, group: Group) -> list[tuple[Arm, int]]:
        limits = group.limits(size := self._sizes[group])
        if self._limit and self._limit < size.items:  # A pilot tries every arm.
            limits = dict.fromkeys(limits, self._limit)
        return [(arm, limit) for arm, limit in limits.items() if arm.place in self._agreed]

    def _look(self, groups: Sequence[Group]) -> tuple[bool, dict[bytes, Stop | None]]:
        """Whether any group goes on, and where the others' arms have stopped."""
        growing, stopped = False, dict[bytes, Stop | None]()
        with self._study.results(to_run=True) as results:
            for group in (group for group in groups if group in self._open):
                size = self._sizes[group]
                part = group.part(results, self.order.items[: size.items], range(size.repeats))
                if not all(map(part.complete, part.arms)):
                    continue
                if more := self._after(group, size, results):
                    self._sizes[group], growing = more, True
                else:
                    self._open.remove(group)
                    stopped |= self._stops(group, results)
        return growing, stopped

    def _after(self, group: Group, size: Size, results: Results) -> Size | None:
        stored, begun = group.answered(results)
        more = group.rule.after(size, partial(group.widths, results), stored)
        if not more and self._stopping.least_repeats:  # A repeat that has been begun is finished.
            lacking = {at for arm, at in group.arms.items() if not results.complete(arm)}
            last = max(lacking.intersection(begun), default=-1)
            more = size._replace(repeats=last + 1) if last >= size.repeats else None
        then = f"goes on to {more.items} x {more.repeats}" if more else "stops"
        log.info("%s, after %d items x %d, %s", next(iter(group.arms)).model, *size, then)
        return more

    def _stops(self, group: Group, results: Results) -> dict[bytes, Stop]:
        whole = results.part([*group.arms])
        left = {arm: whole.size(arm) - whole.counts(arm).total() for arm in group.arms}
        return {whole.fingerprint(arm): Stop(self._rule, count) for arm, count in left.items()}
