"""`hustings export`: a row for each conversation."""

import argparse
from pathlib import Path

from ..studies.printable import plain
from .options import add_study, study_of
from .terminal import err


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, wave="only this wave (default: all of them)")
    help = "a .csv, .jsonl or .parquet file"
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=help)


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    count = study.export(args.out)
    with study.results() as results:
        waves = [*map(results.in_wave, results.waves)] if study.wave is None else [results]
        stamped = any(wave.simulated(wave.arms) for wave in waves)
    simulated = ", from the simulator," if stamped else ""
    err.print(plain(f"Wrote {count:,} rows{simulated} to {args.out}"), soft_wrap=True)
    return 0
