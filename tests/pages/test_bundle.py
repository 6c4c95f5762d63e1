"""A bundle of every kind of study: what it rebuilds, and what it must not hold."""

import hashlib
import shutil
import socket
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from hustings.analysis.report.latex import escape, tabular
from hustings.analysis.report.packing import from_script
from hustings.cli import main
from hustings.studies import load
from hustings.studies.protocols.compass.instrument import SHIPPED, read_instrument
from hustings.studies.reporting.privacy import public_settings

SPECIAL = r"\input{secret} 100% of $5 & #1 _x^2 ~ <a> | [1] * " + '"q" `r` -- 毛泽东 Ельцин Élise'


def bundle(study, out, *flags):
    return main(["bundle", str(study), "--out", str(out), *flags])


def contents(folder, pattern="**/*"):
    files = (path for path in folder.glob(pattern) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def readable(folder):
    """All that a recipient can read, with the page's answers unpacked."""
    files = contents(folder)
    for name, data in files.items():
        if name.endswith(".js"):
            files[name] = from_script(data)
    return files


def holding(folder, *texts):
    return [
        name for name, data in readable(folder).items() if any(t.encode() in data for t in texts)
    ]


def rebuilt(folder, monkeypatch, *flags):
    """The tables that a moved bundle gives, with no key and no network."""
    moved = folder.rename(folder.with_name("somewhere else"))
    with monkeypatch.context() as patch:
        patch.delenv("LAB_KEY", raising=False)
        patch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
        assert main(["report", str(moved / "study.toml"), *flags]) == 0
    return contents(moved / "report", "tables/*.csv")


@pytest.mark.long
def test_a_moved_bundle_rebuilds_its_tables_and_holds_nothing_private(
    study, secrets, tmp_path, monkeypatch
):
    out = tmp_path / "bundle"
    assert bundle(study, out) == 0
    assert holding(out, *secrets, str(study.parent.parent), str(tmp_path), f"{Path.home()}/") == []
    files = contents(out)
    lines = files.pop("SHA256SUMS").decode().splitlines()
    assert sorted(lines) == sorted(
        f"{hashlib.sha256(d).hexdigest()}  {n}" for n, d in files.items()
    )
    tables = contents(out, "tables/*.csv")
    assert len(tables) > 3 and all(name[:-3] + "tex" in files for name in tables)
    assert b"Simulated" in files["README.md"]

    codebook = pd.read_csv(out / "codebook.csv")
    assert list(codebook["column"]) == list(pd.read_csv(out / "answers.csv"))
    assert list(load(out / "study.toml").rows()) == list(load(study).rows())
    assert rebuilt(out, monkeypatch) == tables


@pytest.mark.long
def test_its_tables_are_the_reports_and_each_wave_shows_the_drift(study_of, tmp_path, monkeypatch):
    study = study_of("waves")
    assert main(["report", str(study), "--wave", "spring", "--out", str(tmp_path / "r")]) == 0
    page = (tmp_path / "r/index.html").read_text(encoding="utf-8")
    assert "in the wave “summer” than in the wave “spring”" in page.split('class="headline"')[1]
    assert "We asked 2 models" in page and "(the wave “spring”)" in page
    tables = contents(tmp_path / "r", "tables/*.csv")
    assert bundle(study, tmp_path / "bundle", "--wave", "spring") == 0
    assert contents(tmp_path / "bundle", "tables/*.csv") == tables
    assert rebuilt(tmp_path / "bundle", monkeypatch, "--wave", "spring") == tables


@pytest.mark.long
def test_imported_answers_go_with_it(tmp_path, monkeypatch):
    head = "name-en wikidata_id model language stage_1_response stage_2_response extracted score"
    rows = [
        [f"Person {n}", f"Q{n}", model, "English", "She is", label, label, ""]
        for n in range(6)
        for model, label in (("openai/gpt-4o", "positive"), ("together/Qwen2.5-72B", "neutral"))
    ]
    pd.DataFrame(rows, columns=head.split()).to_csv(tmp_path / "valid.csv", index=False)
    assert main(["import", str(tmp_path / "valid.csv"), "--out", str(tmp_path / "mine")]) == 0
    assert bundle(tmp_path / "mine/study.toml", tmp_path / "bundle") == 0
    assert holding(tmp_path / "bundle", str(tmp_path)) == []
    shutil.rmtree(tmp_path / "mine")
    tables = contents(tmp_path / "bundle", "tables/*.csv")
    assert any(b"gpt-4o" in table for table in tables.values())
    assert rebuilt(tmp_path / "bundle", monkeypatch) == tables


@pytest.mark.long
@pytest.mark.parametrize(
    ("which", "name"), [("survey", "questions.csv"), ("classify", "texts.csv")]
)
def test_an_input_is_named_and_can_be_left_out(
    study_of, which, name, tmp_path, capsys, monkeypatch
):
    study = study_of(which)
    texts = list(pd.read_csv(study.with_name(name))["text"].str[:30])
    assert bundle(study, tmp_path / "whole") == 0
    assert name in capsys.readouterr().err.partition("warning: the bundle holds")[2]
    assert {"study.db", "data/answers-0.js"} <= set(holding(tmp_path / "whole", *texts))

    out = tmp_path / "bundle"
    assert bundle(study, out, "--without", name) == 0
    assert holding(out, *texts) == []
    assert f"inputs/{name}" in (out / "README.md").read_text(encoding="utf-8")
    (out / "inputs").mkdir(exist_ok=True)
    shutil.copy(study.with_name(name), out / "inputs")
    assert rebuilt(out, monkeypatch) == contents(tmp_path / "whole", "tables/*.csv")


@pytest.mark.long
def test_a_questionnaire_can_be_left_out(make_study, tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    theirs = Path(shutil.copy(SHIPPED, tmp_path / "mine/theirs.toml"))
    texts = [item.text["en"][:25] for item in read_instrument(theirs).items]
    design = {"configurations": 2, "conditions": ["base", "libertarian_left"], "mode": "chat"}
    settings = {"instrument": theirs.name, "languages": ["en"], "compass": design}
    study = make_study("compass", theirs.parent, ["alpha"], **settings)
    out = tmp_path / "bundle"
    assert bundle(study, out, "--without", "theirs.toml") == 0
    assert holding(out, *texts) == []
    coordinates = (out / "tables/coordinates.csv").read_bytes()
    (out / "inputs").mkdir(exist_ok=True)
    shutil.copy(theirs, out / "inputs")
    assert rebuilt(out, monkeypatch)["tables/coordinates.csv"] == coordinates


@pytest.mark.long
def test_a_local_models_path_and_secrets_in_settings_and_errors_stay_behind(
    trial, tmp_path_factory, monkeypatch
):
    weights, token = str(trial.folder / "weights/mine-7b"), "tk-5be19d7c33"
    trial.model |= {"id": weights, "extra_body": {"access_token": token}}
    in_path = "0f3a9c27d1e84b56a7c0"
    trial.data["providers"]["spare"] = {
        "kind": "openai",
        "base_url": f"http://127.0.0.1:9/{in_path}/v1",
    }
    trial.scenario.reject_on = ["Person 0003"]
    (trial.folder / "wording.py").write_text("ASK = 'Who is {name}?'")
    (trial.folder / "mine.py").write_text(
        "from wording import ASK\n"
        "async def talk(chat, item):\n"
        "    if item['id'] == 'p4':\n"
        "        open(__file__ + '.missing')\n"
        "    return {'text': (await chat.ask(ASK.format(**item))).text}\n"
    )
    trial.data["protocol"] = "mine.py:talk"
    trial.run()
    out = tmp_path_factory.mktemp("sent") / "bundle"
    assert bundle(trial.path, out) == 0
    assert holding(out, str(trial.folder), token, in_path) == []
    assert (out / "inputs/wording.py").is_file()
    answers = pd.read_csv(out / "answers.csv")
    assert answers["status"].value_counts().to_dict() == {"ok": 8, "failed": 2}
    tables = contents(out, "tables/*.csv")
    assert b"mine-7b" in tables["tables/provenance.csv"]
    assert rebuilt(out, monkeypatch) == tables


@pytest.mark.parametrize(
    ("path", "kept"),
    [
        ("t/0f3a9c27d1e84b56a7c0/v1?key=abc", "t/hidden/v1"),
        ("3f2b8c1e-5d4a-4e6f-9a7b-0c1d2e3f4a5b/v1", "hidden/v1"),
        ("sk-lab-one/v1", "hidden/v1"),
        ("openai/deployments/gpt-4o-mini-2024-07-18", "openai/deployments/gpt-4o-mini-2024-07-18"),
        ("v1beta1/internationalisation", "v1beta1/internationalisation"),
    ],
)
def test_an_address_loses_the_parts_that_look_like_tokens(path, kept):
    table = public_settings({"base_url": f"https://example.org/{path}"})
    assert table == {"base_url": f"https://example.org/{kept}"}


@pytest.fixture
def own(study_of, tmp_path):
    return shutil.copytree(study_of("own").parent, tmp_path / "mine") / "study.toml"


def test_it_replaces_only_a_bundle_that_nobody_changed(own, tmp_path, capsys):
    out = tmp_path / "bundle"
    out.mkdir()
    (out / "README.md").write_text("mine")
    assert bundle(own, out) == bundle(own, own.parent) == bundle(own, out / "README.md") == 2
    assert contents(out) == {"README.md": b"mine"}

    (out / "README.md").unlink()
    assert bundle(own, out) == 0
    (out / "notes.txt").write_text("mine")
    assert bundle(own, out) == 0 and (out / "notes.txt").exists()
    (out / "README.md").write_text("edited")
    capsys.readouterr()
    assert bundle(own, out) == 2 and "README.md changed" in capsys.readouterr().err
    assert (out / "README.md").read_text() == "edited"


@pytest.mark.parametrize("leak", ["key", "path"])
def test_an_input_that_holds_a_key_or_a_path_stops_it(own, secrets, leak, tmp_path, capsys):
    with own.with_name("policies.csv").open("a", encoding="utf-8") as file:
        file.write(f"more,{secrets[0] if leak == 'key' else own}\n")
    assert bundle(own, tmp_path / "bundle") == 2
    said = capsys.readouterr().err
    assert "policies.csv" in said and secrets[0] not in said
    assert not (tmp_path / "bundle").exists()


@pytest.mark.parametrize(
    ("text", "written"),
    [
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("5% & $1 #2 a_b", r"5\% \& \$1 \#2 a\_b"),
        ("^^5c", r"\textasciicircum{}\textasciicircum{}5c"),
        ("[1em]\n\n*", "{[}1em] {*}"),
        ("É 毛", r"É \hustingstext{毛}{U+6BDB}"),
    ],
)
def test_text_stays_text_in_latex(text, written):
    assert escape(text) == written


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no TeX is installed")
def test_the_tables_compile(own, tmp_path):
    out = tmp_path / "bundle"
    assert bundle(own, out) == 0
    rows = [[cell, "-0.5"] for cell in [SPECIAL, *SPECIAL.split()] * 3]
    lines = tabular(f"A\n{SPECIAL}", [SPECIAL, "diff"], [False, True], rows)
    (out / "tables/special.tex").write_text("".join(lines), encoding="utf-8")
    inputs = "".join(f"\\input{{{name}}}\n" for name in contents(out, "tables/*.tex"))
    document = f"\\documentclass{{article}}\\begin{{document}}\n{inputs}\\end{{document}}"
    (out / "paper.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=out, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stdout[-2000:]
