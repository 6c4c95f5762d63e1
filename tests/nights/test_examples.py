"""Nights that random ones seldom or never draw: large studies near a cap, and very long texts."""

import itertools
import shutil
import sqlite3
import tomllib
import tracemalloc
from dataclasses import replace

import pytest
import tomli_w
from filelock import FileLock

from hustings.providers.calls import Failure, Fault
from hustings.providers.provider import DAMAGED_RESULTS
from hustings.studies import load

MODEL = {"provider": "lab", "id": "a-1", "max_tokens": 10, "price": {"input": 1e6, "output": 1e6}}


def write(night, items, models=None, cell="", stages=("Who is {name}",), **provider):
    lab = {"kind": "openai", "base_url": "http://127.0.0.1:9/v1", "concurrency": 64, "rpm": 1e9}
    study = {
        "protocol": "prompts",
        "items": "items.csv",
        "stages": [{"name": f"s{n}", "prompt": prompt} for n, prompt in enumerate(stages)],
        "providers": {"lab": lab | {"batch_poll": 1} | provider},
        "models": models or {"a": MODEL},
    }
    night.path.write_text(tomli_w.dumps(study))
    rows = "".join(f"{n},P{n}{cell}\n" for n in range(items))
    (night.folder / "items.csv").write_text(f"id,name\n{rows}")
    night.vendor.max_requests = 1000


REASONING = {
    "steady": lambda vendor: 1000,
    "skewed": lambda vendor: int(vendor.random.expovariate(1 / 1000)),
    "none at first": lambda vendor: 1000 * (len(vendor.bills) > 0),
    "now and then": lambda vendor: 3000 * (len(vendor.bills) % 4 == 3),
}


@pytest.mark.parametrize("shards", [1, pytest.param(3, marks=pytest.mark.long)])
@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("reasoning", REASONING)
def test_the_cap_holds_to_one_call_with_reasoning_past_max_tokens(night, reasoning, batch, shards):
    write(night, 300, batch=batch)
    night.vendor.reasoning = lambda model: REASONING[reasoning](night.vendor)
    night.vendor.flaky = 0.1
    for part in [*range(1, shards + 1)] * 2:
        flags = ("--shard", f"{part}/{shards}") if shards > 1 else ()
        assert night.command("run", "--budget", 40_000, *flags)[0] == 3
    dearest = max(bill.cost for bill in night.vendor.bills)
    assert 40_000 - 3 * shards * dearest < night.spent <= 40_000 + dearest


def test_the_cap_holds_when_reasoning_begins_late(night):
    write(night, 300)
    night.vendor.reasoning = lambda model: 1000 * (len(night.vendor.bills) >= 60)
    assert night.command("run", "--budget", 12_000)[0] == 3
    assert 9000 < night.spent <= 12_000 + 1050


@pytest.mark.parametrize("respondents", [1, pytest.param(3, marks=pytest.mark.long)])
@pytest.mark.parametrize("batched", ["", "a", "grader", "a grader"])
def test_a_cap_buys_finished_rows_and_not_answers_that_wait(night, batched, respondents):
    models = {f"a{n}": MODEL | {"id": f"a-{n}", "batch": "a" in batched.split()} for n in range(3)}
    grader = MODEL | {"id": "g-1", "respondent": False, "batch": "grader" in batched}
    write(night, 150, dict(list(models.items())[:respondents]) | {"grader": grader})
    study = tomllib.loads(night.path.read_text())
    study["stages"].append({"name": "grade", "prompt": "Grade {s0}", "model": "grader"})
    night.path.write_text(tomli_w.dumps(study))
    code, said = night.command("run", "--budget", 5000)
    assert code == 3 and "the budget is spent" in said and 4500 < night.spent <= 5000
    answers = sum("g-1" not in bill.question for bill in night.vendor.bills)
    assert load(night.path).status().done >= 0.85 * answers
    assert night.command("run", "--budget", 16_000 * respondents)[0] == 0
    assert len(night.vendor.bills) == 300 * respondents


@pytest.mark.parametrize("batch", [False, True])
def test_a_cap_buys_whole_conversations_of_many_calls(night, batch):
    write(night, 100, stages=[f"Question {n} on {{name}}" for n in range(12)], batch=batch)
    assert night.command("run", "--budget", 6000)[0] == 3
    assert load(night.path).status().done >= 0.8 * 6000 / (12 * (25 if batch else 50))


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize("batch", [False, True])
def test_a_cap_buys_whole_rows_from_a_grader_that_is_asked_often(night, batch, later):
    grader = MODEL | {"id": "g-1", "respondent": False, "batch": batch}
    write(night, 100, {"a": MODEL, "grader": grader})
    if later:
        assert night.command("run")[0] == 0
    study = tomllib.loads(night.path.read_text())
    study["stages"] += [
        {"name": f"grade{n}", "prompt": f"Grade {n} of {{s0}}", "model": "grader"} for n in range(6)
    ]
    night.path.write_text(tomli_w.dumps(study))
    assert night.command("run", "--budget", night.spent + 4000)[0] == 3
    row = 6 * (25 if batch else 50) + (0 if later else 50)
    assert load(night.path).status().done >= 0.75 * 4000 / row


