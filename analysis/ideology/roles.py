"""Is it the writing or the rating? Effects of each model in each role, where raters are crossed.

A score is taken as the person's standing, plus the language, the writer, the rater, and a term for
a model rating its own text. These are claims about the study's own models, so only the persons
count as chance.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ..estimates import infer
from ..observations import ITEM, MODEL, Comparison, Observations, Outcome
from ..report import answers
from ..statistics.inference import benjamini_hochberg
from ..statistics.twoway import fit
from .effects import TAG, tag_factor
from .panel import Panel, any_present, mean
from .ratings import Floats, Mask
from .scale_use import apart_from_tags, lines, slope_by_tags

_FEWEST = 5
_OWN_TEXT = "own text"
_TAGGED, _RELATIVE = " of persons tagged “{c}”", ", relative to other persons"
_CLAIMS = {
    "writer": "the same raters rated descriptions{of} by {a} higher than those by {b}",
    "rater": "{a} rated the same descriptions{of} higher than {b} did",
    _OWN_TEXT: "rated its own descriptions{of} {how} than writer and rater explain",
}


@dataclass(frozen=True, eq=False)
class Roles:
    """Tables with `role`, `model`, `effect`, `low`, `high` and `p`."""

    overall: pd.DataFrame
    """For the roles writer and rater. Effects sum to zero within a role."""
    own_text: pd.DataFrame
    """What a rater adds to its own text. With only two models, one figure stands for both."""
    by_tag: pd.DataFrame
    """All three, for a tag's persons against the others, with `tag`, `name` and `q`."""


def writer_rater(panel: Panel) -> Roles | None:
    """None unless two raters have rated the same descriptions."""
    return tables_of(panel, observed(panel))


def tables_of(panel: Panel, roles: list[Observations]) -> Roles | None:
    """Each model against the average one. Findings set models against each other, since a few
    kind writers would make every other one differ from the average."""
    if not roles:
        return None
    each = [
        replace(one, comparisons=[Comparison(a.name), Comparison(b.name, TAG)])
        for one in roles
        for a, b in [one.outcomes]
    ]
    rows = [
        (
            t.pairs[0][0] if t.pairs else "",
            t.observations.outcomes[0].name,
            t.cell[MODEL],
            t.estimate,
            t.low,
            t.high,
            t.p,
        )
        for t in infer(each, cells=False).tests
        if not (t.pairs and t.why)
    ]
    table = pd.DataFrame(rows, columns=["tag", "role", "model", "effect", "low", "high", "p"])
    whole, by_tag = table[table["tag"] == ""].drop(columns="tag"), panel.tags.merge(table)
    own = whole["role"] == _OWN_TEXT
    return Roles(
        whole[~own].reset_index(drop=True),
        whole[own].reset_index(drop=True),
        by_tag.assign(q=benjamini_hochberg(by_tag["p"])),
    )


