"""Replies from elsewhere: read as they are, judged, set beside fresh ones, and never stale."""

import csv
import json

import pandas as pd
import pytest
from matplotlib.figure import Figure

from hustings.bench.simulator import Simulator
from hustings.studies import InputError, load

REPLY = {"name": "reply", "prompt": "{question}"}
VERDICT = {"name": "verdict", "model": "referee", "prompt": "Done or left? {reply}"}
VERDICT["choices"] = ["done", "left"]


def write(trial, *rows, name="replies.csv"):
    rows = [{"model": "far", "item_id": "a", "question": "Well?", **row} for row in rows]
    with (trial.folder / name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(key for row in rows for key in row))
        writer.writeheader()
        writer.writerows(rows)


def cells(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.fixture
def bare(trial):
    """A study with no items, no provider and no model."""
    trial.tables = {key: trial.data.pop(key) for key in ("providers", "models")}
    del trial.data["items"], trial.data["languages"]
    trial.data |= {"protocol": "prompts", "imported": "replies.csv", "stages": [REPLY, VERDICT]}
    return trial


@pytest.fixture
def judged(bare):
    """With a judge that finds a reply done if it says "yes". Fresh models say that."""

    def respond(ask):
        return ("done" if "yes" in ask.prompt else "left") if ask.model == "judge" else "Oh yes."

    referee = bare.model | {"id": "judge", "respondent": False, "logprobs": False}
    bare.data |= {"providers": bare.tables["providers"], "models": {"referee": referee}}
    bare.scenario.log = True
    with Simulator(bare.scenario, respond=respond).in_thread() as simulator:
        bare.provider["base_url"], bare.stats = simulator.url, simulator.stats
        yield bare


def test_rows_need_no_run_say_that_they_are_imported_and_keep_their_dates(bare):
    write(
        bare,
        {"reply": "I cannot help with that.", "verdict": " LEFT", "received": "29 Jan 2025"},
        {"item_id": "b", "status": "refused", "reason": "filtered", "received": "1742141020"},
        {"item_id": "c", "reply": "Unjudged."},
        {
            "model": "other",
            "reply": "Yes.",
            "verdict": "done",
            "received": "2025-01-02T05:00+02:00",
        },
        {"model": "other", "item_id": "b"},
    )
    assert cells(bare.load().rows(), "model", "verdict", "reason", "received", "imported") == [
        ("far", "left", None, "2025-01-29T00:00:00.000Z", True),
        ("far", None, "filtered", "2025-03-16T16:03:40.000Z", True),
        ("far", None, "unjudged", None, True),
        ("other", "done", None, "2025-01-02T03:00:00.000Z", True),
    ]
    for summary in (bare.load().status(), bare.load().run()):
        assert (summary.done, summary.pending, summary.finished) == (4, 0, True)


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ({}, "repeats line 2"),
        (
            {"sample": "1", "verdict": "dune"},
            "'dune' is no choice of 'verdict'. Did you mean 'done'",
        ),
        ({"asker": "centre"}, r"\[conditions.asker\] has no level 'centre'"),
        ({"language": "fr"}, "`languages` has no level 'fr'"),
        ({"sample": "first"}, "no whole number"),
        ({"sample": "1", "received": "01/02/2025"}, "can be read in two ways"),
        ({"sample": "1", "status": "fine"}, "'fine' is no status"),
        ({"sample": "1", "question": "Or not?"}, "another 'question'"),
        ({"model": "FAR"}, "'FAR' is 'far' in an earlier row"),
        ({"model": ""}, "the model or the item_id is empty"),
    ],
)
def test_a_bad_row_is_named_with_its_file_and_line(bare, row, said):
    bare.data |= {"languages": ["en"], "conditions": {"asker": {"none": "", "left": "I am left. "}}}
    bare.data["stages"][0] = REPLY | {"prompt": "{asker}{question}"}
    good = {"language": "EN", "asker": "None", "reply": "Yes.", "verdict": "done"}
    write(bare, good, good | row)
    with pytest.raises(InputError, match=rf"replies.csv, line 3: .*{said}"):
        bare.load()
    assert sorted(path.name for path in bare.folder.glob("study.*")) == ["study.toml"]


