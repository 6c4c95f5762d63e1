"""`hustings merge`: join the stores of a sharded run into the study's own."""

import argparse
from pathlib import Path

from ..studies import InputError
from .options import add_study, command, shard_stores, study_of
from .summary import show_summary
from .terminal import err, plain


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, shards=False)
    help = "the stores to join (default: the shards' stores beside the study's)"
    parser.add_argument("stores", type=Path, nargs="*", metavar="STORE", help=help)


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    named: list[Path] = args.stores or shard_stores(study)
    stores = [store for store in named if store.resolve() != study.store.resolve()]
    if not stores:
        raise InputError("found no shard's store beside this one. Name the stores.", study.store)
    study.merge(stores)
    summary = study.status()
    show_summary(err, summary)
    err.print(plain(f"Merged into {study.store}."), soft_wrap=True)
    if summary.finished:
        return 0
    retry = ["--retry-failed"] if summary.failed else []
    todo = f"Merge the other shards, or finish here: {command('run', args, *retry)}"
    err.print(plain(todo), soft_wrap=True)
    return 3
