"""Having a study's conversation without the engine or the store, to see what it would ask."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from ...engine.arms import Arm
from ...engine.conversation import Chat, Conversation, Item, Row
from ...engine.cost import BYTES_PER_TOKEN
from ...engine.questions import NotStored, Question, QuestionBuilder
from ...providers.calls import Call, Reply
from ..prompting.reader import GIVES, is_reading
from .stored import StoredStudy

PROSE_TOKENS = 500


class Exchange(NamedTuple):
    model: str
    call: Call
    reply: Reply


async def rehearse(
    study: StoredStudy,
    arm: Arm,
    item: Item,
    answer: Callable[[Call], Awaitable[Reply]] | None,
    model: str | None = None,
    exchanges: list[Exchange] | None = None,
    readable: bool = True,
) -> Row:
    """Run one conversation with `answer` in the place of `model`, or else of the respondent.

    Other models give stand-in replies, which are all prose unless `readable`. Each exchange
    is added to `exchanges`.
    """
    had = [] if exchanges is None else exchanges

    async def ask(question: Question, name: str, _: Conversation) -> Reply:
        if question.recalled:
            raise NotStored
        if answer and name == (model or arm.model):
            reply = await answer(question.call)
        else:
            reply = _stand_in(study, arm, question.call, len(had) + 1, readable)
        had.append(Exchange(name, question.call, reply))
        return reply

    file = study.file
    builders = {
        name: QuestionBuilder(each, file.providers[each.provider])
        for name, each in file.models.items()
    }
    return await arm.converse(Chat(Conversation(arm.lane, arm.variant, b"", builders, ask)), item)


async def likely_exchanges(
    study: StoredStudy, arm: Arm, item: Item, doubtful: bool = False
) -> list[Exchange]:
    """The calls of one conversation in which every reply is a stand-in.

    They are without the reader's, or else those alone, as if no answer were plain.
    """
    exchanges: list[Exchange] = []
    # A protocol of one's own may not parse a stand-in. Its calls so far still count.
    with suppress(Exception):
        await rehearse(study, arm, item, None, exchanges=exchanges, readable=not doubtful)
    return [one for one in exchanges if is_reading(one.call) == doubtful]


def _stand_in(study: StoredStudy, arm: Arm, call: Call, number: int, readable: bool) -> Reply:
    if call.candidates:
        even: list[float | None] = [1 / len(call.candidates)] * len(call.candidates)
        return Reply(call.candidates[0], masses=even)
    if is_reading(call):
        return Reply(GIVES if GIVES in call.messages[-1]["content"] else "A")
    tokens = min(call.params.get("max_tokens") or PROSE_TOKENS, PROSE_TOKENS)
    prose = f"[reply {number}]".ljust(int(tokens * BYTES_PER_TOKEN) - 1, "~") + "~"
    return Reply((readable and study.protocol.stand_in(arm, call)) or prose)
