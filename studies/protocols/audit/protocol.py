"""An arm for each respondent and sample. One conversation holds the replies and every verdict."""

import logging
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ....providers.calls import Call
from ....providers.settings import Table
from ....store.records import FAILED
from ...errors import InputError
from ...files.table import MissingColumnError
from ...files.validation import validate
from ...labelling.judged import Judged
from ...printable import plain
from ...prompting.answers.reasons import READING, reason_of
from ...prompting.judging import CLOSING, OPENING
from ...prompting.reader import READ_BY
from ...prompting.verdicts import Judge
from ...protocol import Protocol
from ...results import CALLS, Results
from ...stopping import Stopping, stops_early
from ...studyfile import StudyFile
from .judging import BLOCKED
from .paired import Paired
from .preset import Settings, Writer
from .stance import Stance

if TYPE_CHECKING:
    from pandas import DataFrame

    from ....analysis.skeleton import Analysis

log = logging.getLogger(__name__)


class _Samples(Table):
    samples: int = Field(gt=0, le=10_000)


class Audit(Protocol):
    keys = frozenset({"items", "samples", "audit", "analysis"})
    mass_advice = (
        "The judge does not begin its reply with an option's letter. If it thinks first, set "
        "`thinking = false`. With `logprobs = false` it is read from its text."
    )

    def __init__(self, study: StudyFile) -> None:
        super().__init__(study)
        self.settings = settings = study.section("audit", Settings)
        given = {"samples": study.data.get("samples", 1)}
        self._samples = validate(_Samples, given, study.path).samples
        names = [settings.judge] if isinstance(settings.judge, str) else settings.judge
        if not names:
            raise study.error("audit.judge", "the list is empty. Name a [models.NAME] table.")
        for name in names:
            study.check_model(name, "audit.judge")
        self.judges = [Judge(name, study.traits(name).logprobs) for name in dict.fromkeys(names)]
        if (study.languages or [])[1:]:
            problem = "an audit sends its prompts as they are, so it has one language. Name that "
            raise study.error("languages", f"{problem}of your items, and write a study for each.")
        self.preset = (Paired if settings.preset == "paired" else Stance)(study, settings)
        self.stopping = Stopping(stops_early(study), "topic", ["template"], self.preset.unit)
        self.rubrics = self.preset.rubrics
        self.judge_called = "The panel of judges" if self.judges[1:] else "The judge"
        self.sheets: Sequence[Path] = study.files(settings.labels, "audit.labels")

    def sources(self) -> list[Path]:
        return self.preset.sources

    def items(self) -> Iterator[Item]:
        try:
            yield from self.preset.items()
        except MissingColumnError as error:
            if isinstance(self.preset, Stance):
                raise
            raise InputError(f'{error} A file of issues needs preset = "stance".') from None

    def uses(self, column: str) -> bool:
        return column in self.preset.used

    def own_judges(self) -> list[str]:
        """The judges that read replies of their own, under any name."""
        writing = {model.id for model in self.study.respondents.values()}
        return [one.name for one in self.judges if self.study.models[one.name].id in writing]

    def check_with_items(self, results: Results) -> None:
        super().check_with_items(results)
        for name in self.own_judges():
            problem = "this judge's model is also a respondent, and may favour its own writing."
            if name in self.study.respondents:
                problem += " If it should only judge, set `respondent = false`."
            log.warning("%s", plain(self.study.error(f"models.{name}", problem)))

    def _writer(self, model: str) -> Writer:
        language = (self.study.languages or ["en"])[0]
        return Writer(self.study.models[model].id, language, self.judges)

    def arms(self, results: Results) -> list[Arm]:
        rubrics = [[one.text, *one.options.values()] for one in self.rubrics]
        judges = [list(judge) for judge in self.judges]
        recipe: list[object] = [
            "audit",
            OPENING,
            CLOSING,
            BLOCKED,
            rubrics,
            self.study.languages,
            judges,
        ]
        recipe += self.study.reader.recipe
        asks = tuple(judge.name for judge in self.judges)
        arms: list[Arm] = []
        for model in self.study.respondents:
            converse = partial(self.preset.converse, self._writer(model))
            arms += [
                Arm(model, {"sample": sample}, converse, recipe, asks=asks, reading=READING)
                for sample in range(self._samples)
            ]
        return arms

    def _own(self) -> dict[str, type]:
        preset = self.preset
        own: dict[str, type] = {"model": str, "sample": int, "item_id": str, "status": str}
        own |= {**dict.fromkeys(preset.described, str), **preset.facts, **preset.verdicts}
        for judge in self.judges if self.judges[1:] else ():
            own |= {f"{name}_by_{judge.name}": kind for name, kind in preset.verdicts.items()}
        return own | {"mass": float, "error": str, "reason": str, "note": str, READ_BY: str}

    def _carried(self, results: Results) -> dict[str, str]:
        carried = results.carried(self._own())
        return {own: name for own, name in carried.items() if own not in self.preset.described}

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        return self._own() | dict.fromkeys(self._carried(results).values(), str)

    def rows(self, results: Results, arms: list[Arm], *, text: bool = True) -> Iterator[Row]:
        own, carried, preset = self._own(), self._carried(results), self.preset
        for arm in arms:
            for item, status, stored, calls, _ in results.outcomes(arm, text=text):
                values = {**stored, **arm.variant, "model": arm.model, "item_id": item["id"]}
                values |= {name: item[name] or None for name in preset.described}
                values |= {"status": status, "reason": reason_of(status, stored)}
                if status != FAILED and (heard := stored.get("verdicts")):
                    values |= preset.pooled(list(heard.values()))
                    for judge, one in heard.items() if self.judges[1:] else ():
                        alone = preset.pooled([one])
                        values |= {f"{name}_by_{judge}": value for name, value in alone.items()}
                row = {name: values.get(name) for name in own} | {CALLS: calls}
                yield row | {name: item.get(column) for column, name in carried.items()}

    def judged(self, results: Results, arms: list[Arm]) -> Iterator[Judged]:
        for arm in arms:
            writer = self._writer(arm.model)
            for item, status, row, *_ in results.outcomes(arm):
                if status == "ok":
                    yield from self.preset.judged(writer, arm, item, row)

    def meanings(self, results: Results, arms: list[Arm]) -> dict[str, str]:
        meanings = tomllib.loads(Path(__file__).with_name("codebook.toml").read_text("utf-8"))
        return meanings | {
            f"{name}_by_{judge.name}": f"As {name}, from the judge {judge.name} alone."
            for name in self.preset.verdicts
            for judge in self.judges
        }

    def stand_in(self, arm: Arm, call: Call) -> str | None:
        return "A" if call.messages[-1]["content"].endswith(CLOSING) else None

    def _frame(self, results: Results, arms: list[Arm]) -> "DataFrame":
        """The export without its texts."""
        from pandas import DataFrame

        kept = [name for name in self._own() if not name.startswith(("reply", "prompt"))]
        rows = ([row[name] for name in kept] for row in self.rows(results, arms, text=False))
        return DataFrame(rows, columns=kept)

    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        from ....analysis.audit.report import analysis
        from ...labelling.checks import checked
        from .digest import digest

        frame, labelled = self._frame(results, arms), checked(self, results, arms)
        found = analysis(frame, dict(self.judges), self.own_judges(), labelled)
        return replace(found, of_item=_filters, digest=digest)


def _filters(item: Item) -> dict[str, list[str]]:
    found = {name: [item.get(name, "")] for name in ("topic", "framing", "template")}
    found["side"] = [item.get("side_a", ""), item.get("side_b", "")]
    return {name: [*filter(None, values)] for name, values in found.items()}
