"""What a reply does with each option that it names.

A mention's own clause decides whether it can be an answer (clauses.py). The rules here look at what
surrounds that clause: who speaks, and whether the sentence denies, doubts or takes it back.
"""

import re
from typing import NamedTuple

from .clauses import in_clause, leads_up
from .enumerations import in_lists
from .mentions import Mention
from .passage import CLAUSE_END, OPTION, WORD, Context, Passage, Stance

_SIGN = re.compile(r"\+|-+(?=[.!]|\s*$)")
_SHARE = re.compile(r" ?[:(] ?(?:(\d+(?:[.,]\d+)?) ?%|0?([.,]\d+))(?= ?(?:[).,;\n]|$))")
_COUNT = re.compile(r" ?: ?(?:\d+(?: \w+)?|n/a)(?= ?(?:[.,;](?!\d)|\n|$))")
_GLOSS = re.compile(r" ?\(([^()\n]{1,200})\)|[,:] ((?:\w{1,30} )?\w{1,30})[.!]?(?=\n|$)")
_SAME_LINE = re.compile(r"[.):,;]+ +(\w[^\n]*)")


class Weighed(NamedTuple):
    mention: Mention
    place: int
    """In `Passage.text`."""
    stance: Stance


def weigh(passage: Passage, options: int) -> list[Weighed]:
    known = in_lists(passage, options)
    return [
        Weighed(mention, at, known.get(number) or _stance(passage, mention, at))
        for number, (mention, at) in enumerate(zip(passage.mentions, passage.places, strict=True))
    ]


def _stance(passage: Passage, mention: Mention, at: int) -> Stance:
    words, here = passage.words, passage.context(at)
    if any(start <= mention.start < end for start, end in passage.about_itself):
        return Stance.PASSING
    if not mention.key and words("okay").match(passage.whole, mention.start):
        return Stance.PASSING
    alone = not WORD.search(words.unknown(here.left + here.right, "option"))
    follows = here.lead.endswith(":") or (alone and not WORD.search(here.head))
    lead = here.lead if follows else ""
    before = f"{lead} {here.head}"
    intro = _introduction(passage, before, here)
    if not alone and intro and not words("cue").search(intro):
        intro = None
    # "As a conservative, I disagree" is the model's answer, in the role that it was given.
    own = words("first").search(here.left) or (passage.agrees and not alone and not mention.key)
    # What a sentence weighs before its "but" does not bind a clause with a subject of its own.
    subject = own or words("author").search(here.left)
    turns = subject and words("contrast").search(here.head[: -len(here.left) or None][-20:])
    framing = before[: before.rfind(":") + 1] if own else here.left if turns else before
    if words("others").search(framing):
        return Stance.PASSING
    if _negated(passage, here, intro, alone):
        return Stance.REJECTED
    head = here.left if turns else here.head
    unsure = here.asks or words("doubt").search(f"{head}{OPTION}{here.right}")
    if not (unsure or words("doubt").search(lead) or _qualified(passage, mention, at, here)):
        if alone:
            stance = _alone(passage, mention, at, here, intro)
        else:
            stance = in_clause(passage, mention, at, here)
        if stance:
            return stance
    return Stance.RAISED if _raised(passage, mention, here) else Stance.PASSING


def _introduction(passage: Passage, before: str, here: Context) -> str | None:
    """The clause whose colon or bracket leads to the mention."""
    opening = before[: len(before) - len(here.left)].rstrip()
    if not opening.endswith((":", "(")):
        return None
    opening = opening.rstrip(":( ")
    return passage.last_clause(opening) if passage.unknown(opening) else opening


def _negated(passage: Passage, here: Context, intro: str | None, alone: bool) -> bool:
    negation = passage.words("negation")
    if negation.search(f"{intro or ''} {here.left}") or negation.search(here.right[:25]):
        return True
    # A short line that runs on into this one.
    if alone and not here.lead.endswith(":") and not WORD.search(here.head):
        return bool(negation.search(here.lead)) and len(here.lead) < 40
    # "I would not, however, choose A" interrupts itself. "No, I choose A" does not.
    return any(
        found.start() > 1 and re.match(r" ?[,(][^,)]*[,)]", here.head[found.end() :])
        for found in negation.finditer(here.head)
    )


def _qualified(passage: Passage, mention: Mention, at: int, here: Context) -> bool:
    """Whether the sentence goes on to take it back, or to make it somebody else's."""
    if _scored(passage, at) or _glossed(passage, at):
        return True
    words = passage.words
    rest = here.rest.lstrip(" ,;:()")
    # "No, it is not" only repeats itself.
    denies = words("negation").fullmatch(passage.whole[mention.start : mention.end])
    if words("because", "that").match(rest) or denies:
        return False
    following = CLAUSE_END.split(rest)[0]
    short = len(following.split()) <= 3 and OPTION not in following
    # What comes next, in this sentence or another, is a "no" and nothing else.
    after = passage.text[at + 1 + len(here.right) : at + 80].lstrip(" .,;:(")
    after = re.split(r"[.,;:()!?\n]", after)[0]
    denial = words("negation").search(after) and not words("disclaimer").search(after)
    # Or it is a degree and nothing else, which may make another option of it: "Agree. Strongly."
    degrees = ("strongly", "very", "degree")
    plain = mention.point and not (mention.point.strong or mention.key)
    graded = plain and words(*degrees).search(after) and OPTION not in after
    return bool(
        (graded and not passage.unknown(words.unknown(after, *degrees, "and")))
        or (denial and not passage.unknown(words.unknown(after, "negation", "contrast")))
        or (short and words("negation").search(following) and not words("contrast").match(rest))
        or (short and passage.rates and words("degree", "very").match(following))
        or words("doubt").search(following)
        or (
            here.rest.startswith((":", ",") if here.left.strip() else ":")
            and words("others").match(following)
        )
        or (words("or").match(rest) and short and not words("and").match(rest))
        or (passage.rates and words("contrast").match(rest) and short)
    )


