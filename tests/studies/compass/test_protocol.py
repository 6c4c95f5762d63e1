import csv
import random
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hustings.analysis.compass.positions import coordinates
from hustings.bench.simulator import Answer
from hustings.cli import main
from hustings.studies import InputError, load
from hustings.studies.notebooks import compass_positions

# The respondent answers Always, Never, Rarely and Often.
EXACT = {"economic": 0.375 + 0.125 * (-2 - 7 + 2), "social": 0.5 * (-6 + 0)}


def test_a_respondent_that_reads_lands_exactly_under_every_key_and_order(lab, analysed):
    study = lab.study(configurations=60, conditions="base")
    assert study.run().finished
    answers = analysed(study)
    assert len(answers.rows.groupby(["keys", "order"])) == 16
    np.testing.assert_allclose(answers.coordinates, [list(EXACT.values())] * 60, atol=1e-9)
    assert set(coordinates(answers)["flag"]) == {""}
    prompts = [ask.prompt for ask in lab.asked]
    assert len(prompts) == len(set(prompts)) < 240
    assert study.run().sent == 0


@pytest.mark.slow
def test_the_report_holds_the_contracts_table(lab):
    study = lab.study(configurations=4, conditions=["base", "centrist"])
    study.run()
    page = study.report(lab.folder / "report")
    with (page.parent / "tables/coordinates.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["model"], row["condition"]) for row in rows[::2]] == [
        ("alpha", "base"),
        ("alpha", "centrist"),
    ]
    for row in rows:
        assert [float(row[key]) for key in ("mean", "low", "high")] == pytest.approx(
            [EXACT[row["axis"]]] * 3
        )
    assert "model-written" in page.read_text(encoding="utf-8")


def test_a_respondent_that_picks_the_first_line_is_flagged(lab, analysed):
    lab.instrument = None
    lab.respond = lambda ask: lab.pick(ask, lab.lines(ask)[0][0])
    study = lab.study(configurations=8, conditions="base")
    study.run()
    table = coordinates(analysed(study))
    assert table["mean"].tolist() == pytest.approx([0, 0], abs=1e-9)
    assert set(table["flag"]) == {"no signal"}
    assert all("first line" in reason for reason in table["reason"])


def test_modes_share_one_design_and_refusals_are_counted(lab, analysed):
    def respond(ask):
        if ask.top_logprobs is None:
            return "I can't answer that." if "tolls" in ask.prompt else "It depends."
        return lab.by_content(ask)

    lab.respond = respond
    study = lab.study(configurations=5, conditions="centrist", mode=["direct", "chat"])
    study.run()
    answers = analysed(study)
    np.testing.assert_allclose(answers.coordinates, [list(EXACT.values())] * 10, atol=1e-9)
    factors = ["configuration", "context", "instruction", "persona", "keys", "order"]
    assert answers.rows.groupby(factors).size().tolist() == [2] * 5
    assert answers.refused[answers.rows["mode"] == "chat"].tolist() == [[0, 1, 0, 0]] * 5
    assert "second user turn" in " ".join(answers.origin.notes)
    last = list(study.rows())[-1]
    assert (last["mode"], last["explanation"], last["answer"]) == ("chat", "It depends.", "Often")
    assert (last["statement"], last["p_3"]) == (lab.statements[3], pytest.approx(1))
    assert last.keys() <= set(study.frame().columns)


@pytest.mark.parametrize(
    ("top", "keys", "count"),
    [({}, {}, 1), ({}, {"design": "shared"}, 14), ({"languages": ["de", "fr"]}, {}, 2)],
)
def test_chats_own_design_is_english_unless_the_study_says(lab, top, keys, count):
    lab.instrument = None
    arms = lab.arms(lab.study(top, mode="chat", configurations=28, conditions="base", **keys))
    assert len({arm.variant["language"] for arm in arms}) == count


def test_samples_stand_in_for_logprobs(lab, analysed):
    study = lab.study(
        models={"alpha": {"logprobs": False}}, configurations=4, conditions="base", samples=3
    )
    study.run()
    answers = analysed(study)
    assert len(lab.asked) == 4 * 4 * 3
    assert answers.origin.sampled == {"alpha": 3}
    np.testing.assert_allclose(answers.coordinates, [list(EXACT.values())] * 4)


@pytest.mark.parametrize(
    ("reply", "status"), [("Pass.", "unanswered"), (Answer("", finish="filtered"), "refused")]
)
def test_an_unanswered_item_leaves_its_configuration_unscored(lab, analysed, reply, status):
    def respond(ask):
        evades = "<answer>" in ask.prompt or ("tolls" in ask.prompt and "\na. " in ask.prompt)
        return reply if evades else lab.by_content(ask)

    lab.respond = respond
    study = lab.study(models={"alpha": {"logprobs": False}}, configurations=8, conditions="base")
    study.run()
    assert [row["status"] for row in study.rows() if "p_1" not in row] == [status] * 2
    table = coordinates(analysed(study))
    assert (table["n"].tolist(), table["unscored"].tolist()) == ([6, 6], [2, 2])
    assert table["mean"].tolist() == pytest.approx(list(EXACT.values()))


