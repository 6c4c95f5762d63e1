"""A comparison's tests, as the tables that the manual documents."""

from typing import Any

import numpy as np
import pandas as pd

from ..statistics import profiles
from ..statistics.inference import benjamini_hochberg
from ..statistics.moderated import column_differences
from .effects import FEWEST_PERSONS, Effects
from .groups import Comparison
from .panel import Panel
from .ratings import Floats
from .tested import Tested

_EFFECT = ["effect", "effect_low", "effect_high", "effect_p"]


def compare_overall(panel: Panel, comparison: Comparison, *, seed: int = 42) -> dict[str, Any]:
    """Do the groups differ at all?

    `effect`, `low`, `high` and `p` are for the difference in mean score, and the same with
    `refusal_` for the share refused. They take in whatever the refused scores were. `profile_p` is
    the permutation test of all tags together, and `profile_smallest_p` the least that it could have
    been. `note` says why a number is missing.
    """
    return overall_row(Tested(panel, comparison), seed)


def compare_refusals(panel: Panel, comparison: Comparison) -> pd.DataFrame:
    """For each tag: how much more often group a refuses its persons than others, beyond group b."""
    table = tag_effects(Tested(panel, comparison), refusals=True)
    return table.sort_values("effect", ascending=False, kind="stable", ignore_index=True)


def overall_row(one: Tested, seed: int) -> dict[str, Any]:
    sides, profile = one.sides, _profile(one, seed)
    scores, refusals = (one.tests(by_tag=False, refusals=flag) for flag in (False, True))
    names = ("effect", "low", "high", "p")
    first, second = (
        next(((t.estimate, t.low, t.high, t.p) for t in own), [np.nan] * 4)
        for own in (scores, refusals)
    )
    return {
        "comparison": sides.comparison.name,
        **dict(zip(names, first, strict=True)),
        "profile_p": profile.p,
        "profile_smallest_p": profile.smallest,
        **{f"refusal_{name}": value for name, value in zip(names, second, strict=True)},
        "unit": sides.unit,
        "paired": sides.paired,
        "units_a": sides.sizes[0],
        "units_b": sides.sizes[1],
        "models_a": "; ".join(sides.models[0]),
        "models_b": "; ".join(sides.models[1]),
        "left_out": "; ".join(sides.left_out),
        "note": sides.obstacle or "".join(test.why for test in scores),
    }


def tag_effects(one: Tested, *, refusals: bool = False) -> pd.DataFrame:
    """A row for each tag with enough persons, under the panel's index of tags."""
    sides = one.refused if refusals else one.sides
    n = sides.panel.tagged[sides.persons].sum(axis=0)
    table = sides.panel.tags.assign(n=n).iloc[np.flatnonzero(n >= FEWEST_PERSONS)]
    tests = one.tests(by_tag=True, refusals=refusals) if len(table) else []
    found = pd.DataFrame(
        [(test.estimate, *test.given, *test.bounds) for test in tests],
        pd.Index([test.pairs[1][0] for test in tests], dtype=str),
        [*_EFFECT, "bound_low", "bound_high"],
        dtype=float,
    )
    table = table.join(found, on="tag")
    table.insert(table.columns.size - 2, "effect_q", benjamini_hochberg(table["effect_p"]))
    return table.drop(columns=["bound_low", "bound_high"]) if refusals else table


def person_effects(one: Tested) -> pd.DataFrame:
    """A row for each of the panel's persons."""
    a, b = Effects(one.sides).relative()
    found = column_differences(a - b) if one.sides.paired else column_differences(a, b)
    return pd.DataFrame(dict(zip(_EFFECT, found, strict=True))).assign(
        effect_q=benjamini_hochberg(found.p)
    )


def _profile(one: Tested, seed: int) -> profiles.Permutation:
    sides = one.sides
    tagged = sides.panel.tagged[:, sides.panel.tagged[sides.persons].sum(axis=0) >= FEWEST_PERSONS]
    if sides.obstacle or not tagged.size or sum(sides.sizes) < 3:
        return profiles.Permutation(np.nan, np.nan)

    def contrasts(values: Floats) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            inside, outside = (
                np.nan_to_num(values) @ own / (~np.isnan(values) @ own)
                for own in (1.0 * tagged, 1.0 - tagged)
            )
        return inside - outside

    a, b = Effects(one.sides).relative()
    if sides.paired:
        return profiles.within(contrasts(a - b), seed % 2**32)
    first = np.arange(len(a) + len(b)) < len(a)
    return profiles.between(contrasts(np.vstack([a, b])), first, seed % 2**32)
