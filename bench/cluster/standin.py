"""Stands in for `vllm serve MODEL --load=SECONDS --speed=CALLS`, with the standard library alone.

It answers one call after another at that speed, and appends all that it does to `events.jsonl`.
"""

import asyncio
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path


def answer(model: str, prompt: str) -> str:
    return f"{model} read {prompt[-16:]}"


def _option(name: str) -> float:
    given = (word.partition("=")[2] for word in sys.argv if word.startswith(f"--{name}="))
    return float(next(given, 0))


class StandIn:
    def __init__(self) -> None:
        self._model, self._speed = sys.argv[2], _option("speed")
        self._events = Path("events.jsonl").open("ab", buffering=0)  # noqa: SIM115
        self._free_at = 0.0

    def note(self, **event: object) -> None:
        line = json.dumps({"model": self._model, "pid": os.getpid(), "at": time.time(), **event})
        self._events.write(f"{line}\n".encode())

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                size = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
                body = await self._reply(await reader.readexactly(int(size))) if size else b"{}"
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        writer.close()

    async def _reply(self, request: bytes) -> bytes:
        prompt = json.loads(request)["messages"][-1]["content"]
        self.note(asked=prompt[-16:])
        if self._speed:
            self._free_at = max(self._free_at, time.monotonic()) + 1 / self._speed
            await asyncio.sleep(self._free_at - time.monotonic())
        choice = {"message": {"content": answer(self._model, prompt)}, "finish_reason": "stop"}
        return json.dumps({"choices": [choice]}).encode()


async def main() -> None:
    stand_in = StandIn()
    stand_in.note(gpus=os.environ.get("CUDA_VISIBLE_DEVICES", ""), variables=list(os.environ))
    await asyncio.sleep(_option("load"))
    if "--broken" in sys.argv:
        sys.exit("ValueError: these weights are damaged")
    server = await asyncio.start_server(stand_in.converse, "127.0.0.1", sys.argv[-1], backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
