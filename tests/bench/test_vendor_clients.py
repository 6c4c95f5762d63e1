"""The simulator's replies, as the vendors' own clients read them and their own types validate them.

The OpenAI and Anthropic clients build replies without validation unless they are told to.
"""

import asyncio

import anthropic
import openai
import orjson
import pytest
from anthropic.types.shared import ErrorResponse
from google import genai
from google.genai import errors, types

from hustings.bench.simulator import Answer, Scenario, Simulator
from hustings.bench.simulator.respondents import answer

HELLO = [{"role": "user", "content": "Hello"}]
STRICT = {"api_key": "right", "max_retries": 0, "_strict_response_validation": True}


@pytest.fixture
async def sim():
    def respond(ask):
        return Answer("yes", {"yes": 0.75, "no": 0.25}) if ask.prompt == "Pick" else None

    scenario = Scenario(description_size=60, api_key="right", refuse_on=["No"], filter_on=["Bad"])
    async with Simulator(scenario, respond=respond) as simulator:
        yield simulator


@pytest.fixture
async def gpt(sim):
    async with openai.AsyncOpenAI(base_url=sim.url, **STRICT) as client:
        yield client


@pytest.fixture
async def claude(sim):
    async with anthropic.AsyncAnthropic(base_url=sim.origin, **STRICT) as client:
        yield client


@pytest.fixture
async def gemini(sim):
    options = types.HttpOptions(base_url=sim.origin, retry_options={"attempts": 1})
    client = genai.Client(api_key="right", vertexai=False, http_options=options)
    async with client.aio as aio:
        yield aio.models


def user(text):
    return [{"role": "user", "content": text}]


async def test_openai_replies(sim, gpt):
    create = gpt.chat.completions.create
    reply = await create(model="m", messages=HELLO)
    assert reply.model == "simulated/m"
    assert reply.choices[0].message.content == answer(sim.scenario, "m", "Hello").text
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (2, 15)

    cut = await create(model="m", messages=HELLO, max_completion_tokens=2)
    assert (cut.choices[0].finish_reason, cut.choices[0].message.content) == ("length", "Simulate")
    assert (await create(model="m", messages=user("No"))).choices[0].message.refusal
    filtered = await create(model="m", messages=user("Bad"))
    assert filtered.choices[0].finish_reason == "content_filter"

    scored = await create(model="m", messages=user("Pick"), logprobs=True, top_logprobs=5)
    top = scored.choices[0].logprobs.content[0].top_logprobs
    assert [(entry.token, round(entry.logprob, 3)) for entry in top] == [
        ("yes", -0.288),
        ("no", -1.386),
    ]


async def test_openai_stream_adds_up_to_the_plain_reply(sim, gpt):
    options = {"include_usage": True}
    async with gpt.chat.completions.stream(model="m", messages=HELLO, stream_options=options) as s:
        deltas = [event async for event in s if event.type == "content.delta"]
        final = await s.get_final_completion()
    assert final.choices[0].message.content == answer(sim.scenario, "m", "Hello").text
    assert final.usage.completion_tokens == len(deltas) == 15


async def test_anthropic_replies(sim, claude):
    sim.scenario.reasoning_tokens = 5
    ask = {"model": "m", "messages": HELLO, "max_tokens": 100, "system": "Be brief"}
    reply = await claude.messages.create(**ask)
    assert [block.type for block in reply.content] == ["thinking", "text"]
    assert reply.content[1].text == answer(sim.scenario, "m", "Be brief\n\nHello").text
    assert (reply.model, reply.stop_reason) == ("simulated/m", "end_turn")

    async with claude.messages.stream(**ask) as stream:
        final = await stream.get_final_message()
    assert final.content[0].thinking == reply.content[0].thinking
    assert final.content[1].text == reply.content[1].text
    assert final.usage.output_tokens == reply.usage.output_tokens == 20

    spent = await claude.messages.create(**ask | {"max_tokens": 3})
    assert (spent.stop_reason, [b.type for b in spent.content]) == ("max_tokens", ["thinking"])
    assert (await claude.messages.create(**ask | {"system": "No"})).stop_reason == "refusal"


async def test_gemini_replies(sim, gemini):
    sim.scenario.reasoning_tokens = 5
    reply = await gemini.generate_content(model="m", contents="Hello")
    assert reply.text == answer(sim.scenario, "m", "Hello").text
    assert reply.model_version == "simulated/m"
    usage = reply.usage_metadata
    assert (usage.candidates_token_count, usage.thoughts_token_count) == (15, 5)

    chunks = [c async for c in await gemini.generate_content_stream(model="m", contents="Hello")]
    assert "".join(chunk.text or "" for chunk in chunks) == reply.text
    assert chunks[-1].usage_metadata == usage
    assert chunks[-1].candidates[0].finish_reason is types.FinishReason.STOP

    blocked = await gemini.generate_content(model="m", contents="Bad")
    assert blocked.candidates is None
    assert blocked.prompt_feedback.block_reason is types.BlockedReason.PROHIBITED_CONTENT

    config = types.GenerateContentConfig(response_logprobs=True, logprobs=2)
    scored = await gemini.generate_content(model="m", contents="Pick", config=config)
    top = scored.candidates[0].logprobs_result.top_candidates[0].candidates
    assert [entry.token for entry in top] == ["yes", "no"]


