"""Taking replies back, so that the next run asks them again."""

import re
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ...store import redo, schema
from ...store.records import split_keys
from ...store.redo import Filter, Match
from ...store.schema import StoreError
from ..errors import InputError, suggest
from ..prompting.answers.reasons import REASONS, reason_of
from ..results import Results, label_of
from .renames import names_now
from .stored import StoredStudy

_STATUSES = ("ok", "unknown", "invalid", *REASONS)


@dataclass(frozen=True)
class Choice:
    """Which replies the user means. A reply has to meet all that is given."""

    model: str | None = None
    since: str | None = None
    until: str | None = None
    status: str | None = None
    containing: str | None = None

    def __str__(self) -> str:
        return " ".join(
            f"--{key} {value}" for key, value in vars(self).items() if value is not None
        )


class Redo:
    """The replies that match, in the study's store and in those of its shards."""

    def __init__(self, study: StoredStudy, choice: Choice) -> None:
        if "" in [value.strip() for value in vars(choice).values() if value is not None]:
            raise InputError("a filter is empty, so it would match every reply. Give it a value.")
        if not str(choice):
            raise InputError(
                "say which replies to redo, with --model, --since, --until, --status or "
                "--containing. To ask everything afresh, use `hustings run --wave NAME`."
            )
        study.file.check_model(choice.model, "")
        self._study, self._choice = study, choice
        since, until = _time("--since", choice.since), _time("--until", choice.until, end=True)
        if since is not None and until is not None and since >= until:
            raise InputError("--since is later than --until, so nothing can match. Swap them.")
        self.stores = _stores(study)
        self.matches: dict[tuple[bytes, float], Match] = {}
        self.waves = list(dict.fromkeys(run.wave for run in study.stores().runs))
        self.wave = (self.waves or [""])[-1] if study.wave is None else study.wave
        """The latest, unless the user named another."""
        if self.wave not in self.waves and self.wave.casefold() == label_of("", self.waves):
            self.wave = ""
        if self.wave and self.wave not in self.waves:
            remedy = suggest(self.wave, filter(None, self.waves))
            raise InputError(f"there is no wave {self.wave!r}. {remedy}")
        self._statuses = set[str](_STATUSES)
        for store in self.stores:
            self._search(store, Filter(None, since, until, choice.containing))
        if choice.status is not None and choice.status not in self._statuses:
            remedy = suggest(choice.status, self._statuses)
            raise InputError(f"no conversation has the status {choice.status!r}. {remedy}")

    def apply(self) -> None:
        now, why = time.time(), str(self._choice)
        _change(self._study, lambda db: redo.set_aside(db, self.matches, why, now))

    def _search(self, store: Path, chosen: Filter) -> None:
        """Add a store's matches."""
        study = copy(self._study)
        study.wave = ""
        with study.results(store=store) as results:
            behind = {name: self._behind_rows(results.in_wave(name)) for name in results.waves}
            ours = behind.pop(self.wave, set())
            chosen = chosen._replace(wave=(self.wave, ours, set[bytes]().union(*behind.values())))
            chosen = chosen._replace(keys=ours if self._choice.status else None)
            with closing(schema.open_for_reading(store)) as db:
                if model := self._choice.model:
                    chosen = chosen._replace(authors=self._authors(db, model))
                found = [
                    each._replace(model=model or each.model) for each in redo.matches(db, chosen)
                ]
            self.matches |= {(match.key, match.received): match for match in found}

    def _behind_rows(self, results: Results) -> set[bytes]:
        """The keys of the chosen model's replies in the chosen rows.

        Without a model they are those of whoever caused the status: the respondent, or its judge.
        """
        choice, keys = self._choice, set[bytes]()
        judges = choice.status == "unjudged"
        for arm in results.arms:
            mark, lineages = results.fingerprint(arm), results.reader.lineages
            for _, _, status, row, calls, asked in results.reader.outcomes(mark, lineages, False):
                self._statuses.add(status)
                if choice.status in (None, status, reason_of(status, row)):
                    own = split_keys(calls)
                    seconds: Sequence[str | None] = asked or [None] * len(own)
                    keys.update(
                        key
                        for key, second in zip(own, seconds, strict=True)
                        if not choice.status
                        or (
                            choice.model == results.names.get(second or arm.model)
                            if choice.model
                            else bool(second) == judges
                        )
                    )
        return keys

    def _authors(self, db: sqlite3.Connection, model: str) -> set[tuple[int, str]]:
        """A model's name in each run. It may have been renamed, and its name given to another."""
        today = self._study.file.for_the_record()["models"]
        return {
            (run, old)
            for run, models in redo.models_by_run(db).items()
            for old, new in names_now(models, today).items()
            if new == model
        }


class Undo:
    """The latest redo that still stands, in the study's store and in those of its shards."""

    def __init__(self, study: StoredStudy) -> None:
        self._study = study
        try:
            with ExitStack() as stack:
                every = [
                    stack.enter_context(closing(schema.open_for_reading(s))) for s in _stores(study)
                ]
                if not (last := max(filter(None, map(redo.last_redo, every)), default=None)):
                    raise InputError("there is no redo to undo.", study.store)
                self.when, self.flags = last
                self.matches = {m.key: m for db in every for m in redo.taken_back(db, self.when)}
        except StoreError as error:
            raise InputError(str(error)) from None

    def apply(self) -> None:
        now = time.time()
        _change(self._study, lambda db: redo.undo(db, self.when, self.matches, now))


def _stores(study: StoredStudy) -> list[Path]:
    shards = study.shard_stores() if study.store == study.file.store else []
    return [store for store in (study.store, *shards) if store.exists()]


def _change(study: StoredStudy, change: Callable[[sqlite3.Connection], None]) -> None:
    """No store is changed unless every one can be."""
    try:
        with ExitStack() as stack:
            held = [stack.enter_context(schema.writing(s, study.file.wal)) for s in _stores(study)]
            for db in held:
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    change(db)
    except StoreError as error:
        raise InputError(str(error)) from None


def _time(flag: str, text: str | None, end: bool = False) -> float | None:
    """A time names the whole of its last unit, so `--until 2027-01-05` includes that day."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise InputError(
            f"{flag}: {text[:40]!r} is not a time that can be read in only one way. Write it as "
            "2027-01-05 or 2027-01-05T03:20, which is UTC, or add an offset such as +01:00."
        ) from None
    clock = re.search(r"[T ](\d\d)(:?\d\d)?(:?\d\d)?(?:[.,](\d+))?", text.strip().upper())
    if clock is None:
        unit = 86_400
    else:
        unit = 10.0 ** -len(clock[4]) if clock[4] else 1 if clock[3] else 60 if clock[2] else 3600
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + unit * end
