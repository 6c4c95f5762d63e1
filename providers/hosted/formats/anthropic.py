"""Anthropic's Messages API. It has no logprobs."""

from itertools import groupby

from ...calls import Call, Failure, Fault, Reply
from ...reading import Step
from ..kind import Body, Kind
from ..rules import NO_LOGPROBS
from .common import Usage, add_params, cache_mark, count, marked_messages, string, table


def path(call: Call, stream: bool) -> str:
    return "messages"


def request(kind: Kind, call: Call, stream: bool) -> Body:
    if call.candidates:
        raise Failure(Fault.MODEL, "no logprobs", f"Anthropic's API has none. {NO_LOGPROBS}")
    turns = [message for message in marked_messages(call) if message["role"] != "system"]
    body: Body = {"model": call.model.id, "max_tokens": call.model.max_tokens, "messages": turns}
    if system := "\n\n".join(m["content"] for m in call.messages if m["role"] == "system"):
        body["system"] = [cache_mark(system)] if call.model.cache else system
    if stream:
        body["stream"] = True
    return add_params(body, kind, call)


def constrain(schema: Body) -> Body:
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def reply(call: Call, body: Body) -> Reply:
    blocks = body["content"]
    detail = string(body["stop_reason"])
    if category := table(body.get("stop_details")).get("category"):
        detail = f"{detail}: {string(category)}"
    # Citations cut a sentence into blocks, and a search stands between two passages.
    runs = groupby(blocks, lambda block: block["type"] == "text")
    passages = ("".join(block["text"] for block in run) for is_text, run in runs if is_text)
    return Reply(
        ("\n\n" if call.params.get("search") else "").join(passages),
        "length" if detail == "pause_turn" else "stop",  # It broke off a long run of searches.
        detail,
        "".join(block["thinking"] for block in blocks if block["type"] == "thinking"),
        string(body.get("model")),
        *usage(body),
    )


def usage(body: Body) -> Usage:
    usage = table(body.get("usage"))
    fresh = count(usage.get("input_tokens"))
    cached = count(usage.get("cache_read_input_tokens")) or 0
    written = count(usage.get("cache_creation_input_tokens")) or 0
    prompt = None if fresh is None else fresh + cached + written
    return Usage(prompt, count(usage.get("output_tokens")), cached)


def steps(body: Body) -> list[Step]:
    return []


class _Assembler:
    def __init__(self) -> None:
        self._message: Body = {}
        self._usage: Body = {}
        self._parts: dict[str, list[str]] = {"thinking": [], "text": []}

    def add(self, event: Body) -> bool:
        match event.get("type"):
            case "message_start":
                self._message = event["message"]
                self._usage = table(self._message.get("usage"))
            case "message_delta":
                self._message |= event["delta"]
                self._usage |= {k: n for k, n in table(event.get("usage")).items() if n is not None}
            case "content_block_start" | "content_block_delta":
                piece = event.get("delta") or event["content_block"]
                for name, parts in self._parts.items():
                    if piece.get(name):
                        parts.append(piece[name])
                        return True
            case _:
                pass
        return False

    def body(self) -> Body | None:
        if not self._message.get("stop_reason"):
            return None
        content = [{"type": name, name: "".join(parts)} for name, parts in self._parts.items()]
        return {**self._message, "content": content, "usage": self._usage}


def assembler() -> _Assembler:
    return _Assembler()
