"""The unit of work: an arm puts one model, under one variant of a study, through every item."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import orjson

from ..providers.settings import ModelSettings, ProviderSettings
from ..store.records import Lineage, Share, Subset
from . import keys
from .conversation import Answer, Conversation, Converse, Item
from .questions import Postponed, QuestionBuilder


@dataclass(frozen=True, eq=False)
class Arm:
    """A model's arms run in the order given, each through the items in file order."""

    model: str
    """The name of a `[models.NAME]` table."""
    variant: Mapping[str, str | int]
    """What tells this arm from the model's others, such as its language. Exported as columns."""
    converse: Converse
    recipe: object
    """As JSON, all that shapes the rows besides the model, the variant and the item: templates,
    options. A new recipe hides the arm's rows until it is replayed against the stored calls."""
    kind: str = ""
    """Arms of one kind make the same shapes of request. One conversation of each goes first."""
    asks: tuple[str, ...] = ()
    """The second models that the study names for it. Its rows are made again when these change."""
    prefix: str | None = None
    """Text that all its prompts begin with. A model's arms with one prefix stay in one shard."""
    case: Mapping[str, str | int] | None = None
    """Stands in for `variant` in the keys of sampled calls, so that arms can share them."""
    reading: int = 0
    """Raise it when the same replies would give other rows. `run` then makes the stored rows
    again, at no cost, and says how many changed. Until then they are shown as they are."""
    only: Subset | None = None
    """The items that it meets, if not all."""
    host: str | None = None
    """For a `model` without a table, which is never asked: the one whose lane has the arm."""

    @property
    def lane(self) -> str:
        return self.host or self.model

    @property
    def on_record(self) -> tuple[str, Mapping[str, object]]:
        """Its model and variant in a store. No wave's record stands for an arm with a subset."""
        return self.model, {**self.variant, "subset": True} if self.only else self.variant

    @cached_property
    def place(self) -> bytes:
        """What tells it from the study's other arms, in every version of the study."""
        return keys.canonical([self.model, self.variant])

    @cached_property
    def serialised_case(self) -> bytes:
        return keys.canonical(self.case or self.variant)


class RowState(Enum):
    """What a stored row is worth to the study as it now stands."""

    CURRENT = "current"
    OLDER = "older"
    """An earlier release read its replies. It is shown, and the next run reads them again."""
    STALE = "stale"
    """A second model has changed. It is pending, and counts only as a draft."""
    WAITING = "waiting"
    """It is parked until a model can take it, and counts only as a draft."""


class Wave:
    """One asking of a study. It names the arms' versions, so that their rows never mix."""

    def __init__(
        self,
        name: str,
        models: Mapping[str, ModelSettings],
        providers: Mapping[str, ProviderSettings],
        keyed: Mapping[str, keys.Keyed] | None = None,
    ) -> None:
        self.name = name
        self.marks: dict[str, bytes] = {}
        """For each model, a digest of all that it brings to a row."""
        self.settings: dict[str, bytes] = {}
        """The same without its name and the wave's, so that waves can be compared."""
        self._builders: dict[str, QuestionBuilder] = {}
        for key, model in models.items():
            provider = providers[model.provider]
            how = (keyed or {}).get(key) or keys.Keyed(model.provider, secrets=False)
            tables = how.tables(model, provider)
            self.marks[key] = keys.respondent(key, *tables, name)
            self.settings[key] = keys.respondent("", *keys.Keyed("", False).tables(*tables), "")
            identity = keys.identity(*tables, name)
            self._builders[key] = QuestionBuilder(model, provider, name, identity)
        self.recorded: dict[bytes, bytes] = {}
        """Fingerprints that a store has on record, by `Arm.place`. They outrank those made here."""
        self._fingerprints: dict[Arm, bytes] = {}

    def fingerprint(self, arm: Arm) -> bytes:
        if arm not in self._fingerprints:
            recorded = self.recorded.get(arm.place) if self.recorded and not arm.only else None
            self._fingerprints[arm] = recorded or self.made_for(arm)
        return self._fingerprints[arm]

    def made_for(self, arm: Arm, like: Arm | None = None) -> bytes:
        """The fingerprint of the arm as it is, or with the recipe of `like`, off the record."""
        made = keys.canonical([arm.variant, (like or arm).case, (like or arm).recipe])
        some = keys.canonical([arm.model, self.name]) + arm.only.digest if arm.only else b""
        return keys.digest(self.marks.get(arm.model, b""), made, some)

    def conversation(self, arm: Arm, item: Item, answer: Answer) -> Conversation:
        case = arm.serialised_case + orjson.dumps(item["id"])
        return Conversation(arm.lane, arm.variant, case, self._builders, answer)

    def lineage(self, arm: Arm, conversation: Conversation) -> Lineage:
        """What the row of a conversation that has just ended rests on."""
        if isinstance(conversation.cut_short, Postponed):
            return Lineage(waits=conversation.cut_short.model)
        if not conversation.second_models:
            return Lineage(arm.reading, arm.asks)
        asked = tuple((name, self.marks[name].hex()) for name in sorted(conversation.second_models))
        return Lineage(arm.reading, arm.asks, asked)

    def state(self, arm: Arm, lineage: Lineage) -> RowState:
        if lineage.waits is not None:
            return RowState.WAITING if lineage.waits in self.marks else RowState.STALE
        if lineage.declared is None:
            return RowState.OLDER
        changed = any(self.marks.get(name, b"").hex() != mark for name, mark in lineage.models)
        if changed or lineage.reading is None or lineage.declared != arm.asks:
            return RowState.STALE
        return RowState.CURRENT if lineage.reading == arm.reading else RowState.OLDER

    def lineages(self, arm: Arm, known: Mapping[int, Lineage], *states: RowState) -> list[int]:
        """The ids of the lineages that give this arm's rows one of these states."""
        return [key for key, lineage in known.items() if self.state(arm, lineage) in states]


@dataclass(frozen=True)
class Shard:
    """Part `index` of `count`, from 1. A conversation's part depends on nothing but itself."""

    index: int = 1
    count: int = 1
    first_names: Mapping[str, str] = field(default_factory=dict[str, str], compare=False)
    """The names that renamed models had, so that their conversations stay where they are."""

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def share(self, arm: Arm, limit: int | None = None) -> Share | None:
        """Which of the arm's first `limit` items are in this shard, if any can be."""
        if arm.only and arm.only.inside and not arm.only.ids:
            return None
        whole = Share(only=arm.only) if limit is None else Share(limit, only=arm.only)
        if self.count == 1:
            return whole
        # Arms that share sampled calls stay together, or each shard would draw its own.
        group = (arm.case or arm.variant) if arm.prefix is None else arm.prefix
        model = self.first_names.get(arm.model, arm.model)
        turn = int.from_bytes(keys.digest(keys.canonical([model, group])))
        residue = (turn + self.index) % self.count
        if arm.prefix is None:
            return whole._replace(modulus=self.count, residue=residue)
        return whole if residue == 0 else None
