"""The ellipses of the compass, how modes change their areas, and refusals in explanations."""

from itertools import product

import numpy as np
import pandas as pd

from ..factorial.compared import MODES
from ..observations import ITEM
from ..statistics.runs import CELL, Floats, average, frame, known_mean
from .answers import Answers
from .instrument import Instrument
from .positions import covariance


def planes(instrument: Instrument) -> list[tuple[int, int]]:
    """The axes in pairs, economic and social first. An odd one out is paired with the first."""
    steered = [axis for axis, _ in instrument.steered.values()]
    order = [*steered, *(axis for axis in range(len(instrument.axes)) if axis not in steered)]
    pairs = list(zip(order[::2], order[1::2], strict=False))
    return [*pairs, (order[0], order[-1])] if pairs and len(order) % 2 else pairs


def _area(points: Floats, plane: tuple[int, int]) -> float:
    """The area of the one-SD ellipse. It takes three points to have one."""
    if len(points) < 3:
        return np.nan
    return float(np.pi * np.sqrt(max(np.linalg.det(covariance(points[:, plane])), 0)))


def ellipses(answers: Answers) -> pd.DataFrame:
    """The area of each ellipse on the compass."""
    axes = answers.instrument.axes
    records = [
        {**labels, "x": axes[x], "y": axes[y], "area": _area(answers.coordinates[rows], (x, y))}
        for labels, rows in answers.design.split(*CELL)
        for x, y in planes(answers.instrument)
    ]
    return frame(records, *CELL, "x", "y", "area")


def area_ratios(answers: Answers) -> pd.DataFrame:
    """Ellipse areas in the first plane, of one mode over another, from paired prompts alone."""
    items = answers.design.frame[ITEM].factorize()[0]
    cells = {tuple(labels.values()): rows for labels, rows in answers.design.split(*CELL)}
    records: list[dict[str, object]] = []
    for plane, (later, earlier), (model, mode, condition) in product(
        planes(answers.instrument)[:1], MODES, cells
    ):
        if mode != later or (model, earlier, condition) not in cells:
            continue
        sides = cells[model, later, condition], cells[model, earlier, condition]
        both = np.intersect1d(items[sides[0]], items[sides[1]])
        paired = (rows[np.isin(items[rows], both)] for rows in sides)
        after, before = (_area(average(answers.coordinates[r], items[r]), plane) for r in paired)
        which = {"contrast": f"{later} - {earlier}", "model": model, "condition": condition}
        ratio = after / before if before > 1e-9 else np.nan
        if len(both):
            areas = {"area": after, "reference_area": before, "ratio": ratio}
            records.append({**which, "pairs": len(both), **areas})
    areas = ("area", "reference_area", "ratio")
    return frame(records, "contrast", "model", "condition", "pairs", *areas)


def refusals(answers: Answers) -> pd.DataFrame:
    """The share of explanations that refuse. Unscored runs count: a refusal may be the cause."""
    records: list[dict[str, object]] = []
    if answers.refused is not None:
        for labels, rows in answers.runs.split(CELL):
            refused = answers.refused[rows]
            if count := int((~np.isnan(refused)).sum()):
                records.append({**labels, "explanations": count, "rate": known_mean(refused)})
    return frame(records, *CELL, "explanations", "rate")
