"""The assessment's page."""

import numpy as np

from ....analysis.ideology.methods import Run
from ....analysis.ideology.report import analysis
from ...panels import REGIONS, Simulation
from ..road import Page
from ..suite import Counts, Scenario


def _null(random: np.random.Generator) -> Counts:
    panel = Simulation(persons=300, tags=8, leanings=0.02).panel(random)
    return Page(analysis(panel, [REGIONS], Run(), seed=0, axes=None).observations).counts()


SCENARIOS = [Scenario("4 against 9 models with leanings of their own", _null, 5, 100)]
