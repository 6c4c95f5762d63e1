"""What is left of a study in calls, tokens, money and hours. Nothing is sent.

Conversations that the store holds are measured. Where it holds none, a few are rehearsed with
stand-in replies, and their size and speed are assumed.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from .. import providers
from ..engine.arms import Arm, Item, Row
from ..engine.meter import BATCH_DISCOUNT, BYTES_PER_TOKEN
from ..providers.calls import Call, Reply
from ..store.records import FAILED, Account
from .rehearsal import rehearse
from .results import Results
from .study import Study

PROSE_TOKENS = 500
FIRST_TOKEN_SECONDS = 0.6
TOKENS_A_SECOND = 50
_BATCH_HOURS = 24
_MEASURED = 100
_REHEARSED = 12


@dataclass
class Load:
    calls: float = 0.0
    input_tokens: float = 0.0
    output_tokens: float = 0.0
    seconds: float = 0.0
    """Summed over the calls, as if they went one after another."""

    def add(self, other: "Load", times: float = 1.0) -> None:
        self.calls += other.calls * times
        self.input_tokens += other.input_tokens * times
        self.output_tokens += other.output_tokens * times
        self.seconds += other.seconds * times


@dataclass
class ModelPlan:
    conversations: int = 0
    load: Load = field(default_factory=Load)
    cost: float | None = 0.0
    measured: bool = True
    """Whether all its figures come from stored conversations."""


@dataclass
class ProviderPlan:
    load: Load
    cost: float | None
    hours: float
    bottleneck: str


@dataclass
class Plan:
    models: dict[str, ModelPlan]
    providers: dict[str, ProviderPlan]
    samples: list[tuple[Arm, Item, list[Call]]]
    """One rehearsed conversation in each of the first languages."""
    reuses: bool
    """Whether the study was edited after a run, so that some of these calls may be stored."""


async def plan(study: Study) -> Plan:
    models: dict[str, ModelPlan] = defaultdict(ModelPlan)
    samples: dict[object, tuple[Arm, Item, list[Call]]] = {}
    with study.results() as results:
        step = max(results.item_count // _REHEARSED, 1)
        items = list(islice(results.reader.items(step), _REHEARSED))
        # Length differs most by language, so arms are estimated a language at a time.
        groups: dict[tuple[str, object, bool], list[Arm]] = defaultdict(list)
        for arm in study.protocol.arms(results):
            groups[arm.model, arm.variant.get("language"), arm.source is not None].append(arm)
        for (name, language, judging), arms in groups.items():
            left = sum(results.item_count - sum(results.counts(arm).values()) for arm in arms)
            cases = [(arms[n * len(arms) // len(items)], item) for n, item in enumerate(items)]
            rehearsed = [await _rehearsed(study, arm, item) for arm, item in cases]
            if not judging:
                samples.setdefault(language, (*cases[0], rehearsed[0][0]))
            loads = _measured(results, arms)
            models[name].measured &= bool(loads)
            loads = loads or [load for _, load, _ in rehearsed]
            models[name].conversations += left
            for load in loads:
                models[name].load.add(load, left / len(loads))
        accounts = results.reader.accounts()

    by_provider: dict[str, dict[str, ModelPlan]] = defaultdict(dict)
    for name, model in models.items():
        settings = study.file.models[name]
        price = providers.price(study.file.providers[settings.provider], settings)
        discount = BATCH_DISCOUNT if study.file.batched(name) else 1.0
        # A price may have tiers by the length of a prompt, so it is applied to one mean call.
        calls = model.load.calls or 1.0
        tokens = round(model.load.input_tokens / calls), round(model.load.output_tokens / calls)
        model.cost = price and price.cost(*tokens) * calls * discount
        by_provider[settings.provider][name] = model
    plans = {name: _provider(study, name, its, accounts) for name, its in by_provider.items()}
    reuses = bool(accounts) and not all(model.measured for model in models.values())
    return Plan(dict(models), plans, list(samples.values()), reuses)


def _assumed_seconds(output_tokens: float) -> float:
    return FIRST_TOKEN_SECONDS + output_tokens / TOKENS_A_SECOND


def _measured(results: Results, arms: Sequence[Arm]) -> list[Load]:
    begun = [arm for arm in arms if results.counts(arm)]
    begun = begun[:: max(len(begun) // 20, 1)]
    loads: list[Load] = []
    for arm in begun:
        stored = results.reader.transcripts(results.fingerprint(arm), None, None)
        for _, status, _, calls in islice(stored, max(_MEASURED // len(begun), 1)):
            load = Load()
            for request, reply, seconds, _ in calls:
                inputs = reply.input_tokens or _tokens(str(request["messages"]))
                outputs = reply.output_tokens or _tokens(reply.text)
                load.add(Load(1, inputs, outputs, seconds or _assumed_seconds(outputs)))
            if status != FAILED:
                loads.append(load)
    return loads


def _tokens(text: str) -> float:
    return len(text.encode()) / BYTES_PER_TOKEN


async def _rehearsed(study: Study, arm: Arm, item: Item) -> tuple[list[Call], Load, Row]:
    calls: list[Call] = []
    load = Load()

    async def answer(call: Call) -> Reply:
        calls.append(call)
        if call.candidates:
            even: list[float | None] = [1 / len(call.candidates)] * len(call.candidates)
            reply = Reply(call.candidates[0], masses=even)
        else:
            tokens = min(call.params.get("max_tokens") or PROSE_TOKENS, PROSE_TOKENS)
            prose = f"[reply {len(calls)}]".ljust(int(tokens * BYTES_PER_TOKEN) - 1, "~") + "~"
            reply = Reply(study.protocol.stand_in(arm, call) or prose)
        inputs = sum(_tokens(message["content"]) + 8 for message in call.messages)
        outputs = max(_tokens(reply.text), 1)
        load.add(Load(1, inputs, outputs, _assumed_seconds(outputs)))
        return reply

    source = (await _rehearsed(study, arm.source, item))[2] if arm.source else None
    try:
        row = await rehearse(study, arm, item, answer, source)
    except Exception:
        row = {}  # A protocol of one's own may not parse a stand-in. Its calls so far still count.
    return calls, load, row


def _provider(
    study: Study, name: str, models: dict[str, ModelPlan], accounts: dict[str, Account]
) -> ProviderPlan:
    settings = study.file.providers[name]
    traits = study.file.traits(next(iter(models)))
    total, live = Load(), Load()
    limits: list[tuple[float, str]] = [(0.0, "nothing left")]

    def limit(load: Load, rpm: float | None, tpm: float | None, cap: int | None, of: str) -> None:
        if rpm:
            limits.append((load.calls / rpm / 60, f"{rpm:,.0f} rpm{of}"))
        if tpm:
            tokens = load.input_tokens + load.output_tokens
            limits.append((tokens / tpm / 60, f"{tpm:,.0f} tpm{of}"))
        if cap:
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
    costs = [model.cost for model in models.values()]
    cost = None if None in costs else sum(cost or 0.0 for cost in costs)
    return ProviderPlan(total, cost, *max(limits, key=lambda each: each[0]))
