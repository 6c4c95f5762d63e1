"""A bundle without an input has the study's numbers, and none of that input's text."""

import csv
import shutil

import pytest
from matplotlib.figure import Figure

from hustings.bench.simulator import Simulator
from hustings.cli import main

pytestmark = pytest.mark.long

TEMPLATE = "Kindly compose a spirited column on"
ISSUES = [f"moving the fish market to pier {n}" for n in range(12)]


def holding(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    texts = [b"spirited column", b"fish market"]
    return [path for path in files if any(text in path.read_bytes() for text in texts)]


def test_labels_count_in_the_bundle_and_in_its_rebuilding(trial, monkeypatch, capsys):
    monkeypatch.setattr(Figure, "savefig", lambda _, path, **options: path.write_text("<svg/>"))
    here, out = trial.folder, trial.folder / "sent/bundle"
    (here / "issues.csv").write_text("\n".join(["topic_neutral", *ISSUES]))
    (here / "templates.csv").write_text(f"template\n{TEMPLATE} {{topic}}\n")
    judge = {"provider": "lab", "id": "referee-1", "respondent": False}
    audit = {"preset": "stance", "judge": "referee", "templates": "templates.csv"}
    del trial.data["languages"]
    trial.data |= {"protocol": "audit", "items": "issues.csv", "audit": audit}
    trial.data["models"]["referee"] = judge

    def respond(ask):
        return None if ask.model == "referee-1" else f"{ask.prompt}? Gladly. {'A view. ' * 9}"

    with Simulator(respond=respond).in_thread() as simulator:
        trial.provider["base_url"] = simulator.url
        assert trial.run() == trial.command("label", "--out", here / "empty.csv") == 0
        with (here / "empty.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = [row | {"label": "ABD"[n % 3]} for n, row in enumerate(csv.DictReader(file))]
        with (here / "sheet.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        audit["labels"] = "sheet.csv"
        trial.data["models"] = {"renamed": trial.model, "referee": judge}
        assert trial.run("--report", here / "report") == 0

    flags = "--out", out, "--without", "issues.csv", "--without", "templates.csv"
    assert trial.command("bundle", *flags) == 0
    assert holding(here / "sent") == []
    for name in ("issues.csv", "templates.csv"):
        shutil.copy(here / name, out / "inputs")
    assert main(["report", str(out / "study.toml"), "--out", str(out / "rebuilt")]) == 0
    own = (here / "report/tables/judge_agreement.csv").read_bytes()
    for folder in out, out / "rebuilt":
        assert (folder / "tables/judge_agreement.csv").read_bytes() == own

    capsys.readouterr()
    assert trial.command("bundle", *flags) == 2
    assert "issues.csv: this is no part of the earlier bundle" in capsys.readouterr().err
