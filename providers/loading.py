"""Finding a model's weights, and loading them on hardware that holds one model at a time."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager
from operator import attrgetter
from pathlib import Path
from typing import Generic, TypeVar

from .calls import SetupError
from .settings import LocalModelKeys, ModelSettings

T = TypeVar("T")

weights = attrgetter("id", "revision", "precision", *LocalModelKeys.model_fields)
"""Models of a study that differ only in sampling or in their system prompt are loaded as one."""


def source(model: ModelSettings, folder: Path) -> str:
    """The id as a loader needs it. A path is taken from the study's `folder`."""
    path = folder / Path(model.id).expanduser()
    if path.exists():
        return str(path.resolve())
    if model.id.startswith((".", "~")) or Path(model.id).is_absolute():
        raise SetupError(
            f"there is no model at {path}; give a folder that holds config.json and the weights,"
            ' or a hub id such as "HuggingFaceTB/SmolLM2-135M-Instruct"'
        )
    return model.id


class ModelLoader(Generic[T]):
    """Any number may hold the loaded model; another is loaded only when nobody does.

    `load` first unloads whatever came before, even a load that was cancelled half way.
    """

    def __init__(self, load: Callable[[ModelSettings], Awaitable[T]]) -> None:
        self._load = load
        self._weights: object = None
        self._loading: asyncio.Task[T] | None = None
        self._holders = 0
        self._free = asyncio.Event()

    @asynccontextmanager
    async def hold(self, model: ModelSettings) -> AsyncGenerator[T]:
        wanted = weights(model)
        while self._holders and wanted != self._weights:
            await self._free.wait()
        if self._loading is None or wanted != self._weights:
            self._weights = wanted
            self._loading = asyncio.create_task(self._switch(self._loading, model))
        loading = self._loading
        self._holders += 1
        self._free.clear()
        try:
            yield loading.result() if loading.done() else await asyncio.shield(loading)
        finally:
            self._holders -= 1
            if not self._holders:
                self._free.set()
                if loading.done() and (loading.cancelled() or loading.exception()):
                    self._loading = None

    async def close(self) -> None:
        loading, self._loading = self._loading, None
        await _abandon(loading)

    async def _switch(self, previous: asyncio.Task[T] | None, model: ModelSettings) -> T:
        await _abandon(previous)
        del previous  # Its result is the last model, whose memory the next one needs.
        return await self._load(model)


async def _abandon(task: asyncio.Task[T] | None) -> None:
    if task:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
