"""The scorers take turns at each lap, so that a change in the machine's speed reaches them all."""

import asyncio
import sys
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ...providers.calls import Call
from ...providers.local.network import transformers
from ...providers.local.provider import ModelTokenizer
from ...providers.scoring import Encoder
from ..real_vllm.server import MODEL
from .limit import matrix_rate, operations
from .scorers import Masses, Question, Scorers
from .workloads import workloads

SHARES = {"lm-eval": 1 / 5, "lm-eval-vllm": 1 / 20}
"""Of a lap. These share nothing between prompts, so a few of them give their rate."""
PASS_MARKS = (("local", "lm-eval", 3), ("local", "limit", 0.8), ("vllm", "offline", 0.9))
TOLERANCE = 1e-4


@dataclass
class Tally:
    tokens: int = 0
    cpu: float = 0
    wall: float = 0
    error: float | None = None
    """The largest difference from `local` in a probability."""

    def add(self, questions: Sequence[Question], cpu: float, wall: float) -> None:
        self.tokens += sum(len(question.prompt) for question in questions)
        self.cpu += cpu
        self.wall += wall

    @property
    def rate(self) -> float:
        return self.tokens / self.cpu


Results = Mapping[str, Mapping[str, Tally]]
"""By workload, then by scorer."""


async def compare(names: Sequence[str], laps: int, folder: Path, python: str) -> Results:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    config = transformers.AutoConfig.from_pretrained(MODEL)
    encoder = Encoder(ModelTokenizer(tokenizer), {})

    async def encoded(call: Call) -> Question:
        prompt, labels = await encoder.prompt(call), await encoder.labels(call.candidates)
        return Question(call, prompt, tokenizer.decode(prompt), labels)

    calls = await workloads(folder, laps)
    results: dict[str, dict[str, Tally]] = {name: defaultdict(Tally) for name in calls}
    async with AsyncExitStack() as stack:
        started = Scorers(stack, folder, python)
        scorers = {name: await started.start(name) for name in names}
        model = calls["compass"][0][0].model
        hello = await encoded(Call(model, [{"role": "user", "content": "Hi"}], {}, ("A", "B")))
        for score in scorers.values():  # Loading is not timed.
            await score([hello])
        for lap in range(laps):
            for workload, tallies in results.items():
                print(f"lap {lap + 1} of {laps}: {workload}", file=sys.stderr)
                questions = await asyncio.gather(*map(encoded, calls[workload][lap]))
                exact: Masses = []
                for name, score in scorers.items():
                    some = questions[: max(1, round(len(questions) * SHARES.get(name, 1)))]
                    rate = matrix_rate() if name == "local" else 0
                    cpu, wall = _cpu_seconds(), time.perf_counter()
                    masses = await score(some)
                    tally = tallies[name]
                    tally.add(some, _cpu_seconds() - cpu, time.perf_counter() - wall)
                    if name == "local":
                        exact, rate = masses, (rate + matrix_rate()) / 2
                        tallies["limit"].add(some, operations(config, some) / rate, 0)
                    elif exact and name not in SHARES:
                        tally.error = max(tally.error or 0, difference(exact, masses))
    return results


def difference(ours: Masses, theirs: Masses) -> float:
    """The largest between two probabilities, after renormalising."""
    return max(
        abs(a / sum(one) - b / sum(other))
        for one, other in zip(ours, theirs, strict=True)
        for a, b in zip(one, other, strict=True)
    )


def verdicts(results: Results) -> list[tuple[str, bool]]:
    """Each pass mark whose two sides were measured, in words, and whether it is met."""
    found: list[tuple[str, bool]] = []
    for workload, tallies in results.items():
        for ours, theirs, mark in PASS_MARKS:
            if ours in tallies and theirs in tallies:
                ratio = tallies[ours].rate / tallies[theirs].rate
                words = f"{workload}: {ours} has {ratio:.2f} times the rate of {theirs}"
                found.append((f"{words} (pass mark {mark})", ratio >= mark))
        if "vllm" in tallies and (error := tallies["vllm"].error) is not None:
            words = f"{workload}: vllm is within {error:.1e} of local (pass mark {TOLERANCE:.0e})"
            found.append((words, error <= TOLERANCE))
    return found


def _cpu_seconds() -> float:
    """Of this process and all under it. Scorers that wait for their turn take next to none."""
    seconds = time.process_time()
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:2])
    return seconds
