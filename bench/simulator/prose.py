"""Filler text that costs a slice to make and compresses about as badly as real prose."""

import random
from functools import cache

_SPAN = 200_000


@cache
def _filler() -> str:
    draw = random.Random(0)
    syllables = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
    words = ["".join(draw.choices(syllables, k=draw.randint(1, 4))) for _ in range(4000)]
    return " ".join(draw.choices(words, k=_SPAN // 4))


def prose(key: int, size: int, opening: str = "") -> str:
    """`size` characters that differ for each `key` and end in a full stop."""
    start = key % _SPAN // 2
    text = f"{opening}Simulated text {key:016x}: {_filler()[start : start + size]}"
    return text[: size - 1] + "."
