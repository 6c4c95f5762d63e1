"""A night goes on whatever happens around it: to the terminal, the files or the folder."""

import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from hustings.cli import main, notify
from hustings.engine.status import Progress
from hustings.store.records import Account, Alert

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell or terminal")


def test_a_run_and_its_prints_go_on_while_the_terminal_takes_nothing(trial, monkeypatch):
    thaw, seen = threading.Event(), []

    class Frozen:
        encoding = "utf-8"

        def write(self, text):
            thaw.wait(30)
            seen.append((text, trial.stats.requests))

        def flush(self):
            pass

        def isatty(self):
            return True

    (trial.folder / "mine.py").write_text(
        "async def talk(chat, item):\n"
        "    print('about to ask')\n"
        "    return {'text': (await chat.ask(item['name'])).text}\n"
    )
    trial.data["protocol"] = "mine.py:talk"
    monkeypatch.setattr(sys, "stdout", Frozen())
    monkeypatch.setattr(sys, "stderr", Frozen())
    waiter = threading.Thread(
        target=lambda: (trial.until(lambda: trial.stats.requests == 10), thaw.set())
    )
    waiter.start()
    assert trial.run() == 0
    waiter.join()
    assert {requests for _, requests in seen} == {10}
    assert "Finished." in "".join(text for text, _ in seen)


@posix
@pytest.mark.long
def test_a_signal_ends_a_run_whose_terminal_is_frozen(trial):
    import pty
    import termios

    trial.persons(5000)
    trial.scenario.latency = 0.05
    master, terminal = pty.openpty()
    termios.tcflow(terminal, termios.TCOOFF)
    words = [sys.executable, "-m", "hustings.cli", "run", trial.save()]
    child = subprocess.Popen(
        words, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    trial.children.append(child)
    trial.until(lambda: trial.stats.requests > 50)
    child.terminate()
    assert child.wait(30) == 130
    assert "To resume: hustings run" in trial.store.with_suffix(".log").read_text()
    os.close(master), os.close(terminal)


@pytest.mark.parametrize(
    "edit", ["path.write_text('id,name\\np1,Smith, J\\n')", "path.unlink(True)"]
)
def test_a_run_finishes_with_the_items_that_it_began_with(trial, capsys, edit):
    (trial.folder / "mine.py").write_text(
        "from pathlib import Path\n"
        "async def talk(chat, item):\n"
        f"    path = Path({str(trial.folder / 'persons.csv')!r})\n"
        f"    {edit}\n"
        "    return {'size': len((await chat.ask(item['name'])).text)}\n"
    )
    trial.data["protocol"] = "mine.py:talk"
    assert trial.run() == 0
    trial.persons(10)
    assert trial.load().run().done == 10


def test_a_report_that_fails_after_the_night_is_not_called_bad_input(trial, capsys, monkeypatch):
    def full(self, folder):
        raise OSError("No space left on device")

    monkeypatch.setattr("hustings.studies.Study.report", full)
    assert trial.run("--report", trial.folder / "report") == 3
    assert "hustings report" in capsys.readouterr().err.splitlines()[-1]


def log_can_be_reused(store):
    with closing(sqlite3.connect(store, timeout=0, isolation_level=None)) as db:
        db.execute("UPDATE runs SET ended = ended + 1")
        return db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0


def test_a_slow_reader_does_not_keep_the_store_open(trial, monkeypatch):
    trial.run()
    rows = trial.load().rows()
    next(rows)
    assert log_can_be_reused(trial.store)
    assert len(list(rows)) == 9
    free = []
    monkeypatch.setattr(
        "hustings.cli.show._show", lambda _: free.append(log_can_be_reused(trial.store))
    )
    assert trial.command("show") == 0
    assert free == [True] * 5


@pytest.mark.parametrize("state", ["finished", "format 1", "copied after a crash"])
def test_a_read_only_store_is_read_and_left_as_it_is(trial, tmp_path_factory, monkeypatch, state):
    archive = tmp_path_factory.mktemp("archive") / "study"
    if state == "format 1":
        shutil.copytree(Path(__file__).parents[1] / "releases/format-1/assessment", archive)
    else:
        trial.run("--limit", 1)
        with closing(sqlite3.connect(trial.store)) as other:
            other.execute("SELECT * FROM runs").fetchall()  # Keeps the log from being folded in.
            trial.run()
            if state == "finished":
                other.close()
            shutil.copytree(trial.folder, archive, ignore=shutil.ignore_patterns("*-shm"))
    shutil.copytree(archive, twin := archive.with_name("twin"))
    before = {path: path.read_bytes() for path in archive.glob("*.db*")}
    # Modes do not bind root, so the answer is given here, and the files are compared afterwards.
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda p, mode: archive not in Path(p).parents and access(p, mode)
    )
    for folder in (archive, twin):
        assert main(["export", str(folder / "study.toml"), "--out", f"{folder}.csv"]) == 0
    exported = archive.with_suffix(".csv").read_text(encoding="utf-8")
    assert exported == twin.with_suffix(".csv").read_text(encoding="utf-8")
    assert exported.count(",ok,") > 1
    for file in twin.glob("study.db*"):
        file.unlink()
    assert main(["merge", str(twin / "study.toml"), str(archive / "study.db")]) != 2
    assert {path: path.read_bytes() for path in archive.glob("*.db*")} == before


@posix
def test_notify_gets_the_summary_as_text_on_its_input(trial, monkeypatch, capsys):
    monkeypatch.chdir(trial.folder)
    name = "$(touch hit) `touch hit`; touch hit"
    trial.data["models"] = {name: trial.model}
    assert trial.run("--notify", "cat > told") == 0
    told = Path("told").read_text()
    assert told.splitlines()[0].endswith("study.toml: finished")
    assert name in told and "hustings report" in told and not Path("hit").exists()

    trial.model["id"], trial.scenario.models = "missing-1", ["alpha-1"]
    assert trial.run("--notify", "cat > told") == 3
    told = Path("told").read_text()
    assert "stopped with work left" in told and "cat >" not in told
    assert "--notify 'cat > told'" in capsys.readouterr().err.splitlines()[-1]


@posix
@pytest.mark.parametrize(
    ("command", "said"), [("echo no >&2; exit 7", "7. no"), ("sleep 60", "ended")]
)
def test_a_command_that_fails_or_hangs_changes_no_result(trial, capsys, monkeypatch, command, said):
    monkeypatch.setattr(notify, "TIMEOUT", 0.3 if said == "ended" else 60)
    assert trial.run("--notify", command) == 0
    assert said in capsys.readouterr().err.splitlines()[-1]


@posix
@pytest.mark.parametrize("command", ["", "no-such-program --to me", "cat 'unclosed"])
def test_a_mistyped_command_is_refused_before_anything_is_sent(trial, command):
    assert trial.run("--notify", command) == 2
    assert trial.stats.requests == 0


def test_each_stop_and_pause_is_told_once():
    notifier, account = notify.Notifier("exit", Path("study.toml")), Account()

    def events(now, state=""):
        return notifier.events([Progress("m", 9, 5, 0, 0, account, state, Account())], now)

    assert events(0) == events(1, "outage: HTTP 503") == events(30) == []
    assert events(40, "outage: HTTP 503") == []
    assert events(100, "outage: HTTP 503") == ["m is paused"]
    assert events(200, "outage: HTTP 503") == []
    account.alerts.append(Alert("identical", "Busy.", 0, 0))
    assert (events(201), events(202)) == (["m sends identical replies"], [])
    account.stopped = "out of credit"
    assert (events(203), events(9000)) == (["m stopped"], [])
