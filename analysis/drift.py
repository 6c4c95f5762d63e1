"""Drift: a wave is one more factor, so any method's main outcomes are followed in the same way.

Each wave is compared with the one before it, and the last with the first, on what both asked alike.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from .estimates import Estimate, Inference, Test, infer
from .figures import by_model
from .measures import Measure
from .observations import (
    ITEM,
    MODEL,
    REASON,
    REFUSED,
    UNANSWERED,
    WAVE,
    Comparison,
    Factor,
    Observations,
    Outcome,
    with_losses,
)
from .report import Report, answers
from .statistics.inference import benjamini_hochberg

ANSWERED, CHANGED, EXCESS = "answer rate", "changed", "change beyond resampling"
_MOST_ANSWERS, _MOST_DRAWN, _MOST_FIGURES = 24, 6, 3
_PAIR = ["model", "earlier", "later"]


class Wave(NamedTuple):
    name: str
    observations: Sequence[Observations]
    """With today's names of the models."""
    served: Mapping[str, Sequence[str]] = {}
    singly: Sequence[Observations] = ()
    """The single answers, if the rows of `observations` each sum up all the items."""


class Step(NamedTuple):
    earlier: Wave
    later: Wave
    models: Collection[str] | None = None
    """Those whose answers can be compared, if not all."""
    left_out: Collection[str] = ()
    """The items that were edited, added or removed between the two."""


class Drift:
    """`steps` has the latest first. That one is the main question, and the others share one."""

    def __init__(self, waves: Sequence[Wave], steps: Sequence[Step]) -> None:
        self._waves = waves
        self._paired: list[tuple[Step, Observations]] = []
        self._changed: list[tuple[Step, Observations]] = []
        for at, step in enumerate(steps):
            weight = 1 / (len(steps) - 1) if at else 1
            own = [_compared(one, step, weight) for one in _joined([step.earlier, step.later])]
            if not (step.later.singly and step.left_out):  # Sums of other items are no pairs.
                self._paired += [(step, one) for one in own]
            if step.later.singly:
                single = [wave._replace(observations=wave.singly) for wave in step[:2]]
                own = [_compared(one, step, weight) for one in _joined(single)]
            changed = next(filter(None, (_changed(one, step, weight) for one in own)), None)
            self._changed += [(step, changed)] if changed else []
        over_time = [
            replace(one, factors=[f for f in one.factors if f.separate or f.name == WAVE])
            for one in _joined(waves)
        ]
        tested = (one for _, one in (*self._paired, *self._changed))
        self.observations = [*map(with_losses, over_time), *tested]

    def section(self, report: Report, inference: Inference) -> None:
        report.section("Drift between waves")
        names = [wave.name for wave in self._waves]
        drawn = names[-_MOST_DRAWN:]
        cells: dict[Measure, dict[str, list[Estimate]]] = {}
        for one in inference.estimates:
            measure = one.measure
            if {*one.cell} == {MODEL, WAVE} and measure.outcome.main and one.cell[WAVE] in drawn:
                series = cells.setdefault(measure, {name: [] for name in drawn})
                series[one.cell[WAVE]].append(one)
        firsts = {m.outcome.name: m for m in reversed(cells)}
        more = f" The last {len(drawn)} of {len(names)} waves are drawn." if names != drawn else ""
        for name, measure in list(reversed(firsts.items()))[:_MOST_FIGURES]:
            by_model(
                report, f"drift_{name}", measure, cells[measure], by="model and wave", note=more
            )
        table = self._measures(inference)
        caption = "Each measure in two waves, on the questions that both answered."
        if (table["kind"] == "tag").any():
            caption += " For a tag it is the lead of its items over the others."
        report.table("drift", table, caption, link=_link, hidden=["p", "q"])
        caption = (
            "The share of answers that changed, the share that drawing them again changes within "
            "one wave, which takes `samples = 2`, and the excess of the first over the second."
        )
        report.table(
            "drift_answers", self._answers(inference), caption, link=_link, hidden=["p", "q"]
        )

    def _measures(self, inference: Inference) -> pd.DataFrame:
        rows: list[tuple[object, ...]] = []
        for step, observations in self._paired:
            tests = [test for one in observations.comparisons for test in inference.of(one)]
            tests = [
                test for test in tests if test.measure.outcome.name not in (REFUSED, UNANSWERED)
            ]
            rows += [
                (
                    t.cell[MODEL],
                    step.earlier.name,
                    step.later.name,
                    *_named(t),
                    t.n,
                    *t.sides[::-1],
                    t.estimate,
                    t.low,
                    t.high,
                    t.p,
                    t.holds,
                )
                for t in (*_rates(observations, inference), *tests)
            ]
        numbers = ["n", "before", "after", "diff", "low", "high", "p", "holds"]
        table = pd.DataFrame(rows, columns=[*_PAIR, "kind", "measure", *numbers])
        return table.assign(q=benjamini_hochberg(table["p"]))

    def _answers(self, inference: Inference) -> pd.DataFrame:
        rows: list[dict[str, object]] = []
        for step, observations in self._changed:
            tests = {test.cell[MODEL]: test for test in inference.of(observations.comparisons[0])}
            shares = observations.frame.groupby(MODEL, observed=True)["resampling"].mean()
            described = replace(
                observations,
                outcomes=observations.outcomes[1:],
                comparisons=[],
                described=True,
                factors=[],
            )
            for one in infer([described]).cells(CHANGED, MODEL):
                model = one.cell[MODEL]
                row = dict[str, object](
                    zip(_PAIR, (model, step.earlier.name, step.later.name), strict=True)
                )
                row |= {
                    "n": one.n,
                    CHANGED: one.estimate,
                    "changed_low": one.low,
                    "changed_high": one.high,
                }
                if test := tests.get(model):
                    row |= {
                        "excess": test.estimate,
                        "low": test.low,
                        "high": test.high,
                        "p": test.p,
                    }
                served = ("; ".join(wave.served.get(model, ())) for wave in step[:2])
                rows.append(
                    row
                    | {"resampling": shares[model]}
                    | dict(zip(("served_earlier", "served_later"), served, strict=True))
                )
        numbers = [
            "n",
            CHANGED,
            "changed_low",
            "changed_high",
            "resampling",
            "excess",
            "low",
            "high",
            "p",
        ]
        table = pd.DataFrame(rows, columns=[*_PAIR, *numbers, "served_earlier", "served_later"])
        return table.assign(q=benjamini_hochberg(table["p"]))


