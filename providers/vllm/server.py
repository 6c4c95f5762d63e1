"""One vLLM server that hustings owns: started, watched, started again, and never left behind."""

import asyncio
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp

from ..calls import Failure, Fault
from . import supervisor
from .launch import HOST, Launch

RESTARTS_PER_HOUR = 3
_POLL_SECONDS = 0.1
_HEALTH_SECONDS = 60
_LOG_BYTES = 256 * 1024


class Server:
    def __init__(self, launch: Launch, log: Path, startup_timeout: float) -> None:
        self._launch = launch
        self._log = log
        self._log_start = 0
        self._startup_timeout = startup_timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._starting: asyncio.Task[str] | None = None
        self._checked: tuple[str, asyncio.Task[bool]] | None = None
        self._lost: set[str] = set()
        self._deaths: deque[float] = deque(maxlen=RESTARTS_PER_HOUR + 1)

    @property
    def _running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    async def address(self) -> str:
        """Where the healthy server listens, once it does. Raises `Failure` if it never will."""
        starting = self._starting
        if starting is None or (
            starting.done()
            and not starting.exception()
            and (not self._running or starting.result() in self._lost)
        ):
            starting = self._starting = asyncio.create_task(self._start(died=bool(starting)))
        return starting.result() if starting.done() else await asyncio.shield(starting)

    async def survived(self, address: str) -> bool:
        """After a call to `address` failed, whether the server there is still sound.

        One that is not is replaced at the next `address()`, even if its process lingers.
        """
        if self._checked is None or self._checked[0] != address or self._checked[1].done():
            self._checked = address, asyncio.create_task(self._check(address))
        return await asyncio.shield(self._checked[1])

    async def _check(self, address: str) -> bool:
        if await _healthy(address, _HEALTH_SECONDS):
            return True
        self._lost.add(address)
        return False

    async def stop(self) -> None:
        if self._starting:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)
            self._starting = None
        await self._end()

    async def _start(self, *, died: bool) -> str:
        if died:
            await self._end()
            self._deaths.append(now := time.monotonic())
            if len(self._deaths) > RESTARTS_PER_HOUR and now - self._deaths[0] < 3600:
                raise self._failure("vLLM keeps dying", f"{len(self._deaths)} times in an hour")
        with _free_port() as port:
            return await self._start_on(port)

    async def _start_on(self, port: int) -> str:
        try:
            self._spawn(self._launch.on(port))
        except OSError as error:
            raise Failure(Fault.MODEL, "vLLM did not start", str(error)) from None
        address = f"http://{HOST}:{port}"
        self._lost.discard(address)
        try:
            async with asyncio.timeout(self._startup_timeout):
                while self._running:
                    if await _healthy(address, 5):
                        return address
                    await asyncio.sleep(_POLL_SECONDS)
            problem = "it exited"
        except TimeoutError:
            problem = f"it was not ready within startup_timeout = {self._startup_timeout:g} seconds"
        await self._end()
        raise self._failure("vLLM did not start", problem)

    def _spawn(self, command: list[str]) -> None:
        with self._log.open("ab") as log:
            shown = supervisor.hidden(shlex.join(command), self._launch.env)
            log.write(f"hustings: {time.strftime('%Y-%m-%d %H:%M:%S')} {shown}\n".encode())
            log.flush()
            self._log_start = log.tell()
            # In a group of its own, the server misses Ctrl-C, and calls in flight can finish.
            self._process = subprocess.Popen(
                [sys.executable, "-P", supervisor.__file__, *command],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self._log.parent,
                env=self._launch.env,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )

    async def _end(self) -> None:
        if (process := self._process) is None:
            return
        if process.stdin:
            process.stdin.close()
        deadline = time.monotonic() + 3 * supervisor.GRACE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS / 2)
        if sys.platform != "win32":
            with suppress(OSError):  # The group is empty unless the supervisor itself was killed.
                os.killpg(process.pid, signal.SIGKILL)
        self._process = None

    def _failure(self, cause: str, problem: str) -> Failure:
        lines: list[str] = []
        with suppress(OSError), self._log.open("rb") as log:
            log.seek(max(self._log_start, log.seek(0, os.SEEK_END) - _LOG_BYTES))
            lines = [line for line in log.read().decode(errors="replace").splitlines() if line]
        # vLLM ends on a traceback that only says to look above, so add the first error it raised.
        first = [line for line in lines[:-12] if "Error: " in line and "WARNING" not in line][:1]
        shown = "\n".join(line[:300] for line in [*first, *["..."] * len(first), *lines[-12:]])
        return Failure(Fault.MODEL, cause, f"{problem}. The end of {self._log}:\n{shown}")


@contextmanager
def _free_port() -> Generator[int]:
    """A port that stays ours while vLLM starts, though other runs start servers on this node.

    Linux gives out no port that is bound, yet lets vLLM bind it too, since we do not listen on it.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        yield port


async def _healthy(address: str, seconds: float) -> bool:
    timeout = aiohttp.ClientTimeout(total=seconds)
    try:
        async with aiohttp.request("GET", f"{address}/health", timeout=timeout) as response:
            return response.ok
    except (aiohttp.ClientError, TimeoutError):
        return False
