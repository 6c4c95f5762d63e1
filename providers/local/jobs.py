"""What the event loop hands to the model's thread, and what that works on."""

from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..calls import Failure, Fault, Reply
from ..scoring import Labels, Tokens
from ..settings import ModelSettings


@dataclass(frozen=True)
class Wanted:
    """The model to load."""

    source: str
    model: ModelSettings
    device: str | None
    hub_token: str | None = field(repr=False)


@dataclass(eq=False)
class Job:
    """A prompt to score, if it has `labels`, or else to answer."""

    prompt: Tokens
    params: Mapping[str, Any]
    labels: Labels | None
    future: Future[Reply] = field(default_factory=Future[Reply])
    """Never marked as running, so its caller can cancel it at any time."""
    arrivals: list[float] = field(default_factory=list[float])
    largest_batch: float = float("inf")
    """Halved whenever its batch fails, until the job to blame is alone."""

    def settle(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):
            if isinstance(outcome, Reply):
                self.future.set_result(outcome)
            else:
                self.future.set_exception(outcome)


@dataclass(eq=False)
class Draft:
    """A prompt, and the tokens written after it so far."""

    prompt: Tokens
    tokens: list[int] = field(default_factory=list[int])
    cached: int = 0
    """How many tokens of the prompt had been read for another draft."""

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.tokens)


def shared_length(one: Tokens, other: Tokens) -> int:
    """How many tokens the two begin with alike."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))


def overflow() -> Failure:
    return Failure(Fault.ITEM, "the model overflowed", 'try precision = "bf16" or "fp32"')
