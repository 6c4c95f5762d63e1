"""A two-stage study on disk, and the commands that are run on it, each in a process of its own."""

import asyncio
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import psutil
import tomli_w

from ..simulator import Simulator

Figures = dict[str, float]
_DEADLINE = 3 * 3600


@dataclass(frozen=True)
class Usage:
    code: int
    launched: float
    """Unix time."""
    seconds: float
    cpu: float
    peak_mb: float


class Rig:
    def __init__(self, scratch: Path, persons: int, languages: Sequence[str] = ("en",)) -> None:
        self.folder = Path(mkdtemp(dir=scratch))
        self.store = self.folder / "study.db"
        self._study: dict[str, Any] = {
            "protocol": "assessment",
            "items": "persons.csv",
            "languages": list(languages),
            "providers": {},
            "models": {},
        }
        with (self.folder / "persons.csv").open("w", encoding="utf-8") as file:
            file.write("name\n")
            file.writelines(f"Person {number}\n" for number in range(persons))

    def provider(self, name: str, simulator: Simulator, **settings: object) -> None:
        given = {"kind": "openai", "base_url": simulator.url, "concurrency": 256}
        self._study["providers"][name] = given | settings

    def model(self, name: str, provider: str, **settings: object) -> None:
        given = {"provider": provider, "id": name, "max_tokens": 1024}
        self._study["models"][name] = given | settings

    def stages(self, *stages: dict[str, str]) -> None:
        """Make it a study of the `prompts` protocol."""
        self._study.update(protocol="prompts", stages=list(stages))

    def single(self, simulator: Simulator, **settings: object) -> "Rig":
        self.provider("lab", simulator, **settings)
        self.model("alpha", "lab")
        return self

    async def command(
        self, name: str, *flags: str, kill_when: Callable[[], object] = lambda: False
    ) -> Usage:
        """Run a command to its end, or `kill -9` it once `kill_when` holds."""
        (self.folder / "study.toml").write_text(tomli_w.dumps(self._study), encoding="utf-8")
        words = [sys.executable, "-m", "hustings.cli", name, "study.toml", *flags]
        return await launch(words, self.folder, kill_when)

    async def finish(self, name: str, *flags: str) -> Usage:
        usage = await self.command(name, *flags)
        if usage.code:
            said = (self.folder / "output.txt").read_text("utf-8")[-2000:]
            raise RuntimeError(f"hustings {name} exited {usage.code}:\n{said}")
        return usage


async def launch(
    words: Sequence[str], folder: Path, kill_when: Callable[[], object] = lambda: False
) -> Usage:
    """Run a program in `folder`, and add what it prints to `output.txt` there."""
    launched, cpu, peak = time.time(), 0.0, 0
    with (folder / "output.txt").open("ab") as output:
        child = await asyncio.create_subprocess_exec(
            *words, cwd=folder, stdout=output, stderr=output, env=_environment()
        )
    ended = asyncio.create_task(child.wait())
    try:
        while not (ended.done() or kill_when() or time.time() > launched + _DEADLINE):
            with suppress(psutil.Error):
                process = psutil.Process(child.pid)
                peak = max(peak, process.memory_info().rss)
                cpu = sum(process.cpu_times()[:2])
            await asyncio.wait([ended], timeout=0.05)
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    return Usage(await ended, launched, time.time() - launched, cpu, peak / 1e6)


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
