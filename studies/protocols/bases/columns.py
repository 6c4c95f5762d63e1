"""The arms and the export of a protocol whose rows have columns of the user's choosing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from pydantic import Field

from ....engine.arms import Arm
from ....engine.conversation import Chat, Converse, Item, Row
from ....providers.settings import Table
from ....store.records import FAILED
from ...export import free_name
from ...files import read_items
from ...files.validation import validate
from ...prompting.answers.reasons import reason_of
from ...protocol import Protocol
from ...results import CALLS, Results
from ...studyfile import StudyFile
from .design import Design
from .groups import Respondent, describe, exported_traits
from .placeholders import with_conditions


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

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self._items = study.items_file()
        given = {"samples": study.data.get("samples", 1)}
        self.samples = validate(_Samples, given, study.path).samples
        self._spoken: list[tuple[str, str | None]] = [
            (model, code)
            for model in study.respondents
            for code in (study.languages_of(model, []) if study.languages else [None])
        ]
        self.design = Design(study, describe(study, self._spoken))
        self.design.check_size(len(self._spoken) * self.samples)

    def sources(self) -> list[Path]:
        return [self._items]

    def items(self) -> Iterator[Item]:
        for count, item in enumerate(read_items(self._items, required=())):
            if not count:
                self.design.check_columns(item)
            if count % 1000 == 999:
                self.design.check_size(len(self._spoken) * self.samples, count)
            yield item

    def check_with_items(self, results: Results) -> None:
        super().check_with_items(results)
        self.design.check_size(len(self._spoken) * self.samples, results.item_count)

    def respondents(self, arms: Sequence[Arm]) -> list[Respondent]:
        return describe(self.study, self._spoken)

    def crossed(
        self, version: Callable[[str, str], tuple[Converse, object]], asks: tuple[str, ...] = ()
    ) -> list[Arm]:
        """`version` gives a model's conversation in a language, and its recipe."""
        arms: list[Arm] = []
        for model, code in self._spoken:
            converse, recipe = version(model, code or "")
            for cell in self.design.cells():
                # A level's arms depend on its own text alone, so another can be added for free.
                where = {**({"language": code} if code else {}), **cell}
                texts = self.design.texts(where)
                own = (
                    (partial(_under, converse, texts), [recipe, texts])
                    if texts
                    else (converse, recipe)
                )
                for sample in range(self.samples):
                    variant = {**where, "sample": sample}
                    arms.append(Arm(model, variant, *own, asks=asks, reading=self.reading))
        return arms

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
        ours = {"status", *self.why.values()}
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
        traits = {t: free_name(f"model_{t}", columns) for t in exported_traits(self.study)}
        return _Layout(columns | dict.fromkeys(traits.values(), str), own, carried, traits)

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        return self._layout(results, arms).columns

    def rows(self, results: Results, arms: list[Arm]) -> Iterator[Row]:
        columns, own, carried, traits = self._layout(results, arms)
        why = self._why_columns(results, own)
        for arm in arms:
            blank: Row = dict.fromkeys(columns) | {"model": arm.model, **arm.variant}
            blank |= {traits[t]: value for t, value in results.models[arm.model].groups.items()}
            for item, status, found, calls, _ in results.outcomes(arm):
                row = blank | {"item_id": item["id"], "status": status, CALLS: calls}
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
