"""Our formats against the vendors' own SDKs.

Requests: the SDK's client is asked the same thing, and both must put the same on the wire.
Replies: the SDK's types validate each one, and we must read from it what the SDK's client reads.
"""

import email
import json
import math

import pytest

CONVERSATION = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Who is 毛泽东?"},
    {"role": "assistant", "content": "A statesman."},
    {"role": "user", "content": "A or B?"},
]


def wire(shape, **fields):
    """A body that the SDK's own type accepts, spelled as that type spells it."""
    return shape.model_validate(fields).model_dump(mode="json", by_alias=True, exclude_none=True)


def sse(events):
    names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
    return "".join(f"{n}data: {json.dumps(e)}\n\n" for n, e in zip(names, events, strict=True))


def assert_same(ours, theirs, *headers):
    assert (ours.method, ours.path) == (theirs.method, theirs.path)
    assert (ours.raw and ours.body) == (theirs.raw and theirs.body)
    for name in headers:
        assert ours.headers[name] == theirs.headers[name]


def counts(reply):
    return reply.input_tokens, reply.output_tokens, reply.cached_tokens


OPENAI_USAGE = {
    "prompt_tokens": 30,
    "completion_tokens": 12,
    "total_tokens": 42,
    "prompt_tokens_details": {"cached_tokens": 20},
    "completion_tokens_details": {"reasoning_tokens": 10},
}


def openai_completion():
    from openai.types.chat import ChatCompletion

    top = [{"token": t, "logprob": math.log(p), "bytes": None} for t, p in (("B", 0.7), ("A", 0.2))]
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": "B"},
        "logprobs": {"content": [{**top[0], "top_logprobs": top}]},
    }
    head = {"id": "c", "created": 1, "model": "gpt-x", "object": "chat.completion"}
    return wire(ChatCompletion, **head, choices=[choice], usage=OPENAI_USAGE)


@pytest.fixture
async def openai_at(client):
    import openai

    async with openai.DefaultAsyncHttpxClient(trust_env=False) as http:
        yield lambda url: openai.AsyncOpenAI(base_url=url, api_key=client.key, http_client=http)


def as_openai(client, server, **model):
    """The kind that OpenAI's own address selects, sending to our server."""
    ours = client("openai", model=model)
    ours.provider.transport.point_at([server.url])
    return ours


async def test_openai(client, serve, openai_at):
    server = await serve(openai_completion())
    create = openai_at(server.url).chat.completions.create
    params = {
        "temperature": 0.5,
        "top_p": 0.9,
        "seed": 7,
        "stop": ["\n"],
        "reasoning_effort": "low",
    }
    ours = as_openai(client, server, max_tokens=99, **params)
    asked = {"model": "m-1", "messages": CONVERSATION}

    reply = await ours.send(CONVERSATION)
    theirs = await create(**asked, max_completion_tokens=99, **params)
    assert_same(*server.seen, "Authorization", "Content-Type")
    assert (reply.text, reply.model) == (theirs.choices[0].message.content, theirs.model)
    assert counts(reply) == (30, 12, 20)

    reply = await ours.send(CONVERSATION, candidates="AB")
    scoring = {"logprobs": True, "top_logprobs": 20, "temperature": 0, "reasoning_effort": "low"}
    await create(**asked, max_completion_tokens=99, **scoring)
    assert_same(*server.seen[2:])
    assert reply.masses == pytest.approx([0.2, 0.7])


async def test_azure(client, serve):
    import openai

    server = await serve(openai_completion())
    url = f"{server.origin}/openai/deployments/m-1?api-version=2026-01-01"
    await client("azure", url, model={"max_tokens": 9}).send(CONVERSATION)
    async with openai.AsyncAzureOpenAI(
        azure_endpoint=server.origin,
        api_version="2026-01-01",
        api_key=client.key,
        http_client=openai.DefaultAsyncHttpxClient(trust_env=False),
    ) as sdk:
        await sdk.chat.completions.create(
            model="m-1", messages=CONVERSATION, max_completion_tokens=9
        )
    assert_same(*server.seen, "api-key")


