"""The arms and the export of a protocol whose rows have columns of the user's choosing."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from pydantic import Field

from ....engine.arms import Arm
from ....engine.conversation import Chat, Converse, Item, Row
from ....providers.settings import Table
from ....store.records import FAILED
from ...errors import InputError
from ...export import free_name
from ...files import read_items
from ...files.validation import validate
from ...imports.wave import IMPORTED, traits_of
from ...printable import plain
from ...prompting.answers.reasons import reason_of
from ...protocol import Protocol
from ...results import CALLS, Results
from ...studyfile import StudyFile
from .design import Design
from .groups import Respondent, describe, exported_traits, resolve
from .placeholders import with_conditions

log = logging.getLogger(__name__)


class _Samples(Table):
    samples: int = Field(gt=0, le=10_000)


class _Layout(NamedTuple):
    """The export's columns, and the names in it of the rows', the items' and the models'."""

    columns: dict[str, type]
    own: dict[str, str]
    carried: dict[str, str]
    traits: dict[str, str]


class Flag(NamedTuple):
    """A weakness of the page, if more than a `tolerated` share of these columns have `value`."""

    columns: Sequence[str]
    value: bool
    tolerated: float
    text: str
    """With `{}` for the share."""


class OwnColumns(Protocol):
    """Each model meets each item once for each language, level of each condition, and sample."""

    keys = frozenset({"items", "samples", "conditions", *Design.keys})
    reading = 0
    why: Mapping[str, str] = {}
    """The keys of a row's `reason`, `note` and `read_by`, in a protocol of ours."""
    turns: Mapping[str, int] = {}
    """The columns of `choices` that are given at each turn of a dialogue, as `NAME_1` and so on."""
    flags: Sequence[Flag] = ()

    def __init__(self, study: StudyFile, traits: Collection[str] = ()) -> None:
        """`traits` are those that imported files have a column for."""
        super().__init__(study)
        own = study.file("items") if self.imported else study.items_file()
        self.items_file = None if not own or any(map(own.samefile, self.imported)) else own
        """None where the imported files give the items."""
        given = {"samples": study.data.get("samples", 1)}
        self.samples = validate(_Samples, given, study.path).samples
        self._spoken: list[tuple[str, str | None]] = [
            (model, code)
            for model in study.respondents
            for code in (study.languages_of(model, []) if study.languages else [None])
        ]
        self.design = Design(study, describe(study, self._spoken), traits)
        self.stopping = self.design.stopping
        self.design.check_size(len(self._spoken) * self.samples)

    def sources(self) -> list[Path]:
        return [self.items_file] if self.items_file else [*self.imported]

    def items(self) -> Iterator[Item]:
        given = self.index.items() if self.index else ()
        own = read_items(self.items_file, required=()) if self.items_file else given
        for count, item in enumerate(own):
            if not count:
                self.design.check_columns(item)
            if count % 1000 == 999:
                self.design.check_size(len(self._spoken) * self.samples, count)
            yield item

    def check_with_items(self, results: Results) -> None:
        super().check_with_items(results)
        self.design.check_size(len(self._spoken) * self.samples, results.item_count)
        self.design.check_levels(results.items())
        if self.index:
            resolve(self.study, self.design.pairs, self.respondents(results.arms))
            self.left_out(results)

    def left_out(self, results: Results) -> str:
        """Says which imported rows are about none of the items, or refuses if all are."""
        if not (results.imported and (strays := results.imported.strays())):
            return ""
        count, item, first = strays
        problem = f"the study has no item {item[:80]!r}."
        if count == sum(row[-1] for one in results.imported.groups.values() for row in one.served):
            remedy = "No row's item_id is an `id` of the items. Mend those, or leave `items` out."
            raise InputError(f"{problem} {remedy}", first.file, f"line {first.line}")
        problem += f" Such imported rows are left out ({count:,})."
        log.warning("%s", plain(InputError(problem, first.file, f"line {first.line}")))
        return f"In {first.file.name}, line {first.line}, {problem}"

    def respondents(self, arms: Sequence[Arm]) -> list[Respondent]:
        """Those of the study, and those that were imported in any wave."""
        tabled, index = self.study.models, self.index
        groups = index.groups if index else ()
        spoken = dict.fromkeys(
            [*self._spoken, *((g.model, g.variant.get("language")) for g in groups)]
        )
        traits = {m: traits_of(index, m) for m in index.traits if m not in tabled} if index else {}
        return [
            *describe(self.study, (one for one in spoken if one[0] in tabled)),
            *({**traits[m], "model": m, "language": code} for m, code in spoken if m not in tabled),
        ]

    def _traits(self) -> dict[str, Mapping[str, str]]:
        """For the export: each model's, as the study or else an imported file gives them."""
        tabled = {name: model.groups for name, model in self.study.models.items()}
        return {**(self.index.traits if self.index else {}), **tabled}

    def crossed(
        self, version: Callable[[str, str], tuple[Converse, object]], asks: tuple[str, ...] = ()
    ) -> list[Arm]:
        """`version` gives a model's conversation in a language, and its recipe."""
        arms: list[Arm] = []
        for model, code in self._spoken:
            converse, recipe = version(model, code or "")
            for cell in self.design.cells():
                where = {**({"language": code} if code else {}), **cell}
                for sample in range(self.samples):
                    arms.append(
                        self.arm(model, {**where, "sample": sample}, converse, recipe, asks)
                    )
        return arms

    def arm(
        self,
        model: str,
        variant: Mapping[str, str | int],
        converse: Converse,
        recipe: object,
        asks: tuple[str, ...],
    ) -> Arm:
        # A level's arms depend on its own text alone, so another can be added for free.
        if texts := self.design.texts(variant):
            converse, recipe = partial(_under, converse, texts), [recipe, texts]
        return Arm(model, variant, converse, recipe, asks=asks, reading=self.reading)

    def _fixed(self) -> dict[str, type]:
        language: dict[str, type] = {"language": str} if self.study.languages else {}
        return {
            "model": str,
            **language,
            **dict.fromkeys(self.design.conditions, str),
            "sample": int,
            "item_id": str,
            "status": str,
        }

    def _found(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        """The columns that conversations returned, each with a type that fits all its values."""
        kinds: dict[str, set[type]] = {}
        for arm in arms:
            for _, status, row, *_ in results.outcomes(arm):
                for column, value in row.items() if status != FAILED else ():
                    kinds.setdefault(column, set()).add(type(value))  # pyright: ignore
        found: dict[str, type] = {}
        for column, seen in kinds.items():
            seen.discard(type(None))
            if seen in ({bool}, {int}):
                found[column] = seen.pop()
            else:
                found[column] = float if seen and seen <= {int, float} else str
        ours = {"status", IMPORTED, *self.why.values()}
        return {column: kind for column, kind in found.items() if column not in ours}

    def _why_columns(self, results: Results, own: Mapping[str, str]) -> dict[str, str]:
        """Their names in the export. A conversation of one's own may give its own `reason`."""
        names = self.why or [name for name in ("reason",) if name not in own]
        taken = [*results.item_columns, *own.values()]
        return {name: free_name(self.why.get(name, name), taken) for name in names}

    def _layout(self, results: Results, arms: list[Arm]) -> _Layout:
        fixed, found = self._fixed(), self._found(results, arms)
        own = {c: f"row_{c}" if c in fixed or c == "error" else c for c in found}
        columns = fixed | {own[column]: kind for column, kind in found.items()} | {"error": str}
        columns |= dict.fromkeys(self._why_columns(results, own).values(), str)
        carried = results.carried(columns)
        columns |= dict.fromkeys(carried.values(), str)
        given = (t for own in self.index.traits.values() for t in own) if self.index else ()
        traits = {
            t: free_name(f"model_{t}", columns) for t in (*exported_traits(self.study), *given)
        }
        return _Layout(columns | dict.fromkeys(traits.values(), str), own, carried, traits)

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        return self._layout(results, arms).columns

    def rows(self, results: Results, arms: list[Arm]) -> Iterator[Row]:
        columns, own, carried, traits = self._layout(results, arms)
        why = self._why_columns(results, own)
        of_models = self._traits()
        for arm in arms:
            blank: Row = dict.fromkeys(columns) | {"model": arm.model, **arm.variant}
            blank |= {traits[t]: v for t, v in of_models[arm.model].items() if t in traits}
            for item, status, found, calls, _ in results.outcomes(arm):
                row = blank | {"item_id": item["id"], "status": status, CALLS: calls}
                if IMPORTED in found:
                    row[IMPORTED] = found[IMPORTED]
                if status == FAILED:
                    row["error"] = found.get("error")
                else:
                    for column, name in own.items():
                        row[name] = _as(columns[name], found.get(column))
                stored = {name: found.get(key) for name, key in self.why.items()}
                stored["reason"] = self.reason(status, found)
                row.update((column, stored.get(name)) for name, column in why.items())
                yield row | {name: item.get(column) for column, name in carried.items()}

    def reason(self, status: str, row: Row) -> str | None:
        """Why a conversation gave no answer."""
        return reason_of(status, {"reason": row.get(self.why["reason"])} if self.why else {})

    def methods(self) -> list[str]:
        """Sentences for the methods, on how the answers were got."""
        return ["Only conversations with the status ok have an outcome."]

    def choice_names(self, column: str) -> Mapping[str, str]:
        """The words that the prompt gives to a column's choices, where those are keys."""
        return {}

    def choices(self) -> dict[str, list[str]]:
        """The columns that hold one of some given answers, with those in their order."""
        return {}

    def own_meanings(self) -> dict[str, str]:
        """For the codebook, where the protocol can say more of a column than is said here."""
        return {}

    def meanings(self, results: Results, arms: list[Arm]) -> dict[str, str]:
        _, own, _, traits = self._layout(results, arms)
        meanings = {
            name: f"What the conversation gave as {column}: a stage's reply, or a protocol's value."
            for column, name in own.items()
            if column not in ("reason", "note")
        }
        for name, options in self.choices().items():
            meanings[own.get(name, name)] = f"The model's choice among {', '.join(options)}."
            meanings[f"{name}_reply"] = f"Without logprobs, the reply that {name} was read from."
            meanings[f"{name}_mass"] = f"The probability that went to any of {name}'s choices."
            meanings |= {f"{name}_p_{o}": f"The probability of {o} among them." for o in options}
        meanings |= {
            name: f"The model's {t}, as study.toml gives it." for t, name in traits.items()
        }
        meanings |= self.own_meanings()
        said = self.design.meanings()
        return meanings | {
            name: f"{text} {meanings.get(name, '')}".strip() for name, text in said.items()
        }


async def _under(converse: Converse, texts: Item, chat: Chat, item: Item) -> Row:
    return await converse(chat, with_conditions(item, texts, str(chat.variant.get("language", ""))))


def _as(kind: type, value: Any) -> Any:
    # A whole number among fractions stays as it is, since a float may not hold it.
    if value is None or type(value) is kind or (type(value) is int and kind is float):
        return value
    return orjson.dumps(value).decode() if kind is str else kind(value)
