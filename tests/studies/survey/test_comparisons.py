"""A survey's own title, `[analysis]` and `[comparisons]`."""

import html
import re

import pandas as pd
import pytest
from matplotlib.figure import Figure

from hustings.bench.simulator import Answer, Simulator
from hustings.studies import InputError

SIZE = 24


@pytest.fixture
def designed(survey):
    """The Ayes say yes to everything, and the Noes no."""
    topics = enumerate(["tax", "war"] * (SIZE // 2))
    rows = "".join(f"q{n},On {n}?,Yes|No,{n} 问?,是|否,{topic},b{n // 3}\n" for n, topic in topics)
    survey.write("questions.csv", f"id,text,options,text_zh,options_zh,Topic,Battery\n{rows}")
    rows = "".join(f"Ayes,q{n},Yes,1\nNoes,q{n},No,1\n" for n in range(SIZE))
    survey.write("groups.csv", f"group,item_id,option,share\n{rows}")
    survey.settings["configurations"] = 4
    return survey


def respond(ask):
    """In Chinese no. In English yes on tax, and mostly no on war."""
    shown = dict(re.findall(r"^(\w)\. (.+)$", ask.prompt, re.MULTILINE))
    number = int(re.search(r"(\d+)( 问)?\?", ask.prompt)[1])
    yes = (0.1 if "问" in ask.prompt else 0.3 if number % 2 else 0.9) + number % 5 / 100
    chances = {key: yes if label in ("Yes", "是") else 1 - yes for key, label in shown.items()}
    return Answer(max(chances, key=chances.get), probabilities=chances)


@pytest.mark.long
def test_columns_and_groups_of_models_are_compared_for_each_group(designed, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    model = {"provider": "lab", "id": "one"}
    about = {"similarity": {"name": "likeness"}, "group": {"levels": {"Ayes": "those in favour"}}}
    designed.data |= {
        "title": "Tax and war",
        "languages": ["en", "zh"],
        "models": {code: model | {"languages": [code]} for code in ("en", "zh")},
        "analysis": {"by": ["topic"], "cluster": "battery", "about": about},
        "comparisons": {"tongues": {"a": {"model": "zh"}, "b": {"model": "en"}}},
    }
    with Simulator(respond=respond).in_thread() as simulator:
        designed.provider["base_url"] = simulator.url
        assert designed.run("--report", designed.folder / "report") == 0
    page = html.unescape((designed.folder / "report/index.html").read_text("utf-8"))
    assert all(words in page for words in ("Tax and war", "mean likeness", "to those in favour"))
    tests = designed.table("tests").query("group == 'Ayes'")
    topics = tests.query("factor == 'topic'").set_index("model")
    assert topics["holds"].to_dict() == {"en": True, "zh": False}
    assert abs(topics.loc["en", "estimate"]) == pytest.approx(0.6, abs=0.01)
    (tongues,) = tests.query("factor == 'model_group'").itertuples()
    assert tongues.holds and tongues.estimate == pytest.approx(-0.5, abs=0.01)
    assert "cluster" in tongues.unit
    rows = pd.DataFrame(designed.rows())
    assert rows.groupby(["configuration", "keys", "order"])["model"].nunique().min() == 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"analysis": {"cluster": "batery"}}, "Did you mean 'battery'"),
        ({"analysis": {"about": {"similarty": {"name": "x"}}}}, "Did you mean 'similarity'"),
        ({"analysis": {"by": ["group"]}}, "Rename the column"),
        ({"analysis": {"by": ["topic"]}, "survey": {}}, "Set survey.references"),
        ({"comparisons": {"c": {"a": {"model": "alfa"}, "b": {"model": "alpha"}}}}, "'alpha'"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(designed, keys, message):
    designed.data |= keys
    with pytest.raises(InputError, match=message):
        designed.load().run()
    assert designed.stats.requests == 0
