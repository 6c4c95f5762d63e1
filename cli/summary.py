"""Showing where a study stands."""

from rich.console import Console

from ..studies import Summary
from .formats import money, short, table
from .terminal import plain

_MOST_FAILURES = 12


def show_summary(console: Console, summary: Summary) -> None:
    rows = table("model", "done", "failed", "pending", "calls", "tokens", "spent")
    for name, model in summary.models.items():
        counts = (f"{count:,}" for count in (model.done, model.failed, model.pending, model.calls))
        tokens = short(model.input_tokens + model.output_tokens)
        rows.add_row(plain(name), *counts, tokens, money(model.cost))
    models = summary.models.values()
    if len(models) > 1:
        calls = sum(model.calls for model in models)
        counts = (f"{count:,}" for count in (summary.done, summary.failed, summary.pending, calls))
        tokens = short(sum(model.input_tokens + model.output_tokens for model in models))
        known = sum(model.cost or 0.0 for model in models)
        spent = f"{money(known)}+" if summary.cost is None and known else money(summary.cost)
        rows.add_row("all", *counts, tokens, spent, style="bold")
    console.print(rows)

    def say(text: str, style: str = "") -> None:
        console.print(plain(text), style=style, soft_wrap=True)

    if summary.simulated:
        say("These answers come from the simulator, not from real models.", "yellow")
    if unconfirmed := sum(model.unconfirmed for model in models):
        say(f"Calls in flight or cut off may add up to {money(unconfirmed)}.")
    stopped: dict[str, list[str]] = {}
    for name, model in summary.models.items():
        if model.in_batches:
            say(f"{name}: {model.in_batches:,} calls wait in the provider's batch queue.")
        if model.stopped:
            stopped.setdefault(model.stopped, []).append(name)
    for reason, names in stopped.items():
        say(f"Stopped {', '.join(names)}: {reason}", "red")
    for failure in summary.failures[:_MOST_FAILURES]:
        example = f" ({failure.example[:200]})" if failure.example else ""
        say(f"Failed, {failure.count:,} of {failure.model}: {failure.cause}{example}", "red")
    if more := len(summary.failures[_MOST_FAILURES:]):
        say(f"Failures have {more} more causes: see `hustings status --json`.")
