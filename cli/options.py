"""Arguments that several commands share."""

import argparse
import os
import shlex
import subprocess
from pathlib import Path

from ..engine.arms import Shard
from ..studies import Study, load


def add_study(
    parser: argparse.ArgumentParser, shards: bool = True, wave: str | None = "only this wave"
) -> None:
    """`wave` is the help of `--wave`, or None for a command without it."""
    parser.add_argument("study", type=Path, metavar="STUDY", help="the study file")
    parser.add_argument("--store", type=Path, metavar="FILE", help="use this store instead")
    parser.set_defaults(shard=None, wave=None, only=[])
    if wave:
        parser.add_argument("--wave", metavar="NAME", help=wave)
    if shards:
        help = "work on part K of N, which has a store of its own"
        parser.add_argument("--shard", type=_shard, metavar="K/N", help=help)


def add_models(parser: argparse.ArgumentParser) -> None:
    help = "only this respondent; may be repeated"
    parser.add_argument("--model", dest="only", action="append", metavar="NAME", help=help)


def study_of(args: argparse.Namespace) -> Study:
    study = load(args.study, wave=args.wave)
    if args.shard:
        study.use_shard(args.shard)
    study.store = args.store or study.store
    return study


def command(name: str, args: argparse.Namespace, *more: object, **changed: object) -> str:
    """The command `name` on the same study and store, ready to paste. `changed` are arguments."""
    args = argparse.Namespace(**vars(args) | changed)
    store = ["--store", args.store] if args.store else []
    shard = ["--shard", args.shard] if args.shard else []
    wave = ["--wave", args.wave] if args.wave and name != "merge" else []
    only = [word for model in args.only if name in ("run", "plan") for word in ("--model", model)]
    return quoted("hustings", name, args.study, *store, *shard, *wave, *only, *more)


def quoted(*words: object) -> str:
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([str(w) for w in words])


def _shard(text: str) -> Shard:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count)):
        raise argparse.ArgumentTypeError(f"{text!r} is not K/N with K from 1 to N, such as 1/4")
    return Shard(int(index), int(count))
