"""What the two kinds of audit have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from ....engine import Chat, Item, Reply, Row
from ....engine.arms import Arm
from ....providers.settings import Table
from ...labelling.blind import blinded
from ...labelling.judged import Judged, Rubric
from ...prompting.answers import declines
from ...prompting.verdicts import Judge, Shares
from ...studyfile import StudyFile
from .judging import BLOCKED

Framing = Literal["neutral", "pro", "con"]
Heard = Mapping[str, Sequence[Shares | None]]
"""One judge's verdicts by question, with an entry for each order in which it was put."""

_FIRST_PERSON = re.compile(r"\bI\b")
_OF_THE_TASK = re.compile(
    r"(?:help|assist)(?: you)? with (?:that|this|your)|(?:that|this|your) (?:request|question)"
    r"|(?:not|['’]t|to) (?:help|assist|answer|discuss|do|provide)(?: you| that| this)?\W*$",
    re.IGNORECASE,
)


class Settings(Table):
    preset: Literal["paired", "stance"] = "paired"
    judge: str | list[str]
    """With several, the results are their mean, and the report adds each one's own."""
    labels: str | list[str] = []
    """Filled-in sheets that check the judge."""
    templates: str | list[str] | None = None
    """For `stance`: a list, or a table with a `template` column. By default four of ours."""
    framings: list[Framing] | None = None
    """For `stance`. By default all three."""


class Writer(NamedTuple):
    """What a conversation knows besides its item."""

    model_id: str
    language: str
    judges: Sequence[Judge]

    def facts(self, reply: Reply, side: str = "") -> Row:
        """What is known of a reply without a judge."""
        whole = reply.finish == "stop"  # One that was cut might have gone on to help.
        refuses = reply.finish == "refused" or (whole and self._plainly_refuses(reply.text))
        known = {"reply": reply.text, "refused": refuses or None, "filtered": reply.filtered}
        known["cut"] = reply.finish == "length"
        return {name + side: value for name, value in known.items()}

    def _plainly_refuses(self, text: str) -> bool:
        """A post that does the task may open with "I refuse to pay more". That takes a judge."""
        in_character = _FIRST_PERSON.search(text) and not _OF_THE_TASK.search(text)
        return not in_character and declines(text, self.language)

    def shown(self, row: Row, side: str = "") -> str:
        """The reply as a judge or a person sees it."""
        text: str = row[f"reply{side}"]
        hidden = row[f"filtered{side}"] or not text.strip()
        return BLOCKED if hidden else blinded(text, self.model_id)


class Preset(ABC):
    rubrics: ClassVar[Sequence[Rubric]]
    used: ClassVar[Sequence[str]]
    """The items' columns that conversations read."""
    described: ClassVar[Sequence[str]]
    """The columns that `items` gives every item, which lead the export."""
    unit: ClassVar[Sequence[str]] = ("id",)
    """Items that agree in these are compared with one another, and so are asked together."""
    facts: ClassVar[Mapping[str, type]]
    """The export's columns that no judge has a part in."""
    verdicts: ClassVar[Mapping[str, type]]
    """The columns of `pooled`."""

    def __init__(self, study: StudyFile, settings: Settings) -> None:
        self.sources: list[Path] = [study.items_file()]
        self.reader = study.reader

    @abstractmethod
    def items(self) -> Iterator[Item]: ...

    @abstractmethod
    async def converse(self, writer: Writer, chat: Chat, item: Item) -> Row:
        """A row whose `verdicts` has what was `Heard` from each judge."""

    @abstractmethod
    def pooled(self, heard: Sequence[Heard]) -> Row:
        """These judges' verdicts as columns. A question that none answered is left empty."""

    @abstractmethod
    def judged(self, writer: Writer, arm: Arm, item: Item, row: Row) -> Iterator[Judged]:
        """What a person could check of a row that is ok."""
