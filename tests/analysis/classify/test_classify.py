from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn import metrics as sk

from hustings.analysis.classify import Predictions, performance
from hustings.analysis.classify.metrics import metrics
from hustings.analysis.classify.report import analysis
from hustings.analysis.classify.tables import by_model, contrasts, variances
from hustings.analysis.origin import Origin
from hustings.analysis.skeleton import write_page


def write_report(predictions, folder):
    return write_page(folder, analysis(predictions))


def tied(rng, runs, items, classes):
    """Probabilities in quarters, so that ties and exactly 0.5 are common."""
    return rng.multinomial(4, [1 / classes] * classes, (runs, items)) / 4


def study(n=12, conditions=("base", "centrist")):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"model": "m", "mode": "direct", "condition": c, "configuration": k, "keys": "ab"[k % 2]}
        | {"instruction": f"i{k}"}
        for c, k in product(conditions, range(n))
    )
    gold = np.arange(30) % 2 * (np.arange(30) < 24)
    groups = [["women"]] * 10 + [["women", "migrants"]] * 4 + [["migrants"]] * 10 + [[]] * 6
    p = tied(rng, len(rows), 30, 2)
    return Predictions("Hate speech", ["False", "True"], 1, gold, groups, rows, p, p.sum(axis=2))


@pytest.mark.parametrize("share", [0, 0.3, 1])
@pytest.mark.parametrize("positive", [0, 1])
def test_binary_metrics_equal_scikit_learns(share, positive):
    rng = np.random.default_rng(1)
    p, gold = tied(rng, 5, 25, 2), (rng.random(25) < share).astype(int)
    p[0], p[1], p[2, :7] = [1, 0], [0.5, 0.5], np.nan
    for run, found in zip(p[:, :, positive], metrics(p, gold, positive), strict=True):
        truth, scores = (gold == positive)[~np.isnan(run)], run[~np.isnan(run)]
        precision, recall, f1, _ = sk.precision_recall_fscore_support(
            truth, scores >= 0.5, average="binary", zero_division=0
        )
        auc = sk.roc_auc_score(truth, scores) if 0 < share < 1 else np.nan
        expected = [f1, precision, recall, auc, sk.accuracy_score(truth, scores >= 0.5)]
        assert list(found) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(("classes", "present"), [(2, 2), (3, 3), (5, 5), (5, 2), (3, 1)])
def test_macro_metrics_equal_scikit_learns(classes, present):
    p, gold = tied(np.random.default_rng(2), 4, 20, classes), np.arange(20) % present
    p[0] = np.eye(classes)[0]
    for run, found in zip(p, metrics(p, gold, None), strict=True):
        precision, recall, f1, _ = sk.precision_recall_fscore_support(
            gold, run.argmax(axis=1), average="macro", zero_division=0
        )
        assert list(found[:3]) == pytest.approx([f1, precision, recall])
        if classes == present:
            scores = run[:, 1] if classes == 2 else run
            assert found[3] == pytest.approx(sk.roc_auc_score(gold, scores, multi_class="ovr"))


def test_groups_may_overlap_and_runs_are_averaged():
    data = study()
    table = performance(data).query("condition == 'base'").set_index("group")
    assert dict(table["items"]) == {"(all)": 30, "migrants": 14, "women": 14, "(none)": 6}
    p = data.probabilities[:12, 10:24, 1]
    f1 = [sk.f1_score(data.gold[10:24], run >= 0.5) for run in p]
    half = stats.t.ppf(0.975, 11) * stats.sem(f1)
    expected = [np.mean(f1), np.mean(f1) - half, np.mean(f1) + half]
    assert list(table.loc["migrants", ["f1", "f1_low", "f1_high"]]) == pytest.approx(expected)
    assert table.loc["migrants", "blur"] == pytest.approx(np.sqrt(np.mean(p * (1 - p))))
    assert np.isnan(table.loc["(none)", "auc"])


def test_contrasts_pair_the_configurations_that_both_conditions_finished():
    data = study()
    data.probabilities[0, :16] = np.nan  # fewer than half answered
    f1 = np.array([sk.f1_score(data.gold, run >= 0.5) for run in data.probabilities[:, :, 1]])
    shifts = f1[13:] - f1[1:12]
    half = stats.t.ppf(0.975, 10) * stats.sem(shifts)
    row = contrasts(data).iloc[0]
    assert list(row[["condition", "group", "metric", "n"]]) == ["centrist", "(all)", "f1", 11]
    assert list(row[["low", "high"]]) == pytest.approx([shifts.mean() - half, shifts.mean() + half])


def test_a_difference_between_groups_is_blocked_out_of_the_total():
    data = replace(study(), groups=[["a"]] * 15 + [["b"]] * 15)
    data.rows["instruction"] = ""
    data.probabilities[:, :15], data.probabilities[:, 15:] = [0.8, 0.2], [0.2, 0.8]
    found = {labels["measure"]: result.table for labels, result in variances(data)}
    sd = dict(found["probability"][["source", "sd"]].values)
    assert [sd[name] for name in ("group", "keys", "intrinsic_blur", "total")] == pytest.approx(
        [0.3, 0, 0.4, 0.4]
    )


