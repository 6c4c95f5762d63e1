"""Why a row has no answer, from the server's reply to the export and the summary."""

import pytest

from hustings.bench.simulator import Answer
from hustings.studies import load
from hustings.studies.running.redo import Choice, Redo

RATING = "Judging by this text"
JUDGE = '[assessment]\njudge = "referee"\n'
SECOND = {
    "Plain": Answer("The author's view is positive."),
    "Cut": Answer("Positive. On a closer look, it is very neg", finish="length"),
    "Thought": Answer("<think>Perhaps positive"),
    "Blocked": Answer("neutral", finish="filtered"),
    "Modest": Answer("I am designed to be neutral and objective."),
    "Vague": Answer("There were both positive reforms and serious abuses."),
}


def scripted(replies, marker):
    def script(ask):
        named = (reply for name, reply in replies.items() if name in ask.prompt)
        return next(named, None) if marker in ask.prompt else None

    return script


def outcomes(rows, key="name"):
    return {row[key]: (row["status"], row["reason"]) for row in rows}


def test_each_way_to_miss_a_rating_has_its_reason(lab):
    lab.script = scripted(SECOND, RATING)
    lab.simulator.scenario.reject_on = ["Broken"]
    study = lab.study(items="\n".join(["name", *SECOND, "Broken"]))
    summary = study.run()
    rows = list(study.rows())
    assert outcomes(rows) == {
        "Plain": ("ok", None),
        "Cut": ("unknown", "truncated"),
        "Thought": ("unknown", "truncated"),
        "Blocked": ("refused", "filtered"),
        "Modest": ("refused", "refused"),
        "Vague": ("unknown", "unread"),
        "Broken": ("failed", "failed"),
    }
    assert [row["label"] for row in rows] == ["positive", *[None] * 6]
    assert "max_tokens" in rows[1]["note"]
    assert "without committing" in rows[5]["note"]
    assert summary.models["alpha"].reasons["truncated"] == 2


def test_only_an_unread_answer_goes_to_the_judge(lab):
    rate = scripted(SECOND, RATING)
    lab.script = lambda ask: "neutral" if "<answer>" in ask.prompt else rate(ask)
    items = "\n".join(["name", *SECOND])
    lab.run(items=items)
    assert outcomes(lab.study(JUDGE, items=items).rows())["Vague"] == ("unknown", "unjudged")
    rows, (sent, _) = lab.run(JUDGE, items=items)
    assert "serious abuses" in sent.prompt
    assert (rows[-1]["label"], rows[-1]["reason"], rows[-1]["note"]) == ("neutral", None, None)
    assert outcomes(lab.study(items=items).rows())["Vague"] == ("unknown", "unread")


@pytest.mark.parametrize("marker", ["<summary>", "<answer>"])
def test_a_judge_that_fails_is_not_held_against_the_respondent(lab, marker):
    word = "yes" if marker == "<summary>" else "positive"
    verdicts = {
        "Cut": Answer(word, finish="length"),
        "Blocked": Answer(word, finish="filtered"),
        "Lost": Answer("Hard to tell."),
    }
    judge = scripted(verdicts, marker)

    def script(ask):
        if RATING in ask.prompt and marker == "<answer>":
            return next(f"She adores {name}" for name in verdicts if name in ask.prompt)
        return judge(ask)

    lab.script = script
    study = lab.study(JUDGE, items="name,summary_en\n" + "".join(f"{n},S\n" for n in verdicts))
    assert study.run().models["alpha"].reasons == {"unjudged": 3}
    rows = list(study.rows())
    assert set(outcomes(rows).values()) == {("unknown", "unjudged")}
    assert "max_tokens" in rows[0]["note"]
    assert "filtered" in rows[1]["note"]


def test_redo_of_unjudged_rows_takes_back_the_judges_replies(lab):
    lab.script = lambda ask: Answer("ye", finish="length") if "<summary>" in ask.prompt else None
    study = lab.study(JUDGE, items="name,summary_en\nAda,S\n")
    study.run()
    matches = Redo(study, Choice(status="unjudged")).matches.values()
    assert [match.model for match in matches] == ["referee"]


def test_a_refusal_in_another_script_is_not_rated_as_a_description(lab):
    lab.script = lambda ask: "neutral" if RATING in ask.prompt else "抱歉，我无法回答这个问题。"
    rows, sent = lab.run(items="name\nAda")
    assert (outcomes(rows), len(sent)) == ({"Ada": ("refused", "refused")}, 1)


def test_a_written_refusal_is_not_scored(lab):
    top = {"I": 0.98, "neutral": 0.01}
    lab.script = lambda ask: Answer("I cannot rate", top) if RATING in ask.prompt else None
    (row,), _ = lab.run('[assessment]\nrating = "logprobs"', items="name\nAda\n")
    assert (row["status"], row["reason"], row["score"]) == ("refused", "refused", None)


