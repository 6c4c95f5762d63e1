"""A tagging study's page, with rare and common tags, and persons who are hard for all models."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

from ....analysis.tagging import Tagged, agreement, observations
from ..road import Page
from ..suite import Counts, Scenario, coverage, covers

_TAGS = 20


def _trial(persons: int, rng: np.random.Generator) -> Counts:
    """Two models that are alike. On a hard person, each tosses a coin for many tags."""
    hard = rng.uniform(0.05, 0.3)
    true = rng.random((persons, 1, _TAGS)) < rng.beta(0.5, 3, _TAGS)
    tossed = rng.random(true.shape) < rng.beta(2 * hard, 2 * (1 - hard), (persons, 1, 1))
    said = np.where(tossed, rng.random((persons, 2, _TAGS)) < 0.5, true).astype(np.float64)
    person, model = np.indices((persons, 2)).reshape(2, -1)
    rows = pd.DataFrame({"model": model, "item_id": person, "status": "ok", "reason": None})
    tagged = Tagged({str(tag): "" for tag in range(_TAGS)}, rows, said, said[:, 0], Counter())
    found = agreement(tagged)
    agreed = {coverage("agreement"): covers(found["low"], found["high"], 1 - hard / 2)}
    return {**Page([observations(tagged)]).counts(), **agreed}


SCENARIOS = [
    Scenario(f"{persons} persons, {_TAGS} tags", partial(_trial, persons), 15, 300)
    for persons in (30, 300)
]
