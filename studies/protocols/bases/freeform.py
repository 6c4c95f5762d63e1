"""What protocols with columns of the user's choosing share: their arms, export and report."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import orjson
from pydantic import Field

from ....engine.arms import Arm
from ....engine.conversation import Converse, Item, Row
from ....providers.settings import Table
from ....store.records import FAILED
from ...export import free_name
from ...files import read_items
from ...files.validation import validate
from ...prompting.answers.listed import listed_option, read_listed
from ...prompting.answers.reasons import reason_of
from ...prompting.reader import READ_BY
from ...protocol import Protocol
from ...results import CALLS, Results
from ...studyfile import StudyFile

_Options = dict[str, dict[tuple[object, ...], tuple[str, str]]]
"""A key and a label for each column, and each model, variant and item."""


class _Samples(Table):
    samples: int = Field(gt=0, le=10_000)


class FreeForm(Protocol):
    """Each model meets each item once for each language and sample."""

    reading = 0
    why: Mapping[str, str] = {}
    """The keys of a row's `reason`, `note` and `read_by`, in a protocol of ours."""

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self._items = study.items_file()
        given = {"samples": study.data.get("samples", 1)}
        self.samples = validate(_Samples, given, study.path).samples

    def sources(self) -> list[Path]:
        return [self._items]

    def items(self) -> Iterator[Item]:
        return read_items(self._items, required=())

    def crossed(self, converse: Converse, recipe: object, asks: tuple[str, ...] = ()) -> list[Arm]:
        arms: list[Arm] = []
        for model in self.study.respondents:
            for code in self.study.languages_of(model, []) if self.study.languages else [None]:
                for sample in range(self.samples):
                    variant = {"language": code, "sample": sample} if code else {"sample": sample}
                    arms.append(
                        Arm(model, variant, converse, recipe, asks=asks, reading=self.reading)
                    )
        return arms

    def _fixed(self) -> dict[str, type]:
        language: dict[str, type] = {"language": str} if self.study.languages else {}
        return {"model": str, **language, "sample": int, "item_id": str, "status": str}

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

    def _layout(
        self, results: Results, arms: list[Arm]
    ) -> tuple[dict[str, type], dict[str, str], dict[str, str]]:
        """The export's columns, and the names in it of the rows' columns and the items'."""
        fixed, found = self._fixed(), self._found(results, arms)
        own = {c: f"row_{c}" if c in fixed or c == "error" else c for c in found}
        columns = fixed | {own[column]: kind for column, kind in found.items()} | {"error": str}
        columns |= dict.fromkeys(self._why_columns(results, own).values(), str)
        carried = results.carried(columns)
        return columns | dict.fromkeys(carried.values(), str), own, carried

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        return self._layout(results, arms)[0]

    def rows(self, results: Results, arms: list[Arm]) -> Iterator[Row]:
        columns, own, carried = self._layout(results, arms)
        why = self._why_columns(results, own)
        for arm in arms:
            for item, status, found, calls, _ in results.outcomes(arm):
                row: Row = dict.fromkeys(columns)
                row |= {"model": arm.model, **arm.variant, "item_id": item["id"], "status": status}
                row[CALLS] = calls
                if status == FAILED:
                    row["error"] = found.get("error")
                else:
                    for column, name in own.items():
                        row[name] = _as(columns[name], found.get(column))
                stored = {name: found.get(key) for name, key in self.why.items()}
                stored["reason"] = reason_of(status, stored)
                row.update((column, stored.get(name)) for name, column in why.items())
                yield row | {name: item.get(column) for column, name in carried.items()}

    def observed(self, results: Results, arm: Arm) -> Iterator[tuple[Item, str | None, Row]]:
        """A reply that stands in the row as it came is read: it may decline, or name an option."""
        language = str(arm.variant.get("language", "en"))
        for stored, calls in results.transcripts(arm):
            row = stored.row
            reason = reason_of(stored.status, {"reason": row.get(self.why.get("reason", "reason"))})
            prompts = {
                call["text"].strip(): call["request"]["messages"][-1]["content"]
                for call in calls
                if not call["masses"] and call["model"] == arm.model
            }
            row.pop(self.why.get(READ_BY, ""), None)
            for name in self.choices():
                prompts.pop(row.pop(f"{name}_reply", "").strip(), None)  # It has been read.
            for column, value in row.items():
                if not reason and isinstance(value, str) and value.strip() in prompts:
                    row[column], reason = read_listed(prompts[value.strip()], value, language)
            yield stored.item, reason, row

    def report(self, results: Results, arms: list[Arm], out: Path) -> None:
        import pandas as pd

        from ....analysis.freeform import Choices, write_report
        from ...publishing import evidence

        _, own, _ = self._layout(results, arms)
        left_out = {"reason", "note", *(f"{name}_reply" for name in self.choices())}
        names = [name for column, name in own.items() if column not in left_out]
        kept = [*self._fixed(), *names]
        # Long texts are the explorer's job. The tables need only enough to tell them from labels.
        cut = (
            [value[:200] if isinstance(value := row[column], str) else value for column in kept]
            for row in self.rows(results, arms)
        )
        choices = {
            own[name]: Choices(options, [f"{name}_p_{o}" for o in options], f"{name}_mass")
            for name, options in self.choices().items()
            if name in own
        }
        frame, behind = pd.DataFrame(cut, columns=kept), evidence(self, results, arms)
        title = self.study.path.stem
        title = "What the models answered" if title == "study" else title
        cases = [*frame[[*self._fixed()][:-1]].itertuples(index=False, name=None)]
        options = {
            own[column]: [found.get(key) for key in cases]
            for column, found in self._options(results, arms).items()
            if column in own
        }
        write_report(out, title, frame, names, choices=choices, options=options, evidence=behind)

    def _options(self, results: Results, arms: list[Arm]) -> _Options:
        """The options that free replies gave, where their prompts list some."""
        found: _Options = {}
        read = {key for name in self.choices() for key in (name, f"{name}_reply")}
        for arm in arms:
            language = str(arm.variant.get("language", "en"))
            for stored, calls in results.transcripts(arm):
                prompts = {
                    c["text"].strip(): c["request"]["messages"][-1]["content"] for c in calls
                }
                for column, value in stored.row.items():
                    if column in read or not isinstance(value, str):
                        continue
                    if option := listed_option(prompts.get(value.strip(), ""), value, language):
                        case = (arm.model, *arm.variant.values(), stored.item["id"])
                        found.setdefault(column, {})[case] = option
        return found

    def choices(self) -> dict[str, list[str]]:
        """The columns that hold one of some given answers, with those in their order."""
        return {}

    def meanings(self, results: Results, arms: list[Arm]) -> dict[str, str]:
        own = self._layout(results, arms)[1]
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
        return meanings


def _as(kind: type, value: Any) -> Any:
    # A whole number among fractions stays as it is, since a float may not hold it.
    if value is None or type(value) is kind or (type(value) is int and kind is float):
        return value
    return orjson.dumps(value).decode() if kind is str else kind(value)
