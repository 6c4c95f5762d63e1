"""Stored, in flight or new: the one place where conversations share a call.

The first to ask leads, and the others wait for its reply. No waiting circle can form, because a
follower holds nothing that a leader needs (no slot, no turn, no money), and a leader waits for no
conversation.
"""

import asyncio
from collections.abc import Callable

import orjson

from ..providers.calls import Reply
from ..providers.reading import reread
from ..store.schema import StoreError
from ..store.writer import Store, Values
from .conversation import Conversation
from .endpoint import Endpoint
from .questions import NotStored, Postponed, Question

Admit = Callable[[Endpoint, Conversation], None]
"""Lets a conversation wait for a model, or raises `Postponed`."""


class Replies:
    def __init__(self, store: Store, endpoints: dict[str, Endpoint]) -> None:
        self._store, self._endpoints = store, endpoints
        self._followers: dict[bytes, list[asyncio.Future[Reply | None]]] = {}

    async def get(
        self, admit: Admit, question: Question, model: str, conversation: Conversation
    ) -> Reply:
        """Return the committed reply, or raise `Postponed` or `Unanswered`."""
        key, endpoint, store = question.key, self._endpoints[model], self._store
        try:
            while True:
                # A leader stays on the list until its commit, so no reply slips between the two.
                if store.keys.may_hold(key) and (stored := await store.find(key)):
                    return reread(_reply(stored), question.call)
                if question.recalled:
                    raise NotStored
                admit(endpoint, conversation)
                if not endpoint.loader.loaded:
                    await endpoint.loader.load()
                elif (followers := self._followers.get(key)) is not None:
                    followers.append(asyncio.get_running_loop().create_future())
                    if reply := await followers[-1]:
                        return reply
                else:
                    break
            followers = self._followers[key] = []
            reply = None
            try:
                reply = await endpoint.answer(question, conversation)
                return reply
            finally:
                del self._followers[key]
                for follower in followers:
                    if not follower.done():
                        follower.set_result(reply)
        except StoreError as error:
            endpoint.switch.halt(str(error))
            raise Postponed(model) from None


def _reply(stored: Values) -> Reply:
    *first, masses, bound, upstream, sources = stored
    reply = Reply(*first)
    reply.masses, reply.bound, reply.upstream = (
        masses and orjson.loads(masses),
        bound,
        upstream or "",
    )
    reply.sources = sources and orjson.loads(sources)
    return reply
