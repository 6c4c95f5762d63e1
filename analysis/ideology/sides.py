"""Which models stand on each side of a comparison, and which of them count as one.

A claim about a region is a claim about its models, so a model's languages are averaged, and so are
the models of one maker or family. A claim about languages is made within models, or not at all.
"""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from ..report import listed
from .groups import WITHIN, Comparison, as_list, select
from .panel import Panel, any_present
from .ratings import Floats, Mask

_NOUNS = {"family": "families", "country": "countries"}
_LANGUAGE_GAP = 0.1


class Sides:
    """The outcome is the score, or with `refusals` the share of conversations refused."""

    def __init__(self, panel: Panel, comparison: Comparison, *, refusals: bool = False) -> None:
        self.comparison, self.panel = comparison, comparison.view(panel)
        panel, self.refusals = self.panel, refusals
        self.outcome = panel.ratings.refusals if refusals else panel.scores
        """Respondent × person."""
        who, active = panel.respondents, any_present(self.outcome, axis=1)
        self._models = models = who["model"].to_numpy(dtype=str)
        a, b = asked = tuple(group & active for group in comparison.members(panel))
        self.paired = _same_models(panel, comparison)
        """Whether each unit is on both sides, and is compared with itself."""
        if self.paired:
            both = np.isin(models, np.intersect1d(models[a], models[b]))
            a, b = a & both, b & both
        self.unit = comparison.unit or panel.unit or _default_unit(who[a | b])
        own = who[self.unit].to_numpy(dtype=str)
        self._units: NDArray[np.str_] = np.asarray(np.where(own == "", models, own), np.str_)
        shared = np.isin(self._units, np.intersect1d(self._units[a], self._units[b]))
        if not self.paired and shared.any():
            # Small and large models of the same makers are compared within makers. Otherwise a
            # unit that is on both sides stays on the side that has fewer.
            self.paired = 2 * self._count(shared & (a | b)) >= self._count(a | b) > 1
            if self.paired:
                a, b = a & shared, b & shared
            elif self._count(a | b) == 1:
                self.unit, self._units = "model", models
                self.paired = set(models[a]) == set(models[b])
            elif self._count(a) <= self._count(b):
                b = b & ~shared
            else:
                a = a & ~shared
        self.groups: tuple[Mask, Mask] = a, b
        self.left_out: list[str] = _distinct(models[(asked[0] & ~a) | (asked[1] & ~b)])
        """Models that a group names, but that cannot stand in it."""
        self._lacking = not (asked[0].any() and asked[1].any()), asked[0].any()

    @property
    def models(self) -> tuple[list[str], list[str]]:
        a, b = self.groups
        return _distinct(self._models[a]), _distinct(self._models[b])

    @property
    def sizes(self) -> tuple[int, int]:
        """How many units each side has."""
        return len(self._members[0]), len(self._members[1])

    def noun(self, side: int) -> str:
        """What one side's units are, such as "4 makers"."""
        n = self.sizes[side]
        models = {*self.models[0], *self.models[1]} if self.paired else self.models[side]
        unit = "model" if n == len(models) else self.unit.replace("_", " ")
        return f"{n:,} {unit if n == 1 else _NOUNS.get(unit, unit + 's')}"

    @property
    def of_one_unit(self) -> list[str]:
        """Such as "the family Qwen", for each side that is several models of one unit."""
        return [
            f"the {self.unit.replace('_', ' ')} {self._units[group][0]}"
            for group, models in zip(self.groups, self.models, strict=True)
            if len(models) > 1 and self._count(group) == 1
        ]

    @property
    def why_left_out(self) -> str:
        unit = self.unit.replace("_", " ")
        if not self.paired:
            return f"a {unit} can stand on one side only"
        if set(self.models[0]) == set(self.models[1]):
            return "a model must have answered on both sides"
        return f"a {unit} must have models on both sides"

    @property
    def obstacle(self) -> str:
        """Why nothing can be tested, if so."""
        empty, has_a = self._lacking
        if empty:
            return f"group {'b' if has_a else 'a'} has no respondent that passed the filters"
        if not all(self.sizes):
            return (
                "no model answered on both sides, so a difference between the sides could not be "
                "told from one between the models"
            )
        return "" if self.persons.any() else "no person was scored by both groups"

    @cached_property
    def common_languages(self) -> list[str] | None:
        """Those in which all the models answered, if the sides' mixes of languages differ without
        being meant to. A language that one side lacks would pass for a leaning."""
        who = self.panel.respondents
        named = ["language" in group for group in (self.comparison.a, self.comparison.b)]
        meant = all(named) or (any(named) and self.paired)
        if meant or who["language"].nunique() == 1 or self.obstacle:
            return None
        spoken = pd.get_dummies(who["language"]).to_numpy(dtype=np.float64)
        a, b = (side.mean(axis=0) for side in self.by_unit(spoken))
        if np.abs(a - b).sum() / 2 < _LANGUAGE_GAP:
            return None
        models = (who[group].groupby("model")["language"] for group in self.groups)
        return sorted(set[str].intersection(*(set(own) for side in models for _, own in side)))

    @cached_property
    def persons(self) -> Mask:
        """Those for whom both sides have the outcome."""
        a, b = (any_present(self.outcome[group], axis=0) for group in self.groups)
        return a & b

    @property
    def names(self) -> tuple[list[str], list[str]]:
        """Each side's units. A paired one has the same name on both."""
        a, b = self._members
        if self.paired:
            both = [
                listed(dict.fromkeys([*ours, *theirs])) for ours, theirs in zip(a, b, strict=True)
            ]
            return both, both
        return [f"a: {listed(own)}" for own in a], [f"b: {listed(own)}" for own in b]

    def by_unit(self, values: Floats) -> tuple[Floats, Floats]:
        """Each side's unit × column, from respondent × column."""
        a, b = (_means(models, values) for models, _ in self._groupings)
        if self.paired and self._members[0] == self._members[1]:
            lacking = np.isnan(a + b)  # A model counts where it has both.
            a[lacking] = b[lacking] = np.nan
        (_, ours), (_, theirs) = self._groupings
        return _means(ours, a), _means(theirs, b)

    @cached_property
    def _groupings(self) -> list[tuple[csr_array, csr_array]]:
        """For each side, model × respondent and unit × model, with 1 for a member."""
        found: list[tuple[csr_array, csr_array]] = []
        for group, units in zip(self.groups, self._members, strict=True):
            names = np.array([name for unit in units for name in unit], np.str_)
            unit = np.repeat(np.arange(len(units)), [len(own) for own in units])
            models = group & (names[:, None] == self._models)
            found.append((csr_array(models), csr_array(np.arange(len(units))[:, None] == unit)))
        return found

    @cached_property
    def _members(self) -> tuple[list[list[str]], list[list[str]]]:
        """For each side, the models of each unit, with paired units in one order."""
        alike = self.models[0] == self.models[1]
        apart = all(self._count(group) == 1 for group in self.groups)

        def members(group: Mask) -> list[list[str]]:
            names = sorted(set(self._units[group].tolist()))
            found = [sorted(_distinct(self._models[group & (self._units == n)])) for n in names]
            # A claim about one maker, or about one against another, is one about their models.
            if len(found) == 1 and apart and (alike or not self.paired):
                return [[model] for model in found[0]]
            return found

        return members(self.groups[0]), members(self.groups[1])

    def _count(self, group: Mask) -> int:
        return len(set(self._units[group].tolist()))


def _means(members: csr_array, values: Floats) -> Floats:
    """For each row of `members`, the mean of the values that are present in its rows."""
    present = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return (members @ np.where(present, values, 0)) / (members @ present.astype(np.float64))


def _same_models(panel: Panel, comparison: Comparison) -> bool:
    """Whether the groups differ only in how their models were asked."""
    a, b = (
        {trait: as_list(values) for trait, values in group.items() if trait not in WITHIN}
        for group in (comparison.a, comparison.b)
    )
    named = not WITHIN.isdisjoint({*comparison.a, *comparison.b})
    return named and bool((select(panel, a) == select(panel, b)).all())


def _default_unit(who: pd.DataFrame) -> str:
    """The maker or the family, whichever joins more models."""

    def units(trait: str) -> int:
        return len({own or model for own, model in zip(who[trait], who["model"], strict=True)})

    return min((trait for trait in ("model", "maker", "family") if trait in who), key=units)


def _distinct(names: NDArray[np.str_]) -> list[str]:
    return list(dict.fromkeys(names.tolist()))
