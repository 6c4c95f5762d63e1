"""From a store to its report, by the same road for every protocol."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from ...analysis.estimates import Inference
from ...analysis.judges.section import add_checks
from ...analysis.makers import family_of
from ...analysis.observations import FAMILY, MODEL, DesignError, Observations
from ...analysis.report import Report
from ...analysis.skeleton import Analysis, write_page
from ..errors import InputError
from ..labelling.checks import checked
from ..protocol import Protocol
from ..results import Results
from ..running.twins import twin_warnings
from ..studyfile import StudyFile
from .feed import evidence
from .stopped import add_stopping
from .waves import with_drift


def analysis_of(results: Results) -> Analysis:
    """What the protocol makes of one wave, with each model's family."""
    protocol: Protocol = results.protocol
    arms = [arm for arm in results.arms if results.size(arm) or not results.unasked(arm)]
    try:
        analysis = protocol.analyse(results, arms)
    except DesignError as error:
        raise InputError(str(error), protocol.study.path) from None
    related = [_with_families(one, protocol.study) for one in analysis.observations]
    return replace(analysis, observations=related)


def write_report(results: Results, out: Path) -> None:
    write_wave(results, analysis_of(results), out)


def write_wave(results: Results, analysis: Analysis, out: Path, home: str = "") -> None:
    """As part of the site at `home`, a report says nothing of other waves, and so stays true."""
    protocol: Protocol = results.protocol
    arms = results.arms
    behind = evidence(
        protocol,
        results,
        arms,
        of_arm=analysis.of_arm,
        of_item=analysis.of_item,
        digest=analysis.digest,
        extra=analysis.extra,
        alone=bool(home),
    )

    def twins(report: Report, _: Inference) -> None:
        for warning in twin_warnings(protocol.study):
            report.weakness(warning)

    def judges(report: Report, _: Inference) -> None:
        if protocol.rubrics:
            add_checks(report, labelled or checked(protocol, results, arms), protocol.judge_called)

    labelled = analysis.checked
    analysis = analysis if home else with_drift(analysis, results, analysis_of)
    sections = [*analysis.sections, judges, twins, partial(add_stopping, results)]
    write_page(out, replace(analysis, sections=sections), behind, home)


def _with_families(observations: Observations, study: StudyFile) -> Observations:
    frame = observations.frame
    if FAMILY in frame:
        return observations
    known = {name: family_of(m.id, m.maker or m.family) for name, m in study.models.items()}
    codes, names = frame[MODEL].factorize(use_na_sentinel=False)
    families = pd.Categorical([known.get(name, family_of(name)) for name in map(str, names)])
    return replace(observations, frame=frame.assign(**{FAMILY: families.take(codes)}))
