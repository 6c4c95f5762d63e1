"""A night in one process and in simulated time: a vendor that keeps its own books, and kills.

The commands, the engine and SQLite are the real ones. Only the provider and the clock are not.
"""

import asyncio
import io
import random
import selectors
import signal
import sqlite3
import tempfile
import time
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import pytest

from hustings.cli import main
from hustings.providers.calls import Failure, Fault, Reply
from hustings.providers.provider import BatchApi, Provider

LONGEST_COMMAND = 1500  # simulated seconds


@dataclass
class Bill:
    question: tuple[str, str, str]
    """The wave, the model's id and the prompt."""
    text: str | None
    """None if the reply was of no use."""
    cost: float
    batch: str | None


class Vendor(Provider, BatchApi):
    """A token costs a dollar, or half as much in a batch. No two replies are alike."""

    max_requests, max_bytes = 3, 1 << 20

    def __init__(self, night):
        self.night, self.batches, self.random = night, self, random.Random(0)
        self.bills, self.submitted, self.gone = [], {}, set()
        self.flaky = 0.0
        """The share of calls that fail. Half of those are billed."""
        self.reasoning = lambda model: 0
        self.text = lambda call: ""

    def _answer(self, call, batch=None):
        chance = self.random.random()
        if chance < self.flaky / 2:
            return Failure(Fault.RETRY, "batch expired" if batch else "HTTP 500")
        prompt = call.messages[-1]["content"]
        used = {"input_tokens": 42, "output_tokens": 8 + self.reasoning(call.model.id)}
        text = None if chance < self.flaky else f"Reply {len(self.bills)}.{self.text(call)}"
        cost = sum(used.values()) / (2 if batch else 1)
        self.bills.append(Bill((self.night.wave, call.model.id, prompt), text, cost, batch))
        return (
            Reply(text, detail="stop", **used) if text else Failure(Fault.ITEM, "unusable", **used)
        )

    async def _travel(self):
        self.night.step()
        await asyncio.sleep(self.random.random() / 10)
        self.night.step()

    async def send(self, call):
        self.night.step()
        result = self._answer(call)
        await self._travel()
        if isinstance(result, Failure):
            raise result
        return result

    async def submit(self, token, calls):
        await self._travel()
        results = {name: self._answer(call, token) for name, call in calls.items()}
        self.submitted[token] = (time.time() + 2 * self.random.random(), results)
        await self._travel()
        return token

    async def find(self, token, count, since):
        await self._travel()
        return [token] if token in self.submitted else []

    async def ended(self, batch):
        await self._travel()
        if batch in self.gone:
            raise Failure(Fault.MODEL, "HTTP 404", "No such batch.")
        return time.time() > self.submitted[batch][0]

    async def results(self, batch, calls):
        for name, result in self.submitted[batch][1].items():
            await self._travel()
            if name in calls:
                yield name, result

    async def stream(self, call):
        raise NotImplementedError

    async def close(self):
        pass


class Loop(asyncio.SelectorEventLoop):
    """Jumps to its next timer, and does the store's jobs itself, so a night can be repeated."""

    def __init__(self, night):
        class Selector(selectors.SelectSelector):
            def select(_, timeout=None):
                self.now += LONGEST_COMMAND if timeout is None else timeout + 1e-6
                night.clock += timeout or 0
                if self.now >= LONGEST_COMMAND and not night.hung:
                    night.hung = True
                    raise TimeoutError("the command hangs")
                return []

        self.night, self.now = night, 0.0
        super().__init__(Selector())

    def time(self):
        return self.now

    def run_in_executor(self, executor, job, *args):
        future = self.create_future()
        try:
            self.night.step(sqlite3.OperationalError("killed"))
            result = job(*args)
        except Exception as error:
            future.set_exception(error)
        else:
            self.call_later(1e-3, lambda: future.done() or future.set_result(result))
        return future


class Connection:
    """Stands in for aiosqlite's, whose thread would not keep to the simulated time."""

    def __init__(self, path, **options):
        self.db = sqlite3.connect(path, **options)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.db.close()

    async def execute_fetchall(self, *statement):
        return await asyncio.to_thread(lambda: self.db.execute(*statement).fetchall())

    async def commit(self):
        await asyncio.to_thread(self.db.commit)

    async def rollback(self):
        self.db.rollback()


class Night(ExitStack):
    """A study's folder and its vendor. Close it to get the real clock and providers back."""

    def __init__(self):
        super().__init__()
        memory = "/dev/shm" if Path("/dev/shm").is_dir() else None  # Commits cost nothing there.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=memory)))
        self.path = self.folder / "study.toml"
        self.vendor, self.wave, self.clock = Vendor(self), "", 1.8e9
        self.hung, self._left_by_kill, self._steps, self._how = False, None, -1, ""
        self.enter_context(patch("hustings.providers.connect", lambda *_: self.vendor))
        self.enter_context(patch("asyncio.events.new_event_loop", lambda: Loop(self)))
        self.enter_context(patch("aiosqlite.connect", Connection))
        self.enter_context(patch("time.time", self._time))

    def _time(self):
        self.clock += 1e-5
        return self.clock

    def _files(self):
        return [*self.folder.glob("*.db"), *self.folder.glob("*.db-*")]

    def step(self, error=None):
        """A moment at which the command may be killed. After that, nothing that it does counts."""
        self._steps -= 1
        if self._steps == 0 and self._how == "Ctrl-C":
            if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
                signal.raise_signal(signal.SIGINT)
        elif self._steps == 0:
            self._left_by_kill = {path: path.read_bytes() for path in self._files()}
        if self._left_by_kill is not None:
            raise error or Failure(Fault.ACCOUNT, "killed")

    def kill(self):
        self._steps = 1
        self.step()

    def command(self, name, *flags, ended_by=("", -1)):
        """Its exit code, which is None if it was killed, and what it printed."""
        flags = [*map(str, flags)]
        self.wave = flags[flags.index("--wave") + 1] if "--wave" in flags else ""
        self.wave = self.wave.removeprefix("unnamed")
        self._how, self._steps = ended_by
        with redirect_stdout(said := io.StringIO()), redirect_stderr(said):
            code = main([name, str(self.path), *flags])
        assert not self.hung, f"it hung:\n{said.getvalue()[-2000:]}"
        left, self._left_by_kill, self._steps = self._left_by_kill, None, -1
        if left is None:
            return code, said.getvalue()
        for path in self._files():
            path.unlink()
        for path, content in left.items():
            if not path.name.endswith("-shm"):
                path.write_bytes(content)
        return None, ""

    @property
    def spent(self):
        return sum(bill.cost for bill in self.vendor.bills)


@pytest.fixture
def new_night():
    return Night


@pytest.fixture
def night():
    with Night() as made:
        yield made
