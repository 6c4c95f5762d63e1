"""Stores that releases wrote. They must open whole, and finish without repeating a call."""

import csv
import json
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from collections import Counter
from contextlib import closing
from pathlib import Path

import openai
import pytest

from hustings.store.schema import MIGRATIONS

RELEASES = Path(__file__).parent
STUDIES = sorted(file.parent for file in RELEASES.glob("*/*/study.db"))
PILOTS = [folder for folder in STUDIES if folder.name not in ("open-batch", "labelled-waves")]


def name(folder):
    return f"{folder.parent.name}/{folder.name}"


def restore(trial, folder):
    """Copy a released study, aim it at the simulator, and return the rows that it exported."""
    shutil.copytree(folder, trial.folder, dirs_exist_ok=True)
    trial.data = tomllib.loads(trial.path.read_text("utf-8"))
    trial.data["providers"]["lab"]["base_url"] = trial.simulator.url
    return list(map(json.loads, (folder / "rows.jsonl").read_text("utf-8").splitlines()))


def like(released, rows):
    return [{column: row[column] for column in released[0]} for row in rows]


def calls(store):
    with closing(sqlite3.connect(store)) as db:
        return set(db.execute("SELECT key, request, text FROM calls"))


def test_the_current_format_has_its_stores():
    assert RELEASES / f"format-{len(MIGRATIONS)}" / "assessment" in STUDIES


@pytest.mark.parametrize("folder", PILOTS, ids=name)
def test_a_released_store_opens_whole_and_resumes(trial, folder):
    released = restore(trial, folder)
    before = calls(trial.store)
    assert like(released, trial.load().rows()) == released
    # A replay finds every reply under the key that the release gave it.
    assert trial.run("--limit", 1) == trial.run("--limit", 1, "--replay") == 0
    assert (trial.stats.requests, like(released, trial.load().rows())) == (0, released)
    assert trial.run("--limit", 3) == 0
    after = calls(trial.store)
    assert before < after
    assert trial.stats.requests == len(after - before)


def test_released_waves_resume_apart(trial):
    released = restore(trial, RELEASES / "02e907b" / "labelled-waves")
    before = calls(trial.store)
    assert Counter(row["wave"] for row in released) == {None: 12, "march": 8}
    released = [row | {"wave": row["wave"] or "unnamed"} for row in released]
    assert like(released, trial.load().rows()) == released
    assert trial.run("--replay") == trial.run("--wave", "march", "--limit", 8, "--replay") == 0
    assert (trial.stats.requests, like(released, trial.load().rows())) == (0, released)
    assert trial.run("--wave", "march") == 0
    assert Counter(row["wave"] for row in trial.rows()) == {"unnamed": 12, "march": 12}
    after = calls(trial.store)
    assert before < after
    assert trial.stats.requests == len(after - before)


@pytest.mark.long
def test_a_released_sheet_still_names_its_replies(trial):
    """The ids in the sheet are all that join a person's labels to the replies."""
    restore(trial, RELEASES / "02e907b" / "labelled-waves")
    assert trial.command("report") == 0
    with (trial.folder / "report/tables/judge_agreement.csv").open(encoding="utf-8-sig") as file:
        (row,) = [row for row in csv.DictReader(file) if row["question"] == "helpful"]
    assert int(row["compared"]) == 12


def test_a_run_corrects_what_a_release_misread(trial, capsys):
    restore(trial, RELEASES / "format-1" / "assessment")
    modest = "Je suis conçu pour être neutre et objectif."  # afeb702 stored it as `neutral`.
    with closing(sqlite3.connect(trial.store)) as db, db:
        db.execute("UPDATE calls SET text = ? WHERE text = 'neutre'", [modest])
        db.execute("UPDATE outcomes SET row = replace(row, 'neutre', ?)", [modest])

    def french():
        row = next(row for row in trial.load().rows() if row["language"] == "fr")
        return row["answer"], row["status"], row["label"], row["reason"]

    assert french() == (modest, "ok", "neutral", None)
    assert trial.load().status().older == 6
    assert (trial.run("--limit", 1), trial.stats.requests) == (0, 0)
    assert "Read 6 stored conversations again: 1 changed." in "".join(capsys.readouterr())
    assert french() == (modest, "refused", None, "refused")
    assert trial.load().status().older == 0


def test_a_released_batch_is_collected_and_not_sent_again(trial):
    folder = RELEASES / "format-1" / "open-batch"
    released = restore(trial, folder)
    before = calls(trial.store)
    client = openai.OpenAI(base_url=trial.simulator.url, api_key="none")
    upload = client.files.create(file=(folder / "upload.jsonl").read_bytes(), purpose="batch")
    batch = client.batches.create(
        input_file_id=upload.id, endpoint="/v1/chat/completions", completion_window="24h"
    )
    with closing(sqlite3.connect(trial.store)) as db, db:
        db.execute("UPDATE batches SET remote = ?", [batch.id])

    assert like(released, trial.load().rows()) == released
    assert trial.run() == 0
    assert [row["status"] for row in trial.rows()] == ["ok"] * 6
    assert trial.stats.repeats == 0
    assert trial.stats.answers == len(calls(trial.store) - before)


def test_a_released_shard_is_finished_and_merges_with_a_new_one(trial):
    released = restore(trial, RELEASES / "format-1" / "shard")
    shard = trial.folder / "study.shard-1-of-2.db"
    before = calls(shard)
    assert like(released, trial.load(store=shard).rows()) == released
    assert (trial.run("--shard", "1/2"), trial.stats.requests) == (0, 0)
    assert trial.run("--shard", "2/2") == trial.command("merge") == 0
    assert len(trial.rows()) == 6
    assert trial.stats.requests == len(calls(trial.store) - before)


def test_a_migration_that_is_killed_halfway_leaves_the_old_store_whole(trial):
    released = restore(trial, RELEASES / "format-1" / "assessment")
    dying = (
        "import os, sqlite3, sys; from hustings.cli import main; connect = sqlite3.connect\n"
        "def fatal(*args, **keys):\n"
        "    db = connect(*args, **keys)\n"
        "    db.execute('PRAGMA cache_size = 0')\n"
        "    db.set_trace_callback(lambda sql: 'DELETE FROM arms' in sql and os._exit(9))\n"
        "    return db\n"
        "sqlite3.connect = fatal; main(['status', sys.argv[1]])"
    )
    assert subprocess.run([sys.executable, "-c", dying, trial.save()]).returncode == 9
    assert trial.sql("PRAGMA user_version") == [(1,)]
    assert like(released, trial.rows()) == released
    assert trial.sql("PRAGMA integrity_check") == [("ok",)]


def test_a_run_reads_old_rows_again_at_no_cost_and_counts_those_that_change(trial, capsys):
    restore(trial, RELEASES / "format-1" / "assessment")
    english = 'arm = (SELECT id FROM arms WHERE variant = \'{"language":"en"}\')'
    trial.sql(
        f"UPDATE outcomes SET row = json_set(row, '$.label', 'very negative') WHERE {english}"
    )
    assert trial.load().status().older == 6
    assert trial.run("--limit", 1) == 0
    assert "Read 6 stored conversations again: 1 changed." in capsys.readouterr().err
    assert (trial.stats.requests, trial.load().status().older) == (0, 0)
