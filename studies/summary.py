"""Where a study stands: what is done, what it cost, and what is left and why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..engine.arms import Arm, Shard
from ..store.records import FAILED, Account
from .printable import plain
from .results import Results


@dataclass
class ModelSummary:
    """Counts are of conversations; `calls`, tokens and cost are over all runs of the study."""

    total: int = 0
    done: int = 0
    failed: int = 0
    pending: int = 0
    statuses: dict[str, int] = field(default_factory=dict[str, int])
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None when the price is unknown."""
    unconfirmed: float = 0.0
    """The most that calls in flight, or cut off by a crash or a deadline, can have added."""
    in_batches: int = 0
    stopped: str | None = None
    """Why the last run gave this model up."""


@dataclass
class FailureSummary:
    model: str
    cause: str
    count: int
    example: str


@dataclass(repr=False)
class Summary:
    models: dict[str, ModelSummary]
    failures: list[FailureSummary]
    simulated: bool
    sent: int = 0
    """The replies that the run which made this summary got."""

    @property
    def total(self) -> int:
        return sum(model.total for model in self.models.values())

    @property
    def done(self) -> int:
        return sum(model.done for model in self.models.values())

    @property
    def failed(self) -> int:
        return sum(model.failed for model in self.models.values())

    @property
    def pending(self) -> int:
        return sum(model.pending for model in self.models.values())

    @property
    def cost(self) -> float | None:
        """US dollars, or None when any price is unknown."""
        costs = [model.cost for model in self.models.values()]
        return None if None in costs else sum(cost or 0.0 for cost in costs)

    @property
    def finished(self) -> bool:
        return not (self.pending or self.failed)

    def __repr__(self) -> str:
        cost = "an unknown cost" if self.cost is None else f"${self.cost:,.2f}"
        counts = f"{self.done:,} done, {self.failed:,} failed and {self.pending:,} pending"
        lines = [f"{counts}, at {cost}{' (simulated)' if self.simulated else ''}."]
        lines += [f"Stopped {name}: {m.stopped}" for name, m in self.models.items() if m.stopped]
        lines += [
            f"Failed, {each.count:,} of {each.model}: {each.cause} ({each.example[:200]})"
            for each in self.failures[:5]
        ]
        return plain("\n".join(lines))


def summarise(
    results: Results, arms: Sequence[Arm], shard: Shard, limit: int | None = None
) -> Summary:
    reader, fingerprint = results.reader, results.fingerprint
    models: dict[str, ModelSummary] = {}
    failures: dict[tuple[str, str], FailureSummary] = {}
    for arm in arms:
        if (share := shard.share(arm, limit)) is None:
            continue
        model = models.get(arm.model) or models.setdefault(arm.model, ModelSummary())
        model.total += reader.size(share)
        if arm.source:
            model.total -= reader.counts(fingerprint(arm.source), share).get(FAILED, 0)
        counts = reader.counts(fingerprint(arm), share)
        for status, count in counts.items():
            model.statuses[status] = model.statuses.get(status, 0) + count
        for cause, count, example in reader.failures(fingerprint(arm)) if FAILED in counts else ():
            entry = FailureSummary(arm.model, str(cause), 0, example or "")
            failures.setdefault((arm.model, cause), entry).count += count

    accounts = reader.accounts()
    for name, account in accounts.items():
        if account.calls:
            models.setdefault(name, ModelSummary())  # What a renamed or removed model cost stays.
    waiting: Counter[str] = Counter()
    for batch in reader.batches():
        waiting[batch.model] += batch.size
    for name, model in models.items():
        account = accounts.get(name) or Account()
        model.failed = model.statuses.get(FAILED, 0)
        model.done = sum(model.statuses.values()) - model.failed
        model.pending = max(model.total - model.done - model.failed, 0)
        model.calls, model.cost = account.calls, account.cost
        model.input_tokens, model.output_tokens = account.input_tokens, account.output_tokens
        model.unconfirmed = round(account.unconfirmed, 9)
        model.in_batches = waiting[name]
        model.stopped = account.stopped if model.pending else None
    ranked = sorted(failures.values(), key=lambda failure: -failure.count)
    return Summary(models, ranked, results.provenance().simulated)
