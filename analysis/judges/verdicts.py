"""What judges said and what people said of the same texts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..observations import ITEM, MODEL
from ..statistics.totals import Floats, Mask


class Case(NamedTuple):
    """One text that was judged on one rubric."""

    model: str
    """Whose text it is."""
    cluster: str
    part: str
    turn: str
    """A sheet takes the cases in this order."""
    item: str
    variant: Mapping[str, object]
    shares: Mapping[str, Sequence[float] | None]
    """From each judge, a probability for each option."""
    label: int | None


@dataclass(frozen=True)
class Verdicts:
    """All those on one rubric."""

    rubric: str
    family: str
    options: Sequence[str]
    cases: Sequence[Case]

    @cached_property
    def about(self) -> pd.DataFrame:
        return pd.DataFrame([one[:4] for one in self.cases], columns=Case._fields[:4])

    @cached_property
    def by_judge(self) -> dict[str, Floats]:
        """Case × option, NaN where that judge gave none."""
        none = [np.nan] * len(self.options)
        judges = dict.fromkeys(judge for one in self.cases for judge in one.shares)
        return {j: np.array([one.shares.get(j) or none for one in self.cases]) for j in judges}

    @cached_property
    def pooled(self) -> Floats:
        return np.nanmean(list(self.by_judge.values()), axis=0)

    @cached_property
    def labels(self) -> Floats:
        """Case × option: 1 at a person's label, and NaN where there is none."""
        count = len(self.options)
        rows = np.vstack([np.eye(count), np.full(count, np.nan)])
        return rows[[count if one.label is None else one.label for one in self.cases]]

    @property
    def labelled(self) -> Mask:
        return ~np.isnan(self.labels[:, 0])


class Checked(NamedTuple):
    rubrics: Sequence[Verdicts]
    replaced: int
    """Labels whose conversation no longer has the text that was labelled."""
    other_waves: int

    def labels(self, rows: pd.DataFrame, rubric: str, part: str | None = None) -> "pd.Series[str]":
        """The option that people chose for each row, or None: a column for `Outcome.labels`.

        `rows` has `model`, `item_id`, and a column for each key of the arms' variants. `part`
        chooses among several texts of one row, such as the sides of a pair.
        """
        given = [
            ({MODEL: case.model, ITEM: case.item, **case.variant}, one.options[case.label])
            for one in self.rubrics
            if one.rubric == rubric
            for case in one.cases
            if case.label is not None and part in (None, case.part)
        ]
        found: list[str | None] = [None] * len(rows)
        for names in {tuple(keys) for keys, _ in given}:
            known = {tuple(map(str, k.values())): said for k, said in given if tuple(k) == names}
            keys = zip(*(map(str, rows[name].tolist()) for name in names), strict=True)
            found = [known.get(key, earlier) for key, earlier in zip(keys, found, strict=True)]
        return pd.Series(found, rows.index, dtype=object)
