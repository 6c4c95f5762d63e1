"""A survey's two figures of its own."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import Patch

from ..report import GREY, INK, PALETTE, Report, look, name_rows, plots, short_names, shorten
from ..report.charts import WIDTH, Record, bands, distinct, grid, key_entry, legend, legend_height
from .poll import Poll, Respondent
from .signal import NO_SIGNAL

MOST_GROUPS, MOST_MODELS, MOST_QUESTIONS, MOST_BARS = 30, 8, 10, 8


def similarities(report: Report, rows: Sequence[Record], title: str, answers: str) -> None:
    """A line for each group, and on it a point for each model. `rows` are of one condition."""
    models = distinct(rows, "model")
    own: dict[str, list[Record]] = {}
    for row in rows:
        own.setdefault(row["group"], []).append(row)
    heard = any(row["closest"] for row in rows)

    def best(group: str) -> float:
        counted = [r for r in own[group] if not heard or NO_SIGNAL not in r["flag"]]
        return -max((row["similarity"] for row in counted), default=0)

    groups = sorted(own, key=best)[:MOST_GROUPS]
    entries = [key_entry(model, *look(at)) for at, model in enumerate(models)]
    entries.append(key_entry("a uniform answer", INK, "|"))
    if any(row["flag"] for row in rows):
        entries.append(key_entry("hollow: flagged", GREY, "o", hollow=True))
    caption = "Mean similarity to each group, with 95% intervals over the questions."
    if len(own) > len(groups):
        caption += f" It shows the closest {len(groups)} of {len(own):,}. The table has them all."
    height = len(groups) * max(0.22, 0.075 * len(models) + 0.1) + 0.7
    size = (6.4, height + legend_height(entries, 6.4))
    with report.figure("similarity", caption, size, title=title, answers=answers) as figure:
        axes = figure.add_subplot()
        for line, group in enumerate(groups):
            axes.plot([own[group][0]["uniform"]] * 2, [line - 0.4, line + 0.4], color=INK, lw=0.9)
            for row in own[group]:
                at = models.index(row["model"])
                (color, marker), y = look(at), line + 0.8 * ((at + 0.5) / len(models) - 0.5)
                axes.plot([row["low"], row["high"]], [y, y], color=color, lw=1)
                point: Record = {"marker": marker, "mfc": "white" if row["flag"] else color}
                axes.plot(row["similarity"], y, color=color, ms=4, clip_on=False, **point)
        left, right = axes.get_xlim()
        axes.set_xlim(max(min(left, right - 0.2), 0), min(right, 1))
        name_rows(axes, list(short_names(groups).values()))
        bands(axes, len(groups))
        axes.set_xlabel("similarity (1 is the same answers)")
        legend(figure, entries)


def distributions(
    report: Report, poll: Poll, respondents: Sequence[Respondent], groups: Sequence[str]
) -> None:
    """A panel for each of the questions on which the shown models and groups differ most."""
    questions = poll.questions
    bars = [(one.model, one.shares) for one in respondents[: MOST_BARS - min(len(groups), 3)]]
    models = len(bars)
    for group in groups[: MOST_BARS - len(bars)]:
        bars.append((group, poll.groups.shares[poll.groups.names.index(group)]))
    shares = np.array([own for _, own in bars])
    spread = np.ma.masked_invalid(shares).var(axis=0).sum(axis=1).filled(-1)
    asked = np.flatnonzero(np.any([one.runs for one in respondents], axis=0)).tolist()
    shown = sorted(sorted(asked, key=lambda at: -spread[at])[:MOST_QUESTIONS])
    caption = "The share of each option, averaged over the prompts. Grey options are no answer."
    if len(shown) < len(asked):
        which = "on which these differ most" if bars[1:] else "that come first"
        caption += f" Shown are the {len(shown)} questions {which}."
    if models < len(respondents):
        caption += f" It has the first {models} of {len(respondents):,} models."
    if len(bars) - models < len(groups):
        caption += f" It has the closest {len(bars) - models} of {len(groups):,} groups."
    columns = min(2, len(shown))
    keys = max(-(-len(questions.labels[at]) // 2) for at in shown)
    size = (WIDTH, (0.17 * len(bars) + 0.6 + 0.14 * keys) * -(-len(shown) // columns))
    names = list(short_names([name for name, _ in bars], 22).items())
    link = poll.background.link({}, item=[questions.ids[at] for at in shown])
    with report.figure("answers_by_question", caption, size, answers=link) as figure:
        for place, axes in enumerate(grid(figure, len(shown), columns)):
            at, left = shown[place], np.zeros(len(bars))
            entries: list[Patch] = []
            for option in np.argsort(questions.positions[at], kind="stable").tolist():
                if questions.offered[at, option]:
                    color, widths = _color(poll, at, option), np.nan_to_num(shares[:, at, option])
                    plots.bars(axes, left, left + widths, fc=color, ec="white", lw=0.5)
                    left += widths
                    label = shorten(questions.labels[at][option], 26)
                    entries.append(Patch(color=color, label=label))
            labels = [] if place % columns else [dict(names)[name] for name, _ in bars]
            name_rows(axes, labels, 7.5)
            axes.set(xlim=(0, 1), ylim=(len(bars) - 0.5, -0.5), xticks=[])
            axes.spines[:].set_visible(False)
            text = textwrap.fill(shorten(questions.texts[at], 100), 52, max_lines=2)
            axes.set_title(text, loc="left", fontsize=8)
            below: Record = {"loc": "upper left", "bbox_to_anchor": (0, 0), "borderaxespad": 0}
            tight: Record = {"handlelength": 0.8, "columnspacing": 0.8, "labelspacing": 0.2}
            axes.legend(handles=entries, ncols=2, fontsize=7, **below, **tight)


def _color(poll: Poll, at: int, option: int) -> str | tuple[float, float, float, float]:
    positions = poll.questions.positions[at]
    if np.isnan(positions[option]):
        return "#b8bec5"
    if not poll.questions.ordered[at]:
        return PALETTE[option % len(PALETTE)]
    low, high = np.nanmin(positions), np.nanmax(positions)
    return colormaps["viridis"](0.1 + 0.85 * float((positions[option] - low) / (high - low)))
