"""What is asked of a design's scores: whether models, personas, modes or wordings move them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from ..observations import ITEM, MODEL, Comparison, Factor, Observations
from ..report.charts import spoken
from ..report.designs.sentences import factor_name
from ..report.languages import language_name
from ..statistics.runs import BASE, FACTORS, NO_CONTEXT
from .design import PROMPT, Design, Scores
from .sentences import level_name, under

MODES = (("chat", "direct"), ("thinking", "direct"), ("thinking", "chat"))
_NOUNS = {ITEM: "configuration"}


def crossing(design: Design) -> list[Factor]:
    conditions = {name: under(name) for name in design.runs.levels["condition"]}
    return [
        Factor("mode", None, "in {} mode", "modes", separate=bool(_modes(design))),
        Factor("condition", None, "{}", "conditions", conditions, separate=len(conditions) > 1),
    ]


def personas(design: Design, outcome: str, figure: str, *strata: str) -> Comparison:
    return Comparison(
        outcome,
        "condition",
        (MODEL, *_modes(design), *strata),
        [(name, BASE) for name in design.runs.levels["condition"] if name != BASE],
        subject="between a persona and none, for any model",
        figure=figure,
    )


def observations(
    design: Design, scores: Scores, compared: Sequence[str], figures: tuple[str, str]
) -> list[Observations]:
    """The main frame, and that of the prompt's factors. `figures` show models and personas."""
    levels, modes = design.runs.levels, _modes(design)
    several = len(levels["condition"]) > 1
    usual = {"condition": [design.reference]}
    named = ("condition",) if levels["condition"] != [BASE] else ()

    between = f"between models {under(design.reference)}" if named else "between models"
    asked = [
        Comparison(name, MODEL, (*modes, *named), where=usual, subject=between, figure=figures[0])
        for name in compared
    ]
    asked += [personas(design, name, figures[1]) for name in compared]
    for name in compared if modes else ():
        note = "It is the mean over the conditions." if several else ""
        shift = Comparison(name, "mode", pairs=MODES, figure="modes", note=note)
        asked += [shift, replace(shift, within=(), detail=True)]
        if several:
            asked.append(replace(shift, within=(MODEL, "condition"), note="", detail=True))
    main = Observations(
        design.observed(scores),
        scores.columned(),
        crossing(design),
        asked,
        PROMPT,
        nouns=_NOUNS,
        where={"mode": levels["mode"][:1], **usual},
        balanced=design.balanced,
    )

    varied = [name for name in FACTORS if len(design.runs.used(name, design.kept)) > 1]
    closer = [
        Comparison(
            outcome,
            name,
            (MODEL, *modes, *named),
            [(one, NO_CONTEXT) for one in levels[name] if one != NO_CONTEXT]
            if name == "context" and NO_CONTEXT in levels[name]
            else None,
            where={} if name == "persona" else usual,
            detail=True,
            weight=2 / len(varied),
            figure="levels",
        )
        for name in varied
        for outcome in compared
    ]
    factors = [*main.factors, *(_factor(design, name) for name in varied)]
    return [main, replace(main, factors=factors, comparisons=closer, described=False, losses=False)]


def flagged(design: Design, flags: Mapping[tuple[str, ...], str]) -> pd.DataFrame:
    """The overview's column, which says why a row is empty, from the flags of every cell."""
    usual = (*design.runs.levels["mode"][:1], design.reference)
    own = {cell[0]: flag for cell, flag in flags.items() if cell[1:] == usual}
    return pd.DataFrame({"flag": own} if any(own.values()) else {})


def _modes(design: Design) -> tuple[str, ...]:
    return ("mode",) if len(design.runs.levels["mode"]) > 1 else ()


def _factor(design: Design, name: str) -> Factor:
    levels, noun = design.runs.levels[name], factor_name(name)
    if name == "language":
        return Factor(name, "item", "in {}", "languages", {c: language_name(c) for c in levels})
    if name == "precision":
        return Factor(name, None, "at {} precision", "precisions", {p: spoken(p) for p in levels})
    texts = design.background.texts
    names = {level: f"the {noun} {level_name(texts, name, level, 50)}" for level in levels}
    return Factor(name, "item", "with {}", f"{noun}s", names | {NO_CONTEXT: "no context"})
