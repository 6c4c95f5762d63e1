"""Two groups' scores as observations, with a row for each unit, side and person.

A unit is a model, or the models of one maker. For tags, scores are first freed of each
respondent's harshness and use of the scale, and of each person's standing. A difference in refusals
must hold too with both sides at one overall rate, so a group that refuses everyone more often
singles out no tag. Where the sides' languages differ, it must hold too in those that all have.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..observations import FAMILY, ITEM, MODEL, Factor, Outcome
from ..statistics.twoway import fit
from .panel import Panel, any_present, mean
from .ratings import REFUSED, UNRATED, Floats, Mask
from .scale_use import apart_from_tags, lines, slope_by_tags
from .sides import Sides

FEWEST_PERSONS = 20
"""That a tag needs to be tested."""
TAG, OVERALL, RELATIVE = "tag", "overall", "relative"
_REFUSALS_A_FOLD = 10
_Pair = tuple[Floats, Floats]
"""Unit × person, for each side."""


def tag_factor(panel: Panel) -> Factor:
    ids = panel.persons["item_id"].to_numpy(dtype=object)
    names = dict(zip(panel.tags["tag"].tolist(), panel.tags["name"].tolist(), strict=True))
    sets = {tag: ids[own].tolist() for tag, own in zip(names, panel.tagged.T, strict=True)}
    open_ = zip(names, panel.unanswered.T, strict=True)
    unknown = {tag: ids[own].tolist() for tag, own in open_ if own.any()}
    phrase = "for persons tagged “{}”"
    return Factor(TAG, "item", phrase, "tags", names, sets, least=FEWEST_PERSONS, unknown=unknown)


class Effects:
    """One outcome of one comparison: the scores, or the share refused."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        if sides.refusals:
            (self._level, standing), slope = fit(sides.outcome), np.ones(len(sides.outcome))
        else:
            standing = sides.panel.standing
            open_ = sides.panel.unanswered[:, sides.panel.unanswered.any(axis=0)]
            apart = apart_from_tags(standing, np.hstack([sides.panel.tagged, open_]))
            self._level, slope = lines(sides.outcome, standing, apart)
        self._moved = slope[:, None] * standing
        self._residuals = sides.outcome - self._level[:, None] - self._moved

    def relative(self) -> _Pair:
        """What is left, for the persons whom both sides have."""
        return self.sides.by_unit(np.where(self.sides.persons, self._residuals, np.nan))

    def observed(self, factor: str, levels: tuple[str, str]) -> tuple[pd.DataFrame, list[Outcome]]:
        """The frame, and its outcomes: the one over all persons, and the one for tags."""
        sides = self.sides
        versions = [self._versions(sides.persons)]
        if common := sides.common_languages:
            alike = sides.panel.respondents["language"].isin(common).to_numpy()
            versions.append(self._versions(sides.persons & alike[:, None]))
        overall = {f"{OVERALL} {at}": own[0] for at, own in enumerate(versions)}
        by_tag = [pair for own in versions for pair in own[1:]]
        relative = {f"{RELATIVE} {at}": pair for at, pair in enumerate(by_tag)}
        bounds = self._bounds()
        columns = {**overall, **relative, **bounds}
        ids = pd.Index(sides.panel.persons["item_id"])
        units = pd.Index([*sides.names[0], *sides.names[1]])
        unit, person = np.divmod(np.arange(len(units) * len(ids)), len(ids))
        codes, names = units.factorize()
        frame = pd.DataFrame(
            {
                MODEL: (who := pd.Categorical.from_codes(codes[unit], pd.Index(names))),
                FAMILY: who,  # Related models are one unit already.
                ITEM: pd.Categorical.from_codes(person, ids),
                factor: pd.Categorical.from_codes(1 * (unit >= sides.sizes[0]), pd.Index(levels)),
                **{name: np.vstack(pair).ravel() for name, pair in columns.items()},
            },
            copy=False,
        )
        name = "refusal rate" if sides.refusals else "score"
        return frame, [
            Outcome(
                own,
                title,
                first,
                scale=(0, 1) if kind == OVERALL else (-0.5, 0.5),
                percent=sides.refusals,
                alternatives=others,
                bounds=(f"least {kind}", f"most {kind}") if bounds else None,
                main=False,
            )
            for own, title, kind, (first, *others) in (
                (name, f"the {name}" if sides.refusals else "the mean score", OVERALL, overall),
                (f"relative {name}", f"any tag's {name}", RELATIVE, relative),
            )
        ]

    def _versions(self, counted: Mask) -> tuple[_Pair, _Pair, _Pair]:
        """Of the scores that are `counted`: the one over all persons, and two for tags."""
        sides = self.sides
        relative = sides.by_unit(np.where(counted, self._residuals, np.nan))
        # A respondent's level does not depend on which persons it skipped.
        own = sides.outcome if sides.refusals else self._residuals + self._level[:, None]
        overall = sides.by_unit(np.where(counted, own, np.nan))
        other = _at_one_rate(overall) if sides.refusals else self._by_tags(relative, counted)
        return overall, relative, other

    def _by_tags(self, relative: _Pair, counted: Mask) -> _Pair:
        """The residuals, where the tags and not least squares say how the sides use the scale."""
        known = counted & ~np.isnan(self._residuals)
        moved = self.sides.by_unit(np.where(known, self._moved, np.nan))
        usual = [mean(side, axis=0) for side in moved]
        a, b = (mean(left, axis=0) + own for left, own in zip(relative, usual, strict=True))
        middle = (a + b) / 2
        slope = slope_by_tags(a - b, middle, self.sides.panel.tagged)
        first, second = (
            left + own - (1 + sign * slope / 2) * middle
            for left, own, sign in zip(relative, usual, (1, -1), strict=True)
        )
        return first, second

    def _bounds(self) -> Mapping[str, _Pair]:
        """The least and the most that each value could be, whatever the refused scores were."""
        sides, panel = self.sides, self.sides.panel
        refused = np.isin(panel.ratings.status, (REFUSED, UNRATED)).sum(axis=1)
        inside = sides.groups[0] | sides.groups[1]
        if sides.refusals or not refused[inside].any():
            return {}
        rated = (~np.isnan(panel.ratings.scores)).sum(axis=1)
        # Filter 4 drops persons because they were refused, so here they count again.
        with np.errstate(invalid="ignore"):
            least = np.nan_to_num(panel.given) * rated / (rated + refused) - self._moved
            least[:, ~any_present(panel.given[inside], axis=0)] = np.nan
            ends = {"least": least, "most": least + refused / (rated + refused)}
        return {
            f"{end} {column}": sides.by_unit(values - level)
            for end, values in ends.items()
            for column, level in ((OVERALL, 0), (RELATIVE, self._level[:, None]))
        }


def _at_one_rate(refused: _Pair) -> _Pair:
    """The side that refuses less is scaled up to the other, as far as it has refusals enough to
    show whom it refuses. Against a side that refuses nobody, a difference stands as it is."""
    rates = [float(mean(side.ravel(), axis=0)) for side in refused]
    a, b = (
        side * min(max(rates) / rate, max(np.nansum(side) / _REFUSALS_A_FOLD, 1)) if rate else side
        for side, rate in zip(refused, rates, strict=True)
    )
    middle = (mean(a, axis=0) + mean(b, axis=0)) / 2
    return a - middle - mean(a, axis=1)[:, None], b - middle - mean(b, axis=1)[:, None]