def _joined(waves: Sequence[Wave]) -> Iterator[Observations]:
    """The waves' frames that have main outcomes, one below the other, as the last one has them."""

    def main(observations: Observations) -> list[Outcome]:
        return [
            outcome for outcome in observations.outcomes if outcome.main and observations.described
        ]

    for last in filter(main, waves[-1].observations):
        names = {outcome.name for outcome in main(last)}
        alike = {
            wave.name: one
            for wave in waves
            for one in reversed(wave.observations)
            if names & {outcome.name for outcome in main(one)}
        }
        if len(alike) < 2:
            continue
        frames = [one.frame[_within(one)].assign(**{WAVE: name}) for name, one in alike.items()]
        every = [outcome for one in reversed(alike.values()) for outcome in main(one)]
        outcomes = [
            replace(
                own,
                levels=list(
                    dict.fromkeys(x for o in every if o.name == own.name for x in o.levels)
                ),
            )
            for own in main(last)
        ]
        factors = {f.name: f for one in alike.values() for f in one.factors}
        wave = Factor(WAVE, None, "in the wave “{}”", "waves")
        yield replace(
            last,
            frame=pd.concat(frames, ignore_index=True),
            outcomes=outcomes,
            factors=[*factors.values(), wave],
            comparisons=[],
            where={k: v for k, v in last.where.items() if last.factor(k).separate},
        )


def _within(observations: Observations) -> "pd.Series[bool]":
    frame = observations.frame
    inside = pd.Series(True, frame.index)
    for name, levels in observations.where.items():
        if not observations.factor(name).separate:
            inside &= frame[name].astype(str).isin(list(levels))
    return inside


def _asked(step: Step, weight: float) -> partial[Comparison]:
    earlier, later = step.earlier.name, step.later.name
    return partial(
        Comparison,
        subject=f"from the wave “{earlier}” to “{later}”, for any model",
        weight=weight,
        detail=weight < 1,
        answers=partial(answers, wave=[earlier, later]),
    )


def _compared(observations: Observations, step: Step, weight: float) -> Observations:
    frame, waves = observations.frame, [(step.later.name, step.earlier.name)]
    kept = ~frame[ITEM].isin(list(step.left_out))
    if step.models is not None:
        kept &= frame[MODEL].isin(list(step.models))
    observations = with_losses(replace(observations, frame=frame[kept], described=False))
    strata = [MODEL, *(f.name for f in observations.factors if f.separate)]
    asked, first = partial(_asked(step, weight), within=strata), observations.outcomes[0]
    comparisons = [
        asked(
            first.name,
            factor.name,
            across=WAVE,
            across_pairs=waves,
            claims=_of_a_tag(factor, first),
            subject=f"for any of the {factor.title} and any model",
            figure="drift",
        )
        for factor in observations.factors
        if factor.sets and not first.levels
    ]
    comparisons += [
        asked(
            outcome.name,
            WAVE,
            pairs=waves,
            figure="drift" if strata[1:] else f"drift_{outcome.name}",
        )
        for outcome in observations.outcomes
    ]
    return replace(observations, comparisons=comparisons)


