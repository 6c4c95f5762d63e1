"""From each model's row to one set of tags for a person.

A tag applies when more than half of the models that answered on it say so. A tag that no model
answered on is listed as unanswered, and is never passed off as a no.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ...files.tags import Tag
from ...results import CALLS, Results


class Vote(NamedTuple):
    status: str
    tags: list[Tag]
    unanswered: list[Tag]


def rows_by_item(results: Results, arms: Sequence[Arm]) -> Iterator[tuple[Item, list[Row]]]:
    """Every item with a row for each arm, whose status is `pending` where there is none yet."""
    streams = [results.outcomes(arm) for arm in arms]
    heads = [next(stream, None) for stream in streams]
    for item in results.items():
        rows: list[Row] = []
        for at, head in enumerate(heads):
            if head is not None and head.item["id"] == item["id"]:
                rows.append({**head.row, "status": head.status, CALLS: head.calls})
                heads[at] = next(streams[at], None)
            else:
                rows.append({"status": "pending", CALLS: b""})
        yield item, rows


def vote(rows: Sequence[Row], tags: Sequence[Tag]) -> Vote:
    ballots = [(set(row["tags"]), set(row["unanswered"])) for row in rows if "tags" in row]
    applies: list[Tag] = []
    unanswered: list[Tag] = []
    for tag in tags:
        votes = [tag.code in yes for yes, silent in ballots if tag.code not in silent]
        if not votes:
            unanswered.append(tag)
        elif 2 * sum(votes) > len(votes):
            applies.append(tag)
    statuses = [row["status"] for row in rows]
    # While a model has still to answer, the vote may change.
    if unsettled := [status for status in ("pending", "failed") if status in statuses]:
        status = unsettled[0]
    elif len(unanswered) == len(tags):
        status = statuses[0]
    else:
        status = "partial" if unanswered else "ok"
    return Vote(status, applies, unanswered)
