"""The study-file keys that only the `vllm` and `local` kinds take."""

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt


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
