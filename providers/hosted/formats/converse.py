"""Amazon Bedrock's Converse API. It has no logprobs, and we do not read its binary streams."""

from urllib.parse import quote

import orjson

from ...calls import Call, Failure, Fault, Reply
from ...reading import Step
from ..kind import Body, Kind
from ..payloads import unreadable
from ..rules import NO_LOGPROBS
from .common import Assembler, Usage, add_params, cached_turns, count, string, table

_CACHE_POINT = {"cachePoint": {"type": "default"}}


def path(call: Call, stream: bool) -> str:
    return f"model/{quote(call.model.id, safe='')}/converse"


def request(kind: Kind, call: Call, stream: bool) -> Body:
    if call.candidates:
        raise Failure(Fault.MODEL, "no logprobs", f"Bedrock's Converse has none. {NO_LOGPROBS}")
    body: Body = {"messages": []}
    for message, cached in cached_turns(call):
        content: list[Body] = [{"text": message["content"]}, *[_CACHE_POINT] * cached]
        if message["role"] == "system":
            body.setdefault("system", []).extend(content)
        else:
            body["messages"].append({"role": message["role"], "content": content})
    return add_params(body, kind, call)


def constrain(schema: Body) -> Body:
    structure = {"jsonSchema": {"name": "answer", "schema": orjson.dumps(schema).decode()}}
    return {"outputConfig": {"textFormat": {"type": "json_schema", "structure": structure}}}


def reply(call: Call, body: Body) -> Reply:
    detail = string(body["stopReason"])
    if detail.startswith("malformed_"):
        raise unreadable(f"generation ended: {detail}")
    blocks: list[Body] = body["output"]["message"]["content"]
    thoughts = (table(table(b.get("reasoningContent")).get("reasoningText")) for b in blocks)
    return Reply(
        "".join(block.get("text", "") for block in blocks),
        "stop",
        detail,
        "".join(thought.get("text", "") for thought in thoughts),
        # Converse has no field of its own for the model that answered.
        string(table(body.get("additionalModelResponseFields")).get("model")),
        *usage(body),
    )


def usage(body: Body) -> Usage:
    usage = table(body.get("usage"))
    fresh = count(usage.get("inputTokens"))
    cached = count(usage.get("cacheReadInputTokens")) or 0
    written = count(usage.get("cacheWriteInputTokens")) or 0
    prompt = None if fresh is None else fresh + cached + written
    return Usage(prompt, count(usage.get("outputTokens")), cached)


def steps(body: Body) -> list[Step]:
    return []


def assembler() -> Assembler:
    raise unreadable("malformed reply", "Converse answers in JSON, and this reply is not.")
