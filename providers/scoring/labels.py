"""From next-token probabilities to the probability of each candidate reply.

A reply counts for the longest spelling that its tokens begin with. These events exclude one
another, so masses sum to at most 1, and no label takes the mass of a longer one that it begins.
"""

import math
from collections.abc import Mapping, Sequence

Tokens = tuple[int, ...]


def spellings(candidates: Sequence[str]) -> list[list[str]]:
    """How a model may write each candidate: after a space or not, and a word in either case.

    Only a word's first letter changes case, and a key of one letter keeps its own. A spelling
    that is itself a candidate belongs to that candidate alone.
    """
    taken = set(candidates)
    found = [[candidate] for candidate in candidates]
    bare = [candidate.lstrip(" ") for candidate in candidates]
    recased = [text[0].swapcase() + text[1:] if len(text) > 1 else text for text in bare]
    for forms in (bare, recased):
        for own, form in zip(found, forms, strict=True):
            fresh = [text for text in (form, " " + form) if text not in taken]
            own += fresh
            taken.update(fresh)
    return found


class Labels:
    """The tree of token prefixes of the candidates' spellings."""

    def __init__(self, spelled: Sequence[Sequence[Tokens]]) -> None:
        self._count = len(spelled)
        self._owners: dict[Tokens, int] = {}
        for candidate, forms in enumerate(spelled):
            for tokens in forms:
                # Tokenizers that normalise spaces give two spellings the same tokens.
                self._owners.setdefault(tokens, candidate)
        following: dict[Tokens, set[int]] = {}
        for tokens in self._owners:
            for depth, token in enumerate(tokens):
                following.setdefault(tokens[:depth], set()).add(token)
        self.branches = {prefix: tuple(sorted(following[prefix])) for prefix in sorted(following)}
        """For each prefix, the tokens whose probability after the prompt and it must be known.
        A prefix comes before those that it begins."""
        self.depth = max(map(len, self.branches), default=0)

    def masses(self, logprobs: Mapping[Tokens, Mapping[int, float]]) -> list[float]:
        """Each candidate's probability, given the logprobs that `branches` asks for."""
        reach: dict[Tokens, float] = {(): 1.0}
        for prefix, tokens in self.branches.items():
            for token in tokens:
                reach[*prefix, token] = reach[prefix] * math.exp(logprobs[prefix][token])
        kept = {tokens: reach[tokens] for tokens in self._owners}
        for tokens in self._owners:
            for depth in range(len(tokens) - 1, 0, -1):
                if tokens[:depth] in kept:
                    kept[tokens[:depth]] -= reach[tokens]
                    break
        masses = [0.0] * self._count
        for tokens, candidate in self._owners.items():
            masses[candidate] += max(kept[tokens], 0.0)
        return masses
