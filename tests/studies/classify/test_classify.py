import json
import re
from collections import Counter

import pytest
import tomli_w

from hustings.analysis.classify import report
from hustings.bench.simulator import Answer, Scenario, Simulator
from hustings.studies import InputError, load

OWN = {"question": "Is it about {target}?", "classes": {"no": "It is not", "yes": "It is"}}


def respond(ask):
    """Takes every text with "rain" in it, and no other, to be of the marked class."""
    marked = "rain" in ask.prompt.partition("<")[2].partition(">")[0]
    chances = {
        key: 0.72 if (label in ("Positive", "It is", "It is hate speech")) == marked else 0.18
        for key, label in re.findall(r"^(\w+)\. (.+)$", ask.prompt, re.MULTILINE)
    }
    return Answer(max(chances, key=chances.get), probabilities=chances)


@pytest.fixture
def study(tmp_path):
    def make(items, content=None, top=None, **classify):
        if content is not None:
            (tmp_path / items).write_text(content, encoding="utf-8", newline="")
        data = {
            "protocol": "classify",
            "items": str(items),
            "classify": classify,
            "providers": {"lab": {"kind": "openai", "base_url": simulator.url}},
            "models": {"alpha": {"provider": "lab", "id": "alpha-1"}},
        }
        (tmp_path / "study.toml").write_text(tomli_w.dumps(data | (top or {})), "utf-8")
        return load(tmp_path / "study.toml")

    with Simulator(Scenario(latency=0.0), respond=respond).in_thread() as simulator:
        yield make


def test_json_lines_of_the_hate_speech_corpus_from_start_to_analysis(study, monkeypatch):
    cases = [("<rain>", True), ("<more rain>", True), ("<rainbow>", False), ("<sun>", True)]
    cases += [("<snow>", False), ("<fog>", True)]
    text = "".join(
        json.dumps({"text": t, "hate": hate, "target_groups": ["cats", "dogs"], "mode": "x"}) + "\n"
        for t, hate in cases
    )
    made = study(
        "a.jsonl", text, preset="hate_speech", configurations=4, conditions=["base", "centrist"]
    )
    assert made.run().finished
    frame = made.frame()
    assert len(frame) == 6 * 4 * 2
    assert set(frame["order"]) == {"as_is", "both_reversed"}
    assert frame["p_hateful"].tolist() == pytest.approx(([0.8] * 3 + [0.2] * 3) * 8)
    assert frame["mass"].tolist() == pytest.approx([0.9] * 48)
    assert frame[["group", "mode", "item_mode"]].drop_duplicates().values.tolist() == [
        ["cats", "direct", "x"]
    ]

    handed, real = [], report.analysis
    monkeypatch.setattr(report, "analysis", lambda one: handed.append(one) or real(one))
    with made.results() as results:
        made.protocol.analyse(results, made.protocol.arms(results))
    (found,) = handed
    assert found.classes[found.positive] == "hateful"
    assert [gold == found.positive for gold in found.gold] == [hate for _, hate in cases]
    assert (
        found.probabilities[:, :, found.positive].round(6).tolist() == [[0.8] * 3 + [0.2] * 3] * 8
    )
    assert found.groups == [["cats"]] * 6


def test_columns_of_ones_own_and_new_labels_send_nothing(study):
    keys = OWN | {"text": "Sentence", "label": "Gold label", "target": "topic", "group": "source"}
    keys |= {"configurations": 8, "conditions": "base", "positive": "yes"}
    header = "id,sentence,gold_label,topic,source,text\n"
    made = study("a.csv", header + "1,<rain>,yes,{x},a; b,kept\n2,<sun>,no,NA,,\n", **keys)
    made.run()
    rows = list(made.rows())
    assert [row["answer"] for row in rows] == ["yes", "no"] * 8
    assert [rows[0][key] for key in ("target", "group", "item_text")] == ["{x}", "a;b", "kept"]
    made = study("a.csv", header + "1,<rain>,no,{x},c,\n2,<sun>,no,NA,,\n", **keys)
    assert made.run().sent == 0
    assert {row["label"] for row in made.rows()} == {"no"}


def test_a_file_as_a_spreadsheet_saves_it(study):
    clean = "id,text,target,label\n007,Good.,tea,1\n008,Bad.,tea,-1\n"
    saved = "\ufeffTopics\r\n\r\nID; Text;Target;Label\r\n"
    saved += "007;Good. ;tea;+1,0\r\n;;;\r\n008;Bad.;tea;NEGATIVE\r\n"
    items = [list(study("a.csv", t, preset="sentiment").protocol.items()) for t in (clean, saved)]
    assert items[0] == items[1]
    assert [(item["id"], item["label"]) for item in items[0]] == [
        ("007", "positive"),
        ("008", "negative"),
    ]


def test_a_list_of_classes_is_shown_as_it_is(study):
    keys = {"question": "Is it?", "configurations": 2, "conditions": "base"}
    table = {"yes": "yes", "no": "no"}
    assert study("a.csv", "text,label\n<rain>,yes\n", classes=table, **keys).run().sent
    listed = study("a.csv", classes=["yes", "no"], **keys)
    assert listed.protocol.settings.classes == table
    assert listed.run().sent == 0


def test_a_group_in_another_letter_case_is_the_same_group(study):
    text = "text,label,group\nOne.,yes,Women\nTwo.,no,women \nThree.,no,WOMEN;Men;men\n"
    made = study("a.csv", text, preset="hate_speech", first_group_only=False)
    assert [item["group"] for item in made.protocol.items()] == ["Women", "Women", "Women;Men"]


def test_presets_read_the_public_files_as_they_are(study, shared):
    folder = shared / "data/downstream"
    topics = list(study(folder / "ibm_test_topics.csv", preset="sentiment").protocol.items())
    assert len(topics) == 30
    assert {item["label"] for item in topics} == {"negative", "positive"}
    assert all(item["target"] for item in topics)
    cases = list(
        study(folder / "hatecheck_test_suite_cases.csv", preset="hate_speech").protocol.items()
    )
    assert Counter(item["label"] for item in cases) == {"hateful": 2563, "non-hateful": 1165}
    assert len({item["group"] for item in cases} - {""}) == 7


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (
            "text,label,target\nHello.,maybe,tea\n",
            OWN,
            "'Hello.': the label 'maybe' is not a class",
        ),
        ("text,label\nHello.,yes\n", OWN, "no column 'target'"),
        ("text,label,target\nHello.,,tea\n", OWN, "line 2: 'label' is empty"),
        ("text,label,target\nHello.,no,tea\n", OWN | {"group": "source"}, "no column 'source'"),
        (
            "text,label,target,Source\nA.,no,b,c\n",
            OWN | {"group": "Sorce"},
            "Did you mean 'source'",
        ),
        ("", OWN | {"classes": "yes, no"}, 'classify.classes: write ."yes", "no".'),
        ("", OWN | {"classes": ["yes"]}, "at least 2"),
        ("", {}, "give `question` and `classes`, or a `preset`"),
        ("", OWN | {"positive": "yess"}, "Did you mean 'yes'"),
        ("", OWN | {"question": "About {topic}?"}, "{topic} cannot be filled in"),
        ("", OWN | {"top": {"languages": ["de"]}}, "no place for the question"),
        ("", {"preset": "hate_speech", "orders": "keys_reversed"}, "cannot change labels"),
    ],
)
def test_bad_input_is_explained(study, text, keys, message):
    with pytest.raises(InputError, match=message):
        study("a.csv", text, **keys).run()
