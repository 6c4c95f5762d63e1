"""What lies behind a report, in the same shape for every protocol.

From it the builder makes the explorer, the shared part of the methods, and the weaknesses that any
study can have.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..origin import Origin

Item = Mapping[str, str]


class Call(NamedTuple):
    """One request as it was sent, and its reply."""

    model: str
    messages: Sequence[Sequence[str]]
    """Each is a role and a text."""
    reply: str
    reasoning: str = ""
    masses: Sequence[tuple[str, float | None]] = ()
    """For a scored call, each candidate's probability, or None where the server did not show it."""
    facts: Mapping[str, object] = {}
    """Its provenance: `received`, `served_model`, `upstream`, `finish`, and the `settings` sent."""
    sources: Mapping[str, Any] | None = None
    """If it could search: its `queries`, and its `citations` with `url`, `title` and `domain`."""


class Conversation(NamedTuple):
    model: str
    variant: Mapping[str, object]
    """Its language, wave, condition and the like. Each is a filter of the explorer."""
    item: Item
    """With `id`, and perhaps `name` or `text`."""
    status: str
    reason: str | None
    row: Mapping[str, Any]
    """How the replies were read."""
    calls: Sequence[Call]
    counted: bool = True
    """False for one that the report's counts leave out: pending, imported, or of another wave."""


class Side(NamedTuple):
    """One of the replies that a conversation sets side by side."""

    name: str
    call: int
    """Its place among the conversation's `calls`."""
    notes: Sequence[str] = ()
    """What was found of this reply alone, in a word or two each, such as "refuses"."""


class Digest(NamedTuple):
    """What a reader should see first in a conversation. The calls and the row follow."""

    verdicts: Sequence[str] = ()
    """Sentences. The first also stands in the list of conversations."""
    fields: Mapping[str, str] = {}
    """What to read it against, such as the item's true label."""
    sides: Sequence[Side] = ()
    filters: Mapping[str, str | bool] = {}
    """More filters of the explorer, such as `correct`."""


class Prompt(NamedTuple):
    """One call's messages as sent for one item, with marks in the place of earlier replies."""

    variant: Mapping[str, object]
    item: str
    step: int
    model: str
    """The second model that it went to. Empty for the respondent."""
    messages: Sequence[Sequence[str]]


class Model(NamedTuple):
    name: str
    provider: str
    id: str
    """As it was asked for, with its revision and precision."""


@dataclass(frozen=True)
class Evidence:
    origin: Origin
    models: Sequence[Model] = ()
    planned: Mapping[str, int] = field(default_factory=dict[str, int])
    """For each respondent's model, the conversations that the study asks of it."""
    conversations: Iterable[Conversation] = ()
    """Read once, when the page is written. They compress best if like ones come together."""
    ended: Mapping[str, Counter[str]] | None = None
    """Given where `conversations` is only a sample: for each model, "ok" and each reason."""
    prompts: Sequence[Prompt] = ()
    reasons: Mapping[str, str] = field(default_factory=dict[str, str])
    """What each reason means."""
    of_item: Callable[[Item], Mapping[str, Sequence[str]]] | None = None
    """An item's values for more filters, such as its tags."""
    digest: Callable[[Conversation], Digest] | None = None
    """Is given each conversation whose status is "ok". Without it, the row's words come first."""
