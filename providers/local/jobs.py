"""What the event loop hands to the model's thread."""

from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..calls import Reply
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

    def settle(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):
            if isinstance(outcome, Reply):
                self.future.set_result(outcome)
            else:
                self.future.set_exception(outcome)
