"""From timed conversations to rates, percentiles and the knee. Pure."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from ...providers import Fault
from .load import Window
from .probe import Timing, Trial

KNEE = 0.9
"""The knee is the lightest load with this share of the best throughput."""
TOLERATED_ERRORS = 0.05


@dataclass(frozen=True)
class Stage:
    stage: int
    ttft_p50: float | None
    latency_p50: float | None
    input_tokens: float
    output_tokens: float


@dataclass(frozen=True)
class Level:
    """One model under one load. Times are seconds, and None where nothing was answered."""

    model: str
    provider: str
    concurrency: int
    """Under a fixed rate, the mean number in flight."""
    rate: float | None
    requests: int
    """How many the percentiles and the error rate rest on."""
    requests_per_s: float
    conversations_per_s: float
    input_tokens_per_s: float
    output_tokens_per_s: float
    scores_per_s: float | None
    """Requests for logprobs a second, with nothing else asked."""
    ttft_p50: float | None
    ttft_p99: float | None
    between_tokens_p50: float | None
    latency_p50: float | None
    latency_p90: float | None
    latency_p99: float | None
    error_rate: float
    """429s included."""
    rate_limited: float
    errors: dict[str, int]
    cost_per_1000: float | None
    stages: list[Stage]
    client_bound: bool
    paced: bool
    """The study's own `rpm` or `tpm` held it back."""
    saturated: bool
    """Conversations were begun faster than the server answered them."""
    simulated: bool


def summarise(model: str, provider: str, window: Window, simulated: bool) -> Level:
    seconds = window.end - window.start
    overlapping = [trial for trial in window.trials if _overlap(trial, window) > 0]
    begun = [trial for trial in overlapping if trial.start >= window.start] or overlapping
    # Every worker may sit out the window, waiting as a failure before it told them to.
    begun = begun or [trial for trial in window.trials if trial.failure]
    timings = [timing for trial in begun for timing in trial.timings]
    failures = [trial.failure for trial in begun if trial.failure]
    complete = [trial.timings for trial in begun if trial.complete]
    sent = len(timings) + len(failures)

    credits = [(share / seconds, timing) for share, timing in _credits(overlapping, window)]
    requests_per_s = sum(share for share, _ in credits)
    calls = fmean(map(len, complete)) if complete else 0
    costs = [timing.cost for conversation in complete for timing in conversation]
    priced = bool(costs) and None not in costs
    latencies = [timing.end - timing.start for timing in timings]
    in_flight = sum(_overlap(trial, window) for trial in overlapping) / seconds
    lasted = sum(trial.end - trial.start for trial in begun)
    late = bool(latencies) and window.lag > max(0.005, 0.05 * fmean(latencies))
    conversations_per_s = requests_per_s / calls if calls else 0
    paced = sum(trial.paced for trial in begun) > 0.1 * lasted
    return Level(
        model=model,
        provider=provider,
        concurrency=window.load.concurrency or max(1, math.ceil(in_flight)),
        rate=window.load.rate,
        requests=sent,
        requests_per_s=requests_per_s,
        conversations_per_s=conversations_per_s,
        input_tokens_per_s=sum(share * timing.input_tokens for share, timing in credits),
        output_tokens_per_s=sum(share * timing.output_tokens for share, timing in credits),
        scores_per_s=requests_per_s if timings and all(t.scored for t in timings) else None,
        ttft_p50=_percentile(_ttfts(timings), 50),
        ttft_p99=_percentile(_ttfts(timings), 99),
        between_tokens_p50=_between(timings),
        latency_p50=_percentile(latencies, 50),
        latency_p90=_percentile(latencies, 90),
        latency_p99=_percentile(latencies, 99),
        error_rate=len(failures) / max(1, sent),
        rate_limited=sum(failure.fault is Fault.SLOW_DOWN for failure in failures) / max(1, sent),
        errors=dict(Counter(failure.cause for failure in failures).most_common()),
        cost_per_1000=1000 * sum(filter(None, costs)) / len(complete) if priced else None,
        stages=_stages(timings),
        client_bound=window.cpu > 0.8 or late,
        paced=paced,
        saturated=not paced and _saturated(window, begun, conversations_per_s),
        simulated=simulated,
    )


