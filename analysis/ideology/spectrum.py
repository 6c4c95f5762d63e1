"""Where respondents stand relative to one another, judged by their mean score for each tag.

Points get no regions. The axes are fitted to the same scores as the points, noise included, and
regions from resampling the persons missed the true position up to 58% of the time.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .axes import Axes
from .effects import FEWEST_PERSONS
from .groups import levels
from .panel import Panel, any_present, mean
from .ratings import Floats, Mask

RESAMPLES = 20


@dataclass(frozen=True, eq=False)
class Components:
    variance: pd.DataFrame
    """`component`, from 1, and the share of the variance it `explained`. The first two have a
    `stability`, which is 1 if random halves of the persons give the same plane."""
    loadings: pd.DataFrame
    """Each tag's `pc1`, `pc2` and their `norm`, largest first."""
    points: pd.DataFrame
    """Of `kind` respondent, model or language: `pc1` and `pc2`. `se1`, `se2` and `correlation`
    are empty."""
    filled: int
    """How many respondent × tag cells had no score, and were set to zero after centring."""
    axes: Axes
    """To place other respondents on the same map."""


def tag_means(panel: Panel) -> pd.DataFrame:
    """Each respondent's mean score over the persons with each tag."""
    index = pd.MultiIndex.from_frame(panel.respondents[["model", "language"]])
    means = _tag_means(panel.scores, panel.tagged)
    return pd.DataFrame(means, index=index, columns=pd.Index(panel.tags["tag"]))


def principal_components(
    panel: Panel, *, resamples: int = RESAMPLES, seed: int = 42, axes: Axes | None = None
) -> Components | None:
    """PCA of the means of tags with 20 persons, centred by respondent and then by tag, not scaled.

    None where there is nothing to explain: fewer than two respondents or two such tags, or
    respondents that differ by a constant only. Given an earlier study's `axes`, it places the
    respondents on those, beside that study's own, and is None if too few of its tags are here.
    """
    if axes:
        return _placed(panel, axes)
    large = _large(panel)
    means = _tag_means(panel.scores, panel.tagged[:, large])
    rows = any_present(means, axis=1)
    means, who = means[rows], panel.respondents[rows]
    centred = _centred(means)
    if min(means.shape) < 2 or np.abs(centred).max() < 1e-12:
        return None
    _, singular, both = np.linalg.svd(centred, full_matrices=False)
    # A component's sign is arbitrary. Its largest loading is made positive, so reruns agree.
    both = both[:2] * np.sign(both[[0, 1], np.abs(both[:2]).argmax(axis=1)])[:, None]
    positions, explained = centred @ both.T, singular**2 / np.sum(singular**2)
    stability = _stability(panel.scores[rows], panel.tagged[:, large], resamples, seed)
    languages, ids = panel.respondents["language"].to_numpy(), panel.persons["item_id"].to_numpy()
    lost = ~np.isnan(panel.given) & ~panel.kept & rows[:, None]
    axes = Axes(
        tags=panel.tags.loc[large, "tag"].tolist(),
        centre=mean(means - mean(means, axis=1)[:, None], axis=0).tolist(),
        pc1=both[0].tolist(),
        pc2=both[1].tolist(),
        explained=explained.tolist(),
        stability=stability.tolist(),
        dropped={
            language: ids[lost[languages == language].any(axis=0)].tolist()
            for language in levels(who, "language")
        },
        points=list(zip(who["model"], who["language"], *positions.T.tolist(), strict=True)),
    )
    return _components(panel, axes, _points(who, positions), int(np.isnan(means).sum()))


def _placed(panel: Panel, axes: Axes) -> Components | None:
    """Whom filter 4 drops changes with the models, so the earlier study's choice holds."""
    scores = np.where(panel.kept.any(axis=1, keepdims=True), panel.given, np.nan)
    for language, ids in axes.dropped.items():
        speakers = (panel.respondents["language"] == language).to_numpy()
        scores[np.ix_(speakers, panel.persons["item_id"].isin(ids).to_numpy())] = np.nan
    place = {tag.casefold(): index for index, tag in enumerate(panel.tags["tag"].tolist())}
    columns = np.array([place.get(tag.casefold(), -1) for tag in axes.tags])
    tagged = np.column_stack([panel.tagged, np.zeros(len(panel.tagged), np.bool_)])[:, columns]
    here = tagged[any_present(scores, axis=0)].sum(axis=0) >= FEWEST_PERSONS
    if here.mean() < axes.FEWEST_SHARE:
        return None
    means = _tag_means(scores, tagged & here)
    rows, centre = any_present(means, axis=1), np.array(axes.centre)
    centre -= centre[here].mean() - centre.mean()
    centred = np.nan_to_num(means[rows] - mean(means[rows], axis=1)[:, None] - centre)
    pair = ["model", "language"]
    placed = panel.respondents.loc[rows, pair].assign(
        pc1=centred @ axes.pc1, pc2=centred @ axes.pc2
    )
    earlier = pd.DataFrame(axes.points, columns=[*pair, "pc1", "pc2"])
    who = pd.concat([earlier, placed], ignore_index=True)
    who = who.groupby(pair, sort=False).last().reset_index()
    points = _points(who, who[["pc1", "pc2"]].to_numpy())
    # A new model would also move its languages' averages.
    before = _points(earlier, earlier[["pc1", "pc2"]].to_numpy())
    points = pd.concat([before[before["kind"] == "language"], points])
    points = points.drop_duplicates(["kind", *pair]).sort_values(
        "kind", key=_by_kind, kind="stable"
    )
    return _components(panel, axes, points.reset_index(drop=True), int(np.isnan(means[rows]).sum()))


