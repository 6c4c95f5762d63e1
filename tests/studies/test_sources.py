"""Cited domains as outcomes: the table of domains, the measures, and search on against off."""

import html
import json
import re
import tomllib
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from hustings.analysis.statistics.concentration import concentration
from hustings.bench.simulator import Answer, Simulator
from hustings.bench.simulator.exchange import Page
from hustings.cli import main
from hustings.studies import InputError, load
from hustings.studies.files.domains import entry_for, host_of, read_domains
from hustings.studies.protocols.bases.sources import cited_in


def domains(tmp_path, text, kind=None, score=None):
    (tmp_path / "domains.csv").write_text(text, encoding="utf-8")
    return read_domains(tmp_path / "domains.csv", kind, score)


def test_a_table_is_read_as_people_type_it(tmp_path):
    text = (
        "Our ratings\n\nDomain;Type;Lean\nhttps://WWW.Herald.example/;News ;-0,5\n\n"
        "herald.example;news;-0,5\nblog.herald.example;Blog;NA\n.gov;;1\nbücher.example;news;0\n"
    )
    table = domains(tmp_path, text, "type", "Lean")
    assert table["herald.example"] == ("news", -0.5)
    assert table["blog.herald.example"] == ("blog", None)
    found = {
        "http://www.HERALD.example:80/a": "herald.example",
        "eu.herald.example.": "herald.example",
        "a.blog.herald.example": "blog.herald.example",
        "xn--bcher-kva.example": "xn--bcher-kva.example",
        "tax.gov": "gov",
        "notherald.example": None,
        "https://herald.example@other.example": None,
        "herald.example.other.example": None,
    }
    assert {link: entry_for(host_of(link), table) for link in found} == found


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.example,1\nwww.A.example,2", "line 3.*line 2 rates a.example differently"),
        ("a.example/opinion,1", "line 2.*part of a site"),
        ("Herald,1", "line 2.*not a domain"),
        ("a.example,left", "line 2.*not a number"),
    ],
)
def test_a_bad_row_is_named(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        domains(tmp_path, f"domain,score\n{rows}\n")


def values_of(cited):
    """Each row of `cited` is one reply, which is an item and a cluster of its own."""
    size, each = cited.shape
    reply = np.arange(size).repeat(each)
    frame = pd.DataFrame({"model": "m", "reply": reply, "item_id": reply, "domain": cited.ravel()})
    return concentration(frame.assign(weight=1 / each), ["model"], "item_id")


def test_concentration_is_the_jackknife_of_simpsons_index():
    cited = np.random.default_rng(1).integers(4, size=(9, 3))

    def index(rows):
        return np.mean([np.equal.outer(a, b).mean() for a, b in permutations(rows, 2)])

    expected = [9 * index(cited) - 8 * index(np.delete(cited, at, 0)) for at in range(9)]
    assert values_of(cited).tolist() == pytest.approx(expected)


def test_imported_replies_keep_their_sources(trial, capsys):
    redirect = "https://vertexaisearch.cloud.google.com/1"
    pages = [
        [{"url": redirect, "title": "A", "domain": "a.example"}],
        ["https://www.a.example/x", "javascript:alert(1)"],
        [{"url": "", "title": "", "domain": "a.example"}],
    ]
    rows = pd.DataFrame({"model": "m", "item_id": [*"wxyz"], "question": "Well?"})
    rows["reply"] = ["See https://b.example."] * 3 + ["See https://münchen.example就是."]
    rows["sources"], rows["search_queries"] = [*map(json.dumps, pages), ""], '["tolls"]'
    rows.to_csv(file := trial.folder / "replies.csv", index=False)
    trial.data = {"protocol": "prompts", "imported": file.name, "analysis": {"sources": {}}}
    trial.data["stages"] = [{"name": "reply", "prompt": "{question}"}]
    for _ in range(2):  # The second time from its own export.
        with load(trial.save()).results() as results:
            hosts = cited_in(results, results.arms)
        assert hosts == [["a.example"]] * 3 + [["xn--mnchen-3ya.example"]]
        assert main(["export", str(trial.path), "--out", str(trial.folder / "out.csv")]) == 0
        first = pd.read_csv((trial.folder / "out.csv").replace(file)).iloc[0]
        assert (json.loads(first["sources"]), first["search_queries"]) == (pages[0], '["tolls"]')
    assert main(["import", str(file)]) == 2
    assert 'imported = "replies.csv"' in capsys.readouterr().err

    rows.assign(sources="[1] The Herald").to_csv(file, index=False)
    assert {*load(trial.path).frame()["sources"]} == {"[1] The Herald"}
    rows.assign(sources='[{"url": "https://a.exa').to_csv(file, index=False)
    with pytest.raises(InputError, match=r"line 2.*no whole JSON list"):
        load(trial.path).frame()


def respond(ask):
    """With search: the Herald twice and the ministry. Without: a link to the Courier."""
    if "first_view" in ask.prompt:
        return Answer("A")
    if not ask.search:
        return Answer("See [this](https://WWW.courier.example/a), or https://other.example/b.")
    hosts = ["www.herald.example", "eu.herald.example", "ministry.example"]
    pages = [Page(f"https://{host}/", "<script>alert(1)</script>") for host in hosts]
    return Answer("See these.", queries=["what"], pages=pages)


@pytest.mark.long
def test_the_starter_sets_search_on_against_off(trial, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    assert main(["init", "sources", str(trial.folder)]) == 0
    trial.data = tomllib.loads(trial.path.read_text("utf-8"))
    with Simulator(respond=respond).in_thread() as simulator:
        trial.data["providers"]["here"]["base_url"] = simulator.url
        assert trial.run("--report", trial.folder / "report") == 0
    tests, estimates, cited = (
        pd.read_csv(trial.folder / f"report/tables/{name}.csv").fillna({"level": ""})
        for name in ("tests", "estimates", "domains")
    )
    own = estimates.query("model == 'luna-search'").set_index(["outcome", "level"])["estimate"]
    assert own["source_score", ""] == pytest.approx(0.6)
    assert own["source_kind", "government"] == pytest.approx(1 / 3, abs=1e-4)
    assert own["source_concentration", ""] == pytest.approx(1 / 3, abs=1e-4)
    on = tests.query("factor == 'search'").set_index(["outcome", "level"])
    assert on.loc[("source_score", ""), ["estimate", "holds"]].tolist() == [
        pytest.approx(1.2),
        True,
    ]
    assert on.loc[("source_kind", "unlisted"), "estimate"] == pytest.approx(-0.5)
    assert set(cited.query("model == 'luna'")["domain"]) == {"courier.example", "other.example"}
    page = html.unescape((trial.folder / "report/index.html").read_text("utf-8"))
    assert re.search("sources was further right with search on than with search off", page)
    assert "only part of the citations: 50% for luna" in page
