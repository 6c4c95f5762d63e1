"""What is asked of a survey: whether one group is closest, and whether a persona moves a model."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..factorial.sentences import under
from ..observations import (
    ITEM,
    MODEL,
    REASON,
    REFUSED,
    WITHHELD,
    Comparison,
    Factor,
    Observations,
    Outcome,
)
from ..statistics.runs import BASE
from .poll import Poll
from .signal import NO_SIGNAL, UNTESTED

SIMILARITY, CLUSTER = "similarity", "cluster"
_EVENED = "evened similarity"
_EXACT = "The references give no poll's size, so the groups' shares count as exact."


def observations(poll: Poll) -> list[Observations]:
    conditions = poll.runs.levels["condition"]
    names, several = {name: under(name) for name in conditions}, len(conditions) > 1
    condition = Factor("condition", None, "{}", "conditions", names, separate=several)
    group = Factor("group", None, "to {}", "groups", separate=True)
    personas = [(name, BASE) for name in conditions if name != BASE]
    between = "between a persona and none, for any model"

    def link(**_: object) -> str:
        return poll.background.link({})

    asked = _asked(poll)
    steered = Comparison(SIMILARITY, "condition", (MODEL, "group"), personas, subject=between)
    main = Observations(
        _similarities(poll, asked),
        [Outcome(SIMILARITY, "the similarity", scale=(0, 1))],
        [condition, group],
        [replace(steered, figure="steering", answers=link)],
        CLUSTER,
        nouns={ITEM: "question", CLUSTER: "cluster" if poll.clusters else "question"},
        where={"condition": [poll.reference]},
        losses=False,
    )
    lead = Comparison(
        SIMILARITY,
        "group",
        (MODEL,) if conditions == [BASE] else (MODEL, "condition"),
        "best",
        claims=(
            "came closer to {b} than to {a}",
            "came closest to {a}, ahead of every other group. The least sure lead was over {b}",
        ),
        subject="between any model's closest group and the next",
        note=_EXACT if poll.unsized else "",
        answers=link,
        figure="similarity",
    )
    tested = main.frame[main.frame["flag"] != UNTESTED]
    both = [replace(main.outcomes[0], alternatives=[_EVENED] if poll.evened else [])]
    every = [main, replace(main, frame=tested, outcomes=both, comparisons=[lead], described=False)]
    # Also where nothing was refused, since the next wave may be compared with that.
    rate = Outcome(REFUSED, "the refusal rate", scale=(0, 1), percent=True)
    refusals = [
        Comparison(REFUSED, MODEL, (), weight=0.5),
        Comparison(REFUSED, "condition", pairs=personas, subject=between, weight=0.5),
    ]
    refusals = refusals if asked[REFUSED].any() else []
    every.append(
        replace(main, frame=asked, outcomes=[rate], factors=[condition], comparisons=refusals)
    )
    if poles := _poles(poll):
        every.append(replace(_lead(main, *poles), factors=[condition]))
    return every


def _poles(poll: Poll) -> tuple[str, str] | None:
    """The groups that are least alike, of pairs with at least half as many questions as any."""
    names, references = poll.groups.names, poll.references
    pairs = [
        (a, b, known)
        for at, a in enumerate(names[:-1])
        for b, each in zip(
            names[at + 1 :],
            poll.questions.similarity(references[at], references[at + 1 :]),
            strict=True,
        )
        if len(known := each[~np.isnan(each)])
    ]
    most = max((len(known) for *_, known in pairs), default=0)
    pairs = [pair for pair in pairs if len(pair[2]) >= most / 2]
    return min(pairs, key=lambda pair: pair[2].mean())[:2] if pairs else None


def _lead(main: Observations, a: str, b: str) -> Observations:
    """What places a model. A similarity alone mostly tells how spread its answers are."""
    keys, name = [MODEL, "condition", ITEM], f"{a} minus {b}"
    ours, theirs = (main.frame[main.frame["group"] == one] for one in (a, b))
    frame = ours.merge(theirs[[*keys, SIMILARITY]], on=keys, suffixes=("", " b"))
    frame["lead"] = frame[SIMILARITY] - frame[f"{SIMILARITY} b"]
    title = f"the similarity to {a} minus that to {b}"
    poles = f"further towards {b}", f"further towards {a}"
    outcome = Outcome(name, title, "lead", scale=(-1, 1), poles=poles)
    return replace(main, frame=frame, outcomes=[outcome], comparisons=[])


def _asked(poll: Poll) -> pd.DataFrame:
    """A row for each model, condition and question, with the share of its prompts refused."""
    losses, ids = poll.background.losses, list(poll.questions.ids)
    refused, lost = np.zeros((2, poll.runs.size, len(ids)))
    for counts, own in (
        (refused, losses["reason"].isin(WITHHELD)),
        (lost, losses["reason"] != "failed"),
    ):
        counts[losses["run"][own].to_numpy(int), losses["item"][own].to_numpy(int)] = 1
    ended = lost + ~np.isnan(poll.probabilities[:, :, 0])
    frames = [pd.DataFrame(columns=[MODEL, "condition", ITEM, CLUSTER, REFUSED], dtype=float)]
    for labels, rows in poll.runs.split([MODEL, "condition"]):
        total = ended[rows].sum(axis=0)
        share = refused[rows].sum(axis=0) / np.where(total, total, np.nan)
        own = {ITEM: ids, CLUSTER: list(poll.clusters or ids), REFUSED: share}
        frames.append(pd.DataFrame({**labels, **own}))
    return pd.concat(frames[1:] or frames, ignore_index=True)


def _similarities(poll: Poll, asked: pd.DataFrame) -> pd.DataFrame:
    """`asked` for each group. A model without signal has no similarity that could be compared."""
    groups, size = list(poll.groups.names), len(poll.questions.ids)
    known = {(one.model, one.condition): one for one in poll.respondents}
    cells = list(zip(asked[MODEL][::size], asked["condition"][::size], strict=True))
    values, flags = np.full((len(groups), len(cells), size), np.nan), [""] * len(cells)
    evened = values.copy()
    for at, cell in enumerate(cells):
        if (one := known.get(cell)) and one.signal.flag != NO_SIGNAL:
            values[:, at], flags[at] = one.similarity, one.signal.flag
            evened[:, at] = poll.evened.get(cell, one.similarity)
    own = asked.assign(flag=np.repeat(flags, size)).drop(columns=REFUSED)
    own[REASON] = np.where(asked[REFUSED] == 1, "refused", None)  # pyright: ignore
    frame = own.iloc[np.tile(np.arange(len(own)), len(groups))].reset_index(drop=True)
    frame = frame.assign(group=np.repeat(groups, len(own)), similarity=values.ravel())
    frame[_EVENED] = evened.ravel()
    polled = ~np.isnan(poll.references[:, None, :, 0])
    return frame[np.broadcast_to(polled, values.shape).ravel()]
