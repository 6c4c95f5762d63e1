"""`hustings bundle`: a replication package to send with a paper."""

import argparse
from pathlib import Path

from ..studies.printable import plain
from ..studies.publishing.bundle import write_bundle
from .options import add_study, study_of
from .terminal import err, out


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, shards=False)
    help = "a new or empty folder, or an earlier bundle"
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help=help)
    help = "leave out an input that you may not pass on, and its text; may be repeated"
    parser.add_argument("--without", action="append", default=[], metavar="FILE", help=help)


def execute(args: argparse.Namespace) -> int:
    if included := write_bundle(study_of(args), args.out, args.without):
        names = ", ".join(path.name for path in included)
        prompts = "" if args.without else ", and prompts that quote them"
        err.print(
            f"warning: the bundle holds {plain(names)}{prompts}. If you may not pass one on, as "
            "with a proprietary questionnaire such as the Political Compass, write it again with "
            "--without FILE.",
            style="yellow",
            soft_wrap=True,
        )
    out.print(plain(args.out), soft_wrap=True)
    return 0
