"""`hustings agree`: several studies of the same models, side by side."""

import argparse
from pathlib import Path

from ..studies import load
from ..studies.printable import plain
from .terminal import out


def arguments(parser: argparse.ArgumentParser) -> None:
    help = "two or more study files, of any kind"
    parser.add_argument("studies", type=Path, nargs="+", metavar="STUDY", help=help)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write it")
    help = "use the measures with this in their name, in place of their study's main ones"
    parser.add_argument("--measure", action="append", default=[], metavar="TEXT", help=help)
    parser.add_argument("--wave", metavar="NAME", help="this wave of every study")


def execute(args: argparse.Namespace) -> int:
    from ..studies.publishing.methods import compare_methods

    studies = [load(path, wave=args.wave) for path in args.studies]
    for study in studies:
        study.file.check_output(args.out)
    out.print(plain(compare_methods(studies, args.out, args.measure)), soft_wrap=True)
    return 0
