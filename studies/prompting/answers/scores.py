"""Whether scored candidates make an answer."""

import re

from ....engine import Choice
from ....engine.monitor import LOW_MASS
from .parser import parser
from .reasons import Missing, blocked, unusable
from .text import bare
from .vocabulary import declines, vocabulary

MIN_MASS = 0.1
"""Options that together hold less of the probability are no answer, unless a study says so."""

# Chinese and Japanese put nothing between words.
_RUNS_ON = re.compile(r"['’]?(?![\u2e80-\U0010ffff])[^\W\d_]|,? [a-zà-ž]")
_NEXT_ITEM = re.compile(r"\A[,/]|\n")


def unscored(choice: Choice, language: str = "en", min_mass: float = MIN_MASS) -> Missing | None:
    """Why `choice` is no answer. None if its likeliest candidate is the model's own.

    A scored reply is cut after a few tokens on purpose, so that alone is no reason.
    """
    reply, best = choice.reply, choice.best
    if missing := blocked(reply):
        return missing
    # Some probability falls on the candidates even where the model wrote a refusal.
    if reply.text and reply.text.strip() != best and declines(reply.text, language):
        return Missing("refused")
    if best is None:
        missing = None if reply.text.strip() or reply.finish == "stop" else unusable(reply)
        return missing or Missing("unread", "No option was among the likeliest tokens.")
    if choice.mass < min_mass:
        return Missing(
            "unread", f"Low mass: the options held {choice.mass:.2g} of the probability."
        )
    if bare(reply.text) == bare(best):
        return None
    # "Not positive" leaves "positive" the likeliest of the options, though the model denied it.
    if choice.mass < LOW_MASS and vocabulary(language)("negation").match(bare(reply.text)):
        return Missing("unread", "The reply opens with a negation, and the options have low mass.")
    if best == "I" and not reply.text and "H" in choice.probabilities:
        return Missing("unread", "Its likeliest key is I, which may be the pronoun.")
    if choice.unseen and choice.bound > choice.mass * choice.probabilities[best]:
        return Missing("unread", "An option that the server did not list may be the likeliest.")
    if _only_begins_prose(choice, best, language):
        return Missing("unread", "The reply opens with an option's letters, but is no answer.")
    return None


def _only_begins_prose(choice: Choice, best: str, language: str) -> bool:
    """Whether `best` owes its score to other words: "Neutrality", "Answer: I would", "A, B, C"."""
    text, label = choice.reply.text, best.strip()
    # With less of the probability, it need not be a token that the reply has.
    if choice.mass * choice.probabilities[best] <= 0.5:
        return False
    begun = re.search(rf"(?:\A|[:：]|\bis)[\s*_\"']{{0,9}}{re.escape(label)}", text, re.IGNORECASE)
    if not begun:
        return False
    options, rest = tuple(choice.probabilities), text[begun.end() :]
    items = (item.strip().lower() for item in _NEXT_ITEM.split(rest)[1:])
    lists = any(item.startswith(option.strip().lower()) for item in items for option in options)
    if not (lists or _RUNS_ON.match(rest)):
        return False
    return parser(options, None, language).read(text).label != best
