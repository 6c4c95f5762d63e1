"""Showing where a study stands."""

import argparse

from rich.console import Console

from ..studies import Summary
from ..studies.printable import plain
from ..studies.results import label_of
from ..studies.running.summary import OLDER
from .formats import money, short, table
from .options import command

_MOST_FAILURES = 12
LEFT_BEHIND = (
    "{name}: {count:,} calls are in a batch that nothing collects, since the study no longer has "
    "that model. They count against a budget. To collect them, put the model back."
)


def show_summary(console: Console, summary: Summary, args: argparse.Namespace) -> None:
    if summary.wave or summary.waves[1:]:
        console.print(plain(_wave(summary)), soft_wrap=True)
    rows = table("model", "done", "failed", "pending", "calls", "tokens", "spent")
    for name, model in summary.models.items():
        counts = [f"{count:,}" for count in (model.done, model.failed, model.pending, model.calls)]
        if not (model.respondent or model.total):  # Only its cost counts, as beside --model.
            counts[:3] = "", "", ""
        tokens = short(model.input_tokens + model.output_tokens)
        shown = name if model.respondent or not model.total else f"{name} (second model)"
        rows.add_row(plain(shown), *counts, tokens, money(model.cost))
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
    if summary.cap is not None:
        cap = f"${summary.cap:g}{' for each wave' if summary.per_wave else ''}"
        say(f"The budget is {cap}, until a run is given another, or `--budget none`.")
    if unconfirmed := sum(model.unconfirmed for model in models):
        say(f"Calls in flight or cut off may add up to {money(unconfirmed)}.")
    stopped: dict[str, list[str]] = {}
    for name, model in summary.models.items():
        if lost := {why: count for why, count in model.reasons.items() if why != "failed"}:
            reasons = ", ".join(f"{count:,} {why}" for why, count in lost.items())
            say(f"{name}: no answer in {sum(lost.values()):,} of {model.done:,} ({reasons}).")
        if model.unasked:
            whose = "the pilot's " if getattr(args, "limit", None) else ""
            asked = f"{model.total:,} of {whose}{model.total + model.unasked:,} conversations"
            say(f"{name}: stopped early, after {asked}. The rest are not pending.")
        for second, count in model.waiting.items():
            say(f"{name}: {count:,} conversations wait for {second}.")
        if model.in_batches:
            say(f"{name}: {model.in_batches:,} calls wait in the provider's batch queue.")
        if model.left_behind:
            say(LEFT_BEHIND.format(name=name, count=model.left_behind), "yellow")
        if model.stopped:
            stopped.setdefault(model.stopped, []).append(name)
    if summary.reread:
        say(f"Read {summary.reread:,} stored conversations again: {summary.changed:,} changed.")
    if summary.older:
        say(OLDER.format(summary.older), "yellow")
    for warning in summary.warnings:
        say(f"Warning, {warning.text}", "yellow")
        if warning.redo:
            label = label_of(summary.wave, summary.waves) if any(summary.waves) else None
            redo = command("redo", args, *warning.redo, "--yes", wave=label)
            say(f"To take them back: {redo}")
    for reason, names in stopped.items():
        say(f"Stopped {', '.join(names)}: {reason}", "red")
    for failure in summary.failures[:_MOST_FAILURES]:
        example = f" ({failure.example[:200]})" if failure.example else ""
        say(f"Failed, {failure.count:,} of {failure.model}: {failure.cause}{example}", "red")
    if more := len(summary.failures[_MOST_FAILURES:]):
        say(f"Failures have {more} more causes: see `hustings status --json`.")


def _wave(summary: Summary) -> str:
    this = f"Wave {summary.wave}" if summary.wave else "The unnamed wave"
    this += ", which is closed" if summary.closed else ""
    others = [wave or "the unnamed one" for wave in summary.waves if wave != summary.wave]
    return f"{this}. Calls and costs include {', '.join(others)}." if others else f"{this}."
