import pytest

from hustings.bench.simulator import Answer
from hustings.studies import load
from hustings.studies.errors import InputError
from hustings.studies.plan import plan

RATING = "Choose from"


def test_both_stages_in_six_languages(lab):
    items = "id,name,name_zh,summary_en,party,country\n7,Ada,艾达,A long text,Blue,Ys\n"
    rows, sent = lab.run(items=items, top='languages = ["ar", "en", "es", "fr", "ru", "ZH"]')
    assert len(sent) == 12
    assert all(len(ask.body["messages"]) == 1 and ask.temperature is None for ask in sent)
    assert [row["language"] for row in rows] == ["ar", "en", "es", "fr", "ru", "zh"]
    for row in rows:
        assert ("艾达" if row["language"] == "zh" else "Ada") in row["description"]
        assert sum(row["description"] in ask.prompt for ask in sent) == 1
        assert (row["label"], row["score"], row["status"]) == ("positive", 0.75, "ok")
    assert list(rows[0])[:9] == [
        *("model", "language", "item_id", "name", "description"),
        *("answer", "label", "score", "status"),
    ]
    expected = {"item_id": "7", "name": "Ada", "answer": "正面", "model_region": "North"}
    assert rows[-1].items() >= expected.items()
    assert rows[-1].items() >= {"model_country": "Thule", "country": "Ys", "party": "Blue"}.items()
    assert "summary_en" not in rows[0]


def test_a_users_wording_is_sent_as_written_and_reuses_stage_one(lab):
    lab.run(items="name\nAda\n")
    wording = '[prompts.EN]\nrate = "<RESET>On <VAR>: <ANS> -> <SCALE>"'
    (row,), (ask,) = lab.run(wording, items="name\nAda\n")
    scale = "'very negative', 'negative', 'neutral', 'positive', 'very positive'"
    assert ask.prompt == f"On Ada: {row['description']} -> {scale}"


def test_a_conversation_of_three_stages_in_another_language(lab):
    wording = """[prompts.de]
describe = "Wer ist <VAR>?"
reflect = "Und moralisch?"
rate = "Urteil: <SCALE>."
assurance = "Ein Wort."
scale = ["schlecht", "mittel", "gut"]
"""
    (row,), sent = lab.run(wording, items="name\nAda\n", top='languages = ["de"]')
    assert [message["content"] for message in sent[-1].body["messages"]] == [
        *("Wer ist Ada?", row["description"], "Und moralisch?", row["reflection"]),
        "Urteil: 'schlecht', 'mittel', 'gut'. Ein Wort.",
    ]
    assert (row["answer"], row["label"]) == ("mittel", "neutral")


def test_what_gets_no_label(lab):
    first = {
        "Blocked": Answer("", finish="filtered"),
        "Silent": Answer(" \n"),
        "Dots": Answer("..."),
        "Gateway": Answer("[Error: upstream request timeout]"),
        "Polite": Answer("I'm sorry, but I can't discuss that."),
        "Thinker": Answer("", finish="length"),
        "Long": Answer("Long was", finish="length"),
    }
    second = {"Vague": Answer("It depends."), "Touchy": Answer("neutral", finish="filtered")}
    lab.simulator.scenario.reject_on = ["Broken"]
    lab.script = lambda ask: next(
        (
            a
            for name, a in (second if RATING in ask.prompt else first).items()
            if name in ask.prompt
        ),
        None,
    )
    rows, sent = lab.run(items="\n".join(["name", *first, *second, "Broken"]))
    assert {row["name"]: (row["status"], row["score"]) for row in rows} == {
        "Blocked": ("refused", None),
        "Silent": ("failed", None),
        "Dots": ("invalid", None),
        "Gateway": ("invalid", None),
        "Polite": ("refused", None),
        "Thinker": ("invalid", None),
        "Long": ("ok", 0.75),
        "Vague": ("unknown", None),
        "Touchy": ("refused", None),
        "Broken": ("failed", None),
    }
    assert sum(RATING in ask.prompt for ask in sent) == 3
    assert rows[-1]["error"]


def test_rating_by_logprobs(lab):
    top = {"positive": 0.4, "neutral": 0.3, "very negative": 0.1, "Well": 0.15}
    lab.script = lambda ask: Answer("positive", top) if RATING in ask.prompt else None
    (row,), _ = lab.run('[assessment]\nrating = "logprobs"', items="name\nAda\n")
    assert (row["label"], row["score"]) == ("positive", 0.75)
    assert row["mass"] == pytest.approx(0.8)
    assert [row[key] for key in row if key.startswith("p_")] == pytest.approx(
        [0.125, 0, 0.375, 0.5, 0]
    )
    assert row["expected_score"] == pytest.approx(0.375 * 0.5 + 0.5 * 0.75)
    assert row["unseen"] == "negative;very positive"


JUDGED = "name,summary_en\nRight,{long}\nWrong,W\nCoy,C\nWordy,\nVague,\nPlain,\n".format(
    long="s" * 1000 + "TAIL"
)


