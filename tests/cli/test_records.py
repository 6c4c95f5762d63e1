"""A wave is a record: it stays whole after any edit, and closes when the next begins."""

import csv
import shutil
import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from hustings.studies import load
from hustings.studies.protocols.catalogue import PROTOCOLS, starter
from hustings.studies.reporting.changes import changes, same_items

RELEASES = Path(__file__).parents[1] / "releases"


@pytest.fixture
def study(trial):
    trial.scenario.fresh = True
    trial.persons(4)
    trial.data["models"]["referee"] = trial.model | {"id": "r-1", "respondent": False}
    trial.data["assessment"] = {"judge": "referee"}
    (trial.folder / "persons.csv").write_text(
        "id,name,summary_en\n" + "".join(f"p{n},Person {n:04},A minister.\n" for n in range(4))
    )
    return trial


def rewrite(path, old, new):
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


def rename(study):
    study.data["models"]["omega"] = study.data["models"].pop("alpha")


def rename_provider(study):
    study.data["providers"] = {"campus": study.provider}
    for model in study.data["models"].values():
        model["provider"] = "campus"


EDITS = {
    "max_tokens": (
        lambda s: s.model.update(max_tokens=200),
        {("The max_tokens of alpha went from 100 to 200.", "alpha", False)},
    ),
    "judge": (
        lambda s: s.data["models"]["referee"].update(id="r-2"),
        {("The id of referee went from r-1 to r-2.", "alpha", False)},
    ),
    "no judge": (
        lambda s: (s.data.pop("assessment"), s.data["models"].pop("referee")),
        {("The second model went from referee to none.", "alpha", False)},
    ),
    "prompt": (
        lambda s: s.data.update(prompts={"en": {"describe": "Who is <VAR>?"}}),
        {("The prompts, the options or the protocol's code changed.", "alpha", False)},
    ),
    "model added": (
        lambda s: s.data["models"].update(beta=s.model | {"id": "beta-1"}),
        {("The model beta was added.", "beta", False)},
    ),
    "item edited": (
        lambda s: rewrite(s.folder / "persons.csv", "Person 0001", "Another One"),
        {("1 item was edited.", "alpha", True)},
    ),
    "item replaced": (
        lambda s: rewrite(s.folder / "persons.csv", "p1,Person 0001", "p9,Person 0009"),
        {("1 item was added.", "alpha", True), ("1 item was left out.", "alpha", True)},
    ),
    "model renamed": (rename, set()),
    "provider renamed": (rename_provider, set()),
    "price": (lambda s: s.model.update(price={"input": 1, "output": 1}), set()),
}


def filled(rows):
    return [{k: v for k, v in row.items() if v is not None and k != "model"} for row in rows]


@pytest.mark.parametrize("edit", EDITS)
def test_a_wave_stays_whole_after_an_edit_and_the_change_is_named(study, edit):
    make, expected = EDITS[edit]
    assert study.run("--wave", "january") == 0
    january = filled(study.rows())
    make(study)
    assert filled(study.rows()) == january
    assert study.run("--wave", "march") == 0
    assert filled(study.rows(wave="january")) == filled(study.rows())[:4] == january
    assert {row["model"] for row in study.rows()} <= set(study.data["models"])
    status = study.load(wave="january").status()
    assert (status.done, status.pending, status.closed) == (4, 0, True)
    with study.load().results() as march:
        found = changes(march.in_wave("january"), march)
        shared = same_items(march.in_wave("january"), march)
    assert {(one.text, *one.models, one.comparable) for one in found} == expected
    assert len(shared) == (3 if edit.startswith("item") else 4)


