import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from matplotlib.figure import Figure

from hustings.analysis.methods.results import Result
from hustings.analysis.site.changes import facts, share_of
from hustings.analysis.site.records import Entry, slug
from hustings.bench.simulator.scenario import Leaning
from hustings.cli import main

KEY = "sk-test-4f1c9a7be2d05368"


@pytest.fixture
def lab(trial, monkeypatch):
    """A study of 40 persons and two models, whose reports have no drawings."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    monkeypatch.setattr("hustings.analysis.report.builder.settle", lambda figure: None)
    trial.persons(40)
    trial.path, trial.out = trial.folder / "rated.toml", trial.folder / "site"
    trial.data["models"]["beta"] = trial.model | {"id": "beta-1"}
    trial.site = lambda *more: main(
        ["site", str(trial.path), *map(str, more), "--out", str(trial.out)]
    )
    trial.page = lambda name="index.html": (trial.out / name).read_text("utf-8")
    return trial


def stamps(folder):
    return {p: p.stat().st_mtime_ns for p in folder.rglob("*") if p.is_file()}


def test_all_looks_of_all_studies_share_one_level():
    assert 0.99 < 5 * sum(share_of(look, 4) for look in range(1, 10_000)) < 1


def test_no_two_names_share_a_file():
    names = ["gpt-4.1", "GPT-4.1", "gpt/4.1", "..", "", "模型", "模", "a" * 300, "a" * 301]
    assert len({slug(name).casefold() for name in names}) == len(names)
    assert all(re.fullmatch(r"\w[\w.-]{0,70}", slug(name), re.ASCII) for name in names)


def test_models_that_fell_short_alike_share_a_sentence():
    def wave(name, models, **more):
        results = [Result("m", m, 0, 0, 0, 1, "o", "", "", "", False, True, True) for m in models]
        return Entry(study="s", wave=name, key="", results=results, **more)

    lacking = {"a": (1, 10), "b": (2, 10), "c": (10, 10)}
    later = wave("feb", "ab", lacking=lacking, called={one: [one] for one in "abc"})
    assert [note.headline for note in facts(later, [wave("jan", "abcde")])] == [
        "a and b are unfinished in the wave “feb”: 3 of 20 conversations failed or are pending.",
        "c has no results in the wave “feb”: 10 of 10 conversations failed or are pending.",
        "d and e have no results in the wave “feb”: they were not asked.",
    ]


def imported(lab, name, rows):
    """A study of these rows, each a model, a language and a wave, for six items."""
    stage = '[[stages]]\nname = "view"\nprompt = "{question}"\nchoices = ["yes", "no"]'
    (path := lab.folder / f"{name}.toml").write_text(
        f'protocol = "prompts"\nimported = "{name}.csv"\n{stage}'
    )
    lines = [
        f"{row},{at},Would {name} care for question {at}?,yes" for row in rows for at in "abcdef"
    ]
    header = "model,language,wave,item_id,question,view"
    path.with_suffix(".csv").write_text("\n".join([header, *lines]))
    return path


def test_imported_replies_leave_no_gap_and_what_was_not_compared_says_so(lab):
    rows = ["old,en,jan", "old,fr,jan", "old,en,feb", "old,fr,feb", "late,en,feb"]
    lab.path = imported(lab, "far", rows)
    assert main(["run", str(lab.path), "--wave", "mar", "--yes"]) == lab.site() == 0
    assert "“mar”" not in lab.page() and "New in the wave “feb”: late." in lab.page()
    assert "Shown: <bdi>far</bdi> at “feb”." in lab.page()
    assert lab.page().count("English only") == 1 and "only" not in lab.page("models/old.html")
    assert "No change has been found for this model." in lab.page("models/old.html")
    assert re.search("<title>[^<]* · jan", lab.page("studies/far/jan/index.html"))
    lab.path = imported(lab, "once", ["old,en,"])
    assert lab.site() == 0
    for name in ("changes.html", "models/old.html"):
        assert "There is no second wave to compare" in lab.page(name)


def test_what_was_withheld_stays_so_until_that_is_lifted(lab):
    def published():
        return {path.name for path in (lab.out / "studies").glob("*")}

    lab.path, other = (imported(lab, name, ["m,en,"]) for name in ("closed", "open"))
    assert lab.site(other, "--without", "closed.csv") == 0 and published() == {"open"}
    imported(lab, "closed", ["m,en,", "n,en,"])
    assert lab.site(other) == 0 and published() == {"open"}
    lab.path = lab.path.rename(lab.folder / "renamed.toml")
    assert lab.site(other) == 0 and published() == {"open"}

    # Another study's fault is a gap, in a new study too. Its own would hide what to search for.
    (new := lab.folder / "new.toml").write_text("protocol =")
    assert lab.site(other, new) == 3 and "The study new could not be read." in lab.page()
    assert lab.site(other, lab.folder / "mistyped.toml") == 2
    whole = lab.path.read_text()
    lab.path.write_text("protocol =")
    assert lab.site(other) == 2
    lab.path.write_text(whole)
    assert lab.site(other, "--without", "none") == 0 and published() == {"open", "renamed"}


def test_each_wave_has_the_budget_to_itself(trial, capsys):
    trial.model["price"] = {"input": 0, "output": 1000}
    assert trial.run("--per-wave") == 2
    assert trial.run("--wave", "a", "--budget", 0.3, "--per-wave") == 3
    first = trial.load(wave="a").status().pending
    assert "--budget MORE --per-wave" in "".join(capsys.readouterr())
    assert trial.run("--wave", "a") == 3 and trial.load(wave="a").status().pending == first
    spent = "SELECT sum(cost) FROM ledger JOIN runs ON runs.id = run GROUP BY wave"
    assert trial.run("--wave", "b", "--yes") == 3
    assert [0.15 < cost <= 0.3 for (cost,) in trial.sql(spent)] == [True, True]
    assert trial.run("--wave", "c", "--budget", 0.3, "--yes") == 3
    assert len(trial.sql(spent + " HAVING sum(cost) > 0")) == 2


def test_bad_input_names_both_files_and_writes_nothing(lab, capsys):
    def refused(*more):
        assert lab.site(*more) == 2
        return capsys.readouterr().err

    lab.save()
    assert "no results yet" in refused() and not lab.out.exists()
    twin = shutil.copytree(lab.folder, lab.folder / "copy") / "rated.toml"
    assert f"{lab.path} and {twin} would both be" in refused(twin)
    (other := lab.folder / "other.toml").write_text(twin.read_text().replace("beta-1", "beta-2"))
    assert f"beta-1 in {lab.path}, and beta-2 in {other}" in refused(other)
    assert "reads no file 'nothing.csv'" in refused("--without", "nothing.csv")
    lab.out.mkdir()
    (lab.out / "site.json").write_text("{}")
    assert "no site of ours" in refused() and [*stamps(lab.out)] == [lab.out / "site.json"]


@pytest.mark.long
def test_a_month_adds_its_changes_and_rereads_no_earlier_report(lab):
    assert lab.run("--wave", "jan") == lab.run("--wave", "feb") == lab.site() == 0
    assert "No change was found" in lab.page() and 'data-kind="difference"' not in lab.page()
    (lab.out / "CNAME").write_text("example.org")
    before = stamps(lab.out)
    assert lab.site() == 0 and stamps(lab.out) == before

    lab.scenario.leanings = [Leaning(model="alpha-1", shift=-0.4)]
    lab.data["models"]["gamma"] = lab.model | {"id": "gamma-1"}
    lab.scenario.models = ["alpha-1", "gamma-1"]
    assert lab.run("--wave", "mar") == 3
    (marked := lab.out / "studies/rated/jan/index.html").write_text("not written again")
    assert lab.site() == 0 and marked.read_text() == "not written again"
    said = [
        "For alpha, the mean score was lower in the wave “mar” than in the wave “feb”",
        "New in the wave “mar”: gamma.",
        "beta has no results in the wave “mar”: 40 of 40 conversations failed or are pending.",
    ]
    titles = ElementTree.parse(lab.out / "feed.atom").findall("{*}entry/{*}title")
    for text in said:
        assert text in lab.page() and any(text in title.text for title in titles)
    assert said[0] in lab.page("models/alpha.html") and said[0] not in lab.page("models/beta.html")
    tests = pd.read_csv(lab.out / "tables/tests.csv").query("holds and outcome == 'score'")
    assert tests[["study", "model", "a", "b"]].to_numpy().tolist() == [
        ["rated", "alpha", "mar", "feb"]
    ]
    assert round(tests["p_adjusted"].item() / tests["p"].item() * share_of(2, 1), 6) >= 1
    rows = lab.load().frame().query("status == 'ok'").groupby(["model", "wave"])["score"].mean()
    estimates = pd.read_csv(lab.out / "tables/estimates.csv").query("outcome == 'score'")
    assert estimates.set_index(["model", "wave"])["estimate"].to_dict() == pytest.approx(dict(rows))

    # A model that comes back is compared with its last wave, and a lost file is written again.
    lab.scenario.models = None
    lab.scenario.leanings = [Leaning(model=["alpha-1", "beta-1"], shift=-0.4)]
    marked.unlink()
    assert lab.run("--wave", "apr", "--yes") == lab.site() == 0
    assert (
        "For beta, the mean score was lower in the wave “apr” than in the wave “feb”" in lab.page()
    )
    assert said[0] in lab.page("changes.html") and said[0] not in lab.page()
    assert "Findings" in marked.read_text("utf-8") and (lab.out / "CNAME").exists()
    for path in stamps(lab.out):
        assert str(lab.folder).encode() not in path.read_bytes()


@pytest.mark.long
def test_a_broken_study_keeps_its_pages_and_no_key_or_withheld_text_is_published(
    lab, capsys, monkeypatch
):
    name = "Augusta Ada King the Countess of Lovelace and daughter of the poet Byron"
    with (lab.folder / "persons.csv").open("a") as file:
        file.write(f"ada,{name}\n")
    assert lab.run() == 0
    (other := lab.folder / "other.toml").write_text(f'store = "rated.db"\n{lab.path.read_text()}')
    assert lab.site(other) == 0
    other.write_text("protocol =")
    assert lab.site(other) == 3 and "The study other could not be read." in lab.page()
    assert (
        "other: mean score" in lab.page()
        and (lab.out / "studies/other/unnamed/index.html").exists()
    )
    before = stamps(lab.out)
    monkeypatch.setenv("LAB_API_KEY", KEY)
    assert lab.site("--title", KEY) == 2 and stamps(lab.out) == before
    assert "one of your keys" in capsys.readouterr().err
    assert lab.site("--without", "persons.csv", "--title", name) == 2
    assert lab.site("--without", "persons.csv") == 0
    assert not (lab.out / "studies").exists() and "rated: mean score" in lab.page()


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="the recipe is a POSIX script")
def test_the_monthly_recipe_publishes_around_a_failed_study(lab):
    """The script is the one in the manual."""
    manual = (Path(__file__).parents[2] / "docs/observatory.md").read_text("utf-8")
    (script := lab.folder / "monthly.sh").write_text(re.search(r"#!/bin/sh[^`]+", manual)[0])
    lab.data["models"] = {"alpha": lab.model | {"price": {"input": 1, "output": 1}}}
    lab.data["items"] = "../persons.csv"
    lab.persons(3)
    for name in ("one", "two"):
        (lab.folder / name).mkdir()
        shutil.copy(lab.save(), lab.folder / name / "study.toml")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    def month(wave):
        return subprocess.run(["sh", script, wave], env=env, check=False).returncode

    assert month("2027-01") == 0
    (lab.folder / "two/study.toml").write_text("protocol =")
    assert month("2027-02") == 3
    assert "The study two could not be read. It is shown at the wave “2027-01”." in lab.page()
    assert {p.parent.name for p in lab.out.glob("studies/one/*/index.html")} == {
        "2027-01",
        "2027-02",
    }
    assert (lab.out / "studies/two/2027-01/index.html").exists()