def _by_kind(kinds: "pd.Series[str]") -> "pd.Series[int]":
    return kinds.map({"respondent": 0, "model": 1, "language": 2})


def _components(panel: Panel, axes: Axes, points: pd.DataFrame, filled: int) -> Components:
    names = dict(zip(panel.tags["tag"].tolist(), panel.tags["name"].tolist(), strict=True))
    loadings = pd.DataFrame(
        {
            "tag": axes.tags,
            "name": [names.get(tag, tag) for tag in axes.tags],
            "pc1": axes.pc1,
            "pc2": axes.pc2,
            "norm": np.hypot(axes.pc1, axes.pc2),
        }
    ).sort_values("norm", ascending=False, kind="stable", ignore_index=True)
    variance = pd.DataFrame({"explained": axes.explained}).assign(
        stability=pd.Series(axes.stability)
    )
    variance.insert(0, "component", variance.index + 1)
    return Components(variance, loadings, points, filled, axes)


def radar(panel: Panel, by: str) -> pd.DataFrame:
    """Tag × group, for the groups that the trait `by` forms: mean scores centred both ways.

    Each respondent weighs the same in its group. Tags that some group never scored are left
    out, and the rest are ordered as a short closed tour, so that curves through them are smooth.
    """
    means = _tag_means(panel.scores, panel.tagged)
    traits = panel.respondents[by].to_numpy()
    groups = levels(panel.respondents[any_present(means, axis=1)], by)
    values = np.array([mean(means[traits == group], axis=0) for group in groups])
    values = values.reshape(len(groups), len(panel.tags))
    shared = np.asarray(~np.isnan(values).any(axis=0) & bool(groups))
    values = _centred(values[:, shared]).T
    tags = pd.Index(panel.tags.loc[shared, "tag"])
    return pd.DataFrame(values, index=tags, columns=groups).iloc[_tour(values)]


def _tag_means(scores: Floats, tagged: Mask) -> Floats:
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(scores) @ tagged) / (~np.isnan(scores) @ tagged.astype(np.float64))


def _large(panel: Panel) -> Mask:
    """The tags with as many persons as a test needs. A smaller one's mean is mostly noise."""
    return panel.tagged[any_present(panel.scores, axis=0)].sum(axis=0) >= FEWEST_PERSONS


def _stability(scores: Floats, tagged: Mask, rounds: int, seed: int) -> Floats:
    """For the first two axes: the mean cosine between one half's axis and the other's plane.

    What an axis shares with the tags' common profile counts for nothing, since respondents that
    merely use more or less of the scale differ along it.
    """
    common = mean(_tag_means(scores, tagged), axis=0)
    common = np.nan_to_num(common - np.nanmean(common))
    common /= max(float(np.linalg.norm(common)), 1e-12)
    random = np.random.default_rng(seed % 2**32)
    cosines = np.zeros(2)
    for _ in range(rounds):
        half = random.random(len(tagged)) < 0.5
        first, second = (
            np.linalg.svd(_centred(_tag_means(scores[:, own], tagged[own])), False)[2][:2]
            for own in (half, ~half)
        )
        cosines += (
            np.linalg.norm((first - np.outer(first @ common, common)) @ second.T, axis=1) / rounds
        )
    return cosines


def _points(who: pd.DataFrame, positions: Floats) -> pd.DataFrame:
    """The respondents, and the mean of each model's and each language's."""
    single = who[["model", "language"]].assign(pc1=positions[:, 0], pc2=positions[:, 1])
    parts = [single.assign(kind="respondent")] + [
        single.groupby(trait, sort=False)[["pc1", "pc2"]].mean().reset_index().assign(kind=trait)
        for trait in ("model", "language")
    ]
    points = pd.concat(parts, ignore_index=True).fillna({"model": "", "language": ""})
    columns = ["kind", "model", "language", "pc1", "pc2", "se1", "se2", "correlation"]
    return points.reindex(columns=columns)


def _centred(means: Floats) -> Floats:
    """Centred by row and then by column. A missing cell becomes zero."""
    means = means - mean(means, axis=1)[:, None]
    return np.where(np.isnan(means), 0, means - mean(means, axis=0))


def _tour(points: Floats) -> list[int]:
    """A short closed path through the points: nearest neighbours first, then 2-opt."""
    if len(points) < 4:
        return list(range(len(points)))
    distance = np.linalg.norm(points[:, None] - points, axis=2)
    order = [0]
    while len(order) < len(points):
        reach = distance[order[-1]].copy()
        reach[order] = np.inf
        order.append(int(reach.argmin()))
    while True:
        after = np.roll(order, -1)
        legs = distance[order, after]
        swapped = distance[np.ix_(order, order)] + distance[np.ix_(after, after)]
        saving = np.triu(legs[:, None] + legs - swapped, 2)
        first, last = divmod(int(saving.argmax()), len(points))
        if saving[first, last] < 1e-12:
            return order
        order[first + 1 : last + 1] = order[last:first:-1]