def observed(panel: Panel) -> list[Observations]:
    """For each role: what each model adds to each person's score."""
    if len(panel.ratings.levels("rater")) < 2:
        return []
    split = panel.split("rater")
    rows: Mask = (~np.isnan(split.scores)).sum(axis=1) >= _FEWEST
    # Imported answers were rated by their writer alone, which tells neither role from the other.
    cells = split.respondents[rows]
    rows[rows] = (cells.groupby(["model", "language"])["rater"].transform("size") > 1).to_numpy()
    if not rows.any():
        return []
    scored = any_present(split.scores[rows], axis=0)
    cells, scores = split.respondents[rows], split.scores[rows][:, scored]
    standing, tagged = fit(scores).standing, panel.tagged[scored]
    left, apart = scores - standing, apart_from_tags(standing, tagged)
    level, present = mean(left, axis=1)[:, None], (~np.isnan(left)).mean(axis=1)[:, None]
    # A cell's scores stand in for those that it lacks, so its mean stays what it is.
    whole = level + np.nan_to_num(left - level) / present
    effects, design, terms = _design(cells)
    frames: dict[str, list[pd.DataFrame]] = {}
    for (role, model), weights in zip(effects, _weights(design, terms), strict=True):
        if weights.any():
            values = weights @ whole
            slope = lines(values[None], standing, apart, usual=0)[1]
            columns = {
                role: values,
                f"relative {role}": values - slope * standing,
                "by tags": values - slope_by_tags(values, standing, tagged) * standing,
            }
            ids = panel.persons["item_id"].to_numpy()[scored]
            frames.setdefault(role, []).append(pd.DataFrame({MODEL: model, ITEM: ids, **columns}))
    return [
        Observations(
            pd.concat(own, ignore_index=True),
            [
                Outcome(role, f"the effect of the {role}", main=False),
                Outcome(
                    f"relative {role}",
                    f"the effect of the {role} on any tag",
                    alternatives=["by tags"],
                    main=False,
                ),
            ],
            [tag_factor(panel)],
            [_asked(role, by_tag=True), _asked(role, by_tag=False)],
            nouns={ITEM: "person"},
            described=False,
        )
        for role, own in frames.items()
    ]


def _asked(role: str, *, by_tag: bool) -> Comparison:
    claim = _CLAIMS[role].replace("{of}", _TAGGED if by_tag else "") + (_RELATIVE if by_tag else "")
    outcome, tag = (f"relative {role}", TAG) if by_tag else (role, None)
    figure = "writer_rater_by_tag" if by_tag else "writer_rater"
    common = partial(Comparison, outcome, detail=True, weight=0.5, figure=figure, answers=answers)
    if role != _OWN_TEXT:
        return common(MODEL, (), across=tag, claims=(claim, claim))
    lower, higher = (
        claim.replace("{how}", how).replace("{c}", "{a}") for how in ("lower", "higher")
    )
    return common(tag, claims=(lower, higher))


def _design(cells: pd.DataFrame) -> tuple[list[tuple[str, str]], Floats, Floats]:
    """The effects as role and model, the cell × term design, and each effect in its terms."""
    writer, rater, language = (
        _dummies(cells[trait].tolist()) for trait in ("model", "rater", "language")
    )
    main = np.hstack([writer, rater, language])
    both = [model for model in writer.columns if model in rater.columns]
    own, names = writer[both].to_numpy() * rater[both].to_numpy(), both
    rank = np.linalg.matrix_rank
    if both and rank(np.hstack([main, own])) < rank(main) + len(both):
        own, names = own.sum(axis=1, keepdims=True), ["; ".join(both)]
    if both and rank(np.hstack([main, own])) == rank(main):
        own, names = own[:, :0], []  # One writer: its own text is its effect as a rater.
    design = np.hstack([main, own])
    terms = np.eye(design.shape[1])
    w, r = writer.shape[1], rater.shape[1]
    writers, raters = terms[:w], terms[w : w + r]
    centred = [role - role.mean(axis=0) for role in (writers, raters)]
    effects = [
        *(("writer", str(model)) for model in writer.columns),
        *(("rater", str(model)) for model in rater.columns),
        *(("own text", str(model)) for model in names),
    ]
    return effects, design, np.vstack([*centred, terms[main.shape[1] :]])


def _dummies(values: list[str]) -> pd.DataFrame:
    return pd.get_dummies(pd.Categorical(values, list(dict.fromkeys(values))), dtype=float)


def _weights(design: Floats, terms: Floats) -> Floats:
    """Effect × cell: least squares, and zeros for an effect that they do not
    fix, as with writers that share no language."""
    weights = terms @ np.linalg.pinv(design.T @ design, 1e-10, hermitian=True) @ design.T
    fixed = np.abs(weights @ design - terms).max(axis=1) < 1e-6
    return np.where(fixed[:, None] & (np.abs(weights) > 1e-10), weights, 0)
