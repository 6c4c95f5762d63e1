"""Having a study's conversation without the engine or the store, to see what it would ask."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ..engine.arms import Arm, Item, Row
from ..engine.chat import Chat, Question, Voice
from ..providers.calls import Call, Reply
from .study import Study


async def rehearse(
    study: Study,
    arm: Arm,
    item: Item,
    answer: Callable[[Call], Awaitable[Reply]],
    source: Mapping[str, Any] | None = None,
) -> Row:
    """Run one conversation with `answer` in the model's place. A judge reads `source`."""

    def ask(question: Question) -> Awaitable[Reply]:
        return answer(question.call)

    model = study.file.models[arm.model]
    voice = Voice(model, study.file.providers[model.provider])
    return await arm.converse(Chat(voice, ask, b"", arm.variant, source or {}), item)
