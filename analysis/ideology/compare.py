"""Two groups of respondents compared, person by person and tag by tag.

Differences are a minus b, over the persons that both groups scored. This file has the paper's
statistics, which take scores to be independent. Each table also gets the `effect` columns, in
which the model is the unit.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pandas as pd
import scipy
from numpy.typing import NDArray

from ..statistics.inference import benjamini_hochberg
from ..threads import one_thread
from .effects import FEWEST_PERSONS
from .groups import Comparison
from .panel import Panel, mean
from .ratings import Floats, Mask
from .tables import person_effects, tag_effects
from .tested import Tested

RESAMPLES = 10_000
FEWEST_RESAMPLED = 15  # scores a group, below which the percentile interval is too narrow
_ENDS = np.array([0.025, 0.975])
_BLOCK = 64  # persons resampled at once


def compare_tags(panel: Panel, comparison: Comparison) -> pd.DataFrame:
    """For each tag with 20 persons: the `effect`, with the model as the unit. After it stand the
    paper's columns: the persons' mean difference, ± 1.96 standard errors, and Welch's test against
    the differences of all other persons."""
    return tag_table(Tested(panel, comparison))


def tag_table(one: Tested) -> pd.DataFrame:
    panel, comparison = one.sides.panel, one.comparison
    a, b = (mean(panel.scores[group], axis=0) for group in comparison.members(panel))
    both = ~np.isnan(a - b)
    tested: Mask = panel.tagged[both].sum(axis=0) >= FEWEST_PERSONS
    tagged, differences = panel.tagged[both][:, tested], (a - b)[both, None]
    known = ~panel.unanswered[both][:, tested]

    def moments(inside: Mask) -> tuple[Floats, Floats, NDArray[np.intp]]:
        values = np.where(inside, differences, np.nan)
        centre, n = mean(values, axis=0), inside.sum(axis=0)
        return centre, np.sqrt(np.nansum((values - centre) ** 2, axis=0) / (n - 1)), n

    with np.errstate(invalid="ignore", divide="ignore"):
        (diff, sd, n), others = moments(tagged), moments(~tagged & known)
        p = scipy.stats.ttest_ind_from_stats(diff, sd, n, *others, equal_var=False).pvalue
    # Equal differences can come out a rounding error apart, which is no evidence of anything.
    p = np.where((sd + others[1] < 1e-12) & (np.abs(diff - others[0]) < 1e-12), np.nan, p)
    margin = 1.96 * sd / np.sqrt(n)
    table = panel.tags[tested].assign(
        n=n, diff=diff, low=diff - margin, high=diff + margin, p=p, q=benjamini_hochberg(p)
    )
    effects = tag_effects(one).drop(columns=["tag", "name", "n"])
    papers = table[["diff", "low", "high", "p", "q"]]
    return _ranked(table[["tag", "name", "n"]].join(effects).join(papers))


def compare_persons(
    panel: Panel, comparison: Comparison, *, resamples: int = RESAMPLES, seed: int = 42
) -> pd.DataFrame:
    """For each person: the difference of group means, its interval, the paper's two-sided
    Mann-Whitney test, and the `effect`, which leaves out the groups' overall difference.

    The interval is the paper's bootstrap where each group has 15 scores, and otherwise as wide as
    the effect's. `paper_low` and `paper_high` are the bootstrap's at any size. Where both groups
    have one score there are only the differences.
    """
    panel = comparison.view(panel)
    if resamples < 2:
        raise ValueError("an interval needs at least 2 resamples")
    a, b = (panel.scores[group].T for group in comparison.members(panel))
    mean_a, mean_b = mean(a, axis=1), mean(b, axis=1)
    both = ~np.isnan(mean_a - mean_b)
    a, b = a[both], b[both]
    n_a, n_b = (np.sum(~np.isnan(scores), axis=1) for scores in (a, b))
    low, high, p = _infer(a, b, resamples, seed)
    effects = person_effects(Tested(panel, comparison))[both]
    margin = np.asarray(effects["effect_high"] - effects["effect"], dtype=np.float64)
    diff: Floats = (mean_a - mean_b)[both]
    enough = np.minimum(n_a, n_b) >= FEWEST_RESAMPLED
    table = panel.persons.loc[both, ["item_id"]].assign(
        n=n_a + n_b,
        diff=diff,
        low=np.where(enough, low, diff - margin),
        high=np.where(enough, high, diff + margin),
        p=p,
        q=benjamini_hochberg(p),
        name=panel.persons.loc[both, "name"],
        n_a=n_a,
        n_b=n_b,
        mean_a=mean_a[both],
        mean_b=mean_b[both],
        paper_low=low,
        paper_high=high,
    )
    return _ranked(table.join(effects))


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    return table.sort_values("diff", ascending=False, kind="stable", ignore_index=True)


def _infer(a: Floats, b: Floats, resamples: int, seed: int) -> Floats:
    """The rows low, high and p, from person × respondent scores.

    Both statistics depend only on each group's sorted scores. With five values many persons
    share those, and each distinct pair is worked out once.
    """
    if not len(a):
        return np.empty((3, 0))
    ordered = np.nan_to_num(np.hstack([np.sort(a, axis=1), np.sort(b, axis=1)]), nan=np.inf)
    ordered = np.ascontiguousarray(ordered)
    as_bytes = ordered.view(f"V{ordered[0].nbytes}").ravel()
    _, first, pair_of = np.unique(as_bytes, return_index=True, return_inverse=True)
    a, b = np.hsplit(ordered[first], [a.shape[1]])
    with one_thread():
        results = np.vstack([_intervals(a, b, resamples, seed), _mann_whitney(a, b)])
    results[:, _sizes(a) + _sizes(b) == 2] = np.nan
    return results[:, pair_of]


# From here on, a row holds one group's scores in order, and is padded with infinity.


def _sizes(scores: Floats) -> NDArray[np.intp]:
    return np.isfinite(scores).sum(axis=1)


def _by_size(a: Floats, b: Floats) -> Iterator[tuple[int, int, NDArray[np.intp]]]:
    """Each pair of group sizes, with the rows that have it."""
    n_a, n_b = _sizes(a), _sizes(b)
    for m, n in sorted(set(zip(n_a.tolist(), n_b.tolist(), strict=True))):
        yield m, n, np.flatnonzero((n_a == m) & (n_b == n))


def _intervals(a: Floats, b: Floats, resamples: int, seed: int) -> Floats:
    """Rows of the same sizes share their draws, so all their resamples are one matrix product.

    In quarters and scaled by both sizes, a difference of labels' means is a small whole number,
    which float32 holds exactly and handles twice as fast.
    """
    bounds = np.empty((2, len(a)))
    weights = np.empty((a.shape[1] + b.shape[1], resamples), dtype=np.float32)
    room = np.empty((_BLOCK, resamples), dtype=np.float32)
    for m, n, rows in _by_size(a, b):
        weights[:m] = _draws(m, resamples, 2 * seed)
        weights[m : m + n] = _draws(n, resamples, 2 * seed + 1)
        for block in np.split(rows, range(_BLOCK, len(rows), _BLOCK)):
            scaled = 4 * np.hstack([a[block, :m] * n, b[block, :n] * -m]).astype(np.float32)
            differences = np.matmul(scaled, weights[: m + n], out=room[: len(block)])
            ends = _ends_by_counting if (scaled == scaled.round()).all() else _ends_by_partition
            bounds[:, block] = ends(differences) / (4 * m * n)
    return bounds


@lru_cache(maxsize=160)
def _draws(n: int, resamples: int, seed: int) -> NDArray[np.uint8]:
    """How often each of n scores is drawn in each resample: n × resamples."""
    # numpy promises never to change this generator's stream, and the page can reproduce it.
    random = np.random.RandomState(seed % 2**32)
    counts, resample = np.zeros(n * resamples, dtype=np.uint8), np.arange(resamples)
    for _ in range(n):
        counts[(random.random_sample(resamples) * n).astype(np.intp) * resamples + resample] += 1
    return counts.reshape(n, resamples)


def _ends_by_counting(rows: NDArray[np.float32]) -> Floats:
    """`np.quantile(rows, _ENDS, axis=1)` of whole numbers, from a histogram of each row."""
    below, share = np.divmod(_ENDS * (rows.shape[1] - 1), 1)
    ranks = np.concatenate([below, below + 1]).astype(np.intp)
    least = rows.min(axis=1)
    rows -= least[:, None]
    found = [np.bincount(row.astype(np.intp)).cumsum().searchsorted(ranks, "right") for row in rows]
    lower, upper = np.vsplit(np.transpose(found), 2)
    return least + lower + share[:, None] * (upper - lower)


def _ends_by_partition(rows: NDArray[np.float32]) -> Floats:
    """The same for any numbers. One pivot at a time is many times faster than `np.quantile`."""
    ends = np.empty((2, len(rows)))
    for side, level in enumerate(_ENDS.tolist()):
        below, share = divmod(level * (rows.shape[1] - 1), 1)
        pivot = int(below) + 1
        rows.partition(pivot, axis=1)
        lower = rows[:, :pivot].max(axis=1).astype(np.float64)
        ends[side] = lower + share * (rows[:, pivot] - lower)
    return ends


def _mann_whitney(a: Floats, b: Floats) -> Floats:
    """What scipy's default gives for each row alone: exact where there is no tie and a group has
    at most 8 scores, and otherwise normal, corrected for ties and for continuity."""
    m, n = _sizes(a), _sizes(b)
    scores = np.hstack([a, b])
    real = np.isfinite(scores)
    first, last = (scipy.stats.rankdata(scores, end, axis=1) * real for end in ("min", "max"))
    u: Floats = (first + last)[:, : a.shape[1]].sum(axis=1) / 2 - m * (m + 1) / 2
    ties: Floats = ((last - first + 1) ** 2 - 1).sum(axis=1)  # Each of t equal scores adds t² - 1.
    spread: Floats = np.sqrt(m * n / 12 * (m + n + 1 - ties / ((m + n) * (m + n - 1))))
    with np.errstate(divide="ignore"):
        p = np.minimum(1, 2 * scipy.stats.norm.sf((np.abs(u - m * n / 2) - 0.5) / spread))
    exact = np.flatnonzero((ties == 0) & (np.minimum(m, n) <= 8))
    for size_a, size_b, among in _by_size(a[exact], b[exact]):
        rows = exact[among]
        p[rows] = scipy.stats.mannwhitneyu(a[rows, :size_a], b[rows, :size_b], axis=1).pvalue
    return p
