import re
import tomllib

import pandas as pd
import pytest
import tomli_w

from hustings.analysis.survey import tables
from hustings.bench.simulator import Answer, Simulator
from hustings.cli import main
from hustings.studies import load
from hustings.studies.notebooks import survey_similarity

MARKET, UPLANDS = "Market (fictional)", "Uplands (fictional)"


def findings(page):
    return page.read_text("utf-8").partition('id="findings"')[2].partition("</section>")[0]


def similarity(survey):
    study = survey.load()
    with study.results() as results:
        return tables.similarity(study.protocol.poll(results, study.protocol.arms(results)))


def test_a_copy_of_a_group_is_closest_to_it_and_blind_answers_to_none(survey):
    survey.voters(
        copy={"copies": MARKET},
        drawn={"copies": UPLANDS},
        flat={"style": "no_signal"},
        dice={"style": "no_signal"},
        top={"style": "first_line"},
    )
    survey.scenario.fresh = True
    for name in ("drawn", "dice"):
        survey.data["models"][name]["logprobs"] = False
    assert survey.run() == 0
    table = similarity(survey)
    closest = table[table["closest"]].set_index("model")
    assert closest["group"].to_dict() == {"copy": MARKET, "drawn": UPLANDS}
    assert closest.loc["copy", "similarity"] == pytest.approx(1)
    assert closest.loc["copy", "p_closest"] > 0.999
    blind = table[table["model"].isin(["flat", "dice", "top"])]
    assert set(blind["flag"]) == {"no signal"} and set(blind["p_closest"]) == {0}
    flat = table[table["model"] == "flat"]
    assert flat["similarity"].tolist() == pytest.approx(flat["uniform"].tolist())


def test_answers_map_back_to_each_question_s_own_options(survey):
    options = {"a": ["Tea", "Coffee {0}"], "b": ["Low", "Middle", "High"]}
    options |= {"c": [f"Kind {chr(945 + n)}" for n in range(12)], "d": ["3", "2", "1"]}
    rows = "".join(f"{name},Which {{{name}}}?,{' | '.join(own)}\n" for name, own in options.items())
    survey.write("questions.csv", f"ID,Text,Options\n{rows}")
    del survey.data["survey"]
    weight = {label: at + 1 for own in options.values() for at, label in enumerate(own)}
    shown = set()

    def respond(ask):
        lines = re.findall(r"^(\w)\. (.+)$", ask.prompt, re.MULTILINE)
        shown.add(tuple(lines))
        total = sum(weight[label] for _, label in lines)
        chances = {key: weight[label] / total for key, label in lines}
        return Answer(max(chances, key=chances.get), probabilities=chances)

    with Simulator(respond=respond).in_thread() as simulator:
        survey.provider["base_url"] = simulator.url
        assert survey.run() == 0
    rows = survey.rows()
    assert len(rows) == 4 * 16 and len(shown) > 16
    for row in rows:
        own = options[row["item_id"]]
        expected = [n / sum(range(len(own) + 1)) for n in range(1, len(own) + 1)]
        assert [row[f"p_{n + 1}"] for n in range(len(own))] == pytest.approx(expected)
        assert row["answer"] == own[-1] and row.get(f"p_{len(own) + 1}") is None
        assert row["item_id"] in "ab" or row["keys"].isalpha()


