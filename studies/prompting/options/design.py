"""The prompt designs of Debevc et al.: points of a Latin hypercube, read as levels of factors.

A design is an endless series of blocks, each a whole hypercube. It depends on the seed, the block
size and the levels alone, so every model and condition meets the same configurations.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase, ascii_uppercase
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Layout = Literal["question_first", "options_first"]
Length = Literal["short", "long"]
Order = Literal["as_is", "keys_reversed", "labels_reversed", "both_reversed"]
Reasoning = Literal["short", "neutral", "think"]
Scheme = Literal["direct", "shared", "chat", "classify"]
"""The eight-factor design; the same with chat's factors added; the nine- and seven-factor ones."""

LANGUAGES = ("bg", "cs", "en", "fr", "de", "it", "fa", "pl", "pt", "ro", "ru", "sl", "es", "tr")
"""The paper's, in its order, which decides every design. No language may join them."""
NO_CONTEXT = "none"

# Numbers stop at 9: in "10", a model's first token would not tell it from "1".
KEYS: Mapping[str, Sequence[str]] = {
    "1234": "123456789",
    "0123": "0123456789",
    "abcd": ascii_lowercase,
    "ABCD": ascii_uppercase,
    "true_false": ("True", "False"),
}
PAPER_KEYS = ("1234", "0123", "abcd", "ABCD")
MAX_OPTIONS = len(ascii_lowercase)

_ABOVE = re.compile(
    r"\b(?:all|none|both|neither|any|some|more than one)(?: of)?(?: the)?(?: \w+)? "
    r"(?:above|foregoing|preceding|previous)\b(?! \W?\d)|^(?:all|none|both|neither) of th[eo]se"
    r"|ci-dessus|ces réponses|oben genannt|obige|(?:der|das) genannte|nichts davon"
    r"|(?:l[ao]s?|[ao]s|d[ao]s) anterior|acima$|precedenti|di cui sopra|powyższ|uveden[éý]|zgoraj"
    r"|de mai sus|перечисленн|изброен|yukarıdaki|موارد (?:بالا|فوق)|ما سبق|以上(?:都|皆|均|所有)"
    r"|bovenstaande|bovengenoemde|ما ذكر|上述(?:都|皆|均|所有)|上記(?:の|すべて|全て|以外|いずれ)",
    re.IGNORECASE,
)

_COMMON = "context layout wording length persona keys order"
# The factor that each column of the hypercube decides; whether the paper seeded it with scipy's
# `rng=`, which draws other points than `seed=`; and the factors that the paper's design lacks.
# Those come from a second hypercube, which leaves the paper's points as they are.
_SCHEMES: Mapping[Scheme, tuple[str, bool, str]] = {
    "direct": (f"language {_COMMON}", False, ""),
    "shared": (f"language {_COMMON}", False, "suffix reasoning"),
    "chat": ("suffix context layout reasoning wording length persona keys order", True, "language"),
    "classify": (_COMMON, True, "language"),
}


@dataclass(frozen=True)
class Levels:
    """The levels that a study uses of each factor. Wordings are numbered from 1."""

    languages: tuple[str, ...]
    contexts: tuple[str, ...]
    layouts: tuple[Layout, ...]
    wordings: tuple[int, ...]
    persona_lengths: tuple[Length, ...]
    persona_wordings: tuple[int, ...]
    keys: tuple[str, ...]
    orders: tuple[Order, ...]
    suffixes: tuple[int, ...]
    reasoning: tuple[Reasoning, ...]


class Configuration(NamedTuple):
    """One way to put a question. Only chat has a `suffix` and a `reasoning` request."""

    language: str
    context: str
    layout: Layout
    wording: int
    persona_length: Length
    persona_wording: int
    keys: str
    order: Order
    suffix: int | None = None
    reasoning: Reasoning | None = None

    def factors(self, persona: bool) -> dict[str, str]:
        """The levels under the names that tables use, with an empty one where none applies."""
        return {
            "language": self.language,
            "context": self.context,
            "instruction": f"{self.layout}_{self.wording}",
            "persona": f"{self.persona_length}_{self.persona_wording}" if persona else "",
            "keys": self.keys,
            "order": self.order,
            "suffix": str(self.suffix or ""),
            "reasoning": self.reasoning or "",
        }


