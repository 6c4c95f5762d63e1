"""The one rule for what is secret, and keeping secrets out of all that is stored or shown."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, cast
from urllib.parse import parse_qsl, quote, unquote, urlsplit

# "max_tokens" and "tokenizer" are settings, and "author" is a word.
_NAME = re.compile(
    "auth(?!or(?!i[sz]))|key|token(?!s|iz|_ids|_url)|secret|cookie|passw|credential|signature",
    re.IGNORECASE,
)
_KEY = re.compile(r"(?=.*[0-9])[!-~]{12,}|[!-~]{24,}")
_KEY_SIZED = re.compile(r"[\w.~+/-]{12,}")
_WORD = re.compile("[A-Za-z][a-z]{0,10}")
# What a user hands to a server or a program as it is can hold a key under any name.
_OPAQUE = ("headers", "extra_headers", "env", "args", "command")
_IN_ADDRESS = re.compile(r"(?<=//)[^/]*@|\?.*")
# Some gateways take a token as a part of the path. Names and versions have no such long stretch.
_TOKEN = re.compile(
    r"(?i)(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}|[a-z\d]{24}|[\da-f]{8}(-[\da-f]{4}){3}-"
    r"|^sk-|^(pk|key|tok|token|secret)[-_].{8}"
)


def is_secret(name: str) -> bool:
    """Whether a header, a query's field or a setting of this name may hold a key."""
    return _NAME.search(name) is not None


def without_secrets(value: Any, name: str = "") -> Any:
    """A copy of settings that can be kept and passed on, at whatever depth their keys were."""
    if name in _OPAQUE or (is_secret(name) and not isinstance(value, int | float | None)):
        return "(not recorded)"
    if isinstance(value, dict):
        return {k: without_secrets(v, k) for k, v in cast("dict[str, Any]", value).items()}
    if isinstance(value, list):
        return [without_secrets(each) for each in cast("list[Any]", value)]
    if not (isinstance(value, str) and _is_address(value)):
        return value
    parts = _IN_ADDRESS.sub("", value).split("/")
    return "/".join([*parts[:3], *("hidden" if is_token(part) else part for part in parts[3:])])


def is_token(part: str) -> bool:
    """Whether a part of an address's path looks like a key or an account's id."""
    return _TOKEN.search(part) is not None


def _is_address(text: str) -> bool:
    return re.fullmatch(r"\w+://\S+", text.strip()) is not None


class Secrets:
    """Keys, tokens and passwords, to be hidden wherever a server echoes them."""

    __slots__ = ("_in_replies", "_known")

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._known: list[str] = []
        self._in_replies: list[str] = []
        for secret in secrets:
            self.add(secret)

    def __repr__(self) -> str:
        return "Secrets(...)"

    def add(self, secret: str, *, sure: bool = True) -> None:
        """One that is not `sure` may be a name that a model has cause to write, and stays there."""
        # A placeholder such as "EMPTY" or "none" is no secret, and hiding it would spoil messages.
        if len(secret) >= 8 or (len(secret) >= 5 and not secret.isalpha()):
            spellings = {secret, secret.replace("/", "\\/"), quote(secret, safe="")}
            self._known = sorted({*self._known, *spellings}, key=len, reverse=True)
            if sure and not _WORD.fullmatch(secret):
                self._in_replies = sorted({*self._in_replies, *spellings}, key=len, reverse=True)

    def add_named(self, fields: Mapping[str, str]) -> None:
        """Those of some variables that are named like a secret."""
        for name, value in fields.items():
            if is_secret(name):
                self.add(value.rpartition(" ")[2])

    def add_headers(self, headers: Mapping[str, str]) -> None:
        self._add_fields(headers.items())
        for value in headers.values():
            if not _WORD.fullmatch(value):
                self.add(value, sure=False)

    def _add_fields(self, fields: Iterable[tuple[str, str]]) -> None:
        """A gateway may take a key under any name, and within a longer value."""
        for name, value in fields:
            if is_secret(name):
                self.add(value.rpartition(" ")[2])
            for part in _KEY_SIZED.findall(value):
                if _KEY.fullmatch(part):
                    self.add(part, sure=is_token(part))

    def add_address(self, url: str) -> None:
        address = urlsplit(url)
        self._add_fields(parse_qsl(address.query))
        for part in address.path.split("/"):
            if is_token(part) or _KEY.fullmatch(part):
                self.add(part, sure=is_token(part))
                self.add(unquote(part), sure=is_token(part))

    def add_nested(self, value: Any, named: bool = False) -> None:
        """Those at any depth of a request's fields that are named and spelt like a key.

        The spelling keeps a setting such as `keywords` from blanking words in a reply.
        """
        if isinstance(value, dict):
            for name, each in cast("dict[str, Any]", value).items():
                self.add_nested(each, named or is_secret(name))
        elif isinstance(value, list):
            for each in cast("list[Any]", value):
                self.add_nested(each, named)
        elif named and isinstance(value, str) and _KEY.fullmatch(last := value.rpartition(" ")[2]):
            self.add(last)

    def hide(self, text: str, *, prose: bool = False) -> str:
        """In a model's `prose`, a placeholder key such as "anything" is just a word."""
        for secret in self._in_replies if prose else self._known:
            if secret in text:
                text = text.replace(secret, "[hidden]")
        return text
