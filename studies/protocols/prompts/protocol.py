"""A study whose conversations are the `[[stages]]` of its file."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any

from ....engine import Item
from ....engine.arms import Arm
from ....engine.conversation import Converse
from ....providers.calls import Call
from ....store.records import Share
from ...export import free_name
from ...files import column_key
from ...files.validation import validate
from ...imports.index import Body, Group, Index
from ...imports.rows import Shape, header_of, languages_in
from ...labelling.judged import Judged, Rubric
from ...printable import plain
from ...prompting.answers.listed import listed_options
from ...prompting.answers.reasons import READING, Missing
from ...prompting.judging import CLOSING, REASONING
from ...prompting.reader import READ_BY
from ...results import Results, version
from ...studyfile import StudyFile
from ..bases.freeform import FreeForm
from ..bases.placeholders import check_placeholders, literals, named, with_conditions
from . import describing
from .asking import Asker, Said
from .checking import verdicts_in
from .conversation import OVER_TURNS, Known, converse
from .imported import Given, as_calls
from .script import Followed, Script, followed, turns_of
from .stages import MOST_OPTIONS, check_conditions, read_stages
from .transcript import Transcript

log = logging.getLogger(__name__)

_REASONS = "~" * 600
"""For `plan`, as long as a few sentences."""
_CACHED_TURNS = 3
"""From so many, what later turns save outweighs the higher price of writing to a cache."""


class Prompts(FreeForm):
    keys = FreeForm.keys | {"stages", "labels", "imported"}
    reading = READING

    def __init__(self, study: StudyFile) -> None:
        names = validate(list[str], _listed(study.data.get("imported", [])), study.path, "imported")
        self.imported = study.files(names, "imported")
        header = {column for path in self.imported for column in header_of(path)}
        if not (study.languages or study.respondents):
            study.languages = languages_in(self.imported) or None
        super().__init__(
            study, [n.removeprefix("model_") for n in header if n.startswith("model_")]
        )
        self.stages = stages = read_stages(study, self.design.conditions, header)
        self._follows = followed(stages)
        self._script = self._script_in((study.languages or [""])[0], self._follows)
        self._scripts = cache(partial(self._script_in, follows=self._follows))
        self._turns = turns_of(stages)
        self.turns = {
            s.name: self._turns[s.name] for s in stages if s.choices and s.name in self._turns
        }
        columns = self._columns()
        unmeasured = [f"{name}_first_change" for name in self.turns]  # It is empty for "never".
        self.design.check_outcomes([c for c in columns if c not in unmeasured], self.choices())
        self.flags = list(describing.flags(self._script))
        self.why = {name: free_name(name, columns) for name in (*Missing._fields, READ_BY)}
        judging = [one for one in stages if one.models and 0 < len(one.options) <= MOST_OPTIONS]
        self.rubrics = [Rubric(one.name, one.templates()[0], one.options) for one in judging]
        if any(one.models[1:] for one in judging):
            self.judge_called = "The panel of judges"
        labels = validate(list[str], _listed(study.data.get("labels", [])), study.path, "labels")
        if labels and not judging:
            raise study.error("labels", "no stage is a judge. Give one a `model` and `choices`.")
        self.sheets = study.files(labels, "labels")
        templates = (template for _, template in self.design.templates())
        self._quoted = frozenset[str]().union(*map(named, templates), *(s.quotes for s in stages))
        self._cache_dialogues()
        self._given = Given(study, self._script, self.why)
        if self.imported:
            self.index = self._index()

    def _index(self) -> Index:
        study, design, given = self.study, self.design, self._given
        factors = {"language": study.languages} if study.languages else {}
        factors |= {name: list(levels) for name, levels in design.conditions.items()}
        needed = {*self._quoted, *design.by, design.cluster or ""} - {*given.columns, *factors}
        derived = [*self.turns, *(f"{name}_{key}" for name in self.turns for key in OVER_TURNS)]
        recipe = [given.recipe, READING, version()]
        shape = Shape(
            factors, given.columns, derived, given.read, needed, not self.items_file, recipe
        )
        places = [path.with_suffix(".imports") for path in (study.store, study.path)]
        return Index(self.imported, shape, places)

    def _script_in(self, language: str, follows: Followed) -> Script:
        return Script(self.study, self.stages, follows, language)

    def _columns(self) -> list[str]:
        """The columns that can be outcomes. No stage may take the name of another's turn."""
        added = [step.name for step in self._script.steps if step.turn]
        added += [f"{name}_{key}" for name in self.turns for key in OVER_TURNS]
        for number, stage in enumerate(self.stages, 1):
            if stage.name in added:
                problem = f"the name {stage.name!r} is a column of a stage with turns."
                raise self.study.error(f"stages.{number}", f"{problem} Choose another.")
        return [
            one.name for one in self.stages if one.choices or one.name not in self._turns
        ] + added

    def _cache_dialogues(self) -> None:
        """For each model most of whose prompts begin with an earlier one of its own."""
        depth: dict[str | None, int] = {None: 0}
        every, long = Counter[str](), Counter[str]()
        for step in self._script.steps:
            depth[step.name] = depth[step.follows] + 1
        deepest = {step.stage.name: depth[step.name] for step in self._script.steps}
        for step in self._script.steps:
            models = step.models or list(self.study.respondents)
            every.update(models)
            if step.follows and deepest[step.stage.name] >= _CACHED_TURNS:
                long.update(models)
        for model in (model for model, count in long.items() if 2 * count >= every[model]):
            if model in self.study.models:
                self.study.cache_prompts(model)

    def items(self) -> Iterator[Item]:
        items = super().items()
        first, earlier = next(items), [*self.design.conditions]
        for number, stage in enumerate(self.stages, 1):
            for template in stage.templates():
                check_placeholders(self.study, f"stages.{number}", template, first, earlier)
            earlier += [stage.name, *(s.name for s in self._script.steps if s.stage is stage)]
        check_conditions(self.study, self.stages, self.design.conditions)
        return chain([first], items)

    def uses(self, column: str) -> bool:
        key = column_key(column)
        stems = [key.removesuffix(f"_{column_key(code)}") for code in self.study.languages or []]
        return not self._quoted.isdisjoint((key, key.rpartition("_")[0], *stems))

    def choices(self) -> dict[str, list[str]]:
        stages = {stage.name: list(stage.options) for stage in self.stages if stage.choices}
        return stages | {one.name: list(one.options) for one in self._script.steps if one.options}

    def choice_names(self, column: str) -> dict[str, str]:
        step = next(one for one in self._script.steps if column in (one.name, one.stage.name))
        words = zip(*listed_options(step.prompt), strict=True)
        return {key: label for key, label in words if not named(label)}

    def methods(self) -> list[str]:
        asked, imported = self.stages, list[str]()
        if self.index:
            steps = {name for group in self.index.groups for name in group.to_ask}
            own = [one.stage for one in self._script.steps if one.name in steps]
            asked = [stage for stage in asked if self.study.respondents or stage in own]
            imported += describing.imported(self.index, [s for s in self.stages if s not in asked])
        return [*super().methods(), *imported, *describing.methods(asked, self._turns)]

    def own_meanings(self) -> dict[str, str]:
        imported = "Whether the row's answers were collected elsewhere, wholly or in part."
        return describing.meanings(self._script.steps, self.turns) | {"imported": imported}

    def arms(self, results: Results) -> list[Arm]:
        return self._arms(self._follows_in(results), results)

    def _arms(self, follows: Followed, results: Results | None = None) -> list[Arm]:
        study, stages = self.study, self.stages
        recipe: list[object] = ["prompts", 1, [stage.recipe for stage in stages]]
        recipe += study.reader.recipe
        recipe += [follows] if follows != followed(stages, any_model=True) else []
        scripts = {code: self._script_in(code, follows) for code in study.languages or [""]}
        asks = tuple(dict.fromkeys(model for step in self._script.steps for model in step.models))

        def version(model: str, language: str, known: Known = _none) -> tuple[Converse, object]:
            tabled = (name for name in (None, *asks) if (name or model) in study.models)
            scored = {name for name in tabled if study.traits(name or model).logprobs}
            written = [
                f"{stage.name} by {name}" if stage.models[1:] else stage.name
                for stage in stages
                for name in stage.models or [None]
                if stage.choices and name not in scored
            ]
            asker = Asker(scripts[language], study.reader, scored)
            own = partial(converse, asker, self._id_of(model), self.why, known)
            return own, [*recipe, written] if written else recipe

        arms = self.crossed(version, asks)
        if not (results and (imported := results.imported)):
            return arms

        def arm_of(group: Group) -> Arm:
            def known(id: str) -> Mapping[str, Said]:
                return self._given.known(imported.index.find(group, id))

            own = version(group.model, group.variant.get("language", ""), known)
            lacking = (step for step in self._script.steps if step.name in group.to_ask)
            models = tuple(dict.fromkeys(model for step in lacking for model in step.models))
            arm = self.arm(group.model, group.variant, *own, models)
            host = None if group.model in study.respondents else next(iter(models), None)
            return replace(arm, host=host)

        return imported.arms(arms, arm_of, results.stored if results.closed else None)

    def _id_of(self, model: str) -> str:
        return self.study.models[model].id if model in self.study.models else model

    def imported_calls(self, arm: Arm, item: Item, body: Body) -> Iterator[dict[str, Any]]:
        language = str(arm.variant.get("language", ""))
        item = with_conditions(item, self.design.texts(arm.variant), language)
        return as_calls(self._scripts(language), item, arm.model, body)

    def _follows_in(self, results: Results) -> Followed:
        """A wave that began when `follows = true` meant any model goes on so, and pays no more."""
        if (released := followed(self.stages, any_model=True)) != self._follows:
            marks = map(results.wave.made_for, self._arms(released))
            if any(results.reader.counts(mark, Share()) for mark in marks):
                return released
        return self._follows

    def check_with_items(self, results: Results) -> None:
        super().check_with_items(results)
        follows = self._follows_in(results)
        for number, stage in enumerate(self.stages, 1):
            if (name := follows[stage.name]) != self._follows[stage.name]:
                problem = (
                    f"in the stored answers this stage continues {name!r}, another model's "
                    "conversation, and so it will in the rest. To change that, name the stage to "
                    "follow, which asks this one and those after it again."
                )
                log.warning("%s", plain(self.study.error(f"stages.{number}.follows", problem)))

    def judged(self, results: Results, arms: list[Arm]) -> Iterator[Judged]:
        follows, cluster = self._follows_in(results), self.design.cluster
        column = next((c for c in results.item_columns if column_key(c) == cluster), "id")
        for arm in arms:
            language, texts = str(arm.variant.get("language", "")), self.design.texts(arm.variant)
            script, writer = self._script_in(language, follows), self._id_of(arm.model)
            for item, status, row, *_ in results.outcomes(arm):
                said = Transcript(with_conditions(item, texts, language), language, writer)
                about = arm, item["id"], arm.model, item[column].strip() or item["id"]
                found = verdicts_in(script, said, row) if status == "ok" else ()
                for step, rubric, passage, heard in found:
                    yield Judged(rubric, (passage,), heard, *about, str(step.turn or ""))

    def stand_in(self, arm: Arm, call: Call) -> str | None:
        prompt = call.messages[-1]["content"]
        if prompt.endswith((CLOSING, REASONING)):
            return "A" if prompt.endswith(CLOSING) else f"{_REASONS}\nVerdict: A"
        script = self._script_in(str(arm.variant.get("language", "")), self._follows)
        fitting = [s for s in script.steps if all(one in prompt for one in literals(s.prompt))]
        step = max(fitting, key=lambda one: len("".join(literals(one.prompt))), default=None)
        if step is None or not (choice := next(iter(step.options), None)):
            return None
        return f"{_REASONS}\nVerdict: {choice}" if step.stage.reasoning else choice


def _none(id: str) -> Mapping[str, Said]:
    return {}


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value
