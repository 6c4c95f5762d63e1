"""Parts of a study that may stop early: its order, its groups of arms, and their intervals."""

import logging
import sys
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from ...analysis.observations import DesignError, with_losses
from ...analysis.statistics.totals import Indices
from ...analysis.stopping.intervals import Widths, main_widths
from ...analysis.stopping.order import Order, Place
from ...analysis.stopping.rule import Rule, Size
from ...engine.arms import Arm
from ...engine.conversation import Item
from ..errors import InputError
from ..files import column_key
from ..protocol import Protocol
from ..results import Results
from ..stopping import Stopping


def order_of(stopping: Stopping, results: Results) -> Order:
    headers = {column_key(header): header for header in results.item_columns}
    named = stopping.unit, [stopping.cluster or ""], stopping.strata
    parts = [[headers[name] for name in names if name in headers] for names in named]

    def key(item: Item, names: Sequence[str]) -> str:
        return sys.intern("\n".join([item.get(name, "").strip() for name in names]))

    places = [Place(*(key(item, names) for names in parts)) for item in results.items()]
    return Order(places, results.protocol.study.seed)


@dataclass(eq=False)
class Group:
    """Arms that stop together, with the repeat that each belongs to."""

    protocol: Protocol
    arms: dict[Arm, int]
    rule: Rule

    def limits(self, size: Size) -> dict[Arm, int]:
        return {arm: size.items if at < size.repeats else 0 for arm, at in self.arms.items()}

    def part(self, results: Results, items: Indices, repeats: Sequence[int]) -> Results:
        arms = [arm for arm, at in self.arms.items() if at in repeats]
        return results.part(arms, np.sort(items).tolist())

    def widths(self, results: Results, items: Indices, repeats: Sequence[int]) -> Widths:
        part = self.part(results, items, repeats)
        part.protocol = copy(self.protocol)
        part.protocol.sheets = part.protocol.imported = ()  # Only its own answers decide.
        try:
            with _quiet():
                analysis = part.protocol.analyse(part, part.arms)
        except DesignError as error:
            raise InputError(str(error), self.protocol.study.path) from None
        if analysis.watched:
            return main_widths([analysis.watched])
        return main_widths(map(with_losses, analysis.observations))

    def answered(self, results: Results) -> tuple[Indices, list[int]]:
        """The item of each row, and the repeats that have any."""
        places = {arm: results.rows(arm)[0] for arm in self.arms}
        begun = {self.arms[arm] for arm, own in places.items() if own}
        items = np.array([at for own in places.values() for at in own], np.intp)
        return items, sorted(begun)


def groups_of(
    protocol: Protocol, stopping: Stopping, arms: Sequence[Arm], order: Order
) -> list[Group]:
    found: defaultdict[object, dict[Arm, int]] = defaultdict(dict)
    for arm in arms:
        found[stopping.group(arm)][arm] = stopping.repeat(arm)
    rule = cache(partial(Rule, order, target=stopping.target))
    return [
        Group(protocol, own, rule(max(own.values()) + 1, _least(stopping, own)))
        for own in found.values()
    ]


def _least(stopping: Stopping, arms: dict[Arm, int]) -> int:
    """No answer shows what a level would do that has not had its turn."""
    first: dict[object, int] = {}
    for arm, at in arms.items():
        for level in stopping.levels(arm) if stopping.levels else ():
            first[level] = min(first.get(level, at), at)
    return max(stopping.least_repeats, max(first.values(), default=-1) + 1)


@contextmanager
def _quiet() -> Generator[None]:
    """What a protocol warns of is for its report, and would be said of every part."""
    logger = logging.getLogger("hustings.studies.protocols")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
