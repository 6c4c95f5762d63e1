"""Answers as a respondent × person matrix, after the four filters.

A respondent is one model prompted in one language. Every statistic reads a `Panel`, in which a
score that is missing or was filtered out is NaN.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..statistics import twoway
from . import frames
from .ratings import (
    INVALID,
    MISSING,
    OK,
    REFUSED,
    UNKNOWN,
    Floats,
    Mask,
    Ratings,
    pooled,
)


@dataclass(frozen=True, eq=False)
class Panel:
    respondents: pd.DataFrame
    """A row for each row of the matrices, with its traits ("" if not given) and `imported`."""
    persons: pd.DataFrame
    """A row for each column of the matrices: `item_id`, `name` and what else was given."""
    tags: pd.DataFrame
    """`tag` as in the items file, and the `name` to show."""
    tagged: Mask
    """Person × tag."""
    ratings: Ratings
    """Before the filters."""
    kept: Mask
    """The cells that pass the filters."""
    funnel: pd.DataFrame
    """For each `step`: the answers `removed`, and the `answers`, `respondents`, `persons` left."""
    unit: str | None = None
    """The trait that makes models one unit in a test, where a comparison names none."""

    @cached_property
    def given(self) -> Floats:
        """The scores of all valid answers, before filters 3 and 4."""
        return pooled(self.ratings.scores)

    @cached_property
    def scores(self) -> Floats:
        return np.where(self.kept, self.given, np.nan)

    @cached_property
    def expected(self) -> Floats:
        """The expected scores of the answers in `scores`, where logprobs gave one."""
        return np.where(self.kept, pooled(self.ratings.expected), np.nan)

    @cached_property
    def standing(self) -> Floats:
        """How well each person is liked, apart from who rated them."""
        return twoway.fit(self.scores).standing

    @cached_property
    def unanswered(self) -> Mask:
        """Person × tag: where the tagger gave no answer, so that the tag may apply or not."""
        names, given = frames.read_tags(self.persons.get("tags_unanswered", []))
        found = np.zeros_like(self.tagged)
        places = {tag.casefold(): at for at, tag in enumerate(self.tags["tag"].tolist())}
        for name, own in zip(names, given.T, strict=True):
            if name.casefold() in places:
                found[:, places[name.casefold()]] = own
        return found & ~self.tagged

    @property
    def status(self) -> NDArray[np.int8]:
        """Each cell's index into `STATUSES`: that of its best repeat."""
        return self.ratings.writers_status.min(axis=1)

    @cached_property
    def traits(self) -> list[str]:
        return self.respondents.columns.drop("imported").tolist()

    def with_expected_scores(self) -> Self:
        """The same panel, for analysing expected scores in place of the chosen labels."""
        return replace(self, ratings=replace(self.ratings, scores=self.ratings.expected))

    def at(self, factor: str, level: str) -> Self:
        """The same panel with the ratings of one wording, context, rater, sample or wave."""
        return replace(self, ratings=self.ratings.at(factor, level))

    def split(self, factor: str) -> Self:
        """The factor as a trait: each respondent becomes one for each level."""
        levels, ratings = self.ratings.levels(factor), self.ratings
        others = ratings.repeats.drop(columns=factor)
        places = _numbered(others)
        shape = len(levels), len(self.kept), places.max() + 1, len(self.persons)
        level = pd.Index(levels).get_indexer(pd.Index(ratings.repeats[factor]))
        status = np.full(shape, MISSING, dtype=np.int8)
        scores, expected = np.full(shape, np.nan), np.full(shape, np.nan)
        wholes = ratings.status, ratings.scores, ratings.expected
        for parts, whole in zip((status, scores, expected), wholes, strict=True):
            parts[level, :, places] = whole.swapaxes(0, 1)
        rows = -1, *shape[2:]
        repeats = others.iloc[np.unique(places, return_index=True)[1]].reset_index(drop=True)
        respondents = [self.respondents.assign(**{factor: one}) for one in levels]
        return replace(
            self,
            respondents=pd.concat(respondents, ignore_index=True),
            ratings=Ratings(
                repeats, status.reshape(rows), scores.reshape(rows), expected.reshape(rows)
            ),
            kept=np.tile(self.kept, (len(levels), 1)),
        )


