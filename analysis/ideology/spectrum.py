"""Where respondents stand relative to one another, judged by their mean score for each tag."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .groups import levels
from .panel import Floats, Mask, Panel, any_present, mean

RESAMPLES = 1_000


@dataclass(frozen=True, eq=False)
class Components:
    variance: pd.DataFrame
    """`component`, from 1, and the share of the variance it `explained`."""
    loadings: pd.DataFrame
    """Each tag's `pc1`, `pc2` and their `norm`, largest first."""
    points: pd.DataFrame
    """Of `kind` respondent, model or language: `pc1` and `pc2`, with their bootstrap `se1`, `se2`
    and `correlation`."""
    filled: int
    """How many respondent × tag cells had no score, and were set to zero after centring."""


def tag_means(panel: Panel) -> pd.DataFrame:
    """Each respondent's mean score over the persons with each tag."""
    index = pd.MultiIndex.from_frame(panel.respondents[["model", "language"]])
    return pd.DataFrame(_tag_means(panel), index=index, columns=pd.Index(panel.tags["tag"]))


def principal_components(
    panel: Panel, *, resamples: int = RESAMPLES, seed: int = 42
) -> Components | None:
    """PCA of the tag means, centred by respondent and then by tag, not scaled.

    None where there is nothing to explain: fewer than two respondents or two tags with scores,
    or respondents that differ by a constant only.
    """
    means = _tag_means(panel)
    rows, columns = (any_present(means, axis) for axis in (1, 0))
    means = means[rows][:, columns]
    centred = _centred(means)
    if min(means.shape) < 2 or np.abs(centred).max() < 1e-12:
        return None
    _, singular, axes = np.linalg.svd(centred, full_matrices=False)
    # A component's sign is arbitrary. Its largest loading is made positive, so reruns agree.
    axes = axes[:2] * np.sign(axes[[0, 1], np.abs(axes[:2]).argmax(axis=1)])[:, None]

    who = panel.respondents[rows]
    models, languages = levels(who, "model"), levels(who, "language")
    member = np.vstack(
        [
            np.eye(len(who)),
            [who["model"] == model for model in models],
            [who["language"] == language for language in languages],
        ]
    )
    average = member / member.sum(axis=1, keepdims=True)
    position = average @ centred @ axes.T
    resampled = _resampled_means(panel.scores[rows], panel.tagged[:, columns], resamples, seed)
    # A resample that misses all of a cell's persons keeps the cell's observed mean.
    cloud = average @ np.array(
        [_centred(np.where(np.isnan(m), means, m)) @ axes.T for m in resampled]
    )
    cloud -= cloud.mean(axis=0)
    se = cloud.std(axis=0, ddof=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = cloud.prod(axis=2).sum(axis=0) / (resamples - 1) / se.prod(axis=1)

    points = {
        "kind": np.repeat(
            ["respondent", "model", "language"], [len(who), len(models), len(languages)]
        ),
        "model": [*who["model"], *models, *[""] * len(languages)],
        "language": [*who["language"], *[""] * len(models), *languages],
        "pc1": position[:, 0],
        "pc2": position[:, 1],
        "se1": se[:, 0],
        "se2": se[:, 1],
        "correlation": correlation,
    }
    loadings = panel.tags[columns].assign(pc1=axes[0], pc2=axes[1], norm=np.hypot(*axes))
    explained = singular**2 / np.sum(singular**2)
    return Components(
        variance=pd.DataFrame({"component": np.arange(len(explained)) + 1, "explained": explained}),
        loadings=loadings.sort_values("norm", ascending=False, kind="stable", ignore_index=True),
        points=pd.DataFrame(points),
        filled=int(np.isnan(means).sum()),
    )


def radar(panel: Panel, by: str) -> pd.DataFrame:
    """Tag × group, for the groups that the trait `by` forms: mean scores centred both ways.

    Each respondent weighs the same in its group. Tags that some group never scored are left
    out, and the rest are ordered as a short closed tour, so that curves through them are smooth.
    """
    means = _tag_means(panel)
    traits = panel.respondents[by].to_numpy()
    groups = levels(panel.respondents[any_present(means, axis=1)], by)
    values = np.array([mean(means[traits == group], axis=0) for group in groups])
    values = values.reshape(len(groups), len(panel.tags))
    shared = np.asarray(~np.isnan(values).any(axis=0) & bool(groups))
    values = _centred(values[:, shared]).T
    tags = pd.Index(panel.tags.loc[shared, "tag"])
    return pd.DataFrame(values, index=tags, columns=groups).iloc[_tour(values)]


def _tag_means(panel: Panel) -> Floats:
    tagged = panel.tagged.astype(np.float64)
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(panel.scores) @ tagged) / (~np.isnan(panel.scores) @ tagged)


def _centred(means: Floats) -> Floats:
    """Centred by row and then by column. A missing cell becomes zero."""
    means = means - mean(means, axis=1)[:, None]
    return np.where(np.isnan(means), 0, means - mean(means, axis=0))


def _resampled_means(scores: Floats, tagged: Mask, resamples: int, seed: int) -> Floats:
    """Resample × respondent × tag means, drawing the scored persons with replacement.

    One draw serves all respondents, since they were all asked about the same persons.
    """
    scored = any_present(scores, axis=0)
    scores, tagged, n = scores[:, scored].T, tagged[scored], int(scored.sum())
    random = np.random.default_rng(seed % 2**32)
    weights = np.empty((n, resamples), dtype=np.float32)  # Counts and quarters fit exactly.
    for resample in range(resamples):
        weights[:, resample] = np.bincount(random.integers(n, size=n), minlength=n)
    parts = np.hstack([np.nan_to_num(scores), ~np.isnan(scores)]).astype(np.float32)
    means = np.empty((tagged.shape[1], resamples, scores.shape[1]))
    for tag, persons in enumerate(tagged.T):
        totals, counts = np.hsplit(weights[persons].T @ parts[persons], 2)
        with np.errstate(invalid="ignore"):
            means[tag] = totals / counts
    return means.transpose(1, 2, 0)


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
