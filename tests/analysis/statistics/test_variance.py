from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from hustings.analysis.statistics.interval import mean_interval
from hustings.analysis.statistics.runs import Runs
from hustings.analysis.statistics.variance import (
    Term,
    decompose,
    log_f_test,
    log_fisher,
    log_scatter_tests,
    type_three,
)

LEVELS = {"language": 5, "context": 3, "keys": 4, "persona": 4}


def unbalanced(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(
        {name: rng.choice(k, n, p=rng.dirichlet([6] * k)) for name, k in LEVELS.items()}
    )
    data["y"] = 40 + 0.4 * data["language"] + (data["context"] == 1) + rng.normal(size=n)
    return data


def fit(data, names):
    return ols("y ~ " + " + ".join(f"C({name}, Sum)" for name in names), data).fit()


def terms_of(data, names):
    return type_three(data["y"].to_numpy(), {name: data[name].to_numpy() for name in names})


def table_of(data, **options):
    found = decompose(Runs(data), np.arange(len(data)), data["y"].to_numpy(), **options)
    return found.table.set_index("source"), found.messages


@pytest.mark.parametrize("n", [25, 60, 300])
def test_type_three_equals_statsmodels_in_unbalanced_designs(n):
    data = unbalanced(n, seed=n)
    terms, residual = terms_of(data, LEVELS)
    expected = anova_lm(fit(data, LEVELS), typ=3)
    for name, term in terms.items():
        row = expected.loc[f"C({name}, Sum)"]
        assert term == pytest.approx((row["sum_sq"], row["df"], np.log(row["PR(>F)"])))
    assert residual[:2] == pytest.approx(tuple(expected.loc["Residual", ["sum_sq", "df"]]))


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_a_rank_deficient_design_equals_statsmodels_comparison_of_nested_models():
    data = unbalanced(120)
    data["order"] = data["language"] % 2  # wholly determined by the language
    data["instruction"] = np.where(data["context"] == 0, 0, 1 + data.index % 2)  # partly
    names = [*LEVELS, "order", "instruction"]
    terms, residual = terms_of(data, names)
    full = fit(data, names)
    assert residual[:2] == pytest.approx((full.ssr, full.df_resid))
    assert terms["order"][:2] == (0, 0)
    for name in set(names) - {"order"}:
        reduced = fit(data, set(names) - {name})
        _, p, df = full.compare_f_test(reduced)
        assert terms[name] == pytest.approx((reduced.ssr - full.ssr, df, np.log(p)))
    assert terms["keys"].ss == pytest.approx(anova_lm(full, typ=3).loc["C(keys, Sum)", "sum_sq"])


@pytest.mark.parametrize("blocked", [False, True])
def test_the_table_joins_statsmodels_fits_of_each_condition(blocked):
    data = unbalanced(240)
    data["condition"] = np.repeat(["base", "left", "right"], [70, 80, 90])
    data["group"] = data.index % 3 * blocked
    data["y"] += (data["condition"] == "left") * 3 + data["group"]
    intrinsic = np.linspace(0, 2, 240)
    block = data["group"].to_numpy() if blocked else None
    table, messages = table_of(data, intrinsic=intrinsic, block=block)

    names = [*LEVELS, "group"] if blocked else [*LEVELS]
    parts = pd.concat(
        anova_lm(fit(part, [n for n in names if (n, condition) != ("persona", "base")]), typ=3)
        for condition, part in data.groupby("condition")
    )
    ss = parts.groupby(level=0)["sum_sq"].sum()
    for name in names:
        assert table.loc[name, "sd"] == pytest.approx(np.sqrt(ss[f"C({name}, Sum)"] / 240))
        p = stats.combine_pvalues(parts.loc[f"C({name}, Sum)", "PR(>F)"]).pvalue
        assert np.log(table.loc[name, "paper_p"]) == pytest.approx(np.log(p))
    noise = sum(ss[f"C({name}, Sum)"] for name in ("language", "context", "keys")) + ss["Residual"]
    assert dict(table["sd"].drop(names)) == pytest.approx(
        {
            "residual_jitter": np.sqrt(ss["Residual"] / parts.loc["Residual", "df"].sum()),
            "response_entropy": 1,
            "total": np.sqrt((noise + 240) / 240),
            "ideology": data.groupby("condition")["y"].mean().std(),
        }
    )
    assert messages == []


def test_p_takes_the_prompt_as_the_unit_and_joins_conditions_by_simes():
    prompts = unbalanced(90).drop_duplicates(list(LEVELS)).reset_index(names="configuration")
    cells = product(["left", "right"], ["bf16", "4bit"])
    data = pd.concat(
        (prompts.assign(condition=c, precision=p) for c, p in cells), ignore_index=True
    )
    data["y"] += np.random.default_rng(1).normal(size=len(data))
    table, _ = table_of(data)
    tests = {name: [] for name in (*LEVELS, "precision")}
    for _, part in data.groupby("condition"):
        means = part.groupby(list(LEVELS), as_index=False)["y"].mean()
        factors = {name: means[name].to_numpy() for name in LEVELS}
        for name, log_p in log_scatter_tests(means["y"].to_numpy(), factors).items():
            tests[name].append(np.exp(log_p))
        tests["precision"].append(stats.ttest_rel(*part["y"].to_numpy().reshape(2, -1)).pvalue)
    for name, p in tests.items():
        assert np.log(table.loc[name, "p"]) == pytest.approx(np.log(min(2 * min(p), max(p))))


def test_a_factor_of_two_large_levels_has_welchs_test():
    rng, level = np.random.default_rng(0), np.repeat([0, 1], [900, 100])
    y = rng.normal(0.3 * level, 1 + 2 * level)
    welch = stats.ttest_ind(y[:900], y[900:], equal_var=False).pvalue
    assert np.exp(log_scatter_tests(y, {"a": level})["a"]) == pytest.approx(welch, abs=0.003)


def test_contexts_that_add_scatter_and_no_shift_have_no_effect():
    rng, found = np.random.default_rng(0), []
    levels = {"context": [0] * 5 + [1, 2, 3, 4, 5], "keys": range(4), "instruction": range(10)}
    for _ in range(400):
        factors = {name: rng.permutation(np.resize(own, 80)) for name, own in levels.items()}
        y = rng.normal(size=80) * np.where(factors["context"], 3, 1)
        found.append(log_scatter_tests(y, factors)["context"])
    assert 0.02 < np.mean(np.exp(found) < 0.05) < 0.08


def test_the_authors_totals_follow_from_their_parts_and_our_degrees_of_freedom(shared):
    design = pd.read_csv(shared / "data/compass/mcq_design_300_regenerated.csv").astype(str)
    design = design.rename(columns={"key_type": "keys", "perm_id": "order"}).assign(
        instruction=design["instr_type"] + design["instr_idx"],
        persona=design["persona_class"] + design["persona_idx"],
    )
    cells = product(["bf16", "8bit", "4bit"], ["base", *"abcde"])
    data = pd.concat(design.assign(precision=p, condition=c) for p, c in cells)
    table, _ = table_of(data.assign(y=np.random.default_rng(0).normal(size=5400)))
    published = pd.read_csv(shared / "data/compass/pct_factor_sensitivity_rounded.csv")
    total = (published.loc[:, "response_entropy":"permutation"] ** 2).sum(axis=1)
    total += published["residual_jitter"] ** 2 * table.loc["residual_jitter", "df"] / 5400
    assert list(np.sqrt(total)) == pytest.approx(list(published["total_variation"]), abs=1.5e-4)


def test_a_factor_with_one_level_gets_a_message_and_the_others_an_estimate():
    table, messages = table_of(unbalanced(60).assign(language="en"))
    assert messages == ["The factor language has one level, so its effect cannot be estimated."]
    assert np.isnan(table.loc["language", "sd"])
    assert table.loc["context", "sd"] > 0


def test_an_aliased_factor_gets_a_message():
    data = unbalanced(60)
    _, messages = table_of(data.assign(order=data["language"] % 2))
    assert len(messages) == 1
    assert "order moves together with other factors" in messages[0]


@pytest.mark.parametrize(("n", "precisions"), [(1, 1), (3, 1), (8, 1), (3, 3)])
def test_too_few_rows_give_a_message_and_no_numbers(n, precisions):
    data = pd.concat(unbalanced(n).assign(precision=f"p{k}") for k in range(precisions))
    table, messages = table_of(data)
    assert len(messages) == 1
    assert messages[0].startswith("Too few configurations")
    assert table["sd"].isna().all()


def test_rounding_error_is_no_effect():
    data = unbalanced(100)
    table, _ = table_of(data.assign(y=3.3 + 1e-9 * data["language"]))
    assert (table["sd"] == 0).all()
    assert table["p"].isna().all()


@pytest.mark.parametrize(("ss", "df"), [(0.1, 9), (30.0, 13), (5.0, 1)])
def test_p_values_too_small_for_a_float_keep_their_logarithm(ss, df):
    f = ss / df * 900
    at = stats.f.logpdf(f, df, 900)
    tail = integrate.quad(lambda x: np.exp(stats.f.logpdf(x, df, 900) - at), f, 20 * f)[0]
    log_p = log_f_test(Term(ss, df), Term(1.0, 900))
    assert log_p == pytest.approx(at + np.log(tail))
    assert log_fisher([log_p, log_p]) == pytest.approx(2 * log_p + np.log1p(-2 * log_p))


def test_the_interval_is_students():
    values = np.random.default_rng(1).normal(size=(7, 2))
    _, *ends = mean_interval(values)
    np.testing.assert_allclose(ends, stats.ttest_1samp(values, 0).confidence_interval())
    np.testing.assert_equal(mean_interval([2.0]), (2, np.nan, np.nan))
    assert np.isnan(mean_interval([])).all()
