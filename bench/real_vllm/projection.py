"""The hours that `hustings bench` projects for an assessment, against a run of that study.

--size is the number of persons. The benchmark measures for about a third of the run's time. The
two cannot share the server, so each is also timed by the server's own CPU time, which other
work on the machine does not lengthen. That figure is held to the pass mark.
"""

import math
import secrets

import psutil

from ...engine.budget import Budget
from ...studies.running.connections import connected
from ..provider_speed.figures import summarise
from ..provider_speed.load import Load, hold
from ..provider_speed.probe import Probe
from ..provider_speed.sweep import Sweep
from ..provider_speed.workload import workloads
from .rig import PERSONS, Rig, collect

SIZE = 48
_LOAD = 8
_PASS_MARK = 0.15


def _server_cpu() -> float:
    """The server's processes are this one's only descendants."""
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


async def measure(rig: Rig, size: int) -> bool:
    top = {"protocol": "assessment", "items": PERSONS, "languages": ["en"]}
    model = {"max_tokens": 32, "temperature": 0}
    provider = {"concurrency": _LOAD, "extra_body": {"cache_salt": secrets.token_hex()}}
    study = rig.study(top, provider, model)
    await collect(rig.study(top, {}, model), 2)  # Warms the server.
    before = _server_cpu()
    run = await rig.timed(collect(study, size))
    run_cpu = _server_cpu() - before
    [(name, workload)] = (await workloads(study)).items()
    workload.conversations = size
    async with connected(study.file, [name]) as models:
        sweep, probe = Sweep(models[name], workload), Probe(models[name], Budget(math.inf, 0))

        async def bench() -> None:
            window = await hold(probe, workload.script(), Load(_LOAD), run.seconds / 3)
            sweep.levels.append(summarise(name, "", window, False))

        lap = await rig.timed(bench())
    projected = 3600 * (sweep.hours(sweep.levels[0]) or math.inf)
    projected_cpu = projected * (_server_cpu() - before - run_cpu) / lap.seconds
    gap = projected_cpu / run_cpu - 1
    print(
        f"projected {projected:.0f} s, took {run.seconds:.0f} s: {projected / run.seconds - 1:+.1%}"
    )
    print(f"in the server's CPU time, {projected_cpu:.0f} s and {run_cpu:.0f} s: {gap:+.1%}")
    print(f"cache hits: {lap.cache_hits:.0%} in the benchmark, {run.cache_hits:.0%} in the run")
    return abs(gap) <= _PASS_MARK
