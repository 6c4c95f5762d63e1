"""hustings against a bare client, on a real vLLM that this benchmark starts on loopback.

    python -m hustings.bench.scoring {compass,assessment} [--python VLLM_PYTHON] [--size N]

compass: a direct-mode study, against one request for each of its questions in shuffled order, at
the same concurrency, with a prefix cache far too small for the study. The bare client asks for the
same logprobs, and gets its token ids for nothing. `--size` is the number of configurations.

assessment: a study's output tokens a second, against a bare client that has the same two-stage
conversations at its best concurrency. `--size` is the number of persons.

The time of hustings covers all of `Study.run`, from opening the store to the last commit. Tokens
and cache hits are the server's own counts.
"""

import argparse
import asyncio
import os
import random
import re
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

import aiohttp
import tomli_w

from ..providers.calls import Call, Reply
from ..providers.scoring import Encoder, Labels, Tokens
from ..providers.vllm.scorer import REQUEST, ServerTokenizer
from ..studies import load
from ..studies.rehearsal import rehearse
from ..studies.study import Study
from .real_vllm import MODEL, provider_table, running

T = TypeVar("T")

CONCURRENCY = 64
CACHE_TOKENS = 2048
SPEEDUP, SHARE = 2, 0.95


class Bare:
    """The plainest client: a connection pool, and workers that take jobs in order."""

    def __init__(self, session: aiohttp.ClientSession, address: str) -> None:
        self._session = session
        self._address = address

    async def post(self, path: str, body: Any) -> dict[str, Any]:
        async with self._session.post(f"{self._address}/v1/{path}", json=body) as response:
            response.raise_for_status()
            return await response.json()

    async def timed(self, work: Awaitable[object]) -> tuple[float, float, float]:
        """Seconds, output tokens, and the share of prompt tokens found in the cache."""
        before, start = await self._counters(), time.perf_counter()
        await work
        seconds, after = time.perf_counter() - start, await self._counters()
        output, hits, queries = (b - a for a, b in zip(before, after, strict=True))
        return seconds, output, hits / queries

    async def _counters(self) -> list[float]:
        async with self._session.get(f"{self._address}/metrics") as response:
            text = await response.text()
        return [
            sum(map(float, re.findall(rf"^vllm:{name}_total\S* (\S+)$", text, re.MULTILINE)))
            for name in ("generation_tokens", "prefix_cache_hits", "prefix_cache_queries")
        ]


async def _each(jobs: Sequence[T], do: Callable[[T], Awaitable[object]], concurrency: int) -> None:
    left = iter(jobs)

    async def worker() -> None:
        for job in left:
            await do(job)

    await asyncio.gather(*(worker() for _ in range(concurrency)))


async def _collect(study: Study, limit: int | None = None) -> None:
    if not (await study.run_async(limit=limit)).finished:
        sys.exit("The study did not finish, so there is nothing to compare.")


async def compass(bare: Bare, make: Callable[..., Study], size: int) -> bool:
    # With one condition the study affords the most configurations, and so the most typical ones.
    study = make(
        {
            "protocol": "compass",
            "languages": ["en"],
            "compass": {"configurations": size, "conditions": ["libertarian_left"]},
        },
        {"concurrency": CONCURRENCY},
    )
    encoder = Encoder(ServerTokenizer(bare.post, MODEL), {})
    questions: list[tuple[Tokens, Labels]] = []

    async def note(call: Call) -> Reply:
        questions.append((await encoder.prompt(call), await encoder.labels(call.candidates)))
        return Reply("", masses=[0.1 for _ in call.candidates])

    async def ask(question: tuple[Tokens, Labels]) -> None:
        prompt, labels = question
        prompts = [prompt + prefix for prefix in labels.branches]
        ids = sorted(set[int]().union(*labels.branches.values()))
        await bare.post(
            "completions", {**REQUEST, "model": MODEL, "prompt": prompts, "logprob_token_ids": ids}
        )

    with study.results() as results:
        arms = study.protocol.arms(results)
    for arm in arms:
        for item in study.protocol.items():
            await rehearse(study, arm, item, note)
    random.Random(0).shuffle(questions)
    await ask((questions[0][0][::-1], questions[0][1]))  # Warms the server, and not its cache.

    tokens = sum(len(prompt) for prompt, _ in questions)
    print(f"{len(questions)} questions, {tokens:,} prompt tokens, a cache of {CACHE_TOKENS:,}")
    ours = await bare.timed(_collect(study))
    theirs = await bare.timed(_each(questions, ask, CONCURRENCY))
    for name, (seconds, _, hits) in (("hustings", ours), ("shuffled", theirs)):
        print(f"{name}: {len(questions) / seconds:.1f} questions/s, cache hits {hits:.0%}")
    print(f"hustings is {theirs[0] / ours[0]:.2f} times as fast (target {SPEEDUP})")
    return theirs[0] / ours[0] >= SPEEDUP


