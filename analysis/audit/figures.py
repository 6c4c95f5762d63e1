"""A column's answers, with a line for each respondent."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from ..report import INK, PALETTE, short_names


def size(lines: int, levels: int = 0) -> tuple[float, float]:
    return 7, 0.8 + 0.28 * lines + 0.2 * -(-levels // 3) + 0.1 * bool(levels)


def shares(
    figure: Figure,
    counts: pd.DataFrame,
    *,
    ordered: bool = False,
    other: str | None = None,
    flagged: Collection[str] = (),
) -> None:
    """`counts` has a row for each respondent and a column for each level."""
    axes = figure.subplots()
    levels: list[str] = list(counts.columns)
    colors: list[Any] = [PALETTE[index % len(PALETTE)] for index in range(len(levels))]
    if len(levels) > len(PALETTE) or (ordered and len(levels) > 2):
        colors = list(colormaps["viridis"](np.linspace(0.05, 0.95, len(levels))))
    if other:
        colors[-1] = "#c4c9cf"
    parts = counts.div(counts.sum(axis=1), axis=0).to_numpy()
    starts = parts.cumsum(axis=1) - parts
    for part, start, color in zip(parts.T, starts.T, colors, strict=True):
        bars = axes.barh(range(len(part)), part, left=start, color=color, ec="white", lw=0.6)
        ink = "white" if np.dot(to_rgb(color), (0.3, 0.6, 0.1)) < 0.55 else INK
        for line in np.flatnonzero(part >= 0.075).tolist():
            middle = start[line] + part[line] / 2
            axes.text(middle, line, f"{part[line]:.0%}", ha="center", va="center", size=7.5, c=ink)
        for bar, name in zip(bars.patches, counts.index, strict=True):
            if name in flagged:
                bar.set_hatch("//")
    _lines(axes, list(counts.index), flagged)
    axes.set(xlim=(0, 1), xlabel="Share of answers")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    labels = [label or "(empty)" for label in short_names(levels, 26).values()]
    across = max(3, min(7, int(6.8 / (0.55 + 0.06 * max(map(len, labels))))))
    # Matplotlib fills a legend by columns, and a scale should read along the rows.
    order = sorted(range(len(levels)), key=lambda index: index % across)
    keys = [Patch(color=colors[index]) for index in order]
    names = [labels[index] for index in order]
    figure.legend(keys, names, loc="outside lower center", ncols=min(across, len(levels)))


def means(figure: Figure, table: pd.DataFrame, label: str) -> None:
    axes = figure.subplots()
    axes.hlines(range(len(table)), table["low"], table["high"], color=PALETTE[0], lw=1.2)
    axes.plot(table["mean"], range(len(table)), "o", color=PALETTE[0], ms=4.5)
    _lines(axes, table["respondent"].tolist(), ())
    axes.grid(axis="x")
    axes.set_xlabel(label)


def _lines(axes: Axes, names: Sequence[str], flagged: Collection[str]) -> None:
    short = short_names(names, 34)
    axes.set_yticks(range(len(names)), [short[n] + " (low mass)" * (n in flagged) for n in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
