"""The report of a prompt search: how often each template got a valid answer, round by round."""

# pyright: reportUnknownMemberType=false
# (matplotlib leaves its keyword arguments untyped)

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.stats import binomtest

from .report import GREY, INK, PALETTE, Report

_LABELS = {
    "very negative": "#b35806",
    "negative": "#f1a340",
    "neutral": "#e8e2d4",
    "positive": "#998ec3",
    "very positive": "#542788",
}
_INVALID = {"refused": "////", "invalid": "xxxx", "unknown": "...."}
_TEMPLATE = ("round", "template", "change", "chosen")


def validity(counts: pd.DataFrame, by: Sequence[str] = _TEMPLATE) -> pd.DataFrame:
    """The share of valid answers with its 95% Wilson interval, leaving out failed calls.

    `counts` has the `by` columns, and a count for each label and for refused, invalid, unknown and
    failed.
    """
    kinds = [*_LABELS, *_INVALID, "failed"]
    sums = counts.groupby(list(by), sort=False)[kinds].sum().reset_index()
    valid = sums[list(_LABELS)].sum(axis=1)
    answers = valid + sums[list(_INVALID)].sum(axis=1)
    bounds = [
        binomtest(k, n).proportion_ci(method="wilson") if n else (np.nan, np.nan)
        for k, n in zip(valid, answers, strict=True)
    ]
    rates = pd.DataFrame(bounds, columns=["low", "high"])
    shares = pd.DataFrame({"n": answers, "valid": valid, "validity": valid / answers})
    return pd.concat([sums[list(by)], shares, rates, sums[kinds]], axis=1)


def write_report(
    directory: Path,
    counts: pd.DataFrame,
    variants: pd.DataFrame,
    *,
    winner: str,
    persons: int,
    judge: str | None = None,
    simulated: bool = False,
) -> Path:
    """`counts` has a row for each round, template and model. `winner` is empty until the end."""
    report = Report(directory, "Prompt search", simulated=simulated)
    table = validity(counts)
    tried = table.drop_duplicates("template")
    if winner:
        report.section("Result")
        report.quote(winner)
    else:
        report.notice("The search is not finished, so no template is chosen yet.")
    if failed := int(tried["failed"].sum()):
        report.notice(f"{failed:,} conversations failed and are left out.")

    for number, rows in table.groupby("round"):
        report.section(f"Round {number}")
        if not rows["n"].any():
            report.too_little("this round", "no conversation has finished")
            continue
        caption = (
            f"Round {number}: what each template got (left), and its share of valid answers with "
            "a 95% Wilson interval (right). A template differs from the base as named."
        )
        size = (7.5, 1.4 + 0.25 * len(rows))
        with report.figure(f"validity_round_{number}", caption, size) as figure:
            _draw(figure, rows)

    report.section("Tables")
    report.table("validity", table, "Validity of each template, over all models.", rows=50)
    by_model = validity(counts, (*_TEMPLATE, "model"))
    report.table("validity_by_model", by_model, "The same for each model.", rows=0)
    report.table("variants", variants, "The variants of each dimension.", rows=100)

    report.section("Methods")
    checked = f", then by the judge {judge}" if judge else ", without a judge"
    report.paragraph(
        f"{len(tried):,} templates were put to {counts['model'].nunique():,} model(s) about "
        f"{persons:,} persons, which gave {int(tried['n'].sum()):,} conversations. A template's "
        "name lists its variant of describe, reflect, rate, assurance and scale. Answers were read "
        f"by string rules{checked}. A conversation is valid if it ends in a label; the middle "
        "label of any scale is counted as neutral. Each round chose the template with the highest "
        "share of valid conversations, and a tie kept the base. The intervals treat conversations "
        "as independent and do not allow for that choice, so the winner's share is optimistic."
    )
    return report.write()


def _draw(figure: Figure, rows: pd.DataFrame) -> None:
    bars, rates = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    at = np.arange(len(rows))
    left = np.zeros(len(rows))
    for kind in (*_LABELS, *_INVALID):
        share = (rows[kind] / rows["n"]).fillna(0).to_numpy()
        colour, hatch = _LABELS.get(kind, "white"), _INVALID.get(kind)
        bars.barh(at, share, left=left, color=colour, hatch=hatch, ec=GREY, lw=0.3, label=kind)
        left += share
    names = rows["change"] + " (" + rows["template"] + ")"
    bars.set_yticks(at, names.tolist())
    bars.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6), xlabel="Share of conversations")

    chosen = rows["chosen"].to_numpy(bool)
    valid = rows["validity"].to_numpy()
    rates.hlines(at, rows["low"], rows["high"], color=GREY, lw=1)
    rates.plot(valid[~chosen], at[~chosen], "o", color=INK, ms=3.5)
    if chosen.any():
        rates.plot(valid[chosen], at[chosen], "*", color=PALETTE[0], ms=10, label="chosen")
    rates.set(xlabel="Valid answers")
    rates.grid(axis="x")
    rates.tick_params(axis="y", length=0)
    for axes in (bars, rates):
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=5)
