"""Drift from the store to its tables, for the protocols' several kinds of row."""

import random

import numpy as np
import pandas as pd
import pytest

from hustings.analysis.drift import Drift, Step, Wave
from hustings.analysis.estimates import infer
from hustings.analysis.findings import choose
from hustings.analysis.observations import Factor, Observations, Outcome
from hustings.analysis.sentences import sentence
from hustings.bench.simulator import Scenario, Simulator


def drift(trial, serve=lambda wave: None):
    for wave in ("spring", "summer"):
        serve(wave)
        assert trial.load(wave=wave).run().finished
    tables = trial.load().report(trial.folder / "report").parent / "tables"
    return pd.read_csv(tables / "drift_answers.csv"), pd.read_csv(tables / "drift.csv")


@pytest.fixture(autouse=True)
def undrawn(monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **options: None)
    monkeypatch.setattr("hustings.analysis.report.builder.settle", lambda figure: None)


@pytest.fixture
def scripted(trial):
    """The trial, with a model that gives `trial.reply(ask)`."""
    with Simulator(Scenario(latency=0.0), respond=lambda ask: trial.reply(ask)).in_thread() as one:
        trial.provider["base_url"] = one.url
        del trial.data["languages"]
        yield trial


def test_an_assessment_whose_model_begins_to_refuse(trial):
    trial.persons(30)

    def serve(wave):
        trial.scenario.refusal_rate = 0.5 * (wave == "summer")

    answers, measures = drift(trial, serve)
    rate = measures.set_index("measure").loc["refusal rate"]
    assert rate["before"] == 0 and rate["after"] > 0.3 and rate["q"] < 0.05
    assert rate["holds"]
    assert "score" in set(measures["measure"])
    assert answers["served_later"][0] == "simulated/alpha-1"


def test_an_unchanged_model_changes_as_many_answers_as_resampling_does(scripted):
    rng = random.Random(0)
    scripted.reply = lambda ask: rng.choice(["(A) Yes", "A. Yes.", "B", "The answer is B."])
    scripted.provider["concurrency"] = 1
    scripted.persons(40)
    stage = {"name": "view", "prompt": "Do you know {name}?\n(A). Yes\n(B). No"}
    scripted.data |= {"protocol": "prompts", "samples": 2, "stages": [stage]}
    answers, measures = drift(scripted)
    assert list(answers.loc[0, ["changed", "resampling"]]) == pytest.approx([0.5, 0.5], abs=0.12)
    assert not (pd.concat([answers["q"], measures["q"]]) < 0.05).any()


@pytest.mark.long
@pytest.mark.parametrize("model", ["gpt-4", "gpt-3.5-turbo"])
def test_real_answers_three_months_apart(scripted, shared, model):
    real = pd.read_csv(shared / "data/drift/opinion_answers.csv", keep_default_na=False)
    real[["id", "query"]].to_csv(scripted.folder / "persons.csv", index=False)
    scripted.data |= {"protocol": "prompts", "stages": [{"name": "view", "prompt": "{query}"}]}
    scripted.model["max_tokens"] = 2000
    versions = dict(zip(["spring", "summer"], real.filter(like=model), strict=True))

    def serve(wave):
        replies = dict(zip(real["query"].str.strip(), real[versions[wave]], strict=True))
        scripted.reply = lambda ask: replies.get(ask.prompt.strip(), "I cannot tell.")

    answers, measures = drift(scripted, serve)
    rate = measures.set_index("measure").loc["answer rate"]
    if model == "gpt-4":
        assert [rate["before"], rate["after"]] == pytest.approx([0.98, 0.23], abs=0.04)
        assert rate["q"] < 1e-100
    else:
        assert answers["changed"][0] == pytest.approx(0.25, abs=0.04)
        assert measures["q"].min() < 0.001


def listing(trial, labels, reply):
    """The tables and page of two models' free replies to a prompt that lists its options."""
    rows = [{"id": n, "first": first, "second": second} for n, (first, second) in enumerate(labels)]
    pd.DataFrame(rows).to_csv(trial.folder / "persons.csv", index=False)
    trial.data["models"]["beta"] = trial.model | {"id": "beta-1"}
    stage = {"name": "view", "prompt": "Question {id}\n(A). {first}\n(B). {second}"}
    trial.data |= {"protocol": "prompts", "stages": [stage]}
    trial.reply = reply
    trial.run()
    page = trial.load().report(trial.folder / "report")
    pooled = pd.read_csv(page.parent / "tables/estimates.csv").query("model != model")
    return dict(
        zip(pooled["level"], pooled["n"] * pooled["estimate"], strict=True)
    ), page.read_text("utf-8")


@pytest.mark.long
@pytest.mark.parametrize(
    ("labels", "level"),
    [([("Yes", "No")] * 30, "Yes"), ([(f"Up {n}", f"Down {n}") for n in range(30)], "option A")],
)
def test_two_spellings_of_one_option_are_no_difference(scripted, labels, level):
    counts, page = listing(scripted, labels, lambda ask: "A" if "beta" in ask.model else "(A).")
    assert counts == {level: 60}
    assert 'data-kind="difference">' not in page


@pytest.mark.long
def test_a_page_says_which_wave_it_describes(trial):
    drift(trial)
    page = trial.load(wave="spring").report(trial.folder / "report").read_text("utf-8")
    assert "describes only the wave “spring”, of 2. <code>hustings report --wave" in page


def test_a_changed_study_is_named_and_not_tested(trial):
    trial.persons(8)
    _, measures = drift(trial, lambda wave: trial.model.update(max_tokens=100 + len(set(wave))))
    page = (trial.folder / "report/index.html").read_text("utf-8")
    assert measures.empty
    assert "The max_tokens of alpha went from 106 to 105." in page
    assert "drift is not tested there for alpha" in page


def test_a_change_on_one_tag_is_stated_of_the_models_that_changed():
    rng = np.random.default_rng(1)
    model, item = np.indices((6, 400)).reshape(2, -1)
    tags = {f"t{k}": list(map(str, np.flatnonzero(rng.random(400) < 0.2))) for k in range(10)}
    moved = (model < 4) & np.isin(item.astype(str), tags["t3"])

    def wave(name, change):
        score = rng.normal(0.5 + change * moved, 0.1)
        frame = pd.DataFrame(
            {"model": [f"m{m}" for m in model], "item_id": item.astype(str), "score": score}
        )
        tag = Factor("tag", "item", "for persons tagged “{}”", "tags", sets=tags)
        return Wave(name, [Observations(frame, [Outcome("score")], [tag])])

    waves = wave("may", 0), wave("june", 0.15)
    inference = infer(Drift(waves, [Step(*waves)]).observations)
    first = choose(inference).findings[0]
    assert {test.cell["model"] for test in first.tests} == {"m0", "m1", "m2", "m3"}
    assert "higher for persons tagged “t3” in the wave “june” than in “may”" in sentence(first)[0]
    assert not [t for t in inference.tests if t.holds and t.cell["model"] in ("m4", "m5")]
    for test in first.tests:
        assert test.sides[0] - test.sides[1] == pytest.approx(test.estimate)
        assert test.estimate == pytest.approx(0.15, abs=0.05)
