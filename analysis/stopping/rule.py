"""When a model has been asked enough, from the widths of its intervals alone.

A study grows first by its items, in their `Order`, and then by repeats of them all. A squared width
is a part that lies between the clusters, which stays, and a part that falls as one over the
answers. The second is measured: it is what the squared width gains when the answers are halved.
That holds for whatever a protocol makes of its rows, so nothing here knows of one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..contrasts import LEAST_CLUSTERS
from ..statistics.totals import Floats, Indices
from .intervals import Width, Widths
from .order import Order

NARROWED = 0.9
"""A model stops once the whole study would leave each interval at least so much of its width."""
_FIRST_UNITS, _FIRST_IN_CLUSTER = 60, 4
_LEAST_GROWTH, _MOST_GROWTH = 1.1, 3
_WIDTH = 3.92
"""Of a 95% interval, in standard errors."""
_EVEN = 0.95
"""The share of a round's effective clusters that all stored rows must have."""
_MARGIN = 1.28
"""Standard errors that are added to the falling part, so that few clusters do not stop by luck."""
_SPLITS = 7
"""Of a design's repeats. The means of a single pair of halves too often agree by luck."""

Measured = Callable[[Indices, Sequence[int]], Widths]
"""Gives the main intervals from only these items and these repeats."""


class Size(NamedTuple):
    """So many of the order's first items, so many times."""

    items: int
    repeats: int

    @property
    def total(self) -> int:
        return self.items * self.repeats


class _Parts(NamedTuple):
    """Arrays have an entry for each interval. The last three are of its squared width."""

    seen: Size
    withheld: Floats
    enough: Floats
    stays: Floats
    of_items: Floats
    of_repeats: Floats

    def at(self, size: Size) -> Floats:
        """The widths to be expected."""
        falling = self.of_items * self.seen.items / size.items
        falling += self.of_repeats * self.seen.total / size.total
        return self.withheld + np.sqrt(np.maximum(self.stays + falling, 0))

    def widest(self, whole: Size) -> Floats:
        """The widths at which a model may stop."""
        enough = self.withheld + self.enough * (self.at(self.seen) - self.withheld)
        return np.maximum(self.at(whole) / NARROWED, enough)


class Rule:
    def __init__(
        self, order: Order, repeats: int, least_repeats: int = 0, target: float | None = None
    ) -> None:
        """With `least_repeats`, the repeats are a design's ways of asking, and have all items.

        With a `target` it looks after each repeat, until no interval reaches farther than that.
        """
        self.order, self._target, self._designed = order, target, bool(least_repeats)
        units, count = len(order.ends), len(order.items)
        first = max(_FIRST_UNITS, min(_FIRST_IN_CLUSTER * order.clusters, units // 2))
        steps = np.unique(np.geomspace(min(first, units), units, 400).round().astype(int))
        self.sizes = [Size(int(order.ends[n - 1]), 1) for n in steps[:-1]]
        self.sizes += [Size(count, times) for times in range(1, repeats + 1)]
        """All that a look may be taken at, up to the whole study."""
        if least_repeats:
            self.sizes = self.sizes[-repeats:][min(least_repeats, repeats) - 1 :]

    def after(self, size: Size, measured: Measured, stored: Indices | None = None) -> Size | None:
        """The size to go on to, or None to stop.

        `stored` has the item of every row that there is. A pilot in the file's order may have many
        of a few clusters, which the rounds must outweigh.
        """
        later = [one for one in self.sizes if one.total > size.total]
        if not later:
            return None
        items = self.order.items[: size.items]
        now = measured(items, range(size.repeats))
        if self._target is not None:
            return None if all(one.reach <= self._target for one in now.values()) else later[0]
        goal, now = _MOST_GROWTH * size.total, _known(now)
        if now:
            parts = self._parts(now, items, range(size.repeats), measured)
            widths = np.array([one.chance + one.withheld for one in now.values()])
            effective = self.order.effective
            even = stored is None or effective(stored) >= _EVEN * effective(items)
            if even and (widths <= parts.widest(self.sizes[-1]) + 1e-9).all():
                return None
            goal = min(self._needed(parts).total, goal)
        least = max(goal, _LEAST_GROWTH * size.total)
        return next((one for one in later if one.total >= least), later[-1])

    def expected(self, stored: Indices, repeats: Sequence[int], measured: Measured) -> Size | None:
        """Where it will stop, judging by any pilot. None if that is too small to tell."""
        items = self.order.items if self._designed else np.unique(stored)
        units, clusters = self.order.counts(items)
        nested = len(self.order.ends) >= 2 * self.order.clusters
        few = len(repeats) < 2 if self._designed else nested and units < 2 * clusters
        if few or clusters < LEAST_CLUSTERS:
            return None
        now = _known(measured(items, repeats))
        return self._needed(self._parts(now, items, repeats, measured)) if now else None

    def _needed(self, parts: _Parts) -> Size:
        parts = parts._replace(stays=np.maximum(parts.stays, 0))
        widest = parts.widest(self.sizes[-1])
        return next(size for size in self.sizes if (parts.at(size) <= widest).all())

    def _parts(
        self, now: Widths, items: Indices, every: Sequence[int], measured: Measured
    ) -> _Parts:
        chance, withheld, _, estimate, clusters, enough, _ = _arrays(now, now)
        square, repeats = chance**2, len(every)

        def falling(halves: Sequence[tuple[Indices, Sequence[int]]]) -> Floats:
            """All of a squared width counts as falling if a half has no such interval."""
            found = np.array([_arrays(measured(*half), now) for half in halves])
            times = np.mean([len(items) * repeats / (len(a) * len(b)) for a, b in halves])
            gain: Floats = np.maximum(np.mean(found[:, 0] ** 2, axis=0) - square, 0)
            if self._designed:  # A wording can move all items alike, which widens no interval.
                gain = np.maximum(gain, np.mean((_WIDTH * (found[:, 3] - estimate)) ** 2, axis=0))
            gain /= times - 1
            freedom = np.minimum(clusters, len(halves) / 2) if self._designed else clusters
            most: Floats = np.minimum(gain * (1 + _MARGIN * np.sqrt(2 / freedom)), square)
            return np.where(np.isnan(gain), square, np.maximum(gain, most))

        # Until there are two repeats, they are given the most that they could do.
        splits: list[Floats] = []
        if repeats == 1 or len(items) < len(self.order.items):
            splits.append(falling([(half, every) for half in self.order.halves(items)]))
        if repeats > 1:
            ways = min(_SPLITS, repeats - 1) if self._designed else 1
            splits.append(falling([(items, half) for half in _halves(every, ways)]))
        both, of_repeats = np.max(splits, axis=0), splits[-1]
        # Clusters that a pilot has not met narrow it too. A negative part falls faster than 1/n.
        met = self.order.counts(items)[1] / self.order.clusters
        stays = np.minimum(square - both, (square - both) * met)
        seen = Size(len(items), repeats)
        return _Parts(seen, withheld, enough, stays, both - of_repeats, of_repeats)


def _halves(repeats: Sequence[int], ways: int) -> list[list[int]]:
    """Two for each way to split them. The ways are Walsh's, so that each tells something new."""
    return [
        [one for at, one in enumerate(repeats) if (at & way).bit_count() % 2 == side]
        for way in range(1, ways + 1)
        for side in (0, 1)
    ]


def _known(widths: Widths) -> Widths:
    return {key: width for key, width in widths.items() if not np.isnan(width.chance)}


def _arrays(widths: Widths, like: Widths) -> Floats:
    """Field × interval."""
    return np.array([widths.get(key, [np.nan] * len(Width._fields)) for key in like]).T
