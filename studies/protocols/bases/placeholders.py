"""A study's own templates. `{column}` is a cell of the item, and `{{word}}` a literal `{word}`.

A template is filled in one pass, so braces inside a cell or a reply stay text.
"""

import re
from collections.abc import Collection, Mapping
from functools import cache, lru_cache

from ....engine import Item
from ...errors import suggest
from ...files import column_key
from ...prompting.templates import fill
from ...studyfile import StudyFile

Text = str | dict[str, str]
"""One template, or one for each language."""

_PLACEHOLDER = re.compile(r"\{(\{\w[\w .-]*\}|\w[\w .-]*)\}")
_MISWRITTEN = re.compile(r"\{(?: +(\w+) *|(\w+)(?:\[\w*\]|![rsa]))\}")
_key = cache(column_key)


def by_language(study: StudyFile, place: str, text: Text) -> dict[str, str]:
    """Its template in each of the study's languages, or under "" if it has none."""
    codes = study.languages or [""]
    if isinstance(text, str):
        return dict.fromkeys(codes, text)
    own = {code.lower(): words for code, words in text.items()}
    for code in (code for code in codes if code not in own):
        problem = f"there is no text for the language {code!r}. Give one for each of `languages`."
        raise study.error(
            place, problem if code else "set `languages` at the top, or give one text."
        )
    return {code: own[code] for code in codes}


@lru_cache(4096)
def named(template: str) -> frozenset[str]:
    """The columns and stages that a template fills in."""
    return frozenset(_key(name) for name in _PLACEHOLDER.findall(template) if name[0] != "{")


def literals(template: str) -> list[str]:
    """What stands between its placeholders."""
    return _PLACEHOLDER.split(template)[::2]


def renamed(template: str, names: Mapping[str, str]) -> str:
    placeholders = {old: f"{{{new}}}" for old, new in names.items()}
    return fill(template, lambda name: placeholders.get(_key(name)), _PLACEHOLDER)


def check_placeholders(
    study: StudyFile,
    place: str,
    template: str,
    columns: Collection[str],
    others: Collection[str] = (),
) -> None:
    """`others` are the conditions and stages that it may name, beside the items' `columns`."""
    known, languages = {*map(_key, columns), *others}, study.languages or []
    known |= {"language"} if languages else set()
    for name in sorted(named(template) - known):
        if not (languages and all(_key(f"{name}_{code}") in known for code in languages)):
            problem = f"{{{name}}} is no column of the items"
            problem += ", nor a condition or an earlier stage." if others else "."
            raise study.error(place, f"{problem} {suggest(name, known)}")
    for found in _MISWRITTEN.finditer(template):
        if _key(name := found[1] or found[2]) in known:
            raise study.error(place, f"{found[0]} would be sent as it stands. Write {{{name}}}.")


class Cells:
    """What the placeholders stand for, for one item in one language."""

    def __init__(self, item: Item, language: str) -> None:
        self._cells = {_key(column): cell for column, cell in item.items()}
        self._cells |= {"language": language} if language else {}
        self._suffix = f"_{_key(language)}"

    def fill(self, template: str, replies: Mapping[str, str] = {}) -> str:
        def value(field: str) -> str:
            if field[0] == "{":
                return field
            if (name := _key(field)) in replies:
                return replies[name]
            return self._cells.get(name + self._suffix) or self._cells.get(name, "")

        return fill(template, value, _PLACEHOLDER)


def with_conditions(item: Item, templates: Mapping[str, str], language: str) -> Item:
    """A condition's text is one more cell of the item."""
    cells = Cells(item, language)
    return {**item, **{name: cells.fill(template) for name, template in templates.items()}}
