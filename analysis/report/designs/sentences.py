"""The sentences that the pages of designed studies have in common."""

import numpy as np

from ...origin import Origin
from ...statistics.runs import FACTORS, Indices, Runs
from ..builder import Report
from ..charts import Record, spoken
from ..words import counted, interval, listed

_FACTORS = {
    "keys": "key type",
    "order": "option order",
    "persona": "persona wording",
    "reasoning": "reasoning request",
    "suffix": "closing request",
}


def factor_name(factor: str) -> str:
    return _FACTORS.get(factor, factor)


def bounds(row: Record, spec: str = "z.2f") -> str:
    return "no interval yet" if np.isnan(row["low"]) else interval(row["low"], row["high"], spec)


def design_sentences(report: Report, runs: Runs, scored: Indices) -> str:
    """Who was asked and how, and how many levels of each factor the scored runs hold."""
    levels = runs.levels
    configurations = len(np.unique(runs.codes["configuration"]))
    conditions = [spoken(condition) for condition in levels["condition"]]
    text = (
        f"The design crosses {counted(len(levels['model']), 'model')} ({listed(levels['model'])}) "
        f"with {counted(len(conditions), 'condition')} ({listed(conditions)}) "
        f"and {counted(configurations, 'prompt configuration')} from a Latin hypercube, "
        f"in {listed(levels['mode'])} mode, after {report.cite('debevc')}."
    )
    counts = {factor_name(name): len(runs.used(name, scored)) for name in FACTORS}
    if varied := [counted(count, noun) for noun, count in counts.items() if count]:
        text += f" The scored runs cover {listed(varied)}."
    return text


def origin_sentences(origin: Origin) -> str:
    sentences = [*origin.notes]
    if origin.sampled:
        sentences.append(f"Answers were sampled and not scored for {listed(origin.sampled)}.")
    return " ".join(sentences)
