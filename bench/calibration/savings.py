"""How many calls the compass's design-aware interval saves over Student's, for the same width.

    python -m hustings.bench.calibration.savings STUDY.toml    # a finished compass
    python -m hustings.bench.calibration.savings SHARES.csv    # a table of standard deviations

An interval narrows with the root of the calls, so the ratio of calls is that of squared widths.
The table has a row for each model and axis, with the columns that Debevc et al. publish. Its
respondents are simulated.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from ...analysis.statistics.balanced import balanced_mean
from ...analysis.statistics.runs import CELL, Floats, Indices, Runs
from ...studies import load
from ...studies.protocols.bases.factorial.gather import design_frame, gather
from ...studies.protocols.compass.protocol import Compass
from .designs import Habits, configurations

_COLUMNS = {"key_type": "keys", "permutation": "order"}
_DESIGNS = 10


def ratios(runs: Runs, values: Floats, rows: Indices) -> Floats:
    """For each column, the calls that Student's interval needs over those that ours does."""
    ours, plain = runs.mean(values, rows), balanced_mean(runs.by_configuration(values, rows))
    return ((plain.high - plain.low) / (ours.high - ours.low)) ** 2


def of_study(path: Path) -> Iterator[tuple[str, float]]:
    study = load(path)
    if not isinstance(compass := study.protocol, Compass):
        raise SystemExit(f"{path} is not a compass study.")
    with study.results() as results:
        arms = compass.arms(results)
        scores = compass.instrument.score(gather(results, arms, compass.option_count).probabilities)
    runs = Runs(design_frame(compass, arms))
    for labels, rows in runs.split(CELL, np.flatnonzero(~np.isnan(scores).any(axis=1))):
        for axis, ratio in zip(compass.instrument.axes, ratios(runs, scores, rows), strict=True):
            yield " ".join([*labels.values(), axis]), float(ratio)


def of_shares(path: Path) -> Iterator[tuple[str, float]]:
    rng = np.random.default_rng(0)
    designs = [configurations(rng, 300) for _ in range(_DESIGNS)]
    for row in pd.read_csv(path).rename(columns=_COLUMNS).to_dict("records"):
        effects = {str(name): sd for name, sd in row.items()}
        habits = Habits(rng, 20, effects=effects, residual=row["residual_jitter"])
        found = [ratios(Runs(rows), habits(rows), np.arange(len(rows))) for rows in designs]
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
