"""`python -m hustings.bench.commands [--only PATTERN ...] [--release PYTHON]`"""

import argparse
import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from .install import CommandError, Install
from .rows import SIZES, rows
from .table import table


async def _show(args: argparse.Namespace, folder: Path) -> None:
    sizes = [size._replace(answers=round(size.answers * args.scale)) for size in SIZES]
    ours = Install(sys.executable, folder / "ours")
    # A virtual environment's Python is a link, and is another Python once that is followed.
    other = args.release and Install(str(args.release.absolute()), folder / "release")
    print("All answers are simulated.\n")
    async for line in table([*rows()], sizes, "|".join(args.only), ours, other):
        print(line, flush=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time every command and notebook function.")
    add = parser.add_argument
    help = "only the lines that match, such as agree or 'report .* 100-models'"
    add("--only", nargs="+", default=[], metavar="PATTERN", help=help)
    add("--release", type=Path, metavar="PYTHON", help="time this other install beside ours")
    add("--scale", type=float, default=1, help="so many times the answers of each model")
    add("--folder", type=Path, help="keep the studies here, and use those that it already has")
    args = parser.parse_args(arguments)
    with TemporaryDirectory(prefix="commands-") as scratch:
        try:
            asyncio.run(_show(args, args.folder or Path(scratch)))
        except CommandError as error:
            raise SystemExit(f"A command failed:\n{error}") from None


if __name__ == "__main__":
    main()
