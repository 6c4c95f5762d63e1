"""A run's progress on stderr: a live table on a terminal, and plain lines anywhere else."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.console import Console
from rich.live import Live
from rich.table import Table

from ..engine.status import Progress
from ..studies.printable import plain
from ..studies.provenance import SIMULATED
from .formats import duration, money, short

_RATE_OVER = 30  # seconds
_PLAIN_FIRST, _PLAIN_EVERY = 5, 60


class Line(NamedTuple):
    model: str
    total: int
    left: int
    rate: float
    """Replies a second."""
    tokens: int
    cost: float | None
    errors: int
    seconds_left: float | None
    state: str
    replicas: int | None = None


class Dashboard:
    def __init__(
        self, progress: Callable[[], Sequence[Progress]], news: Callable[[], list[str]] = list
    ) -> None:
        self._progress, self._news = progress, news
        self._past: deque[tuple[float, dict[str, tuple[int, int]]]] = deque(maxlen=_RATE_OVER + 1)

    def lines(self, now: float) -> list[Line]:
        """A line for each model, and last their sum. Call it about once a second."""
        rows = self._progress()
        if not rows:
            return []
        self._past.append((now, {row.model: (row.left, row.account.calls) for row in rows}))
        then, before = self._past[0]
        span = now - then or 1.0
        lines: list[Line] = []
        shared_left = shared_ending = 0.0  # Models on a cluster take turns on the same GPUs.
        for row in rows:
            account, earlier = row.account, row.earlier
            left, calls = before.get(row.model, (row.left, account.calls))
            ending = (left - row.left) / span
            going = row.left and not row.state.startswith("stopped")
            if row.respondent and row.replicas is not None:
                shared_left += row.left if going else 0
                shared_ending += ending
            lines.append(
                Line(
                    row.model,
                    row.total,
                    row.left,
                    (account.calls - calls) / span if going else 0.0,
                    sum(each.input_tokens + each.output_tokens for each in (account, earlier)),
                    None if account.cost is None else account.cost + (earlier.cost or 0.0),
                    row.errors,
                    row.left / ending if going and ending > 0 else None,
                    " ".join(plain(row.state).split()),
                    row.replicas,
                )
            )
        costs = [line.cost for line in lines if line.cost is not None]
        failed = sum(row.failed for row in rows)
        reported = (name for row in rows for name in row.account.reported)
        notes = ["simulated"] if any(name.startswith(SIMULATED) for name in reported) else []
        notes += [f"{failed:,} failed"] if failed else []
        notes += ["some unpriced"] if 0 < len(costs) < len(lines) else []
        replicas = [line.replicas for line in lines if line.replicas is not None]
        times = [line.seconds_left for line in lines]
        times += [shared_left / shared_ending] if shared_ending > 0 else []
        whole = Line(
            "all",
            sum(row.total for row in rows if row.respondent),
            sum(row.left for row in rows if row.respondent),
            sum(line.rate for line in lines),
            sum(line.tokens for line in lines),
            sum(costs) if costs else None,
            sum(line.errors for line in lines),
            max(filter(None, times), default=None),
            ", ".join(notes),
            sum(replicas) if replicas else None,
        )
        return [*lines, whole]

    def _tell(self, console: Console) -> None:
        for text in self._news():
            console.print(plain(text), style="yellow", soft_wrap=True)

    async def show(self, console: Console, behind: Callable[[], bool]) -> None:
        """Keep showing progress until cancelled. No frame is drawn while the console is behind."""
        if console.is_terminal and not console.is_dumb_terminal:
            with Live(console=console, auto_refresh=False, transient=True) as live:
                while True:
                    if (lines := self.lines(time.monotonic())) and not behind():
                        live.update(draw(lines, console.width, console.height), refresh=True)
                    self._tell(console)
                    await asyncio.sleep(1 if lines else 0.1)
        due = time.monotonic() + _PLAIN_FIRST
        while True:
            lines = self.lines(time.monotonic())
            if lines and time.monotonic() >= due and not behind():
                due = time.monotonic() + _PLAIN_EVERY
                busy = [line for line in lines[:-1] if line.left]
                for line in [*busy, lines[-1]] if len(lines) > 2 else busy:
                    console.print(time.strftime("%H:%M:%S"), sentence(line), soft_wrap=True)
            self._tell(console)
            await asyncio.sleep(1)


def sentence(line: Line) -> str:
    parts = [
        f"{plain(line.model)}: {line.total - line.left:,} of {line.total:,}",
        f"{short(line.rate)} calls/s",
        f"{short(line.tokens)} tokens",
        f"spent {money(line.cost)}",
        f"{line.errors:,} errors",
        f"{duration(line.seconds_left)} left" if line.seconds_left else "",
        f"replicas {line.replicas}" if line.replicas else "",
        line.state[:200],
    ]
    return ", ".join(filter(None, parts))


def draw(lines: Sequence[Line], width: int, height: int) -> Table:
    """The table, cut to fit. Where there are too many models, those at work are kept."""
    *models, whole = lines
    room = max(height - 3, 2)
    hidden = 0
    if len(models) > room:
        models = sorted(models, key=lambda line: (not line.left, line.replicas == 0))
        models, hidden = models[: room - 1], len(models) - room + 1
    name = min(max(5, *(len(line.model) for line in models)), max(width - 68, 8))
    bar = 6 if width < 100 else 20
    widths = {"done": bar + 5, "req/s": 5, "tokens": 6, "spent": 7, "errs": 4, "left": 6}
    if whole.replicas is not None:
        widths["replicas"] = 8
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False, header_style="bold")
    table.add_column("model", width=name, no_wrap=True, overflow="ellipsis")
    for title, size in widths.items():
        table.add_column(title, width=size, justify="right", no_wrap=True)
    rest = max(width - name - sum(widths.values()) - len(widths) - 2, 1)
    table.add_column("waiting for", width=rest, no_wrap=True, overflow="ellipsis")
    for line in [*models, whole]:
        if line is whole and hidden:
            table.add_row(f"+{hidden} more")
        done = 1 - line.left / line.total if line.total else 1.0
        trouble = line.state.startswith(("stopped", "outage", "paused"))
        table.add_row(
            plain(line.model),
            f"{'━' * int(done * bar):·<{bar}} {int(done * 100):>3}%",
            short(line.rate),
            short(line.tokens),
            money(line.cost),
            short(line.errors),
            duration(line.seconds_left) if line.seconds_left else "",
            *([str(line.replicas or "")] if "replicas" in widths else []),
            line.state,
            style="bold" if line is whole else "red" if trouble else "" if line.left else "green",
        )
    return table
