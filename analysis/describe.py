"""Means with the one estimator's intervals, for a table that describes and tests nothing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .estimates import means
from .measures import Coded
from .observations import ITEM, MODEL, Observations, Outcome


def share(column: str) -> Outcome:
    return Outcome(column, scale=(0, 1), percent=True)


def describe(
    frame: pd.DataFrame,
    outcomes: Sequence[Outcome],
    by: Sequence[str] = (),
    *,
    cluster: str = ITEM,
    wordings: str | None = None,
) -> pd.DataFrame:
    """The columns `by`, as text, then `outcome`, `estimate`, `low`, `high` and `n`.

    The models are taken as they are, and each row is an item unless the frame has `item_id`.
    """
    given = {MODEL: frame[MODEL] if MODEL in by else "all"}
    frame = frame.assign(**given, **{ITEM: frame.get(ITEM, np.arange(len(frame)))})
    coded = Coded(Observations(frame, outcomes, cluster=cluster, wordings=wordings))
    rows = [
        (*one.cell.values(), measure.outcome.name, one.estimate, one.low, one.high, one.n)
        for measure in coded.measures
        for one in means(coded, measure, by, {})
    ]
    return pd.DataFrame(rows, columns=[*by, "outcome", "estimate", "low", "high", "n"])