def prepare(
    answers: pd.DataFrame,
    persons: pd.DataFrame | None = None,
    respondents: pd.DataFrame | None = None,
    *,
    tag_names: Mapping[str, str] | None = None,
    unit: str | None = None,
) -> Panel:
    """Filter `answers`: `model`, `language`, `item_id`, `score`, maybe `status`, `expected_score`.

    Rows that differ only in `rater`, `sample`, `wording`, `context` or `wave` are averaged.
    `persons` adds `name`, `tags` and `birth_country` by `item_id`. `respondents` adds any traits,
    such as `region`, by `model`, or by `model` and `language`. Without them, those columns are
    read from `answers`, so an export is enough. `unit` is the trait that makes models one unit in
    the tests; by default that is their maker or family.
    """
    factors = frames.factors_of(answers) if set(frames.CELL) <= set(answers) else []
    answers = answers.assign(**{factor: _levels(answers[factor]) for factor in factors})
    answers = frames.keyed(answers, "answers", [*frames.CELL, *factors], also=["score"])
    who = frames.read_respondents(answers, respondents)
    whom = frames.read_persons(answers, persons)
    pair = ["model", "language"]
    rows = pd.MultiIndex.from_frame(who[pair]).get_indexer(pd.MultiIndex.from_frame(answers[pair]))
    columns = pd.Index(whom["item_id"]).get_indexer(pd.Index(answers["item_id"]))
    places = _numbered(answers[factors])
    repeats = answers[factors].drop_duplicates() if factors else pd.DataFrame(index=[0])
    cells, shape = (rows, places, columns), (len(who), len(repeats), len(whom))

    status = np.full(shape, MISSING, dtype=np.int8)
    status[cells] = frames.read_statuses(answers)
    scores, expected = np.full(shape, np.nan), np.full(shape, np.nan)
    scores[cells] = frames.read_scores(answers, "score")
    if "expected_score" in answers:
        expected[cells] = frames.read_scores(answers, "expected_score")
    status[(status == OK) & np.isnan(scores)] = UNKNOWN
    scores[status != OK] = expected[status != OK] = np.nan
    ratings = Ratings(repeats.reset_index(drop=True), status, scores, expected)
    kept, funnel = _filter(ratings, who["language"].to_numpy(dtype=str))
    tags, tagged = frames.read_tags(whom["tags"] if "tags" in whom else [""] * len(whom))
    names = [(tag_names or {}).get(tag, tag) for tag in tags]
    table = pd.DataFrame({"tag": tags, "name": names}, dtype=str)
    return Panel(who, whom, table, tagged, ratings, kept, funnel, unit)


def mean(values: Floats, axis: int) -> Floats:
    """The mean of the values present, and NaN without a warning where there is none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / np.sum(~np.isnan(values), axis=axis)


def any_present(values: Floats, axis: int) -> Mask:
    return np.asarray(~np.isnan(values).all(axis=axis))


def fewest_answers(persons: int) -> int:
    """The valid answers that a respondent needs to pass the third filter."""
    return max(1, persons // 6)


def _levels(column: "pd.Series[str]") -> NDArray[np.object_]:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return np.array([frames.as_text(value) for value in values], dtype=object)[codes]


def _numbered(table: pd.DataFrame) -> NDArray[np.intp]:
    """Each row's place among the table's distinct rows, in order of appearance."""
    if table.columns.empty:
        return np.zeros(len(table), dtype=np.intp)
    return np.asarray(table.groupby(list(table.columns), sort=False).ngroup(), dtype=np.intp)


def _filter(ratings: Ratings, languages: NDArray[np.str_]) -> tuple[Mask, pd.DataFrame]:
    status, answered = ratings.status, ratings.answered
    collected, valid = status != MISSING, status == OK
    rated = valid.any(axis=1)
    # Only persons and respondents that the run has reached count, so that a pilot or a run
    # still going is measured against its own size.
    steady = rated.sum(axis=1) >= fewest_answers(int(collected.any(axis=(0, 1)).sum()))
    steadily = rated & steady[:, None]
    kept = steadily.copy()
    for language in np.unique(languages):
        models = steady & (languages == language)
        kept[models] &= 2 * steadily[models].sum(axis=0) >= models.sum()

    steps = {
        "Conversations": collected,
        "No failed call": answered,
        "1. Description valid": answered & (status != REFUSED) & (status != INVALID),
        "2. Label known": valid,
        "3. Respondent has enough valid answers": valid & steadily[:, None],
        "4. Half the models rate the person": valid & kept[:, None],
    }
    left = np.array([mask.sum() for mask in steps.values()])
    funnel = {
        "step": list(steps),
        "removed": -np.diff(left, prepend=left[0]),
        "answers": left,
        "respondents": [mask.any(axis=(1, 2)).sum() for mask in steps.values()],
        "persons": [mask.any(axis=(0, 1)).sum() for mask in steps.values()],
    }
    return kept, pd.DataFrame(funnel)