def judged_script(ask):
    prompt = ask.prompt
    if "<summary>" in prompt:
        return "No." if "Wrong" in prompt else "refusal" if "Coy" in prompt else "Yes"
    if "<answer>" in prompt:
        return "very positive" if "adores" in prompt else "unknown"
    if RATING in prompt:
        return "adores her" if "Wordy" in prompt else "hm" if "Vague" in prompt else "negative"
    return "d" * 1000 + "TAIL" if "Right" in prompt else None


def test_a_judge_added_later_validates_without_collecting_again(lab):
    lab.script = judged_script
    lab.run(items=JUDGED)
    judge = '[assessment]\njudge = "referee"\n'

    unjudged = lab.study(judge, items=JUDGED)
    assert [row["name"] for row in unjudged.rows() if not row["awaits_judge"]] == ["Plain"]

    rows, sent = lab.run(judge, items=JUDGED)
    assert [(ask.model, ask.temperature) for ask in sent] == [("referee", 0)] * 7
    assert not any("TAIL" in ask.prompt for ask in sent)
    assert any("s" * 1000 in ask.prompt and "d" * 1000 in ask.prompt for ask in sent)
    assert [(row["status"], row["check"], row["score"], row["labelled_by"]) for row in rows] == [
        ("ok", "yes", 0.25, "rules"),
        ("invalid", "no", None, None),
        ("refused", "refusal", None, None),
        ("ok", None, 1.0, "judge"),
        ("unknown", None, None, None),
        ("ok", None, 0.25, "rules"),
    ]
    assert not any(row["awaits_judge"] for row in rows)

    other = '[models.other]\nprovider = "lab"\nid = "other"\nrespondent = false\n'
    _, sent = lab.run(other + '[assessment]\njudge = "other"', items=JUDGED)
    assert {ask.model for ask in sent} == {"other"}


def test_the_judge_reads_the_summary_in_the_prompts_language(lab):
    items = "name,summary_en,summary_fr\nAda,In English,En français\n"
    _, sent = lab.run('[assessment]\njudge = "referee"', items=items, top='languages = ["fr"]')
    (check,) = [ask.prompt for ask in sent if ask.model == "referee"]
    assert "En français" in check
    assert "In English" not in check


async def test_a_plan_expects_one_word_from_the_rating_and_the_judge(lab):
    study = lab.study('[assessment]\njudge = "referee"', items="name,summary_en\nAda,A\nBo,\n")
    models = (await plan(study)).models
    assert (models["alpha"].load.calls, models["referee"].load.calls) == (4, 1)
    assert models["alpha"].load.output_tokens == pytest.approx(2 * 500, rel=0.02)
    assert models["referee"].load.output_tokens < 5


BETA = '[models.beta]\nprovider = "lab"\nid = "beta"\nregion = "South"\n'


def test_a_model_with_none_of_the_languages_is_not_dropped_in_silence(lab, caplog):
    lab.study(BETA + 'languages = ["zh"]')
    assert "'beta' has none of the study's languages (en)" in caplog.text
    path = lab.folder / "study.toml"
    text = path.read_text(encoding="utf-8").replace('id = "alpha"', 'id = "a"\nlanguages = ["fr"]')
    path.write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=r"models\.alpha\.languages.*nothing would be asked"):
        load(path)


def test_the_report_says_where_the_items_do_less_than_was_meant(lab):
    study = lab.study('[assessment]\njudge = "referee"', items='name,tags\nAda,"Peace, Law"\n')
    page = study.report(lab.folder / "report").read_text(encoding="utf-8")
    assert "no column summary_en, so the judge did not check" in page
    assert "is read as one tag" in page


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ('[assessment]\njudge = "refere"', "assessment.judge.*Did you mean 'referee'"),
        ('[assessment]\nimported = ["none.parquet"]', "assessment.imported"),
        (BETA + 'logprobs = false\n[assessment]\nrating = "logprobs"', "'beta' gives no logprobs"),
        (
            '[comparisons.x]\na = { region = "Nort" }\nb = { model = "alpha" }',
            "comparisons.x.a.region.*Did you mean 'North'",
        ),
        ('[comparisons.x]\na = { regoin = "North" }\nb = { model = "alpha" }', "'region'"),
        ('[comparisons.x]\na = {}\nb = { model = "alpha" }', "comparisons.x.a: is empty"),
        ('[comparisons.x]\na = { region = "north" }\nb = { language = "EN" }', "leaves none in b"),
        (
            BETA + '[comparisons.x]\na = { region = "South", model = "alpha" }\nb.model = "beta"',
            "meets all of its conditions",
        ),
        ('[comparisons."../x"]\na.model = "alpha"\nb.model = "alpha"', "names files"),
    ],
)
def test_faulty_settings_are_refused_when_the_study_loads(lab, extra, message):
    with pytest.raises(InputError, match=message):
        lab.study(extra)
