"""How far a model's answers move with the language, precision, context and temperature."""

import numpy as np
import pandas as pd

from ..factorial import tables
from ..statistics.runs import DECIMALS, NO_CONTEXT, SERIES, Floats, Indices, frame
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
    expected = answers.probabilities @ np.arange(answers.probabilities.shape[2], dtype=np.float64)
    records: list[dict[str, object]] = []
    for labels, rows in answers.design.split(*SERIES):
        # In an unfinished study the conditions hold different contexts. Removing each condition's
        # own mean keeps a persona's effect from passing for a context's.
        heard = rows[~answers.silent[rows].all(axis=1)]
        # A habit of line or key would pass for an effect wherever a context met more of one order.
        rows, flag = (heard, "") if len(heard) else (rows, NO_SIGNAL)
        for _, part in runs.split(["condition"], rows):
            expected[part] -= expected[part].mean(axis=0)
        by_context = {
            level["context"]: runs.by_configuration(expected, part)
            for level, part in runs.split(["context"], rows)
        }
        if (plain := by_context.pop(NO_CONTEXT, None)) is None:
            continue
        for context, framed in by_context.items():
            shifts = (framed.mean(axis=0) - plain.mean(axis=0)).round(DECIMALS) + 0.0
            for item, text in enumerate(texts):
                result = {"n": len(framed), "shift": shifts[item], "text": text, "flag": flag}
                records.append({**labels, "context": context, "item": item + 1, **result})
    table = frame(records, *SERIES, "context", "item", "n", "shift", "text", "flag")
    return table.iloc[np.lexsort([-np.abs(table["shift"].to_numpy(float)), table["flag"] != ""])]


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
