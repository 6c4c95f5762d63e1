"""The imported rows of one wave, as they stand beside the store's, for the study's items."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

from ...analysis.makers import maker_of
from ...engine import keys
from ...engine.arms import Arm
from ...store.reader import CallGroup, Reader, Stored
from ...store.records import Count, Subset
from ..provenance import SIMULATED
from .index import Body, Group, Index

IMPORTED = "hustings_imported"
"""In a row that was imported, its `Receipt`."""
AS_GIVEN = -1
"""The lineage of an imported row of which nothing had to be asked."""
UNNAMED = "unnamed"


def label_of(wave: str, waves: Iterable[str]) -> str:
    """What exports and commands call a wave, among these. It is never empty."""
    return wave or (f"({UNNAMED})" if UNNAMED in waves else UNNAMED)


def waves_of(index: Index) -> dict[str, str]:
    """The name of the wave that each label in the files stands for."""
    unnamed = label_of("", [UNNAMED] if f"({UNNAMED})" in index.waves else [])
    return {label: "" if label == unnamed else label for label in index.waves}


def traits_of(index: Index, model: str) -> dict[str, str]:
    """Those that the files give, and else those that the model's id shows."""
    served = (one[0] for group in index.groups if group.model == model for one in group.served)
    id: str = next((name for name in served if name), model)
    known = maker_of(id) or ({} if id.startswith(SIMULATED) else maker_of(model))
    given = index.traits[model]
    # Where some models were given a region, those without one were left out on purpose.
    stated = {trait for own in index.traits.values() for trait in own} - {"maker"}
    return {trait: value for trait, value in known.items() if trait not in stated} | given


def _subset(ids: frozenset[str], inside: bool, group: Group | None) -> Subset:
    return Subset(
        ids, inside, keys.digest(keys.canonical([sorted(ids), inside, group and group.digest]))
    )


class ImportedWave:
    def __init__(self, index: Index, reader: Reader, wave: str) -> None:
        """Files that name no waves belong to the first that the store has."""
        self.index, self._reader = index, reader
        labels = {label for label, name in waves_of(index).items() if name == wave}
        self.labels = labels if index.waves or reader.waves[:1] not in ([], [wave]) else {""}
        self.groups = {
            keys.canonical([group.model, group.variant]): group
            for group in index.groups
            if group.wave in self.labels
        }
        """By `Arm.place`."""
        self._untranslated = cache(index.untranslated)
        self._counts: dict[int, list[Count]] = {}

    def arms(
        self,
        usual: Sequence[Arm],
        arm_of: Callable[[Group], Arm],
        begun: Callable[[Arm], bool] | None,
    ) -> list[Arm]:
        """The study's `usual` arms less what was imported, and then one for each other group.

        Of a wave that was imported and has closed, only the usual arms that have `begun` are kept.
        """
        arms = {arm.place: self._less_imported(arm, arm_of) for arm in usual}
        if begun and self.index.waves and self.groups:
            arms = {place: arm for place, arm in arms.items() if begun(arm)}
        for place, group in self.groups.items():
            if place not in arms:
                only = _subset(self.index.ids(group, is_open=True), True, group)
                arms[place] = replace(arm_of(group), only=only)
        return [*arms.values()]

    def _less_imported(self, arm: Arm, arm_of: Callable[[Group], Arm]) -> Arm:
        passed = self._untranslated(str(arm.variant.get("language", "")))
        if group := self.groups.get(arm.place):
            passed |= self.index.ids(group, is_open=False)
            arm = replace(arm_of(group), asks=arm.asks)
        return replace(arm, only=_subset(passed, False, group)) if group or passed else arm

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {item["id"]: at for at, item in enumerate(self._reader.items(), 1)}

    def strays(self) -> tuple[int, str, Body] | None:
        """How many rows are about none of the study's items, with the first one's item and body."""
        count, first = 0, (1 << 62, "")
        for group in self.groups.values():
            for item, *_, body in self.index.rows(group):
                if item not in self._positions:
                    count, first = count + 1, min(first, (body, item))
        return (count, first[1], self.index.body(first[0], False)) if count else None

    def counts(self, arm: Arm) -> list[Count]:
        """Of the rows that lack nothing."""
        if not (group := self.groups.get(arm.place)):
            return []
        if group.id not in self._counts:
            counts = Counter(
                (status, reason)
                for item, is_open, status, reason, _ in self.index.rows(group)
                if not is_open and item in self._positions
            )
            self._counts[group.id] = [Count(AS_GIVEN, *key, n) for key, n in counts.items()]
        return self._counts[group.id]

    def beside(
        self, arm: Arm, stored: Iterator[Stored], text: bool, item: str | None
    ) -> Iterator[Stored]:
        """The arm's `stored` conversations with what was imported of them, and its other rows."""
        if not (group := self.groups.get(arm.place)):
            return stored
        return heapq.merge(
            (self._completed(group, one) for one in stored),
            self._as_given(group, text, item),
            key=lambda one: self._positions[one.item["id"]],
        )

    def _completed(self, group: Group, stored: Stored) -> Stored:
        if not (body := self.index.find(group, stored.item["id"])):
            return stored
        return stored._replace(row=body.row | stored.row | {IMPORTED: body.receipt._asdict()})

    def _as_given(self, group: Group, text: bool, wanted: str | None) -> Iterator[Stored]:
        rows = (row for row in self.index.rows(group) if not row[1] and row[0] in self._positions)
        for at, status, id in sorted((self._positions[r[0]], r[2], r[4]) for r in rows):
            item = self._reader.item_at(at)
            if wanted is None or wanted.lower() in (
                item["id"].lower(),
                item.get("name", "").lower(),
            ):
                body = self.index.body(id, text)
                row = body.row | {IMPORTED: body.receipt._asdict()}
                yield Stored(item, AS_GIVEN, status, row, b"", None)

    def call_groups(self, arms: Sequence[Arm], version: str) -> Iterator[CallGroup]:
        """Where these arms' imported replies came from, as far as they are dated."""
        for group in filter(None, (self.groups.get(arm.place) for arm in arms)):
            for served, upstream, first, *rest in group.served:
                if first is not None:
                    simulated = (served or "").startswith(SIMULATED)
                    who = group.model, served or "", upstream, simulated
                    yield CallGroup(*who, None, version, first, *rest)
