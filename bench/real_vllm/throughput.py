"""An assessment's output tokens a second, against a bare client at its best concurrency.

Both have the same two-stage conversations; --size is the number of persons. hustings has its
default concurrency, and its time covers a whole run, from opening the store to the last commit.
The clients take turns, twice over. Tokens are the server's own count.
"""

import secrets
from collections import defaultdict
from functools import partial

from ...providers.calls import Call, Reply
from ...studies.running.rehearsal import rehearse
from ...studies.study import Study
from .rig import PERSONS, Lap, Rig, collect, each
from .server import MODEL

SIZE = 32
_ROUNDS = 2
_PASS_MARK = 0.95


async def measure(rig: Rig, size: int) -> bool:
    # A new `cache_salt` puts the prompts of earlier laps out of reach in the prefix cache.
    def fresh() -> Study:
        return rig.study(
            {"protocol": "assessment", "items": PERSONS, "languages": ["en"]},
            {"extra_body": {"cache_salt": secrets.token_hex()}},
            {"max_tokens": 32, "temperature": 0},
        )

    async def answer(salt: str, call: Call) -> Reply:
        request = {"model": MODEL, "messages": call.messages, "cache_salt": salt, **call.params}
        body = await rig.post("chat/completions", request)
        return Reply(body["choices"][0]["message"]["content"])

    study = fresh()
    with study.results() as results:
        [arm] = study.protocol.arms(results)
    items = list(study.protocol.items())[:size]

    async def bare(count: int, concurrency: int) -> None:
        converse = partial(rehearse, study, arm, answer=partial(answer, secrets.token_hex()))
        await each(items[:count], converse, concurrency)

    await bare(4, 4)  # Warms the server.
    laps: defaultdict[str, list[Lap]] = defaultdict(list)
    for _ in range(_ROUNDS):
        laps["hustings"].append(await rig.timed(collect(fresh(), size)))
        for concurrency in sorted({len(items), max(len(items) // 3, 1)}, reverse=True):
            laps[f"bare, {concurrency} at once"].append(await rig.timed(bare(size, concurrency)))

    rates: dict[str, float] = {}
    for name, own in laps.items():
        rates[name] = sum(lap.output_tokens for lap in own) / sum(lap.seconds for lap in own)
        singly = ", ".join(f"{lap.output_tokens / lap.seconds:.1f}" for lap in own)
        print(f"{name}: {rates[name]:.1f} output tokens/s ({singly})")
    share = rates.pop("hustings") / max(rates.values())
    print(f"hustings reaches {share:.1%} of the best (pass mark {_PASS_MARK:.0%})")
    return share >= _PASS_MARK
