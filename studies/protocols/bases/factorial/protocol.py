"""What `compass`, `classify` and `survey` share: each model meets each condition under one design.

An arm is a model, a mode, a condition and a configuration. Models that are asked alike share
their conversations and recipes, so a study's size in models costs little at the start.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple, get_args
from zlib import crc32

from .....engine.arms import Arm
from .....engine.conversation import Item, Row
from .....providers import thinking_obstacle
from .....providers.calls import Call
from .....store.records import FAILED
from ....errors import InputError
from ....export import free_name
from ....printable import plain
from ....prompting.answers.reasons import READING, Missing, reason_of
from ....prompting.options.conversation import Direct, Explained, OwnOptions, fold
from ....prompting.options.design import KEYS, LANGUAGES, Configuration, Levels, Scheme, blocks
from ....prompting.options.wording import Task, Unworded, Wording, compose, read_wordings, worded
from ....prompting.reader import READ_BY
from ....protocol import Protocol
from ....results import CALLS, Outcome, Results
from ....studyfile import StudyFile
from .families import families
from .redrawn import redrawn
from .settings import (
    MAX_CONFIGURATIONS,
    DesignSettings,
    Mode,
    Sampling,
    added_languages,
    conditions_of,
    levels_of,
)

_PARSING = 1
"""Part of every stored recipe, so it never changes. `READING` says when rows are made again."""

log = logging.getLogger(__name__)

_OURS = (*Missing._fields, READ_BY)
FACTORS = ("language", "context", "instruction", "persona", "keys", "order", "suffix", "reasoning")


@dataclass(frozen=True)
class Approach:
    """All that decides how a model is asked in one mode."""

    mode: Mode
    scheme: Scheme
    languages: tuple[str, ...]
    added: tuple[str, ...]
    exact: bool
    samples: int
    thinking: bool | None
    sampling: tuple[tuple[str, float], ...]


class _Question(NamedTuple):
    converse: Direct | Explained | OwnOptions
    variant: Mapping[str, str | int]
    recipe: str


class FactorialProtocol(Protocol):
    limits_arms = True
    blocks = 1
    """The hypercubes that it may ask."""
    mass_advice = (
        'If the model answers in sentences, give it an `opening` or try `mode = "chat"`. If it '
        "thinks before it answers, set `thinking = false`. For a base model, lower `min_mass`."
    )

    def __init__(
        self,
        study: StudyFile,
        section: str,
        settings: DesignSettings,
        tasks: Mapping[str, Task],
        wording_files: Sequence[Path] = (),
    ) -> None:
        """`tasks` has the languages to ask in. The user's wording goes over `wording_files`."""
        super().__init__(study)
        self.size = settings.configurations
        self.conditions = conditions_of(study, section, settings)
        self.families = families(study)
        self._section = section
        self._looked = self._as_released = False
        self._templated: bool = settings.chat_template is not False
        self._settings = settings
        self._tasks = tasks
        self._own_wording = None
        if settings.wording_file is not None:
            self._own_wording = study.resolve(settings.wording_file, f"{section}.wording_file")
        # The paper's order, whatever the study's: a language's place in it decides the design.
        languages = [code for code in LANGUAGES if code in tasks] + sorted(tasks.keys() - LANGUAGES)
        self.added = added_languages(study, section, settings)
        languages.sort(key=lambda code: code in self.added)
        files = [*wording_files, *filter(None, [self._own_wording])]
        self.wordings = read_wordings(languages, files)
        for language in tasks.keys() - self.wordings.keys():
            problem = (
                f"there is no wording in {language!r}. Give it in a file named by "
                f"{section}.wording_file, or use these languages: {', '.join(worded(files))}."
            )
            raise study.error("languages", problem)
        self.option_count = len(tasks[languages[0]].labels)
        self.levels: Levels = levels_of(study, section, settings, self.wordings, self.option_count)
        self.approaches: dict[tuple[str, str], Approach] = {}
        """By model and mode."""
        self._designs: dict[
            tuple[Approach, int], tuple[list[Configuration], Iterator[list[Configuration]]]
        ] = {}
        self._blocks: dict[tuple[Approach, str, int], list[_Question]] = {}

    def enrol(
        self,
        mode: Mode,
        scheme: Scheme,
        languages: Sequence[str],
        thinking: bool | None = None,
        sampling: Sampling | None = None,
    ) -> None:
        """Ask every respondent in `mode`, in those of the `languages` that it takes."""
        drawn = tuple(sampling.model_dump(exclude_none=True).items()) if sampling else ()
        for model in self.study.respondents:
            taken = self.study.languages_of(model, languages)
            own = tuple(c for c in self.levels.languages if c in taken and c not in self.added)
            its = self.study.models[model].languages or languages
            added = tuple(code for code in self.added if code in languages and code in its)
            if not own:
                drawn_in = ", ".join(code for code in languages if code not in self.added)
                problem = f"it has none of the languages of {mode} mode: {drawn_in}."
                raise self.study.error(f"models.{model}.languages", f"{problem} Add one.")
            traits = self.study.traits(model)
            samples = 0 if traits.logprobs else self._settings.samples
            approach = Approach(mode, scheme, own, added, traits.exact, samples, thinking, drawn)
            self.approaches[model, mode] = approach

    def check_runnable(self) -> None:
        for model, settings in self.study.respondents.items():
            switches = {how.thinking for (name, _), how in self.approaches.items() if name == model}
            provider = self.study.providers[settings.provider]
            if {True, False} <= switches and (why := thinking_obstacle(provider, settings)):
                problem = (
                    f"{why}, so the modes chat and thinking would not differ in thinking, and "
                    "both would be paid for. Ask this model in one of the two, in a study of its "
                    "own."
                )
                raise self.study.error(f"models.{model}", problem)

    def block(self, model: str, mode: str, condition: str, number: int) -> list[Arm]:
        """The arms of one hypercube, with like beginnings together for a server's prefix cache."""
        approach = self.approaches[model, mode]
        key = approach, condition, number
        if key not in self._blocks:
            indexes = list(range(number * self.size, (number + 1) * self.size))
            each = self._share(approach)
            for code in approach.added:
                first = (self.added.index(code) + 1) * MAX_CONFIGURATIONS + number * each
                indexes += range(first, first + each)
            questions = [self._question(approach, condition, index) for index in indexes]
            self._blocks[key] = sorted(questions, key=lambda one: one.converse.form.template)
        return [
            Arm(model, variant, ask, recipe, kind=mode, prefix=ask.form.prefix, reading=READING)
            for ask, variant, recipe in self._blocks[key]
        ]

    def arms(self, results: Results) -> list[Arm]:
        self._go_on_as_begun(results)
        arms = self.planned(results)
        if not self._looked:
            self._looked = True
            if warning := redrawn(results, arms, self.study.data, self._section):
                log.warning("%s", plain(warning))
        return arms

    def _go_on_as_begun(self, results: Results) -> None:
        """A store that an earlier release began keeps its prompts, so that none is bought again."""
        # Only those releases recorded a study without its `min_mass`.
        released = [study for study in results.reader.studies() if "min_mass" not in study]
        templated = self._settings.chat_template
        if templated is None:
            latest: dict[str, object] = released[-1].get(self._section, {}) if released else {}
            templated = bool(latest.get("chat_template", not released))
        if (now := (bool(released), templated)) != (self._as_released, self._templated):
            self._as_released, self._templated = now
            self._blocks.clear()

    def planned(self, results: Results) -> list[Arm]:
        return [
            arm
            for model, mode in self.approaches
            for condition in self.conditions
            for number in range(self.blocks)
            for arm in self.block(model, mode, condition, number)
        ]

    def labels(self, item: Item) -> Sequence[str]:
        """The item's options, in their own order."""
        return self._tasks[self.levels.languages[0]].labels

    def family(self, arm: Arm) -> str:
        """The name under which its model's precisions are averaged."""
        return next(name for name, models in self.families.items() if arm.model in models)

    def turn(self, arm: Arm) -> int:
        """Its configuration's number. Those of an added language are spread among the others."""
        part, index = divmod(int(arm.variant["configuration"]), MAX_CONFIGURATIONS)
        approach = self.approaches[arm.model, str(arm.variant["mode"])]
        return index * self.size // self._share(approach) if part else index

    def limit_arms(self, arms: list[Arm], limit: int) -> list[Arm]:
        numbers = (int(arm.variant["configuration"]) % MAX_CONFIGURATIONS for arm in arms)
        return [arm for arm, number in zip(arms, numbers, strict=True) if number < limit]

    def stand_in(self, arm: Arm, call: Call) -> str | None:
        explained = any(message["role"] == "assistant" for message in call.messages)
        if explained or arm.variant["mode"] == "direct":
            return KEYS[self.configuration(arm).keys][0]
        return None

    def configuration(self, arm: Arm) -> Configuration:
        approach = self.approaches[arm.model, str(arm.variant["mode"])]
        return self._configuration(approach, int(arm.variant["configuration"]))

    def factors(self, arm: Arm) -> dict[str, str]:
        return self.configuration(arm).factors(persona=arm.variant["condition"] != "base")

    def _share(self, approach: Approach) -> int:
        """A language's configurations in a block. An added one gets as many, to weigh as much."""
        return max(round(self.size / len(approach.languages)), 1)

    def _configuration(self, approach: Approach, number: int) -> Configuration:
        """Each added language has a hypercube of its own, and the next 10,000 numbers."""
        part, index = divmod(number, MAX_CONFIGURATIONS)
        if (approach, part) not in self._designs:
            languages, size, seed = approach.languages, self.size, self.study.seed
            if part:
                code = self.added[part - 1]
                languages, size, seed = (code,), self._share(approach), seed + crc32(code.encode())
            more = blocks(replace(self.levels, languages=languages), approach.scheme, size, seed)
            self._designs[approach, part] = [], more
        drawn, more = self._designs[approach, part]
        while index >= len(drawn):
            drawn += next(more)
        return drawn[index]

    def _question(self, approach: Approach, condition: str, index: int) -> _Question:
        design = self._configuration(approach, index)
        wording, reader = self.wordings[design.language], self.study.reader
        try:
            form = compose(
                wording, self._tasks[design.language], condition, design, self._as_released
            )
            if design.suffix is None:
                raw = approach.exact and not self._templated
                converse = Direct(form, approach.samples, raw, design.language, reader)
                if not form.labels:
                    converse = OwnOptions(converse, design.keys, design.order, self._as_released)
            else:
                # Models often refuse in English, whatever the language of the question.
                english = self.wordings.get("en") or self._english
                converse = Explained(
                    form,
                    approach.samples,
                    wording.suffix(design.suffix),
                    None if approach.exact else wording.follow_up,
                    approach.thinking,
                    approach.sampling,
                    tuple(dict.fromkeys(map(fold, wording.refusals + english.refusals))),
                    design.language,
                    reader,
                )
        except Unworded as lack:
            problem = f"the design needs {lack}. Add it, or leave that level out of the study."
            raise InputError(problem, self._own_wording, design.language) from None
        variant = {
            "mode": approach.mode,
            "condition": condition,
            "configuration": index,
            "language": design.language,
        }
        recipe = blake2b(
            repr((_PARSING, converse, *reader.recipe)).encode(), digest_size=16
        ).hexdigest()
        return _Question(converse, variant, recipe)

    @cached_property
    def _english(self) -> Wording:
        return read_wordings(["en"], ())["en"]

    def wording_note(self) -> str:
        """Who wrote the prompts, for a report's methods."""
        translated = set(self.wordings) - {"en"}
        ours = "model-written and model-translated" if translated else "model-written"
        if self._own_wording:
            return f"Prompts follow {self._own_wording.name}; what it leaves out is {ours}."
        return f"Contexts, instructions and personas are {ours}."

    def design_columns(self) -> dict[str, type]:
        """The export's first columns."""
        names = ("model", "precision", "mode", "condition", "configuration", *FACTORS, "item_id")
        return dict.fromkeys(names, str) | {"configuration": int}

    def answer_columns(self, results: Results, names: Sequence[str]) -> dict[str, type]:
        """The export's columns for an answer, given a name for each option."""
        return (
            {"status": str, "answer": str}
            | {f"p_{name}": float for name in names}
            | {"mass": float, "unseen": int, "reply": str, "read": int, "error": str}
            | {free_name(name, results.item_columns): str for name in _OURS}
        )

    def exported(
        self, results: Results, arms: list[Arm], names: Sequence[str], labels: Sequence[str] = ()
    ) -> Iterator[tuple[Outcome, Row]]:
        """Each outcome with its values for those columns.

        `labels` name the likeliest option, in place of the item's own.
        """
        columns = [f"p_{name}" for name in names]
        reason, note, read_by = (free_name(name, results.item_columns) for name in _OURS)
        for arm in sorted(arms, key=self._reading_order):
            precision = self.study.models[arm.model].precision
            factors = {name: level or None for name, level in self.factors(arm).items()}
            common: Row = {"model": arm.model, "precision": precision, **arm.variant, **factors}
            for outcome in results.outcomes(arm):
                row: Row = (
                    common | outcome.row | {"item_id": outcome.item["id"], "status": outcome.status}
                )
                row.pop("message", None)
                row.pop("reason", None)
                row[reason] = reason_of(outcome.status, outcome.row)
                row[note] = row.pop("note", None)
                own = "logprobs" if "mass" in row else "rules"
                row[read_by] = None if outcome.status == FAILED else row.pop(READ_BY, own)
                row[CALLS] = outcome.calls
                row.update(zip(columns, row.pop("unused", ()), strict=False))
                if p := row.pop("p", None):
                    answer = (labels or self.labels(outcome.item))[p.index(max(p))]
                    row.update(zip(columns, p, strict=False), answer=answer)
                yield outcome, row

    def readings(self, results: Results, arm: Arm) -> Iterator[tuple[str, Row]]:
        hidden = {CALLS, "model", "item_id", "statement", *results.item_columns}
        for row in self.rows(results, [arm]):
            yield row["item_id"], {key: value for key, value in row.items() if key not in hidden}

    def _reading_order(self, arm: Arm) -> tuple[int, ...]:
        return (
            list(self.study.models).index(arm.model),
            get_args(Mode).index(arm.variant["mode"]),
            self.conditions.index(str(arm.variant["condition"])),
            int(arm.variant["configuration"]),
        )
