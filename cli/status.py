"""`hustings status`: progress, spending and failures by cause."""

import argparse
import json
from dataclasses import asdict

from .options import add_study, study_of
from .summary import show_summary
from .terminal import out


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(args: argparse.Namespace) -> int:
    summary = study_of(args).status()
    if args.json:
        names = ("total", "done", "failed", "pending", "cost", "finished")
        data = {name: getattr(summary, name) for name in names} | asdict(summary)
        del data["sent"]
        print(json.dumps(data, indent=2))
    else:
        show_summary(out, summary)
    return 0
