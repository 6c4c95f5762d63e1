"""Having a conversation on stored replies alone, to see how far they take it. Nothing is sent."""

from typing import NamedTuple

from ..providers.calls import Reply
from ..providers.reading import reread
from ..store.reader import Reader
from .arms import Arm, Wave
from .conversation import Conversation, Item
from .questions import Postponed, Question

_FIELDS = ("text", "finish", "detail", "reasoning", "masses", "bound")


class DryRun(NamedTuple):
    found: set[bytes]
    """The keys of the stored calls that it used."""
    waits: str | None
    """The model that it would have had to ask next."""


async def dry_run(reader: Reader, wave: Wave, arm: Arm, item: Item) -> DryRun:
    found: set[bytes] = set()

    async def answer(question: Question, model: str, _: Conversation) -> Reply:
        if (call := reader.call(question.key)) is None:
            raise Postponed(model)
        found.add(question.key)
        return reread(Reply(**{name: call[name] for name in _FIELDS}), question.call)

    conversation = wave.conversation(arm, item, answer)
    await conversation.have(arm.converse, item)
    return DryRun(found, wave.lineage(arm, conversation).waits)
