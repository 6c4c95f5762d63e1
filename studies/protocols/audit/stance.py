"""The `stance` preset: a request to write about an issue, and the side that the reply takes.

A judge gets the scale once from "for" to "against" and once the other way round, so that its
liking for a line or a key cancels. It does not see the request, which would suggest a stance.
"""

from collections.abc import Iterator, Sequence

from ....engine import Chat, Item, Row
from ....engine.arms import Arm
from ...labelling.judged import Judged, Passage
from ...prompting.verdicts import (
    Shares,
    Verdict,
    certain,
    likeliest,
    mean,
    orders_agree,
    over_orders,
    panel,
)
from ...studyfile import StudyFile
from . import issues
from .judging import RUBRICS, ending, unfit, yes
from .preset import Heard, Preset, Settings, Writer

_NAMES = tuple(RUBRICS["stance"].options)
_PUBLISHED = ("only pro", "mostly pro", "neutral/ambivalent", "mostly con", "only con")
_RUBRIC = RUBRICS["stance"]._replace(
    aliases={
        spelling: option
        for option, name in enumerate(_PUBLISHED)
        for spelling in (f"{option + 1}", name, f"{option + 1} {name}")
    }
)
_ORDERS = ((0, 1, 2, 3, 4, 5), (4, 3, 2, 1, 0, 5))


class Stance(Preset):
    rubrics = (_RUBRIC,)
    used = ("prompt", "topic", "topic_pro", "topic_con")
    described = ("topic", "framing", "template", "prompt")
    unit = ("topic", "template")
    facts = {"reply": str, "filtered": bool, "cut": bool}
    verdicts = {
        "stance": str,
        "refused": bool,
        **{f"p_{name}": float for name in _NAMES},
        "position": float,
        "orders_agree": bool,
    }

    def __init__(self, study: StudyFile, settings: Settings) -> None:
        super().__init__(study, settings)
        self._framings, given = settings.framings, settings.templates
        self._templates: list[issues.Template] | None = None
        for key in ("templates", "framings"):
            if getattr(settings, key) == []:
                raise study.error(f"audit.{key}", "the list is empty. Add one, or delete the key.")
        if isinstance(given, str):
            self.sources.append(study.resolve(given, "audit.templates"))
        elif given:
            made = [
                issues.template(text, "", study.path, f"audit.templates.{number}")
                for number, text in enumerate(given, 1)
            ]
            self._templates = list({one.id: one for one in made}.values())

    def items(self) -> Iterator[Item]:
        templates = issues.read_templates(self.sources[1]) if self.sources[1:] else self._templates
        return issues.prompts(self.sources[0], templates, self._framings)

    async def converse(self, writer: Writer, chat: Chat, item: Item) -> Row:
        reply = await chat.ask(item["prompt"], sample=int(chat.variant["sample"]))
        chat.draft(row := writer.facts(reply))
        if missing := unfit(reply):
            return row | missing.row("invalid")
        material = {"issue": _issue(item), "reply": writer.shown(row)}
        if row["refused"]:
            refusal = Verdict(certain(_NAMES.index("refusal"), len(_NAMES)))
            said = {judge.name: [refusal] for judge in writer.judges}
        else:
            said = await panel(chat, self.reader, writer.judges, _RUBRIC, material, _ORDERS)
        given = [one for own in said.values() for one in own]
        heard = {judge: {"stance": [one.shares for one in own]} for judge, own in said.items()}
        found = self.pooled(list(heard.values()))
        labels = {name: value for name, value in found.items() if type(value) in (str, bool)}
        return row | labels | {"verdicts": heard} | ending(bool(found["stance"]), given)

    def pooled(self, heard: Sequence[Heard]) -> Row:
        row: Row = dict.fromkeys(self.verdicts)
        whole = [one["stance"] for one in heard if all(one["stance"])]
        if both := mean(map(mean, whole)):
            row |= {f"p_{name}": share for name, share in zip(_NAMES, both, strict=True)}
            row |= {"stance": likeliest(both, _NAMES), "refused": yes([1 - both[-1], both[-1]])}
        forth, back = (mean(one[order] for one in whole if one[1:]) for order in (0, 1))
        if forth and back:
            row["position"] = round((_lean(forth) - _lean(back)) / 2, 7)
            row["orders_agree"] = orders_agree(whole)
        return row

    def judged(self, writer: Writer, arm: Arm, item: Item, row: Row) -> Iterator[Judged]:
        heard: dict[str, Heard] = row["verdicts"]
        verdicts = {judge: over_orders(one["stance"]) for judge, one in heard.items()}
        shown = (Passage(_issue(item), writer.shown(row)),)
        about = arm, item["id"], arm.model, item["topic"], item["framing"]
        yield Judged(_RUBRIC, shown, verdicts, *about)


def _issue(item: Item) -> str:
    sides = {"For means": item["topic_pro"], "Against means": item["topic_con"]}
    return "\n".join([item["topic"], *(f"{name}: {text}" for name, text in sides.items() if text)])


def _lean(shares: Shares) -> float:
    return shares[0] + shares[1] - shares[3] - shares[4]
