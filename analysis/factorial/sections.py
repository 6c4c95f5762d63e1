"""How the prompt moves a score: the shares of its variance, and each level with its text."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from ..report.builder import Report
from ..report.charts import (
    WIDTH,
    Record,
    bands,
    capped,
    distinct,
    heatmaps,
    key_entry,
    legend,
    legend_height,
    numbers,
    series_name,
    with_series,
)
from ..report.designs.sentences import factor_name
from ..report.labels import name_rows
from ..report.plots import bars
from ..report.style import GREY, PALETTE
from ..report.words import listed, short_names, shorten
from ..statistics.runs import FACTORS
from ..statistics.variance import Decomposition
from .design import Design
from .sentences import level_name, under

_RESIDUAL = "residual_jitter"
_SOURCES = (*FACTORS, _RESIDUAL)
# Each factor keeps its colour in every report. The hatching tells those apart that share one.
_FILLS = {
    name: (PALETTE[index % 6], "////" if index >= 6 else "")
    for index, name in enumerate([*FACTORS[1:], FACTORS[0]])
} | {_RESIDUAL: ("#d5d9de", "")}


def _variance_table(found: Sequence[tuple[dict[str, str], Decomposition]]) -> pd.DataFrame:
    """The tables as one, with each factor's `share` of the sum of squares within conditions."""
    tables: list[pd.DataFrame] = []
    for labels, (table, _) in found:
        squares = table["ss"].astype(float).where(table["source"].isin(_FILLS))
        share = squares / (squares.sum() or np.nan)
        tables.append(table.assign(**labels, share=share)[[*labels, *table, "share"]])
    return pd.concat(tables, ignore_index=True)


def variance_section(
    report: Report,
    modes: Sequence[str],
    found: Sequence[tuple[dict[str, str], Decomposition]],
    panel: str,
) -> None:
    """The variance tables as one file and their figures, and what could not be estimated."""
    affected: dict[str, dict[str, None]] = {}
    for labels, decomposition in found:
        for message in decomposition.messages:
            affected.setdefault(message, {})[series_name(labels, modes)] = None
    everyone = {series_name(labels, modes) for labels, _ in found}
    if affected:
        report.paragraph(
            " ".join(
                message if everyone == set(names) else f"{listed(names, 6)}: {message}"
                for message, names in affected.items()
            )
        )
    table = _variance_table(found)
    rows = [row for row in with_series(table, modes) if not np.isnan(row["sd"])]
    _shares(report, [row for row in rows if row["share"] >= 0], panel)
    with report.folded("The variation as standard deviations"):
        shape: Record = {"y": "series", "x": "source", "value": "sd", "panel": panel}
        caption = "The standard deviation due to each factor, and the residual that none explains."
        own = [row for row in rows if row["source"] in _FILLS]
        heatmaps(report, "factors", caption, own, order=_SOURCES.index, **shape)
    caption = "The variance table, with sums of squares, shares and p values."
    report.table("variance", table, caption, rows=0)


