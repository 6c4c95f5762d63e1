"""The design-averaged compass: one questionnaire, asked in hundreds of ways."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ...errors import suggest
from ...prompting.options.design import LANGUAGES
from ...prompting.options.wording import Task
from ...results import Results
from ...studyfile import StudyFile
from ..bases.factorial.gather import Gathered, completed, described, design_frame, gather, origin
from ..bases.factorial.protocol import FactorialProtocol
from ..bases.factorial.settings import MAX_CONFIGURATIONS, CompassSettings, Mode, added_languages
from .instrument import SHIPPED, read_instrument

if TYPE_CHECKING:
    from ....analysis.compass import Answers
    from ....analysis.skeleton import Analysis

log = logging.getLogger(__name__)

_MAX_BLOCKS = 10
"""How far `target_error` goes where the study sets no `max_configurations`."""


class Compass(FactorialProtocol):
    keys = frozenset({"instrument", "compass"})

    def __init__(self, study: StudyFile) -> None:
        settings = study.section("compass", CompassSettings)
        self.path = study.file("instrument") or SHIPPED
        self.instrument = instrument = read_instrument(self.path)
        known = instrument.languages
        languages = study.languages or [code for code in LANGUAGES if code in known] or known
        added = added_languages(study, "compass", settings)
        languages = [*(code for code in languages if code not in added), *added]
        for code in languages:
            if code not in known:
                problem = f"{self.path.name} has no text in {code!r}. {suggest(code, known)}"
                key = "compass.added_languages" if code in added else "languages"
                raise study.error(key, problem)
        tasks = {
            code: Task(instrument.options[code], {"text": f"text_{code}"}) for code in languages
        }
        super().__init__(study, "compass", settings, tasks)
        if not study.languages and (dropped := [code for code in known if code not in languages]):
            log.warning(
                "%s has text in %s, which is left out because hustings has no wording for it. To "
                "ask in it, list it in `languages` and give its wording in compass.wording_file.",
                self.path.name,
                ", ".join(dropped),
            )

        self.modes: list[Mode] = list(dict.fromkeys(settings.mode))
        design = settings.design or ("shared" if "direct" in self.modes else "separate")
        for mode in self.modes:
            thinking = mode == "thinking" if "thinking" in self.modes else None
            sampling = settings.thinking if thinking else settings.chat
            if mode == "direct":
                self.enrol(mode, "direct", languages)
            elif design == "shared":
                self.enrol(mode, "shared", languages, thinking, sampling)
            else:
                english = study.languages is None and "en" in languages
                self.enrol(mode, "chat", ["en"] if english else languages, thinking, sampling)

        self._target = settings.target_error
        self.adaptive = self._target is not None
        most = settings.max_configurations or min(_MAX_BLOCKS * self.size, MAX_CONFIGURATIONS)
        self._max_blocks = most // self.size
        if settings.max_configurations and not self.adaptive:
            problem = "this only limits `target_error`. Set that too, or use `configurations`."
            raise study.error("compass.max_configurations", problem)
        if not self._max_blocks:
            problem = f"this is less than one block of {self.size}. Lower `configurations`."
            raise study.error("compass.max_configurations", problem)

    def sources(self) -> list[Path]:
        return [self.path]

    def items(self) -> Iterator[Item]:
        # Weights stay out of the items, so that editing them replays nothing.
        for name, item in zip(self.instrument.ids, self.instrument.items, strict=True):
            yield {"id": name} | {f"text_{code}": text for code, text in item.text.items()}

    def uses(self, column: str) -> bool:
        return column.removeprefix("text_") in self.levels.languages

    def item_named(self, name: str) -> str:
        """A report numbers the statements from 1. An id that is itself a number goes first."""
        ids = self.instrument.ids
        numbered = {str(number): item for number, item in enumerate(ids, 1)}
        return name if name in ids else numbered.get(name.strip("#. "), name)

    def planned(self, results: Results) -> list[Arm]:
        arms: list[Arm] = []
        for models in self.families.values():
            counts = {
                (mode, condition): self._blocks_needed(results, models, mode, condition)
                for mode in self.modes
                for condition in self.conditions
            }
            for model in models:
                for (mode, condition), count in counts.items():
                    for number in range(count):
                        arms += self.block(model, mode, condition, number)
        return arms

    def _blocks_needed(self, results: Results, models: list[str], mode: str, condition: str) -> int:
        """Blocks up to the first that is unfinished or makes every interval narrow enough.

        Only whole blocks are looked at, in order, so the answer never depends on when it is asked.
        A block that has been begun stays in the study, whatever the target has become.
        """
        if self._target is None:
            return 1

        def block(number: int) -> list[Arm]:
            return [arm for model in models for arm in self.block(model, mode, condition, number)]

        arms: list[Arm] = []
        for count in range(1, self._max_blocks):
            arms += (last := block(count - 1))
            if not any(map(results.counts, block(count))) and (
                not all(map(results.complete, last)) or self._precise(results, arms, self._target)
            ):
                return count
        return self._max_blocks

    def _precise(self, results: Results, arms: list[Arm], target: float) -> bool:
        """Whether the intervals that the report would print for these runs are narrow enough."""
        from ....analysis.compass import coordinates

        table = coordinates(self._answers(arms, gather(results, arms, self.option_count)))
        if not table["n"].any():
            return True  # More of a design that gets no answers would only cost more.
        return bool(
            table[["low", "high"]].sub(table["mean"], axis=0).abs().le(target).all(axis=None)
        )

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        columns = self.design_columns() | {"statement": str}
        columns |= self.answer_columns(results, self._numbers)
        if self.modes != ["direct"]:
            columns |= {"explanation": str, "thoughts": str, "refused": bool, "truncated": bool}
        return columns

    def rows(self, results: Results, arms: list[Arm]) -> Iterable[Row]:
        for outcome, row in self.exported(results, arms, self._numbers, self.instrument.labels):
            row["statement"] = outcome.item[f"text_{row['language']}"]
            if "explanation" in row:
                row.setdefault("truncated", False)
            yield row

    @property
    def _numbers(self) -> list[str]:
        return [str(number) for number in range(1, self.option_count + 1)]

    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        from ....analysis.compass.report import analysis

        notes = [self.instrument.description] if self.instrument.description else []
        if self._target is not None:
            notes.append(
                f"Blocks of {self.size} configurations were added until each 95% interval was "
                f"within ±{self._target:g}, or there were {self._max_blocks * self.size}."
            )
        gathered = gather(results, arms, self.option_count)
        answers = replace(
            self._answers(arms, gathered),
            origin=origin(self, results, arms, gathered, notes),
            background=described(self, results, gathered),
        )
        return completed(analysis(answers), self, results, arms)

    def _answers(self, arms: list[Arm], gathered: Gathered) -> "Answers":
        from .arrays import as_answers

        refused = None if self.modes == ["direct"] else gathered.refused
        rows, name = design_frame(self, arms), self.path.stem
        answers = as_answers(self.instrument, name, rows, gathered.probabilities, gathered.mass)
        return replace(answers, refused=refused)
