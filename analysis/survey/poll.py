"""A survey's answers, averaged over the ways in which each question was put."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..origin import Origin
from ..report.designs.background import Background
from ..statistics.runs import BASE, PROMPT_FACTORS, Floats, Indices, Runs, known_mean
from .questions import LEAST_ANSWERED, Groups, Questions
from .signal import NO_SIGNAL, Signal, signal

_VARIED = 10
"""Among fewer questions, one option may be the answer to all for good reasons."""
_COPY = 0.9
_DRAWS = 8
"""Few will do, since their own noise enters the variance between questions."""


class Respondent(NamedTuple):
    """One model in one condition."""

    model: str
    condition: str
    shares: Floats  # [questions, options]: the mean over the runs that answered
    runs: Indices  # [questions]: how many did
    similarity: Floats  # [groups, questions]
    signal: Signal
    mass: float

    @property
    def names(self) -> dict[str, str]:
        return {"model": self.model, "condition": self.condition}


@dataclass(frozen=True, eq=False)
class Poll:
    """Every planned run of a study. `statistics.runs` describes `rows`."""

    questions: Questions
    groups: Groups
    rows: pd.DataFrame
    probabilities: Floats  # [runs, questions, options] in a question's own order; NaN if lost
    mass: Floats  # [runs, questions]: the probability that fell on any key; NaN if unknown
    origin: Origin = field(default_factory=Origin)
    background: Background = field(default_factory=Background)
    clusters: Sequence[str] = ()
    """Each question's battery or topic, if the questions were not drawn one by one."""

    @cached_property
    def reference(self) -> str:
        """The condition that stands for a model where only one can be shown."""
        conditions = [one.condition for one in self.respondents]
        return BASE if BASE in conditions or not conditions else conditions[0]

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.rows)

    @cached_property
    def answered(self) -> Indices:
        """How many questions each run answered."""
        return np.count_nonzero(~np.isnan(self.probabilities[:, :, 0]), axis=1)

    @cached_property
    def references(self) -> Floats:
        """The groups' distributions among the options that are answers."""
        return self.questions.among_answers(self.groups.shares)

    @cached_property
    def respondents(self) -> list[Respondent]:
        """Those with any answer."""
        return list(self._respondents())

    @property
    def unsized(self) -> bool:
        """Whether some groups are polls, as a party with one answer is not, and none has a size."""
        divided = (self.groups.shares > 0) & (self.groups.shares < 1)
        return bool(divided.any() and np.isinf(self.groups.people).all())

    @cached_property
    def evened(self) -> dict[tuple[str, str], Floats]:
        """By model and condition: the similarities if every poll had been as small as the smallest.

        Noise moves a group away from any model, so a larger poll of the same people comes out
        closer. Each is given the noise that it lacks. This is empty if all are equally large.
        """
        questions, references = self.questions, self.references
        answered = np.maximum(questions.answered(self.groups.shares), LEAST_ANSWERED)
        noise = np.where(np.isnan(references[:, :, 0]), 0, 1 / (self.groups.people * answered))
        lacking = noise.max(axis=0, initial=0) - noise
        lacks = (lacking > 1e-9) & ~np.isnan(references[:, :, 0])
        if not lacks.any():
            return {}
        people = np.maximum(np.rint(1 / lacking[lacks]), 1).astype(np.int64)
        rng, drawn = np.random.default_rng(0), references.copy()
        found = {(one.model, one.condition): 0 * one.similarity for one in self.respondents}
        for _ in range(_DRAWS):
            drawn[lacks] = rng.multinomial(people, references[lacks]) / people[:, None]
            for one, total in zip(self.respondents, found.values(), strict=True):
                total += questions.similarity(questions.among_answers(one.shares), drawn) / _DRAWS
        return found

    def _respondents(self) -> Iterator[Respondent]:
        runs, questions = self.runs, self.questions
        for names, rows in runs.split(["model", "condition"], np.flatnonzero(self.answered)):
            own = self.probabilities[rows]
            counts = np.count_nonzero(~np.isnan(own[:, :, 0]), axis=0)
            shares = np.nansum(own, axis=0) / np.where(counts, counts, np.nan)[:, None]
            similarity = questions.similarity(questions.among_answers(shares), self.references)
            # Identical prompts agree whatever the model is, so they count once.
            first = np.unique(runs.key(PROMPT_FACTORS, rows), return_index=True)[1]
            orders: list[str] = self.rows["order"].iloc[rows[first]].tolist()
            verdict = signal(questions, own[first], orders)
            many = np.count_nonzero(counts) >= _VARIED
            if verdict.constant and many and not self._copies(shares, similarity):
                verdict = Signal(NO_SIGNAL, "gives much the same answer whatever the question")
            mass = known_mean(self.mass[rows])
            model, condition = names.values()
            yield Respondent(model, condition, shares, counts, similarity, verdict, mass)

    def _copies(self, shares: Floats, similarity: Floats) -> bool:
        """Whether some group answers much the same, or nearly always favours the same option."""
        favourite = (shares * self.questions.answers).argmax(axis=1)
        alike = np.where(np.isnan(similarity), np.nan, self.references.argmax(axis=2) == favourite)
        return any(known_mean(row) >= _COPY for row in (*similarity, *alike))
