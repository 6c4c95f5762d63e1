"""The budget, and the Batch APIs."""

import asyncio
import json

import pytest

from hustings.providers.hosted.formats import openai

PRICE = {"input": 1000, "output": 2000}


def billed(trial):
    return (trial.stats.input_tokens * 1000 + trial.stats.output_tokens * 2000) / 1e6


@pytest.fixture(params=["openai", "anthropic"])
def batched(trial, request, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "sk-lab-key")
    trial.provider.update(kind=request.param, api_key_env="LAB_KEY", batch=True, batch_poll=0.1)
    trial.model["price"] = PRICE
    return trial


def test_a_budget_caps_all_runs_together(trial, capsys):
    trial.persons(100)
    trial.model["price"] = PRICE
    assert trial.run("--budget", 5) == 3
    assert "--budget MORE" in capsys.readouterr().err
    assert 3.5 < billed(trial) <= 5
    trial.run("--budget", 5)
    assert billed(trial) <= 5
    assert trial.run("--budget", 100) == 0
    assert trial.load().status().cost == pytest.approx(billed(trial))


def test_a_budget_holds_where_a_gateway_reports_no_tokens_as_zero(trial, monkeypatch):
    monkeypatch.setattr(openai, "usage", lambda body: openai.Usage(0, 0))
    trial.persons(100)
    trial.model["price"] = PRICE
    assert trial.run("--budget", 5) == 3
    assert 0 < billed(trial) < 6


def test_a_budget_counts_the_calls_that_a_crash_cut_off(trial):
    trial.persons(100)
    trial.model["price"] = PRICE
    trial.scenario.latency = 0.2
    child = trial.spawn("--budget", "9")  # At 6, four calls fit together only for a moment.
    trial.until(lambda: trial.stats.in_flight >= 4)
    child.kill()
    child.wait()
    trial.scenario.latency = 0
    assert trial.run("--budget", 9) == 3
    assert billed(trial) <= 9
    assert trial.load().status().models["alpha"].unconfirmed > 0


def test_a_budget_needs_a_price_and_an_unknown_price_is_never_zero(trial, capsys):
    assert trial.run("--budget", 5) == 2
    assert "models.alpha" in capsys.readouterr().err
    assert trial.stats.requests == 0
    trial.run()
    trial.command("status", "--json")
    assert json.loads(capsys.readouterr().out)["cost"] is None


def test_both_stages_and_the_judge_go_in_batches_at_half_price(batched):
    batched.data["models"]["judge"] = batched.model | {"id": "judge-1", "respondent": False}
    batched.data["assessment"] = {"judge": "judge"}
    summaries = "".join(f"Person {n},A minister.\n" for n in range(10))
    (batched.folder / "persons.csv").write_text(f"name,summary_en\n{summaries}")
    assert batched.run() == 0
    assert (batched.stats.requests, batched.stats.repeats) == (0, 0)
    assert batched.stats.by_model == {"alpha-1": 20, "judge-1": 10}
    assert batched.load().status().cost == pytest.approx(billed(batched) / 2)


def test_a_batch_with_errors_and_expiries_resends_only_what_is_missing(batched):
    batched.persons(30)
    batched.provider["attempts"] = 20
    batched.scenario.batch_errors = batched.scenario.batch_expiries = 0.15
    assert batched.run() == 0
    assert batched.stats.batches > 2
    assert (batched.stats.answers, batched.stats.repeats) == (60, 0)


@pytest.mark.parametrize("moment", ["batch_stall", "batch_delay"])
def test_a_crash_neither_loses_a_batch_nor_submits_it_twice(batched, moment):
    """A stall holds back the batch's id, so the run dies between submitting and recording."""
    setattr(batched.scenario, moment, 2)
    child = batched.spawn()
    batched.until(lambda: batched.stats.batches)
    if moment == "batch_delay":
        batched.until(lambda: batched.sql("SELECT 1 FROM batches WHERE remote IS NOT NULL"))
    child.kill()
    child.wait()
    setattr(batched.scenario, moment, 0)
    assert batched.run() == 0
    assert (batched.stats.batches, batched.stats.answers, batched.stats.repeats) == (2, 20, 0)


def test_batches_keep_to_a_budget(batched):
    batched.persons(100)
    assert batched.run("--budget", 3) == 3
    assert 2 < billed(batched) / 2 <= 3


def test_a_batch_that_a_model_refused_is_not_reported_again_once_mended(batched):
    batched.scenario.models = ["another"]
    assert batched.run("--budget", 50) == 3
    batched.scenario.models = None
    assert batched.run("--budget", 50) == 0


def test_a_live_model_waits_for_the_money_that_a_batch_holds(batched):
    batched.model["max_tokens"] = 1000
    batched.data["models"]["live"] = batched.model | {"id": "live-1", "batch": False}
    batched.scenario.batch_delay, batched.scenario.latency = 0.5, 0.02
    assert batched.run("--budget", 11) == 0
    assert billed(batched) <= 11


def test_a_swallowed_postponement_stores_no_row(batched):
    async def careless(chat, item):
        (reply,) = await asyncio.gather(chat.ask(item["name"]), return_exceptions=True)
        return {"text": getattr(reply, "text", None)}

    study = batched.load(protocol=careless)
    assert study.run().finished
    assert [bool(row["text"]) for row in study.rows()] == [True] * 10
