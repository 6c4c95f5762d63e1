"""The rows of a study with columns of its own, as frames, with no more than its page needs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from ....analysis.makers import family_of
from ....analysis.observations import FAMILY, ITEM, MODEL, REASON
from ....engine.arms import Arm
from ....engine.conversation import Item, Row
from ...files import column_key
from ...imports.wave import IMPORTED
from ...prompting.answers.listed import listed_option
from ...prompting.verdicts import UNDECIDED
from ...results import Results
from .columns import OwnColumns
from .groups import Respondent
from .sources import cited_in

LONGEST = 200
"""Long texts are the explorer's job. So much of one tells it from a label."""


class Collected(NamedTuple):
    frame: pd.DataFrame
    """For each conversation its model, variant and item, and the `reason` if it has no answer."""
    rows: pd.DataFrame
    """What each gave."""
    items: pd.DataFrame
    respondents: Sequence[Respondent]
    options: Mapping[str, "pd.Series[Any]"] = {}
    """For a column of free replies, the options that they gave, of those that a prompt lists."""
    cited: Sequence[list[str]] = ()
    """For a study of sources, the hosts that each cited."""


def wanted_outcomes(protocol: OwnColumns) -> list[str]:
    """By default every stage with choices: of a dialogue its last turn, and how long it held."""
    steps = {f"{name}_{at + 1}" for name, count in protocol.turns.items() for at in range(count)}
    usual = [name for name in protocol.choices() if name not in steps]
    return protocol.design.outcomes or [*usual, *(f"{name}_held" for name in protocol.turns)]


def _needed(protocol: OwnColumns) -> list[str] | None:
    """None if an outcome may be a free reply, so that all is read."""
    counted = [f"{name}_{key}" for name in protocol.turns for key in ("held", "changes")]
    known, wanted = (
        [*protocol.choices(), *counted, *protocol.design.cited],
        wanted_outcomes(protocol),
    )
    flagged = [column for flag in protocol.flags for column in flag.columns]
    return [*known, *flagged] if wanted and {*wanted} <= {*known} else None


def collect(protocol: OwnColumns, results: Results, arms: Sequence[Arm]) -> Collected:
    wanted, choices = _needed(protocol), protocol.choices()
    text = wanted is None
    counts: list[int] = []
    asked: list[tuple[str, str | None]] = []
    rows: list[Row] = []
    options: dict[str, dict[int, tuple[str, str]]] = {}

    def add(item: Item, reason: str | None, row: Row) -> None:
        asked.append((item["id"], reason))
        cut = (
            (k, v[:LONGEST] if isinstance(v, str) else v) for k, v in row.items() if k != IMPORTED
        )
        rows.append({k: row[k] for k in wanted if k in row} if wanted else dict(cut))
        for name in (name for name in choices if row.get(name) == UNDECIDED):
            rows[-1] |= {key: row.get(key) for one in choices[name] for key in [f"{name}_p_{one}"]}

    for arm in arms:
        before, language = len(rows), str(arm.variant.get("language", "en"))
        for stored, calls in results.transcripts(arm) if text else ():
            prompts = {c["text"].strip(): c["request"]["messages"][-1]["content"] for c in calls}
            unread: str | None = None
            for name, value in stored.row.items():
                prompt = prompts.get(value.strip()) if isinstance(value, str) else None
                option = listed_option(prompt, value, language) if prompt else None
                if isinstance(option, tuple):
                    options.setdefault(name, {})[len(rows)] = option
                else:
                    unread = unread or option
            add(stored.item, protocol.reason(stored.status, stored.row) or unread, stored.row)
        for item, status, row, *_ in () if text else results.outcomes(arm, text=False):
            add(item, protocol.reason(status, row), row)
        counts.append(len(rows) - before)
    names = [
        MODEL,
        *(["language"] if protocol.study.languages else []),
        *protocol.design.conditions,
        "sample",
    ]
    who = pd.DataFrame([{MODEL: arm.model, **arm.variant} for arm in arms], columns=names)
    frame = who.loc[who.index.repeat(counts)].reset_index(drop=True)
    frame[[ITEM, REASON]] = pd.DataFrame(asked, columns=[ITEM, REASON], dtype=object)
    items = pd.DataFrame([{column_key(k): v for k, v in item.items()} for item in results.items()])
    given = {name: pd.Series(own) for name, own in options.items()}
    respondents = protocol.respondents(arms)
    if results.imported:
        families = {
            str(one[MODEL]): family_of("", one.get("maker") or one.get("family"))
            for one in respondents
        }
        frame[FAMILY] = frame[MODEL].astype(object).map(families)
    cited = cited_in(results, arms) if protocol.design.cited else ()
    return Collected(frame, pd.DataFrame(rows), items, respondents, given, cited)
