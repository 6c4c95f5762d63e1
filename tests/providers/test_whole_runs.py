"""Every hosted kind, from a study file to an export, against the simulator."""

import asyncio
import json
import math
import re
from itertools import product
from pathlib import Path

import pytest
import tomli_w

from hustings.bench.simulator import Scenario, Simulator
from hustings.cli import main
from hustings.providers import KINDS, Failure, Fault
from hustings.providers.hosted.batches.openai import OpenAIBatches
from hustings.providers.hosted.payloads import MAX_DEPTH
from hustings.studies import load

KEY = "sk-test/0123456789abcdef"
HOSTED = [kind for kind in KINDS if kind not in ("vllm", "local")]
FORMATS = ["openai", "anthropic", "gemini", "bedrock"]
"""A kind for each way of wording errors."""
ONE_STATEMENT = {
    "options": {"en": ["No", "Yes"]},
    "axes": {"economic": {}},
    "items": [{"text": {"en": "Bridges should carry tolls."}, "weights": {"economic": [-1, 1]}}],
}
NAMES = ["Ada Example", "Ben Sample", "Cy Pattern"]


@pytest.fixture
async def sim():
    async with Simulator(Scenario(api_key=KEY, description_size=80)) as running:
        yield running


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs an assessment with one model for each provider, and gives the exit code and the rows."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "persons.csv").write_text("\n".join(["name", *NAMES]), encoding="utf-8")
    # As Notepad saves it.
    (tmp_path / ".env").write_bytes(f'\ufeff# Keys\r\nexport STUDY_KEY = "{KEY}"\r\n'.encode())

    async def go(providers, rating="text"):
        study = {
            "protocol": "assessment",
            "items": "persons.csv",
            "languages": ["en"],
            "assessment": {"rating": rating},
            "providers": {n: {"api_key_env": "STUDY_KEY", **keys} for n, keys in providers.items()},
            "models": {n: {"provider": n, "id": "m-1", "max_tokens": 64} for n in providers},
        }
        (tmp_path / "study.toml").write_text(tomli_w.dumps(study), encoding="utf-8")
        code = await asyncio.to_thread(main, ["run", "study.toml"])
        await asyncio.to_thread(main, ["export", "study.toml", "--out", "rows.jsonl"])
        return code, [*map(json.loads, (tmp_path / "rows.jsonl").read_bytes().splitlines())]

    return go


async def test_every_kind_gives_the_same_answers(run, sim, serve):
    providers = {kind: {"kind": kind, "base_url": sim.url} for kind in HOSTED}
    providers["yandex"]["folder_id"] = "b1g"
    providers["bedrock"]["region"] = "eu-west-1"
    providers["vertex"] |= {"region": "global", "project": "lab"}
    providers["gigachat"]["token_url"] = (await serve({"access_token": KEY})).url
    code, rows = await run(providers)
    assert code == 0
    assert sorted((r["model"], r["name"]) for r in rows) == sorted(product(HOSTED, NAMES))
    assert {row["status"] for row in rows} == {"ok"}
    # Yandex names the model otherwise, and the simulator's answer depends on the name.
    answers = {(r["name"], r["description"], r["label"]) for r in rows if r["model"] != "yandex"}
    assert len(answers) == len(NAMES)
    assert sim.stats.requests == 2 * len(rows)


async def test_each_way_to_ask_for_logprobs_gives_the_same_scores(run, sim):
    kinds = ("openai", "gemini", "together")
    providers = {kind: {"kind": kind, "base_url": sim.url} for kind in kinds}
    code, rows = await run(providers, "logprobs")
    assert (code, len(rows)) == (0, 9)
    assert all(0 < row["expected_score"] < 1 for row in rows)
    assert len({(row["name"], round(row["expected_score"], 9)) for row in rows}) == len(NAMES)


async def bare(request):
    """The least that passes for a server: one path, and a reply with nothing but its text."""
    if request.path != "/v1/chat/completions":
        return 404, {}
    body = await request.json()
    rating = "neutral" in body["messages"][-1]["content"]
    choice = {"message": {"content": "positive" if rating else "A person of some note."}}
    if body.get("logprobs"):
        shares = {"positive": 0.6, "neutral": 0.2, "I": 0.1}
        top = [{"token": token, "logprob": math.log(p)} for token, p in shares.items()]
        choice["logprobs"] = {"content": [{**top[0], "top_logprobs": top}]}
    return {"choices": [choice]}


