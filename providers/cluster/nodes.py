"""Joining the user's Ray cluster, and which of its nodes can take a replica. It starts no Ray."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from ..calls import SetupError

_CONNECT_SECONDS = 10
_JOIN_SECONDS = 60
_PROBE_SECONDS = 300
_NODE_ID = "ray.io/node-id"
_REMEDY = "set RAY_ADDRESS to the HOST:PORT that `ray start --head` prints"


def ray() -> Any:
    """Imported late and by name: it is optional, and reads its variables as it is imported."""
    return import_module("ray")


class Nodes:
    def __init__(self) -> None:
        self._alive: dict[str, Any] = {}
        self._probes: dict[str, asyncio.Task[str]] = {}
        self._joined = False

    async def join(self, env: Mapping[str, str]) -> None:
        """Raises `SetupError` unless a cluster answers, and all its nodes run this hustings."""
        # Ray's handler would answer a SIGTERM, which asks the run to stop, with a stack trace.
        os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"
        # For a lost node, Ray would print pages of its own state over the dashboard.
        os.environ.setdefault("RAY_DEDUP_LOGS_SKIP_REGEX", r"\[state-dump\]|Task ModelServer\.")
        os.environ.update({name: env[name] for name in env if name.startswith("RAY_")})
        if not ("ray" in sys.modules and ray().is_initialized()):
            address = env.get("RAY_ADDRESS", "").strip()
            await _knock(address)
            try:
                await asyncio.wait_for(_in_daemon(lambda: _init(address)), _JOIN_SECONDS)
            except Exception as error:
                said = " ".join(str(error).split())[:300] or f"no answer in {_JOIN_SECONDS} s"
                raise SetupError(
                    f"could not join a Ray cluster at {address}, which takes the head's own port, "
                    f"its token, and a run on one of its nodes (Ray says: {said})"
                ) from None
            self._joined = True
        await self.probed()
        for problem in self.unfit.values():
            raise SetupError(f"{problem}; install the same one on every node.")

    async def leave(self) -> None:
        for probe in self._probes.values():
            probe.cancel()
        if self._joined:
            await _in_daemon(ray().shutdown)

    async def refresh(self) -> None:
        listed: list[Any] = await _in_daemon(ray().nodes)
        self._alive = {node["NodeID"]: node for node in listed if node["Alive"]}
        for key, node in self._alive.items():
            if key not in self._probes and node["Resources"].keys() & {"GPU", "CPU"}:
                self._probes[key] = asyncio.create_task(_probe(key, self.name(key)))

    async def probed(self) -> None:
        """Wait until it is known of every node whether it can be used."""
        await self.refresh()
        if probes := [task for key, task in self._probes.items() if key in self._alive]:
            await asyncio.wait(probes)

    def name(self, node: str) -> str:
        return self._alive.get(node, {}).get("NodeManagerHostname", node[:8])

    async def fit(self, node: str) -> bool:
        """Whether a replica may run on the node where Ray has put it."""
        if node not in self._probes:
            await self.refresh()
        return node in self._probes and not await asyncio.shield(self._probes[node])

    def capacity(self, resource: str) -> dict[str, int]:
        """How many GPUs or CPUs each node has that can be used."""
        return {
            key: count
            for key, node in self._alive.items()
            if (count := int(node["Resources"].get(resource, 0)))
            if self._probes[key].done() and not self._probes[key].result()
        }

    @property
    def unfit(self) -> dict[str, str]:
        """The nodes that are left out, and why."""
        probes = {key: task for key, task in self._probes.items() if key in self._alive}
        return {key: task.result() for key, task in probes.items() if task.done() and task.result()}

    def selector(self) -> dict[str, str]:
        """What keeps Ray from placing a replica on those."""
        return {_NODE_ID: f"!in({','.join(self.unfit)})"} if self.unfit else {}


async def _knock(address: str) -> None:
    """Ray would start a cluster of its own without an address, and retry a wrong one for long."""
    if address == "auto":
        return
    host = port = None
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    if not host or not port:
        raise SetupError(f'cluster = "ray" needs a running cluster: {_REMEDY}.')
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(host, port), _CONNECT_SECONDS)
    except OSError:
        raise SetupError(
            f"there is no Ray cluster at {address}: start one, or {_REMEDY}."
        ) from None
    writer.close()


def _init(address: str) -> None:
    ray().init(address, log_to_driver=False, logging_level=logging.ERROR)


def _in_daemon(function: Callable[[], Any]) -> asyncio.Future[Any]:
    """Unlike asyncio's threads, one that waits for a lost head cannot keep the process alive."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="hustings-ray", daemon=True).start()
    return asyncio.wrap_future(future)


async def _probe(node: str, name: str) -> str:
    """Why the node cannot be used, or nothing."""

    # Nested, so that Ray sends its code: the node may have any hustings, or none.
    def installed() -> str:
        from hashlib import sha256
        from importlib import metadata, resources
        from pathlib import Path

        try:
            version, folder = metadata.version("hustings"), resources.files("hustings.providers")
        except ImportError:
            return "no hustings"
        # Between releases, two checkouts have one version number.
        files = sorted(Path(str(folder)).rglob("*.py"))
        digest = sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
        return f"hustings version {version} ({digest[:7]})"

    task = ray().remote(num_cpus=0, label_selector={_NODE_ID: node})(installed)
    try:
        theirs, ours = await asyncio.wait_for(task.remote(), _PROBE_SECONDS), installed()
    except (TimeoutError, ray().exceptions.RayError) as error:
        return f"the node {name} did not say which hustings it has ({type(error).__name__})"
    return "" if theirs == ours else f"the node {name} has {theirs}, and this run {ours}"
