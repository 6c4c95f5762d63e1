"""`hustings bench` against a server that shares no code with the simulator, and says the least."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from hustings.cli import main

WORDS = ["word "] * 12
STREAMS = {
    "openai": [*({"choices": [{"delta": {"content": word}}]} for word in WORDS), "[DONE]"],
    "anthropic": [
        *({"type": "content_block_delta", "delta": {"text": word}} for word in WORDS),
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
    ],
    "gemini": [
        *({"candidates": [{"content": {"parts": [{"text": word}]}}]} for word in WORDS),
        {"candidates": [{"finishReason": "STOP"}]},
    ],
}


@pytest.mark.parametrize("kind", STREAMS)
async def test_a_stream_of_nothing_but_text_is_measured(kind, tmp_path, capsys, monkeypatch):
    async def reply(request):
        await request.read()
        await asyncio.sleep(0.02)
        response = web.StreamResponse()
        await response.prepare(request)
        for event in STREAMS[kind]:
            data = event if isinstance(event, str) else json.dumps(event)
            await response.write(f"data: {data}\n\n".encode())
        return response

    app = web.Application()
    app.router.add_post("/{path:.*}", reply)
    monkeypatch.setenv("KEY", "dummy")
    study = tmp_path / "study.toml"
    (tmp_path / "persons.csv").write_text("name\nAda Lovelace\n", encoding="utf-8")
    async with TestServer(app) as server:
        study.write_text(
            'protocol = "assessment"\nitems = "persons.csv"\nlanguages = ["en"]\n'
            f'[providers.lab]\nkind = "{kind}"\nbase_url = "{server.make_url("/v1")}"\n'
            'api_key_env = "KEY"\n[models.alpha]\nprovider = "lab"\nid = "a"\nmax_tokens = 99\n',
            encoding="utf-8",
        )
        command = ["bench", str(study), "--concurrency", "2", "--seconds", "0.2", "--json"]
        assert await asyncio.to_thread(main, command) == 0
    [row] = json.loads(capsys.readouterr().out)
    assert (row["model"], row["concurrency"], row["error_rate"]) == ("alpha", 2, 0)
    assert row["output_tokens_per_s"] == pytest.approx(12 * row["requests_per_s"])
    assert 0.02 <= row["ttft_p50"] <= row["latency_p50"] <= row["latency_p99"]
    assert not row["simulated"]
