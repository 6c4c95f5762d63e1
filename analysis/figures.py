"""The figures that every page has: each main outcome by model, and what each finding compares."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from .estimates import Estimate, Inference
from .findings import Finding
from .measures import Measure
from .observations import LOSSES, MODEL, Factor, Outcome
from .report import Report, answers, listed, plots
from .sentences import named, subject


class Figures:
    def __init__(self, report: Report, inference: Inference) -> None:
        self._report, self._inference = report, inference
        self._wanted: dict[str, tuple[Measure, Sequence[Factor], list[tuple[str, ...]]]] = {}
        self._own = {
            t.comparison.outcome
            for t in inference.tests
            if t.comparison.figure and t.observations.described
        }
        """The outcomes that their method draws itself."""

    def of(self, finding: Finding) -> str:
        """The name of the figure that shows a finding, or else of the table of tests."""
        test = finding.tests[0]
        comparison, measure = test.comparison, test.measure
        if comparison.figure:
            return comparison.figure
        factors = [test.observations.factor(n) for n in (comparison.factor, comparison.across) if n]
        if set(test.cell) - {MODEL} or any(factor.sets is not None for factor in factors):
            return "tests"
        crossed = [f for f in factors if f.name != MODEL and f.of != "model"]
        if finding.kind != "difference" or not crossed:
            has_own = measure.outcome.main and measure.outcome.name not in self._own
            return figure_name(measure.outcome) if has_own else "tests"
        level = measure.outcome.names.get(measure.level, measure.level)
        name = figure_name(measure.outcome, level, "by", *(f.name for f in crossed))
        pairs = [pair for f, pair in zip(factors, test.pairs, strict=True) if f in crossed]
        series = self._wanted.setdefault(name, (measure, crossed, []))[2]
        series += [one for one in product(*(pair[::-1] for pair in pairs)) if one not in series]
        return name

    def draw(self) -> None:
        for name, (measure, factors, series) in self._wanted.items():
            names = [factor.name for factor in factors]
            cells = self._inference.cells(measure.outcome.name, MODEL, *names)
            own = {
                ", ".join(map(named, factors, levels)): [
                    one
                    for one in cells
                    if one.measure is measure and tuple(one.cell[n] for n in names) == levels
                ]
                for levels in series
            }
            by_model(self._report, name, measure, own, by=listed(["model", *names]))
        outcomes: dict[str, dict[str, list[Estimate]]] = {}
        for one in self._inference.estimates:
            outcome = one.measure.outcome
            if outcome.main and outcome.name not in self._own and list(one.cell) == [MODEL]:
                level = outcome.names.get(one.measure.level, one.measure.level)
                outcomes.setdefault(outcome.name, {}).setdefault(level, []).append(one)
        for levels in outcomes.values():
            first = next(iter(levels.values()))[0].measure
            if len(first.outcome.levels) == 2:
                levels.popitem()
            by_model(
                self._report,
                figure_name(first.outcome),
                first,
                levels,
                stacked=len(first.outcome.levels) > 2,
            )


def by_model(
    report: Report,
    name: str,
    measure: Measure,
    series: dict[str, list[Estimate]],
    *,
    stacked: bool = False,
    by: str = "model",
    note: str = "",
) -> None:
    """A line for each model, with a point for each series, or with their shares stacked."""
    models = list(dict.fromkeys(one.cell[MODEL] for own in series.values() for one in own))
    lost = any(one.estimate for own in series.values() for one in own)
    if not models or (measure.outcome.name in LOSSES and not lost):
        return
    place = {model: at for at, model in enumerate(models)}
    values = np.full((len(series), len(models), 3), np.nan)
    for own, estimates in zip(values, series.values(), strict=True):
        for one in estimates:
            own[place[one.cell[MODEL]]] = one.estimate, one.low, one.high
    moves = len(series) > 1 and not stacked
    order = plots.kept(values[0, :, 0] - (values[1, :, 0] if moves else 0))
    lines, values = [models[at] for at in order], values[:, order]
    what = subject(measure, level=not stacked)
    what = what[0].upper() + what[1:]
    caption = f"{what}, by {by}{'' if stacked else ', with 95% intervals'}.{note}"
    if len(lines) < len(models):
        caption += (
            f" It shows the {len(lines)} most extreme of {len(models):,} models. The table of "
            "estimates has them all."
        )
    size = plots.size(len(lines), len(series), stacked=stacked)
    with report.figure(name, caption, size, answers=answers()) as figure:
        if stacked:
            plots.stacked(figure, lines, dict(zip(series, values[:, :, 0], strict=True)), what)
        else:
            drawn = dict(zip(series, values, strict=True))
            plots.points(figure, lines, drawn, what, measure.percent)


def figure_name(outcome: Outcome, *more: str) -> str:
    return (
        re.sub(r"\W+", "_", " ".join([outcome.stem or outcome.name, *more])).strip("_").lower()
        or "outcome"
    )
