"""From the models' votes to the counts that the tagging report shows."""

from collections import Counter
from pathlib import Path

import pandas as pd

from ....analysis.tagging import Tagged, write_report
from ....engine.arms import Arm
from ...files.tags import Tag
from ...protocol import Protocol
from ...publishing import evidence
from ...results import Results
from .votes import rows_by_item, vote

_OUTCOMES = ["ok", "partial", "invalid", "refused", "no_summary", "failed", "pending", "repairs"]


def write(
    protocol: Protocol, tags: list[Tag], method: str, results: Results, arms: list[Arm], out: Path
) -> None:
    by_model = [Counter[str]() for _ in arms]
    persons = Counter[str]()
    applied, unanswered, disputed = Counter[Tag](), Counter[Tag](), Counter[Tag]()
    votes: list[tuple[int, int]] = []
    filters: dict[str, dict[str, list[str]]] = {}
    for item, rows in rows_by_item(results, arms):
        voted = vote(rows, tags)
        persons[voted.status] += 1
        applied.update(voted.tags)
        unanswered.update(voted.unanswered)
        for counts, row in zip(by_model, rows, strict=True):
            counts.update({row["status"]: 1, "repairs": row.get("repairs", 0)})
        ballots = [row for row in rows if "tags" in row]
        yes = Counter(code for row in ballots for code in row["tags"])
        silent = Counter(code for row in ballots for code in row["unanswered"])
        shared = [tag for tag in tags if len(ballots) - silent[tag.code] > 1]
        split = [tag for tag in shared if 0 < yes[tag.code] < len(ballots) - silent[tag.code]]
        disputed.update(split)
        votes.append((len(shared) - len(split), len(shared)))
        filters[item["id"]] = {
            "tag": [tag.name for tag in voted.tags],
            "disputed": [tag.name for tag in split],
        }

    frequencies = pd.DataFrame(
        [
            (tag.name, tag.code, applied[tag], persons.total() - unanswered[tag], disputed[tag])
            for tag in sorted(tags, key=lambda tag: -applied[tag])
        ],
        columns=["tag", "code", "persons", "answered", "disputed"],
    )
    validity = pd.DataFrame(
        [
            [arm.model, *(counts[one] for one in _OUTCOMES)]
            for arm, counts in zip(arms, by_model, strict=True)
        ],
        columns=["model", *_OUTCOMES],
    )
    if len(arms) > 1:
        method += " A tag applies where more than half of the models that answered on it said so."
    behind = evidence(protocol, results, arms, of_item=lambda item: filters[item["id"]])
    write_report(out, Tagged(persons, frequencies, validity, votes, method), behind)
