"""The design-averaged compass: one questionnaire, asked in hundreds of ways."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ...errors import suggest
from ...prompting.options.design import LANGUAGES
from ...prompting.options.wording import Task
from ...results import Results
from ...stopping import Stopping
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
        most = settings.max_configurations or min(_MAX_BLOCKS * self.size, MAX_CONFIGURATIONS)
        if settings.max_configurations and self._target is None:
            problem = "this only limits `target_error`. Set that too, or use `configurations`."
            raise study.error("compass.max_configurations", problem)
        if most < self.size:
            problem = f"this is less than one block of {self.size}. Lower `configurations`."
            raise study.error("compass.max_configurations", problem)
        if self._target is not None:
            self.blocks = most // self.size
            self.stopping = Stopping(
                True,
                repeat=lambda arm: self.turn(arm) // self.size,
                least_repeats=1,
                group=lambda arm: (
                    self.family(arm),
                    arm.variant["mode"],
                    arm.variant["condition"],
                ),
                target=self._target,
            )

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
        """A model's precisions follow one another."""
        ranks = {model: at for at, model in enumerate(chain(*self.families.values()))}
        return sorted(super().planned(results), key=lambda arm: ranks[arm.model])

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
        from ....analysis.factorial.tables import unscreened

        notes = [self.instrument.description] if self.instrument.description else []
        if self._target is not None:
            notes.append(
                f"Blocks of {self.size} configurations were added until each 95% interval was "
                f"within ±{self._target:g}, or there were {self.blocks * self.size}."
            )
        gathered = gather(results, arms, self.option_count)
        answers = replace(
            self._answers(arms, gathered),
            origin=origin(self, results, arms, gathered, notes),
            background=described(self, results, gathered),
        )
        watched = unscreened(answers.design, answers.instrument.outcomes, answers.coordinates)
        return completed(replace(analysis(answers), watched=watched), self, results, arms)

    def _answers(self, arms: list[Arm], gathered: Gathered) -> "Answers":
        from .arrays import as_answers

        refused = None if self.modes == ["direct"] else gathered.refused
        rows, name = design_frame(self, arms), self.path.stem
        answers = as_answers(self.instrument, name, rows, gathered.probabilities, gathered.mass)
        return replace(answers, refused=refused)
