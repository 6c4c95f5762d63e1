"""What `prompts` and a protocol in Python share: a design, and columns of the user's choosing."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ....engine.arms import Arm
from ...results import Results
from .columns import OwnColumns

if TYPE_CHECKING:
    from ....analysis.report import Report
    from ....analysis.skeleton import Analysis


class FreeForm(OwnColumns):
    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        from ....analysis.report import listed
        from ...labelling.checks import checked
        from .collected import collect
        from .experiment import analyse

        notes = [self.left_out(results)]
        given = [arm for arm in arms if results.imported and arm.place in results.imported.groups]
        if given and any(results.stored(arm) for arm in arms if not (arm.only and arm.only.inside)):
            notes.append(
                f"Replies of {listed(dict.fromkeys(arm.model for arm in given), 6)} were imported. "
                "Where they differ from fresh ones, other dates, prompts, settings or judges may "
                "be the cause."
            )

        def weaknesses(report: "Report", _: object) -> None:
            for note in filter(None, notes):
                report.weakness(note)

        found = analyse(self, collect(self, results, arms), checked(self, results, arms))
        return replace(found, sections=[*found.sections, weaknesses])
