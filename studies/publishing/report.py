"""From a store to its report, by the same road for every protocol."""

from dataclasses import replace
from pathlib import Path

from ...analysis.observations import FAMILY, MODEL, DesignError, Observations
from ...analysis.skeleton import Analysis, write_page
from ...engine.arms import Arm
from ..errors import InputError
from ..makers import family_of
from ..protocol import Protocol
from ..results import Results
from ..studyfile import StudyFile
from .feed import evidence


def analysis_of(protocol: Protocol, results: Results, arms: list[Arm]) -> Analysis | None:
    """What the protocol makes of one wave, with each model's family."""
    try:
        analysis = protocol.analyse(results, arms)
    except DesignError as error:
        raise InputError(str(error), protocol.study.path) from None
    if analysis is None:
        return None
    related = [_with_families(one, protocol.study) for one in analysis.observations]
    return replace(analysis, observations=related)


def write_report(protocol: Protocol, results: Results, out: Path) -> None:
    arms = protocol.arms(results)
    if (analysis := analysis_of(protocol, results, arms)) is None:
        protocol.report(results, arms, out)
        return
    of_arm = analysis.of_arm
    behind = evidence(
        protocol,
        results,
        arms,
        of_arm=(lambda arm: of_arm(arm.model, arm.variant)) if of_arm else None,
        of_item=analysis.of_item,
        extra=analysis.extra,
    )
    write_page(out, analysis, behind)


def _with_families(observations: Observations, study: StudyFile) -> Observations:
    frame = observations.frame
    if FAMILY in frame:
        return observations
    families = {name: family_of(name, study.models.get(name)) for name in frame[MODEL].unique()}
    return replace(observations, frame=frame.assign(**{FAMILY: frame[MODEL].map(families)}))
