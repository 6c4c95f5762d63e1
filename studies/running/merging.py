"""Joining other stores into a study's own, if they are of the same study."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ...engine.arms import Wave
from ...store import merge
from ...store.overview import Overview
from .renames import names_now
from .shards import Stores
from .stored import StoredStudy


def merge_stores(study: StoredStudy, stores: Stores, sources: Sequence[Overview]) -> None:
    """`stores` has considered the sources. A model may have been renamed since they ran."""
    file, keyed = study.file, stores.keyed()
    with study.results(to_run=True) as results:
        planned = study.protocol.arms(results)
    today = file.for_the_record()["models"]
    names = {(name, name) for name in file.models} | {
        (name, old)
        for source in sources
        for run in source.runs
        for old, name in names_now(run.models, today).items()
        if name in file.models
    }

    @cache
    def arms(wave: str) -> set[bytes]:
        marks: set[bytes] = set()
        for name, old in names:
            then = Wave(wave, {old: file.models[name]}, file.providers, {old: keyed[name]})
            marks |= {then.fingerprint(replace(a, model=old)) for a in planned if a.model == name}
        return marks

    paths = [source.path for source in sources]
    merge.merge(study.store, paths, study.items(), arms, wal=file.wal)
