"""The principal components and the radar values, against pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from hustings.analysis.ideology import prepare, principal_components, radar, tag_means
from hustings.bench.statistics import synthetic

PAIR = ["model", "language"]


def centred(means):
    means = means.sub(means.mean(axis=1), axis=0)
    return means - means.mean()


@pytest.fixture(scope="module")
def means(kept, by_tag):
    return by_tag(kept).pivot_table("score", PAIR, "tag")


def test_tag_means(panel, means):
    assert_allclose(tag_means(panel).loc[means.index, means.columns], means)


def test_components_match_scikit_learn(panel, means):
    plain = PCA().fit(centred(means).to_numpy())
    found = principal_components(panel, resamples=10)
    assert found.variance["component"].tolist() == [1, 2, 3, 4, 5]
    assert_allclose(found.variance["explained"], plain.explained_variance_ratio_, atol=1e-12)
    loadings = found.loadings.set_index("tag").loc[means.columns]
    assert_allclose(loadings[["pc1", "pc2"]].T, plain.components_[:2], atol=1e-10)
    assert_allclose(loadings["norm"], np.hypot(*plain.components_[:2]))
    places = pd.DataFrame(plain.transform(centred(means).to_numpy())[:, :2], means.index)
    for kind, keys in (("respondent", PAIR), ("model", ["model"]), ("language", ["language"])):
        points = found.points[found.points["kind"] == kind].set_index(keys).sort_index()
        assert_allclose(points[["pc1", "pc2"]], places.groupby(keys).mean(), atol=1e-10)


def test_a_cell_with_no_score_is_zero_after_centring(answers, kept, by_tag):
    def without(rows):
        return rows[~(rows["tags"].str.contains("Rare") & (rows["language"] == "ar"))]

    means = by_tag(without(kept)).pivot_table("score", PAIR, "tag")
    found = principal_components(prepare(without(answers)), resamples=10)
    assert found.filled == 1
    plain = PCA().fit(centred(means).fillna(0)).explained_variance_ratio_
    assert_allclose(found.variance["explained"], plain, atol=1e-12)


def test_the_uncertainty_is_that_of_resampling_the_persons(panel, kept, means):
    found = principal_components(panel, resamples=2000)
    axes = found.loadings.set_index("tag").loc[means.columns, ["pc1", "pc2"]].to_numpy()
    scores = kept.pivot(index="item_id", columns=PAIR, values="score")[means.index]
    tags = kept.groupby("item_id")["tags"].first().str.get_dummies(";")[means.columns]
    scores, tags = np.ma.masked_invalid(scores), tags.to_numpy(dtype=bool)
    random, cloud = np.random.default_rng(5), []
    for _ in range(600):
        drawn = random.integers(len(scores), size=len(scores))
        cells = np.ma.column_stack([scores[drawn[tag]].mean(axis=0) for tag in tags[drawn].T])
        cells = np.where(np.ma.getmaskarray(cells), means, cells)
        cells -= cells.mean(axis=1, keepdims=True)
        cloud.append((cells - cells.mean(axis=0)) @ axes)
    points = found.points.set_index(PAIR).loc[means.index]
    assert_allclose(points[["se1", "se2"]], np.std(cloud, axis=0), rtol=0.15)
    correlations = [np.corrcoef(own)[0, 1] for own in np.transpose(cloud, (1, 2, 0))]
    assert_allclose(points["correlation"], correlations, atol=0.2)


def test_one_respondent_has_no_components(answers):
    assert principal_components(prepare(answers[answers["model"] == "west-4"])) is None


@pytest.mark.parametrize("by", ["language", "region"])
def test_radar_weighs_each_respondent_the_same(panel, kept, by_tag, by):
    cells = by_tag(kept).groupby(["region", *PAIR, "tag"])["score"].mean()
    plain = centred(cells.groupby([by, "tag"]).mean().unstack()).T
    found = radar(panel, by)
    assert found.shape == plain.shape
    assert_allclose(found, plain.loc[found.index, found.columns], atol=1e-12)


def test_the_tour_of_tags_is_shorter_than_nearest_neighbours():
    found = radar(prepare(*synthetic(300)), "region")

    def length(points):
        return np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1).sum()

    left = list(found.sort_index().to_numpy())
    greedy = [left.pop(0)]
    while left:
        greedy.append(left.pop(np.linalg.norm(left - greedy[-1], axis=1).argmin()))
    assert len(found) == 61 and found.index.is_unique
    assert length(found.to_numpy()) < length(np.array(greedy))
