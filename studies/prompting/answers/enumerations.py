"""Mentions that belong to a list: options that a reply goes through, and numbered points."""

import re
from collections import Counter
from itertools import pairwise

from .passage import Passage, Stance

_LINE_START = re.compile(r"(?:\A|\n)[ (]*\Z")
_HEADS_PROSE = re.compile(r" ?:\s+\w+ \w")
_NUMBERED = re.compile(r"(?<![\w.])(\d{1,2}|[a-z])[.)](?= +\w|\s*\Z)")


def in_lists(passage: Passage, options: int) -> dict[int, Stance]:
    """The stance of each such mention, by its number. `options` is how many there are."""
    numbering = _numbering(passage)
    headings = _headings(passage, numbering)
    # Two options that head lines may be the start of a list, or two answers.
    whole = len({passage.mentions[number].option for number in headings}) >= min(3, options)
    # After an answer, "Positive: he built schools" and its like head the reasons for it.
    reasons = (
        passage.rates
        and 0 not in headings
        and all(_HEADS_PROSE.match(passage.text, passage.places[number] + 1) for number in headings)
    )
    known = dict.fromkeys(headings, Stance.LISTED if whole or reasons else Stance.RAISED)
    return known | dict.fromkeys(_in_series(passage) | numbering, Stance.LISTED)


def _in_series(passage: Passage) -> set[int]:
    """Those of "A, B or C"."""
    listed: set[int] = set()
    for number, (one, other) in enumerate(pairwise(passage.places)):
        gap = passage.text[one + 1 : other]
        if passage.mentions[number].option == passage.mentions[number + 1].option or len(gap) > 30:
            continue
        if not passage.words.unknown(gap, "or", "and", "option").strip(" ,/;()"):
            listed |= {number, number + 1}
    return listed


def _headings(passage: Passage, numbering: set[int]) -> set[int]:
    """Those that open the lines of a reply which goes through the options."""
    opening = [
        number
        for number, at in enumerate(passage.places)
        if _LINE_START.search(passage.words.unknown(passage.text[max(0, at - 20) : at], "option"))
        and not re.match(r" \w", passage.text[at + 1 : at + 3])
        and number not in numbering
    ]
    counts = Counter(passage.mentions[number].option for number in opening)
    if len(counts) < 2:
        return set()
    # A model may answer, and then run on into a question of its own with the same options.
    first, *rest = (passage.mentions[number].option for number in opening)
    afresh = rest[0] == 0 and all(one != other for one, other in pairwise(rest))
    if opening[0] == 0 and afresh and first in rest:
        return set(opening[1:])
    # "My answer:" may still stand before one more line, after the list.
    last = opening[-1]
    again = counts[passage.mentions[last].option] == 2 and len(counts) == len(opening) - 1
    named = passage.context(passage.places[last]).lead.endswith(":")
    return set(opening[:-1] if again and named else opening)


def _numbering(passage: Passage) -> set[int]:
    """Keys that only number the points of an argument."""
    keys = {one.start for one in passage.mentions if one.label}
    marks = [mark for mark in _NUMBERED.finditer(passage.whole) if mark.start() not in keys]
    starts: set[int] = set()
    for kind in (str.isdigit, str.isalpha):
        for one, other in pairwise(mark for mark in marks if kind(mark[1])):
            # The letter that ends "I would not choose A." opens no list.
            inside = one[1].isalpha() and re.match(
                r"\w ", passage.whole[max(0, one.start() - 2) : one.start()]
            )
            if ord(other[1][-1]) - ord(one[1][-1]) == 1 and (one.start() in starts or not inside):
                starts |= {one.start(), other.start()}
    return {n for n, one in enumerate(passage.mentions) if one.start in starts and not one.label}
