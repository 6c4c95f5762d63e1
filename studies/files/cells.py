"""What the text of one cell means: a number, a list of tags, or text that resembles a formula."""

import math
import re
import unicodedata
from pathlib import Path

from ..errors import InputError

_PLAIN = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(
    r"(?P<whole>[+-]?[1-9]\d{0,2}(?P<mark>[,.'’\s])\d{3}(?:(?P=mark)\d{3})*)"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)

# Text that already has the guard's apostrophe gets another, so that `unguard` can undo `guard`.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])|'+\n")
_GUARDED = re.compile(r"'+(?:[\t\r\n]|\s*[=+\-@])")


def number(text: str, file: Path | str | None, place: str) -> float:
    """Read a finite number, with a decimal point or comma. `1,234` is refused as ambiguous."""
    digits = text.strip().replace("\N{MINUS SIGN}", "-")
    if _AMBIGUOUS.fullmatch(digits):
        raise InputError(
            f"{text!r} can be read in two ways. "
            f"Write {digits.replace(',', '')} or {digits.replace(',', '.')}.",
            file,
            place,
        )
    if not _PLAIN.fullmatch(digits) and (grouped := _GROUPED.fullmatch(digits)):
        digits = f"{grouped['whole'].replace(grouped['mark'], '')}.{grouped['fraction'] or 0}"
    digits = digits.replace(",", ".")
    if _PLAIN.fullmatch(digits) and math.isfinite(value := float(digits)):
        return value
    raise InputError(f"{text[:40]!r} is not a number. Write one such as 2 or -0.5.", file, place)


def tidy(name: str) -> str:
    """One spelling for names that look the same, such as one typed and one pasted from a page."""
    return unicodedata.normalize("NFC", name.strip()).replace("\N{NO-BREAK SPACE}", " ")


def split_tags(text: str) -> list[str]:
    """The tags in a `tags` cell, trimmed, in order, each once."""
    return list(dict.fromkeys(filter(None, map(str.strip, tidy(text).split(";")))))


def guard(text: str) -> str:
    """Keep a spreadsheet from running `text` as a formula. A negative number is left as it is."""
    if _FORMULA.match(text) and not (text[0] == "-" and _PLAIN.fullmatch(text)):
        return "'" + text
    return text


def unguard(text: str) -> str:
    return text[1:] if _GUARDED.match(text) else text