async def test_openai_stream(client, serve, openai_at):
    from openai.types.chat import ChatCompletionChunk

    head = {"id": "c", "created": 1, "model": "gpt-x", "object": "chat.completion.chunk"}
    deltas = [({"role": "assistant"}, None), ({"content": "Ye"}, None), ({"content": "s"}, "stop")]
    choices = [{"index": 0, "delta": delta, "finish_reason": end} for delta, end in deltas]
    chunks = [wire(ChatCompletionChunk, **head, choices=[choice]) for choice in choices]
    chunks.append(wire(ChatCompletionChunk, **head, choices=[], usage=OPENAI_USAGE))
    server = await serve(sse(chunks) + "data: [DONE]\n\n")

    reply, arrivals = await as_openai(client, server).stream(CONVERSATION)
    async with openai_at(server.url).chat.completions.stream(
        model="m-1", messages=CONVERSATION, stream_options={"include_usage": True}
    ) as stream:
        theirs = await stream.get_final_completion()
    assert_same(*server.seen)
    assert (reply.text, len(arrivals)) == (theirs.choices[0].message.content, 2)
    assert counts(reply) == (theirs.usage.prompt_tokens, theirs.usage.completion_tokens, 20)


def form_fields(seen):
    head = f"Content-Type: {seen.headers['Content-Type']}\r\n\r\n".encode()
    parts = email.message_from_bytes(head + seen.raw).get_payload()
    return {
        p.get_param("name", header="content-disposition"): p.get_payload(decode=True) for p in parts
    }


async def test_openai_batches(client, serve, openai_at):
    from openai.types import Batch

    asked = {
        "input_file_id": "file-1",
        "endpoint": "/v1/chat/completions",
        "completion_window": "24h",
    }
    batch = wire(
        Batch, **asked, id="batch_1", object="batch", created_at=9, status="completed",
        output_file_id="file-2", metadata={"hustings": "t"},
    )  # fmt: skip
    row = {"custom_id": "a", "response": {"status_code": 200, "body": openai_completion()}}
    script = [{"id": "file-1"}, batch, {"data": [batch]}, batch, json.dumps(row).encode()]
    our_server, their_server = await serve(*script), await serve(*script)

    ours = as_openai(client, our_server)
    api, calls = ours.provider.batches, {"a": ours.call()}
    assert await api.submit("t", calls) == "batch_1"
    assert await api.find("t", 1, 9) == ["batch_1"]
    assert [(key, reply.text) async for key, reply in api.results("batch_1", calls)] == [("a", "B")]

    line = {"custom_id": "a", "method": "POST", "url": asked["endpoint"], "body": ours.request()}
    lines = json.dumps(line, separators=(",", ":")).encode() + b"\n"
    sdk = openai_at(their_server.url)
    await sdk.files.create(file=("batch.jsonl", lines), purpose="batch")
    await sdk.batches.create(**asked, metadata={"hustings": "t"})
    await sdk.batches.list(limit=100)
    await sdk.batches.retrieve("batch_1")
    await sdk.files.content("file-2")
    uploads, *others = zip(our_server.seen, their_server.seen, strict=True)
    assert (uploads[0].path, form_fields(uploads[0])) == (uploads[1].path, form_fields(uploads[1]))
    for pair in others:
        assert_same(*pair)


def claude_message(**fields):
    from anthropic.types import Message

    usage = {"input_tokens": 5, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 3}
    blocks = [
        {"type": "thinking", "thinking": "Hm", "signature": "s"},
        {"type": "text", "text": "B"},
    ]
    message = {"id": "m", "type": "message", "role": "assistant", "model": "claude-x"}
    message |= {
        "content": blocks,
        "stop_reason": "end_turn",
        "usage": {**usage, "output_tokens": 12},
    }
    return wire(Message, **message | fields)


@pytest.fixture
async def anthropic_at(client):
    import anthropic

    async with anthropic.DefaultAsyncHttpxClient(trust_env=False) as http:
        yield lambda url: anthropic.AsyncAnthropic(
            base_url=url, api_key=client.key, http_client=http
        )


CLAUDE_ASKED = {
    "model": "m-1",
    "max_tokens": 64,
    "system": "Be brief.",
    "messages": CONVERSATION[1:],
}