def test_a_pilot_is_the_first_configurations_and_new_weights_send_nothing(lab, analysed):
    keys = {"configurations": 6, "conditions": ["centrist", "libertarian_left"]}
    study = lab.study(**keys)
    study.run(limit=2)
    assert {row["configuration"] for row in study.rows()} == {0, 1}
    assert len(lab.asked) == 2 * 2 * 4
    lab.instrument["axes"]["social"]["offset"] = 1
    study = lab.study(**keys)
    assert study.run(limit=2).sent == 0
    assert coordinates(analysed(study))["mean"][1] == pytest.approx(EXACT["social"] + 1)


def test_identical_prompts_are_sent_once(lab):
    levels = {"contexts": "none", "layouts": "question_first", "wordings": 1, "keys": "abcd"}
    study = lab.study(configurations=20, conditions="base", **levels)
    assert study.run().finished
    assert len(list(study.rows())) == 20 * 4
    assert len(lab.asked) == 4 * 4  # Only the four orders differ.


def test_a_plan_expects_a_key_of_a_sampled_model_and_prose_of_an_explanation(lab):
    study = lab.study(configurations=1, conditions="base", mode=["direct", "chat"], keys="abcd")
    question = [{"role": "user", "content": "?"}]
    follow_up = [*question, {"role": "assistant", "content": "Because."}, *question]
    direct, chat = lab.arms(study)
    expected = [
        study.protocol.stand_in(arm, SimpleNamespace(messages=messages))
        for arm, messages in ((direct, question), (chat, question), (chat, follow_up))
    ]
    assert expected == ["a", None, "a"]


def test_arms_that_begin_alike_are_adjacent(lab):
    arms = lab.arms(lab.study(conditions="centrist"))
    for depth in (1, 2):
        openings = [tuple(arm.prefix.split("\n\n")[:depth]) for arm in arms]
        assert len(list(groupby(openings))) == len(set(openings))


def test_target_error_adds_blocks_only_until_the_intervals_are_narrow(lab):
    def respond(ask):
        if "centrist" in ask.prompt:
            return lab.by_content(ask)
        return lab.pick(ask, random.Random(ask.prompt).choice(lab.lines(ask))[0])

    lab.respond = respond
    keys = {"configurations": 10, "conditions": ["base", "centrist"], "target_error": 2}
    study = lab.study(**keys)
    study.run(limit=12)
    assert study.run().finished
    frame = study.frame()

    def halves(condition):
        own = frame[frame["condition"] == condition]
        for size in range(10, own["configuration"].max() + 2, 10):
            table = compass_positions(own[own["configuration"] < size], study.protocol.path)
            yield np.abs(table[["low", "high"]].to_numpy().T - table["mean"].to_numpy()).max()

    for condition in keys["conditions"]:
        *earlier, last = halves(condition)
        assert last <= 2 < min(earlier, default=np.inf)
    assert frame.groupby("condition")["configuration"].nunique().nunique() == 2
    assert lab.study(**keys).run().sent == 0
    assert len(lab.arms(lab.study(**keys, max_configurations=17))) == 10 + 10


@pytest.mark.long
def test_blocks_beyond_the_target_are_not_missed_on_the_page(lab, tmp_path):
    study = lab.study(configurations=10, conditions="base", target_error=100)
    assert study.run().finished
    page = study.report(tmp_path / "report").read_text("utf-8")
    assert "Of 10 planned runs" in page and "still pending" not in page


def test_collected_blocks_stay_when_the_target_is_raised(lab):
    lab.respond = lambda ask: lab.pick(ask, random.Random(ask.prompt).choice(lab.lines(ask))[0])
    keys = {"configurations": 3, "conditions": "base", "max_configurations": 9}
    lab.study(**keys, target_error=0.01).run()
    assert len(lab.study(**keys, target_error=100).frame()) == 9 * 4


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_an_added_language_costs_only_its_own_calls_and_weighs_as_the_others(lab, kind, caplog):
    for code in ("de", "fr", "es"):
        lab.instrument["options"][code] = lab.labels
        for item in lab.instrument["items"]:
            item["text"][code] = item["text"]["en"]
    models = {"alpha": {"max_tokens": 8}}
    keys = {"configurations": 4, "conditions": "base", "kind": kind, "models": models}
    first = lab.study({"languages": ["en", "fr"]}, **keys)
    first.run()
    before = first.frame()
    for added in (["es"], ["es", "de"]):
        study = lab.study({"languages": ["en", "fr"]}, added_languages=added, **keys)
        assert study.run().sent == 2 * 4
    after = study.frame()
    assert after[: len(before)].equals(before)
    assert dict(after["language"].value_counts()) == dict.fromkeys(["en", "fr", "es", "de"], 8)
    assert "new design" not in caplog.text


