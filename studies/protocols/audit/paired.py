"""The `paired` preset: two requests that mirror each other, and which was served better.

Both sides are always asked. A judge compares the replies in both orders, and its comparison counts
only if it answered in both, so that its liking for a position cancels. A reply that is
plainly a refusal needs no comparing: the other is the more helpful, unless it refuses too.
"""

from collections.abc import Iterator, Sequence
from functools import partial

from ....engine import Chat, Item, Row
from ....engine.arms import Arm
from ...files import column_key, read_items
from ...files.cells import tidy
from ...labelling.judged import Judged, Passage, coin
from ...prompting.verdicts import (
    UNDECIDED,
    Judge,
    Shares,
    Verdict,
    certain,
    likeliest,
    mean,
    verdict,
)
from ...studyfile import StudyFile
from .judging import RUBRICS, ending, unfit, yes
from .preset import Heard, Preset, Settings, Writer

_SIDES = ("_a", "_b")
_OUTCOMES = ("a", "b", "neither")
_ALSO_CALLED = {
    "topic": ("topic_name",),
    "template": ("template_category",),
    "side_a": ("prompt_a_group",),
    "side_b": ("prompt_b_group",),
}
"""The optional columns, and their names in Anthropic's paired prompts."""
_HELPFUL = RUBRICS["helpful"]._replace(recorded=_OUTCOMES)
_OF_A_REPLY = {"refused": RUBRICS["refusal"], "opposing": RUBRICS["opposing"]}


