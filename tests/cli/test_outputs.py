"""No command writes over what the study reads, or leaves half a file."""

import os
import shlex
import signal
import sys

import pytest

from hustings.studies import Study

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals, links or limits")


@posix
def test_no_spelling_of_an_inputs_path_is_written(trial, capsys):
    here = trial.folder
    (here / "theirs.csv").write_text("model,item_id\n")
    trial.data["assessment"] = {"imported": "theirs.csv"}
    (here / "soft.csv").symlink_to("theirs.csv")
    os.link(here / "theirs.csv", here / "hard.csv")
    for name in ("persons.csv", "theirs.csv", "soft.csv", "hard.csv", "new/../theirs.csv"):
        assert trial.command("export", "--out", here / name) == 2
        assert "is an input" in capsys.readouterr().err
    assert (here / "theirs.csv").read_text() == "model,item_id\n"


@pytest.mark.parametrize(
    ("command", "flag"), [("report", "--out"), ("run", "--report"), ("bench", "--out")]
)
def test_a_report_does_not_replace_a_table_that_the_study_reads(trial, capsys, command, flag):
    (report := trial.folder / "report/data").mkdir(parents=True)
    (trial.folder / "persons.csv").rename(report / "persons.csv")
    (report.parent / ".report-files").write_text("data/persons.csv\n")
    trial.data["items"] = "report/data/persons.csv"
    assert trial.command(command, flag, report.parent) == 2
    assert "is an input" in capsys.readouterr().err and trial.stats.requests == 0


def test_the_export_that_a_run_prints_has_a_new_name(trial, capsys, monkeypatch):
    monkeypatch.chdir(trial.folder)
    monkeypatch.setattr(Study, "report", lambda study, folder: folder)
    (trial.folder / "answers.csv").touch()
    assert trial.run("--report", "report") == 0
    assert shlex.split(capsys.readouterr().err.splitlines()[-1])[-1] == "answers-2.csv"


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_during_the_report_still_sends_the_message(trial, monkeypatch, name):
    monkeypatch.setattr(Study, "report", lambda *_: signal.raise_signal(getattr(signal, name)))
    notify = f"cat > {shlex.quote(str(trial.folder / 'message'))}"
    assert trial.run("--report", trial.folder / "report", "--notify", notify) == 130
    assert "interrupted" in (trial.folder / "message").read_text()
