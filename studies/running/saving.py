"""For `plan`: what `stop_early` would save, judging by a pilot."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ...engine.arms import Arm
from ..results import Results
from ..stopping import Stopping


class Saving(NamedTuple):
    conversations: int
    """Of one model's whole study."""
    needed: int | None
    """Of those, about so many. None if the pilot cannot tell."""


class Savings(NamedTuple):
    on: bool
    models: dict[str, Saving]
    pilot: int
    """The `--limit` of a pilot that can tell."""


def savings(results: Results, arms: Sequence[Arm]) -> Savings | None:
    """Of the models that have a pilot and more to do."""
    stopping: Stopping | None = results.protocol.stopping
    begun = {arm.model for arm in arms if results.stored(arm)}
    models = begun.intersection(arm.model for arm in arms if not results.complete(arm))
    if not (stopping and stopping.target is None and models):
        return None

    from .parts import groups_of, order_of

    order, found, pilot = order_of(stopping, results), dict[str, Saving](), 0
    own = [arm for arm in results.arms if arm.model in models]
    for group in groups_of(results.protocol, stopping, own, order):
        items, repeats = group.answered(results)
        size = group.rule.expected(items, repeats, partial(group.widths, results))
        whole = len(group.arms) * results.item_count
        needed = size and max(
            sum(group.limits(size).values()), sum(results.counts(arm).total() for arm in group.arms)
        )
        found[next(iter(group.arms)).model] = Saving(whole, needed)
        first = group.rule.sizes[0]
        pilot = max(pilot, first.repeats if stopping.least_repeats else first.items)
    return Savings(stopping.on, found, pilot)
