"""How many replicas each model should have. No I/O and no clock.

GPUs go first to the models that are at work, then to judges, to the models that wait, to further
replicas, and last to idle models. Ray chooses the nodes: they are counted here only so that a
large model that fits nowhere yet does not keep the small ones waiting.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf


@dataclass(eq=False)
class Need:
    """One model, as it stands."""

    size: int
    """The GPUs of one replica."""
    nodes: Sequence[str | None] = ()
    """Where its replicas are, the one to keep longest first. None where Ray has yet to say."""
    working: bool = True
    judge: bool = False
    """Other models' conversations will come to it."""
    left: int = 0
    """Conversations."""
    work: float = 0.0
    """Seconds that one replica would need for them, or 0 where more replicas would not help."""
    load_seconds: float = 0.0
    most: float = inf
    """More replicas than this would have nothing to do."""


def allot(nodes: Mapping[str, int], needs: Sequence[Need]) -> dict[Need, int]:
    """The number of replicas for each model, on nodes with so many GPUs."""
    counts = _Allotment(nodes, needs).make(_standing(nodes, needs))
    working = [need for need in needs if need.working]
    if working and not any(counts[need] for need in working):
        counts = _Allotment(nodes, needs).make([])  # An idle judge is in everybody's way.
    # A replica that lost its node stays in Ray's queue, and starts again when there is room.
    return {need: max(counts[need], int(need.working and bool(need.nodes))) for need in needs}


def _standing(nodes: Mapping[str, int], needs: Sequence[Need]) -> list[Need]:
    """The judges that stay up. Others come last, so that they too are loaded only once."""
    largest = max((need.size for need in needs if need.working and not need.judge), default=0)
    room, standing = dict(nodes), list[Need]()
    if node := _fitting(room, largest):
        room[node] -= largest
    for need in needs:
        modest = not standing or 2 * sum(n.size for n in [*standing, need]) <= sum(nodes.values())
        if need.judge and modest and (node := _fitting(room, need.size)):
            room[node] -= need.size
            standing.append(need)
    return standing


def _fitting(room: Mapping[str, int], size: int) -> str | None:
    """The fullest node that still has so many GPUs."""
    return min((node for node in room if room[node] >= size), key=room.__getitem__, default=None)


class _Allotment:
    def __init__(self, nodes: Mapping[str, int], needs: Sequence[Need]) -> None:
        self._needs = needs
        self._counts = dict.fromkeys(needs, 0)
        self._room = dict(nodes)
        """GPUs that are not yet allotted."""
        self._unused, self._vacant = dict(nodes), dict(nodes)
        """Those of them that no model works on, and those that no replica is on."""
        for need in needs:
            for node in need.nodes:
                if node and node in nodes:
                    self._vacant[node] -= need.size
                    self._unused[node] -= need.size if need.working else 0

    def make(self, standing: Sequence[Need]) -> dict[Need, int]:
        working = [need for need in self._needs if need.working]
        placed = [need for need in working if any(need.nodes)]
        queue = sorted(working, key=lambda n: (not n.nodes, n.judge, -n.size, -n.left))
        for need in [*placed, *standing, *queue]:
            if not self._counts[need]:
                self._grant(need)
        for need in working:
            while 0 < self._counts[need] < len(need.nodes) and self._grant(need):
                pass
        self._add_replicas([need for need in working if self._counts[need]])
        for need in self._needs:
            if need.nodes and not self._counts[need]:
                self._grant(need)
        return self._counts

    def _add_replicas(self, needs: list[Need]) -> None:
        """One at a time, for the model that will end last, while that is worth a load."""
        while needs:
            need = max(needs, key=lambda n: n.work / self._counts[n])
            count = self._counts[need]
            saved = (need.work / count - need.load_seconds) / (count + 1)
            if saved <= need.load_seconds / 2 or count >= need.most or not self._grant(need):
                needs.remove(need)

    def _grant(self, need: Need) -> bool:
        """Allot the model its next replica, if there is room."""
        count, pools = self._counts[need], [self._vacant, self._unused, self._room]
        node = need.nodes[count] if count < len(need.nodes) else None
        if node in self._room:
            pools = pools[2:] if need.working else pools[1:]  # The others count it already.
        else:
            node = next(filter(None, (_fitting(pool, need.size) for pool in pools)), None)
        if not node or self._room[node] < need.size:
            return False
        for pool in pools:
            pool[node] -= need.size
        self._counts[need] += 1
        return True
