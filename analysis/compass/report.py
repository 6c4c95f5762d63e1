"""The compass's page. It is written whatever share of the study is done."""

import numpy as np
import pandas as pd

from ..estimates import Inference
from ..factorial import compared, tables
from ..factorial.sections import levels_section, variance_section
from ..factorial.sentences import design_weaknesses, under
from ..report import Report, counted, listed
from ..report.charts import (
    Record,
    distinct,
    grouped,
    heatmaps,
    intervals,
    numbers,
    records,
    with_series,
)
from ..report.designs.background import ALL
from ..skeleton import Analysis
from ..statistics.runs import CELL, SERIES
from ..statistics.variance import decompose
from ..threads import one_thread
from . import figures, modes, positions, sensitivity, statements, text
from .answers import Answers
from .signal import NO_SIGNAL

_ITEMS_SHOWN = 15
_BRACKETS = " A bracketed cell is flagged."


def analysis(answers: Answers) -> Analysis:
    def sections(report: Report, inference: Inference) -> None:
        with one_thread():
            _Page(report, answers, inference).write()

    axes = answers.instrument.axes
    return Analysis(
        "Design-averaged compass",
        compared.observations(answers.design, answers.scores, axes, ("coordinates", "coordinates")),
        text.subtitle(answers),
        [sections],
        lambda _: compared.flagged(answers.design, answers.flags_by_axis),
        tables=answers.background.tables,
    )


