"""What the measurements mean for the study: warnings, a projection, and settings to paste."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import tomli_w

from ...providers.calls import Unit
from .figures import KNEE, TOLERATED_ERRORS, unqueued
from .sweep import Sweep

TITLE = "Provider benchmark"
_LIMIT_KEYS: dict[str, Unit] = {"rpm": "requests", "tpm": "tokens"}


def records(sweeps: Sequence[Sweep]) -> list[dict[str, Any]]:
    """A row for each model and load, as in the JSON."""
    return [
        asdict(level)
        | {
            "knee": level is sweep.knee,
            "study_conversations": sweep.workload.conversations,
            "study_hours": sweep.hours(level),
            "study_cost": sweep.cost,
        }
        for sweep in sweeps
        for level in sweep.levels
    ]


def warnings(sweeps: Sequence[Sweep]) -> list[str]:
    """Each once, after the names of the models that it concerns."""
    names: dict[str, list[str]] = defaultdict(list)
    for sweep in sweeps:
        for warning in _warnings(sweep):
            names[warning].append(sweep.model.name)
    return [f"{', '.join(models)}: {warning}" for warning, models in names.items()]


def _warnings(sweep: Sweep) -> Iterator[str]:
    levels, best = sweep.levels, sweep.knee
    if sweep.stopped:
        yield f"stopped: {sweep.stopped.rstrip('.')}."
    if bound := [level.concurrency for level in levels if level.client_bound]:
        yield (
            f"this client was the bottleneck at {min(bound)} in flight, so the provider may be "
            "faster than shown. Free this machine's processor. A run does not stream, and needs "
            "less of it."
        )
    if saturated := [level for level in levels if level.saturated]:
        served = max(level.conversations_per_s for level in saturated)
        yield (
            f"saturated at {saturated[0].rate:g} conversations a second: the server finished only "
            f"{served:.3g} a second. Try --rate {KNEE * served:.2g}, or leave out --rate to find "
            "the concurrency."
        )
    if best and (excess := sweep.excess(best)) > 1.1:
        yield (
            f"it went {excess:.1f} times as fast as the provider's stated limits allow, which "
            "only a short burst can. The study's hours are those at the limits."
        )
    elif any(level.paced for level in levels):
        yield "the study's own rpm or tpm held it back. Remove it to measure beyond it."
    elif best and (estimate := unqueued(levels)):
        yield (
            f"requests queue at {best.concurrency} in flight, and about {estimate} may do as "
            f"much. Try --concurrency {estimate}."
        )
    elif best and len(levels) > 1 and best is levels[-1] and not best.client_bound:
        yield "throughput was still rising at the heaviest load. Try a heavier one."
    if failing := [level for level in levels if level.error_rate > TOLERATED_ERRORS]:
        worst = max(failing, key=lambda level: level.error_rate)
        causes = ", ".join(worst.errors)
        yield f"{worst.error_rate:.0%} failed at {worst.concurrency} in flight ({causes})."
    if sweep.unscored:
        yield f"scoring by logprobs was not measured ({sweep.unscored})."
    if sweep.guessed_tokens:
        yield "the server reported no usage, so tokens are estimated."
    if sweep.workload.judges:
        yield "as a judge it read made-up answers, and is projected as if it saw every one."
    if sweep.model.batched:
        yield "batches halve its cost. Its hours are those without them."


def projection(sweeps: Sequence[Sweep]) -> list[str]:
    """Providers work side by side. Models that share a provider's capacity add up."""
    lines: list[str] = []
    queues: dict[tuple[str, str], float] = defaultdict(float)
    for sweep in sweeps:
        model, best = sweep.model, sweep.knee
        if best is None or (hours := sweep.hours(best)) is None:
            continue
        queues[model.settings.provider, model.name if sweep.apart else ""] += hours
        rate = best.scores_per_s
        scoring = f" Scoring by logprobs: {rate:,.1f} requests a second." if rate else ""
        lines.append(
            f"{model.name}: at its knee of {best.concurrency} in flight, "
            f"{sweep.workload.conversations:,} conversations take {duration(hours)} and cost "
            f"{dollars(sweep.cost)}.{scoring}"
        )
    if len(lines) > 1:
        slowest = max(queues, key=queues.__getitem__)
        costs = [sweep.cost for sweep in sweeps if sweep.knee]
        known = sum(filter(None, costs))
        cost = dollars(known if any(cost is not None for cost in costs) else None)
        partly = " where the price is known" if None in costs and known else ""
        lines.append(
            f"Together these take {duration(queues[slowest])}, held up by {slowest[0]}, "
            f"and cost {cost}{partly}."
        )
    return lines


def settings(sweeps: Sequence[Sweep]) -> str:
    """TOML keys to add to the study's tables."""
    providers: dict[str, dict[str, int]] = {}
    models: dict[str, dict[str, int]] = {}
    for sweep in sweeps:
        model, best = sweep.model, sweep.knee
        if best is None:
            continue
        own = models[model.name] = {"concurrency": best.concurrency}
        shared = providers.setdefault(model.settings.provider, {"concurrency": 0})
        apart = sweep.apart
        before = shared["concurrency"]
        shared["concurrency"] = (
            before + best.concurrency if apart else max(before, best.concurrency)
        )
        for key, meter in _LIMIT_KEYS.items():
            if sweep.limits and (stated := sweep.limits.get(meter)):
                (own if apart else shared)[key] = int(stated)
    return tomli_w.dumps({"providers": providers, "models": models}) if models else ""


METHOD = (
    "Each load is held through a warm-up, which is left out, then the measured window, then a "
    "cool-down. Prompts are the study's own, streamed, each conversation with a random prefix so "
    "that no prefix cache helps. Nothing is retried. The knee is the lightest load that reaches "
    f"{KNEE:.0%} of the best rate of answered conversations."
)


def duration(hours: float) -> str:
    if hours >= 1:
        return f"{hours:,.1f} h"
    return f"{hours * 60:.0f} min" if hours >= 2 / 60 else f"{max(1, hours * 3600):.0f} s"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "an unknown amount"
    return f"${amount:,.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"
