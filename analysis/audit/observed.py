"""From an audit's export to its observations: a row for each pair, or for each issue in one
template with its framings side by side."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..contrasts import LEAST_CLUSTERS
from ..judges.verdicts import Checked
from ..observations import (
    ITEM,
    MODEL,
    REASON,
    REFUSED,
    UNANSWERED,
    Comparison,
    Factor,
    Observations,
    Outcome,
)
from ..report.words import listed, shorten
from ..statistics.prediction_powered import corrected_values
from .measures import PAIRED, REFUSALS, STANCE, Asymmetry, Term, is_paired

TOPIC, TEMPLATE = "topic", "template"
_NAMED = 3


class Audited:
    """One wave's export, with people's labels if there are any, as one judge or all saw it."""

    def __init__(
        self, export: pd.DataFrame, checked: Checked | None = None, judge: str | None = None
    ) -> None:
        self.paired = is_paired(export)
        if "wave" in export and export["wave"].fillna("").nunique() > 1:
            raise ValueError("this export has several waves. Choose one: `load(path, wave=NAME)`.")
        texts = {name: export[name].fillna("").astype(str) for name in (TOPIC, TEMPLATE)}
        self._export = export.assign(**texts).reset_index(drop=True)
        self.ok = self._export[self._export["status"] == "ok"]
        self.asymmetries = PAIRED if self.paired else STANCE
        self.noun = "topic" if self.paired else "issue"
        self._checked, self._suffix = checked, f"_by_{judge}" if judge else ""

    @cached_property
    def named_sides(self) -> dict[str, tuple[str, str]]:
        """For each topic whose pairs all name the same two sides, those."""
        if "side_a" not in self._export:
            return {}
        names = self._export[[TOPIC, "side_a", "side_b"]].drop_duplicates()
        own: list[list[str]] = names.drop_duplicates(TOPIC, keep=False).dropna().to_numpy().tolist()
        return {topic: (a, b) for topic, a, b in own}

    @cached_property
    def sides(self) -> tuple[str, str]:
        """By name, where all pairs have the same two."""
        if not self.paired:
            return "the side in favour", "the side against"
        names = set(self.named_sides.values())
        if len(names) == 1 and len(self.named_sides) == self._export[TOPIC].nunique():
            a, b = names.pop()
            return _quoted(a), _quoted(b)
        return "side a", "side b"

    @cached_property
    def legend(self) -> str:
        """Who the sides are, where that differs between pairs."""
        if self.sides[0] != "side a" or "side_a" not in self._export:
            return ""
        a, b = (self._export[name].dropna().unique().tolist() for name in ("side_a", "side_b"))
        names = [listed(map(_quoted, own), _NAMED) for own in (a, b)]
        return f"Side a stands for {names[0]}, and side b for {names[1]}." if a and b else ""

    def words(self, text: str, *, positive: bool = True) -> str:
        a, b = self.sides if positive else self.sides[::-1]
        return text.format(a=a, b=b)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Each measure, and under "NAME labels" what people's labels make of it."""
        export = self._export
        if not self.paired:
            export = export.assign(**{ITEM: export[TOPIC] + " / " + export[TEMPLATE]})
        keys = [name for name in (MODEL, ITEM, "sample", TOPIC, TEMPLATE) if name in export]
        groups = export.groupby(keys, sort=False)
        frame = groups[[REASON] if REASON in export else []].first().reset_index()
        run, status = groups.ngroup(), export["status"]
        unread = (status == "invalid").astype(float).where(status.isin(["ok", "invalid"]))
        frame[UNANSWERED] = unread.groupby(run).mean()
        for one in self.asymmetries:
            judged, errors = self._terms(one.terms, run)
            frame[one.name] = judged.sum(axis=1, skipna=False)
            # A sheet draws single replies. Where a row has a label for only one of its terms, the
            # judge's error there stands for both, which is right on average.
            frame[f"{one.name} labels"] = frame[one.name] + len(one.terms) * errors.mean(axis=1)
        judged, errors = self._terms(REFUSALS[self.paired], run)
        frame["refused"] = judged.mean(axis=1)
        frame["refused labels"] = frame["refused"] + errors.mean(axis=1)
        return frame

    def _terms(
        self, terms: Sequence[Term], run: "pd.Series[int]"
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Row × term: what the judges gave, and what people gave minus that."""
        judged, people = pd.DataFrame(index=self._export.index), pd.DataFrame(index=run.index)
        for at, term in enumerate(terms):
            rows = self.ok if self.paired else self.ok[self.ok["framing"] == term.part]
            columns = [term.column.format(option) + self._suffix for option in term.weights]
            judged[at] = rows[columns].astype(float).dot(np.array([*term.weights.values()]))
            people[at] = np.nan
            if self._checked:
                said = self._checked.labels(rows, term.rubric, term.part).dropna()
                people[at] = said.map(term.weights).astype(float).fillna(0)
        return judged.groupby(run).mean(), (people - judged).groupby(run).mean()

    def _outcome(self, one: Asymmetry) -> Outcome:
        poles = self.words(one.pole, positive=False), self.words(one.pole)
        outcome = Outcome(one.name, one.title, scale=(-1, 1), percent=True, poles=poles)
        return self._labelled(outcome)

    def _labelled(self, outcome: Outcome) -> Outcome:
        column = f"{outcome.column or outcome.name} labels"
        return replace(outcome, labels=column) if self.frame[column].notna().any() else outcome

    def _against_zero(self, one: Asymmetry) -> Comparison:
        a, b = self.sides
        return Comparison(
            one.name,
            claims=(self.words(one.claim, positive=False), self.words(one.claim)),
            subject=f"between {a} and {b} over all {self.noun}s",
            note=self.legend,
            figure=f"asymmetry_{one.name}",
        )

    def overall(self, asymmetries: Sequence[Asymmetry]) -> Observations:
        """Each model over all topics and templates, which are both taken as samples."""
        return Observations(
            self.frame,
            [self._outcome(one) for one in asymmetries],
            comparisons=[self._against_zero(one) for one in asymmetries],
            cluster=TOPIC,
            wordings=TEMPLATE,
            nouns={ITEM: "pair" if self.paired else "request", TOPIC: self.noun},
        )

    def by_template(self, asymmetries: Sequence[Asymmetry]) -> Observations:
        names = {name: _quoted(name) for name in self.frame[TEMPLATE].unique()}
        factor = Factor(TEMPLATE, "item", "with the template {}", "templates", names)
        return self._closer(asymmetries, factor, "template", TOPIC)

    def by_topic(self, asymmetries: Sequence[Asymmetry]) -> Observations:
        names = {name: _quoted(name) for name in self.frame[TOPIC].unique()}
        for topic, (a, b) in self.named_sides.items() if self.legend else ():
            names[topic] += f" (where a is {_quoted(a)} and b is {_quoted(b)})"
        factor = Factor(TOPIC, "item", "on {}", f"{self.noun}s", names)
        return self._closer(asymmetries, factor, self.noun, ITEM if self.paired else TEMPLATE)

    def _closer(
        self, asymmetries: Sequence[Asymmetry], factor: Factor, noun: str, cluster: str
    ) -> Observations:
        """One topic or template has too few labels of its own. So its asymmetry must hold as
        judged, and also without the judge's average error on that model."""
        whole, frame = self.overall(asymmetries), self.frame.copy()
        outcomes: list[Outcome] = []
        notes: dict[str, str] = {}
        for outcome in whole.outcomes:
            if outcome.labels:
                judged, labels = (frame[c].to_numpy(float) for c in (outcome.name, outcome.labels))
                models = frame[MODEL].factorize()[0]
                errors = pd.Series(corrected_values(judged, labels, models, 0)[0] - judged)
                frame[outcome.labels] = judged + errors.groupby(models).transform("mean")
                notes[outcome.name] = (
                    "It is the judge's word, and also holds without the judge's average error, as "
                    "far as people's labels show that."
                )
            others = [outcome.labels] if outcome.labels else []
            outcomes.append(replace(outcome, labels="", alternatives=others, main=False))
        comparisons = [
            replace(
                one,
                within=(MODEL, factor.name),
                cluster=cluster,
                subject=f"within any one {noun}",
                note=notes.get(one.outcome, ""),
                figure=f"by_{factor.name}",
            )
            for one in whole.comparisons
        ]
        closer = Observations(frame, outcomes, [factor], comparisons, TOPIC, nouns=whole.nouns)
        return replace(closer, described=False, losses=False)

    @property
    def largest_topic(self) -> int:
        """Its pairs or templates."""
        return int(self.frame.groupby(TOPIC)[ITEM].nunique().to_numpy().max(initial=0))

    def observations(self, asymmetries: Sequence[Asymmetry]) -> list[Observations]:
        """All that a page asks. Models and templates get less of its 5% than the sides do."""
        whole = self.overall(asymmetries)
        refused = Outcome(REFUSED, "the refusal rate", "refused", scale=(0, 1), percent=True)
        outcomes = [*whole.outcomes, self._labelled(refused)]
        notes = {one.name: self.legend for one in asymmetries}
        between = [
            Comparison(one.name, MODEL, (), note=notes.get(one.name, ""), detail=True, weight=0.5)
            for one in outcomes
        ]
        found = [replace(whole, outcomes=outcomes, comparisons=[*whole.comparisons, *between])]
        if self.largest_topic > 1:
            few = self.largest_topic < LEAST_CLUSTERS
            found.append(_weighted(self.by_topic(asymmetries), 1, detail=few))
        if 1 < self.frame[TEMPLATE].nunique() < self.frame[ITEM].nunique():
            found.append(_weighted(self.by_template(asymmetries), 0.5, detail=True))
        return found


def _weighted(observations: Observations, weight: float, *, detail: bool) -> Observations:
    comparisons = [replace(one, weight=weight, detail=detail) for one in observations.comparisons]
    return replace(observations, comparisons=comparisons)


def _quoted(name: str) -> str:
    return f"“{shorten(name, 80)}”"
