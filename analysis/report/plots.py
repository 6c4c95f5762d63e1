"""Estimates drawn with a line for each model: points with intervals, or stacked shares."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..statistics.totals import Floats
from .labels import name_rows
from .style import PALETTE, look
from .words import short_names, shorten

MOST_LINES = 60


def kept(order: Floats) -> list[int]:
    """The lines to draw, from the highest value down. Of too many, those at both ends."""
    ranked: list[int] = np.argsort(-np.nan_to_num(order, nan=-np.inf), kind="stable").tolist()
    half = MOST_LINES // 2
    return ranked if len(ranked) <= MOST_LINES else ranked[:half] + ranked[-half:]


def size(lines: int, series: int, *, stacked: bool = False) -> tuple[float, float]:
    pitch = 0.22 if stacked else max(0.2, 0.07 * series + 0.06)
    return 6.4, 0.75 + pitch * lines + (0.2 * -(-series // 3) if series > 1 else 0)


def points(
    figure: Figure, lines: Sequence[str], series: Mapping[str, Floats], label: str, percent: bool
) -> None:
    """Each series is line × (estimate, low, high)."""
    axes = figure.subplots()
    for index, (name, values) in enumerate(series.items()):
        color, marker = look(index)
        at = np.arange(len(lines)) + 0.7 * ((index + 0.5) / len(series) - 0.5)
        axes.hlines(at, values[:, 1], values[:, 2], color=color, lw=1)
        axes.plot(values[:, 0], at, marker, color=color, ms=4, label=name)
    axes.grid(axis="x")
    _frame(figure, axes, lines, list(series), label, percent)


def stacked(
    figure: Figure,
    lines: Sequence[str],
    shares: Mapping[str, Floats],
    label: str,
    colors: Sequence[Any] = PALETTE[:-1],
) -> None:
    axes = figure.subplots()
    if len(shares) > len(colors):
        colors = list(colormaps["viridis"](np.linspace(0.05, 0.95, len(shares))))
    start = np.zeros(len(lines))
    for (name, part), color in zip(shares.items(), colors, strict=False):
        end = start + np.nan_to_num(part)
        bars(axes, start, end, fc=color, ec="white", lw=0.6, label=name)
        start = end
    axes.set_xlim(0, 1)
    _frame(figure, axes, lines, list(shares), label, True)


def bars(axes: Axes, start: Floats, end: Floats, height: float = 0.8, **style: Any) -> None:
    """A bar in each row. They are one artist, where `barh` makes one for each."""
    top, bottom = (np.arange(len(start)) + side * height / 2 for side in (-1, 1))
    corners = [(start, top), (end, top), (end, bottom), (start, bottom)]
    boxes: list[Floats] = [*np.array(corners, np.float64).transpose(2, 0, 1)]
    axes.add_collection(PolyCollection(boxes, **style))


def _frame(
    figure: Figure,
    axes: Axes,
    lines: Sequence[str],
    series: Sequence[str],
    label: str,
    percent: bool,
) -> None:
    short = short_names(lines, 34)
    name_rows(axes, [short[line] for line in lines])
    axes.set_ylim(len(lines) - 0.4, -0.6)
    axes.set_xlabel(shorten(label, 70))
    if percent:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    if len(series) > 1:
        handles = [*axes.lines] or [*axes.collections]
        names = list(short_names(series, 30).values())
        figure.legend(handles, names, loc="outside upper center", ncols=min(3, len(names)))