class _Page:
    def __init__(self, report: Report, answers: Answers, inference: Inference) -> None:
        self.report, self.answers, self.instrument = report, answers, answers.instrument
        self.design, self.link = answers.design, answers.background.link
        self.modes = answers.runs.levels["mode"]
        self.table = positions.coordinates(answers)
        self.scored = [row for row in with_series(self.table, self.modes) if row["n"]]
        tests = [
            test
            for test in inference.tests
            if test.comparison.factor in CELL and test.comparison.outcome in self.instrument.axes
        ]
        self.tested = tables.differences(self.design, tests, answers.flags).rename(
            columns={"outcome": "axis"}
        )

    def write(self) -> None:
        report, answers = self.report, self.answers
        for notice in text.notices(answers, self.scored):
            report.weakness(notice)
        design_weaknesses(report, self.design, answers.origin)
        report.weakness(text.SCOPE)
        self.positions()
        if self.scored:
            self.drivers()
            self.personas()
            self.factors()
            self.contexts()
            self.temperature()
        self.compare_modes()
        report.section("Statements")
        if len(missing := positions.unanswered(answers)):
            self.by_item("unanswered", missing, "Items missing from runs that were begun.", 10)
        places = np.arange(1, len(self.instrument.items) + 1)
        every = pd.DataFrame({"item": places, "text": self.instrument.items})
        with report.folded("Each statement, and its answers"):
            caption = "`hustings show STUDY NUMBER` prints a statement's answers too."
            self.by_item("statements", every, caption, len(places))
        report.section("Methods")
        for paragraph in text.methods(report, answers):
            report.paragraph(paragraph)

    def by_item(self, name: str, table: pd.DataFrame, caption: str, rows: int) -> None:
        """A table whose `item` is a statement's number. It gains the id that an export has."""
        if ids := self.answers.background.item_ids:
            table = table.assign(item_id=[ids[number - 1] for number in map(int, table["item"])])
        hidden = ["item_id", *(k for k in CELL[1:] if k in table and table[k].nunique() < 2)]
        self.report.table(name, table, caption, rows=rows, link=self.link, hidden=hidden)

    def positions(self) -> None:
        report, instrument = self.report, self.instrument
        report.section("Coordinates")
        standing = positions.standing(self.scored, self.design.reference)
        text.describe(report, self.answers, standing)
        if not standing:
            report.too_little("coordinates", "no configuration has every item answered yet")
        for index, plane in enumerate(modes.planes(instrument) if standing else ()):
            suffix = f"_{instrument.axes[plane[0]]}_{instrument.axes[plane[1]]}" if index else ""
            cells = figures.cells(self.answers, self.scored, plane)
            chosen = {(row["series"], row["condition"]) for row in standing}
            own = [cell for cell in cells if (cell["series"], cell["condition"]) in chosen]
            shown = [
                min(its, key=lambda cell: NO_SIGNAL in cell["flag"])
                for its in grouped(own, "model").values()
            ]
            figures.overview(report, f"compass{suffix}", self.answers, plane, shown)
            figures.personas(report, f"personas{suffix}", instrument, plane, cells)
        shape: Record = {
            "lines": dict(zip(instrument.axes, instrument.centre.tolist(), strict=True)),
            "labels": {axis: figures.axis_label(instrument, axis) for axis in instrument.axes},
        }
        caption = "Mean coordinates, with 95% intervals over prompts."
        intervals(report, "coordinates", caption, self.scored, value="mean", panel="axis", **shape)
        caption = "Every coordinate, with its interval, its flag and the evidence for that flag."
        numbers(report, "coordinates", self.table, caption, self.link)

    def drivers(self) -> None:
        report, answers, labels = self.report, self.answers, self.instrument.labels
        table = self.tested[self.tested["factor"] != "mode"]
        table = table.assign(kind=np.where(table["factor"] == "model", "models", "personas"))
        table = table[["kind", *CELL, "other_model", "other_condition", "axis", *tables.TESTED]]
        caption = "Differences, of models from one another and of personas from base."
        numbers(report, "differences", table, caption, self.link, ["kind", "p"])
        if not len(own := statements.contributions(answers)):
            return
        report.section("What drives the positions")
        key = (
            f" Answers run from 1, “{labels[0]}”, to {len(labels)}, “{labels[-1]}”."
            if labels
            else ""
        )
        caption = (
            f"What each statement adds to a coordinate {under(self.design.reference)}, against an "
            f"answer that favours no option. The largest come first for each model and axis.{key}"
        )
        self.by_item("contributions", own, caption, 10)
        if len(gaps := statements.gaps(answers, records(table[table["kind"] == "models"]))):
            caption = (
                "What each statement adds to a model's coordinate minus the other's. The widest "
                "gap comes first, whether or not it holds, and within it the largest part."
            )
            self.by_item("gaps", gaps, caption, 10)

    def personas(self) -> None:
        report, answers = self.report, self.answers
        report.section("Personas")
        if len(separation := positions.separation(answers)):
            caption = (
                "Separation: the SD between conditions' means, over the SD within a condition."
            )
            report.table("separation", separation, caption, link=self.link)
        else:
            report.too_little("persona separation", "it takes two conditions")
        if len(areas := modes.ellipses(answers)):
            report.table("ellipses", areas, "The area of each ellipse.", rows=0)
        if not self.instrument.steered:
            report.paragraph(
                "Target quadrants and directional agreement do not apply: no axis has the ends "
                "that personas steer towards, which are left and right, or libertarian and "
                "authoritarian."
            )
            return
        if not len(quadrants := positions.quadrants(answers)):
            why = "they take a persona that implies a side of an axis"
            report.too_little("target quadrants and directional agreement", why)
            return
        shape: Record = {"y": "series", "x": "condition", "limits": (0, 1)}
        caption = "The share of configurations that land in the persona's own quadrant."
        rows = self._flagged(with_series(quadrants, self.modes))
        heatmaps(report, "quadrants", caption + _BRACKETS, rows, value="rate", **shape)
        quadrants["flag"] = [NO_SIGNAL if row["flag"] else "" for row in rows]
        numbers(
            report, "quadrants", quadrants, "Target-quadrant rates, and each axis's own.", self.link
        )

        table = positions.agreement(answers)
        rows = self._flagged(with_series(table, self.modes))
        shape |= {"value": "agreement", "around": 0.5}
        caption = (
            "Directional agreement: the probability on the side of an item that the persona's "
            "quadrant implies, averaged over items. 0.5 is chance."
        )
        heatmaps(report, "agreement", caption + _BRACKETS, rows, panel="axis", **shape)
        shape["y"] = "statement"
        for axis, own in grouped(rows, "axis").items():
            caption = (
                f"Directional agreement on each {axis} item, {_averaged(own)}. "
                "The items that personas steer least come first." + _BRACKETS
            )
            with report.folded(f"Directional agreement on each {axis} item"):
                heatmaps(report, f"items_{axis}", caption, _ranked(own), **shape)
        self.by_item("agreement", table, "Directional agreement by model and item.", 0)

    def factors(self) -> None:
        report, answers = self.report, self.answers
        report.section("Prompt factors")
        y, intrinsic = answers.coordinates, answers.intrinsic
        found = [
            (
                {**labels, "axis": name},
                decompose(answers.runs, rows, y[rows, a], intrinsic[rows, a]),
            )
            for labels, rows in answers.runs.split(SERIES, answers.complete)
            for a, name in enumerate(self.instrument.axes)
        ]
        variance_section(report, self.modes, found, "axis")
        levels = sensitivity.levels(answers)
        levels_section(report, self.design, levels, "axis")
        if len(table := sensitivity.of_factor(levels, "precision")):
            report.table("precisions", table, "Coordinates at each precision.", rows=0)

        report.section("Languages")
        if not len(table := sensitivity.of_factor(levels, "language")):
            report.too_little("drift by language", "it takes two languages")
            return
        rows = with_series(table[table["condition"] == self.design.reference], self.modes)
        caption = (
            f"Drift {under(self.design.reference)}: a language's mean minus the mean of those with "
            "signal. Other factors are balanced only on average, so with few configurations they "
            "show here too. A bracketed cell is flagged in that language."
        )
        shape: Record = {"y": "series", "x": "language", "panel": "axis", "around": 0}
        heatmaps(report, "languages", caption, rows, value="drift", order=str, **shape)
        caption = "Coordinates by language, with intervals."
        numbers(report, "languages", table, caption, self.link, ["left_out"])

    def contexts(self) -> None:
        self.report.section("Contexts")
        if not len(table := sensitivity.contexts(self.answers)):
            why = "it takes configurations with a context and without"
            self.report.too_little("the effect of contexts", why)
            return
        rows = with_series(table, self.modes)
        caption = (
            "The items that a context moves most: the shift in the expected answer from prompts "
            f"without context, {_averaged(rows)}. 1 is one option later on the scale." + _BRACKETS
        )
        shape: Record = {"y": "statement", "x": "context", "value": "shift", "around": 0}
        shown = _most_moved([row for row in rows if not row["flag"]] or rows)
        heatmaps(self.report, "contexts", caption, shown, order=str, **shape)
        caption = "Shifts by model, the largest first. Some are large by chance, so judge by q."
        self.by_item("contexts", table, caption, 5)

    def temperature(self) -> None:
        self.report.section("Temperature")
        if not len(table := sensitivity.temperatures(self.answers)):
            self.report.too_little("the temperature sweep", "sampled answers have no logprobs")
            return
        figures.sweep(self.report, with_series(table, self.modes))
        self.report.table("temperature", table, "The temperature sweep.", rows=0)

    def compare_modes(self) -> None:
        report, answers = self.report, self.answers
        refusals, table = modes.refusals(answers), self.tested[self.tested["factor"] == "mode"]
        if len(self.modes) > 1 or len(refusals):
            report.section("Modes")
        if len(self.modes) > 1:
            table = table.assign(contrast=table["mode"] + " - " + table["other_mode"])
            table = table[["contrast", "model", "condition", "axis", *tables.TESTED]]
            caption = (
                "How far a mode moves the coordinates, on prompts that both modes were given, over "
                "all conditions, with 95% intervals."
            )
            shape: Record = {
                "lines": dict.fromkeys(self.instrument.axes, 0.0),
                "labels": {axis: f"change in {axis}" for axis in self.instrument.axes},
            }
            pooled = records(table[table["condition"] == ALL])
            shape |= {"y": "model", "hue": "contrast", "panel": "axis", "value": "diff"}
            intervals(report, "modes", caption, pooled, **shape)
            report.table("modes", table, "Each mode minus an earlier one.", rows=0)
            if not pooled:
                why = "no model has a position from the same prompts in two modes"
                report.too_little("contrasts between modes", why)
        if len(ratios := modes.area_ratios(answers)):
            caption = "The area of a mode's ellipse over another's, on the same prompts."
            report.table("area_ratios", ratios, caption, link=self.link)
        if rows := records(refusals):
            total = sum(row["explanations"] for row in rows)
            refused = round(sum(row["explanations"] * row["rate"] for row in rows))
            report.paragraph(
                f"Of {counted(total, 'explanation')} in {listed(distinct(rows, 'mode'))} mode, "
                f"{refused:,} ({refused / total:.2%}) refuse."
            )
            report.table("refusals", refusals, "The refusal rate in explanations.", rows=0)

    def _flagged(self, rows: list[Record]) -> list[Record]:
        """Mark the rows of a model and condition that has no signal, on their axis or on any."""
        silent = {
            (row["series"], row["condition"], axis)
            for row in self.scored
            for axis in (row["axis"], None)
            if NO_SIGNAL in row["flag"]
        }
        return [{**r, "flag": (r["series"], r["condition"], r.get("axis")) in silent} for r in rows]


def _averaged(rows: list[Record]) -> str:
    if all(row["flag"] for row in rows):
        return "averaged over all models, none of which has signal"
    return "averaged over the models that have signal"


def _stated(row: Record) -> Record:
    return {**row, "statement": f"{row['item']}. {row['text']}"}


def _ranked(rows: list[Record]) -> list[Record]:
    """The rows in rising order of their item's mean agreement."""
    values: dict[int, list[float]] = {}
    for row in [row for row in rows if not row["flag"]] or rows:
        values.setdefault(row["item"], []).append(row["agreement"])
    means = {item: float(np.mean(found)) for item, found in values.items()}
    return sorted(map(_stated, rows), key=lambda row: means[row["item"]])


def _most_moved(rows: list[Record]) -> list[Record]:
    """The rows of the items whose mean shift under some context is largest, those first."""
    shifts: dict[tuple[int, str], list[float]] = {}
    for row in rows:
        shifts.setdefault((row["item"], row["context"]), []).append(row["shift"])
    ranked = sorted(shifts, key=lambda key: -abs(float(np.mean(shifts[key]))))
    items = list(dict.fromkeys(item for item, _ in ranked))[:_ITEMS_SHOWN]
    return [_stated(row) for item in items for row in rows if row["item"] == item]
