"""A server's bytes as JSON, within stated limits, and its strings made safe to keep."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

import orjson

from .calls import Failure, Fault

MAX_REPLY_BYTES = 8 * 2**20
MAX_LINE_BYTES = 2**20
"""Of one line of a stream."""
MAX_DEPTH = 1024
"""orjson's own limit."""
MAX_VALUES = 500_000
"""A value of three bytes takes 70 in memory, so size alone is no bound on memory."""

_SECRET_NAME = re.compile("auth|key|token|secret|cookie|password", re.IGNORECASE)
_WORD = re.compile("[A-Za-z][a-z]{0,10}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def unreadable(cause: str, message: str = "") -> Failure:
    """A 200 that holds no usable reply. The server may have charged for it."""
    return Failure(Fault.RETRY, cause, message, maybe_billed=True)


def _past_limit(cause: str, message: str) -> Failure:
    """Not retried: the same prompt would likely run as long again, and be paid for again."""
    return Failure(Fault.ITEM, cause, message, maybe_billed=True)


def too_large() -> Failure:
    return _past_limit(
        "reply too large",
        f"A reply may have {MAX_REPLY_BYTES >> 20} MiB and {MAX_VALUES:,} JSON values, and a line "
        f"of a stream {MAX_LINE_BYTES >> 20} MiB. Lower max_tokens or top_logprobs.",
    )


def _too_deep() -> Failure:
    return _past_limit("reply too deeply nested", f"A reply may nest {MAX_DEPTH:,} levels.")


def decode(raw: bytes) -> dict[str, Any]:
    """The JSON object in `raw`, or a `Failure`. Every string in it can be encoded as UTF-8."""
    if len(raw) > MAX_VALUES and _values(raw) > MAX_VALUES:
        raise too_large()
    body: Any = None
    complaint = ""
    try:
        body = orjson.loads(raw)
    except orjson.JSONDecodeError as error:
        complaint = error.msg
    if complaint:  # Outside the handler, since the error holds the whole body.
        if "depth" in complaint:
            raise _too_deep()
        body = _decode_loosely(raw)
    if body.__class__ is not dict:
        raise unreadable("malformed reply", "The body is not a JSON object.")
    return body


def _values(raw: bytes) -> int:
    """About how many values the text holds. A string's own punctuation does not count."""
    if raw.count(b",") + raw.count(b"[") + raw.count(b"{") <= MAX_VALUES:
        return 0
    bare, strings = _STRING.subn(b"", raw, MAX_VALUES + 1)
    return max(strings, bare.count(b",") + bare.count(b"[") + bare.count(b"{"))


def _decode_loosely(raw: bytes) -> Any:
    """Keep a paid reply that strict JSON forbids: half an emoji, NaN, Infinity, broken UTF-8."""
    text = raw.decode("utf-8-sig", "replace")
    if not text.strip():
        raise unreadable("empty reply")
    try:
        whole = json.dumps(json.loads(text, strict=False), ensure_ascii=False)
        return json.loads(_SURROGATE.sub("\ufffd", whole))
    except RecursionError:
        failure = _too_deep()
    except ValueError:
        failure = unreadable("malformed reply", "The body is not JSON. Check base_url.")
    raise failure


class Secrets:
    """Keys, tokens and passwords, to be hidden wherever a server echoes them."""

    __slots__ = ("_known", "_unlike_words")

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._known: list[str] = []
        self._unlike_words: list[str] = []
        for secret in secrets:
            self.add(secret)

    def __repr__(self) -> str:
        return "Secrets(...)"

    def add(self, secret: str) -> None:
        # A placeholder such as "EMPTY" or "none" is no secret, and hiding it would spoil messages.
        if len(secret) >= 8 or (len(secret) >= 5 and not secret.isalpha()):
            spellings = {*self._known, secret, secret.replace("/", "\\/"), quote(secret, safe="")}
            self._known = sorted(spellings, key=len, reverse=True)
            self._unlike_words = [each for each in self._known if not _WORD.fullmatch(each)]

    def add_named(self, fields: Mapping[str, str]) -> None:
        """Those of some headers, or of a query, that are named like a secret."""
        for name, value in fields.items():
            if _SECRET_NAME.search(name):
                self.add(value.rpartition(" ")[2])

    def hide(self, text: str, *, prose: bool = False) -> str:
        """In a model's `prose`, a placeholder key such as "anything" is just a word."""
        for secret in self._unlike_words if prose else self._known:
            if secret in text:
                text = text.replace(secret, "[hidden]")
        return text
