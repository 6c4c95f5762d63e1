"""The runs of a design that count, and their scores as a frame of observations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..observations import ITEM, REASON, REFUSED, UNANSWERED, WITHHELD, Outcome
from ..report.designs.background import Background
from ..statistics.runs import (
    BASE,
    CELL,
    CHAT_FACTORS,
    FACTORS,
    NO_CONTEXT,
    PROMPT_FACTORS,
    Floats,
    Indices,
    Mask,
    Runs,
)
from ..statistics.screening import LeftOut

PROMPT = "prompt"
"""The cluster. Configurations with one prompt share its calls, so they count once."""
LEFT_OUT = "left_out"
_TWO_COLUMNS = ("instruction", "persona")
"""A layout or length, then "_" and a wording. The hypercube balances each, but not their pairs."""


class Scores(NamedTuple):
    """Arrays are run × outcome."""

    outcomes: Sequence[Outcome]
    values: Floats
    least: Floats
    most: Floats
    """What a run could have scored, whatever its missing answers were."""
    silent: Mask
    """Its model ignores the items there, so the score is compared with nothing."""

    def columned(self) -> list[Outcome]:
        """Under names of columns that no factor has."""
        return [
            replace(o, column=f"{o.name} score", bounds=(f"{o.name} least", f"{o.name} most"))
            for o in self.outcomes
        ]


@dataclass(frozen=True, eq=False)
class Design:
    runs: Runs
    unanswered: Mask
    """Run × item."""
    scored: Indices
    screen: Callable[[Indices], list[LeftOut]]
    """Among the scored runs of one model, mode and condition, the levels that should not count."""
    background: Background

    @cached_property
    def left_out(self) -> dict[tuple[str, ...], list[LeftOut]]:
        cells = self.runs.split(CELL, self.scored)
        return {tuple(labels.values()): self.screen(rows) for labels, rows in cells}

    @cached_property
    def kept(self) -> Indices:
        """The scored runs that count."""
        rows = [level.rows for levels in self.left_out.values() for level in levels]
        return np.setdiff1d(self.scored, np.concatenate(rows)) if rows else self.scored

    def split(self, *names: str) -> Iterator[tuple[dict[str, str], Indices]]:
        """The runs that count, grouped by these columns."""
        return self.runs.split(names, self.kept)

    @cached_property
    def reference(self) -> str:
        """The condition that stands for a model where only one can be shown."""
        conditions = self.runs.used("condition", self.scored) or self.runs.levels["condition"]
        return BASE if BASE in conditions or not conditions else conditions[0]

    @cached_property
    def withheld(self) -> Mask:
        """The runs in which the model refused an item."""
        return self.frame[REFUSED].to_numpy() > 0

    @cached_property
    def balanced(self) -> dict[str, Mapping[str, float]]:
        """The hypercube's columns. Half of the configurations have no context."""
        parts = [f"{name} {part}" for name in _TWO_COLUMNS for part in ("kind", "wording")]
        names = [*(name for name in PROMPT_FACTORS if name not in _TWO_COLUMNS), *parts]
        others = max(len(self.runs.levels["context"]) - 1, 1)
        return {name: {NO_CONTEXT: others} if name == "context" else {} for name in names}

    @cached_property
    def frame(self) -> pd.DataFrame:
        """A row for each planned run. Modes and conditions share a prompt where it is the same
        but for what they add."""
        runs, left_out = self.runs, np.full(self.runs.size, "", object)

        def column(name: str, levels: Sequence[str]) -> "pd.Series[str]":
            return pd.Series(np.array(levels, object)[runs.codes[name]], dtype=object)

        frame = pd.DataFrame({name: column(name, levels) for name, levels in runs.levels.items()})
        for name in _TWO_COLUMNS:
            parts = [level.rpartition("_") for level in runs.levels[name]]
            frame[f"{name} kind"] = column(name, [part[0] for part in parts])
            frame[f"{name} wording"] = column(name, [part[2] for part in parts])
        own = ("precision", "persona", *(CHAT_FACTORS if "direct" in runs.levels["mode"] else ()))
        shared = [frame[name] for name in FACTORS if name not in own]
        prompts = ["/".join(levels) for levels in zip(*shared, strict=True)]
        items = [f"{n}/{text}" for n, text in zip(frame["configuration"], prompts, strict=True)]
        for level in (level for levels in self.left_out.values() for level in levels):
            left_out[level.rows] = level.factor
        return frame.assign(**{PROMPT: prompts, ITEM: items, LEFT_OUT: left_out}, **self._losses())

    def _losses(self) -> dict[str, Any]:
        """Each run's shares of lost answers, among its conversations that the model ended."""
        losses, size = self.background.losses, self.runs.size
        refused = losses["reason"].isin(WITHHELD)
        unread = ~refused & (losses["reason"] != "failed")
        counts = [
            np.bincount(losses["run"][own].to_numpy(int), None, size) for own in (refused, unread)
        ]
        ended = (~self.unanswered).sum(axis=1) + counts[0] + counts[1]
        shares = counts / np.where(ended, ended, np.nan)
        reason = np.select([counts[0] > 0, counts[1] > 0], ["refused", "unparsed"], "pending")
        reason = reason.astype(object)
        reason[self.scored] = None
        return {REFUSED: shares[0], UNANSWERED: shares[1], REASON: reason}

    def observed(self, scores: Scores) -> pd.DataFrame:
        """`frame` with the scores that may be compared."""
        hidden = scores.silent | (self.frame[LEFT_OUT] != "").to_numpy()[:, None]
        kinds = {"score": scores.values, "least": scores.least, "most": scores.most}
        columns = {
            f"{outcome.name} {kind}": np.where(hidden[:, at], np.nan, values[:, at])
            for kind, values in kinds.items()
            for at, outcome in enumerate(scores.outcomes)
        }
        return self.frame.assign(**columns)
