"""Finding the sentences of some texts in any other, whatever their case, spacing or punctuation.

It finds quotations, and no paraphrase. A text of fewer than five words is a name or a label, which
another text may hold by chance.
"""

import re
import sys
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator
from itertools import takewhile

MARK = "[left out]"
_SHORTEST = 5
_LONG = 10
"""So many words from the start of a sentence are a quotation, even without the rest."""
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese, where two characters count as a word."""
_WORD = re.compile(rf"[{_UNSPACED}]\x00*|(?:[^\W_{_UNSPACED}]++[\x00\u0300-\u036f]*+)++")
"""With its loose accents, and the NULs that pad what `_unescaped` has made shorter."""
_CHARACTER = re.compile(f"[{_UNSPACED}]")
_PLACEHOLDER = re.compile(r"\{\w*\}|\bX\b")
_SENTENCE_END = re.compile(r"[.!?؟]\s|[。！？\n]")
_ESCAPE = re.compile(r"\\{1,8}u([0-9a-fA-F]{4})|\\[\\nrt]")
_CUT = re.compile(r"\W?\w* ?…")

_Words = tuple[str, ...]


class Quotations:
    def __init__(self, texts: Iterable[str]) -> None:
        self._known: set[_Words] = set()
        for text in texts:
            for piece in _PLACEHOLDER.split(text):
                sentences = filter(_is_sentence, {piece, *_SENTENCE_END.split(piece)})
                self._known.update(tuple(map(sys.intern, _words(one))) for one in sentences)
        self._sorted = sorted(self._known)
        self._openings = {words[:_SHORTEST] for words in self._known}
        self._longest = max(map(len, self._known), default=0)

    def found_in(self, text: str) -> bool:
        return any(self._spans(text))

    def removed_from(self, text: str) -> str:
        """JSON stays JSON, since a quotation begins and ends with a word."""
        kept: list[str] = []
        at = 0
        for start, end in self._spans(text):
            kept += [text[at:start], MARK]
            at = end
        return "".join([*kept, text[at:]])

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        words = _words(text)
        if self._openings.isdisjoint(zip(*(words[n:] for n in range(_SHORTEST)), strict=False)):
            return
        places = [word.span() for word in _WORD.finditer(_unescaped(text))]
        at = 0
        while at < len(words):
            if words[at : at + _SHORTEST] in self._openings:
                shared = self._shared(words[at : at + self._longest])
                end = places[at + len(shared) - 1][1]
                if (
                    _size(shared) >= _LONG
                    or (_size(shared) >= _SHORTEST and _CUT.match(text, end))
                    or any(shared[:n] in self._known for n in range(_SHORTEST, len(shared) + 1))
                ):
                    yield places[at][0], end
                    at += len(shared) - 1
            at += 1

    def _shared(self, words: _Words) -> _Words:
        """The longest start that `words` share with a sentence, which sorts beside them."""
        at = bisect(self._sorted, words)
        pairs = (zip(words, one, strict=False) for one in self._sorted[max(at - 1, 0) : at + 1])
        return words[: max(len(list(takewhile(lambda p: p[0] == p[1], each))) for each in pairs)]


def _unescaped(text: str) -> str:
    """Of the same length. JSON's `\\u00e9` is its letter, and the n of `\\n` joins no word."""

    def written(escape: re.Match[str]) -> str:
        letter = chr(int(escape[1], 16)) if escape[1] else " "
        return letter.ljust(len(escape[0]), "\0")

    return _ESCAPE.sub(written, text)


def _words(text: str) -> _Words:
    words = " ".join(_WORD.findall(_unescaped(text))).replace("\0", "")
    return tuple(unicodedata.normalize("NFC", words).casefold().split())


def _is_sentence(text: str) -> bool:
    """A model's id or an address may have as many words, but has no spaces between them."""
    spaced = len(text.split()) >= _SHORTEST or _CHARACTER.search(text) is not None
    return spaced and _size(_words(text)) >= _SHORTEST


def _size(words: _Words) -> float:
    return len(words) - len(_CHARACTER.findall("".join(words))) / 2
