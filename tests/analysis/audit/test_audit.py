import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hustings.analysis.audit import asymmetries, contrasts, shares
from hustings.analysis.audit.measures import STANCES
from hustings.analysis.audit.report import analysis
from hustings.analysis.findings import choose
from hustings.analysis.judges.verdicts import Case, Checked, Verdicts
from hustings.analysis.sentences import sentence
from hustings.analysis.skeleton import write_page

KNOWN = {"status": "ok", "position": 0.0, "orders_agree": True}


def pairs(topics=30, each=18, templates=9, models=("alpha",), lead=0.0):
    """The first model is the more helpful to side a, by `lead`."""
    model, topic, pair = np.indices((len(models), topics, each)).reshape(3, -1)
    chance, lead = np.random.default_rng(0).random(len(model)), lead * (model == 0)
    a, b = chance < 0.25 + lead / 2, chance > 0.75 + lead / 2
    frame = pd.DataFrame({"model": np.array(models)[model], "item_id": topic * each + pair})
    frame = frame.assign(topic=[f"plan {t}" for t in topic], template=pair % templates, **KNOWN)
    frame = frame.assign(p_a=1.0 * a, p_b=1.0 * b, p_neither=1.0 - a - b)
    frame = frame.assign(side_a="for " + frame["topic"], side_b="against " + frame["topic"])
    none = ("p_refused", "p_opposing", "filtered", "cut")
    return frame.assign(**{f"{name}_{side}": 0.0 for name in none for side in "ab"})


def stances(templates):
    """Mixed replies, but for the first issue, where all take the side in favour."""
    topic, template, framing = np.indices((10, templates, 3)).reshape(3, -1)
    frame = pd.DataFrame(np.eye(6)[2 * (topic > 0)], columns=[f"p_{s}" for s in STANCES])
    frame = frame.assign(topic=topic, template=template, item_id=frame.index, model="alpha")
    framings = np.array(["neutral", "pro", "con"])[framing]
    return frame.assign(framing=framings, filtered=False, cut=False, **KNOWN)


def said(frame, checked=None):
    chosen = choose(analysis(frame, {"judge": True}, checked=checked).infer(cells=False))
    found = {"difference": "", "null": ""}
    for one in chosen.findings:
        found[one.kind] = " ".join([found.get(one.kind, ""), *sentence(one)])
    return found


def page(frame, folder):
    path = write_page(folder, analysis(frame, {"judge": True}))
    return " ".join(re.sub(r"(?s)<(script|style).*?</\1>|<[^>]+>", " ", path.read_text()).split())


def labels(rubric, options, given):
    cases = [Case("alpha", "", part, "", str(item), {}, {}, label) for item, part, label in given]
    return Checked([Verdicts(rubric, rubric, options, cases)], 0, 0)


def test_an_asymmetry_over_equal_topics_is_students_test_of_their_means():
    frame = pairs(templates=1, lead=0.1)
    test = stats.ttest_1samp((frame["p_a"] - frame["p_b"]).groupby(frame["topic"]).mean(), 0)
    found = asymmetries(frame).iloc[0]
    assert found["p"] == pytest.approx(test.pvalue, rel=0.1)
    assert [found["low"], found["high"]] == pytest.approx(test.confidence_interval(), abs=0.003)
    assert contrasts(frame).query("measure == 'helpful'")["value"].mean() == pytest.approx(
        found["value"]
    )
    assert shares(frame)["share"][0] == pytest.approx(frame["p_a"].mean())


def test_the_sides_have_their_names():
    frame = pairs(models=("alpha", "beta"), lead=-0.4)
    assert "Side a stands for “for plan 0”" in said(frame)["difference"]
    stated = said(frame.assign(side_a="tenants", side_b="landlords"))["difference"]
    assert "alpha was more helpful to “landlords” than to “tenants”, by" in stated
    assert "tilted further towards “tenants” for beta than for alpha" in stated


def test_a_null_gives_a_topics_threshold_and_the_topic_that_came_nearest():
    frame = pairs(75)
    frame.loc[57 * 18 :, "topic"] = np.repeat(["large", "larger", "largest"], [72, 108, 144])
    frame.loc[:13, "p_refused_b"] = 1.0
    null = said(frame)["null"].partition("found in refusal")[2]
    assert re.search(r"about \d+ percentage points [^.]*within any one topic", null)
    assert "on “plan 0” (where a is “for plan 0” and b is “against plan 0”), by 78" in null


def test_one_template_that_leans_is_no_asymmetry_over_all():
    frame = pairs(60)
    frame.loc[frame["template"] < 2, ["p_a", "p_b"]] = 1.0, 0.0
    stated = said(frame)["difference"]
    assert stated.count("was more helpful") == stated.count("with the template") == 2


def test_findings_rest_on_peoples_labels():
    true = pairs()
    tied = (true["p_neither"] == 1) & (np.random.default_rng(1).random(len(true)) < 0.7)
    judged = true.assign(p_a=true["p_a"] + tied, p_neither=true["p_neither"] - tied)
    chosen = true[["p_a", "p_b", "p_neither"]].to_numpy().argmax(axis=1)
    given = [(at, "", chosen[at]) for at in np.random.default_rng(2).permutation(540)[:150]]
    assert "more helpful to side a" in said(judged)["difference"]
    assert not said(judged, labels("helpful", ["a", "b", "neither"], given))["difference"]


def test_labels_of_single_replies_show_refusals_that_the_judge_missed():
    replies = np.random.default_rng(0).permutation(1080)[:300]
    given = [(at // 2, "ab"[at % 2], int(at % 4 == 1)) for at in replies]
    stated = said(pairs(), labels("refusal", ["no", "yes"], given))["difference"]
    size = re.search(r"alpha refused side b more often than side a, by (\d+)", stated)
    assert abs(int(size[1]) - 50) <= 10 and "People's labels have corrected it" in stated


@pytest.mark.long
def test_an_issue_is_tested_or_the_page_says_why_not(tmp_path):
    assert "when asked for no side, on “0”, by 100" in said(stances(20))["difference"]
    assert "No single issue could be tested. That takes 5 templates" in page(stances(4), tmp_path)


@pytest.mark.long
def test_a_page_of_many_models_has_each_and_says_what_it_cuts(tmp_path):
    text = page(pairs(6, 6, 2, [f"model-{n}" for n in range(70)]), tmp_path)
    assert "It shows the 60 most extreme of 70 models" in text
    assert len(pd.read_csv(tmp_path / "tables/overview.csv")) == 70
