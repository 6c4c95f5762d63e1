"""Joining people's labels to the verdicts, for a report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from ...analysis.judges.verdicts import Case, Checked, Verdicts
from ...engine.arms import Arm
from ..results import Results
from ..studyfile import StudyFile
from .judged import CONVERSATION, Judged, Rubric, turn
from .labels import read_labels, read_redactions
from .matching import Matching


class Judging(Protocol):
    """What a study's protocol says of its judges."""

    study: StudyFile
    rubrics: Sequence[Rubric]
    sheets: Sequence[Path]

    def judged(self, results: Results, arms: list[Arm]) -> Iterator[Judged]: ...


def checked(protocol: Judging, results: Results, arms: Sequence[Arm]) -> Checked | None:
    """None if the study names no labels. `Checked.labels` joins them to a protocol's rows."""
    if not protocol.sheets:
        return None
    labels = read_labels(protocol.sheets, protocol.rubrics)
    matching, unused = Matching(labels, results, arms), set(labels)
    originals = read_redactions(protocol.sheets)
    asked: dict[str, Rubric] = {}
    found: defaultdict[str, list[Case]] = defaultdict(list)
    for one in protocol.judged(results, list(arms)):
        forms = {originals.get(id, id): form for id, form in matching.forms(one).items()}
        unused.difference_update(forms)
        asked[one.question.name] = one.question
        place, option = turn(protocol.study.seed, next(iter(forms))), matching.option(forms)
        variant = one.arm.variant if one.arm else dict[str, object]()
        found[one.question.name].append(
            Case(one.group, one.cluster, one.part, place, one.item, variant, one.verdicts, option)
        )
    replaced = sum(matching.waves[id[CONVERSATION]] == results.wave.name for id in unused)
    rubrics = [
        Verdicts(name, one.family or name, list(one.recorded or one.options), found[name])
        for name, one in asked.items()
    ]
    return Checked(rubrics, replaced, len(unused) - replaced)
