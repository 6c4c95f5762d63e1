"""What is left of a study in calls, tokens, money and hours. Nothing is sent.

Conversations that the store holds are measured. Where it holds none, a few are rehearsed with
stand-in replies, and their size and speed are assumed. Nothing is assumed of the speed of the
user's own machines.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import dropwhile, islice

from ... import providers
from ...engine.arms import Arm, RowState
from ...engine.conversation import Item
from ...engine.cost import BYTES_PER_TOKEN
from ...store.records import FAILED, Account, Share
from ..imports.wave import AS_GIVEN
from ..results import Results
from .rehearsal import Exchange, likely_exchanges
from .stored import StoredStudy

FIRST_TOKEN_SECONDS = 0.6
TOKENS_A_SECOND = 50
DOUBTFUL = 0.05
"""The share of written answers that are taken to need the reader, until a pilot shows it."""
_BATCH_HOURS = 24
_MEASURED = 100
_REHEARSED = 12
_TIMED = 2_000


@dataclass
class Load:
    calls: float = 0.0
    input_tokens: float = 0.0
    output_tokens: float = 0.0
    seconds: float = 0.0
    """Summed over the calls, as if they went one after another."""
    cached_tokens: float = 0.0
    """Those of the input that stored calls had from the provider's cache. None are assumed."""

    def add(self, other: "Load", times: float = 1.0) -> None:
        self.calls += other.calls * times
        self.input_tokens += other.input_tokens * times
        self.output_tokens += other.output_tokens * times
        self.seconds += other.seconds * times
        self.cached_tokens += other.cached_tokens * times


@dataclass
class ModelPlan:
    conversations: int = 0
    load: Load = field(default_factory=Load)
    cost: float | None = 0.0
    measured: bool = True
    """Whether all its figures come from stored conversations."""
    reading: Load = field(default_factory=Load)
    """A guess at its work as the reader, on top of `load`, which has that once it is measured."""
    reading_cost: float | None = 0.0


@dataclass
class ProviderPlan:
    load: Load
    cost: float | None
    hours: float | None
    """None for a local model that has not been timed."""
    bottleneck: str
    gpu_hours: float | None = None
    """On a cluster, once its models have been timed. Loading is not counted."""


@dataclass
class Estimate:
    models: dict[str, ModelPlan]
    providers: dict[str, ProviderPlan]
    samples: list[tuple[Arm, Item, list[Exchange]]]
    """One rehearsed conversation in each of the first languages."""
    reuses: bool
    """Whether the study was edited after a run, so that some of these calls may be stored."""
    whole_cost: dict[str, float | None]
    """Of all of each respondent's conversations, done or not, with their raters and judges."""


