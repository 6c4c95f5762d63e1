"""What the engine may ask of a provider. Providers classify; the engine decides when to send."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .calls import Call, Failure, Reply, Streamed
from .settings import Droppable, ModelSettings

DAMAGED_RESULTS = "damaged results"
"""The cause when a batch's results come in a form that cannot be all of them."""


@dataclass(frozen=True)
class Traits:
    """What a configured provider can do, known without opening it."""

    concurrency: int
    """The cap on requests in flight when the study sets none."""
    logprobs: bool
    exact: bool = False
    """Scores any candidate exactly, takes raw text, and continues an assistant's turn."""
    limits_per: Literal["provider", "model"] = "provider"
    charges: Literal["usage", "larger", "sum"] = "usage"
    """What counts against a token limit: the tokens used, or on arrival and for good the larger
    or the sum of the prompt and `max_tokens`."""
    free: bool = False
    """Runs on the user's own machines."""
    one_at_a_time: bool = False
    """Holds one model at a time."""
    replicated: bool = False
    """Holds each model on a changing number of replicas, and `concurrency` is for each of them."""
    caps_output: bool = True
    """`max_tokens` bounds the output that is billed. False where thinking is billed beyond it."""
    batch_share: float = 0.5
    """The most that a batched call costs, as a share of the full price."""


class Demand(NamedTuple):
    """What a run still wants of a model."""

    left: int
    """Conversations that are known to need it."""
    awaited: bool
    """Conversations of other models will come to it, as to a judge."""


class Placement(NamedTuple):
    replicas: int
    """Those that take calls."""
    waiting_for: str = ""
    """Why there is none, while calls wait."""


class BatchApi(ABC):
    """A provider's cheaper queue. Every method raises `Failure` and may be called again."""

    max_requests: int
    max_bytes: int

    @abstractmethod
    async def submit(self, token: str, calls: Mapping[str, Call]) -> str:
        """Create one batch of calls, keyed by custom id, and return the provider's id for it."""

    @abstractmethod
    async def find(self, token: str, count: int, since: float) -> list[str]:
        """The ids of batches that may be the one submitted with `token` after Unix time `since`.

        Never leaves the right one out. Where the provider keeps no label on a batch, it may list
        other batches of the same size, whose results then show other custom ids.
        """

    @abstractmethod
    async def ended(self, batch: str) -> bool:
        """Whether the batch has reached a final state, good or bad."""

    @abstractmethod
    def results(
        self, batch: str, calls: Mapping[str, Call]
    ) -> AsyncIterator[tuple[str, Reply | Failure]]:
        """Stream an ended batch's results by custom id, leaving out ids that `calls` lacks."""


class Provider(ABC):
    """Construction checks the settings and raises `SetupError`; it sends and starts nothing."""

    batches: BatchApi | None = None
    on_refusal: Callable[[ModelSettings, Droppable], None] | None = None
    """Told which parameter a server has refused, before the call's `Failure` is raised."""

    async def open(self) -> None:  # noqa: B027
        """Reach the machines that it runs models on, or raise `SetupError`. Loads nothing."""

    def expect(self, model: ModelSettings, demand: Callable[[], Demand]) -> None:  # noqa: B027
        """Learn where to ask what the run wants of `model`."""

    def placement(self, model: ModelSettings) -> Placement | None:
        """None unless it is `replicated`. Another thread may be asking."""
        return None

    @asynccontextmanager
    async def serving(self, model: ModelSettings) -> AsyncGenerator[None]:
        """Hold `model` ready for calls, or raise `Failure`.

        A provider that holds one model at a time waits here until no other is held, then loads
        this one. It keeps the last model loaded until another is wanted.
        """
        yield

    def settings_sent(self, call: Call) -> dict[str, Any]:
        """The settings in the request for `call`, under the names that the server gets."""
        return dict(call.params)

    @abstractmethod
    async def send(self, call: Call) -> Reply:
        """Make one attempt, within the provider's deadline, or raise `Failure`."""

    @abstractmethod
    async def stream(self, call: Call) -> Streamed:
        """Like `send`, but streamed and timed."""

    @abstractmethod
    async def close(self) -> None:
        """Release connections, servers and memory. Safe to call when nothing was sent."""
