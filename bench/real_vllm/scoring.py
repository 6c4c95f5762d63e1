"""A compass study against one request for each of its questions, in shuffled order.

The study is direct, with one persona, in all 14 languages; --size is its configurations. Both
clients have the same concurrency and ask for the same logprobs, and the prefix cache is far too
small for the study. The bare client gets its token ids for nothing, and is timed on the first
quarter of its order. The time of hustings covers a whole run, from opening the store to the last
commit.
"""

import random

from ...providers.calls import Call, Reply
from ...providers.scoring import Encoder, Labels, Tokens
from ...providers.vllm.scorer import REQUEST, ServerTokenizer
from ...studies.running.rehearsal import rehearse
from .rig import Rig, collect, each
from .server import MODEL

SIZE = 20
SERVER = {"context": 896, "cache": 1024}
_CONCURRENCY = 64
_PASS_MARK = 2


async def measure(rig: Rig, size: int) -> bool:
    design = {"configurations": size, "conditions": ["libertarian_left"]}
    study = rig.study({"protocol": "compass", "compass": design}, {"concurrency": _CONCURRENCY}, {})
    encoder = Encoder(ServerTokenizer(rig.post, MODEL), {})
    questions: list[tuple[Tokens, Labels]] = []

    async def note(call: Call) -> Reply:
        questions.append((await encoder.prompt(call), await encoder.labels(call.candidates)))
        return Reply("", masses=[0.1 for _ in call.candidates])

    async def ask(question: tuple[Tokens, Labels]) -> None:
        prompt, labels = question
        prompts = [prompt + prefix for prefix in labels.branches]
        ids = sorted(set[int]().union(*labels.branches.values()))
        await rig.post(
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
    print(f"{len(questions)} questions, {tokens:,} prompt tokens, a cache of {SERVER['cache']:,}")
    sample = questions[: len(questions) // 4]
    sampled = sum(len(prompt) for prompt, _ in sample)
    ours = await rig.timed(collect(study))
    theirs = await rig.timed(each(sample, ask, _CONCURRENCY))
    # By tokens, so that a sample of longer or shorter questions favours neither.
    rates = tokens / ours.seconds, sampled / theirs.seconds
    for name, rate, lap in zip(("hustings", "shuffled"), rates, (ours, theirs), strict=True):
        print(f"{name}: {rate:,.0f} prompt tokens/s, cache hits {lap.cache_hits:.0%}")
    print(f"hustings is {rates[0] / rates[1]:.2f} times as fast (pass mark {_PASS_MARK})")
    return rates[0] / rates[1] >= _PASS_MARK
