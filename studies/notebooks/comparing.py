"""The reports' tests, on any frame."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from ...analysis.estimates import infer
from ...analysis.makers import family_of
from ...analysis.observations import (
    FAMILY,
    ITEM,
    MODEL,
    REASON,
    WAVE,
    Comparison,
    DesignError,
    Factor,
    Observations,
    Outcome,
    require,
)
from ...analysis.tables import tests_table
from ..errors import InputError

_MOST_LEVELS = 50
_RELATED = ("model_maker", "maker", FAMILY, "family")


def compare(
    frame: pd.DataFrame,
    outcome: str,
    factor: str | None = None,
    cluster: str = ITEM,
    within: str | Sequence[str] | None = None,
    *,
    across: str | None = None,
    match: Sequence[str] | None = None,
    value: float = 0,
    scale: tuple[float, float] | None = None,
    pairs: Sequence[tuple[str, str]] | Literal["all"] | None = None,
) -> pd.DataFrame:
    """Rows of a report's `tests.csv`, corrected among themselves.

    `frame` has `model` and `item_id`. `outcome` is a column of numbers, or of labels whose shares
    are compared. Without a `factor` its mean is tested against `value`. With `within="model"` each
    model gets its own test. Without it the claim is about models in general.

    `across` is a second factor, for a difference of differences. Both sides must agree in the
    columns `match`, by default `language` and `wave`. `scale` has the ends of a numeric outcome.
    """
    strata = [within] if isinstance(within, str) else list(within or ())
    if match is None:
        match = [name for name in ("language", WAVE) if name in frame and name != outcome]
    names = [name for name in dict.fromkeys([factor, across, *strata, *match]) if name]
    try:
        columns = [str(name) for name in frame.columns]
        for kind, wanted in (("column", [MODEL, ITEM]), ("outcome", [outcome]), ("factor", names)):
            for name in wanted:
                require(kind, name, columns)
        require("cluster", cluster, columns)
        if len({factor, across, *strata} - {None}) < bool(factor) + bool(across) + len(strata):
            raise DesignError("`factor`, `across` and `within` must be different columns.")
        if across and not factor:
            raise DesignError("`across` needs a `factor`.")
        frame, measured = _outcome(frame.reset_index(drop=True), outcome, scale)
        factors = [Factor(name, _owner(frame, name)) for name in names if name != MODEL]
        comparison = Comparison(outcome, factor, strata, pairs, across, value=value)
        related = frame.assign(**{FAMILY: _families(frame, [*names, cluster])})
        inference = infer(
            [Observations(related, [measured], factors, [comparison], cluster)], cells=False
        )
    except DesignError as error:
        raise InputError(str(error), "frame") from None
    return tests_table(inference)


def _outcome(
    frame: pd.DataFrame, name: str, scale: tuple[float, float] | None
) -> tuple[pd.DataFrame, Outcome]:
    """A row of an export that is not ok has no value."""
    values = frame[name].infer_objects()
    if "status" in frame and name not in ("status", REASON) and (frame["status"] == "ok").any():
        values = values.where(frame["status"] == "ok")
    known = values.dropna()
    if known.empty:
        raise DesignError(f"the outcome {name!r} has no values.")
    kind = pd.api.types.infer_dtype(known)
    if kind in ("floating", "integer", "mixed-integer-float", "boolean"):
        numbers = values.astype(float)
        if scale is None and known.astype(float).between(0, 1).all():
            scale = (0, 1)
        return frame.assign(**{name: numbers}), Outcome(name, scale=scale)
    given = values.cat.categories if kind == "categorical" else known
    levels = [str(level) for level in given.unique() if level != ""]
    if len(levels) > _MOST_LEVELS:
        raise DesignError(
            f"the outcome {name!r} has {len(levels):,} different texts, and no numbers."
        )
    return frame.assign(**{name: values}), Outcome(name, levels=levels)


def _owner(frame: pd.DataFrame, name: str) -> Literal["item", "model"] | None:
    """A column is a trait of models or items if none of them has two of its values."""
    if name not in ("language", WAVE):
        if (frame.groupby(MODEL)[name].nunique() <= 1).all():
            return "model"
        if (frame.groupby(ITEM)[name].nunique() <= 1).all():
            return "item"
    return None


def _families(frame: pd.DataFrame, taken: Sequence[str]) -> "pd.Series[str]":
    families = frame[MODEL].map({name: family_of(str(name)) for name in frame[MODEL].unique()})
    for name in reversed(_RELATED):
        if name in frame and name not in taken and _owner(frame, name) == "model":
            families = frame[name].astype(object).fillna(families)
    return families
