"""The program inside `loopback`'s namespace: it keeps a cluster until its input closes."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import orjson
import psutil

_NODE = {"object_store_memory": 100 << 20, "include_dashboard": False, "include_log_monitor": False}
_HEAD = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 1000,
    "enable_worker_prestart": False,
}


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def main() -> None:
    if [name for name, link in psutil.net_if_stats().items() if link.isup] != ["lo"]:
        sys.exit("Ray is started only in a namespace that has no network.")
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    cluster = import_module("ray.cluster_utils").Cluster()
    nodes: dict[int, Any] = {}
    try:
        cluster.add_node(num_cpus=0, _system_config=_HEAD, **_NODE)
        for verb, *given in map(orjson.loads, sys.stdin):
            answer = cluster.address
            if verb == "add":
                node = cluster.add_node(num_cpus=1, num_gpus=given[0], env_vars=given[1], **_NODE)
                answer = node.all_processes["raylet"][0].process.pid
                nodes[answer] = node
            elif verb == "kill":
                raylet = psutil.Process(given[0])
                _kill([raylet, *raylet.children(recursive=True)])
                cluster.remove_node(nodes.pop(given[0]), allow_graceful=False)
            answers.write(orjson.dumps(answer) + b"\n")
    finally:
        _kill(psutil.Process().children(recursive=True))
        os._exit(0)  # Ray's own farewell would wait for what has just been killed.


if __name__ == "__main__":
    main()
