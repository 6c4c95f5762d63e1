"""Where a study stands: what is done, what it cost, and what is left and why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ...engine.arms import Arm, RowState, Shard
from ...store.records import FAILED, Account
from ..printable import plain
from ..prompting.answers.reasons import reason_of
from ..results import Results
from .alerts import losses, notices
from .shards import collectable

OLDER = (
    "{:,} rows were made by an earlier release. `hustings run` reads their stored replies again, "
    "at no cost, and may correct them."
)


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
    reasons: dict[str, int] = field(default_factory=dict[str, int])
    """Why conversations are not "ok", such as "refused" or "truncated"."""
    waiting: dict[str, int] = field(default_factory=dict[str, int])
    """How many of the pending ones wait for each second model."""
    respondent: bool = True
    """If not, its counts are of other models' conversations that ask it."""
    left_behind: int = 0
    """Calls in batches that no model of the study can collect."""
    unasked: int = 0
    """Conversations that it stopped before. They are not among the `total`."""


@dataclass
class FailureSummary:
    model: str
    cause: str
    count: int
    example: str


@dataclass
class Caution:
    text: str
    redo: list[str]
    """The flags with which `hustings redo` takes the replies back, if that could help."""


@dataclass(repr=False)
class Summary:
    models: dict[str, ModelSummary]
    failures: list[FailureSummary]
    simulated: bool
    sent: int = 0
    """The replies that the run which made this summary got."""
    wave: str = ""
    waves: list[str] = field(default_factory=list[str])
    closed: bool = False
    """Whether a later wave has begun."""
    cap: float | None = None
    """The budget that the store remembers, in US dollars."""
    per_wave: bool = False
    """Whether each wave has that budget to itself."""
    warnings: list[Caution] = field(default_factory=list[Caution])
    older: int = 0
    """Rows that an earlier release made, and no run has read again."""
    reread: int = 0
    changed: int = 0
    """Of such rows, those that the run which made this summary read again, and those it changed."""

    @property
    def _respondents(self) -> list[ModelSummary]:
        return [model for model in self.models.values() if model.respondent]

    @property
    def total(self) -> int:
        return sum(model.total for model in self._respondents)

    @property
    def done(self) -> int:
        return sum(model.done for model in self._respondents)

    @property
    def failed(self) -> int:
        return sum(model.failed for model in self._respondents)

    @property
    def pending(self) -> int:
        return sum(model.pending for model in self._respondents)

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
        lines += [f"Warning, {warning.text}" for warning in self.warnings]
        lines += [f"{self.changed:,} stored rows were corrected."] if self.changed else []
        return plain("\n".join(lines))


def summarise(
    results: Results,
    arms: Sequence[Arm],
    shard: Shard,
    limit: int | None = None,
) -> Summary:
    reader, wave = results.reader, results.wave
    shares = {arm: share for arm in arms if (share := shard.share(arm, limit))}
    models = {arm.model: ModelSummary() for arm in arms if arm in shares or results.as_given(arm)}
    failures: dict[tuple[str, str], FailureSummary] = {}
    older = 0

    def second(name: str) -> ModelSummary:
        """Where a model's work for others counts. A respondent's line has only its own."""
        model = models.setdefault(name, ModelSummary(respondent=False))
        return ModelSummary() if model.respondent else model

    for arm, share in shares.items():
        model, size = models[arm.model], reader.size(share)
        if unasked := results.unasked(arm):
            model.unasked, size = model.unasked + unasked, max(size - unasked, 0)
        for each in (model, *map(second, arm.asks)):
            each.total += size
        counts = reader.counts(wave.fingerprint(arm), share)
        for number, status, reason, count in counts:
            lineage = reader.lineages[number]
            state = wave.state(arm, lineage)
            if state is RowState.STALE:
                continue
            asked = [lineage.waits] if lineage.waits else [name for name, _ in lineage.models]
            for name in set(asked) - {arm.model, *arm.asks}:
                second(name).total += count
            if lineage.waits:
                if lineage.waits != arm.model:
                    model.waiting[lineage.waits] = model.waiting.get(lineage.waits, 0) + count
                continue
            for name in {*asked, *arm.asks}:
                second(name).done += count
            model.statuses[status] = model.statuses.get(status, 0) + count
            if why := reason_of(status, {"reason": reason}):
                model.reasons[why] = model.reasons.get(why, 0) + count
            older += count * (state is RowState.OLDER and status != FAILED)
        if any(each.status == FAILED for each in counts):
            for name, cause, count, said in reader.failures(
                wave.fingerprint(arm), results.lineages(arm)
            ):
                name = name if name in results.models else arm.model
                entry = FailureSummary(name, str(cause or FAILED), 0, str(said or ""))
                failures.setdefault((name, entry.cause), entry).count += count
                second(name).failed += count
                second(name).done -= count

    accounts = reader.accounts()
    for name, account in accounts.items():
        if account.calls:
            second(name)  # What a renamed or removed model cost stays.
    in_batches: Counter[str] = Counter()
    for batch in reader.batches():
        owners = collectable(results.models, batch)
        name = batch.model if batch.model in owners or not owners else owners[0]
        second(name)
        if owners:
            in_batches[name] += batch.size
        else:
            models[name].left_behind += batch.size
    awaited = {name for model in models.values() for name in model.waiting}
    for name, model in models.items():
        account = accounts.get(name) or Account()
        if model.respondent:
            model.failed = model.statuses.get(FAILED, 0)
            model.done = sum(model.statuses.values()) - model.failed
        model.pending = max(model.total - model.done - model.failed, 0)
        model.calls, model.cost = account.calls, account.cost
        model.input_tokens, model.output_tokens = account.input_tokens, account.output_tokens
        model.unconfirmed = round(account.unconfirmed, 9)
        model.in_batches = in_batches[name]
        unfinished = model.pending or model.in_batches or name in awaited
        model.stopped = account.stopped if unfinished else None
    # The rows tell of cut thinking, since they stop doing so once the model has more room.
    alerts = [
        (name, alert)
        for name, alert in reader.alerts(wave.name)
        if name in results.models and alert.kind != "thinking"
    ]
    warnings = [Caution(each.text, list(each.redo)) for each in notices(alerts, results.protocol)]
    for name, model in models.items():
        warnings += [Caution(text, []) for text in losses(name, model.reasons, model.done)]
    for arm in arms:
        for _, status, reason, count in results.as_given(arm):  # No run can mend one that failed.
            model = models[arm.model]
            model.total, model.done = model.total + count, model.done + count
            model.statuses[status] = model.statuses.get(status, 0) + count
            if why := reason_of(status, {"reason": reason}):
                model.reasons[why] = model.reasons.get(why, 0) + count
    return Summary(
        models,
        sorted(failures.values(), key=lambda failure: -failure.count),
        results.simulated(arms),
        wave=wave.name,
        waves=results.waves,
        warnings=warnings,
        closed=results.closed,
        older=0 if results.closed else older,
    )
