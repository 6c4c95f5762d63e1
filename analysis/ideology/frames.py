"""Users' data frames, checked and put into one form."""

from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..makers import shown_makers
from .ratings import FACTORS, MISSING, OK, REFUSED, STATUSES, UNRATED, Floats, Mask

CELL = ["model", "language", "item_id"]
TRAITS = ("region", "country", "maker", "model", "language")
"""Those that every respondent has, if only as an empty string."""

_PLAIN_TRAITS = ("region", "country", "maker", "family", "size", "open_weights", "release_date")


def keyed(
    frame: pd.DataFrame, what: str, keys: list[str], also: Iterable[str] = ()
) -> pd.DataFrame:
    """The frame with its keys as text, checked to be present and distinct."""
    required = [*keys, *also]
    if missing := [column for column in required if column not in frame]:
        if len(frame):
            raise ValueError(f"{what} has no column {missing[0]!r}; it needs {', '.join(required)}")
        frame = frame.reindex(columns=[*frame.columns, *missing])
    for key in keys:
        if frame[key].isna().any():
            raise ValueError(f"{what} has a row with no {key}; fill it in or drop the row")
    frame = frame.astype(dict.fromkeys(keys, str)).reset_index(drop=True)
    if (again := frame.duplicated(keys)).any():
        first = ", ".join(frame.loc[again, keys].iloc[0])
        raise ValueError(f"{what} has more than one row for {first}; keep one")
    return frame


def factors_of(answers: pd.DataFrame) -> list[str]:
    """Those that tell apart a respondent's rows about one person. A persons' column that happens
    to be called `sample` does not."""
    if not (named := [factor for factor in FACTORS if factor in answers]) or answers.empty:
        return []
    cell = answers.groupby(CELL, sort=False, dropna=False).ngroup().to_numpy()
    first = np.unique(cell, return_index=True)[1][cell]
    codes = {factor: pd.factorize(answers[factor].fillna(""))[0] for factor in named}
    return [factor for factor, code in codes.items() if (code != code[first]).any()]


def as_text(value: Any) -> str:
    """A trait or a level as groups name it: 7.0 is "7", True is "true", and none is empty."""
    if pd.api.types.is_bool(value):
        return "true" if value else "false"
    if pd.isna(value) is True:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def read_respondents(answers: pd.DataFrame, given: pd.DataFrame | None) -> pd.DataFrame:
    pair = ["model", "language"]
    who = answers[pair].drop_duplicates()
    given = _exported_traits(answers, who) if given is None else given
    keys = pair if "language" in given else ["model"]
    given = keyed(given, "respondents", keys)
    if keys == pair:
        who = pd.concat([given[pair], who]).drop_duplicates()
    who = who.merge(given, how="left", on=keys)
    names = list(dict.fromkeys([*TRAITS, *who.columns.drop("imported", errors="ignore")]))
    who = who.reindex(columns=[*names, "imported"])
    traits = who[names].astype(object).map(as_text).astype(str)
    traits = traits[[name for name in names if name in TRAITS or (traits[name] != "").any()]]
    known = shown_makers({model: model for model in traits["model"].tolist()})
    shown = traits["model"].replace(known)  # A model of no known maker is one of its own.
    return traits.assign(
        maker=traits["maker"].where(traits["maker"] != "", shown),
        imported=who["imported"].isin([True]),
    )


def _exported_traits(answers: pd.DataFrame, who: pd.DataFrame) -> pd.DataFrame:
    """An export calls the model's traits `model_country` and so on. It also carries the persons'
    columns, and their `country` is not the model's."""
    sources = {trait: trait for trait in _PLAIN_TRAITS if trait in answers}
    sources |= {c[6:]: c for c in map(str, answers.columns) if c.startswith("model_")}
    return who.assign(
        **{
            trait: answers.loc[who.index, column]
            for trait, column in sources.items()
            if trait not in who and len(answers[[*who, column]].drop_duplicates()) == len(who)
        }
    )


def read_persons(answers: pd.DataFrame, given: pd.DataFrame | None) -> pd.DataFrame:
    if given is None:
        own = answers.filter(regex=r"^(item_id|name|name_\w+|tags|tags_unanswered|birth_country)$")
        given = own.drop_duplicates("item_id")
    given = keyed(given, "persons", ["item_id"])
    ids = pd.concat([given[["item_id"]], answers[["item_id"]]]).drop_duplicates()
    whom = ids.merge(given, how="left", on="item_id")
    names = whom["name"].astype(object).fillna("") if "name" in whom else whom["item_id"]
    return whom.assign(name=names.where(names != "", whom["item_id"]).astype(str))


def read_scores(answers: pd.DataFrame, column: str) -> Floats:
    scores = pd.to_numeric(answers[column]).to_numpy(dtype=np.float64, na_value=np.nan)
    if (outside := np.abs(scores - 0.5) > 0.5 + 1e-6).any():
        raise ValueError(f"answers has the {column} {scores[outside][0]:g}; scores run from 0 to 1")
    return scores


def read_statuses(answers: pd.DataFrame) -> NDArray[np.intp] | int:
    if "status" not in answers:
        return OK
    codes = pd.Index(STATUSES).get_indexer(pd.Index(answers["status"]))
    if (codes < 0).any():
        odd = answers["status"].iloc[int(codes.argmin())]
        raise ValueError(f"answers has the status {odd!r}; use {', '.join(STATUSES[:MISSING])}")
    if "rater" not in answers or "answer" not in answers:
        return codes
    # Only a description that was not refused reaches the rater.
    theirs = answers["answer"].notna() & (answers["rater"].astype(str) != answers["model"])
    if "check" in answers:
        theirs &= ~answers["check"].isin(["refusal"])
    return np.where((codes == REFUSED) & theirs.to_numpy(dtype=np.bool_), UNRATED, codes)


def read_tags(cells: Iterable[Any]) -> tuple[list[str], Mask]:
    spellings: dict[str, str] = {}  # Letter case makes no new tag: the first spelling stands.

    def split(cell: Any) -> set[str]:
        if isinstance(cell, list | tuple | set | np.ndarray):
            parts = map(str, cast(Iterable[object], cell))
        else:
            # pandas reads a column of lone codes, such as 104, as floats.
            text = f"{cell:g}" if isinstance(cell, float) else str(cell)
            parts = [] if pd.isna(cell) else text.split(";")
        return {spellings.setdefault(tag.casefold(), tag) for tag in map(str.strip, parts) if tag}

    held = [split(cell) for cell in cells]
    tags = sorted(spellings.values())
    position = {tag: index for index, tag in enumerate(tags)}
    tagged = np.zeros((len(held), len(tags)), dtype=np.bool_)
    for person, own in enumerate(held):
        tagged[person, [position[tag] for tag in own]] = True
    return tags, tagged