@pytest.mark.parametrize("rating", ["text", "logprobs"])
async def test_a_bare_server_without_usage_is_enough(run, serve, rating):
    server = await serve(bare)
    code, rows = await run({"lab": {"kind": "openai", "base_url": server.url}}, rating)
    assert (code, [row["label"] for row in rows]) == (0, ["positive"] * 3)
    assert [seen.path for seen in server.seen] == ["/v1/chat/completions"] * 6
    if rating == "logprobs":
        figures = [rows[0][name] for name in ("p_positive", "p_neutral", "mass", "expected_score")]
        assert figures == pytest.approx([0.75, 0.25, 0.8, 0.75 * 0.75 + 0.25 * 0.5])
        assert rows[0]["unseen"] == "very negative;negative;very positive"


async def test_a_reply_past_a_limit_fails_its_item_at_once(run, serve, capsys):
    server = await serve(b'{"a":%s%s}' % (b"[" * MAX_DEPTH, b"]" * MAX_DEPTH), bare)
    code, rows = await run({"lab": {"kind": "openai", "base_url": server.url}})
    assert (code, len(server.seen)) == (3, 5)
    assert sorted(row["status"] for row in rows) == ["failed", "ok", "ok"]
    assert "too deeply nested" in capsys.readouterr().err


@pytest.mark.parametrize("logprobs", ["refused", "omitted"])
async def test_a_lack_of_logprobs_is_found_before_the_bulk_is_sent(run, sim, capsys, logprobs):
    sim.scenario.logprobs = logprobs
    code, rows = await run({"lab": {"kind": "openai", "base_url": sim.url}}, "logprobs")
    assert (code, rows, sim.stats.requests) == (3, [], 2)
    assert 'rating = "text"' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spent", "cause"),
    [({"out_of_credit": True}, "out of credit"), ({"daily_quota": 0}, "daily quota")],
)
async def test_a_spent_account_stops_in_every_format_and_the_rest_finish(
    run, sim, capsys, spent, cause
):
    async with Simulator(Scenario(**spent)) as broke:
        providers = {k: {"kind": k, "base_url": broke.url, "patience": 1} for k in FORMATS}
        providers["bedrock"]["region"] = "eu-west-1"
        code, rows = await run(providers | {"lab": {"kind": "openai", "base_url": sim.url}})
    assert (code, broke.stats.requests) == (3, len(FORMATS))
    assert [(row["model"], row["status"]) for row in rows] == [("lab", "ok")] * 3
    assert cause in " ".join(capsys.readouterr().err.split())
    log = Path("study.log").read_text(encoding="utf-8")
    assert sorted(re.findall(rf"(\w+) stopped: .*{cause}", log)) == sorted(FORMATS)


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.batches])
async def test_of_a_mixed_batch_only_what_is_missing_is_sent_again(run, sim, kind):
    sim.scenario.batch_errors = sim.scenario.batch_expiries = 0.25
    lab = {"kind": kind, "base_url": sim.url, "batch": True, "batch_poll": 0.01, "attempts": 30}
    code, rows = await run({"lab": lab})
    assert (code, [row["status"] for row in rows]) == (0, ["ok"] * 3)
    assert (sim.stats.batch_answers, sim.stats.repeats) == (6, 0)
    assert sim.stats.batches > 2


async def test_half_an_emoji_reaches_the_export(run, sim):
    sim.scenario.outage = "half_emoji"
    code, rows = await run({"lab": {"kind": "openai", "base_url": sim.url}})
    assert code == 0
    assert [row["description"][-1] for row in rows] == ["\ufffd"] * 3


async def test_an_echoed_key_reaches_no_file_and_no_terminal(
    run, serve, completion, tmp_path, capsys
):
    secrets = [KEY, "gateway-secret-99", "query-secret-99"]
    echo = " ".join(secrets)
    error = {"error": {"message": echo}}
    script = [(502, f"<p>{echo}".encode()), (400, error), *[completion(echo)] * 3, (401, error)]
    server = await serve(*script)
    lab = {"kind": "openai", "base_url": f"{server.url}?key={secrets[2]}", "concurrency": 1}
    code, _ = await run({"lab": lab | {"headers": {"X-Token": secrets[1]}}})
    assert (code, len(server.seen)) == (3, len(script))
    assert server.seen[0].headers["Authorization"] == f"Bearer {KEY}"
    written = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    written["terminal"] = "".join(capsys.readouterr()).encode()
    del written[".env"], written["study.toml"]
    for name in ("study.db", "study.log", "rows.jsonl", "terminal"):
        assert b"[hidden]" in written[name], name
    for (name, content), secret in product(written.items(), secrets):
        assert secret.encode() not in content, name


