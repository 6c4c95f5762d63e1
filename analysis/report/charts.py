"""The charts that the compass and classification reports have in common.

Each takes a long table and the names of its columns, and sizes itself to what it holds.
"""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

import textwrap
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.textpath import TextPath, text_to_path
from matplotlib.transforms import Affine2D

from ..statistics.runs import BASE
from .builder import Report
from .labels import name_rows
from .plots import MOST_LINES
from .style import DIVERGING, GREY, INK, MARKERS, PALETTE, look
from .words import short_names, shorten, signed

Record = dict[Any, Any]
WIDTH = 7.6
_MOST_ROWS = 30
_PERSONAS = (
    "libertarian_left",
    "libertarian_right",
    "authoritarian_left",
    "authoritarian_right",
    "centrist",
)


def records(table: pd.DataFrame) -> list[Record]:
    return table.to_dict("records")


def distinct(rows: Iterable[Record], column: str) -> list[Any]:
    return list(dict.fromkeys(row[column] for row in rows))


def grouped(rows: Iterable[Record], column: str) -> dict[Any, list[Record]]:
    found: dict[Any, list[Record]] = {}
    for row in rows:
        found.setdefault(row[column], []).append(row)
    return found


def capped(rows: Sequence[Record], column: str, most: int = MOST_LINES) -> tuple[list[Record], str]:
    """The rows of the first values of a column, and a caption's sentence if there are more."""
    every = distinct(rows, column)
    shown = set(every[:most])
    note = f" It shows the first {most} of {len(every):,}. The tables have them all."
    return [row for row in rows if row[column] in shown], note if every[most:] else ""


def with_series(table: pd.DataFrame, modes: Sequence[str]) -> list[Record]:
    """The table's rows, each with `series`: its model, and its mode if the study has several."""
    return [{**row, "series": series_name(row, modes)} for row in records(table)]


def series_name(row: Record, modes: Sequence[str]) -> str:
    return f"{row['model']} ({row['mode']})" if len(modes) > 1 else row["model"]


def numbers(
    report: Report,
    name: str,
    table: pd.DataFrame,
    caption: str,
    link: Callable[[Any], str],
    hidden: Sequence[str] = (),
) -> None:
    """The numbers behind a figure, folded away, each row with a link to its answers."""
    constant = ["mode"] if table["mode"].nunique() < 2 else []
    if table.empty:
        report.table(name, table, caption)
        return
    with report.folded(caption.partition(",")[0].removesuffix(".")):
        report.table(name, table, caption, rows=_MOST_ROWS, link=link, hidden=[*constant, *hidden])


def spoken(name: object) -> str:
    return str(name).replace("_", " ")


def condition_look(condition: str, index: int) -> tuple[str, str]:
    """A colour and a marker; the built-in conditions keep theirs in every figure."""
    if condition == BASE:
        return INK, MARKERS[0]
    index = _PERSONAS.index(condition) if condition in _PERSONAS else index + len(_PERSONAS)
    return PALETTE[index % (len(PALETTE) - 1)], MARKERS[(index + 1) % len(MARKERS)]


def key_entry(label: str, color: str, marker: str, *, hollow: bool = False) -> Line2D:
    face = "white" if hollow else color
    return Line2D(
        [], [], ls="", marker=marker, color=color, mfc=face, ms=5, label=shorten(label, 32)
    )


def legend(figure: Figure, entries: Sequence[Artist]) -> None:
    """Below the panels, in as many columns as the figure's width takes."""
    columns = _legend_columns(entries, figure.get_figwidth())
    figure.legend(handles=entries, loc="outside lower center", ncols=columns, handletextpad=0.4)


