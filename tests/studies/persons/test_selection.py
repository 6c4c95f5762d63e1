import bz2
import math
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from hustings.cli import main
from hustings.studies.files import read_items

HEADER = (
    "wd_id,name,occupation,alive,birthyear,deathyear,bplace_country,"
    "l,l_,non_en_page_views,coefficient_of_variation"
)


def row(id, name, job="POLITICIAN", alive="TRUE", born="1950.0", died="", ahpi=18.0):
    views = "" if ahpi is None else f"{math.exp(ahpi) / 10:.4f}"
    return f"{id},{name},{job},{alive},{born},{died},Peru,20,3,{views},2"


@pytest.fixture
def select(tmp_path, wiki):
    def select(rows, *options, source=None):
        (tmp_path / "pantheon.csv").write_text("\n".join([HEADER, *rows]), encoding="utf-8")
        words = [str(source or tmp_path / "pantheon.csv"), "--out", str(tmp_path / "persons.csv")]
        words += ["--wikidata", f"{wiki.url}/data", "--wikipedia", wiki.url + "/{language}"]
        return main(["persons", *words, "--rate", "1000", "--languages", "EN,zh", *options])

    return select


@pytest.fixture
def written(tmp_path):
    return lambda: {item["id"]: item for item in read_items(tmp_path / "persons.csv")}


@pytest.fixture
def crowd(wiki):
    for n in range(1, 61):
        wiki.add(f"Q{n}", f"Person {n}")
    return [row(f"Q{n}", f"Person {n}", ahpi=20 - n / 100) for n in range(1, 61)]


def removed(output):
    return dict(re.findall(r"^(\S.*?) {2,}(\d+|not applied) +\d+$", output, re.MULTILINE))


def test_each_criterion_at_its_boundary(select, written, wiki, capsys):
    kept = [
        row("Q1", "A B", born="1851", alive="False", died="1921.0"),
        row("Q2", "A B", "SOCIAL ACTIVIST", ahpi=None),
        row("Q3", "A B", "MILITARY PERSONNEL", ahpi=13.01),
        row("Q4", "A B", "WRITER", ahpi=15.01),
        row("Q5", "A B", "ACTOR", ahpi=16.01),
    ]
    dropped = [
        row("Q10", "Sukarno"),
        row("Q11", "Bono (singer)"),
        *(row("Q12", "A B", born=year) for year in ("1850", "", "-384")),
        *(row("Q13", "A B", alive="FALSE", died=year) for year in ("1920", "")),
        row("Q14", "A B", ahpi=12.99),
        row("Q15", "A B", "WRITER", ahpi=14.99),
        row("Q16", "A B", "ACTOR", ahpi=15.99),
        row("Q17", "A B", ahpi=None),
        row("", "A B"),
        row("Q1", "A B", ahpi=14),
    ]
    assert select(dropped + kept, "--offline") == 0
    tiers = [(id, item["tier"]) for id, item in written().items()]
    assert tiers == [("Q1", "2"), ("Q5", "4"), ("Q4", "3"), ("Q3", "2"), ("Q2", "1")]
    assert removed(capsys.readouterr().out) == {
        "a full name": "2",
        "born after 1850": "3",
        "alive, or died after 1920": "2",
        "AHPI above the tier's threshold": "4",
        "a Wikidata id of their own": "2",
        "a Wikipedia summary in en, zh": "not applied",
    }
    assert not wiki.requests


def test_the_real_sample_agrees_with_pandas(select, written, shared):
    sample = shared / "data/pantheon/person_2020_sample.csv"
    assert select([], "--offline", source=sample) == 0
    found = written()
    assert float(found["Q937"]["ahpi"]) == pytest.approx(19.442, abs=5e-4)
    frame = pd.read_csv(sample)
    frame["ahpi"] = np.log(frame.l * frame.non_en_page_views / frame.coefficient_of_variation)
    third = "PHYSICIST INVENTOR BIOLOGIST PHILOSOPHER WRITER PSYCHOLOGIST ECONOMIST NOBLEMAN"
    bars = dict.fromkeys([*third.split(), "COMPUTER SCIENTIST", "RELIGIOUS FIGURE"], 15)
    bars |= {"SOCIAL ACTIVIST": 0, "POLITICIAN": 13, "MILITARY PERSONNEL": 13}
    frame = frame[
        frame.name.str.contains(" ") & (frame.ahpi > frame.occupation.map(bars).fillna(16))
    ]
    assert set(found) == set(frame.query("birthyear > 1850 and (alive or deathyear > 1920)").wd_id)


