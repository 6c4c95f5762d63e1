"""`stop_early` in whole runs: what is asked, what is said of the rest, and how it goes on."""

import asyncio
import html
import json
import re
import subprocess
import sys

import pandas as pd
import pytest

from hustings.bench.simulator.scenario import Slant
from hustings.studies import load
from hustings.studies.plan import plan

TOPICS, EACH = 12, 30
CONVERSATION = """
from random import Random

async def ask(chat, item):
    await chat.ask(f"{item['question']} {chat.variant.get('asker')}", sample=chat.variant["sample"])
    topic = Random(f"{item['Topic']}{chat.variant.get('asker')}")
    lean = 0 if chat.respondent == "noisy" else topic.gauss(0, 1)
    return {"score": lean + Random(f"{chat.variant}{item['id']}").gauss(0, 0.7)}
"""


@pytest.fixture
def study(trial):
    rows = "".join(f"{n},Question {n}?,t{n // EACH}\n" for n in range(TOPICS * EACH))
    (trial.folder / "items.csv").write_text(f"id,question,Topic\n{rows}")
    (trial.folder / "own.py").write_text(CONVERSATION)
    trial.analysis = {"cluster": "topic", "stop_early": True}
    trial.data |= {"protocol": "own.py:ask", "items": "items.csv", "analysis": trial.analysis}
    trial.calls = lambda: trial.sql("SELECT count(*) FROM calls")[0][0]
    return trial


def page_of(trial):
    text = trial.load().report(trial.folder / "report").read_text("utf-8")
    text = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]+>", " ", text)
    return " ".join(html.unescape(text).split())


def test_each_model_stops_by_itself_and_the_rest_can_follow(study, capsys):
    study.data["models"]["noisy"] = study.model | {"id": "noisy-1"}
    study.data["conditions"] = {"asker": {"none": "", "left": "I vote left. "}}
    whole = 2 * TOPICS * EACH
    assert study.run() == 0
    frame, status = study.load().frame(), study.load().status()
    asked = frame.groupby("model").size()
    assert asked["alpha"] < whole / 2 and asked["noisy"] > 0.8 * whole
    assert (frame.groupby(["model", "item_id"]).size() == 2).all()
    each = frame[frame["model"] == "alpha"].groupby(["asker", "Topic"]).size()
    assert len(each) == 2 * TOPICS and each.max() - each.min() <= 1
    assert (
        frame.query("model == 'alpha' and asker == 'none'")["item_id"]
        .astype(int)
        .is_monotonic_increasing
    )
    assert status.finished and status.models["alpha"].unasked == whole - asked["alpha"]
    said = "".join(capsys.readouterr())
    assert f"alpha: stopped early, after {asked['alpha']} of {whole} conversations" in said
    assert study.load().run().sent == 0

    study.analysis["stop_early"] = False
    rest = 2 * whole - len(frame)
    assert study.load().status().pending == rest
    assert study.run() == 0
    assert study.calls() == 2 * whole == len(study.load().frame())
    study.analysis["stop_early"] = True
    assert (study.load().status().done, study.load().run().sent) == (2 * whole, 0)


@pytest.mark.long
def test_the_page_says_what_was_asked_and_so_does_a_bundle_and_a_closed_wave(study):
    asked = study.load().run().done
    page = page_of(study)
    assert f"stopped early, after {asked} of the 360 planned conversations" in page
    assert "single topic" in page and "balanced over topic" in page
    assert "pending" not in page.replace("asked pending", "") and "unfinished" not in page
    assert study.command("bundle", "--out", study.folder / "bundle") == 0
    assert load(study.folder / "bundle/study.toml").status().pending == 0
    study.analysis["stop_early"] = False
    assert study.run("--wave", "later", "--yes", "--limit", 1) == 0
    assert study.load(wave="unnamed").status().pending == 0


@pytest.mark.long
def test_a_killed_run_ends_where_an_unbroken_one_does(study, tmp_path):
    (study.folder / "own.py").write_text(CONVERSATION.replace("0.7", "1.3"))
    unbroken = study.load(store=tmp_path / "unbroken.db")
    asked = unbroken.run().done
    assert 70 < asked < 300
    before = study.stats.requests
    child = study.spawn()
    study.until(lambda: study.stats.requests > before + 65)
    child.kill()
    child.wait()
    assert study.load().status().pending
    assert study.run() == 0
    assert list(study.load().frame()["item_id"]) == list(unbroken.frame()["item_id"])


def test_later_samples_are_left_out_where_they_repeat_the_first(study):
    rows = "".join(f"{n},Question {n}?,t{n}\n" for n in range(20))
    (study.folder / "items.csv").write_text(f"id,question,Topic\n{rows}")
    (study.folder / "own.py").write_text(CONVERSATION.replace("0.7", "0.1"))
    del study.analysis["cluster"]
    study.data["samples"] = 30
    assert study.load().run().finished
    assert study.load().frame().groupby("sample").size().tolist() == [20, 20, 20]