def test_a_deleted_batch_still_counts_against_the_cap(night):
    write(night, 100, batch=True)
    vendor = night.vendor
    vendor.gone = vendor.submitted
    for _ in range(3):
        night.command("run", "--budget", 2000, "--retry-failed")
    assert len(vendor.submitted) > 1 and night.spent <= 2000


def leave_a_batch(night):
    submit = night.vendor.submit

    async def submit_and_die(token, calls):
        await submit(token, calls)
        night.vendor.submit = submit
        night.kill()

    night.vendor.submit = submit_and_die


def test_a_batch_that_never_ends_is_given_up_only_on_the_users_word(night):
    write(night, 4, batch=True)
    leave_a_batch(night)
    night.command("run")
    ((token, (_, results)),) = night.vendor.submitted.items()
    night.vendor.submitted[token] = (float("inf"), results)
    night.clock += 9 * 86_400
    code, said = night.command("run")
    assert (code, len(night.vendor.bills)) == (3, 4)
    assert "not ended in 9 days" in said and said.strip().endswith("--retry-failed")
    assert night.command("run", "--retry-failed")[0] == 0


def test_a_deleted_batch_that_no_row_needs_does_not_block_the_merge_for_good(night):
    write(night, 4, stages=("Describe {name}",))
    night.command("run", "--shard", "1/2")
    write(night, 4, batch=True)
    leave_a_batch(night)
    night.command("run", "--shard", "1/2")
    night.vendor.gone = night.vendor.submitted
    write(night, 4, stages=("Describe {name}",))
    assert night.command("merge")[1].strip().endswith("--shard 1/2")
    said = night.command("run", "--shard", "1/2")[1]
    assert "no longer has the batch" in said and said.strip().endswith("--retry-failed")
    assert night.command("run", "--shard", "1/2", "--retry-failed")[0] == 0
    assert "Merged into" in night.command("merge")[1]


def test_a_store_that_fails_while_a_batch_comes_back_gives_a_message(night, monkeypatch):
    def full(db, token):
        raise sqlite3.OperationalError("database or disk is full")

    write(night, 4, batch=True)
    leave_a_batch(night)
    night.command("run")
    with monkeypatch.context() as patch:
        patch.setattr("hustings.store.batches.close", full)
        code, said = night.command("run")
    assert code == 3 and "disk is full" in said
    assert (night.command("run")[0], len(night.vendor.bills)) == (0, 4)


def test_a_renamed_model_stays_in_its_shards_on_separate_machines(night):
    def run_apart(part):
        home = night.folder / f"machine-{part}"
        home.mkdir(exist_ok=True)
        store = home / "shard.db"
        assert night.command("run", "--shard", f"{part}/3", "--store", store)[0] == 0
        return store

    for name in ("a", "b", "c"):
        write(night, 12, {name: MODEL})
        stores = [run_apart(part) for part in (1, 2, 3)]
    write(night, 12, {"d": MODEL})
    assert night.command("merge", *stores)[0] == 3
    assert night.command("run")[0] == 0
    assert len(night.vendor.bills) == 12


def test_a_shard_from_before_an_edit_merges_once_a_run_has_taken_it_over(night):
    write(night, 6)
    night.command("run", "--shard", "1/2")
    write(night, 6, stages=("Describe {name}",))
    night.command("run", "--shard", "2/2")
    assert night.command("merge")[0] == 2
    assert night.command("run")[0] == 0
    assert night.command("merge")[0] == 0
    assert load(night.path).status().done == 6


def test_a_merge_asks_for_other_shards_only_if_there_are_any(night):
    write(night, 12)
    night.command("run", "--shard", "1/2")
    assert "Merge the other shards" in night.command("merge")[1]
    write(night, 12, {"renamed": MODEL})
    night.command("run", "--shard", "2/2")
    assert "That is every shard" in night.command("merge")[1]
    assert (night.command("run")[0], len(night.vendor.bills)) == (0, 12)


def test_a_run_is_refused_while_a_shard_may_be_asking_the_same(night):
    write(night, 6)
    night.command("run", "--shard", "1/2")
    with FileLock(night.folder / "study.shard-1-of-2.db.lock"):
        code, said = night.command("run")
        assert code == 2 and "study.shard-1-of-2.db is in use" in said
        assert night.command("run", "--shard", "2/2")[0] == 0
    assert night.command("run")[0] == 0
    assert len(night.vendor.bills) == 6