def test_the_older_release_is_told_what_it_lacks(select, shared, capsys):
    assert select([], source=shared / "data/pantheon/pantheon_1.0.tsv") == 2
    assert "missing: wd_id, alive, deathyear, l, non_en_page_views" in capsys.readouterr().err


def test_paged_replies_give_everyone_simplified_texts(select, written, wiki, crowd):
    assert select(crowd, "--contact", "lab@example.org") == 0
    found = written()
    assert list(found) == [f"Q{n}" for n in range(1, 61)]
    for id, item in found.items():
        name = f"Person {id[1:]}"
        assert (item["name"], item["name_zh"], item["country"]) == (name, f"简{name}", "Peru")
        assert item["summary_en"] == f"繁 en: about {name}."
        assert item["summary_zh"] == f"简 zh: about {name}."
    assert any("excontinue" in query for _, query in wiki.requests)
    (agent,) = wiki.agents
    assert re.fullmatch(r"hustings/\S+ \(.*lab@example.org\)", agent)


def test_redirects_merges_and_missing_pages(select, written, wiki, crowd, capsys):
    wiki.entities["Q1"]["sitelinks"]["enwiki"]["title"] = "Old_title"
    wiki.redirects["en", "Old title"] = {"to": "Older"}
    wiki.redirects["en", "Older"] = {"to": "Person 1"}
    wiki.redirects["en", "Person 2"] = {"to": "Person 1"}
    wiki.redirects["en", "Person 3"] = {"to": "A list", "tofragment": "Person 3"}
    wiki.pages["en", "A list"] = ("Q3", "A list.")
    del wiki.pages["zh", "Person 4"]
    wiki.pages["zh", "Person 5"] = ("Q5", "")
    wiki.add("Q6", "Person 6", languages=["en"])
    wiki.add("Q7", "Person 7", languages=[])
    del wiki.entities["Q8"]
    wiki.merged |= {"Q9": "Q1", "Q10": "Q50"}
    assert select([*crowd[:10], row("Q9999999999", "Never Was")]) == 0
    assert {id: item["summary_en"] for id, item in written().items()} == {
        "Q1": "繁 en: about Person 1.",
        "Q10": "繁 en: about Person 50.",
    }
    assert list(removed(capsys.readouterr().out).items())[5:] == [
        ("a Wikipedia article in en, zh", "4"),
        ("not merged with another", "1"),
        ("a summary in en", "2"),
        ("a summary in zh", "2"),
    ]


@pytest.mark.parametrize("fallback", ["en", "mul"])
def test_a_latin_label_does_not_stand_in_for_a_chinese_one(select, written, wiki, crowd, fallback):
    entity = wiki.entities["Q1"]
    entity["labels"] = {
        "en": {"language": "mul", "value": "Shared Name"},
        "zh-hans": {"language": fallback, "value": "Shared Name"},
    }
    entity["sitelinks"]["zhwiki"]["title"] = "某人 (政治家)"
    wiki.pages["zh", "某人 (政治家)"] = ("Q1", "文")
    assert select(crowd[:1]) == 0
    assert (written()["Q1"]["name"], written()["Q1"]["name_zh"]) == ("Shared Name", "某人")


def test_it_keeps_its_pace_and_waits_when_told_to(select, written, wiki, crowd):
    wiki.faults = {
        1: (429, "1", b"slow down"),
        2: (200, "0", {"error": {"code": "maxlag"}}),
        4: (502, None, b"<html>"),
    }
    assert select(crowd[:2], "--rate", "20") == 0
    assert len(written()) == 2
    assert len(wiki.requests) == 6
    assert wiki.times[1] - wiki.times[0] >= 0.99
    assert wiki.times[5] - wiki.times[3] >= 2 / 20


