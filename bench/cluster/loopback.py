"""A Ray cluster that can reach nothing, and the commands that are run beside it.

Left alone, Ray asks the clouds' metadata addresses where it is, finds its own address by way of a
public one, and reports its use. Three settings stop that, and every process also lives in a network
namespace that has only loopback.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

_UNSHARE = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def obstacle() -> str:
    """Why no such cluster can be started here, or nothing."""
    if not find_spec("ray"):
        return "it needs the extra `ray`"
    tools = all(map(shutil.which, ("unshare", "nsenter", "ip")))
    if not tools or subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode:
        return "no network namespace can be made here with unshare, nsenter and ip"
    return ""


class Cluster:
    """Its head has no GPU. Those of its nodes are pretended, which Ray schedules like real ones."""

    def __init__(self, keeper: "subprocess.Popen[Any]", env: Mapping[str, str]) -> None:
        self._keeper = keeper
        self.env = {**env, "RAY_ADDRESS": self._ask("address")}

    def add_node(self, gpus: int, env: Mapping[str, str] | None = None) -> int:
        """Returns the id of the process that is the node. `env` is for its workers."""
        return self._ask("add", gpus, env or {})

    def kill_node(self, node: int) -> None:
        """As in a power cut: all its processes end at once, and the head is not told."""
        self._ask("kill", node)

    def start(
        self, command: Sequence[object], env: Mapping[str, str] | None = None, **popen: Any
    ) -> "subprocess.Popen[Any]":
        """Start a command inside the namespace."""
        enter = ["nsenter", f"--target={self._keeper.pid}", "--user", "--preserve-credentials"]
        words = [*enter, "--net", *map(str, command)]
        return subprocess.Popen(words, env={**self.env, **(env or {})}, **popen)

    def _ask(self, *request: object) -> Any:
        assert self._keeper.stdin and self._keeper.stdout
        self._keeper.stdin.write(orjson.dumps(request) + b"\n")
        self._keeper.stdin.flush()
        if not (line := self._keeper.stdout.readline()):
            raise RuntimeError("the cluster has ended")
        return orjson.loads(line)


@contextmanager
def cluster() -> Generator[Cluster]:
    with TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "huggingface"
        env = {
            "HF_HOME": str(cache),
            **{k: v for k, v in os.environ.items() if not k.startswith("RAY_") and k != "HF_TOKEN"},
            "HOME": home,
            "HF_HUB_OFFLINE": "1",
            "RAY_TMPDIR": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        command = [*_UNSHARE, sys.executable, "-m", f"{__package__}.keeper"]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=env, start_new_session=True, **pipes) as keeper:
            yield Cluster(keeper, env)
