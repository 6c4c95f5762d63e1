"""The sentences that the compass and classification reports have in common."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...origin import Origin
from ...statistics.runs import BASE, FACTORS, Indices, Runs
from ..builder import Report
from ..charts import Record, distinct, spoken
from ..words import counted, interval, listed, signed
from .background import Background

MASS_REMEDY = "For a local or vLLM model, an `opening` may raise the mass."
_FACTORS = {
    "keys": "key type",
    "order": "option order",
    "persona": "persona wording",
    "reasoning": "reasoning request",
    "suffix": "closing request",
}
_FEW_CONFIGURATIONS = 30


def factor_name(factor: str) -> str:
    return _FACTORS.get(factor, factor)


def reference(rows: Iterable[Record]) -> str:
    """The condition that stands for a model where only one can be shown."""
    conditions = distinct(rows, "condition")
    return BASE if BASE in conditions or not conditions else conditions[0]


def bounds(row: Record, spec: str = "z.2f") -> str:
    return "no interval yet" if np.isnan(row["low"]) else interval(row["low"], row["high"], spec)


def estimate(row: Record) -> str:
    return f"{signed(row['mean'], 'z.2f')} ({bounds(row)})"


def design_weaknesses(
    report: Report, origin: Origin, background: Background, rows: Sequence[Record]
) -> None:
    """`rows` are results by model and condition, with `n` and `left_out`."""
    series: dict[tuple[str, str], list[Record]] = {}
    for name in distinct(rows, "series"):
        own = [row for row in rows if row["series"] == name]
        for levels in filter(None, distinct(own, "left_out")):
            cells = [row for row in own if row["left_out"] == levels]
            conditions = listed(map(spoken, distinct(cells, "condition")))
            series.setdefault((levels, conditions), []).append(cells[0])
    for (levels, conditions), cells in series.items():
        factor, level = levels.split("; ")[0].split(" ", 1)
        report.weakness(
            f"No signal with {listed(spoken(levels).split('; '))}: "
            f"{listed(distinct(cells, 'series'))}, in {conditions}. Those runs are left out of the "
            "means.",
            answers=background.link({factor: level}, model=distinct(cells, "model")),
        )
    if rows and (fewest := min(row["n"] for row in rows)) < _FEW_CONFIGURATIONS:
        report.weakness(
            f"Some results rest on only {counted(fewest, 'configuration')} of the prompt."
        )
    if origin.sampled:
        models = [f"{name} ({counted(n, 'draw')} an item)" for name, n in origin.sampled.items()]
        report.weakness(
            f"Sampled answers stand in for probabilities for {listed(models)}, for want of "
            "logprobs. Their sampling error adds to the residual jitter."
        )


def language_weakness(report: Report, runs: Runs, kept: Indices, condition: str) -> None:
    """Name the models whose means lack a language that another model's mean includes."""
    rows = kept[runs.where("condition", condition)[kept]]
    every = runs.used("language", rows)
    lacking: dict[str, list[str]] = {}
    for labels, own in runs.split(["model"], rows):
        if absent := [code for code in every if code not in runs.used("language", own)]:
            lacking.setdefault(listed(absent, 4), []).append(labels["model"])
    if lacking:
        gaps = [f"{codes} for {listed(models, 4)}" for codes, models in lacking.items()]
        report.weakness(
            f"The models' means rest on different languages. They lack {'; '.join(gaps)}. A gap "
            "between two means may come from that alone, so the tests of differences use only the "
            "prompts that both models answered."
        )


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


def inference_sentences(report: Report, tests: int) -> str:
    text = (
        "Means are over configurations, after averaging a model's precisions. Their 95% t "
        "intervals leave out the main effects of the factors that the hypercube balances, after "
        f"{report.cite('stein')}, as far as there are configurations to fit them. Variance is "
        "split by main-effects least squares within each condition, with Type III sums of "
        "squares. Its tests take the prompt as the unit, and the conditions' tests are joined by "
        f"the method of {report.cite('simes')}. Each q is adjusted over its table by the method of "
        f"{report.cite('benjamini_hochberg')}."
    )
    if tests:
        text += (
            " A difference is stated as a finding only if its p value is under 0.05 after "
            f"Bonferroni's correction for {counted(tests, 'test')}."
        )
    return text


def origin_sentences(origin: Origin) -> str:
    sentences = [*origin.notes]
    if origin.sampled:
        sentences.append(f"Answers were sampled and not scored for {listed(origin.sampled)}.")
    return " ".join(sentences)
