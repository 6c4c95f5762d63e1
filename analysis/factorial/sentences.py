"""The words that the compass's and classification's pages have in common."""

from collections.abc import Mapping

from ..origin import Origin
from ..report import Report, counted, listed, shorten
from ..report.charts import spoken
from ..statistics.runs import BASE, CELL
from .design import Design
from .tables import configurations

MASS_REMEDY = (
    "For a local or vLLM model that was tuned to chat, `chat_template = true` may raise the mass."
)
_FEW_CONFIGURATIONS = 30


def under(condition: str) -> str:
    return "with no persona" if condition == BASE else f"under the {spoken(condition)} persona"


def level_name(texts: Mapping[tuple[str, str], str], factor: str, level: str, width: int) -> str:
    """The level, and how its text begins."""
    text = shorten(texts.get((factor, level), ""), 10_000)
    cut = text if len(text) <= width else f"{text[: width - 1].rstrip()}…"
    return spoken(level) + (f" (“{cut}”)" if text else "")


def design_weaknesses(report: Report, design: Design, origin: Origin) -> None:
    silent: dict[tuple[str, str], list[tuple[str, ...]]] = {}
    for cell, levels in design.left_out.items():
        for one in levels:
            silent.setdefault((one.factor, one.level), []).append(cell)
    for (factor, level), cells in silent.items():
        models, _, conditions = (list(dict.fromkeys(own)) for own in zip(*cells, strict=True))
        report.weakness(
            f"No signal with {factor} {spoken(level)}: {listed(models, 6)}, in "
            f"{listed(map(spoken, conditions))}. Those runs are left out of the means.",
            answers=design.background.link({factor: level}, model=models),
        )
    sizes = [configurations(design, rows) for _, rows in design.split(*CELL)]
    if sizes and min(sizes) < _FEW_CONFIGURATIONS:
        few = counted(min(sizes), "configuration")
        report.weakness(f"Some results rest on only {few} of the prompt.")
    if origin.sampled:
        models = [f"{name} ({counted(n, 'draw')} an item)" for name, n in origin.sampled.items()]
        report.weakness(
            f"Sampled answers stand in for probabilities for {listed(models, 6)}, for want of "
            "logprobs. Their sampling error adds to the residual jitter."
        )
    _languages(report, design)


def _languages(report: Report, design: Design) -> None:
    """Name the models whose means lack a language that another model's mean includes."""
    runs = design.runs
    rows = design.kept[runs.where("condition", design.reference)[design.kept]]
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


def inference_sentences(report: Report) -> str:
    return (
        "A model's mean is over its runs. Its 95% interval leaves out the main effects of the "
        f"factors that the hypercube balances, after {report.cite('stein')}, as far as there are "
        "prompts to fit them. Variance is split by main-effects least squares within each "
        "condition, with Type III sums of squares. That table's F tests take the prompt as the "
        "unit, allow each level its own scatter, and join the conditions by the method of "
        f"{report.cite('simes')}. No finding rests on them."
    )
