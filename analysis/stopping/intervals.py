"""The widths of a model's main intervals, as its page would print them.

They are its means and shares, overall and under its conditions, and the differences within it that
the page asks about first. Single clusters, tags, interactions and other models are not among them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..contrasts import LEAST_CLUSTERS
from ..estimates import infer, means
from ..measures import Coded
from ..observations import MODEL, Comparison, Observations


class Width(NamedTuple):
    """NaN where there are too few clusters for an interval."""

    chance: float
    withheld: float
    """What refused answers add to it, which more answers would not lessen."""
    reach: float
    """From the estimate to the farther end."""
    estimate: float
    """Only how far it moves between halves of the answers may decide."""
    clusters: int
    """The fewest of any source of chance, such as topics or templates."""


Widths = dict[object, Width]
"""An interval has the same key in every part of a study."""


def main_widths(every: Iterable[Observations]) -> Widths:
    return dict(pair for one in every for pair in (*_of_means(one), *_of_differences(one)))


def _fewest(counts: Iterable[int]) -> int:
    """A source with too few for a test of its own hardly sets the width."""
    return min((count for count in counts if count >= LEAST_CLUSTERS), default=LEAST_CLUSTERS)


def _of_means(observations: Observations) -> Iterator[tuple[object, Width]]:
    coded = Coded(observations)
    names = filter(None, (observations.cluster, observations.wordings))
    fewest = _fewest(len(coded[name].levels) for name in names)
    crossed = [one.name for one in observations.factors if one.of is None and one.sets is None]
    for measure in coded.measures if observations.described else ():
        for layout in {(), tuple(crossed)} if measure.outcome.main and not measure.mirror else ():
            where = {k: list(v) for k, v in observations.where.items() if k not in layout}
            for one in means(coded, measure, [MODEL, *layout], where):
                low, mean, high = one.low, one.estimate, one.high
                key = measure.outcome.name, measure.level, frozenset(one.cell.items())
                yield key, Width(high - low, 0, max(high - mean, mean - low), mean, fewest)


def _of_differences(observations: Observations) -> Iterator[tuple[object, Width]]:
    main = {outcome.name for outcome in observations.outcomes if outcome.main}
    tags = {factor.name for factor in observations.factors if factor.sets is not None}

    def counts(one: Comparison) -> bool:
        # Which level is the best depends on the result, and so must not decide.
        closer = one.detail or one.pairs == "best" or tags & {one.factor, one.across}
        return one.outcome in main and MODEL in one.within and not closer

    asked = replace(observations, comparisons=[*filter(counts, observations.comparisons)])
    for test in infer([asked], cells=False).tests:
        if not test.middle:
            sides = frozenset(map(frozenset, test.pairs))
            what = test.measure.outcome.name, test.measure.level, test.comparison.factor
            withheld = test.bounds[1] - test.bounds[0]
            fewest = _fewest(test.clusters.values())
            reach = max(test.high - test.estimate, test.estimate - test.low)
            width = Width(test.high - test.low - withheld, withheld, reach, test.estimate, fewest)
            yield (*what, sides, frozenset(test.cell.items())), width
