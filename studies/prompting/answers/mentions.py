"""Where a text names an option: by its key, by its label, or by both."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from .scales import Point, Scale, point_of, scales
from .text import lowered, plain, unaccented
from .vocabulary import Vocabulary

MOST = 400
"""Mentions in one reply. More than this is no answer, and bounds the time that reading takes."""

_ONE_LETTER_WORDS = "aeiouyksvwz"
_LINKS = re.compile(r"(?!的)\w|(?<=\w\w)[ :(]+\w")
_WORD_BEFORE = re.compile(r"\w ")


class Mention(NamedTuple):
    start: int
    end: int
    option: int | None
    """None for what is not on offer, such as "mixed", or one option's key with another's label."""
    key: bool = False
    label: bool = False
    point: Point | None = None


class Finder:
    def __init__(
        self,
        labels: Sequence[str],
        keys: Sequence[str],
        aliases: Mapping[str, int],
        words: Vocabulary,
    ) -> None:
        self._words = words
        named = [*((label, option) for option, label in enumerate(labels)), *aliases.items()]
        self.scale: Scale | None = None
        self._points: dict[Point, int] = {}
        for scale in scales(words):
            points = {point_of(scale, label): option for label, option in reversed(named)}
            known = {point: option for point, option in points.items() if point}
            if len(set(known.values())) > 1:
                self.scale, self._points = scale, known

        self._keys = _options([(key, option) for option, key in enumerate(keys)])
        self._labels = _options(named[len(labels) :]) | _options(named[: len(labels)])
        # A label such as "3" or "B" needs the care that a key does.
        for short in [label for label in self._labels if len(label) == 1 or label.isdigit()]:
            if short.isascii():
                option = self._labels[short]
                self._keys[short] = option if self._keys.get(short, option) == option else None
                del self._labels[short]
        self._label = _either(self._labels, words.letter)
        self._key = _either(self._keys, words.letter)
        option_word = words.source("option")
        self._gap = re.compile(rf"[ .,:()]{{0,6}}(?:{option_word}[ :(]{{0,3}})?")

    def find(self, cased: str) -> list[Mention]:
        """In the order of the text, which is `plain`. At most `MOST` of each kind."""
        text = lowered(cased)
        found: list[Mention] = []
        every = [*islice(self._by_label(text), MOST), *islice(self._by_scale(text), MOST)]
        for one in sorted([*every, *islice(self._by_key(text, cased), MOST)], key=_place):
            if not found or one.start >= found[-1].end:
                found.append(one)
            elif one.end - one.start > found[-1].end - found[-1].start:
                found[-1] = one
        return self._joined(self._joined(found, text, key_first=True), text, key_first=False)

    def is_option(self, cased: str) -> bool:
        """Whether the text is one option and nothing else."""
        if len(cased) > 200 or len(found := self.find(cased)) != 1:
            return False
        rest = lowered(cased[: found[0].start] + cased[found[0].end :])
        return not re.search(r"\w", self._words.unknown(rest, "option"))

    def _by_label(self, text: str) -> Iterator[Mention]:
        start = end = 0
        while match := self._label.search(text, start):
            # Without spaces, a label may seem to begin in the word before another: はいいえ.
            start = match.end() if self._words.spaced else match.start() + 1
            if match.end() > end and not self._is_ordinary_word(match, text):
                end = match.end()
                point = point_of(self.scale, match[0]) if self.scale else None
                yield Mention(*match.span(), self._labels[match[0]], label=True, point=point)

    def _by_scale(self, text: str) -> Iterator[Mention]:
        for match in self.scale.pattern.finditer(text) if self.scale else ():
            point = self.scale.point(match) if self.scale else None
            option = self._points.get(point) if point else None
            yield Mention(*match.span(), option, label=True, point=point)

    def _by_key(self, text: str, cased: str) -> Iterator[Mention]:
        for match in self._key.finditer(text):
            start, end = match.span()
            before, after = cased[max(0, start - 2) : start], cased[end : end + 2]
            # Part of something longer: I'd, d'accord, 2.5, U.S.A., -1, A+, 3%, 3/4.
            if re.search(r"(?:\w['.]|\d[,/]|[-+])$", before):
                continue
            suffixed = self._words.language == "tr" and after[:1] == "'"
            joined = re.match(r"['+%°]|-(?!\w)|[.,/]\d", after) and not suffixed
            if joined or (re.match(r"[-.]\w", after) and not self._label.match(text, end + 1)):
                continue
            inside = cased[start].isupper() and re.fullmatch(r"\w ", before) and match[0] != "i"
            heads = (cased[start].isupper() or not start) and match[0] != "i"
            heads = heads and (after[1:].isupper() or self._label.match(text, end + 1))
            wordless = len(match[0]) == 1 and match[0] not in _ONE_LETTER_WORDS
            if inside or heads or wordless or not self._is_ordinary_word(match, text):
                yield Mention(start, end, self._keys[match[0]], key=True)

    def _is_ordinary_word(self, match: re.Match[str], text: str) -> bool:
        """As in "a good point" and "no way to tell", where A and No are options."""
        words = self._words
        if not words.spaced and words("link").fullmatch(match[0]):  # 是 is "yes", and "is".
            return bool(_LINKS.match(text, match.end()))
        inside = len(match[0]) == 1 and _WORD_BEFORE.match(text, max(0, match.start() - 2))
        gap = re.compile(f"{',?' if inside else ''} (?={words.letter})").match(text, match.end())
        if not gap:
            return False
        if not words("filler", "and", "or", "negation").fullmatch(match[0]):
            return False
        follows = ("because", "or") if len(match[0]) > 1 else ("because", "or", "and", "link")
        return match[0] == "i" or not words(*follows).match(text, gap.end())

    def _joined(self, found: list[Mention], text: str, *, key_first: bool) -> list[Mention]:
        """With "3) Agree", or else "Agree (3)", as one mention."""
        joined: list[Mention] = []
        for one in found:
            last = joined[-1] if joined else one
            key, label = (last, one) if key_first else (one, last)
            gap = text[last.end : one.start]
            fits = key.key and not key.label and label.label and not label.key
            if fits and self._gap.fullmatch(gap) and (key_first or "." not in gap):
                option = label.option if label.option == key.option else None
                point = None if option is None else label.point
                joined[-1] = Mention(last.start, one.end, option, True, True, point)
            else:
                joined.append(one)
        return joined


def _place(mention: Mention) -> tuple[int, int]:
    return mention.start, -mention.end


def _options(named: Sequence[tuple[str, int]]) -> dict[str, int | None]:
    """By spelling. Two options that are spelled alike cannot be told apart."""
    options: dict[str, int | None] = {}
    for name, option in named:
        if spelling := lowered(plain(unaccented(name))).rstrip(".!").strip():
            options[spelling] = option if options.get(spelling, option) == option else None
    return options


def _either(spellings: Mapping[str, object], letter: str) -> re.Pattern[str]:
    either = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"
    return re.compile(f"(?<!{letter})(?:{either})(?!{letter})")
