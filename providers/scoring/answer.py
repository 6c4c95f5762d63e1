"""Scoring candidates where the model's answer stands, which is not always the start of its turn.

A model that is asked to think does so first. One that would think unasked is given an empty
thought. After that comes the study's `opening`, if it sets one, and then the candidates.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from ..calls import Call, Message, Reply
from ..reading import asked_to_think
from .encoder import Encoder
from .labels import Labels, Tokens

Score = Callable[[Tokens, Labels], Awaitable[Reply]]


async def score_answer(
    call: Call, encoder: Encoder, score: Score, write: Callable[[Call], Awaitable[Reply]]
) -> Reply:
    """The reply to a call with candidates. `write` answers a call without them."""
    labels = await encoder.labels(call.candidates)
    call, prompt = await encoder.opened(call)
    if call.raw or call.messages[-1]["role"] == "assistant":
        return await score(prompt, labels)
    opening = await encoder.within(call.params.get("opening", "").rstrip(" "))
    if (style := await encoder.style()) is None:
        return await score(prompt + opening, labels)

    thought = Reply("", output_tokens=0)
    if asked_to_think(call):
        params = {**call.params, "temperature": 0}
        if call.model.max_tokens:
            params["max_tokens"] = call.model.max_tokens
        thought = await write(replace(call, candidates=(), params=params))
        if thought.finish != "stop" and not thought.text:
            return replace(thought, masses=[None for _ in call.candidates], bound=1.0)

    if not (thought.reasoning or style.always or await encoder.left_open(prompt)):
        reply = await score(prompt + opening, labels)
        if opening or sum(filter(None, reply.masses or ())) >= 0.5:
            return reply
        # Having the mark in its vocabulary does not make a model think, so ask whether it would.
        mark = await score(prompt, Labels([[await encoder.within(style.mark)]]))
        if sum(filter(None, mark.masses or ())) < 0.5:
            return reply
    turn = Message(role="assistant", content=f"<think>\n{thought.reasoning}\n</think>\n\n")
    prompt = await encoder.prompt(replace(call, messages=[*call.messages, turn]))
    reply = await score(prompt + opening, labels)
    return replace(reply, reasoning=thought.reasoning, output_tokens=thought.output_tokens)