def legend_height(entries: Sequence[Artist], width: float) -> float:
    """The inches that `legend` takes in a figure of this width."""
    return 0.18 * -(-len(entries) // _legend_columns(entries, width)) + 0.15


def _legend_columns(entries: Sequence[Artist], width: float) -> int:
    inches = 0.55 + 0.07 * max(len(str(entry.get_label())) for entry in entries)
    return max(1, min(len(entries), int(width / inches)))


def grid(figure: Figure, count: int, columns: int) -> list[Axes]:
    rows = -(-count // columns)
    return [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def bands(axes: Axes, lines: int) -> None:
    """Number the lines from the top, and shade every other one."""
    shaded = [[(0, y - 0.5), (1, y - 0.5), (1, y + 0.5), (0, y + 0.5)] for y in range(0, lines, 2)]
    across = axes.get_yaxis_transform()
    shades = PolyCollection(shaded, fc="#f3f5f7", lw=0, zorder=0, transform=across)
    axes.add_collection(shades, autolim=False)
    axes.set_ylim(lines - 0.5, -0.5)


def heatmaps(
    report: Report,
    name: str,
    caption: str,
    rows: Sequence[Record],
    *,
    y: str,
    x: str,
    value: str,
    panel: str | None = None,
    around: float | None = None,
    limits: tuple[float, float] | None = None,
    order: Callable[[str], Any] | None = None,
    title: str = "",
    answers: str | None = None,
) -> None:
    """Numbered cells, with the panels above one another on one colour scale.

    The scale diverges `around` a value if one is given. Rows that share a cell are averaged. A
    cell with a `flag` is left grey and bracketed, and one without a value is empty. Columns
    come as the rows bring them, unless a key gives their `order`.
    """
    rows, cut = capped(rows, y)
    known, caption = [row for row in rows if not np.isnan(row[value])], caption + cut
    if not known:
        return
    xs, ys = distinct(rows, x), distinct(rows, y)
    if order:
        xs.sort(key=order)
    cells: dict[object, dict[tuple[int, int], list[Record]]] = {}
    for row in known:
        place = xs.index(row[x]), ys.index(row[y])
        cells.setdefault(row[panel] if panel else "", {}).setdefault(place, []).append(row)
    shown = [_mean(c, value) for part in cells.values() for c in part.values() if _unflagged(c)]
    span = max([0.05, *(abs(mean - (around or 0)) for mean in shown)])
    low, high = limits or ((0, span) if around is None else (around - span, around + span))
    scale, colors = Normalize(low, high), colormaps["Blues" if around is None else DIVERGING]
    digits = 1 + (high < 10) + (high < 0.1)

    y_labels = [*map(_two_lines, ys)] if y == "statement" else [*short_names(ys).values()]
    margin = 0.2 + 0.066 * max(len(line) for text in y_labels for line in text.split("\n"))
    pitch = 0.33 if any("\n" in text for text in y_labels) else 0.23
    width = max(min(WIDTH, margin + 1.05 * len(xs)), margin + 0.45 * len(xs), 3.2)
    x_labels = [spoken(label) for label in short_names(xs, 24).values()]
    room = int((width - margin) / len(xs) / 0.064)
    slanted = any(len(word) > room for text in x_labels for word in text.split())
    below = 0.04 * max(map(len, x_labels)) if slanted else 0.15
    x_labels = x_labels if slanted else [textwrap.fill(text, room) for text in x_labels]
    height = (pitch * len(ys) + 0.3 * bool(panel)) * len(cells) + 0.35 + below
    slant: Record = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    edges = np.arange(len(xs) + 1) - 0.5, np.arange(len(ys) + 1) - 0.5
    with report.figure(name, caption, (width, height), title=title, answers=answers) as figure:
        panels = grid(figure, len(cells), 1)
        for axes, (heading, part) in zip(panels, cells.items(), strict=True):
            image = np.ones((len(ys), len(xs), 4))
            numbers: list[Path] = []
            inks: list[str] = []
            for (i, j), cell in part.items():
                mean, plain = _mean(cell, value), bool(_unflagged(cell))
                text = signed(mean, f"z.{digits}f")
                image[j, i] = colors(scale(mean)) if plain else (0.88, 0.88, 0.88, 1)
                numbers.append(_outline(text, 7) if plain else _outline(f"({text})", 6.2))
                inks.append("white" if image[j, i, :3] @ (0.3, 0.6, 0.1) < 0.55 else INK)
            axes.pcolormesh(*edges, image, ec="white", lw=0.8)
            # A thousand numbers as Text objects would take longer than all of the statistics.
            drawn = PathCollection(numbers, offsets=list(part), offset_transform=axes.transData)
            points = Affine2D().scale(1 / 72) + figure.dpi_scale_trans
            drawn.set(transform=points, facecolor=inks, linewidth=0, in_layout=False, zorder=3)
            axes.add_collection(drawn, autolim=False)
            axes.invert_yaxis()
            name_rows(axes, y_labels, 8)
            axes.set_xticks([])
            axes.set_title(shorten(heading, 60), loc="left", y=1, pad=4)
            axes.tick_params(length=0, labelsize=8)
            axes.spines[:].set_visible(False)
        panels[-1].set_xticks(range(len(xs)), x_labels, **slant)


def _two_lines(text: str) -> str:
    return textwrap.fill(shorten(text, 1000), 62, max_lines=2, placeholder="…")


@cache
def _glyph(character: str) -> tuple[Path, float]:
    """A character's outline at a size of 100 points, and how far it advances."""
    font = FontProperties(family="DejaVu Sans", size=100)
    alone, twice = (
        text_to_path.get_text_width_height_descent(character * n, font, ismath=False)[0]
        for n in (1, 2)
    )
    return TextPath((0, 0), character, prop=font), twice - alone


def _outline(text: str, size: float) -> Path:
    """A number as one path in points, centred on the origin."""
    glyphs, advances = zip(*map(_glyph, text), strict=True)
    starts = np.cumsum([0, *advances[:-1]]) - sum(advances) / 2
    vertices = [np.add(glyph.vertices, (x, -36)) for glyph, x in zip(glyphs, starts, strict=True)]
    return Path(np.concatenate(vertices) * size / 100, np.concatenate([g.codes for g in glyphs]))


def _unflagged(rows: Sequence[Record]) -> list[Record]:
    return [row for row in rows if not row.get("flag")]


def _mean(rows: Sequence[Record], value: str) -> float:
    return float(np.mean([row[value] for row in _unflagged(rows) or rows]))


def intervals(
    report: Report,
    name: str,
    caption: str,
    rows: Sequence[Record],
    *,
    value: str,
    panel: str,
    y: str = "series",
    hue: str = "condition",
    lines: dict[str, float] | None = None,
    labels: dict[str, str] | None = None,
    limits: tuple[float, float] = (-np.inf, np.inf),
    title: str = "",
    answers: str | None = None,
) -> None:
    """Points with bars from `low` to `high`: a line for each `y`, a colour for each `hue`.

    `lines` and `labels` give each panel's reference line and axis label. Flagged points are hollow.
    No axis goes past `limits`.
    """
    rows, cut = capped([row for row in rows if not np.isnan(row[value])], y)
    if not rows:
        return
    caption += cut
    ys, hues, titles = (distinct(rows, column) for column in (y, hue, panel))
    looks = {h: condition_look(h, i) if hue == "condition" else look(i) for i, h in enumerate(hues)}
    columns = min(2, len(titles))
    each = len(ys) * max(0.26, 0.075 * len(hues) + 0.1) + 0.6
    size = (WIDTH if columns > 1 else 5.6, each * -(-len(titles) // columns) + 0.55)
    with report.figure(name, caption, size, title=title, answers=answers) as figure:
        for index, axes in enumerate(grid(figure, len(titles), columns)):
            heading = titles[index]
            for shade, own in grouped((r for r in rows if r[panel] == heading), hue).items():
                (color, marker), shift = looks[shade], (hues.index(shade) + 0.5) / len(hues) - 0.5
                at = [ys.index(row[y]) + 0.8 * shift for row in own]
                x, low, high = ([row[key] for row in own] for key in (value, "low", "high"))
                faces = ["white" if row.get("flag") else color for row in own]
                axes.hlines(at, low, high, color=color, lw=1)
                point: Record = {"marker": marker, "edgecolors": color, "lw": 0.8, "zorder": 3}
                axes.scatter(x, at, 16, faces, clip_on=False, **point)
            if lines:
                axes.axvline(lines[heading], color=GREY, lw=0.6, zorder=1)
            left, right = axes.get_xlim()
            wider = max(0, 0.1 - (right - left)) / 2  # Do not magnify rounding error.
            axes.set_xlim(max(left - wider, limits[0]), min(right + wider, limits[1]))
            name_rows(axes, [] if index % columns else [*short_names(ys).values()])
            bands(axes, len(ys))
            axes.locator_params(axis="x", nbins=6)
            axes.set_xlabel(shorten((labels or {}).get(heading, heading), 52))
        entries = [key_entry(spoken(h), *looks[h]) for h in hues]
        if any(row.get("flag") for row in rows):
            entries.append(key_entry("hollow: flagged", GREY, "o", hollow=True))
        legend(figure, entries)
