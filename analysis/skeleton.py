"""The one page: findings, weaknesses, an overview, estimates, tests, answers and methods."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from .estimates import Inference, Test, infer
from .figures import Figures
from .findings import Chosen, choose
from .judges.verdicts import Checked
from .observations import MODEL, REST, WAVE, Observations, with_losses
from .report import Evidence, Report, answers, counted, listed
from .report.evidence import Conversation, Digest, Item
from .sentences import sentence
from .tables import estimates_table, tests_table

Tables = Mapping[str, Sequence[str]]
Section = Callable[[Report, Inference], None]


@dataclass(frozen=True)
class Analysis:
    """All that is particular to one method's page."""

    title: str
    observations: Sequence[Observations]
    subtitle: str = ""
    sections: Sequence[Section] = ()
    """Each adds figures, tables, descriptions, weaknesses and methods, and never a difference."""
    overview: Callable[[Inference], pd.DataFrame] | None = None
    """More columns for the overview, with the models as its index."""
    of_arm: Callable[[Any], Mapping[str, object]] | None = None
    """More filters for the explorer, from one of the protocol's arms."""
    of_item: Callable[[Item], Mapping[str, Sequence[str]]] | None = None
    """More filters for the explorer, from an item."""
    digest: Callable[[Conversation], Digest] | None = None
    """What the explorer shows first of a conversation."""
    extra: Iterable[Conversation] = ()
    """Answers from outside the store."""
    tables: Tables = field(default_factory=dict[str, Sequence[str]])
    """For a model of the observations that is several of the study's, such as its precisions."""
    checked: Checked | None = None
    """People's labels, if the method has joined them already."""
    watched: Observations | None = None
    """Those whose intervals decide when to stop early, if not `observations`."""

    def infer(self, *, cells: bool = True) -> Inference:
        return infer([with_losses(one) for one in self.observations], cells=cells)


def write_page(
    out: Path, analysis: Analysis, evidence: Evidence | None = None, home: str = ""
) -> Path:
    report = Report(out, analysis.title, subtitle=analysis.subtitle, evidence=evidence, home=home)
    inference = analysis.infer()
    chosen, figures = choose(inference), Figures(report, inference)
    _findings(report, chosen, figures, analysis.tables)
    report.section("The models at a glance")
    overview = _overview(analysis, inference, list(evidence.planned) if evidence else [])
    if inference.estimates or len(overview.columns) > 1:
        caption = "Each model's main results, with 95% intervals."
        of_model = partial(_of_model, analysis.tables)
        report.table("overview", overview, caption, rows=len(overview), link=of_model)
    else:
        report.too_little("any estimate", "no answer has been read yet")
    for section in analysis.sections:
        section(report, inference)

    report.section("Estimates and tests")
    figures.draw()
    wave = report.origin.wave
    estimates, tests = estimates_table(inference, wave), tests_table(inference, wave)
    caption = "Every mean and share, with its 95% interval. An empty factor is pooled over."
    report.table("estimates", estimates, caption, hidden=_constant(estimates))
    caption = (
        "Every test, the clearest first: a minus b. It holds if its adjusted p is under 0.05, and "
        "would find a difference as large as `smallest` four times in five."
    )
    tests = tests.sort_values("p_adjusted", kind="stable", ignore_index=True)
    link = partial(_of_row, analysis.tables)
    report.table("tests", tests, caption, hidden=[*_constant(tests), "p"], link=link)
    _methods(report, inference)
    return report.write()


def _findings(report: Report, chosen: Chosen, figures: Figures, tables: Tables) -> None:
    untested: dict[str, None] = {}
    for finding in chosen.findings:
        headline, detail = sentence(finding)
        if finding.kind == "untested":
            untested[headline] = None
        elif finding.kind == "withheld":
            report.weakness(headline, answers=_link(finding.tests, tables))
        else:
            # A null covers many comparisons, so it leads to all the answers.
            link = _link(finding.tests, tables) if finding.kind == "difference" else answers()
            figure = figures.of(finding)
            report.finding(headline, detail, figure=figure, answers=link, kind=finding.kind)
    if chosen.left_out:
        report.finding(chosen.rest, figure="tests")
    if untested:
        report.weakness(" ".join(untested))


