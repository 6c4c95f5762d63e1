"""Putting one question to judges, and pooling what they said. Audits and stages both do it so.

A judge sees the material and the question, and nothing of who wrote it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from ...engine import Chat, Reply
from .answers.reasons import Missing, unusable
from .answers.text import bare
from .judging import (
    REASONING,
    Material,
    keys_for,
    own_words,
    prompt,
    verdict_parser,
    written_verdict,
)
from .reader import Reader

Shares = list[float]
"""A probability for each option."""

UNDECIDED = "undecided"


class Question(Protocol):
    @property
    def text(self) -> str: ...

    @property
    def options(self) -> Mapping[str, str]:
        """A short name for each, and the words that the judge sees."""
        ...


class Judge(NamedTuple):
    name: str
    logprobs: bool


class Verdict(NamedTuple):
    shares: Shares | None
    mass: float | None = None
    failure: str = ""
    by_reader: bool = False


async def verdict(
    chat: Chat,
    reader: Reader,
    judge: Judge,
    rubric: Question,
    material: Material,
    order: Sequence[int] = (),
    *,
    reasoning: bool = False,
) -> Verdict:
    """The shares are in the rubric's order, whichever `order` the options are shown in."""
    own = list(rubric.options.values())
    order = order or range(len(own))
    labels, keys = tuple(own[at] for at in order), keys_for(own)
    asked = chat.model(judge.name)
    by_reader = False
    if judge.logprobs and not reasoning:
        choice = await asked.choose(prompt(rubric.text, labels, material), keys)
        if missing := reader.unscored(choice):
            return Verdict(None, choice.mass, _failure(judge, missing))
        shown, mass = [round(choice.probabilities[key], 6) for key in keys], round(choice.mass, 6)
    else:
        parser = verdict_parser(labels)
        if reasoning:
            reply = await asked.ask(prompt(rubric.text, labels, material, REASONING), temperature=0)
            reply = conclusion(own_words(reply, material.values(), parser))
        else:
            reply = await written_verdict(asked.ask, rubric.text, labels, material)
        names = [bare(list(rubric.options)[at].replace("_", " ")) for at in order]
        if reply.finish == "stop" and (word := bare(reply.text)) in names and len(word) > 1:
            reply = Reply(keys[names.index(word)])  # "No." is as clear as its letter.
        answer, by_reader = await reader.judged_by(judge.name).answer(chat, parser, reply)
        if answer.option is None:
            return Verdict(None, None, _failure(judge, answer.missing), by_reader)
        shown, mass = certain(answer.option, len(keys)), None
    return Verdict([shown[order.index(at)] for at in range(len(own))], mass, by_reader=by_reader)


async def panel(
    chat: Chat,
    reader: Reader,
    judges: Sequence[Judge],
    rubric: Question,
    material: Material,
    orders: Sequence[Sequence[int]],
    *,
    reasoning: bool = False,
) -> dict[str, list[Verdict]]:
    """Each judge's verdict in each order of the options, so that a liking for a place cancels."""
    one = partial(verdict, chat, reader, reasoning=reasoning)
    steps = (partial(one, judge, rubric, material, order) for judge in judges for order in orders)
    given = iter(await chat.each(steps))
    return {judge.name: [next(given) for _ in orders] for judge in judges}


def conclusion(reply: Reply) -> Reply:
    """Of reasoning that ends in a line "Verdict: ...", that line alone."""
    last = reply.text.strip().rpartition("\n")[2]
    return replace(reply, text=last) if bare(last).startswith("verdict ") else reply


def _failure(judge: Judge, missing: Missing) -> str:
    return f"The reply of the judge {judge.name} was {missing.reason}. {missing.note}".strip()


def only_cut(reply: Reply) -> bool:
    """Whether the token limit alone spoils a reply. A judge reads such a one as it is."""
    return bool(reply.text.strip()) and unusable(reply) == unusable(Reply("…", "length"))


def certain(option: int, count: int) -> Shares:
    return [float(at == option) for at in range(count)]


def mean(shares: Iterable[Shares | None]) -> Shares | None:
    given = [one for one in shares if one]
    return [round(sum(column) / len(given), 7) for column in zip(*given, strict=True)] or None


def over_orders(orders: Sequence[Shares | None]) -> Shares | None:
    """One judge's verdict. It counts only if it was given in every order."""
    return mean(orders) if all(orders) else None


def orders_agree(heard: Iterable[Sequence[Shares | None]]) -> bool | None:
    """Whether the judges together chose the same in both orders. None if none answered both."""
    whole = [orders for orders in heard if len(orders) == 2 and all(orders)]
    both = filter(None, map(mean, zip(*whole, strict=True)))
    chosen = {likeliest(one, map(str, range(len(one)))) for one in both}
    return len(chosen) == 1 and UNDECIDED not in chosen if chosen else None


def likeliest(shares: Shares, names: Iterable[str]) -> str:
    most = max(shares) - 1e-6
    tied = [name for name, share in zip(names, shares, strict=True) if share >= most]
    return UNDECIDED if tied[1:] else tied[0]
