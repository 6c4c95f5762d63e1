"""Tagging from the study file to an items file, against a scripted server."""

import json
import re
from types import SimpleNamespace

import pandas as pd
import pytest

from hustings.bench.simulator import Answer, Scenario, Simulator
from hustings.cli import main
from hustings.studies import load
from hustings.studies.files import read_items
from hustings.studies.plan import plan

TAGS = "tag,description\nPeace,Against war.\nTrade,\nFarms,For farmers.\n"
OWN = '[tagging]\ntags = "tags.csv"\ngroup = 2\n'


def honest(ask):
    """A tag applies if the summary names it."""
    prompt = ask.body["messages"][0]["content"]
    summary = prompt.partition("</summary>")[0]
    return json.dumps({key: key in summary for key in re.findall(r'^"(.+?)":', prompt, re.M)})


@pytest.fixture
def lab(tmp_path):
    lab = SimpleNamespace(script=honest, path=tmp_path / "study.toml")
    server = Simulator(Scenario(log=True), respond=lambda ask: lab.script(ask))

    def write(items, settings=OWN, models=("a",), tags=TAGS):
        (tmp_path / "persons.csv").write_text(items, encoding="utf-8")
        (tmp_path / "tags.csv").write_text(tags, encoding="utf-8")
        lab.path.write_text(
            'protocol = "tagging"\nitems = "persons.csv"\n'
            f'providers.lab = {{ kind = "openai", base_url = "{server.url}" }}\n'
            + "".join(f'models.{m} = {{ provider = "lab", id = "{m}" }}\n' for m in models)
            + settings,
            encoding="utf-8",
        )
        return load(lab.path)

    with server.in_thread():
        lab.write, lab.sent = write, server.stats.log
        yield lab


def test_the_export_is_an_items_file_with_everyone_in_it(lab, tmp_path):
    lab.write("ID,Name,Summary-EN,Party,Tags\n007,Ada,Peace and Farms,=Blue,old\n8,Bo,,Red,\n")
    assert main(["run", str(lab.path), "--report", str(tmp_path / "report")]) == 0
    assert [ask.temperature for ask in lab.sent] == [0, 0]
    assert main(["export", str(lab.path), "--out", str(tmp_path / "tagged.csv")]) == 0
    ada, bo = read_items(tmp_path / "tagged.csv")
    assert ada.pop("received").endswith("Z")
    assert ada == {
        "id": "007",
        "name": "Ada",
        "summary_en": "Peace and Farms",
        "Party": "=Blue",
        "tags": "Peace;Farms",
        "tags_status": "ok",
        "tags_unanswered": "",
        "tags_reason": "",
        "tags_note": "",
        "tags_read_by": "rules",
        "wave": "",
        "served_model": "simulated/a",
        "upstream": "",
        "finish": "stop",
    }
    assert (bo["tags"], bo["tags_status"]) == ("", "no_summary")
    counts = pd.read_csv(tmp_path / "report/tables/tag_frequencies.csv", index_col="tag")
    assert counts["persons"].to_dict() == {"Peace": 1, "Farms": 1, "Trade": 0}
    assert counts["answered"].tolist() == [1, 1, 1]
    assert "model-labelled" in (tmp_path / "report/index.html").read_text(encoding="utf-8")


def test_a_bad_reply_gets_one_repair_and_is_never_read_as_no(lab):
    def script(ask):
        first, *later = (message["content"] for message in ask.body["messages"])
        if "Coy" in first:
            return Answer("", finish="filtered")
        bad = "Lost" in first or ("Half" in first and '"Farms"' in first)
        return "Peace, probably." if bad or ("Slow" in first and not later) else honest(ask)

    lab.script = script
    study = lab.write("name,summary_en\nSlow,Peace\nHalf,Peace Farms\nLost,Peace\nCoy,Peace\n")
    study.run()
    assert [(row["tags"], row["tags_status"], row["tags_unanswered"]) for row in study.rows()] == [
        ("Peace", "ok", ""),
        ("Peace", "partial", "Farms"),
        ("", "invalid", "Peace;Trade;Farms"),
        ("", "refused", "Peace;Trade;Farms"),
    ]
    assert len(lab.sent) == 4 + 3 + 4 + 2


def reading(ask):
    """A tagger that answers in prose, and reads such an answer well."""
    prompt = ask.body["messages"][0]["content"]
    if "<summary>" in prompt.partition("\n\n")[2][:9]:
        return "申し訳ありません。" if "Coy" in prompt else "Peace applies. Trade and Farms do not."
    right = "Yes" if "<request>" in prompt else "True" if 'tag "Peace"' in prompt else "False"
    return re.search(rf"^(.)\. {right}", prompt, re.M)[1]


@pytest.mark.parametrize(
    ("script", "settings", "expected"),
    [
        (reading, "", [("Peace", "ok", "reader"), ("", "refused", "reader")]),
        (reading, "reader = false\n", [("", "invalid", "rules")] * 2),
        (
            lambda ask: "A" if "Answer with the letter" in str(ask.body) else reading(ask),
            "",
            [("", "invalid", "reader")] * 2,
        ),
    ],
    ids=["a good reader", "none", "one that always says A"],
)
def test_a_reply_in_prose_goes_to_the_reader(lab, script, settings, expected):
    lab.script = script
    study = lab.write("name,summary_en\nAda,Peace\nCoy,Peace\n", settings + OWN)
    study.run()
    rows = [(row["tags"], row["tags_status"], row["tags_read_by"]) for row in study.rows()]
    assert rows == expected


def test_models_vote_and_a_pilot_leaves_the_rest_pending(lab):
    said = {"a": {"Peace", "Trade"}, "b": {"Peace"}, "c": {"Farms"}}
    lab.script = lambda ask: json.dumps(
        {tag: tag in said[ask.model] for tag in ("Peace", "Trade", "Farms")}
    )
    study = lab.write("name,summary_en\nAda,A\nBo,B\n", models=said)
    study.run(limit=1)
    rows = [(row["tags"], row["tags_status"]) for row in study.rows()]
    assert rows == [("Peace", "ok"), ("", "pending")]


def test_an_added_tag_asks_only_for_its_group(lab):
    items = "name,summary_en\nAda,Arts\n"
    lab.write(items).run()
    study = lab.write(items, tags=TAGS + "Arts,\n")
    study.run()
    assert len(lab.sent) == 2 + 1
    assert [row["tags"] for row in study.rows()] == ["Arts"]


async def test_the_shipped_tags_take_four_calls_a_person_as_planned(lab):
    study = lab.write("name,summary_en\nAda,Coded 106\nBo,Nothing\n", settings="")
    assert (await plan(study)).models["a"].load.calls == 8
    await study.run_async()
    assert len(lab.sent) == 8
    assert [row["tags"] for row in study.rows()] == ["Peace", ""]


def test_items_without_summaries_are_refused(lab, capsys):
    lab.write("name\nAda\n")
    assert main(["run", str(lab.path)]) == 2
    assert "no column 'summary_en'" in " ".join(capsys.readouterr().err.split())
    assert not lab.sent
