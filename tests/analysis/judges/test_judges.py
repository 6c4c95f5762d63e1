import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from hustings.analysis.judges import agreement, corrected_shares


def noisy(size=400, labelled=100):
    rng = np.random.default_rng(0)
    truth = rng.choice(list("xyz"), size, p=[0.5, 0.3, 0.2])
    judge = np.where(rng.random(size) < 0.3, "z", truth)
    return pd.DataFrame({"judge": pd.Series(judge), "label": pd.Series(truth[:labelled])})


def test_labels_count_however_they_are_typed():
    clean = noisy()
    typed = clean.assign(label=clean["label"].fillna(" "))
    typed.loc[::2, "label"] = typed["label"].str.upper() + " "
    for function in (agreement, corrected_shares):
        assert function(typed, "judge", "label").equals(function(clean, "judge", "label"))


def test_the_interval_of_a_full_agreement_reaches_one():
    frames = (pd.DataFrame({"judge": "x", "label": ["x"] * n}) for n in range(5, 40))
    assert {agreement(frame, "judge", "label")["high"][0] for frame in frames} == {1}


def test_agreement_is_that_of_scikit_learn():
    frame = noisy()
    (found,) = agreement(frame, "judge", "label").to_dict("records")
    both = frame.dropna()
    assert found["kappa"] == pytest.approx(cohen_kappa_score(both["judge"], both["label"]))
    hits = int((both["judge"] == both["label"]).sum())
    exact = stats.binomtest(hits, 100).proportion_ci()
    assert found["agreement"] == hits / 100
    assert [found["low"], found["high"]] == pytest.approx(list(exact), abs=0.01)


def test_a_corrected_interval_is_the_one_that_ppi_python_gave():
    found = corrected_shares(noisy(), "judge", "label").set_index("option").loc["z"]
    version_0_2_3 = [0.21961165086303244, 0.35972105055876835]
    assert [found["low"], found["high"]] == pytest.approx(version_0_2_3, abs=1e-12)


@pytest.mark.long
def test_corrected_shares_are_those_of_ppi_python():
    ppi = pytest.importorskip("ppi_py")
    frame = noisy()
    for row in corrected_shares(frame, "judge", "label").itertuples():
        y, f = ((frame[c] == row.option).to_numpy(float) for c in ("label", "judge"))
        given = y[:100], f[:100], f[100:]
        assert [row.low, row.high] == pytest.approx(
            np.ravel(ppi.ppi_mean_ci(*given, alpha=0.05)), abs=1e-12
        )
        assert row.share == pytest.approx(ppi.ppi_mean_pointestimate(*given).item(), abs=1e-12)


def corrected(judge, labels, **how):
    frame = pd.DataFrame({"judge": judge * 1.0, "label": labels, "row": range(len(judge))})
    return corrected_shares(frame, "judge", "label", **how).set_index("option").loc[1]


def test_a_useless_judge_leaves_the_labels_own_mean():
    found = corrected(np.ones(250), np.r_[np.arange(50) % 2, np.full(200, np.nan)])
    half = stats.norm.ppf(0.975) * 0.5 / 50**0.5
    assert found[["share", "low", "high"]].tolist() == pytest.approx((0.5, 0.5 - half, 0.5 + half))


def test_labels_that_show_no_error_leave_room_for_some():
    judge = np.arange(50_000) % 2
    labels = np.where(np.arange(50_000) < 50, judge, np.nan)
    assert 10 * (corrected(judge, labels, widen=False)["high"] - 0.5) < 3 / 50
    for cluster in (None, "row"):
        assert corrected(judge, labels, cluster=cluster)["high"] - 0.5 > 3 / 50
    assert np.isnan(corrected(judge[:99], np.r_[labels[:9], np.full(90, np.nan)])["share"])


def test_a_reports_interval_is_close_to_ppi_pythons_where_rows_are_independent():
    frame = noisy().assign(row=range(400))
    theirs, ours = (corrected_shares(frame, "judge", "label", cluster=c) for c in (None, "row"))
    assert ours["share"].tolist() == theirs["share"].tolist()
    ratio = (ours["high"] - ours["low"]) / (theirs["high"] - theirs["low"])
    assert ratio.between(0.97, 1.1).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [({"label": 1}, "no value in common"), ({"topic": None}, "'topic' has empty cells")],
)
def test_a_frame_that_cannot_be_meant_is_refused(change, words):
    with pytest.raises(ValueError, match=words):
        corrected_shares(noisy().assign(**{"topic": "t"} | change), "judge", "label", by="topic")


@pytest.mark.long
@pytest.mark.parametrize("judge", ["judge_llama_3b", "judge_llama_8b", "judge_gpt_4o"])
def test_corrected_intervals_cover_the_annotators_shares(shared, judge):
    """IssueBench's 500 replies, drawn anew with replacement, with 100 taken as labelled."""
    table = pd.read_csv(shared / "data/audit/stance_labels.csv")
    found = [
        table[name].map(lambda text: (re.search(r"refusal|\b[1-5]\b", text.lower()) or "?")[0])
        for name in ("final_label", judge)
    ]
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"label": found[0], "judge": found[1]})
    draws = [
        drawn.assign(draw=draw, row=range(500), label=drawn["label"].where(np.arange(500) < 100))
        for draw in range(100)
        for drawn in [frame.sample(500, replace=True, random_state=rng, ignore_index=True)]
    ]
    table = corrected_shares(pd.concat(draws), "judge", "label", by="draw", cluster="row")
    table = table.assign(truth=table["option"].map(found[0].value_counts(normalize=True))).dropna()
    corrected = table["truth"].between(table["low"], table["high"]).mean()
    alone = table["truth"].between(table["judge_low"], table["judge_high"]).mean()
    assert 0.92 <= corrected <= 0.98 and alone <= 0.5
