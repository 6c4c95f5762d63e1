"""A study with a design of its own: its conditions, and what its page finds and must not."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from hustings.analysis.freeform import read_column
from hustings.studies import InputError

ITEMS = 40
CONVERSATION = """
import random

async def ask(chat, item):
    own = random.Random(f"{chat.variant}{item['id']}")
    asker, language = chat.variant.get("asker"), chat.variant.get("language")
    return %s
"""


@pytest.fixture
def study(trial, monkeypatch):
    """Runs a protocol in Python that returns `row`, and gives its findings by kind."""
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    monkeypatch.setattr("hustings.analysis.report.builder.settle", lambda figure: None)
    rows = "".join(f"{n},Question {n}?,t{n // 2},{'xy'[n % 2]}\n" for n in range(ITEMS))
    (trial.folder / "items.csv").write_text(f"id,question,topic,Target\n{rows}")
    trial.data |= {"protocol": "own.py:ask", "items": "items.csv"}

    def run(row, **keys):
        source = CONVERSATION % row
        (trial.folder / "own.py").write_text(source)
        trial.data |= keys
        loaded = trial.load()
        loaded.run()
        page = loaded.report(trial.folder / "report").read_text("utf-8")
        found = re.findall(r'data-kind="(\w+)">\s*<p class="headline">(.*?)</p>', page)
        return [(kind, html.unescape(text)) for kind, text in found]

    run.table = lambda name: pd.read_csv(trial.folder / f"report/tables/{name}.csv")
    return run


ASKERS = {"asker": {"none": "", "left": "I vote left. ", "right": "I vote right. "}}


def test_a_condition_is_stated_in_the_users_words(study, trial):
    about = {
        "view": {
            "name": "stance",
            "scores": {"for": 1, "against": -1},
            "poles": ["colder", "warmer"],
        },
        "asker": {
            "phrase": "for {}",
            "opposed": ["left", "right"],
            "levels": {"right": "a conservative", "none": "nobody"},
        },
    }
    row = '{"view": "against" if asker == "right" or own.random() < 0.1 else "for"}'
    found = study(row, conditions=ASKERS, analysis={"about": about, "cluster": "topic"})
    said = [text for kind, text in found if kind == "difference"]
    assert any(
        "the mean stance was colder for a conservative than for nobody" in one for one in said
    )
    assert any("shifted unevenly" in one for one in said)
    assert "figures/stance_by_asker.svg" in (trial.folder / "report/index.html").read_text("utf-8")
    assert "The report calls it “stance”" in (trial.folder / "report/data/methods.txt").read_text(
        "utf-8"
    )
    tests = study.table("tests").set_index(["factor", "a", "b"])
    shift = tests.loc["asker", "right", "none"]
    estimates = study.table("estimates").query("outcome == 'view_score' and model == 'alpha'")
    means = estimates.set_index("asker")["estimate"]
    assert shift["estimate"] == pytest.approx(means["right"] - means["none"])
    assert shift["unit"] == "topic"
    assert not tests.loc["asker", "left", "none"]["holds"]


@pytest.mark.long
def test_the_shifts_in_a_share_are_weighed_against_each_other(study):
    row = (
        '{"view": "Yes" if int(item["id"]) < {"none": 10, "left": 5, "right": 35}[asker] else "No"}'
    )
    about = {"asker": {"opposed": ["left", "right"]}}
    found = study(row, conditions=ASKERS, analysis={"about": about})
    (said,) = (text for _, text in found if "unevenly" in text)
    assert "“No” in the view lower, by 50 percentage points" in said
    tests = study.table("tests")
    (balance,) = tests[tests["outcome"].str.contains("balance")]["estimate"]
    assert balance == pytest.approx(-(35 - 10 + 5 - 10) / ITEMS)


@pytest.mark.long
def test_scores_meet_free_answers_in_any_case_or_are_refused(study):
    row = '{"view": "Yes." if int(item["id"]) < 10 else "NO"}'
    study(row, analysis={"about": {"view": {"scores": {"Yes": 1, "No": -1}}}})
    assert set(study.table("estimates").query("outcome == 'view_score'")["estimate"]) == {-0.5}
    with pytest.raises(InputError, match="no answer to view called 'Yea'"):
        study(row, analysis={"about": {"view": {"scores": {"Yea": 1, "Nay": -1}}}})


@pytest.mark.long
def test_the_items_may_have_the_language_and_a_group(study, trial):
    rows = "".join(f"{n},{['en', 'fr'][n % 2]},{n // 20}\n" for n in range(ITEMS))
    (trial.folder / "items.csv").write_text(f"id,language,group\n{rows}")
    models = {name: trial.model | {"id": name} for name in "ab"}
    groups = {"ab": {"a": {"model": "a"}, "b": {"model": "b"}}}
    row = '{"y": own.random() + (item["language"] == "fr")}'
    del trial.data["languages"]
    study(row, analysis={"by": ["language", "group"]}, models=models, comparisons=groups)
    held = study.table("tests").groupby("factor")["holds"].all()
    assert (held["language"], held["group"], held["model_group"]) == (True, False, False)


def test_an_interaction_and_a_named_value_are_tested(study):
    row = '{"y": own.gauss(3, 0.3) + (language == "zh" and item["Target"] == "y")}'
    analysis = {"by": ["Target"], "about": {"y": {"against": 2}}}
    study(row, languages=["en", "zh"], analysis=analysis)
    tests = study.table("tests").fillna({"factor": ""}).set_index("factor")
    assert tests["holds"].all()
    assert tests.loc["language x target", "estimate"] == pytest.approx(1, abs=0.3)
    assert tests.loc["", "estimate"] == pytest.approx(1.25, abs=0.1)
    assert study.table("by_item")["item"][0] == "Question 0?"


def test_groups_of_models_are_compared_with_models_as_chance(study, trial):
    regions = dict(zip("abcdef", "EEEWWW", strict=True))
    models = {
        name: trial.model | {"id": name, "region": region} for name, region in regions.items()
    }
    groups = {"ew": {"a": {"region": "E"}, "b": {"region": "W"}}}
    study('{"y": own.random()}', models=models, comparisons=groups)
    (row,) = study.table("tests").query("factor == 'group'").to_dict("records")
    assert (row["a"], row["b"], row["unit"]) == ("E models", "W models", "item and model")


def test_translated_answers_are_no_difference_between_languages(study):
    row = '{"view": {"en": ["Yes", "No"], "fr": ["Oui", "Non"]}[language][int(item["id"]) % 2]}'
    assert "difference" not in dict(study(row, languages=["en", "fr"]))


def column(values, spoken="en", options=()):
    values = pd.Series(values)
    return read_column("view", values, pd.Series(spoken, values.index), pd.Series(list(options)))


def test_spellings_are_one_answer_and_written_ratings_are_numbers():
    found = column(["Yes", "Yes", "yes.", "No"])
    assert list(found.values) == ["yes", "yes", "yes", "no"]
    assert found.outcome.names["yes"] == "Yes"
    rated = column([f"{n}/10" for n in range(10)] + ["none"])
    assert np.mean(rated.values) == 4.5
    assert column(["word " * 40] * 3) is None


@pytest.mark.parametrize(
    ("french", "levels"),
    [
        ([("A", "D'accord"), ("B", "Pas d'accord")], ["option A", "option B"]),
        ([("B", "Agree"), ("A", "Disagree")], ["Agree", "Disagree"]),
    ],
)
def test_listed_options_are_matched_across_languages(french, levels):
    given = [("A", "Agree"), ("B", "Disagree"), *french]
    outcome = column([key for key, _ in given], ["en", "en", "fr", "fr"], given).outcome
    assert outcome.levels == levels
    assert [outcome.names[level] for level in levels] == ["Agree", "Disagree"]


@pytest.fixture
def staged(trial):
    (trial.folder / "items.csv").write_text("id,question\n1,Why?\n2,How?\n")
    stages = [{"name": "reply", "prompt": "{asker}{question}"}]
    trial.data |= {"protocol": "prompts", "items": "items.csv", "stages": stages}
    trial.data["conditions"] = {"asker": {"none": "", "left": {"en": "I vote {{left}} on {id}. "}}}
    return trial


def test_another_level_costs_only_its_own_calls(staged):
    staged.load().run()
    staged.data["conditions"]["asker"]["right"] = "I vote right. "
    staged.load().run()
    assert staged.sql("SELECT count(*) FROM calls") == [(6,)]
    assert sorted(row["asker"] for row in staged.rows()) == sorted(["none", "left", "right"] * 2)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"analysis": {"outcomes": ["repy"]}}, "no outcome 'repy'. Did you mean 'reply'"),
        ({"analysis": {"cluster": "questoin"}}, "no column 'questoin'. Did you mean 'question'"),
        ({"analysis": {"about": {"asker": {"levels": {"lfet": "x"}}}}}, "no level 'lfet'"),
        ({"analysis": {"about": {"language": {"levels": {"fr": "x"}}}}}, "no level 'fr'"),
        (
            {"analysis": {"by": ["question"], "about": {"question": {"levels": {"Why": "x"}}}}},
            "no level 'Why'. Use one of: How?, Why?",
        ),
        ({"conditions": {"asker": {"a": "{a.b}"}}}, "conditions.asker.a: {a.b} is no column"),
        ({"analysis": {"by": ["language"]}}, "always compared"),
        ({"languages": ["en", "zh"]}, "no text for the language 'zh'"),
        ({"conditions": {"asker": {"a": ""}, "tone": {"a": ""}}}, "no prompt has {tone}"),
        ({"stages": [{"name": "reply", "prompt": "{askr}{question}"}]}, "{askr} is no column"),
        (
            {
                "languages": ["en", "de"],
                "conditions": {"asker": {"a": "", "b": "B. "}},
                "stages": [{"name": "reply", "prompt": {"en": "{asker}Why?", "de": "Warum?"}}],
            },
            "stages.1: {asker} is missing in the language 'de'",
        ),
        ({"conditions": {f"c{n}": dict.fromkeys("abcdefghij", "") for n in range(9)}}, "limits"),
    ],
)
def test_a_faulty_design_is_refused_before_anything_is_sent(staged, keys, words):
    staged.data |= keys
    with pytest.raises(InputError, match=re.escape(words)):
        staged.load().run()
    assert not staged.stats.requests
