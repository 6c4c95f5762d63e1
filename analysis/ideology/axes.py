"""A biplot's axes as a file, so that a later study can be placed on the same map."""

from os import PathLike
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ..writing import whole_file

_MOST_BYTES = 64 << 20


class Axes(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    FEWEST_SHARE: ClassVar[float] = 0.8
    """Of the tags, which a study must have persons enough for, to be placed."""

    format: Literal["hustings-axes-1"] = "hustings-axes-1"
    tags: list[str] = Field(min_length=2)
    centre: list[float]
    pc1: list[float]
    pc2: list[float]
    explained: list[float] = Field(min_length=2)
    stability: list[float]
    dropped: dict[str, list[str]]
    """For each language, the persons that filter 4 removed."""
    points: list[tuple[str, str, float, float]]
    """The respondents that made the axes: model, language and position."""

    @model_validator(mode="after")
    def _one_number_a_tag(self) -> Self:
        if not len(self.tags) == len(self.centre) == len(self.pc1) == len(self.pc2):
            raise ValueError("the lists differ in length")
        return self

    def save(self, path: str | PathLike[str]) -> None:
        with whole_file(Path(path)) as draft:
            draft.write_text(self.model_dump_json(indent=1), encoding="utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read what `save` wrote, or raise `ValueError`."""
        problem = "this is no file of axes. Name the data/axes.json of an earlier report."
        if Path(path).stat().st_size > _MOST_BYTES:
            raise ValueError(problem)
        try:
            return cls.model_validate_json(Path(path).read_text(encoding="utf-8-sig"))
        except (ValidationError, UnicodeDecodeError):
            raise ValueError(problem) from None
