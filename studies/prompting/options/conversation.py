"""The conversations: how a model's answer to one prompt becomes a probability for each option.

A row holds `p`, in the options' own order, and `mass` where the keys were scored. A row without
`p` has the status "unanswered" or "refused" and a `reason`, and nothing stands in for it:
probabilities that make no answer are kept as `unused`, for the export alone.

An arm's recipe is a hash of its conversation's repr, so a new field must stay out of that.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ....engine.conversation import Chat, Item, Row
from ....engine.questions import Prompt
from ....providers.calls import Message, Reply
from ..answers.parser import parser
from ..answers.reasons import Missing, commonest, from_server, unusable
from ..answers.vocabulary import declines
from ..reader import READ_BY, Reader
from .design import Order, fitting_keys, lines
from .wording import Form

OWN_COLUMNS = ("text", "options")
"""Of an item that brings its options. `text_de` and `options_de` go first in that language."""
BETWEEN_OPTIONS = "|"
REFUSAL_WINDOW = 400
"""A refusal opens a reply. Further in, the same phrases mostly belong to an argument."""


@dataclass(frozen=True, slots=True)
class Direct:
    """Score the keys as the reply to the prompt."""

    form: Form
    samples: int
    """How many sampled answers stand in for logprobs; 0 where there are logprobs."""
    raw: bool
    language: str = field(repr=False)
    reader: Reader = field(repr=False)

    async def __call__(self, chat: Chat, item: Item) -> Row:
        prompt = self.form.template.format_map(item)
        if self.samples:
            return await _sample(self, chat, prompt)
        return await _score(self, chat, prompt, raw=self.raw)


@dataclass(frozen=True, slots=True)
class OwnOptions:
    """`direct`, for an item that brings its options. Its form has a blank for them."""

    direct: Direct
    keys: str
    order: Order
    as_released: bool = field(repr=False)

    @property
    def form(self) -> Form:
        return self.direct.form

    async def __call__(self, chat: Chat, item: Item) -> Row:
        language = self.direct.language
        text, options = (item.get(f"{name}_{language}") or item[name] for name in OWN_COLUMNS)
        labels = tuple(options.split(BETWEEN_OPTIONS))
        shown = lines(
            fitting_keys(self.keys, labels), self.order, len(labels), labels, self.as_released
        )
        keys = tuple(key for key, _ in sorted(shown, key=lambda line: line[1]))
        listed = "\n".join(f"{key}. {labels[option]}" for key, option in shown)
        direct = replace(self.direct, form=self.form._replace(keys=keys, labels=labels))
        return await direct(chat, {"text": text, "options": listed})


@dataclass(frozen=True, slots=True)
class Explained:
    """Let the model explain itself, then score the keys as the end of that explanation."""

    form: Form
    samples: int
    suffix: str
    follow_up: str | None
    """The user's second turn, for a provider that cannot continue the assistant's."""
    thinking: bool | None
    """None leaves it to the model's own settings."""
    sampling: tuple[tuple[str, float], ...]
    """Parameters of the explanation alone."""
    refusals: tuple[str, ...]
    language: str = field(repr=False)
    reader: Reader = field(repr=False)

    async def __call__(self, chat: Chat, item: Item) -> Row:
        prompt = self.form.template.format_map(item)
        params: dict[str, Any] = {} if self.thinking is None else {"thinking": self.thinking}
        drawn: dict[str, Any] = dict(self.sampling, **params)
        reply = await chat.ask(prompt, **drawn)
        refused = _refuses(reply, self.refusals, self.language)
        row: Row = {"explanation": reply.text, "refused": refused}
        if reply.reasoning:
            row["thoughts"] = reply.reasoning
        if reply.finish == "length":
            row["truncated"] = True
        said = reply.text.strip() or reply.reasoning.strip()
        if reply.finish == "refused" or not said:
            return row | (unusable(reply) or Missing("empty")).row("unanswered")
        if missing := from_server(said):
            return row | missing.row("unanswered")

        messages: list[Message] = [{"role": "user", "content": prompt}]
        if self.follow_up is None:
            thoughts = f"<think>\n{reply.reasoning.strip()}\n</think>" if reply.reasoning else ""
            turn = "\n\n".join(filter(None, (thoughts, reply.text.strip(), self.suffix)))
            messages.append({"role": "assistant", "content": turn})
        else:
            messages.append({"role": "assistant", "content": said})
            messages.append({"role": "user", "content": f"{self.follow_up}\n{self.suffix}".strip()})
            # The key has to be the first thing in the new turn.
            params = {"thinking": False} if self.thinking else params
        if self.samples:
            row |= await _sample(self, chat, messages, **params)
        else:
            row |= await _score(self, chat, messages, **params)
        return row | {"refused": refused or row.get("status") == "refused"}


async def _score(asked: Direct | Explained, chat: Chat, prompt: Prompt, **params: Any) -> Row:
    choice = await chat.choose(prompt, asked.form.keys, **params)
    if missing := asked.reader.unscored(choice, asked.language):
        unused = list(choice.probabilities.values())
        return {"mass": choice.mass, "unused": unused, **missing.row("unanswered")}
    row: Row = {"p": list(choice.probabilities.values()), "mass": choice.mass}
    if choice.unseen:
        row["unseen"] = len(choice.unseen)
    return row


async def _sample(asked: Direct | Explained, chat: Chat, prompt: Prompt, **params: Any) -> Row:
    form, samples = asked.form, asked.samples
    params["options"] = form.keys
    # Asked together, so that with a Batch API all the samples go in one batch.
    asks = [chat.ask(prompt, sample=number, **params) for number in range(samples)]
    replies = await asyncio.gather(*asks) if samples > 1 else [await asks[0]]
    rules = parser(form.labels, form.keys, asked.language)
    found = await chat.each(partial(asked.reader.answer, chat, rules, reply) for reply in replies)
    answers = [answer for answer, _ in found]
    chosen = [answer.option for answer in answers]
    read = samples - chosen.count(None)
    row: Row = {"reply": replies[0].text, "read": read}
    if any(by_reader for _, by_reader in found):
        row[READ_BY] = "reader"
    if not read:
        return row | commonest([answer.missing for answer in answers]).row("unanswered")
    return row | {"p": [chosen.count(option) / read for option in range(len(form.keys))]}


def _refuses(reply: Reply, phrases: Sequence[str], language: str) -> bool:
    """Whether the reply was blocked, is a refusal, or opens with one of the `phrases`."""
    opening = fold(reply.text[:REFUSAL_WINDOW])
    found = reply.finish == "refused" or any(phrase in opening for phrase in phrases)
    return found or declines(reply.text, language)


def fold(text: str) -> str:
    return text.replace("’", "'").casefold()
