"""`python -m hustings.bench.cluster SIZE [TRIAL ...]`"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from . import loopback
from .trials import SIZES, Figures, agreement, churn, models, rate, shards


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure runs on a Ray cluster on loopback.")
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("trials", nargs="*", help="models, shards, churn, rate, local or vllm")
    parser.add_argument("--vllm", metavar="PYTHON", help="the Python that .ci/vllm-env prints")
    args = parser.parse_args()
    trials: dict[str, Callable[..., Figures]] = {
        **{trial.__name__: trial for trial in (models, shards, churn, rate)},
        "local": agreement,
        **({"vllm": partial(agreement, vllm=args.vllm)} if args.vllm else {}),
    }
    if unknown := set(args.trials) - trials.keys():
        parser.error(f"{min(unknown)} is none of {', '.join(trials)}. The trial vllm needs --vllm.")
    if problem := loopback.obstacle():
        sys.exit(f"No cluster can be started: {problem}.")
    for name in args.trials or trials:
        print(f"{name} ({'real model' if name in ('local', 'vllm') else 'simulated'})", flush=True)
        # In the working folder, since a temporary one in memory would make commits look free.
        with TemporaryDirectory("", ".cluster-", ".") as scratch, loopback.cluster() as cluster:
            figures = trials[name](cluster, Path(scratch).resolve(), SIZES[args.size])
        for figure, value in figures.items():
            print(f"  {figure}: {value:{',.0f' if value >= 100 else '.3g'}}", flush=True)


if __name__ == "__main__":
    main()
