"""One install of hustings, with the studies that it has run on the simulator."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ..overnight.rig import Usage, launch
from ..simulator import Simulator
from .inputs import Size, scenario_of, write_sources, write_study
from .rows import OUT, Row

_EARLIER_WAVES = """
import sys
from hustings.studies import load
for wave in sys.argv[1:]:
    load("study.toml", wave=wave).run()
"""


class CommandError(Exception):
    """It has the end of what the command printed."""


class Install:
    """Each makes its own stores, since an earlier release cannot open a later one's."""

    def __init__(self, python: str, folder: Path) -> None:
        self._python, self._folder = python, folder

    async def measure(self, row: Row, size: Size) -> Usage:
        if not row.arguments:
            return await self._run(row.studies[0], size)
        for protocol in row.studies:
            if not (self._place(protocol, size) / "finished").exists():
                await self._run(protocol, size)
        folder = self._place([*row.studies, "sources"][0], size)
        if not folder.exists():
            write_sources(folder, size)
        for path in folder.glob(f"{OUT}*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return await self._finish(row.arguments, folder)

    async def _run(self, protocol: str, size: Size) -> Usage:
        """Of several waves, the last is the one that is measured."""
        folder = self._place(protocol, size)
        if folder.exists():
            shutil.rmtree(folder)
        async with Simulator() as simulator:
            write_study(folder, protocol, size, simulator.url)
            for name, value in scenario_of(folder, size):
                setattr(simulator.scenario, name, value)
            *earlier, last = (f"wave-{number + 1}" for number in range(size.waves))
            if earlier:
                await self._finish(["-c", _EARLIER_WAVES, *earlier], folder)
            flags = ["--wave", last] if earlier else []
            usage = await self._finish(["-m", "hustings.cli", "run", "study.toml", *flags], folder)
        (folder / "finished").touch()
        return usage

    def _place(self, name: str, size: Size) -> Path:
        return self._folder / f"{size.models}x{size.answers}x{size.waves}" / name

    async def _finish(self, arguments: Sequence[str], folder: Path) -> Usage:
        (output := folder / "output.txt").unlink(missing_ok=True)
        usage = await launch([self._python, *arguments], folder)
        if usage.code:
            raise CommandError(output.read_text("utf-8", errors="replace")[-2000:])
        return usage
