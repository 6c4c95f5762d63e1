"""The little that a run has to know of a study's other stores: their runs, money and batches."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from . import batches, schema
from .records import Batch, Spending


class PastRun(NamedTuple):
    uid: str
    started: float
    shard: str | None
    wave: str
    study: dict[str, Any]
    terms: dict[str, Any]
    """What it handed on to later runs. Empty in formats 1 and 2."""
    simulated: dict[str, bool]
    """For each model that answered, whether the simulator did."""

    @property
    def models(self) -> dict[str, dict[str, Any]]:
        """The study's tables of models, as it had them."""
        return self.study.get("models", {})


class Overview(NamedTuple):
    path: Path
    runs: list[PastRun]
    """Oldest first. One that was killed before it had its terms did nothing, and is left out."""
    ledger: dict[tuple[str, str], tuple[tuple[bool, int], Spending]]
    """By run and model. Of two copies of an entry, the one with the larger first part is later."""
    batches: dict[Batch, float]
    """Those that wait, each with the most that it can cost."""

    @property
    def wave(self) -> str:
        """That of its last run."""
        return self.runs[-1].wave if self.runs else ""


def overview(path: Path) -> Overview:
    """Reads any format as it is, since the store may be another run's."""
    try:
        with closing(schema.open_for_reading(path, upgrade="no")) as db:
            db.execute("BEGIN")
            ledger: dict[tuple[str, str], tuple[tuple[bool, int], Spending]] = {}
            simulated: dict[str, dict[str, bool]] = defaultdict(dict)
            for uid, ended, calls, used, rehearsed, *spending in db.execute(
                "SELECT uid, ended, calls, calls + input_tokens, instr(reported, '\"simulated/'), "
                "shard, model, coalesce(cost, 0) + unconfirmed, input_tokens * (cost IS NULL), "
                "output_tokens * (cost IS NULL) FROM ledger JOIN runs ON runs.id = run"
            ):
                spent = Spending(*spending)
                ledger[uid, spent.model] = (ended is not None, used), spent
                if calls:
                    simulated[uid][spent.model] = rehearsed > 0
            (version,) = db.execute("PRAGMA user_version").fetchone()
            wave = "wave" if version >= 2 else "''"
            terms = "(SELECT terms FROM terms WHERE run = id)" if version >= 3 else "'{}'"
            runs = [
                PastRun(uid, at, part, name, orjson.loads(study), orjson.loads(its), simulated[uid])
                for uid, study, its, at, part, name in db.execute(
                    f"SELECT uid, study, {terms} AS its, started, shard, {wave} "
                    "FROM runs WHERE its NOT NULL ORDER BY started"
                )
            ]
            waiting = {batch: batches.hold(db, batch.token) for batch in batches.outstanding(db)}
            return Overview(path, runs, ledger, waiting)
    except sqlite3.Error as error:
        raise schema.explain(path, error) from None
