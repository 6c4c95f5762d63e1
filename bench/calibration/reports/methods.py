"""The rank agreement between methods."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....analysis.estimates import Test
from ....analysis.methods.agreement import kendall, pairs_of, tested
from ....analysis.statistics.totals import Floats, Indices
from ..suite import (
    FALSE_PAGES,
    FINDABLE,
    Rate,
    Scenario,
    coverage,
    covers,
    false_positives,
    rejects,
)


def _ranks(models: int, rng: np.random.Generator) -> Mapping[Rate, ArrayLike]:
    """Agreement of any strength, both of the kind that the interval assumes and of another."""
    truth = rng.uniform(0, 0.9)
    rho = np.sin(np.pi * truth / 2)
    x, noise = rng.normal(size=(2, models))
    normal = kendall(x, np.exp(rho * x + (1 - rho**2) ** 0.5 * noise))
    # Clayton's copula: the methods agree on the models at one end far more than at the other.
    theta = 2 * truth / (1 - truth)
    lopsided = kendall(
        *-np.log1p(rng.exponential(size=(2, models)) / rng.gamma(1 / theta, size=models))
    )
    most = 0.98 if models > 8 else 1
    return {
        coverage("tau", most=most): covers(normal[1], normal[2], truth),
        coverage("tau, with lopsided agreement", most=most): covers(*lopsided[1:3], truth),
        false_positives("`p` of tau"): rejects(kendall(x, noise.round())[3]),
    }


def _tests(values: Floats, family: Indices) -> Sequence[Test]:
    """A study for each row of `values`."""
    about = {"measure": "m", "model": range(len(family)), "family": family}
    results = pd.concat(
        pd.DataFrame({"study": str(at), "value": own, **about}) for at, own in enumerate(values)
    )
    return tested(pairs_of(results), results.assign(lower="", higher="")).tests


def _families(rng: np.random.Generator) -> Mapping[Rate, ArrayLike]:
    """Unrelated measures, on each of which the models of a family resemble each other."""
    sizes, alike = rng.geometric(0.35, rng.integers(5, 15)), rng.uniform(0.5, 0.95)
    family = np.repeat(np.arange(len(sizes)), sizes)
    shared, own = rng.normal(size=(3, len(sizes)))[:, family], rng.normal(size=(3, len(family)))
    tests = _tests(alike**0.5 * shared + (1 - alike) ** 0.5 * own, family)
    low, high = np.transpose([(test.low, test.high) for test in tests])
    false = [any(test.holds for test in tests)]
    return {FALSE_PAGES: false, coverage("tau", most=1): covers(low, high, 0)}


def _findable(rng: np.random.Generator) -> Mapping[Rate, ArrayLike]:
    models = np.arange(rng.integers(8, 31))
    x, noise, other = rng.normal(size=(3, len(models)))
    rho = np.sin(np.pi * _tests(np.array([x, noise, other]), models)[0].smallest / 2)
    planted = np.array([x, rho * x + (1 - rho**2) ** 0.5 * noise, other])
    return {FINDABLE: [_tests(planted, models)[0].holds]}


SCENARIOS = [
    *(Scenario(f"{n} models", partial(_ranks, n), 30, 10_000 // n) for n in (5, 8, 16)),
    Scenario("5 to 14 families of unequal size", _families, 20, 1000),
    Scenario("8 to 30 models, with the stated agreement planted", _findable, 10, 500),
]
