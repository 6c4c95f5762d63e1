"""A study of stand-in models in a folder of its own, its runs, and what the stand-ins saw."""

import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import orjson
import tomli_w

from ...studies import load
from . import standin
from .loopback import Cluster

_DEADLINE = 3600


class Lab:
    def __init__(self, cluster: Cluster, scratch: Path, items: int, **provider: object) -> None:
        self.folder = Path(mkdtemp(dir=scratch))
        self.path = self.folder / "study.toml"
        command = [sys.executable, "-SP", standin.__file__, "serve"]
        self.provider: dict[str, Any] = {"kind": "vllm", "cluster": "ray", "command": command}
        self.provider |= provider
        self.study: dict[str, Any] = {
            "protocol": "prompts",
            "items": "items.csv",
            "providers": {"lab": self.provider},
            "models": {},
            "stages": [{"name": "reply", "prompt": "{question}"}],
        }
        self._cluster, self._items = cluster, items
        rows = "".join(f"{n},question {n:07}\n" for n in range(items))
        (self.folder / "items.csv").write_text(f"id,question\n{rows}", encoding="utf-8")

    def model(self, name: str, load: float = 0, speed: float = 0, **settings: object) -> float:
        """Add a model, and return the seconds that it takes on one GPU. Speed 0 is at once."""
        args = [f"--load={load}", f"--speed={speed}"]
        self.study["models"][name] = {"provider": "lab", "id": name, "args": args, **settings}
        return load + (speed and self._items / speed)

    def start(self, *flags: str, env: Mapping[str, str] | None = None) -> "subprocess.Popen[Any]":
        draft = self.path.with_suffix(".draft")  # Another shard may be reading the study.
        draft.write_text(tomli_w.dumps(self.study), encoding="utf-8")
        draft.replace(self.path)
        command = [sys.executable, "-m", "hustings.cli", "run", self.path, *flags]
        with (self.folder / "output.txt").open("ab") as output:
            return self._cluster.start(command, env, cwd=self.folder, stdout=output, stderr=output)

    def finish(self, run: "subprocess.Popen[Any]", code: int = 0) -> None:
        try:
            if run.wait(_DEADLINE) != code:
                raise RuntimeError(f"the run exited {run.returncode}:\n{self.output[-3000:]}")
        finally:
            run.kill()

    def until(self, run: "subprocess.Popen[Any]", condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _DEADLINE
        while not condition():
            if run.poll() is not None or time.monotonic() > deadline:
                run.kill()
                raise RuntimeError(f"the run never got there:\n{self.output[-3000:]}")
            time.sleep(0.2)

    @property
    def output(self) -> str:
        return (self.folder / "output.txt").read_text("utf-8")

    def events(self, key: str) -> list[dict[str, Any]]:
        """The loads have `gpus`, and the calls `asked`."""
        path = self.folder / "events.jsonl"
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [event for event in map(orjson.loads, lines) if key in event]

    def right_rows(self) -> int:
        """How many rows hold their own model's reply to their own question."""
        return sum(
            row["reply"] == standin.answer(row["model"], f"question {int(row['item_id']):07}")
            for row in load(self.path).rows()
        )
