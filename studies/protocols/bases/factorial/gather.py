"""Stored outcomes as the arrays and frames that analysis takes."""

from array import array
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....engine.arms import Arm
from .....store.records import FAILED
from ....prompting.answers.reasons import reason_of
from ....prompting.options.wording import Wording
from ....results import Results
from .protocol import FACTORS, FactorialProtocol

if TYPE_CHECKING:
    from pandas import DataFrame

    from .....analysis.observations import Observations
    from .....analysis.origin import Origin
    from .....analysis.report.designs.background import Background
    from .....analysis.skeleton import Analysis


class Gathered(NamedTuple):
    """By arm and item. NaN stands for all that is pending, failed, unanswered or not measured."""

    probabilities: NDArray[np.float64]
    mass: NDArray[np.float32]
    refused: NDArray[np.float32]
    cut_short: int
    """Explanations that reached `max_tokens`."""
    partial: int
    """Answers with a key missing from the server's list of likeliest tokens."""
    losses: list[tuple[int, int, str | None]]
    """The arm, item and reason of each conversation that ended without an answer."""


def gather(results: Results, arms: Sequence[Arm], options: int) -> Gathered:
    probabilities = np.full((len(arms), results.item_count, options), np.nan)
    mass = np.full((len(arms), results.item_count), np.nan, np.float32)
    refused = mass.copy()
    blank, unoffered = [np.nan] * options, [0.0] * options
    cut_short = partial = 0
    losses: list[tuple[int, int, str | None]] = []
    for at, arm in enumerate(arms):
        places, rows = results.rows(arm)
        if not rows:
            continue
        done = np.array(places)
        probabilities[at, done] = [(row.get("p", blank) + unoffered)[:options] for row in rows]
        mass[at, done] = [row.get("mass", np.nan) for row in rows]
        partial += sum(["unseen" in row for row in rows])
        losses += [
            (at, place, reason_of(row.get("status", FAILED), row))
            for place, row in zip(places, rows, strict=True)
            if "p" not in row
        ]
        if arm.variant["mode"] != "direct":
            refused[at, done] = [row.get("refused", np.nan) for row in rows]
            cut_short += sum("truncated" in row for row in rows)
    return Gathered(probabilities, mass, refused, cut_short, partial, losses)


def design_frame(protocol: FactorialProtocol, arms: Sequence[Arm]) -> "DataFrame":
    """A row for each arm, with the precisions of one model under one name."""
    from pandas import DataFrame

    family = _family_of(protocol)
    records = [
        (
            family[arm.model],
            protocol.study.models[arm.model].precision or "",
            arm.variant["mode"],
            arm.variant["condition"],
            arm.variant["configuration"],
            *protocol.factors(arm).values(),
        )
        for arm in arms
    ]
    columns = ["model", "precision", "mode", "condition", "configuration", *FACTORS]
    return DataFrame(records, columns=columns)


def origin(
    protocol: FactorialProtocol,
    results: Results,
    arms: Sequence[Arm],
    gathered: Gathered,
    notes: Sequence[str],
) -> "Origin":
    """Where the answers came from, and what a reader has to know about how they were taken."""

    family = _family_of(protocol)
    approaches = protocol.approaches.items()
    sampled = {family[model]: how.samples for (model, _), how in approaches if how.samples}
    notes = [*notes, protocol.wording_note()]
    if second := {family[m] for (m, mode), how in approaches if mode != "direct" and not how.exact}:
        notes.append(
            "The final key was asked for in a second user turn where the provider cannot continue "
            f"the assistant's ({', '.join(sorted(second))})."
        )
    if gathered.cut_short:
        notes.append(f"{gathered.cut_short:,} explanations were cut short by the token limit.")
    if gathered.partial:
        notes.append(
            f"In {gathered.partial:,} answers a key was missing from the server's list of "
            "likeliest tokens, and counts as 0."
        )
    known = results.provenance(arms)
    reported: dict[str, list[str]] = {}
    for model, ids in known.reported.items():
        if model in family:
            reported[family[model]] = sorted({*reported.get(family[model], ()), *ids})
    return replace(known, reported=reported, sampled=sampled, notes=notes)


def levels_of(protocol: FactorialProtocol, arm: Arm) -> dict[str, str]:
    """The explorer's filters."""
    every = protocol.factors(arm) | {"precision": protocol.study.models[arm.model].precision}
    return {name: level for name, level in every.items() if level}


def completed(
    analysis: "Analysis", protocol: FactorialProtocol, results: Results, arms: Sequence[Arm]
) -> "Analysis":
    """An analysis of whole runs, with the explorer's filters and the single answers behind it."""
    first, *others = analysis.observations
    first = replace(first, singly=partial(_single_answers, protocol, results, arms))
    return replace(analysis, observations=[first, *others], of_arm=partial(levels_of, protocol))


def _single_answers(
    protocol: FactorialProtocol, results: Results, arms: Sequence[Arm]
) -> "Observations":
    """The likeliest option of a scored answer, and each sample of one that was not."""
    from pandas import Categorical, DataFrame, Index

    from .....analysis.observations import ITEM, MODEL, Factor, Observations, Outcome

    found = array("i")
    for at, arm in enumerate(arms):
        for place, row in zip(*results.rows(arm), strict=True):
            p: list[float] = row.get("p", [])
            drawn = [
                n for n, share in enumerate(p) for _ in range(round(share * row.get("read", 0)))
            ]
            for option in drawn or ([p.index(max(p))] if p else []):
                found.extend((at, place, option))
    run, item, option = np.reshape(found, (-1, 3)).T
    design = design_frame(protocol, arms)
    asked = design.drop(columns=MODEL).astype(str).agg("/".join, axis=1)
    columns = {
        MODEL: design[MODEL].to_numpy(object)[run],
        ITEM: Categorical.from_codes(item, Index([one["id"] for one in results.items()])),
        "run": Categorical(asked)[run],
        "answer": option,
    }
    return Observations(DataFrame(columns), [Outcome("answer")], [Factor("run")], losses=False)


def described(protocol: FactorialProtocol, results: Results, gathered: Gathered) -> "Background":
    from pandas import DataFrame

    from .....analysis.report.designs.background import Background

    return Background(
        tables=protocol.families,
        texts=_texts(protocol.wordings.get("en") or next(iter(protocol.wordings.values()))),
        item_ids=[item["id"] for item in results.items()],
        losses=DataFrame(gathered.losses, columns=["run", "item", "reason"]),
    )


def _texts(wording: Wording) -> dict[tuple[str, str], str]:
    """By factor and level, what the prompt says."""
    lists = {
        ("instruction", "question_first_"): wording.question_first,
        ("instruction", "options_first_"): wording.options_first,
        ("suffix", ""): wording.suffixes,
    }
    if not wording.personas:  # Whole personas differ by condition, so no one text is theirs.
        lists |= {("persona", "short_"): wording.short, ("persona", "long_"): wording.long}
    return (
        {("context", name): text for name, text in wording.contexts.items()}
        | {("reasoning", name): text for name, text in wording.reasoning.items()}
        | {
            (factor, f"{kind}{number}"): text
            for (factor, kind), texts in lists.items()
            for number, text in enumerate(texts, 1)
        }
    )


def _family_of(protocol: FactorialProtocol) -> dict[str, str]:
    return {model: name for name, models in protocol.families.items() for model in models}
