"""What a calibration is: a simulated study with a known truth, repeated, and the rates it gives."""

import pkgutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import reports


class Rate(NamedTuple):
    """What is counted of one statistic, and the range in which its share must lie."""

    statistic: str
    kind: str
    least: float
    most: float


Counts = Mapping[Rate, ArrayLike]
"""For each rate, the booleans that one study gives."""
FALSE_PAGES = Rate("pages", "false differences", 0, 0.08)
FINDABLE = Rate("the stated smallest effect", "found when planted", 0.7, 0.9)


def coverage(statistic: str, least: float = 0.92, most: float = 0.98) -> Rate:
    """Of a 95% interval. `most` may be 1 where a test of power shows that it is not too wide."""
    return Rate(statistic, "coverage", least, most)


def false_positives(statistic: str, most: float = 0.08) -> Rate:
    return Rate(statistic, "false positives", 0, most)


def power(statistic: str, least: float) -> Rate:
    return Rate(statistic, "power", least, 1)


def covers(low: ArrayLike, high: ArrayLike, truth: ArrayLike) -> NDArray[np.bool_]:
    """Whether each interval holds its truth. It does not count if either is NaN."""
    low, high, truth = np.broadcast_arrays(*(np.asarray(a, float) for a in (low, high, truth)))
    return ((low <= truth + 1e-12) & (truth <= high + 1e-12))[~np.isnan(low + truth)]


def rejects(p: ArrayLike) -> NDArray[np.bool_]:
    """Whether each p value is under 0.05. A test that is not made (NaN) does not count."""
    p = np.asarray(p, float)
    return p[~np.isnan(p)] < 0.05


@dataclass(frozen=True)
class Scenario:
    design: str
    """The simulated study and its nuisances, as the table of results words them."""
    trial: Callable[[np.random.Generator], Counts]
    """Simulates one study, analyses it with the report's own code, and gives booleans."""
    quick: int
    full: int
    """How many studies CI and the benchmark simulate."""


class Result(NamedTuple):
    rate: Rate
    share: float
    error: float
    """The standard error of the share. Results within one study are not independent."""
    cases: int

    def holds(self, errors: float = 0) -> bool:
        """Whether the share is in its range, give or take so many standard errors."""
        slack = errors * self.error
        return self.rate.least - slack <= self.share <= self.rate.most + slack


def scenarios(*names: str, data: Path | None = None) -> Iterator[tuple[str, Scenario]]:
    """The scenarios of these reports, or of all, each with its report's name."""
    for name in names or report_names():
        module = import_module(f"{reports.__name__}.{name}")
        real: list[Scenario] = module.real(data) if data and hasattr(module, "real") else []
        for scenario in (*module.SCENARIOS, *real):
            yield name, scenario


def report_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(reports.__path__)]


def simulate(scenario: Scenario, studies: int) -> list[Result]:
    """The seeds depend on the scenario alone, so adding another changes no result."""
    counts: dict[Rate, list[tuple[int, int]]] = {}
    for study in range(studies):
        rng = np.random.default_rng([zlib.crc32(scenario.design.encode()), study])
        for rate, hits in scenario.trial(rng).items():
            counts.setdefault(rate, []).append((int(np.count_nonzero(hits)), np.size(hits)))
    results = [_result(rate, *np.array(found).T) for rate, found in counts.items()]
    return [result for result in results if result.cases]


def _result(rate: Rate, hits: NDArray[np.int64], cases: NDArray[np.int64]) -> Result:
    if not (total := int(cases.sum())):
        return Result(rate, np.nan, np.nan, 0)
    share = float(hits.sum() / total)
    clustered = float(np.linalg.norm(hits - share * cases)) / total
    # A few studies may all agree, which would make any deviation look certain.
    nearest = min(max(share, rate.least), rate.most)
    return Result(rate, share, max(clustered, (nearest * (1 - nearest) / total) ** 0.5), total)