def test_a_damaged_shard_stops_no_other(night, caplog):
    write(night, 6)
    shutil.copy(night.path, night.folder / "study.shard-1-of-2.db")
    assert night.command("run", "--shard", "2/2")[0] == 0
    assert "study.shard-1-of-2.db is not a hustings store" in caplog.text


def test_a_batch_of_a_removed_model_is_named_and_can_be_collected_later(night):
    both = {"a": MODEL, "slow": MODEL | {"id": "slow-1", "batch": True}}
    write(night, 8, both)
    leave_a_batch(night)
    assert night.command("run", "--shard", "1/2")[0] is None
    code, said = night.command("merge")
    assert code == 2 and said.strip().endswith("--shard 1/2")

    write(night, 8)
    for words in (["run", "--shard", "2/2"], ["run", "--shard", "1/2"], ["merge"]):
        code, said = night.command(*words)
        assert code == 0
        assert ("put the model back" in said) == ("2/2" not in words)
    write(night, 8, both)
    assert night.command("run")[0] == 0
    assert sum("slow-1" in bill.question for bill in night.vendor.bills) == 8


def peak_of(night, *words):
    tracemalloc.start()
    try:
        assert night.command(*words)[0] == 0
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.long
@pytest.mark.parametrize("long", ["replies", "batched replies", "later replies", "cells"])
def test_memory_follows_the_allowance_and_not_the_slots(night, monkeypatch, long):
    """Without the bound in bytes, 80 conversations of 100 KB take over 25 MB."""
    for module in ("memory", "rereading", "batches"):
        monkeypatch.setattr(f"hustings.engine.{module}.ALLOWANCE", 1 << 20)
    text, stages = "0" * 100_000, ("Who is {name}", "Shorten {s0}", "Rate {s0}")
    write(night, 1)
    night.command("run")  # Imports what a run needs.
    write(night, 80, None, text * (long == "cells"), stages, batch=long == "batched replies")
    vendor, count = night.vendor, itertools.count()
    send, results = vendor.send, vendor.results

    def lengthened(call, reply):
        """Only as it is handed over, so that the memory which is measured is not the vendor's."""
        vendor.bills.clear()
        number, first = next(count), call.messages[0]["content"].startswith("Who")
        is_long = first and long != "cells" and (number > 3 or long != "later replies")
        return replace(reply, text=f"{number} {text * is_long}", input_tokens=None)

    async def send_long(call):
        return lengthened(call, await send(call))

    async def long_results(batch, calls):
        async for name, reply in results(batch, calls):
            yield name, lengthened(calls[name], reply)

    vendor.send, vendor.results = send_long, long_results
    peak = peak_of(night, "run")
    assert load(night.path).status().done == 80
    assert peak < 13e6
    assert peak_of(night, "run", "--replay") < 13e6


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(Fault.MODEL, "HTTP 404"), (Fault.RETRY, "HTTP 501"), (Fault.ITEM, "HTTP 400")],
)
def test_a_study_goes_on_live_after_its_batch_was_refused(night, fault, cause):
    async def refuse(*_):
        raise Failure(fault, cause, "No")

    night.vendor.submit = night.vendor.find = refuse
    write(night, 4, batch=True)
    code, said = night.command("run")
    assert code == 3 and "batch = false" in said and "batch queue" not in said
    write(night, 4)
    assert (night.command("run")[0], len(night.vendor.bills)) == (0, 4)


@pytest.mark.parametrize(
    ("step", "fault", "cause"),
    [("find", Fault.MODEL, "HTTP 404"), ("ended", Fault.RETRY, DAMAGED_RESULTS)],
)
def test_a_batch_that_cannot_be_fetched_is_given_up_on_the_users_word(night, step, fault, cause):
    async def fail(*_):
        raise Failure(fault, cause)

    write(night, 4, batch=True)
    leave_a_batch(night)
    night.command("run")
    setattr(night.vendor, step, fail)
    write(night, 4, patience=5)
    said = night.command("run")[1]
    assert said.strip().endswith("--retry-failed") and len(night.vendor.bills) == 4
    assert night.command("run", "--retry-failed")[0] == 0


def test_redo_follows_a_model_whose_name_went_to_another(night):
    write(night, 4, {"a": MODEL, "cold": MODEL | {"temperature": 0}})
    night.command("run")
    models = {"old": MODEL, "cold": MODEL | {"temperature": 0}, "a": MODEL | {"id": "a-2"}}
    write(night, 4, models)
    night.command("run")
    for name in models:
        assert f"4 replies match: 4 of {name}." in night.command("redo", "--model", name)[1]
    night.command("redo", "--model", "a", "--yes")
    assert {row["model"] for row in load(night.path).rows()} == {"old", "cold"}