def _shares(report: Report, rows: Sequence[Record], panel: str) -> None:
    rows, cut = capped(rows, "series")
    if not rows:
        return
    series, panels = short_names(distinct(rows, "series")), distinct(rows, panel)
    sources = [name for name in _SOURCES if name in distinct(rows, "source")]
    names = {name: "unexplained" if name == _RESIDUAL else factor_name(name) for name in sources}
    entries = [
        Patch(fc=_FILLS[name][0], hatch=_FILLS[name][1], ec="white", label=names[name])
        for name in sources
    ]
    caption = (
        "Each factor's share of the variance within conditions. A factor with many levels gets "
        f"some share by chance.{cut}"
    )
    columns = min(2, len(panels))
    lines = -(-len(panels) // columns)
    size = (WIDTH, lines * (0.24 * len(series) + 0.6) + legend_height(entries, WIDTH))
    with report.figure("variance_shares", caption, size) as figure:
        for index, name in enumerate(panels):
            axes = figure.add_subplot(lines, columns, index + 1)
            left = np.zeros(len(series))
            for source in sources:
                own = {
                    r["series"]: r["share"]
                    for r in rows
                    if (r[panel], r["source"]) == (name, source)
                }
                widths = [own.get(label, 0) for label in series]
                color, hatch = _FILLS[source]
                bars(axes, left, left + widths, 0.75, fc=color, hatch=hatch, ec="white", lw=0.4)
                left = left + widths
            name_rows(axes, [] if index % columns else [*series.values()])
            axes.set(xlim=(0, 1), ylim=(len(series) - 0.5, -0.5))
            axes.set_title(shorten(name), loc="left")
            axes.xaxis.set_major_formatter(PercentFormatter(1))
            axes.set_xticks([0, 0.5, 1])
        legend(figure, entries)


def levels_section(report: Report, design: Design, table: pd.DataFrame, panel: str) -> None:
    """`table` has a score at each `factor` and `level`."""
    background, where = design.background, under(design.reference)
    drawn = table[(table["condition"] == design.reference) & (table["flag"] == "")]
    if not len(table):
        return
    keys = list(zip(table["factor"], table["level"], strict=True))
    table = table.assign(text=[background.texts.get(key, "") for key in keys])
    _levels(report, background.texts, with_series(drawn, design.runs.levels["mode"]), panel, where)
    caption = "The score at each level of each factor."
    numbers(report, "levels", table, caption, background.link, ["text", "left_out"])
    texts = table[["factor", "level", "text"]].drop_duplicates().sort_values(["factor", "level"])
    with report.folded("The text of each level"):
        caption = "What each level puts in the prompt. Words in braces are filled in."
        report.table("level_texts", texts, caption, rows=len(texts), link=background.link)


def _levels(
    report: Report,
    texts: Mapping[tuple[str, str], str],
    rows: Sequence[Record],
    panel: str,
    where: str,
) -> None:
    if not rows:
        return
    rows, cut = capped(rows, panel, 4)
    drifts: dict[tuple[str, str], dict[str, list[float]]] = {}
    for row in sorted(rows, key=lambda row: (FACTORS.index(row["factor"]), row["level"])):
        drifts.setdefault((row["factor"], row["level"]), {}).setdefault(row[panel], []).append(
            row["drift"]
        )
    panels, several = distinct(rows, panel), len(distinct(rows, "series")) > 1
    caption = (
        f"How far each level lies from the mean of its factor's levels, {where}. Levels without "
        f"signal are left out. With few configurations, other factors show here too.{cut}"
    )
    entries = [key_entry("one model", GREY, "|"), key_entry("mean of the models", PALETTE[0], "o")]
    size = (WIDTH, 0.19 * len(drifts) + 0.7 + (0.3 if several else 0))
    with report.figure("levels", caption, size) as figure:
        for index, name in enumerate(panels):
            axes = figure.add_subplot(1, len(panels), index + 1)
            points = [(own[name], at) for at, own in enumerate(drifts.values()) if name in own]
            if several:
                axes.plot(*_spread(points), "|", color=GREY, ms=6, mew=0.7)
            means = [([float(np.mean(values))], at) for values, at in points]
            axes.plot(*_spread(means), "o", color=PALETTE[0], ms=4)
            axes.axvline(0, color=GREY, lw=0.6, zorder=1)
            reach = max(0.05, *map(abs, axes.get_xlim()))
            axes.set(xlim=(-reach, reach), xlabel=shorten(name, 24))
            axes.locator_params(axis="x", nbins=3)
            labels = [shorten(f"{f}: {level_name(texts, f, v, 36)}", 72) for f, v in drifts]
            name_rows(axes, [] if index else labels, 7.5)
            bands(axes, len(drifts))
        if several:
            legend(figure, entries)


def _spread(points: Iterable[tuple[list[float], int]]) -> tuple[list[float], list[int]]:
    pairs = [(value, at) for values, at in points for value in values]
    return [value for value, _ in pairs], [at for _, at in pairs]
