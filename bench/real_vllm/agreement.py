"""`hustings bench` against `vllm bench serve`, on the same prompts and server.

Both stream replies of a fixed length at the same concurrency. --size is the seconds that hustings
measures at each load; vLLM's tool then gets as many requests as were answered in that time.
"""

import asyncio
import json
import math
import os
import secrets
import subprocess
import sys
from itertools import cycle, islice
from typing import Any

from .rig import PERSONS, Rig
from .server import MODEL

SIZE = 15
_LOADS = (1, 8)
_PROMPT = "Tell me about {name}."
_TOKENS = 24
_TARGET = 0.1
_FIGURES = {
    "requests_per_s": ("request_throughput", 1),
    "output_tokens_per_s": ("output_throughput", 1),
    "ttft_p50": ("median_ttft_ms", 1e-3),
    "latency_p50": ("median_e2el_ms", 1e-3),
}
"""Our name for a figure, vLLM's, and what turns its unit into ours."""
_BENCH_SERVE = """
from vllm.benchmarks.serve import add_cli_args, main
from vllm.utils.argparse_utils import FlexibleArgumentParser

add_cli_args(parser := FlexibleArgumentParser())
main(parser.parse_args())
"""
"""All that `vllm bench serve` does. The CPU build's `vllm` command crashes before it gets there."""


async def measure(rig: Rig, size: int) -> bool:
    study = rig.study(
        {"protocol": "prompts", "items": PERSONS, "stages": [{"name": "said", "prompt": _PROMPT}]},
        {},
        {"max_tokens": _TOKENS, "temperature": 0, "extra_body": {"ignore_eos": True}},
    )
    prompts = [_PROMPT.format_map(item) for item in study.protocol.items()]
    bench = ["-m", "hustings.cli", "bench", str(study.file.path), "--json", f"--seconds={size}"]
    worst = 0.0
    for load in _LOADS:
        [ours] = json.loads(await _output(sys.executable, *bench, f"--concurrency={load}"))
        count = load * math.ceil(ours["requests_per_s"] * size / load)
        theirs = await _vllm_bench(rig, list(islice(cycle(prompts), count)), load)
        for name, (their_name, unit) in _FIGURES.items():
            reference = theirs[their_name] * unit
            gap = ours[name] / reference - 1
            worst = max(worst, abs(gap))
            print(f"{load} at once, {name}: {ours[name]:.3f} against {reference:.3f}, {gap:+.1%}")
    print(f"the largest difference is {worst:.1%} (target {_TARGET:.0%})")
    return worst <= _TARGET


async def _vllm_bench(rig: Rig, prompts: list[str], load: int) -> dict[str, Any]:
    data, result = rig.folder / "prompts.jsonl", rig.folder / "result.json"
    # As in `hustings bench`, no two prompts begin alike.
    lines = [json.dumps({"prompt": f"[{secrets.token_hex(4)}] {text}"}) for text in prompts]
    data.write_text("\n".join(lines), encoding="utf-8")
    await _output(
        *(rig.python, "-c", _BENCH_SERVE),
        *("--backend=openai-chat", f"--base-url={rig.address}", "--endpoint=/v1/chat/completions"),
        *(f"--model={MODEL}", "--temperature=0", "--ignore-eos", f"--custom-output-len={_TOKENS}"),
        *("--dataset-name=custom", f"--dataset-path={data}", "--skip-chat-template"),
        *(f"--num-prompts={len(prompts)}", f"--max-concurrency={load}"),
        *("--percentile-metrics=ttft,e2el", "--save-result", f"--result-filename={result}"),
    )
    figures = json.loads(result.read_bytes())
    if figures["completed"] != len(prompts):
        sys.exit("Some requests of `vllm bench serve` failed, so there is nothing to compare.")
    return figures


async def _output(*command: str) -> str:
    env = os.environ | {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
    done = await asyncio.to_thread(
        subprocess.run, command, env=env, capture_output=True, encoding="utf-8", timeout=1800
    )
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return done.stdout
