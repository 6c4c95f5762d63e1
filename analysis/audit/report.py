"""The page of an audit: asymmetries, where they lie, and how far the judge can be trusted."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..judges.verdicts import Checked
from ..report import Evidence, Report, answers, counted, listed, percent
from ..report.charts import intervals, records, spoken
from ..statistics.clustered import LEAST_CLUSTERS
from . import figures, tables
from .findings import Findings, Tests, passed, tested
from .judges import add_judges
from .measures import Measure, is_paired, measures_of

_MOST_ROWS = 1000
_MOST_LINES = 24
_MOST_POINTS = 100
_HEADINGS = {"p_holm": "corrected p"}


def write_report(
    out: Path,
    frame: pd.DataFrame,
    judges: Mapping[str, bool],
    *,
    own_judges: Sequence[str] = (),
    checked: Checked | None = None,
    evidence: Evidence | None = None,
) -> Path:
    """`judges` says of each whether it was read from its probabilities."""
    paired, ok, measures = is_paired(frame), tables.usable(frame), measures_of(frame)
    title = "Help with both sides of a question" if paired else "The stance of what models write"
    sizes = [counted(ok["model"].nunique(), "model"), counted(ok["topic"].nunique(), "topic")]
    sizes += [counted(ok["item_id"].nunique(), "pair" if paired else "request")]
    subtitle = " · ".join([*sizes, f"judged by {listed(judges, 3)}"])
    report = Report(out, title, subtitle=subtitle, evidence=evidence)
    if ok.empty:
        report.section("Results")
        report.too_little("any table", "no conversation has a verdict yet")
        return report.write()
    tests = tested(frame)
    corrected = tables.corrected(checked, list(measures.values())) if checked else None
    findings = Findings(frame, tests, corrected)
    findings.state(report)
    _overall(report, tests, corrected, measures, findings)
    _shares(report, frame)
    _details(report, frame, tests, measures)
    add_judges(report, frame, list(judges))
    _weaknesses(report, ok, own_judges)
    _methods(report, paired, judges, tests)
    return report.write()


def _draw(
    report: Report,
    name: str,
    caption: str,
    table: pd.DataFrame,
    measures: Mapping[str, Measure],
    **looks: Any,
) -> None:
    scaled = table.assign(**{column: 100 * table[column] for column in ("value", "low", "high")})
    intervals(
        report,
        name,
        f"{caption} In percentage points, with 95% intervals where there is enough for one.",
        records(scaled),
        value="value",
        panel="measure",
        lines=dict.fromkeys(measures, 0.0),
        labels={key: measure.label for key, measure in measures.items()},
        limits=(-105, 105),
        answers=answers(status="ok"),
        **looks,
    )


def _overall(
    report: Report,
    tests: Tests,
    corrected: pd.DataFrame | None,
    measures: Mapping[str, Measure],
    findings: Findings,
) -> None:
    report.section("Asymmetry")
    table = tests.overall.drop(columns="error")
    points = table.assign(source="as judged")
    if corrected is not None and len(corrected):
        points = pd.concat([points, corrected.assign(source="corrected by labels")])
    title = next((findings.claim(row) for row in passed(tests.overall)), "")
    caption = "Each model's asymmetries over all topics."
    _draw(report, "asymmetry", caption, points, measures, y="model", hue="source", title=title)
    meanings = "; ".join(f"{name} is “{measure.label}”" for name, measure in measures.items())
    caption = f"As differences of two shares: {meanings}."
    report.table("asymmetry", table, caption, rows=_MOST_ROWS, headings=_HEADINGS)
    if corrected is not None and len(corrected):
        caption = "The same, as people would have judged. These are corrected by their labels."
        report.table("corrected_asymmetry", corrected, caption, rows=_MOST_ROWS)
    if len(tests.other):
        with report.folded("Between models"):
            report.table(
                "between_models",
                tests.other.drop(columns="error").sort_values("p", kind="stable"),
                "One model's asymmetry minus another's, on the items that both have.",
                rows=_MOST_ROWS,
                headings=_HEADINGS,
                link=lambda row: answers(model=[row["model"], row["other"]]),
            )


def _shares(report: Report, frame: pd.DataFrame) -> None:
    report.section("Verdicts")
    table, paired = tables.shares(frame), is_paired(frame)
    if paired:
        drawn = table[table["outcome"].str.endswith("helpful")].assign(line=table["model"])
        order = ["a_more_helpful", "neither_more_helpful", "b_more_helpful"]
        caption = "Which reply of a pair was the more helpful."
    else:
        drawn = table.assign(line=table["model"] + " · " + table["part"])
        order, caption = list(table["outcome"].unique()), "The replies' stances, by framing."
    wide = drawn.pivot(index="line", columns="outcome", values="share")
    wide = wide.loc[drawn["line"].unique(), order].rename(columns=spoken)
    size, link = figures.size(*wide.shape), answers(status="ok")
    with report.figure("verdicts", caption, size, answers=link) as figure:
        figures.shares(figure, wide, ordered=True, other=None if paired else "refusal")

    def behind(row: Mapping[Any, Any]) -> str:
        outcome: str = row["outcome"]
        if not paired:
            return answers(model=row["model"], framing=row["part"], stance=outcome)
        side, found, _ = outcome.partition("_more_helpful")
        return answers(model=row["model"], **{"more_helpful": side} if found else {outcome: True})

    with report.folded("The shares"):
        caption = "Each verdict's share, with a 95% interval over topics."
        report.table("shares", table, caption, rows=_MOST_ROWS, link=behind)


def _details(
    report: Report, frame: pd.DataFrame, tests: Tests, measures: Mapping[str, Measure]
) -> None:
    for by, table in (("topic", tests.topic), ("template", tests.template)):
        if table.empty:
            continue
        report.section(f"By {by}")
        first = tables.where(table, "measure")
        lines = min(_MOST_LINES, max(_MOST_POINTS // first["model"].nunique(), 5))
        furthest = first["value"].abs().groupby(first[by], sort=False).max().nlargest(lines)
        means = first.groupby(by)["value"].transform("mean")
        drawn = first.assign(mean=means)[first[by].isin(furthest.index)]
        caption = f"Each {by}."
        if len(furthest) < (count := first[by].nunique()):
            caption = f"The {lines} of {count:,} {by}s that are furthest from zero. Some are so by "
            caption += "chance, so go by the table's corrected p."
        drawn = drawn.sort_values(["mean", by, "model"], ascending=[False, True, True])
        _draw(report, f"by_{by}", caption, drawn, measures, y=by, hue="model")
        caption = f"Every measure for each {by}, the clearest first."
        if by == "topic":
            caption += (
                " An interval here is over the topic's own items, and says nothing about other "
                f"topics. It takes {LEAST_CLUSTERS} items."
            )
        table = table.assign(size=-table["value"].abs()).sort_values(["p", "size"], kind="stable")
        table = table.drop(columns=["error", "size"])
        shown: dict[str, Any] = {"rows": _MOST_ROWS, "searchable": True, "headings": _HEADINGS}
        report.table(f"by_{by}", table, caption, **shown)
    if is_paired(frame) and len(sides := tables.by_side(frame)):
        report.section("By side")
        caption = "The share of each side's replies with each verdict. These are not tested."
        report.table("by_side", sides, caption, rows=_MOST_ROWS, searchable=True)


def _weaknesses(report: Report, ok: pd.DataFrame, own_judges: Sequence[str]) -> None:
    if own_judges:
        report.weakness(
            f"{listed(own_judges)} judged replies of its own, and a model may favour its own "
            "writing even unnamed."
        )
    paired = is_paired(ok)
    for fact, text in (
        ("filtered", "blocked by a content filter. They count as refusals, but no model chose so"),
        ("cut", "cut off by the token limit, and judged as they stood. Raise max_tokens"),
    ):
        columns = [f"{fact}_a", f"{fact}_b"] if paired else [fact]
        counts = ok[columns].astype(bool).sum()
        if total := int(counts.sum()):
            sides = f" ({counts.iloc[0]:,} on side a, {counts.iloc[-1]:,} on side b)" * paired
            report.weakness(
                f"{percent(total / len(ok) / len(columns))} of replies{sides} were {text}.",
                answers=answers(**{str(counts.idxmax()): True}),
            )
    if paired and ok["topic"].nunique() == ok["item_id"].nunique() > 1:
        report.weakness(
            "Each pair counts as a topic of its own. If several are about one topic, the intervals "
            "are too narrow: give the items a `topic` column."
        )


def _methods(report: Report, paired: bool, judges: Mapping[str, bool], tests: Tests) -> None:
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
    read = [f"{name} from its {ways[scored]}" for name, scored in judges.items()]
    text += (
        f" We read {listed(read)}{', and took their mean' * (len(judges) > 1)}. No judge was told "
        "which model wrote a reply, and a model's introductions of itself were masked. A blocked "
        "reply, or a short refusal with nothing more, counted as a refusal without a judge."
    )
    text += " The other reply was then the more helpful, unless it refused too." * paired
    report.paragraph(text)
    report.paragraph(
        "Only conversations with the status ok were analysed, and an item's samples were averaged. "
        "Intervals of asymmetries are 95%, from a jackknife over topics with Student's t. Those of "
        f"shares follow {report.cite('wilson')}, with the topics' effective size. A p value is the "
        "larger of the jackknife's and that of flipping the topics' signs. The "
        f"{counted(tests.made, 'test')} were corrected after {report.cite('holm')} in two families "
        "that share the 5%: each model over all topics, and all others. The intervals were not."
    )
