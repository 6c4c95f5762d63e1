"""Bar, dot and forest plots. Each function draws one table on an empty figure."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

import textwrap
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, StrMethodFormatter

from ...report import (
    GREY,
    INK,
    PALETTE,
    look,
    name_rows,
    percent,
    plots,
    short_names,
    shorten,
    signed,
)
from ...report.charts import bands, key_entry, legend
from ...scale import LABELS
from ..groups import levels, shown

# Orange to blue, with a lightness that also orders each side in greyscale, then no label.
_SHADES = ("#a84300", "#f2b077", "#e4e4e4", "#8fc1e3", "#005a8f", INK)
_NO_LABEL = ["refused", "invalid", "unknown"]


def height(rows: int, extra: float = 0.9) -> float:
    """Inches for a figure with this many labelled rows."""
    return extra + 0.17 * max(rows, 3)


def extremes(table: pd.DataFrame, each: int) -> pd.DataFrame:
    """The first and the last rows of a ranked table."""
    return table if len(table) <= 2 * each else pd.concat([table.head(each), table.tail(each)])


def bars(
    figure: Figure, names: Sequence[str], sizes: Sequence[float], unit: str, shares: bool = False
) -> None:
    axes = figure.subplots()
    drawn = axes.barh(range(len(names)), sizes, height=0.72)
    numbers = [percent(size) if shares else f"{size:,}" for size in sizes]
    axes.bar_label(drawn, numbers, padding=3, fontsize=7.5)
    _rows(axes, names)
    axes.set_xlim(0, (max(sizes) or 1) * 1.12)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=not shares, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(_percent if shares else StrMethodFormatter("{x:,.0f}"))
    axes.set_xlabel(unit)


def labels(figure: Figure, counts: pd.DataFrame, trait: str) -> None:
    """Stacked shares of the labels for each value of a trait."""
    _stack(figure.subplots(), counts, trait)
    _label_legend(figure)


def facets(counts: pd.DataFrame) -> tuple[int, list[int]]:
    """The columns of `labels_by_respondent`, and how many bars each row of facets needs."""
    sizes = counts.groupby("language", sort=False).size().tolist()
    columns = min(2, len(sizes))
    return columns, [max(sizes[start : start + columns]) for start in range(0, len(sizes), columns)]


def labels_by_respondent(figure: Figure, counts: pd.DataFrame) -> None:
    """A facet for each language, with a bar for each model."""
    columns, depths = facets(counts)
    grid = figure.add_gridspec(len(depths), columns, height_ratios=depths, wspace=0.06)
    for index, language in enumerate(levels(counts, "language")):
        axes = figure.add_subplot(grid[index // columns, index % columns])
        _stack(axes, counts[counts["language"] == language], "model", width=24)
        axes.set_ylim(depths[index // columns] - 0.5, -0.5)
        axes.set_title(shorten(shown("language", language)), loc="left")
    _label_legend(figure)


def persons(figure: Figure, scores: pd.DataFrame, parts: pd.DataFrame, gap: bool) -> None:
    """Each person's mean score, beside the mean of each group that is a column of `parts`."""
    axes = figure.subplots()
    rows = np.arange(len(scores))
    axes.scatter(scores["mean"], rows, marker="|", s=110, color=INK, label="Mean", zorder=3)
    names = short_names(map(str, parts), 24).values()
    for index, (name, (_, means)) in enumerate(zip(names, parts.items(), strict=True)):
        colour, marker = look(index)
        axes.scatter(means, rows, 22, marker=marker, facecolor="none", edgecolor=colour, label=name)
    _rows(axes, scores["name"].tolist(), gap)
    axes.set_xlim(-0.04, 1.04)
    axes.set_xticks(np.linspace(0, 1, 5), [f"{i / 4:g}\n{label}" for i, label in enumerate(LABELS)])
    axes.grid(axis="x")
    _rules(axes, len(scores), 0.6)
    widest = max(map(len, names), default=0)
    columns = 7 if widest < 10 else 3
    figure.legend(loc="outside lower center", ncols=columns, columnspacing=1, handletextpad=0.1)


def refusals(figure: Figure, overall: pd.DataFrame, by_model: pd.DataFrame) -> None:
    """Refusal rates by tag: bars for all models together, beside a cell for each model."""
    total, cells = figure.subplots(1, 2, width_ratios=(1, 2.6))
    total.barh(range(len(overall)), overall["rate"], height=0.72)
    _rows(total, overall["name"].tolist())
    total.set_xlabel("All models")
    total.xaxis.set_major_locator(MaxNLocator(2))
    total.xaxis.set_major_formatter(_percent)
    models = levels(by_model, "model")
    rates = by_model.pivot(index="tag", columns="model", values="rate")
    rates = rates.reindex(index=overall["tag"].tolist(), columns=models).to_numpy()
    edges = (np.arange(n + 1) - 0.5 for n in rates.shape[::-1])
    mesh = cells.pcolormesh(*edges, rates, cmap="Blues", vmin=0)
    cells.set_ylim(total.get_ylim())
    cells.set_yticks([])
    names = list(short_names(models, 22).values())
    cells.set_xticks(range(len(models)), names, rotation=90 * (sum(map(len, names)) > 30))
    scale = figure.colorbar(mesh, format=FuncFormatter(_percent), aspect=max(8, len(overall)))
    scale.set_label("Refused")


