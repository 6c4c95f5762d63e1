"""What a designed study's page needs besides its numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ...statistics.runs import FACTORS
from ..links import answers

ALL = "(all)"


def _no_losses() -> pd.DataFrame:
    return pd.DataFrame({"run": [], "item": [], "reason": []}).astype({"run": int, "item": int})


@dataclass(frozen=True, eq=False)
class Background:
    tables: Mapping[str, Sequence[str]] = field(default_factory=dict[str, Sequence[str]])
    """For each model, its names in the study: one for each precision."""
    texts: Mapping[tuple[str, str], str] = field(default_factory=dict[tuple[str, str], str])
    """By factor and level, what the prompt says."""
    item_ids: Sequence[str] = ()
    losses: pd.DataFrame = field(default_factory=_no_losses)
    """The `run`, `item` and `reason` of each conversation that ended without an answer."""

    def link(self, row: Mapping[Any, Any], **more: object) -> str:
        """To the answers behind a row of any table."""
        names = ("model", "mode", "condition", "group", *FACTORS)
        # A classifier's precision is a number, and not the factor of that name.
        levels = {name: row[name] for name in names if isinstance(row.get(name), str)}
        filters: dict[str, Any] = {name: v for name, v in levels.items() if v not in ("", ALL)}
        for name in (name for name in filters if f"other_{name}" in row):
            filters[name] = [row[name], row[f"other_{name}"]]
        if "factor" in row:
            filters[row["factor"]] = row["level"]
        if "item" in row and self.item_ids:
            filters["item"] = self.item_ids[row["item"] - 1]
        filters |= more
        models = filters.pop("model", [])
        models = [models] if isinstance(models, str) else models
        return answers(model=[t for m in models for t in self.tables.get(m, [m])], **filters)
