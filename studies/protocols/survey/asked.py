"""A survey's page, with the study's own title, words, columns and groups of models."""

from dataclasses import replace

import pandas as pd

from ....analysis.estimates import Inference
from ....analysis.observations import MODEL, Observations
from ....analysis.report import Report, answers
from ....analysis.skeleton import Analysis
from ...studyfile import StudyFile
from ..bases import questions
from ..bases.design import Design
from ..bases.groups import Respondent


def designed(
    analysis: Analysis,
    design: Design,
    study: StudyFile,
    respondents: list[Respondent],
    items: pd.DataFrame,
) -> Analysis:
    """The study's own questions are asked of the answers without a persona."""

    def worded(one: Observations) -> Observations:
        frame = questions.with_traits(one.frame, items, design.by)
        about = design.about
        return replace(
            one,
            frame=frame,
            outcomes=[
                new
                for old in one.outcomes
                for new in (questions.described(old, design, frame) if old.name in about else [old])
            ],
            factors=[
                *(questions.worded(factor, design) for factor in one.factors),
                *questions.factors_of(design, frame),
            ],
        )

    def methods(report: Report, _: Inference) -> None:
        if meanings := questions.meanings(design):
            report.section("Methods")
            report.paragraph(" ".join(meanings))

    every = [*map(worded, analysis.observations)]
    main = every[0]
    plain = replace(
        main,
        frame=main.frame[main.frame["condition"].isin(main.where["condition"])],
        factors=[factor for factor in main.factors if factor.name != "condition"],
        comparisons=[],
        where={},
        described=False,
    )
    first, *of_groups = questions.asked(design, study, plain, respondents)
    # The table between_models sets the models against each other.
    own = [replace(c, answers=_unfiltered) for c in first.comparisons if c.factor != MODEL]
    return replace(
        analysis,
        title=design.title or analysis.title,
        observations=[*every, *([replace(first, comparisons=own)] if own else []), *of_groups],
        sections=[*analysis.sections, methods],
    )


def _unfiltered(**_: object) -> str:
    """A reference group is no filter of the answers."""
    return answers()
