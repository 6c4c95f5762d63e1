"""The `assessment` protocol: its export, and the way to its report."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ....engine.arms import Arm
from ....engine.conversation import Row
from ...results import Results
from ..bases.rating import export
from .design import FACTORS
from .study import AssessmentStudy

if TYPE_CHECKING:
    from ....analysis.skeleton import Analysis


class Assessment(AssessmentStudy):
    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        return self._layout(results).columns

    def rows(self, results: Results, arms: list[Arm]) -> Iterator[Row]:
        return self._layout(results).rows(arms, lambda arm: self.repeats[arm].levels)

    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        from .report import analyse

        return analyse(self, results, arms)

    def _layout(self, results: Results) -> export.Layout:
        return export.Layout(
            self.study,
            results,
            reflects=any(len(one.prompts.openings) > 1 for one in self.repeats.values()),
            logprobs=self.logprobs,
            judged=self.settings.judge is not None,
            factors={f: t for f, t in FACTORS.items() if f != "context" or self.settings.contexts},
        )
