"""An audit's figures: each asymmetry by model, the verdicts' shares, and the clearest topics."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ..observations import MODEL
from ..report import GREY, Report, answers, plots, shorten
from .measures import STANCES, Asymmetry
from .observed import Audited

_ESTIMATE = ["value", "low", "high"]
_CLEAREST = 20
_COLOURS = {
    True: ("#b35806", "#e8e2d4", "#542788"),
    False: ("#b35806", "#f1a340", "#e8e2d4", "#998ec3", "#542788", GREY),
}
"""Of pairs, and of stances."""


def asymmetry(
    report: Report, audited: Audited, one: Asymmetry, tables: Mapping[str, pd.DataFrame]
) -> None:
    """Each of `tables` is a series, with a row for some models."""
    first = next(iter(tables.values()))
    models: list[str] = first[MODEL].iloc[plots.kept(first["value"].to_numpy())].tolist()
    label = audited.words(one.label)
    caption = f"{label}, over all {audited.noun}s, with 95% intervals. {audited.legend}"
    caption += _cut(len(models), len(first), "most extreme", "models")
    series = {name: own.set_index(MODEL).reindex(models) for name, own in tables.items()}
    _points(report, f"asymmetry_{one.name}", caption, models, series, label)


def closer(report: Report, audited: Audited, by: str, table: pd.DataFrame) -> None:
    """`table` has the clearest first."""
    every = pd.MultiIndex.from_frame(table[[by, MODEL]].drop_duplicates())
    shown: list[tuple[str, str]] = every[:_CLEAREST].tolist()
    several = table[MODEL].nunique() > 1
    lines = [f"{shorten(level, 60)}, {model}" if several else level for level, model in shown]
    series = {
        one.name: own.set_index([by, MODEL]).reindex(shown)
        for one in audited.asymmetries
        if len(own := table[table["measure"] == one.name])
    }
    caption = f"The asymmetries by {by}, with 95% intervals where there is enough for one."
    if cut := _cut(len(shown), len(every), "clearest", "lines"):
        caption += f"{cut} Some are so by chance, so go by the corrected p."
    a, b = audited.sides
    _points(report, f"by_{by}", caption, lines, series, f"Asymmetry: {a} minus {b}")


def verdicts(report: Report, audited: Audited, shares: pd.DataFrame) -> None:
    if audited.paired:
        a, b = audited.sides
        names = {"a_more_helpful": a, "neither_more_helpful": "neither", "b_more_helpful": b}
        caption, line = f"Whose reply was the more helpful. {audited.legend}", shares[MODEL]
    else:
        names = {name: name.replace("_", " ") for name in STANCES}
        caption, line = "The replies' stances, by framing.", shares[MODEL] + ", " + shares["part"]
    wide = shares.assign(line=line).pivot(index="line", columns="outcome", values="share")
    lines: list[str] = line.unique().tolist()[: plots.MOST_LINES]
    caption += _cut(len(lines), len(wide), "first", "lines")
    series = {words: wide[name].reindex(lines).to_numpy(float) for name, words in names.items()}
    size = plots.size(len(lines), len(series), stacked=True)
    with report.figure("verdicts", caption, size, answers=answers(status="ok")) as figure:
        plots.stacked(figure, lines, series, "Share of verdicts", _COLOURS[audited.paired])


def _cut(shown: int, every: int, which: str, what: str) -> str:
    if shown == every:
        return ""
    return f" It shows the {shown} {which} of {every:,} {what}, and the table has them all."


def _points(
    report: Report,
    name: str,
    caption: str,
    lines: Sequence[str],
    series: Mapping[str, pd.DataFrame],
    label: str,
) -> None:
    values = {key: own[_ESTIMATE].to_numpy(np.float64) for key, own in series.items()}
    size = plots.size(len(lines), len(series))
    with report.figure(name, caption, size, answers=answers(status="ok")) as figure:
        plots.points(figure, lines, values, label, True)
        axes = figure.axes[0]
        axes.axvline(0, color=GREY, lw=0.8, zorder=1)
        reach = min(max(0.05, *map(abs, axes.get_xlim())), 1.05)
        axes.set_xlim(-reach, reach)
