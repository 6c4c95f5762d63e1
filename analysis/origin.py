"""Where a report's answers came from, for its methods paragraph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple


class Served(NamedTuple):
    """One version that answered under a model's name, with the days on which it did."""

    model: str
    version: str
    """Empty where the server named none."""
    first: str
    last: str
    replies: int


class Redone(NamedTuple):
    """Replies that were set aside and asked again."""

    model: str
    filter: str
    replies: int


@dataclass(frozen=True)
class Origin:
    version: str = ""
    first: str | None = None
    last: str | None = None
    """The dates of the first and the last reply."""
    reported: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    """For each model, the ids that its server reported."""
    simulated: bool = False
    sampled: Mapping[str, int] = field(default_factory=dict[str, int])
    """For each model whose probabilities were estimated by sampling, the draws an item."""
    notes: Sequence[str] = ()
    """What else the reader must know about the run."""
    wave: str = ""
    served: Sequence[Served] = ()
    upstreams: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    """For each model, the hosts or fingerprints that its server named."""
    settings: Mapping[str, Sequence[Mapping[str, Any]]] = field(
        default_factory=dict[str, Sequence[Mapping[str, Any]]]
    )
    """For each model, each set of settings as it was sent. Store format 1 did not keep them."""
    redone: Sequence[Redone] = ()
    forced: Sequence[str] = ()
    """The models of which some replies were held to a schema (structured output)."""
    unheeded: Sequence[str] = ()
    """Sentences on the settings that a server refused, or is known to ignore."""
    imported: Sequence[str] = ()
    """The models of which some or all replies were collected elsewhere."""

    def of(self, models: Collection[str]) -> "Origin":
        """With the dates of these models alone."""
        days = [day for one in self.served if one.model in models for day in (one.first, one.last)]
        return replace(self, first=min(days, default=None), last=max(days, default=None))

    @property
    def software(self) -> str:
        return f"hustings {self.version}".strip()

    @property
    def dates(self) -> str:
        """The days of collection as a phrase, which is empty where they are unknown."""
        if not self.first:
            return ""
        one_day = self.last in (None, self.first)
        return f"on {self.first}" if one_day else f"from {self.first} to {self.last}"
