"""Questions with options of their own, asked under the compass's design."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ....providers.calls import Call
from ....providers.settings import Table
from ...errors import suggest
from ...files import column_key, read_table, split_tags
from ...files.validation import Text, validate
from ...prompting.options.conversation import BETWEEN_OPTIONS, OWN_COLUMNS
from ...prompting.options.design import KEYS, fitting_keys
from ...prompting.options.wording import CONDITIONS, Task
from ...results import Results
from ...studyfile import StudyFile
from ..bases.design import Design
from ..bases.factorial.gather import described, design_frame, gather, levels_of, origin
from ..bases.factorial.protocol import Approach, FactorialProtocol
from ..bases.factorial.settings import Count, DesignSettings, Some, added_languages, chosen
from ..bases.groups import Respondent, describe
from .published import Format, format_of
from .questions import SurveyQuestion, misplaced, read_questions, spelling
from .references import COLUMNS, Shares, read_references

if TYPE_CHECKING:
    from ....analysis.skeleton import Analysis
    from ....analysis.survey.poll import Poll
    from ....analysis.survey.questions import Groups, Questions

_WORDING = Path(__file__).with_name("wording.toml")
_NAMED = ("similarity", "group", "condition")
"""The outcome and the factors, for `[analysis.about]`."""
_TAKEN = ("model", "item_id", "language", "cluster", "flag", "reason")


class _Files(Table):
    items: Some[Text]


class SurveySettings(DesignSettings):
    configurations: Count = 16
    """Ways to put each question. A multiple of 4 balances the orders."""
    samples: Annotated[int, Field(ge=1, le=1000)] = 4
    references: str | None = None
    """The table of the groups' shares."""
    groups: Some[Text] | None = None
    """Those of the references to compare with."""
    no_answer: Some[Text] | None = None
    """More options to leave out, as "Don't know" is."""
    personas: dict[Text, Text] = {}
    """One's own conditions, each with the text that opens its prompts."""


