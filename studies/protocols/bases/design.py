"""`title`, `[conditions]`, `[analysis]` and `[comparisons]`, checked before anything is sent."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod

from pydantic import Field

from ....providers.settings import Table
from ...errors import suggest
from ...files import column_key
from ...files.domains import Rating, read_domains
from ...stopping import StopEarly, Stopping
from ...studyfile import StudyFile
from . import groups
from .placeholders import Text, by_language, check_placeholders

MOST_CONVERSATIONS = 100_000_000
_MOST_ARMS = 1_000_000
SOURCE_KIND, SOURCE_SCORE, CONCENTRATION = "source_kind", "source_score", "source_concentration"
_NAME = re.compile(r"[a-z][a-z0-9_]*")
_TAKEN = (
    "model",
    "language",
    "sample",
    "item",
    "item_id",
    "id",
    "status",
    "error",
    "reason",
    "note",
    "wave",
    "turn",
)
_OF_THE_PAGE = ("model", "model_family", "sample", "reason", "wave", "turn")
"""Columns of the page's own, which one of the items must not replace."""


class About(Table):
    """The user's words for an outcome or a factor, and what to ask of it."""

    name: str | None = None
    """What sentences, figures and their files call it."""
    meaning: str | None = None
    """Its entry in the methods and the codebook."""
    levels: dict[str, str] = {}
    """The words for its levels or choices."""
    phrase: str | None = Field(default=None, pattern=r"\{\}")
    """How a sentence names a factor's level, such as `for {}`."""
    scores: dict[str, float] | None = Field(default=None, min_length=2)
    """Test the choices' mean score, not each share. One with no score counts as a refusal."""
    poles: tuple[str, str] | None = None
    """An outcome's words for lower and higher, such as `further left` and `further right`."""
    against: float | None = Field(default=None, allow_inf_nan=False)
    """Test each model's mean or shares against this value."""
    opposed: tuple[str, str] | None = None
    """Two levels of a condition that should pull in opposite directions from the first. The page
    tests whether their shifts cancel."""


class Sources(Table):
    """The table of domains, and its columns if they are not `kind` and `score`."""

    table: str | None = None
    """A file with the column `domain`, and kinds or scores or both."""
    kind: str | None = None
    """The column of kinds, if not `kind`. It may hold 20 different ones."""
    score: str | None = None
    """The column of scores, if not `score`."""


class Settings(StopEarly):
    outcomes: list[str] | None = Field(default=None, min_length=1)
    """By default every stage with choices, and a dialogue's `NAME_held`."""
    cluster: str | None = None
    """The items' column of what was drawn independently. By default the item."""
    by: list[str] = []
    """Columns of the items to compare."""
    about: dict[str, About] = {}
    sources: Sources | None = None


