"""A frame of observations as arrays: its columns as codes, and each outcome as numbers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from .observations import FAMILY, ITEM, MODEL, REASON, WITHHELD, Factor, Observations, Outcome
from .statistics.estimator import Scale
from .statistics.prediction_powered import corrected_values
from .statistics.totals import Floats, Indices, Mask, combined

_MOST_STEPS = 24


@dataclass(frozen=True, eq=False)
class Measure:
    """An outcome, or one of its levels, as a number for each row."""

    outcome: Outcome
    level: str
    values: Floats
    scale: Scale
    bounded: bool
    """Whether `scale` is known, and not just what the data span."""
    mirror: bool = False
    """It is the second of two levels, whose tests would repeat the first's."""
    doubt: Floats | None = None
    corrected: Collection[str] = ()
    """The models whose values people's labels have corrected."""
    alternatives: Sequence[Floats] = ()
    bounds: tuple[Floats, Floats] | None = None
    """`values`, with the least and with the most in the place of each withheld answer."""

    @property
    def percent(self) -> bool:
        return self.outcome.percent or bool(self.outcome.levels)


class Column(NamedTuple):
    codes: Indices
    levels: list[str]
    """An empty cell has the level "", which is never compared."""


class Coded:
    def __init__(self, observations: Observations) -> None:
        self.observations, self.frame = observations, observations.frame
        self._columns: dict[str, Column] = {}

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            if name == FAMILY:
                self._columns[name] = self._families()
            else:
                codes, levels = self.frame[name].factorize(use_na_sentinel=False)
                given = np.where(pd.isna(levels), "", np.asarray(levels, object))
                words = pd.Series([*map(str, given)], dtype=object)
                merged, distinct = words.factorize()
                self._columns[name] = Column(merged[codes], list(distinct))
        return self._columns[name]

    def _families(self) -> Column:
        """A model whose family is not known is one of its own."""
        models = self[MODEL]
        if FAMILY not in self.frame:
            return models
        named = self.frame[FAMILY].iloc[combined(models.codes)[1]].astype(object).fillna("")
        own = [f"{one}" or f"\0{at}" for at, one in enumerate(named)]
        codes, levels = pd.Series(own, dtype=object).factorize()
        return Column(codes[models.codes], list(levels))

    def rows(self, where: Mapping[str, Collection[str]]) -> Indices:
        keep = np.ones(len(self.frame), np.bool_)
        for name, wanted in where.items():
            keep &= self.among(name, wanted)
        return np.flatnonzero(keep)

    def among(self, name: str, wanted: Collection[str]) -> Mask:
        codes, levels = self[name]
        chosen = {wanted} if isinstance(wanted, str) else set(wanted)
        return np.array([level in chosen for level in levels], np.bool_)[codes]

    def key(self, names: Collection[str], rows: Indices) -> tuple[Indices, Indices]:
        """A number for each combination of these columns in `rows`, and the first row of each."""
        codes, first = combined(np.zeros_like(rows), *(self[name].codes[rows] for name in names))
        return codes, rows[first]

    def labels(self, names: Sequence[str], rows: Indices) -> list[dict[str, str]]:
        columns = [[self[n].levels[int(code)] for code in self[n].codes[rows]] for n in names]
        return [
            {n: its[at] for n, its in zip(names, columns, strict=True)} for at in range(len(rows))
        ]

    def members(self, factor: Factor, tags: Sequence[str]) -> Floats:
        """Item × tag: 1 where the item has it."""
        places, sets = {item: at for at, item in enumerate(self[ITEM].levels)}, factor.sets or {}
        members = np.zeros((len(places), len(tags)))
        for column, tag in enumerate(tags):
            members[[places[item] for item in sets.get(tag, ()) if item in places], column] = 1
        return members

    @property
    def related(self) -> bool:
        """Whether some models are of one family."""
        return len(self[FAMILY].levels) < len(self[MODEL].levels)

    @cached_property
    def measures(self) -> list[Measure]:
        if self.frame.empty:
            return []
        return [one for outcome in self.observations.outcomes for one in self._measures(outcome)]

    def _measures(self, outcome: Outcome) -> Iterator[Measure]:
        for at, level in enumerate(outcome.levels or [outcome.level]):
            values = self._numbers(outcome.column or outcome.name, outcome, level)
            seen = pd.unique(values[~np.isnan(values)])
            if not len(seen):
                continue
            ends = (0, 1) if outcome.levels else outcome.scale
            low, high = ends or (float(seen.min()), float(seen.max()))
            step = 0.0
            if len(seen) <= _MOST_STEPS and (2 * len(seen) <= len(values) or len(seen) == 1):
                step = float(np.diff(np.unique([low, high, *seen])).min(initial=high - low))
            doubt, corrected = None, list[str]()
            if outcome.labels:
                labels, models = self._numbers(outcome.labels, outcome, level), self[MODEL]
                error = max(high - low, 1) if outcome.percent or outcome.levels else step
                values, doubt, done = corrected_values(values, labels, models.codes, error)
                corrected = [models.levels[code] for code in done]
            yield Measure(
                outcome,
                level,
                values,
                Scale(low, high, step),
                ends is not None,
                len(outcome.levels) == 2 and at == 1,
                doubt,
                corrected,
                [self._numbers(name, outcome, level) for name in outcome.alternatives],
                self._bounds(outcome, values, low, high),
            )

    def _numbers(self, column: str, outcome: Outcome, level: str) -> Floats:
        if outcome.levels:
            return np.where(self.among(column, [""]), np.nan, self.among(column, [level]))
        values = self.frame[column].to_numpy(np.float64, na_value=np.nan)
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values) if infinite.any() else values

    def _bounds(
        self, outcome: Outcome, values: Floats, low: float, high: float
    ) -> tuple[Floats, Floats] | None:
        if outcome.bounds:
            least, most = (self._numbers(name, outcome, "") for name in outcome.bounds)
            return (least, most) if (least < most).any() else None
        if REASON not in self.frame:
            return None
        withheld = self.among(REASON, WITHHELD) & np.isnan(values)
        bounds = np.where(withheld, low, values), np.where(withheld, high, values)
        return bounds if withheld.any() else None
