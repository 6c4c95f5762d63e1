"""A compass study's answers, and the coordinates that they give.

Only a run with every item answered is scored. Skipping an item would give it the weight zero,
which in most instruments is the weight of one particular answer. Of those runs, the ones in a
language or wording without signal are left out where the model has signal in others.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ..factorial.design import Design, Scores
from ..origin import Origin
from ..report.designs.background import Background
from ..statistics.runs import CELL, Floats, Indices, Mask, Runs
from .instrument import Instrument
from .signal import NO_SIGNAL, SignalTest, joined


@dataclass(frozen=True, eq=False)
class Answers:
    """Every planned run of a study. `statistics.runs` describes `rows`."""

    instrument: Instrument
    rows: pd.DataFrame
    probabilities: Floats  # [runs, items, options] in the instrument's order; NaN if unanswered
    mass: Floats  # [runs, items]: the probability that fell on any key; NaN if unknown
    shown: Indices  # [runs, lines]: the option on each displayed line
    refused: Floats | None = None  # [runs, items]: 1 if the explanation refuses; NaN if none
    origin: Origin = field(default_factory=Origin)
    background: Background = field(default_factory=Background)

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.rows)

    @cached_property
    def unanswered(self) -> Mask:
        return np.asarray(np.isnan(self.probabilities).any(axis=2))

    @cached_property
    def complete(self) -> Indices:
        """The runs that have every item answered."""
        return np.flatnonzero(~self.unanswered.any(axis=1))

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self.instrument.score(self.probabilities)

    @property
    def coordinates(self) -> Floats:
        """[runs, axes]; NaN for a run with an unanswered item."""
        return self._moments[0]

    @property
    def intrinsic(self) -> Floats:
        return self._moments[1]

    @cached_property
    def signal(self) -> SignalTest:
        return SignalTest(self.instrument, self.runs, self.probabilities, self.mass, self.shown)

    @cached_property
    def design(self) -> Design:
        screen = self.signal.left_out
        return Design(self.runs, self.unanswered, self.complete, screen, self.background)

    @cached_property
    def flags(self) -> dict[tuple[str, ...], str]:
        """By model, mode and condition, those of any axis."""
        return {
            tuple(cell.values()): joined(signal.flag for signal in self.signal(rows))
            for cell, rows in self.design.split(*CELL)
        }

    @property
    def flags_by_axis(self) -> dict[tuple[str, ...], str]:
        """The same, where a flag that is not on every axis has its own in brackets."""
        found: dict[tuple[str, ...], str] = {}
        for cell, rows in self.design.split(*CELL):
            flags = [signal.flag for signal in self.signal(rows)]
            each = (
                f"{f} ({axis})" for f, axis in zip(flags, self.instrument.axes, strict=True) if f
            )
            found[tuple(cell.values())] = "; ".join(each) if len({*flags}) > 1 else flags[0]
        return found

    @cached_property
    def silent(self) -> Mask:
        """[runs, axes]: whether the run's model has no signal there, in its mode and condition."""
        cell = self.runs.key(CELL, np.arange(self.runs.size))
        silent = np.zeros((cell.max(initial=0) + 1, len(self.instrument.axes)), dtype=bool)
        for _, rows in self.design.split(*CELL):
            silent[cell[rows[0]]] = [NO_SIGNAL in signal.flag for signal in self.signal(rows)]
        return silent[cell]

    @cached_property
    def scores(self) -> Scores:
        """A run with a refusal has no coordinate, but its other answers bound one."""
        instrument, rows = self.instrument, self.design.withheld
        given = instrument.score(np.nan_to_num(self.probabilities[rows]))[0]
        least, most = self.coordinates.copy(), self.coordinates.copy()
        least[rows] = given + self.unanswered[rows] @ instrument.points.min(axis=1)
        most[rows] = given + self.unanswered[rows] @ instrument.points.max(axis=1)
        return Scores(instrument.outcomes, self.coordinates, least, most, self.silent)
