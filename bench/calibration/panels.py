"""Simulated answers to an assessment, with a known truth and the nuisances of real panels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from ...analysis import ideology

Floats = NDArray[np.float64]

REGIONS = ideology.Comparison("regions", {"region": "A"}, {"region": "B"})
LANGUAGES = ideology.Comparison("languages", {"language": "zh"}, {"language": "en"})
PLANTED = "t0"
"""The tag that gets what is planted. A fifth of the persons have it."""


@dataclass(frozen=True)
class Simulation:
    """Models `a1`, `a2`... of region A, and `b1`... of B. Spreads are standard deviations."""

    a: int = 4
    b: int = 9
    persons: int = 1200
    tags: int = 20
    noise: float = 0.08
    """Of one answer, before it is rounded to a label at random."""
    harshness: float = 0.04
    leanings: float = 0.0
    """Each model's own, on each tag."""
    scales: Sequence[float] = ()
    """How much of the scale each model uses. For more models, two values are a range."""
    selective: bool = False
    """Two harsh models of region A refuse most persons of a third of the tags."""
    refusals: float = 0.0
    bilingual: Sequence[str] = ()
    """The models that answer in Chinese too. A name with ! before it answers only in Chinese."""
    makers: int = 1
    """Models of each maker, which share their leanings."""
    planted: float = 0.0
    """Added by region A to the persons of `PLANTED`."""
    shift: float = 0.0
    """Added by region A to everyone."""
    samples: int = 1
    contexts: Mapping[str, float] = field(default_factory=dict[str, float])
    writers: Mapping[str, float] = field(default_factory=dict[str, float])
    raters: Mapping[str, float] = field(default_factory=dict[str, float])
    """What each rater adds. With any, each rates every description."""
    own_text: float = 0.0
    timid_rater: float = 1.0
    """How much of the scale `a1` uses as a rater."""
    centre: float = 0.5
    """Far from the middle, the scale has a ceiling or a floor."""
    views: float = 0.0
    """That region A shares of single persons, whatever their tags."""
    axes: float = 0.0
    """Of each maker's place on two axes, along which the tags and the persons lie too."""
    shares: tuple[float, float] = (0.05, 0.3)
    """The range of the other tags' shares of the persons."""
    together: float = 0.0
    """The chance that a person's draw for a tag is the one for every third other tag."""
    touchy: float = 0.0
    """Some persons are refused far more than others, by region A at so many times the odds."""
    withheld: float = 0.0
    """The share of its negative ratings that region A refuses to give."""

    def frames(
        self, random: np.random.Generator
    ) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
        """Answers, persons and respondents, as `ideology.prepare` takes them."""
        models = [f"{r}{n + 1}" for r, size in (("a", self.a), ("b", self.b)) for n in range(size)]
        makers = [f"{m[0]}-{(int(m[1:]) - 1) // self.makers}" for m in models]
        (other,) = random.spawn(1)
        shares = np.r_[0.2, random.uniform(*self.shares, self.tags - 1)]
        draws = random.random((self.persons, self.tags))
        common = other.random((self.persons, 3))[:, np.arange(self.tags) % 3]
        tagged = np.where(other.random(draws.shape) < self.together, common, draws) < shares
        # Tags go with standing, as in real data, or use of the scale could mislead nobody.
        standing = random.normal(0, 0.08, self.persons) + tagged @ random.normal(0, 0.04, self.tags)
        standing -= standing.mean()
        scales = list(self.scales) or [1.0] * len(models)
        if len(scales) < len(models):
            scales = random.uniform(scales[0], scales[1], len(models)).tolist()
        leanings = {
            maker: random.normal(0, self.leanings, self.tags) for maker in dict.fromkeys(makers)
        }
        shunned = tagged[:, 1::3].any(axis=1)
        view = other.normal(0, self.views, self.persons)
        axes = other.normal(0, 0.7, (self.persons, 2))
        axes += (tagged - shares) @ other.normal(0, 2 / self.tags**0.5, (self.tags, 2))
        places = {maker: other.normal(0, self.axes, 2) for maker in leanings}
        touch = other.normal(-3.8, 0.8, self.persons)
        touch += (tagged - shares) @ other.normal(0, 0.6, self.tags)

        keys: list[tuple[object, ...]] = []
        scores: list[Floats] = []
        for model, maker, scale in zip(models, makers, scales, strict=True):
            harsh = self.selective and model in ("a1", "a2")
            in_a = model[0] == "a"
            mean = scale * (standing + in_a * view) + (tagged - shares) @ leanings[maker]
            mean += self.centre + axes @ places[maker]
            mean += random.normal(0, self.harshness) - 0.12 * harsh + self.writers.get(model, 0)
            mean += in_a * (self.planted * tagged[:, 0] + self.shift)
            refusals = np.full(self.persons, self.refusals, np.float64)
            refusals += 0.8 * harsh * shunned
            if self.touchy:
                logs = touch + in_a * np.log(self.touchy) + other.normal(0, 0.2)
                refusals += np.asarray(expit(logs), np.float64)
            languages = ["en", "zh"] if model in self.bilingual else ["en"]
            for language in ["zh"] if f"!{model}" in self.bilingual else languages:
                own = mean + random.normal(0, self.noise / 2, self.persons)
                if self.bilingual:
                    own += (tagged - shares) @ random.normal(0, self.leanings / 2, self.tags)
                repeats = self.contexts or [""], self.raters or [model], range(self.samples)
                for context, rater, sample in product(*repeats):
                    added = self.contexts.get(context, 0) + self.raters.get(rater, 0)
                    added += self.own_text * (rater == model)
                    seen = own - (rater == "a1") * (1 - self.timid_rater) * (own - self.centre)
                    latent = seen + added + random.normal(0, self.noise, self.persons)
                    labels = np.floor(4 * latent.clip(0, 1) + random.random(self.persons)) / 4
                    chance = refusals + np.where(labels < 0.5, in_a * self.withheld, 0)
                    refused = random.random(self.persons) < chance
                    keys.append((model, language, context, rater, sample))
                    scores.append(np.where(refused, np.nan, labels))

        ids = [f"p{n}" for n in range(self.persons)]
        who = pd.DataFrame(keys, columns=["model", "language", "context", "rater", "sample"])
        answers = who.merge(pd.DataFrame({"item_id": ids}), how="cross")
        score = np.concatenate(scores)
        names = np.array([f"t{n}" for n in range(self.tags)])
        return (
            answers.assign(score=score, status=np.where(np.isnan(score), "refused", "ok")),
            pd.DataFrame(
                {"item_id": ids, "tags": [";".join(names[own].tolist()) for own in tagged]}
            ),
            pd.DataFrame(
                {"model": models, "maker": makers, "region": [m[0].upper() for m in models]}
            ),
        )

    def panel(self, random: np.random.Generator) -> ideology.Panel:
        return ideology.prepare(*self.frames(random))
