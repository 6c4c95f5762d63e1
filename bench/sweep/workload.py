"""A study's own conversations as a load, and a guess at their cost before any is sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, NamedTuple

from ...engine.arms import Arm, Item, Row
from ...engine.meter import most_output
from ...providers import Call, Price, Reply
from ...studies.rehearsal import rehearse
from ...studies.study import Study
from ..simulator.prose import prose
from .load import Load
from .probe import Answer, Script, prompt_tokens

_CASES = 500
_REPLY_TOKENS = 600
"""The guess at a first reply. A later one is taken to be a label."""
_LABEL_TOKENS = 5
_FIRST_TOKEN = 0.5
_TOKENS_A_SECOND = 60
ASSUMPTION = f"replies of up to {_REPLY_TOKENS} tokens at {_TOKENS_A_SECOND} tokens a second"


class Case(NamedTuple):
    arm: Arm
    item: Item
    source: Mapping[str, Any] | None = None


@dataclass
class Workload:
    study: Study
    cases: list[Case]
    conversations: int
    """How many the whole study has for this model."""
    calls: list[Call] = field(default_factory=list[Call])
    """Of one conversation, with made-up replies."""

    @property
    def judges(self) -> bool:
        return self.cases[0].source is not None

    def script(self) -> Script:
        cases = cycle(self.cases)

        async def play(answer: Answer) -> Row:
            arm, item, source = next(cases)
            return await rehearse(self.study, arm, item, answer, source)

        return play

    def likely_cost(self, price: Price, load: Load, seconds: float) -> float:
        outputs = [_likely_output(call, stage) for stage, call in enumerate(self.calls)]
        each = sum(map(price.cost, map(prompt_tokens, self.calls), outputs))
        lasts = _FIRST_TOKEN * max(1, len(outputs)) + sum(outputs) / _TOKENS_A_SECOND
        # Warming up and cooling down take about two and a half conversations.
        return each * (load.rate or (load.concurrency or 1) / lasts) * (seconds + 2.5 * lasts)


async def workloads(study: Study) -> dict[str, Workload]:
    """For each model that the study uses. A model that only judges is given made-up answers."""
    sample = study.sample(_CASES)
    with study.results() as results:
        arms, items = study.protocol.arms(results), results.item_count
    found: dict[str, Workload] = {}
    for name in study.file.models:
        own = [arm for arm in arms if arm.model == name]
        cases = [Case(arm, item) for arm, item in sample if arm.model == name]
        if cases:
            own = [arm for arm in own if arm.source is None]
        else:
            for arm, (_, item) in zip(cycle(own), sample[:50]):
                row, _ = await _pretend(study, Case(arm.source or arm, item))
                cases.append(Case(arm, item, row))
        if cases:
            _, calls = await _pretend(study, cases[0])
            found[name] = Workload(study, cases, len(own) * items, calls)
    return found


async def _pretend(study: Study, case: Case) -> tuple[Row, list[Call]]:
    calls: list[Call] = []

    async def answer(call: Call) -> Reply:
        text = prose(0, 4 * _likely_output(call, len(calls)))
        calls.append(call)
        return Reply(text, masses=[1 / len(call.candidates) for _ in call.candidates] or None)

    return await rehearse(study, case.arm, case.item, answer, case.source), calls


def _likely_output(call: Call, stage: int) -> int:
    guess = _LABEL_TOKENS if stage or call.candidates else _REPLY_TOKENS
    return min(guess, most_output(call) or guess)
