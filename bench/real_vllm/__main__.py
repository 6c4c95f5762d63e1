"""Measure hustings on a real vLLM, which this starts on loopback. Exits 1 if a pass mark is missed.

With no measure named, all are taken.
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path

from . import agreement, projection, scoring, throughput
from .rig import rig_at
from .server import provider_table, running

_MEASURES = {
    "scoring": scoring,
    "throughput": throughput,
    "agreement": agreement,
    "projection": projection,
}


async def _measure(name: str, args: argparse.Namespace, address: str, folder: Path) -> bool:
    print(f"== {name}", flush=True)
    module, start = _MEASURES[name], time.perf_counter()
    async with rig_at(address, folder, args.python) as rig:
        met = await module.measure(rig, args.size or module.SIZE)
    print(f"{'met' if met else 'missed'}, in {time.perf_counter() - start:.0f} s", flush=True)
    return met


def _parser() -> argparse.ArgumentParser:
    methods = [f"{name} (size {it.SIZE}): {it.__doc__}" for name, it in _MEASURES.items()]
    parser = argparse.ArgumentParser(
        "python -m hustings.bench.real_vllm",
        description=__doc__,
        epilog="\n".join(methods),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("measure", nargs="?", choices=_MEASURES)
    add("--size", type=int, help="of the measure named; see below")
    add("--python", default=os.environ.get("HUSTINGS_TEST_VLLM"), help="of vLLM's environment")
    return parser


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    if not args.python:
        parser.error("give --python or HUSTINGS_TEST_VLLM, as printed by .ci/vllm-env FOLDER")
    if args.size is not None and (args.size < 1 or not args.measure):
        parser.error("--size: name a measure, and give 1 or more")
    names: list[str] = [args.measure] if args.measure else list(_MEASURES)
    met: list[bool] = []
    for cramped, group in groupby(names, lambda name: name == "scoring"):
        table = provider_table(args.python, **(scoring.SERVER if cramped else {}))
        with tempfile.TemporaryDirectory() as folder, running(table, Path(folder)) as address:
            met += [asyncio.run(_measure(name, args, address, Path(folder))) for name in group]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
