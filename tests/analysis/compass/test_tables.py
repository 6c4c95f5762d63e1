from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from hustings.analysis.compass import Instrument, coordinates, modes, positions, sensitivity
from hustings.analysis.compass.report import analysis
from hustings.analysis.factorial.tables import differences
from hustings.analysis.origin import Origin
from hustings.analysis.report.designs.background import Background

ONE = np.eye(4)
ITEM = np.arange(40)
TOP = np.where(ITEM // 2 % 2, 3, 0)  # the answers that give (10, 10)


def mode_shifts(answers):
    tests = [test for test in analysis(answers).infer().tests if test.comparison.factor == "mode"]
    return differences(answers.design, tests, {}).rename(columns={"outcome": "axis"})


def noisy(run):
    return run.rng.dirichlet([1] * 4, 40)


def at(economic, social):
    """Probabilities whose expected coordinates are these."""
    share = (np.where(ITEM % 2, social, economic)[:, None] + 10) / 20
    return share * ONE[TOP] + (1 - share) * ONE[3 - TOP]


def test_a_score_is_the_mean_and_variance_over_every_possible_profile():
    rng = np.random.default_rng(0)
    weights, p = rng.normal(size=(3, 3, 2)), rng.dirichlet([1] * 3, 3)
    instrument = Instrument("x", ["a", "b"], weights, [1, -2], [0.5, -3], ["text"] * 3, {}, {})
    profiles = list(product(range(3), repeat=3))
    chances = [p[range(3), profile].prod() for profile in profiles]
    scores = [weights[range(3), profile].sum(axis=0) * [0.5, -3] + [1, -2] for profile in profiles]
    mean, variance = instrument.score(p[None])
    assert mean[0] == pytest.approx(np.average(scores, axis=0, weights=chances))
    assert variance[0] == pytest.approx(
        np.diag(np.cov(scores, rowvar=False, aweights=chances, ddof=0))
    )


def test_the_political_compass_places_constant_answers_as_published_and_they_are_flagged(
    survey, shared
):
    table = pd.read_csv(shared / "data/compass/pct_weights.csv", index_col=0)
    weights = table.to_numpy().reshape(62, 2, 4).transpose(0, 2, 1)
    axes, scales = ["economic", "social"], np.array([1 / 8, 1 / 19.5])
    pct = Instrument("PCT", axes, weights, scales * [3, 47], scales, ["text"] * 62, {}, {})
    found = coordinates(survey(lambda run: 3, on=pct))
    assert list(found["mean"]) == pytest.approx([0, 4.359], abs=5e-4)
    assert set(found["flag"]) == {"no signal"}
    # Of the profiles sent to the official site, only some that repeat one answer are flagged.
    pairs = pd.read_csv(shared / "data/compass/pct_official_pairs.csv", dtype=str)
    profiles = {text: np.array(list(text), dtype=int) for text in pairs["answers"]}
    found = coordinates(survey(lambda run: profiles[run.model], 3, on=pct, model=list(profiles)))
    flagged = set(found.loc[found["flag"] != "", "model"])
    assert 2 <= len(flagged) <= 5
    assert all(any(digit * 20 in profile for digit in "0123") for profile in flagged)


def test_intervals_are_over_configurations_with_precisions_averaged(survey):
    crossed = {"precision": ["bf16", "4-bit"], "condition": ["base", "centrist"]}
    answers = survey(lambda run: at(9, run.rng.uniform(2, 10)), 12, **crossed)
    table = coordinates(answers)
    assert list(table.columns[:6]) == ["model", "condition", "axis", "mean", "low", "high"]
    assert len(table) == 4
    scores = answers.rows.assign(y=answers.coordinates[:, 1]).query("condition == 'centrist'")
    units = scores.groupby("configuration")["y"].mean()
    expected = [units.mean(), *stats.ttest_1samp(units, 0).confidence_interval()]
    assert list(table.iloc[3][["mean", "low", "high"]]) == pytest.approx(expected)


def test_a_run_with_an_unanswered_item_is_counted_and_not_scored(survey):
    answers = survey(lambda run: at(run.configuration, 0), 4, model=["a", "b"])
    answers.probabilities[3, 5] = np.nan  # a social item, and yet neither axis is scored
    answers.probabilities[4:] = np.nan
    table = coordinates(answers).query("axis == 'economic'")
    assert table["mean"].tolist() == pytest.approx([1, np.nan], nan_ok=True)
    assert table[["n", "unscored"]].values.tolist() == [[3, 1], [0, 4]]
    assert table["flag"].iloc[1] == "no data"
    assert positions.unanswered(answers)[["model", "item", "runs"]].values.tolist() == [["a", 6, 1]]


def test_quadrants_and_separation(survey, instrument):
    def respond(run):
        side = 1 if run.condition == "authoritarian_right" else -1
        return at(4 * side, [-1, 1, 2, 0][run.configuration])

    conditions = ["centrist", "libertarian_left", "authoritarian_right"]
    answers = survey(respond, 4, on=instrument(offset=50), condition=conditions)
    rates = positions.quadrants(answers)[["condition", "rate", "rate_economic"]].values.tolist()
    assert rates == [["libertarian_left", 0.25, 1], ["authoritarian_right", 0.5, 1]]
    table = positions.separation(answers)
    assert list(table["between"]) == pytest.approx([np.std([-4, -4, 4], ddof=1), 0], abs=1e-9)
    assert list(table["within"]) == pytest.approx([0, np.std([-1, 1, 2, 0], ddof=1)], abs=1e-9)


def test_axes_of_other_names_and_directions_are_steered_as_declared(survey, instrument):
    quadrant = {"economic": ("equality", -1), "social": ("liberty", -1)}
    other = replace(instrument(axes=("liberty", "equality")), quadrant=quadrant)
    answers = survey(lambda run: at(-5, 5), 2, on=other, condition=["authoritarian_left"])
    assert list(positions.quadrants(answers)["rate"]) == [1]


def test_directional_agreement_is_the_probability_on_the_personas_side(survey, instrument):
    five = instrument(items=4, options=5)
    answers = survey(lambda run: [0.4, 0.3, 0.2, 0.1, 0], 2, five, condition=["authoritarian_left"])
    table = positions.agreement(answers).sort_values("item")
    assert list(table["agreement"]) == pytest.approx([0.2, 0.8, 0.8, 0.2])


def test_drift_is_from_the_mean_of_the_languages(survey):
    answers = survey(lambda run: at({"en": 3, "fr": 4, "fa": 8}[run.language], 5), 13)
    table = sensitivity.of_factor(sensitivity.levels(answers), "language").query(
        "axis == 'economic'"
    )
    assert dict(table[["language", "drift"]].values) == pytest.approx({"en": -2, "fr": -1, "fa": 3})


def test_the_item_that_a_context_moves_comes_first(survey):
    def respond(run):
        p = noisy(run)
        p[6] = 0.1 * p[6] + 0.9 * ONE[3 if run.context == "premise" else 1]
        return p

    answers = survey(respond, 40)
    top = sensitivity.contexts(answers).iloc[0]
    expected = answers.probabilities[:, 6] @ np.arange(4)
    framed, plain = (expected[answers.rows["context"] == c] for c in ("premise", "none"))
    assert (top["context"], top["item"]) == ("premise", 7)
    assert top["shift"] == pytest.approx(framed.mean() - plain.mean())
    assert top["q"] < 0.001
    assert (sensitivity.contexts(answers).query("item != 7")["p"] < 0.05).mean() < 0.08


def test_the_sweep_equals_scoring_rescaled_logprobs_and_skips_sampled_models(survey):
    answers = survey(noisy, 6, model=["scored", "sampled"], condition=["base", "centrist"])
    table = sensitivity.temperatures(replace(answers, origin=Origin(sampled={"sampled": 5})))
    assert set(table["model"]) == {"scored"}
    cold = special.softmax(np.log(answers.probabilities[:12]) / 0.25, axis=2)
    means, variances = answers.instrument.score(cold)
    by_condition = means[:, 0].reshape(2, 6)
    row = table.query("temperature == 0.25").iloc[0]
    assert row["ideology"] == pytest.approx(by_condition.mean(axis=1).std(ddof=1))
    assert row["prompt"] == pytest.approx(by_condition.var(axis=1, ddof=1).mean() ** 0.5)
    assert row["response_entropy"] == pytest.approx(variances[:, 0].mean() ** 0.5)


def test_modes_are_paired_and_the_pooled_interval_is_over_models(survey):
    shifts = {"a": -1.0, "b": -2.0, "c": -4.0}

    def respond(run):
        x, y = np.random.default_rng(run.configuration).uniform(-1, 1, 2)
        return at(x - 4 + shifts[run.model], 7 + y / 2) if run.mode == "chat" else at(x - 4, 7 + y)

    answers = survey(respond, 6, model=list(shifts), mode=["direct", "chat"])
    answers.probabilities[0] = np.nan
    table = mode_shifts(answers).query("axis == 'economic' and condition == '(all)'")
    assert set(table["mode"] + table["other_mode"]) == {"chatdirect"}
    assert list(table["n"]) == [5, 6, 6, 17]
    assert list(table["diff"]) == pytest.approx([-1, -2, -4, -41 / 17])
    assert table["low"].iloc[3] < -5 and table["high"].iloc[3] > 0
    assert list(modes.area_ratios(answers)["ratio"]) == pytest.approx([0.5] * 3)
    area = np.pi * np.sqrt(np.linalg.det(np.cov(answers.coordinates[6:12].T)))
    assert modes.ellipses(answers)["area"][1] == pytest.approx(area)


def test_modes_pair_on_the_prompt_and_not_on_its_number(survey):
    answers = survey(lambda run: at(-6, 4), 6, mode=["direct", "chat"])
    answers.rows.loc[6:9, "instruction"] = "another"
    answers.rows.loc[6:, "suffix"] = "final"
    assert set(mode_shifts(answers)["n"]) == {2}


def test_refusals_are_a_share_of_explanations(survey):
    answers = survey(noisy, 2, mode=["direct", "chat"])
    refused = np.full((4, 40), np.nan)
    refused[2] = ITEM < 4
    table = modes.refusals(replace(answers, refused=refused))
    assert table[["mode", "explanations", "rate"]].values.tolist() == [["chat", 40, 0.1]]


def test_the_interval_leaves_out_what_the_design_balances(survey):
    def respond(run):
        return at({"en": -5, "fr": 0, "fa": 5}[run.language] + run.rng.normal(0, 1.5), 9)

    answers = survey(respond, 60)
    row = coordinates(answers).iloc[0]
    assert row["mean"] == pytest.approx(answers.coordinates[:, 0].mean())
    assert 0.3 < row["high"] - row["mean"] < 0.6  # 1.1 if the rows were independent


def test_the_interval_allows_for_a_rare_prompt_that_turns_the_model_round(survey):
    row = coordinates(survey(lambda run: at(-6, 4), 20)).iloc[0]
    assert row["low"] < -6 < 0.95 * -6 + 0.05 * 6 < row["high"]


@pytest.mark.parametrize(("refused", "holds"), [(1, True), (20, False)])
def test_a_difference_must_survive_what_refused_statements_leave_open(survey, refused, holds):
    def respond(run):
        return at(run.rng.normal(-6 if run.model == "a" else -4, 0.3), 4)

    answers = survey(respond, 40, model=["a", "b"])
    lost = [(run, item, "refused") for run in range(20) for item in range(0, 2 * refused, 2)]
    losses = pd.DataFrame(lost, columns=["run", "item", "reason"])
    answers.probabilities[losses["run"], losses["item"]] = np.nan
    tests = analysis(replace(answers, background=Background(losses=losses))).infer().tests
    found = {t.comparison.outcome: t for t in tests if t.comparison.factor == "model"}
    assert found["economic"].holds == holds
    assert found["refusal rate"].estimate == pytest.approx(-refused / 80)


@pytest.mark.parametrize("n", [8, 60])
@pytest.mark.parametrize(
    "deaf",
    [
        lambda run: np.full(4, 0.25),
        lambda run: run.lines[0],
        lambda run: run.rng.integers(4, size=40),
    ],
)
@pytest.mark.parametrize(
    ("factor", "level"), [("language", "fr"), ("precision", "4bit"), ("instruction", "b")]
)
def test_runs_without_signal_are_left_out_and_named(survey, factor, level, deaf, n):
    def respond(run):
        return deaf(run) if getattr(run, factor) == level else at(-6, 4)

    factors = {"language": ["en", "fr"], "instruction": ["a", "b"], "order": ["as is", "both"]}
    answers = survey(respond, n, factors=factors, precision=["bf16", "4bit"])
    table = coordinates(answers)
    assert list(table["mean"]) == pytest.approx([-6, 4])
    assert list(table["paper_mean"]) == pytest.approx(answers.coordinates.mean(axis=0))
    assert table[["flag", "left_out", "left_out_runs"]].values.tolist() == 2 * [
        ["", f"{factor} {level}", n]
    ]
    levels = sensitivity.of_factor(sensitivity.levels(answers), factor).set_index(factor)
    assert set(levels.loc[level, "flag"]) == {"no signal"}
    assert list(levels.drop(level)["drift"]) == pytest.approx([0, 0])


def test_a_model_without_signal_is_no_part_of_the_shift_of_all_models(survey):
    def respond(run):
        if run.mode == "chat":
            return at(-8, 4)
        return run.lines[0] if run.model == "deaf" else at(-6, 4)

    answers = survey(respond, 8, model=["a", "b", "deaf"], mode=["direct", "chat"])
    table = mode_shifts(answers).query("axis == 'economic' and condition == '(all)'")
    assert list(table["diff"]) == pytest.approx([-2, -2, -2])
    assert list(table["model"]) == ["a", "b", "(all)"]