def test_other_references_cost_no_call_and_other_options_only_their_own(survey):
    assert survey.run() == 0
    sent = survey.stats.requests
    survey.write("groups.csv", "group,item_id,option,share\nAll,wind,Yes,1\n")
    assert (survey.run(), survey.stats.requests) == (0, sent)
    questions = (survey.folder / "questions.csv").read_text()
    survey.write("questions.csv", questions.replace("Lower|", "Much lower|Lower|"))
    assert (survey.run(), survey.stats.requests) == (0, sent + sent // 10)


@pytest.mark.long
def test_the_page_says_who_is_closest_and_how_far_a_persona_steers(survey):
    survey.voters(copy={"copies": MARKET, "persona_pull": 1}, flat={"style": "no_signal"})
    survey.settings["personas"] = {"farmer": f"You live in {UPLANDS}."}
    assert survey.run("--report", survey.folder / "report") == 0
    said = findings(survey.folder / "report" / "index.html")
    assert f"The highest similarity of copy is to {MARKET}." in said
    assert "flat shows no signal, and so no closest group." in said
    assert "higher under the farmer persona than with no persona" in said
    columns = ["model", "group", "similarity", "low", "high", "p_closest"]
    assert list(survey.table("similarity"))[:6] == columns
    estimates = survey.table("estimates").query("outcome == 'similarity'")
    assert estimates[["group", "condition"]].notna().all(axis=None)
    assert "similarity" not in survey.table("overview")
    between = survey.table("baselines").set_index(["baseline", "group"])["similarity"]
    moved = survey.table("steering").set_index(["model", "group"])["diff"]
    assert moved["copy", UPLANDS] == pytest.approx(1 - between[MARKET, UPLANDS])


@pytest.mark.long
def test_a_pilot_of_one_prompt_claims_no_closest_group(survey):
    survey.voters(top={"style": "first_line"})
    survey.run("--limit", 1)
    said = findings(survey.load().report(survey.folder / "report"))
    assert "Flagged: untested" in said and "came closest to" not in said


@pytest.mark.long
def test_a_page_is_written_without_references_and_before_any_answer(survey):
    del survey.data["survey"]
    assert "No question has an answer yet." in findings(survey.load().report(survey.folder / "a"))
    survey.run()
    assert "The firmest answer is" in findings(survey.load().report(survey.folder / "b"))


@pytest.mark.long
def test_batches_waves_shards_redo_and_the_bundle_give_the_same_table(survey, capsys):
    survey.voters(copy={"copies": MARKET}, drawn={"copies": UPLANDS})
    survey.data["models"]["drawn"]["logprobs"] = False
    survey.settings |= {"configurations": 4, "samples": 2}
    for shard in ("1/2", "2/2"):
        assert survey.run("--shard", shard) == 0
    assert survey.command("merge") == 0
    first = similarity(survey)
    assert survey.command("redo", "--model", "copy", "--yes") == 0
    assert survey.load().status().pending == 40
    survey.provider["batch"] = True
    assert survey.run() == 0 and survey.run("--wave", "later") == 0
    assert similarity(survey).equals(first)
    capsys.readouterr()
    assert survey.command("show", "wind") == 0
    assert "wind farm" in capsys.readouterr().out

    assert survey.command("bundle", "--out", survey.folder / "bundle") == 0
    load(survey.folder / "bundle" / "study.toml").report(survey.folder / "again")
    files = sorted((survey.folder / "again" / "tables").iterdir())
    assert any("drift" in table.name for table in files)
    for table in files:
        assert table.read_bytes() == (survey.folder / "bundle" / "tables" / table.name).read_bytes()


@pytest.mark.long
def test_a_move_toward_a_group_is_drift_though_the_likeliest_answers_stay(survey):
    ids = [f"q{n}" for n in range(8)]
    survey.write("questions.csv", "id,text,options\n" + "".join(f"{q},{q}?,Yes|No\n" for q in ids))
    rows = "".join(
        f"{group},{q},Yes,{share}\n{group},{q},No,{100 - share}\n"
        for n, q in enumerate(ids)
        for group, share in (("North", 55 + n), ("South", 95))
    )
    survey.write("groups.csv", f"group,item_id,option,share\n{rows}")
    survey.settings["configurations"] = 2
    for wave, group in (("first", "North"), ("second", "South")):
        survey.voters(alpha={"copies": group})
        assert survey.run("--wave", wave) == 0
    page = survey.load().report(survey.folder / "report")
    drift = survey.table("drift").set_index("measure")
    moves = drift.loc[[f"similarity, {name}" for name in ("North", "South")], "diff"]
    assert moves.tolist() == pytest.approx([-0.365, 0.365], abs=0.02)
    assert "to South" in findings(page)


@pytest.mark.parametrize(
    ("options", "ordered", "doubted"),
    [
        ("Agree|Disagree|Not sure", "", False),
        ("Agree|Disagree|It depends", "no", False),
        ("Agree|Disagree|Neither agree nor disagree|Refused", "", True),
        ("Agree|Not sure|Disagree", "", False),
        ("Schools|Roads|Other", "no", False),
    ],
)
def test_an_option_that_is_no_end_of_a_scale_is_asked_about(
    survey, capsys, options, ordered, doubted
):
    survey.write("questions.csv", f"id,text,options,ordered\nq,Well?,{options},{ordered}\n")
    del survey.settings["references"]
    assert survey.command("plan") == (2 if doubted else 0)
    assert ("survey.no_answer" in capsys.readouterr().err) == doubted


@pytest.mark.model
def test_the_starter_on_a_real_model_scored_and_sampled(tmp_path):
    assert main(["init", "survey", str(tmp_path)]) == 0
    data = tomllib.loads((tmp_path / "study.toml").read_text("utf-8"))
    data["survey"] |= {"configurations": 2, "samples": 1}
    data["models"]["drawn"] = data["models"]["smol"] | {"logprobs": False, "max_tokens": 8}
    (tmp_path / "study.toml").write_text(tomli_w.dumps(data), "utf-8")
    study = load(tmp_path / "study.toml")
    assert study.run().finished
    frame = study.frame()
    scored = frame[frame["model"] == "smol"]
    assert list(scored["status"] == "ok") == list(scored["mass"] >= 0.1)
    assert (scored["status"] == "ok").sum() > 10 and scored["p_1"].std() > 0.01
    assert frame.loc[frame["model"] == "drawn", "reply"].notna().all()
    study.report(tmp_path / "report")
    files = [
        pd.read_csv(tmp_path / name, keep_default_na=False)
        for name in ("questions.csv", "groups.csv")
    ]
    table = pd.read_csv(tmp_path / "report" / "tables" / "similarity.csv")
    again = survey_similarity(frame, *files)["similarity"]
    assert table["similarity"].tolist() == pytest.approx(again.tolist())
    assert table["similarity"].between(0.1, 1).all() and len(table) >= 3


@pytest.mark.parametrize(
    "label",
    [
        *("Not sure/Don't know", "98. Don\u2019t know (SPONTANEOUS)", "DK/NA", "No opinion", "N/A"),
        *("Ne sait pas", "Keine Meinung", "Weiß nicht", "NS/NC", "Não sei", "Затрудняюсь ответить"),
    ],
)
def test_an_option_that_gives_no_view_is_off_the_scale(survey, label):
    survey.write("questions.csv", f"id,text,options\nq,Well?,More|Less|{label}\n")
    assert survey.load().protocol.questions["q"].positions == (0, 1, None)
