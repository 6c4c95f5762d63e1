"""Keeping keys and the paths of the user's machine out of what is passed on."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qsl, urlsplit

from ...analysis.origin import Origin
from ...providers.secrets import Secrets, is_secret, is_token, without_secrets
from ..running.connections import environment
from ..studyfile import StudyFile

_LOCAL = re.compile(r"(?:/|~/|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\)[^\n]*[^\n/\\][/\\]?")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_SHORTEST_KEY = 8


def portable(name: str) -> str:
    """A model's id, or the last part of it where it is a folder of this machine."""
    return re.split(r"[/\\]", name.rstrip("/\\"))[-1] if _LOCAL.fullmatch(name) else name


def portable_origin(origin: Origin) -> Origin:
    return replace(
        origin,
        reported={model: [*map(portable, ids)] for model, ids in origin.reported.items()},
        served=[one._replace(version=portable(one.version)) for one in origin.served],
    )


def public_settings(table: dict[str, Any]) -> dict[str, Any]:
    """A provider's or a model's table, less what can hold a key or belongs to this machine."""
    kept = _kept(table, without_secrets(table))
    kept.pop("ca_file", None)
    if "id" in kept:
        kept["id"] = portable(kept["id"])
    # The name of a variable tells the reader where to put a key of their own.
    if _VARIABLE.fullmatch(name := table.get("api_key_env", "")):
        kept["api_key_env"] = name
    return kept


def _kept(value: Any, recorded: Any) -> Any:
    if isinstance(recorded, list):
        return [_kept(*pair) for pair in zip(value, cast("list[Any]", recorded), strict=True)]
    if not isinstance(recorded, dict):
        return recorded
    return {
        name: _kept(value[name], each)
        for name, each in cast("dict[str, Any]", recorded).items()
        if each != without_secrets("", "key")
    }


class Private:
    """The keys and folders that must not be passed on with this study."""

    def __init__(self, study: StudyFile, files: list[Path]) -> None:
        env = environment(study)
        named = {table.api_key_env for table in study.providers.values()}
        keys = [value for name, value in env.items() if name in named or _is_key(name, value)]
        for group in ("providers", "models"):
            for table in study.data.get(group, {}).values():
                keys += _keys_in(table)
        # A short word such as "anything" stands in for a key, and is also what a model may say.
        self.keys = {key for key in keys if len(key) >= _SHORTEST_KEY and not _is_word(key)}
        self._secrets = Secrets(self.keys)
        self.models = {
            m.id: portable(m.id) for m in study.models.values() if portable(m.id) != m.id
        }
        folders = {Path.home(), *(file.absolute().parent for file in files)}
        folders |= {folder.resolve() for folder in folders}
        self.folders = sorted(
            (f"{folder}{os.sep}" for folder in folders if len(folder.parts) > 1), key=len
        )[::-1]

    def without_keys(self, text: str) -> str:
        return self._secrets.hide(text)

    def cleaned(self, text: str) -> str:
        """Plain text or JSON, with no key and with only the last parts of paths."""
        for path, short in (*self.models.items(), *((folder, "") for folder in self.folders)):
            text = text.replace(path, short).replace(path.replace("\\", "\\\\"), short)
        return self.without_keys(text)


def mapped(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of TOML or JSON values, with each string changed."""
    if isinstance(value, dict):
        return {key: mapped(one, change) for key, one in cast("dict[str, Any]", value).items()}
    if isinstance(value, list):
        return [mapped(one, change) for one in cast("list[Any]", value)]
    return change(value) if isinstance(value, str) else value


def _is_word(text: str) -> bool:
    return text.isalpha() and len(text) < 12


def _is_key(name: str, value: str) -> bool:
    """The environment also has such names as KEYBOARD_LAYOUT and SSH_AUTH_SOCK."""
    return is_secret(name) and len(value) >= 16 and not _LOCAL.fullmatch(value) and " " not in value


def _keys_in(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, one in cast("dict[str, Any]", value).items():
            yield from _keys_in(one, key)
    elif isinstance(value, list):
        before = name
        for one in cast("list[Any]", value):
            flag, _, given = str(one).partition("=") if str(one).startswith("-") else ("", "", "")
            yield from _keys_in(given, flag) if flag else _keys_in(one, before)
            before = flag if flag and not given else name
    elif isinstance(value, str) and "://" in value and " " not in value:
        address = urlsplit(value)
        yield address.password or address.username or ""
        yield from filter(is_token, address.path.split("/"))
        yield from (given for field, given in parse_qsl(address.query) if is_secret(field))
    elif name == "api_key_env" and _VARIABLE.fullmatch(value):
        return
    elif isinstance(value, str) and is_secret(name):
        yield value.rpartition(" ")[2]
