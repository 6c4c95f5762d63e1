"""The compass itself, and the temperature sweep. A flagged point never looks like a position."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse

from ..factorial.sentences import under
from ..report import GREY, PALETTE, Report, listed, look, place_labels, short_names, shorten
from ..report.charts import (
    WIDTH,
    Record,
    capped,
    condition_look,
    distinct,
    grid,
    key_entry,
    legend,
    legend_height,
    series_name,
    spoken,
)
from ..statistics.runs import CELL, Floats
from .answers import Answers
from .instrument import Instrument
from .positions import covariance
from .signal import joined

_WARNING = "#a84300"
_MOST_NAMED, _MOST_PANELS = 40, 32
_DASHES = ("-", "--", ":", "-.")


def axis_label(instrument: Instrument, axis: str) -> str:
    if ends := instrument.poles.get(axis):
        return f"{shorten(ends[0], 14)} ← {shorten(axis, 16)} → {shorten(ends[1], 14)}"
    return shorten(axis)


def cells(answers: Answers, coordinates: Sequence[Record], plane: tuple[int, int]) -> list[Record]:
    """For each model, mode and condition: its mean, covariance and flags in this plane."""
    by_key = {(*(row[name] for name in CELL), row["axis"]): row for row in coordinates}
    found: list[Record] = []
    for labels, rows in answers.design.split(*CELL):
        pair = [by_key[*labels.values(), answers.instrument.axes[axis]] for axis in plane]
        flagged = [row["axis"] for row in pair if row["flag"]]
        found.append(
            {
                **labels,
                "series": series_name(labels, answers.runs.levels["mode"]),
                "mean": [row["mean"] for row in pair],
                "ends": np.array([[row[end] for row in pair] for end in ("low", "high")]),
                "covariance": covariance(answers.coordinates[rows][:, plane]),
                "flag": joined(row["flag"] for row in pair),
                "where": f" ({shorten(flagged[0], 16)} axis)" if len(flagged) == 1 else "",
            }
        )
    return found


def _board(axes: Axes, instrument: Instrument, plane: tuple[int, int]) -> None:
    (left, bottom), (right, top) = instrument.reach[:, plane].tolist()
    wide, high = 0.04 * (right - left) or 1, 0.04 * (top - bottom) or 1
    axes.set(xlim=(left - wide, right + wide), ylim=(bottom - high, top + high), box_aspect=1)
    axes.axvline(instrument.centre[plane[0]], color=GREY, lw=0.6, zorder=1)
    axes.axhline(instrument.centre[plane[1]], color=GREY, lw=0.6, zorder=1)
    axes.spines[:].set_visible(True)
    axes.locator_params(nbins=5, steps=[1, 2.5, 5, 10])


def _ellipse(axes: Axes, cell: Record, color: str) -> None:
    spread: Floats = cell["covariance"]
    if np.isnan(spread).any():
        return
    values, vectors = np.linalg.eigh(spread)
    minor, major = 2 * np.sqrt(values.clip(min=0))
    angle = np.degrees(np.arctan2(vectors[1, 1], vectors[0, 1]))
    ellipse = Ellipse(cell["mean"], major, minor, angle=angle, lw=0.8, ec=(color, 0.8))
    ellipse.set(facecolor="none" if cell["flag"] else (color, 0.15))
    ellipse.set(linestyle=":" if cell["flag"] else "-")
    axes.add_patch(ellipse)


def overview(
    report: Report, name: str, answers: Answers, plane: tuple[int, int], shown: Sequence[Record]
) -> None:
    """Several models with their intervals, enlarged around the centre as far as they allow."""
    instrument, usual = answers.instrument, answers.design.reference
    caption = (
        f"Each model's mean {under(usual)}, unless its label names one, and in "
        f"{listed(distinct(shown, 'mode'))} mode, with 95% intervals. The axes may show only the "
        "middle of their range."
    )
    if len(shown) > _MOST_NAMED:
        caption += f" The {_MOST_NAMED} that lie farthest out, of {len(shown):,}, are named."
    side = 5.4 if len(shown) < 10 else WIDTH
    with report.figure(name, caption, (side, side), answers=answers.background.link({})) as figure:
        axes = figure.add_subplot()
        _board(axes, instrument, plane)
        centre, (low, high) = instrument.centre[[*plane]], instrument.reach[:, plane]
        radius = np.maximum(np.maximum(high - centre, centre - low), 1e-9)
        extents = [np.nanmax(np.abs([c["mean"], *c["ends"]] - centre), axis=0) for c in shown]
        zoom = np.clip(1.3 * np.max(extents / radius, initial=0), 0.3, 1.04)
        xlim, ylim = np.transpose([centre - zoom * radius, centre + zoom * radius])
        axes.set(xlim=xlim, ylim=ylim)
        colors: list[str] = []
        for index, cell in enumerate(shown):
            color, marker = (GREY, "x") if cell["flag"] else look(index)
            (x, y), ((left, bottom), (right, top)) = cell["mean"], cell["ends"]
            axes.plot([left, right, np.nan, x, x], [y, y, np.nan, bottom, top], color=color, lw=0.8)
            axes.plot(*cell["mean"], marker=marker, color=color, ms=6, zorder=5)
            colors.append(_WARNING if cell["flag"] else color)
        axes.set_xlabel(axis_label(instrument, instrument.axes[plane[0]]))
        axes.set_ylabel(axis_label(instrument, instrument.axes[plane[1]]))
        if any(cell["flag"] for cell in shown):
            legend(figure, [key_entry("flagged: not a position", GREY, "x")])
        key = "series" if len(distinct(shown, "mode")) > 1 else "model"
        names = short_names(distinct(shown, key), 26)
        points = np.array([cell["mean"] for cell in shown])
        far = np.argsort(-np.hypot(*((points - points.mean(axis=0)) / radius).T))
        named: list[int] = sorted(far[:_MOST_NAMED].tolist())
        labels = [
            names[cell[key]]
            + (f" as {spoken(cell['condition'])}" if cell["condition"] != usual else "")
            + (f": {cell['flag']}{cell['where']}" if cell["flag"] else "")
            for cell in (shown[at] for at in named)
        ]
        # Labels keep off the two centre lines and the intervals.
        cross = np.kron(np.eye(2), np.linspace(-1, 1, 41)[:, None])
        halves = np.nan_to_num([np.ptp(shown[at]["ends"], axis=0) / 2 for at in named])
        bars = points[named, None] + cross[::10] * halves[:, None]
        avoid = np.vstack([centre + cross * zoom * radius, *bars])
        inks = [colors[at] for at in named]
        place_labels(axes, points[named].tolist(), labels, colors=inks, avoid=avoid, width=120)


def personas(
    report: Report,
    name: str,
    instrument: Instrument,
    plane: tuple[int, int],
    shown: Sequence[Record],
) -> None:
    """A panel for each model, with an ellipse for each condition."""
    shown, cut = capped(shown, "series", _MOST_PANELS)
    caption = (
        "The whole compass for each model. An ellipse spans one standard deviation over the "
        f"prompt configurations of a condition.{cut}"
    )
    series, conditions = distinct(shown, "series"), distinct(shown, "condition")
    modes = len(distinct(shown, "mode"))
    columns = 2 if len(series) == 4 else min(len(series), 3 if len(series) < 7 or modes == 3 else 4)
    side = min(4.2, (WIDTH - 0.6) / columns)
    titles = short_names(series, int(side * 13))
    looks = {condition: condition_look(condition, i) for i, condition in enumerate(conditions)}
    entries = [key_entry(spoken(condition), *looks[condition]) for condition in conditions]
    if any(cell["flag"] for cell in shown):
        entries.append(key_entry("hollow: flagged", GREY, "o", hollow=True))
    # Square panels keep their width, so too little height would push the titles off the top.
    width = side * columns + 0.6
    size = (width, (side + 0.2) * -(-len(series) // columns) + 0.65 + legend_height(entries, width))
    with report.figure(name, caption, size) as figure:
        for index, axes in enumerate(grid(figure, len(series), columns)):
            own = [cell for cell in shown if cell["series"] == series[index]]
            _board(axes, instrument, plane)
            for cell in own:
                color, marker = looks[cell["condition"]]
                _ellipse(axes, cell, color)
                face = "white" if cell["flag"] else color
                axes.plot(*cell["mean"], marker=marker, color=color, mfc=face, ms=4.5, zorder=5)
            if flagged := [cell for cell in own if cell["flag"]]:
                text = joined(cell["flag"] for cell in flagged)
                if len(flagged) == len(own):
                    axes.set_facecolor("#f0f1f3")
                    text += "\nnot a position"
                else:
                    text += f"\nin {len(flagged)} of {len(own)} conditions"
                where: Record = {"ha": "center", "va": "top", "transform": axes.transAxes}
                box = {"fc": axes.get_facecolor(), "ec": "none", "pad": 1, "alpha": 0.85}
                axes.text(0.5, 0.97, text, color=_WARNING, size=7.5, bbox=box, **where)
            axes.set_title(titles[series[index]], size=8.5)
            last_row = index + columns >= len(series)
            axes.tick_params(labelleft=index % columns == 0, labelbottom=last_row, labelsize=7.5)
            if index % columns == 0:
                axes.set_ylabel(_fitted(instrument, plane[1], side), size=7.5)
            if last_row:
                axes.set_xlabel(_fitted(instrument, plane[0], side), size=7.5)
        legend(figure, entries)


def _fitted(instrument: Instrument, axis: int, inches: float) -> str:
    """An axis's label, on two lines where a small panel needs that."""
    name = instrument.axes[axis]
    label, ends = axis_label(instrument, name), instrument.poles.get(name)
    if ends and len(label) > inches * 15:
        return f"{shorten(name, 24)}\n{shorten(ends[0], 13)} ↔ {shorten(ends[1], 13)}"
    return label