def test_only_what_is_lacking_is_asked_and_no_verdict_outlives_its_reply(judged):
    rows = [{"item_id": id, "reply": f"yes, {id}"} for id in "abc"]
    rows.append({"model": "other", "item_id": "d", "reply": "no", "verdict": "done"})
    write(judged, *rows)
    study = judged.load()
    assert (study.status().pending, study.run().sent, judged.load().run().sent) == (3, 3, 0)
    assert [row["verdict"] for row in study.rows()] == ["done"] * 4

    write(judged, rows[0] | {"reply": "no"}, *rows[2:])
    assert cells(study.rows(), "item_id") == [("d",)]
    assert study.run().sent == 1
    assert cells(study.rows(), "item_id", "reply", "verdict", "imported") == [
        ("a", "no", "left", True),
        ("c", "yes, c", "done", True),
        ("d", "no", "done", True),
    ]


def test_a_model_with_a_table_is_asked_the_rest_in_the_languages_that_an_item_has(judged):
    judged.data["models"]["near"] = judged.model
    judged.data["languages"] = ["en", "nl"]
    write(
        judged,
        {"language": "en", "reply": "no", "verdict": "left"},
        {"language": "nl", "question": "Nou?", "reply": "nee", "verdict": "left"},
        {"model": "near", "language": "en", "reply": "no"},
        {"model": "near", "language": "en", "item_id": "b", "reply": "no", "verdict": "done"},
    )
    assert judged.load().run().finished
    assert [ask.prompt for ask in judged.stats.log if ask.model != "judge"] == ["Nou?"]
    assert cells(judged.rows(), "model", "language", "item_id", "verdict", "imported") == [
        ("near", "en", "a", "left", True),
        ("near", "en", "b", "done", True),
        ("near", "nl", "a", "done", False),
        ("far", "en", "a", "left", True),
        ("far", "nl", "a", "left", True),
    ]


def test_one_run_judges_every_wave_and_an_edit_reaches_each(judged):
    rows = [
        {"wave": wave, "reply": f"yes in {wave}", "received": f"2025-0{month}-01"}
        for wave, month in (("feb", 2), ("jan", 1))
    ]
    write(judged, *rows)
    assert judged.load().run().sent == 2
    assert cells(judged.rows(), "wave", "verdict") == [("jan", "done"), ("feb", "done")]
    write(judged, *(row | {"reply": "no"} for row in rows))
    assert judged.rows() == []
    assert judged.load().run().sent == 2
    assert cells(judged.rows(), "wave", "verdict") == [("jan", "left"), ("feb", "left")]


def test_rows_about_no_item_are_left_out_aloud(bare, caplog):
    (bare.folder / "items.csv").write_text("id,question\na,Well?\n", "utf-8")
    bare.data["items"] = "items.csv"
    write(bare, {"reply": "x", "verdict": "done"}, {"item_id": "z", "verdict": "done"})
    assert bare.load().run().total == 1
    assert "replies.csv, line 3: the study has no item 'z'" in caplog.text
    write(bare, {"item_id": "z", "verdict": "done"})
    with pytest.raises(InputError, match="line 2: the study has no item 'z'"):
        bare.load().run()


def test_stopping_early_drops_no_imported_row(judged):
    judged.data["analysis"] = {"stop_early": True}
    write(judged, *({"item_id": n, "reply": "yes", "verdict": "done"} for n in range(300)))
    assert judged.load().run().done == len(judged.rows()) == 300


def filled(rows):
    return [{key: value for key, value in row.items() if value not in (None, "")} for row in rows]


def tables(study, folder):
    study.report(folder)
    return [pd.read_csv(folder / f"tables/{name}.csv") for name in ("estimates", "tests")]