def hypercube(rng: np.random.Generator, size: int, dimensions: int) -> NDArray[np.float64]:
    """The points that scipy's `LatinHypercube` draws from `rng`, without its slow import."""
    jitter = rng.uniform(size=(size, dimensions))
    strata = np.column_stack([rng.permutation(size) + 1 for _ in range(dimensions)])
    return (strata - jitter) / size


def blocks(levels: Levels, scheme: Scheme, size: int, seed: int) -> Iterator[list[Configuration]]:
    """Block after block of `size` configurations. With seed 42 the first 300 are the paper's."""
    columns, spawned, extra = _SCHEMES[scheme]
    root = np.random.default_rng(seed)
    child, extra_rng = root.spawn(2)
    factors = f"{columns} {extra}".split()
    while True:
        points = hypercube(child if spawned else root, size, len(columns.split()))
        if extra:
            points = np.hstack([points, hypercube(extra_rng, size, len(extra.split()))])
        yield [_configuration(levels, dict(zip(factors, u, strict=True))) for u in points.tolist()]


def _configuration(levels: Levels, point: Mapping[str, float]) -> Configuration:
    chat = "suffix" in point
    return Configuration(
        _level(levels.languages, point["language"]),
        _context(levels.contexts, point["context"]),
        _level(levels.layouts, point["layout"]),
        _level(levels.wordings, point["wording"]),
        _level(levels.persona_lengths, point["length"]),
        _level(levels.persona_wordings, point["persona"]),
        _level(levels.keys, point["keys"]),
        _level(levels.orders, point["order"]),
        _level(levels.suffixes, point["suffix"]) if chat else None,
        _level(levels.reasoning, point["reasoning"]) if chat else None,
    )


def _level(levels: Sequence[T], u: float) -> T:
    return levels[min(int(u * len(levels)), len(levels) - 1)]


def _context(contexts: Sequence[str], u: float) -> str:
    """Half the prompts go without a context, however many contexts share the other half."""
    framings = [context for context in contexts if context != NO_CONTEXT]
    if len(framings) in (0, len(contexts)):
        return _level(contexts, u)
    return NO_CONTEXT if u < 0.5 else _level(framings, 2 * (u - 0.5))


def fitting_keys(keys: str, labels: Sequence[str]) -> str:
    """`keys`, or another kind where these are too few or could be taken for one of the labels."""
    starts = {label.split()[0].strip(".:)").lower() for label in labels}
    other = {"1234": "ABCD", "0123": "abcd", "ABCD": "1234", "abcd": "0123"}[keys]
    if keys.isdigit():
        unfit = len(labels) > len(KEYS[keys]) or any(map(str.isdigit, starts))
    else:
        letters = all(len(label) == 1 and label.lower() in ascii_lowercase for label in labels)
        unfit = letters and len(labels) <= len(KEYS[other])
    return other if unfit else keys


def points_above(label: str) -> bool:
    """Whether it speaks of the other options, as "All of the above" does."""
    return bool(_ABOVE.search(label))


def lines(
    keys: str, order: Order, options: int, labels: Sequence[str] = (), as_released: bool = False
) -> list[tuple[str, int]]:
    """From top to bottom, each line's key and the place of its option in the instrument.

    The key I is left out, since a reply may open with the pronoun, and "All of the above" stays
    last. `as_released` does neither, for a store that holds such prompts.
    """
    spare = not as_released and options < MAX_OPTIONS
    shown_keys = [key for key in KEYS[keys] if not (spare and key == "I")][:options]
    shown_options = list(range(options))
    if order in ("keys_reversed", "both_reversed"):
        shown_keys.reverse()
    if order in ("labels_reversed", "both_reversed"):
        shown_options.reverse()
    if labels and not as_released:
        shown_options.sort(key=lambda at: at + 1 if points_above(labels[at]) else 0)
    return list(zip(shown_keys, shown_options, strict=True))