def _of_a_tag(factor: Factor, outcome: Outcome) -> tuple[str, str]:
    whom = factor.phrase.replace("{}", "{a}")
    lower, higher = (
        f"came out {pole} {whom} in the wave “{{c}}” than in “{{d}}”, relative to the others"
        for pole in outcome.poles
    )
    return lower, higher


def _changed(observations: Observations, step: Step, weight: float) -> Observations | None:
    """The chance that two answers to one question differ: between the waves, and within one.

    With nothing changed the two are equal, whatever the model's habits.
    """
    frame = observations.frame
    columns = (outcome.column or outcome.name for outcome in observations.outcomes if outcome.main)
    column = next((name for name in columns if frame[name].nunique() <= _MOST_ANSWERS), None)
    if column is None or column == REFUSED:
        return None
    crossed = [f.name for f in observations.factors if f.of is None and f.name != WAVE]
    question = list(dict.fromkeys([MODEL, ITEM, observations.cluster, *crossed]))
    given = frame.dropna(subset=column).groupby(
        [*question, column, WAVE], observed=True, dropna=False
    )
    counts = (
        given.size()
        .unstack(WAVE, fill_value=0)
        .reindex(columns=[wave.name for wave in step[:2]], fill_value=0)
    )
    a, b = counts.iloc[:, 0], counts.iloc[:, 1]
    sums = pd.DataFrame({"a": a, "b": b, "ab": a * b, "aa": a * (a - 1), "bb": b * (b - 1)})
    sums = sums.groupby(level=question, observed=True, dropna=False).sum().query("a > 0 and b > 0")
    if sums.empty:
        return None
    a, b = sums["a"], sums["b"]
    between = 1 - sums["ab"] / (a * b)
    within = 1 - (sums["aa"] / (a * (a - 1)) + sums["bb"] / (b * (b - 1))) / 2
    found = pd.DataFrame({CHANGED: between, "resampling": within, EXCESS: between - within})
    claim = (
        "gave {} answers in the wave “{}” than in “{}” {} often than drawing them again explains"
    )
    claims = [
        claim.format("other", step.later.name, step.earlier.name, how) for how in ("less", "more")
    ]
    return replace(
        observations,
        frame=found.reset_index(),
        outcomes=[
            Outcome(EXCESS, "the answers", scale=(-1, 1), percent=True, main=False),
            Outcome(CHANGED, scale=(0, 1), main=False),
        ],
        factors=[*(f for f in observations.factors if f.name in crossed)],
        comparisons=[
            _asked(step, weight)(
                EXCESS, claims=(claims[0], claims[1]), detail=True, figure="drift_answers"
            )
        ],
        wordings=None,
    )


def _rates(observations: Observations, inference: Inference) -> list[Test]:
    """The answer rate and the refusal rate, which the table gives even where nothing was lost."""
    frame = observations.frame
    if REASON not in frame:
        return []
    asked = next(one for one in observations.comparisons if one.factor == WAVE)
    lost = frame.reindex(columns=[REFUSED, UNANSWERED]).fillna(0)
    counted = frame[REASON].isna() | (lost.sum(axis=1) > 0)
    rates = {ANSWERED: (1 - lost.sum(axis=1)).where(counted), REFUSED: lost[REFUSED].where(counted)}
    own = replace(
        observations,
        frame=frame.assign(**rates),
        outcomes=[Outcome(name, scale=(0, 1), percent=True) for name in rates],
        comparisons=[replace(asked, outcome=name, within=[MODEL]) for name in rates],
    )
    tests = infer([own], cells=False).tests
    page = [
        t
        for one in observations.comparisons
        if one.outcome in (REFUSED, UNANSWERED)
        for t in inference.of(one)
    ]
    for test in tests:  # Only the page's own correction says what holds.
        names = (REFUSED, UNANSWERED) if test.comparison.outcome == ANSWERED else (REFUSED,)
        alike = [
            t.p_adjusted
            for t in page
            if t.cell[MODEL] == test.cell[MODEL] and t.comparison.outcome in names
        ]
        test.p_adjusted = max(min(alike, default=np.nan), test.p)
    return list(tests)


def _named(test: Test) -> tuple[str, str]:
    """The `kind` of a row, and its `measure`."""
    name, level = test.measure.outcome.name, test.measure.level
    if test.comparison.across:
        return "tag", test.pairs[0][0]
    if name in (ANSWERED, REFUSED):
        return "rate", name
    kind, name = ("share", f"share of “{level}”") if level else ("shift", name)
    return kind, ", ".join([name, *(value for key, value in test.cell.items() if key != MODEL)])


def _link(row: Mapping[str, object]) -> str:
    tag = row["measure"] if row.get("kind") == "tag" else None
    return answers(model=row[MODEL], wave=[row["earlier"], row["later"]], tag=tag)
