"""What `prompts` and a protocol in Python share: a design, and columns of the user's choosing."""

from typing import TYPE_CHECKING

from ....engine.arms import Arm
from ...results import Results
from .columns import OwnColumns

if TYPE_CHECKING:
    from ....analysis.skeleton import Analysis


class FreeForm(OwnColumns):
    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        from ...labelling.checks import checked
        from .collected import collect
        from .experiment import analyse

        return analyse(self, collect(self, results, arms), checked(self, results, arms))
