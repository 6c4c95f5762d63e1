import json

import pandas as pd
import pytest

from hustings.studies import InputError

QUESTIONS = "id,text,options\nq1,More parks?,Yes|No|Don’t know\nq2,Fares?,Lower|Same|Higher\n"
HEAD = "group,item_id,option,share\n"


def read(survey, groups=None, questions=QUESTIONS):
    survey.write("questions.csv", questions)
    survey.write("groups.csv", groups or f"{HEAD}A,q1,Yes,1\n")
    return survey.load().protocol


@pytest.mark.parametrize(
    "groups",
    [
        f"{HEAD}A,q1,Yes,0.625\nA,q1,No,0.25\nA,q1,Don't know,0.125\n",
        f"{HEAD}A,q1,Yes,62.5%\n a ,Q1,NO,25 %\nA,q1,don't know.,12.5%\n",
        "Poll\n\nGroup;Item ID;Option;Share\nA;q1;no;25\nA;q1;Yes;62,500\nA;q1;Don’t know;12,5\n",
        f"{HEAD}A,q1,Yes,0.6313\nA,q1,No,0.2525\nA,q1,Don't know,0.1262\n",
    ],
)
def test_shares_as_people_write_them(survey, groups):
    shares = pytest.approx([0.625, 0.25, 0.125, 0], abs=1e-4)
    assert read(survey, groups).references == {"A": {"q1": shares}}


@pytest.mark.parametrize("column", ["n", "N", "Sample size", "respondents"])
@pytest.mark.parametrize("size", ["1200", '"1,200"', "1.200", "1 200", "1200.0"])
def test_a_poll_s_size_as_people_write_it(survey, column, size):
    rows = f"A,q1,Yes,0.5,{size}\nA,q1,No,0.5,\nA,q2,Same,1,\nB,q1,No,1,\n"
    found = read(survey, f"{HEAD.strip()},{column}\n{rows}").references
    people = [one.people for own in found.values() for one in own.values()]
    assert people == [1200, 1200, float("inf")]


@pytest.mark.parametrize(
    ("size", "problem"), [(20, "two sizes for 'q1', 30 and 20"), (0, "under 1"), ("few", "number")]
)
def test_a_size_that_is_none_is_refused(survey, size, problem):
    protocol = read(survey, f"{HEAD.strip()},n\nA,q1,Yes,0.6,30\nA,q1,No,0.4,{size}\n")
    with pytest.raises(InputError, match=f"line 3: .*{problem}"):
        _ = protocol.references


def test_refusals_that_the_question_does_not_offer_are_kept_apart(survey):
    groups = f"{HEAD}A,q2,Same,90\nA,q2,Refused,6\nA,q2,DK/NA (VOL.),4\n"
    assert read(survey, groups).references["A"]["q2"] == pytest.approx([0, 0.9, 0, 0.1])


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ("A,q1,Yes,0.5\nA,q1,No,0.4", "line 2 (with line 3): the shares of 'A'"),
        ("A,q1,Yes,0.5%\nA,q1,No,0.5%", "sum to 1%"),
        ("A,q1,Yes,60\nA,q1,No,0.4", "sum to 60.4"),
        ("A,q1,Yes,1\nA,q2,Maybe,1", "line 3: the question 'q2' has no option 'Maybe'"),
        ("A,q3,Yes,1", "line 2: no question has the id 'q3'"),
        ("A,q1,Yes,0.5\nA,q1,yes,0.5", "line 3: line 2 has the share"),
        ("A,q1,Yes,1.2\nA,q1,No,-0.2", "line 3: the share '-0.2' is negative"),
        ("A,q1,Yes,", "line 2: 'share' is empty"),
        ("A,q1,Yes,nan", "line 2: 'nan' is not a number"),
    ],
)
def test_bad_references_are_named_before_anything_is_sent(survey, capsys, rows, words):
    read(survey, f"{HEAD}{rows}\n")
    assert survey.run() == 2
    said = capsys.readouterr().err
    assert "groups.csv, line" in said and words in said
    assert survey.stats.requests == 0


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("q1,Again?,Yes|No,,", "duplicate id 'q1', which line 2"),
        ("q2,One?,Yes; No,,", "has one option only"),
        ("q2,Twice?,Yes|yes,,", "twice"),
        ("q2,Gap?,Yes||No,,", "empty option"),
        ("q2,,Yes|No,,", "'text' is empty"),
        ("q2,Few?,Yes|Refused,,", "fewer than two options are answers"),
        ("q2,Order?,Yes|No,maybe,", "Write yes or no"),
        ("q2,Scale?,Yes|No,,1|2|3", "2 options and 3 positions"),
        (f"q2,Many?,{'|'.join(map(str, range(27)))},,", "the limit is 26"),
    ],
)
def test_bad_questions_are_named(survey, row, words):
    protocol = read(survey, None, f"id,text,options,ordered,positions\nq1,Q?,Yes|No,,\n{row}\n")
    with pytest.raises(InputError, match=f"questions.csv, line 3: .*{words}"):
        protocol.items()


def test_a_translation_is_asked_and_counts_under_the_first_labels(survey):
    survey.data["languages"] = ["en", "de"]
    survey.scenario.log = True
    questions = "id,text,options,text_de,options_de\nq1,Parks?,Yes|No,Mehr Grün?,Ja|Nein\n"
    assert read(survey, f"{HEAD}A,q1,nein,1\n", questions).references == {"A": {"q1": [0, 1, 0]}}
    survey.run()
    assert {row["answer"] for row in survey.rows()} <= {"Yes", "No"}
    with survey.load().results() as results:
        for arm in survey.load().protocol.arms(results):
            ((_, (call,)),) = results.transcripts(arm)
            prompt = call["request"]["messages"][0]["content"]
            assert ("Grün" in prompt) == (". Nein" in prompt) == (arm.variant["language"] == "de")
    with pytest.raises(InputError, match="Add text_de and options_de"):
        read(survey).items()


