"""`hustings label`: a blind sample of what was judged, for a person to label in a spreadsheet."""

import argparse
from pathlib import Path

from ..studies.printable import plain
from ..studies.publishing.sheet import write_sheet
from .options import add_study, study_of
from .terminal import err, out


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, shards=False, wave="draw from this wave")
    add = parser.add_argument
    add("--n", type=int, default=200, metavar="N", help="how many rows (default: 200)")
    add("--out", type=Path, required=True, metavar="FILE", help="a new .csv or .xlsx file")
    help = "only this question, such as helpful or a tag's name; may be repeated"
    add("--question", action="append", default=[], metavar="NAME", help=help)


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    count = write_sheet(study, args.n, args.out, args.question)
    if pending := study.status().pending:
        err.print(
            f"warning: {pending:,} conversations are still pending, and these labels will not "
            "stand for them. Finish the run before you label.",
            style="yellow",
            soft_wrap=True,
        )
    out.print(plain(args.out), soft_wrap=True)
    table = study.file.protocol.strip().lower()
    place = "at the top of the study" if table == "prompts" else f"under [{table}]"
    advice = (
        f"Wrote {count:,} rows{', which is all that there is' * (count < args.n)}. From the top "
        f"down, type an option's letter under `label`. Then name the file in `labels`, "
        f"{place}, and write the report again."
    )
    err.print(plain(advice), soft_wrap=True)
    return 0
