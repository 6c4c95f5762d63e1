"""`--notify`: the user's command, run when a study ends, or when a model stops or is paused.

The shell gets the command exactly as the user typed it. Our text, which quotes servers and models,
reaches it only on standard input.
"""

import asyncio
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from ..engine.budget import OUT_OF_BUDGET
from ..engine.status import Progress
from ..studies import InputError
from ..studies.printable import plain
from .dashboard import Dashboard, sentence
from .options import quoted

TIMEOUT = 60.0
"""Seconds that the command may take."""
LONG_PAUSE = 60.0
"""Seconds of an outage or a closed rate limit, after which the model counts as paused."""
_AGAIN_AFTER = 3600.0  # A provider that comes and goes must not send a message each time.


class Notifier:
    def __init__(self, command: str, study: Path) -> None:
        _check(command)
        self._command, self._study = command, study
        self._thread = ThreadPoolExecutor(1, "notify")
        self._held_since: dict[str, float] = {}
        self._told: dict[tuple[str, str], float] = {}
        self._alerts: dict[str, int] = {}

    def tell(self, event: str, text: str) -> None:
        """Run the command, after those before it, without waiting."""
        # The line that says how to resume repeats the command, which may hold a webhook's token.
        text = text.replace(quoted("--notify", self._command), "--notify COMMAND")
        self._thread.submit(self._send, plain(f"hustings, {self._study}: {event}\n\n{text}\n"))

    def close(self) -> None:
        self._thread.shutdown()

    async def watch(self, progress: Callable[[], Sequence[Progress]]) -> None:
        """Tell of models that stop or pause while the run goes on, until cancelled."""
        dashboard = Dashboard(progress)
        while True:
            await asyncio.sleep(1)
            now = time.monotonic()
            lines = dashboard.lines(now)
            if events := self.events(progress(), now):
                self.tell("; ".join(events), "\n".join(map(sentence, lines)))

    def events(self, rows: Sequence[Progress], now: float) -> list[str]:
        """What is new in `rows`."""
        found: list[tuple[str, str]] = []
        for row in rows:
            name, stopped = row.model, row.account.stopped
            if row.state.startswith(("outage", "retry in")):
                self._held_since.setdefault(name, now)
            else:
                self._held_since.pop(name, None)
            # A pause for identical replies can be over between two looks.
            alerts = sum(alert.kind == "identical" for alert in row.account.alerts)
            if alerts > self._alerts.get(name, 0):
                found.append((name, "sends identical replies"))
            self._alerts[name] = alerts
            if stopped:
                found.append((name, "is out of budget" if stopped == OUT_OF_BUDGET else "stopped"))
            elif now - self._held_since.get(name, now) >= LONG_PAUSE:
                found.append((name, "is paused"))
        news = [event for event in found if now >= self._told.get(event, now)]
        for name, what in news:
            passes = what not in ("stopped", "is out of budget")
            self._told[name, what] = now + (_AGAIN_AFTER if passes else float("inf"))
        return [" ".join(event) for event in news]

    def _send(self, message: str) -> None:
        try:
            # Files, since a command need not read its input, and may leave a child behind.
            with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
                given.write(message.encode())
                given.seek(0)
                child = subprocess.Popen(
                    self._command,
                    shell=True,
                    stdin=given,
                    stdout=said,
                    stderr=said,
                    start_new_session=True,  # Ctrl-C is meant for the run.
                )
                code = _wait(child)
                said.seek(0)
                words = " ".join(said.read(300).decode(errors="replace").split())
        except OSError as error:
            problem = f"could not be started: {error}"
        else:
            if code == 0:
                return
            ended = f"was ended after {TIMEOUT:.0f} s" if code is None else f"exited with {code}"
            problem = f"{ended}. {words}"
        print(plain(f"Warning: the command of --notify {problem}".strip()), file=sys.stderr)


def _wait(child: "subprocess.Popen[bytes]") -> int | None:
    try:
        return child.wait(TIMEOUT)
    except subprocess.TimeoutExpired:
        if sys.platform == "win32":
            child.kill()
        else:
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        return None


def _check(command: str) -> None:
    """Find a mistyped command before the night, and not after it."""
    if not command.strip():
        raise InputError("--notify needs a command, such as 'mail -s hustings me@example.org'.")
    if sys.platform == "win32":
        return
    parsed = subprocess.run(["/bin/sh", "-n", "-c", command], capture_output=True, text=True)
    if parsed.returncode:
        raise InputError(f"--notify: the shell cannot read the command. {parsed.stderr.strip()}")
    if re.fullmatch(r"[\w./-]+", first := command.split()[0]):
        lookup = ["/bin/sh", "-c", 'command -v -- "$1"', "sh", first]
        if subprocess.run(lookup, capture_output=True).returncode:
            raise InputError(f"--notify: there is no command {first!r}. Give its whole path.")