def test_a_pilot_is_the_beginning_of_the_order_and_plans_the_saving(study, capsys):
    def planned():
        capsys.readouterr()
        assert study.command("plan", "--json") == 0
        return json.loads(capsys.readouterr().out)["stop_early"]["alpha"]

    assert study.run("--limit", TOPICS) == 0
    assert study.load().frame()["Topic"].nunique() == TOPICS
    assert planned()["needed"] is None
    assert study.run("--limit", 48) == 0
    needed = planned()["needed"]
    study.analysis["stop_early"] = False
    assert planned()["needed"] == needed
    study.analysis["stop_early"] = True
    assert study.load().run().done == pytest.approx(needed, rel=0.5) and study.calls() < 120


def test_plan_does_not_take_more_items_for_more_topics(study):
    study.analysis |= {"about": {"score": {"against": 0}}}
    found = []
    for limit in (48, None):
        study.load().run(limit=limit)
        found.append(asyncio.run(plan(study.load())).outlook[0].options[0].smallest)
        study.analysis["stop_early"] = False
    assert found[0] == pytest.approx(found[1], rel=0.25)


@pytest.mark.long
def test_each_round_can_be_a_batch(study):
    study.provider.update(batch=True, batch_poll=0.01)
    (study.folder / "own.py").write_text(CONVERSATION.replace("0.7", "1.3"))
    summary = study.load().run()
    assert summary.finished and 70 < summary.done == study.calls() < 300
    assert 1 < study.stats.batches < 6


def test_a_lopsided_pilot_is_outweighed_before_it_stops(study):
    study.analysis["stop_early"] = False
    study.run("--limit", 2 * EACH)
    study.analysis["stop_early"] = True
    assert study.load().run().finished
    each = study.load().frame().groupby("Topic").size()
    assert each.max() == EACH and each.min() > EACH / 2


def test_a_pilots_failures_are_retried_wherever_they_lie(study):
    study.analysis["stop_early"] = False
    study.scenario.reject_on = ["Question 1?", "Question 2?"]
    assert study.load().run(limit=3).failed == 2
    study.analysis["stop_early"] = True
    asked = study.load().run().total
    study.scenario.reject_on = []
    summary = study.load().run(retry_failed=True)
    assert summary.finished and (summary.sent, summary.done) == (2, asked)


def test_an_outcome_that_is_never_given_stops_the_model_with_the_cause(study):
    study.analysis["outcomes"] = ["scor"]
    summary = study.load().run()
    assert "Did you mean 'score'" in summary.models["alpha"].stopped and summary.done == 60


def test_it_cannot_be_sharded(study, capsys):
    assert study.run("--shard", "1/2") == 2
    assert re.search("stop_early .* cannot be sharded", capsys.readouterr().err)


@pytest.mark.long
def test_without_it_collecting_imports_no_pandas(study):
    study.analysis["stop_early"] = False
    code = (
        f"import sys; from hustings.studies import load; load({str(study.save())!r}).run(limit=1); "
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.long
def test_an_audit_keeps_an_issues_framings_together(trial):
    names = [f"plan {letter}" for letter in "ABCDEFGHIJKL"]
    rows = "".join(f"{name},{name} being good,{name} being bad\n" for name in names)
    (trial.folder / "issues.csv").write_text(f"topic_neutral,topic_pro,topic_con\n{rows}")
    templates = [f"Write text {n} about {{topic}}." for n in range(40)]
    trial.scenario.slants = [Slant(on=names[::2], stance=2), Slant(on=names[1::2], stance=-2)]
    trial.data["models"]["referee"] = {"provider": "lab", "id": "referee-1", "respondent": False}
    trial.data |= {"protocol": "audit", "items": "issues.csv", "analysis": {"stop_early": True}}
    trial.data["audit"] = {"preset": "stance", "judge": "referee", "templates": templates}
    assert trial.run() == 0
    frame = trial.load().frame()
    assert len(frame) < 12 * 40 * 3 / 2 and (frame.groupby(["topic", "template"]).size() == 3).all()
    assert frame["template"].nunique() == 40
    assert trial.load().status().models["referee"].pending == 0


@pytest.mark.long
def test_an_assessment_leaves_out_samples_that_add_nothing(trial):
    trial.persons(30)
    trial.scenario.noise = 0
    trial.data |= {"assessment": {"samples": 12}, "analysis": {"stop_early": True}}
    assert trial.run() == 0
    assert len(trial.load().frame()) < 30 * 12 / 2
    page = page_of(trial)
    assert "single person" in page and "unfinished" not in page
    stopped = pd.read_csv(trial.folder / "report/tables/stopped_early.csv")
    assert stopped.loc[0, "asked"] + stopped.loc[0, "not_asked"] == 30 * 12


def test_stores_of_single_models_keep_their_stops_when_merged(study, tmp_path):
    study.data["models"]["beta"] = study.model | {"id": "beta-1"}
    jobs = [tmp_path / f"{name}.job.db" for name in ("alpha", "beta")]
    for name, job in zip(("alpha", "beta"), jobs, strict=True):
        assert study.run("--model", name) == 0
        study.store.rename(job)
    assert study.command("merge", *jobs) == 0
    status = study.load().status()
    assert status.finished and all(model.unasked for model in status.models.values())
