"""A study's way from observations to findings, without the drawing, held against its truth."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...analysis.estimates import Estimate, Inference, Test
from ...analysis.findings import choose
from ...analysis.observations import Observations
from ...analysis.skeleton import Analysis
from .suite import FALSE_PAGES, FINDABLE, Counts, Rate, coverage, covers


@dataclass(frozen=True)
class Page:
    """A truth of NaN is unknown, and nothing is counted against it."""

    observations: Sequence[Observations]
    """Those of the method's `Analysis`."""
    truth: Callable[[Test], float] = lambda _: 0
    """What a test estimates. By default nothing differs."""
    mean: Callable[[Estimate], float] | None = None
    """What a cell's mean estimates."""

    @cached_property
    def inference(self) -> Inference:
        return Analysis("", self.observations).infer(cells=self.mean is not None)

    @cached_property
    def stated(self) -> list[Test]:
        """What the findings say, and the further tests that the page says hold."""
        findings = choose(self.inference).findings
        said = [test for one in findings if one.kind == "difference" for test in one.tests]
        return list(dict.fromkeys([*said, *(test for test in self.inference.tests if test.holds)]))

    @property
    def false(self) -> bool:
        """Whether it states a difference that is not there, or that goes the other way."""
        return any(self.truth(test) * np.sign(test.estimate) <= 1e-12 for test in self.stated)

    def counts(self) -> Counts:
        """Whether the page is false, and for each outcome whether its intervals cover."""
        rows: dict[str, list[tuple[float, float, float]]] = {}
        for test in self.inference.tests:
            name = f"differences in {test.measure.outcome.name}"
            rows.setdefault(name, []).append((test.low, test.high, self.truth(test)))
        if mean := self.mean:
            for one in self.inference.estimates:
                name = f"means of {one.measure.outcome.name}"
                rows.setdefault(name, []).append((one.low, one.high, mean(one)))
        covered = {coverage(name, most=1): covers(*np.transpose(own)) for name, own in rows.items()}
        return {FALSE_PAGES: [self.false], **covered}

    def finds(self, wanted: Callable[[Test], bool]) -> list[bool]:
        """For each wanted test, whether the page states it."""
        stated = set(self.stated)
        return [test in stated for test in self.inference.tests if wanted(test)]


def findable(draw: Callable[[float], Page | None], wanted: Callable[[Test], bool]) -> Counts:
    """`draw(0)` says what the wanted test would find four times in five. Does `draw` of that?

    Each draw has new answers from the same design. The second page has something to find, and is
    false if it states anything else. It is None if the scale has no room for the effect.
    """
    if (empty := draw(0)) is None:
        return {}
    sizes = [test.smallest for test in empty.inference.tests if wanted(test)]
    size = float(np.median(sizes)) if sizes else np.nan
    if not np.isfinite(size) or (planted := draw(size)) is None:
        return empty.counts()
    beside: Rate = FALSE_PAGES._replace(statistic="pages with something else to find")
    return {**empty.counts(), FINDABLE: planted.finds(wanted), beside: [planted.false]}
