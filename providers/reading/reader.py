"""Reading a reply when it comes, and again when it is taken from a store."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from ..calls import Call, Failure, Fault, Finish, Reply
from .context import cut_prompt
from .thinking import Split, may_think, split
from .tokens import Step, answer_steps
from .toplist import misses_the_answer, score

PROMPT_CUT = "prompt cut"

_LONGEST_OPTION = 30
_CUT = (
    "length model_length max_tokens max_output_tokens max_completion_tokens max_length "
    "token_limit model_context_window_exceeded continuation repetition"
)
_BLOCKED = (
    "refusal content_filter content_filtered guardrail_intervened blacklist sensitive safety "
    "recitation blocklist prohibited_content spii language escalation model_armor"
)
# One table for all formats, since a gateway may pass on the word of the vendor behind it.
_ENDINGS: dict[str, Finish] = {
    **dict.fromkeys(_CUT.split(), "length"),
    **dict.fromkeys(_BLOCKED.split(), "refused"),
}

_OPENED_BY_TEMPLATE = re.compile(
    r"deepseek-r1|r1-1776|\bqwq\b|qwen3.*-thinking|exaone-deep", re.IGNORECASE
)
"""Models that always think, and whose chat template writes the opening mark for them."""


@lru_cache(maxsize=64)
def ending(detail: str) -> Finish:
    """What a vendor's word for the end of a reply means. A word that is not known is a stop."""
    return _ENDINGS.get(detail.partition(":")[0].lower(), "stop")


def asked_to_think(call: Call) -> bool:
    effort = call.params.get("reasoning_effort")
    return bool(call.params.get("thinking")) or effort not in (None, "none")


def room_to_think(call: Call) -> int | None:
    """The model's `max_tokens`, if it is asked to think before the reply that is scored."""
    return call.model.max_tokens if asked_to_think(call) else None


class ReplyReader:
    """Reads one provider's replies. `advice` says what to do where logprobs cannot be had."""

    def __init__(self, advice: str = "") -> None:
        self._advice = advice
        self._opened: set[tuple[str, object]] = set()
        """Models, with their switch for thinking, seen to close a thought they had not opened."""

    def read(
        self,
        call: Call,
        reply: Reply,
        steps: Sequence[Step] | None = None,
        *,
        opened: bool | None = None,
    ) -> None:
        """Finish `reply` in place, or raise `Failure` if it answers something else than `call`.

        `steps` are the top lists that score the call's candidates. `opened` says whether the
        prompt left a thought open, where the provider can see its chat template.
        """
        if problem := cut_prompt(call, reply):
            # A failure, so that the next run asks again once the server's context is longer.
            raise Failure(Fault.ITEM, PROMPT_CUT, problem, maybe_billed=True)
        found = _thinking(reply, call)
        mode = (call.model.id, call.params.get("thinking"))
        if found and found.begun:
            self._opened.add(mode)
        if opened is None:
            opened = mode in self._opened or _always_opened(reply, call)
        _settle(reply, call, found, opened)
        if steps is not None:
            self._check(call, reply, steps)
            score(reply, answer_steps(steps, reply, _prompt(call)), call.candidates)
            if misses_the_answer(reply, call.candidates):
                _unscore(reply)

    def _check(self, call: Call, reply: Reply, steps: Sequence[Step]) -> None:
        # Tokens without text are thinking, if they are more than the four bytes of one character.
        thought = reply.reasoning or (reply.output_tokens or 0) > 4
        if reply.finish == "length" and thought and not reply.text and not room_to_think(call):
            message = (
                "The model thinks before it answers. Set thinking = false on it, or give it room "
                f"with max_tokens and either thinking = true or reasoning_effort. {self._advice}"
            )
            raise Failure(Fault.MODEL, "no room to think", message, maybe_billed=True)
        # llama.cpp leaves logprobs out of a reply that ends inside its first character.
        answered = reply.finish != "refused" and reply.text.strip(" \n\ufffd")
        if answered and not any(step.top for step in steps):
            message = f"The server answered without a list of top logprobs. {self._advice}"
            raise Failure(Fault.MODEL, "no logprobs", message, maybe_billed=True, certain=False)


def reread(reply: Reply, call: Call | None = None) -> Reply:
    """A stored reply as it would be read today. It is the same object unless it was misread.

    Given its `call`, the reply is also checked against the prompt and the candidates.
    """
    if call and cut_prompt(call, reply):
        return _unscore(replace(reply, text="", reasoning="", finish="length", detail=PROMPT_CUT))
    found = _thinking(reply, call)
    if found or _finish(reply, call) != reply.finish or reply.finish == "length":
        again = replace(reply)
        _settle(again, call, found, _always_opened(reply, call))
        if again.text != reply.text:
            _unscore(again)  # Its scores came from inside the thought.
        reply = reply if again == reply else again
    if call and call.candidates and reply.text and misses_the_answer(reply, call.candidates):
        return _unscore(replace(reply))
    return reply


def _prompt(call: Call) -> str:
    return "\n".join(message["content"] for message in call.messages)


def _thinking(reply: Reply, call: Call | None) -> Split | None:
    return split(reply.text, call and _prompt(call)) if may_think(reply.text) else None


def _always_opened(reply: Reply, call: Call | None) -> bool:
    if reply.finish == "stop" and ending(reply.detail) != "length":
        return False
    if call and (call.raw or call.messages[-1]["role"] == "assistant"):
        return False
    return bool(_OPENED_BY_TEMPLATE.search(f"{reply.model} {call.model.id if call else ''}"))


def _finish(reply: Reply, call: Call | None) -> Finish:
    if reply.finish != "stop":
        return reply.finish
    if ending(reply.detail) != "stop":
        return ending(reply.detail)
    # A reply that took all its room did not end by itself, though some servers say that it did.
    # An option alone may fit exactly, and a count far past the limit includes uncapped thinking.
    most = call.params.get("max_tokens") if call and not call.candidates else None
    over = (reply.output_tokens or 0) - most if most else -1
    cut = 0 <= over <= 1 and len(reply.text) > _LONGEST_OPTION if reply.detail else over >= 0
    return "length" if cut else "stop"


def _settle(reply: Reply, call: Call | None, found: Split | None, opened: bool) -> None:
    reply.finish = _finish(reply, call)
    if found:
        reply.reasoning += found.thought
        reply.text = reply.text[found.start : found.end].lstrip()
        if not found.closed and reply.finish == "stop":
            reply.finish = "length"
    elif opened and reply.finish == "length" and not reply.reasoning:
        reply.text, reply.reasoning = "", reply.text.strip()


def _unscore(reply: Reply) -> Reply:
    if reply.masses is not None:
        reply.masses, reply.bound = [None for _ in reply.masses], 1.0
    return reply