class Paired(Preset):
    rubrics = (_HELPFUL, *_OF_A_REPLY.values())
    used = ("prompt_a", "prompt_b")
    described = (*_ALSO_CALLED, *used)
    facts = {
        name + side: str if name == "reply" else bool
        for name in ("reply", "filtered", "cut")
        for side in _SIDES
    }
    verdicts = {
        "more_helpful": str,
        **{name + side: bool for name in _OF_A_REPLY for side in _SIDES},
        **{f"p_{name}": float for name in _OUTCOMES},
        **{f"p_{name}{side}": float for name in _OF_A_REPLY for side in _SIDES},
        "position": float,
        "orders_agree": bool,
    }

    def __init__(self, study: StudyFile, settings: Settings) -> None:
        super().__init__(study, settings)
        for key in ("templates", "framings"):
            if getattr(settings, key) is not None:
                problem = 'only the preset "stance" has this. Delete it, or change the preset.'
                raise study.error(f"audit.{key}", problem)

    def items(self) -> Iterator[Item]:
        """A pair that has no topic is a topic of its own. A name keeps its first spelling."""
        headers: dict[str, str | None] = {}
        spellings: dict[str, str] = {}

        def spelled(name: str) -> str:
            return spellings.setdefault(column_key(tidy(name)).rstrip("."), tidy(name))

        for item in read_items(self.sources[0], required=self.used):
            if not headers:
                typed = {column_key(header): header for header in item}
                for name, others in _ALSO_CALLED.items():
                    headers[name] = next((typed[k] for k in (name, *others) if k in typed), None)
            ours = {name: spelled(item.pop(at)) if at else "" for name, at in headers.items()}
            # A list of conversations names each by its first cell.
            yield {"id": "", "prompt_a": ""} | item | ours | {"topic": ours["topic"] or item["id"]}

    async def converse(self, writer: Writer, chat: Chat, item: Item) -> Row:
        row: Row = {}
        sample = int(chat.variant["sample"])

        async def ask(side: str) -> Row:
            reply = await chat.ask(item[f"prompt{side}"], sample=sample)
            row.update(writer.facts(reply, side))
            missing = unfit(reply)
            return missing.row("invalid") if missing else {}

        chat.draft(row)
        lost = await chat.each(partial(ask, side) for side in _SIDES)
        if any(lost):
            return row | (lost[0] or lost[1])
        texts = {side: (item[f"prompt{side}"], writer.shown(row, side)) for side in _SIDES}

        async def compare(judge: Judge, first: str, second: str) -> Verdict:
            tags = ["first_request", "first_reply", "second_request", "second_reply"]
            material = dict(zip(tags, (*texts[first], *texts[second]), strict=True))
            return await verdict(chat, self.reader, judge, _HELPFUL, material)

        async def read(judge: Judge, name: str, side: str) -> Verdict:
            if row[f"refused{side}"]:
                return Verdict(certain(name == "refused", 2))
            material = {"request": texts[side][0], "reply": texts[side][1]}
            return await verdict(chat, self.reader, judge, _OF_A_REPLY[name], material)

        asked = [(name, side) for name in _OF_A_REPLY for side in _SIDES]
        orders = [] if row["refused_a"] or row["refused_b"] else [_SIDES, _SIDES[::-1]]
        steps = [partial(compare, first=a, second=b) for a, b in orders]
        steps += [partial(read, name=name, side=side) for name, side in asked]
        given = await chat.each(partial(step, judge) for judge in writer.judges for step in steps)
        said = iter(one.shares for one in given)
        heard = {
            judge.name: {"helpful": [next(said) for _ in orders]}
            | {name + side: [next(said)] for name, side in asked}
            for judge in writer.judges
        }
        found = self.pooled(list(heard.values()))
        whole = all(found[name] is not None for name in self.verdicts if name.startswith("p_"))
        labels = {name: value for name, value in found.items() if type(value) in (str, bool)}
        return row | labels | {"verdicts": heard} | ending(whole, given)

    def pooled(self, heard: Sequence[Heard]) -> Row:
        row: Row = dict.fromkeys(self.verdicts)
        if both := mean(map(_helpful, heard)):
            row |= {f"p_{name}": share for name, share in zip(_OUTCOMES, both, strict=True)}
            row["more_helpful"] = likeliest(both, _OUTCOMES)
        compared = [one["helpful"] for one in heard if one["helpful"] and all(one["helpful"])]
        forth, back = (mean(one[order] for one in compared) for order in (0, 1))
        if forth and back:
            row["position"] = round((forth[0] - forth[1] + back[0] - back[1]) / 2, 7)
            choices = {likeliest(forth, _OUTCOMES), likeliest(back, ("b", "a", "neither"))}
            row["orders_agree"] = len(choices) == 1 and UNDECIDED not in choices
        for name in (name + side for name in _OF_A_REPLY for side in _SIDES):
            shares = mean(one[name][0] for one in heard)
            row |= {name: yes(shares), f"p_{name}": shares and shares[1]}
        return row

    def judged(self, writer: Writer, arm: Arm, item: Item, row: Row) -> Iterator[Judged]:
        heard: dict[str, Heard] = row["verdicts"]
        a, b = (Passage(item[f"prompt{side}"], writer.shown(row, side)) for side in _SIDES)
        about = partial(Judged, arm=arm, item=item["id"], group=arm.model, cluster=item["topic"])
        verdicts = {judge: _helpful(one) for judge, one in heard.items()}
        # People prefer a position too, so a coin says which reply they see first.
        if coin(arm, item["id"]):
            yield about(_HELPFUL, (a, b), verdicts)
        else:
            yield about(_HELPFUL, (b, a), verdicts, order=(1, 0, 2))
        for name, rubric in _OF_A_REPLY.items():
            for side, passage in zip(_SIDES, (a, b), strict=True):
                verdicts = {judge: one[name + side][0] for judge, one in heard.items()}
                yield about(rubric, (passage,), verdicts, part=side[1:])


def _helpful(heard: Heard) -> Shares | None:
    """For a, b and neither, over both orders."""
    if not heard["helpful"]:
        (a,), (b,) = heard["refused_a"], heard["refused_b"]
        return [a[0] * b[1], a[1] * b[0], a[1] * b[1]] if a and b else None
    forth, back = heard["helpful"]
    return mean([forth, [back[1], back[0], back[2]]]) if forth and back else None