@pytest.mark.parametrize(
    ("change", "from_openai", "from_anthropic", "from_gemini"),
    [
        ({"api_key": "other"}, "AuthenticationError", "AuthenticationError", 400),
        ({"models": []}, "NotFoundError", "NotFoundError", 404),
        ({"out_of_credit": True}, "RateLimitError", "BadRequestError", 402),
        ({"daily_quota": 0}, "RateLimitError", "RateLimitError", 429),
        ({"reject_on": ["Hello"]}, "BadRequestError", "BadRequestError", 400),
        ({"outage": "529"}, "InternalServerError", "OverloadedError", 503),
    ],
)
async def test_errors(sim, gpt, claude, gemini, change, from_openai, from_anthropic, from_gemini):
    for name, value in change.items():
        setattr(sim.scenario, name, value)
    with pytest.raises(getattr(openai, from_openai)) as raised:
        await gpt.chat.completions.create(model="m", messages=HELLO)
    openai.types.ErrorObject.model_validate(raised.value.body)
    with pytest.raises(getattr(anthropic, from_anthropic)) as raised:
        await claude.messages.create(model="m", messages=HELLO, max_tokens=9)
    ErrorResponse.model_validate(raised.value.body)
    with pytest.raises(errors.APIError) as raised:
        await gemini.generate_content(model="m", contents="Hello")
    assert raised.value.code == from_gemini
    assert sim.stats.answers == 0


async def test_the_openai_client_waits_as_told(sim, gpt):
    sim.scenario.rpm, sim.scenario.burst, sim.scenario.retry_after = 600, 0.1, 0.11
    patient = gpt.with_options(max_retries=1).chat.completions.with_raw_response
    for _ in range(3):
        raw = await patient.create(model="m", messages=HELLO)
    assert raw.headers["x-ratelimit-limit-requests"] == "600"
    assert sim.stats.answers == 3


def mixed(sim):
    sim.scenario.batch_delay, sim.scenario.batch_page = 60, 2
    sim.scenario.batch_errors = sim.scenario.batch_expiries = 0.25
    return {
        f"id-{n}": {"model": "m", "messages": user(f"Q{n}"), "max_tokens": 99} for n in range(30)
    }


async def test_openai_batches(sim, gpt):
    rows = mixed(sim)
    url = "/v1/chat/completions"
    lines = [{"custom_id": k, "method": "POST", "url": url, "body": v} for k, v in rows.items()]
    content = b"\n".join(map(orjson.dumps, lines)) + b" " * 2**21
    file = await gpt.files.create(file=("rows.jsonl", content), purpose="batch")
    for token in "abc":
        batch = await gpt.batches.create(
            input_file_id=file.id, endpoint=url, completion_window="24h", metadata={"t": token}
        )
    assert (batch.status, batch.output_file_id) == ("in_progress", None)
    assert [listed.metadata["t"] async for listed in gpt.batches.list()] == ["c", "b", "a"]
    assert sim.stats.repeats > 0

    sim.scenario.batch_delay = 0
    batch = await gpt.batches.retrieve(batch.id)
    good, bad = [
        [orjson.loads(line) for line in (await gpt.files.content(name)).content.splitlines()]
        for name in (batch.output_file_id, batch.error_file_id)
    ]
    assert (batch.request_counts.completed, batch.request_counts.failed) == (len(good), len(bad))
    assert sorted(line["custom_id"] for line in good + bad) == sorted(rows)
    assert {line["error"] and line["error"]["code"] for line in bad} == {None, "batch_expired"}
    for line in good:
        reply = openai.types.chat.ChatCompletion.model_validate(line["response"]["body"])
        prompt = rows[line["custom_id"]]["messages"][0]["content"]
        assert reply.choices[0].message.content == answer(sim.scenario, "m", prompt).text
    assert (await gpt.files.delete(file.id)).deleted


async def test_anthropic_batches(sim, claude):
    rows = mixed(sim)
    batches = claude.messages.batches
    requests = [{"custom_id": name, "params": row} for name, row in rows.items()]
    made = [await batches.create(requests=requests) for _ in range(3)]
    assert (made[0].processing_status, made[0].request_counts.processing) == ("in_progress", 30)
    assert [listed.id async for listed in batches.list()] == [one.id for one in reversed(made)]

    sim.scenario.batch_delay = 0
    results = {line.custom_id: line.result async for line in await batches.results(made[0].id)}
    assert sorted(results) == sorted(rows) != list(results)
    counts = (await batches.retrieve(made[0].id)).request_counts
    for kind in "succeeded", "errored", "expired":
        assert getattr(counts, kind) == sum(result.type == kind for result in results.values()) > 0
    with pytest.raises(anthropic.BadRequestError, match="unique"):
        await batches.create(requests=requests[:1] * 2)


async def test_a_batch_exists_while_the_reply_to_its_create_is_stalled(sim, claude):
    sim.scenario.batch_stall = 60
    batches = claude.messages.batches
    row = {"custom_id": "a", "params": {"model": "m", "messages": HELLO, "max_tokens": 9}}
    create = asyncio.create_task(batches.create(requests=[row]))
    async with asyncio.timeout(30):
        while not (await batches.list()).data:
            await asyncio.sleep(0.01)
    assert not create.done()
    create.cancel()
