"""Would it replicate? Where the variance comes from, and how far two samples agree."""

import numpy as np
import pandas as pd

from ..statistics.shares import variance_components
from .groups import Comparison, levels
from .panel import Panel
from .ratings import FACTORS, Floats
from .tables import tag_effects
from .tested import Tested

_MOST_CELLS = 6_000_000  # Beyond this, evenly spaced persons stand for all.


def variance_shares(panel: Panel) -> pd.DataFrame:
    """The `variance` and the `share` of each `source`, from the person down to sampling.

    A source includes its interactions with those above it. Without samples, the last source also
    holds sampling, and its name says so. Sources that the design cannot part are named together.
    """
    repeats = panel.ratings.repeats
    keys = {
        trait: pd.factorize(panel.respondents[trait])[0][:, None] for trait in ("model", "language")
    }
    keys |= {f: pd.factorize(repeats[f])[0][None] for f in FACTORS if f in repeats}
    keys = {name: codes for name, codes in keys.items() if codes.any()}
    if not keys or panel.kept.any(axis=0).sum() < 2:
        return pd.DataFrame(columns=["source", "variance", "share"])
    shape = [int(codes.max()) + 1 for codes in keys.values()]
    persons = np.flatnonzero(panel.kept.any(axis=0))
    persons = persons[:: 1 + int(len(persons) * np.prod(shape)) // _MOST_CELLS]
    cube = np.full((*shape, len(persons)), np.nan)
    place = [np.broadcast_to(codes, panel.ratings.status.shape[:2]) for codes in keys.values()]
    cube[*place] = _kept(panel)[:, :, persons]
    components = variance_components(np.ascontiguousarray(np.moveaxis(cube, -1, 0)))

    rows: list[tuple[list[str], float]] = []
    waiting: list[str] = []
    for name, variance in zip(["person", *keys], components.tolist(), strict=True):
        waiting.append("sampling" if name == "sample" else name)
        if not np.isnan(variance):
            rows.append((waiting, max(variance, 0)))
            waiting = []
    if "sample" not in keys:
        rows[-1][0].append("sampling")
    table = pd.DataFrame([(" and ".join(n), v) for n, v in rows], columns=["source", "variance"])
    return table.assign(share=table["variance"] / table["variance"].sum())


def retest(panel: Panel) -> pd.DataFrame:
    """For each model, over all `pairs` of samples of one question: the share with the same label
    (`agreement`), what its labels' frequencies alone would give (`chance`), Cohen's `kappa`, and
    the scores' `correlation`."""
    columns = ["model", "pairs", "agreement", "chance", "kappa", "correlation"]
    samples = len(panel.ratings.levels("sample"))
    if samples < 2:
        return pd.DataFrame(columns=columns)
    scores = _kept(panel.split("sample"))
    scores = scores.reshape(samples, len(panel.respondents), -1)
    rows: list[tuple[object, ...]] = []
    for model in levels(panel.respondents, "model"):
        own = scores[:, (panel.respondents["model"] == model).to_numpy()].reshape(samples, -1)
        n = (~np.isnan(own)).sum(axis=0)
        if not (pairs := (n * (n - 1)).sum()):
            continue
        counts = np.array([(np.rint(own * 4) == step).sum(axis=0) for step in range(5)])
        agreement = (counts * (counts - 1)).sum() / pairs
        chance = ((counts @ (n - 1) / pairs) ** 2).sum()
        centred = np.nan_to_num(own - np.nansum(own * (n - 1)) / pairs)
        squares = (centred**2).sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            kappa = (agreement - chance) / (1 - chance)
            correlation = (centred.sum(axis=0) ** 2 - squares).sum() / (squares @ (n - 1))
        rows.append((model, int(pairs) // 2, agreement, chance, kappa, correlation))
    return pd.DataFrame(rows, columns=columns)


def compare_levels(panel: Panel, comparison: Comparison, factor: str) -> pd.DataFrame:
    """The comparison's tag effects under each wording, context or rater by itself.

    `holds` says of a tag that its interval is on one side of zero under every level.
    """
    parts = [
        tag_effects(Tested(panel.at(factor, level), comparison)).assign(**{factor: level})
        for level in panel.ratings.levels(factor)
    ]
    if not parts:
        raise ValueError(f"the answers have no {factor} with two levels")
    table = pd.concat(parts, ignore_index=True)
    # A level that only some languages have, and that this comparison lacks, counts for nothing.
    tried = table.dropna(subset="effect")[factor].nunique()
    above, below = (
        side.groupby(table["tag"]).transform("sum")
        for side in (table["effect_low"] > 0, table["effect_high"] < 0)
    )
    return table.assign(holds=((above == tried) | (below == tried)) & (tried > 0))


def _kept(panel: Panel) -> Floats:
    return np.where(panel.kept[:, None], panel.ratings.scores, np.nan)
