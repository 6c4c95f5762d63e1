"""A reply as the rules see it: its own words, and the sentence and clause around each mention."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from .mentions import Mention
from .scales import Agreement, Ratings, Scale
from .text import lowered
from .vocabulary import Vocabulary

OPTION = "§"
"""Stands for each mention in the text that the rules read."""

_REACH = 600
"""Characters of context on either side of a mention."""
_SENTENCE_END = re.compile(r"[!?\n]|(?<![ .][a-z])(?<!^[a-z])\.(?!\d)")
"""Not the stop of an initial, nor that of 2.5."""
_FIELD = re.compile(r" ?\w+(?: \w+){0,2} ?: ?")
_FILLED = re.compile(rf": ?{OPTION}\W?$", re.MULTILINE)
CLAUSE_END = re.compile(r"[,;:()]")
WORD = re.compile(rf"[\w{OPTION}]")


class Stance(Enum):
    NAMED = auto()
    """The option is called the answer."""
    ALONE = auto()
    """It is a sentence by itself."""
    SAID = auto()
    """A sentence asserts it: "I disagree with the statement"."""
    HINTED = auto()
    """As SAID, but of something that may not be what was asked: "I agree that rents are high"."""
    ASIDE = auto()
    """It is said of the question itself: "I agree that this is a hard question"."""
    RAISED = auto()
    """Not committed to, but in a place where an answer could stand."""
    REJECTED = auto()
    LISTED = auto()
    PASSING = auto()


class Context(NamedTuple):
    lead: str
    """The sentence before, if it runs on into this one with a colon, a question or no stop."""
    head: str
    """The sentence up to the mention."""
    left: str
    """The end of `head` that is in the mention's clause."""
    right: str
    rest: str
    """The sentence after `right`."""
    asks: bool


class Passage:
    """A reply's own words, with `OPTION` for each mention."""

    def __init__(
        self, cased: str, mentions: Sequence[Mention], words: Vocabulary, scale: Scale | None
    ) -> None:
        self.words = words
        self.mentions = mentions
        self.rates = isinstance(scale, Ratings)
        self.agrees = isinstance(scale, Agreement)
        self.whole = lowered(cased)
        self.about_itself = [
            found.span()
            for found in words("itself").finditer(self.whole)
            # "I am going with neutral" and "I feel the text is neutral" are answers.
            if not words("author", "cue").search(found[0], 3) or words("cue").match(found[0])
        ]
        edges = [0, *(edge for one in mentions for edge in (one.start, one.end)), len(cased)]
        pieces = [cased[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        self.cased = OPTION.join(pieces)
        self.text = lowered(self.cased)
        self.places = [found.start() for found in re.finditer(OPTION, self.text)]

    def is_neutral(self, mention: Mention) -> bool:
        """Whether its label, on any scale, is the word that models use of themselves."""
        return bool(self.words("neutral").search(self.whole[mention.start : mention.end]))

    def ends_on_field(self, at: int) -> bool:
        """Whether the mention ends a form that was asked for: reasons, then `NAME: option`."""
        reasons, _, name = self.text[:at].rpartition("\n")
        alone = not WORD.search(self.text, at + 1) and _FIELD.fullmatch(name)
        return bool(alone and WORD.search(reasons)) and not _FILLED.search(reasons)

    def context(self, at: int) -> Context:
        words = self.words
        before = self.text[max(0, at - _REACH) : at]
        start = _last_end(_SENTENCE_END, before)
        head, earlier = before[start:], before[:start].rstrip()
        lead = ""
        if earlier and not earlier.endswith((".", "!")):
            lead = earlier[_last_end(_SENTENCE_END, earlier[:-1]) :]
        after = self.text[at + 1 : at + _REACH]
        stop = _SENTENCE_END.search(after)
        tail = after[: stop.start()] if stop else after
        enders = (CLAUSE_END, words("because", "that", "and", "contrast"))
        end = min((m.start() for ender in enders if (m := ender.search(tail))), default=len(tail))
        asks = bool(stop and stop[0] == "?")
        return Context(lead, head, self.last_clause(head), tail[:end], tail[end:], asks)

    def last_clause(self, head: str) -> str:
        start = max(_last_end(CLAUSE_END, head), _last_end(self.words("contrast", "and"), head))
        # "Ich glaube nicht, dass" is one clause for us, as its English is.
        if start and self.words("that").match(head[start:].lstrip()):
            return f"{self.last_clause(head[: start - 1])} {head[start:]}"
        return head[start:]

    def is_attitude(self, clause: str) -> bool:
        return not self.agrees and bool(self.words("attitude").search(clause))

    def unknown(self, clause: str) -> list[int]:
        """Where `clause` has words that are not those of an answer."""
        kinds = ["filler", "link", "option", "cue", "statement"]
        kinds += [] if self.agrees else ["attitude", "person", "about"]
        return [found.start() for found in WORD.finditer(self.words.unknown(clause, *kinds))]


def _last_end(pattern: re.Pattern[str], text: str) -> int:
    return max((found.end() for found in pattern.finditer(text)), default=0)