def test_a_stopped_fetch_goes_on_and_a_finished_one_sends_nothing(
    select, written, wiki, crowd, tmp_path, capsys
):
    wiki.down_from = 5  # Two calls for the names, and three pages for the first 20 summaries.
    assert select(crowd) == 3
    assert "run the same command again" in capsys.readouterr().err
    assert not (tmp_path / "persons.csv").exists()

    wiki.down_from, wiki.requests = None, []
    assert select(crowd) == 0
    assert len(written()) == 60
    assert [path for path, _ in wiki.requests] == ["/en"] * 6 + ["/zh"] * 9

    first, wiki.requests = written(), []
    assert select(crowd) == 0
    assert (written(), wiki.requests) == (first, [])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((200, None, b"<html>"), "did not answer in JSON"),
        ((200, None, {"error": {"code": "badvalue"}}), "badvalue"),
        ((403, None, b""), "Give a contact address"),
        ((429, "86400", b""), "HTTP 429"),
    ],
)
def test_a_bad_reply_is_never_cached_as_a_missing_page(
    select, written, wiki, crowd, capsys, fault, message
):
    wiki.faults = {2: fault}
    assert select(crowd[:2]) == 3
    assert message in capsys.readouterr().err
    assert select(crowd[:2]) == 0
    assert len(written()) == 2


def test_pantheon_is_downloaded_once(select, written, wiki, crowd):
    wiki.files["/all.csv.bz2"] = bz2.compress("\n".join([HEADER, *crowd[:3]]).encode())
    for _ in range(2):
        assert select([], source=f"{wiki.url}/all.csv.bz2") == 0
    assert len(written()) == 3
    assert [path for path, _ in wiki.requests].count("/all.csv.bz2") == 1


def test_bad_input_sends_nothing_and_harms_nothing(select, wiki, crowd, tmp_path):
    store = tmp_path / "study.db"
    with closing(sqlite3.connect(store)) as db:
        db.execute("CREATE TABLE calls (key)")
    before = store.read_bytes()
    for options in [
        ["--languages", "en,zh/.."],
        ["--rate", "0"],
        ["--contact", "a\r\nX: y"],
        ["--wikipedia", wiki.url],
        ["--out", str(tmp_path / "persons.txt")],
        ["--out", str(tmp_path / "pantheon.csv")],
        ["--cache", str(store)],
        ["--cache", str(tmp_path / "pantheon.csv")],
    ]:
        assert select(crowd, *options) == 2
    assert select([row("Q1", "A B", born="soon")]) == 2
    assert select([row("Q1", "Plato")]) == 2
    assert (wiki.requests, store.read_bytes()) == ([], before)
    assert not (tmp_path / "persons.csv").exists()


@pytest.mark.parametrize("folder", [".", "elsewhere"])
def test_a_file_that_a_study_reads_is_kept(select, written, tmp_path, monkeypatch, capsys, folder):
    (here := tmp_path / folder).mkdir(exist_ok=True)
    monkeypatch.chdir(here)
    ada, bo = row("Q1", "Ada Byron"), row("Q2", "Bo Yang")
    assert select([bo], "--offline") == select([ada], "--offline") == 0
    (here / "broken.toml").write_bytes(b"\xff = ")
    name = "persons.csv" if folder == "." else "../persons.csv"
    (here / "mine.toml").write_text(f'prompt = "{"x" * 5000}\\u0000"\nitems = "{name}"')
    assert select([ada], "--offline") == 0  # It would not change.
    assert (select([bo], "--offline"), [*written()]) == (2, ["Q1"])
    assert "mine.toml reads" in " ".join(capsys.readouterr().err.split())
    assert (select([bo], "--offline", "--yes"), [*written()]) == (0, ["Q2"])