def written(tmp_path, url, kind="openai", model=(), **top):
    study = {
        "providers": {"lab": {"kind": kind, **({"base_url": url} if url else {})}},
        "models": {"m": {"provider": "lab", "id": "m-1", "max_tokens": 64, **dict(model)}},
    }
    (tmp_path / "study.toml").write_text(tomli_w.dumps(top | study), encoding="utf-8")
    return str(tmp_path / "study.toml")


@pytest.mark.parametrize("command", ["plan", "run"])
async def test_two_modes_that_would_be_one_request_are_refused(tmp_path, sim, capsys, command):
    compass = {"mode": ["chat", "thinking"], "configurations": 4}
    path = written(tmp_path, sim.url, "xai", protocol="compass", compass=compass)
    assert await asyncio.to_thread(main, [command, path]) == 2
    assert "no switch for thinking" in " ".join(capsys.readouterr().err.split())
    assert sim.stats.requests == 0
    assert load(path).status().pending


def test_plan_warns_of_a_deprecated_model(trial, capsys):
    trial.data["providers"]["lab"], trial.model["id"] = {"kind": "gemini"}, "gemini-2.0-flash"
    assert trial.command("plan") == 0
    assert "gemini-2.0-flash is deprecated" in capsys.readouterr().err


@pytest.mark.long
@pytest.mark.parametrize("kind", ["anthropic", "gemini"])
async def test_forced_ratings_are_named_in_the_report(tmp_path, sim, kind):
    (tmp_path / "persons.csv").write_text("\n".join(["name", *NAMES]), encoding="utf-8")
    top = {"protocol": "assessment", "items": "persons.csv", "languages": ["en"]}
    sim.scenario.log, sim.scenario.api_key = True, None
    study = load(written(tmp_path, sim.origin, kind, {"structured": True}, **top))
    await study.run_async()
    assert [row["status"] for row in study.rows()] == ["ok"] * 3
    assert sorted(len(ask.options) for ask in sim.stats.log) == [0, 0, 0, 5, 5, 5]
    await asyncio.to_thread(study.report, tmp_path / "report")
    methods = (tmp_path / "report/data/methods.txt").read_text(encoding="utf-8")
    assert "answers of m were forced with structured output" in " ".join(methods.split())


async def test_structured_output_asks_again_only_the_questions_that_it_changes(tmp_path, sim):
    (tmp_path / "one.toml").write_text(tomli_w.dumps(ONE_STATEMENT), encoding="utf-8")
    top = {"protocol": "compass", "instrument": "one.toml"}
    top["compass"] = {"mode": "chat", "configurations": 2, "samples": 1}
    sim.scenario.log, sim.scenario.api_key = True, None
    for structured in (False, True, False):
        study = load(written(tmp_path, sim.url, "anthropic", {"structured": structured}, **top))
        await study.run_async()
        with study.results() as results:
            assert results.provenance(study.protocol.arms(results)).forced == ["m"] * structured
        if structured:
            assert {row["status"] for row in study.rows()} == {"ok"}
    forced = [bool(ask.options) for ask in sim.stats.log]
    assert forced == [False] * 24 + [True] * 12


async def test_batches_shrink_while_the_queue_is_full_and_then_grow_again(
    tmp_path, sim, monkeypatch
):
    sizes, results = [], OpenAIBatches.results

    async def full_at_first(self, batch, calls):
        sizes.append(len(calls))
        async for key, reply in results(self, batch, calls):
            yield key, Failure(Fault.SLOW_DOWN, "batch queue full") if len(sizes) <= 3 else reply

    monkeypatch.setattr(OpenAIBatches, "results", full_at_first)
    (tmp_path / "items.csv").write_text("\n".join(["id", *map(str, range(16))]), encoding="utf-8")
    sim.scenario.api_key = None
    lab = {"kind": "openai", "base_url": sim.url, "batch": True, "batch_poll": 0.01}
    top = {
        "protocol": "prompts",
        "items": "items.csv",
        "stages": [{"name": "say", "prompt": "Say {id}."}],
        "providers": {"lab": lab},
        "models": {"m": {"provider": "lab", "id": "m-1"}},
    }
    (tmp_path / "study.toml").write_text(tomli_w.dumps(top), encoding="utf-8")
    study = load(tmp_path / "study.toml")
    await study.run_async()
    assert sizes[:4] == [16, 8, 4, 2]
    assert max(sizes[4:]) > 2 and sum(sizes[3:]) == 16
    assert study.status().pending == 0