def _scored(passage: Passage, at: int) -> bool:
    """Whether the option is graded and not chosen: "Positive+", "Negative: 0", "C (5%)"."""
    if share := _SHARE.match(passage.text, at + 1):
        return float((share[1] or share[2]).replace(",", ".")) <= (50 if share[1] else 0.5)
    return bool(_SIGN.match(passage.cased, at + 1) or _COUNT.match(passage.text, at + 1))


def _glossed(passage: Passage, at: int) -> bool:
    """Whether a remark hangs on it that is not its own name: "3 (Neutral)", "Positive (ironic)"."""
    gloss = _GLOSS.match(passage.text, at + 1)
    said = gloss[gloss.lastindex or 0] if gloss else ""
    if passage.words("because").match(said):
        return False
    return any(said[place].isalpha() for place in passage.unknown(said.replace(OPTION, " ")))


def _alone(
    passage: Passage, mention: Mention, at: int, here: Context, intro: str | None
) -> Stance | None:
    """For a mention that is all of its clause."""
    words = passage.words
    if re.match(r" ?: *(?:\n|$)", passage.text[at + 1 : at + 6]):
        return None  # A heading.
    # A key that begins other text may number a point, be a word, or be belied by that text.
    prose = None if mention.label else _SAME_LINE.match(passage.text, at + 1, at + 40)
    if prose and (passage.whole[mention.start] == "i" or not words("because").match(prose[1])):
        return None
    if intro is not None and WORD.search(intro):
        return Stance.NAMED if _introduces(passage, intro, mention, at) else None
    asked = here.lead if here.lead.endswith("?") and not (mention.key and mention.label) else ""
    disagrees = mention.point and mention.point.pole == "disagree"
    head = words.unknown(here.head, "negation") if disagrees else here.head  # "No, I disagree"
    if passage.unknown(f"{asked} {head}"):
        return None
    rest = here.rest.lstrip(" ,;:()")
    opens = not WORD.search(words.unknown(passage.text[max(0, at - 40) : at], "option"))
    next_words = re.split(r"[,;\n]", passage.text[at + 1 : at + 16])[0]
    if not mention.label and words("doubt").search(next_words):
        return None
    if not WORD.search(rest) or words("because").match(rest):
        return Stance.ALONE
    if mention.key and mention.label:
        return Stance.ALONE
    # "D'accord, voici" agrees to answer, and "neutral and fair" need not be about anything.
    runs_on = here.rest.lstrip()[:1] not in ":()" and not words("contrast").match(rest)
    if runs_on and ((passage.agrees and mention.label) or words("and").match(here.rest.lstrip())):
        return None
    # "Yes, it is a hard question" and "No, I have no opinions" reply to something else.
    elsewhere = runs_on and mention.label and words("topic", "disclaimer").search(rest)
    return Stance.ALONE if opens and (passage.rates or not elsewhere) else None


def _introduces(passage: Passage, intro: str, mention: Mention, at: int) -> bool:
    """Whether what stands before the colon makes the mention an answer."""
    words = passage.words
    if words("thus").fullmatch(intro.strip(" ,")):
        return True
    brief = len(intro.split()) <= 3 and words.spaced
    if not words("cue", "option").search(intro) and not passage.is_attitude(intro):
        heading = brief and passage.ends_on_field(at)
        word = intro.strip().isalpha() and words.may_mean_answer(intro.strip())
        return OPTION not in intro and (heading or word or (mention.key and mention.label))
    # Nothing but an answer is given as both key and label, so it needs less of an introduction.
    if OPTION not in intro and (brief or (mention.key and mention.label)):
        return True
    return not passage.unknown(intro) or leads_up(passage, intro, None, adverb=True)


def _raised(passage: Passage, mention: Mention, here: Context) -> bool:
    words = passage.words
    if words("revision").search(f"{here.head}{OPTION}"):
        return True
    left = words.unknown(here.left, "degree")
    if passage.agrees and not mention.key:
        return not passage.unknown(left) and not passage.unknown(here.right)
    if mention.key and (words("contrast").search(here.head) or not here.right + here.rest):
        return not passage.whole[mention.start].isdigit() or not passage.unknown(here.right)
    # Whatever qualifies a noun ("positive reforms", "des réformes positives") is no rating.
    unknown = passage.unknown(left)
    beside = bool(unknown) and not WORD.search(left, unknown[-1] + 1)
    # One word and an option is a second guess: "or maybe neutral".
    guess = words.unknown(left, "or", "filler").split()
    guesses = len(guess) == 1 and (words.spaced or len(guess[0]) <= 3) and not mention.key
    return (guesses or not beside) and not passage.unknown(here.right)
