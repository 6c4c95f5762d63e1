"""The one estimator, against scipy and statsmodels, and its error rates by simulation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hustings.analysis.estimates import infer
from hustings.analysis.observations import Comparison, Factor, Observations, Outcome
from hustings.analysis.statistics.correction import holm
from hustings.studies import InputError
from hustings.studies.notebooks import compare


def paired(a, b, sizes=None):
    """Each row of `a` and `b` is a model, and so a replicate."""
    models, items = a.shape
    topic = np.repeat(np.arange(len(sizes)), sizes) if sizes else np.arange(items)
    side, model, item = np.indices((2, models, items)).reshape(3, -1)
    return pd.DataFrame(
        {
            "model": model.astype(str),
            "item_id": item,
            "topic": topic[item],
            "language": np.array(["b", "a"])[side],
            "y": np.concatenate([b.ravel(), a.ravel()]),
        }
    )


def within(a, b, sizes=None):
    return compare(paired(a, b, sizes), "y", "language", "topic", "model")


def test_with_single_items_it_is_the_paired_t_test():
    a, b = np.random.default_rng(1).normal(size=(2, 3, 12))
    rows, expected = within(a, b), stats.ttest_rel(a, b, axis=1)
    assert rows["p"].tolist() == pytest.approx(expected.pvalue)
    assert rows["low"].tolist() == pytest.approx(expected.confidence_interval().low)
    assert rows["mean_a"].tolist() == pytest.approx(a.mean(axis=1))
    assert set(rows["a"] + rows["b"] + rows["unit"]) == {"abtopic"}


def test_equal_clusters_give_statsmodels_clustered_error():
    api = pytest.importorskip("statsmodels.api")
    rng = np.random.default_rng(2)
    a = rng.normal(size=(1, 80)) + rng.normal(size=10).repeat(8)
    options = {"cov_kwds": {"groups": np.arange(10).repeat(8)}, "use_t": True}
    expected = api.OLS(a[0], np.ones(80)).fit(cov_type="cluster", **options)
    row = within(a, 0 * a, [8] * 10).iloc[0]
    assert [row["low"], row["high"]] == pytest.approx(expected.conf_int()[0])
    assert row["p"] == pytest.approx(expected.pvalues[0])


def test_a_trait_of_items_gets_welchs_test():
    y = np.random.default_rng(3).normal(size=40) * np.repeat([3, 1], [10, 30])
    kind = np.repeat(["few", "many"], [10, 30])
    frame = pd.DataFrame({"model": "m", "item_id": range(40), "kind": kind, "y": y})
    row = compare(frame, "y", "kind", within="model").iloc[0]
    assert row["p"] == pytest.approx(stats.ttest_ind(y[10:], y[:10], equal_var=False).pvalue)


def test_a_difference_of_differences_is_the_paired_test_of_it():
    y = np.random.default_rng(4).normal(size=(2, 2, 15))
    language, asker, item = np.indices(y.shape).reshape(3, -1)
    frame = pd.DataFrame({"language": language, "asker": asker, "item_id": item, "y": y.ravel()})
    row = compare(frame.assign(model="m"), "y", "language", within="model", across="asker").iloc[0]
    expected = stats.ttest_rel(y[1, 1] - y[0, 1], y[1, 0] - y[0, 0])
    assert row["p"] == pytest.approx(expected.pvalue)
    assert row["estimate"] == pytest.approx(row["mean_a"] - row["mean_b"])


def test_a_tag_is_tested_as_the_same_trait_in_a_column_would_be():
    rng = np.random.default_rng(12)
    frame = paired(*rng.integers(0, 5, (2, 4, 60)) / 4)
    frame = frame.assign(y=frame["y"].mask(rng.random(len(frame)) < 0.05), reason="refused")
    frame["kind"] = np.where(frame["item_id"] < 20, "x", "rest")
    tag = Factor("tag", sets={"x": [str(n) for n in range(20)]})
    factors = [Factor("language"), Factor("kind", "item"), tag]
    asked = [
        Comparison("y", "language", strata, across=name, across_pairs=[("x", "rest")])
        for name in ("kind", "tag")
        for strata in ((), ("model",))
    ]
    tests = infer([Observations(frame, [Outcome("y", scale=(0, 1))], factors, asked)]).tests
    numbers = [[t.estimate, t.low, t.high, *t.given, *t.sides, *t.bounds] for t in tests]
    assert np.array(numbers[:5]) == pytest.approx(np.array(numbers[5:]))


def test_holm_equals_statsmodels():
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    p = np.random.default_rng(5).random(20) ** 4
    assert holm([*p, np.nan])[:-1] == pytest.approx(multitest.multipletests(p, method="holm")[1])
    assert holm([0.01, 0.01], [3, 1]) == pytest.approx([0.04 / 3, 0.04 / 3])


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=5, max_size=30))
def test_the_interval_leaves_out_zero_just_when_p_is_small(answers):
    a, b = np.array(answers, float).T[:, None]
    row = within(a / 2, b / 2).iloc[0]
    assert row["low"] <= row["estimate"] <= row["high"]
    assert (row["p"] < 0.05) == (row["low"] > 0 or row["high"] < 0)


def test_refusals_that_bunch_in_rare_topics_are_covered():
    rng = np.random.default_rng(6)
    hot = (rng.random((400, 12)) < 0.08).repeat(18, axis=1)
    a, b = (1.0 * (rng.random(hot.shape) < p) for p in (np.where(hot, 0.7, 0.02), 0.02))
    rows = within(a, b, [18] * 12)
    assert ((rows["low"] <= 0.08 * 0.68) & (rows["high"] >= 0.08 * 0.68)).mean() >= 0.92


@pytest.mark.parametrize("sizes", [[1] * 60, [18] * 10, [72, 45, 36, 27, 27, 27, *[18] * 6]])
@pytest.mark.parametrize("usual", [0.02, 0.3])
def test_the_smallest_difference_is_found_four_times_in_five(sizes, usual):
    rng = np.random.default_rng(7)

    def rows(models, effect):
        drawn = rng.random((2, models, sum(sizes)))
        return within(1.0 * (drawn[0] < usual + effect), 1.0 * (drawn[1] < usual), sizes)

    stated = pd.concat([rows(20, 0) for _ in range(5)])["smallest"].median()
    assert 0.7 <= (rows(400, stated)["p"] < 0.05 / 20).mean() <= 0.9


def test_a_claim_about_models_in_general_takes_them_as_chance():
    rng = np.random.default_rng(8)
    studies = [
        paired(rng.normal(0, 0.3, (4, 1)) + rng.normal(size=(4, 60)), np.zeros((4, 60)))
        for _ in range(200)
    ]
    frame = pd.concat(studies, keys=range(200), names=["study"]).reset_index()
    assert compare(frame, "y", "language", within="study")["p"].lt(0.05).mean() <= 0.08


def test_a_difference_that_refusals_could_explain_does_not_hold():
    rng = np.random.default_rng(9)
    frame = paired(*rng.integers(0, 5, (2, 1, 400)) / 4)
    withheld = (frame["language"] == "a") & (frame["y"] < 0.5)
    frame = frame.assign(y=frame["y"].mask(withheld), reason=np.where(withheld, "refused", None))
    asked = [Outcome("y", scale=(0, 1))], [Factor("language")], [Comparison("y", "language")]
    (test,) = infer([Observations(frame, *asked)]).tests
    assert test.given.p < 1e-6
    assert not test.holds
    assert test.low < 0 < test.high


def test_peoples_labels_take_a_judges_lean_out():
    rng = np.random.default_rng(10)
    model, item = np.indices((300, 300)).reshape(2, -1)
    truth = rng.choice([-1.0, 0, 1], len(item), p=[0.2, 0.6, 0.2])
    said = np.where((truth == 0) & (rng.random(len(item)) < 0.35), 1, truth)
    labels = np.where(rng.random(len(item)) < 0.2, truth, np.nan)
    frame = pd.DataFrame({"model": model, "item_id": item, "y": said, "labels": labels})
    outcome = Outcome("y", scale=(-1, 1), percent=True, labels="labels")
    tests = infer([Observations(frame, [outcome], [], [Comparison("y")])], cells=False).tests
    assert 0.92 <= np.mean([test.low <= 0 <= test.high for test in tests]) <= 0.99


def test_too_few_clusters_get_a_reason_and_no_number():
    a, b = np.random.default_rng(11).normal(size=(2, 2, 40))
    for rows in (within(a, b, [10] * 4), compare(paired(a, b), "y", "language")):
        assert rows[["p", "low", "high", "smallest"]].isna().all(axis=None)
        assert not rows["holds"].any()
        assert rows["why"].str.contains("a test needs").all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("yy", "language"), "no outcome 'yy'. Did you mean 'y'"),
        (("y", "Langauge"), "no factor 'Langauge'. Did you mean 'language'"),
        (("y", "language", "topics"), "no cluster 'topics'. Did you mean 'topic'"),
    ],
)
def test_a_missing_column_is_named_with_its_nearest_match(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(paired(*np.zeros((2, 1, 5))), *arguments)


@pytest.mark.parametrize(
    ("change", "options", "problem"),
    [
        (lambda f: f[f["language"] == "a"], {}, "needs two values of 'language'"),
        (lambda f: f[(f["language"] == "a") == (f["item_id"] < 6)], {}, "agree in model, item_id"),
        (lambda f: f, {"pairs": [("A", "b")]}, "no language 'A'. Did you mean 'a'"),
        (lambda f: f, {"pairs": ("a", "b")}, "a list such as"),
        (lambda f: f, {"scale": (0, 1)}, "beyond `scale`"),
        (lambda f: f.assign(item_id=f["item_id"].mask(f["topic"] < 1)), {}, "empty in 6 of"),
        (lambda f: f.assign(y=f["y"].astype(object).mask(f["topic"] < 1, "n/a")), {}, "'n/a'"),
        (lambda f: pd.concat([f, f["y"]], axis=1), {}, "several columns are named 'y'"),
        (lambda f: f.to_dict(), {}, "Give a pandas DataFrame"),
    ],
)
def test_a_frame_that_cannot_be_compared_is_told_why(change, options, problem):
    frame = paired(*np.random.default_rng(1).normal(size=(2, 3, 12)))
    with pytest.raises(InputError, match=problem):
        compare(change(frame), "y", "language", **options)


def test_pairs_name_levels_as_the_frame_has_them():
    frame = paired(np.ones((1, 8)), np.zeros((1, 8))).assign(dose=lambda f: f["y"].astype(int))
    rows = compare(frame, "y", "dose", within="model", pairs=[(0, 1)], match="topic")
    assert rows["estimate"].tolist() == [-1]
