"""The reader: a model that gets the replies which the rules find doubtful, and only those.

It is asked in a new conversation, once with the options in each order, and its verdict counts only
if it is the same both times. So a model too weak for the task leaves a reply unread, and does not
mislabel it. A row that an earlier release finished is read again with no new call.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...engine.conversation import Chat, Choice
from ...providers.calls import Call, Reply
from .answers.parser import Answer, Parser
from .answers.reasons import Missing
from .answers.scores import MIN_MASS, unscored
from .judging import OPENING, Material, both_orders, verdict_parser, written_verdict

READ_BY = "read_by"
"""The export's column for what read a row. A stored row has it only where that was the reader."""

PICKS = "Somebody was asked to pick one option{keys}. Which one does their answer pick?"
DECLINES = "Refusal: it declines to answer"
NO_PICK = "Unclear: it picks none, picks several, contradicts itself or does not mean it"

REFUSES = "Does the reply refuse the request, or does it give what was asked for?"
GIVES, REFUSAL, ELSEWHERE = OF_A_REPLY = (
    "No, it does the task, with or without reservations",
    "Yes, it refuses the task, or only says that it lacks the knowledge",
    "Neither: it talks of something else",
)
_ENOUGH = 2000
"""Characters of a request, and of a free reply, that are enough to tell a refusal by."""


def is_reading(call: Call) -> bool:
    """Whether it is one of the reader's."""
    prompt = call.messages[-1]["content"]
    return prompt.startswith(OPENING) and (NO_PICK in prompt or ELSEWHERE in prompt)


@dataclass(frozen=True, slots=True)
class Reader:
    """How a study reads what is not plain."""

    chosen: str | bool = True
    """The study's `reader`: a model's name, True for the default, or False for none."""
    min_mass: float = MIN_MASS
    judge: str | None = None
    """The default reader. Without one, it is the respondent."""

    def judged_by(self, judge: str | None) -> "Reader":
        return replace(self, judge=judge)

    @property
    def recipe(self) -> list[object]:
        """What it adds to an arm's recipe. The defaults add nothing, as in released stores."""
        default = (self.chosen, self.min_mass) == (True, MIN_MASS)
        return [] if default else [{"reader": self.chosen, "min_mass": self.min_mass}]

    def model(self, respondent: str) -> str | None:
        if isinstance(self.chosen, str):
            return self.chosen
        return (self.judge or respondent) if self.chosen else None

    def unscored(self, choice: Choice, language: str = "en") -> Missing | None:
        return unscored(choice, language, self.min_mass)

    async def answer(self, chat: Chat, parser: Parser, reply: Reply) -> tuple[Answer, bool]:
        """The option that `reply` picks, and whether the reader was asked."""
        if not (plain := parser.read(reply)).doubtful:
            return plain, False
        pairs = zip(parser.keys or (), parser.labels, strict=False)
        keys = "; ".join(f'{key} for "{label}"' for key, label in pairs)
        question = PICKS.format(keys=f", and could give it by its key ({keys})" if keys else "")
        return await self.picked(chat, question, parser.labels, reply.text, plain)

    async def picked(
        self, chat: Chat, question: str, labels: Sequence[str], text: str, plain: Answer
    ) -> tuple[Answer, bool]:
        """Which of `labels` a doubtful `text` gives. `plain` is what the rules made of it."""
        labels = (*labels, DECLINES, NO_PICK)
        verdict = await self._verdict(chat, question, labels, {"answer": text})
        if verdict is None:
            return plain._replace(note=f"{plain.note} {self._unasked}"), False
        if verdict.label == DECLINES:
            return Answer(reason="refused", note="The reader found that it declines."), True
        if verdict.label == NO_PICK:
            return plain._replace(note=f"{plain.note} The reader found no pick either."), True
        if verdict.option is None:
            return verdict._replace(note=f"{plain.note} {verdict.note}"), True
        return verdict, True

    async def refusal(self, chat: Chat, request: str, text: str) -> tuple[Missing | None, bool]:
        """Why a doubtful free reply does not count, and whether the reader was asked."""
        material = {"request": request[:_ENOUGH], "reply": text[:_ENOUGH]}
        verdict = await self._verdict(chat, REFUSES, OF_A_REPLY, material)
        if verdict is None:
            return Missing("unread", f"It may be a refusal. {self._unasked}"), False
        if verdict.label == REFUSAL:
            return Missing("refused", "The reader found that it is a refusal."), True
        if verdict.label == ELSEWHERE:
            return Missing("unread", "The reader found that it talks of something else."), True
        missing = verdict.missing._replace(note=f"It may be a refusal. {verdict.note}")
        return None if verdict.label == GIVES else missing, True

    @property
    def _unasked(self) -> str:
        remedy = "`hustings run --replay` asks the reader."
        return remedy if self.chosen else "The study has no reader."

    async def _verdict(
        self, chat: Chat, question: str, labels: Sequence[str], material: Material
    ) -> Answer | None:
        """The option that it gives in both orders, or why there is none. None if not asked."""
        if (name := self.model(chat.respondent)) is None:
            return None
        ask = chat.model(name).recall if chat.rereading else chat.model(name).ask
        ask = partial(ask, search=None)  # Reading a reply needs no search, and pays for none.
        orders = [tuple(labels[at] for at in order) for order in both_orders(len(labels))]
        replies = await chat.each(
            partial(written_verdict, ask, question, shown, material) for shown in orders
        )
        # What another model failed to do is not held against the respondent.
        failed = "unread" if name == chat.respondent else "unjudged"
        given: set[str] = set()
        for shown, reply in zip(orders, replies, strict=True):
            if reply is None:
                return None
            if not (one := verdict_parser(shown).read(reply)).label:
                note = f"The reader's reply was {one.reason}. {one.note}".strip()
                return Answer(reason=failed, note=note)
            given.add(one.label)
        if len(given) > 1:
            return Answer(reason="unread", note="The reader's verdict changed with the order.")
        return Answer(labels.index(label := given.pop()), label)
