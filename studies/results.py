"""What a store holds for one wave, under one version of the study. No other version is shown."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

from ..analysis.origin import Origin
from ..engine.arms import Arm, RowState, Shard, Wave
from ..engine.conversation import Item, Row
from ..store.reader import CallGroup, Reader, Stored
from ..store.records import Count, Share, own_calls, split_keys
from ..store.stops import Stop
from .imports.index import Index
from .imports.wave import AS_GIVEN, ImportedWave
from .imports.wave import label_of as label_of
from .provenance import provenance, with_unheeded
from .studyfile import StudyFile

CALLS = "\0calls"
"""Under this key a row for the export carries `Outcome.calls`, which give it its provenance."""

_FINISHED = (RowState.CURRENT, RowState.OLDER)


class Outcome(NamedTuple):
    item: Item
    status: str
    row: Row
    """For the status "failed", `error` and `message`, over the conversation's draft."""
    calls: bytes
    """The keys of the respondent's calls."""
    draft: bool
    """It is pending: it waits for a model, or a second model has changed since."""


class Results:
    def __init__(
        self,
        reader: Reader,
        protocol: Any,
        study: StudyFile,
        wave: Wave,
        other: Callable[[str, bool], "Results"],
        names: Mapping[str, str] | None = None,
    ) -> None:
        self.reader, self.wave, self._other = reader, wave, other
        self.protocol = protocol
        """The `Protocol` of the study as this wave has it, which may not be today's."""
        self.restored = names is not None
        """Whether that study comes from the wave's record."""
        index: Index | None = protocol.index
        self.imported = index and ImportedWave(index, reader, wave.name)
        elsewhere = (
            (group.model for group in self.imported.groups.values()) if self.imported else ()
        )
        self.names = {name: name for name in (*elsewhere, *study.models)} | dict(names or {})
        """For each of its models, the name that it has today."""
        self.fingerprint = wave.fingerprint
        self.item_count = reader.size(Share())
        self.item_columns = reader.columns
        self.models, self._study = study.models, study
        self._lineages: dict[object, list[int]] = {}
        self._origins: dict[tuple[Arm, ...], Origin] = {}

    @property
    def waves(self) -> list[str]:
        """The names of all the store's waves, oldest first. The unnamed one is the empty string."""
        return self.reader.waves

    @property
    def label(self) -> str:
        return label_of(self.wave.name, self.waves)

    @property
    def closed(self) -> bool:
        """Whether a later wave has begun."""
        return self.wave.name in self.waves[:-1]

    @cached_property
    def arms(self) -> list[Arm]:
        return self.protocol.arms(self)

    def in_wave(self, wave: str, *, exactly: bool = False) -> "Results":
        """A wave, with the protocol, arms and items that it last ran with.

        Unless `exactly`, the latest wave also has what the study has since added.
        """
        return self if wave == self.wave.name and not exactly else self._other(wave, exactly)

    def part(
        self, arms: list[Arm], places: Sequence[int] | None = None, *, stops: bool = False
    ) -> "Results":
        """As if the study had only these arms, and the items at `places` from 0.

        Without `stops`, what was left unasked is pending.
        """
        reader = self.reader.part([*map(self.fingerprint, arms)], places)
        part = Results(reader, self.protocol, self._study, self.wave, self._other)
        part.arms, part._stops = arms, self._stops if stops else {}
        return part

    @cached_property
    def _stops(self) -> dict[bytes, Stop]:
        """Where arms were stopped early. In an open wave, only by the study's present rule."""
        if not (stopping := self.protocol.stopping):
            return {}
        rule = stopping.rule(self.item_count)
        return {
            k: stop for k, stop in self.reader.stops.items() if self.closed or stop.rule == rule
        }

    def unasked(self, arm: Arm) -> int:
        """How many of the arm's conversations are left out, and not pending, since it stopped."""
        stop = self._stops.get(self.fingerprint(arm)) if self._stops else None
        return min(stop.unasked, self._whole(arm) - self.counts(arm).total()) if stop else 0

    def stored(self, arm: Arm) -> bool:
        """Whether the arm has any outcome, even a draft."""
        return bool(self.reader.counts(self.fingerprint(arm), Share()))

    def second_models(self, arm: Arm) -> set[str]:
        """Those that the study names for the arm, and those that its finished rows have asked."""
        counts = self.reader.counts(self.fingerprint(arm), Share())
        behind = {count.lineage for count in counts}.intersection(self.lineages(arm))
        return {*arm.asks, *(name for n in behind for name, _ in self.reader.lineages[n].models)}

    def lineages(self, arm: Arm, *states: RowState) -> list[int]:
        """The lineages of the arm's rows with these states, or else of its finished ones."""
        key = (arm.reading, arm.asks, states)
        if key not in self._lineages:
            self._lineages[key] = self.wave.lineages(
                arm, self.reader.lineages, *states or _FINISHED
            ) + ([AS_GIVEN] if self.imported and not states else [])
        return self._lineages[key]

    def items(self) -> Iterator[Item]:
        return self.reader.items()

    def outcomes(self, arm: Arm, *, text: bool = True, drafts: bool = False) -> Iterator[Outcome]:
        """Finished and failed ones, in item order. Without `text`, long replies are None."""
        finished = self.lineages(arm)
        for stored in self.conversations(arm, text, drafts):
            item, lineage, status, row, calls, asked = stored
            calls = b"".join(own_calls(calls, asked)) if asked else calls
            yield Outcome(item, status, row, calls, lineage not in finished)

    def transcripts(
        self, arm: Arm, item: str | None = None, *, drafts: bool = False
    ) -> Iterator[tuple[Stored, list[dict[str, Any]]]]:
        """Outcomes with their calls, each with the name of its `model` in the study."""
        for stored in self.conversations(arm, True, drafts, item):
            yield stored, self.calls(arm, stored)

    def calls(self, arm: Arm, stored: Stored) -> list[dict[str, Any]]:
        keys = split_keys(stored.calls)
        asked = zip(map(self.reader.call, keys), stored.asked or [None] * len(keys), strict=True)
        calls = [call | {"model": second or arm.model} for call, second in asked if call]
        if self.imported and (group := self.imported.groups.get(arm.place)):
            body = self.imported.index.find(group, stored.item["id"])
            calls[:0] = self.protocol.imported_calls(arm, stored.item, body) if body else ()
        return calls

    def conversations(
        self, arm: Arm, text: bool, drafts: bool, item: str | None = None
    ) -> Iterator[Stored]:
        """Stored and imported ones, in item order, or only that of one `item`."""
        lineages = self.reader.lineages if drafts else self.lineages(arm)
        stored = self.reader.outcomes(self.fingerprint(arm), lineages, text, item)
        return self.imported.beside(arm, stored, text, item) if self.imported else stored

    def rows(self, arm: Arm) -> tuple[list[int], list[Row]]:
        """For analysis: the places of the items with an outcome, from 0, and their short rows."""
        return self.reader.rows(self.fingerprint(arm), self.lineages(arm))

    def counts(self, arm: Arm) -> Counter[str]:
        """Finished and failed conversations by status."""
        counts = Counter[str]()
        for _, status, _, number in self.ended(arm):
            counts[status] += number
        return counts

    def ended(self, arm: Arm) -> list[Count]:
        """Finished and failed conversations by status and reason."""
        stored, finished = self.reader.counts(self.fingerprint(arm), Share()), self.lineages(arm)
        return [one for one in stored if one.lineage in finished] + self.as_given(arm)

    def as_given(self, arm: Arm) -> list[Count]:
        """Those that were imported whole."""
        return self.imported.counts(arm) if self.imported else []

    def size(self, arm: Arm) -> int:
        """How many conversations the arm has, finished or pending."""
        return self._whole(arm) - self.unasked(arm)

    def _whole(self, arm: Arm) -> int:
        if not arm.only:
            return self.item_count
        asked = self.reader.size(share) if (share := Shard().share(arm)) else 0
        return asked + sum(one.number for one in self.as_given(arm))

    def complete(self, arm: Arm) -> bool:
        """Whether nothing is pending. A failed conversation is not."""
        return self.counts(arm).total() == self.size(arm)

    def carried(self, taken: Collection[str]) -> dict[str, str]:
        """The export's name for each column of the items, where `taken` are its own."""
        names: dict[str, str] = {}
        for column in self.item_columns:
            name = column
            while name in taken or name in names.values():
                name = f"item_{name}"
            if column != "id":
                names[column] = name
        return names

    def provenance(self, arms: Sequence[Arm]) -> Origin:
        """Where these arms' rows came from, by the calls behind them."""
        if (key := tuple(arms)) not in self._origins:
            groups: list[CallGroup] = []
            for marks, lineages in self._alike(arms):
                groups += self.reader.call_groups(marks, lineages)
            groups += self.imported.call_groups(arms, version()) if self.imported else ()
            wave = self.wave.name
            origin = provenance(groups, self.reader.redone(wave), wave, version())
            if self.imported:
                given = (arm.model for arm in arms if arm.place in self.imported.groups)
                sent = {name: own for name, own in origin.settings.items() if own}
                origin = replace(origin, imported=[*dict.fromkeys(given)], settings=sent)
            self._origins[key] = with_unheeded(origin, self._study)
        return self._origins[key]

    def simulated(self, arms: Sequence[Arm]) -> bool:
        """The same as `provenance(arms).simulated`, and quick enough for `status`."""
        if self.imported and any(one.simulated for one in self.imported.call_groups(arms, "")):
            return True
        return any(self.reader.simulated(marks, lineages) for marks, lineages in self._alike(arms))

    def _alike(self, arms: Sequence[Arm]) -> Iterator[tuple[list[bytes], list[int]]]:
        """Fingerprints, with the lineages of the rows that may be shown of them. Drafts may be."""
        for kind, first in {(arm.reading, arm.asks): arm for arm in arms}.items():
            marks = [self.fingerprint(arm) for arm in arms if (arm.reading, arm.asks) == kind]
            yield marks, self.lineages(first, *_FINISHED, RowState.WAITING)


@cache
def version() -> str:
    from importlib import metadata

    return metadata.version("hustings")