class Survey(FactorialProtocol):
    keys = frozenset({"items", "survey", *Design.keys})
    mass_advice = (
        "If the model answers in sentences, give it an `opening`. If it thinks before it answers, "
        "set `thinking = false`. For a base model, lower `min_mass`."
    )

    def __init__(self, study: StudyFile) -> None:
        self.settings = settings = study.section("survey", SurveySettings)
        if "items" not in study.data:
            study.items_file()
        names = validate(_Files, {"items": study.data["items"]}, study.path).items
        self._files: dict[Path, Format] = {}
        self._sources: list[Path] = []
        for name in names:
            path = study.resolve(name, "items")
            self._files[path] = kind = format_of(path)
            beside = [study.resolve(str(Path(name).with_name(n)), "items") for n in kind.beside]
            self._sources += [path, *beside]
        self._references = None
        if settings.references is not None:
            self._references = study.resolve(settings.references, "survey.references")
            self._sources.append(self._references)
        if "true_false" in (settings.keys or ()):
            raise study.error(
                "survey.keys", "a survey takes letters or numbers. Remove true_false."
            )
        for name in settings.personas.keys() & CONDITIONS:
            raise study.error(f"survey.personas.{name}", "this name is built in. Choose another.")

        first = next(iter(self._files.values()))
        languages = study.languages or [first.language]
        languages = [*languages, *added_languages(study, "survey", settings)]
        tasks = dict.fromkeys(languages, Task((), {name: name for name in OWN_COLUMNS}))
        common = settings.model_copy(update={"conditions": None})
        super().__init__(study, "survey", common, tasks, [_WORDING])
        wanted = settings.conditions or ["base", *settings.personas]
        self.conditions = chosen(
            study, "survey.conditions", wanted, [*CONDITIONS, *settings.personas]
        )
        self._add_personas()
        self.enrol("direct", "classify", languages)
        firsts = describe(study, ((tables[0], None) for tables in self.families.values()))
        self._respondents: list[Respondent] = [
            {**one, "model": name} for one, name in zip(firsts, self.families, strict=True)
        ]
        self.design = Design(study, self._respondents, ())
        if self.design.cited:
            raise study.error("analysis.sources", 'only protocol = "prompts" measures sources.')
        self._turns: dict[Approach, list[int]] = {}
        self.stopping = replace(
            self.design.stopping,
            repeat=self.turn,
            repeats="configurations",
            least_repeats=4,
            levels=self._levels,
            group=self.family,
        )
        self.design.check_outcomes(_NAMED, {})
        for name in {*self.design.by}.intersection([*_NAMED, *_TAKEN]):
            raise study.error("analysis.by", f"the page has its own {name!r}. Rename the column.")

    def _add_personas(self) -> None:
        """One's own persona is the same text at every length and wording."""
        count = max(self.levels.persona_wordings)
        own = {
            name: dict.fromkeys(self.levels.persona_lengths, [text] * count)
            for name, text in self.settings.personas.items()
        }
        for code, wording in self.wordings.items():
            self.wordings[code] = wording.model_copy(update={"personas": wording.personas | own})

    def turn(self, arm: Arm) -> int:
        """A hypercube is balanced only as a whole, and its first points may all have one order."""
        from ....analysis.stopping.order import balanced_turns

        number, approach = int(arm.variant["configuration"]), self.approaches[arm.model, "direct"]
        if number >= self.size:
            return super().turn(arm)
        if approach not in self._turns:
            points = [self._configuration(approach, at) for at in range(self.size)]
            self._turns[approach] = balanced_turns(points).tolist()
        return self._turns[approach][number]

    def _levels(self, arm: Arm) -> Iterable[Hashable]:
        return enumerate(self.configuration(arm))

    def limit_arms(self, arms: list[Arm], limit: int) -> list[Arm]:
        if self.design.stopping.on:
            return [arm for arm in arms if self.turn(arm) < limit]
        return super().limit_arms(arms, limit)

    def sources(self) -> list[Path]:
        return self._sources

    @cached_property
    def questions(self) -> dict[str, SurveyQuestion]:
        records = {path: kind.questions(path) for path, kind in self._files.items()}
        return read_questions({**records}, self.levels.languages, self.settings.no_answer or ())

    @cached_property
    def references(self) -> Shares:
        """The study's own file takes the place of a published set's."""
        found: Shares = {}
        if self._references:
            records = read_table(self._references, required=COLUMNS)
            found = read_references(records, self.questions, self._references)
        for path, kind in self._files.items():
            if kind.references and not self._references:
                source = path.with_name(kind.beside[-1]) if kind.beside else path
                shares = read_references(kind.references(path), self.questions, source)
                for group, own in shares.items():
                    found.setdefault(group, {}).update(own)
        names = {spelling(group): group for group in found}
        for group in self.settings.groups or ():
            if spelling(group) not in names:
                problem = f"the references have no group {group!r}. {suggest(group, found)[:300]}"
                raise self.study.error("survey.groups", problem)
        kept = [names[spelling(group)] for group in self.settings.groups or found]
        return {group: found[group] for group in kept}

    def items(self) -> Iterator[Item]:
        _ = self.references  # Checked now, before anything is sent.
        return (question.cells for question in self.questions.values())

    def _doubts(self) -> list[str]:
        """About the scales, for the user and for the report's reader."""
        found = {name: at for name, one in self.questions.items() if (at := misplaced(one))}
        if not found:
            return []
        name, label = next(iter(found.items()))
        labels = json.dumps(list(dict.fromkeys(found.values())), ensure_ascii=False)
        return [
            f"In the question {name!r}, {label!r} would count as an end of the scale. Say where it "
            "lies in a column `positions`, as in 1|3|2, or set `ordered` to no. To leave all such "
            f"options out, add these to survey.no_answer: {labels}"
        ]

    def check_with_items(self, results: Results) -> None:
        super().check_with_items(results)
        for doubt in self._doubts():
            raise self.study.error("items", doubt)

    def uses(self, column: str) -> bool:
        name, _, code = column.partition("_")
        return name in OWN_COLUMNS and code in ("", *self.levels.languages)

    def labels(self, item: Item) -> Sequence[str]:
        return item["options"].split(BETWEEN_OPTIONS)

    def factors(self, arm: Arm) -> dict[str, str]:
        own = arm.variant["condition"] in self.settings.personas
        return super().factors(arm) | ({"persona": ""} if own else {})

    def stand_in(self, arm: Arm, call: Call) -> str | None:
        return call.candidates[0] if call.candidates else KEYS[self.configuration(arm).keys][0]

    def columns(self, results: Results, arms: list[Arm]) -> dict[str, type]:
        return self._own_columns(results) | dict.fromkeys(self._carried(results).values(), str)

    @cached_property
    def _numbers(self) -> list[str]:
        most = max(len(question.labels) for question in self.questions.values())
        return [str(number) for number in range(1, most + 1)]

    def _own_columns(self, results: Results) -> dict[str, type]:
        columns = self.design_columns() | self.answer_columns(results, self._numbers)
        return {key: kind for key, kind in columns.items() if key not in ("suffix", "reasoning")}

    def _carried(self, results: Results) -> dict[str, str]:
        return results.carried(self._own_columns(results))

    def rows(self, results: Results, arms: list[Arm]) -> Iterable[Row]:
        carried = self._carried(results)
        for (item, *_), row in self.exported(results, arms, self._numbers):
            del row["suffix"], row["reasoning"]
            shown = item.get(f"options_{row['language']}") or item["options"]
            row["keys"] = fitting_keys(row["keys"], shown.split(BETWEEN_OPTIONS))
            for number in self._numbers:  # Questions differ in their number of options.
                row.setdefault(f"p_{number}", None)
            yield row | {name: item.get(column) for column, name in carried.items()}

    def meanings(self, results: Results, arms: list[Arm]) -> dict[str, str]:
        return self.design.meanings() | {
            f"p_{number}": f"The probability of option {number}, in the order of `options`."
            for number in self._numbers
        }

    @cached_property
    def _cells(self) -> list[dict[str, str]]:
        """The questions' rows, checked against the columns that the design names."""
        rows = [{column_key(k): v for k, v in one.cells.items()} for one in self.questions.values()]
        self.design.check_columns({column: None for row in rows for column in row})
        return rows

    def _clusters(self) -> list[str]:
        """A question without a cluster is one of its own."""
        name = self.design.cluster or ""
        rows = self._cells if name else ()
        return [row.get(name, "").strip().casefold() or f"#{row['id']}" for row in rows]

    def check_runnable(self) -> None:
        super().check_runnable()
        _ = self._cells
        if (self.design.by or self.design.pairs) and not self.references:
            place = "analysis.by" if self.design.by else "comparisons"
            problem = "it compares similarities to groups of people. Set survey.references."
            raise self.study.error(place, problem)

    @cached_property
    def _arrays(self) -> "tuple[Questions, Groups]":
        from .arrays import as_groups, as_questions

        questions = as_questions(self.questions)
        return questions, as_groups(self.references, questions)

    def poll(self, results: Results, arms: list[Arm]) -> "Poll":
        """The answers so far, as the analysis takes them."""
        from ....analysis.survey.poll import Poll

        gathered = gather(results, arms, len(self._numbers))
        notes = list(dict.fromkeys(kind.note for kind in self._files.values() if kind.note))
        return Poll(
            *self._arrays,
            design_frame(self, arms),
            gathered.probabilities,
            gathered.mass,
            origin(self, results, arms, gathered, [] if self._references else notes),
            described(self, results, gathered),
            self._clusters(),
        )

    def analyse(self, results: Results, arms: list[Arm]) -> "Analysis":
        from pandas import DataFrame

        from ....analysis.survey.report import analysis
        from ..bases.questions import filters
        from .asked import designed

        def of_item(item: Item) -> dict[str, list[str]]:
            return {"tag": split_tags(item.get("tags", "")), **filters(self.design, item)}

        found = analysis(self.poll(results, arms), self._doubts())
        found = designed(found, self.design, self.study, self._respondents, DataFrame(self._cells))
        return replace(found, of_arm=partial(levels_of, self), of_item=of_item)
