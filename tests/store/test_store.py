import asyncio
import json
import sqlite3
from contextlib import closing
from hashlib import sha256
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings.store import schema
from hustings.store.known import KnownKeys
from hustings.store.writer import open_store


def snapshot(folder):
    return {file.name: file.read_bytes() for file in folder.glob("study.db*")}


def foreign_database(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE calls (mine)")


@pytest.mark.parametrize("write", [foreign_database, lambda path: path.write_text("my notes")])
@pytest.mark.parametrize("command", ["run", "status"])
def test_a_file_that_is_no_store_is_refused_untouched(trial, capsys, write, command):
    write(trial.store)
    before = snapshot(trial.folder)
    assert trial.command(command) == 2
    assert "not a hustings store" in capsys.readouterr().err
    assert (snapshot(trial.folder), trial.stats.requests) == (before, 0)


@pytest.mark.parametrize("command", ["run", "status"])
def test_a_newer_store_is_refused_untouched(trial, capsys, command):
    trial.run("--limit", 1)
    trial.sql("PRAGMA user_version = 999")
    before = snapshot(trial.folder)
    assert trial.command(command) == 2
    assert "newer hustings" in capsys.readouterr().err
    assert snapshot(trial.folder) == before


def test_a_second_run_is_refused_while_readers_work(trial, capsys):
    trial.persons(2000)
    trial.scenario.latency = 0.05
    child = trial.spawn()
    trial.until(lambda: trial.stats.answers > 30)
    assert trial.run() == 2
    assert "in use by another run" in capsys.readouterr().err
    assert trial.command("status", "--json") == 0
    assert 0 < json.loads(capsys.readouterr().out)["done"] < 2000
    assert trial.command("export", "--out", trial.folder / "out.jsonl") == 0
    assert (trial.folder / "out.jsonl").read_text().count("\n") > 0
    assert child.poll() is None


@pytest.mark.parametrize("command", ["run", "status"])
def test_an_older_store_is_migrated_and_repeats_no_call(trial, monkeypatch, command):
    trial.run()
    script = trial.folder / "next.sql"
    script.write_text("ALTER TABLE items_file ADD COLUMN more;")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
    assert trial.command(command) == 0
    assert trial.sql("PRAGMA user_version") == [(len(schema.MIGRATIONS),)]
    assert (trial.stats.requests, len(trial.rows())) == (20, 10)


def test_a_migration_that_fails_changes_nothing(trial, monkeypatch):
    trial.run()
    script = trial.folder / "next.sql"
    script.write_text("DELETE FROM calls; SELECT * FROM nowhere;")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
    assert trial.run() == 2
    assert trial.sql("SELECT count(*) FROM calls") == [(20,)]


def test_a_rollback_journal_can_be_chosen_and_the_message_names_it(trial):
    trial.data["journal"] = "rollback"
    assert trial.run() == 0
    assert trial.sql("PRAGMA journal_mode") == [("delete",)]
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorname = "SQLITE_IOERR_SHMMAP"
    assert 'journal = "rollback"' in str(schema.explain(trial.store, error))


def test_each_run_is_on_record(trial):
    trial.run()
    ((version, study, lasted),) = trial.sql("SELECT version, study, ended - started FROM runs")
    assert version and lasted > 0
    assert json.loads(study)["models"]["alpha"]["id"] == "alpha-1"
    assert trial.sql("SELECT DISTINCT reported FROM calls") == [("simulated/alpha-1",)]


def test_reading_makes_no_store(trial):
    assert trial.load().status().pending == 10
    assert not snapshot(trial.folder)


def test_readers_that_come_and_go_cost_a_crashing_run_nothing(trial):
    """A reader that believed itself the last would delete the log from under the run."""
    trial.persons(2000)
    trial.scenario.latency = 0.02
    child = trial.spawn()
    for enough in (20, 60, 100):
        trial.until(lambda enough=enough: trial.stats.answers > enough)
        trial.load().status()
    child.kill()
    child.wait()
    ((stored,),) = trial.sql("SELECT count(*) FROM calls")
    assert stored >= trial.stats.answers - 8


def test_a_store_that_died_in_a_checkpoint_is_still_known(trial):
    trial.run()
    trial.store.write_bytes(trial.store.read_bytes()[:8192])
    assert schema.exists(trial.store)


@given(st.lists(st.binary(min_size=16, max_size=16), unique=True), st.data())
def test_a_stored_key_is_never_taken_for_a_new_one(keys, data):
    count = data.draw(st.integers(0, len(keys)))
    stored, known = sorted(keys[:count]), KnownKeys()
    for key in keys[count:]:
        known.add(key)
    with patch("hustings.store.known.PAGE", 3):
        while not known.whole:
            assert all(map(known.may_hold, keys))
            known.load(b"".join([key for key in stored if key > known.loaded_to][:3]))
    assert all(map(known.may_hold, keys))
    assert sum(known.may_hold(bytes([n, 7, 7]) + bytes(13)) for n in range(256)) <= len(keys)


def call(text):
    reply = (text, "stop", "", "", "", 1, 1, 0, None, 0.0, None, None)
    return ("m", 0.0, 0.0, None, *reply, b"{}", b"{}")


def test_a_large_store_stops_looking_up_new_calls(tmp_path, monkeypatch):
    for module in ("known", "writer"):
        monkeypatch.setattr(f"hustings.store.{module}.PAGE", 1000)
    keys = [sha256(b"%d" % n).digest()[:16] for n in range(3500)]

    async def runs():
        async with open_store(tmp_path / "study.db") as store:
            await store.begin("", {}, None, "")
            for key in keys[:2500]:
                store.add_call(key, call("Yes"))
        async with open_store(tmp_path / "study.db") as store:
            assert (await store.find(keys[0]))[0] == "Yes" and not store.keys.loaded_to
            missed = [await store.find(key) for key in keys[2500:] if store.keys.may_hold(key)]
            assert not any(missed) and len(missed) <= 6
            assert all(map(store.keys.may_hold, keys[:2500]))

    asyncio.run(runs())


@pytest.mark.parametrize("turns", [1, 2, 4, 8])
def test_a_loop_that_shuts_down_during_a_commit_loses_nothing(tmp_path, turns):
    async def run():
        async with open_store(tmp_path / "study.db") as store:
            await store.begin("", {}, None, "")
            for number in range(255):
                store.add_call(bytes([number]) * 16, call("Yes"))
            for _ in range(turns):
                await asyncio.sleep(0)
            for task in asyncio.all_tasks():
                task.cancel()
            await asyncio.sleep(1)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(run())
    with closing(sqlite3.connect(tmp_path / "study.db")) as db:
        assert db.execute("SELECT count(*) FROM calls").fetchone() == (255,)


def test_a_group_with_a_value_that_cannot_be_stored_is_left_out_whole(tmp_path):
    async def run():
        async with open_store(tmp_path / "study.db") as store:
            await store.begin("", {}, None, "")
            for number, text in enumerate(["Yes", "No", "\ud800"]):
                store.add_call(bytes([number]) * 16, call(text))
            with pytest.raises(schema.StoreError, match="cannot store a value"):
                await store.committed()

    asyncio.run(run())
    with closing(sqlite3.connect(tmp_path / "study.db")) as db:
        assert db.execute("SELECT count(*) FROM calls").fetchone() == (0,)
