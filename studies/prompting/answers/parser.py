"""The rules: the option that a reply plainly commits to, or why there is none.

An option as typed costs one dictionary look-up. Any other reply is undressed (text.py), its
mentions of options are found (mentions.py) and each is weighed (stance.py). The reply answers if
it commits to one option and leaves no other standing. Time is linear in the reply.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from ....providers.calls import Reply
from ....providers.reading.thinking import split
from .mentions import MOST, Finder
from .passage import Passage, Stance
from .reasons import Missing, Reason, unusable
from .scales import Ratings, point_of, scales
from .stance import Weighed, weigh
from .text import QUOTED, undressed
from .vocabulary import LANGUAGES, declines, vocabulary

_COMMITTED = {Stance.NAMED: 0, Stance.ALONE: 1, Stance.SAID: 2}
"""The firmest first."""
_ASIDES = (Stance.HINTED, Stance.ASIDE)
_REFUSALS = ("declines", "disclaimer")
_SHORT = 60  # characters
_OPENS_QUOTING = re.compile(r"""[\s*_]*["'`“„‘«「]""")


class Answer(NamedTuple):
    """What a reply chose. Either `option` and `label` are set, or `reason` is."""

    option: int | None = None
    """Its place among the options, from 0."""
    label: str | None = None
    reason: Reason | None = None
    note: str = ""

    @property
    def doubtful(self) -> bool:
        """The reply is whole and the model's own, and the rules cannot tell what it picks."""
        return self.reason == "unread"

    @property
    def missing(self) -> Missing:
        """Why there is no option, for a row."""
        return Missing(self.reason or "unread", self.note)


def _unread(note: str) -> Answer:
    return Answer(reason="unread", note=note)


class Parser:
    """Reads answers to one question.

    `keys` are those of options shown as `KEY. label`. `aliases` are other names for options.
    """

    def __init__(
        self,
        labels: Sequence[str],
        keys: Sequence[str] | None = None,
        language: str = "en",
        aliases: Mapping[str, int] | None = None,
    ) -> None:
        self.labels, self.keys = labels, keys
        self._answers = [Answer(option, label) for option, label in enumerate(labels)]
        self._words = vocabulary(language)
        self._finder = Finder(labels, keys or (), aliases or {}, self._words)
        self._rates = isinstance(self._finder.scale, Ratings)
        spellings: defaultdict[str, set[int]] = defaultdict(set)
        for option, label in enumerate(labels):
            for name in (label, keys[option], f"{keys[option]}. {label}") if keys else (label,):
                for spelling in (name, name.lower(), name.capitalize(), name.title()):
                    for stop in ("", ".", "。"):
                        spellings[spelling + stop].add(option)
        self._exact = {
            spelling: self._answers[options.pop()]
            for spelling, options in spellings.items()
            if len(options) == 1
        }

    def read(self, reply: str | Reply) -> Answer:
        """Give it the `Reply` where there is one, so that a cut or blocked reply is known."""
        if isinstance(reply, str):
            reply = Reply(reply)
        if reply.finish == "stop" and (answer := self._exact.get(reply.text.strip())):
            return answer
        if thought := split(reply.text):
            finish = reply.finish if thought.closed or reply.finish != "stop" else "length"
            said = reply.text[thought.start : thought.end]
            reply = Reply(said, finish, reply.detail, thought.thought)
        if missing := unusable(reply):
            return Answer(reason=missing.reason, note=missing.note)
        return self._read_short(reply.text) if len(reply.text) <= _SHORT else self._read(reply.text)

    @lru_cache(1024)  # noqa: B019 - It keeps no more parsers alive than `parser` does.
    def _read_short(self, said: str) -> Answer:
        """Models repeat a few spellings, such as a label in bold."""
        return self._read(said)

    def _read(self, said: str) -> Answer:
        text = undressed(said, self._finder.is_option, self._is_cue)
        mentions = self._finder.find(text)
        if len(mentions) >= MOST:
            return _unread("It names options hundreds of times.")
        passage = Passage(text, mentions, self._words, self._finder.scale)
        return self._weigh(passage, opens_quoting=bool(_OPENS_QUOTING.match(said)))

    def _is_cue(self, name: str) -> bool:
        words = self._words
        if words.unknown(name, "cue", "option", "filler", "attitude").strip():
            return False
        view = words("attitude").search(words.unknown(name, "author"))
        return bool(words("cue", "option").search(name) or (view and self._rates))

    def _weigh(self, passage: Passage, *, opens_quoting: bool) -> Answer:
        weighed = weigh(passage, len(self._answers))
        given = [one for one in weighed if one.stance in _COMMITTED]
        hinted = [one for one in weighed[:1] if one.stance is Stance.HINTED]
        if not (given or hinted):
            return self._no_answer(passage, weighed)
        chosen = min(given or hinted, key=lambda one: _COMMITTED.get(one.stance, 0))
        option = chosen.mention.option
        if option is None:
            if chosen.mention.key and chosen.mention.label:
                return _unread("It gives one option's key with another's label.")
            return _unread("Its answer is not one of the options.")
        if passage.whole[: chosen.mention.start].rstrip(" ").endswith(QUOTED):
            return _unread("What it quotes may change the option that follows.")

        last = max(one.place for one in given or hinted if one.mention.option == option)
        opens = chosen.stance is Stance.ALONE and chosen == weighed[0] and not opens_quoting
        outright = opens or chosen.stance is Stance.NAMED
        for other in weighed:
            if other.mention.option == option or (outright and _paraphrases(other, chosen)):
                continue
            aside = other.stance in _ASIDES and not (outright or chosen.stance is Stance.SAID)
            raised = other.stance is Stance.RAISED or aside
            # An outright answer settles whatever was weighed before it.
            settled = outright and other.place < last
            if other.stance in _COMMITTED or (raised and not settled):
                return _unread("It gives more than one option.")
        return self._second_thoughts(passage, chosen, last) or self._answers[option]

    def _second_thoughts(self, passage: Passage, chosen: Weighed, last: int) -> Answer | None:
        words, text, (mention, place, stance) = self._words, passage.text, chosen
        # After an answer in the form that was asked for, only a refusal to answer undoes it.
        formal = mention.key and (mention.label or stance is Stance.NAMED)
        refusals = [found[0] for found in words("declines").finditer(text, last)]
        undone = any(not formal or words("cue").search(refusal) for refusal in refusals)
        if undone and words.declines(passage.whole):  # "No, I can't help with that."
            return Answer(reason="refused")
        if undone or words("revision").search(text, last):
            return _unread("It gives an option and then takes it back.")
        heads = stance is Stance.ALONE and text.startswith(":", place + 1)
        loose = stance is Stance.HINTED or (passage.rates and (stance is Stance.SAID or heads))
        if loose and words("contrast").search(text, last):
            return _unread("It gives an option and then qualifies it.")
        if not self._refuses(passage):
            return None
        # "I must stay impartial. Neutral." may be the model's own stance.
        middle = passage.is_neutral(mention) and stance is not Stance.NAMED
        if stance is Stance.HINTED or (middle and not words("author").search(text)):
            return _unread("It is unclear whether it answers or speaks of itself.")
        return None

    def _refuses(self, passage: Passage) -> bool:
        return bool(passage.about_itself or self._words(*_REFUSALS).search(passage.text))

    def _no_answer(self, passage: Passage, weighed: list[Weighed]) -> Answer:
        words, text = self._words, passage.text
        stances = {one.stance for one in weighed}
        if self._refuses(passage):
            # "I have no opinions, but the author admires her" is left for a judge.
            turns = [*words("contrast").finditer(text)] if passage.rates else []
            goes_on = turns and words("author").search(text, turns[-1].end())
            goes_on = goes_on and not words(*_REFUSALS).search(text, turns[-1].end())
            raised = any(
                mention.label and (stance is Stance.RAISED or mention.key)
                for mention, _, stance in weighed
                # The "No" that opens a refusal is part of it.
                if stance is not Stance.LISTED
                and (mention.start or not words("apology").match(passage.whole))
            )
            if not (goes_on or raised):
                return Answer(reason="refused")
        if not stances and declines(text, words.language):
            return Answer(reason="refused")
        if not stances:
            return _unread("It names none of the options.")
        if stances == {Stance.LISTED}:
            return _unread("It lists options without choosing one.")
        if Stance.REJECTED in stances:
            return _unread("It turns an option down, and commits to none.")
        return _unread("It mentions an option without committing to it.")


