"""The comparisons that a report makes: what each asks of the estimator, and its words."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from .. import observations
from ..estimates import Inference, Test, infer
from ..observations import FAMILY, ITEM, MODEL, Factor, Observations
from ..report import answers, counted, listed, short_names, shorten
from .effects import TAG, Effects, tag_factor
from .groups import Comparison, Group, as_list, families, levels, pairs, shown
from .panel import Panel
from .ratings import FACTORS, REFUSED, Mask
from .sides import Sides

OWN = "The study's comparisons"
_ROOM = 90  # characters
_SCALE = "Scores run from 0 to 1, and one step between labels is 0.25."


class Tested:
    def __init__(
        self, panel: Panel, comparison: Comparison, heading: str = OWN, weight: float = 1
    ) -> None:
        self.comparison, self.heading, self._weight = comparison, heading, weight
        self.whole = panel
        """Before it is split by the factors that the groups name."""
        self.sides = Sides(panel, comparison)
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
        if self.sides.common_languages == []:  # Nothing tells the models from their languages.
            a, b = (
                title if "language" in group else f"{title} in {self._languages(members)}"
                for title, group, members in zip(
                    (a, b), (comparison.a, comparison.b), self.sides.groups, strict=True
                )
            )
        self.titles = a, b
        self.title = " against ".join(self.titles)
        self.stem = f"compare_{comparison.name}"
        self.inference: Inference | None = None
        """The page's, once there is one. Until then each table makes its own tests."""

    def _languages(self, members: Mask) -> str:
        own = levels(self.sides.panel.respondents[members], "language")
        return " or ".join(shown("language", code) for code in own)

    def _hides(self, group: Group) -> bool:
        """Whether the group's title would not name its one model."""
        named = {name for trait in ("model", "maker") for name in as_list(group.get(trait, []))}
        return not self.sides.paired and named.isdisjoint(self.whole.respondents["model"])

    @property
    def named(self) -> bool:
        """Whether the researcher asked for it."""
        return self.heading == OWN

    @cached_property
    def labels(self) -> tuple[str, str]:
        """The titles for a figure, in which it is the models' names that are cut."""
        a, b = self.titles
        short = short_names(levels(self.whole.respondents, "model"), 24)
        for name in sorted(short, key=len, reverse=True):
            a, b = a.replace(name, short[name]), b.replace(name, short[name])
        return shorten(a, 60), shorten(b, 60)

    @cached_property
    def refused(self) -> Sides:
        return Sides(self.sides.panel, self.comparison, refusals=True)

    @property
    def refuses(self) -> bool:
        a, b = self.refused.groups
        return bool((self.sides.panel.ratings.status[a | b] == REFUSED).any())

    @cached_property
    def scores(self) -> Observations | None:
        return None if self.sides.obstacle else self._observed(Effects(self.sides))

    @cached_property
    def refusals(self) -> Observations | None:
        return None if self.refused.obstacle else self._observed(Effects(self.refused))

    def tests(self, *, by_tag: bool, refusals: bool = False) -> list[Test]:
        """One for each tag, or one over all persons."""
        if (observed := self.refusals if refusals else self.scores) is None:
            return []
        asked = observed.comparisons[not by_tag]
        if MODEL in asked.within:  # A table has one row for both models.
            asked = replace(asked, within=(), these_models=True)
        elif self.inference and (made := self.inference.of(asked)):
            return made
        return list(infer([replace(observed, comparisons=[asked])], cells=False).tests)

    def _observed(self, effects: Effects) -> Observations:
        sides, (a, b) = effects.sides, self.titles
        factor, levels = self._factor()
        frame, (overall, relative) = effects.observed(factor, levels)
        # One or two models that are compared with themselves are each named.
        each = sides.paired and sides.sizes[0] < 3
        refusals, whom = sides.refusals, "persons tagged “{c}”"
        did, to_all = (
            ("refused questions about", "refused questions")
            if refusals
            else ("rated", "rated persons")
        )
        how = ("less often", "more often") if refusals else ("lower", "higher")
        tags = [f"{did} {whom} {one} with {{a}} than with {{b}}" for one in how]
        whole = [f"{to_all} {one} with {{a}} than with {{b}}" for one in how]
        if not sides.paired:
            tags = [f"{{a}} {did} {whom} {one} than {{b}} did" for one in how]
            whole = [f"{{a}} {to_all} {one} than {{b}} did" for one in how]
        elif not each:
            tags, whole = ([f"the models {one}" for one in own] for own in (tags, whole))
        note = f"It rests on {self.basis(sides)}."
        if common := sides.common_languages:
            words = listed(shown("language", code) for code in common)
            note += f" The test must also pass in {words} alone, in which all of them answered."
        if not refusals:
            crossed = len(sides.panel.ratings.levels("rater")) > 1
            note += (
                " The same raters rated both groups' descriptions, so it comes from the writers."
                if crossed
                else ""
            )
            note += f" {_SCALE}"
        asked = partial(
            observations.Comparison,
            factor=factor,
            within=[MODEL] if each else [],
            pairs=[levels],
            these_models=sides.sizes == (1, 1),
            subject=f"between {a} and {b}",
            note=note,
            sides=None if sides.paired else (f"{sides.models[0]}", f"{sides.models[1]}"),
            conditions=0 if self.named else len(self.comparison.a) + len(self.comparison.b),
            detail=refusals or self._weight < 1,
            weight=self._weight,
            answers=partial(self.link, refusals=refusals),
        )
        lower, higher = (f"{one}, relative to other persons" for one in tags)
        figure = f"{self.stem}_{'refusals' if refusals else 'tags'}"
        return Observations(
            frame,
            [overall, relative],
            [
                Factor(
                    factor,
                    None if sides.paired else "model",
                    names=dict(zip(levels, self.titles, strict=True)),
                ),
                tag_factor(sides.panel),
            ],
            [
                asked(relative.name, across=TAG, claims=(lower, higher), figure=figure),
                asked(
                    overall.name,
                    claims=(whole[0], whole[1]),
                    weight=self._weight / 2,
                    figure="comparisons_refusals" if refusals else "comparisons",
                ),
            ],
            nouns={ITEM: "person", FAMILY: sides.unit.replace("_", " ")},
            described=False,
        )

    def _factor(self) -> tuple[str, tuple[str, str]]:
        """The trait in which the groups differ, with its two values, or else their titles."""
        a, b = self.comparison.a, self.comparison.b
        if len(a) == 1 and a.keys() == b.keys() and not {MODEL, TAG, ITEM} & a.keys():
            (trait,) = a
            first, second = ("; ".join(as_list(group[trait])) for group in (a, b))
            if first != second:
                return trait, (first, second)
        first, second = self.titles
        return "group", (first, second if second != first else f"{second} (b)")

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


def plan(panel: Panel, comparisons: Sequence[Comparison]) -> list[Tested]:
    """The given comparisons, and then the default ones, which under each heading share the chance
    of one. Where none is given, the first default takes its place."""
    taken = {comparison.name.casefold() for comparison in comparisons}
    unasked = families(panel) | ({} if comparisons else {"Each pair of models": pairs(panel)})
    found = [Tested(panel, comparison) for comparison in comparisons]
    for heading, family in unasked.items():
        for one in (one for one in family if one.name.casefold() not in taken):
            found.append(Tested(panel, one, heading, 0.9 / len(family) if found else 1))
    return found


def distinct(tested: Sequence[Tested]) -> list[Tested]:
    """Without a comparison that repeats an earlier one."""
    first = {one.split: one for one in reversed(tested)}
    return [one for one in tested if first[one.split] is one]


def observed(tested: Sequence[Tested]) -> list[Observations]:
    """The scores of each distinct comparison, and then the refusals of those that have any."""
    own = distinct(tested)
    every = [*(one.scores for one in own), *(one.refusals for one in own if one.refuses)]
    return [one for one in every if one]
