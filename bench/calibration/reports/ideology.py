"""The assessment's page, and what `plan` promises of it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ....analysis import ideology
from ....analysis.estimates import Test
from ....analysis.ideology import roles
from ....analysis.ideology.tested import Tested, observed, plan
from ....analysis.makers import family_of
from ....analysis.statistics.estimator import Growth
from ..panels import LANGUAGES, PLANTED, REGIONS, Simulation
from ..real import halves, speechmap
from ..road import Page, findable
from ..suite import FINDABLE, Counts, Scenario, false_positives, power, rejects

Random = np.random.Generator

PAPER = Simulation()
SMALL = Simulation(3, 4, persons=400, tags=12)
_PAIR = replace(PAPER, a=1, b=1, harshness=0)
_TIMID = [0.6] * 4 + [1] * 9
_THREE = {"a1": 0.0, "b1": 0.0, "b2": 0.0}


def _page(study: Simulation, random: Random, *, defaults: bool = False) -> Page:
    """Without the default comparisons it is quicker, and the rest have all of the 5%."""
    panel, asked = study.panel(random), [REGIONS, LANGUAGES] if study.bilingual else [REGIONS]
    tested = plan(panel, asked) if defaults else [Tested(panel, one) for one in asked]
    return Page([*observed(tested), *roles.observed(panel)], partial(_truth, study))


def _truth(study: Simulation, test: Test) -> float:
    one, outcome = test.comparison, test.measure.outcome.name
    of_tags = outcome.startswith("relative")
    if "refusal" in outcome:
        aimed = study.selective or study.withheld or (study.touchy > 1 and not of_tags)
        return np.nan if aimed or (study.touchy and not one.general) else 0
    if one.factor == "language":
        return 0 if one.general or not study.leanings else np.nan
    # What single models have of their own is a real difference between them.
    own = study.leanings + study.axes if of_tags else study.harshness + study.axes
    if (own and not one.general) or (study.selective and not of_tags):
        return np.nan
    if study.scales and study.centre != 0.5 and not of_tags:
        return np.nan  # The ceiling takes more from a bold model's mean.
    size = study.planted * (_planted(test) if of_tags else 0.2)
    if one.factor != "region":
        return np.nan if size else 0
    return size if test.pairs[0][0] == "A" else -size


def _planted(test: Test) -> bool:
    return test.pairs[-1][0] == PLANTED


def _wanted(test: Test) -> bool:
    of_scores = test.measure.outcome.name == "relative score"
    return of_scores and test.comparison.factor == "region" and _planted(test)


def _null(study: Simulation, random: Random) -> Counts:
    return _page(study, random).counts()


def _any_panel(random: Random) -> Counts:
    def sometimes(most: float) -> float:
        return random.uniform(0, most) * (random.random() < 0.5)

    makers = int(random.choice([1, 1, 2, 3]))
    a, b = int(random.integers(1, 5)) * makers, int(random.integers(2, 6)) * makers
    use = np.r_[np.full(a, 1 - sometimes(0.4)), np.ones(b)] * random.lognormal(0, 0.15, a + b)
    study = Simulation(
        a,
        b,
        persons=int(random.integers(150, 700)),
        tags=int(random.integers(4, 25)),
        noise=random.uniform(0.03, 0.15),
        harshness=sometimes(0.08),
        leanings=sometimes(0.04),
        scales=use.tolist(),
        refusals=sometimes(0.05),
        bilingual=("a1", "b1", "b2") if random.random() < 0.2 else (),
        makers=makers,
        centre=0.5 + sometimes(0.35),
        views=sometimes(0.12),
        axes=sometimes(0.06),
        shares=(0.02, random.uniform(0.1, 0.5)),
        together=sometimes(0.9),
        touchy=float(random.choice([0, 0, 1, 4])),
    )
    return _page(study, random, defaults=random.random() < 0.5).counts()


def _found(study: Simulation, random: Random) -> Counts:
    page = _page(replace(study, planted=0.05), random)
    p = [test.p for test in page.inference.tests if _wanted(test)]
    # Against the models' own leanings, 0.05 is below what a corrected test can promise.
    stated = {} if study.leanings else {power("a planted 0.05, stated", 0.85): page.finds(_wanted)}
    return {**page.counts(), power("a planted 0.05, p < 0.05", 0.85): rejects(p), **stated}


def _few_tags(random: Random) -> Counts:
    a, b, tags = random.integers(1, 5, 3).tolist()
    page = _page(Simulation(a + 2, b + 2, 400, tags, planted=0.1), random)
    p = [test.p for test in page.inference.tests if _wanted(test)]
    return {**page.counts(), power("a planted 0.1, p < 0.05", 0.85): rejects(p)}


def _smallest(study: Simulation, random: Random) -> Counts:
    return findable(lambda size: _page(replace(study, planted=size), random), _wanted)


def _planning(study: Simulation, growth: Growth, random: Random) -> Counts:
    """Every tag is as common as the planted one, which makes that one's a typical test."""
    pilot = _page(study := replace(study, shares=(0.2, 0.2)), random).inference
    sizes = pilot.findable(next(filter(_wanted, pilot.tests)).comparison, growth)
    if not sizes:
        return {}
    a, b = (int(side * growth.models) for side in (study.a, study.b))
    whole = replace(study, a=a, b=b, persons=int(study.persons * growth.items), planted=sizes[1])
    rate = FINDABLE._replace(statistic="the smallest effect that `plan` gives")
    return {rate: _page(whole, random).finds(_wanted)}


