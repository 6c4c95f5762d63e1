"""Whether two measures put the same models in the same order. A family of models is the unit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations, permutations
from math import lgamma, log
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy.special import ndtri

from ..estimates import Given, Inference, Test, correct
from ..makers import family_of
from ..measures import Measure
from ..observations import ITEM, MODEL, Comparison, Factor, Observations, Outcome
from ..statistics.estimator import Scale
from ..statistics.inference import benjamini_hochberg
from ..statistics.totals import Floats, Indices

NO_SIGNAL = "no signal"
LEAST_FOR_TAU, LEAST_FOR_INTERVAL = 3, 5
_PERMUTED_UP_TO = 7
_DIGITS = 9
_TAUS = np.linspace(-1, 1, 2001)
_PLAIN_POLES = ("lower", "higher")


class Pair(NamedTuple):
    study: str
    measure: str
    other_study: str
    other_measure: str
    models: int
    families: int
    tau: float
    low: float
    high: float
    p: float
    pairs: int
    settled: int
    settled_alike: int


def rank_agreement(results: pd.DataFrame) -> pd.DataFrame:
    """As `studies.notebooks.rank_agreement`, of results that are known to be sound."""
    return table_of(pairs_of(results))


def table_of(pairs: Sequence[Pair]) -> pd.DataFrame:
    table = pd.DataFrame(list(pairs), columns=list(Pair._fields))
    table.insert(Pair._fields.index("p") + 1, "q", benjamini_hochberg(table["p"]))
    return table


def pairs_of(results: pd.DataFrame) -> list[Pair]:
    """Each two measures of different studies."""
    numbers = ["value", "low", "high"]
    results = results.reindex(columns=["study", "measure", MODEL, *numbers, "flag", "family"])
    model, names = results[MODEL].factorize()
    given = results["family"].astype(object).replace("", None).groupby(model).first().fillna("")
    kin = [family_of(str(name), str(its)) for name, its in zip(names, given, strict=True)]
    family = pd.Series([one or f"\0{at}" for at, one in enumerate(kin)]).factorize()[0]

    values = results[numbers].to_numpy(float, copy=True)
    values[results["flag"].astype(str).str.contains(NO_SIGNAL, na=False).to_numpy()] = np.nan
    measure, keys = pd.MultiIndex.from_frame(results[["study", "measure"]]).factorize()
    table = np.full((len(keys), len(names), 3), np.nan)
    table[measure, model] = values
    return list(_pairs(list(keys), table, family))


def _pairs(keys: Sequence[tuple[str, str]], table: Floats, family: Indices) -> Iterator[Pair]:
    for (a, ours), (b, theirs) in combinations(zip(keys, table, strict=True), 2):
        if a[0] != b[0]:
            both = ~np.isnan(ours[:, 0] + theirs[:, 0])
            x, y, unit = ours[both].T, theirs[both].T, np.unique_inverse(family[both])[1]
            settled = _order(x[1], x[2]) * _order(y[1], y[2])
            counts = len(settled), int(np.count_nonzero(settled)), int((settled > 0).sum())
            sizes = np.bincount(unit)
            found = kendall(*(np.bincount(unit, one[0]) / sizes for one in (x, y)))
            yield Pair(*a, *b, len(unit), len(sizes), *found, *counts)


def _signs(low: Floats, high: Floats) -> Floats:
    """[models, models]: 1 where the first lies wholly above the second, and -1 where below."""
    above = np.greater.outer(low, high + 10.0**-_DIGITS).astype(float)
    return above - above.T


def _order(low: Floats, high: Floats) -> Floats:
    return _signs(low, high)[np.triu_indices(len(low), 1)]


def kendall(x: Floats, y: Floats) -> tuple[float, float, float, float]:
    """Tau-b, the ends of its 95% interval, and its two-sided permutation p value."""
    n, x, y = len(x), x.round(_DIGITS), y.round(_DIGITS)
    if n < LEAST_FOR_TAU or not (np.ptp(x) and np.ptp(y)):
        return np.nan, np.nan, np.nan, np.nan
    tau, p = map(float, scipy.stats.kendalltau(x, y))
    tau = round(tau, 12)
    if n <= _PERMUTED_UP_TO:  # With ties scipy approximates, which so few values do not allow.
        orders, (first, second) = _orders(n), np.triu_indices(n, 1)
        sums = np.abs(_signs(y, y)[orders[:, first], orders[:, second]] @ _order(x, x))
        p = float((sums >= sums[0]).mean())
    if n < LEAST_FOR_INTERVAL:
        return tau, np.nan, np.nan, p
    kept = _TAUS[np.abs(tau - _TAUS) <= 1.96 * _error(_TAUS, n) + 1e-6]
    return tau, min(float(kept.min()), tau), max(float(kept.max()), tau), p


@cache
def _orders(n: int) -> Indices:
    """The first is the order as it is."""
    return np.array(list(permutations(range(n))))


def _error(taus: Floats, n: int) -> Floats:
    """The exact standard error for ranks that stem from a bivariate normal. Resampling so few
    models would give no width at all to a perfect agreement."""
    shared = 1 / 9 - (2 / np.pi * np.arcsin(np.sin(np.pi * taus / 2) / 2)) ** 2
    return np.sqrt(np.maximum(2 * (1 - taus**2 + 2 * (n - 2) * shared) / (n * (n - 1)), 0))


def _smallest(n: int, alpha: float) -> float:
    """The tau that passes at `alpha` four times in five."""
    if log(2) - lgamma(n + 1) >= log(alpha):  # Not even the same order would pass.
        return np.inf
    passing = min(-ndtri(alpha / 2) * float(_error(np.zeros(1), n)[0]), 1 - 2 / (n * (n - 1)))
    return float(_TAUS[_TAUS - ndtri(0.8) * _error(_TAUS, n) >= passing].min())


def tested(pairs: Sequence[Pair], results: pd.DataFrame, share: float = 1) -> Inference:
    """The pairs as tests of one question. `results` has each measure's `lower` and `higher`."""
    ends = results.drop_duplicates(["study", "measure"])[["study", "measure", "lower", "higher"]]
    poles = {(study, name): (low, high) for study, name, low, high in ends.to_numpy().tolist()}
    outcome = Outcome("tau", "the order of the models", scale=(-1, 1))
    measure = Measure(outcome, "", np.zeros(0), Scale(-1, 1, 0), bounded=True)
    claim = "two methods {a}, {b}"
    asked = Comparison(
        outcome.name,
        "measure",
        (),
        these_models=True,
        claims=(claim, claim),
        subject="between two measures of different studies",
        note="A tau of 1 is exactly that order, and 0 is no relation.",
        kind="agreement",
        amount="with a Kendall's tau of",
    )
    empty = Observations(pd.DataFrame(columns=[MODEL, ITEM, "measure", "tau"]), [outcome])
    tests: list[Test] = []
    for one in pairs:
        a, b = f"{one.study}: {one.measure}", f"{one.other_study}: {one.other_measure}"
        ours, theirs = poles[one.study, one.measure], poles[one.other_study, one.other_measure]
        opposite = one.tau < 0 and ours == theirs == _PLAIN_POLES
        how = "put the models in opposite orders" if opposite else "agree on the models' order"
        words = {
            a: f"{how}: where the {one.measure} in “{one.study}” was {ours[1]}",
            b: f"the {one.other_measure} in “{one.other_study}” was {theirs[one.tau > 0]}",
        }
        noun = "maker" if one.families < one.models else "model"
        why = f"a test needs {LEAST_FOR_TAU} {noun}s whose results differ in both"
        tests.append(
            Test(
                replace(
                    empty, factors=[Factor("measure", names={} if np.isnan(one.tau) else words)]
                ),
                *(asked, measure, dict[str, str](), [(a, b)], (np.nan, np.nan)),
                *(one.tau, one.low, one.high, one.p, Given(one.low, one.high, one.p)),
                bounds=(one.tau, one.tau),
                n=one.models,
                clusters={noun: one.families},
                why=why if np.isnan(one.tau) else "",
                middle=False,
            )
        )
    correct(tests, [1] * len(tests), share)
    for test, one in zip(tests, pairs, strict=True):
        test.smallest = np.nan if test.why else _smallest(one.families, test.alpha)
    return Inference([empty], [], tests, [])
