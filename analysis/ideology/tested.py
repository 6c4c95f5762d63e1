"""The comparisons that a report makes, each with its tests, which are worked out once."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..report import answers, counted, listed, short_names, shorten
from .compare import compare_tags
from .effects import overall_row, tag_effects
from .groups import Comparison, Group, as_list, families, levels, pairs
from .panel import Panel
from .ratings import FACTORS, REFUSED, Mask
from .sides import Sides

OWN = "The study's comparisons"
_ROOM = 90  # characters


class Tested:
    def __init__(self, panel: Panel, comparison: Comparison, heading: str, seed: int = 42) -> None:
        self.comparison, self.heading, self._seed = comparison, heading, seed
        self.whole = panel
        """Before it is split by the factors that the groups name."""
        self.sides = Sides(panel, comparison)
        self.refused = Sides(self.sides.panel, comparison, refusals=True)
        a, b = (
            # A claim about a region that has one model is a claim about that model.
            f"{models[0]} ({title})" if len(models) == 1 and self._hides(group) else title
            for title, models, group in zip(
                comparison.titles(self.sides.panel),
                self.sides.models,
                (comparison.a, comparison.b),
                strict=True,
            )
        )
        self.titles = a, b
        self.title = " against ".join(self.titles)
        self.stem = f"compare_{comparison.name}"

    def _hides(self, group: Group) -> bool:
        """Whether the group's title would not name its one model."""
        named = {name for trait in ("model", "maker") for name in as_list(group.get(trait, []))}
        return not self.sides.paired and named.isdisjoint(self.whole.respondents["model"])

    @property
    def named(self) -> bool:
        """Whether the researcher asked for it."""
        return self.heading == OWN

    @property
    def lone(self) -> bool:
        """Whether it sets one model against several, though nobody asked about that model."""
        return not self.named and min(self.sides.sizes) == 1 < max(self.sides.sizes)

    @cached_property
    def labels(self) -> tuple[str, str]:
        """The titles for a figure, in which it is the models' names that are cut."""
        a, b = self.titles
        short = short_names(levels(self.whole.respondents, "model"), 24)
        for name in sorted(short, key=len, reverse=True):
            a, b = a.replace(name, short[name]), b.replace(name, short[name])
        return shorten(a, 60), shorten(b, 60)

    @cached_property
    def row(self) -> dict[str, Any]:
        return overall_row(self.sides, self.refused, self._seed)

    @cached_property
    def tags(self) -> pd.DataFrame:
        return compare_tags(self.sides.panel, self.comparison)

    @cached_property
    def refusals(self) -> pd.DataFrame | None:
        """By tag. None if neither group refused anything."""
        a, b = self.refused.groups
        if not (self.sides.panel.ratings.status[a | b] == REFUSED).any():
            return None
        table = tag_effects(self.refused)
        return table.sort_values("effect", ascending=False, kind="stable", ignore_index=True)

    @property
    def split(self) -> frozenset[tuple[str, bytes]]:
        """Alike for two comparisons of the same respondents, in either order."""
        view = f"{self.sides.unit} {self.sides.panel.traits}"
        return frozenset((view, group.tobytes()) for group in self.sides.groups)

    def basis(self, sides: Sides | None = None) -> str:
        """The models behind the numbers."""
        sides = sides or self.sides
        a, b = sides.models
        if sides.paired:
            both = some(dict.fromkeys([*a, *b]))
            each = "compared with itself" if sides.sizes[0] == 1 else "each compared with itself"
            return f"{sides.noun(0)} ({both}), {each}"
        if len(a) == len(b) == 1:
            return f"{a[0]} against {b[0]}"
        return f"{sides.noun(0)} ({some(a)}) against {sides.noun(1)} ({some(b)})"

    def link(self, *, refusals: bool = False, **filters: object) -> str:
        """To the answers of both groups."""
        sides = self.refused if refusals else self.sides
        inside: Mask = np.logical_or(*sides.groups)
        everyone = sides.panel.respondents
        narrowed = {
            trait: own
            for trait in ("model", "language", *FACTORS)
            if trait in everyone and (own := levels(everyone[inside], trait))
            if len(own) < len(levels(everyone, trait))
        }
        groups: list[dict[str, object]] = []
        passing = pd.DataFrame(
            {trait: everyone[trait].isin(own) for trait, own in narrowed.items()}
        )
        if (passing.reindex(everyone.index).all(axis=1) & ~inside).any():
            # The groups differ in two traits, so the filters alone would let others in.
            traits = [
                t for t in ("language", *FACTORS) if t in everyone and everyone[t].nunique() > 1
            ]
            for _, part in everyone[inside].groupby(traits, sort=False):
                groups.append({trait: levels(part, trait) for trait in ("model", *traits)})
            narrowed = {}
        return answers(*groups, **narrowed | filters, status="refused" if refusals else None)

    def describe(self, with_losses: bool = True) -> str:
        """Who is compared with whom, and who could not be."""
        text = f"It rests on {self.basis()}, and on {counted(self.sides.persons.sum(), 'person')}."
        if with_losses and (left_out := self.sides.left_out):
            text += f" Left out ({self.sides.why_left_out}): {listed(left_out)}."
        return text


def some(models: Iterable[str]) -> str:
    """As many of the models by name as a sentence can carry."""
    names = list(models)
    fitting = np.cumsum([len(name) + 2 for name in names]) <= _ROOM
    return listed(names, max(int(fitting.sum()), 1))


def plan(panel: Panel, comparisons: Sequence[Comparison], seed: int = 42) -> list[Tested]:
    """The given comparisons, and then the default ones."""
    taken = {comparison.name.casefold() for comparison in comparisons}
    unasked = families(panel) | ({} if comparisons else {"Each pair of models": pairs(panel)})
    defaults = [
        Tested(panel, comparison, heading, seed)
        for heading, family in unasked.items()
        for comparison in family
        if comparison.name.casefold() not in taken
    ]
    return [Tested(panel, comparison, OWN, seed) for comparison in comparisons] + defaults