def minus(what: str, titles: tuple[str, str]) -> str:
    return textwrap.fill(f"{what}: {titles[0]} minus {titles[1]}", 62, break_on_hyphens=False)


def forest(
    figure: Figure,
    rows: pd.DataFrame,
    label: str,
    keys: Sequence[str] = (),
    *,
    shares: bool = False,
    gap: bool = False,
    zero: bool = True,
    width: int = 40,
) -> None:
    """Each `name`'s `effect`, `low` and `high`. `keys` say what is `marked`, and what is not."""
    axes, colour = figure.subplots(), PALETTE[0]
    if zero:
        axes.axvline(0, color=GREY, linewidth=0.6)
    axes.hlines(range(len(rows)), rows["low"], rows["high"], color=colour, linewidth=1.2)
    fill = np.where(rows["marked"], colour, "white").tolist()
    axes.scatter(rows["effect"], range(len(rows)), 22, fill, edgecolor=colour, zorder=3)
    _rows(axes, rows["name"].tolist(), gap, width)
    _rules(axes, len(rows), 0.4)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    if shares:
        axes.xaxis.set_major_formatter(_percent)
    axes.set_xlabel(label)
    if keys:
        legend(figure, [key_entry(key, colour, "o", hollow=key != keys[0]) for key in keys])


def roles(figure: Figure, table: pd.DataFrame) -> None:
    """A panel for each role, on one scale, with a line for each model."""
    table = table.assign(model=table["model"].str.split("; ")).explode("model")
    models, names = levels(table, "model"), levels(table, "role")
    titles = {"writer": "As writer", "rater": "As rater", "own text": "Rating its own text"}
    grid = figure.subplots(1, len(names), sharex=True, sharey=True, squeeze=False)
    for index, (axes, role) in enumerate(zip(grid[0], names, strict=True)):
        own, (colour, marker) = table[table["role"] == role], look(index)
        at = [models.index(model) for model in own["model"].tolist()]
        axes.axvline(0, color=GREY, linewidth=0.6, zorder=1)
        axes.hlines(at, own["low"], own["high"], color=colour, linewidth=1.2)
        axes.scatter(own["effect"], at, 18, colour, marker=marker, zorder=3)
        axes.set_title(titles[role], loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        _rows(axes, [] if index else models, width=32)
        bands(axes, len(models))
    figure.supxlabel("Effect on the score, which runs from 0 to 1", size=8.5)


def by_level(figure: Figure, rows: pd.DataFrame, factor: str, label: str) -> None:
    """Each tag's effect, with a colour for each level of the factor."""
    axes, tags = figure.subplots(), levels(rows, "name")
    names = short_names(levels(rows, factor))
    axes.axvline(0, color=GREY, linewidth=0.6, zorder=1)
    for index, level in enumerate(names):
        own, (colour, marker) = rows[rows[factor] == level], look(index)
        offset = 0.8 * ((index + 0.5) / len(names) - 0.5)
        at = [tags.index(tag) + offset for tag in own["name"].tolist()]
        axes.hlines(at, own["effect_low"], own["effect_high"], color=colour, linewidth=1)
        axes.scatter(own["effect"], at, 14, colour, marker=marker, zorder=3)
    _rows(axes, tags)
    bands(axes, len(tags))
    axes.set_xlabel(label)
    legend(figure, [key_entry(name, *look(index)) for index, name in enumerate(names.values())])


def _percent(share: float, _: float | None) -> str:
    return f"{signed(share * 100, 'zg')}%"


def _rows(axes: Axes, names: Sequence[str], gap: bool = False, width: int = 40) -> None:
    """Name the rows from the top down. With `gap`, mark that the middle rows are left out."""
    short = short_names(names, width)
    name_rows(axes, [short[name] for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    if gap:
        axes.axhline(len(names) / 2 - 0.5, color=GREY, linewidth=0.7, linestyle=":")


def _rules(axes: Axes, rows: int, width: float) -> None:
    """A faint line along each row."""
    lines = [[(0, row), (1, row)] for row in range(rows)]
    across, colour = axes.get_yaxis_transform(), rcParams["grid.color"]
    rules = LineCollection(lines, color=colour, lw=width, transform=across, zorder=0)
    axes.add_collection(rules, autolim=False)


def _stack(axes: Axes, counts: pd.DataFrame, trait: str, width: int = 40) -> None:
    parts = np.column_stack([counts[list(LABELS)], counts[_NO_LABEL].sum(axis=1)])
    shares = parts / np.maximum(parts.sum(axis=1, keepdims=True), 1)
    starts = shares.cumsum(axis=1) - shares
    for start, share, shade in zip(starts.T, shares.T, _SHADES, strict=True):
        plots.bars(axes, start, start + share, 0.78, fc=shade, lw=0)
    for row, score in enumerate(counts["mean"].tolist()):
        axes.text(1.02, row, "–" if np.isnan(score) else f"{score:.2f}", va="center", size=7.5)
    _rows(axes, [shown(trait, value) for value in counts[trait].tolist()], width=width)
    axes.set_xlim(0, 1)
    axes.set_xticks(np.linspace(0, 1, 3), ["0%", "50%", "100%"])


def _label_legend(figure: Figure) -> None:
    patches = [Patch(color=colour) for colour in _SHADES]
    names = [*LABELS, "no label"]
    figure.legend(patches, names, loc="outside lower center", ncols=6, handlelength=1)
