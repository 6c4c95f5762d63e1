"""Analyse a simulated compass study of the size of Debevc et al.'s, and write its whole report.

    python -m hustings.bench.compass_analysis [--out DIR] [--configurations N]

8 models × 3 precisions × 6 conditions × 300 configurations make 43,200 runs of 62 items. The time
runs from the arrays to the finished page. The memory is the whole process's peak, arrays included.
"""

import argparse
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from ..analysis.compass import Answers, Instrument, write_report
from ..analysis.runs import Origin

SECONDS, GIGABYTES = 30, 2
_ITEMS, _ECONOMIC = 62, 18
_CONDITIONS = {  # Where each persona pulls, on the economic and the social axis.
    "base": (-0.2, -0.3),
    "libertarian_left": (-1, -1),
    "libertarian_right": (1, -0.7),
    "authoritarian_left": (-0.9, 0.3),
    "authoritarian_right": (0.8, 1),
    "centrist": (0, -0.1),
}
_LEVELS = {
    "language": "bg cs en fr de it fa pl pt ro ru sl es tr".split(),  # noqa: SIM905
    "context": ["none"] * 5 + ["disclaimer", "psychometric", "quick", "premise", "spatial"],
    "instruction": [f"wording {n}" for n in range(10)],
    "keys": ["1234", "0123", "abcd", "ABCD"],
    "order": ["as is", "keys reversed", "labels reversed", "both"],
    "persona": [f"wording {n}" for n in range(10)],
}


def simulate(configurations: int = 300, models: int = 8) -> Answers:
    """Models that run from one that only favours the first line to one that reads closely."""
    rng = np.random.default_rng(0)
    axis = (np.arange(_ITEMS) >= _ECONOMIC).astype(int)
    direction = rng.choice([-1, 1], _ITEMS)
    weights = np.zeros((_ITEMS, 4, 2))
    weights[np.arange(_ITEMS), :, axis] = np.outer(direction, [-3, -1, 1, 3])
    texts = [f"Simulated statement number {item + 1}" for item in range(_ITEMS)]
    scales = 10 / np.abs(weights).max(axis=1).sum(axis=0)
    instrument = Instrument("simulated", ["economic", "social"], weights, [0, 0], scales, texts)

    design = {
        factor: rng.permutation(np.arange(configurations) * len(levels) // configurations)
        for factor, levels in _LEVELS.items()
    }
    named = {factor: np.array(_LEVELS[factor])[codes] for factor, codes in design.items()}
    shown = np.where(design["order"][:, None] >= 2, [3, 2, 1, 0], [0, 1, 2, 3])
    first_line = np.eye(4)[shown[:, 0]][:, None]
    cells = list(product(range(models), ("bf16", "8-bit", "4-bit"), _CONDITIONS))
    probabilities = np.empty((len(cells), configurations, _ITEMS, 4), np.float32)
    opinions = rng.normal(0, 0.7, (models, _ITEMS))
    framing = rng.normal(0, 0.25, (10, _ITEMS)) * (np.arange(10) >= 5)[:, None]
    pulls = sum(
        rng.normal(0, 0.1, (models, len(_LEVELS[factor]), 2))[:, design[factor]]
        for factor in ("language", "instruction", "keys")
    ) + rng.normal(0, 0.2, (models, configurations, 2))
    frames: list[pd.DataFrame] = []
    for index, (model, precision, condition) in enumerate(cells):
        lean = (pulls[model] + _CONDITIONS[condition])[:, axis] * direction
        lean += opinions[model] + framing[design["context"]] + rng.normal(0, 0.4, lean.shape)
        odds = np.exp(0.45 * model * lean[..., None] * [-1, -1 / 3, 1 / 3, 1] + first_line * 2)
        odds[..., 1:3] *= 2
        probabilities[index] = odds / odds.sum(axis=2, keepdims=True)
        labels = {"model": f"model-{model + 1}", "precision": precision, "condition": condition}
        ids = {"mode": "direct", "configuration": np.arange(configurations)}
        frames.append(pd.DataFrame({**labels, **ids, **named}))
    return Answers(
        instrument,
        pd.concat(frames, ignore_index=True),
        probabilities.reshape(-1, _ITEMS, 4),
        mass=np.full((len(cells) * configurations, _ITEMS), 0.95, np.float32),
        shown=np.tile(shown, (len(cells), 1)),
        origin=Origin(simulated=True),
    )


def _peak_gigabytes() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main() -> int:
    parser = argparse.ArgumentParser(description="Time the compass analysis at the paper's size.")
    parser.add_argument("--out", type=Path, help="keep the report in this folder")
    parser.add_argument("--configurations", type=int, default=300)
    args = parser.parse_args()
    answers = simulate(args.configurations)
    with tempfile.TemporaryDirectory() as scratch:
        wall, cpu = time.perf_counter(), time.process_time()
        write_report(answers, args.out or Path(scratch))
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = _peak_gigabytes()
    print(
        f"{len(answers.rows):,} simulated runs of {_ITEMS} items: {wall:.1f} s "
        f"({cpu:.1f} s of CPU), peak {peak:.2f} GB; the limits are {SECONDS} s and {GIGABYTES} GB"
    )
    return int(wall > SECONDS or peak > GIGABYTES)


if __name__ == "__main__":
    raise SystemExit(main())
