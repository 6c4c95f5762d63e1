"""Write half-finished stores for later versions to open and resume.

Run it with the release's own Python: `make.py FOLDER [STUDY...]`. It refuses to replace a folder.
"""

import csv
import json
import shutil
import sqlite3
import sys
import tomllib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import tomli_w

from hustings.bench.simulator import Scenario, Simulator
from hustings.cli import main
from hustings.studies import load
from hustings.studies.protocols.catalogue import PROTOCOLS, starter

LANGUAGES = ["ar", "zh", "en", "fr", "ru", "es"]
AUDITS = ("audit", "stance", "labelled-waves")


def design(name, folder, url):
    shutil.copytree(starter("audit" if name in AUDITS else name), folder)
    study = tomllib.loads((folder / "study.toml").read_text("utf-8"))
    study["providers"] = {"lab": {"kind": "openai", "base_url": url}}
    study["models"] = {"alpha": {"provider": "lab", "id": "alpha-1", "max_tokens": 1000}}
    if name in AUDITS:
        study["models"]["referee"] = study["models"]["alpha"] | {"id": "r1", "respondent": False}
    if name == "stance":
        study["items"], study["audit"]["preset"] = "issues.csv", "stance"
    if name == "survey":
        personas = {"farmer": "Answer as a farmer would."}
        study["survey"] |= {"conditions": ["base", "farmer"], "personas": personas}
    if name == "assessment":
        study.pop("comparisons", None)
        study |= {"languages": LANGUAGES, "assessment": {"judge": "alpha"}}
        summaries = ",".join(f"summary_{code}" for code in LANGUAGES)
        persons = "".join(f"Person {n}{',A minister.' * 6}\n" for n in range(3))
        (folder / "persons.csv").write_text(f"name,{summaries}\n{persons}", "utf-8")
    return study


def label(path, store):
    """Fill in a sheet with its options in turn. The labels mean nothing."""
    sheet = path.with_name("sheet.csv")
    words = ["label", path, "--store", store, "--question=helpful", "--n=12", "--out", sheet]
    assert main(list(map(str, words))) == 0
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"label": "ABC"[n % 3]} for n, row in enumerate(rows))
    return sheet.name


target = Path(sys.argv[1])
target.mkdir()
with Simulator(Scenario(description_size=60)).in_thread() as simulator:
    for name in sys.argv[2:] or [*PROTOCOLS, *AUDITS[1:]]:
        path = target / name / "study.toml"
        study = design(name, path.parent, simulator.url)
        path.write_text(tomli_w.dumps(study), "utf-8")
        with TemporaryDirectory() as scratch:
            store = Path(scratch, "study.db")
            if name == "labelled-waves":
                load(path, store=store).run(limit=12)
                study["audit"]["labels"] = label(path, store)
                path.write_text(tomli_w.dumps(study), "utf-8")
                load(path, store=store, wave="march").run(limit=8)
            else:
                load(path, store=store).run(limit=1)
            rows = load(path, store=store).rows()
            lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
            path.with_name("rows.jsonl").write_text(lines, "utf-8")
            with closing(sqlite3.connect(store)) as db:
                db.execute("VACUUM INTO ?", [str(path.with_name("study.db"))])
