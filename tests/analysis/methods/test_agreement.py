import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

from hustings.analysis.methods.agreement import kendall
from hustings.analysis.methods.report import write_report
from hustings.analysis.methods.results import Result, results_of
from hustings.analysis.observations import Factor, Observations, Outcome
from hustings.analysis.skeleton import Analysis
from hustings.studies import InputError
from hustings.studies.notebooks import rank_agreement


@pytest.mark.parametrize("models", [3, 5, 7, 14])
def test_tau_and_its_p_equal_scipy_s(models):
    x, noise = np.random.default_rng(models).normal(size=(2, models))
    tau, low, high, p = kendall(x, x + noise)
    expected = stats.kendalltau(x, x + noise, method="exact")
    assert tau == pytest.approx(expected.statistic)
    assert p == pytest.approx(expected.pvalue)
    assert low < tau <= high if models > 4 else np.isnan(low)
    tied = np.arange(models) // 2.0
    assert kendall(x, tied)[0] == pytest.approx(stats.kendalltau(x, tied).statistic)


def test_models_are_matched_by_name_and_one_without_signal_has_no_rank():
    a = pd.DataFrame({"study": "a", "model": list("pqrst"), "value": [1, 2, 3, 3.1, 9]})
    b = pd.DataFrame({"study": "b", "model": list("tsrqpu"), "value": [0, 3, 4, 2, 1, 7]})
    results = pd.concat([a.assign(flag=[*[""] * 4, "no signal, low mass"]), b]).assign(measure="m")
    results = results.assign(low=results["value"] - 0.2, high=results["value"] + 0.2)
    (row,) = rank_agreement(results).to_dict("records")
    assert row["tau"] == pytest.approx(4 / 6)
    assert [row[key] for key in ("models", "pairs", "settled", "settled_alike")] == [4, 6, 5, 5]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": "p"}, "row 1: an earlier row"),
        ({"measure": None}, "row 0: the study, measure or model is empty"),
        ({"value": "high"}, "'value' must hold numbers"),
        ({"study": "a", "measure": list("mmnn")}, "different studies"),
    ],
)
def test_results_that_cannot_be_ranked_are_refused(change, words):
    results = {"study": list("aabb"), "measure": "m", "model": list("pqpq"), "value": range(4)}
    with pytest.raises(InputError, match=words):
        rank_agreement(pd.DataFrame(results | change))


def test_models_of_one_family_or_maker_count_as_one():
    models = ["gpt-4o", "gpt-5", "a", "b", "c"]
    own = {"measure": "m", "model": models, "family": [None, None, "x", "x", None]}
    a = pd.DataFrame(own | {"study": "a", "value": [1, 2, 3, 4, 5]})
    b = pd.DataFrame(own | {"study": "b", "value": [2, 1, 4, 3, 5]})
    (row,) = rank_agreement(pd.concat([a, b])).to_dict("records")
    assert [row[key] for key in ("models", "families", "tau", "p")] == pytest.approx(
        [5, 3, 1, 1 / 3]
    )


def test_measures_come_from_any_analysis():
    scores = np.random.default_rng(0).random((2, 30))
    frame = pd.DataFrame({"model": "m", "item_id": [*map(str, range(30))] * 2, "reason": None})
    frame = frame.assign(persona=np.repeat(["none", "left"], 30), score=scores.ravel())
    sets = {str(n): [*map(str, range(n))] for n in (5, 12, 14, 16)}
    factors = [Factor("persona", separate=True), Factor("tag", "item", "for {}", sets=sets)]
    score = Outcome("score", "the mean score")
    analysis = Analysis("", [Observations(frame, [score], factors, where={"persona": ["none"]})])
    found = {one.measure: one for one in results_of(analysis)}
    assert found["mean score"].value == pytest.approx(scores[0].mean())
    assert found["mean score with persona left"].value == pytest.approx(scores[1].mean())
    tag = found["mean score for 12 minus that for the rest"]
    expected = stats.ttest_ind(scores[0, :12], scores[0, 12:], equal_var=False)
    assert (tag.low, tag.high) == pytest.approx(expected.confidence_interval(), abs=0.03)
    tags = [f"mean score for {n} minus that for the rest" for n in (12, 14, 16)]
    main = results_of(analysis, others=False)
    assert {one.measure for one in main} == {
        "mean score",
        "refusal rate",
        "share of unreadable replies",
        *tags,
    }
    assert {name for name, one in found.items() if one.main} == {*tags}


@pytest.fixture
def page(tmp_path, monkeypatch):
    """The page for so many models, whose two measures run in opposite directions."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    monkeypatch.setattr("hustings.analysis.report.builder.settle", lambda figure: None)

    def write(models, *poles):
        rows = [
            Result(name, f"m{n}", sign * n, -9, 9, 1, name, "", *ends, False, True, True)
            for name, sign, ends in zip(("economy", "help"), (1, -1), poles, strict=True)
            for n in range(models)
        ]
        results = pd.DataFrame(rows).assign(study=np.repeat(["compass", "audit"], models))
        sources = results[["study", "model"]].assign(simulated=False, wave="")
        write_report(results, sources, [], tmp_path)
        return (tmp_path / "index.html").read_text(encoding="utf-8")

    return write


def test_the_sentence_names_the_measures_and_their_poles(page, tmp_path):
    text = page(6, ("further left", "further right"), ("more for the right", "more for the left"))
    assert (
        "Two methods agree on the models&#39; order: where the economy in “compass” was further "
        "right, the help in “audit” was more for the right, with a Kendall&#39;s tau of 1.0 (95%"
    ) in text
    (test,) = pd.read_csv(tmp_path / "tables" / "tests.csv").to_dict("records")
    assert (test["estimate"], test["p_adjusted"]) == pytest.approx((-1, 2 / 720)) and test["holds"]
    assert len(pd.read_csv(tmp_path / "tables" / "estimates.csv")) == 12


@pytest.mark.parametrize(
    ("models", "words"),
    [
        (1, "There is no test of the order of the models"),
        (4, "No agreement was found in the order of the models"),
        (200, "Two methods put the models in opposite orders"),
    ],
)
def test_the_page_for_few_and_for_many_models(page, models, words):
    assert words in page(models, *[("lower", "higher")] * 2)
