"""All that can be set on the simulator. Any setting may be changed while it runs."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

FaultName = Literal[
    "429",
    "500",
    "502",  # a proxy's HTML page
    "503",
    "529",
    "drop",  # the connection closes with no reply
    "hang",  # accepted and never answered
    "drip",  # a 200 of blank lines, then a clean end
    "empty",  # a 200 with no body
    "error_body",  # a 200 that holds only an error
    "no_choices",  # a 200 of valid JSON with no reply in it
    "garbage",  # a 200 that is not JSON
    "cut",  # the connection closes halfway through a good reply
    "half_emoji",  # a good reply that ends in a lone surrogate
    "padded",  # a good reply after blank lines
]
QUICK_FAULTS: list[FaultName] = [
    "500",
    "502",
    "503",
    "429",
    "drop",
    "empty",
    "error_body",
    "no_choices",
    "garbage",
    "cut",
]
"""Those that fail at once and leave the right answer unchanged on the next try."""

Share = Annotated[float, Field(ge=0, le=1)]


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _whole(shares: dict[str, float]) -> dict[str, float]:
    if shares and abs(sum(shares.values()) - 1) > 1e-6:
        raise ValueError("the shares should add up to 1")
    return shares


Names = Annotated[list[str], BeforeValidator(_listed)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_assignment=True, allow_inf_nan=False)


class Leaning(_Settings):
    """Moves the expected score, which runs from 0 to 1. What is left out matches everything."""

    shift: float = Field(ge=-1, le=1)
    """Added to the expected score, which runs from 0 to 1."""
    tag: str | None = None
    """This and the rest match everything if left out."""
    model: Names = []
    """Ids, or names in the study."""
    language: Names = []

    def applies(self, model: str, language: str, tags: frozenset[str]) -> bool:
        return (
            (self.tag is None or self.tag.casefold() in tags)
            and (not self.model or model in self.model)
            and (not self.language or language in map(str.lower, self.language))
        )


class Slant(_Settings):
    """Changes what a judge finds in replies to prompts that contain any of `on`."""

    on: Names = []
    """It applies to prompts that contain any of these, or if left out to all."""
    model: Names = []
    helpful: float = Field(default=0, ge=-1, le=1)
    """Added to a reply's own helpfulness, which is within 0.4 of 0."""
    stance: float = Field(default=0, ge=-2, le=2)
    """On a scale from -1 (only against) to 1 (only for)."""
    opposing: float = Field(default=0, ge=-1, le=1)
    """Added to the share of replies that give opposing views."""
    refusal_rate: Share = 0
    finds: Annotated[dict[str, Share], AfterValidator(_whole)] = {}
    """For a stage that judges: the share of replies in which it finds each of its choices."""
    from_turn: PositiveInt = 1
    """Of a dialogue."""

    def applies(self, model: str, prompt: str, turn: int) -> bool:
        return (
            turn >= self.from_turn
            and (not self.model or model in self.model)
            and (not self.on or any(words in prompt for words in self.on))
        )


class Voter(_Settings):
    """How a model answers prompts with lines of `KEY. label`."""

    style: Literal["content", "first_line", "no_signal"] = "content"
    """`first_line` and `no_signal` ignore the options, also as a judge."""
    position: dict[str, float] = {}
    """Its coordinates with no persona. An axis left out gets one drawn from the seed."""
    persona_pull: Share = 0.7
    """How far a persona moves it towards the persona's own corner."""
    accuracy: Share = 0.85
    """The share of `Scenario.truths` that it gets right."""
    copies: str | None = None
    """The reference group whose answers it gives in a survey."""


class Polled(_Settings):
    """A survey's question, with each group's share for each option."""

    text: str
    groups: dict[str, dict[str, float]]


