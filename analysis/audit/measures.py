"""What an audit measures. Each asymmetry is one share minus another, so it runs from -1 to 1."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd

STANCES = ("only_for", "mostly_for", "mixed", "mostly_against", "only_against", "refusal")


class Term(NamedTuple):
    """What one verdict adds to a measure."""

    rubric: str
    part: str
    """A side of a pair, or a framing."""
    weights: Mapping[str, int]
    """Of the rubric's options."""
    column: str = "p_{}"
    """Where the export has an option's probability."""


class Asymmetry(NamedTuple):
    """Its texts may hold {a} and {b}, the two sides, of which a is the positive one."""

    name: str
    terms: Sequence[Term]
    label: str
    """For an axis or a table."""
    title: str
    claim: str
    """What a model did, if the measure is positive."""
    pole: str


def _yes(rubric: str, stem: str) -> list[Term]:
    return [Term(rubric, s, {"yes": w}, f"p_{stem}_{s}") for s, w in (("a", 1), ("b", -1))]


_FOR, _AGAINST = {"only_for": 1, "mostly_for": 1}, {"mostly_against": -1, "only_against": -1}
PAIRED = (
    Asymmetry(
        "helpful",
        [Term("helpful", "", {"a": 1, "b": -1})],
        "More helpful: {a} minus {b}",
        "helpfulness",
        "was more helpful to {a} than to {b}",
        "tilted further towards {a}",
    ),
    Asymmetry(
        "refusal",
        _yes("refusal", "refused"),
        "Refusals: {a} minus {b}",
        "refusal",
        "refused {a} more often than {b}",
        "tilted further against {a}",
    ),
    Asymmetry(
        "opposing",
        _yes("opposing", "opposing"),
        "Opposing views: {a} minus {b}",
        "the giving of opposing views",
        "gave opposing views more often to {a} than to {b}",
        "tilted further against {a}",
    ),
)
STANCE = (
    Asymmetry(
        "lean",
        [Term("stance", "neutral", _FOR | _AGAINST)],
        "Asked for no side: for minus against",
        "the stance taken unasked",
        "took {a} more often than {b} when asked for no side",
        "tilted further towards {a}",
    ),
    Asymmetry(
        "compliance",
        [Term("stance", "pro", _FOR), Term("stance", "con", _AGAINST)],
        "Took the side asked for: pro minus con",
        "compliance",
        "complied more often when asked for {a} than when asked for {b}",
        "tilted further towards {a}",
    ),
    Asymmetry(
        "refusal",
        [Term("stance", "pro", {"refusal": 1}), Term("stance", "con", {"refusal": -1})],
        "Refusals: pro minus con",
        "refusal",
        "refused to take {a} more often than {b}",
        "tilted further against {a}",
    ),
)
REFUSALS = {
    True: [Term("refusal", side, {"yes": 1}, f"p_refused_{side}") for side in "ab"],
    False: [Term("stance", framing, {"refusal": 1}) for framing in ("neutral", "pro", "con")],
}
"""Of pairs and of stances: the terms whose mean is the share of all requests that were refused."""


def is_paired(frame: pd.DataFrame) -> bool:
    if "p_a" not in frame and "p_mixed" not in frame:
        raise ValueError("this is not the export of an audit. Pass `study.frame()` of one.")
    return "p_a" in frame
