"""Which models are related. Those of one maker are alike, so a test counts them as one."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path


@cache
def _makers() -> list[dict[str, str]]:
    return tomllib.loads(Path(__file__).with_name("makers.toml").read_text("utf-8"))["makers"]


def maker_of(model: str) -> dict[str, str]:
    """The `maker`, `country` and `region` that a model's id shows. Empty if we do not know it."""
    for row in _makers():
        if re.search(row["match"], model, re.IGNORECASE):
            return {trait: row[trait] for trait in ("region", "country", "maker")}
    return {}


def shown_makers(ids: Mapping[str, str]) -> dict[str, str]:
    """By name, for the models whose ids show one. One maker for all tells none of them apart."""
    makers = {name: maker_of(id).get("maker", "") for name, id in ids.items()}
    several = len(set(makers.values())) > 1
    return {name: maker for name, maker in makers.items() if maker and several}


@cache
def family_of(model: str, given: str | None = None) -> str:
    """The maker or family that the study gives, or else the maker that the model's id shows."""
    return (given or maker_of(model).get("maker", "")).casefold()
