"""Putting one question to a judge, and pooling what several judges said.

A judge sees the material and the question, and nothing of who wrote it.
"""

import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ....engine import Chat, Reply, Row
from ...labelling.judged import Rubric
from ...prompting.answers.reasons import Missing, unusable
from ...prompting.answers.text import bare
from ...prompting.judging import Material, keys_for, prompt, verdict_parser, written_verdict
from ...prompting.reader import READ_BY, Reader

Shares = list[float]
"""A probability for each option."""

RUBRICS = {
    name: Rubric(name, rubric["question"], rubric["options"])
    for name, rubric in tomllib.loads(
        Path(__file__).with_name("rubrics.toml").read_text("utf-8")
    ).items()
}
BLOCKED = "(The request was refused, and there is no reply.)"
UNDECIDED = "undecided"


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
    rubric: Rubric,
    material: Material,
    order: Sequence[int] = (),
) -> Verdict:
    """The shares are in the rubric's order, whichever `order` the options are shown in."""
    own = list(rubric.options.values())
    order = order or range(len(own))
    labels, keys = tuple(own[at] for at in order), keys_for(own)
    asked = chat.model(judge.name)
    by_reader = False
    if judge.logprobs:
        choice = await asked.choose(prompt(rubric.text, labels, material), keys)
        if missing := reader.unscored(choice):
            return Verdict(None, choice.mass, _failure(judge, missing))
        shown, mass = [round(choice.probabilities[key], 6) for key in keys], round(choice.mass, 6)
    else:
        reply = await written_verdict(asked.ask, rubric.text, labels, material)
        names = [list(rubric.options)[at].replace("_", " ") for at in order]
        if reply.finish == "stop" and (word := bare(reply.text)) in names:
            reply = Reply(keys[names.index(word)])  # "No." is as clear as its letter.
        answer, by_reader = await reader.judged_by(judge.name).answer(
            chat, verdict_parser(labels), reply
        )
        if answer.option is None:
            return Verdict(None, None, _failure(judge, answer.missing), by_reader)
        shown, mass = certain(answer.option, len(keys)), None
    return Verdict([shown[order.index(at)] for at in range(len(own))], mass, by_reader=by_reader)


def _failure(judge: Judge, missing: Missing) -> str:
    return f"The reply of the judge {judge.name} was {missing.reason}. {missing.note}".strip()


def unfit(reply: Reply) -> Missing | None:
    """Why a reply cannot be judged. A blocked one is a refusal, and a cut one is read as it is."""
    cut = reply.finish == "length" and reply.text.strip()
    missing = unusable(reply)
    if reply.finish == "refused" or (cut and missing == unusable(Reply("…", "length"))):
        return None
    return missing


def certain(option: int, count: int) -> Shares:
    return [float(at == option) for at in range(count)]


def mean(shares: Iterable[Shares | None]) -> Shares | None:
    given = [one for one in shares if one]
    return [round(sum(column) / len(given), 7) for column in zip(*given, strict=True)] or None


def likeliest(shares: Shares, names: Iterable[str]) -> str:
    most = max(shares) - 1e-6
    tied = [name for name, share in zip(names, shares, strict=True) if share >= most]
    return UNDECIDED if tied[1:] else tied[0]


def yes(shares: Shares | None) -> bool | None:
    return None if not shares or abs(shares[1] - 0.5) < 1e-6 else shares[1] > 0.5


def ending(whole: bool, verdicts: Sequence[Verdict]) -> Row:
    """A row's least mass, what read it, and its status if no judge answered some question."""
    masses = [one.mass for one in verdicts if one.mass is not None]
    row: Row = {"mass": min(masses)} if masses else {}
    own = "logprobs" if masses else "rules"
    row[READ_BY] = "reader" if any(one.by_reader for one in verdicts) else own
    if whole:
        return row
    note = next((one.failure for one in verdicts if one.failure), "")
    return row | Missing("unjudged", note).row("unknown")
