"""The study-file keys that only the `vllm` and `local` kinds take."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt


class Table(BaseModel):
    """A table of the study file. An unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class LocalProviderKeys(Table):
    command: list[str] | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    startup_timeout: PositiveFloat = 1800
    device: str | None = None
    batch_size: PositiveInt | None = None


class LocalModelKeys(Table):
    args: list[str] = []
