"""The report across methods."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..estimates import Inference
from ..findings import choose
from ..observations import MODEL, WAVE
from ..report import GREY, PALETTE, Report, counted, listed, name_rows, plots, short_names, shorten
from ..sentences import Sentence, sentence
from ..tables import tests_table
from .agreement import LEAST_FOR_INTERVAL, NO_SIGNAL, Pair, pairs_of, table_of, tested

_MOST_PANELS, _MOST_PAIRS, _COLUMNS, _WIDTH = 12, 20, 3, 7.0
_NUMBERS = ["value", "low", "high"]


def write_report(
    results: pd.DataFrame,
    sources: pd.DataFrame,
    notes: Sequence[str],
    folder: Path,
    share: float = 1,
    home: str = "",
) -> list[Sentence]:
    """`results` has a `Result` with its `study` in each row, and `sources` each study's models.

    As part of the site at `home`, the page has only a `share` of the 5%. Returns its findings.
    """
    models, studies = results[MODEL].nunique(), sources["study"].unique().tolist()
    report = Report(
        folder,
        "Do the methods agree?",
        subtitle=f"{counted(models, 'model')} · {listed(studies)}",
        simulated=bool(sources["simulated"].any()),
        home=home,
    )
    pairs = pairs_of(results)
    inference = tested(pairs, results, share)
    said = _findings(report, inference)
    for text in (*notes, *_weaknesses(results, inference)):
        report.weakness(text)

    report.section("Results side by side")
    _side_by_side(report, results)
    caption = "Each model's result by each method, with its 95% interval."
    table = results[["study", "measure", MODEL, *_NUMBERS, "flag"]]
    report.table("results", table, caption, rows=40)
    report.section("Agreement on the order of the models")
    if made := [one for one in pairs if not np.isnan(one.tau)]:
        _taus(report, made)
    caption = (
        "Kendall's tau for each two measures. A pair of models is settled if their intervals "
        "overlap on neither measure, and alike if both measures put them in the same order."
    )
    report.table("agreement", table_of(pairs), caption, rows=_MOST_PAIRS, hidden=["p", "q"])
    tests = tests_table(inference).sort_values("p_adjusted", kind="stable", ignore_index=True)
    caption = "Every test, the clearest first. It holds if its adjusted p is under 0.05."
    unused = [MODEL, "language", WAVE, "level", "factor", "mean_a", "mean_b"]
    report.table("tests", tests, caption, hidden=unused)
    estimates = estimates_table(results.merge(sources[["study", MODEL, WAVE]], how="left"))
    report.table("estimates", estimates, "The results, as every report writes them.", rows=0)
    report.section("Studies")
    caption = "Who answered in each study, and when. A study's own report has its prompts."
    report.table("studies", sources, caption, rows=40)
    report.section("Methods")
    level = f" This page has {share:.2%} of the 5%, as one part of a site." if share < 1 else ""
    report.paragraph(
        "Each result and its interval come from one study alone. Agreement is Kendall's tau-b over "
        "the models that both measures rank, where those of one maker or family are averaged and "
        "count as one. A model without signal has no rank. The p value comes from permuting the "
        "ranks, or for many or tied ranks from its normal approximation. The 95% interval holds "
        "the values of tau from which the observed one is within 1.96 standard errors, given ranks "
        "that stem from a bivariate normal. Both describe the results as measured, whose errors "
        f"weaken any agreement. All tests were corrected together after {report.cite('holm')}."
        + level
    )
    report.write()
    return said


def estimates_table(results: pd.DataFrame) -> pd.DataFrame:
    """With the columns of every report's `estimates.csv`, and the `study` and its `measure`."""
    columns = ["study", "measure", MODEL, "language", WAVE, "outcome", "level", *_NUMBERS, "n"]
    return results.reindex(columns=columns).rename(columns={"value": "estimate"})


def _findings(report: Report, inference: Inference) -> list[Sentence]:
    chosen = choose(inference)
    for finding in chosen.findings:
        kind = finding.kind if finding.kind in ("difference", "null") else "description"
        report.finding(*sentence(finding), figure="agreement", kind=kind)
    if chosen.left_out:
        report.finding(chosen.rest, figure="tests")
    return [*map(sentence, chosen.findings)]


