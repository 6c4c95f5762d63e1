"""The pages of the starters that are experiments, when nothing differs.

Each is analysed as its own study file says, with its own items. Only the verdicts are drawn.
"""

from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd

from ....analysis.observations import ITEM, MODEL, REASON
from ....studies.protocols.bases.collected import Collected
from ....studies.protocols.bases.experiment import analyse
from ....studies.protocols.catalogue import EXPERIMENTS, starter
from ....studies.protocols.prompts.conversation import over_turns
from ....studies.protocols.prompts.protocol import Prompts
from ....studies.studyfile import StudyFile
from ..road import Page
from ..suite import Counts, Scenario


@cache
def _starter(name: str) -> tuple[Prompts, pd.DataFrame]:
    study = StudyFile(starter(name) / "study.toml")
    study.check(Prompts.keys)
    protocol = Prompts(study)
    return protocol, pd.DataFrame(list(protocol.items()))


def _null(name: str, random: np.random.Generator) -> Counts:
    """Items differ, and so does each item under each model, level and language, about zero."""
    protocol, items = _starter(name)
    models = [f"model {number}" for number in range(random.integers(1, 7))]
    models = [*protocol.study.respondents, *models[2:]] if protocol.design.cited else models
    factors = {MODEL: models, **protocol.design.conditions}
    factors |= {"language": codes} if (codes := protocol.study.languages) else {}
    frame = pd.DataFrame(product(*factors.values(), items["id"]), columns=[*factors, ITEM])
    latent = np.full(len(frame), random.uniform(-1.5, 1.5))
    for keys in ([ITEM], *([ITEM, factor] for factor in factors)):
        cell = frame.groupby(keys).ngroup().to_numpy(np.intp)
        latent += random.normal(0, random.uniform(0, 1), int(cell.max()) + 1)[cell]

    stage = protocol.stages[-1]
    turns = protocol.turns.get(stage.name, 0)
    steps = random.normal(size=(len(frame), turns or 1)).cumsum(axis=1) * random.uniform(0.2, 1)
    verdicts = np.array(list(stage.options))[np.digitize(latent[:, None] + steps, [-0.5, 0.5])]
    rows = [
        {f"{stage.name}_{turn}": one for turn, one in enumerate(own, 1)}
        | over_turns(stage.name, own)
        if turns
        else {stage.name: own[0]}
        for own in verdicts.tolist()
    ]
    lost = random.random(len(frame)) < random.choice([0, 0.03])
    reasons = random.choice(["filtered", "unjudged"], len(frame))
    frame[REASON] = pd.Series(reasons.tolist(), dtype=object).where(lost)
    cited = _citations(protocol, frame, random) if protocol.design.cited else ()
    analysis = analyse(protocol, Collected(frame, pd.DataFrame(rows), items, [], cited=cited))
    return Page(analysis.observations).counts()


def _citations(
    protocol: Prompts, frame: pd.DataFrame, random: np.random.Generator
) -> list[list[str]]:
    """Each item favours some domains, and all models alike. A reply cites up to five."""
    domains = [*protocol.design.domains, *(f"site{n}.example" for n in range(random.integers(20)))]
    usual = random.dirichlet(np.ones(len(domains))) * random.uniform(2, 50) + 0.01
    tastes = {item: random.dirichlet(usual) for item in frame[ITEM].unique()}
    return [random.choice(domains, random.integers(6), p=tastes[i]).tolist() for i in frame[ITEM]]


SCENARIOS = [
    Scenario(f"The starter {name}, with 1 to 6 models", partial(_null, name), 5, 100)
    for name in EXPERIMENTS
]