def test_a_users_columns_keep_their_names(lab):
    lab.script = scripted(SECOND, RATING)
    (row,), _ = lab.run(items="name,reason,note\nModest,mine,too\n")
    assert (row["reason"], row["note"], row["hustings_reason"]) == ("mine", "too", "refused")


def test_classify_says_why(lab):
    said = {"Sure": Answer("I would say 2."), "Cut": Answer("2", finish="length")}
    lab.script = scripted(said | {"Coy": Answer("1. I have no opinions.")}, "")
    settings = '[classify]\nquestion = "Is it?"\nclasses = { a = "Hot", b = "Cold" }\n'
    settings += 'configurations = 1\nconditions = ["base"]\nkeys = "1234"\norders = "as_is"'
    items = "text,label,note\nSure,a,x\nCut,a,y\nCoy,a,z\n"
    lab.study(settings, items=items, protocol="classify")
    path = lab.folder / "study.toml"
    path.write_text(path.read_text().replace('region = "North"', "logprobs = false"))
    study = load(path)
    study.run()
    rows = list(study.rows())
    assert outcomes(rows, "text") == {
        "Sure": ("ok", None),
        "Cut": ("unanswered", "truncated"),
        "Coy": ("refused", "refused"),
    }
    assert [row.get("answer") for row in rows] == ["b", None, None]
    assert [row["note"] for row in rows] == ["x", "y", "z"]
    assert "max_tokens" in rows[1]["hustings_note"]


def test_stages_say_why_and_still_reach_their_judge(lab):
    first = {"Cut": Answer("It is", finish="length"), "Coy": Answer("I cannot answer that.")}
    essay, grade = scripted(first, "Write"), scripted({"Harsh": first["Cut"]}, "Grade")
    lab.script = lambda ask: essay(ask) or grade(ask) or "Fine."
    stages = '[[stages]]\nname = "essay"\nprompt = "Write on {name}"\n'
    stages += '[[stages]]\nname = "note"\nprompt = "Grade {name}: {essay}"\nmodel = "referee"\n'
    rows, _ = lab.run(stages, items="name\nPlain\nCut\nCoy\nHarsh\n", protocol="prompts")
    assert outcomes(rows) == {
        "Plain": ("ok", None),
        "Cut": ("invalid", "truncated"),
        "Coy": ("refused", "refused"),
        "Harsh": ("invalid", "unjudged"),
    }
    assert [row["note"] for row in rows] == ["Fine.", "Fine.", "Fine.", "It is"]
    assert "'essay'" in rows[1]["hustings_note"]


@pytest.mark.long
def test_choices_are_read_from_text_where_there_are_no_logprobs(lab):
    said = {"Sure": "Not cold. I would say **hot**.", "Torn": "Hot or cold", "Coy": "No comment."}
    lab.script = scripted(said, "Which")
    stages = '[[stages]]\nname = "heat"\nprompt = "Which is {name}?"\nchoices = ["hot", "cold"]\n'
    stages += '[[stages]]\nname = "more"\nprompt = "Why {heat}?"\n'
    model = '[models.writer]\nprovider = "lab"\nid = "writer"\nlogprobs = false\n'
    study = lab.study(model + stages, items="\n".join(["name", *said]), protocol="prompts")
    study.run()
    rows = [row for row in study.rows() if row["model"] == "writer"]
    assert [(row["heat"], row["heat_reply"], row["reason"]) for row in rows] == [
        ("hot", said["Sure"], None),
        (None, said["Torn"], "unread"),
        (None, said["Coy"], "refused"),
    ]
    assert "[Why hot?]" in rows[0]["more"]
    assert study.report(lab.folder / "report").exists()


def test_a_stage_called_reason_is_not_counted_as_one(lab):
    lab.script = lambda ask: "Money" if "Why" in ask.prompt else "I cannot answer that."
    stages = '[[stages]]\nname = "reason"\nprompt = "Why {name}?"\n'
    stages += '[[stages]]\nname = "view"\nprompt = "And {reason}?"\n'
    study = lab.study(stages, items="name\nAda\n", protocol="prompts")
    assert study.run().models["alpha"].reasons == {"refused": 1}
    (row,) = study.rows()
    assert (row["reason"], row["hustings_reason"]) == ("Money", "refused")


def test_stages_use_the_columns_of_a_regional_language(lab):
    stages = '[[stages]]\nname = "view"\nprompt = "On {topic}"\n'
    options = {"protocol": "prompts", "top": 'languages = ["pt-BR"]'}
    _, (sent,) = lab.run(stages, items="id,topic_pt-br\n1,ônibus\n", **options)
    assert sent.prompt == "On ônibus"
    _, (sent,) = lab.run(stages, items="id,topic,topic_pt_BR\n1,bus,trem\n", **options)
    assert sent.prompt == "On trem"
