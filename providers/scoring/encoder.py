"""Calls and candidates as token ids. Each spelling is looked up once for a model."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from ..calls import Call, Failure, Fault, Message
from .labels import Labels, Tokens, spellings

_REMEMBERED = 4096
TODAY, DATE = datetime(2024, 7, 26), "26 Jul 2024"
"""What a chat template is given as today's date, so that no prompt depends on when it is sent.
It is the one that the template of Llama 3.1 writes anyway."""


class Style(NamedTuple):
    """How a model writes a thought. It is known by `mark` being one of its tokens."""

    mark: str
    before: str
    after: str
    always: str = ""
    """What must open an answer that follows no thought."""


_NO_TEMPLATE = re.compile(r"no chat template|provide a chat template|chat_template is not set")
_FINAL = "<|channel|>final<|message|>"
_STYLES = (
    Style(
        "<|channel|>",
        "<|channel|>analysis<|message|>",
        f"<|end|><|start|>assistant{_FINAL}",
        _FINAL,
    ),
    Style("<|channel>", "<|channel>thought\n", "<channel|>"),
    Style("<seed:think>", "<seed:think>", "</seed:think>"),
    Style("[THINK]", "[THINK]", "[/THINK]"),
    Style("<|START_THINKING|>", "<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    Style("<think>", "<think>\n", "\n</think>\n\n"),
)
_THINK = _STYLES[-1]
"""Also how a protocol writes the thought in a turn that is to be continued."""


class Tokenizer(Protocol):
    async def text(self, text: str, *, special: bool) -> Sequence[int]:
        """`special` adds what the model expects at the start of a document."""
        ...

    async def chat(self, messages: list[Message], options: Mapping[str, Any]) -> Sequence[int]:
        """Apply the chat template. `options` are those of `template_options`."""
        ...


def raw_text(call: Call) -> str:
    return "\n\n".join(message["content"] for message in call.messages)


def template_options(call: Call, extra_body: Mapping[str, Any]) -> dict[str, Any]:
    """What the chat template is told, given the provider's `extra_body`."""
    key = "chat_template_kwargs"
    options = {"date_string": DATE, **extra_body.get(key, {}), **call.model.extra_body.get(key, {})}
    for ours, theirs in (("thinking", "enable_thinking"), ("reasoning_effort", "reasoning_effort")):
        if (value := call.params.get(ours, getattr(call.model, ours))) is not None:
            options[theirs] = value
    return options


def date_sent(call: Call, extra_body: Mapping[str, Any]) -> dict[str, Any]:
    """For the settings that the methods name."""
    return {} if call.raw else {"template_date": template_options(call, extra_body)["date_string"]}


class Encoder:
    def __init__(self, tokenizer: Tokenizer, extra_body: Mapping[str, Any]) -> None:
        self._tokenizer = tokenizer
        self._extra_body = extra_body
        self._labels: dict[tuple[str, ...], Labels] = {}
        self._texts: dict[str, Tokens] = {}
        self._styles: list[Style] | None = None
        self._templated = True
        self._looking_up = asyncio.Lock()

    async def prompt(self, call: Call) -> Tokens:
        """Everything that the model reads before its reply."""
        if call.raw:
            return tuple(await self._tokenizer.text(raw_text(call), special=True))
        options = template_options(call, self._extra_body)
        last = call.messages[-1]
        begun = last["content"]
        if last["role"] != "assistant" or not ("<think>" in begun or "</think>" in begun):
            return tuple(await self._tokenizer.chat(call.messages, options))
        # Templates strip or rewrite thinking in a finished turn. Rebuild what the model saw as it
        # wrote: the opening of its turn, then its own words.
        head = tuple(await self._tokenizer.chat(call.messages[:-1], options))
        style = await self.style() or _THINK
        if style is not _THINK and "</think>" in begun:
            thought, _, answer = begun.removeprefix("<think>").partition("</think>")
            written = style.before + thought.strip() + style.after
            begun = (written if thought.strip() else style.always or written) + answer.lstrip("\n")
        if await self.left_open(head):
            begun = begun.removeprefix(style.mark).lstrip("\n")
        return head + await self.within(begun, remember=False)

    async def opened(self, call: Call) -> tuple[Call, Tokens]:
        """The call, made raw for a model without a chat template, and its `prompt`."""
        if self._templated:
            try:
                return call, await self.prompt(call)
            except Failure as failure:  # Tokenizers and servers say so only by refusing.
                if call.raw or not _NO_TEMPLATE.search(str(failure)):
                    raise
                self._templated = False
        call = replace(call, raw=True)
        return call, await self.prompt(call)

    async def style(self) -> Style | None:
        """None for a model that has no token to open a thought with."""
        if self._styles is None:
            async with self._looking_up:
                if self._styles is None:
                    self._styles = [s for s in _STYLES if len(await self.within(s.mark)) == 1]
        return next(iter(self._styles), None)

    async def left_open(self, prompt: Tokens) -> bool:
        """Whether the chat template ended `prompt` by opening a thought."""
        mark = await self.within((await self.style() or _THINK).mark)
        return mark in (prompt[-len(mark) :], prompt[-len(mark) - 1 : -1])

    async def labels(self, candidates: tuple[str, ...]) -> Labels:
        if labels := self._labels.get(candidates):
            return labels
        async with self._looking_up:
            if labels := self._labels.get(candidates):
                return labels
            spelled = [
                [await self.within(text) for text in forms] for forms in spellings(candidates)
            ]
            owned = [forms[0] for forms in spelled]
            if not all(owned) or len(set(owned)) < len(owned):
                raise Failure(
                    Fault.ITEM,
                    "candidates cannot be told apart",
                    f"one of {list(candidates)} is empty, or two have the same tokens",
                )
            if len(self._labels) >= _REMEMBERED or len(self._texts) >= 4 * _REMEMBERED:
                self._labels.clear()
                self._texts.clear()
            labels = self._labels[candidates] = Labels(spelled)
            return labels

    async def within(self, text: str, *, remember: bool = True) -> Tokens:
        """The tokens of `text` in the middle of a document.

        SentencePiece puts a space before a text that stands alone, which would make "A" into " A".
        So the text follows an anchor that does not merge with it, and the anchor is cut off.
        """
        if not text:
            return ()
        anchor = "a" if text.startswith(" ") else "\n"
        lead = await self._alone(anchor, remember=True)
        tokens = await self._alone(anchor + text, remember=remember)
        if tokens[: len(lead)] == lead:
            return tokens[len(lead) :]
        return await self._alone(text, remember=remember)

    async def _alone(self, text: str, *, remember: bool) -> Tokens:
        if (tokens := self._texts.get(text)) is None:
            tokens = tuple(await self._tokenizer.text(text, special=False))
            if remember:
                self._texts[text] = tokens
        return tokens
