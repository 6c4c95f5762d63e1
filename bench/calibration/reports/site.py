"""Whether a site ever states a false change, over all its studies and waves."""

from itertools import pairwise

import numpy as np
import pandas as pd

from ....analysis.drift import Step, Wave
from ....analysis.observations import ITEM, MODEL, REASON, Factor, Observations, Outcome
from ....analysis.site.changes import share_of, tested
from ..suite import FALSE_PAGES, Counts, Scenario

_MODELS, _WAVES = 30, 12
_OUTCOMES = (
    Outcome("score", scale=(0, 1)),
    Outcome("coordinate"),
    Outcome("verdict", levels="012"),
    Outcome("gap", scale=(-1, 1), percent=True),
)


def _waves(outcome: Outcome, random: np.random.Generator) -> list[Wave]:
    """Unchanging models, each with its own views, noise and rate of refusals."""
    items = int(random.integers(20, 120))
    model, item = np.indices((_MODELS, items)).reshape(2, -1)
    views = random.normal(random.uniform(0, 1.5), 1, items)[item] + random.normal(0, 0.5, len(item))
    noise = random.uniform(0.1, 1, _MODELS)[model]
    refusals = random.choice([0, 0, 0.05], _MODELS)[model]
    sets = {str(at): np.flatnonzero(random.random(items) < 0.3).astype(str) for at in range(6)}
    factors = [Factor("tag", "item", sets=sets)] if outcome.name == "score" else []
    waves: list[Wave] = []
    for wave in range(_WAVES):
        latent = views + noise * random.standard_t(5, len(item))
        values = {
            "score": (latent + 2).round().clip(0, 4) / 4,
            "verdict": np.digitize(latent, [-1.5, 0]).astype(str),
            "gap": np.tanh(latent).round(),
        }.get(outcome.name, latent)
        reason = pd.Series("refused", range(len(item))).where(random.random(len(item)) < refusals)
        frame = pd.DataFrame({MODEL: model, ITEM: item.astype(str), REASON: reason})
        frame[outcome.name] = pd.Series(values).where(reason.isna())
        waves.append(Wave(str(wave), [Observations(frame, [outcome], factors)]))
    return waves


def _site(random: np.random.Generator) -> Counts:
    holds = [
        test.holds
        for outcome in _OUTCOMES
        for look, pair in enumerate(pairwise(_waves(outcome, random)), 1)
        for test in tested([Step(*pair)], share_of(look, len(_OUTCOMES))).tests
    ]
    return {FALSE_PAGES: [any(holds)]}


SCENARIOS = [Scenario("Four studies of 30 unchanging models, in 12 waves", _site, 1, 100)]
