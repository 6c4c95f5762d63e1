"""`hustings bench` against `vllm bench serve`, on the same prompts, server and arrival pattern.

Both stream replies of the same mean length, and both start their workers one after another. They
load the server at the same time, so that whatever slows the machine slows both, and are compared
over the same --size seconds. vLLM's tool then runs alone, as before and with all its workers
started at once, which is its default, to show what that does to the time to the first token.
"""

import asyncio
import json
import math
import os
import random
import secrets
import sys
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import chain, count, cycle, islice
from statistics import median
from typing import Any

from ...engine.budget import Budget
from ...providers import Call, Reply
from ...studies.running.connections import connected
from ..provider_speed.figures import summarise
from ..provider_speed.load import STAGGER, Load, hold
from ..provider_speed.probe import Answer, Probe, Script
from ..provider_speed.workload import workloads
from .rig import PERSONS, Rig
from .server import MODEL

SIZE = 60
_LOADS = (1, 4)
"""In flight for each tool."""
_PROMPT = "Tell me about {name}."
_TOKENS = 12
_PASS_MARK = 0.1
_BENCH_SERVE = """
import json, sys
from vllm.benchmarks.serve import add_cli_args, main
from vllm.utils.argparse_utils import FlexibleArgumentParser

add_cli_args(parser := FlexibleArgumentParser())
for line in sys.stdin:
    main(parser.parse_args(json.loads(line)))
    print("\\nhustings: finished", flush=True)
"""
"""`vllm bench serve` for each line of arguments. The CPU build's `vllm` command crashes."""


class _TheirTool:
    def __init__(self, rig: Rig, process: asyncio.subprocess.Process, prompts: list[str]) -> None:
        self._rig, self._process, self._prompts = rig, process, prompts

    async def start(self, total: int, load: int, staggered: bool) -> None:
        data = self._rig.folder / "prompts.jsonl"
        # As in `hustings bench`, no two prompts begin alike.
        salted = (f"[{secrets.token_hex(4)}] {p}" for p in islice(cycle(self._prompts), total))
        data.write_text("\n".join(json.dumps({"prompt": p}) for p in salted), encoding="utf-8")
        arguments = [
            *("--backend=openai-chat", f"--base-url={self._rig.address}", f"--model={MODEL}"),
            *("--endpoint=/v1/chat/completions", "--temperature=0", "--ignore-eos"),
            *("--dataset-name=custom", f"--dataset-path={data}", "--skip-chat-template"),
            *(f"--custom-output-len={_TOKENS}", f"--num-prompts={total}", "--disable-tqdm"),
            *(f"--max-concurrency={load}", "--save-result", "--save-detailed"),
            f"--result-filename={self._rig.folder / 'result.json'}",
            # Requests fall due faster than they are answered, so the rate spaces only the first.
            *([f"--request-rate={max(load / STAGGER, 5)}", "--burstiness=inf"] * staggered),
        ]
        assert self._process.stdin
        self._process.stdin.write(json.dumps(arguments).encode() + b"\n")
        await self._until(b"Maximum request concurrency")

    async def requests(self) -> list[tuple[float, float, float]]:
        """When each began, its time to the first token, and its whole time."""
        await self._until(b"hustings: finished")
        result: Any = json.loads((self._rig.folder / "result.json").read_bytes())
        if result["failed"]:
            sys.exit("Some requests of `vllm bench serve` failed, so there is nothing to compare.")
        return list(zip(result["start_times"], result["ttfts"], result["latencies"], strict=True))

    async def _until(self, words: bytes) -> None:
        assert self._process.stdout
        said = b""
        async for line in self._process.stdout:
            if words in line:
                return
            said = (said + line)[-2000:]
        sys.exit(f"`vllm bench serve` failed:\n{said.decode(errors='replace')}")


@asynccontextmanager
async def _their_tool(rig: Rig, prompts: list[str]) -> AsyncGenerator[_TheirTool]:
    env = os.environ | {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
    pipe, both = asyncio.subprocess.PIPE, asyncio.subprocess.STDOUT
    process = await asyncio.create_subprocess_exec(
        rig.python, "-u", "-c", _BENCH_SERVE, env=env, stdin=pipe, stdout=pipe, stderr=both
    )
    try:
        yield _TheirTool(rig, process, prompts)
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


def _out_of_step(script: Script) -> Script:
    """Varies the replies' length around its mean, or one tool would always follow the other."""
    rng, lengths = random.Random(0), range(_TOKENS - 4, _TOKENS + 5)
    drawn = chain.from_iterable(rng.sample(lengths, len(lengths)) for _ in count())

    async def play(answer: Answer) -> object:
        async def varied(call: Call) -> Reply:
            return await answer(replace(call, params={**call.params, "max_tokens": next(drawn)}))

        return await script(varied)

    return play


async def measure(rig: Rig, size: int, loads: tuple[int, ...] = _LOADS) -> bool:
    study = rig.study(
        {"protocol": "prompts", "items": PERSONS, "stages": [{"name": "said", "prompt": _PROMPT}]},
        {},
        {"max_tokens": _TOKENS, "temperature": 0, "extra_body": {"ignore_eos": True}},
    )
    prompts = [_PROMPT.format_map(item) for item in study.protocol.items()]
    [(name, workload)] = (await workloads(study)).items()
    script, worst = _out_of_step(workload.script()), 0.0
    async with connected(study.file, [name]) as models, _their_tool(rig, prompts) as tool:
        probe = Probe(models[name], Budget(math.inf, 0))
        for load in loads:
            pilot = await hold(probe, script, Load(2 * load), size / 12)
            rate = summarise(name, "", pilot, False).requests_per_s / 2
            await tool.start(math.ceil(1.1 * rate * size) + 5 * load, load, staggered=True)
            window = await hold(probe, script, Load(load), size)
            theirs = await tool.requests()
            # Both read the machine's monotonic clock. Theirs may have run out of prompts first.
            window.end = min(window.end, max(start for start, _, _ in theirs))
            ours = summarise(name, "", window, False)
            inside = [each for each in theirs if window.start <= each[0] < window.end]
            shares = (
                max(min(s + t, window.end) - max(s, window.start), 0) / t for s, _, t in theirs
            )
            print(f"{load} at once each, {ours.requests} and {len(inside)} requests:")
            for figure, own, reference in (
                ("requests/s", ours.requests_per_s, sum(shares) / (window.end - window.start)),
                ("first token", ours.ttft_p50 or 0, median(each[1] for each in inside)),
                ("latency", ours.latency_p50 or 0, median(each[2] for each in inside)),
            ):
                worst = max(worst, abs(gap := own / reference - 1))
                print(f"  {figure}: {own:.3f} against {reference:.3f}, {gap:+.1%}", flush=True)

        for pattern, staggered in ("one after another", True), ("all at once", False):
            await tool.start(8 * loads[-1], 2 * loads[-1], staggered)
            alone = await tool.requests()
            share = median(first / whole for _, first, whole in alone)
            print(
                f"vLLM's tool alone, starting {pattern}: the first token takes {share:.0%} of all"
            )
    print(f"the largest difference is {worst:.1%} (pass mark {_PASS_MARK:.0%})")
    return worst <= _PASS_MARK
