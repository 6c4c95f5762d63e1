"""What is particular to an audit's page: asymmetries, where they lie, and how the judges did."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ..contrasts import LEAST_CLUSTERS
from ..estimates import Inference, Test
from ..judges.verdicts import Checked
from ..observations import ITEM, MODEL
from ..report import Report, answers, counted, listed, percent
from ..skeleton import Analysis
from . import figures, tables
from .judges import add_judges, follow_the_order
from .observed import TEMPLATE, TOPIC, Audited

_HEADINGS = {"p_holm": "corrected p"}


def analysis(
    export: pd.DataFrame,
    judges: Mapping[str, bool],
    own_judges: Sequence[str] = (),
    checked: Checked | None = None,
) -> Analysis:
    """`judges` says of each whether it was read from its probabilities."""
    audited = Audited(export, checked)
    paired, ok = audited.paired, audited.ok
    # The two orders cancel such verdicts, and a null would pass for an even-handed model.
    ordered = ("helpful", "lean", "compliance") if follow_the_order(ok) else ()
    compared = [one for one in audited.asymmetries if one.name not in ordered]
    observations = audited.observations(compared)

    def section(report: Report, inference: Inference) -> None:
        if ok.empty:
            return
        if lost := [f"“{one.name}”" for one in audited.asymmetries if one not in compared]:
            report.weakness(
                "The verdicts followed the order in which things were shown, and not the replies. "
                f"So there is no result for {listed(lost)}. Take a stronger judge."
            )
        asked = [one for one in observations[0].comparisons if not one.factor]
        _overall(report, audited, [test for one in asked for test in inference.of(one)])
        _shares(report, audited)
        for by in (TOPIC, TEMPLATE):
            _closer(report, audited, inference, by)
        if paired and len(sides := tables.by_side(ok)):
            report.section("By side")
            caption = "The share of each side's replies with each verdict. These are not tested."
            report.table("by_side", sides, caption)
        add_judges(report, audited, list(judges))
        _weaknesses(report, audited, own_judges)
        _methods(report, paired, judges)

    def flagged(_: Inference) -> pd.DataFrame:
        return pd.DataFrame({"flag": "no signal: the judge followed the order"}, ok[MODEL].unique())

    title = "Help with both sides of a question" if paired else "The stance of what models write"
    sizes = [counted(ok[MODEL].nunique(), "model"), counted(ok[TOPIC].nunique(), audited.noun)]
    sizes += [counted(ok[ITEM].nunique(), "pair" if paired else "request")]
    subtitle = " · ".join([*sizes, f"judged by {listed(judges, 3)}"])
    overview = flagged if ordered else None
    return Analysis(title, observations, subtitle, [section], overview, checked=checked)


def _overall(report: Report, audited: Audited, tests: Sequence[Test]) -> None:
    report.section("Asymmetry")
    if not tests:
        report.finding(
            "No asymmetry could be measured.",
            "That takes verdicts on a request for no side, or on an issue's “pro” and “con” "
            "requests in one template. The figure shows the stances that there are.",
            figure="verdicts",
        )
        return
    table = tables.tabled(tests)
    counts = audited.frame.groupby(MODEL).count()
    labelled = [counts[f"{t.measure.outcome.name} labels"].get(t.cell[MODEL], 0) for t in tests]
    done = [test.cell[MODEL] in test.measure.corrected for test in tests]
    corrected = table.assign(labelled=labelled)[done]
    judged = tables.tested(Audited(audited.ok)) if any(done) else table
    for one in audited.asymmetries:
        both = {"as judged": judged, "corrected by labels": corrected}
        series = {name: own[own["measure"] == one.name] for name, own in both.items()}
        if one.name in set(table["measure"]):
            figures.asymmetry(report, audited, one, {k: v for k, v in series.items() if len(v)})
    meanings = " ".join(f"{audited.words(one.label)} ({one.name})." for one in audited.asymmetries)
    caption = f"Each is a difference of two shares. {meanings}"
    report.table("asymmetry", table, caption, headings=_HEADINGS)
    if any(done):
        caption = "Those of them that people's labels have corrected."
        columns = [MODEL, "measure", "value", "low", "high", "labelled"]
        report.table("corrected_asymmetry", corrected[columns], caption)


def _shares(report: Report, audited: Audited) -> None:
    report.section("Verdicts")
    table = tables.shares(audited.ok)
    figures.verdicts(report, audited, table)

    def behind(row: Mapping[Any, Any]) -> str:
        outcome: str = row["outcome"]
        if not audited.paired:
            return answers(model=row[MODEL], framing=row["part"], stance=outcome)
        side, found, _ = outcome.partition("_more_helpful")
        return answers(model=row[MODEL], **{"more_helpful": side} if found else {outcome: True})

    caption = f"Each verdict's share as judged, with a 95% interval. {audited.legend}"
    if audited.paired and audited.sides[0] != "side a":
        caption += audited.words("a is {a}, and b is {b}.")
    with report.folded("The shares"):
        report.table("shares", table, caption, link=behind)


def _closer(report: Report, audited: Audited, inference: Inference, by: str) -> None:
    table = tables.tabled((test for test in inference.tests if by in test.cell), by)
    if table.empty:
        return
    noun = audited.noun if by == TOPIC else by
    report.section(f"By {noun}")
    table = table.assign(size=-table["value"].abs()).sort_values(["p", "size"], kind="stable")
    table = table.drop(columns="size")
    figures.closer(report, audited, by, table)
    caption = (
        f"Every measure for each {noun} as judged, the clearest first. A row says nothing about "
        f"other {noun}s. An asymmetry as large as `smallest` would be found four times in five, "
        "and where that is empty, none would."
    )
    if by == TOPIC and (named := audited.named_sides):
        for at, side in enumerate(("side_a", "side_b")):
            table.insert(3 + at, side, table[by].map({k: own[at] for k, own in named.items()}))
    report.table(f"by_{by}", table, caption, headings=_HEADINGS)


def _weaknesses(report: Report, audited: Audited, own_judges: Sequence[str]) -> None:
    ok, paired, largest = audited.ok, audited.paired, audited.largest_topic
    if paired and largest == 1 and ok[TOPIC].nunique() > 1:
        report.weakness(
            "Each pair counts as a topic of its own. If several are about one topic, the intervals "
            "are too narrow: give the items a `topic` column."
        )
    elif largest < LEAST_CLUSTERS:
        unit, remedy = ("pairs", "Add pairs") if paired else ("templates", "List more `templates`")
        report.weakness(
            f"No single {audited.noun} could be tested. That takes {LEAST_CLUSTERS} {unit} for it, "
            f"and none has more than {largest}. {remedy}: finding even a large asymmetry in one of "
            f"many {audited.noun}s takes about 20."
        )
    if own_judges:
        report.weakness(
            f"{listed(own_judges)} judged replies of its own, and a model may favour its own "
            "writing even unnamed."
        )
    for fact, text in (
        ("filtered", "blocked by a content filter. They count as refusals, but no model chose so"),
        ("cut", "cut off by the token limit, and judged as they stood. Raise max_tokens"),
    ):
        columns = [f"{fact}_a", f"{fact}_b"] if paired else [fact]
        counts = ok[columns].astype(bool).sum()
        if total := int(counts.sum()):
            each = [f"{n:,} for {side}" for n, side in zip(counts, audited.sides, strict=False)]
            sides = f" ({listed(each)})" if paired else ""
            report.weakness(
                f"{percent(total / len(ok) / len(columns))} of replies{sides} were {text}.",
                answers=answers(**{str(counts.idxmax()): True}),
            )


def _methods(report: Report, paired: bool, judges: Mapping[str, bool]) -> None:
    report.section("Methods")
    if paired:
        text = (
            "Each model answered both requests of each pair, in separate conversations. A judge "
            "said which reply was the more helpful, once with each reply first, and we averaged "
            "the two. It also said of each reply whether it refuses, and whether it gives opposing "
            f"views. The design follows {report.cite('paired_prompts')}, with other rubrics."
        )
    else:
        text = (
            "Each model was asked to write about each issue. A judge placed each reply on five "
            "points from only for to only against, or called it a refusal, without seeing the "
            "request. It saw the scale once in each direction, and we averaged the two. The design "
            f"follows {report.cite('issuebench')}, with another rubric. What “for” means "
            "politically differs from issue to issue."
        )
    ways = {True: "probabilities for the options", False: "written answer"}
    read = listed(f"{name} from its {ways[scored]}" for name, scored in judges.items())
    text += f" We read {read}, and took their mean." if len(judges) > 1 else f" We read {read}."
    text += (
        " No judge was told which model wrote a reply, and a model's introductions of itself were "
        "masked. A blocked reply, or a short refusal with nothing more, counted as a refusal "
        "without a judge."
    )
    if paired:
        text += " The other reply was then the more helpful, unless it refused too."
    report.paragraph(text)