async def estimate(
    study: StoredStudy, results: Results, limit: int | None = None, afresh: bool = False
) -> Estimate:
    """`limit` is `--limit`. With `afresh`, nothing counts as done."""
    shard, by_arms = study.shard, results.protocol.limits_arms
    every = study.arms(results, limit if by_arms else None)
    shares = {a: part for a in every if (part := shard.share(a, None if by_arms else limit))}
    study = copy(study)
    study.protocol, study.file = results.protocol, results.protocol.study
    models: dict[str, ModelPlan] = defaultdict(ModelPlan)
    samples: dict[object, tuple[Arm, Item, list[Exchange]]] = {}
    whole: dict[str, dict[str, Load]] = defaultdict(lambda: defaultdict(Load))
    step = max(results.item_count // _REHEARSED, 1)
    items = list(islice(results.reader.items(step), _REHEARSED))
    # Length differs most by language, so arms are estimated a language at a time.
    groups: dict[tuple[str, object, object, int], list[Arm]] = defaultdict(list)
    for arm in shares:
        shared = study.protocol.shared_calls(arm)
        groups[arm.model, arm.variant.get("language"), arm.asks, shared].append(arm)
        models[arm.lane] = ModelPlan()
    for (respondent, language, _, shared), arms in groups.items():
        cases: list[tuple[Arm, Item]] = [
            (arms[n * len(arms) // len(items)], item) for n, item in enumerate(items)
        ]
        if only := arms[0].only:
            met = (item for item in results.items() if only.has(item["id"]))
            cases = [(arms[0], item) for item in islice(met, _REHEARSED)] or cases
        rehearsed = [await likely_exchanges(study, arm, item) for arm, item in cases]
        samples.setdefault(language, (*cases[0], rehearsed[0]))
        ahead = _ahead(respondent, rehearsed[0])
        measured = _measured(results, arms, shared, ahead)
        guessed = _guessed([exchanges[shared:] for exchanges in rehearsed])
        left, begun = _left(results, {arm: shares[arm] for arm in arms}, ahead)
        if afresh:
            left, begun = sum(results.reader.size(shares[arm]) for arm in arms), Counter[str]()
        writer: list[str] = [] if shared or arms[0].host else [respondent]
        for name in dict.fromkeys([*writer, *measured, *guessed]):
            # A conversation that waits for a second model has the calls before that one.
            count = left - begun[name]
            models[name].conversations += count
            models[name].measured &= name in measured
            load = measured.get(name) or guessed.get(name) or Load()
            models[name].load.add(load, count)
            whole[respondent][name].add(load, sum(map(results.size, arms)))
        if not measured:
            doubted = await likely_exchanges(study, *cases[0], doubtful=True)
            for name, load in _guessed([doubted]).items():
                models[name].reading.add(load, left * DOUBTFUL)
                models[name].measured = False
    accounts = results.reader.accounts()
    rates = {name: _rate(results, name) for name in models if _local(study, name)}

    by_provider: dict[str, dict[str, ModelPlan]] = defaultdict(dict)
    for name, model in models.items():
        model.cost = _cost(study, name, model.load)
        model.reading_cost = _cost(study, name, model.reading)
        by_provider[study.file.models[name].provider][name] = model
    plans = {key: _provider(study, key, its, accounts, rates) for key, its in by_provider.items()}
    reuses = bool(accounts) and not all(model.measured for model in models.values())
    whole_cost = {
        respondent: total_cost(_cost(study, name, load) for name, load in loads.items())
        for respondent, loads in whole.items()
    }
    return Estimate(dict(models), plans, list(samples.values()), reuses, whole_cost)


def total_cost(costs: Iterable[float | None]) -> float | None:
    """None if any is unknown."""
    known = list(costs)
    return None if None in known else sum(cost or 0.0 for cost in known)


def _cost(study: StoredStudy, name: str, load: Load) -> float | None:
    settings = study.file.models[name]
    price = providers.price(study.file.providers[settings.provider], settings)
    discount = study.file.traits(name).batch_share if study.file.batched(name) else 1.0
    # A price may have tiers by the length of a prompt, so it is applied to one mean call.
    calls = load.calls or 1.0
    tokens = round(load.input_tokens / calls), round(load.output_tokens / calls)
    return price and price.cost(*tokens, load.cached_tokens / calls) * calls * discount


def _local(study: StoredStudy, name: str) -> bool:
    traits = study.file.traits(name)
    return traits.free or traits.exact


def _rate(results: Results, name: str) -> float | None:
    """Calls a second, over the time in which at least one was under way."""
    timings = results.reader.timings(name, _TIMED)
    busy = until = 0.0
    for sent, answered in timings:
        busy += max(answered - max(sent, until), 0)
        until = max(until, answered)
    return len(timings) / busy if busy else None


def _assumed_seconds(output_tokens: float) -> float:
    return FIRST_TOKEN_SECONDS + output_tokens / TOKENS_A_SECOND


def _ahead(respondent: str, exchanges: Sequence[Exchange]) -> set[str]:
    """The respondent, and the models that it speaks after, such as a dialogue's user."""
    asked = (one.model for one in reversed(exchanges))
    return {respondent, *dropwhile(lambda model: model != respondent, asked)}


def _left(
    results: Results, shares: Mapping[Arm, Share], ahead: set[str]
) -> tuple[int, Counter[str]]:
    """How many conversations are pending, and how many of those each model has answered."""
    left, begun = 0, Counter[str]()
    for arm, share in shares.items():
        left += max(results.reader.size(share) - results.unasked(arm), 0)
        for number, _, _, count in results.reader.counts(results.fingerprint(arm), share):
            left -= count if number in results.lineages(arm) else 0
            lineage = results.reader.lineages[number]
            state = results.wave.state(arm, lineage)
            if (state is RowState.STALE and len(ahead) == 1) or (
                state is RowState.WAITING and lineage.waits not in ahead
            ):
                begun[arm.model] += count
    return max(left, 0), begun


def _measured(
    results: Results, arms: Sequence[Arm], shared: int, ahead: set[str]
) -> dict[str, Load]:
    """Each model's mean load in a stored conversation of any wave, or else in a draft."""
    for stored in [results, *map(results.in_wave, reversed(results.waves))]:
        name = arms[0].lane
        alike = stored.wave.settings.get(name) == results.wave.settings[name]
        begun = [arm for arm in arms if alike and stored.stored(arm)]
        begun = begun[:: max(len(begun) // 20, 1)]
        whole: list[dict[str, Load]] = []
        drafts: list[dict[str, Load]] = []
        for arm in begun:
            asked = (
                one for one in stored.transcripts(arm, drafts=True) if one[0].lineage != AS_GIVEN
            )
            some = islice(asked, max(_MEASURED // len(begun), 1))
            for outcome, calls in some:
                loads: dict[str, Load] = defaultdict(Load)
                for call in (call for call in calls[shared:] if "imported" not in call):
                    inputs = call["input_tokens"] or _tokens(str(call["request"]["messages"]))
                    outputs = call["output_tokens"] or _tokens(call["text"])
                    seconds = call["seconds"] or _assumed_seconds(outputs)
                    loads[call["model"]].add(
                        Load(1, inputs, outputs, seconds, call["cached_tokens"] or 0)
                    )
                if outcome.lineage in stored.lineages(arm):
                    whole += [loads] if outcome.status != FAILED else []
                elif stored.reader.lineages[outcome.lineage].waits not in ahead:
                    drafts.append({arm.model: loads[arm.model]})
        if whole or drafts:
            return {k: load for k, load in _mean(whole or drafts).items() if k in results.models}
    return {}


def _guessed(rehearsed: Sequence[Sequence[Exchange]]) -> dict[str, Load]:
    conversations: list[dict[str, Load]] = []
    for exchanges in rehearsed:
        conversations.append(loads := defaultdict(Load))
        for model, call, reply in exchanges:
            inputs = sum(_tokens(message["content"]) + 8 for message in call.messages)
            outputs = max(_tokens(reply.text), 1)
            loads[model].add(Load(1, inputs, outputs, _assumed_seconds(outputs)))
    return _mean(conversations)


def _mean(conversations: Sequence[dict[str, Load]]) -> dict[str, Load]:
    mean: dict[str, Load] = defaultdict(Load)
    for loads in conversations:
        for model, load in loads.items():
            mean[model].add(load, 1 / len(conversations))
    return dict(mean)


def _tokens(text: str) -> float:
    return len(text.encode()) / BYTES_PER_TOKEN


def _provider(
    study: StoredStudy,
    name: str,
    models: dict[str, ModelPlan],
    accounts: dict[str, Account],
    rates: dict[str, float | None],
) -> ProviderPlan:
    settings = study.file.providers[name]
    traits = study.file.traits(next(iter(models)))
    local = models.keys() <= rates.keys()
    total, live = Load(), Load()
    limits: list[tuple[float, str]] = [(0.0, "nothing left")]

    def limit(load: Load, rpm: float | None, tpm: float | None, cap: int | None, of: str) -> None:
        if rpm:
            limits.append((load.calls / rpm / 60, f"{rpm:,.0f} rpm{of}"))
        if tpm:
            tokens = load.input_tokens + load.output_tokens
            limits.append((tokens / tpm / 60, f"{tpm:,.0f} tpm{of}"))
        if cap and not local:
            limits.append((load.seconds / cap / 3600, f"concurrency {cap}{of}"))

    for model_name, model in models.items():
        total.add(model.load)
        if not study.file.batched(model_name):
            live.add(model.load)
            own = study.file.models[model_name]
            limit(model.load, own.rpm, own.tpm, own.concurrency, f" of {model_name}")
        elif model.conversations:
            stages = max(round(model.load.calls / model.conversations), 1)
            limits.append((stages * _BATCH_HOURS, "batch queue, at worst"))
    for model_name, model in models.items():
        if (seen := accounts.get(model_name)) and not study.file.batched(model_name):
            load = model.load if traits.limits_per == "model" else live
            limit(load, seen.rpm, seen.tpm, None, ", as the server states")
    limit(live, settings.rpm, settings.tpm, settings.concurrency or traits.concurrency, "")
    cost = total_cost(model.cost for model in models.values())
    if local and (busy := {key: one.load.calls for key, one in models.items() if one.load.calls}):
        if not all(rates[key] for key in busy):
            return ProviderPlan(total, cost, None, "its speed, which is not measured yet")
        hours = [calls / (rates[key] or 1) / 3600 for key, calls in busy.items()]
        if traits.replicated:
            from ...providers.cluster.provider import gpus  # Every run imports this module.

            sizes = [gpus(settings, study.file.models[key]) for key in busy]
            gpu_hours = sum(size * each for size, each in zip(sizes, hours, strict=True))
            alone = "its measured speed, if one replica ran at a time"
            return ProviderPlan(total, cost, *max([*limits, (sum(hours), alone)]), gpu_hours)
        # Models that ran side by side were timed side by side.
        limits.append((sum(hours) if traits.one_at_a_time else max(hours), "its measured speed"))
    return ProviderPlan(total, cost, *max(limits, key=lambda each: each[0]))
