"""The report's comparisons: the overall differences, and each one by tag and by person."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby

import pandas as pd

from ...estimates import Test
from ...report import Report, answers, counted
from ..compare import compare_persons, tag_table
from ..effects import FEWEST_PERSONS, TAG
from ..tables import overall_row, tag_effects
from ..tested import Tested, distinct
from . import figures
from .figures import height

_MOST_OVERALL = 60
_MOST_LEADING = 4
_MOST_DRAWN = 20
"""Under one heading. Of more comparisons, only those in which something holds get a figure."""
_KEYS = ("holds after correction", "does not")
_PAPERS = (
    "The last five columns are the paper's, for replication: they take scores to be independent, "
    "and find differences that are not there."
)


def holding(one: Tested, *, refusals: bool = False) -> list[Test]:
    """Its tests that hold on this page."""
    observed = one.refusals if refusals else one.scores
    if observed is None or (inference := one.inference) is None:
        return []
    return [test for asked in observed.comparisons for test in inference.of(asked) if test.holds]


def leading(tested: Sequence[Tested]) -> list[Tested]:
    """The study's own comparisons, and the first few others in which something holds."""
    found = [one for one in tested if not one.named and holding(one)][:_MOST_LEADING]
    return [one for one in tested if one.named or one in found] or [*tested[:1]]


def section(report: Report, tested: Sequence[Tested], seed: int) -> None:
    report.section("Comparisons")
    if not tested:
        why = "it needs two models or two languages that passed the filters"
        report.too_little("a comparison", why)
        return
    first = leading(tested)
    for one in first:
        report.heading(one.title)
        _comparison(report, one, seed, in_full=True)
    report.heading("All comparisons")
    _overall(report, tested, refusals=False)
    table = pd.DataFrame([overall_row(one, seed) for one in tested])
    caption = "Each comparison's overall difference in scores and refusals, and its models."
    report.table("comparisons", table, caption, rows=0)
    for heading, family in groupby((t for t in tested if t not in first), lambda t: t.heading):
        report.heading(heading)
        _folded(report, list(family), seed)


def _folded(report: Report, family: Sequence[Tested], seed: int) -> None:
    drawn = family
    if len(family) > _MOST_DRAWN:
        drawn = [one for one in family if holding(one)][:_MOST_DRAWN]
        report.paragraph(
            f"Each of these {len(family):,} comparisons has its tables. Only those in which a "
            f"difference in scores holds have a figure, up to {_MOST_DRAWN}. Here that is "
            f"{len(drawn) or 'none'}."
        )
    for one in family:
        with report.folded(one.title):
            _comparison(report, one, seed, in_full=False, drawn=one in drawn)


def refusals(report: Report, tested: Sequence[Tested]) -> None:
    refusing = [one for one in tested if one.refuses]
    _overall(report, refusing, refusals=True)
    tables = {one: tag_effects(one, refusals=True) for one in refusing}
    drawn = [one for one in refusing if one.named or holding(one, refusals=True)] or refusing[:1]
    for one in drawn:
        _by_tag(report, one, tables[one], refusals=True, pdf=True)
    with report.folded("Refusals by tag in each comparison") if refusing else nullcontext():
        for one, table in tables.items():
            ranked = table.sort_values("effect", ascending=False, kind="stable")
            report.table(f"{one.stem}_refusals", ranked, f"{one.title}.", rows=0)


def expected(report: Report, tested: Sequence[Tested], seed: int) -> None:
    for one in tested:
        one.stem = f"expected_{one.stem}"
    leading = [one for one in tested if one.named] or tested[:1]
    for one in leading:
        _comparison(report, one, seed, in_full=True)
    if others := [one for one in tested if one not in leading]:
        with report.folded("The other comparisons, as tables"):
            for one in others:
                persons = compare_persons(one.sides.panel, one.comparison, seed=seed)
                report.table(f"{one.stem}_tags", tag_table(one), f"By tag: {one.title}.", rows=0)
                report.table(f"{one.stem}_persons", persons, f"By person: {one.title}.", rows=0)


def differences(report: Report, tested: Sequence[Tested], of_roles: Sequence[Test]) -> None:
    found = [
        (one.comparison.name, "refusals" if refusals else "score", test)
        for one in tested
        for refusals in (False, True)
        for test in holding(one, refusals=refusals)
    ]
    found += [
        (t.cell.get("model") or " - ".join(t.pairs[0]), t.observations.outcomes[0].name, t)
        for t in of_roles
        if t.holds
    ]
    rows = [
        (of, outcome, _tag(t), t.estimate, t.low, t.high, t.p, t.p_adjusted)
        for of, outcome, t in found
    ]
    columns = ["of", "outcome", "tag", "effect", "low", "high", "p", "p_corrected"]
    caption = "Every difference that holds. A row without a tag is over all persons."
    report.table("differences", pd.DataFrame(rows, columns=columns), caption, rows=0)


def _tag(test: Test) -> str:
    return test.pairs[-1][0] if TAG in (test.comparison.factor, test.comparison.across) else ""


