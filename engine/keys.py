"""Content keys. Changing what any function here returns makes users pay for their calls again.

A call's key covers all that shapes the reply, and leaves out API keys, addresses, limits, timeouts
and parsers. An arm's fingerprint adds what shapes a row.
"""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple, cast

import orjson

from ..providers.calls import Message, trimmed
from ..providers.secrets import Secrets
from ..providers.settings import ModelSettings, ProviderSettings
from ..store.records import KEY_SIZE

_SCHEME = b"hustings-1\0"
# Candidates are scored on the model's raw distribution, which these do not touch.
_SAMPLING = frozenset({"max_tokens", "temperature", "top_p", "top_k", "seed", "stop"})


class Keyed(NamedTuple):
    """How a model's keys were first made. They stay so through edits that change no request."""

    provider: str
    """The name that its provider had."""
    secrets: bool
    """Whether an API key in `extra_body` is part of them, as it was in store formats 1 and 2."""

    def tables(
        self, model: ModelSettings, provider: ProviderSettings
    ) -> tuple[ModelSettings, ProviderSettings]:
        """As keys see them."""
        model = model.model_copy(update={"provider": self.provider})
        if self.secrets:
            return model, provider
        return (
            model.model_copy(update={"extra_body": _keyless(model.extra_body)}),
            provider.model_copy(update={"extra_body": _keyless(provider.extra_body)}),
        )


def _keyless(body: dict[str, Any]) -> dict[str, Any]:
    """Only what is both named and spelt like an API key is left out, and so no setting is."""
    secrets = Secrets()
    secrets.add_nested(body)

    def kept(value: Any) -> Any:
        if isinstance(value, dict):
            fields = cast("dict[str, Any]", value).items()
            return {k: kept(v) for k, v in fields if type(v) is not str or secrets.hide(v) == v}
        return [*map(kept, cast("list[Any]", value))] if isinstance(value, list) else value

    return kept(body)


def canonical(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def digest(*parts: bytes) -> bytes:
    """A key for `parts`, which are JSON or other digests and so cannot run together."""
    return sha256(b"\0".join(parts)).digest()[:KEY_SIZE]


def identity(model: ModelSettings, provider: ProviderSettings, wave: str = "") -> bytes:
    """Who answers, and in which wave. The name that a study gives the model is no part of it."""
    who = [model.provider, model.id, model.revision, model.precision]
    when = [{"wave": wave}] if wave else []
    return _SCHEME + canonical([*who, provider.extra_body, model.extra_body, *when])


def parameters(model: ModelSettings, given: Mapping[str, Any], scoring: bool) -> dict[str, Any]:
    """The model's parameters under a call's own. None unsets one, and 1.0 is spelled 1."""
    params = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in (model.params | dict(given)).items()
        if value is not None and not (scoring and name in _SAMPLING)
    }
    if scoring or not model.structured:
        params.pop("options", None)
    if scoring and model.top_logprobs:
        params["top_logprobs"] = model.top_logprobs
    if scoring and model.opening:
        params["opening"] = model.opening
    return params


def request(
    messages: Sequence[Message], params: bytes, candidates: Sequence[str], raw: bool
) -> bytes:
    """What is asked, as it is hashed and stored. `params` is `canonical` already."""
    asked: dict[str, object] = {"messages": messages, "params": orjson.Fragment(params)}
    if candidates:
        asked["candidates"] = candidates
    if raw:
        asked["raw"] = True
    return trimmed(canonical(asked))


def call_key(who: bytes, asked: bytes, case: bytes, sample: int) -> bytes:
    """`case` is empty for a deterministic call, which every conversation can then share."""
    return digest(who, asked, case, b"%d" % sample)


def respondent(name: str, model: ModelSettings, provider: ProviderSettings, wave: str) -> bytes:
    """All that a model brings to the rows of its arms."""
    shaping = [name, model.params, model.system, model.top_logprobs]
    shaping += [model.opening] if model.opening else []
    shaping += [{"structured": True}] if model.structured else []
    return digest(identity(model, provider, wave), canonical(shaping))
