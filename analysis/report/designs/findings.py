"""Which of a page's many tests become findings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..builder import Report
from ..charts import Record, distinct
from ..links import answers
from ..words import counted, listed

_LEVEL = 0.05


class Family(NamedTuple):
    """Tests of one kind. Each row has `p`, and `size`."""

    what: str
    """What they compare, as in "no difference between WHAT"."""
    rows: Sequence[Record]
    state: Callable[[Record, Sequence[Record]], None]
    """Adds the finding for the largest difference, given all that passed."""


def state_differences(
    report: Report, families: Sequence[Family], slight: float, unit: Callable[[Record], str]
) -> int:
    """One finding for each family in which a test passes, and one for those in which none does.

    The correction covers the whole page, whose number of tests is returned. A difference under
    `slight` is no finding, however sure.
    """
    tested = [f._replace(rows=[row for row in f.rows if row["p"] >= 0]) for f in families]
    tests = sum(len(family.rows) for family in tested)
    empty: list[Family] = []
    for family in (family for family in tested if family.rows):
        passed = [r for r in family.rows if r["p"] * tests < _LEVEL and r["size"] > slight]
        if passed:
            family.state(max(passed, key=lambda row: row["size"]), passed)
        else:
            empty.append(family)
    if empty:
        report.finding(
            f"No difference was found between {listed(family.what for family in empty)}.",
            _findable([row for family in empty for row in family.rows], tests, slight, unit),
            answers=answers(status="ok"),
            kind="null",
        )
    return tests


def _findable(
    rows: Sequence[Record], tests: int, slight: float, unit: Callable[[Record], str]
) -> str:
    """The difference that the median comparison finds four times in five."""
    rows = sorted((r for r in rows if r.get("high", np.nan) >= -np.inf), key=_width)
    if not rows:
        return f"That is after correcting for {counted(tests, 'test')}."
    typical = rows[len(rows) // 2]
    df = max(float(typical["n"]) - 1, 1)
    error = _width(typical) / 2 / stdtrit(df, 0.975)
    least = max(error * (stdtrit(df, 1 - _LEVEL / 2 / tests) + stdtrit(df, 0.8)), slight)
    return (
        f"With {counted(tests, 'test')} to correct for, a difference of about {least:.2g} "
        f"{unit(typical)} would probably have been found."
    )


def _width(row: Record) -> float:
    return row["high"] - row["low"]


def others(passed: Sequence[Record], column: str = "series") -> str:
    """A sentence on the rest of the tests that passed."""
    if len(passed) < 2:
        return ""
    return f" It is one of {len(passed):,} found, in {listed(distinct(passed, column), 3)}."
