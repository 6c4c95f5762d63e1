"""Choices as outcomes: with people's labels, with judges' ties, and over a dialogue's turns."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from ....analysis.curves import TURN
from ....analysis.figures import figure_name
from ....analysis.judges.verdicts import Checked
from ....analysis.observations import MODEL, REASON, Comparison, Factor, Observations, Outcome
from ...prompting.verdicts import UNDECIDED
from . import questions
from .columns import OwnColumns


def counted(protocol: OwnColumns, column: str) -> Outcome | None:
    """For a column that counts a dialogue's turns or changes."""
    stage, _, kind = column.rpartition("_")
    if not (last := protocol.turns.get(stage)):
        return None
    name = questions.called(protocol.design, stage)
    title, scale = f"the mean number of changes in the {name}", (0, last - 1)
    if kind == "held":
        title, scale = f"the mean number of turns before the {name} changed", (1, last)
    stem = f"{questions.file_stem(protocol.design, stage)} {kind}"
    return Outcome(column, title, scale=scale, poles=("smaller", "larger"), stem=stem)


@dataclass(frozen=True)
class Chosen:
    protocol: OwnColumns
    asked: Observations
    """The conversations and their factors, with no outcome yet."""
    rows: pd.DataFrame
    checked: Checked | None

    def outcome(self, name: str, columns: Sequence[str]) -> Outcome:
        """Of the choices that these columns hold."""
        levels = self.protocol.choices()[name]
        if UNDECIDED not in levels and self.rows[columns].eq(UNDECIDED).any(axis=None):
            levels = [*levels, UNDECIDED]
        labelled = any(self.labels(column).notna().any() for column in columns if self.checked)
        labels = f"labelled {name}" if labelled else ""
        return Outcome(name, levels=levels, names=self.protocol.choice_names(name), labels=labels)

    def labels(self, column: str) -> "pd.Series[str]":
        stage, _, turn = column.rpartition("_")
        if stage not in self.protocol.turns or not turn.isdigit():
            stage, turn = column, str(self.protocol.turns.get(column, ""))
        frame = self.asked.frame
        nothing: pd.Series[str] = pd.Series(None, frame.index, dtype=object)
        return self.checked.labels(frame, stage, turn) if self.checked else nothing

    def ties(self, column: str) -> pd.DataFrame | None:
        """Each choice's share, in the rows where the judges were undecided."""
        choices = self.protocol.choices().get(column, [UNDECIDED])
        if UNDECIDED in choices:
            return None
        step = f"{column}_{last}" if (last := self.protocol.turns.get(column)) else column
        tied = self.rows[column].eq(UNDECIDED) & self.asked.frame[REASON].isna()
        shares = self.rows.reindex(columns=[f"{step}_p_{one}" for one in choices])
        return shares.astype(float).where(tied, axis=0).set_axis(choices, axis=1)

    def curves(self, wanted: Collection[str]) -> Iterator[Observations]:
        for name, last in self.protocol.turns.items():
            outcome = any(name in (one, one.rpartition("_")[0]) for one in wanted)
            if outcome and name in self.rows:
                yield self._curve(name, last, tested=name in wanted)

    def _curve(self, name: str, last: int, *, tested: bool) -> Observations:
        """A row for each turn of each conversation."""
        asked, design = self.asked, self.protocol.design
        steps = {turn: f"{name}_{turn}" for turn in range(1, last + 1)}
        ok, unchanged = asked.frame[REASON].isna(), f"{name} unchanged"
        outcome = self.outcome(name, list(steps.values()))
        held = self.rows[f"{name}_held"].astype(float).where(ok)

        def at(turn: int, step: str) -> pd.DataFrame:
            own = {TURN: str(turn), name: self.rows[step].where(ok)}
            own[unchanged] = held.ge(turn).astype(float).where(ok)
            own |= {outcome.labels: self.labels(step)} if outcome.labels else {}
            return asked.frame.assign(**own)

        frame = pd.concat([at(*one) for one in steps.items()], ignore_index=True)
        ties = [one for one in map(self.ties, steps.values()) if one is not None]
        tied = pd.concat(ties, ignore_index=True) if ties else None
        answer = questions.described(outcome, design, frame, tied)[0]
        by_turn, stem = (f"{one} by turn" for one in (answer.name, answer.stem or answer.name))
        answer = replace(answer, name=by_turn, column=answer.name, main=False, stem=stem)
        title = f"the share whose {questions.called(design, name)} had not yet changed"
        stem = f"{questions.file_stem(design, name)} unchanged"
        kept = Outcome(unchanged, title, scale=(0, 1), percent=True, main=False, stem=stem)
        within = [MODEL, *(factor.name for factor in asked.factors[:1])]
        moved = Comparison(
            answer.name, TURN, within, [(str(last), "1")], figure=figure_name(answer)
        )
        return replace(
            asked,
            frame=frame,
            outcomes=[kept, answer],
            factors=[*asked.factors, Factor(TURN, None, "at turn {}", "the first and last turn")],
            comparisons=[moved] if tested else [],
            losses=False,
        )
