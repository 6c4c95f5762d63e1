"""How far a model's answers move with the language, precision, context and temperature."""

import numpy as np
import pandas as pd

from ..contrasts import LEAST_CLUSTERS
from ..factorial import tables
from ..factorial.design import PROMPT
from ..statistics import estimator
from ..statistics.estimator import Scale
from ..statistics.inference import benjamini_hochberg
from ..statistics.runs import DECIMALS, NO_CONTEXT, SERIES, Floats, Indices, frame
from ..statistics.totals import Units
from .answers import Answers
from .positions import spreads
from .signal import NO_SIGNAL

TEMPERATURES = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0)


def levels(answers: Answers) -> pd.DataFrame:
    """The coordinates at each level of each factor."""

    def flags(rows: Indices) -> list[str]:
        return [signal.flag for signal in answers.signal(rows)]

    outcomes = answers.instrument.outcomes
    table = tables.levels(answers.design, outcomes, answers.coordinates, flags, NO_SIGNAL)
    return table.rename(columns={"outcome": "axis"})


def of_factor(levels: pd.DataFrame, factor: str) -> pd.DataFrame:
    own = levels[levels["factor"] == factor]
    return own.drop(columns="factor").rename(columns={"level": factor})


def contexts(answers: Answers) -> pd.DataFrame:
    """How many options each context moves the expected answer to each item, the largest first."""
    runs, texts = answers.runs, answers.instrument.items
    options, prompts = answers.probabilities.shape[2], answers.design.frame[PROMPT].factorize()[0]
    expected = answers.probabilities @ np.arange(options, dtype=np.float64)
    records: list[dict[str, object]] = []
    for labels, rows in answers.design.split(*SERIES):
        # In an unfinished study the conditions hold different contexts. Removing each condition's
        # own mean keeps a persona's effect from passing for a context's.
        heard = rows[~answers.silent[rows].all(axis=1)]
        # A habit of line or key would pass for an effect wherever a context met more of one order.
        rows, flag = (heard, "") if len(heard) else (rows, NO_SIGNAL)
        overall = expected[rows].mean(axis=0)
        for _, part in runs.split(["condition"], rows):
            expected[part] += overall - expected[part].mean(axis=0)
        by_context = {level["context"]: part for level, part in runs.split(["context"], rows)}
        if (plain := by_context.pop(NO_CONTEXT, None)) is None:
            continue
        for context, framed in by_context.items():
            shifts, p = _shifts(expected, prompts, (framed, plain), Scale(0, options - 1))
            which: dict[str, object] = {
                **labels,
                "context": context,
                "n": tables.configurations(answers.design, framed),
            }
            records += [
                {
                    **which,
                    "item": at + 1,
                    "shift": shifts[at],
                    "p": p[at],
                    "text": text,
                    "flag": flag,
                }
                for at, text in enumerate(texts)
            ]
    table = frame(records, *SERIES, "context", "item", "n", "shift", "p", "q", "text", "flag")
    table["q"] = benjamini_hochberg(table["p"])
    return table.iloc[np.lexsort([-np.abs(table["shift"].to_numpy(float)), table["flag"] != ""])]


def _shifts(
    expected: Floats, prompts: Indices, sides: tuple[Indices, Indices], scale: Scale
) -> tuple[Floats, Floats]:
    """For each item, one side's mean minus the other's, and its p value."""
    rows, items = np.concatenate(sides), expected.shape[1]
    side = np.arange(2).repeat([len(own) for own in sides])
    mean = np.asarray(side[:, None] + 2 * np.arange(items), np.intp).ravel()
    clusters = np.unique(prompts[rows], return_inverse=True)[1].repeat(items)
    units = Units((items, 2), mean, expected[rows].ravel().astype(np.float64), [clusters])
    fit = estimator.fit(units, [1, -1], scale, 0)
    p = np.where(fit.clusters[0] < LEAST_CLUSTERS, np.nan, estimator.p_value(fit, [True]))
    return fit.estimate.round(DECIMALS) + 0.0, p


def temperatures(answers: Answers) -> pd.DataFrame:
    """Signal and noise if the stored logprobs had been divided by each temperature.

    Sampled models have no logprobs, and are left out.
    """
    instrument = answers.instrument
    records: list[dict[str, object]] = []
    for labels, rows in answers.design.split(*SERIES):
        if labels["model"] in answers.origin.sampled:
            continue
        parts = [answers.probabilities[p] for _, p in answers.runs.split(["condition"], rows)]
        with np.errstate(divide="ignore"):
            logprobs = [np.log(part) for part in parts]
        for temperature in TEMPERATURES:
            scores = [instrument.score(_softmax(part / temperature)) for part in logprobs]
            between, within = spreads([points for points, _ in scores])
            entropy = np.sqrt(np.concatenate([variance for _, variance in scores]).mean(axis=0))
            for axis, name in enumerate(instrument.axes):
                records.append(
                    {
                        **labels,
                        "axis": name,
                        "temperature": temperature,
                        "ideology": between[axis],
                        "prompt": within[axis],
                        "response_entropy": entropy[axis],
                        "total": np.hypot(within[axis], entropy[axis]),
                    }
                )
    spread = ("ideology", "prompt", "response_entropy", "total")
    return frame(records, *SERIES, "axis", "temperature", *spread)


def _softmax(logprobs: Floats) -> Floats:
    """Over the last axis. The largest of a few probabilities is too large to underflow here."""
    powers = np.exp(logprobs)
    return powers / np.einsum("rio->ri", powers)[..., None]
