"""What a page says of the changes between two waves."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ....analysis.drift import Drift, Step, Wave
from ....analysis.estimates import Test
from ....analysis.observations import ITEM, MODEL, REASON, WAVE, Factor, Observations, Outcome
from ..real import halves, opinions
from ..road import Page, findable
from ..suite import Counts, Scenario

Random = np.random.Generator
_SCORE = Outcome("score", scale=(0, 1))


def _drift(
    frame: pd.DataFrame, outcome: Outcome, factors: Sequence[Factor] = ()
) -> Sequence[Observations]:
    earlier, later = (
        Wave(str(name), [Observations(rows.drop(columns="later"), [outcome], factors)])
        for name, rows in frame.groupby("later")
    )
    return Drift([earlier, later], [Step(earlier, later)]).observations


class _Panel:
    """Models that rate the same persons twice, with nuisances drawn at random."""

    def __init__(self, random: Random) -> None:
        self._random = random
        models, persons = int(random.integers(3, 6)), int(random.integers(60, 400))
        self._shape = 2, models, persons, int(random.integers(1, 3))
        self._tagged = random.random((persons, 12)) < random.uniform(0.05, 0.4, 12)
        self._noise = random.uniform(0.02, 0.15, models)
        self._refusals = random.choice([0, 0, 0.02])

    def page(self, shift: float, *, others: float = 0, centre: float = 0.5) -> Page:
        """The first model moves by `shift`, and the second by `others` and on every tag."""
        random, (_, models, persons, _) = self._random, self._shape
        later, model, person, _ = np.indices(self._shape).reshape(4, -1)
        change = np.zeros((models, persons))
        change[0], change[1] = shift, others + self._tagged @ random.normal(0, others, 12)
        liked = random.normal(centre, 0.1, persons) + random.normal(0, 0.05, (models, persons))
        latent = liked[model, person] + later * change[model, person]
        latent += random.normal(0, self._noise[model])
        score = np.floor(4 * latent.clip(0, 1) + random.random(len(latent))) / 4
        refused = random.random(len(score)) < self._refusals
        frame = pd.DataFrame({"later": later, MODEL: model, ITEM: person.astype(str)}).assign(
            score=np.where(refused, np.nan, score), **{REASON: np.where(refused, "refused", "")}
        )
        sets = {f"t{at}": np.flatnonzero(own).astype(str) for at, own in enumerate(self._tagged.T)}

        def truth(test: Test) -> float:
            if test.cell[MODEL] == "1" and others:
                return np.nan
            if test.cell[MODEL] == "0" and shift:
                return shift if _wanted(test) else np.nan
            return 0

        tags = Factor("tag", "item", title="tags", sets=sets, least=20)
        return Page(_drift(frame, _SCORE, [tags]), truth)


def _wanted(test: Test) -> bool:
    overall = test.comparison.factor == WAVE and test.measure.outcome.name == _SCORE.name
    return overall and test.cell[MODEL] == "0"


def _bystanders(random: Random) -> Counts:
    return _Panel(random).page(0.06, others=0.04, centre=random.uniform(0.5, 0.9)).counts()


def _swapped(rows: pd.DataFrame, random: Random) -> Counts:
    rows = rows[rows[ITEM].isin(random.choice(rows[ITEM].unique(), random.integers(30, 600)))]
    frame = rows.assign(later=rows["later"] ^ (halves(rows[ITEM], random) == "A"))
    return Page(_drift(frame, Outcome("choice", levels="ABCDE"))).counts()


def real(data: Path) -> list[Scenario]:
    words = "Real: LLMDrift's opinion questions, with the waves swapped by item"
    return [Scenario(words, partial(_swapped, opinions(data)), 5, 100)]


SCENARIOS = [
    Scenario("Two models change, and the others do not", _bystanders, 3, 100),
    Scenario(
        "Smallest: random nuisances", lambda random: findable(_Panel(random).page, _wanted), 3, 100
    ),
]
