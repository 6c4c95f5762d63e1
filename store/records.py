"""The shapes that go into a store and come out of it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

FAILED = "failed"
"""The status of a conversation that got no reply. Protocols choose all the others."""


class StoredReply(NamedTuple):
    finish: str
    detail: str
    reported: str
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int
    masses: str | bytes | None
    bound: float
    text: str
    reasoning: str


REPLY_COLUMNS = ", ".join(StoredReply._fields)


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


class Share(NamedTuple):
    """Which of an arm's items a run covers: of the first `limit`, one residue of their spread."""

    limit: int = 1 << 62
    modulus: int = 1
    residue: int = 0


class Case(NamedTuple):
    """A conversation that is still to be had."""

    position: int
    item: int
    data: str
    failed_before: bool
    source: dict[str, Any]


class Batch(NamedTuple):
    token: str
    model: str
    provider: str
    model_id: str
    size: int
    created: float
    remote: str | None
