"""`hustings status`: progress, spending and failures by cause."""

import argparse
import json
from dataclasses import asdict

from ..studies.printable import plain
from .options import add_study, command, study_of
from .summary import show_summary
from .terminal import err, out


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    summary = study.status()
    if args.json:
        names = ("total", "done", "failed", "pending", "cost", "finished")
        data = {name: getattr(summary, name) for name in names} | asdict(summary)
        del data["sent"], data["reread"], data["changed"]
        print(json.dumps(data, indent=2))
    else:
        show_summary(out, summary, args)
    if summary.pending and not args.shard and study.shard_stores():
        note = f"Shards count once they are merged: {command('merge', args)}"
        err.print(plain(note), soft_wrap=True)
    elif not (study.store.exists() or study.protocol.index):
        err.print(plain(f"There is no store at {study.store} yet."), soft_wrap=True)
    return 0
