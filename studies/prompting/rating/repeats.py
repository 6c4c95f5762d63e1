"""A conversation's repeats: another sample of the description, or another model as its rater.

Each repeat is an arm of its own. Those that differ only in the rating ask the same first question
under the same key, so the description is written, and paid for, once.
"""

from collections.abc import Sequence
from typing import Any, cast

from ....engine.conversation import Chat, Choice, Converse, Item, Row
from ....engine.questions import Prompt
from ....providers.calls import Reply


def repeated(converse: Converse, openings: int, sample: int, rater: str | None) -> Converse:
    """`converse` as that sample. After its `openings` questions, the `rater` takes over."""
    if not sample and rater is None:
        return converse

    async def again(chat: Chat, item: Item) -> Row:
        relay = _Relay(chat, chat.model(rater) if rater else chat, openings, sample)
        return await converse(cast("Chat", relay), item)

    return again


class _Relay:
    def __init__(self, writer: Chat, rater: Chat, openings: int, sample: int) -> None:
        self._writer = writer
        self._turns, self._rater, self._sample = iter([writer] * openings), rater, sample

    def __getattr__(self, name: str) -> Any:
        """All but its two kinds of question is the writer's, such as the way to the reader."""
        return getattr(self._writer, name)

    async def ask(self, prompt: Prompt, **params: Any) -> Reply:
        return await next(self._turns, self._rater).ask(prompt, sample=self._sample, **params)

    async def choose(self, prompt: Prompt, candidates: Sequence[str], **params: Any) -> Choice:
        return await self._rater.choose(prompt, candidates, **params)
