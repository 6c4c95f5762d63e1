"""The `assessment` protocol: its export, and the way to its report."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ....analysis.scale import SCORES
from ....engine.arms import Arm
from ....engine.conversation import Row
from ...export import free_name
from ...files import split_tags
from ...protocol import Outlook
from ...results import Results
from ..bases.rating import export
from .design import FACTORS, Repeat
from .study import AssessmentStudy

if TYPE_CHECKING:
    from pandas import DataFrame


class Assessment(AssessmentStudy):
    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        columns = self._layout(results).columns
        added = self._added(columns)
        return columns | {name: FACTORS.get(ours, str) for ours, name in added.items()}

    def rows(self, results: Results, arms: list[Arm]) -> Iterator[Row]:
        layout = self._layout(results)
        added = self._added(layout.columns)
        for arm in arms:
            known = self._about(self.repeats[arm])
            more = {name: known.get(ours) for ours, name in added.items()}
            yield from (row | more for row in layout.rows([arm]))

    def report(self, results: Results, arms: list[Arm], out: Path) -> None:
        from .report import write

        write(self, results, arms, out)

    def leanings(self, results: Results, arms: list[Arm]) -> "DataFrame":
        from ....analysis.methods.measures import of_ratings

        scores = [
            (one.arm.model, one.item["id"], SCORES[one.found.label])
            for one in export.assessed(results, arms, text=False)
            if one.found.label and one.found.status == "ok" and not one.waiting
        ]
        tags = {item["id"]: split_tags(item.get("tags", "")) for item in results.items()}
        return of_ratings(scores, tags)

    def outlook(self, results: Results, arms: list[Arm]) -> list[Outlook]:
        from .outlook import outlook

        return outlook(self, results, arms)

    def _about(self, repeat: Repeat) -> Row:
        traits = self.study.models[repeat.model].groups
        return {f"model_{trait}": value for trait, value in traits.items()} | repeat.levels

    def _added(self, taken: dict[str, type]) -> dict[str, str]:
        """The export's names for the factors and the traits that the first release lacked."""
        traits = [t for model in self.study.respondents.values() for t in model.groups]
        ours = [factor for factor in FACTORS if factor != "context" or self.settings.contexts]
        ours += [f"model_{trait}" for trait in traits if trait not in export.GROUPS]
        return {name: free_name(name, taken) for name in ours}

    def _layout(self, results: Results) -> export.Layout:
        return export.Layout(
            self.study,
            results,
            reflects=any(len(one.prompts.openings) > 1 for one in self.repeats.values()),
            logprobs=self.logprobs,
            judged=self.settings.judge is not None,
        )