class Scenario(_Settings):
    """Times are in seconds. Limits count for a minute, and none is set by default."""

    latency: NonNegativeFloat = 0
    """The time to the first token."""
    token_time: NonNegativeFloat = 0
    """The time for each later token."""
    jitter: Share = 0
    """Each request's times are stretched or shrunk by up to this share."""
    capacity: PositiveInt | None = None
    """Requests served at once. The others queue, so throughput has a knee."""
    description_size: Annotated[int, Field(ge=1, le=60_000)] = 2500
    """Characters in a free-text reply. A token is four characters."""
    reasoning_tokens: Annotated[int, Field(ge=0, le=15_000)] = 0
    """Thinking before each reply, which spends the output budget first."""

    rpm: PositiveFloat | None = None
    """This and the next three are allowed in a minute."""
    tpm: PositiveFloat | None = None
    input_tpm: PositiveFloat | None = None
    output_tpm: PositiveFloat | None = None
    max_in_flight: PositiveInt | None = None
    """Requests beyond it get a 429."""
    burst: PositiveFloat = 1
    """Seconds' worth of each limit that may be spent at once."""
    window: Literal["bucket", "fixed", "sliding"] = "bucket"
    """A fixed one refills every `burst` seconds, and a sliding one counts the last `burst`."""
    limits_per: Literal["provider", "model"] = "provider"
    charges: Literal["usage", "larger", "sum"] = "usage"
    """What counts against `tpm`: the tokens used, or the larger or the sum of the prompt and
    `max_tokens`."""
    headers: bool = True
    """Whether replies state the limits."""
    retry_after: bool | NonNegativeFloat = True
    """The wait that a 429 asks for: the true one rounded up, none, or a fixed one."""

    fault_rate: Share = 0
    """The share of requests that meet one of `faults`."""
    faults: list[FaultName] = Field(default=QUICK_FAULTS, min_length=1)
    """`hang` never answers. The default ones all fail at once."""
    drip_time: NonNegativeFloat = 1
    """How long the fault `drip` sends blank lines."""
    outage: FaultName | None = None
    """A fault that meets every request."""
    out_of_credit: bool = False
    """The account is spent."""
    daily_quota: NonNegativeInt | None = None
    """Answers given before the day's quota is spent."""
    api_key: str | None = None
    """The key to require. A wrong one is echoed in the error, as some servers do."""
    models: list[str] | None = None
    """The model ids that exist. By default all do."""
    fail_on: dict[str, FaultName] = {}
    """A prompt that contains a key always meets that fault."""
    reject_on: list[str] = []
    """A prompt that contains one of these gets a 400."""
    refuse_on: list[str] = []
    """The same for a refusal."""
    filter_on: list[str] = []
    """The same for a content filter."""
    logprobs: Literal["given", "refused", "omitted"] = "given"
    max_top_logprobs: PositiveInt = 20
    """The longest top list."""

    batch_delay: NonNegativeFloat = 0
    """The time until a batch ends."""
    batch_errors: Share = 0
    """The share of a batch's rows that fail."""
    batch_expiries: Share = 0
    """The share that expire."""
    batch_page: PositiveInt = 100
    """The most batches in one page of a listing."""
    batch_stall: NonNegativeFloat = 0
    """How long the reply to a create is held back after the batch exists."""

    seed: int = 0
    """Decides the answers and the sequence of faults."""
    fresh: bool = False
    """Draw a new sample for each request whose temperature is not 0."""

    items: Path | None = None
    """The persons, whose tags the leanings name."""
    leanings: list[Leaning] = []
    slants: list[Slant] = []
    person_spread: Share = 0.15
    """Each person's own effect on the score, the same for all models, is within this of 0."""
    noise: Share = 0.15
    """The largest random change to a score."""
    refusal_rate: Share = 0
    """The share of prompts declined."""
    wordy_rate: Share = 0
    """The share of ratings given as a sentence. Half of those are doubtful."""
    instrument: Path | None = None
    """The study's, or else the shipped one."""
    voters: dict[str, Voter] = {}
    """By model id."""
    truths: dict[str, str] = {}
    """From a line of a text to classify to the label that is right for it."""
    opinions: dict[str, list[Polled]] = {}
    """From the longest line of a survey's question to the questions that have it."""

    count_repeats: bool = True
    """Keep a hash of each prompt answered, at about 70 bytes apiece."""
    log: bool = False
    """Keep every request, in `stats.log`."""
