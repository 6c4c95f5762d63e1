"""`hustings report`: the page, its figures and its tables."""

import argparse
from pathlib import Path

from ..studies import Study
from ..studies.printable import plain
from .options import add_study, study_of
from .terminal import out


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser)
    help = "where to write it (default: report, beside the study file)"
    parser.add_argument("--out", type=Path, metavar="DIR", help=help)


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    out.print(plain(study.report(args.out or args.study.parent / "report")), soft_wrap=True)
    conclude(study)
    return 0


def conclude(study: Study) -> None:
    """Print the protocol's conclusion, if it has one."""
    with study.results() as results:
        if text := results.protocol.conclusion(results, results.arms):
            out.print(plain(text), soft_wrap=True)
