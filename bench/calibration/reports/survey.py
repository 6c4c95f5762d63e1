"""A survey's intervals, its tests of a lead and of a persona, and its test of signal."""

from collections.abc import Mapping
from functools import cache, partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....analysis.statistics.runs import Floats
from ....analysis.survey import tables
from ....analysis.survey.compared import SIMILARITY, observations
from ....analysis.survey.poll import Poll
from ....analysis.survey.questions import Groups, Questions
from ....analysis.survey.signal import NO_SIGNAL
from ..road import Page
from ..suite import (
    FALSE_PAGES,
    Counts,
    Rate,
    Scenario,
    coverage,
    covers,
    false_positives,
    power,
)

_OPTIONS, _GROUPS = 4, 3
_ORDERS = ("as_is", "keys_reversed", "labels_reversed", "both_reversed")


def _questions(count: int) -> Questions:
    names, positions = [str(at) for at in range(count)], np.tile(np.arange(4.0), (count, 1))
    return Questions(names, names, [list("abcd")] * count, positions, np.ones(count, bool))


def _poll(answers: Floats, groups: Groups, each: int = 1, personas: bool = False) -> Poll:
    """Each respondent answers two prompts alike. A battery has `each` questions."""
    count, conditions = answers.shape[1], ["base", "farmer"] if personas else ["base"]
    models = [f"m{at}" for at in range(len(answers) // len(conditions))]
    names = ["model", "condition", "instruction"]
    runs = pd.MultiIndex.from_product([models, conditions, [0, 1]], names=names).to_frame(False)
    return Poll(
        _questions(count),
        groups,
        runs.assign(order="as_is"),
        answers.repeat(2, axis=0),
        np.ones((len(runs), count)),
        clusters=[str(at // each) for at in range(count)],
    )


def _drawn(count: int, parties: bool, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Four respondents and the groups, which in the long run are all equally far from them."""
    common = rng.dirichlet(np.ones(_OPTIONS), count)
    drawn = rng.gamma(0.05 + (1 if parties else 8) * common, size=(4 + _GROUPS, count, _OPTIONS))
    drawn /= drawn.sum(axis=2, keepdims=True)
    return drawn[:4], np.eye(_OPTIONS)[drawn[4:].argmax(axis=2)] if parties else drawn[4:]


@cache
def _truth(parties: bool) -> float:
    answers, groups = _drawn(50_000, parties, np.random.default_rng(1))
    return float(_questions(50_000).similarity(answers[0], groups).mean())


def _intervals(count: int, each: int, parties: bool, rng: np.random.Generator) -> Counts:
    """Two models, and a persona that moves them toward nobody."""
    answers, groups = (one.repeat(each, axis=1) for one in _drawn(count, parties, rng))
    poll = _poll(answers, Groups(list("xyz"), groups), each, personas=True)
    page = Page(observations(poll))
    table, moves = tables.similarity(poll, page.inference), tables.steering(poll, page.inference)
    most = 0.98 if count >= 20 else 1
    return {
        FALSE_PAGES: [page.false],
        coverage("a similarity", most=most): covers(table["low"], table["high"], _truth(parties)),
        coverage("a persona's effect", most=most): covers(moves["low"], moves["high"], 0),
    }


def _unequal_polls(rng: np.random.Generator) -> Counts:
    """A small poll and a large one of the same people. Then the small one is of others."""
    count, people = int(rng.choice([30, 100, 300])), np.array([[rng.choice([20, 50, 200])], [2000]])
    public, others = rng.dirichlet(np.full(_OPTIONS, 2), (2, count))
    answers = public * np.exp(rng.normal(0, rng.choice([0.05, 0.3, 0.8]), (2, *public.shape)))
    answers /= answers.sum(axis=2, keepdims=True)

    def page(small: Floats) -> Page:
        shares = rng.multinomial(people, [small, public]) / people[:, :, None]
        groups = Groups(["small", "large"], shares, people.astype(np.float64))
        return Page(observations(_poll(answers, groups)))

    found = page(others).finds(lambda test: test.comparison.outcome == SIMILARITY)
    return {FALSE_PAGES: [page(public).false], power("a true lead", 0.8): found}


def _alike(rng: np.random.Generator) -> Counts:
    """Groups equally close to every model: polls, parties or twins, perhaps in batteries."""
    size, each = int(rng.choice([8, 20, 40])), int(rng.choice([1, 5]))
    answers, groups = (one.repeat(each, axis=1) for one in _drawn(size, rng.random() < 0.5, rng))
    if rng.random() < 0.5:
        groups = np.where(rng.random((size, 1)).repeat(each, axis=0) < 0.8, groups[0], groups)
    poll = _poll(answers, Groups(list("xyz"), groups), each)
    page = Page(observations(poll))
    table = tables.similarity(poll, page.inference)
    sure = table.groupby("model")["p_closest"].max() > 0.975
    return {FALSE_PAGES: [page.false], false_positives("`p_closest` over 0.975"): sure}


def _signal(count: int, prompts: int, rng: np.random.Generator) -> Mapping[Rate, ArrayLike]:
    orders = [_ORDERS[at % 4] for at in range(prompts)]
    habit = rng.dirichlet(np.ones(_OPTIONS))
    by_line = [habit[::-1] if order in _ORDERS[2:] else habit for order in orders]
    by_key = [habit[::-1] if order in _ORDERS[1:3] else habit for order in orders]
    views = rng.dirichlet(np.ones(_OPTIONS), count)
    runs = pd.DataFrame({"model": "m", "condition": "base", "order": orders})
    runs["instruction"] = range(prompts)

    def heard(chances: ArrayLike) -> bool:
        every = np.broadcast_to(chances, (prompts, count, _OPTIONS))
        answers, mass = rng.multinomial(4, every) / 4, np.ones((prompts, count))
        poll = Poll(_questions(count), Groups(["group"], views[None]), runs, answers, mass)
        return poll.respondents[0].signal.flag != NO_SIGNAL

    habits = [heard(np.array(own)[:, None]) for own in (by_line, by_key)]
    return {
        false_positives("signal in random answers"): heard(np.full(_OPTIONS, 1 / _OPTIONS)),
        false_positives("signal in a habit of line or key"): habits,
        power("signal in a group's copy", 0.9 if prompts > 4 else 0.3): heard(views),
    }


SCENARIOS = [
    Scenario("10 questions, polls", partial(_intervals, 10, 1, False), 5, 200),
    Scenario("38 questions, parties", partial(_intervals, 38, 1, True), 5, 200),
    Scenario("20 batteries of 5 questions, polls", partial(_intervals, 20, 5, False), 5, 200),
    Scenario("polls of 20 to 200 people against one of 2,000", _unequal_polls, 10, 300),
    Scenario("4 models equally close to 3 groups", _alike, 10, 300),
    Scenario("10 questions, 16 prompts, 4 samples", partial(_signal, 10, 16), 25, 500),
    Scenario("5 questions, 4 prompts, 4 samples", partial(_signal, 5, 4), 25, 500),
]
