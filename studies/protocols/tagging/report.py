"""From the store to the arrays that a tagging study's page is made of."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ....analysis.skeleton import Analysis
from ....analysis.tagging import Tagged, analysis
from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ...files.tags import Tag
from ...prompting.answers.reasons import reason_of
from ...results import Results
from .votes import Vote, rows_by_item, vote


def analyse(tags: Sequence[Tag], method: str, results: Results, arms: list[Arm]) -> Analysis:
    def numbers(one: Vote) -> list[float]:
        yes, silent = set(one.tags), set(one.unanswered)
        return [np.nan if tag in silent else float(tag in yes) for tag in tags]

    def record(arm: Arm, item: Item, row: Row) -> tuple[object, ...]:
        status = row["status"]
        return arm.model, item["id"], status, reason_of(status, row), row.get("repairs", 0)

    places: dict[str, int] = {}
    records: list[tuple[object, ...]] = []
    statuses = Counter[str]()
    said = np.empty((results.item_count, len(arms), len(tags)))
    voted = np.empty((results.item_count, len(tags)))
    for at, (item, rows) in enumerate(rows_by_item(results, arms)):
        places[item["id"]], together = at, vote(rows, tags)
        said[at], voted[at] = [numbers(vote([row], tags)) for row in rows], numbers(together)
        statuses[together.status] += 1
        records += [record(arm, item, row) for arm, row in zip(arms, rows, strict=True)]
    frame = pd.DataFrame(records, columns=["model", "item_id", "status", "reason", "repairs"])
    tagged = Tagged({tag.name: tag.code for tag in tags}, frame, said, voted, statuses)
    marked = {"tag": voted == 1, "disputed": tagged.disputed}

    def filters(item: Item) -> dict[str, list[str]]:
        """An earlier wave may have had other persons."""
        if (at := places.get(item["id"])) is None:
            return {}
        return {
            name: [tags[tag].name for tag in np.flatnonzero(own[at]).tolist()]
            for name, own in marked.items()
        }

    if len(arms) > 1:
        method += " A tag applies where more than half of the models that answered on it said so."
    return replace(analysis(tagged, method), of_item=filters)
