"""Waves, redo, and where a row came from."""

import json
from datetime import UTC, datetime

import pytest

from hustings.providers.secrets import without_secrets


@pytest.fixture
def study(trial):
    trial.scenario.fresh = True
    trial.persons(6)
    return trial


def origin(trial, **options):
    loaded = trial.load(**options)
    with loaded.results() as results:
        return results.provenance(loaded.protocol.arms(results))


@pytest.mark.parametrize("batch", [False, True])
def test_a_wave_asks_afresh_even_at_temperature_0_and_resumes(study, batch, capsys):
    study.model["temperature"] = 0
    study.provider.update(batch=batch, batch_poll=0.05)
    assert study.run() == study.run("--wave", "march", "--limit", 2) == 0
    assert study.stats.answers == 16
    assert study.load(wave="march").status().pending == 4
    assert study.run("--wave", "march") == study.run("--wave", "march") == study.run() == 0
    assert study.stats.answers == 24
    assert [row["wave"] for row in study.rows()] == ["unnamed"] * 6 + ["march"] * 6
    assert [len(study.rows(wave=name)) for name in ("", "march")] == [6, 6]
    capsys.readouterr()
    study.command("plan", "--wave", "april", "--json")
    assert json.loads(capsys.readouterr().out)["models"]["alpha"]["conversations"] == 6


@pytest.mark.parametrize("words", [["status"], ["show"], ["redo", "--model", "alpha", "--yes"]])
def test_an_unknown_wave_is_refused(study, capsys, words):
    study.run("--wave", "march")
    assert study.command(*words, "--wave", "marhc") == study.run("--wave", "March") == 2
    assert capsys.readouterr().err.count("Did you mean 'march'?") == 2
    assert (study.stats.requests, len(study.rows())) == (12, 6)


def test_sharded_waves_merge(study):
    for wave in ([], ["--wave", "march"]):
        assert study.run("--shard", "1/2", *wave) == study.run("--shard", "2/2", *wave) == 0
        assert study.command("merge") == 0
    assert study.run() == study.run("--wave", "march") == 0
    assert (study.stats.requests, len(study.rows())) == (24, 12)


def test_redo_shows_first_and_then_asks_again_with_what_depended_on_it(study, capsys):
    study.run()
    before = study.rows()
    words = ("--containing", before[2]["description"][15:40].upper())
    assert study.command("redo", *words) == 0
    assert "1 reply matches" in capsys.readouterr().out
    assert study.rows() == before
    assert study.command("redo", *words, "--yes") == 0
    assert (len(study.rows()), study.run(), study.stats.requests) == (5, 0, 14)
    assert [a == b for a, b in zip(study.rows(), before, strict=True)].count(False) == 1
    assert study.sql("SELECT text FROM set_aside") == [(before[2]["description"],)]
    assert [(each.model, each.replies) for each in origin(study).redone] == [("alpha", 1)]


def test_a_report_counts_only_what_was_redone_in_its_own_wave(study):
    assert study.run("--wave", "march") == study.run() == 0
    assert study.command("redo", "--wave", "march", "--model", "alpha", "--yes") == 0
    assert not origin(study).redone
    assert [each.replies for each in origin(study, wave="march").redone] == [12]


def test_redo_by_status_and_by_time(study):
    study.scenario.refuse_on = ["Person 0001"]
    study.run()
    study.scenario.refuse_on = []
    assert study.command("redo", "--status", "Refused", "--yes") == study.run() == 0
    assert (study.stats.requests, {row["status"] for row in study.rows()}) == (13, {"ok"})
    study.sql("UPDATE calls SET received = 1799150400 WHERE request LIKE '%0004%'")  # at noon
    assert study.rows(wave="")[4]["item_id"] == "p4"
    for flags, rows in (
        (["--since", "2027-01-05T12:01", "--until", "2027-01-05"], 6),
        (["--since", "2027-01-05 13:00+01:00", "--until", "2027-01-05"], 5),
    ):
        assert study.command("redo", *flags, "--yes") == 0
        assert len(study.rows()) == rows


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "say which replies"),
        (["--containing", ""], "is empty"),
        (["--model", "alhpa"], "Did you mean 'alpha'?"),
        (["--status", "refuse"], "Did you mean 'refused'?"),
        (["--since", "2027-01-06", "--until", "2027-01-05"], "Swap them"),
        (["--since", "01/02/2027"], "in only one way"),
    ],
)
def test_a_bad_redo_changes_nothing(study, capsys, flags, said):
    study.run("--limit", 1)
    assert study.command("redo", *flags, "--yes") == 2
    assert said in capsys.readouterr().err
    assert len(study.rows()) == 1


def test_no_merge_brings_back_a_reply_that_was_redone(study):
    for part in (1, 2):
        study.run("--shard", f"{part}/2")
    study.command("merge")
    old = study.rows()[0]["description"]
    study.command("redo", "--containing", old, "--yes", "--store", study.folder / "." / "study.db")
    kept = study.folder / "copy.db"
    study.run("--store", kept, "--limit", 1)  # Its reply for that key is another draw.
    for part in (1, 2):
        study.run("--shard", f"{part}/2")
    assert study.command("merge") == study.command("merge", kept) == study.run() == 0
    assert len(study.rows()) == 6
    assert old not in [row["description"] for row in study.rows()]
    assert study.stats.requests == 12 + 2 + 2


def test_rows_say_where_they_came_from_and_leave_the_users_columns_alone(study):
    (study.folder / "persons.csv").write_text("name,Finish,wave\nAda,first,new\n")
    study.model["max_tokens"] = 5
    study.run()
    (row,) = study.load().rows()
    assert (row["Finish"], row["wave"]) == ("first", "new")
    assert (row["hustings_finish"], row["hustings_wave"]) == ("length", None)
    assert row["served_model"] == "simulated/alpha-1"
    assert 0 <= (datetime.now(UTC) - datetime.fromisoformat(row["received"])).total_seconds() < 600


def test_provenance_is_that_of_the_calls_behind_the_rows(study):
    study.model["id"] = "pilot"
    study.run("--limit", 1)
    study.model["id"] = "alpha-1"
    study.run()
    study.sql("UPDATE calls SET received = 86400 WHERE reported LIKE '%alpha-1'")
    study.data["models"] = {"renamed": study.model}
    study.run()
    found = origin(study)
    assert (found.reported, found.simulated) == ({"renamed": ["simulated/alpha-1"]}, True)
    assert (found.first, found.last) == ("1970-01-02", "1970-01-02")
    assert [list(each.values()) for each in found.settings["renamed"]] == [[100]]
    assert study.load().status().simulated


def test_secrets_are_left_out_at_any_depth_and_settings_are_not():
    table = {"max_tokens": 5, "extra_body": {"a": [{"api_key": "x", "n": 1}]}, "id": "a-tokenizer"}
    kept = without_secrets(table | {"base_url": "https://me:x@host/v1?key=x"})
    assert "x" not in json.dumps(kept).replace("max", "").replace("extra", "")
    assert (kept["max_tokens"], kept["id"], kept["base_url"]) == (
        5,
        "a-tokenizer",
        "https://host/v1",
    )
