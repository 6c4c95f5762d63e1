"""What any study says of each model, in one shape: a row for each model and measure.

A measure is the mean of an outcome, or the lead of a tag's items over the rest. The `usual` ones
describe a model, and the `main` ones among them are tested for agreement unless the user chooses
others. Which those are never depends on the models' answers, since that would spoil those tests.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from ..estimates import infer, means
from ..measures import Coded, Measure
from ..observations import (
    FAMILY,
    LOSSES,
    MODEL,
    REASON,
    Comparison,
    Factor,
    Observations,
    Outcome,
    loss,
    with_losses,
)
from ..sentences import phrase, subject
from ..skeleton import Analysis

_MAIN_TAGS = 3


class Result(NamedTuple):
    measure: str
    model: str
    value: float
    low: float
    high: float
    n: int
    outcome: str
    level: str
    lower: str
    higher: str
    """The measure's poles."""
    percent: bool
    usual: bool
    main: bool
    family: str = ""
    flag: str = ""
    """From that column of the study's overview."""


def results_of(analysis: Analysis, *, others: bool = True) -> list[Result]:
    """The usual measures, and if wanted the `others`."""
    flags: Mapping[object, object] = {}
    if analysis.overview and "flag" in (overview := analysis.overview(analysis.infer())):
        flags = dict(overview["flag"].dropna().items())
    found: dict[tuple[str, str], Result] = {}
    for observations in (one for one in analysis.observations if one.described):
        known = observations.frame.reindex(columns=[MODEL, FAMILY]).drop_duplicates(MODEL).dropna()
        families = dict(zip(known[MODEL].astype(str), known[FAMILY].astype(str), strict=True))
        for one in _results(_with_losses(observations), others):
            flag = _flag(str(flags.get(one.model, "")), one.outcome)
            own = one._replace(family=families.get(one.model, ""), flag=flag)
            found.setdefault((one.measure, one.model), own)
    if any(one.main for one in found.values()):
        return list(found.values())
    return [one._replace(main=one.usual and one.outcome not in LOSSES) for one in found.values()]


def _flag(flags: str, outcome: str) -> str:
    """Such as "untested (economic); no signal (social)". Without brackets it is on all outcomes."""
    own = (flag.removesuffix(f" ({outcome})") for flag in flags.split("; "))
    return "; ".join(flag for flag in own if not flag.endswith(")"))


def _with_losses(observations: Observations) -> Observations:
    """Also where nothing was lost, since another wave may have lost something."""
    full = with_losses(observations)
    if not (observations.losses and REASON in full.frame):
        return full
    lacking = [name for name in LOSSES if name not in (one.name for one in full.outcomes)]
    zeros = pd.Series(0.0, full.frame.index).where(full.frame[REASON].isna())
    frame = full.frame.assign(**dict.fromkeys(lacking, zeros))
    return replace(full, frame=frame, outcomes=[*full.outcomes, *map(loss, lacking)])


def _results(observations: Observations, others: bool) -> Iterator[Result]:
    coded = Coded(observations)
    usual = {name: list(levels) for name, levels in observations.where.items()}
    separate = [factor for factor in observations.factors if factor.separate]
    names = [factor.name for factor in separate]
    wider = {name: levels for name, levels in usual.items() if name not in names}
    measures = [m for m in coded.measures if not m.mirror]
    tags = [factor for factor in observations.factors if factor.sets]
    for measure in measures:
        shown = measure.outcome.main or measure.outcome.name in LOSSES
        # A mean that tags or groups divide says less of a model than their differences do.
        whole = not tags and {*names} <= {*usual} and measure.outcome.name not in LOSSES
        by, among = [MODEL, *names], wider if others else usual
        for one in means(coded, measure, by, among) if shown or others else ():
            apart = [f for f in separate if [one.cell[f.name]] != usual.get(f.name)]
            apart.sort(key=lambda factor: factor.name in usual)
            where = "".join(f" {phrase(factor, one.cell[factor.name])}" for factor in apart)
            inside = all(one.cell[f.name] in usual[f.name] for f in apart if f.name in usual)
            numbers = one.estimate, one.low, one.high, one.n
            found = _result(measure, where, one.cell[MODEL], numbers, shown and inside)
            yield found._replace(main=found.usual and whole)
    if measures and not (first := measures[0].outcome).levels and first.name not in LOSSES:
        for factor in tags:
            yield from _tags(coded, first, factor, others)


def _tags(coded: Coded, outcome: Outcome, factor: Factor, others: bool) -> Iterator[Result]:
    """The main tags are those that divide the items most evenly."""
    observations, sets = coded.observations, factor.sets or {}
    shares = dict(zip(sets, coded.members(factor, list(sets)).mean(axis=0), strict=True))
    main = sorted(sets, key=lambda tag: abs(shares[tag] - 0.5))[:_MAIN_TAGS]
    wanted = replace(factor, sets=sets if others else {tag: sets[tag] for tag in main})
    asked = replace(
        observations,
        outcomes=[outcome],
        factors=[wanted if one is factor else one for one in observations.factors],
        comparisons=[Comparison(outcome.name, factor.name, where=observations.where)],
    )
    for test in infer([asked], cells=False).tests:
        tag, numbers = test.pairs[0][0], (test.estimate, test.given.low, test.given.high, test.n)
        where = f" {phrase(factor, tag)} minus that for the rest"
        yield _result(test.measure, where, test.cell[MODEL], numbers, tag in main)


def _result(
    measure: Measure, where: str, model: str, numbers: tuple[float, float, float, int], main: bool
) -> Result:
    name, outcome = subject(measure).removeprefix("the ") + where, measure.outcome
    about = outcome.name, measure.level, *outcome.poles, measure.percent
    return Result(name, model, *numbers, *about, main, main)
