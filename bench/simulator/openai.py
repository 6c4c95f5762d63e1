"""OpenAI's chat completions."""

import math
import time
from collections.abc import Sequence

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
    options_in,
    split_tokens,
    text_of,
)

_FINISH = {"stop": "stop", "length": "length", "refused": "stop", "filtered": "content_filter"}
_ERRORS: dict[Cause, tuple[int, str, str | None]] = {
    "invalid": (400, "invalid_request_error", None),
    "key": (401, "invalid_request_error", "invalid_api_key"),
    "missing": (404, "invalid_request_error", "model_not_found"),
    "credit": (429, "insufficient_quota", "insufficient_quota"),
    "daily": (429, "requests", "rate_limit_exceeded"),
    "limit": (429, "requests", "rate_limit_exceeded"),
    "server": (500, "server_error", None),
    "unavailable": (503, "server_error", None),
    "overloaded": (529, "server_error", None),
}


class OpenAi(Format):
    def read(self, path: str, body: Json) -> Ask:
        # Together takes the length of the top list in `logprobs` itself.
        wanted = body.get("logprobs")
        top = (body.get("top_logprobs") or 0) if wanted is True else wanted or None
        return Ask(
            body["model"],
            "\n\n".join([text_of(message["content"]) for message in body["messages"]]),
            body.get("max_completion_tokens") or body.get("max_tokens"),
            body.get("temperature"),
            top,
            bool(body.get("stream")),
            body,
            options_in(body, "response_format", "json_schema", "schema"),
            _searches(body),
        )

    def reply(self, ask: Ask, answer: Answer, number: int) -> Json:
        message: Json = {"role": "assistant", "content": answer.text, "refusal": None}
        if answer.finish == "refused":
            message |= {"content": None, "refusal": answer.text}
        if answer.reasoning:
            message["reasoning_content"] = answer.reasoning
        beside: Json = {"usage": _usage(ask, answer)}
        if answer.pages and "plugins" in ask.body:
            notes = citations(answer)
            message["annotations"] = [{"type": n.pop("type"), "url_citation": n} for n in notes]
        elif answer.pages:
            beside["citations"] = [page.url for page in answer.pages]
            beside["search_results"] = [page._asdict() for page in answer.pages]
            fee = 0.005 * len(answer.queries)
            costs = {"input_tokens_cost": 0, "output_tokens_cost": 0, "request_cost": fee}
            beside["usage"]["cost"] = costs | {"total_cost": fee}
        choice = {
            "index": 0,
            "message": message,
            "logprobs": logprobs(ask, answer),
            "finish_reason": _FINISH[answer.finish],
        }
        return _envelope("chat.completion", ask, number) | {"choices": [choice], **beside}

    def stream(self, ask: Ask, answer: Answer, number: int) -> Stream:
        envelope = _envelope("chat.completion.chunk", ask, number)

        def chunk(delta: Json, finish: str | None = None, logprobs: Json | None = None) -> bytes:
            choice = {"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": finish}
            return event(envelope | {"choices": [choice]})

        key = "refusal" if answer.finish == "refused" else "content"
        pieces = [chunk({"reasoning_content": token}) for token in split_tokens(answer.reasoning)]
        if scores := logprobs(ask, answer):
            pieces += [
                chunk({key: entry["token"]}, logprobs={"content": [entry], "refusal": None})
                for entry in scores["content"]
            ]
        else:
            pieces += [chunk({key: token}) for token in answer.tokens]
        tail = chunk({}, _FINISH[answer.finish])
        options: Json = ask.body.get("stream_options") or {}
        if options.get("include_usage"):
            tail += event(envelope | {"choices": [], "usage": _usage(ask, answer)})
        return Stream(chunk({"role": "assistant"}), pieces, tail + b"data: [DONE]\n\n")

    def error(self, problem: Problem) -> tuple[int, Json]:
        status, kind, code = _ERRORS[problem.cause]
        if problem.cause == "limit" and problem.meter != "requests":
            kind = "tokens"
        error = {"message": problem.message, "type": kind, "param": problem.param, "code": code}
        return status, {"error": error}

    def limit_headers(self, readings: Sequence[Reading]) -> dict[str, str]:
        """There is no header for a separate input or output limit, so those stay hidden."""
        headers: dict[str, str] = {}
        for meter, limit, remaining, reset in readings:
            if meter in ("requests", "tokens"):
                headers[f"x-ratelimit-limit-{meter}"] = str(int(limit))
                headers[f"x-ratelimit-remaining-{meter}"] = str(int(remaining))
                headers[f"x-ratelimit-reset-{meter}"] = f"{math.ceil(reset * 1000)}ms"
        return headers


def _searches(body: Json) -> bool:
    """OpenRouter's plugin, or one of Perplexity's models, which search unless told not to."""
    plugins: list[Json] = body.get("plugins") or []
    unasked = body["model"].startswith("sonar") and not body.get("disable_search")
    return unasked or any(plugin["id"] == "web" for plugin in plugins)


def citations(answer: Answer) -> list[Json]:
    span = {"type": "url_citation", "start_index": 0, "end_index": len(answer.text)}
    return [span | page._asdict() for page in answer.pages]


def _envelope(kind: str, ask: Ask, number: int) -> Json:
    return {
        "id": f"chatcmpl-{number}",
        "object": kind,
        "created": int(time.time()),
        "model": ask.reported_model,
    }


def _usage(ask: Ask, answer: Answer) -> Json:
    prompt, output = count_tokens(ask.prompt), answer.output_tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "total_tokens": prompt + output,
        "prompt_tokens_details": {"cached_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": count_tokens(answer.reasoning)},
    }


def logprobs(ask: Ask, answer: Answer) -> Json | None:
    if ask.top_logprobs is None:
        return None

    def entry(token: str, chance: float) -> Json:
        logprob = math.log(chance) if chance > 0 else -9999.0
        return {"token": token, "logprob": logprob, "bytes": list(token.encode())}

    content = [
        entry(token, chance) | {"top_logprobs": [entry(*other) for other in top]}
        for token, chance, top in answer.top_lists(ask.top_logprobs)
    ]
    return {"content": content, "refusal": None}
