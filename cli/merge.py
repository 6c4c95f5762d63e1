"""`hustings merge`: join the stores of a sharded run into the study's own."""

import argparse
from pathlib import Path

from ..store.merge import AnotherStudy
from ..store.overview import Overview, overview
from ..store.schema import StoreError
from ..studies import InputError, Study
from ..studies.printable import plain
from ..studies.running.merging import merge_stores
from ..studies.running.shards import collectable, split_of
from ..studies.running.simulation import rehearsed_only
from .options import add_study, command, quoted, study_of
from .summary import LEFT_BEHIND, show_summary
from .terminal import err


def arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser, shards=False, wave=None)
    help = "the stores to join (default: the shards' stores beside the study's)"
    parser.add_argument("stores", type=Path, nargs="*", metavar="STORE", help=help)


def execute(args: argparse.Namespace) -> int:
    study = study_of(args)
    named: list[Path] = args.stores or study.shard_stores()
    stores = [store for store in named if store.resolve() != study.store.resolve()]
    if not stores:
        raise InputError("found no shard's store beside this one. Name the stores.", study.store)
    todo: list[str] = []
    waves, whole = _merged(args, study, stores)
    for wave in waves:
        study.wave, args.wave = wave, wave
        summary = study.status()
        show_summary(err, summary, args)
        if not summary.finished and not summary.closed:
            todo.append(command("run", args, *["--retry-failed"] * (summary.failed > 0)))
    err.print(plain(f"Merged into {study.store}."), soft_wrap=True)
    advice = "Merge the other shards, or finish here"
    if whole:
        advice = "That is every shard. Finish here, which pays for no stored call again"
    for each in todo:
        err.print(plain(f"{advice}: {each}"), soft_wrap=True)
    return 3 if todo else 0


def _merged(args: argparse.Namespace, study: Study, stores: list[Path]) -> tuple[list[str], bool]:
    """The stores' last waves, and whether they are all the shards of one."""
    try:
        sources = [overview(store) for store in stores]
        known = study.stores()
        known.consider(sources)
        latest = ["", *dict.fromkeys(run.wave for run in known.runs)][-1]
        for source in sources:
            _check_batches(args, study, source._replace(batches=known.batches(source)), latest)
        if rehearsal := rehearsed_only([known.own, *sources], known.sources, study.file):
            problem = "its answers are the simulator's, and another store's are real. Nothing was "
            raise InputError(
                f"{problem}merged. Run it on the real server, or move it away.", rehearsal
            )
        merge_stores(study, known, sources)
        waves = list(dict.fromkeys(source.wave for source in sources))
        splits = {split_of(source) for source in sources}
        every = {f"{n + 1}/{len(splits)}" for n in range(len(splits))}
        return waves, splits == every and len(waves) == 1
    except AnotherStudy as error:
        if args.stores or args.store:
            raise InputError(str(error)) from None
        edited = "If you have edited this one since, a run takes over the calls that still fit"
        raise InputError(f"{error} {edited}: {command('run', args)}") from None
    except StoreError as error:
        raise InputError(str(error)) from None


def _check_batches(args: argparse.Namespace, study: Study, source: Overview, wave: str) -> None:
    """A run of any wave collects a batch, and only the latest `wave` is sure to be open."""
    for batch in source.batches:
        if not collectable(study.file.models, batch):
            note = LEFT_BEHIND.format(name=batch.model, count=batch.size)
            err.print(plain(f"{source.path}, {note}"), style="yellow", soft_wrap=True)
            continue
        split = split_of(source)
        flags: list[object] = ["--shard", split] if split else []
        flags += ["--store", source.path] if args.stores else []
        flags += ["--wave", wave] if wave else []
        raise InputError(
            f"{source.path} still waits for a provider's batch, of {batch.model}. Nothing was "
            "merged. Collect the batch, so that it is not paid for twice: "
            + quoted("hustings", "run", args.study, *flags)
        )