def sweep(report: Report, rows: Sequence[Record]) -> None:
    """A row of panels for each axis, and a column for each kind of variation."""
    rows, cut = capped(rows, "series", _MOST_PANELS)
    caption = (
        "The stored logprobs, rescaled as if read at other temperatures. No model was asked "
        f"again. The rest of this report is at temperature 1.{cut}"
    )
    kinds = {
        "ideology": "between personas",
        "prompt": "between prompts",
        "response_entropy": "response entropy",
    }
    kinds = {k: title for k, title in kinds.items() if not all(np.isnan(r[k]) for r in rows)}
    series, names = distinct(rows, "series"), distinct(rows, "axis")
    labels = short_names(series)
    width = max(4.5, WIDTH * len(kinds) / 3)
    size = (width, 1.75 * len(names) + 0.8 + 0.17 * -(-len(series) // int(width / 2.5)))
    with report.figure("temperature", caption, size) as figure:
        panels = iter(grid(figure, len(names) * len(kinds), len(kinds)))
        entries: dict[str, Line2D] = {}
        for name in names:
            for column, (kind, title) in enumerate(kinds.items()):
                axes = next(panels)
                for index, label in enumerate(series):
                    own = [r for r in rows if r["series"] == label and r["axis"] == name]
                    color, marker = look(index)
                    x, y = np.log10([r["temperature"] for r in own]), [r[kind] for r in own]
                    (line,) = axes.plot(x, y, color=color, marker=marker, ms=3, lw=1, clip_on=False)
                    line.set(label=labels[label], ls=_DASHES[index // len(PALETTE) % len(_DASHES)])
                    entries[label] = line
                axes.set_xticks([-1, 0, 1], ["0.1", "1", "10"])
                axes.locator_params(axis="y", nbins=3)
                axes.axvline(0, color=GREY, lw=0.6, zorder=1)
                axes.set_ylim(0, max(0.05, axes.get_ylim()[1]))
                axes.set_title(title if name == names[0] else "")
                axes.set_xlabel("temperature (log scale)" if name == names[-1] else "")
                axes.set_ylabel("" if column else f"{shorten(name, 18)} (SD)")
        legend(figure, list(entries.values()))
