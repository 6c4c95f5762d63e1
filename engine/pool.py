"""What the models of one provider share: its slots, its limits and its account."""

import asyncio

from .limits.gate import Gate
from .limits.limiter import Limiter
from .questions import Model
from .slots import Slots
from .switch import Switch

UNLIMITED = 1 << 30
_SLACK = 1.25  # conversations for each slot: some are always between two calls


class Pool:
    def __init__(self, model: Model, shards: int) -> None:
        settings, traits = model.provider_settings, model.traits
        # Every shard has its own local server, but they all meet at a hosted one.
        self._parts = 1 if traits.one_at_a_time or traits.replicated else shards
        self._model = model
        self.server_slots = self.part_of(settings.concurrency or traits.concurrency)
        # Replicas come and go, and each keeps to its own slots.
        self.concurrency = UNLIMITED if traits.replicated else self.server_slots
        self.slots = Slots(self.concurrency)
        self.gate = self._gate(settings.rpm, settings.tpm, "provider")
        self.switches: list[Switch] = []
        self.sweeps: list[int] = []
        """For each sweep that is drawing conversations for it, the slots that its model may use."""

    def part_of(self, concurrency: int) -> int:
        return max(concurrency // self._parts, 1)

    def gate_for(self, model: Model) -> Gate | None:
        return self._gate(model.settings.rpm, model.settings.tpm, "model")

    def _gate(self, rpm: float | None, tpm: float | None, scope: str) -> Gate | None:
        traits = self._model.traits
        learns = traits.limits_per == scope and not traits.free
        if not (rpm or tpm or learns):
            return None
        return Gate(Limiter(rpm, tpm, learns, 1 / self._parts, asyncio.get_running_loop().time()))

    def window(self, cap: int) -> int:
        """How many conversations a sweep may have open, for a model with `cap` slots.

        Half as much again as an even share: a sweep can use what another leaves idle, a slow one
        cannot take every slot, and memory does not grow with the number of sweeps.
        """
        sharing = 1 if self._model.traits.one_at_a_time else max(len(self.sweeps), 1)
        return int(_SLACK * min(self.concurrency, 1.5 * self.concurrency / sharing, cap)) + 3

    def queue_limit(self, cap: int) -> int:
        """How many conversations of other models may queue for a model with `cap` slots.

        They get the slots that no sweep can use, or else a very few, so that a slow judge
        cannot crowd out its own provider's respondents.
        """
        spare = self.concurrency - sum(self.sweeps)
        return self.window(cap) if spare >= cap else max(spare, self.concurrency // 32)
