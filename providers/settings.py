"""The `[providers.NAME]` and `[models.NAME]` tables of a study file."""

from collections.abc import Mapping
from datetime import date
from typing import Any, Literal, cast

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

PARAMS = (
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "stop",
    "reasoning_effort",
    "thinking",
    "search",
)
TRAITS = ("region", "country", "maker", "family", "size", "open_weights", "release_date")
"""What a model's table may say of it, beside its own `traits`. None of them shapes a reply."""

Trait = bool | int | float | date | str
Droppable = Literal["temperature", "top_logprobs", "logprobs"]
"""What hustings adds to requests unasked, and can do without."""


class Table(BaseModel):
    """A table of the study file. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class LocalModelKeys(Table):
    """How vLLM is started. Set on a provider, they hold for each model that does not set them."""

    args: list[str] = []
    tensor_parallel_size: PositiveInt | None = None
    pipeline_parallel_size: PositiveInt | None = None
    data_parallel_size: PositiveInt | None = None


class LocalProviderKeys(LocalModelKeys):
    command: list[str] | None = Field(default=None, min_length=1)
    env: dict[str, str] = {}
    startup_timeout: PositiveFloat = 1800
    device: str | None = None
    batch_size: PositiveInt | None = None
    cluster: Literal["ray"] | None = None


class ProviderSettings(LocalProviderKeys):
    kind: str
    base_url: str | list[str] | None = None
    api_key_env: str | None = None
    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    concurrency: PositiveInt | None = None
    timeout: PositiveFloat = 600
    attempts: PositiveInt = 5
    patience: NonNegativeFloat | None = None
    limits_per: Literal["provider", "model"] | None = None
    batch: bool = False
    batch_poll: PositiveFloat = 30
    headers: dict[str, str] = {}
    extra_body: dict[str, Any] = {}
    ca_file: str | None = None
    folder_id: str | None = None
    scope: str | None = None
    token_url: str | None = None
    region: str | None = None
    project: str | None = None
    sign_in: bool | None = None


class PriceSettings(Table):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    search: NonNegativeFloat | None = None
    """US dollars for a thousand web searches."""


class ModelSettings(LocalModelKeys):
    provider: str
    id: str = Field(min_length=1)
    revision: str | None = None
    precision: Literal["fp32", "bf16", "fp16", "8bit", "4bit"] | None = None

    max_tokens: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = None
    seed: int | None = None
    stop: list[str] | None = None
    reasoning_effort: str | None = None
    thinking: bool | None = None
    search: bool | None = None
    system: str | None = None
    extra_body: dict[str, Any] = {}
    omit: list[str] = []
    refused: list[Droppable] = []
    logprobs: bool | None = None
    top_logprobs: PositiveInt | None = None
    opening: str | None = None
    structured: bool = False
    api: Literal["chat", "responses"] | None = None
    cache: Literal["system", "prompt"] | None = None

    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    concurrency: PositiveInt | None = None
    batch: bool | None = None
    price: PriceSettings | None = None

    respondent: bool = True
    languages: list[str] | None = None
    region: str | None = None
    country: str | None = None
    maker: str | None = None
    family: str | None = None
    size: int | float | str | None = None
    open_weights: bool | None = None
    release_date: date | int | str | None = None
    traits: dict[str, Trait] = {}

    @field_validator("search")
    @classmethod
    def _off_is_unset(cls, search: bool | None) -> bool | None:
        """Both make the same request, and so the same key."""
        return search or None

    @field_validator("traits")
    @classmethod
    def _free_names(cls, traits: dict[str, Trait]) -> dict[str, Trait]:
        ours = ("model", "language", "rater", "sample", "wording", "context", "wave", "imported")
        for name in traits:
            if name in ours or not name.isidentifier():
                raise ValueError(f"{name!r} cannot name a trait. Use another word, such as licence")
            if name in cls.model_fields and name not in TRAITS:
                raise ValueError(f"{name!r} is a setting. Move it out of `traits`")
        return traits

    @property
    def groups(self) -> dict[str, str]:
        """Every trait that the model was given, as text."""
        given = self.traits | {t: v for t in TRAITS if (v := getattr(self, t)) is not None}
        return {trait: trait_text(value) for trait, value in given.items()}

    @property
    def params(self) -> dict[str, Any]:
        """The generation parameters that the user set, and no others."""
        return {name: value for name in PARAMS if (value := getattr(self, name)) is not None}


def trait_text(value: Trait) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def merge(base: dict[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `extra` into `base`, table by table. Nested tables are copied, never changed."""
    for key, value in extra.items():
        old = base.get(key)
        if isinstance(old, dict) and isinstance(value, dict):
            value = merge(dict(cast("dict[str, Any]", old)), cast("dict[str, Any]", value))
        base[key] = value
    return base
