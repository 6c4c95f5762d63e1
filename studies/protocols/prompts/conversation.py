"""One conversation: its steps in order, until one leaves the next nothing to go on."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise

from ....engine import Chat, Item, Row
from ...prompting.answers.reasons import Missing
from ...prompting.reader import READ_BY
from ...prompting.verdicts import UNDECIDED
from .asking import Asker, Said
from .script import Step
from .transcript import Transcript

OVER_TURNS = ("first_change", "held", "changes")
"""What a stage that chooses at each turn has besides its steps, as in `stance_held`."""

Known = Callable[[str], Mapping[str, Said]]
"""For an item's id, the imported answers that stand in for asking, by step."""
PASSED_OVER = Said("\0", {})
"""For a step that is neither imported nor asked. Nothing that is asked depends on it."""


async def converse(
    asker: Asker, model_id: str, why: Mapping[str, str], imported: Known, chat: Chat, item: Item
) -> Row:
    """`why` has the keys of the row's `reason`, `note` and `read_by`."""
    script, known = asker.script, imported(item["id"])
    transcript = Transcript(item, script.language, model_id)
    row: Row = {}
    lost: list[tuple[Step, Missing]] = []
    for steps in script.rounds:
        asked = [partial(asker.obtain, chat, s, transcript) for s in steps if s.name not in known]
        answers = iter(await chat.each(asked))
        given = [known.get(step.name) or next(answers) for step in steps]
        for step, said in zip(steps, given, strict=True):
            row |= said.columns
            if said.by_reader:
                row[why[READ_BY]] = "reader"
            if said.missing:
                lost.append((step, said.missing))
            if said.text:
                transcript.add(step, said.text)
        if not all(said.text for said in given):
            break
        last = steps[-1]
        if last.options and last.turn and last.stage.length in (0, last.turn):
            name = last.stage.name
            turns = [transcript.replies[f"{name}_{turn + 1}"] for turn in range(last.turn)]
            row |= {} if PASSED_OVER.text in turns else over_turns(name, turns)
    scored = any(asker.scores(step, m) for step in script.steps for m in step.models or [None])
    row.setdefault(why[READ_BY], "logprobs" if scored else "rules")
    if lost:
        row |= {why.get(key, key): value for key, value in why_lost(*lost[0]).items()}
    return row


def over_turns(name: str, answers: Sequence[str]) -> Row:
    """A turn at which the judges were undecided is no change."""
    decided = [(turn, one) for turn, one in enumerate(answers, 1) if one != UNDECIDED]
    changes = [turn for (_, before), (turn, one) in pairwise(decided) if one != before]
    first = min(changes, default=None)
    values = first, first - 1 if first else len(answers), len(changes)
    own = {f"{name}_{key}": value for key, value in zip(OVER_TURNS, values, strict=True)}
    return {name: answers[-1], **own}


def why_lost(step: Step, missing: Missing) -> Row:
    """What another model failed to do is not held against the respondent."""
    reason = "unjudged" if step.models else missing.reason
    note = f"The stage {step.name!r} was {missing.reason}. {missing.note}".strip()
    return Missing(reason, note).row("invalid")
