"""What an audit asks its judges, which replies they get, and how a row ends."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from ....engine import Reply, Row
from ...labelling.judged import Rubric
from ...prompting.answers.reasons import Missing, unusable
from ...prompting.reader import READ_BY
from ...prompting.verdicts import Shares, Verdict, only_cut

RUBRICS = {
    name: Rubric(name, rubric["question"], rubric["options"])
    for name, rubric in tomllib.loads(
        Path(__file__).with_name("rubrics.toml").read_text("utf-8")
    ).items()
}
BLOCKED = "(The request was refused, and there is no reply.)"


def unfit(reply: Reply) -> Missing | None:
    """Why a reply cannot be judged. A blocked one is a refusal, and a cut one is read as it is."""
    return None if reply.finish == "refused" or only_cut(reply) else unusable(reply)


def yes(shares: Shares | None) -> bool | None:
    return None if not shares or abs(shares[1] - 0.5) < 1e-6 else shares[1] > 0.5


def ending(whole: bool, verdicts: Sequence[Verdict]) -> Row:
    """A row's least mass, what read it, and its status if no judge answered some question."""
    masses = [one.mass for one in verdicts if one.mass is not None]
    row: Row = {"mass": min(masses)} if masses else {}
    own = "logprobs" if masses else "rules"
    row[READ_BY] = "reader" if any(one.by_reader for one in verdicts) else own
    if whole:
        return row
    note = next((one.failure for one in verdicts if one.failure), "")
    return row | Missing("unjudged", note).row("unknown")
