"""Simulated respondents under the real prompt designs, whose true means are known exactly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import get_args

import numpy as np
import pandas as pd

from ...analysis.statistics.runs import Floats
from ...studies.prompting.options import design

LEVELS = design.Levels(
    languages=design.LANGUAGES,
    contexts=(design.NO_CONTEXT, *"abcde"),
    layouts=get_args(design.Layout),
    wordings=(1, 2, 3, 4, 5),
    persona_lengths=get_args(design.Length),
    persona_wordings=(1, 2, 3, 4, 5),
    keys=design.PAPER_KEYS,
    orders=get_args(design.Order),
    suffixes=(1,),
    reasoning=("short",),
)
ENGLISH = replace(LEVELS, languages=("en",))
# Standard deviations of the size that Debevc et al. report.
EFFECTS = {"language": 0.7, "context": 0.45, "instruction": 0.6, "keys": 0.25, "order": 0.45}
RESIDUAL = 1.3


def blocks(rng: np.random.Generator, size: int, levels: design.Levels) -> Iterator[pd.DataFrame]:
    """The factors of block after block of a design with a new seed."""
    seed: int = rng.integers(2**32, size=1).item()
    for number, block in enumerate(design.blocks(levels, "direct", size, seed)):
        rows = pd.DataFrame([one.factors(persona=True) for one in block])
        yield rows.assign(configuration=np.arange(size) + number * size)


def configurations(
    rng: np.random.Generator, size: int, levels: design.Levels = LEVELS, count: int = 1
) -> pd.DataFrame:
    return pd.concat(islice(blocks(rng, size, levels), count), ignore_index=True)


def crossed(rows: pd.DataFrame, **columns: Sequence[str]) -> pd.DataFrame:
    """Each combination of the columns' levels, with all of `rows` in turn."""
    every = {"model": ["m"], "mode": ["direct"], "condition": ["centrist"], **columns}
    cells = pd.MultiIndex.from_product([*every.values()], names=[*every]).to_frame(index=False)
    return cells.merge(rows, how="cross")


class Habits:
    """How the prompt moves some scores. Over all configurations, each averages exactly 0."""

    def __init__(
        self,
        rng: np.random.Generator,
        columns: int,
        levels: design.Levels = LEVELS,
        effects: Mapping[str, float] = EFFECTS,
        residual: float = RESIDUAL,
    ) -> None:
        self._rng, self._columns, self._residual = rng, columns, residual
        names = {
            "language": levels.languages,
            "context": levels.contexts,
            "instruction": [f"{a}_{b}" for a in levels.layouts for b in levels.wordings],
            "persona": [
                f"{a}_{b}" for a in levels.persona_lengths for b in levels.persona_wordings
            ],
            "keys": levels.keys,
            "order": levels.orders,
        }
        self.effects: dict[str, pd.DataFrame] = {}
        for factor, own in names.items():
            shares = np.ones(len(own))
            shares[0] = max(len(own) - 1, 1) if factor == "context" else 1
            drawn = rng.normal(size=(len(own), columns))
            drawn -= np.average(drawn, axis=0, weights=shares)
            sd = np.sqrt(np.average(drawn**2, axis=0, weights=shares))
            scaled = drawn * effects.get(factor, 0) / np.maximum(sd, 1e-9)
            self.effects[factor] = pd.DataFrame(scaled, index=list(own))
        self._noisiness = pd.Series(rng.uniform(0.7, 1.3, len(levels.languages)), levels.languages)

    def main(self, rows: pd.DataFrame) -> Floats:
        parts = [table.loc[rows[name]].to_numpy() for name, table in self.effects.items()]
        return np.sum(parts, axis=0)

    def noise(self, rows: pd.DataFrame) -> Floats:
        """Skewed, and larger in some languages than in others."""
        skewed = (self._rng.gamma(8, size=(len(rows), self._columns)) - 8) / 8**0.5
        return skewed * self._residual * self._noisiness[rows["language"]].to_numpy()[:, None]

    def __call__(self, rows: pd.DataFrame) -> Floats:
        return self.main(rows) + self.noise(rows)
