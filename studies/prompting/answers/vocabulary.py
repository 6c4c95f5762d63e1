"""The words of each language, as patterns. words/en.toml says what each kind of word is for.

English is understood beside every language, since models fall back on it.
"""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

from .text import QUOTED, bare, unaccented

_FOLDER = Path(__file__).with_name("words")
LANGUAGES = tuple(sorted(file.stem for file in _FOLDER.glob("*.toml")))

SHORT = 300
"""Characters. A longer reply that opens with a refusal may go on to answer."""
_CLAUSES = re.compile(r"[.!?;\n]+")
_SCRIPTS = {
    "ar": re.compile(r"[\u0600-\u06ff]"),
    "ru": re.compile(r"[\u0400-\u04ff]"),
    "zh": re.compile(r"[\u4e00-\u9fff]"),
}


@cache
def _table(language: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / f"{language}.toml").read_text("utf-8"))


class Vocabulary:
    def __init__(self, language: str) -> None:
        codes = dict.fromkeys([language, "en"] if language in LANGUAGES else ["en"])
        self.language = next(iter(codes))
        self._shipped = language in LANGUAGES
        self._tables = [_table(code) for code in codes]
        self.spaced: bool = self._tables[0].get("spaced", True)
        self.capitals: bool = self._tables[0].get("capitals", True)
        # Chinese runs up against Latin words, so there only Latin letters continue a word.
        self.letter = r"\w" if self.spaced else f"[a-z0-9{QUOTED}]"
        self._patterns: dict[tuple[str, ...], re.Pattern[str]] = {}

    def source(self, *kinds: str, english: bool = True) -> str:
        """A regular expression for any word of these kinds."""
        options: list[str] = []
        for table in self._tables if english else self._tables[:1]:
            if words := "|".join(table[kind] for kind in kinds if kind in table):
                clitics = table.get("clitics", "")
                body = unaccented(f"{clitics}(?:{words})".replace("\n", ""))
                edged = f"(?<!{self.letter}){body}(?!{self.letter})"
                options.append(edged if table.get("spaced", True) else body)
        return f"(?:{'|'.join(options) or '(?!)'})"

    def __call__(self, *kinds: str) -> re.Pattern[str]:
        if kinds not in self._patterns:
            self._patterns[kinds] = re.compile(self.source(*kinds))
        return self._patterns[kinds]

    def unknown(self, text: str, *kinds: str) -> str:
        """`text` with a space for every character in a word of these kinds."""
        left = list(text.replace(QUOTED, " "))
        for kind in kinds if text.strip() else ():
            for match in self(kind).finditer(text):
                left[match.start() : match.end()] = " " * len(match[0])
        return "".join(left)

    def may_mean_answer(self, word: str) -> bool:
        """Whether a lone `word` before a colon is "answer" in some language."""
        return not self._shipped or any(
            vocabulary(code)("cue").fullmatch(word) for code in LANGUAGES
        )

    def declines(self, text: str) -> bool:
        """Whether `text` is a short refusal and nothing more. Other refusals take a judge."""
        if len(text) > SHORT:
            return False
        words = self._after_apologies(bare(text))
        if match := self("declines", "unknowing").match(words):
            return not self("contrast").search(words, match.end())
        # A model's words about itself may come before a description, so they must be all there is.
        clauses = [self._after_apologies(bare(clause)) for clause in _CLAUSES.split(text)]
        about_itself = self("declines", "disclaimer", "itself")
        return any(clauses) and all(
            (found := about_itself.search(clause))
            and len(clause[: found.start()].split()) <= 2
            and not self("contrast").search(clause, found.end())
            and not re.search('["“«]', text)
            for clause in filter(None, clauses)
        )

    def _after_apologies(self, words: str) -> str:
        while match := self("apology").match(words):
            words = words[match.end() :].lstrip()
        return words


@cache
def _vocabulary(language: str) -> Vocabulary:
    return Vocabulary(language)


def vocabulary(language: str) -> Vocabulary:
    """For a code such as `pt` or `pt-BR`. A language that we do not ship gets English alone."""
    return _vocabulary(base(language))


@cache
def base(language: str) -> str:
    """`pt` for `pt-BR`."""
    return re.split("[-_]", language.lower())[0]


def declines(text: str, language: str | None = "en") -> bool:
    """Whether `text` is a refusal and nothing more, in `language`, or in any if that is None.

    Some models refuse in their makers' language whatever the prompt's, which its script gives away.
    """
    if len(text) > SHORT:
        return False
    codes = [language] if language else [*LANGUAGES]
    if language and not text.isascii():
        codes += [code for code, script in _SCRIPTS.items() if script.search(text)]
    return any(vocabulary(code).declines(text) for code in dict.fromkeys(codes))
