"""Whether a free reply may be a refusal, which only a model can then tell."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .text import lowered, unaccented, unquoted
from .vocabulary import LANGUAGES, SHORT, base, vocabulary

OPENING = 240
"""Bytes of a reply that count as its opening: about two sentences, in any script."""

_CLAUSE = re.compile(r"[^.!?:\[\]\n]{6,}")
# Not the numeral of "Elizabeth I" or "World War I".
_PRONOUN = re.compile(r"(?:^|[^\w ] ?|\b[a-z]\w* )I(?:'\w| [a-z]|,)", re.MULTILINE)
_ENGLISH = re.compile(r"\b(?:the|and|who|(?:is|was) an?)\b")
# Scripts from Thai on have no spaces, or words that the patterns find without them.
_REST_OF_WORD = re.compile(r"[^\W\u0e00-\U0010ffff]{0,40}")


class _Words(NamedTuple):
    """Those by which a writer speaks of itself."""

    of: dict[str, re.Pattern[str]]
    """By language."""
    latin: list[str]
    other_scripts: list[str]
    any_latin: re.Pattern[str]
    """Finds where a word of any language in Latin letters begins, in one pass for them all."""


@cache
def _itself() -> _Words:
    tables = tomllib.loads(Path(__file__).with_name("itself.toml").read_text("utf-8"))
    spaced = {code: rf"\b(?:{words})\b" for code, words in tables["spaced"].items()}
    every = spaced | tables["unspaced"]
    latin = [code for code, words in spaced.items() if re.search("[a-z]{2}", words)]
    joined = "|".join(tables["spaced"][code] for code in latin)
    return _Words(
        {code: re.compile(unaccented(words)) for code, words in every.items()},
        latin,
        [code for code in every if code not in latin],
        re.compile(rf"\b(?=\w)(?=(?:{unaccented(joined)})\b)"),
    )


def _opening(text: str, request: str) -> str:
    """Less what it quotes, and the clauses of the request that it repeats. No word is cut."""
    start = unquoted(unaccented(_first(text.lstrip(), 4 * OPENING)))
    asked = unaccented(request[-8 * OPENING :])
    own = _CLAUSE.sub(lambda clause: "" if clause[0].strip() in asked else clause[0], start)
    return _first(own, len(own.encode(errors="replace")[:OPENING].decode(errors="ignore")))


def _first(text: str, count: int) -> str:
    rest = _REST_OF_WORD.match(text, count)
    return text[: rest.end() if rest else count]


def _speaking(opening: str, language: str) -> Iterator[str]:
    """The languages in which `opening` speaks of its writer, since models may answer in another.

    One language's "I" is another's "in", so a third one in Latin letters needs two of its words.
    """
    if "I" in opening and _PRONOUN.search(opening):
        yield "en"
    text, words = lowered(opening), _itself()
    for code in {language, "en", *(() if text.isascii() else words.other_scripts)}:
        if code in words.of and words.of[code].search(text):
            yield code
    if _ENGLISH.search(text) or len(starts := [*words.any_latin.finditer(text)]) < 2:
        return
    for code in words.latin:
        own = words.of[code]
        has_one = any(own.match(text, at.start()) for at in starts)
        if has_one and len({word[0] for word in own.finditer(text)}) > 1:
            yield code


def speaks_of_itself(text: str, language: str, request: str = "") -> bool:
    """Whether `text` opens with words about its writer or the request, as refusals do.

    In a language whose words we lack, any short text may.
    """
    if len(text) <= SHORT and base(language) not in _itself().of:
        return True
    return any(_speaking(_opening(text, request), base(language)))


def may_decline(text: str, language: str) -> bool:
    """For a reply that may well speak of its writer: whether it opens by turning something down.

    Where we lack a language's words for that, any opening that speaks of its writer may.
    """
    opening = _opening(text, "")
    spoken = {*_speaking(opening, base(language))}
    if spoken.difference(LANGUAGES):
        return True
    first = re.split(r"[.!?\n]", opening)[0]
    return any(
        words("declines", "unknowing").search(lowered(opening))
        or (words("negation").search(lowered(first)) and speaks_of_itself(first, language))
        for words in map(vocabulary, {language, *spoken})
    )
