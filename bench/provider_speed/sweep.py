"""Takes one model through its loads, then measures scoring at the knee."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter

from ...engine.budget import Budget
from ...engine.questions import Model
from ...providers import Call, Failure
from ...providers.calls import Limits
from ..simulator.respondents.rater import SCALE
from .figures import KNEE, TOLERATED_ERRORS, Level, knee, summarise, unqueued
from .load import Load, hold
from .probe import Answer, Probe, Script, Stop, Trial
from .workload import Workload

LADDER = (1, 4, 16, 64, 256)


@dataclass
class Sweep:
    model: Model
    workload: Workload
    levels: list[Level] = field(default_factory=list[Level])
    stopped: str | None = None
    """Why it ended before its last load."""
    unscored: str | None = None
    """Why scoring could not be measured."""
    limits: Limits | None = None
    guessed_tokens: bool = False

    @property
    def knee(self) -> Level | None:
        return knee(self.levels)

    @property
    def apart(self) -> bool:
        """Whether the provider gives this model a capacity of its own."""
        return self.model.traits.limits_per == "model" and not self.model.traits.one_at_a_time

    def hours(self, level: Level) -> float | None:
        rate = level.conversations_per_s / self.excess(level)
        return self.workload.conversations / rate / 3600 if rate else None

    def excess(self, level: Level) -> float:
        """How many times faster than the provider's stated limits `level` went; 1 if within them.

        A provider may let a minute's allowance go in seconds, which a night cannot keep up.
        """
        read, written = level.input_tokens_per_s, level.output_tokens_per_s
        used = {
            "requests": level.requests_per_s,
            "tokens": read + written,
            "input_tokens": read,
            "output_tokens": written,
        }
        return max([1, *(60 * used[meter] / limit for meter, limit in (self.limits or {}).items())])

    @property
    def cost(self) -> float | None:
        """Of the model's part of the study, from every level that had a price."""
        priced = [(one.cost_per_1000, one.requests) for one in self.levels]
        weight = sum(count for cost, count in priced if cost is not None)
        if not weight:
            return None
        each = sum((cost or 0) * count for cost, count in priced) / weight / 1000
        return each * self.workload.conversations * (0.5 if self.model.batched else 1)


async def measure(
    sweep: Sweep,
    loads: Sequence[Load] | None,
    seconds: float,
    budget: Budget,
    report: Callable[[Level], None],
) -> None:
    """Fill in `sweep`, level by level. With no `loads`, climb until throughput stops rising."""
    model, probe = sweep.model, Probe(sweep.model, budget)

    async def level(script: Script, load: Load) -> Level:
        window = await hold(probe, script, load, seconds)
        return summarise(model.name, model.settings.provider, window, probe.simulated)

    script = sweep.workload.script()
    try:
        async with model.provider.serving(model.settings):
            # One conversation goes alone, so that a wrong id or parameter costs one request.
            await _alone(probe, script)
            for load in loads or _climb(sweep.levels):
                sweep.levels.append(latest := await level(script, load))
                report(latest)
                if not latest.requests_per_s and latest.rate_limited < 1:
                    raise Stop(f"nothing was answered ({', '.join(latest.errors) or 'no calls'})")
            sweep.levels.sort(key=lambda one: one.rate or one.concurrency)
            best, call = sweep.knee, probe.last_call
            if best and call and not best.scores_per_s and model.traits.logprobs:
                scoring = _scoring(call)
                try:
                    if failure := await _alone(probe, scoring):
                        raise Stop(str(failure))
                    scored = await level(scoring, Load(best.concurrency))
                except Stop as stop:
                    # The rest is advice for a study that needs logprobs, which this may not.
                    sweep.unscored = str(stop).partition(". ")[0]
                else:
                    place = sweep.levels.index(best)
                    sweep.levels[place] = replace(best, scores_per_s=scored.scores_per_s)
    except (Stop, Failure) as stop:
        sweep.stopped = str(stop)
    finally:
        sweep.limits, sweep.guessed_tokens = probe.limits, probe.guessed


async def _alone(probe: Probe, script: Script) -> Failure | None:
    trial = Trial(perf_counter())
    await probe.play(script, trial, lambda: True)
    return trial.failure


def _climb(levels: list[Level]) -> Iterator[Load]:
    """Reads `levels` as they are added."""
    for concurrency in LADDER:
        yield Load(concurrency)
        *before, latest = levels
        best = max((one.conversations_per_s for one in before), default=0)
        flat = latest.conversations_per_s * KNEE < best
        if flat or latest.paced or latest.client_bound or latest.rate_limited > TOLERATED_ERRORS:
            break
    if estimate := unqueued(levels):
        yield Load(estimate)


def _scoring(call: Call) -> Script:
    """Scores the labels that `call` offers, where it offers any."""
    quoted = SCALE.findall(call.messages[-1]["content"])
    labels = tuple(quoted[-1][1:-1].split("', '")) if quoted else ("Yes", "No")

    async def play(answer: Answer) -> None:
        await answer(call if call.candidates else replace(call, candidates=labels, params={}))

    return play
