"""Gemini's generateContent."""

import math
from collections.abc import Sequence
from urllib.parse import urlsplit
from zlib import crc32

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

_FINISH = {"stop": "STOP", "length": "MAX_TOKENS", "refused": "SAFETY"}
_ERRORS: dict[Cause, tuple[int, str]] = {
    "invalid": (400, "INVALID_ARGUMENT"),
    "key": (400, "INVALID_ARGUMENT"),
    "missing": (404, "NOT_FOUND"),
    "credit": (402, "RESOURCE_EXHAUSTED"),
    "daily": (429, "RESOURCE_EXHAUSTED"),
    "limit": (429, "RESOURCE_EXHAUSTED"),
    "server": (500, "INTERNAL"),
    "unavailable": (503, "UNAVAILABLE"),
    "overloaded": (503, "UNAVAILABLE"),
}
_RPC = "type.googleapis.com/google.rpc."


class Gemini(Format):
    def read(self, path: str, body: Json) -> Ask:
        model, _, method = path.partition("/models/")[2].rpartition(":")
        turns = body["contents"]
        if any(turn.get("role", "user") not in ("user", "model") for turn in turns):
            raise Problem("invalid", "Please use a valid role: user, model.")
        if system := body.get("systemInstruction"):
            turns = [system, *turns]
        config: Json = body.get("generationConfig") or {}
        return Ask(
            model,
            "\n\n".join([text_of(turn["parts"]) for turn in turns]),
            config.get("maxOutputTokens"),
            config.get("temperature"),
            config.get("logprobs", 0) if config.get("responseLogprobs") else None,
            method == "streamGenerateContent",
            body,
            options_in(config, "responseJsonSchema"),
            has_tool(body, "google"),
        )

    def reply(self, ask: Ask, answer: Answer, number: int) -> Json:
        prompt = count_tokens(ask.prompt)
        usage = {"promptTokenCount": prompt, "totalTokenCount": prompt + answer.output_tokens}
        whole = _envelope(ask, number) | {"usageMetadata": usage}
        if answer.finish == "filtered":
            return whole | {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        parts: list[Json] = []
        if answer.reasoning:
            parts.append({"text": answer.reasoning, "thought": True})
            usage["thoughtsTokenCount"] = count_tokens(answer.reasoning)
        if answer.text:
            parts.append({"text": answer.text})
            usage["candidatesTokenCount"] = answer.text_tokens
        candidate = _candidate(parts) | {"finishReason": _FINISH[answer.finish]}
        if ask.top_logprobs is not None:
            lists = list(answer.top_lists(ask.top_logprobs))
            candidate["logprobsResult"] = {
                "chosenCandidates": [_entry(token, chance) for token, chance, _ in lists],
                "topCandidates": [
                    {"candidates": [_entry(*other) for other in top]} for _, _, top in lists
                ],
            }
        if answer.queries:
            candidate["groundingMetadata"] = _grounding(answer)
        return whole | {"candidates": [candidate]}

    def stream(self, ask: Ask, answer: Answer, number: int) -> Stream:
        parts: list[Json] = [{"text": t, "thought": True} for t in split_tokens(answer.reasoning)]
        parts += [{"text": token} for token in answer.tokens]
        envelope = _envelope(ask, number)
        pieces = [event(envelope | {"candidates": [_candidate([part])]}) for part in parts[:-1]]
        # The last token travels with the finish reason and the usage.
        last = self.reply(ask, answer, number)
        for candidate in last.get("candidates", ()):
            candidate |= _candidate(parts[-1:])
        return Stream(b"", [*pieces, event(last)], b"")

    def error(self, problem: Problem) -> tuple[int, Json]:
        status, name = _ERRORS[problem.cause]
        details: list[Json] = []
        if problem.cause == "key":
            details.append({"@type": _RPC + "ErrorInfo", "reason": "API_KEY_INVALID"})
        if status == 429:
            what = "Requests" if problem.meter == "requests" else "ContentInputTokens"
            period = "Day" if problem.cause == "daily" else "Minute"
            quota = {"quotaId": f"Generate{what}Per{period}PerProjectPerModel"}
            details.append({"@type": _RPC + "QuotaFailure", "violations": [quota]})
        if problem.wait is not None:
            details.append({"@type": _RPC + "RetryInfo", "retryDelay": f"{problem.wait:g}s"})
        error = {"code": status, "message": problem.message, "status": name, "details": details}
        return status, {"error": error}

    def limit_headers(self, readings: Sequence[Reading]) -> dict[str, str]:
        return {}


def _envelope(ask: Ask, number: int) -> Json:
    return {"modelVersion": ask.reported_model, "responseId": f"response-{number}"}


def _candidate(parts: list[Json]) -> Json:
    content: Json = {"role": "model", "parts": parts} if parts else {"role": "model"}
    return {"index": 0, "content": content}


def _grounding(answer: Answer) -> Json:
    """Each link is a redirect, and its title the page's domain."""
    redirect = "https://vertexaisearch.cloud.google.com/grounding-api-redirect/simulated-"
    chunks = [
        {"web": {"uri": f"{redirect}{crc32(url.encode())}", "title": urlsplit(url).hostname}}
        for url, _ in answer.pages
    ]
    support = {"segment": {"text": answer.text}, "groundingChunkIndices": [*range(len(chunks))]}
    return {
        "webSearchQueries": list(answer.queries),
        "groundingChunks": chunks,
        "groundingSupports": [support],
    }


def _entry(token: str, chance: float) -> Json:
    return {"token": token, "logProbability": math.log(chance) if chance > 0 else -9999.0}
