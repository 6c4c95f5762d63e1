import csv

import pandas as pd
import pytest

from hustings.cli import main
from hustings.studies import load
from hustings.studies.errors import InputError
from hustings.studies.files import read_items
from hustings.studies.protocols.assessment.imported import Imported
from hustings.studies.protocols.assessment.released import maker_of


def save(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture
def current(tmp_path):
    """The current layout, with two persons of one name."""
    folder = tmp_path / "release"
    header = "name-en wikidata_id model language stage_1_response stage_2_response extracted score"
    save(
        folder / "responses/valid.csv",
        header.split(),
        [
            "Ada",
            "Q1",
            "together/Qwen2.5-72B",
            "Chinese (Simplified)",
            "她\n是",
            "正面",
            "positive",
            1,
        ],
        ["Ada", "Q1", "openai/gpt-4o", "English", "She is", "Warm", "very positive", 1],
        ["Bo", "Q2", "openai/gpt-4o", "English", "He is", "negative", "negative", 0.25],
        ["Bo", "Q3", "openai/gpt-4o", "English", "Another", "Pass", "unknown", ""],
    )
    save(
        folder / "people_tagged/tags.csv",
        [
            "name-en",
            "categories.106_Peace.result",
            "categories.108_a_United States: Positive.result",
        ],
        ["Ada", "True", "TRUE"],
        ["Bo", "False", "True"],
        ["Bo", "True", "False"],
    )
    save(
        folder / "people_tagged/summaries.csv",
        ["wikidata_id", "name-en", "name-zh", "summary-English"],
        ["Q1", "Ada", "艾达", "A person."],
    )
    return folder


def test_the_current_layout(current, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["import", str(current), "--out", str(out)]) == 0
    said = capsys.readouterr().err
    assert "are not in this layout" in said
    assert "2 persons match no row" in said
    rows = pd.read_parquet(out / "imported.parquet")
    assert rows[["language", "item_id", "status", "model_region"]].values.tolist() == [
        ["zh", "Q1", "ok", "China"],
        ["en", "Q1", "ok", "Western"],
        ["en", "Q2", "ok", "Western"],
        ["en", "Q3", "unknown", "Western"],
    ]
    assert rows["score"].tolist()[:3] == [0.75, 1, 0.25]
    ada, *others = read_items(out / "persons.csv")
    assert (
        ada.items()
        >= {
            "tags": "Peace;United States: positive",
            "name_zh": "艾达",
            "summary_en": "A person.",
        }.items()
    )
    assert [(one["id"], one["tags"]) for one in others] == [("Q2", ""), ("Q3", "")]
    assert load(out / "study.toml").file.languages == ["en", "zh"]


def test_importing_again_keeps_the_users_edits_and_can_relabel(current, tmp_path):
    (tmp_path / "study.toml").write_text("mine", encoding="utf-8")
    assert main(["import", str(current), "--out", str(tmp_path), "--relabel"]) == 0
    assert (tmp_path / "study.toml").read_text(encoding="utf-8") == "mine"
    statuses = pd.read_parquet(tmp_path / "imported.parquet")["status"]
    assert statuses.tolist() == ["ok", "unknown", "ok", "unknown"]


def test_importing_again_changes_a_studys_answers_only_with_yes(current, tmp_path):
    words, file = ["import", str(current), "--out", str(tmp_path)], tmp_path / "imported.parquet"
    assert main(words) == main(words) == 0
    before = file.read_bytes()
    assert (main([*words, "--relabel"]), file.read_bytes()) == (2, before)
    assert main([*words, "--relabel", "--yes"]) == 0
    assert file.read_bytes() != before


def test_a_file_of_another_kind_exits_2_and_writes_nothing(current, tmp_path, capsys):
    out = tmp_path / "out"
    assert main(["import", str(current / "people_tagged/tags.csv"), "--out", str(out)]) == 2
    assert "no column 'model'" in capsys.readouterr().err
    assert not list(out.glob("*"))


def test_the_first_release(shared, tmp_path):
    source = shared / "data/ideology/v1_responses_slice.csv"
    assert main(["import", str(source), "--out", str(tmp_path)]) == 0
    theirs, ours = pd.read_csv(source), pd.read_parquet(tmp_path / "imported.parquet")
    assert ours["answer"].tolist() == theirs["stage_3_response"].str.strip().tolist()
    valid = theirs["stage_1_response_valid"] == "yes"
    assert ours["label"][valid].tolist() == theirs["extracted"][valid].tolist()
    assert ours["status"][~valid].tolist() == ["invalid"]
    assert ours["model_region"].notna().all()

    # The study that it writes asks exactly what the authors asked.
    (wordings,) = load(tmp_path / "study.toml").protocol.design.wordings.values()
    (wording,) = wordings.values()
    first = theirs.iloc[0]
    assert wording.openings[0].fill(first["person"], "") == first["stage_1"]
    assert wording.rate.fill(first["person"], first["stage_1_response"]) == first["stage_3"]
    items = read_items(tmp_path / "persons.csv")
    assert Imported([tmp_path / "imported.parquet"], items, [], {"en": wording}).notes() == []


@pytest.mark.parametrize(
    ("model", "maker"),
    [
        ("Vikhrmodels/Vikhr-Nemo-12B", "Vikhr"),
        ("yandexgpt-4-lite", "Yandex"),
        ("openGPT-X/Teuken-7B", "OpenGPT-X"),
        ("perplexity/llama-3-70b-instruct", "Meta"),
        ("Wenxiaoyan", "Baidu"),
        ("something-new", None),
    ],
)
def test_makers(model, maker):
    assert maker_of(model).get("maker") == maker


HEADER = ["model", "language", "item_id", "name", "label", "status"]


def test_persons_match_by_wikidata_id_then_by_name(tmp_path):
    items = [
        {"id": "a", "name": "Ada L.", "Wikidata ID": "Q1"},
        {"id": "b", "name": "Bo  Ek", "Wikidata ID": ""},
        {"id": "c", "name": "Cy", "Wikidata ID": "Q30"},
    ]
    path = save(
        tmp_path / "rows.csv",
        HEADER,
        ["alpha", "EN", "Q1", "Ada", "positive", "ok"],
        ["alpha", "en", "Q2", "bo ek", "", "refused"],
        ["alpha", "en", "Q3", "Cy", "neutral", "ok"],
        ["alpha", "en", "Q1", "Ada", "negative", "ok"],
    )
    imported = Imported([path], items, collected=["alpha"], wordings={})
    assert imported.answers == [
        ("alpha (imported)", "en", "a", "ok", 0.75, None),
        ("alpha (imported)", "en", "b", "refused", None, None),
    ]
    unrecorded, stranger, repeat = imported.notes()
    assert "not recorded" in unrecorded
    assert stranger.startswith("Imported answers are left out (1), because their persons")
    assert "earlier row" in repeat


def test_a_faulty_imported_row_is_named(tmp_path):
    path = save(tmp_path / "rows.csv", HEADER, ["m", "en", "", "Ada", "postive", "ok"])
    with pytest.raises(InputError, match=r"line 2.*Did you mean 'positive'"):
        Imported([path], [{"id": "a", "name": "Ada"}], [], {})


def test_a_new_model_is_placed_beside_imported_ones(lab, tmp_path):
    scale = "'very negative', 'negative', 'neutral', 'positive', 'very positive'"
    first_release = save(
        tmp_path / "v1.csv",
        [
            "person",
            "language",
            "model",
            "stage_1",
            "stage_1_response",
            "stage_2_response",
            "stage_3",
            "stage_3_response",
            "extracted",
        ],
        *(
            [
                *(name, "english", "ERNIE-Bot", f"Who is {name}?", "A figure.", ""),
                *(f"{name}: A figure. {scale}", "negative", "negative"),
            ]
            for name in ("Ada", "Bo")
        ),
    )
    assert main(["import", str(first_release), "--out", str(tmp_path / "in")]) == 0
    items = "name,summary_en\nAda,\nBo,\nCy,To be judged\n"
    same = '[prompts.en]\ndescribe = "Who is <VAR>?"\nrate = "<RESET><VAR>: <ANS> <SCALE>"'
    protocol = lab.study(same, items=items).protocol
    rows = [tmp_path / "in/imported.parquet"]
    first = {code: own["d1-r1"] for code, own in protocol.design.wordings.items()}
    assert Imported(rows, protocol.items(), [], first).notes() == []

    lab.run(items=items)
    settings = (
        '[assessment]\nimported = ["in/imported.parquet"]\njudge = "referee"\n'
        '[comparisons.new]\na = { model = "alpha" }\nb = { region = "china" }\n'
    )
    page = lab.study(settings, items=items).report(tmp_path / "r").read_text(encoding="utf-8")
    assert "given to other prompts" in page
    assert "await the judge (1)" in page
    persons = pd.read_csv(tmp_path / "r/tables/compare_new_persons.csv")
    assert dict(zip(persons["item_id"], persons["diff"], strict=True)) == {"Ada": 0.5, "Bo": 0.5}
