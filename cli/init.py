"""`hustings init`: a commented study that runs as it is."""

import argparse
import shutil
from contextlib import ExitStack
from pathlib import Path

from ..studies import InputError
from ..studies.files.write import writing
from ..studies.printable import plain
from ..studies.protocols.catalogue import STARTERS, starter
from .options import quoted
from .terminal import err, out


def arguments(parser: argparse.ArgumentParser) -> None:
    help = f"one of {', '.join(STARTERS)}"
    parser.add_argument("protocol", choices=STARTERS, metavar="PROTOCOL", help=help)
    help = "where to write it (default: here)"
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="DIR", help=help)


def execute(args: argparse.Namespace) -> int:
    files = {args.folder / file.name: file for file in starter(args.protocol).glob("*.*")}
    for target, file in files.items():
        if target.exists() and target.read_bytes() != file.read_bytes():
            raise InputError(
                "this file exists, and nothing was written. Name a new folder.", target
            )
    with ExitStack() as drafts:
        for target, file in files.items():
            shutil.copyfile(file, drafts.enter_context(writing(target)))
    for target in sorted(files):
        out.print(plain(target), soft_wrap=True)
    study = args.folder / "study.toml"
    for step, words in (("Check", ["plan", study]), ("Run", ["run", study])):
        err.print(plain(f"{step} it: {quoted('hustings', *words)}"), soft_wrap=True)
    return 0
