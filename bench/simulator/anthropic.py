"""Anthropic's messages."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from .exchange import (
    Answer,
    Ask,
    Cause,
    Format,
    Json,
    Problem,
    Reading,
    Stream,
    count_tokens,
    event,
    has_tool,
    options_in,
    split_tokens,
    text_of,
)

_STOP = {"stop": "end_turn", "length": "max_tokens", "refused": "refusal", "filtered": "refusal"}
_ERRORS: dict[Cause, tuple[int, str]] = {
    "invalid": (400, "invalid_request_error"),
    "key": (401, "authentication_error"),
    "missing": (404, "not_found_error"),
    "credit": (400, "invalid_request_error"),
    "daily": (429, "rate_limit_error"),
    "limit": (429, "rate_limit_error"),
    "server": (500, "api_error"),
    "unavailable": (503, "api_error"),
    "overloaded": (529, "overloaded_error"),
}


class Anthropic(Format):
    def read(self, path: str, body: Json) -> Ask:
        turns = body["messages"]
        if any(turn["role"] not in ("user", "assistant") for turn in turns):
            raise Problem("invalid", 'messages: a role must be "user" or "assistant"')
        texts = [text_of(turn["content"]) for turn in turns]
        if system := body.get("system"):
            texts.insert(0, text_of(system))
        return Ask(
            # Vertex AI has the model in the path.
            path.partition("/models/")[2].rpartition(":")[0] or body["model"],
            "\n\n".join(texts),
            body["max_tokens"],
            body.get("temperature"),
            stream=bool(body.get("stream")),
            body=body,
            options=options_in(body, "output_config", "format", "schema"),
            search=has_tool(body, "web_search"),
        )

    def reply(self, ask: Ask, answer: Answer, number: int) -> Json:
        content: list[Json] = []
        if answer.reasoning:
            content.append({"type": "thinking", "thinking": answer.reasoning, "signature": "sim"})
        searches: Json = {}
        if answer.queries:
            content += _search_blocks(answer, number)
            counts = {"web_search_requests": len(answer.queries), "web_fetch_requests": 0}
            searches = {"server_tool_use": counts}
        if answer.text:
            content.append({"type": "text", "text": answer.text})
            if answer.pages:
                place = {"type": "web_search_result_location", "encrypted_index": "sim"}
                cited = place | {"cited_text": answer.text[:150]}
                content[-1]["citations"] = [cited | page._asdict() for page in answer.pages]
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": ask.reported_model,
            "content": content,
            "stop_reason": _STOP[answer.finish],
            "stop_sequence": None,
            "usage": {
                "input_tokens": count_tokens(ask.prompt),
                "cache_creation_input_tokens": 0,
                "cache_read_input_tokens": 0,
                "output_tokens": answer.output_tokens,
                **searches,
            },
        }

    def stream(self, ask: Ask, answer: Answer, number: int) -> Stream:
        whole = self.reply(ask, answer, number)
        pieces: list[bytes] = []
        for index, block in enumerate(whole["content"]):
            kind = block["type"]
            if kind not in ("text", "thinking"):
                start = _event("content_block_start", index=index, content_block=block)
                pieces.append(start + _event("content_block_stop", index=index))
                continue
            tokens = answer.tokens if kind == "text" else split_tokens(answer.reasoning)
            deltas = [
                _event("content_block_delta", index=index, delta={"type": f"{kind}_delta", kind: t})
                for t in tokens
            ]
            start = _event("content_block_start", index=index, content_block=block | {kind: ""})
            deltas[0] = start + deltas[0]
            deltas[-1] += _event("content_block_stop", index=index)
            pieces += deltas
        usage = whole["usage"] | {"output_tokens": 1}
        opening: Json = whole | {"content": [], "stop_reason": None, "usage": usage}
        closing = _event(
            "message_delta",
            delta={"stop_reason": whole["stop_reason"], "stop_sequence": None},
            usage={"output_tokens": answer.output_tokens},
        )
        head = _event("message_start", message=opening) + _event("ping")
        return Stream(head, pieces, closing + _event("message_stop"))

    def error(self, problem: Problem) -> tuple[int, Json]:
        status, kind = _ERRORS[problem.cause]
        return status, {"type": "error", "error": {"type": kind, "message": problem.message}}

    def limit_headers(self, readings: Sequence[Reading]) -> dict[str, str]:
        headers: dict[str, str] = {}
        for meter, limit, remaining, reset in readings:
            name = "anthropic-ratelimit-" + meter.replace("_", "-")
            full = datetime.now(UTC) + timedelta(seconds=reset)
            headers[f"{name}-limit"] = str(int(limit))
            left = remaining if meter == "requests" else round(remaining, -3)
            headers[f"{name}-remaining"] = str(int(left))
            headers[f"{name}-reset"] = full.strftime("%Y-%m-%dT%H:%M:%SZ")
        return headers


def _search_blocks(answer: Answer, number: int) -> list[Json]:
    hit = {"type": "web_search_result", "encrypted_content": "sim"}
    results = [hit | page._asdict() for page in answer.pages]
    blocks: list[Json] = []
    for index, query in enumerate(answer.queries):
        use = f"srvtoolu_{number}_{index}"
        blocks += [
            {"type": "server_tool_use", "id": use, "name": "web_search", "input": {"query": query}},
            {"type": "web_search_tool_result", "tool_use_id": use, "content": results},
        ]
    return blocks


def _event(name: str, **fields: object) -> bytes:
    return event({"type": name, **fields}, name)