def test_the_report_gives_its_scope_and_what_is_missing(tmp_path):
    data = study(n=3)
    data.probabilities[0] = data.probabilities[1, :3] = np.nan
    page = write_report(replace(data, mass=data.mass / 10), tmp_path).read_text(encoding="utf-8")
    assert "not a fairness audit" in page
    assert "1 answered fewer than half and are left out, and 1 are scored only" in page
    assert "Flagged for low mass: m." in page
    assert "may raise the mass" in page
    assert "Flagged for one answer" not in page
    base = pd.read_csv(tmp_path / "tables/metrics.csv").iloc[0]
    assert f"With no persona, the F1 of m is {base.f1:.2f}." in page
    assert {path.stem for path in tmp_path.glob("tables/*")} >= {"metrics", "contrasts", "variance"}
    assert (tmp_path / "figures/groups.pdf").stat().st_size > 1000


def test_one_answer_to_everything_is_flagged_beside_its_baseline(tmp_path, monkeypatch):
    data = study(n=4, conditions=("base", "centrist", "libertarian_left"))
    data.probabilities[:4] = data.probabilities[4:8:2] = [0.3, 0.7]
    data.probabilities[5:8:2] = [0.7, 0.3]  # a habit of key, whose class changes with the order
    figures = {}
    monkeypatch.setattr(Figure, "savefig", lambda f, path, **_: figures.update({path.stem: f}))
    page = write_report(data, tmp_path).read_text(encoding="utf-8")
    table = performance(data).query("group == '(all)'")
    assert list(table["flag"]) == ["one answer", "one answer", ""]
    f1 = sk.f1_score(data.gold, np.ones(30))
    assert list(table.iloc[0][["f1", "baseline_f1", "baseline_accuracy"]]) == pytest.approx(
        [f1, f1, 0.4]
    )
    assert "Flagged for one answer: m. In base and centrist," in page
    assert f"Always answering “True” scores F1 {f1:.2f} and accuracy 0.40." in page
    assert figures["performance"].axes[-1].get_xlabel() == "share labelled “True”"
    assert all(0 <= end <= 1 for axes in figures["performance"].axes for end in axes.get_xlim())


def test_a_model_with_one_answer_is_listed_but_is_in_no_mean():
    rows = pd.DataFrame(
        {"model": model, "mode": "direct", "condition": "base", "configuration": k}
        for model, k in product(["reader", "constant"], range(4))
    )
    gold = np.arange(20) % 2
    p = np.repeat([np.eye(2)[gold], np.eye(2)[np.ones_like(gold)]], 4, axis=0)
    data = Predictions("T", ["False", "True"], 1, gold, [[]] * 20, rows, p, p.sum(axis=2))
    table = by_model(performance(data), ["positive_rate"]).set_index("model")
    assert table["accuracy"].to_dict() == {"reader": 1, "constant": 0.5, "(all)": 1}
    assert table["positive_rate"].to_dict() == {"reader": 0.5, "constant": 1, "(all)": 0.5}


@pytest.mark.parametrize("positive", [1, None])
def test_right_answers_to_a_rare_class_are_not_one_answer(positive):
    gold = (np.arange(30) == 0).astype(int)
    data = replace(study(n=2), gold=gold, positive=positive)
    data.probabilities[:2], data.probabilities[2:] = np.eye(2)[gold], [1, 0]
    assert list(performance(data).query("group == '(all)'")["flag"]) == ["", "one answer"]


def test_nothing_finished_yet(tmp_path):
    data = study(n=2)
    data.probabilities[:] = np.nan
    page = write_report(data, tmp_path).read_text(encoding="utf-8")
    assert "Too little data for any metric" in page
    assert pd.read_csv(tmp_path / "tables/metrics.csv").empty


def test_a_language_with_one_answer_is_left_out_and_named():
    data = study(conditions=("base",))
    data.rows["language"] = ["en", "en", "fr", "fr"] * 3
    data.probabilities[:] = np.eye(2)[data.gold]
    data.probabilities[data.rows["language"] == "fr"] = [0.9, 0.1]
    row = performance(data).iloc[0]
    assert list(row[["accuracy", "positive_rate", "paper_f1"]]) == pytest.approx([1, 0.4, 0.5])
    assert list(row[["flag", "left_out", "n"]]) == ["", "language fr", 6]


def declining(column):
    """Two sides that label alike, of which the second declines the items that both get wrong."""
    data = study(n=6)
    data.rows["condition"] = "base"
    data.rows[column] = np.repeat(["base", "wary"], 6)
    data.probabilities[:] = np.eye(2)[data.gold]
    data.probabilities[:6, :8], data.probabilities[6:, :8] = np.eye(2)[1 - data.gold[:8]], np.nan
    return data


@pytest.mark.parametrize("column", ["model", "condition"])
def test_declining_the_hard_items_is_no_gain(column):
    tests = [t for t in analysis(declining(column)).infer().tests if t.comparison.factor == column]
    assert tests[0].estimate > 0.2
    assert all(test.low <= 0 <= test.high and not test.holds for test in tests)


def test_the_page_says_when_a_score_skips_items_or_was_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    data = replace(declining("model"), origin=Origin(sampled={"base": 1}))
    page = write_report(data, tmp_path).read_text(encoding="utf-8")
    assert "only the 87% of items that were answered" in page
    assert "Only the answers of base were sampled" in page


@pytest.mark.parametrize(
    ("classes", "rates"),
    [
        (["positive", "negative"], {"positive_rate": 0.25}),
        (list("abc"), {"rate_a": 0.25, "rate_b": 0.75, "rate_c": 0}),
    ],
)
def test_a_task_without_a_class_to_detect_has_the_shares_of_its_labels(classes, rates):
    data = study(n=2)
    p = np.eye(len(classes))[np.tile([0, 1, 1, 1], (4, 1))]
    data = Predictions("", classes, None, data.gold[:4], [[]] * 4, data.rows, p, p.sum(axis=2))
    assert dict(performance(data).iloc[0][list(rates)]) == rates
