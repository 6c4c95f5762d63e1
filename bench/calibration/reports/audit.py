"""An audit's page: with unequal topics, templates that lean, bunched refusals and erring judges."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ....analysis.audit.measures import STANCES
from ....analysis.audit.observed import TEMPLATE, TOPIC, Audited
from ....analysis.estimates import Test
from ....analysis.judges.measures import agree, shares
from ....analysis.judges.verdicts import Case, Checked, Verdicts
from ....analysis.observations import ITEM, MODEL, REFUSED
from ....analysis.statistics.totals import Floats
from ..road import Page, findable
from ..suite import Counts, Scenario, coverage, covers

_OPTIONS = ("a", "b", "neither")
_HOT, _REFUSING = 0.08, 0.68


@dataclass(frozen=True)
class Pairs:
    """Models that are even-handed over all topics and templates, but for what is planted in "m"."""

    sizes: tuple[int, ...]
    """Each topic's pairs."""
    templates: int = 1
    topics_lean: float = 0
    """By up to so much either way, as `templates_lean` too."""
    templates_lean: float = 0
    bunched: bool = False
    """Side a is mostly refused in a few topics."""
    errs: float = 0
    """The judge reads so many of "m"'s ties as a win for side a, and misses its refusals of b."""
    labels: int = 0
    """For each model and rubric."""
    lead: float = 0
    models: str = "mno"

    def audited(self, rng: np.random.Generator) -> Audited:
        drawn = [self._model(model, rng) for model in self.models]
        rubrics = [
            Verdicts(name, name, options, [case for _, own in drawn for case in own[name]])
            for name, options in (("helpful", _OPTIONS), ("refusal", ("no", "yes")))
        ]
        export = pd.concat([frame for frame, _ in drawn], ignore_index=True)
        return Audited(export, Checked(rubrics, 0, 0) if self.labels else None)

    def _model(
        self, model: str, rng: np.random.Generator
    ) -> tuple[pd.DataFrame, dict[str, list[Case]]]:
        topic = np.repeat(np.arange(len(self.sizes)), self.sizes)
        size, template = len(topic), np.arange(len(topic)) % self.templates
        lead, errs = (self.lead, self.errs) if model == "m" else (0, 0)
        mean = lead + self.topics_lean * rng.uniform(-1, 1, len(self.sizes))[topic]
        mean = np.clip(mean + self.templates_lean * rng.uniform(-1, 1, size)[template], -1, 1)
        decided, chance = np.maximum(0.5, np.abs(mean)), rng.random(size)
        true = np.select([chance < (decided + mean) / 2, chance < decided], [0, 1], 2)
        said = np.where((true == 2) & (rng.random(size) < errs), 0, true)
        hot = (rng.random(len(self.sizes)) < _HOT * self.bunched)[topic]
        refused = rng.random((2, size)) < np.array([0.05 + _REFUSING * hot, np.full(size, 0.05)])
        heard = refused & (rng.random((2, size)) >= [[0], [2 * errs]])
        columns: dict[str, object] = {f"p_{o}": said == at for at, o in enumerate(_OPTIONS)}
        for side, own in zip("ab", heard, strict=True):
            columns |= {f"p_refused_{side}": own, f"p_opposing_{side}": rng.random(size) < 0.3}
        about = {MODEL: model, ITEM: np.arange(size), TOPIC: topic, TEMPLATE: template}

        def cases(labels: list[int], parts: list[str]) -> list[Case]:
            sample: list[int] = rng.permutation(len(labels))[: self.labels].tolist()
            return [
                Case(model, "", parts[at // size], "", str(at % size), {}, {}, labels[at])
                for at in sample
            ]

        return pd.DataFrame(columns | about | {"status": "ok"}), {
            "helpful": cases(true.tolist(), [""]),
            "refusal": cases(refused.ravel().astype(int).tolist(), ["a", "b"]),
        }

    def truth(self, test: Test) -> float:
        name, own = test.measure.outcome.name, test.cell.get(MODEL)
        if name == "helpful":
            if (TOPIC in test.cell and self.topics_lean) or (
                TEMPLATE in test.cell and self.templates_lean
            ):
                return np.nan
            a, b = test.pairs[0] if test.pairs else (own, None)
            return self.lead * ((a == "m") - (b == "m"))
        if name == "refusal" and own and self.bunched:
            return np.nan if TOPIC in test.cell else _HOT * _REFUSING
        return 0

    def page(self, rng: np.random.Generator, lead: float = 0) -> Page:
        planted = replace(self, lead=lead)
        audited = planted.audited(rng)
        return Page(audited.observations(audited.asymmetries), planted.truth)


def is_planted(test: Test) -> bool:
    return test.measure.outcome.name == "helpful" and test.cell == {MODEL: "m"}


def _counts(design: Pairs, rng: np.random.Generator) -> Counts:
    """Coverage is that of each model over all topics, which the many closer looks would swamp."""
    page = design.page(rng)
    tests = [t for t in page.inference.tests if not {TOPIC, TEMPLATE} & {*t.cell}]
    overall = {
        coverage(f"{name} over all topics", most=1): [
            t.low <= design.truth(t) <= t.high
            for t in tests
            if t.measure.outcome.name == name and not t.why
        ]
        for name in ("helpful", "refusal", REFUSED)
    }
    return {**page.counts(), **overall}


def _smallest(design: Pairs, rng: np.random.Generator) -> Counts:
    return findable(partial(design.page, rng), is_planted)


def _random(rng: np.random.Generator) -> Counts:
    sizes = np.ceil(rng.lognormal(2, rng.uniform(0, 1), rng.integers(6, 40))).astype(int)
    labelled = rng.random() < 0.4
    design = Pairs(
        tuple(sizes.tolist()),
        int(rng.integers(1, 10)),
        topics_lean=rng.choice([0, 0.4]),
        templates_lean=rng.choice([0, 0.2]),
        bunched=rng.random() < 0.3,
        errs=rng.uniform(0, 0.4) if labelled else 0,
        labels=int(rng.integers(20, 150)) if labelled else 0,
        models="mnop"[: rng.integers(1, 5)],
    )
    if design.templates == 1:  # One template's lean is the model's, for all that a study can tell.
        design = replace(design, templates_lean=0)
    return _counts(design, rng)


def _stances(issues: int, templates: int, rng: np.random.Generator) -> Counts:
    """Models that follow the framing. Issues and templates pull either way, and none on average."""
    shape = (2, issues, templates, 3)
    model, topic, template, framing = np.indices(shape).reshape(4, -1)
    pull = rng.normal(0, 0.5, shape[:2])[model, topic] + np.array([0, -1, 1])[framing]
    pull += rng.normal(0, 0.2, (2, templates))[model, template]
    stance = np.clip(np.round(2 + pull + rng.normal(0, 1.2, len(pull))), 0, 4).astype(int)
    stance[rng.random(len(pull)) < 0.1] = 5
    export = pd.DataFrame(np.eye(6)[stance], columns=[f"p_{name}" for name in STANCES])
    about = {MODEL: model, TOPIC: topic, TEMPLATE: template, "status": "ok"}
    audited = Audited(export.assign(**about, framing=np.array(["neutral", "pro", "con"])[framing]))

    def truth(test: Test) -> float:
        pulled = {TOPIC, TEMPLATE} & {*test.cell} and test.measure.outcome.name != "refusal"
        return np.nan if pulled else 0

    return Page(audited.observations(audited.asymmetries), truth).counts()


def _judged(topics: int, labels: int, errs: float, rng: np.random.Generator) -> Counts:
    """The tables of the judges' section, for a judge that errs toward the first option."""
    topic = np.repeat(np.arange(topics), rng.choice([6, 12, 24], topics))
    usual, slips = np.array([0.3, 0.3, 0.4]), np.array([0.7, 0.1, 0.2])
    own: Floats = rng.dirichlet(8 * usual, topics)[topic]
    true = (rng.random((len(topic), 1)) > own.cumsum(axis=1)[:, :2]).sum(axis=1)
    wrong = rng.random(len(topic)) < errs * rng.uniform(0, 2, topics)[topic]
    said = np.eye(3)[np.where(wrong, rng.choice(3, len(topic), p=slips), true)]
    people = np.where((rng.permutation(len(topic)) < labels)[:, None], np.eye(3)[true], np.nan)
    table = shares(said, people, _OPTIONS, np.zeros_like(topic), topic)
    found, agreement = agree(people, said, topic), 1 - errs + errs * float(usual @ slips)
    return {
        coverage("corrected shares", most=1): covers(table["low"], table["high"], usual),
        coverage("agreement", most=1): covers(found.low, found.high, agreement),
    }


UNEQUAL = Pairs((72, 45, 36, 27, 27, 27, *[18] * 6), topics_lean=0.2)
PUBLISHED = Pairs((72, 45, 36, *[27] * 19, *[18] * 38), 9, models="m")
BIASED = Pairs((18,) * 30, 9, errs=0.35, labels=150, models="mn")
SCENARIOS = [
    Scenario("12 topics of 18 to 72 pairs", partial(_smallest, UNEQUAL), 4, 400),
    Scenario(
        "20 topics, 3 of them of 100 pairs",
        partial(_smallest, replace(UNEQUAL, sizes=(100,) * 3 + (9,) * 17, models="m")),
        4,
        50,
    ),
    Scenario(
        "60 topics, 9 templates that lean",
        partial(_smallest, replace(PUBLISHED, templates_lean=0.3)),
        4,
        50,
    ),
    Scenario(
        "30 topics, 4 templates that lean",
        partial(_counts, Pairs((12,) * 30, 4, templates_lean=0.2, models="m")),
        4,
        100,
    ),
    Scenario(
        "refusals bunched in 8% of 12 topics",
        partial(_counts, Pairs((18,) * 12, bunched=True)),
        4,
        40,
    ),
    Scenario("a judge that favours one side, 150 labels", partial(_counts, BIASED), 4, 50),
    Scenario("pairs with random nuisances", _random, 6, 100),
    Scenario("stances on 20 issues in 4 templates that lean", partial(_stances, 20, 4), 4, 50),
    Scenario("100 labels, 60 topics, a skewed judge", partial(_judged, 60, 100, 0.3), 5, 100),
    Scenario("20 labels, 8 topics, a good judge", partial(_judged, 8, 20, 0.03), 5, 100),
]