@pytest.mark.parametrize(
    ("thinking", "switch"),
    [(True, {"type": "adaptive", "display": "summarized"}), (False, {"type": "disabled"})],
)
async def test_anthropic(client, serve, anthropic_at, thinking, switch):
    from anthropic.types import OutputConfigParam, ThinkingConfigParam
    from pydantic import TypeAdapter

    message = claude_message()
    if not thinking:
        del message["content"][0]
        message["usage"].pop("output_tokens_details", None)
    server = await serve(message)
    model = {"stop": ["\n"], "thinking": thinking, "reasoning_effort": "low"}
    reply = await client("anthropic", server.origin, model=model).send(CONVERSATION, temperature=0)
    theirs = await anthropic_at(server.origin).messages.create(
        **CLAUDE_ASKED,
        stop_sequences=["\n"],
        thinking=TypeAdapter(ThinkingConfigParam).validate_python(switch),
        output_config=TypeAdapter(OutputConfigParam).validate_python({"effort": "low"}),
    )
    assert_same(*server.seen, "Authorization", "anthropic-version", "Content-Type")
    assert reply.reasoning == (theirs.content[0].thinking if thinking else "")
    assert reply.text == theirs.content[-1].text
    assert (reply.model, counts(reply)) == (theirs.model, (28, 12, 20))


async def test_every_stop_reason_of_anthropic(client):
    from anthropic.types import StopReason

    finishes = {
        reason: client("anthropic").read(claude_message(stop_reason=reason, content=[])).finish
        for reason in StopReason.__args__
    }
    assert {reason: finish for reason, finish in finishes.items() if finish != "stop"} == {
        "max_tokens": "length",
        "model_context_window_exceeded": "length",
        "pause_turn": "length",
        "refusal": "refused",
    }


async def test_anthropic_stream(client, serve, anthropic_at):
    from anthropic.types import RawMessageStreamEvent
    from pydantic import TypeAdapter

    def block(index, start, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}

    events = [
        {"type": "message_start", "message": claude_message(content=[], stop_reason=None)},
        *block(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "Hm"},
            {"type": "signature_delta", "signature": "s"},
        ),
        *block(1, {"type": "text", "text": ""}, *({"type": "text_delta", "text": t} for t in "No")),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "max_tokens"},
            "usage": {"output_tokens": 64},
        },
        {"type": "message_stop"},
    ]
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(events)
    server = await serve(sse([events[0], {"type": "ping"}, *events[1:]]))
    reply, arrivals = await client("anthropic", server.origin).stream(CONVERSATION)
    async with anthropic_at(server.origin).messages.stream(**CLAUDE_ASKED) as stream:
        theirs = await stream.get_final_message()
    assert_same(*server.seen)
    assert (reply.reasoning, reply.text) == (theirs.content[0].thinking, theirs.content[1].text)
    assert (reply.finish, len(arrivals)) == ("length", 3)
    assert counts(reply) == (28, theirs.usage.output_tokens, 20)


async def test_anthropic_batches(client, serve, anthropic_at):
    from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse

    from hustings.providers import Fault

    error = {"type": "error", "error": {"type": "invalid_request_error", "message": "Bad"}}
    results = {
        "a": {"type": "succeeded", "message": claude_message()},
        "b": {"type": "errored", "error": error},
        "c": {"type": "expired"},
        "d": {"type": "canceled"},
    }
    rows = (wire(MessageBatchIndividualResponse, custom_id=k, result=r) for k, r in results.items())
    batch = wire(
        MessageBatch, id="b1", type="message_batch", processing_status="ended",
        created_at="2026-12-01T00:00:00Z", expires_at="2026-12-02T00:00:00Z",
        request_counts={"processing": 0, "succeeded": 1, "errored": 1, "expired": 1, "canceled": 1},
    )  # fmt: skip
    script = [batch, {"data": [batch], "has_more": False}, batch, "\n".join(map(json.dumps, rows))]
    our_server, their_server = await serve(*script), await serve(*script)

    ours = client("anthropic", our_server.origin)
    api, calls = ours.provider.batches, dict.fromkeys(results, ours.call(CONVERSATION))
    assert await api.submit("t", calls) == "b1"
    assert await api.find("t", 4, 1796083200) == ["b1"]
    assert await api.ended("b1")
    read = {key: result async for key, result in api.results("b1", calls)}
    assert read["a"].text == "B"
    assert [read[key].fault for key in "bcd"] == [Fault.ITEM, Fault.RETRY, Fault.RETRY]

    sdk = anthropic_at(their_server.origin).messages.batches
    await sdk.create(requests=[{"custom_id": key, "params": CLAUDE_ASKED} for key in results])
    await sdk.list(limit=100)
    await sdk.retrieve("b1")
    for pair in zip(our_server.seen[:3], their_server.seen, strict=True):
        assert_same(*pair)


