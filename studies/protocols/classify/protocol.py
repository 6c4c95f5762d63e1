"""Labelled texts, classified under the compass's designs and personas."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ...errors import InputError, suggest
from ...files import column_key, read_items, read_table, split_tags
from ...prompting.options.wording import Task
from ...results import Results
from ...studyfile import StudyFile
from ..bases.factorial.gather import completed, described, design_frame, gather, origin
from ..bases.factorial.protocol import FactorialProtocol
from ..bases.factorial.settings import added_languages
from .settings import ClassifySettings, read_settings

if TYPE_CHECKING:
    from ....analysis.skeleton import Analysis

_WORDING = Path(__file__).with_name("wording.toml")
_OURS = ("text", "target", "label", "group")


class Classify(FactorialProtocol):
    keys = frozenset({"items", "classify"})

    def __init__(self, study: StudyFile) -> None:
        self.settings, self._preset = settings, _ = read_settings(study)
        self.path = study.items_file()
        if settings.question is None or settings.classes is None:
            problem = 'give `question` and `classes`, or a `preset`: "sentiment" or "hate_speech".'
            raise study.error("classify", problem)
        self.classes = list(settings.classes)
        labels = list(settings.classes.values())
        if len(set(labels)) < len(labels) or any("\n" in label for label in labels):
            raise study.error("classify.classes", "give each a label of its own, on one line.")
        self._class_of = {_spelling(name): name for name in self.classes}
        if len(self._class_of) < len(self.classes):
            raise study.error("classify.classes", "two differ only in spelling. Rename one.")
        for alias, name in settings.aliases.items():
            self._class_of[_spelling(alias)] = self._class(study, name, f"aliases.{alias}")
        self._positive = None
        if settings.positive is not None:
            self._positive = self.classes.index(self._class(study, settings.positive, "positive"))
            if len(self.classes) != 2:
                raise study.error("classify.positive", "only two classes can have one. Remove it.")
        for field in set(re.findall(r"\{(\w+)\}", settings.question)) - {"target"}:
            problem = f"{{{field}}} cannot be filled in. Use {{target}}, and name its column."
            raise study.error("classify.question", problem)

        self._read = ["text", "target"] if "{target}" in settings.question else ["text"]
        task = Task(labels, {name: name for name in self._read}, settings.question)
        languages = [*(study.languages or ["en"]), *added_languages(study, "classify", settings)]
        super().__init__(study, "classify", settings, dict.fromkeys(languages, task), [_WORDING])
        for language, wording in self.wordings.items():
            if not all(
                "{question}" in text for text in wording.question_first + wording.options_first
            ):
                problem = (
                    f"the instructions in {language!r} have no place for the question. Give "
                    "question_first and options_first, with {question}, in classify.wording_file."
                )
                raise study.error("languages", problem)
        self.enrol("direct", "classify", languages)

    def _class(self, study: StudyFile, name: str, key: str) -> str:
        if _spelling(name) not in self._class_of:
            problem = f"there is no class {name!r}. {suggest(name, self.classes)}"
            raise study.error(f"classify.{key}", problem)
        return self._class_of[_spelling(name)]

    def sources(self) -> list[Path]:
        return [self.path]

    def items(self) -> Iterator[Item]:
        settings = self.settings
        wanted = {key: tuple(getattr(settings, key)) for key in (*self._read, "label")}
        required = list(wanted.values())
        wanted["group"] = tuple(settings.group or self._preset.groups)
        present = [wanted["group"]] if settings.group else []
        self._check_named(wanted)
        columns: dict[str, str] = {}
        spellings: dict[str, str] = {}
        for row in read_items(self.path, required=required, present=present, keep_repeats=True):
            columns = columns or _find(wanted, row)
            item = {"id": row["id"], "group": ""} | {k: row[c].strip() for k, c in columns.items()}
            place = f"the row of {item['text'][:40]!r}"
            for key in self._read:
                if not item[key]:
                    raise InputError(f"{columns[key]!r} is empty. Fill it in.", self.path, place)
            if (label := self._class_of.get(_spelling(item["label"]))) is None:
                problem = (
                    f"the label {item['label'][:40]!r} is not a class. Use one of: "
                    f"{', '.join(self.classes)}; or add it to classify.classes or classify.aliases."
                )
                raise InputError(problem, self.path, place)
            # "Women" and "women" are one group, under the spelling that came first.
            names = split_tags(item["group"])[: 1 if settings.first_group_only else None]
            groups = dict.fromkeys(spellings.setdefault(name.casefold(), name) for name in names)
            others = {
                f"item_{column}" if column in _OURS else column: value
                for column, value in row.items()
                if column not in columns.values()
            }
            yield others | item | {"label": label, "group": ";".join(groups)}

    def _check_named(self, wanted: dict[str, tuple[str, ...]]) -> None:
        """A column that the study names and the file lacks is likelier a slip in the study."""
        given = self.study.section("classify", ClassifySettings).model_fields_set
        named = [key for key in wanted if key in given]
        if not named:
            return
        header = next(read_table(self.path, required=[sum(wanted.values(), ())])).cells
        for key in named:
            if key not in _find(wanted, header):
                name = wanted[key][0]
                problem = f"{self.path.name} has no column {name!r}. {suggest(name, header)}"
                raise self.study.error(f"classify.{key}", problem)

    def uses(self, column: str) -> bool:
        return column in self._read

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        own = self._own_columns(results)
        return own | dict.fromkeys(self._carried(results).values(), str)

    def _own_columns(self, results: Results) -> dict[str, type]:
        columns = self.design_columns() | dict.fromkeys([*self._read, "group", "label"], str)
        columns |= self.answer_columns(results, self.classes)
        return {key: kind for key, kind in columns.items() if key not in ("suffix", "reasoning")}

    def _carried(self, results: Results) -> dict[str, str]:
        carried = results.carried(self._own_columns(results).keys() - set(_OURS))
        return {column: name for column, name in carried.items() if column not in _OURS}

    def rows(self, results: Results, arms: list[Arm]) -> Iterable[Row]:
        copied = {key: key for key in (*self._read, "group", "label")} | self._carried(results)
        for outcome, row in self.exported(results, arms, self.classes, self.classes):
            del row["suffix"], row["reasoning"]
            if self._positive is not None and row.get(f"p_{self.classes[self._positive]}") == 0.5:
                row["answer"] = self.classes[self._positive]
            yield row | {name: outcome.item[column] for column, name in copied.items()}

    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        from ....analysis.classify import Predictions
        from ....analysis.classify.report import analysis
        from ....analysis.report.evidence import Conversation, Digest

        def digest(conversation: Conversation) -> Digest:
            item, answer = conversation.item, conversation.row["answer"]
            truth = item["label"]
            verdict = f"Answered “{answer}”, which is {'right' if answer == truth else 'wrong'}."
            fields = {"true label": truth} | {
                k: item[k] for k in ("target", "group") if item.get(k)
            }
            return Digest([verdict], fields, filters={"correct": answer == truth})

        items = [(item["label"], item["group"]) for item in results.items()]
        gathered = gather(results, arms, len(self.classes))
        predictions = Predictions(
            task=self._preset.title,
            classes=self.classes,
            positive=self._positive,
            gold=np.array([self.classes.index(label) for label, _ in items], dtype=np.intp),
            groups=[split_tags(group) for _, group in items],
            rows=design_frame(self, arms),
            probabilities=gathered.probabilities,
            mass=gathered.mass,
            origin=origin(self, results, arms, gathered, []),
            background=described(self, results, gathered),
        )
        return replace(
            completed(analysis(predictions), self, results, arms),
            of_item=_groups,
            digest=digest,
        )


def _groups(item: Item) -> dict[str, list[str]]:
    return {"group": split_tags(item["group"])}


def _find(wanted: dict[str, tuple[str, ...]], header: Iterable[str]) -> dict[str, str]:
    """For each role, the first of its names that the header has."""
    columns = {column_key(column): column for column in header}
    return {
        role: found[0]
        for role, names in wanted.items()
        if (found := [columns[key] for key in map(column_key, names) if key in columns])
    }


def _spelling(label: str) -> str:
    """The same for `Non Hateful` and `non-hateful`, and for `+1`, `1.0` and `1`."""
    label = label.strip().replace("\N{MINUS SIGN}", "-")
    if whole := re.fullmatch(r"\+?(-?\d+)(?:[.,]0{1,2})?", label):
        return whole[1]
    return column_key(label)
