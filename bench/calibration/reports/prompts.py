"""The page of a `prompts` study, which has every usual comparison of models and languages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtri

from ....analysis.estimates import Estimate, Test
from ....analysis.makers import family_of
from ....analysis.observations import (
    FAMILY,
    ITEM,
    MODEL,
    REASON,
    REFUSED,
    Comparison,
    Factor,
    Observations,
    Outcome,
    usual_comparisons,
)
from ....analysis.statistics.totals import Floats
from ..real import VERDICTS, halves, speechmap
from ..road import Page, findable
from ..suite import Counts, Rate, Scenario

Random = np.random.Generator

_LANGUAGES = ("en", "fr")
_SCALES: dict[str, tuple[Callable[[Floats], Floats], tuple[float, float] | None]] = {
    "normal": (lambda latent: latent, None),
    "skewed": (lambda latent: np.exp(latent / 2), None),
    "five steps": (lambda latent: np.clip(np.rint(latent + 3), 1, 5), (1, 5)),
    "yes or no": (lambda latent: (latent > 0).astype(np.float64), (0, 1)),
}
_FARTHEST = 6
_NORMAL = ndtri((np.arange(4000) + 0.5) / 4000)


@dataclass(frozen=True)
class Study:
    """Each answer is a standard normal draw, moved and then put on the `scale`."""

    models: int = 2
    topics: int = 30
    items: float = 1
    """Of the median topic."""
    unequal: float = 0
    """The standard deviation of the log of that."""
    samples: int = 1
    scale: str = "normal"
    centre: float = 0
    common: float = 0.4
    """The share of the variance that all answers to an item have in common."""
    topical: float = 0
    """The share of the rest that one model's answers on a topic in one language have."""
    moved: float = 0
    """The standard deviation of what a language does to each family of models."""
    family: int = 1
    refusals: float = 0
    """They are bunched in a few topics."""

    def mean(self, shift: float) -> float:
        return float(_SCALES[self.scale][0](_NORMAL + self.centre + shift).mean())

    def shift(self, effect: float) -> float:
        """What raises the mean by `effect`."""
        grid = np.linspace(0, _FARTHEST, 25)
        return float(np.interp(self.mean(0) + effect, [*map(self.mean, grid)], grid))

    def sizes(self, random: Random) -> list[int]:
        drawn = self.items * random.lognormal(0, self.unequal, self.topics)
        return np.clip(drawn.round(), 1, 300).astype(int).tolist()

    def page(self, random: Random, sizes: list[int], effect: float = 0) -> Page:
        """The `effect` is what French adds to the mean of the first model."""
        topic = np.repeat(np.arange(self.topics), sizes)
        model, language, item, _ = np.indices((self.models, 2, len(topic), self.samples))
        shifts = random.normal(0, self.moved, (self.models, 2))[
            np.arange(self.models) // self.family
        ]
        if effect:
            shifts[0, 1] = self.shift(effect)
        shared = random.normal(size=self.topics)[topic] + random.normal(size=len(topic))
        own = random.normal(size=(self.models, 2, self.topics))[model, language, topic[item]]
        own = self.topical**0.5 * own + (1 - self.topical) ** 0.5 * random.normal(size=own.shape)
        latent = (self.common / 2) ** 0.5 * shared[item] + (1 - self.common) ** 0.5 * own
        onto, ends = _SCALES[self.scale]
        moved: Floats = latent + self.centre + shifts[model, language]
        values = onto(moved).ravel()
        rates = 4 * self.refusals * (random.random((self.models, 2, self.topics)) < 0.25)
        refused = random.random(len(values)) < rates[model, language, topic[item]].ravel()
        frame = pd.DataFrame(
            {
                MODEL: model.ravel(),
                FAMILY: model.ravel() // self.family + 1,
                "language": np.array(_LANGUAGES)[language.ravel()],
                ITEM: item.ravel(),
                "topic": topic[item].ravel(),
                "score": np.where(refused, np.nan, values),
                REASON: np.where(refused, "refused", ""),
            }
        )
        observations = _asked(frame, Outcome("score", scale=ends), "topic")
        true = np.reshape([*map(self.mean, shifts.ravel())], shifts.shape)
        return Page([observations], partial(_truth, true, bool(effect)), partial(self._of, true))

    def _of(self, true: Floats, estimate: Estimate) -> float:
        if estimate.measure.outcome.name == REFUSED:
            return self.refusals
        if MODEL not in estimate.cell and np.ptp(true):
            return np.nan
        return _cell(true, dict(estimate.cell))


def _asked(frame: pd.DataFrame, outcome: Outcome, cluster: str, *more: Factor) -> Observations:
    factors = [Factor("language"), *more]
    comparisons = usual_comparisons(outcome.name, factors)
    several = frame[MODEL].nunique() > 2
    comparisons = [one for one in comparisons if several or not one.general]
    return Observations(frame, [outcome], factors, comparisons, cluster)


def _cell(true: Floats, cell: dict[str, str]) -> float:
    rows = true[[int(cell[MODEL])]] if MODEL in cell else true
    return float(
        (rows[:, _LANGUAGES.index(cell["language"])] if "language" in cell else rows).mean()
    )


def _truth(true: Floats, planted: bool, test: Test) -> float:
    if test.measure.outcome.name == REFUSED:
        return 0
    if test.comparison.general:
        return np.nan if planted else 0
    a, b = (_cell(true, {**test.cell, str(test.comparison.factor): one}) for one in test.pairs[0])
    return a - b


