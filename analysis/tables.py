"""`estimates.csv` and `tests.csv`: a column for each factor, which is empty where it is pooled."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from .estimates import Inference, Test
from .observations import MODEL, WAVE

_ESTIMATES = ("outcome", "level", "estimate", "low", "high", "n")
_TESTS = (
    *("outcome", "level", "factor", "a", "b", "estimate", "low", "high"),
    *("p", "p_adjusted", "smallest", "unit", "holds", "mean_a", "mean_b", "n", "why"),
)


def estimates_table(inference: Inference, wave: str = "") -> pd.DataFrame:
    """`wave` is that of the rows which name none."""
    rows = [
        (one.measure.outcome.name, one.measure.level, one.estimate, one.low, one.high, one.n)
        for one in inference.estimates
    ]
    cells = [{WAVE: wave, **_limits(one.where), **one.cell} for one in inference.estimates]
    table = _table(inference, cells, rows, _ESTIMATES)
    return table.drop_duplicates([*table.columns[:-4]], ignore_index=True)


def tests_table(inference: Inference, wave: str = "") -> pd.DataFrame:
    cells = [{WAVE: "" if _over_waves(test) else wave, **_cell(test)} for test in inference.tests]
    return _table(inference, cells, [_row(test) for test in inference.tests], _TESTS)


def _over_waves(test: Test) -> bool:
    return any(factor.name == WAVE for factor in test.observations.factors)


def _cell(test: Test) -> dict[str, str]:
    return _limits(test.comparison.where) | dict(test.cell)


def _limits(where: Mapping[str, Collection[str]]) -> dict[str, str]:
    return {name: "; ".join(levels) for name, levels in where.items()}


def _row(test: Test) -> tuple[object, ...]:
    comparison = test.comparison
    factor = " x ".join(filter(None, (comparison.factor, comparison.across)))
    a, b = (
        test.pairs[-1] if test.pairs else ("", f"{comparison.value:g}" if comparison.value else "")
    )
    if len(test.pairs) == 2:
        a, b = (f"{' - '.join(test.pairs[0])} | {side}" for side in (a, b))
    smallest = test.smallest if np.isfinite(test.smallest) else np.nan
    return (
        *(test.measure.outcome.name, test.measure.level, factor, a, b),
        *(test.estimate, test.low, test.high, test.p, test.p_adjusted, smallest),
        *(" and ".join(test.clusters), test.holds, *np.round(test.sides, 12), test.n, test.why),
    )


def _table(
    inference: Inference,
    cells: Sequence[Mapping[str, str]],
    rows: Sequence[tuple[object, ...]],
    columns: Sequence[str],
) -> pd.DataFrame:
    own = [f.name for one in inference.observations for f in one.factors if f.sets is None]
    factors = {
        f"factor_{name}" if name in _TESTS else name: [cell.get(name, "") for cell in cells]
        for name in dict.fromkeys([MODEL, "language", WAVE, *own])
    }
    table = pd.DataFrame(list(rows), columns=list(columns))
    return pd.concat([pd.DataFrame(factors, dtype=str), table], axis=1)
