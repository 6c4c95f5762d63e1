"""The studies that a store's runs were of. It reads a store of any format, and changes nothing."""

import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import orjson

from . import schema


def studies(path: Path) -> dict[int, dict[str, Any]]:
    """By run. A store that cannot be read has none: whoever goes on to use it says why."""
    with suppress(schema.StoreError, sqlite3.Error, OSError, orjson.JSONDecodeError):
        if schema.exists(path):
            with closing(schema.open_for_reading(path, upgrade="no")) as db:
                rows = db.execute("SELECT id, study FROM runs")
                return {run: orjson.loads(study) for run, study in rows}
    return {}


def has_scored(path: Path, models: Collection[tuple[int, str]]) -> bool:
    """Whether any of these models, each a run and its name there, has given probabilities."""
    if not models:
        return False
    with closing(schema.open_for_reading(path, upgrade="no")) as db:
        scored = db.execute("SELECT DISTINCT run, model FROM calls WHERE masses IS NOT NULL")
        return any(pair in models for pair in scored)
