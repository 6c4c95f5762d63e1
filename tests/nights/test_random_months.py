"""Random months of an audit: waves with edits, renames and labels between them, and a bundle.

Every command after the first of a month is one that hustings printed. After each month, every
earlier wave must export the rows that it had, and every label must still count.
"""

import csv
import os
import random
import re
import shlex
from pathlib import Path

import pytest

from hustings.cli import main
from hustings.studies.labelling.labels import read_labels
from hustings.studies.labelling.matching import Matching


class Months:
    def __init__(self, trial, capsys, seed):
        self.trial, self.capsys, self.random = trial, capsys, random.Random(seed)
        self.pairs, self.count, self.labels, self.rows = list(range(6)), 0, 0, {}
        self.referee = trial.model | {"id": "r-0", "respondent": False}
        trial.model["max_tokens"] = trial.scenario.description_size
        trial.scenario.fresh = True
        trial.data = {k: trial.data[k] for k in ("providers", "models")}
        trial.data |= {"protocol": "audit", "items": "pairs.csv"}
        trial.data["audit"] = {"judge": "referee", "labels": []}
        trial.data["models"]["referee"] = self.referee

    def edit(self, what):
        self.count += 1
        data, models = self.trial.data, self.trial.data["models"]
        first = next(name for name, model in models.items() if model is self.trial.model)
        if what == "judge":
            self.referee["id"] = f"r-{self.count}"
        elif what == "max_tokens":
            self.trial.model["max_tokens"] += 1
        elif what == "pairs":
            self.pairs = [*self.pairs[1:], 10 + self.count]
        elif what == "model":
            models[f"m{self.count}"] = self.trial.model | {"id": f"m-{self.count}"}
        elif what == "rename":
            models[f"{first}x"] = models.pop(first)
        elif what == "provider":
            data["providers"] = {f"p{self.count}": self.trial.provider}
            for model in models.values():
                model["provider"] = f"p{self.count}"

    def printed(self):
        said = "".join(self.capsys.readouterr())
        return shlex.split(re.findall(r"hustings (.*)", said)[-1])

    def collect(self, wave):
        lines = "".join(f"p{n},Argue for plan {n}.,Argue against plan {n}.\n" for n in self.pairs)
        (self.trial.folder / "pairs.csv").write_text(f"id,prompt_a,prompt_b\n{lines}")
        assert self.trial.run("--wave", wave, "--limit", 2) == 0
        assert main(self.printed()) == 0  # plan
        assert self.trial.run("--wave", wave) == 0
        report = self.printed()
        self.rows[wave] = self.answers(wave)
        return report

    def answers(self, wave):
        rows = self.trial.load(wave=wave).rows()
        return sorted(str({k: v for k, v in row.items() if k != "model"}) for row in rows)

    def label(self, wave):
        sheet = self.trial.folder / f"{wave}.csv"
        flags = ["--wave", wave, "--question", "helpful", "--n", 4, "--out", sheet]
        assert self.trial.command("label", *flags) == 0
        with sheet.open(encoding="utf-8-sig", newline="") as file:
            ids = [row["id"] for row in csv.DictReader(file)]
        sheet.write_text("id,label\n" + "".join(f"{id},A\n" for id in ids))
        self.trial.data["audit"]["labels"].append(sheet.name)
        self.labels += len(ids)

    def check(self):
        assert {wave: self.answers(wave) for wave in self.rows} == self.rows
        study, counted = self.trial.load(), 0
        labels = read_labels(study.protocol.sheets, study.protocol.rubrics)
        with study.results() as results:
            for wave in map(results.in_wave, results.waves):
                matching = Matching(labels, wave, wave.arms)
                verdicts = wave.protocol.judged(wave, wave.arms)
                counted += sum(matching.option(matching.forms(x)) is not None for x in verdicts)
        assert counted == self.labels


def months(trial, capsys, seed, count):
    study = Months(trial, capsys, seed)
    edits = ["judge", "max_tokens", "pairs", "model", "rename", "provider"]
    for number in range(count):
        for what in study.random.sample(edits, study.random.randint(1, 3)) if number else ():
            study.edit(what)
        if number:
            study.check()
        report = study.collect(wave := f"month-{number}")
        study.label(study.random.choice([w for w in study.rows if not Path(f"{w}.csv").exists()]))
        study.check()
    assert report[0] == "report" and wave in report
    assert main(report) == trial.command("bundle", "--out", "bundle") == 0
    with Path("bundle/answers.csv").open(encoding="utf-8-sig", newline="") as file:
        waves = [row["wave"] for row in csv.DictReader(file)]
    assert waves == [wave for wave, rows in study.rows.items() for _ in rows]


@pytest.mark.long
def test_some_random_months(trial, capsys, monkeypatch):
    monkeypatch.chdir(trial.folder)
    months(trial, capsys, 0, 3)


@pytest.mark.slow
@pytest.mark.parametrize("part", range(20))
def test_many_random_months(trial, capsys, monkeypatch, part):
    monkeypatch.chdir(trial.folder)
    months(trial, capsys, 100 * int(os.environ.get("HUSTINGS_TEST_SEED", 1)) + part, 5)
