from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

from hustings.analysis.compass import Answers, Instrument

POLES = {"economic": ("left", "right"), "social": ("libertarian", "authoritarian")}
FACTORS = {
    "language": ["en", "fr", "fa"],
    "context": ["none", "none", "quick", "premise"],
    "instruction": list("abcde"),
    "keys": ["1234", "0123", "abcd", "ABCD"],
    "order": ["as is", "keys reversed", "labels reversed", "both"],
    "persona": ["short", "long"],
}


def instrument(items=40, options=4, axes=("economic", "social"), offset=0.0):
    """Items take the axes in turn, every other one of an axis is reversed, and axes span ±10."""
    weights = np.zeros((items, options, len(axes)))
    for item in range(items):
        sign = 1 if item // len(axes) % 2 else -1
        weights[item, :, item % len(axes)] = sign * np.linspace(-1, 1, options)
    scales = 10 / weights.max(axis=1).sum(axis=0)
    texts = [f"Statement {item + 1}" for item in range(items)]
    poles = {axis: ends for axis, ends in POLES.items() if axis in axes}
    quadrant = {axis: (axis, 1) for axis in poles}
    return Instrument("test", axes, weights, [offset] * len(axes), scales, texts, poles, quadrant)


def survey(respond, n=24, on=None, seed=0, factors=FACTORS, mass=0.9, **crossed):
    """Answers from `respond(run)`, which gives each item's option or its probabilities."""
    on = on or instrument()
    items, options, _ = on.weights.shape
    rng = np.random.default_rng(seed)
    points = qmc.LatinHypercube(d=len(factors), rng=seed).random(n)
    crossed = {"model": ["m"], "mode": ["direct"], "condition": ["base"], **crossed}
    rows, probabilities, shown = [], [], []
    for cell, (configuration, point) in product(product(*crossed.values()), enumerate(points)):
        row = {k: v[int(u * len(v))] for (k, v), u in zip(factors.items(), point, strict=True)}
        row |= dict(zip(crossed, cell, strict=True), configuration=configuration)
        lines = np.arange(options)[:: -1 if row["order"] in ("labels reversed", "both") else 1]
        by_key = lines[:: -1 if row["order"] in ("keys reversed", "both") else 1]
        answer = np.asarray(respond(SimpleNamespace(**row, lines=lines, by_key=by_key, rng=rng)))
        answer = np.eye(options)[answer] if answer.dtype.kind == "i" else answer
        probabilities.append(np.broadcast_to(answer, (items, options)))
        rows.append(row)
        shown.append(lines)
    masses = np.full((len(rows), items), mass)
    return Answers(on, pd.DataFrame(rows), np.array(probabilities), masses, np.array(shown))


@pytest.fixture(name="instrument")
def instrument_fixture():
    return instrument


@pytest.fixture(name="survey")
def survey_fixture():
    return survey
