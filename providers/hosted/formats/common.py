"""What the formats share: placing parameters, and reading text and counts."""

from typing import Any, NamedTuple, Protocol, cast

from ...calls import Call, Message
from ...reading import room_to_think
from ...settings import merge
from ..kind import Body, Kind

MALFORMED = (LookupError, TypeError, AttributeError, ValueError)
DONE: Body = {}
"""The event `[DONE]`, which ends an OpenAI stream. Known by identity."""

_SCORING_TOKENS = 16
"""Room for a lead-in such as "Answer:", and the least that some servers accept."""
_MOST_SCORING_TOKENS = 64
"""A budget counts on a scored reply being no longer than this, or than the model's `max_tokens`."""
_SHORT_TOP_LIST = 5


class Usage(NamedTuple):
    """The tokens that were billed, as `Reply` counts them."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0


class Assembler(Protocol):
    """Puts a stream's events together as the body that an unstreamed reply would have."""

    def add(self, event: Body) -> bool:
        """Take an event, and say whether it held output."""
        ...

    def body(self) -> Body | None:
        """None if the stream stopped before its end."""
        ...


def add_params(body: Body, kind: Kind, call: Call) -> Body:
    """Place the call's parameters. Those that a protocol set and the kind lacks are left out."""
    params = _scoring_params(kind, call) if call.candidates else call.params
    model = call.model
    omit = model.omit
    if model.refused and model.temperature is None:
        omit = [*omit, *model.refused]
    if kind.retired and all(getattr(model, name) is None for name in kind.retired):
        omit = [*omit, *kind.retired]
    thinking = params.get("thinking")
    if thinking is not None and kind.thinking and "thinking" not in omit:
        merge(body, kind.thinking[bool(thinking)])
    for name, value in params.items():
        place = kind.params.get(name)
        if place is None or value is None or name in omit:
            continue
        if name == "stop" and isinstance(value, str):
            value = [value]
        if "." in place:
            for key in reversed(place.split(".")):
                value = {key: value}
            merge(body, cast("Body", value))
        else:
            body[place] = value
    return merge(body, kind.body) if kind.body else body


def _scoring_params(kind: Kind, call: Call) -> Body:
    params = {name: call.params.get(name) for name in ("thinking", "reasoning_effort")}
    longest = max(len(candidate.encode()) for candidate in call.candidates)
    room = max(_SCORING_TOKENS, min(longest, _MOST_SCORING_TOKENS))
    params["max_tokens"] = room_to_think(call) or room
    params["temperature"] = kind.scoring_temperature
    return params


def cached_turns(call: Call) -> list[tuple[Message, bool]]:
    """Each message, and whether the prompt up to its end is to be cached."""
    messages, cache = call.messages, call.model.cache
    ends = [i for i, message in enumerate(messages) if message["role"] == "system"][-1:]
    if cache == "prompt":
        ends.append(len(messages) - 1)
    return [(message, bool(cache) and i in ends) for i, message in enumerate(messages)]


def cache_mark(text: str) -> Body:
    return {"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}


def marked_messages(call: Call) -> list[Any]:
    """The messages with Anthropic's marks for the cache, which others have taken up."""
    if not call.model.cache:
        return call.messages
    return [
        {**message, "content": [cache_mark(message["content"])]} if cached else message
        for message, cached in cached_turns(call)
    ]


def top_logprobs(kind: Kind, call: Call) -> int:
    if "top_logprobs" in call.model.refused:
        return call.model.top_logprobs or _SHORT_TOP_LIST
    known = (n for start, n in kind.top_logprobs_of.items() if call.model.id.startswith(start))
    return call.model.top_logprobs or next(known, kind.top_logprobs)


def string(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise TypeError("not text")
    return value


def count(value: object) -> int | None:
    """A number of tokens. A reply is kept even if its usage is nonsense."""
    return int(value) if isinstance(value, (int, float)) and 0 <= value < 1e9 else None


def table(value: object) -> Body:
    """An optional part of a reply."""
    return cast("Body", value) if isinstance(value, dict) else {}
