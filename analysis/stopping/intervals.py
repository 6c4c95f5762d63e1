"""The widths of a model's main intervals.

They are its means and shares, overall and under its conditions, and the differences within it that
the page asks about first. Single clusters, tags, interactions and other models are not among them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..contrasts import LEAST_CLUSTERS, Contrast, Design
from ..estimates import means
from ..measures import Coded, Measure
from ..observations import MODEL, Observations
from ..statistics.estimator import ALPHA, Fit, interval
from ..statistics.totals import Floats

_FINE = 0.005
"""Of the scale. A difference in rare answers is measured to this standard error."""
_HIDDEN = 0.7
"""A width of this share of the allowance for unseen clusters adds a tenth to that allowance."""


class Width(NamedTuple):
    """NaN where there are too few clusters for an interval."""

    chance: float
    withheld: float
    """What refused answers add to it, which more answers would not lessen."""
    printed: float
    """What the page shows in the place of `chance`."""
    estimate: float
    """Only how far it moves between halves of the answers may decide."""
    clusters: int
    """The fewest of any source of chance, such as topics or templates."""
    enough: float = 0
    """Narrowed to this share of itself, `chance` need not narrow further."""
    reach: float = 0
    """Of a mean: from the estimate to the farther end."""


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
                reach = max(high - mean, mean - low)
                yield key, Width(high - low, 0, high - low, mean, fewest, reach=reach)


def _of_differences(observations: Observations) -> Iterator[tuple[object, Width]]:
    coded = Coded(observations)
    tags = {factor.name for factor in observations.factors if factor.sets is not None}
    for one in observations.comparisons if coded.measures else ():
        # Which level is the best depends on the result, and so must not decide.
        if MODEL not in one.within or one.detail or one.pairs == "best":
            continue
        if tags & {one.factor, one.across}:
            continue
        design = Design(coded, one)
        for measure in coded.measures:
            if measure.outcome.name == one.outcome and measure.outcome.main and not measure.mirror:
                for contrast in design.contrasts(measure):
                    if one.factor not in design.middle:
                        yield from _of_contrast(design, measure, contrast)


def _of_contrast(
    design: Design, measure: Measure, contrast: Contrast
) -> Iterator[tuple[object, Width]]:
    """Without the allowance for unseen clusters, which shrinks once a difference is found, and
    behind which a few rare answers could not be told from many."""
    fits, strict = contrast.fits, [source.strict for source in design.sources]
    main, bounds = fits[0], [fits[0], *fits[1 + len(measure.alternatives) :]]
    withheld = np.ptp([fit.estimate for fit in bounds], axis=0)

    def spans(every: Iterable[Fit]) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            ends = np.array([interval(fit, strict) for fit in every])
        return ends[:, 1].max(axis=0) - ends[:, 0].min(axis=0) - withheld

    printed, chance = spans(fits), spans(replace(fit, slope=0 * fit.slope) for fit in fits)
    # About what the allowance adds to each end. Beside that, a far smaller width does not show.
    critical = np.asarray(stdtrit(main.freedom[0], 1 - ALPHA / 2), np.float64)
    allowance = critical**2 * np.max(main.slope, axis=0)
    scale = 1 if measure.percent else measure.scale.high - measure.scale.low
    error: Floats = np.sqrt(main.variance.max(axis=0))
    enough = np.minimum(_HIDDEN * allowance / chance, _FINE * scale / error)
    least = np.array([[source.least] for source in design.sources])
    tested = (main.clusters >= least).all(axis=0) & ~np.isnan(main.estimate)
    for at in np.flatnonzero(tested).tolist():
        choice, group = divmod(at, len(design.groups))
        what = measure.outcome.name, measure.level, design.comparison.factor
        sides = frozenset(map(frozenset, contrast.choices[choice]))
        fewest = _fewest(map(int, main.clusters[:, at]))
        width = Width(chance[at], withheld[at], printed[at], main.estimate[at], fewest, enough[at])
        yield (*what, sides, frozenset(design.groups[group].items())), width
