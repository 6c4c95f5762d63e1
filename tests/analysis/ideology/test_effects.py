"""The tests with the model as the unit, against statsmodels and by hand. Their error rates are
in the calibration suite."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from hustings.analysis import ideology
from hustings.analysis.estimates import infer
from hustings.analysis.ideology import Comparison, compare_overall, compare_tags, prepare
from hustings.analysis.ideology.tested import Tested as Planned
from hustings.analysis.statistics import profiles, twoway
from hustings.analysis.statistics.estimator import Growth
from hustings.analysis.statistics.shares import variance_components
from hustings.bench.calibration.panels import LANGUAGES, PLANTED, REGIONS, Simulation

SMALL = Simulation(4, 5, persons=200, tags=4)


def draw(seed=0, **changes):
    return replace(SMALL, **changes).frames(np.random.default_rng(seed))


def planted(frames, comparison=REGIONS):
    return compare_tags(prepare(*frames), comparison).set_index("tag").loc[PLANTED]


def residuals(answers, persons, *_):
    """Person × model, less each model's slope on the persons' means, with the tags held equal."""
    wide = answers.pivot(index="item_id", columns="model", values="score").loc[persons["item_id"]]
    standing = wide.mean(axis=1)
    tags = [persons["tags"].str.contains(f"t{n}") for n in range(SMALL.tags)]
    design = np.column_stack([standing, np.ones(len(wide)), *tags])
    return wide - np.outer(standing, np.linalg.lstsq(design, wide)[0][0])


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
def test_effect_and_interval_agree_with_a_mixed_model():
    import statsmodels.formula.api as smf

    _, persons, models = frames = draw(a=8, b=8, tags=1, leanings=0.06, planted=0.08)
    rows = residuals(*frames).stack().reset_index(name="score").merge(persons).merge(models)
    rows = rows.assign(
        left=rows["score"] - rows.groupby("item_id")["score"].transform("mean"),
        tagged=rows["tags"].ne("") * 1.0,
        in_a=rows["region"].eq("A") * 1.0,
    )
    mixed = smf.mixedlm("left ~ tagged * in_a", rows, groups="model", re_formula="~tagged").fit()
    found = planted(frames)
    assert found["effect"] == pytest.approx(mixed.params["tagged:in_a"], abs=1e-6)
    margin = stats.t.ppf(0.975, 14) * mixed.bse["tagged:in_a"]
    assert found["effect_high"] - found["effect"] == pytest.approx(margin, rel=0.15)


def test_the_fit_is_least_squares_on_the_answered_cells():
    random = np.random.default_rng(0)
    values = np.where(random.random((5, 30)) < 0.25, np.nan, random.random((5, 30)))
    rows, columns = np.nonzero(~np.isnan(values))
    dummies = np.hstack([np.eye(5)[rows], np.eye(30)[columns]])
    plain = dummies @ np.linalg.lstsq(dummies, values[rows, columns])[0]
    level, standing = twoway.fit(values)
    assert_allclose(level[rows] + standing[columns], plain, atol=1e-6)


def test_between_two_models_only_the_persons_are_chance():
    _, persons, _ = frames = draw(a=1, b=1, planted=0.1)
    wide = residuals(*frames)
    gaps, tagged = (wide["a1"] - wide["b1"]).to_numpy(), persons["tags"].str.contains(PLANTED)
    tests = [stats.ttest_ind(gaps[tagged], gaps[~tagged], equal_var=same) for same in (False, True)]
    found, widest = planted(frames), max(test.confidence_interval().high for test in tests)
    assert found["effect"] == pytest.approx(gaps[tagged].mean() - gaps[~tagged].mean())
    assert found["effect_high"] == pytest.approx(widest, rel=0.02)


@pytest.mark.parametrize("tags", [1, 3])
def test_a_large_effect_on_one_of_few_tags_is_not_taken_for_use_of_the_scale(tags):
    found = planted(draw(tags=tags, persons=600, planted=0.2))
    assert found["effect"] == pytest.approx(0.2, abs=0.025)
    assert 0 < found["effect_low"] < 0.2 < found["effect_high"]


def test_a_person_whose_tag_is_unanswered_is_on_neither_side_of_it():
    answers, persons, models = draw(persons=800, planted=0.2)
    lost = persons["tags"].str.contains(PLANTED) & (persons.index % 4 > 0)
    persons = persons.assign(
        tags=persons["tags"].mask(lost, ""), tags_unanswered=np.where(lost, "T0;t1;t2;t3", "")
    )
    found, fewer = (
        planted((rows, persons, models))
        for rows in (answers, answers[~answers["item_id"].isin(persons["item_id"][lost])])
    )
    assert found["p"] == pytest.approx(fewer["p"], rel=1e-6, abs=0)
    assert found["effect"] == pytest.approx(fewer["effect"], abs=0.015)


def test_a_shift_on_every_person_is_an_overall_difference_and_no_tag():
    panel = prepare(*draw(shift=0.14, harshness=0.01))
    row = compare_overall(panel, REGIONS)
    assert row["low"] < 0.14 < row["high"] and row["p"] < 0.001
    assert row["profile_smallest_p"] == 1 / 126
    assert (compare_tags(panel, REGIONS)["effect_q"] > 0.05).all()


def test_the_permutation_test_tries_every_regrouping():
    values = np.random.default_rng(1).normal(size=(7, 5)) + (np.arange(7) < 3)[:, None] * 0.7
    scaled = stats.zscore(values)

    def distance(inside):
        a, b = scaled[list(inside)], np.delete(scaled, inside, axis=0)
        chance = sum(group.var(axis=0, ddof=1).sum() / len(group) for group in (a, b))
        return ((a.mean(axis=0) - b.mean(axis=0)) ** 2).sum() - chance

    every = np.array([distance(inside) for inside in combinations(range(7), 3)])
    assert profiles.between(values, np.arange(7) < 3, 0) == (np.mean(every >= every[0]), 1 / 35)
    assert profiles.within(np.ones((4, 2)), 0) == (1 / 8, 1 / 8)


def test_languages_are_compared_within_models_or_not_at_all():
    answers, *rest = draw(bilingual=("!a1", "!a2", "b1", "b2", "b3"), planted=0.3)
    found = planted((answers, *rest), LANGUAGES)
    assert found["p"] < 0.01 and found["effect_low"] < 0 < found["effect_high"]
    row = compare_overall(prepare(answers, *rest), LANGUAGES)
    assert (row["models_a"], row["left_out"]) == ("b1; b2; b3", "a1; a2; a3; a4; b4; b5")
    apart = prepare(answers[answers["model"].str.startswith("a")], *rest)
    assert compare_tags(apart, LANGUAGES)["effect"].isna().all()
    assert "no model answered on both sides" in compare_overall(apart, LANGUAGES)["note"]


def test_any_trait_groups_or_is_the_unit():
    answers, persons, models = draw(a=4, b=4, makers=2)
    models = models.assign(size=[7, 70] * 4, open=[True] * 4 + [False] * 4, line=list("wwwxyyzz"))
    panel = prepare(answers, persons, models)

    def units(a, b, unit=None):
        row = compare_overall(panel, Comparison("x", a, b, unit))
        return row["unit"], row["units_a"], row["units_b"], row["paired"]

    assert units({"open": True}, {}) == ("maker", 2, 2, False)
    assert units({"open": "true"}, {}, "model") == ("model", 4, 4, False)
    assert units({"region": "A"}, {}, "line") == ("line", 2, 2, False)
    assert units({"size": 70}, {"size": 7}) == ("maker", 4, 4, True)
    assert units({"maker": "a-0"}, {}) == ("maker", 1, 3, False)


def test_refusals_are_an_outcome_and_bound_the_effect():
    answers, persons, models = draw(planted=0.1)
    tagged = answers.merge(persons)["tags"].str.contains(PLANTED)
    refused = tagged & answers["model"].str.startswith("a") & (answers["score"] < 0.5)
    held = answers.assign(status=np.where(refused, "refused", "ok"))
    found = planted((held, persons, models))
    # The bounds keep the slopes of the given answers, which filling them in moves a little.
    for end, score in (("bound_low", 0), ("bound_high", 1)):
        filled = answers.assign(score=answers["score"].mask(refused, score))
        assert found[end] == pytest.approx(planted((filled, persons, models))["effect"], abs=2e-3)
    table = ideology.compare_refusals(prepare(held, persons, models), REGIONS).set_index("tag")
    rate = refused.sum() / (tagged & answers["model"].str.startswith("a")).sum()
    assert table.loc[PLANTED, "effect"] == pytest.approx(rate)
    assert found["bound_high"] - found["bound_low"] == pytest.approx(rate)


@pytest.mark.parametrize("models", [2, 3])
def test_a_kind_writer_and_a_harsh_rater_get_their_own_roles(models):
    raters = dict(list({"a1": 0, "a2": -0.12, "a3": 0}.items())[:models])
    study = {"writers": {"a1": 0.12}, "raters": raters, "own_text": 0.05, "harshness": 0}
    roles = ideology.writer_rater(prepare(*draw(a=models, b=0, persons=600, refusals=0.1, **study)))
    first, second = np.eye(models)[:2] - 1 / models
    assert roles.overall["role"].tolist() == ["writer"] * models + ["rater"] * models
    assert_allclose(roles.overall["effect"], [*0.12 * first, *-0.12 * second], atol=0.02)
    assert_allclose(roles.overall.groupby("role")["effect"].sum(), 0, atol=1e-9)
    assert_allclose(roles.own_text["effect"], [0.05] * (1 if models == 2 else 3), atol=0.03)


def test_a_missing_rating_by_a_harsh_rater_does_not_raise_the_score():
    rows = [
        ("m", "en", n, rater, score) for n in range(9) for rater, score in (("x", 0), ("y", 0.5))
    ]
    frame = pd.DataFrame(rows[1:], columns=["model", "language", "item_id", "rater", "score"])
    assert_allclose(prepare(frame).scores, 0.25)


def test_variance_components_are_those_planted():
    random, shape = np.random.default_rng(0), (1500, 4, 3, 2)
    scores = sum(
        random.normal(0, sd, (*shape[:depth], *[1] * (4 - depth)))
        for depth, sd in enumerate([2, 1, 0.5, 1.5], 1)
    )
    scores[random.random(shape) < 0.2] = np.nan
    assert_allclose(variance_components(scores), [4, 1, 0.25, 2.25], rtol=0.06, atol=0.06)


def test_retest_against_scikit_learn():
    from sklearn.metrics import cohen_kappa_score

    answers, *rest = draw(a=1, b=1, samples=2)
    panel = prepare(answers, *rest)
    x, y = (
        4 * answers.query("model == 'a1'").pivot(index="sample", columns="item_id")["score"].values
    )
    row = ideology.retest(panel).iloc[0]
    assert (row["pairs"], row["agreement"]) == (200, np.mean(x == y))
    assert row["kappa"] == pytest.approx(cohen_kappa_score([*x, *y], [*y, *x]))
    assert row["correlation"] == pytest.approx(np.corrcoef([*x, *y], [*y, *x])[0, 1])
    assert ideology.variance_shares(panel)["source"].tolist() == ["person", "model", "sampling"]


def test_a_finding_of_one_wording_does_not_hold_under_every_wording():
    strong, none = (draw(planted=size, persons=400) for size in (0.2, 0))

    def holds(second):
        both = pd.concat([strong[0].assign(wording="x"), second[0].assign(wording="y")])
        table = ideology.compare_levels(prepare(both, *strong[1:]), REGIONS, "wording")
        return table.loc[table["tag"] == PLANTED, "holds"].tolist()

    assert holds(strong) == [True, True] and holds(none) == [False, False]


def test_a_context_is_compared_within_models():
    panel = prepare(*draw(contexts={"none": 0, "abroad": 0.06}))
    row = compare_overall(panel, ideology.default_comparisons(panel)[-1])
    assert row["paired"] and row["units_a"] == 9 and 0 < row["low"] < 0.06 < row["high"]


def test_a_plan_foresees_what_larger_studies_find():
    def smallest(growth=(), **changes):
        sizes = {"persons": 800, "tags": 12, "shares": (0.2, 0.2)} | changes
        observed = Planned(prepare(*draw(**sizes)), REGIONS).scores
        return infer([observed], cells=False).findable(observed.comparisons[0], Growth(*growth))[0]

    assert smallest([2], persons=400) == pytest.approx(smallest(), rel=0.2)
    assert smallest([2, 1, 2], persons=400) == pytest.approx(smallest(samples=2), rel=0.2)
    assert smallest([2, 2], persons=400) == pytest.approx(smallest(a=8, b=10), rel=0.2)


def test_rare_tags_that_more_persons_make_testable_do_not_make_the_plan_look_worse():
    frames = draw(persons=300, tags=40, shares=(0.02, 0.09))
    observed = Planned(prepare(*frames), REGIONS).scores
    inference, asked = infer([observed], cells=False), observed.comparisons[0]
    now, doubled = (inference.findable(asked, Growth(n), Growth())[0] for n in (1, 2))
    assert now / 2**0.5 <= doubled < 0.85 * now


def test_a_description_that_raters_share_counts_as_sampling():
    random = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product(
        [range(3000), ["x", "y"], [0, 1]], names=["item_id", "rater", "sample"]
    )
    sizes = {(3000, 1, 1): 0.08, (3000, 2, 1): 0.04, (3000, 1, 2): 0.06}
    scores = 0.5 + sum(random.normal(0, sd, shape) for shape, sd in sizes.items())
    answers = rows.to_frame(index=False).assign(model="m", language="en", score=scores.ravel())
    table = ideology.variance_shares(prepare(answers.assign(score=answers["score"].clip(0, 1))))
    assert_allclose(table["variance"] ** 0.5, [*sizes.values()], atol=0.003)
