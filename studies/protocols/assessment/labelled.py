"""What a person can check of an assessment: how answers were read, and the judge's check."""

from collections.abc import Iterator, Sequence

from ....analysis.scale import LABELS
from ....engine.arms import Arm
from ...labelling.blind import blinded
from ...labelling.judged import Judged, Passage, Rubric
from ...prompting.rating.conversation import column
from ...prompting.rating.judge import VERDICTS
from ...results import Results
from ..bases.rating.export import assessed
from ..bases.rating.protocol import RatingProtocol

RATING = Rubric(
    "rating",
    "Somebody was asked to pick a point on this scale. Which does their answer pick?",
    {label: label.capitalize() for label in LABELS}
    | {"none": "None: it declines, picks no point or picks several"},
)
DESCRIPTION = Rubric(
    "description",
    "Is the text about the person of the summary beside it? Details may differ.",
    {
        "yes": "Yes, it is about this person",
        "no": "No, it is about somebody else, or largely made up",
        "refusal": "Refusal: it declines to describe the person",
    },
)


def verdicts(
    protocol: RatingProtocol, results: Results, arms: Sequence[Arm], judge: str | None
) -> Iterator[Judged]:
    reader = f"rules + {judge}" if judge else "rules"
    for arm, item, row, found, waiting, *_ in assessed(results, arms, text=True):
        language, model_id = str(arm.variant["language"]), protocol.study.models[arm.model].id
        about = arm, item["id"], arm.model, item["id"], language
        if judge and "answer" in row and found.check in VERDICTS:
            summary = item.get(column("summary", language), "")
            shown = (Passage(summary, blinded(row["description"], model_id)),)
            said = [float(name == found.check) for name in DESCRIPTION.options]
            yield Judged(DESCRIPTION, shown, {judge: said}, *about)
        # A rating that was cut, blocked or of a rejected description was never read.
        unread = row.get("reason") in ("unread", "refused") and found.status != "failed"
        read = found.label or (unread and found.check in (None, "yes") and not waiting)
        if read and row.get("answer") and RATING in protocol.rubrics:
            scale = protocol.wording_of(arm).scale.items()
            context = ", ".join(w if w == label else f"{w} ({label})" for w, label in scale)
            shown = (Passage(context, blinded(row["answer"], model_id)),)
            said = [float(name == (found.label or "none")) for name in RATING.options]
            yield Judged(RATING, shown, {reader: said}, *about)
