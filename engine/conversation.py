"""What a conversation can do, the calls that it makes, and how it ends."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import orjson

from ..providers.calls import Reply
from ..store.records import FAILED, Ending
from .memory import size_of
from .questions import NotStored, Postponed, Prompt, Question, QuestionBuilder, Unanswered

log = logging.getLogger(__name__)
T = TypeVar("T")

Item = Mapping[str, str]
"""A row of the items file. `id` is always there; an empty cell is an empty string."""

Row = dict[str, Any]
"""What a conversation found, as JSON values. `status` is "ok" unless the row says otherwise."""

_QUOTED = 48  # A reply this long is stored once, and rows refer to it.
_ROW_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS


class UnknownModel(LookupError):
    """A conversation named a model that the study lacks."""


@dataclass(frozen=True, slots=True)
class Choice:
    """How probable each candidate is as the model's reply."""

    probabilities: dict[str, float]
    """By candidate, in the order given, summing to 1. Empty when none could be scored."""
    mass: float
    """The share of the model's whole probability that fell on the candidates."""
    unseen: tuple[str, ...]
    """Candidates missing from a server's top list. They count as 0 in `probabilities`."""
    bound: float
    """The most probability that each unseen candidate can have had, on the scale of `mass`."""
    reply: Reply

    @property
    def best(self) -> str | None:
        """The most probable candidate."""
        return max(self.probabilities, key=self.probabilities.__getitem__, default=None)


