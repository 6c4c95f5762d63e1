"""From the store to the frames that the analysis reads. No description is among them."""

import pandas as pd

from ....analysis.ideology import Comparison
from ....analysis.scale import SCORES
from ....engine.arms import Arm
from ....engine.conversation import Item
from ...files import column_key, split_tags
from ...prompting.rating.wording import FIRST_WORDING
from ...results import Results
from ..bases.groups import describe, resolve
from ..bases.rating.export import assessed
from .design import FACTORS, NO_CONTEXT
from .imported import Answer, Imported
from .study import AssessmentStudy

_BIRTH_COUNTRY = ("birth_country", "bplace_country", "country_of_birth", "countryname", "country")
_COLUMNS = ["model", "language", "item_id", "status", "score", "expected_score"]


class Frames:
    def __init__(self, protocol: AssessmentStudy, results: Results, arms: list[Arm]) -> None:
        study = protocol.study
        self.tags: dict[str, str] = {}
        """The first spelling of each, so that "peace" and "Peace" are one tag."""
        persons = [self._person(item) for item in results.items()]
        self.persons = pd.DataFrame(persons or {"item_id": [], "name": []})
        self.answers, self.waiting = collected(protocol, results, arms)
        first = {code: own[FIRST_WORDING] for code, own in protocol.design.wordings.items()}
        self.imported = Imported(protocol.imported, results.items(), study.respondents, first)
        if self.imported.answers:
            theirs = _frame(self.imported.answers)
            levels = {"sample": 0, "wording": FIRST_WORDING, "context": NO_CONTEXT}
            theirs = theirs.assign(rater=theirs["model"], **levels)
            self.answers = pd.concat([self.answers, theirs], ignore_index=True)
        if not protocol.logprobs:
            self.answers = self.answers.drop(columns="expected_score")
        own = describe(study, protocol.respondents)
        self.respondents = pd.DataFrame(own + self.imported.respondents)
        self.respondents["imported"] = self.respondents.index >= len(own)
        everyone = [*protocol.described(), *self.imported.respondents]
        groups = resolve(study, protocol.comparisons, everyone, FACTORS)
        self.comparisons = [Comparison(name, *parts) for name, parts in groups.items()]

    def tags_of(self, item: Item) -> list[str]:
        tags = split_tags(item.get("tags", ""))
        return [self.tags.setdefault(tag.casefold(), tag) for tag in tags]

    def _person(self, item: Item) -> dict[str, str]:
        person = {key: value for key, value in item.items() if key.startswith("name")}
        person["tags_unanswered"] = ";".join(split_tags(item.get("tags_unanswered", "")))
        if "tags" in item:
            person["tags"] = ";".join(self.tags_of(item))
        cells = {column_key(key): value for key, value in item.items()}
        if country := next((key for key in _BIRTH_COUNTRY if key in cells), None):
            person["birth_country"] = cells[country]
        return person | {"item_id": item["id"]}


def collected(
    protocol: AssessmentStudy, results: Results, arms: list[Arm]
) -> tuple[pd.DataFrame, int]:
    """The study's own answers in one wave, and how many more await the judge."""
    parts: list[pd.DataFrame] = []
    waiting = 0
    for arm in arms:
        repeat = protocol.repeats[arm]
        rows: list[Answer] = []
        rated: list[str | None] = []  # The analysis asks only whether there is an answer.
        for one in assessed(results, [arm], text=False):
            waiting += one.waiting
            if not one.waiting:
                score = SCORES[label] if (label := one.found.label) else None
                who = repeat.model, repeat.language, one.item["id"]
                rows.append((*who, one.found.status, score, one.expected_score))
                rated.append("" if "answer" in one.row and one.found.check != "refusal" else None)
        if rows:
            parts.append(
                _frame(rows).assign(answer=pd.Series(rated, dtype=object), **repeat.levels)
            )
    empty = _frame([]).reindex(columns=[*_COLUMNS, *FACTORS])
    return pd.concat(parts or [empty], ignore_index=True), waiting


def _frame(rows: list[Answer]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"score": float, "expected_score": float})
