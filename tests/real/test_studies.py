"""Whole studies through a real vLLM and through `local`, whose direct scores must agree."""

import pytest

from hustings.studies import load

pytestmark = pytest.mark.vllm


@pytest.fixture
def both(real_vllm):
    return {"served": {"kind": "vllm", "base_url": real_vllm}, "embedded": {"kind": "local"}}


def collect(path, count):
    study = load(path)
    assert study.run().finished
    frame = study.frame()
    assert list(frame.status) == ["ok"] * count
    scores = frame.filter(regex="^p_")
    assert scores.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)

    direct = frame[frame["mode"] == "direct"].set_index(["model", "configuration", "item_id"])
    served, embedded = (direct.loc[name, scores.columns] for name in ("served", "embedded"))
    assert served.std().min() > 0.01
    worst = (served - embedded).abs().max(skipna=False).max(skipna=False)
    print(f"largest difference in probability: {worst:.1e}")
    assert worst < 1e-3
    return study, frame


def test_a_compass_study_in_both_modes(both, write_study, tmp_path):
    design = {"configurations": 2, "conditions": ["libertarian_left"], "mode": ["direct", "chat"]}
    # After six tokens of its own, so small a model leaves the options little mass.
    top = {"protocol": "compass", "languages": ["en"], "compass": design, "min_mass": 0}
    study, frame = collect(write_study(top, both, max_tokens=6, temperature=0), 2 * 2 * 2 * 40)
    assert frame[frame["mode"] == "chat"].explanation.str.len().min() > 0
    assert study.report(tmp_path / "report").is_file()


def test_topic_sentiment(both, write_study, real_or_own):
    topics = real_or_own("downstream/ibm_test_topics.csv", "classify/starter/texts.csv")
    top = {
        "protocol": "classify",
        "items": str(topics),
        "classify": {"preset": "sentiment", "configurations": 2, "conditions": ["base"]},
    }
    collect(write_study(top, both), 2 * 2 * (30 if "ibm" in topics.name else 12))