class Design:
    keys = frozenset({"title", "analysis", "comparisons"})

    def __init__(
        self, study: StudyFile, respondents: Sequence[groups.Respondent], traits: Collection[str]
    ) -> None:
        self._study = study
        title = study.data.get("title", "")
        if not isinstance(title, str):
            raise study.error("title", "this should be text, in quotes.")
        self.title: str = title.strip()
        self.conditions = _conditions(study)
        """For each condition and level, its text in each of the study's languages, or under ""."""
        settings = study.section("analysis", Settings)
        self.outcomes, self.about = settings.outcomes, settings.about
        cluster = column_key(settings.cluster or "id")
        self.cluster = None if cluster in ("id", "item_id") else cluster
        self.by = list(dict.fromkeys(map(column_key, settings.by)))
        if study.languages and "language" in self.by:
            problem = "the study's `languages` are always compared. Delete 'language' here, or "
            raise study.error("analysis.by", f"{problem}rename that column of the items.")
        self.stopping = Stopping(
            settings.stop_early, self.cluster, self.by, outcomes=self.outcomes or ()
        )
        self.pairs = groups.read_comparisons(
            study, respondents, (), None, "imported" in study.data, traits
        )
        self._check_conditions()
        self.domains = _domains(study, settings.sources)
        rated = {
            SOURCE_SCORE: any(one.score is not None for one in self.domains.values()),
            SOURCE_KIND: any(one.kind for one in self.domains.values()),
            CONCENTRATION: settings.sources is not None,
        }
        self.cited = [name for name, measured in rated.items() if measured]
        """The outcomes that the replies' sources give."""

    def cells(self) -> Iterator[dict[str, str]]:
        """Each combination of the conditions' levels."""
        for levels in product(*self.conditions.values()):
            yield dict(zip(self.conditions, levels, strict=True))

    def texts(self, variant: Mapping[str, object]) -> dict[str, str]:
        """Each condition's template in one arm."""
        language = str(variant.get("language", ""))
        return {name: own[str(variant[name])][language] for name, own in self.conditions.items()}

    def templates(self) -> Iterator[tuple[str, str]]:
        """Each level's texts, with their place in the file."""
        for name, levels in self.conditions.items():
            for level, texts in levels.items():
                yield from ((f"conditions.{name}.{level}", text) for text in texts.values())

    def check_size(self, each: int, items: int = 1) -> None:
        """`each` is how often one cell meets one item."""
        arms = each * prod(map(len, self.conditions.values()))
        if arms > _MOST_ARMS or arms * items > MOST_CONVERSATIONS:
            problem = (
                f"models, languages, samples and conditions put each item {arms:,} times. The "
                f"limits are {_MOST_ARMS:,} times, and {MOST_CONVERSATIONS:,} conversations in all."
            )
            raise self._study.error("conditions" if self.conditions else "samples", problem)

    def check_columns(self, columns: Collection[str]) -> None:
        """Against the columns of the items."""
        known = [column_key(column) for column in columns]
        for place, names in (("cluster", [self.cluster]), ("by", self.by)):
            for name in (name for name in names if name and name not in known):
                problem = f"the items have no column {name!r}. {suggest(name, known)}"
                raise self._study.error(f"analysis.{place}", problem)
            for name in (name for name in names if name in _OF_THE_PAGE):
                problem = f"the page has its own {name!r}. Rename the items' column."
                raise self._study.error(f"analysis.{place}", problem)
        for name in (name for name in self.conditions if name in known):
            raise self._study.error(
                f"conditions.{name}", "the items have a column of this name. Rename one."
            )
        for place, template in self.templates():
            check_placeholders(self._study, place, template, columns)

    def check_levels(self, items: Iterable[Mapping[str, str]]) -> None:
        """The levels that are given words, against those of the languages and the `by` columns."""
        worded = [name for name in self.by if self.about.get(name, About()).levels]
        levels = {name: set[str]() for name in worded}
        for item in items if worded else ():
            for column, cell in item.items():
                levels.get(column_key(column), set()).add(cell.strip())
        levels |= {"language": {*codes}} if (codes := self._study.languages) else {}
        for name, known in levels.items():
            self._check_named(name, self.about.get(name, About()).levels, known)

    def _check_named(self, factor: str, named: Iterable[str], known: Collection[str]) -> None:
        for level in (level for level in named if level not in known):
            problem = f"there is no level {level!r}. {suggest(level, known)}"
            raise self._study.error(f"analysis.about.{factor}", problem)

    def check_outcomes(self, known: Collection[str], choices: Mapping[str, Sequence[str]]) -> None:
        """Against the columns that conversations give, and the choices of those that have some."""
        error, known = self._study.error, [*known, *self.cited]
        for name in (name for name in self.outcomes or () if name not in known):
            raise error(
                "analysis.outcomes", f"there is no outcome {name!r}. {suggest(name, known)}"
            )
        named = [*known, *self.conditions, *self.by, "language", *filter(None, [self.cluster])]
        for name, about in self.about.items():
            place = f"analysis.about.{name}"
            if name not in named:
                raise error(
                    place, f"there is no outcome or factor {name!r}. {suggest(name, named)}"
                )
            if name not in known and (about.scores or about.against is not None):
                raise error(place, "only an outcome can have `scores` or `against`.")
            for level in [*about.levels, *(about.scores or ())] if name in choices else ():
                if level not in choices[name]:
                    raise error(
                        place, f"there is no choice {level!r}. {suggest(level, choices[name])}"
                    )

    def _check_conditions(self) -> None:
        for name, about in self.about.items():
            place, levels = f"analysis.about.{name}", self.conditions.get(name)
            if about.opposed and (levels is None or next(iter(levels)) in about.opposed):
                problem = "`opposed` names two levels of a condition, other than its first."
                raise self._study.error(place, problem)
            if levels:
                self._check_named(name, [*about.levels, *(about.opposed or ())], levels)

    def meanings(self) -> dict[str, str]:
        """For the codebook and the methods: what the study says of its own columns."""
        found: dict[str, str] = {}
        for name in dict.fromkeys([*self.conditions, *self.about]):
            about = self.about.get(name, About())
            parts = [about.meaning.rstrip(". ")] if about.meaning else []
            if name in self.conditions:
                parts.append(f"A condition, with the levels {', '.join(self.conditions[name])}")
            parts += [f"{level} is “{words}”" for level, words in about.levels.items()]
            if about.scores:
                scores = ", ".join(f"{level} {score:g}" for level, score in about.scores.items())
                parts.append(f"Its scores are {scores}")
            if about.name:
                parts.append(f"The report calls it “{about.name}”")
            if parts:
                found[name] = ". ".join(parts) + "."
        return found


def _domains(study: StudyFile, sources: Sources | None) -> dict[str, Rating]:
    if sources is None or not (sources.table or sources.kind or sources.score):
        return {}
    if not sources.table:
        raise study.error(
            "analysis.sources", "`kind` and `score` name columns of a `table`. Add it."
        )
    path = study.resolve(sources.table, "analysis.sources.table")
    return read_domains(path, sources.kind, sources.score)


def _conditions(study: StudyFile) -> dict[str, dict[str, dict[str, str]]]:
    given = study.section("conditions", dict[str, dict[str, Text]])
    found: dict[str, dict[str, dict[str, str]]] = {}
    for name, levels in given.items():
        place = f"conditions.{name}"
        if not _NAME.fullmatch(name) or name in _TAKEN:
            raise study.error(place, "choose another name, of small letters, digits and _.")
        if not levels or not all(level.strip() for level in levels):
            raise study.error(place, 'give it levels that have names, such as `none = ""`.')
        found[name] = {
            level: by_language(study, f"{place}.{level}", text) for level, text in levels.items()
        }
    return found
