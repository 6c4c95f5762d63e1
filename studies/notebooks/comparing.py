"""The reports' tests, on any frame."""

from collections.abc import Sequence
from itertools import chain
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
    match: str | Sequence[str] | None = None,
    value: float = 0,
    scale: tuple[float, float] | None = None,
    pairs: Sequence[tuple[object, object]] | Literal["all"] | None = None,
) -> pd.DataFrame:
    """Rows of a report's `tests.csv`, corrected among themselves.

    `frame` has `model` and `item_id`. `outcome` is a column of numbers, or of labels whose shares
    are compared. Without a `factor` its mean is tested against `value`. With `within="model"` each
    model gets its own test. Without it the claim is about models in general.

    `across` is a second factor, for a difference of differences. Both sides must agree in the
    columns `match`, by default `language` and `wave`. `scale` has the ends of a numeric outcome.
    """
    if not isinstance(frame, pd.DataFrame):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise InputError(f"this is a {type(frame).__name__}. Give a pandas DataFrame.", "frame")
    match = [match] if isinstance(match, str) else match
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
        for name in (MODEL, ITEM, outcome, cluster, *names):
            if columns.count(name) > 1:
                raise DesignError(f"several columns are named {name!r}. Keep one.")
        for name in (MODEL, ITEM):
            if empty := frame[name].isna().sum():
                raise DesignError(f"{name!r} is empty in {empty:,} of the rows. Fill or drop them.")
        if outcome in names:
            raise DesignError(f"{outcome!r} cannot be both the outcome and a factor.")
        if len({factor, across, *strata} - {None}) < bool(factor) + bool(across) + len(strata):
            raise DesignError("`factor`, `across` and `within` must be different columns.")
        if across and not factor:
            raise DesignError("`across` needs a `factor`.")
        frame, measured = _outcome(frame.reset_index(drop=True), outcome, scale)
        factors = [Factor(name, _owner(frame, name)) for name in names if name != MODEL]
        chosen = _pairs(frame, factor, pairs)
        comparison = Comparison(outcome, factor, strata, chosen, across, value=value)
        related = frame.assign(**{FAMILY: _families(frame, [*names, cluster])})
        inference = infer(
            [Observations(related, [measured], factors, [comparison], cluster)], cells=False
        )
        if not inference.tests:
            raise DesignError(_unmatched(frame, [*filter(None, (factor, across))], names, cluster))
    except DesignError as error:
        raise InputError(str(error), "frame") from None
    return tests_table(inference)


def _pairs(
    frame: pd.DataFrame, factor: str | None, given: Sequence[tuple[object, object]] | str | None
) -> list[tuple[str, str]] | Literal["all"] | None:
    if given is None or given == "all":
        return "all" if given else None
    if not factor or any(isinstance(pair, str) or len(pair) != 2 for pair in given):
        raise DesignError('`pairs` needs a `factor`, and is "all" or a list such as [("a", "b")].')
    pairs = [(str(a), str(b)) for a, b in given]
    levels = [str(level) for level in frame[factor].dropna().unique()]
    for level in chain(*pairs):
        require(factor, level, levels)
    return pairs


def _unmatched(
    frame: pd.DataFrame, compared: Sequence[str], names: Sequence[str], cluster: str
) -> str:
    """Why nothing could be compared."""
    for name in compared:
        if frame[name].nunique() < 2:
            return f"a comparison needs two values of {name!r}, and there is at most one."
    alike = [name for name in dict.fromkeys([MODEL, ITEM, cluster, *names]) if name not in compared]
    return f"no rows with an outcome agree in {', '.join(alike)}, so none can be compared."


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
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "boolean"):
        numbers = values.astype(float)
        least, most = numbers.min(), numbers.max()
        if scale is not None and not scale[0] <= least <= most <= scale[1]:
            raise DesignError(f"{name!r} runs from {least:g} to {most:g}, beyond `scale` {scale}.")
        if scale is None and known.astype(float).between(0, 1).all():
            scale = (0, 1)
        return frame.assign(**{name: numbers}), Outcome(name, scale=scale)
    if kind.startswith("mixed"):
        text = next((one for one in known if isinstance(one, str)), known.iloc[0])
        raise DesignError(f"{name!r} mixes kinds of values, such as {text!r}. Convert it to one.")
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
