"""Links within a page. The view is the address's query, so reload, Back and a sent link work."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import parse_qsl, urlencode, urlsplit

MOST_VALUES = 1000
LONGEST_VALUE = 80
"""A column of the rows is a filter if it has no more values than this, counting the short ones."""
_TAKEN = ("model", "item", "language", "sample", "wave")
_NO_FILTER = re.compile(r"(q|page|open)$|view-")
_OF_GROUP = re.compile(r"(or\d+\.)?(.*)", re.DOTALL)

Filters = list[tuple[str, list[str]]]
"""A conversation passes if it has one of each name's values."""


def answers(*groups: Mapping[str, object], **filters: object) -> str:
    """The link to the conversations that pass all `filters`, and all those of any one of `groups`.

    A list means any of its values. Without a `wave` it means the report's own, and with `wave="*"`
    all of them. A page leaves out a link that no conversation passes.
    """
    pairs = list(_pairs(filters))
    each = list(dict.fromkeys(tuple(_pairs(group)) for group in groups))
    if len(each) == 1 and not dict(each[0]).keys() & dict(pairs).keys():
        pairs += each[0]
    elif all(each):  # A group without filters is everybody.
        for number, group in enumerate(each, 1):
            pairs += [(f"or{number}.{name}", value) for name, value in group]
    return f"?{urlencode(pairs, errors='replace')}#answers"


def _pairs(filters: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, wanted in filters.items():
        if isinstance(wanted, Iterable) and not isinstance(wanted, str):
            values: list[object] = list(wanted)  # pyright: ignore[reportUnknownArgumentType]
        else:
            values = [] if wanted is None else [wanted]
        yield from ((name, text) for text in dict.fromkeys(map(spelled, values)))


def alternatives(link: str) -> list[Filters]:
    """The reverse of `answers`: each group's filters, with those that all share."""
    groups: defaultdict[str | None, dict[str, list[str]]] = defaultdict(dict)
    for key, value in parse_qsl(urlsplit(link).query, keep_blank_values=True):
        if not _NO_FILTER.match(key) and (parts := _OF_GROUP.match(key)):
            groups[parts[1]].setdefault(parts[2], []).append(value)
    shared = groups.pop(None, {})
    return [[*shared.items(), *group.items()] for group in list(groups.values()) or [{}]]


def spelled(value: object) -> str:
    """A value as a filter holds it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def filter_of(column: str) -> str:
    """The name of the filter on one of a row's own columns."""
    is_taken = column in _TAKEN or _NO_FILTER.match(column) or re.match(r"or\d+\.", column)
    return f"row_{column}" if is_taken else column
