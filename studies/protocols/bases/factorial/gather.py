"""Stored outcomes as the arrays and frames that analysis takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .....engine.arms import Arm
from .....engine.conversation import Item
from .....store.records import FAILED
from ....prompting.answers.reasons import reason_of
from ....prompting.options.wording import Wording
from ....results import Results
from .protocol import FACTORS, FactorialProtocol

if TYPE_CHECKING:
    from pandas import DataFrame

    from .....analysis.origin import Origin
    from .....analysis.report.designs.background import Background
    from .....analysis.report.evidence import Conversation, Digest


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


def background(
    protocol: FactorialProtocol,
    results: Results,
    arms: Sequence[Arm],
    gathered: Gathered,
    of_item: Callable[[Item], Mapping[str, Sequence[str]]] | None = None,
    digest: "Callable[[Conversation], Digest] | None" = None,
) -> "Background":
    from pandas import DataFrame

    from .....analysis.report.designs.background import Background
    from ....publishing import evidence

    def levels(arm: Arm) -> dict[str, str]:
        every = protocol.factors(arm) | {"precision": protocol.study.models[arm.model].precision}
        return {name: level for name, level in every.items() if level}

    return Background(
        evidence(protocol, results, arms, of_arm=levels, of_item=of_item, digest=digest),
        protocol.families,
        _texts(protocol.wordings.get("en") or next(iter(protocol.wordings.values()))),
        [item["id"] for item in results.items()],
        DataFrame(gathered.losses, columns=["run", "item", "reason"]),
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