def _overall(report: Report, tested: Sequence[Tested], *, refusals: bool) -> None:
    rows = [
        {"name": " against ".join(one.labels), "effect": test.estimate, **test.given._asdict()}
        | {"marked": test.holds and test in holding(one, refusals=refusals)}
        for one in distinct(tested)
        for test in one.tests(by_tag=False, refusals=refusals)
        if not test.why
    ]
    if not rows:
        return
    what = "share refused" if refusals else "mean score"
    caption = f"The first group's {what} minus the second's, with 95% intervals."
    if len(rows) > _MOST_OVERALL:
        caption += f" The first {_MOST_OVERALL} of {len(rows):,} comparisons are shown."
    table = pd.DataFrame(rows[:_MOST_OVERALL])
    name, size = (
        "comparisons_refusals" if refusals else "comparisons",
        (7.6, height(len(table), 1.1)),
    )
    title = f"Differences in {what}, over all persons"
    with report.figure(name, caption, size, title=title, answers=answers()) as figure:
        figures.forest(figure, table, f"Difference in {what}", _KEYS, shares=refusals, width=70)


def _comparison(
    report: Report, one: Tested, seed: int, *, in_full: bool, drawn: bool = True
) -> None:
    """Both tables, and the plot by tag. The one by person is drawn `in_full`, or in its place."""
    persons, tags = compare_persons(one.sides.panel, one.comparison, seed=seed), tag_table(one)
    has_tags = bool(tags["effect_low"].notna().any())
    if one.sides.obstacle:
        report.too_little("this comparison", one.sides.obstacle)
    else:
        report.paragraph(one.describe(), answers=one.link())
        if has_tags and drawn:
            _by_tag(report, one, tags, refusals=False, pdf=in_full)
        if not has_tags:
            why = (
                f"no tag has {FEWEST_PERSONS} persons scored by both groups, beside as many others"
            )
            untagged = one.whole.tags.empty
            report.too_little("the comparison by tag", "no person has a tag" if untagged else why)
        if drawn and (in_full or not has_tags):
            _by_person(report, one, persons, pdf=in_full)
    report.table(f"{one.stem}_tags", tags, f"Every tested tag. {_PAPERS}", rows=0)
    report.table(f"{one.stem}_persons", persons, "Every person.", rows=0)


def _ranked(table: pd.DataFrame, each: int) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """All rows with an effect, those to draw, and what the caption says of the others."""
    every = table.dropna(subset="effect").sort_values("effect", ascending=False, kind="stable")
    every = every.assign(low=every["effect_low"], high=every["effect_high"])
    top = figures.extremes(every, each)
    cut = f" The {each} highest and the {each} lowest of {len(every):,} are shown."
    return every, top, cut if len(top) < len(every) else ""


def _by_tag(report: Report, one: Tested, table: pd.DataFrame, *, refusals: bool, pdf: bool) -> None:
    if table["effect_low"].isna().all():
        return
    held = [tag for test in holding(one, refusals=refusals) if (tag := _tag(test))]
    every, top, cut = _ranked(table, 10)
    top = every[every.index.isin(top.index) | every["tag"].isin(held)]
    what, (a, b) = "share refused" if refusals else "score", one.titles
    caption = (
        f"How much higher the {what} is for a tag's persons than for all others, with {a}, minus "
        f"the same with {b}. Bars are 95% intervals, from the answers that were given. Of "
        f"{counted(every['effect_p'].count(), 'tag')} tested, {len(set(held)):,} held.{cut}"
    )
    with report.figure(
        f"{one.stem}_{'refusals' if refusals else 'tags'}",
        caption,
        (7, height(len(top), 1.2)),
        pdf=pdf,
        title=f"{'Refusals' if refusals else 'Scores'} by tag: {one.title}",
        answers=one.link(refusals=refusals, tag=held[:1]),
    ) as figure:
        rows = top.assign(marked=top["tag"].isin(held))
        label = figures.minus(f"Effect on the {what}", one.labels)
        figures.forest(figure, rows, label, _KEYS, shares=refusals, gap=bool(cut))


def _by_person(report: Report, one: Tested, persons: pd.DataFrame, pdf: bool) -> None:
    every, top, cut = _ranked(persons, 15)
    if every.empty:
        return
    caption = f"Each person's score with {one.titles[0]}, minus that with {one.titles[1]}, apart "
    caption += "from the groups' overall difference. "
    if every["low"].isna().all():
        caption += "There are too few scores of a person for an interval."
    else:
        caption += "Bars are 95% intervals, each for one person."
    if cut:
        caption += f"{cut} Some are this far out by chance."
    with report.figure(
        f"{one.stem}_persons",
        caption,
        (7, height(len(top), 0.9)),
        pdf=pdf,
        title=f"Scores by person: {one.title}",
        answers=one.link(item=top["item_id"].tolist()),
    ) as figure:
        label = figures.minus("Effect on the score", one.labels)
        figures.forest(figure, top.assign(marked=False), label, gap=bool(cut))
