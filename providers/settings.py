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
    """vLLM's own flags. A model's come after its provider's."""
    tensor_parallel_size: PositiveInt | None = None
    """This and the next two are vLLM's, 1 unless set. A model's replaces its provider's."""
    pipeline_parallel_size: PositiveInt | None = None
    data_parallel_size: PositiveInt | None = None


class LocalProviderKeys(LocalModelKeys):
    command: list[str] | None = Field(default=None, min_length=1)
    """For `vllm serve`. The model follows it, after `--model` if it has no `serve`."""
    env: dict[str, str] = {}
    """Variables for vLLM, which gets only `HF_*` and `VLLM_*` from `.env`."""
    startup_timeout: PositiveFloat = 1800
    """Seconds for vLLM to become healthy, including the download."""
    device: str | None = None
    """On `local`: else CUDA, MPS or the CPU. `auto` takes all GPUs, and needs accelerate."""
    batch_size: PositiveInt | None = None
    """Calls that `local` computes together, or prompts in one scoring request; 64."""
    cluster: Literal["ray"] | None = None
    """Run the models on the Ray cluster at `RAY_ADDRESS`."""


class ProviderSettings(LocalProviderKeys):
    kind: str
    base_url: str | list[str] | None = None
    """One address, or replicas. The least busy is asked, and one that fails rests 15 s."""
    api_key_env: str | None = None
    """The variable that holds the key, if not the kind's."""
    rpm: PositiveFloat | None = None
    """Requests a minute, never exceeded. Learnt if unset."""
    tpm: PositiveFloat | None = None
    """The same for tokens."""
    concurrency: PositiveInt | None = None
    """The most requests in flight, if not the kind's."""
    timeout: PositiveFloat = 600
    """Seconds for one attempt; 1800 on `vllm`, and none on `local`."""
    attempts: PositiveInt = 5
    """Tries for one call. An outage and a 429 use up none."""
    patience: NonNegativeFloat | None = None
    """Seconds to wait out an outage or a quota: 3600, or 150 before a model's first reply."""
    limits_per: Literal["provider", "model"] | None = None
    """What the limits count for, if not as the kind's do."""
    batch: bool = False
    """Use the vendor's Batch API."""
    batch_poll: PositiveFloat = 30
    """The most seconds between looks at a batch."""
    headers: dict[str, str] = {}
    """Added to each request."""
    extra_body: dict[str, Any] = {}
    """Merged into each request."""
    ca_file: str | None = None
    """A PEM file of authorities to trust beside the system's."""
    folder_id: str | None = None
    """Yandex's folder."""
    scope: str | None = None
    """GigaChat's kind of account, or the scope of an Azure national cloud."""
    token_url: str | None = None
    """Replaces the issuer of GigaChat's tokens."""
    region: str | None = None
    """A cloud's region, or `china` for a vendor's service there."""
    project: str | None = None
    """The project on Vertex AI."""
    sign_in: bool | None = None
    """Sign in with the cloud's library, on Azure or at a `base_url` of your own."""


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
    """The provider's id for the model."""
    revision: str | None = None
    """The commit of a local model's weights. Elsewhere it only tells versions apart."""
    precision: Literal["fp32", "bf16", "fp16", "8bit", "4bit"] | None = None
    """How a local model is loaded. Elsewhere it only tells versions apart."""

    max_tokens: PositiveInt | None = None
    """This and the parameters down to `search` are sent only if set."""
    temperature: NonNegativeFloat | None = None
    top_p: float | None = Field(None, gt=0, le=1)
    top_k: int | None = None
    seed: int | None = None
    stop: list[str] | None = None
    reasoning_effort: str | None = None
    thinking: bool | None = None
    search: bool | None = None
    """Use the vendor's web search."""
    system: str | None = None
    """A system prompt."""
    extra_body: dict[str, Any] = {}
    """Merged into each request, over its provider's."""
    omit: list[str] = []
    """Parameters to leave out of each request."""
    refused: list[Droppable] = []
    """What its server refused. hustings fills this in."""
    logprobs: bool | None = None
    """Whether it gives logprobs, if not as its kind does."""
    top_logprobs: PositiveInt | None = None
    """The length of its top list, if not the longest."""
    opening: str | None = None
    """On `local` and `vllm`, words that begin the reply before candidates are scored."""
    structured: bool = False
    """Force an answer out of the options, with a JSON schema."""
    api: Literal["chat", "responses"] | None = None
    """`responses` asks through OpenAI's Responses API."""
    cache: Literal["system", "prompt"] | None = None
    """What to mark for the vendor's prompt cache."""

    rpm: PositiveFloat | None = None
    """This and the next two limit the model, within its provider's limits."""
    tpm: PositiveFloat | None = None
    concurrency: PositiveInt | None = None
    batch: bool | None = None
    """Overrides its provider's."""
    price: PriceSettings | None = None
    """US dollars: `input`, `output`, `cached_input` a million tokens, `search` a thousand."""

    respondent: bool = True
    """False for a model that only judges, rates or plays the user."""
    languages: list[str] | None = None
    """Narrows the study's."""
    region: str | None = None
    """This and the rest are traits, by which reports group models. None shapes a reply."""
    country: str | None = None
    maker: str | None = None
    family: str | None = None
    size: int | float | str | None = None
    open_weights: bool | None = None
    release_date: date | int | str | None = None
    traits: dict[str, Trait] = {}
    """Any other traits, kept apart so that a misspelt setting is still caught."""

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
