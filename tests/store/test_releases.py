"""Stores that releases wrote. They must open whole, and resume without repeating a call."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from hustings.store.schema import MIGRATIONS

RELEASES = Path(__file__).parent / "releases"
STUDIES = sorted(file.parent for file in RELEASES.glob("*/*/study.db"))


def test_the_current_format_has_its_stores():
    assert RELEASES / f"format-{len(MIGRATIONS)}" / "assessment" in STUDIES


@pytest.mark.parametrize("folder", STUDIES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_store_opens_and_resumes(trial, folder):
    shutil.copytree(folder, trial.folder, dirs_exist_ok=True)
    trial.data = tomllib.loads(trial.path.read_text("utf-8"))
    trial.data["providers"]["lab"]["base_url"] = trial.simulator.url
    released = list(map(json.loads, (folder / "rows.jsonl").read_text("utf-8").splitlines()))

    def rows():
        return [{column: row[column] for column in released[0]} for row in trial.rows()]

    assert rows() == released
    assert trial.run("--limit", 1) == trial.run("--limit", 1, "--replay") == 0
    assert (trial.stats.requests, rows()) == (0, released)
    assert trial.run("--limit", 2) == 0
    assert trial.stats.requests > 0
