"""A question to a model, and the two ways in which it can end without a reply."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from ..providers import Price
from ..providers.calls import Call, Message
from ..providers.provider import Provider, Traits
from ..providers.settings import PARAMS, ModelSettings, ProviderSettings
from . import keys

Prompt = str | Sequence[Message]

_KNOWN_PARAMS = frozenset({*PARAMS, "extra_body", "options"})
_MOST_PARAMS = 1000


class Postponed(BaseException):
    """The conversation waits for `model`, and will replay from its stored calls.

    Like `Unanswered`, it passes through a protocol's `except Exception`.
    """

    def __init__(self, model: str) -> None:
        self.model = model


class Unanswered(BaseException):
    """One of the conversation's calls, to `model`, has failed for good."""

    def __init__(self, model: str, cause: str, message: str) -> None:
        self.model, self.cause, self.message = model, cause, message


class NotStored(LookupError):
    """The store has no reply to a question that is only `recalled`."""


@dataclass(frozen=True)
class Model:
    """A model of the study, with all that the engine needs to call it."""

    name: str
    settings: ModelSettings
    provider_settings: ProviderSettings
    provider: Provider
    traits: Traits
    price: Price | None
    batched: bool


@dataclass(slots=True)
class Question:
    call: Call
    key: bytes
    request: bytes
    stage: int = 0
    """How many replies its conversation had when it was asked."""
    sent: float = 0.0
    """When its latest attempt went."""
    recalled: bool = False
    """Only a stored reply will do."""

    @property
    def shape(self) -> tuple[object, ...]:
        """What a server may accept or refuse, whatever the words of the prompt."""
        call, params = self.call, self.call.params
        continued = call.messages[-1]["role"] == "assistant"
        return bool(call.candidates), call.raw, continued, params.get("thinking"), *params


class QuestionBuilder:
    """Makes one model's questions, with their keys."""

    def __init__(
        self,
        model: ModelSettings,
        provider: ProviderSettings,
        wave: str = "",
        identity: bytes | None = None,
    ) -> None:
        self._model = model
        self._identity = identity or keys.identity(model, provider, wave)
        self._params: dict[tuple[str, bool], dict[str, Any]] = {}

    def question(
        self,
        prompt: Prompt,
        given: Mapping[str, Any],
        case: bytes = b"",
        sample: int = 0,
        candidates: tuple[str, ...] = (),
        raw: bool = False,
    ) -> Question:
        messages: list[Message] = (
            [{"role": "user", "content": prompt}] if isinstance(prompt, str) else _checked(prompt)
        )
        if self._model.system is not None and messages[0]["role"] != "system":
            messages.insert(0, {"role": "system", "content": self._model.system})
        like = repr(given) if given else "", bool(candidates)
        if (params := self._params.get(like)) is None:
            if len(self._params) >= _MOST_PARAMS:
                self._params.clear()
            params = self._params[like] = self._parameters(given, bool(candidates))
        request = keys.request(messages, params, candidates, raw)
        deterministic = params.get("temperature") == 0
        key = keys.call_key(self._identity, request, b"" if deterministic else case, sample)
        return Question(Call(self._model, messages, params, candidates, raw), key, request)

    def _parameters(self, given: Mapping[str, Any], scoring: bool) -> dict[str, Any]:
        if unknown := given.keys() - _KNOWN_PARAMS:
            raise TypeError(
                f"unknown parameter {min(unknown)!r}: use one of {', '.join(PARAMS)}, "
                "or pass a provider's own in extra_body"
            )
        if given.get("search") and not self._model.search:
            raise TypeError("set search = true in the model's table; a call can only turn it off")
        if isinstance(given.get("options"), str):
            raise TypeError("options must be a list of strings")
        return keys.parameters(self._model, deepcopy(dict(given)), scoring)


def _checked(messages: Sequence[Any]) -> list[Message]:
    try:
        checked = [Message(role=each["role"], content=each["content"] + "") for each in messages]
    except (TypeError, KeyError):
        checked = []
    if not checked or any(each["role"] not in ("system", "user", "assistant") for each in checked):
        raise TypeError(
            'a prompt is a string, or a list such as [{"role": "user", "content": "..."}]; '
            "to quote a reply, use its .text"
        )
    return checked
