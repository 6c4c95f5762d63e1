"""Every way to reach a model, behind one interface.

aiohttp, torch and the price list are imported only when a study needs them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

from .calls import Call as Call
from .calls import Failure as Failure
from .calls import Fault as Fault
from .calls import Reply as Reply
from .calls import SetupError as SetupError
from .hosted.bodies import Bodies
from .hosted.checks import check_model, check_provider, kind_name, kind_of
from .hosted.kinds import KINDS as KINDS
from .prices import Price as Price
from .prices import deprecated as deprecated
from .prices import price as price
from .provider import Provider, Traits
from .settings import ModelSettings as ModelSettings
from .settings import ProviderSettings as ProviderSettings

_CLASSES = {
    "vllm": ("vllm", "VllmProvider"),
    "sglang": ("sglang", "SglangProvider"),
    "local": ("local", "LocalProvider"),
}


def traits(settings: ProviderSettings) -> Traits:
    """What the provider can do. Raises `SetupError` for a kind or a key that does not fit."""
    check_provider(settings)
    row = kind_of(settings).traits
    starts_server = kind_name(settings) == "vllm" and settings.base_url is None
    return replace(
        row,
        limits_per=settings.limits_per or row.limits_per,
        one_at_a_time=(row.one_at_a_time or starts_server) and not settings.cluster,
        replicated=bool(settings.cluster),
    )


def has_logprobs(settings: ProviderSettings, model: ModelSettings) -> bool:
    """Whether the model's candidates are scored. If not, its answers are read from its text."""
    if model.logprobs is not None:
        return model.logprobs
    if model.structured or model.search or "logprobs" in model.refused:
        return False
    return kind_of(settings).for_model(model).traits.logprobs


def marks_cache(settings: ProviderSettings, model: ModelSettings) -> bool:
    """Whether the model's prompts are cached only where a request asks for it."""
    return kind_of(settings).for_model(model).cache_marks


def thinking_obstacle(settings: ProviderSettings, model: ModelSettings) -> str | None:
    """Why asking the model with and without thinking would be one condition, or else None."""
    return Bodies(settings).thinking_obstacle(model)


def ignored(settings: ProviderSettings, model: ModelSettings) -> tuple[str, ...]:
    """The parameters that the model is known to take and not obey."""
    return Bodies(settings).ignored(model)


def connect(
    name: str,
    settings: ProviderSettings,
    models: Sequence[ModelSettings],
    env: Mapping[str, str],
    folder: Path,
) -> Provider:
    """Check the settings and the key, or raise `SetupError`. Sends and starts nothing.

    `env` holds keys and proxy variables. Relative paths start at `folder`.
    """
    check_provider(settings)
    for model in models:
        check_model(settings, model)
        Bodies(settings).check_thinking(model)
    module, attribute = _CLASSES.get(kind_name(settings), ("hosted.provider", "HostedProvider"))
    make = getattr(import_module(f".{module}", __name__), attribute)
    if settings.cluster:
        make = partial(import_module(".cluster", __name__).ClusterProvider, make)
    return make(name, settings, models, env, folder)