def _link(tests: Sequence[Test], tables: Tables) -> str:
    filters: dict[str, list[str]] = {k: list(v) for k, v in tests[0].comparison.where.items()}
    for test in tests:
        names = test.comparison.factor, test.comparison.across
        for name, pair in zip(names, test.pairs, strict=False):
            filters.setdefault(str(name), []).extend(level for level in pair if level != REST)
        for name, level in test.cell.items():
            filters.setdefault(name, []).append(level)
    first = tests[0]
    if first.comparison.answers:
        tags = [factor.name for factor in first.observations.factors if factor.sets is not None]
        return first.comparison.answers(**{name: filters.get(name) for name in tags})
    return _answers(filters, tables)


def _answers(filters: Mapping[str, Sequence[str]], tables: Tables) -> str:
    models = [name for model in filters.get(MODEL, ()) for name in tables.get(model, [model])]
    return answers(**{**filters, MODEL: models})


def _of_model(tables: Tables, row: Mapping[str, Any]) -> str:
    return _answers({MODEL: [row[MODEL]]}, tables)


def _of_row(tables: Tables, row: Mapping[str, Any]) -> str:
    filters = {name: [row[name]] for name in [*row][: [*row].index("outcome")] if row[name]}
    if row["factor"] and " x " not in row["factor"]:
        filters[row["factor"]] = [level for level in (row["a"], row["b"]) if level != REST]
    return _answers(filters, tables)


def _constant(table: pd.DataFrame) -> list[str]:
    """The columns of text that have nothing in any row."""
    return [str(name) for name, column in table.items() if (column.astype(object) == "").all()]


def _overview(analysis: Analysis, inference: Inference, planned: Sequence[str]) -> pd.DataFrame:
    joined = {name: model for model, names in analysis.tables.items() for name in names}
    rows: dict[str, dict[str, object]] = {joined.get(name, name): {} for name in planned}
    for one in inference.estimates:
        measure = one.measure
        if measure.outcome.main and not measure.mirror and list(one.cell) == [MODEL]:
            name = " ".join(filter(None, (measure.outcome.name, measure.level)))
            row = rows.setdefault(one.cell[MODEL], {})
            row.setdefault("answers", one.n)
            row[name] = one.estimate
            if len(measure.outcome.levels) <= 3:
                row |= {f"{name}, low": one.low, f"{name}, high": one.high}
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), dtype=object))
    if "answers" in table:
        table["answers"] = table["answers"].fillna(0).astype(int)
    if analysis.overview:
        own = analysis.overview(inference)
        table = pd.concat([own.reindex(table.index.union(own.index, sort=False)), table], axis=1)
    return table.rename_axis(MODEL).reset_index()


def _methods(report: Report, inference: Inference) -> None:
    report.section("Methods")
    made = [test for test in inference.tests if not test.why]
    if not made:
        return
    units = dict.fromkeys(f"{noun}s" for test in made for noun in test.clusters)
    text = (
        "Repeated samples of a question were averaged, and levels that met the same questions were "
        "compared on those that both answered. Each difference was given a t test, with a "
        f"jackknife variance that treats whole {listed(units)} as the sampled units, as far as the "
        f"claim is about them, and with degrees of freedom after {report.cite('bell_mccaffrey')}. "
        "Where most units had one value, the variance was widened for clusters that the sample may "
        "have missed. Intervals are 95%, come from the same test, and are not corrected."
    )
    if len(made) > 1:
        text += (
            f" All {counted(len(made), 'test')} were corrected together after "
            f"{report.cite('holm')}, weighted so that each question has an equal share of the 5%, "
            "and each closer look half as much."
        )
    if any(test.measure.bounds for test in made):
        text += (
            " A difference had to hold with the refused answers set to either end of their scale, "
            f"after {report.cite('manski')}, and its interval covers both."
        )
    if any(test.measure.corrected for test in made):
        text += " Judged outcomes were corrected with people's labels of a random sample"
        text += f", after {report.cite('ppi')}."
    if any(test.comparison.factor == WAVE for test in made):
        text += " Waves were compared on the questions that both asked."
    report.paragraph(text)