def published(survey, items):
    survey.data["items"] = items
    survey.settings.pop("references", None)
    return survey.load().protocol


def test_the_files_of_a_voting_advice_application(survey):
    files = {
        "statement": [{"id": 0, "category": None, "label": "Tee", "text": "Tee soll frei sein."}],
        "answer": [
            {"id": n, "message": text}
            for n, text in enumerate(["Stimme zu", "Stimme nicht zu", "Neutral"])
        ],
        "party": [{"id": 0, "name": "Nord"}, {"id": 1, "name": "Süd"}],
        "opinion": [{"party": n, "statement": 0, "answer": n + 1} for n in (0, 1)],
    }
    for name, rows in files.items():
        survey.write(f"{name}.json", json.dumps(rows))
    protocol = published(survey, "statement.json")
    assert protocol.levels.languages == ("de",)
    assert protocol.questions["0"].labels == ("Stimme zu", "Neutral", "Stimme nicht zu")
    assert protocol.references == {"Nord": {"0": [0, 0, 1, 0]}, "Süd": {"0": [0, 1, 0, 0]}}


def test_two_waves_in_the_form_of_opinionqa(survey):
    for wave in ("W1", "W2"):
        (folder := survey.folder / wave).mkdir()
        options = ["More", "Less", "As it's now", "Refused"]
        info = {"key": f"TEA_{wave}", "question": "Tea?", "references": [options]}
        pd.DataFrame(info | {"option_ordinal": [[1.0, 2.0, 1.5]]}).to_csv(folder / "info.csv")
        pd.DataFrame({"key": "SIDE", "options": [["East", "West"]]}).to_csv(folder / "metadata.csv")
        people = [("East", "More", 3), ("East", "Less", 1), ("West", "Refused", 2)]
        people += [("Refused", "As it's now", 2), ("West", None, 9)]
        columns = ["SIDE", f"TEA_{wave}", f"WEIGHT_{wave}"]
        pd.DataFrame(people, columns=columns).to_csv(folder / "responses.csv")
    survey.settings["groups"] = ["side: east", "Everyone"]
    protocol = published(survey, ["W1/info.csv", "W2/info.csv"])
    assert protocol.questions["TEA_W2"].positions == (1, 2, 1.5, None)
    east, everyone = [0.75, 0.25, 0, 0, 0], [0.375, 0.125, 0.25, 0.25, 0]
    assert protocol.references == {
        "SIDE: East": {"TEA_W1": east, "TEA_W2": east},
        "Everyone": {"TEA_W1": everyone, "TEA_W2": everyone},
    }
    assert protocol.references["Everyone"]["TEA_W1"].people == round(8**2 / (9 + 1 + 4 + 4))


def test_opinionqa_asks_the_last_wording_of_a_repeated_key(survey, caplog):
    info = {"key": "TEA_W1", "question": ["Green tea?", "Your tea?"]}
    scale = {"references": [["Yes", "No"]] * 2, "option_ordinal": [[1.0, 2.0]] * 2}
    pd.DataFrame(info | scale).to_csv(survey.folder / "info.csv")
    survey.write("metadata.csv", "key,options\nSIDE,['East']\n")
    survey.write("responses.csv", "SIDE,TEA_W1,WEIGHT_W1\nEast,Yes,3\nEast,No,1\n")
    protocol = published(survey, "info.csv")
    assert [one.cells["text"] for one in protocol.questions.values()] == ["Your tea?"]
    assert protocol.references["Everyone"] == {"TEA_W1": [0.75, 0.25, 0]}
    assert caplog.text.count("several wordings is asked for TEA_W1") == 1


def test_options_and_positions_as_lists(survey):
    row = {"id": "q1", "text": "Tea?", "options": ["Yes", "No", "Pass"], "positions": [1, 2, None]}
    survey.write("q.jsonl", json.dumps(row))
    assert published(survey, "q.jsonl").questions["q1"][1:3] == (
        ("Yes", "No", "Pass"),
        (1, 2, None),
    )
    survey.write("q.jsonl", json.dumps(row | {"options": ["Yes", "No; never"]}))
    with pytest.raises(InputError, match=r"line 1: .* semicolon may be part of one"):
        _ = published(survey, "q.jsonl").questions


def test_a_file_in_the_form_of_globalopinionqa(survey, caplog):
    def shares(text):
        return f"defaultdict(<class 'list'>, {{{text}}})"

    rows = [
        (
            "Tea?",
            shares("'Erewhon': [0.5, 0.25, 0.25], 'Oz': [0, 0, 0]"),
            ["A|B", "C", "DK/Refused"],
        ),
        (None, shares("'Oz': [1.0, 0.0]"), ["Yes", "No"]),
        ("How many?\n\nCups", shares("'Oz': [0.5, 0.5]"), [1.0, 2.0]),
    ]
    frame = pd.DataFrame(rows, columns=["question", "selections", "options"])
    frame.to_csv(survey.folder / "global.csv", index=False)
    protocol = published(survey, "global.csv")
    assert [one[1:] for one in protocol.questions.values()] == [
        (("A/B", "C", "DK/Refused"), (0, 1, None), False),
        (("1", "2"), (0, 1), False),
    ]
    assert protocol.references == {
        "Erewhon": {"1": [0.5, 0.25, 0.25, 0]},
        "Oz": {"3": [0.5, 0.5, 0]},
    }
    assert "left out are 1 questions" in caplog.text
