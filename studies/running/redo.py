"""Taking replies back, so that the next run asks them again."""

import re
import sqlite3
from collections.abc import Sequence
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
from ..results import Results
from ..stored import StoredStudy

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
        shards = study.shard_stores() if study.store == study.file.store else []
        self.stores = [store for store in (study.store, *shards) if store.exists()]
        self.matches: dict[tuple[bytes, float], Match] = {}
        self.waves: dict[str, None] = {}
        """Those that would lose rows."""
        self._statuses = set[str](_STATUSES)
        known: set[str] = set()
        for store in self.stores:
            known.update(self._search(store, Filter(None, since, until, choice.containing)))
        if study.wave and study.wave not in known:
            raise InputError(
                f"there is no wave {study.wave!r}. {suggest(study.wave, known - {''})}"
            )
        if choice.status is not None and choice.status not in self._statuses:
            remedy = suggest(choice.status, self._statuses)
            raise InputError(f"no conversation has the status {choice.status!r}. {remedy}")

    def apply(self) -> None:
        """Set the matches aside. No store is changed unless every one can be."""
        try:
            with ExitStack() as stack:
                wal = self._study.file.wal
                for db in [stack.enter_context(schema.writing(each, wal)) for each in self.stores]:
                    with db:
                        db.execute("BEGIN IMMEDIATE")
                        redo.set_aside(db, self.matches, str(self._choice))
        except StoreError as error:
            raise InputError(str(error)) from None

    def _search(self, store: Path, chosen: Filter) -> list[str]:
        """Add a store's matches, and return the names of its waves."""
        study = copy(self._study)
        study.store, study.wave = store, ""
        with study.results() as results:
            waves = [name for name in results.waves if self._study.wave in (None, name)]
            behind = {name: self._behind_rows(results.in_wave(name)) for name in waves}
            if self._choice.status or self._study.wave is not None:
                chosen = chosen._replace(keys=set[bytes]().union(*behind.values()))
            with closing(schema.open_for_reading(store)) as db:
                if model := self._choice.model:
                    chosen = chosen._replace(authors=self._authors(db, model))
                found = [
                    each._replace(model=model or each.model) for each in redo.matches(db, chosen)
                ]
            self.matches |= {(match.key, match.received): match for match in found}
            for name, keys in behind.items():
                if any(match.key in keys for match in found):
                    self.waves[name] = None
            return results.waves

    def _behind_rows(self, results: Results) -> set[bytes]:
        """The keys of the chosen model's replies in the chosen rows.

        Without a model they are those of whoever caused the status: the respondent, or its judge.
        """
        choice, keys = self._choice, set[bytes]()
        judges = choice.status == "unjudged"
        for arm in self._study.protocol.arms(results):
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
                            choice.model == (second or arm.model)
                            if choice.model
                            else bool(second) == judges
                        )
                    )
        return keys

    def _authors(self, db: sqlite3.Connection, model: str) -> set[tuple[int, str]]:
        """A model's name in each run. It may have been renamed, and its name given to another."""
        now = {name: (each.provider, each.id) for name, each in self._study.file.models.items()}
        found = set[tuple[int, str]]()
        then = {(run, name): (provider, id) for run, name, provider, id in redo.authors(db)}
        for (run, name), was in then.items():
            heirs = [each for each in now if now[each] == was != then.get((run, each))]
            if model in (heirs if heirs and now.get(name) != was else [name]):
                found.add((run, name))
        return found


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