class Chat:
    """One model, for one conversation. Every reply is on disk before it is returned.

    A `Chat` keeps no history: a string is a new conversation of one user message, and a list of
    messages is sent as it is. `variant` says which arm of the study this is, as in
    `{"language": "en", "sample": 0}`.
    """

    __slots__ = ("_builder", "_conversation", "_second", "variant")

    def __init__(self, conversation: "Conversation", second: str | None = None) -> None:
        self._conversation, self._second = conversation, second
        self._builder = conversation.builders[second or conversation.respondent]
        self.variant = conversation.variant

    @property
    def respondent(self) -> str:
        """The name of the model whose conversation this is."""
        return self._conversation.respondent

    @property
    def rereading(self) -> bool:
        """Whether the conversation had finished, and runs again only to be read anew."""
        return self._conversation.rereading

    def model(self, name: str) -> "Chat":
        """The model of the study's `[models.NAME]` table, as part of this conversation."""
        if name not in (known := self._conversation.builders):
            raise UnknownModel(
                f"the protocol asks the model {name!r}, and there is no [models.{name}]. "
                f"Add it, or use one of: {', '.join(known)}."
            )
        return Chat(self._conversation, name)

    async def ask(self, prompt: Prompt, *, sample: int = 0, **params: Any) -> Reply:
        """Get a reply. `params`, such as `temperature`, override the model's own.

        The same prompt gives the same stored reply; another `sample` number draws another.
        `options` lists the answers wanted, and a model with `structured = true` is held to them.
        """
        question = self._builder.question(prompt, params, self._conversation.case, sample)
        return await self._conversation.reply(question, self._second)

    async def recall(self, prompt: Prompt, **params: Any) -> Reply | None:
        """For built-in protocols: what `ask` would give if the store has it. Nothing is sent."""
        question = self._builder.question(prompt, params, self._conversation.case)
        question.recalled = True
        try:
            return await self._conversation.reply(question, self._second)
        except NotStored:
            return None

    async def choose(
        self, prompt: Prompt, candidates: Sequence[str], *, raw: bool = False, **params: Any
    ) -> Choice:
        """Score `candidates` as the reply. `raw` leaves the chat template out where possible."""
        labels = tuple(candidates)
        if isinstance(candidates, str) or not (all(labels) and 0 < len(labels) == len(set(labels))):
            raise ValueError("candidates must be a list of different strings, none of them empty")
        question = self._builder.question(prompt, params, b"", 0, labels, raw)
        reply = await self._conversation.reply(question, self._second)
        masses = dict(zip(labels, reply.masses or [None] * len(labels), strict=True))
        mass = sum((share for share in masses.values() if share), 0.0)
        shares = {label: (share or 0.0) / mass for label, share in masses.items()} if mass else {}
        unseen = tuple(label for label, share in masses.items() if share is None)
        return Choice(shares, mass, unseen, reply.bound, reply)

    async def each(self, steps: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
        """For built-in protocols: take steps in turn that do not need each other's replies.

        Those after a step that has to wait are taken too, so that all go into one batch.
        """
        results: list[T] = []
        postponed: Postponed | None = None
        for step in steps:
            try:
                results.append(await step())
            except Postponed as error:
                postponed = error
        if postponed:
            raise postponed
        return results

    def draft(self, row: Row) -> None:
        """For built-in protocols: the row to keep if a later call has to wait, or fails."""
        self._conversation.draft = row


Converse = Callable[[Chat, Item], Awaitable[Row]]
Answer = Callable[[Question, str, "Conversation"], Awaitable[Reply]]
"""Gets a conversation the reply of the named model, or raises `Postponed` or `Unanswered`."""


class Conversation:
    """One respondent's conversation about one item."""

    __slots__ = (
        "_answer",
        "_asking",
        "_calls",
        "_quiet",
        "_unanswered",
        "bug",
        "builders",
        "case",
        "cut_short",
        "draft",
        "ended",
        "failed_before",
        "rereading",
        "respondent",
        "second_models",
        "size",
        "variant",
    )

    def __init__(
        self,
        respondent: str,
        variant: Mapping[str, str | int],
        case: bytes,
        builders: Mapping[str, QuestionBuilder],
        answer: Answer,
    ) -> None:
        """`case` enters the keys of its sampled calls."""
        self.respondent, self.variant, self.case = respondent, variant, case
        self.builders, self._answer = builders, answer
        self.failed_before = self.ended = self.rereading = False
        self.draft: Row = {}
        self.cut_short: Postponed | Unanswered | None = None
        """What ended it, even if the protocol swallowed that."""
        self.bug: BaseException | None = None
        self.second_models: tuple[str, ...] = ()
        """The second models that it has asked."""
        self.size = 0
        """Bytes of its requests and replies so far."""
        self._calls: list[tuple[bytes, Reply, str | None]] = []
        self._unanswered: tuple[str | None, ...] = ()
        self._asking = 0
        self._quiet: asyncio.Event | None = None

    async def reply(self, question: Question, second: str | None) -> Reply:
        if second and second not in self.second_models:
            self.second_models += (second,)
        question.stage = len(self._calls)
        self._asking += 1
        try:
            reply = await self._answer(question, second or self.respondent, self)
        except (Postponed, Unanswered) as ending:
            self._unanswered += (second,)
            if not isinstance(self.cut_short, Unanswered):
                self.cut_short = ending
        else:
            self._calls.append((question.key, reply, second))
            self.size += size_of(question, reply)
            return reply
        finally:
            self._asking -= 1
            if self._quiet and not self._asking:
                self._quiet.set()
        # Raising now could cancel the calls that are under way beside this one, which are paid for.
        while self._asking:
            self._quiet = self._quiet or asyncio.Event()
            self._quiet.clear()
            await self._quiet.wait()
        raise self.cut_short from None

    def models_asked(self) -> list[str]:
        """The model of each call that it has asked for, answered or not."""
        asked = [*(second for _, _, second in self._calls), *self._unanswered]
        return [second or self.respondent for second in asked]

    async def have(self, converse: Converse, item: Item) -> Ending:
        """Run it to its end, or until it has to wait. Only a cancellation is raised."""
        try:
            try:
                return self._ending(await converse(Chat(self), item))
            except BaseExceptionGroup as group:  # from a protocol's own TaskGroup
                raise group.exceptions[0] from None
            finally:
                self.ended = True
                if self.cut_short and not _cancelled():
                    raise self.cut_short
        except Postponed:
            return self._ending(self.draft)
        except Unanswered as error:
            log.warning(
                "%s, %s: failed: %s: %s", error.model, item["id"], error.cause, error.message
            )
            whose = {} if error.model == self.respondent else {"failed_model": error.model}
            failure = {"error": error.cause, "message": error.message, **whose}
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if _cancelled():
                raise
            self.bug = error
            cause = f"{type(error).__name__} in the protocol"
            log.info("%s, %s: %s", self.respondent, item["id"], cause, exc_info=True)
            failure = {"error": cause, "message": ascii(str(error))[1:-1][:500]}
        finally:
            # Their frames lead back here, and would keep every text until the collector came by.
            if self.cut_short:
                self.cut_short.__traceback__ = self.cut_short.__context__ = None
            if self.bug:
                self.bug.__traceback__ = self.bug.__context__ = None
        return self._ending(self.draft | {"status": FAILED, **failure})

    def _ending(self, returned: Any) -> Ending:
        if not isinstance(returned, dict | Mapping):
            raise TypeError(f"a conversation must return a dict, not {type(returned).__name__}")
        row: Row = dict(returned)  # pyright: ignore[reportUnknownArgumentType]
        calls = self._calls
        refs: dict[str, tuple[int, str]] = {}
        for column, value in row.items():
            if type(value) is str and len(value) >= _QUOTED:
                for index, (_, reply, _) in enumerate(calls):
                    if value == reply.text or value == reply.reasoning:
                        refs[column] = (index, "text" if value == reply.text else "reasoning")
                        row[column] = None
                        break
        status, reason = str(row.get("status", "ok")), stored_reason(row)
        return Ending(
            status,
            # A row of one's own may hold a whole explanation under that name.
            reason
            if status not in ("ok", FAILED) and type(reason) is str and reason.isidentifier()
            else "",
            b"".join([key for key, _, _ in calls]),
            orjson.dumps([second for _, _, second in calls]) if self.second_models else None,
            orjson.dumps(refs) if refs else None,
            orjson.dumps(row, option=_ROW_OPTIONS),
        )


def stored_reason(row: Mapping[str, Any]) -> Any:
    """Ours has a prefix where the user's own stage is called `reason`."""
    return row.get("hustings_reason", row.get("reason"))


def _cancelled() -> bool:
    """Whether the engine cancelled this task, and not a protocol one of its own."""
    task = asyncio.current_task()
    return task is not None and task.cancelling() > 0