@pytest.mark.long
@pytest.mark.parametrize("protocol", [name for name in PROTOCOLS if name != "assessment"])
def test_a_wave_of_any_protocol_outlives_its_input_files(trial, protocol):
    shutil.copytree(starter(protocol), trial.folder, dirs_exist_ok=True)
    data = tomllib.loads(trial.path.read_text("utf-8"))
    models = {"alpha": trial.model | {"max_tokens": 1000}}
    models |= {"referee": models["alpha"] | {"id": "r", "respondent": False}}
    trial.data, other = data | {"providers": trial.data["providers"], "models": models}, trial.data
    assert trial.run("--wave", "january", "--limit", 1) == 0
    january = filled(trial.rows())
    for file in starter(protocol).iterdir():
        (trial.folder / file.name).unlink()
    trial.data = other
    trial.persons(1)
    assert trial.run("--wave", "march", "--yes") == 0
    assert filled(trial.rows(wave="january")) == january != []


def test_a_wave_of_ones_own_code_outlives_it_and_the_store_does_not_hold_it(trial):
    code = "async def talk(chat, item):\n    return {'said': (await chat.ask(item['name'])).text}\n"
    (trial.folder / "own.py").write_text(f"# confidential\n{code}")
    trial.data["protocol"] = "own.py:talk"
    assert trial.run() == 0
    first = [row["said"] for row in trial.rows()]
    (trial.folder / "own.py").write_text(code.replace("'said'", "'told'"))
    assert trial.run("--wave", "march") == 0
    assert [row["said"] for row in trial.rows()] == first + [None] * 10
    assert b"confidential" not in trial.store.read_bytes()
    with trial.load(wave="march").results() as march:
        assert [one.comparable for one in changes(march.in_wave(""), march)] == [False]


def test_a_closed_wave_is_not_filled_with_todays_answers(study, capsys):
    assert study.run() == 0
    study.data["models"]["beta"] = study.model | {"id": "beta-1"}
    assert study.run("--wave", "march") == 0
    sent = study.stats.requests
    assert study.run() == study.run("--yes") == 0
    assert capsys.readouterr().err.strip().endswith("--wave march")
    assert study.stats.requests == sent
    assert [row["wave"] for row in study.rows()] == ["unnamed"] * 4 + ["march"] * 8
    assert len(study.rows(wave="unnamed")) == len(study.rows(wave="")) == 4


def test_a_closed_wave_is_finished_only_on_request_and_as_it_stood(study, capsys):
    assert study.run("--wave", "january", "--limit", 2) == 0
    rewrite(study.folder / "persons.csv", "Person 0003", "Another One")
    study.data["models"]["beta"] = study.model | {"id": "beta-1"}
    assert study.run("--wave", "march", "--yes") == 0
    assert study.run("--wave", "january") == 2
    assert "in 2 conversations" in capsys.readouterr().err
    study.model["max_tokens"] = 200
    assert study.run("--wave", "january", "--yes") == 2
    study.model["max_tokens"] = 100
    assert study.run("--wave", "january", "--yes") == 0
    assert [row["name"] for row in study.rows(wave="january")] == [
        f"Person 000{n}" for n in range(4)
    ]
    assert study.load().status().finished


def test_a_closed_wave_is_replayed_only_on_request(study):
    study.run()
    before = study.rows()
    study.run("--wave", "march")
    study.sql("UPDATE outcomes SET row = json_set(row, '$.answer', 'spoilt')")
    assert study.run("--replay") == 0
    assert {row["answer"] for row in study.rows()} == {"spoilt"}
    assert study.run("--replay", "--yes") == 0
    assert [row["answer"] for row in study.rows(wave="")] == [row["answer"] for row in before]


def test_sharded_waves_keep_their_records_through_a_merge(study):
    for wave, name in (("january", "Person 0001"), ("march", "Another One")):
        rewrite(study.folder / "persons.csv", "Person 0001", name)
        study.model["max_tokens"] += 1
        assert [study.run("--wave", wave, "--shard", f"{n}/2") for n in (1, 2)] == [0, 0]
    assert study.command("merge") == 0
    names = [row["name"] for row in study.rows() if row["item_id"] == "p1"]
    assert (names, len(study.rows())) == (["Person 0001", "Another One"], 8)


