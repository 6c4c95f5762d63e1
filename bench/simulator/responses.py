"""OpenAI's Responses API. Its errors and limits are those of chat completions."""

import time

from .exchange import (
    Answer,
    Ask,
    Json,
    Stream,
    count_tokens,
    event,
    has_tool,
    options_in,
    text_of,
)
from .openai import OpenAi, citations, logprobs

_INCOMPLETE = {"length": "max_output_tokens", "filtered": "content_filter"}


class Responses(OpenAi):
    def read(self, path: str, body: Json) -> Ask:
        given = body["input"]
        texts = [given] if isinstance(given, str) else [text_of(m["content"]) for m in given]
        scored = "message.output_text.logprobs" in body.get("include", ())
        return Ask(
            body["model"],
            "\n\n".join(filter(None, [body.get("instructions"), *texts])),
            body.get("max_output_tokens"),
            body.get("temperature"),
            body.get("top_logprobs", 0) if scored else None,
            bool(body.get("stream")),
            body,
            options_in(body, "text", "format", "schema"),
            has_tool(body, "web_search"),
        )

    def reply(self, ask: Ask, answer: Answer, number: int) -> Json:
        reason = _INCOMPLETE.get(answer.finish)
        status = "incomplete" if reason else "completed"
        part: Json = {"type": "output_text", "text": answer.text, "annotations": citations(answer)}
        if answer.finish == "refused":
            part = {"type": "refusal", "refusal": answer.text}
        elif scores := logprobs(ask, answer):
            part["logprobs"] = scores["content"]
        message = {"type": "message", "role": "assistant", "status": status, "content": [part]}
        output: list[Json] = [
            {
                "id": f"ws_{number}_{index}",
                "type": "web_search_call",
                "status": "completed",
                "action": {"type": "search", "queries": [query]},
            }
            for index, query in enumerate(answer.queries)
        ]
        output.append({"id": f"msg_{number}", **message})
        if answer.reasoning:
            summary = [{"type": "summary_text", "text": answer.reasoning}]
            output.insert(0, {"id": f"rs_{number}", "type": "reasoning", "summary": summary})
        prompt = count_tokens(ask.prompt)
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": int(time.time()),
            "model": ask.reported_model,
            "status": status,
            "error": None,
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": prompt,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": answer.output_tokens,
                "output_tokens_details": {"reasoning_tokens": count_tokens(answer.reasoning)},
                "total_tokens": prompt + answer.output_tokens,
            },
        }

    def stream(self, ask: Ask, answer: Answer, number: int) -> Stream:
        def numbered(index: int, name: str, **fields: object) -> bytes:
            name = f"response.{name}"
            return event({"type": name, "sequence_number": index, **fields}, name)

        whole = self.reply(ask, answer, number)
        begun: Json = whole | {"status": "in_progress", "output": [], "usage": None}
        place: Json = {"item_id": f"msg_{number}", "output_index": 0, "content_index": 0}
        pieces = [
            numbered(index, "output_text.delta", delta=token, logprobs=[], **place)
            for index, token in enumerate(answer.tokens, 1)
        ]
        tail = numbered(len(pieces) + 1, whole["status"], response=whole)
        return Stream(numbered(0, "created", response=begun), pieces, tail)