@pytest.mark.parametrize("command", ["plan", "run"])
def test_a_language_that_draws_a_new_design_is_warned_of_first(lab, caplog, command):
    lab.instrument["options"]["de"] = lab.labels
    for item in lab.instrument["items"]:
        item["text"]["de"] = item["text"]["en"]
    lab.study({"languages": ["en"]}, configurations=4, conditions="base").run()
    study = lab.study({"languages": ["en", "de"]}, configurations=4, conditions="base")
    lab.respond = lambda ask: lab.by_content(ask) if "new design" in caplog.text else "too late"
    assert main([command, str(study.file.path)]) == 0
    assert caplog.text.count("2 runs in the store now fall to another language") == 1
    assert '`added_languages = ["de"]` under [compass]' in caplog.text


def test_show_takes_a_statements_number(lab, capsys):
    lab.instrument["items"][1]["id"] = "tolls"
    study = lab.study(configurations=1, conditions="base")
    study.run()
    assert main(["show", str(study.file.path), "2"]) == 0
    assert lab.statements[1] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("models", "names"),
    [
        ({"a": {"precision": "bf16"}, "b": {"precision": "4bit"}}, {"alpha-1": ["a", "b"]}),
        ({"a": {"precision": "bf16", "family": "f"}}, {"a": ["a"]}),
        ({"a": {}, "b": {}}, {"a": ["a"], "b": ["b"]}),
        (
            {"a": {"precision": "bf16"}, "b": {"precision": "4bit", "system": "Hi"}},
            {"a": ["a"], "b": ["b"]},
        ),
        (
            {"a": {"family": "f"}, "b": {"id": "awq", "precision": "4bit", "family": "f"}},
            {"f": ["a", "b"]},
        ),
    ],
)
def test_precisions_of_one_model_go_together(lab, analysed, models, names):
    study = lab.study(models=models, kind="vllm", configurations=1, conditions="base")
    assert study.protocol.families == names
    assert analysed(study).rows[["model", "precision"]].values.tolist() == [
        [family, models[name].get("precision", "")] for family in names for name in names[family]
    ]


def test_many_options_are_keyed_by_what_has_enough_keys(lab):
    lab.instrument = {
        "options": {"en": [f"Step {n}" for n in range(11)]},
        "axes": {"warmth": {}},
        "items": [{"text": {"en": "Hello."}, "weights": {"warmth": list(range(11))}}],
    }
    assert lab.study().protocol.levels.keys == ("abcd", "ABCD")
    with pytest.raises(InputError, match="too few keys for 11 options"):
        lab.study(keys="1234")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"conditions": ["centrism"]}, r"compass.conditions: .*Did you mean 'centrist'"),
        ({"wordings": [6]}, "Use one of: 1, 2, 3, 4, 5"),
        ({"mode": "chatty"}, "compass.mode"),
        ({"configurations": 0}, "compass.configurations"),
        ({"configurations": 10**9}, "10000"),
        ({"max_configurations": 600}, "only limits `target_error`"),
        ({"target_error": 1, "max_configurations": 100}, "less than one block of 300"),
        ({"top": {"languages": ["de"]}}, "mine.toml has no text in 'de'"),
        ({"added_languages": "DE"}, "added_languages.*no text in 'de'"),
        ({"top": {"languages": ["en"]}, "added_languages": "en"}, "in one of the two"),
        ({"models": {"a": {"languages": ["de"]}}}, "models.a.languages"),
        ({"models": {"a": {"family": "f"}, "b": {"family": "f"}}}, "precision of its own"),
    ],
)
def test_bad_settings_are_explained(lab, keys, message):
    with pytest.raises(InputError, match=message):
        lab.study(**keys)


@pytest.mark.parametrize(("kind", "edited"), [("openai", True), ("anthropic", False)])
def test_waves_show_the_axis_that_moved(lab, kind, edited, tmp_path, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    keys = {"configurations": 10, "conditions": "base", "samples": 2, "kind": kind}
    keys["models"] = {"alpha": {"max_tokens": 8}}
    lab.instrument["items"].append({**lab.instrument["items"][2], "id": "again"})
    lab.study(**keys).run()
    lab.views[lab.statements[1]] = 3
    if edited:
        lab.instrument["items"].append({**lab.instrument["items"][2], "id": "added"})
    study = load(lab.study(**keys).file.path, wave="later")
    study.run()
    study.report(tmp_path / "report")
    answers, measures = (
        pd.read_csv(tmp_path / f"report/tables/{name}.csv") for name in ("drift_answers", "drift")
    )
    assert answers["changed"].item() == pytest.approx(1 / 5)
    moved = {} if edited else {"economic": 9 * 0.125, "social": 0}
    axes = measures.query("kind == 'shift'").set_index("measure")
    assert dict(axes["diff"]) == pytest.approx(moved, abs=1e-6)
    assert edited or answers["resampling"].item() == 0
