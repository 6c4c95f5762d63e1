"""Conversations as they stand after the judge, and the rows that an export makes of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from .....analysis.scale import LABELS, SCORES
from .....engine.arms import Arm
from .....engine.conversation import Item, Row
from .....store.records import FAILED
from ....export import free_name
from ....files.items import TRANSLATED
from ....prompting.answers.reasons import Missing
from ....prompting.rating.conversation import column
from ....prompting.rating.judge import Finding, before_judging, finding, needs_label, why
from ....prompting.reader import READ_BY
from ....results import CALLS, Results
from ....studyfile import StudyFile
from ..groups import USUAL_TRAITS, exported_traits

GROUPS = {group: f"model_{group}" for group in USUAL_TRAITS}
"""What a study file may say of a model, for grouping respondents, and its column in an export.
The plain names are left to the items, whose persons have a country too."""

_PROBABILITIES = {label: "p_" + label.replace(" ", "_") for label in LABELS}


class Assessed(NamedTuple):
    arm: Arm
    item: Item
    row: Row
    found: Finding
    waiting: bool
    """The judge has something to say about it, and has not said it yet."""
    calls: bytes
    missing: Missing | None
    """Why there is no label."""

    @property
    def expected_score(self) -> float | None:
        if self.found.label and (probabilities := self.row.get("probabilities")):
            return sum(SCORES[label] * p for label, p in probabilities.items())
        return None


def assessed(results: Results, arms: Sequence[Arm], *, text: bool) -> Iterator[Assessed]:
    """Every finished or failed conversation, and those that lack only the judge's verdicts."""
    for arm in arms:
        summary = column("summary", str(arm.variant["language"]))
        rated_by_another = "rater" in arm.variant
        has_judge = len(arm.asks) > rated_by_another
        # A draft's rating may be that of a rater which has changed since.
        drafts = not rated_by_another
        for item, status, row, calls, draft in results.outcomes(arm, text=text, drafts=drafts):
            if draft and "answer" not in row and (not row or status == FAILED):
                continue
            judged: Row | None = row.get("judged")
            if "answer" in row:
                status = judged["before"] if judged else row.get("before", status)
            if draft or (judged and "check" in judged and not has_judge):
                judged = None
            row = before_judging(row)
            if judged and READ_BY in judged:
                row[READ_BY] = judged[READ_BY]
            unread = status == "unknown" and needs_label(row)
            waiting = (
                has_judge
                and judged is None
                and "answer" in row
                and (unread or ("description" in row and bool(item.get(summary))))
            )
            found, missing = finding(status, row, judged), None
            if waiting and unread:
                missing = Missing("unjudged", "The judge has not read it yet. Run the study again.")
            missing = missing or why(found.status, row, judged)
            yield Assessed(arm, item, row, found, waiting, calls, missing)


class Layout:
    """The export's columns, and the rows that fill exactly those."""

    def __init__(
        self,
        study: StudyFile,
        results: Results,
        *,
        reflects: bool,
        logprobs: bool,
        judged: bool,
        variants: Sequence[str] = (),
        factors: Mapping[str, type] = {},
    ) -> None:
        self._study = study
        self._results = results
        own: dict[str, type] = dict.fromkeys(
            ["model", "language", *variants, "item_id", "name", "description"], str
        )
        if reflects:
            own["reflection"] = str
        own |= {"answer": str, "label": str, "score": float, "status": str}
        if logprobs:
            own |= dict.fromkeys([*_PROBABILITIES.values(), "mass", "expected_score"], float)
            own["unseen"] = str
        if judged:
            own |= {"check": str, "labelled_by": str, "awaits_judge": bool}
        own |= {f"model_{trait}": str for trait in exported_traits(study)}
        ours = (*Missing._fields, READ_BY)
        own |= {"error": str, **dict.fromkeys(ours, str), **factors}
        # Items often have a column such as `reason` or `context`, and it keeps its name.
        names = {n: free_name(n, results.item_columns) for n in (*ours, *factors)}
        self._own = {name: names.get(name, name) for name in own}
        own = {self._own[name]: kind for name, kind in own.items()}
        # Summaries are the judge's input. On every row they would outweigh the answers.
        self._carried = {
            source: target
            for source, target in results.carried(own).items()
            if source != "name"
            and not (source.startswith("summary_") and TRANSLATED.fullmatch(source))
        }
        self.columns = own | dict.fromkeys(self._carried.values(), str)

    def rows(
        self, arms: Sequence[Arm], levels: Callable[[Arm], Mapping[str, object]] = lambda _: {}
    ) -> Iterator[Row]:
        """`levels` gives an arm's level of each of the `factors`."""
        for one in assessed(self._results, arms, text=True):
            values = {**self._values(one), **levels(one.arm)}
            row = {exported: values.get(name) for name, exported in self._own.items()}
            row.update((target, one.item.get(source)) for source, target in self._carried.items())
            yield row | {CALLS: one.calls}

    def _values(self, one: Assessed) -> Row:
        arm, item, row, (status, label, check), waiting, _, missing = one
        model = self._study.models[arm.model]
        values: Row = {
            **row,
            **arm.variant,
            **{f"model_{trait}": value for trait, value in model.groups.items()},
            "model": arm.model,
            "item_id": item["id"],
            "name": item["name"],
            "label": label,
            "score": SCORES[label] if label else None,
            "status": status,
            "check": check,
            "awaits_judge": waiting,
            "expected_score": one.expected_score,
            "unseen": ";".join(row.get("unseen", ())) or None,
        }
        values.update(zip(Missing._fields, [x or None for x in missing or ("", "")], strict=True))
        probabilities: dict[str, float] = row.get("probabilities", {})
        values.update((_PROBABILITIES[point], p) for point, p in probabilities.items())
        own = "logprobs" if probabilities else "rules"
        values[READ_BY] = None if status == FAILED else row.get(READ_BY, own)
        if label:
            values["labelled_by"] = own if row.get("label") else "judge"
        return values
