"""The benchmark's page: throughput against latency, a curve for each model."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from ...analysis.report import Report, listed, look, shorten
from ...studies.reporting.privacy import portable
from . import advice
from .sweep import Sweep

_SHOWN = {
    "model": "model",
    "concurrency": "in flight",
    "requests_per_s": "req/s",
    "output_tokens_per_s": "tokens/s",
    "ttft_p50": "first token",
    "latency_p50": "p50",
    "latency_p90": "p90",
    "error_rate": "errors",
    "rate_limited": "429s",
    "cost_per_1000": "$ for 1,000",
}


def write_page(sweeps: Sequence[Sweep], title: str, folder: Path) -> Path:
    simulated = any(level.simulated for sweep in sweeps for level in sweep.levels)
    report = Report(folder, advice.TITLE, subtitle=title, simulated=simulated)
    for warning in advice.warnings(sweeps):
        report.notice(warning)

    report.section("Throughput against latency")
    if measured := [sweep for sweep in sweeps if sweep.knee]:
        caption = (
            "Each point is a load, marked with the conversations in flight. Further right is "
            "faster, and a curve that turns upwards is queueing. Rings mark the knees."
        )
        height = 4.2 + 0.2 * (len(measured) // 3)
        with report.figure("throughput_latency", caption, size=(7, height)) as figure:
            _curves(figure.subplots(), measured)
            figure.legend(loc="outside lower center", ncols=min(3, len(measured)))
        lines = advice.projection(sweeps)
        for line in lines[-1:]:  # Of several models, the last line has them all together.
            detail = "A model's knee is the lightest load that comes close to its best rate."
            names = listed((sweep.model.name for sweep in measured), 4)
            report.finding(
                line.replace("Together these", f"Together, {names}", 1),
                detail,
                figure="throughput_latency",
            )
        report.section("The study")
        for line in lines:
            report.paragraph(line)
        with report.folded("Settings to add to its tables"):
            report.quote(advice.settings(sweeps))
    else:
        report.finding("No model kept up with any of the loads.")
        report.too_little("the figure", "no model kept up with any load")

    if rows := advice.records(sweeps):
        report.section("Measurements")
        levels = pd.DataFrame(rows)
        summary = levels[list(_SHOWN)].rename(columns=_SHOWN)
        caption = "Times are in seconds, errors and 429s shares of 1, and cost for conversations."
        if rates := dict.fromkeys(f"{row['rate']:g}" for row in rows if row["rate"]):
            caption += f" Conversations were begun at {listed(rates)} a second, and “in flight” is "
            caption += "the mean that resulted."
        report.table("summary", summary, caption, rows=len(rows))
        stages = pd.DataFrame(
            {"model": row["model"], "concurrency": row["concurrency"], **stage}
            for row in rows
            for stage in row["stages"]
        )
        with report.folded("By stage"):
            report.table("stages", stages, "Median times and mean tokens.", rows=len(stages))
        report.table("levels", levels.drop(columns=["stages", "errors"]), "Every figure.", rows=0)
    report.section("Methods")
    asked = (
        f"{model.name} ({portable(model.settings.id)} through {model.settings.provider})"
        for model in (sweep.model for sweep in sweeps)
    )
    report.paragraph(f"We asked {listed(asked)} on {datetime.now(UTC):%Y-%m-%d}. {advice.METHOD}")
    return report.write()


def _curves(axes: Axes, sweeps: Sequence[Sweep]) -> None:
    for number, sweep in enumerate(sweeps):
        colour, marker = look(number)
        levels = [level for level in sweep.levels if level.conversations_per_s]
        points = [(level.requests_per_s, level.latency_p90 or 0) for level in levels]
        label = f"{shorten(sweep.model.name, 22)} ({shorten(sweep.model.settings.provider, 14)})"
        axes.plot(*zip(*points, strict=True), color=colour, marker=marker, label=label)
        for place, (level, point) in enumerate(zip(levels, points, strict=True)):
            # Past a rate limit the points lie together, so neighbours take opposite sides.
            offset = (8, 6) if place % 2 else (8, -11)
            text = str(level.concurrency)
            axes.annotate(text, point, offset, textcoords="offset points", color=colour, size=8)
            if level is sweep.knee:
                axes.scatter(*point, s=170, facecolors="none", edgecolors=colour)
    axes.set(xscale="log", yscale="log")
    axes.set(xlabel="Requests a second", ylabel="Latency, 90th percentile (s)")
    axes.margins(0.08)
    low, high = axes.get_ylim()
    axes.set_ylim(low / 1.5, high * 1.5)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter(StrMethodFormatter("{x:,g}"))
        axis.set_minor_formatter(NullFormatter())
