"""OpenAI's chat completions, with the variations of the servers that imitate them."""

from typing import Any, cast

from ...calls import Call, Failure, Fault, Reply
from ...reading import Step, ending, probability
from ..kind import Body, Kind
from ..payloads import unreadable
from .common import DONE, Usage, add_params, count, marked_messages, string, table, top_logprobs

_CUT_OFF = frozenset(
    (
        *("error", "network_error", "insufficient_system_resource", "engine_overloaded"),
        *("abort", "aborted", "cancelled", "canceled", "timeout", "time_limit", "incomplete"),
    )
)
"""Words for a reply that the server broke off."""
_FLAGS = ("input_sensitive", "output_sensitive")
"""How MiniMax says that its filter stepped in."""
_OF_THE_WHOLE = ("model", "usage", "service_tier", "provider", "system_fingerprint", *_FLAGS)
_THOUGHTS = ("thinking", "reasoning", "reasoning_text", "redacted_thinking", "summary")


def path(call: Call, stream: bool) -> str:
    return "chat/completions"


def request(kind: Kind, call: Call, stream: bool) -> Body:
    body = add_params({"model": call.model.id, "messages": marked_messages(call)}, kind, call)
    if call.candidates:
        top = top_logprobs(kind, call)
        body |= (
            {"logprobs": top} if kind.integer_logprobs else {"logprobs": True, "top_logprobs": top}
        )
    if stream:
        body |= {"stream": True, **kind.stream_body}
    return body


def constrain(schema: Body) -> Body:
    form = {"name": "answer", "strict": True, "schema": schema}
    return {"response_format": {"type": "json_schema", "json_schema": form}}


def reply(call: Call, body: Body) -> Reply:
    for flag in _FLAGS:
        if body.get(flag) is True:
            return Reply("", "refused", flag, "", string(body.get("model")), *usage(body))
    if not body.get("choices"):
        raise unreadable("no choices in reply")
    choice = body["choices"][0]
    detail = string(choice.get("finish_reason"))
    finish = ending(detail)
    # A router whose upstream fails in mid-reply says so beside the text, whatever the word.
    if detail in _CUT_OFF or (choice.get("error") and finish != "refused"):
        said = string(table(choice.get("error")).get("message"))
        cause = f"generation ended: {detail if detail in _CUT_OFF else 'error'}"
        raise Failure(Fault.RETRY, cause, said, maybe_billed=True)
    message: Body = choice["message"] if finish == "stop" else choice.get("message") or {}
    text, reasoning = _content(message)
    if refusal := message.get("refusal"):
        text, detail = text or string(refusal), detail if finish == "refused" else "refusal"
        finish = "refused"
    elif choice.get("flag") in (3, 4):  # Qianfan's grades for a reply that must not be shown.
        finish, detail = "refused", f"flag {choice['flag']}"

    return Reply(text, finish, detail, reasoning, string(body.get("model")), *usage(body))


def _content(message: Body) -> tuple[str, str]:
    """The text and the reasoning of a message or a delta."""
    content = message.get("content")
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    if not isinstance(reasoning, str):
        reasoning = ""
    if not isinstance(content, list):
        return string(content), reasoning
    text = ""
    for part in cast("list[Body]", content):
        if part.get("type") in _THOUGHTS or part.get("thinking") or part.get("thought") is True:
            reasoning += _words(next(filter(None, map(part.get, (*_THOUGHTS, "text"))), ""))
        else:
            text += string(part.get("text"))
    return text, reasoning


def _words(thought: object) -> str:
    """A thought is a string, or a list of parts."""
    if not isinstance(thought, list):
        return string(thought)
    parts = cast("list[Body | str]", thought)
    return "".join(p if isinstance(p, str) else string(p.get("text")) for p in parts)


def usage(body: Body) -> Usage:
    usage = table(body.get("usage"))
    prompt = count(usage.get("prompt_tokens"))
    output = count(usage.get("completion_tokens"))
    if prompt is None and output is None:  # Some servers use the names of the Responses API.
        prompt, output = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
    total = count(usage.get("total_tokens"))
    # Some servers leave reasoning out of `completion_tokens`. The total holds it exactly once.
    if prompt is not None and total is not None and total - prompt > (output or 0):
        output = total - prompt
    elif output is not None and (details := usage.get("completion_tokens_details")):
        thought = count(table(details).get("reasoning_tokens")) or 0
        output += thought if thought > output else 0
    cached = table(usage.get("prompt_tokens_details")).get("cached_tokens")
    cached = count(cached or usage.get("prompt_cache_hit_tokens")) or 0
    # GigaChat reports its cached tokens beside the prompt's, not among them.
    if prompt is not None and (beside := count(usage.get("precached_prompt_tokens"))):
        prompt, cached = prompt + beside, beside
    return Usage(prompt, output, min(cached, prompt or 0))


def steps(body: Body) -> list[Step]:
    choice: Body = body["choices"][0]
    logprobs: Body = choice.get("logprobs") or {}
    if logprobs.get("content") or not logprobs.get("tokens"):
        return [*map(step, logprobs.get("content") or ())]
    # Together's parallel arrays. A lone map is the top list of the first position.
    tops: Any = logprobs.get("top_logprobs") or choice.get("top_logprobs") or []
    maps = cast("list[Body | None]", [tops] if isinstance(tops, dict) else tops)
    pairs = zip(logprobs["tokens"], logprobs["token_logprobs"], strict=False)
    return [
        Step(
            string(token).encode(),
            probability(logprob),
            [
                (t.encode(), probability(p))
                for top in maps[i : i + 1]
                for t, p in table(top).items()
            ],
        )
        for i, (token, logprob) in enumerate(pairs)
    ]


def step(entry: Body) -> Step:
    return Step(*_token(entry), [_token(top) for top in entry.get("top_logprobs") or ()])


def _token(entry: Body) -> tuple[bytes, float | None]:
    raw = entry.get("bytes")
    spelled = isinstance(raw, list) and bytes(cast("list[int]", raw))
    return spelled or string(entry.get("token")).encode(), probability(entry.get("logprob"))


class _Assembler:
    def __init__(self) -> None:
        self._body: Body = {}
        self._choice: Body = {}
        self._parts: dict[str, list[str]] = {"content": [], "reasoning": [], "refusal": []}
        self._logprobs: dict[str, list[Any]] = {}

    def add(self, event: Body) -> bool:
        if event is DONE and self._parts["content"]:  # Some servers never say why a reply ended.
            self._choice.setdefault("finish_reason", None)
        self._body |= {key: event[key] for key in _OF_THE_WHOLE if event.get(key)}
        if not event.get("choices"):
            return False
        choice = event["choices"][0]
        self._choice |= {k: choice[k] for k in ("finish_reason", "flag", "error") if choice.get(k)}
        beside = {"top_logprobs": choice.get("top_logprobs")}
        for key, entries in (beside | table(choice.get("logprobs"))).items():
            if entries:
                more = cast("list[Any]", entries if isinstance(entries, list) else [entries])
                self._logprobs.setdefault(key, []).extend(more)
        delta = table(choice.get("delta"))
        pieces = (*_content(delta), string(delta.get("refusal")))
        for parts, piece in zip(self._parts.values(), pieces, strict=True):
            parts.append(piece)
        return any(pieces)

    def body(self) -> Body | None:
        if "finish_reason" not in self._choice:
            return None
        message = {key: "".join(parts) for key, parts in self._parts.items()}
        choice = {**self._choice, "message": message, "logprobs": self._logprobs}
        return {**self._body, "choices": [choice]}


def assembler() -> _Assembler:
    return _Assembler()
