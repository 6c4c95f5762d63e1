"""The shapes that go into a store and come out of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from hashlib import sha256
from typing import Any, Literal, NamedTuple

import orjson

KEY_SIZE = 16

FAILED = "failed"
"""The status of a conversation that got no reply. Protocols choose all the others."""

REHEARSAL = "rehearsal"
"""Why the simulator's replies were set aside, once a real server took its place."""

REPLY_COLUMNS = (
    "text, finish, detail, reasoning, reported, input_tokens, output_tokens, cached_tokens, "
    "masses, bound, upstream, sources"
)
CALL_COLUMNS = f"model, received, seconds, cost, {REPLY_COLUMNS}, settings, request"
"""All that is kept of a call besides its key and its run."""


def split_keys(calls: bytes) -> list[bytes]:
    return [calls[at : at + KEY_SIZE] for at in range(0, len(calls), KEY_SIZE)]


def own_calls(calls: bytes, asked: Sequence[str | None] | None) -> list[bytes]:
    """The keys of those that went to the respondent."""
    keys = split_keys(calls)
    return [key for key, second in zip(keys, asked, strict=True) if not second] if asked else keys


def domains_only(sources: dict[str, Any]) -> dict[str, Any]:
    """A call's sources less what gives its prompt away: the queries, the links and the titles."""
    pages = [{"url": "", "title": "", "domain": page["domain"]} for page in sources["citations"]]
    return {"queries": [], "citations": pages}


def sql_list(numbers: Collection[int]) -> str:
    return ", ".join(f"{number:d}" for number in numbers)


@dataclass(slots=True)
class Alert:
    """Something in a model's replies that the user should know of."""

    kind: Literal["version", "identical", "empty", "mass", "thinking"]
    text: str
    """The new version's name, or the reply that was repeated."""
    since: float
    until: float
    count: int = 1
    of: int = 0
    """For "mass", all scored replies, of which `count` had little. For "thinking", all written
    ones, of which `count` were cut off before the answer."""
    before: str = ""
    """The version that answered until then."""


@dataclass(slots=True)
class Account:
    """What has been used of one model: a row of the ledger, or a sum of rows."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    unconfirmed: float = 0.0
    seconds: float = 0.0
    rpm: float | None = None
    tpm: float | None = None
    reported: set[str] = field(default_factory=set[str])
    stopped: str | None = None
    learned: Any = None
    """What was learned of the rate limits, as JSON values."""
    alerts: list[Alert] = field(default_factory=list[Alert])


class Lineage(NamedTuple):
    """What a row was made from, besides its arm and its item. In SQL it is a `basis`."""

    reading: int | None = 0
    """The version of the code that read its replies. None asks for the row to be made again."""
    declared: tuple[str, ...] | None = ()
    """The second models that its arm named. None where format 1 kept a judge's verdict apart."""
    models: tuple[tuple[str, str], ...] = ()
    """The second models that it asked, each with a digest of its settings."""
    waits: str | None = None
    """The model that it waits for. Its row is then a draft, or empty."""

    @classmethod
    def parse(cls, text: str) -> "Lineage":
        lineage = cls(**orjson.loads(text))
        declared = None if lineage.declared is None else tuple(lineage.declared)
        return lineage._replace(declared=declared, models=tuple((a, b) for a, b in lineage.models))


REPLAY = 2
"""The id of `Lineage(reading=None)`."""


@cache
def lineage_row(lineage: Lineage) -> tuple[int, bytes]:
    """Its id and its JSON. Ids below 3 are those that the schema begins with."""
    text = orjson.dumps(lineage._asdict())
    return 0 if lineage == Lineage() else 3 + int.from_bytes(sha256(text).digest()[:5]), text


class Ending(NamedTuple):
    """How a conversation ended, as the columns of `outcomes` hold it."""

    status: str
    reason: str
    calls: bytes
    asked: bytes | None
    refs: bytes | None
    row: bytes


class Subset(NamedTuple):
    """Some of a study's items: those with these `ids`, or else all others."""

    ids: frozenset[str]
    inside: bool
    digest: bytes
    """Of the ids, and of all that an arm is told of those items besides their cells."""

    def has(self, id: str) -> bool:
        return (id in self.ids) == self.inside


class Share(NamedTuple):
    """Which of an arm's items a run covers: of the first `limit`, one residue of their spread."""

    limit: int = 1 << 62
    modulus: int = 1
    residue: int = 0
    only: Subset | None = None
    """An arm has no outcomes outside its subset, so a tally need not look at it."""


class Count(NamedTuple):
    """How many of an arm's outcomes are alike in these ways."""

    lineage: int
    status: str
    reason: str
    number: int


class Pending(NamedTuple):
    """A conversation that is still to be had."""

    position: int
    item: int
    data: str
    status: str | None
    row: str | None
    lineage: int | None
    """The status, the row and the lineage that it has so far, if any."""


class Spending(NamedTuple):
    """The most that a run can have spent on a model."""

    shard: str | None
    model: str
    dollars: float
    unpriced_inputs: int
    unpriced_outputs: int


class PastCall(NamedTuple):
    """The sizes of a stored call."""

    request_bytes: int
    reply_bytes: int
    input_tokens: int | None
    output_tokens: int | None
    max_tokens: int | None


class Batch(NamedTuple):
    token: str
    model: str
    provider: str
    model_id: str
    size: int
    created: float
    remote: str | None
