"""A study's own conversations as a load, and a guess at their cost before any is sent."""

from dataclasses import dataclass, field
from itertools import cycle

from ...engine.arms import Arm
from ...engine.conversation import Item, Row
from ...engine.questions import most_output
from ...providers import Call, Price, Reply
from ...studies.running.rehearsal import likely_exchanges, rehearse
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


@dataclass
class Workload:
    study: Study
    model: str
    cases: list[tuple[Arm, Item]]
    conversations: int
    """How many the whole study has for this model."""
    calls: list[Call] = field(default_factory=list[Call])
    """Of one conversation, with made-up replies."""
    readable: bool = True
    """False for a judge that is asked only about answers which the rules cannot read."""

    @property
    def judges(self) -> bool:
        return self.cases[0][0].model != self.model

    def script(self) -> Script:
        cases = cycle(self.cases)

        async def play(answer: Answer) -> Row:
            return await rehearse(
                self.study, *next(cases), answer, self.model, readable=self.readable
            )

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
    with study.results(to_run=True) as results:
        arms, items = study.protocol.arms(results), results.item_count
    found: dict[str, Workload] = {}
    likely = [await likely_exchanges(study, *case) for case in sample[:: len(sample) // 50 or 1]]
    seconds = {exchange.model for exchanges in likely for exchange in exchanges}
    for name in study.file.models:
        own = [arm for arm in arms if arm.model == name]
        if own or name in seconds.union(*(arm.asks for arm in arms)):
            cases = [case for case in sample if case[0].model == name] or sample
            usual = await _pretend(study, name, *cases[0], readable=True)
            calls = usual or await _pretend(study, name, *cases[0], readable=False)
            found[name] = Workload(study, name, cases, len(own or arms) * items, calls, bool(usual))
    return found


async def _pretend(study: Study, model: str, arm: Arm, item: Item, readable: bool) -> list[Call]:
    calls: list[Call] = []

    async def answer(call: Call) -> Reply:
        text = prose(0, 4 * _likely_output(call, len(calls)))
        calls.append(call)
        return Reply(text, masses=[1 / len(call.candidates) for _ in call.candidates] or None)

    await rehearse(study, arm, item, answer, model, readable=readable)
    return calls


def _likely_output(call: Call, stage: int) -> int:
    guess = _LABEL_TOKENS if stage or call.candidates else _REPLY_TOKENS
    return min(guess, most_output(call) or guess)