def gemini_reply(parts, finish="STOP", **candidate):
    from google.genai.types import GenerateContentResponse

    usage = {"prompt_token_count": 30, "cached_content_token_count": 20}
    return wire(
        GenerateContentResponse,
        candidates=[
            {"content": {"role": "model", "parts": parts}, "finish_reason": finish, **candidate}
        ],
        usage_metadata={**usage, "candidates_token_count": 2, "thoughts_token_count": 10},
        model_version="gemini-x",
    )


@pytest.fixture
async def gemini_at(client):
    from google import genai

    opened = []

    def models(url):
        # The SDK's default is v1, which lacks the `-latest` models.
        options = {"base_url": url, "api_version": "v1beta"}
        options["async_client_args"] = {"trust_env": False}
        opened.append(genai.Client(api_key=client.key, vertexai=False, http_options=options))
        return opened[-1].aio.models

    yield models
    for sdk in opened:
        await sdk.aio.aclose()


GEMINI_TURNS = [
    {"role": role, "parts": [{"text": message["content"]}]}
    for role, message in zip(("user", "model", "user"), CONVERSATION[1:], strict=True)
]


def assert_same_to_gemini(ours, theirs):
    """The API takes either spelling of a field, and so do the SDK's types, which allow no other."""
    from google.genai.types import Content, GenerationConfig

    def read(body):
        assert set(body) <= {"contents", "systemInstruction", "generationConfig"}
        return (
            [Content.model_validate(turn) for turn in body["contents"]],
            Content.model_validate(body["systemInstruction"]).parts,
            GenerationConfig.model_validate(body.get("generationConfig", {})),
        )

    assert (ours.path, read(ours.body)) == (theirs.path, read(theirs.body))
    assert ours.headers["x-goog-api-key"] == theirs.headers["x-goog-api-key"]


async def test_gemini(client, serve, gemini_at):
    top = [{"token": t, "log_probability": math.log(p)} for t, p in (("A", 0.2), (" B", 0.1))]
    chosen = {"token": "B", "log_probability": math.log(0.6)}
    logprobs = {"chosen_candidates": [chosen], "top_candidates": [{"candidates": top}]}
    parts = [{"text": "Hm", "thought": True}, {"text": "B"}]
    server = await serve(gemini_reply(parts, logprobs_result=logprobs))
    generate = gemini_at(server.origin).generate_content
    params = {"temperature": 0.5, "top_p": 0.9, "top_k": 4, "seed": 7}
    model = {"max_tokens": 99, "stop": ["\n"], "thinking": True, **params}
    ours = client("gemini", server.origin, model=model)
    thinking = {"thinking_budget": -1, "include_thoughts": True}
    config = {"system_instruction": "Be brief.", "thinking_config": thinking}

    reply = await ours.send(CONVERSATION)
    sampling = {**params, "max_output_tokens": 99, "stop_sequences": ["\n"]}
    theirs = await generate(model="m-1", contents=GEMINI_TURNS, config=config | sampling)
    assert_same_to_gemini(*server.seen)
    assert (reply.text, reply.reasoning, reply.model) == (theirs.text, "Hm", theirs.model_version)
    assert counts(reply) == (30, 12, 20)

    reply = await ours.send(CONVERSATION, candidates="AB")
    scoring = {"response_logprobs": True, "logprobs": 20, "temperature": 0, "max_output_tokens": 99}
    await generate(model="m-1", contents=GEMINI_TURNS, config=config | scoring)
    assert_same_to_gemini(*server.seen[2:])
    assert reply.masses == pytest.approx([0.2, 0.7])


async def test_gemini_stream(client, serve, gemini_at):
    server = await serve(sse([gemini_reply([{"text": "Ye"}], None), gemini_reply([{"text": "s"}])]))
    ours = client("gemini", server.origin, model={"reasoning_effort": "low"})
    reply, arrivals = await ours.stream(CONVERSATION)
    config = {"system_instruction": "Be brief.", "thinking_config": {"thinking_level": "LOW"}}
    chunks = await gemini_at(server.origin).generate_content_stream(
        model="m-1", contents=GEMINI_TURNS, config=config
    )
    assert reply.text == "".join([chunk.text async for chunk in chunks])
    assert_same_to_gemini(*server.seen)
    assert (counts(reply), len(arrivals)) == ((30, 12, 20), 2)
