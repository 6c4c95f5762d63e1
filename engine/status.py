"""Where each model of a run stands, in numbers and in a few words.

It only reads, and another thread may be the one that asks.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..store.records import Account
from .endpoint import Endpoint
from .lane import Lane
from .work import Workload


class Progress(NamedTuple):
    """Where one model stands. `account` and `errors` cover this run, and `earlier` the others."""

    model: str
    total: int
    left: int
    failed: int
    errors: int
    account: Account
    state: str
    earlier: Account
    respondent: bool = True
    """If not, its conversations are those of others that have come to need it."""
    replicas: int | None = None
    """How many take its calls, if it runs on a cluster."""


def progress(
    endpoint: Endpoint, lanes: Sequence[Lane], workload: Workload, now: float
) -> Progress | None:
    """None for a model that has no part in the run."""
    name, account = endpoint.name, endpoint.ledger.account
    own = [lane for lane in lanes if lane.name == name]
    if own:
        total, left = sum(lane.total for lane in own), sum(lane.left for lane in own)
    else:
        left = workload.left(name)
        total = left + sum(lane.asked[name] for lane in lanes)
    collecting = endpoint.batcher and endpoint.batcher.out
    involved = own or total or account.calls or collecting
    if not (involved or any(name in lane.second_models for lane in lanes)):
        return None
    if account.stopped:
        state = f"stopped: {account.stopped}"
    elif all(lane.ended for lane in own or lanes) and not collecting:
        state = "stopped" if left else "done"
    else:
        state = _waiting_for(endpoint, now) or ", ".join(_awaited(name, workload) if own else ())
    counts = (total, left, sum(lane.failed for lane in own), endpoint.recorder.errors)
    placement = endpoint.placement
    replicas = placement.replicas if placement else None
    return Progress(name, *counts, account, state, endpoint.earlier, bool(own), replicas)


def _waiting_for(endpoint: Endpoint, now: float) -> str:
    """What holds the model's own calls up."""
    if endpoint.batcher and (size := endpoint.batcher.out):
        return f"batch of {size:,}"
    if (placement := endpoint.placement) and placement.waiting_for:
        return placement.waiting_for
    if endpoint.loader.loading:
        return "model to load"
    if endpoint.policy.breaker.pause:
        return f"outage: {endpoint.recorder.last_failure}"
    if endpoint.monitor.paused:
        return "paused: identical replies"
    if endpoint.wallet.shortfall:
        return "money that batches hold"
    sent = list(endpoint.in_flight.values())
    if limit := endpoint.throttle.waiting_for(bool(sent), now):
        return limit
    if sent:
        return f"{len(sent)} out, {now - sent[0]:.0f} s"
    return "a free slot" if endpoint.sweeping and not endpoint.pool.slots.free else ""


def _awaited(respondent: str, workload: Workload) -> list[str]:
    """The second models that a respondent's conversations wait for."""
    parked = list(workload.parked(respondent).items())
    names = {name for name, count in parked if count} | workload.with_queues()
    return sorted(names - {respondent})
