"""A survey's test of a lead, and its test of signal."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....analysis.survey import tables
from ....analysis.survey.compared import observations
from ....analysis.survey.poll import Poll
from ....analysis.survey.questions import Groups, Questions
from ....analysis.survey.signal import NO_SIGNAL
from ..road import Page
from ..suite import (
    FALSE_PAGES,
    Counts,
    Rate,
    Scenario,
    false_positives,
    power,
)

_OPTIONS, _GROUPS, _SURVEYS = 4, 3, 10
_ORDERS = ("as_is", "keys_reversed", "labels_reversed", "both_reversed")


def _questions(count: int) -> Questions:
    names, positions = [str(at) for at in range(count)], np.tile(np.arange(4.0), (count, 1))
    return Questions(names, names, [list("abcd")] * count, positions, np.ones(count, bool))


def _alike(rng: np.random.Generator) -> Counts:
    """Groups equally close to every model: polls, parties or twins, perhaps in batteries."""
    size, each = int(rng.choice([8, 20, 40])), int(rng.choice([1, 5]))
    common = rng.dirichlet(np.ones(_OPTIONS), size)
    drawn = rng.gamma(0.05 + rng.choice([1, 8]) * common, size=(4 + _GROUPS, size, _OPTIONS))
    drawn = (drawn / drawn.sum(axis=2, keepdims=True)).repeat(each, axis=1)
    groups = np.eye(_OPTIONS)[drawn[4:].argmax(axis=2)] if rng.random() < 0.5 else drawn[4:]
    if rng.random() < 0.5:
        groups = np.where(rng.random((size, 1)).repeat(each, axis=0) < 0.8, groups[0], groups)
    runs = pd.DataFrame({"model": list("aabbccdd"), "condition": "base", "order": "as_is"})
    runs["instruction"] = [0, 1] * 4
    answers = drawn[:4].repeat(2, axis=0)
    poll = Poll(
        _questions(size * each),
        Groups(list("xyz"), groups),
        runs,
        answers,
        np.ones(answers.shape[:2]),
        clusters=[str(at // each) for at in range(size * each)],
    )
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
    Scenario("4 models equally close to 3 groups", _alike, 10, 300),
    Scenario("10 questions, 16 prompts, 4 samples", partial(_signal, 10, 16), 25, 500),
    Scenario("5 questions, 4 prompts, 4 samples", partial(_signal, 5, 4), 25, 500),
]