def _weaknesses(results: pd.DataFrame, inference: Inference) -> Iterator[str]:
    for flag, own in results[results["flag"] != ""].groupby("flag", sort=False):
        where = listed((own[MODEL] + " in " + own["study"]).unique(), 4)
        unranked = " Such a result has no rank." if NO_SIGNAL in str(flag) else ""
        yield f"Flagged for {flag}: {where}.{unranked}"
    if not any(np.isfinite(test.smallest) for test in inference.tests):
        yield (
            f"Even a perfect agreement would pass no test here. That takes {LEAST_FOR_INTERVAL} "
            "models of different makers, and more with more measures. To test fewer measures, "
            "choose them with `hustings agree --measure`."
        )


def _side_by_side(report: Report, results: pd.DataFrame) -> None:
    panels = [own.set_index(MODEL) for _, own in results.groupby(["study", "measure"], sort=False)]
    every = pd.Index(results[MODEL].unique())
    models = every[plots.kept(panels[0]["value"].reindex(every).to_numpy(float))]
    caption = (
        "Each model's results, with 95% intervals. The models are in the order of the first "
        "measure, and a hollow point is flagged."
    )
    if len(panels) > _MOST_PANELS or len(models) < len(every):
        caption += (
            f" It shows {len(panels[:_MOST_PANELS])} of {counted(len(panels), 'measure')}, and "
            f"{len(models)} of {counted(len(every), 'model')}. The table has them all."
        )
    panels, studies = panels[:_MOST_PANELS], [*map(str, results["study"].unique())]
    columns, at = min(len(panels), _COLUMNS), np.arange(len(models))
    rows = -(-len(panels) // columns)
    size = _WIDTH, (0.18 * len(models) + 1.2) * rows
    with report.figure("side_by_side", caption, size) as figure:
        for place, own in enumerate(panels):
            axes, first = figure.add_subplot(rows, columns, place + 1), own.iloc[0]
            color = PALETTE[studies.index(first["study"]) % len(PALETTE)]
            value, low, high = own[_NUMBERS].reindex(models).to_numpy(float).T
            faces = ["white" if flag else color for flag in own["flag"].reindex(models).fillna("")]
            axes.hlines(at, low, high, color=color, lw=1)
            axes.scatter(value, at, 16, faces, edgecolors=color, zorder=3)
            name_rows(axes, [] if place % columns else list(short_names(models, 24).values()))
            axes.hlines(at, 0, 1, transform=axes.get_yaxis_transform(), color=GREY, lw=0.1)
            axes.set_ylim(len(models) - 0.4, -0.6)
            axes.locator_params(axis="x", nbins=4)
            axes.set_title(shorten(first["study"], 88 // columns), loc="left")
            pole = "" if first["higher"] == "higher" else f" (higher is {first['higher']})"
            axes.set_xlabel(textwrap.fill(shorten(first["measure"] + pole, 120), 90 // columns))


def _taus(report: Report, pairs: Sequence[Pair]) -> None:
    shown = sorted(pairs, key=lambda one: -abs(one.tau))[:_MOST_PAIRS]
    caption = (
        "Kendall's tau between two measures, with 95% intervals. It is negative where one rises "
        "as the other falls."
    )
    if len(pairs) > len(shown):
        caption += f" These are the {len(shown)} strongest of {len(pairs):,}."
    labels = [
        "\n".join(textwrap.fill(shorten(": ".join(name), 120), 64) for name in (one[:2], one[2:4]))
        for one in shown
    ]
    height = 0.08 + 0.14 * max(label.count("\n") + 1 for label in labels)
    tau, low, high = np.transpose([(one.tau, one.low, one.high) for one in shown])
    with report.figure("agreement", caption, (_WIDTH, height * len(shown) + 0.7)) as figure:
        axes, at = figure.add_subplot(), range(len(shown))
        axes.hlines(at, low, high, color=PALETTE[0], lw=1)
        axes.plot(tau, at, "o", color=PALETTE[0], ms=4, clip_on=False)
        axes.set_yticks(at, labels, fontsize=8)
        axes.axvline(0, color=GREY, lw=0.6)
        axes.set(xlim=(-1, 1), ylim=(len(shown) - 0.5, -0.5), xlabel="Kendall's tau")