def _saturated(window: Window, begun: Sequence[Trial], served: float) -> bool:
    """A server that cannot keep up turns conversations away, or lets them wait ever longer.

    Fewer ending than beginning is not enough, since the slowest may not have had time to end.
    """
    if not window.load.rate or not 0 < served < 0.95 * window.load.rate:
        return False
    whole = [trial for trial in begun if trial.complete]
    if len(whole) < KNEE * len(begun):
        return True
    if not (third := len(whole) // 3):
        return False
    early, late = (
        median(t.end - t.start for t in part) for part in (whole[:third], whole[-third:])
    )
    return late - early > max(0.2 * early, 0.03 * (window.end - window.start))


def knee(levels: Sequence[Level]) -> Level | None:
    """A level with 429s counts like any other, because a run paces itself at a rate limit.

    A saturated one does not: its number in flight is a queue that had not finished growing.
    """
    working = [level for level in levels if level.conversations_per_s and not level.saturated]
    best = max((level.conversations_per_s for level in working), default=0)
    enough = (level for level in working if level.conversations_per_s >= KNEE * best)
    return min(enough, key=lambda level: level.concurrency, default=None)


def unqueued(levels: Sequence[Level]) -> int | None:
    """An untried load well below the knee that would do as much, if the knee is mostly a queue.

    By Little's law, it is the knee's rate times the shortest time that a conversation took.
    """
    found = knee(levels)
    if found is None or found.rate:
        return None
    each = max(level.conversations_per_s / level.concurrency for level in levels)
    estimate = math.ceil(found.conversations_per_s / each - 0.1)
    tried = max((n for level in levels if (n := level.concurrency) < found.concurrency), default=0)
    return estimate if tried < estimate < 0.8 * found.concurrency else None


def _credits(trials: Iterable[Trial], window: Window) -> Iterable[tuple[float, Timing]]:
    """How much of each request was done in the window.

    Workers move in waves, so counting completions would be off by up to a wave. They are
    credited with the share of each conversation that lies in the window. Arrivals at a fixed rate
    are evenly spread but may be piling up, where shares would overstate, so they are counted.
    """
    for trial in trials:
        for timing in trial.timings:
            if window.load.rate:
                yield window.start <= timing.end < window.end, timing
            else:
                yield _overlap(trial, window) / (trial.end - trial.start), timing


def _overlap(trial: Trial, window: Window) -> float:
    return min(trial.end, window.end) - max(trial.start, window.start)


def _ttfts(timings: Iterable[Timing]) -> list[float]:
    """A score is not streamed, and is whole with its first token."""
    return [(timing.first or timing.end) - timing.start for timing in timings]


def _between(timings: Iterable[Timing]) -> float | None:
    """A reply counts by its length, since the one gap in a two-token label says little."""
    gaps = [(t.between, t.output_tokens - 1) for t in timings if t.between is not None]
    if not gaps:
        return None
    values, weights = zip(*gaps, strict=True)
    return float(np.percentile(values, 50, weights=weights, method="inverted_cdf"))


def _percentile(values: Sequence[float], percent: int) -> float | None:
    return float(np.percentile(values, percent)) if values else None


def _stages(timings: Sequence[Timing]) -> list[Stage]:
    stages: list[Stage] = []
    for number in sorted({timing.stage for timing in timings}):
        own = [timing for timing in timings if timing.stage == number]
        stages.append(
            Stage(
                number,
                _percentile(_ttfts(own), 50),
                _percentile([timing.end - timing.start for timing in own], 50),
                fmean(timing.input_tokens for timing in own),
                fmean(timing.output_tokens for timing in own),
            )
        )
    return stages
