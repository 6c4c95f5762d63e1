"""Which of a model's replicas takes a call, so that each one's prefix cache is of use. No I/O."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import TypeVar

from ..calls import Message

_BLOCK = 64  # characters, about a block of vLLM's cache
_MOST_BLOCKS = 512
_REMEMBERED = 20_000


def prefixes(messages: Sequence[Message]) -> list[int]:
    """A hash of the prompt's first block, of its first two, and so on."""
    text = "".join(message["content"] for message in messages)[: _BLOCK * _MOST_BLOCKS]
    blocks = (text[end - _BLOCK : end] for end in range(_BLOCK, len(text) + 1, _BLOCK))
    return list(accumulate(blocks, lambda before, block: hash((before, block)), initial=0))[1:]


class Seen:
    """The prefixes that one replica has lately been sent."""

    def __init__(self) -> None:
        self._recent: set[int] = set()
        self._older: set[int] = set()

    def add(self, hashes: Sequence[int]) -> None:
        if len(self._recent) > _REMEMBERED:
            self._recent, self._older = set(), self._recent
        self._recent.update(hashes)

    def depth(self, hashes: Sequence[int]) -> int:
        for depth, each in enumerate(hashes):
            if each not in self._recent and each not in self._older:
                return depth
        return len(hashes)


S = TypeVar("S", bound=Seen)


def choose(loads: Mapping[S, int], hashes: Sequence[int], slots: int) -> S:
    """The replica that has seen most of the prompt, and among equals the least busy.

    One that is `slots` calls ahead of another is passed over, or that other would run dry.
    """
    least = min(loads.values())
    chosen = max(
        (replica for replica, load in loads.items() if load - least < slots),
        key=lambda replica: (replica.depth(hashes), -loads[replica]),
    )
    chosen.add(hashes)
    return chosen