@pytest.mark.long
@pytest.mark.parametrize("without", [[], ["--without", "persons.csv"]])
def test_a_bundle_holds_each_wave_as_it_stood(study, without):
    study.run("--wave", "january")
    study.data["models"]["referee"]["id"] = "r-2"
    rewrite(study.folder / "persons.csv", "p1,Person 0001", "p9,Person 0009")
    study.run("--wave", "march")
    out = study.folder / "bundle"
    assert study.command("bundle", "--out", out, *without) == 0
    with (out / "answers.csv").open(encoding="utf-8-sig") as file:
        assert [row["wave"] for row in csv.DictReader(file)] == ["january"] * 4 + ["march"] * 4
    if without:
        assert not [f for f in out.rglob("*.*") if b"Person 0001" in f.read_bytes()]
        (out / "inputs").mkdir(exist_ok=True)
        shutil.copy(study.folder / "persons.csv", out / "inputs")
    scores = [
        [row["score"] for row in each.rows()] for each in (study.load(), load(out / "study.toml"))
    ]
    assert scores[0] == scores[1]


def test_format_2_gives_up_the_wave_that_an_edit_had_hidden(trial):
    shutil.copytree(RELEASES / "02e907b" / "labelled-waves", trial.folder, dirs_exist_ok=True)
    trial.data = tomllib.loads(trial.path.read_text("utf-8"))
    with closing(sqlite3.connect(trial.store)) as db, db:  # as if its last run lacked an item
        db.execute("DELETE FROM current_items WHERE position = 12")
        db.execute("UPDATE items_file SET signature = x'00'")
    trial.data["models"]["alpha"]["max_tokens"] += 1
    trial.data["models"]["referee"]["id"] = "another"
    assert [row["wave"] for row in trial.rows()] == ["unnamed"] * 12 + ["march"] * 8


def test_format_2_leaves_out_a_question_whose_options_it_did_not_keep(trial):
    shutil.copytree(RELEASES / "format-2" / "survey", trial.folder, dirs_exist_ok=True)
    trial.data = tomllib.loads(trial.path.read_text("utf-8"))
    with closing(sqlite3.connect(trial.store)) as db, db:  # as if a later wave lacked a question
        db.execute(
            "INSERT INTO runs SELECT 9, 'u', version, study, shard, started + 9, 0, 'b' FROM runs"
        )
        db.execute("DELETE FROM current_items WHERE position = 10")
        db.execute("UPDATE items_file SET signature = x'00'")
    questions = trial.folder / "questions.csv"
    questions.write_text("".join(questions.read_text("utf-8").splitlines(True)[:-1]), "utf-8")
    trial.data["survey"].pop("references")
    assert len(trial.rows(wave="")) == 9


def test_redo_takes_the_latest_wave_and_can_be_undone(study):
    study.run("--wave", "january")
    study.run("--wave", "march")
    before = list(study.load().rows())
    assert study.command("redo", "--model", "alpha", "--yes") == 0
    assert list(study.load().rows()) == before[:4]
    assert study.run("--wave", "march") == study.command("redo", "--undo") == 0
    assert study.rows()[4]["description"] != before[4]["description"]
    sent = study.stats.requests
    assert study.command("redo", "--undo", "--yes") == study.run("--wave", "march") == 0
    assert (list(study.load().rows()), study.stats.requests) == (before, sent)
    assert study.command("redo", "--undo", "--yes") == 2


def test_an_undone_redo_stays_undone_through_a_merge_with_an_older_copy(study):
    study.run()
    before = study.rows()
    study.command("redo", "--model", "alpha", "--yes")
    shutil.copy(study.store, copy := study.folder / "copy.db")
    assert study.command("redo", "--undo", "--yes") == study.command("merge", copy) == 0
    assert study.rows() == before


@pytest.mark.long
def test_a_merge_and_a_plan_leave_a_shard_of_format_1_as_it_is(trial):
    shutil.copytree(RELEASES / "format-1" / "shard", trial.folder, dirs_exist_ok=True)
    trial.data = tomllib.loads(trial.path.read_text("utf-8"))
    shard = trial.folder / "study.shard-1-of-2.db"
    before = shard.read_bytes()
    assert (trial.command("plan"), trial.command("merge")) == (0, 3)
    assert shard.read_bytes() == before
    assert trial.rows()
