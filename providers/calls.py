"""What every provider takes and gives: a call, and its reply or its failure."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, NamedTuple, TypedDict

from .settings import ModelSettings

Finish = Literal["stop", "length", "refused"]
Unit = Literal["requests", "tokens", "input_tokens", "output_tokens"]
Limits = Mapping[Unit, float]
"""What a server's headers say it allows in a minute."""


def trimmed(json: bytes) -> bytes:
    """orjson's result keeps a buffer of eight times its size. A long one is worth a copy."""
    return json if len(json) < 32_768 else bytes(memoryview(json))


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class Citation(TypedDict):
    url: str
    """Always http or https. Gemini's is a redirect."""
    title: str
    domain: str
    """The page's host without "www.". Empty where a redirect hides it and none is stated."""


class Sources(TypedDict):
    queries: list[str]
    citations: list[Citation]


@dataclass(slots=True)
class Call:
    """One question to a model.

    A last message from the assistant is continued, not answered. `params` holds only what the
    user or the protocol set, under the names of `ModelSettings.params`. With `candidates`, the
    call asks how probable each is as the reply, and sampling parameters play no part. `raw` asks
    for the messages' text without a chat template, where the provider can do that.
    """

    model: ModelSettings
    messages: list[Message]
    params: Mapping[str, Any]
    candidates: tuple[str, ...] = ()
    raw: bool = False


@dataclass(slots=True)
class Reply:
    """A model's reply. A refusal, a filter block and a truncation are replies too.

    Every string can be encoded as UTF-8 and holds no API key. `input_tokens` includes
    `cached_tokens`, and `output_tokens` includes reasoning; both are None where not reported.
    """

    text: str
    finish: Finish = "stop"
    detail: str = ""
    """The provider's own word for why the reply ended."""
    reasoning: str = ""
    model: str = ""
    """The model that the server says answered."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    masses: list[float | None] | None = None
    """For each candidate, its probability before renormalising; None where it was not seen."""
    bound: float = 0.0
    """The most probability that a candidate which was not seen can have."""
    limits: Limits | None = None
    upstream: str = ""
    """The host behind a router, or the server's fingerprint, where it gives one."""
    sources: Sources | None = None
    """What it searched for and cited. None unless the model has `search`."""
    stated_cost: float | None = None
    """US dollars, where the reply states them. Like the next two, it serves only the ledger."""
    tier: str = ""
    """The vendor's word for the class of service that it billed, where it gives one."""
    searches: int = 0
    """The web searches that it billed."""

    @property
    def filtered(self) -> bool:
        """A provider's filter ended the reply. A model that declines does so in words."""
        return self.finish == "refused" and not (self.detail == "refusal" and self.text)


class Fault(Enum):
    """Whose problem a failure is, which decides what the engine does next."""

    RETRY = "retry"
    SLOW_DOWN = "slow down"
    ITEM = "item"
    MODEL = "model"
    ACCOUNT = "account"


@dataclass(eq=False)
class Failure(Exception):
    """A call that got no reply. No field holds an API key."""

    fault: Fault
    cause: str
    """A few fixed words that group like failures, such as "HTTP 500" or "out of credit"."""
    message: str = ""
    """What the server said, cut short, and the remedy where one is known."""
    retry_after: float | None = None
    """Seconds to wait. For a spent daily quota, the time until it resets."""
    meter: Unit | None = None
    """Which limit was hit, where the server says."""
    limits: Limits | None = None
    outage: bool = False
    """The server as a whole is away (no connection, 502, 503, 504, 529), whatever was asked."""
    maybe_billed: bool = False
    """The server may have done the work: a deadline passed, or a 200 could not be read."""
    certain: bool = True
    """The server named the model or the account as the cause. Where it did not, as in a bare 403,
    the cause may be this one prompt, and the engine tries others before it stops anything."""
    conclusive: bool = False
    """It stops the model, however many of its calls have been answered."""
    input_tokens: int | None = None
    """With those below, as in `Reply`: what the server billed for a reply that is of no use."""
    output_tokens: int | None = None
    cached_tokens: int = 0
    stated_cost: float | None = None
    tier: str = ""
    searches: int | None = None
    """None where it is not known."""

    def __str__(self) -> str:
        return f"{self.cause}: {self.message}" if self.message else self.cause


class SetupError(Exception):
    """A provider cannot be used as configured. Raised before anything is sent, with the remedy."""


class Streamed(NamedTuple):
    """A streamed reply, with the `time.perf_counter()` at which each piece of output came."""

    reply: Reply
    arrivals: list[float]
