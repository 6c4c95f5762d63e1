"""Gemini's generateContent. Almost every field of a reply may be missing."""

from functools import cache
from typing import Any
from urllib.parse import quote

from ...calls import Call, Failure, Fault, Finish, Reply
from ...reading import Step, probability
from ...settings import merge
from ..kind import Body, Kind
from ..payloads import unreadable
from .common import Usage, add_params, count, string, table, top_logprobs

_ROLES = {"user": "user", "assistant": "model"}


def path(call: Call, stream: bool) -> str:
    return _resource(call.model.id) + (
        ":streamGenerateContent?alt=sse" if stream else ":generateContent"
    )


@cache
def _resource(model: str) -> str:
    group = "tunedModels/" if model.startswith("tunedModels/") else "models/"
    return group + quote(model.removeprefix(group), safe="")


def request(kind: Kind, call: Call, stream: bool) -> Body:
    body: Body = {
        "contents": [
            {"role": _ROLES[message["role"]], "parts": [{"text": message["content"]}]}
            for message in call.messages
            if message["role"] != "system"
        ]
    }
    if system := [{"text": m["content"]} for m in call.messages if m["role"] == "system"]:
        body["systemInstruction"] = {"parts": system}
    if call.candidates:
        config = {"responseLogprobs": True, "logprobs": top_logprobs(kind, call)}
        merge(body, {"generationConfig": config})
    return add_params(body, kind, call)


def constrain(schema: Body) -> Body:
    config = {"responseMimeType": "application/json", "responseJsonSchema": schema}
    return {"generationConfig": config}


def reply(call: Call, body: Body) -> Reply:
    candidate: Body = {}
    finish: Finish = "stop"
    if body.get("candidates"):
        candidate = body["candidates"][0]
        detail = string(candidate.get("finishReason"))
        if detail == "PUP_LIMITED_DISABLED":
            raise Failure(Fault.ACCOUNT, "account restricted", "See the provider's console.")
        # OTHER ends a reply that the model did not finish. One without text is retried as empty.
        if detail.startswith("MALFORMED_") or (detail == "OTHER" and _parts(candidate)):
            raise unreadable(f"generation ended: {detail}")
        if not detail and not _parts(candidate):
            raise unreadable("no choices in reply")
    elif detail := string(table(body.get("promptFeedback")).get("blockReason")):
        finish = "refused"
    else:
        raise unreadable("no choices in reply")

    parts = _parts(candidate)
    result = Reply(
        "".join(part.get("text", "") for part in parts if not part.get("thought")),
        finish,
        detail,
        "".join(part.get("text", "") for part in parts if part.get("thought")),
        string(body.get("modelVersion")),
        *usage(body),
    )
    # A count of zero is left out, so a missing one is unknown only if there is text.
    if result.text and not result.output_tokens:
        result.output_tokens = None
    return result


def usage(body: Body) -> Usage:
    usage = table(body.get("usageMetadata"))
    if not usage:
        return Usage()
    output = (count(usage.get(key)) or 0 for key in ("candidatesTokenCount", "thoughtsTokenCount"))
    cached = count(usage.get("cachedContentTokenCount")) or 0
    prompt = count(usage.get("promptTokenCount"))
    return Usage(prompt, sum(output), min(cached, prompt or 0))


def _parts(candidate: Body) -> list[Body]:
    return table(candidate.get("content")).get("parts") or []


def steps(body: Body) -> list[Step]:
    logprobs = table((body.get("candidates") or [Body()])[0].get("logprobsResult"))
    pairs = zip(
        logprobs.get("chosenCandidates", ()), logprobs.get("topCandidates", ()), strict=False
    )
    return [
        Step(*_token(chosen), [*map(_token, top.get("candidates", ()))]) for chosen, top in pairs
    ]


def _token(entry: Body) -> tuple[bytes, float | None]:
    # Protocol Buffers' JSON leaves a zero out.
    return string(entry.get("token")).encode(), probability(entry.get("logProbability", 0.0))


class _Assembler:
    def __init__(self) -> None:
        self._body: Body = {}
        self._finish = ""
        self._parts: list[Body] = []
        self._logprobs: dict[str, list[Any]] = {"chosenCandidates": [], "topCandidates": []}

    def add(self, event: Body) -> bool:
        self._body |= event
        if not event.get("candidates"):
            return False
        candidate = event["candidates"][0]
        self._finish = candidate.get("finishReason") or self._finish
        for key, entries in self._logprobs.items():
            entries += table(candidate.get("logprobsResult")).get(key, ())
        self._parts += _parts(candidate)
        return any(part.get("text") for part in _parts(candidate))

    def body(self) -> Body | None:
        if not self._finish:
            return None if self._body.get("candidates") else self._body
        candidate = {
            "finishReason": self._finish,
            "content": {"parts": self._parts},
            "logprobsResult": self._logprobs,
        }
        return {**self._body, "candidates": [candidate]}


def assembler() -> _Assembler:
    return _Assembler()
