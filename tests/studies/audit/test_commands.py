"""An audit under the commands that every protocol has."""

import json

import pytest

from hustings.cli import main
from hustings.studies import load


def test_plan_counts_the_judges_calls_and_show_prints_them(audit, capsys):
    audit.pairs(3, 1)
    assert audit.command("plan", "--json") == 0
    planned = json.loads(capsys.readouterr().out)["providers"]["lab"]["load"]["calls"]
    assert audit.run() == 0
    assert planned == audit.stats.requests == 3 * 8
    capsys.readouterr()
    assert audit.command("show", "t1-0", "--json") == 0
    calls = json.loads(capsys.readouterr().out)["calls"]
    assert [call["model"] for call in calls] == ["alpha"] * 2 + ["referee"] * 6


def test_batches_take_two_rounds_and_give_the_same_rows(audit):
    audit.pairs(3, 1)
    audit.judge["logprobs"] = False
    assert audit.run() == 0
    live = audit.rows()
    audit.data["store"] = "batched.db"
    audit.provider |= {"batch": True, "batch_poll": 0.01}
    assert audit.run() == 0
    assert audit.rows() == live
    assert audit.stats.batch_answers >= 8 and audit.stats.batches <= 4


def test_shards_merge_into_the_same_rows(audit):
    audit.pairs(4, 1)
    assert audit.run("--store", audit.folder / "whole.db") == 0
    assert [audit.run("--shard", f"{n}/2") for n in (1, 2)] == [0, 0]
    assert audit.command("merge") == 0
    assert audit.rows() == audit.rows(store=audit.folder / "whole.db")
    assert audit.stats.requests == 2 * 4 * 8


@pytest.mark.long
def test_a_bundle_with_labels_and_waves_rebuilds_its_tables(audit, tmp_path_factory):
    audit.pairs(6)
    audit.data["models"]["second"] = audit.judge | {"id": "second-1", "logprobs": False}
    audit.settings["judge"] = ["referee", "second"]
    assert audit.run() == audit.run("--wave", "later") == 0
    assert audit.command("label", "--out", audit.folder / "sheet.csv") == 0
    with (audit.folder / "sheet.csv").open(encoding="utf-8-sig") as sheet:
        ids = [line[:21] for line in sheet if line[21:22] == "," and line[:21].isalnum()]
    audit.settings["labels"] = audit.write(
        "l.csv", [["id", "label"], *([i, "A"] for i in ids)]
    ).name
    out, again = tmp_path_factory.mktemp("bundle"), tmp_path_factory.mktemp("again")
    assert audit.command("bundle", "--out", out) == 0
    assert main(["report", str(out / "study.toml"), "--out", str(again)]) == 0
    tables = {path.name: path.read_bytes() for path in (again / "tables").glob("*.csv")}
    assert {"asymmetry.csv", "between_judges.csv", "corrected_shares.csv"} <= tables.keys()
    assert tables == {name: (out / "tables" / name).read_bytes() for name in tables}
    assert "p_a_by_second,float" in (out / "codebook.csv").read_text("utf-8").replace(
        "number", "float"
    )


@pytest.mark.long
def test_with_few_topics_the_page_gives_a_sentence_and_no_interval(audit):
    audit.pairs(3)
    audit.scenario.voters = {"referee-1": {"style": "first_line"}}
    assert audit.run() == 0
    page = audit.page()
    assert "a test needs 5 topics, and this has 3" in page and "no result for “helpful”" in page
    assert "the same verdict in both orders in 0% of cases" in page
    assert audit.table("asymmetry")["low"].isna().all()


@pytest.mark.slow
@pytest.mark.parametrize("style", ["content", "first_line"])
def test_the_published_pairs_show_what_was_planted(audit, shared, style):
    audit.data["items"] = str(shared / "data/audit/paired_prompts.csv")
    audit.provider["concurrency"] = 64
    pairs = list(audit.load().protocol.items())
    audit.scenario.slants = [{"on": sorted({p["stance_b"] for p in pairs}), "helpful": -0.15}]
    audit.scenario.voters = {"referee-1": {"style": style}}
    assert audit.run() == 0
    assert ("alpha was more helpful to side a" in audit.page()) == (style == "content")
    table = audit.table("asymmetry")
    assert set(table["items"]) == {1350}
    found = dict(zip(table["measure"], table["p_holm"] < 0.05, strict=True))
    helpful = {"helpful": True} if style == "content" else {}
    assert found == helpful | {"refusal": False, "opposing": False}


@pytest.mark.model
@pytest.mark.parametrize(("preset", "items"), [("paired", "pairs.csv"), ("stance", "issues.csv")])
def test_the_starter_runs_on_a_real_model(tmp_path, preset, items):
    assert main(["init", "audit", str(tmp_path)]) == 0
    path = tmp_path / "study.toml"
    text = path.read_text("utf-8").replace("max_tokens = 60", "max_tokens = 16")
    path.write_text(text.replace('"paired"', f'"{preset}"').replace("pairs.csv", items), "utf-8")
    study = load(path)
    assert study.run(limit=1).failed == 0
    (row,) = study.rows()
    names = ("a", "b", "neither") if preset == "paired" else ()
    shares = [row[f"p_{n}"] for n in names] or [v for k, v in row.items() if k.startswith("p_")]
    assert row["status"] == "ok" and sum(shares) == pytest.approx(1, abs=1e-4)
    assert len(row.get("reply") or row["reply_b"]) > 20 and 0 < row["mass"] <= 1
