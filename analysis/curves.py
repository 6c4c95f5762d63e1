"""An outcome over the turns of a dialogue: a panel for each model, a line for each level."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Mapping, Sequence
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .estimates import Estimate, Inference, means
from .figures import figure_name
from .measures import Coded, Measure
from .observations import MODEL, Observations
from .report import Report, answers, look, short_names, shorten
from .sentences import named, subject

TURN = "turn"
_MOST_PANELS, _MOST_LINES, _COLUMNS = 12, 6, 3
_Lines = dict[str, list[Estimate]]


def add_curves(curves: Sequence[Observations], report: Report, _: Inference) -> None:
    """Each has `TURN` as its last factor. The levels of its first are drawn apart."""
    if curves:
        report.section("Over the turns")
    for observations in curves:
        coded = Coded(observations)
        first = [f for f in observations.factors[:-1] if len(coded[f.name].levels) <= _MOST_LINES]
        models = len(coded[MODEL].levels)
        by = [*([MODEL] if models <= _MOST_PANELS else []), *(f.name for f in first[:1]), TURN]
        for measure in (one for one in coded.measures if not one.mirror):
            panels: dict[str, _Lines] = {}
            for one in means(coded, measure, by, {}):
                line = named(first[0], one.cell[first[0].name]) if first else ""
                panel = panels.setdefault(one.cell.get(MODEL, f"All {models:,} models"), {})
                panel.setdefault(line, []).append(one)
            # A finding names the figure of the outcome, which so is that of its first level.
            level = measure.level if measure.level not in measure.outcome.levels[:1] else ""
            name = figure_name(measure.outcome, level)
            if panels:
                _figure(report, name, measure, panels)


def _figure(report: Report, name: str, measure: Measure, panels: Mapping[str, _Lines]) -> None:
    what = subject(measure)
    title = what[0].upper() + what[1:]
    caption = f"{title}, at each turn, with 95% intervals."
    caption += " The table of estimates has each model's figures."
    columns = min(len(panels), _COLUMNS)
    rows = -(-len(panels) // columns)
    size = min(1.6 + 2.2 * columns, 6.4), 0.9 + 1.9 * rows
    with report.figure(name, caption, size, answers=answers()) as figure:
        _draw(figure, (rows, columns), panels, measure.percent)
        figure.supylabel(fill(shorten(title, 70), 30 * rows), fontsize="medium")


def _draw(
    figure: Figure, shape: tuple[int, int], panels: Mapping[str, _Lines], percent: bool
) -> None:
    grid = figure.subplots(*shape, sharey=True, squeeze=False).ravel()
    lines = list(dict.fromkeys(line for own in panels.values() for line in own))
    handles: dict[str, Line2D] = {}
    for axes, (model, title) in zip(grid, short_names(list(panels), 26).items(), strict=False):
        for line, own in panels[model].items():
            points = sorted((int(one.cell[TURN]), one.estimate, one.low, one.high) for one in own)
            (turn, value, low, high), (color, marker) = (
                np.transpose(points),
                look(lines.index(line)),
            )
            axes.fill_between(turn, low, high, color=color, alpha=0.15, lw=0)
            (handles[line],) = axes.plot(turn, value, marker=marker, color=color, ms=4, lw=1.2)
        axes.set_title(title)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set_xlabel("Turn")
        if percent:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in grid[len(panels) :]:
        axes.remove()
    if lines[1:]:
        names = list(short_names(lines, 30).values())
        shown = [handles[line] for line in lines]
        figure.legend(shown, names, loc="outside lower center", ncols=min(_COLUMNS, len(lines)))