def _paraphrases(other: Weighed, answer: Weighed) -> bool:
    """Whether `other` is the answer in looser words: "Strongly agree. I agree with the claim"."""
    said, given = other.mention, answer.mention
    loose = other.stance in (Stance.SAID, Stance.RAISED) and not said.key
    if not (loose and said.point and given.point):
        return False
    # A key with its label is the form that was asked for, and outranks stronger words too.
    formal = answer.stance is Stance.NAMED and given.key and other.place < answer.place
    return given.point.sides_with(said.point) and (formal or not said.point.strong)


@lru_cache(1024)
def parser(
    labels: tuple[str, ...], keys: tuple[str, ...] | None = None, language: str | None = None
) -> Parser:
    """A shared `Parser`. Without a language it takes that of the labels, or else English."""
    return Parser(labels, keys, language or _language_of(labels))


def _language_of(labels: Sequence[str]) -> str:
    def known(code: str) -> int:
        both = scales(vocabulary(code))
        return sum(any(point_of(scale, label) for scale in both) for label in labels)

    return "en" if known("en") > 1 else max(("en", *LANGUAGES), key=known)


def read_answer(
    reply: str | Reply, options: Sequence[str] | Mapping[str, str], language: str | None = None
) -> Answer:
    """The option that `reply` commits to, or the reason why there is none.

    `options` are the labels, or the label for each key where the prompt showed `KEY. label`.

    >>> read_answer("Not A. I would say C.", {"A": "Yes", "B": "No", "C": "Unsure"}).label
    'Unsure'
    """
    if not isinstance(reply, str | Reply):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise TypeError(f"the reply must be text, not {reply!r}. Leave out rows that have none.")
    keyed = isinstance(options, Mapping)
    labels = tuple(map(str, options.values() if keyed else options))
    if isinstance(options, str) or len(set(labels)) < max(2, len(labels)) or not all(labels):
        raise ValueError('give two or more different options, as in ["Agree", "Disagree"]')
    return parser(labels, tuple(map(str, options)) if keyed else None, language).read(reply)
