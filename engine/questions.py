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
_MOST_FORMS = 1000
SCORING_TOKENS = 64
"""No provider lets a scored reply run longer unless `max_tokens` does."""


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


def most_output(call: Call) -> int | None:
    if call.candidates:
        return max(call.model.max_tokens or 0, SCORING_TOKENS)
    return call.params.get("max_tokens")


class Form:
    """All of a question but its messages, with what follows from that. Many questions share one."""

    def __init__(
        self,
        model: ModelSettings,
        params: Mapping[str, Any],
        candidates: tuple[str, ...],
        raw: bool,
    ) -> None:
        self._call = Call(model, [], params, candidates, raw)
        self.serialised = keys.canonical(params)
        self.name = (self.serialised, candidates, raw)
        self.most_output = most_output(self._call)
        self.deterministic = params.get("temperature") == 0
        self._shapes = [
            (bool(candidates), raw, continued, params.get("thinking"), *params)
            for continued in (False, True)
        ]

    def question(self, messages: list[Message], key: bytes, request: bytes) -> "Question":
        like = self._call
        call = Call(like.model, messages, like.params, like.candidates, like.raw)
        return Question(call, key, request, self, self._shapes[messages[-1]["role"] == "assistant"])


@dataclass(slots=True)
class Question:
    call: Call
    key: bytes
    request: bytes
    form: Form
    shape: tuple[object, ...]
    """What a server may accept or refuse, whatever the words of the prompt."""
    stage: int = 0
    """How many replies its conversation had when it was asked."""
    sent: float = 0.0
    """When its latest attempt went."""
    recalled: bool = False
    """Only a stored reply will do."""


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
        self._forms: dict[tuple[object, ...], Form] = {}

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
        like = repr(given) if given else "", candidates, raw
        if (form := self._forms.get(like)) is None:
            if len(self._forms) >= _MOST_FORMS:
                self._forms.clear()
            params = self._parameters(given, bool(candidates))
            form = self._forms[like] = Form(self._model, params, candidates, raw)
        request = keys.request(messages, form.serialised, candidates, raw)
        key = keys.call_key(self._identity, request, b"" if form.deterministic else case, sample)
        return form.question(messages, key, request)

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
