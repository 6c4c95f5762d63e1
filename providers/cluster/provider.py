"""What the engine sees: a provider that holds many models at once, each on its own replicas."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .. import hub
from ..calls import Call, Reply, SetupError, Streamed
from ..hosted.checks import kind_name
from ..loading import weights
from ..provider import Demand, Placement, Provider
from ..secrets import is_secret
from ..settings import ModelSettings, ProviderSettings
from ..vllm import launch
from .actor import Order
from .cluster import Cluster, shared
from .fleet import Fleet


def gpus(settings: ProviderSettings, model: ModelSettings) -> int:
    """How many one replica takes."""
    if kind_name(settings) == "vllm":
        return launch.gpus(settings, model)
    return 0 if settings.device == "cpu" else 1


class ClusterProvider(Provider):
    def __init__(
        self,
        make: Callable[..., Provider],
        name: str,
        settings: ProviderSettings,
        models: Sequence[ModelSettings],
        env: Mapping[str, str],
        folder: Path,
    ) -> None:
        """`make` is the class of the provider that each replica runs."""
        _check(settings, models)
        self._plain = make(name, settings, models, env, folder)
        """Checks the settings and says what is sent. It never loads a model here."""
        self._make, self._name, self._settings = make, name, settings
        self._models, self._env, self._folder = models, env, folder.resolve()
        self._cluster: Cluster | None = None
        self._fleets: dict[str, Fleet] = {}

    async def open(self) -> None:
        cluster = self._cluster = shared()
        for model in self._models:
            if (key := repr(weights(model))) not in self._fleets:
                parts = (self._keyed, cluster.nodes, cluster.changed.set)
                self._fleets[key] = Fleet(self._order(model), gpus(self._settings, model), *parts)
        await cluster.add(list(self._fleets.values()), self._env)
        for fleet in self._fleets.values():
            if problem := fleet.misfit():
                less = "lower its parallel sizes" if fleet.gpus > 1 else 'use device = "cpu"'
                possible = fleet.gpus > (kind_name(self._settings) == "vllm")
                raise SetupError(f"{problem}; add such a node{f', or {less}' if possible else ''}.")

    def expect(self, model: ModelSettings, demand: Callable[[], Demand]) -> None:
        self._fleet(model).demands.append(demand)

    def placement(self, model: ModelSettings) -> Placement:
        return self._fleet(model).placement()

    @asynccontextmanager
    async def serving(self, model: ModelSettings) -> AsyncGenerator[None]:
        async with self._fleet(model).serving():
            yield

    def settings_sent(self, call: Call) -> dict[str, Any]:
        return self._plain.settings_sent(call)

    async def send(self, call: Call) -> Reply:
        return await self._fleet(call.model).send(call)

    async def stream(self, call: Call) -> Streamed:
        """Pieces that come on another machine cannot be timed on this one's clock."""
        return Streamed(await self.send(call), [])

    async def close(self) -> None:
        cluster, self._cluster = self._cluster, None
        if cluster:
            await cluster.remove(list(self._fleets.values()))
        await self._plain.close()

    def _fleet(self, model: ModelSettings) -> Fleet:
        return self._fleets[repr(weights(model))]

    def _order(self, model: ModelSettings) -> Order:
        settings = self._settings.model_copy(update={"api_key_env": None})
        env = {
            name: value
            for name, value in self._env.items()
            if name.startswith(("HF_", "VLLM_")) and not is_secret(name)
        }
        return Order(self._make, self._name, settings, model, env, self._folder)

    async def _keyed(self, order: Order) -> Order:
        """The hub's token goes only where it is needed, even if a node has inherited it."""
        if not (token := self._env.get("HF_TOKEN")):
            return order
        env = {**self._env, **self._settings.env}
        needed = await asyncio.to_thread(hub.needs_token, order.model, self._folder, env)
        return order._replace(env={**order.env, "HF_TOKEN": token if needed else ""})


def _check(settings: ProviderSettings, models: Sequence[ModelSettings]) -> None:
    if not find_spec("ray"):
        raise SetupError('cluster = "ray" needs the extra `ray`: pip install "hustings[ray]"')
    if settings.base_url:
        raise SetupError(
            "cluster: this is for servers that hustings starts, and base_url names one that is "
            "already running. Remove one of the two."
        )
    if "CUDA_VISIBLE_DEVICES" in settings.env or ":" in (settings.device or ""):
        key = "device" if settings.device else "env"
        raise SetupError(f"{key}: on a cluster, Ray chooses each model's GPUs. Name none here.")
    for model in models:
        if launch.spans_nodes(settings, model):
            raise SetupError(
                f"cluster: a replica of {model.id} has to fit on one node. For a model over "
                "several, start its server yourself and set base_url."
            )
