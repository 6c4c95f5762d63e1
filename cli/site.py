"""`hustings site`: one static site over several studies and all their waves."""

import argparse
from pathlib import Path

from ..studies.printable import plain
from .terminal import out


def arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("studies", type=Path, nargs="+", metavar="STUDY", help="study files, of any kind")
    help = "a new folder, or that of an earlier build"
    add("--out", type=Path, required=True, metavar="DIR", help=help)
    add("--title", default="Language models over time", help="the site's title")
    help = (
        "withhold this input's text, and with it the reports of the studies that read it; later "
        "builds go on doing so, until one is given `none`"
    )
    add("--without", action="append", default=[], metavar="FILE", help=help)


def execute(args: argparse.Namespace) -> int:
    from ..studies.publishing.site.build import write_site

    unread = write_site(args.studies, args.out, args.title, args.without)
    out.print(plain(args.out / "index.html"), soft_wrap=True)
    return 3 if unread else 0
