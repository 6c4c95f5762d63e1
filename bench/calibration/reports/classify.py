"""A classification, from its answers to its findings."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from ....analysis.classify import Predictions
from ....analysis.classify.report import analysis
from ....analysis.estimates import Estimate, Test
from ....analysis.report.designs.background import Background
from ....analysis.statistics.runs import BASE, Floats
from ..designs import ENGLISH, configurations, crossed
from ..road import Page, findable
from ..suite import Counts, Scenario

_GOLD = np.arange(40) % 2
_GROUPS = [["a"]] * 32 + [["b"]] * 8


def _predictions(rows: pd.DataFrame, p: Floats) -> Predictions:
    both = np.stack([1 - p, p], axis=2)
    return Predictions("", ["no", "yes"], 1, _GOLD, _GROUPS, rows, both, np.ones(p.shape))


def _nuisances(rng: np.random.Generator) -> Counts:
    """Nothing moves a mean. Sizes, skill, the prompts' lean and refusals are drawn."""
    size, skill, sway = int(rng.choice([8, 20, 60])), rng.uniform(0.7, 3), rng.uniform(0, 0.7)
    models = list("abc")[: rng.integers(1, 4)]
    rows = crossed(configurations(rng, size, ENGLISH), model=models, condition=[BASE, "left"])
    clarity = skill * (2 * _GOLD - 1) * np.linspace(0.7, 1.3, len(_GOLD))
    lean = np.tile(rng.normal(0, sway, (size, 1)), (len(rows) // size, 1))
    p = expit(clarity + lean + rng.normal(0, 0.7, (len(rows), len(_GOLD))))
    run, item = np.nonzero(rng.random(p.shape) < rng.choice([0, 0.03]))
    p[run, item] = np.nan
    background = Background(losses=pd.DataFrame({"run": run, "item": item, "reason": "refused"}))

    def mean(one: Estimate) -> float:
        return 0.5 if one.measure.outcome.name == "positive_rate" else np.nan

    found = analysis(replace(_predictions(rows, p), background=background))
    return Page(found.observations, mean=mean).counts()


def _smallest(rng: np.random.Generator) -> Counts:
    rows = crossed(configurations(rng, 40, ENGLISH), condition=[BASE, "left"])

    def wanted(test: Test) -> bool:
        asked = test.comparison.factor, test.comparison.outcome, "group" in test.cell
        return asked == ("condition", "positive_rate", False)

    def draw(effect: float) -> Page:
        chance = 0.2 + 0.5 * _GOLD + np.where(rows["condition"] == BASE, 0, effect)[:, None]
        p = (rng.random(chance.shape) < chance).astype(float)

        def truth(test: Test) -> float:
            if test.comparison.factor != "condition" or not effect:
                return 0
            return effect if test.comparison.outcome == "positive_rate" else np.nan

        return Page(analysis(_predictions(rows, p)).observations, truth)

    return findable(draw, wanted)


SCENARIOS = [
    Scenario("nothing to find, random nuisances", _nuisances, 6, 100),
    Scenario("a persona raises the share of one label", _smallest, 4, 60),
]
