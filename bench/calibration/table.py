"""The suite's results as a CSV, and their summary in a page of the manual."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from .suite import FALSE_PAGES, FINDABLE, Result

_HEADER = (
    "| Report | Situations | Pages | False pages: all, and the worst situation | Lowest coverage "
    "| Smallest effect found | Limits missed |\n|---|--:|--:|--:|--:|--:|--:|\n"
)


def table(results: Iterable[tuple[str, str, Result]]) -> pd.DataFrame:
    """From each result with its report and its situation."""
    rows = [
        (report, situation, *one.rate, one.share, one.error, one.cases, one.holds())
        for report, situation, one in results
    ]
    names = ["statistic", "counted", "least", "most", "share", "error", "cases", "holds"]
    return pd.DataFrame(rows, columns=["report", "situation", *names]).round(4)


def summary(results: pd.DataFrame) -> str:
    lines: list[str] = []
    for report, own in results.groupby("report"):
        pages, covered, found = (
            own[own["counted"] == kind] for kind in (FALSE_PAGES.kind, "coverage", FINDABLE.kind)
        )
        total = int(pages["cases"].sum())
        false = (pages["share"] * pages["cases"]).sum() / max(total, 1)
        span = dict.fromkeys(f"{share:.0%}" for share in found["share"].agg(["min", "max"]))
        cells = [
            str(report).replace("_", " "),
            str(own["situation"].nunique()),
            f"{total:,}" if total else "",
            f"{false:.1%}, {pages['share'].max():.1%}" if total else "",
            f"{covered['share'].min():.1%}" if len(covered) else "",
            " to ".join(span) if len(found) else "",
            f"{(~own['holds']).sum()} of {len(own)}",
        ]
        lines.append(f"| {' | '.join(cells)} |\n")
    return _HEADER + "".join(lines)


def renew(page: Path, results: pd.DataFrame, replaced: list[str]) -> None:
    """Write the CSV beside the page, and the page's table. Earlier rows stay, unless a new one
    has the same values in the `replaced` columns."""
    path = page.with_suffix(".csv")
    if path.exists():
        old = pd.read_csv(path)
        again = old.set_index(replaced).index.isin(results.set_index(replaced).index)
        results = pd.concat([old[~again], results]).sort_values("report", kind="stable")
    results.to_csv(path, index=False, lineterminator="\n")
    text = re.sub(
        r"(^\|.*\n)+", lambda _: summary(results), page.read_text("utf-8"), count=1, flags=re.M
    )
    page.write_text(text, "utf-8")