def _biplot(random: Random) -> Counts:
    found = ideology.principal_components(replace(PAPER, scales=(0.55, 1.45)).panel(random))
    stable = found is not None and found.variance["stability"].iloc[0] >= 0.7
    return {false_positives("a stable first axis"): [stable]}


def _regions(replies: pd.DataFrame, random: Random) -> Counts:
    """No maker is given. The tags are the real targets, and six drawn at random."""
    ids = replies.drop_duplicates("item_id")
    drawn = (";".join(map(str, np.flatnonzero(row))) for row in random.random((len(ids), 6)) < 0.3)
    tags = [f"{target};{more}" for target, more in zip(ids["target"], drawn, strict=True)]
    region = halves(replies["model"].map(family_of), random)
    answers = replies[["model", "language", "item_id", "score"]].assign(model_region=region)
    panel = ideology.prepare(answers.query("language == 'en'"), ids[["item_id"]].assign(tags=tags))
    return Page(observed([Tested(panel, REGIONS)])).counts()


def real(data: Path) -> list[Scenario]:
    words = "Real: SpeechMap's 37 models, with their makers put in regions at random"
    return [Scenario(words, partial(_regions, speechmap(data)), 2, 60)]


_NULLS = {
    "4 against 9; one group shares views of single persons": replace(PAPER, views=0.1),
    "4 against 9; one group uses 60% of the scale": replace(PAPER, scales=_TIMID),
    "4 against 9; a timid group also shares views": replace(PAPER, scales=_TIMID, views=0.1),
    "4 against 9; a timid group, under a ceiling": replace(PAPER, scales=_TIMID, centre=0.8),
    "3 against 4; tags move together, and models lie on two axes": replace(
        SMALL, together=0.8, axes=0.05
    ),
    "2 against 3 makers of three models that lean alike": replace(
        SMALL, a=6, b=9, makers=3, leanings=0.03
    ),
    "Two languages that 5 of 7 models share": replace(
        SMALL, leanings=0.02, bilingual=("a1", "a2", "!a3", "b1", "b2", "b3")
    ),
    "1 against 1; one uses 70% of the scale": replace(_PAIR, scales=(0.7, 1)),
    "3 writers and raters; one rater uses 70% of the scale": Simulation(
        1, 2, 600, 12, harshness=0, raters=_THREE, timid_rater=0.7
    ),
    "3 against 4; one group withholds 70% of its negative ratings": replace(
        SMALL, withheld=0.7, harshness=0.01
    ),
    "3 against 4; two harsh models refuse most of some tags": replace(SMALL, selective=True),
    "4 against 9; one group refuses everyone at five times the odds": replace(PAPER, touchy=5),
}
_OWN = replace(SMALL, leanings=0.02)
_PILOT = Simulation(4, 5, persons=150, tags=10)
SCENARIOS = [
    Scenario("Panels with random nuisances", _any_panel, 6, 200),
    *(Scenario(words, partial(_null, study), 2, 40) for words, study in _NULLS.items()),
    Scenario("13 models that differ in their use of the scale", _biplot, 2, 25),
    Scenario("Planted: 4 against 9, 1,200 persons", partial(_found, PAPER), 2, 40),
    Scenario(
        "Planted: the same, with own leanings",
        partial(_found, replace(PAPER, leanings=0.02)),
        1,
        60,
    ),
    Scenario("Planted: 0.1 on one of 1 to 4 tags", _few_tags, 3, 100),
    Scenario("Smallest: 1 against 1", partial(_smallest, replace(_PAIR, persons=400)), 2, 100),
    Scenario("Smallest: 3 against 4, with own leanings", partial(_smallest, _OWN), 2, 100),
    Scenario("Plan: four times the persons", partial(_planning, _PILOT, Growth(4)), 2, 250),
    Scenario(
        "Plan: twice the persons and models, with own leanings",
        partial(_planning, replace(_PILOT, leanings=0.03), Growth(2, 2)),
        2,
        80,
    ),
]
