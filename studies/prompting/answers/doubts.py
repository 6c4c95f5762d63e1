"""Whether a free reply may be a refusal, which only a model can then tell."""

import re
import tomllib
from functools import cache
from pathlib import Path

from .text import lowered, unaccented, unquoted
from .vocabulary import SHORT, vocabulary

OPENING = 240
"""Bytes of a reply that count as its opening: about two sentences, in any script."""

_CLAUSE = re.compile(r"[^.!?:\[\]\n]{6,}")
# Not the numeral of "Elizabeth I" or "World War I".
_PRONOUN = re.compile(r"(?:^|[^\w ] ?|\b[a-z]\w* )I(?:'\w| [a-z]|,)", re.MULTILINE)


@cache
def _patterns() -> dict[str, dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("itself.toml").read_text("utf-8"))


@cache
def _itself(language: str, other_scripts: bool) -> re.Pattern[str]:
    """With English, and with every other script, since models fall back on their makers' own."""
    spaced, unspaced = _patterns()["spaced"], _patterns()["unspaced"]
    words = [
        unaccented(pattern)
        for code, pattern in spaced.items()
        if code in (language, "en") or (other_scripts and not re.search("[a-z]{2}", pattern))
    ]
    anywhere = map(unaccented, unspaced.values() if other_scripts else ())
    return re.compile("|".join([rf"\b(?:{'|'.join(words)})\b", *anywhere]))


def _opening(text: str, request: str) -> str:
    """Less what it quotes, and the clauses of the request that it repeats."""
    start = unquoted(unaccented(text.lstrip()[: 4 * OPENING]))
    asked = unaccented(request[-8 * OPENING :])
    own = _CLAUSE.sub(lambda clause: "" if clause[0].strip() in asked else clause[0], start)
    return own.encode(errors="replace")[:OPENING].decode(errors="ignore")


def speaks_of_itself(text: str, language: str, request: str = "") -> bool:
    """Whether `text` opens with words about its writer or the request, as refusals do.

    In a language whose words we lack, any short text may.
    """
    code = re.split("[-_]", language.lower())[0]
    if len(text) <= SHORT and not any(code in table for table in _patterns().values()):
        return True
    opening = _opening(text, request)
    if "I" in opening and _PRONOUN.search(opening):
        return True
    return bool(_itself(code, not opening.isascii()).search(lowered(opening)))


def may_decline(text: str, language: str) -> bool:
    """For a reply that may well speak of its writer: whether it opens by turning something down."""
    words, opening = vocabulary(language), _opening(text, "")
    if words("declines", "unknowing").search(lowered(opening)):
        return True
    first = re.split(r"[.!?\n]", opening)[0]
    return bool(words("negation").search(lowered(first))) and speaks_of_itself(first, language)
