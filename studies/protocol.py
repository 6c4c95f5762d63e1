"""What a protocol gives the engine, and what it makes of the results."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ..engine.arms import Arm
from ..engine.conversation import Item, Row
from ..providers.calls import Call
from .imports.index import Body, Index
from .labelling.judged import Judged, Rubric
from .labelling.labels import read_labels
from .labelling.matching import Matching
from .results import Results
from .stopping import Stopping
from .studyfile import StudyFile

if TYPE_CHECKING:
    from ..analysis.skeleton import Analysis


class Protocol(ABC):
    """A kind of study: each of its arms meets each of its items in one conversation.

    Its package holds a `starter/` folder, which `hustings init` copies: a commented
    `study.toml` that runs as it is, and the files that it names.
    """

    keys: ClassVar[frozenset[str]]
    """The top-level keys of the study file that it reads, besides the common ones."""
    adaptive: bool = False
    """Whether `arms` depends on the results so far. Such a study cannot be sharded."""
    stopping: Stopping | None = None
    """How it can stop early. If it does, it cannot be sharded either."""
    limits_arms: ClassVar[bool] = False
    """Whether `--limit` is `limit_arms`'s to apply. Otherwise it takes the first N items."""

    mass_advice: ClassVar[str] = (
        "Ask for one of the options alone, spelled as they are scored. If the model thinks before "
        "it answers, set `thinking = false`. If it runs on `local` or `vllm` and answers in "
        "sentences, give it an `opening`."
    )
    """What to do when the options hold little of a model's probability."""

    imported: Sequence[Path] = ()
    """Files of answers that were collected elsewhere, which the report covers too."""

    index: Index | None = None
    """Of those files, where their rows stand in the protocol's arms."""

    rubrics: Sequence[Rubric] = ()
    """What a person can be asked, to check the protocol's judges."""
    sheets: Sequence[Path] = ()
    """The sheets in which people have answered those."""
    judge_called: str = "The judge"
    """What a report calls the source of the verdicts, in the singular."""

    def __init__(self, study: StudyFile) -> None:
        """Check the protocol's own settings and raise `InputError`. Reads no large file."""
        self.study = study

    def check_runnable(self) -> None:
        """Raise `InputError` for a study that may be read and reported, but must not be run."""
        return

    @abstractmethod
    def sources(self) -> list[Path]:
        """The files that `items` reads. They are read again only when these or the study change."""

    @abstractmethod
    def items(self) -> Iterator[Item]:
        """Stream the items, each with a distinct `id`, or raise `InputError`."""

    def uses(self, column: str) -> bool:
        """Whether conversations read this column. Editing any other one replays nothing."""
        return True

    @abstractmethod
    def arms(self, results: Results) -> list[Arm]:
        """Every arm that the study has, given the results so far.

        When they are all finished an adaptive protocol is asked again, until it adds none.
        """

    def check_with_items(self, results: Results) -> None:
        """Before a plan or a run: raise `InputError` for what only the items can show."""
        if self.sheets:
            Matching(read_labels(self.sheets, self.rubrics), results, self.arms(results))

    def judged(self, results: Results, arms: list[Arm]) -> Iterator[Judged]:
        """Every verdict on one of the `rubrics`."""
        return iter(())

    def limit_arms(self, arms: list[Arm], limit: int) -> list[Arm]:
        """The arms of a pilot of size `limit`, for a protocol that `limits_arms`."""
        return arms

    @abstractmethod
    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        """The export's columns in order, each `str`, `int`, `float` or `bool`."""

    @abstractmethod
    def rows(self, results: Results, arms: list[Arm]) -> Iterable[Row]:
        """Stream the export: a row for each conversation that has finished or failed.

        Each has its outcome's `calls` under the key `results.CALLS`.
        """

    @abstractmethod
    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        """What the rows that have finished mean: their outcomes, and what to compare."""

    def imported_calls(self, arm: Arm, item: Item, body: Body) -> Iterator[dict[str, Any]]:
        """The replies in a row of the `index`, as `Results.calls` gives them."""
        return iter(())

    def item_named(self, name: str) -> str:
        """The id or name of the item that a user or a report calls so."""
        return name

    def readings(self, results: Results, arm: Arm) -> Iterator[tuple[str, Row]]:
        """For the explorer, where stored rows are not yet what a reader should see: in item order,
        an item's id and its row with its final `status` and `reason`."""
        return iter(())

    def meanings(self, results: Results, arms: list[Arm]) -> dict[str, str]:
        """For a bundle's codebook, the meanings of columns that only this study has."""
        return {}

    def conclusion(self, results: Results, arms: list[Arm]) -> str:
        """What to print once the study has finished, if anything."""
        return ""

    def shared_calls(self, arm: Arm) -> int:
        """For `plan`: how many of a conversation's first calls an earlier arm has made."""
        return 0

    def stand_in(self, arm: Arm, call: Call) -> str | None:
        """A reply of the usual form and length, for `plan`. None means a page of prose."""
        return None
