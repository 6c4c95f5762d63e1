"""Reading a free reply to a prompt that lists its own options, such as "(A). Better"."""

import re
from collections.abc import Sequence
from string import ascii_lowercase, ascii_uppercase, digits

from .parser import Parser, parser

_OPTION = re.compile(r"(?m)^[ \t]*\(?([A-Za-z0-9])(?:\)\.?|[.:])[ \t]+(\S[^\r\n]{0,300})$")
_SEQUENCES = (ascii_uppercase, ascii_lowercase, digits, digits[1:])


def listed_option(prompt: str, reply: str, language: str) -> tuple[str, str] | str | None:
    """The key and label of the listed option that a reply gives, or else the reason why it gives
    none. None if the prompt lists no options."""
    keys, labels = listed_options(prompt)
    if not keys:
        return None
    answer = parser(labels, keys, language).read(reply)
    if answer.option is None:
        return answer.reason or "unknown"
    return keys[answer.option], labels[answer.option]


def listed_options(prompt: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    options: list[tuple[str, str]] = _OPTION.findall(prompt)
    keys, labels = tuple(key for key, _ in options), tuple(text.strip() for _, text in options)
    counts_up = any(sequence.startswith("".join(keys)) for sequence in _SEQUENCES)
    return (keys, labels) if len(set(labels)) >= max(len(labels), 2) and counts_up else ((), ())


def choice_parser(prompt: str, choices: Sequence[str], language: str | None) -> Parser:
    """For an answer that is one of `choices`. Where the prompt lists them, either name counts."""
    lines: list[tuple[str, str]] = _OPTION.findall(prompt)
    listed = {key: label.strip() for key, label in lines}
    by_label = {label: key for key, label in listed.items()}
    if len(by_label) == len(lines):
        if listed.keys() >= set(choices):
            return parser(tuple(listed[key] for key in choices), tuple(choices), language)
        if by_label.keys() >= set(choices):
            return parser(tuple(choices), tuple(by_label[label] for label in choices), language)
    return parser(tuple(choices), None, language)
