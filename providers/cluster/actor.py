"""What runs on a node: the ordinary provider, holding one model.

Calls come and results go in bundles, since a Ray call costs more than all else that we do for one.
No result waits for another: `take` returns whatever is ready.
"""

import asyncio
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from ..calls import Call, Failure, Fault, Reply, SetupError
from ..provider import Provider
from ..secrets import Secrets
from ..settings import ModelSettings, ProviderSettings

Result = Reply | dict[str, Any]
"""A reply, or the fields of a failure. As an exception, Ray would write it to its logs."""
Results = asyncio.Queue[tuple[int, Result]]


class Order(NamedTuple):
    """What to serve. It may hold a key, so it travels in a call and is no part of the actor's
    definition, which Ray's head keeps."""

    make: Callable[..., Provider]
    name: str
    settings: ProviderSettings
    model: ModelSettings
    env: Mapping[str, str]
    """An empty value takes a variable away that the node has."""
    folder: Path


class ModelServer:
    def __init__(self) -> None:
        self._provider: Provider | None = None
        self._secrets = Secrets()
        self._results = Results()
        self._tasks: set[asyncio.Task[None]] = set()

    async def node(self) -> str:
        return import_module("ray").get_runtime_context().get_node_id()

    async def load(self, order: Order) -> dict[str, Any] | None:
        """Returns the failure, if any. After a broken connection it is called again."""
        self._results = Results()
        for task in self._tasks:
            task.cancel()
        try:
            self._provider = self._provider or self._connect(order)
            async with self._provider.serving(order.model):
                return None
        except SetupError as error:
            return self._fields(Failure(Fault.MODEL, "the node cannot run it", str(error)))
        except Failure as failure:
            return self._fields(failure)

    async def put(self, calls: Sequence[tuple[int, Call]]) -> None:
        for number, call in calls:
            task = asyncio.create_task(self._answer(number, call, self._results))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def take(self) -> list[tuple[int, Result]]:
        results = self._results
        return [await results.get(), *(results.get_nowait() for _ in range(results.qsize()))]

    async def close(self) -> None:
        if self._provider:
            await self._provider.close()

    def _connect(self, order: Order) -> Provider:
        for name, value in order.env.items():
            if value:
                os.environ[name] = value
            else:
                os.environ.pop(name, None)
        for env in (os.environ, order.settings.env):
            self._secrets.add(env.get("HF_TOKEN", ""))
        # A node need not share the study's folder, and then keeps the server's log to itself.
        folder = order.folder if order.folder.is_dir() else Path(tempfile.mkdtemp("", "hustings-"))
        return order.make(order.name, order.settings, [order.model], os.environ, folder)

    async def _answer(self, number: int, call: Call, results: Results) -> None:
        result: Result
        try:
            assert self._provider
            result = await self._provider.send(call)
        except Failure as failure:
            result = self._fields(failure)
        except Exception as error:  # Unsaid, it would leave the run waiting for ever.
            problem = f"{type(error).__name__}: {error}"
            result = self._fields(Failure(Fault.ITEM, "the replica failed", problem))
        results.put_nowait((number, result))

    def _fields(self, failure: Failure) -> dict[str, Any]:
        return vars(failure) | {"message": self._secrets.hide(failure.message)}
