"""A request, an answer and a problem, in terms that hold for every vendor's format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, cast

import orjson

from .scenario import FaultName

Json = dict[str, Any]
Unit = Literal["requests", "tokens", "input_tokens", "output_tokens"]
TOKEN = 4
"""Characters in a token."""


def count_tokens(text: str) -> int:
    return -(-len(text) // TOKEN)


def split_tokens(text: str) -> list[str]:
    return [text[start : start + TOKEN] for start in range(0, len(text), TOKEN)]


@dataclass(slots=True)
class Ask:
    """A request for a reply. `prompt` is every message, joined by blank lines."""

    model: str
    prompt: str
    max_tokens: int | None = None
    temperature: float | None = None
    top_logprobs: int | None = None
    """None when no logprobs were asked for."""
    stream: bool = False
    body: Json = field(default_factory=dict[str, Any])
    options: Sequence[str] = ()
    """With structured output, the answers that the schema allows."""
    search: bool = False
    """It lets the model search the web."""

    @property
    def turn(self) -> int:
        """From 1: one more than the replies that the conversation has had."""
        given = self.body.get("messages") or self.body.get("contents") or self.body.get("input")
        messages = cast("list[Json]", given) if isinstance(given, list) else []
        return 1 + sum(one.get("role") in ("assistant", "model") for one in messages)

    @property
    def reported_model(self) -> str:
        return f"simulated/{self.model}"


class Page(NamedTuple):
    url: str
    title: str


@dataclass(slots=True)
class Answer:
    text: str
    probabilities: Mapping[str, float] | None = None
    """The top list of a reply that is one of a few labels. Each label is then one token."""
    finish: Literal["stop", "length", "refused", "filtered"] = "stop"
    reasoning: str = ""
    fault: FaultName | None = None
    """Meet this fault instead."""
    queries: Sequence[str] = ()
    """The web searches that it made."""
    pages: Sequence[Page] = ()
    """Those that it cites."""

    @property
    def tokens(self) -> list[str]:
        return [self.text] if self.probabilities else split_tokens(self.text)

    @property
    def text_tokens(self) -> int:
        return 1 if self.probabilities else count_tokens(self.text)

    @property
    def output_tokens(self) -> int:
        return self.text_tokens + count_tokens(self.reasoning)

    def top_lists(self, size: int) -> Iterator[tuple[str, float, list[tuple[str, float]]]]:
        """Each token, its probability, and the `size` likeliest tokens in its place."""
        for token in self.tokens:
            chances = self.probabilities or {token: 1.0}
            ranked = sorted(chances.items(), key=lambda pair: -pair[1])
            yield token, chances.get(token, 0.0), ranked[:size]


Cause = Literal[
    "invalid",
    "key",
    "missing",
    "credit",
    "daily",
    "limit",
    "server",
    "unavailable",
    "overloaded",
]


@dataclass(eq=False)
class Problem(Exception):
    """An error reply, which each format words in its own way."""

    cause: Cause
    message: str
    meter: Unit = "requests"
    wait: float | None = None
    param: str | None = None


class Reading(NamedTuple):
    """The state of one limit, for the headers."""

    meter: Unit
    limit: float
    remaining: float
    reset: float


class Stream(NamedTuple):
    """Server-sent events: one piece for each token, and what goes before and after them."""

    head: bytes
    pieces: Sequence[bytes]
    tail: bytes


def event(data: Json, name: str = "") -> bytes:
    line = b"data: " + orjson.dumps(data) + b"\n\n"
    return b"event: " + name.encode() + b"\n" + line if name else line


def text_of(content: str | list[Json] | None) -> str:
    """A message's content, given as a string or as a list of parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content)
    return content or ""


def options_in(body: Json, *place: str) -> Sequence[str]:
    """The enum of the schema at `place`. The simulator knows no schema but that of an answer."""
    schema: Any = body
    for key in place:
        if not (schema := schema.get(key)):
            return ()
    schema = orjson.loads(schema) if isinstance(schema, str) else schema
    return schema.get("properties", {}).get("answer", {}).get("enum", ())


def has_tool(body: Json, start: str) -> bool:
    """Whether the request has a tool whose type, or in Gemini's format whose key, begins so."""
    tools: list[Json] = body.get("tools") or []
    return any(name.startswith(start) for tool in tools for name in (tool.get("type", ""), *tool))


class Format(ABC):
    """One vendor's way of wording requests, replies and errors."""

    @abstractmethod
    def read(self, path: str, body: Json) -> Ask:
        """May raise `Problem`, or any lookup or type error for a malformed body."""

    @abstractmethod
    def reply(self, ask: Ask, answer: Answer, number: int) -> Json: ...

    @abstractmethod
    def stream(self, ask: Ask, answer: Answer, number: int) -> Stream: ...

    @abstractmethod
    def error(self, problem: Problem) -> tuple[int, Json]: ...

    @abstractmethod
    def limit_headers(self, readings: Sequence[Reading]) -> dict[str, str]: ...