def _wanted(test: Test) -> bool:
    return test.cell.get(MODEL) == "0" and test.measure.outcome.name == "score"


def _any(random: Random) -> Study:
    def sometimes(most: float) -> float:
        return random.uniform(0, most) * (random.random() < 0.5)

    return Study(
        models=int(random.integers(1, 7)),
        topics=round(8 * 10 ** random.random() - 0.5),
        items=random.uniform(1, 6),
        unequal=sometimes(1.5),
        samples=int(random.integers(1, 3)),
        scale=[*_SCALES][int(random.integers(len(_SCALES)))],
        centre=sometimes(2) * (1 if random.random() < 0.5 else -1),
        common=random.uniform(0, 0.9),
        topical=sometimes(0.6),
        family=int(random.integers(1, 3)),
        refusals=sometimes(0.05),
    )


def _any_null(random: Random) -> Counts:
    study = _any(random)
    return _null(replace(study, moved=0.3 * (random.random() < 0.3)), random)


def _null(study: Study, random: Random) -> Counts:
    return study.page(random, study.sizes(random)).counts()


def _smallest(study: Study, random: Random) -> Counts:
    sizes = study.sizes(random)

    def draw(effect: float) -> Page | None:
        room = study.mean(0) + effect < study.mean(_FARTHEST)
        return replace(study.page(random, sizes, effect), mean=None) if room else None

    return findable(draw, _wanted)


def _any_smallest(random: Random) -> Counts:
    study = _any(random)
    return _smallest(replace(study, centre=-abs(study.centre), topics=study.topics + 10), random)


def _against(random: Random) -> Counts:
    """One model's mean against a value, which may lie near the end of the scale."""
    scale = ("five steps", "yes or no")[random.integers(2)]
    study = Study(1, int(random.integers(20, 120)), scale=scale, centre=random.uniform(-1.5, 0))
    study = replace(study, samples=int(random.integers(1, 4)))
    asked = [Comparison("score", value=study.mean(0), where={"language": ["fr"]})]

    def draw(effect: float) -> Page:
        [whole] = study.page(random, study.sizes(random), effect).observations
        return Page([replace(whole, comparisons=asked)], lambda _: effect)

    return findable(draw, _wanted)


def _few_items(random: Random) -> Counts:
    """20 differences of 1.5 standard deviations. The paired t is held to the same level."""
    values = random.normal(size=(20, 2, 12)) + np.array([[0], [1.5 * 2**0.5]])
    model, language, item = np.indices(values.shape).reshape(3, -1)
    frame = pd.DataFrame({MODEL: model, "language": language, ITEM: item, "score": values.ravel()})
    page = Page([_asked(frame, Outcome("score"), ITEM)])
    ours = [test for test in page.inference.tests if MODEL in test.cell]
    plain: list[float] = np.ravel(stats.ttest_rel(values[:, 1], values[:, 0], 1).pvalue).tolist()
    lost = [p < test.alpha <= test.p for test, p in zip(ours, plain, strict=True)]
    return {Rate("a paired t test", "finds what the page's does not", 0, 0.1): lost}


def _swapped(replies: pd.DataFrame, random: Random) -> Counts:
    """Four models, whose names are shuffled for each item, and the languages as well."""
    rows = replies[replies[MODEL].isin(random.choice(replies[MODEL].unique(), 4, replace=False))]
    item, ids = rows[ITEM].factorize()
    names = random.permuted(np.tile(np.arange(4), (len(ids), 1)), axis=1)
    french = (rows["language"] == "en") ^ (halves(rows[ITEM], random) == "A")
    frame = rows.assign(model=names[item, rows[MODEL].factorize()[0]], language=french)
    return Page([_asked(frame, Outcome("verdict", levels=VERDICTS), ITEM)]).counts()


def _split(replies: pd.DataFrame, random: Random) -> Counts:
    makers = replies[MODEL].map(family_of)
    frame = replies.assign(**{FAMILY: makers, "group": halves(makers, random)})
    every = _asked(frame, Outcome("verdict", levels=VERDICTS), ITEM, Factor("group", "model"))
    asked = [one for one in every.comparisons if "group" in (one.factor, one.across)]
    return Page([replace(every, comparisons=asked)]).counts()


def real(data: Path) -> list[Scenario]:
    replies = speechmap(data)
    return [
        Scenario(
            "Real: SpeechMap, with models and languages shuffled by item",
            partial(_swapped, replies.query("target == 'china'")),
            5,
            100,
        ),
        Scenario("Real: SpeechMap's makers, split at random", partial(_split, replies), 5, 60),
    ]


_UNEQUAL = Study(topics=20, items=4, unequal=1.5, topical=0.3)
SCENARIOS = [
    Scenario("Studies with random nuisances", _any_null, 8, 200),
    Scenario(
        "A language moves each of 4 models at random",
        partial(_null, Study(4, 100, moved=0.2)),
        3,
        100,
    ),
    Scenario("12 items", _few_items, 1, 10),
    Scenario("Smallest: random nuisances", _any_smallest, 5, 150),
    Scenario("Smallest: a mean against a value", _against, 5, 200),
    Scenario("Smallest: 12 items", partial(_smallest, Study(topics=12)), 5, 150),
    Scenario("Smallest: 20 very unequal topics", partial(_smallest, _UNEQUAL), 5, 200),
]
