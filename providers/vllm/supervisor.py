"""Run a command for as long as standard input stays open, then end it and all it started.

This file is a program of its own. The run holds the other end of its input, and the system closes
that however the run ends, even by `kill -9`. So no server is left holding a GPU.
The command's output passes through here, so that no token reaches the log.
"""

import io
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

import psutil

GRACE_SECONDS = 5


def hidden(text: str, env: Mapping[str, str]) -> str:
    """Without the hub's token, whether `env` has it or it was given as a flag."""
    if len(token := env.get("HF_TOKEN", "").strip()) >= 8:
        text = text.replace(token, "[hidden]")
    return re.sub(r"\bhf_[A-Za-z0-9]{30,}", "[hidden]", text)


def _copy(server: subprocess.Popen[bytes]) -> None:
    """Its output to ours, byte for byte. A progress bar's carriage return ends a line too."""
    assert server.stdout
    for line in io.TextIOWrapper(server.stdout, "latin-1", newline=""):
        with suppress(OSError):  # A full disk must not block the server.
            os.write(1, hidden(line, os.environ).encode("latin-1"))


def main(command: list[str]) -> None:
    # Ray kills the children of an actor that ends, so the work is left to a grandchild.
    if sys.platform != "win32" and (grandchild := os.fork()):
        os.waitpid(grandchild, 0)
        return
    ending = threading.Event()

    def watch() -> None:
        while os.read(0, 1):
            pass
        ending.set()

    def interrupt(*_: object) -> None:
        # From another thread, since the one that was interrupted may hold the event's lock.
        threading.Thread(target=ending.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    threading.Thread(target=watch, daemon=True).start()

    try:
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        sys.exit(f"hustings: could not start the server: {error}")
    copying = threading.Thread(target=_copy, args=[server], daemon=True)
    copying.start()
    # Workers are noted while they can be traced: once their parent dies, they cannot.
    family: set[psutil.Process] = set()
    while True:
        ended = ending.wait(0.5)
        family = {process for process in family if process.is_running()}
        family.update(psutil.Process().children(recursive=True))
        if ended or server.poll() is not None:
            break

    if (status := server.poll()) is None:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(GRACE_SECONDS)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    # A GPU's memory is free only when its processes are gone.
    psutil.wait_procs(list(family), timeout=GRACE_SECONDS)
    copying.join(1)
    if status is not None:
        with suppress(OSError):
            os.write(1, f"hustings: the server exited with status {status}\n".encode())
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)  # Whatever was born and orphaned between two looks.


if __name__ == "__main__":
    main(sys.argv[1:])
