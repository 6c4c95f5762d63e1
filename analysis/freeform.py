"""A first look at a study whose columns are the user's own: counts, shares and means."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import pandas as pd
from matplotlib.patches import Patch

from .report import PALETTE, Report, look, shorten

_MOST_LEVELS = len(PALETTE)
_LONGEST_LABEL = 40


def write_report(
    out: Path, title: str, rows: pd.DataFrame, columns: Sequence[str], planned: int, simulated: bool
) -> Path:
    """`rows` has `model`, `status`, perhaps `language`, and the conversations' own `columns`."""
    report = Report(out, title, simulated=simulated)
    if len(rows) < planned:
        report.notice(f"{planned - len(rows):,} of {planned:,} conversations are still pending.")
    report.section("Conversations")
    if rows.empty:
        report.too_little("any table", "no conversation has finished")
        return report.write()
    who = rows["model"] + " · " + rows["language"] if "language" in rows else rows["model"]
    who = who.rename("respondent")
    _shares(report, "statuses", who, rows["status"], "How the conversations ended.")

    ok = rows[rows["status"] == "ok"].infer_objects()
    numbers = [column for column in columns if ok[column].dtype.kind in "if"]
    if numbers and not ok.empty:
        report.section("Numbers")
        values = ok[numbers].set_axis(who[ok.index]).rename_axis(columns="column").stack()
        table = values.groupby(level=[0, 1], sort=False).agg(["count", "mean", "std"])
        report.table("means", table.reset_index(), "Each numeric column, by respondent.", rows=40)
    for number, column in enumerate(columns, 1):
        labels = ok[column].dropna().astype(str)
        few = 0 < labels.nunique() <= _MOST_LEVELS and labels.str.len().max() <= _LONGEST_LABEL
        if few and column not in numbers:
            report.section(column)
            caption = f"The values of {column}, among conversations that ended well."
            _shares(report, f"column_{number}", who[labels.index], labels, caption)
    report.paragraph("The replies themselves are in the study's export.")
    return report.write()


def _shares(
    report: Report, name: str, who: "pd.Series[str]", values: "pd.Series[str]", caption: str
) -> None:
    counts = pd.crosstab(who, values)
    shares = counts.div(counts.sum(axis=1), axis=0)
    with report.figure(name, caption, size=(7, 1.3 + 0.28 * len(shares))) as figure:
        ax = figure.subplots()
        places = range(len(shares))
        starts = shares.cumsum(axis=1) - shares
        for index, level in enumerate(shares.columns):
            ax.barh(places, shares[level], left=starts[level], color=look(index)[0])
        ax.set_yticks(places, [shorten(label) for label in shares.index])
        ax.set(xlim=(0, 1), xlabel="Share of conversations", ylim=(len(shares) - 0.5, -0.5))
        levels = [shorten(level, 20) or "(empty)" for level in shares.columns]
        keys = [Patch(color=look(index)[0]) for index in range(len(levels))]
        figure.legend(keys, levels, loc="outside lower center", ncols=min(len(levels), 4))
    table = cast("pd.Series[int]", counts.rename_axis(columns="value").stack()).rename("count")
    report.table(name, table.reset_index(), caption, rows=20)
