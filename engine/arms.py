"""The unit of work: an arm puts one model, under one variant of a study, through every item."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .chat import Chat

Item = Mapping[str, str]
"""A row of the items file. `id` is always there; an empty cell is an empty string."""

Row = dict[str, Any]
"""What a conversation found, as JSON values. `status` is "ok" unless the row says otherwise."""

Conversation = Callable[[Chat, Item], Awaitable[Row]]


@dataclass(frozen=True, eq=False)
class Arm:
    """A model's arms run in the order given, each through the items in file order."""

    model: str
    """The name of a `[models.NAME]` table."""
    variant: Mapping[str, str | int]
    """What tells this arm from the model's others, such as its language. Exported as columns."""
    converse: Conversation
    recipe: object
    """As JSON, all that shapes the rows besides the model, the variant and the item: templates,
    options, and a number to raise when the protocol's own parsing changes. A new recipe replays
    the arm against the stored calls."""
    scores: bool = False
    """Its conversations call `choose`, so the first one goes alone to prove that the model can."""
    source: "Arm | None" = None
    """Makes this arm a pass over another's finished rows, which it reads as `chat.source`."""
    prefix: str | None = None
    """Text that all its prompts begin with. A model's arms with one prefix stay in one shard."""
    case: Mapping[str, str | int] | None = None
    """Stands in for `variant` in the keys of sampled calls, so that arms can share them."""
