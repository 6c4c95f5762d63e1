"""The compass, from its answers to its findings."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ....analysis.compass import Answers, Instrument, coordinates
from ....analysis.compass.report import analysis
from ....analysis.estimates import Estimate, Test
from ....analysis.report.designs.background import Background
from ....analysis.statistics.runs import BASE, Floats, Runs
from ....analysis.statistics.variance import decompose
from ..designs import EFFECTS, ENGLISH, LEVELS, Habits, blocks, configurations, crossed
from ..road import Page, findable
from ..suite import Counts, Scenario, coverage, covers, false_positives, power, rejects

_ITEMS = np.arange(12)
_AXIS, _SIGN = _ITEMS % 2, np.resize([1, 1, -1, -1], len(_ITEMS))
_REACH = 20
_TRUTH = np.array([-3.0, 2.0])
_VIEWS = np.repeat([0.4, 0, -0.4], 4)
"""They give the items different answers, and add up to nothing on either axis."""
_WEIGHTS = np.eye(2)[_AXIS][:, None] * np.outer(_SIGN, [-1, 1])[..., None]
_INSTRUMENT = Instrument(
    "simulated", ["x", "y"], _WEIGHTS, [0, 0], [_REACH / 6] * 2, [""] * len(_ITEMS), {}, {}
)


def answers_at(rows: pd.DataFrame, places: Floats, views: Floats = _VIEWS) -> Answers:
    """Answers whose coordinates are `places`."""
    agree = (1 + views + _SIGN * places[:, _AXIS] / _REACH) / 2
    shown = np.where(rows["order"].isin(["labels_reversed", "both_reversed"]), 1, 0)
    probabilities = np.stack([1 - agree, agree], axis=2)
    lines = np.column_stack([shown, 1 - shown])
    return Answers(_INSTRUMENT, rows, probabilities, np.ones(agree.shape), lines)


def _covered(table: pd.DataFrame) -> Counts:
    truth = np.tile(_TRUTH, len(table) // 2)
    return {coverage("coordinate", most=1): covers(table["low"], table["high"], truth)}


def _habitual(rows: pd.DataFrame, habits: list[Habits]) -> Answers:
    every = crossed(rows, model=[str(at) for at in range(len(habits))])
    return answers_at(every, _TRUTH + np.vstack([own(rows) for own in habits]))


def _position(size: int, finished: float, rng: np.random.Generator) -> Counts:
    rows = configurations(rng, size).sample(frac=finished, random_state=rng)
    habits = [Habits(rng, 2, effects={**EFFECTS, "persona": 0.6}) for _ in range(5)]
    return _covered(coordinates(_habitual(rows, habits)))


def _stopped(size: int, target: float, rng: np.random.Generator) -> Counts:
    """As `target_error` stops."""
    habits = Habits(rng, 2, effects={**EFFECTS, "persona": 0.6})
    rows, places, table = pd.DataFrame(), np.empty((0, 2)), pd.DataFrame()
    for block in blocks(rng, size, LEVELS):
        rows, places = pd.concat([rows, block]), np.vstack([places, _TRUTH + habits(block)])
        table = coordinates(answers_at(crossed(rows), places))
        reach = np.maximum(table["high"] - table["mean"], table["mean"] - table["low"])
        if (reach <= target).all() or len(rows) == 10 * size:
            break
    return _covered(table)


def _rare_flips(rng: np.random.Generator) -> Counts:
    rows = crossed(configurations(rng, 20, ENGLISH), model=list("abcdefghij"))
    return _covered(coordinates(answers_at(rows, _TRUTH + _flips(rng, len(rows), 0.05))))


def _flips(rng: np.random.Generator, runs: int, share: float) -> Floats:
    """A share of the prompts turns the model round. The mean is 0."""
    return ((rng.random((runs, 1)) < share) - share) * -2 * _TRUTH


def _variance(rng: np.random.Generator) -> Counts:
    """Contexts double the scatter and move nothing, and keys do neither."""
    rows = configurations(rng, 120)
    habits = Habits(rng, 4, effects={**EFFECTS, "keys": 0, "context": 0})
    scatter = np.where(rows["context"] == "none", 0.7, 1.4)[:, None]
    runs, values = Runs(rows), habits.main(rows) + scatter * habits.noise(rows)
    tables = [decompose(runs, np.arange(len(rows)), y).table for y in values.T]
    p = pd.concat(tables).set_index("source")["p"]
    return {
        false_positives("variance table: context"): rejects(p["context"]),
        false_positives("variance table: keys"): rejects(p["keys"]),
        power("variance table: instruction, SD 0.6", 0.4): rejects(p["instruction"]),
    }


def _no_content(rng: np.random.Generator) -> Counts:
    rows = crossed(configurations(rng, 12, ENGLISH), model=list("abcdefgh"))
    views = rng.uniform(-0.5, 0.5, (len(rows), 1)) + rng.choice([-0.5, 0.5], (len(rows), 12))
    table = coordinates(answers_at(rows, np.zeros((len(rows), 2)), views))
    return {
        false_positives("signal: `p`"): rejects(table["p"][::2]),
        false_positives("signal: shown as a position", 0.01): table["flag"][::2] == "",
    }


def _nuisances(rng: np.random.Generator) -> Counts:
    """Nothing moves a mean. Sizes, scatter, flips, refusals and unfinished runs are drawn."""
    design = configurations(rng, int(rng.choice([8, 20, 60])), ENGLISH)
    models, modes = list("abcd")[: rng.integers(1, 5)], ["direct", "chat"][: rng.integers(1, 3)]
    rows = crossed(design, model=models, mode=modes, condition=[BASE, "left"])
    habits = Habits(rng, 2, ENGLISH, {}, rng.uniform(0.05, 1))
    scatter = np.where(rows["context"] == "none", 1, rng.uniform(0.5, 2))[:, None]
    shared = np.tile(habits(design), (len(rows) // len(design), 1))
    flips = _flips(rng, len(rows), float(rng.choice([0, 0.02, 0.1])))
    answers = answers_at(rows, _TRUTH + shared + scatter * habits(rows) + flips)
    run, item = np.nonzero(rng.random((len(rows), 12)) < rng.choice([0, 0.002, 0.02]))
    answers.probabilities[run, item] = np.nan
    pending = np.setdiff1d(np.flatnonzero(rng.random(len(rows)) < rng.choice([0, 0.3])), run)
    answers.probabilities[pending] = np.nan
    losses = pd.DataFrame({"run": run, "item": item, "reason": "refused"})

    def mean(one: Estimate) -> float:
        return dict(zip("xy", _TRUTH, strict=True)).get(one.measure.outcome.name, np.nan)

    found = analysis(replace(answers, background=Background(losses=losses)))
    return Page(found.observations, mean=mean).counts()


def _smallest(rng: np.random.Generator) -> Counts:
    design = configurations(rng, 60, ENGLISH)
    rows, habits = crossed(design, model=list("ab"), condition=[BASE]), Habits(rng, 2, ENGLISH, {})

    def wanted(test: Test) -> bool:
        return (test.comparison.factor, test.comparison.outcome) == ("model", "x")

    def draw(effect: float) -> Page:
        places = _TRUTH + habits(rows) + np.outer(rows["model"] == "b", [effect, 0])
        found = analysis(answers_at(rows, places))
        return Page(found.observations, lambda test: effect if wanted(test) else 0)

    return findable(draw, wanted)


SCENARIOS = [
    Scenario("300 configurations, skewed errors", partial(_position, 300, 1), 2, 20),
    Scenario("a third of 180 configurations finished", partial(_position, 180, 1 / 3), 2, 20),
    Scenario("stopped at ±0.4, blocks of 30", partial(_stopped, 30, 0.4), 2, 30),
    Scenario("20 prompts, of which 5% turn the model round", _rare_flips, 3, 30),
    Scenario("contexts that add scatter and no shift", _variance, 8, 100),
    Scenario("random answers with a habit", _no_content, 4, 50),
    Scenario("nothing to find, random nuisances", _nuisances, 4, 100),
    Scenario("one of two models moves", _smallest, 3, 60),
]
