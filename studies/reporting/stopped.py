"""What a page says of a study that stopped early: how much was asked, why, and at what loss."""

from collections import Counter

import pandas as pd

from ...analysis.estimates import Inference
from ...analysis.report import Report, listed, percent
from ...analysis.stopping.rule import NARROWED
from ..results import Results
from ..stopping import Stopping


def add_stopping(results: Results, report: Report, inference: Inference) -> None:
    stopping: Stopping | None = results.protocol.stopping
    asked, unasked = Counter[str](), Counter[str]()
    for arm in results.arms if stopping and stopping.target is None else ():
        asked[arm.model] += results.counts(arm).total()
        unasked[arm.model] += results.unasked(arm)
    if not (stopping and (stopping.on or unasked.total()) and asked.total()):
        return
    report.section("Methods")
    text = (
        f"{_order(stopping, results.protocol.study.seed)} A model was to stop once the rest of the "
        f"study could narrow none of its main intervals by more than {1 - NARROWED:.0%}. That was "
        "projected from how the intervals widened when its answers were halved, and did not "
        "depend on whether any difference was found."
    )
    if not unasked.total():
        report.paragraph(f"{text} No model has stopped early.")
        return
    planned = Counter[str]()
    for arm in results.arms:
        planned[arm.model] += results.size(arm) + results.unasked(arm)
    amount = (
        f"{asked.total():,} of the {planned.total():,} planned conversations "
        f"({percent(asked.total() / planned.total())})"
    )
    report.paragraph(f"{text} In all, {amount} were asked.")
    rows = [(name, count, asked[name], unasked[name]) for name, count in planned.items()]
    table = pd.DataFrame(rows, columns=["model", "planned", "asked", "not_asked"])
    report.section("How much was asked")
    report.table("stopped_early", table, "The conversations of each model.")

    first = inference.observations[0]
    single = f"results for a single {first.noun(first.cluster)}"
    tags = any(f.sets is not None for one in inference.observations for f in one.factors)
    closer = ["differences between models", "interactions", "very rare answers"]
    closer.append(f"{single} or tag" if tags else single)
    report.weakness(
        f"The study stopped early, after {amount}, because the rest was not expected to narrow any "
        "model's main intervals much. Closer looks are less precise for it, such as "
        f"{listed(closer)}. To ask the rest, set `stop_early = false` and run again."
    )


def _order(stopping: Stopping, seed: int) -> str:
    if stopping.least_repeats:
        return f"The {stopping.repeats} (seed {seed}) were asked in an order that balances them."
    over = [*filter(None, [stopping.cluster]), *stopping.strata]
    balanced = f", balanced over {listed(over)}" if over else ""
    return (
        f"The items were asked in a random order (seed {seed}){balanced}, each under all "
        f"conditions, and before any further {stopping.repeats}."
    )
