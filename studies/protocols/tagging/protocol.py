"""The `tagging` protocol: an arm for each model, and an export that is an items file."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ....providers.calls import Call
from ....providers.settings import Table
from ...files import column_key, read_items
from ...files.tags import SHIPPED, Tag, read_tags
from ...labelling.judged import Judged, Passage, Rubric
from ...prompting.answers.reasons import READING, reason_of
from ...prompting.reader import READ_BY
from ...protocol import Protocol
from ...results import CALLS, Results
from ...studyfile import StudyFile
from .checking import keys
from .conversation import ASK, PARSING, REPAIR, conversation, grouped
from .votes import rows_by_item, vote

if TYPE_CHECKING:
    from ....analysis.skeleton import Analysis

_ADDED = ("tags", "tags_status", "tags_unanswered", "tags_reason", "tags_note", "tags_read_by")


class Settings(Table):
    tags: str | None = None
    """A table of up to 1,000 rows, with `tag`, and maybe `description` and a `code` for the JSON.
    If new tags come at its end, only the last group is asked again."""
    summary: str = "summary_en"
    """The column that the model reads."""
    group: int = Field(default=16, ge=1)
    """Tags in one call. Leave about 12 output tokens for each."""
    labels: str | list[str] = []
    """Filled-in sheets that check the tags."""


def _rubric(tag: Tag) -> Rubric:
    text = f"Going by this text alone, does the tag “{tag.name}” apply to the person?"
    options = {"no": "No, the text gives no evidence for it", "yes": "Yes, it applies"}
    return Rubric(tag.name, f"{text} {tag.description}".rstrip(), options, family="any tag")


def _read_by(rows: list[Row]) -> str:
    if any(READ_BY in row for row in rows):
        return "reader"
    return "rules" if any("tags" in row for row in rows) else ""


class Tagging(Protocol):
    keys = frozenset({"items", "tagging"})
    judge_called = "The tagger"

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self._items = study.items_file()
        self.settings = settings = study.section("tagging", Settings)
        own = settings.tags
        self.tags = read_tags(SHIPPED if own is None else study.resolve(own, "tagging.tags"))
        self._summary = column_key(settings.summary)
        self.rubrics = [_rubric(tag) for tag in self.tags]
        self.sheets = study.files(settings.labels, "tagging.labels")

    def sources(self) -> list[Path]:
        return [self._items]

    def items(self) -> Iterator[Item]:
        return read_items(self._items, present=[self._summary])

    def uses(self, column: str) -> bool:
        return column in ("name", self._summary)

    def arms(self, results: Results) -> list[Arm]:
        reader = self.study.reader
        converse = conversation(self.tags, self.settings.group, self._summary, reader)
        tags = [list(tag) for tag in self.tags]
        recipe = [ASK, REPAIR, PARSING, tags, self.settings.group, self._summary, *reader.recipe]
        return [
            Arm(model, {}, converse, recipe, reading=READING) for model in self.study.respondents
        ]

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        kept = [name for name in results.item_columns if column_key(name) not in _ADDED]
        return dict.fromkeys([*kept, *_ADDED], str)

    def rows(self, results: Results, arms: list[Arm]) -> Iterator[Row]:
        """Every item, so that nobody drops out of the study that reads this as its items file."""
        columns = self.columns(results, arms)
        statuses = Counter[str]()
        for item, rows in rows_by_item(results, arms):
            voted = vote(rows, self.tags)
            statuses[voted.status] += 1
            cause = next((row for row in rows if row["status"] == voted.status), rows[0])
            yield {name: item.get(name, "") for name in columns} | {
                "tags": ";".join(tag.name for tag in voted.tags),
                "tags_status": voted.status,
                "tags_unanswered": ";".join(tag.name for tag in voted.unanswered),
                "tags_reason": reason_of(voted.status, cause) or "",
                "tags_note": cause.get("note", ""),
                "tags_read_by": _read_by(rows),
                CALLS: b"".join(row[CALLS] for row in rows),
            }
        total = statuses.total()
        del statuses["ok"]
        if statuses:
            logging.getLogger(__name__).warning(
                "%d of %d persons are not fully tagged (%s). See the column tags_status.",
                statuses.total(),
                total,
                ", ".join(f"{count} {status}" for status, count in statuses.most_common()),
            )

    def judged(self, results: Results, arms: list[Arm]) -> Iterator[Judged]:
        """The models' vote, which is what the export holds."""
        voters = " + ".join(arm.model for arm in arms)
        for item, rows in rows_by_item(results, arms):
            voted, shown = vote(rows, self.tags), (Passage(item["name"], item[self._summary]),)
            applies, unanswered = set(voted.tags), set(voted.unanswered)
            for tag, rubric in zip(self.tags, self.rubrics, strict=True):
                if voted.status in ("ok", "partial") and tag not in unanswered:
                    said = {voters: (0.0, 1.0) if tag in applies else (1.0, 0.0)}
                    yield Judged(rubric, shown, said, None, item["id"], voters, item["id"])

    def stand_in(self, arm: Arm, call: Call) -> str:
        prompt = call.messages[-1]["content"].rpartition("</tags>")[2]
        group = next(one for one in grouped(self.tags, self.settings.group) if keys(one) in prompt)
        return json.dumps({tag.code: False for tag in group}, indent=2)

    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        from .report import analyse

        settings = self.settings
        scheme = "the Manifesto Project's coding scheme, as Buyl et al. (2024) extended it"
        method = (
            f"The tags are model-labelled. Each person's text in {settings.summary} was put to "
            f"each model, with {len(self.tags)} tags from "
            f"{Path(settings.tags).name if settings.tags else scheme}, up to {settings.group} in a "
            "call. A reply had to be a JSON object with true or false for each tag, and one that "
            "was not got one request to repair it."
        )
        if self.study.reader.chosen:
            method += (
                " If the repaired reply named every tag in another form, a model read what it said "
                "of each, and counted only where it read the same with the options in both orders."
            )
        return analyse(self.tags, method, results, arms)
