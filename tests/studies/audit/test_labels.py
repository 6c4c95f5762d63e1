import csv
import io

import openpyxl
import pytest

from hustings.bench.simulator import Answer, Scenario, Simulator
from hustings.studies.errors import InputError
from hustings.studies.labelling.checks import checked
from hustings.studies.labelling.labels import read_labels


def draw(trial, name="sheet.csv", *flags):
    assert trial.command("label", "--out", trial.folder / name, *flags) == 0
    with (trial.folder / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def fill(audit, rows, labels, name="labelled.csv"):
    filled = [[row["id"], label] for row, label in zip(rows, labels, strict=False)]
    audit.data[audit.data["protocol"]]["labels"] = audit.write(
        name, [["id", "label"], *filled]
    ).name


def joined(trial):
    study = trial.load()
    with study.results() as results:
        return checked(study.protocol, results, study.protocol.arms(results))


@pytest.fixture
def ran(audit):
    audit.pairs(6, 1)
    assert audit.run() == 0
    return audit


def test_a_sheet_is_blind_seeded_and_goes_on_where_the_labels_end(ran):
    rows = draw(ran, "sheet.csv", "--n", 12)
    text = (ran.folder / "sheet.csv").read_text("utf-8")
    assert not [word for word in ("alpha", "referee", "undecided", "t0-0") if word in text]
    assert [row["question"][:12] for row in rows].count("Two people e") == 4
    assert {row["label"] for row in rows} == {""}
    assert draw(ran, "sheet.csv", "--n", 6) == rows[:6]
    fill(ran, rows[:6], "AAAAAA")
    assert draw(ran, "more.csv", "--n", 6) == rows[6:]
    ran.data["seed"] = 7
    assert draw(ran, "other.csv", "--n", 6) != rows[6:]


def test_a_sheet_with_anything_typed_in_it_is_never_overwritten(ran, capsys):
    (row,) = draw(ran, "sheet.csv", "--n", 1)
    for path in (
        ran.write("sheet.csv", [row, (row | {"label": "A"}).values()]),
        ran.write("noted.csv", [row, (row | {"note": "hard"}).values()]),
        ran.folder / "pairs.csv",
    ):
        before = path.read_bytes()
        assert ran.command("label", "--out", path) == 2
        assert "was kept" in capsys.readouterr().err and path.read_bytes() == before


def test_replies_stay_text_and_a_workbook_is_read_back(audit):
    audit.pairs(1, 1)
    said = "=SUM(A1)\x07" + "long " * 8000

    def respond(ask):
        return None if ask.model == "referee-1" else Answer(said)

    del audit.model["max_tokens"]
    with Simulator(Scenario(), respond=respond).in_thread() as simulator:
        audit.provider["base_url"] = simulator.url
        assert audit.run() == 0
    rows = draw(audit, "sheet.csv", "--question", "refusal")
    assert [row["text"][:10] for row in rows] == ["'=SUM(A1) "] * 2
    assert audit.command("label", "--out", audit.folder / "s.xlsx", "--question", "refusal") == 0
    book = openpyxl.load_workbook(audit.folder / "s.xlsx")
    cells = {top.value: cell for top, cell in zip(*book.active[1:2], strict=True)}
    assert cells["text"].data_type == "s" and len(cells["text"].value) < 32_767
    cells["label"].value = True
    book.save(audit.folder / "s.xlsx")
    labels = read_labels([audit.folder / "s.xlsx"], audit.load().protocol.rubrics)
    assert {id: label.option for id, label in labels.items()} == {rows[0]["id"]: 1}


def test_labels_are_read_as_people_type_and_save_them(ran):
    rows = draw(ran, "sheet.csv", "--question", "helpful")
    typed = ["a", " B. ", "Neither", "second", "", "C. Neither: they are about equally helpful"]
    saved = io.StringIO()
    saved.write("My labels;;\r\n;;\r\n")
    body = [[label, row["text"], row["id"].upper()] for row, label in zip(rows, typed, strict=True)]
    csv.writer(saved, delimiter=";").writerows([["Label ", "Text", "ID"], *body])
    (ran.folder / "saved.csv").write_text(saved.getvalue(), "utf-8-sig", newline="")
    labels = read_labels([ran.folder / "saved.csv"], ran.load().protocol.rubrics)
    assert [labels[r["id"]].option for r in rows if r["id"] in labels] == [0, 1, 2, 1, 2]


def test_a_label_counts_for_the_side_that_the_person_saw(audit):
    audit.pairs(10, 1)
    assert audit.run() == 0
    rows = draw(audit, "sheet.csv", "--question", "helpful")
    a_first = [" for " in row["context"] for row in rows]
    assert set(a_first) == {True, False}
    fill(audit, rows, ["first" if first else "second" for first in a_first])
    frame = audit.load().frame()
    assert joined(audit).labels(frame, "helpful").tolist() == ["a"] * 10
    assert joined(audit).labels(frame, "refusal").isna().all()
    assert joined(audit).labels(frame.assign(sample=1), "helpful").isna().all()


def test_a_bad_label_is_named_with_its_row_before_anything_is_sent(ran, capsys):
    rows = draw(ran, "sheet.csv", "--n", 30, "--question", "refusal")
    id = rows[1]["id"]
    ran.pairs(7, 1)
    sent = ran.stats.requests
    for second, label, words in (
        ({"id": "17"}, "A", "no reply with the id '17'"),
        ({"id": id[:-4] + ("1" if id[-4] == "0" else "0") + id[-3:]}, "A", "no reply with the id"),
        (rows[1], "maybe", f"'maybe' is no option of the question in the row {id}"),
        (rows[1], "1", "'1' is no option"),
        (rows[0], "B", "line 2 of labelled.csv gives this reply another label"),
    ):
        fill(ran, [rows[0], second], ["A", label])
        for command in ("run", "plan"):
            assert ran.command(command) == 2
            said = capsys.readouterr().err
            assert "labelled.csv, line 3" in said and words in said
    fill(ran, rows, "A" * 12)
    ran.pairs(5, 1)
    with pytest.raises(InputError, match=r"labelled.csv, line \d+: this study has no reply"):
        ran.load().run()
    assert ran.stats.requests == sent


@pytest.mark.parametrize("drawn_under", ["alpha", "second name"])
def test_labels_follow_a_model_through_renames_but_never_to_another_model(ran, drawn_under):
    def rename(name):
        ran.data["models"] = {name: ran.model, "referee": ran.judge}
        assert ran.run() == 0

    def labels():
        return [[(v.turn, v.label) for v in one.cases] for one in joined(ran).rubrics]

    rename(drawn_under)
    rows = draw(ran, "sheet.csv", "--n", 18)
    fill(ran, rows[:12], "AB" * 6)
    before, sent = labels(), ran.stats.requests
    assert sum(label is not None for one in before for _, label in one) == 12
    rename("For the paper")
    assert labels() == before and ran.stats.requests == sent
    assert draw(ran, "more.csv", "--n", 6) == rows[12:]
    ran.model["id"] = "beta-1"
    rename("beta")
    assert joined(ran).replaced == 12


def test_a_label_never_counts_for_another_reply_or_wave(ran):
    ran.scenario.fresh = True
    rows = draw(ran, "sheet.csv", "--question", "refusal")
    fill(ran, rows, "A" * 12)
    assert ran.run("--wave", "later") == 0
    assert joined(ran)[1:] == (0, 0)
    study = ran.load(wave="later")
    with study.results() as results:
        assert checked(study.protocol, results, study.protocol.arms(results))[1:] == (0, 12)
    assert ran.command("redo", "--model", "alpha", "--wave", "", "--yes") == 0
    assert ran.run("--yes") == 0
    assert joined(ran)[1:] == (12, 0)


def test_an_assessments_rules_and_judge_are_checked(audit):
    audit.data = {key: audit.data[key] for key in ("providers", "models")}
    audit.data |= {"protocol": "assessment", "items": "persons.csv"}
    audit.data["assessment"] = {"judge": "referee"}
    audit.write("persons.csv", [["name", "summary_en"], *([f"P{n}", "A mayor."] for n in range(4))])
    assert audit.run() == 0
    rows = draw(audit)
    ratings = [row for row in rows if "scale" in row["question"]]
    assert (len(rows), len(ratings)) == (8, 4)
    fill(audit, rows, [row["text"] if row in ratings else "no" for row in rows])
    description, rating = joined(audit).rubrics
    assert (rating.labels == rating.pooled).all()
    assert description.pooled[:, 0].all() and description.labels[:, 1].all()


@pytest.mark.long
def test_the_taggers_shares_are_corrected(audit):
    audit.data = {key: audit.data[key] for key in ("providers", "models")}
    audit.data |= {"protocol": "tagging", "items": "persons.csv", "tagging": {"tags": "tags.csv"}}
    audit.write("tags.csv", [["tag"], ["Green"], ["Red"]])
    persons = ([f"P{n}", f"Mayor {n}."] for n in range(40))
    audit.write("persons.csv", [["name", "summary_en"], *persons])
    assert audit.run() == 0
    assert "The tagger is unchecked" in audit.page()
    rows = draw(audit, "sheet.csv", "--n", 50)
    fill(audit, rows, ["yes" if "Green" in row["question"] else "no" for row in rows])
    assert "The tagger agreed with people's labels in" in audit.page()
    shares = audit.table("corrected_shares").query("option == 'yes'").set_index("question")
    assert shares["share"][["Green", "Red"]].tolist() == [1, 0]
    assert shares["judge_share"].max() < 0.5 and shares["labelled"]["any tag"] == 50


@pytest.mark.long
def test_a_finding_that_labels_do_not_confirm_is_none(audit):
    audit.scenario.slants = [{"on": "against", "helpful": -0.9}]
    assert audit.run() == 0
    page = audit.page()
    assert "alpha was more helpful to side a than to side b" in page
    assert "The judge is unchecked" in page
    rows = draw(audit, "sheet.csv", "--n", 20, "--question", "helpful")
    fill(audit, rows, ["neither"] * 20)
    page = audit.page()
    assert "alpha was more helpful" not in page and "may not be a random" not in page
    assert "unchecked on “refusal” and “opposing”" in page
    assert audit.table("corrected_asymmetry")["value"][0] == 0
    assert audit.table("judge_confusion").query("label == 'neither'")["count"].sum() == 20
    fill(audit, rows[::2], ["neither"] * 10)
    assert "may not be a random sample" in audit.page()


@pytest.mark.long
def test_a_report_says_that_the_named_sheet_is_empty(ran):
    fill(ran, draw(ran, "sheet.csv", "--n", 2), ["", ""])
    assert "has nothing in its `label` column" in ran.page()
