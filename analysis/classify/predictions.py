"""A classification study's predictions, and the scores of each run.

Each run is scored on the items that it answered, and runs are then averaged. A run that answered
fewer than half of the items is left out. So is a language, precision or wording in which a model
gives one answer to everything, where it tells the items apart in others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ..factorial.design import Design, Scores
from ..observations import Outcome
from ..origin import Origin
from ..report.designs.background import ALL, Background
from ..statistics.runs import CELL, LEAST_MASS, Floats, Indices, Mask, Runs, known_mean
from ..statistics.screening import LeftOut, screen
from .metrics import METRICS, metrics, predict

_NO_GROUP = "(none)"
ONE_ANSWER, LOW_MASS = "one answer", "low mass"
_SAMENESS, _CLEARLY_VARIED = 0.95, 0.9
_NAMES = {"f1": "F1", "precision": "precision", "recall": "recall", "auc": "AUC"}
PROBABILITY, BLUR = -2, -1


@dataclass(frozen=True, eq=False)
class Predictions:
    """Every planned run of a study. `statistics.runs` describes `rows`."""

    task: str
    classes: Sequence[str]
    positive: int | None  # the class to detect; None for macro averages over all classes
    gold: Indices  # [items]
    groups: Sequence[Sequence[str]]  # the groups of each item, if any
    rows: pd.DataFrame
    probabilities: Floats  # [runs, items, classes]; NaN if unanswered
    mass: Floats  # [runs, items]: the probability that fell on any key; NaN if unknown
    origin: Origin = field(default_factory=Origin)
    background: Background = field(default_factory=Background)

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.rows)

    @cached_property
    def unanswered(self) -> Mask:
        """[runs, items]."""
        return np.isnan(self.probabilities[:, :, 0])

    @cached_property
    def answered(self) -> Indices:
        """How many items each run answered."""
        return (~self.unanswered).sum(axis=1)

    @cached_property
    def scored(self) -> Indices:
        return np.flatnonzero((2 * self.answered >= len(self.gold)) & (self.answered > 0))

    @cached_property
    def members(self) -> dict[str, Indices]:
        """The items of each group: all of them first, and then the groups by size."""
        found: dict[str, list[int]] = {}
        for item, names in enumerate(self.groups if any(self.groups) else ()):
            for name in dict.fromkeys(names or [_NO_GROUP]):
                found.setdefault(name, []).append(item)
        names = sorted(found, key=lambda name: (-len(found[name]), name))
        return {ALL: np.arange(len(self.gold)), **{name: np.array(found[name]) for name in names}}

    @cached_property
    def rates(self) -> dict[str, int]:
        """The classes whose share of the answers is a measure. Of two, one says all."""
        if len(self.classes) > 2:
            return {f"rate_{name}": at for at, name in enumerate(self.classes)}
        named = self.classes.index("positive") if "positive" in self.classes else 1
        return {"positive_rate": named if self.positive is None else self.positive}

    @cached_property
    def names(self) -> dict[str, str]:
        """What the page calls each measure."""
        macro = "macro-" if self.positive is None else ""
        rates = {name: f"share labelled “{self.classes[at]}”" for name, at in self.rates.items()}
        return (
            {name: macro + text for name, text in _NAMES.items()} | {"accuracy": "accuracy"} | rates
        )

    @cached_property
    def outcomes(self) -> list[Outcome]:
        shares = ("accuracy", *self.rates)
        return [
            Outcome(
                name,
                f"the {text}",
                scale=(0, 1),
                percent=name in shares,
                main=name in ("f1", *shares),
            )
            for name, text in self.names.items()
        ]

    @cached_property
    def values(self) -> Floats:
        """[runs, groups, the outcomes and then mean probability and mean p(1 - p)]."""
        values = np.full((self.runs.size, len(self.members), len(self.outcomes) + 2), np.nan)
        for _, rows in self.runs.split([*CELL, "precision"], self.scored):
            values[rows] = self._score(self.probabilities[rows])
        return values

    @cached_property
    def _bounds(self) -> Floats:
        """The least and the most of `values`, whatever each unanswered item's label would be.

        A side that declines the hard items would otherwise seem to label better than the other.
        An item that no run answered is no part of any comparison.
        """
        missing, labels = self.unanswered & ~self.unanswered.all(axis=0), np.eye(len(self.classes))
        counted = np.union1d(self.scored, np.flatnonzero(self.design.withheld))
        guesses = [*labels, labels[self.gold], labels[self.gold - 1]]
        bounds = np.stack([self.values] * 2)
        for _, rows in self.runs.split([*CELL, "precision"], counted[missing[counted].any(axis=1)]):
            lost, given = missing[rows, :, None], self.probabilities[rows]
            each = [self._score(np.where(lost, guess, given)) for guess in guesses]
            bounds[:, rows] = np.fmin.reduce(each), np.fmax.reduce(each)
        return bounds

    def scores(self, group: str) -> Scores:
        at, kept = list(self.members).index(group), slice(len(self.outcomes))
        silent = np.repeat(self._silent[:, None], len(self.outcomes), axis=1)
        least, most = self._bounds[:, :, at, kept]
        return Scores(self.outcomes, self.values[:, at, kept], least, most, silent)

    def _score(self, block: Floats) -> Floats:
        scores = np.full((len(block), len(self.members), len(self.outcomes) + 2), np.nan)
        for group, items in enumerate(self.members.values()):
            part, gold = block[:, items], self.gold[items]
            watched = gold if self.positive is None else self.positive
            p = part[:, np.arange(len(items)), watched].astype(np.float64)
            said = np.where(np.isnan(p), -1, predict(part, self.positive))
            count = (said >= 0).sum(axis=1)
            sums = np.nansum([*(said == at for at in self.rates.values()), p, p * (1 - p)], axis=2)
            found = np.column_stack(
                [metrics(part, gold, self.positive), *sums / np.maximum(count, 1)]
            )
            scores[count > 0, group] = found[count > 0]
        return scores

    @cached_property
    def constant(self) -> int:
        """The class that gives the best F1 as the answer to every item."""
        f1 = [self.always(label, self.members[ALL])["f1"] for label in range(len(self.classes))]
        return int(np.argmax(f1))

    def baseline(self, items: Indices) -> dict[str, float]:
        return self.always(self.constant, items)

    def always(self, label: int, items: Indices) -> dict[str, float]:
        """The metrics of answering `label` to each of these items."""
        answers = np.eye(len(self.classes))[np.full((1, len(items)), label)]
        found = metrics(answers, self.gold[items], self.positive)[0]
        return dict(zip(METRICS, found.tolist(), strict=True))

    @cached_property
    def _commonest(self) -> Floats:
        """The share of each run's answers that are its commonest one.

        Each run has its own commonest answer, since a habit of key changes class with the order.
        """
        block = self.probabilities
        said = np.where(np.isnan(block[:, :, 0]), -1, predict(block, self.positive))
        counts = [(said == label).sum(axis=1) for label in range(len(self.classes))]
        return np.max(counts, axis=0) / np.maximum(self.answered, 1)

    def sameness(self, rows: Indices) -> float:
        return float(self._commonest[rows].mean())

    def one_answer(self, rows: Indices) -> bool:
        # Where nearly all items are of one class, so are the answers of a model that is right.
        commonest = np.bincount(self.gold).max() / len(self.gold)
        sameness = self.sameness(rows)
        return bool(sameness >= _SAMENESS and sameness > (1 + commonest) / 2)

    def flag(self, rows: Indices) -> str:
        flags = {
            ONE_ANSWER: self.one_answer(rows),
            LOW_MASS: known_mean(self.mass[rows]) < LEAST_MASS,
        }
        return ", ".join(name for name, raised in flags.items() if raised)

    @cached_property
    def flags(self) -> dict[tuple[str, ...], str]:
        """By model, mode and condition."""
        return {tuple(cell.values()): self.flag(rows) for cell, rows in self.design.split(*CELL)}

    @cached_property
    def _silent(self) -> Mask:
        silent = np.zeros(self.runs.size, np.bool_)
        for cell, rows in self.runs.split(CELL):
            silent[rows] = ONE_ANSWER in self.flags.get(tuple(cell.values()), "")
        return silent

    @cached_property
    def design(self) -> Design:
        return Design(self.runs, self.unanswered, self.scored, self._left_out, self.background)

    def _left_out(self, rows: Indices) -> list[LeftOut]:
        def silent(_: str, parts: Sequence[Indices]) -> list[bool]:
            flagged = [self.one_answer(part) for part in parts]
            rest = [part for part, flag in zip(parts, flagged, strict=True) if not flag]
            # Of a model that is near the threshold throughout, chance would pick the levels.
            clear = bool(rest) and self.sameness(np.concatenate(rest)) < _CLEARLY_VARIED
            return [flag and clear for flag in flagged]

        return screen(self.runs, rows, silent)[1]
