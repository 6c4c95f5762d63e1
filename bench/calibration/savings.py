"""How many calls the compass's design-aware interval saves over a plain one, for the same width.

    python -m hustings.bench.calibration.savings STUDY.toml    # a finished compass
    python -m hustings.bench.calibration.savings SHARES.csv    # a table of standard deviations

An interval narrows with the root of the calls, so the ratio of calls is that of squared widths.
The table has a row for each model and axis, with the columns that Debevc et al. publish. Its
respondents are simulated.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ...analysis.estimates import means
from ...analysis.factorial.design import PROMPT, Design
from ...analysis.measures import Coded
from ...analysis.observations import Observations, Outcome
from ...analysis.report.designs.background import Background
from ...analysis.statistics.runs import CELL, Floats, Runs
from ...studies import load
from ...studies.protocols.bases.factorial.gather import design_frame, gather
from ...studies.protocols.compass.arrays import as_answers
from ...studies.protocols.compass.protocol import Compass
from .designs import Habits, configurations, crossed

_COLUMNS = {"key_type": "keys", "permutation": "order"}
_DESIGNS = 10


def ratios(design: Design, outcomes: Sequence[Outcome], values: Floats) -> dict[str, float]:
    """For each cell and outcome, the calls that the plain interval needs over those of ours."""
    columns = {outcome.name: values[:, at] for at, outcome in enumerate(outcomes)}
    widths: list[dict[str, float]] = []
    for balanced in ({}, design.balanced):
        frame = design.frame.assign(**columns)
        coded = Coded(Observations(frame, outcomes, cluster=PROMPT, balanced=balanced))
        found = (one for measure in coded.measures for one in means(coded, measure, CELL, {}))
        widths.append(
            {" ".join([*e.cell.values(), e.measure.outcome.name]): e.high - e.low for e in found}
        )
    return {name: (plain / widths[1][name]) ** 2 for name, plain in widths[0].items()}


def _design(rows: pd.DataFrame) -> Design:
    answered = np.zeros((len(rows), 1), np.bool_)
    return Design(Runs(rows), answered, np.arange(len(rows)), lambda _: [], Background())


def of_study(path: Path) -> Iterator[tuple[str, float]]:
    study = load(path)
    if not isinstance(compass := study.protocol, Compass):
        raise SystemExit(f"{path} is not a compass study.")
    with study.results() as results:
        arms = compass.arms(results)
        gathered = gather(results, arms, compass.option_count)
    rows = design_frame(compass, arms)
    answers = as_answers(compass.instrument, "", rows, gathered.probabilities, gathered.mass)
    yield from ratios(answers.design, answers.instrument.outcomes, answers.coordinates).items()


def of_shares(path: Path) -> Iterator[tuple[str, float]]:
    rng = np.random.default_rng(0)
    designs = [crossed(configurations(rng, 300)) for _ in range(_DESIGNS)]
    axes = [Outcome(f"axis {at}", scale=(-10, 10)) for at in range(4)]
    for row in pd.read_csv(path).rename(columns=_COLUMNS).to_dict("records"):
        effects = {str(name): sd for name, sd in row.items()}
        habits = Habits(rng, len(axes), effects=effects, residual=row["residual_jitter"])
        found = [[*ratios(_design(rows), axes, habits(rows)).values()] for rows in designs]
        yield f"{row['model']} {row['axis']} (simulated)", float(np.mean(found))


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="The calls that design-aware intervals save.")
    parser.add_argument("file", type=Path, help="a compass study, or a CSV of variance shares")
    path = parser.parse_args(arguments).file
    found = dict(of_shares(path) if path.suffix == ".csv" else of_study(path))
    for name, ratio in (found | {"median": float(np.median([*found.values()]))}).items():
        print(f"{name}: {ratio:.2f} times, or {1 - 1 / ratio:.0%} fewer calls")


if __name__ == "__main__":
    main()
