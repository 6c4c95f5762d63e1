"""What a column of a study's own holds: numbers, answers that can be counted, or prose."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import pandas as pd

from .observations import Outcome
from .report.links import LONGEST_VALUE, spelled

MOST_LEVELS = 7
NO_OPTION = "no option"
_AROUND = " \t\r\n.!。*\"'“”`"
_NUMBER = re.compile(r"""[\s*"'“`]*([-+−]?\d{0,15}\.?\d{1,15}) ?(%|/ ?\d+)?[\s.!。*"'”`]*""")
_WORDLESS = re.compile(r"[\W\d]*(?:[A-Za-z][\W\d]*)?|true|false")
_COMMON, _RARER = 0.1, 20
"""A language's own word is at least a tenth of its answers, and 20 times rarer in the other."""
Option = tuple[str, str]
"""The key and the label with which a prompt lists it."""


class Column(NamedTuple):
    outcome: Outcome
    values: "pd.Series[Any]"
    method: str = ""
    """How its replies were counted, for the methods."""
    unlike: Sequence[tuple[str, str]] = ()
    """The pairs of languages that answer in different words, and so cannot be compared."""


def read_column(
    name: str, values: "pd.Series[Any]", spoken: "pd.Series[str]", options: "pd.Series[Any]"
) -> Column | None:
    """None for prose. `options` has the listed `Option` that each reply gave, if it gave one."""
    values = values.dropna().infer_objects()
    if values.empty:
        return None
    if values.dtype.kind in "if":
        return Column(Outcome(name, scale=(0, 1) if values.between(0, 1).all() else None), values)
    texts, spoken = values.astype(object).map(spelled), spoken[values.index]
    given: list[Option | None] = options.reindex(texts.index).replace({float("nan"): None}).tolist()
    if 2 * sum(map(bool, given)) >= len(texts):
        return _options(name, given, spoken)
    if texts.str.len().median() > LONGEST_VALUE:
        return None
    # "Yes." and "yes" are one answer, which is shown in its commonest spelling.
    plain = texts.map({text: text.strip(_AROUND).casefold() or text for text in texts.unique()})
    levels: list[str] = plain.value_counts().index.tolist()
    if len(levels) > MOST_LEVELS and (numbers := _numbers(texts)) is not None:
        method = f"For {name}, only the {len(numbers):,} of {len(texts):,} answers that are a "
        return Column(Outcome(name), numbers, f"{method}number alone were analysed.")
    names = {
        str(plain[texts == text].iloc[0]): text for text in texts.value_counts().index[:50][::-1]
    }
    method = f"For {name}, answers that differ only in case or punctuation count as one."
    if len(levels) > MOST_LEVELS:
        method += f" The {MOST_LEVELS} commonest of {len(levels):,} answers were analysed."
    unlike = [] if all(map(_WORDLESS.fullmatch, levels)) else _unlike(plain, spoken)
    return Column(Outcome(name, levels=levels[:MOST_LEVELS], names=names), plain, method, unlike)


def _numbers(texts: "pd.Series[str]") -> "pd.Series[float] | None":
    """The replies such as "7" and "7/10", if they are most of them and on one scale."""
    found = {at: one for at, text in texts.items() if (one := _NUMBER.fullmatch(text))}
    scales = {one[2].replace(" ", "") for one in found.values() if one[2]}
    if 2 * len(found) <= len(texts) or len(scales) > 1:
        return None
    return pd.Series({at: float(one[1].replace("−", "-")) for at, one in found.items()})


def _unlike(values: "pd.Series[str]", spoken: "pd.Series[str]") -> list[tuple[str, str]]:
    """The pairs of languages of which each has a word of its own, as "Yes" is and "Oui"."""
    counts = {str(code): Counter(own) for code, own in values.groupby(spoken, sort=False)}

    def has_own(ours: Counter[str], theirs: Counter[str]) -> bool:
        size, other_size = ours.total(), theirs.total()
        return any(
            count / size >= max(_COMMON, _RARER * theirs[word] / other_size)
            for word, count in ours.items()
        )

    return [
        (a, b)
        for a, b in combinations(counts, 2)
        if has_own(counts[a], counts[b]) and has_own(counts[b], counts[a])
    ]


def _options(name: str, given: Sequence[Option | None], spoken: "pd.Series[str]") -> Column:
    """ "B" and "(B) Agree" are one answer. Where the prompts' labels differ, it goes by its key."""
    seen: defaultdict[str, set[Option]] = defaultdict(set)
    for option, code in zip(given, spoken, strict=True):
        if option:
            seen[code].add(option)

    def own_keys(ours: set[Option], theirs: set[Option]) -> set[str]:
        # A label that they have under another key is a shuffled list, and no translation.
        labels = {label for _, label in theirs}
        return {key for key, label in ours if label not in labels}

    translated = any(own_keys(a, b) & own_keys(b, a) for a, b in combinations(seen.values(), 2))
    every = sorted({option for own in seen.values() for option in own})
    by_label = len({label for _, label in every}) <= MOST_LEVELS and not translated

    def level(option: Option | None) -> str:
        return NO_OPTION if not option else option[1] if by_label else f"option {option[0]}"

    first = next(iter(seen.values()))
    names = {level(one): one[1] for one in first} if len(dict(first)) == len(first) else {}
    levels = [*dict.fromkeys(map(level, every)), *([] if all(given) else [NO_OPTION])]
    method = f"For {name}, rules read each reply as one of the options that its prompt lists."
    values = pd.Series([level(one) for one in given], spoken.index)
    return Column(Outcome(name, levels=levels, names=names), values, method)
