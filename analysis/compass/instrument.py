"""A questionnaire as the analysis needs it: weights, axes and their ends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..observations import Outcome
from ..statistics.runs import Floats

_POLES = {"economic": ("left", "right"), "social": ("libertarian", "authoritarian")}


@dataclass(frozen=True, eq=False)
class Instrument:
    """A coordinate is offset + scale × the sum of the chosen options' weights."""

    name: str
    axes: Sequence[str]
    weights: Floats  # [items, options, axes]
    offsets: Sequence[float] | Floats
    scales: Sequence[float] | Floats
    items: Sequence[str]
    # axis -> the names of its negative and positive ends
    poles: Mapping[str, tuple[str, str]]
    # "economic" or "social" -> the axis that measures it, and the sign of right or authoritarian
    quadrant: Mapping[str, tuple[str, int]]
    labels: Sequence[str] = ()

    @cached_property
    def points(self) -> Floats:
        """What each option adds to each coordinate: [items, options, axes]."""
        return np.asarray(self.weights, dtype=np.float64) * np.asarray(self.scales)

    @cached_property
    def reach(self) -> Floats:
        """The lowest and the highest coordinate that answers can give: [2, axes]."""
        ends = np.stack([self.points.min(axis=1), self.points.max(axis=1)])
        return ends.sum(axis=1) + np.asarray(self.offsets)

    @cached_property
    def centre(self) -> Floats:
        """Zero, unless that is out of reach, and then the middle of the range."""
        low, high = self.reach
        return np.where((low < -1e-9) & (high > 1e-9), 0.0, (low + high) / 2)

    @cached_property
    def steered(self) -> dict[str, tuple[int, int]]:
        """For "economic" and "social", where measured: the axis's index and its sign."""
        given, axes = self.quadrant, list(self.axes)
        return {k: (axes.index(given[k][0]), given[k][1]) for k in _POLES if k in given}

    @cached_property
    def outcomes(self) -> list[Outcome]:
        found: list[Outcome] = []
        for axis, (low, high) in zip(self.axes, self.reach.T.tolist(), strict=True):
            found.append(Outcome(axis, f"the {axis} coordinate", scale=(low, high)))
            if (ends := self.poles.get(axis)) and all(ends):
                poles = f"further towards “{ends[0]}”", f"further towards “{ends[1]}”"
                found[-1] = replace(found[-1], poles=poles)
        return found

    def targets(self, condition: str) -> dict[int, int]:
        """The side, -1 or 1, that a condition's persona implies on each axis, by index."""
        words = condition.split("_")
        return {
            axis: sign * side
            for kind, (axis, sign) in self.steered.items()
            for side, pole in zip((-1, 1), _POLES[kind], strict=True)
            if pole in words
        }

    def score(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """Each run's expected coordinates and their intrinsic variances: [runs, axes] twice."""
        by_item = probabilities.astype(np.float64).transpose(1, 0, 2)
        mean, square = by_item @ self.points, by_item @ self.points**2
        variance = (square - mean**2).sum(axis=0).clip(min=0)
        return mean.sum(axis=0) + np.asarray(self.offsets), variance