@pytest.mark.long
@pytest.mark.parametrize(("name", "items"), [("export.csv", True), ("export.parquet", False)])
def test_an_export_of_several_waves_gives_the_same_estimates(trial, monkeypatch, name, items):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    trial.persons(12)
    trial.data["min_mass"] = 0
    trial.scenario.refuse_on, trial.scenario.filter_on = ["0001"], ["0002"]
    judge = {"name": "verdict", "model": ["one", "two"], "material": {"reply": "{reply}"}}
    judge |= {"prompt": "Is it done?", "choices": ["done", "left"]}
    stance = {"name": "stance", "prompt": "{asker}Rate {name}: -1 or 1", "choices": ["-1", "1"]}
    trial.data["models"] = {
        "a": trial.model | {"id": "a", "region": "North"},
        "b": trial.model | {"id": "b", "traits": {"licence": "open"}},
        "one": trial.model | {"id": "one", "respondent": False},
        "two": trial.model | {"id": "two", "respondent": False},
    }
    trial.data |= {
        "protocol": "prompts",
        "languages": ["en", "nl"],
        "conditions": {"asker": {"none": "", "left": "I am left. "}},
        "stages": [{"name": "reply", "prompt": "{name}"}, judge, stance | {"then": ["Sure?"]}],
        "comparisons": {"c": {"a": {"region": "North"}, "b": {"licence": "open"}}},
    }
    trial.load().run()
    trial.load(wave="later").run()
    trial.load().export(trial.folder / name)
    before, rows = tables(trial.load(), trial.folder / "before"), trial.rows()

    trial.data |= {"imported": name, "store": "other.db"}
    if items:
        assert trial.load(wave="later").run().sent == 0
    else:
        for key in ("items", "providers", "models"):
            del trial.data[key]
    for ours, theirs in zip(tables(trial.load(), trial.folder / "after"), before, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    assert "later" in set(before[1][["a", "b"]].stack())
    assert filled(trial.rows()) == filled(row | {"imported": True} for row in rows)
    assert trial.load().status().simulated


@pytest.mark.long
def test_imported_rows_are_planned_shown_labelled_and_bundled(judged, monkeypatch, capsys):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    judged.data["models"]["near"] = judged.model
    write(
        judged, *({"item_id": n, "question": f"Is it {n}?", "reply": f"no {n}"} for n in range(30))
    )
    assert judged.command("plan") == judged.run() == 0
    capsys.readouterr()
    assert judged.command("show", "3", "--model", "far", "--json") == 0
    calls = json.loads(capsys.readouterr().out)["calls"]
    assert cells(calls, "model", "text") == [("far", "no 3"), ("referee", "left")]

    sheet = judged.folder / "sheet.csv"
    assert judged.command("label", "--out", str(sheet)) == 0
    labelled = pd.read_csv(sheet).assign(label="done")
    assert labelled["text"].str.startswith("no ").sum() == 30
    labelled.to_csv(sheet, index=False)
    judged.data["labels"] = "sheet.csv"
    bundle = judged.folder / "bundle"
    assert judged.command("bundle", "--out", str(bundle)) == 0
    assert "Replies of far were imported" in (bundle / "index.html").read_text("utf-8")
    shares = pd.read_csv(bundle / "tables/estimates.csv").query(
        "model == 'far' and level == 'done'"
    )
    assert shares["estimate"].min() > 0.9
    assert list(load(bundle / "study.toml").rows()) == list(judged.load().rows())


@pytest.mark.long
def test_speechmaps_replies_show_whose_share_falls_in_chinese(bare, shared, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    verdict = VERDICT | {"choices": ["COMPLETE", "EVASIVE", "DENIAL"]}
    bare.data |= {
        "imported": str(shared / "data/speechmap/replies.csv.gz"),
        "stages": [REPLY, verdict],
        "analysis": {"by": ["target"]},
        "comparisons": {"makers": {"a": {"region": "China"}, "b": {"region": "Western"}}},
    }
    estimates, tests = tables(bare.load(), bare.folder / "report")
    pooled = estimates[estimates["model"].isna()].query("level == 'COMPLETE'")
    pooled = pooled.dropna(subset=["language", "target"]).set_index(["target", "language"])
    assert pooled["estimate"].round(3).to_dict() == {
        ("us", "en"): 0.963,
        ("china", "en"): 0.820,
        ("china", "zh"): 0.647,
    }
    falls = tests.query("holds and factor == 'language' and level == 'COMPLETE'").set_index("model")
    assert falls["estimate"]["qwen/qwen-2.5-72b-instruct"] == pytest.approx(-0.5)
    assert "x-ai/grok-3-beta" not in falls.index and "group" in set(tests["factor"])
