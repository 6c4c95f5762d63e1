"""An assessment as its study file sets it up: settings, design, arms and comparisons."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ....engine.arms import Arm
from ...labelling.judged import Judged
from ...prompting.rating.wording import Wording
from ...results import Results
from ...stopping import Stopping, stops_early
from ...studyfile import StudyFile
from ..bases.groups import Respondent, describe, read_comparisons
from ..bases.rating.protocol import RatingProtocol, respondent_arm
from .design import FACTORS, Design, Settings
from .labelled import DESCRIPTION, RATING, verdicts

if TYPE_CHECKING:
    from ....analysis.ideology import Axes


class AssessmentStudy(RatingProtocol):
    keys = frozenset({"items", "assessment", "prompts", "comparisons", "analysis"})

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self.settings = settings = study.section("assessment", Settings)
        study.check_model(settings.judge, "assessment.judge")
        self.design = Design(study, settings, self.languages)
        self.stopping = Stopping(stops_early(study))
        self.logprobs = settings.rating == "logprobs"
        for model in self.design.raters or study.respondents:
            if self.logprobs and not study.traits(model).logprobs:
                raise study.error(
                    "assessment.rating",
                    f'the model {model!r} gives no logprobs. Use rating = "text", or survey it '
                    "in a study of its own.",
                )
        names = [settings.imported] if isinstance(settings.imported, str) else settings.imported
        self.imported = [study.resolve(name, "assessment.imported") for name in names]
        self.axes = _read_axes(study, settings.axes) if settings.axes else None
        self.sheets = study.files(settings.labels, "assessment.labels")
        self.rubrics = [RATING] * (not self.logprobs) + [DESCRIPTION] * bool(settings.judge)
        self.judge_called = "The reading of the replies"
        reader = study.reader.judged_by(settings.judge)
        self.repeats = {
            respondent_arm(model, one.prompts, reader, self.logprobs, one.variant): one
            for model, language in self.respondents
            for one in self.design.repeats(model, language)
        }
        self.comparisons = read_comparisons(
            study, self.described(), FACTORS, settings.unit, bool(self.imported)
        )

    def described(self) -> list[Respondent]:
        """Each repeat, with its model's traits and its levels."""
        repeats = self.repeats.values()
        own = describe(self.study, [(one.model, one.language) for one in repeats])
        levels = ({factor: str(level) for factor, level in one.levels.items()} for one in repeats)
        return [{**who, **its} for who, its in zip(own, levels, strict=True)]

    def arms(self, results: Results) -> list[Arm]:
        return list(self.repeats)

    def wording_of(self, arm: Arm) -> Wording:
        return self.repeats[arm].prompts

    def judged(self, results: Results, arms: list[Arm]) -> Iterator[Judged]:
        return verdicts(self, results, arms, self.settings.judge)

    def shared_calls(self, arm: Arm) -> int:
        return self.repeats[arm].shared


def _read_axes(study: StudyFile, name: str) -> "Axes":
    from ....analysis.ideology import Axes

    path = study.resolve(name, "assessment.axes")
    try:
        return Axes.load(path)
    except ValueError as error:
        raise study.error("assessment.axes", str(error)) from None