async def assessment(bare: Bare, make: Callable[..., Study], size: int) -> bool:
    persons = files("hustings.studies.assessment") / "starter" / "persons.csv"
    study = make(
        {"protocol": "assessment", "items": str(persons), "languages": ["en"]},
        model={"max_tokens": 32, "temperature": 0},
    )

    async def answer(salt: str, call: Call) -> Reply:
        # A new salt puts an earlier round's prompts out of reach in the cache.
        request = {"model": MODEL, "messages": call.messages, "cache_salt": salt, **call.params}
        body = await bare.post("chat/completions", request)
        return Reply(body["choices"][0]["message"]["content"])

    with study.results() as results:
        [arm] = study.protocol.arms(results)
    items = list(study.protocol.items())[:size]
    await rehearse(study, arm, items[0], partial(answer, "warming up"))

    seconds, output, hits = await bare.timed(_collect(study, size))
    ours, best = output / seconds, 0.0
    print(f"hustings: {ours:.1f} output tokens/s, cache hits {hits:.0%}")
    for concurrency in (max(len(items) // 4, 1), len(items)):
        converse = partial(rehearse, study, arm, answer=partial(answer, str(concurrency)))
        seconds, output, hits = await bare.timed(_each(items, converse, concurrency))
        best = max(best, output / seconds)
        print(f"bare, {concurrency} at once: {output / seconds:.1f} tokens/s, hits {hits:.0%}")
    print(f"hustings reaches {ours / best:.1%} of the best (target {SHARE:.0%})")
    return ours / best >= SHARE


async def _measure(name: str, address: str, folder: Path, size: int | None) -> bool:
    def make(top: dict[str, Any], provider: Any = (), model: Any = ()) -> Study:
        tables = {
            "providers": {"lab": {"kind": "vllm", "base_url": address, **dict(provider)}},
            "models": {"smol": {"provider": "lab", "id": MODEL, **dict(model)}},
        }
        (folder / "study.toml").write_text(tomli_w.dumps(top | tables), encoding="utf-8")
        return load(folder / "study.toml")

    connector = aiohttp.TCPConnector(limit=0)
    deadline = aiohttp.ClientTimeout(total=1800)
    async with aiohttp.ClientSession(connector=connector, timeout=deadline) as session:
        if name == "compass":
            return await compass(Bare(session, address), make, size or 10)
        return await assessment(Bare(session, address), make, size or 48)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("study", choices=["compass", "assessment"])
    parser.add_argument("--python", default=os.environ.get("HUSTINGS_TEST_VLLM"))
    parser.add_argument("--size", type=int)
    args = parser.parse_args()
    if not args.python:
        parser.error("give --python or HUSTINGS_TEST_VLLM, as printed by .ci/vllm-env FOLDER")
    small = {"context": 1024, "cache": CACHE_TOKENS} if args.study == "compass" else {}
    with (
        tempfile.TemporaryDirectory() as folder,
        running(provider_table(args.python, **small), Path(folder)) as address,
    ):
        return 0 if asyncio.run(_measure(args.study, address, Path(folder), args.size)) else 1


if __name__ == "__main__":
    sys.exit(main())
