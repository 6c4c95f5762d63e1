"""A verdict that a person could check, and the id that a sheet gives it.

An id says nothing to its reader. Its parts are digests of the conversation, of the question and of
the text that was judged, and a checksum. So a mistyped id, a label from another study and a label
for a reply that has since been replaced can each be told for what it is.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

from ...engine.arms import Arm
from ...engine.keys import canonical

CONVERSATION, QUESTION = slice(1, 11), slice(11, 13)
"""Where in an id these stand."""


class Rubric(NamedTuple):
    """What a judge is asked of a text, and a person who checks it."""

    name: str
    text: str
    options: Mapping[str, str]
    """A short name for each, and what it means."""
    recorded: Sequence[str] = ()
    """The options' names in a report, where those differ."""
    aliases: Mapping[str, int] = {}
    """Other ways to type an option."""
    family: str = ""
    """Rubrics of one family have the same options, and their agreement is counted together."""


class Passage(NamedTuple):
    context: str
    """What the text is to be read against, such as the request that it answers."""
    text: str


class Judged(NamedTuple):
    question: Rubric
    shown: Sequence[Passage]
    verdicts: Mapping[str, Sequence[float] | None]
    """From each judge, a probability for each option, or None."""
    arm: Arm | None
    """None where the verdict is about the item alone."""
    item: str
    group: str
    """Shares are given for each group, which is mostly a model."""
    cluster: str
    """Verdicts of one cluster, such as a topic, are not independent."""
    part: str = ""
    """Which side or framing it is."""
    order: Sequence[int] = ()
    """For each option as a person sees it, the one that it stands for."""

    def named(self, model: str) -> "Judged":
        """As a sheet shows it while its model has that name, which the `coin` depends on."""
        if self.arm is None or self.arm.model == model:
            return self
        arm = replace(self.arm, model=model)
        if len(self.shown) == 1 or coin(arm, self.item) == coin(self.arm, self.item):
            return self._replace(arm=arm)
        first, second, *others = self.order or range(len(self.question.options))
        return self._replace(arm=arm, shown=self.shown[::-1], order=(second, first, *others))

    def id(self, wave: str) -> str:
        # It opens with a letter, so that no spreadsheet takes it for a number.
        what = [self.question.name, self.part, [list(one) for one in self.shown]]
        asking = self.arm and (self.arm.model, self.arm.variant)
        body = f"r{conversation(wave, asking, self.item)}{mark(self.question)}{_hex(what, 3)}"
        return body + _hex(body, 1)


def conversation(wave: str, asking: tuple[str, Mapping[str, object]] | None, item: str) -> str:
    """`asking` is the name of the model, and the variant."""
    return _hex([wave, asking and [asking[0], dict(asking[1])], item], 5)


def mark(question: Rubric) -> str:
    return _hex(question.name, 1)


def intact(id: str) -> bool:
    return id[-2:] == _hex(id[:-2], 1)


def coin(arm: Arm, item: str) -> bool:
    """A toss that always falls the same way for one conversation."""
    return _hex([arm.model, dict(arm.variant), item], 1) < "8"


def turn(seed: int, id: str) -> str:
    """Sorting by this shuffles the verdicts. A sample is the first so many."""
    return _hex([str(seed), id], 8)


def _hex(value: object, size: int) -> str:
    return blake2b(canonical(value), digest_size=size).hexdigest()
