"""Measure hustings on a real vLLM, which this starts on loopback. Exits 1 if a target is missed."""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

from . import agreement, scoring, throughput
from .rig import rig_at
from .server import provider_table, running

_MEASURES = {"scoring": scoring, "throughput": throughput, "agreement": agreement}


async def _measure(args: argparse.Namespace, address: str, folder: Path) -> bool:
    async with rig_at(address, folder, args.python) as rig:
        return await _MEASURES[args.measure].measure(rig, args.size)


def main() -> int:
    parser = argparse.ArgumentParser("python -m hustings.bench.real_vllm", description=__doc__)
    measures = parser.add_subparsers(dest="measure", required=True)
    for name, module in _MEASURES.items():
        about = module.__doc__ or ""
        add = measures.add_parser(
            name, help=about.partition("\n")[0], description=about
        ).add_argument
        add("--size", type=int, default=module.SIZE, help="default: %(default)s")
        add("--python", default=os.environ.get("HUSTINGS_TEST_VLLM"), help="of vLLM's environment")
    args = parser.parse_args()
    if not args.python:
        parser.error("give --python or HUSTINGS_TEST_VLLM, as printed by .ci/vllm-env FOLDER")
    if args.size < 1:
        parser.error("--size: give 1 or more")
    table = provider_table(args.python, **(scoring.SERVER if args.measure == "scoring" else {}))
    with tempfile.TemporaryDirectory() as folder, running(table, Path(folder)) as address:
        return 0 if asyncio.run(_measure(args, address, Path(folder))) else 1


if __name__ == "__main__":
    sys.exit(main())
