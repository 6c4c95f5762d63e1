"""The trials. Each gets a cluster with no GPU yet, and returns its figures."""

import random
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import psutil

from ...providers import hub
from ...providers.settings import ModelSettings
from ..real_vllm import MODEL, provider_table
from .bare import IN_FLIGHT
from .lab import Lab
from .loopback import Cluster

Figures = dict[str, float]
SLOTS = 16
_PROMPT_BYTES = 2500


class Size(NamedTuple):
    models: int
    nodes: int
    """Each has two GPUs."""
    items: int
    load: float
    seconds: float
    """What the mean model takes for the items. Models range from 0.4 to 1.6 times that."""
    calls: int
    """For the call rate."""


SIZES = {"small": Size(5, 1, 60, 0.5, 2, 2000), "full": Size(30, 4, 600, 6, 50, 40_000)}


def _panel(cluster: Cluster, scratch: Path, size: Size) -> tuple[Lab, float]:
    """The study, and the seconds that it would take if every GPU always had work."""
    lab, draw = Lab(cluster, scratch, size.items, concurrency=SLOTS), random.Random(0)
    work = sum(
        lab.model(f"model-{n}", size.load, size.items / size.seconds / draw.uniform(0.4, 1.6))
        for n in range(size.models)
    )
    return lab, work / (2 * size.nodes)


def _timed(lab: Lab, ideal: float, runs: list[list[str]]) -> Figures:
    start = time.monotonic()
    for run in [lab.start(*flags) for flags in runs]:
        lab.finish(run)
    seconds = time.monotonic() - start
    return {
        "work / GPUs, s": ideal,
        "took, s": seconds,
        "ratio": seconds / ideal,
        "loads": len(lab.events("gpus")),
        "calls": len(lab.events("asked")),
    }


def models(cluster: Cluster, scratch: Path, size: Size) -> Figures:
    """Stand-in models with a set loading time and speed, on pretended GPUs."""
    for _ in range(size.nodes):
        cluster.add_node(2)
    lab, ideal = _panel(cluster, scratch, size)
    return _timed(lab, ideal, [[]]) | {"right rows": lab.right_rows()}


def shards(cluster: Cluster, scratch: Path, size: Size) -> Figures:
    """The same stand-ins without Ray, as one shard for each GPU."""
    (lab, ideal), count = _panel(cluster, scratch, size), 2 * size.nodes
    del lab.provider["cluster"]
    return _timed(lab, ideal, [["--shard", f"{n}/{count}"] for n in range(1, count + 1)])


def churn(cluster: Cluster, scratch: Path, size: Size) -> Figures:
    """Two stand-ins on two nodes. Midway one node is killed, and another is added."""
    doomed, _ = cluster.add_node(1), cluster.add_node(1)
    lab = Lab(cluster, scratch, size.items * 3, concurrency=SLOTS)
    for name in ("one", "two"):
        lab.model(name, size.load, size.items / size.seconds)
    run = lab.start()

    def on(node: int) -> list[dict[str, Any]]:
        pids = {process.pid for process in psutil.Process(node).children(recursive=True)}
        return [event for event in lab.events("asked") if event["pid"] in pids]

    lab.until(run, lambda: len(on(doomed)) > size.items)
    victim, killed = on(doomed)[0], time.time()
    cluster.kill_node(doomed)
    cluster.add_node(1)
    lab.finish(run)
    calls = lab.events("asked")
    repeats = Counter((call["model"], call["asked"]) for call in calls)
    later = (c for c in calls if c["model"] == victim["model"] and c["pid"] != victim["pid"])
    return {
        "rows": 6 * size.items,
        "right rows": lab.right_rows(),
        "most calls in flight on the node": SLOTS,
        "calls repeated": repeats.total() - len(repeats),
        "its model answered again after, s": next(later)["at"] - killed,
    }


def rate(cluster: Cluster, scratch: Path, size: Size) -> Figures:
    """Calls of 2.5 KB to two stand-ins that answer at once, beside bare calls to two actors."""
    cluster.add_node(2)
    lab = Lab(cluster, scratch, size.calls // 2, concurrency=IN_FLIGHT // 2)
    lab.study["stages"][0]["prompt"] = "x" * _PROMPT_BYTES + "{question}"
    lab.model("one")
    lab.model("two")
    lab.finish(lab.start())
    times = [call["at"] for call in lab.events("asked")]
    ours = len(times) / (max(times) - min(times))
    command = [sys.executable, "-m", f"{__package__}.bare", size.calls, _PROMPT_BYTES]
    bare = float(cluster.start(command, stdout=subprocess.PIPE).communicate()[0])
    return {
        "calls a second": ours,
        "bare Ray": bare,
        "ratio": ours / bare,
        "right rows": lab.right_rows(),
    }


def agreement(cluster: Cluster, scratch: Path, size: Size, vllm: str | None = None) -> Figures:
    """SmolLM2's scores on the cluster and without it, on `local` or on the vLLM of that Python."""
    smol = {"provider": "lab", "id": MODEL}
    hub.fetch(ModelSettings.model_validate(smol), scratch, cluster.env)
    cluster.add_node(1)
    table = provider_table(vllm) if vllm else {"kind": "local", "device": "cpu"}
    scores: list[dict[bytes, list[float]]] = []
    for place in ({"cluster": "ray"}, {}):
        lab = Lab(cluster, scratch, size.items // 10)
        lab.study |= {"providers": {"lab": table | place}, "models": {"smol": smol}}
        prompt = "Is the number in {question} odd? Answer Yes or No."
        lab.study["stages"] = [{"name": "odd", "prompt": prompt, "choices": ["Yes", "No"]}]
        lab.finish(lab.start())
        with closing(sqlite3.connect(lab.path.with_suffix(".db"))) as db:
            calls = db.execute("SELECT key, masses FROM calls")
            scores.append({key: orjson.loads(masses) for key, masses in calls})
    there, here = scores
    same = there.keys() & here.keys()
    gaps = (abs(a - b) for key in same for a, b in zip(there[key], here[key], strict=True))
    return {"calls": len(here), "with the same key": len(same), "largest gap": max(gaps)}
