"""Each writer, alone in a process of its own, answers the same prompts in float32."""

import asyncio
import importlib
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from ...providers import ModelSettings, ProviderSettings
from ...providers.local.provider import ModelTokenizer
from ...providers.scoring import Encoder, Tokens
from ...providers.vllm.launch import plan
from ..real_vllm.server import BLOCK, MODEL, provider_table
from ..scoring.workloads import assessment

PERSONS = 99
TEMPERATURE = 0.7
PASS_MARKS = {"generate": 2, "release": 2, "llama.cpp": 1}
"""The least that `local`'s tokens a second should be, over each of theirs."""
_DRIVERS = Path(__file__).with_name("drivers")


class Size(NamedTuple):
    persons: int
    batch: int
    max_tokens: int


class Result(NamedTuple):
    lengths: list[int]
    """Of each reply, in tokens."""
    wall: float
    cpu: float
    greedy: list[str]
    """A few short replies, written before the clock starts."""

    @property
    def rate(self) -> float:
        return sum(self.lengths) / self.wall


def compare(writers: Mapping[str, Sequence[str]], size: Size, folder: Path) -> dict[str, Result]:
    """`writers` has, for each, the Python that runs its driver and any other program it needs."""
    hub, transformers = map(importlib.import_module, ("huggingface_hub", "transformers"))
    model = hub.snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    tokens = asyncio.run(_prompts(tokenizer, folder))
    prompts = [{"tokens": each, "text": tokenizer.decode(each)} for each in tokens]
    job = {
        **size._asdict(),
        "model": model,
        "gguf": str(folder / "model.gguf"),
        "block": BLOCK,
        "context": max(map(len, tokens)) + size.max_tokens + BLOCK,
        "temperature": TEMPERATURE,
        "prompts": prompts[: size.persons],
        "warm_up": prompts[-2:],
    }
    results: dict[str, Result] = {}
    for name, (python, *programs) in writers.items():
        print(f"writing: {name}", file=sys.stderr)
        if name == "llama.cpp":
            _drive([python, str(_DRIVERS / "to_gguf.py")], job, os.environ)
        env = _for_vllm(python, folder) if name == "vllm" else os.environ
        command = [python, str(_DRIVERS / "writers.py"), name, *programs]
        results[name] = Result(**orjson.loads(_drive(command, job, env)))
    return results


def verdicts(results: Mapping[str, Result]) -> list[tuple[str, bool]]:
    """Each pass mark whose two sides were measured, in words, and whether it is met."""
    found: list[tuple[str, bool]] = []
    for name, theirs in results.items():
        if (ours := results.get("local")) and name in PASS_MARKS:
            ratio = ours.rate / theirs.rate
            words = f"local has {ratio:.2f} times the rate of {name} (pass mark {PASS_MARKS[name]})"
            found.append((words, ratio >= PASS_MARKS[name]))
        if (plain := results.get("generate")) and name != "generate":
            words = f"{name}'s greedy replies equal those of generate"
            found.append((words, theirs.greedy == plain.greedy))
    return found


async def _prompts(tokenizer: Any, folder: Path) -> list[Tokens]:
    encoder = Encoder(ModelTokenizer(tokenizer), {})
    calls = await assessment(folder, PERSONS)
    return [await encoder.prompt(call) for call in calls if not call.candidates]


def _for_vllm(python: str, folder: Path) -> Mapping[str, str]:
    """As a server's: on loopback, with usage statistics off."""
    model = ModelSettings.model_validate({"provider": "p", "id": MODEL})
    return plan(ProviderSettings(**provider_table(python)), model, os.environ, folder).env


def _drive(command: Sequence[str], job: Mapping[str, Any], env: Mapping[str, str]) -> bytes:
    offline = {**env, "HF_HUB_OFFLINE": "1"}
    ended = subprocess.run(command, input=orjson.dumps(job), capture_output=True, env=offline)
    if ended.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{ended.stderr[-3000:].decode(errors='replace')}")
    return ended.stdout
