"""Having a provider hold a model ready, from the first call that needs it until it is let go."""

import asyncio
from contextlib import AsyncExitStack

from ..providers.calls import Failure
from .questions import Model, Postponed
from .recording import Recorder
from .switch import Switch


class Loader:
    def __init__(self, model: Model, recorder: Recorder, switch: Switch) -> None:
        self.loaded = False
        self._model, self._recorder, self._switch = model, recorder, switch
        self._serving = AsyncExitStack()
        self._lock = asyncio.Lock()

    @property
    def loading(self) -> bool:
        return self._lock.locked()

    async def load(self) -> None:
        """Raises `Postponed` if the model is stopped, as it is when it cannot be loaded."""
        with self._switch:
            async with self._lock:
                if self.loaded:
                    return
                try:
                    serving = self._model.provider.serving(self._model.settings)
                    await self._serving.enter_async_context(serving)
                except Failure as failure:
                    self._recorder.note(failure)
                    self._switch.give_up(failure)
                    raise Postponed(self._model.name) from None
                self.loaded = True

    async def unload(self) -> None:
        self.loaded = False
        await self._serving.aclose()
