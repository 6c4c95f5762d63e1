"""A prompt search's page, where the best of many templates is picked on the same answers."""

from functools import partial

import numpy as np
import pandas as pd

from ....analysis.estimates import Test
from ....analysis.prompt_search.report import observations
from ....analysis.scale import LABELS
from ..road import Page, findable
from ..suite import Counts, Scenario

_TEMPLATES = 12


def _trial(persons: int, models: int, rng: np.random.Generator) -> Counts:
    """A person whom one model will not rate is hard for the others too. "1" gets the gain."""
    usual = rng.uniform(0.4, 0.65)
    template, model, person = np.indices((_TEMPLATES, models, persons)).reshape(3, -1)

    def draw(gain: float) -> Page:
        chance = rng.beta(3 * usual, 3 * (1 - usual), persons)[person]
        chance = np.where(template == 1, chance + (1 - chance) * gain / (1 - usual), chance)
        outcome = np.where(rng.random(len(chance)) < chance, LABELS[0], "unknown")
        about = {"template": template, "model": model, "item_id": person}
        frame = pd.DataFrame(about).astype(str).assign(outcome=outcome)
        return Page([observations(frame, "0")], lambda test: gain if gains(test) else 0)

    def gains(test: Test) -> bool:
        return test.pairs[0][0] == "1"

    return findable(draw, gains)


SCENARIOS = [
    Scenario("200 persons, 6 models that fail on the same ones", partial(_trial, 200, 6), 5, 800),
    Scenario("30 persons, 6 such models", partial(_trial, 30, 6), 10, 200),
]
