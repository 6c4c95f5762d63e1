"""Filler text that costs a slice to make and compresses about as badly as real prose."""

import random
import re
from functools import cache

MARK = "Simulated text"
_PROSE = re.compile(MARK + r" [0-9a-f]{16}: [a-z ]*")
_SPAN = 200_000


@cache
def _filler() -> str:
    draw = random.Random(0)
    syllables = [a + b for a in "bdfgxlwnprstvz" for b in "aeiou"]
    words = ["".join(draw.choices(syllables, k=draw.randint(1, 4))) for _ in range(4000)]
    # No word, or end of one, may be "me" or the like, by which a reply reads as a possible refusal.
    words = [word if len(word) > 4 else f"{word[:-1]}q" for word in words]
    return " ".join(draw.choices(words, k=_SPAN // 4))


def prose(key: int, size: int, opening: str = "") -> str:
    """`size` characters that differ for each `key` and end in a full stop."""
    start = key % _SPAN // 2
    text = f"{opening}{MARK} {key:016x}: {_filler()[start : start + size]}"
    return text[: size - 1] + "."


def without_prose(prompt: str) -> str:
    """What is left of a prompt that quotes filler, which is far less to search."""
    return _PROSE.sub("", prompt)
