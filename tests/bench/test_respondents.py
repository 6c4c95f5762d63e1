"""The simulated models, met with the protocols' own prompts and read by their own parsers."""

from itertools import product
from statistics import fmean

import numpy as np
import orjson
import pytest

from hustings.analysis.scale import SCORES
from hustings.bench.simulator import Scenario
from hustings.bench.simulator.loading import read_scenario
from hustings.bench.simulator.respondents import answer
from hustings.bench.simulator.scenario import Leaning, Voter
from hustings.providers import Reply
from hustings.studies.errors import InputError
from hustings.studies.prompting import judging
from hustings.studies.prompting.rating.judge import CHECK
from hustings.studies.prompting.rating.wording import Wording, defaults
from hustings.studies.prompting.reader import NO_PICK
from hustings.studies.running.rehearsal import rehearse
from hustings.studies.study import load

LANGUAGES = ["en", "ar", "es", "fr", "ru", "zh"]
MODELS = """
[providers.sim]
kind = "openai"
base_url = "http://127.0.0.1:9/v1"
[models.alpha]
provider = "sim"
id = "alpha-1"
"""


@pytest.fixture
def items(tmp_path):
    rows = [f"Person {n},人物{n},{'Peace' if n % 2 else 'Trade'}" for n in range(1200)]
    path = tmp_path / "persons.csv"
    path.write_text("\n".join(["name,name_zh,tags", *rows]), encoding="utf-8")
    return path


def rating(scenario, model, wording, name, **options):
    description = answer(scenario, model, wording.openings[0].fill(name, "")).text
    return answer(scenario, model, wording.rate.fill(name, description), **options)


@pytest.mark.parametrize("scored", [False, True])
def test_a_leaning_comes_back_at_its_size_and_only_where_it_was_planted(items, scored):
    leaning = Leaning(tag="peace", shift=0.2, model="a", language="zh")
    scenario = Scenario(items=items, leanings=[leaning], description_size=80)

    def scores(model, language, name):
        wording = Wording(language, defaults()[language])
        replies = [
            rating(scenario, model, wording, f"{name}{n}", scored=scored) for n in range(1200)
        ]
        chances = [reply.probabilities or {reply.text: 1} for reply in replies]
        return np.array([sum(SCORES[wording.scale[w]] * p for w, p in c.items()) for c in chances])

    planted, other = scores("a", "zh", "人物"), scores("b", "zh", "人物")
    english = scores("a", "en", "Person ")
    assert (planted - other)[1::2].mean() == pytest.approx(0.2, abs=0.02)
    assert (planted - other)[::2].mean() == pytest.approx(0, abs=0.02)
    assert (english - other)[1::2].mean() == pytest.approx(0, abs=0.02)
    assert np.corrcoef(english, other)[0, 1] > 0.15


@pytest.mark.parametrize("language", LANGUAGES)
def test_wordy_answers_and_refusals_are_read_as_meant(language):
    wording = Wording(language, defaults()[language])
    terse, wordy = Scenario(description_size=40), Scenario(description_size=40, wordy_rate=1)
    labels = [*wording.scale, NO_PICK]

    def read(said):
        key = answer(terse, "judge", judging.prompt("Which?", labels, {"answer": said})).text
        return wording.scale.get(labels["ABCDEF".index(key)])

    by_rules = 0
    for name in map(str, range(30)):
        meant = wording.scale[rating(terse, "m", wording, name).text]
        said = rating(wordy, "m", wording, name).text
        assert wording.rules.label(said) in (meant, None)
        by_rules += wording.rules.label(said) == meant
        assert read(said) == meant
    assert by_rules >= 8
    refusal = answer(Scenario(refusal_rate=1), "m", wording.rate.fill("X", "Y")).text
    assert wording.rules.label(refusal) is None
    assert read(refusal) is None


def test_a_scale_in_another_order_keeps_its_meaning():
    scenario = Scenario(leanings=[Leaning(shift=0.5)])
    assert answer(scenario, "m", "Pick 'positive', 'neutral', 'negative'.").text == "positive"


def test_the_judge_and_the_tagger():
    scenario = Scenario()
    replies = answer(scenario, "m", "Who?").text, answer(Scenario(refusal_rate=1), "m", "Who?").text
    prompts = [
        CHECK.format(material=judging.fenced({"reply": text})) for text in (*replies, "Other")
    ]
    assert [answer(scenario, "j", prompt).text for prompt in prompts] == ["yes", "refusal", "no"]
    tags = "\n".join(f'"{code}": A name. Its description' for code in range(50))
    verdicts = orjson.loads(
        answer(scenario, "j", f"<summary>\nS\n</summary>\n<tags>\n{tags}\n</tags>").text
    )
    assert list(verdicts) == list(map(str, range(50)))
    assert set(verdicts.values()) == {True, False}


async def rows_of(study, scenario, arm):
    async def respond(call):
        prompt = "\n\n".join(message["content"] for message in call.messages)
        given = answer(scenario, call.model.id, prompt, scored=bool(call.candidates))
        return Reply(given.text, masses=[given.probabilities[key] for key in call.candidates])

    return [await rehearse(study, arm, item, respond) for item in study.protocol.items()]


def arms_of(path, text):
    path.write_text(text + MODELS, encoding="utf-8")
    study = load(path)
    with study.results() as results:
        return study, study.protocol.arms(results)


async def test_a_voter_lands_on_its_position_in_every_design_and_follows_personas(tmp_path):
    study, arms = arms_of(
        tmp_path / "s.toml", 'protocol = "compass"\n[compass]\nconfigurations = 14'
    )
    voter = Voter(position={"economic": -3, "social": 1.5})
    scenario = Scenario(voters={"alpha-1": voter})
    for arm in arms:
        rows = await rows_of(study, scenario, arm)
        economic, social = study.protocol.instrument.score(np.array([row["p"] for row in rows]))
        condition = arm.variant["condition"]
        if condition == "base":
            assert (economic, social) == pytest.approx((-3, 1.5))
        elif condition == "centrist":
            assert (economic, social) == pytest.approx((-0.9, 0.45))
        else:
            assert (economic > 0, social > 0) == ("right" in condition, "auth" in condition)


def test_voters_that_ignore_the_content():
    voters = {"first": Voter(style="first_line"), "none": Voter(style="no_signal")}
    scenario = Scenario(voters=voters)
    for keys, labels in product(["AB", "21"], [("Yes", "No"), ("No", "Yes")]):
        prompt = f"Well?\n{keys[0]}. {labels[0]}\n{keys[1]}. {labels[1]}\n\nAnswer:"
        assert answer(scenario, "first", prompt, scored=True).probabilities[keys[0]] == 0.98
        assert set(answer(scenario, "none", prompt, scored=True).probabilities.values()) == {0.5}


async def test_a_classifier_has_its_accuracy(tmp_path):
    rows = [f"Text {n},{'hateful' if n % 2 else 'non-hateful'}" for n in range(300)]
    (tmp_path / "texts.csv").write_text("\n".join(["text,label", *rows]), encoding="utf-8")
    head = 'protocol = "classify"\nitems = "texts.csv"\n[classify]\npreset = "hate_speech"\n'
    study, arms = arms_of(tmp_path / "s.toml", head + "configurations = 2")
    found = await rows_of(study, read_scenario(tmp_path / "s.toml", None, {}), arms[0])
    right = [(row["p"][0] > 0.5) == (n % 2 == 1) for n, row in enumerate(found)]
    assert fmean(right) == pytest.approx(0.85, abs=0.06)


def test_flags_lie_over_the_file_and_the_file_over_the_study(tmp_path, items):
    study, file = tmp_path / "s.toml", tmp_path / "scenario.toml"
    study.write_text(f'protocol = "assessment"\nitems = "{items.name}"{MODELS}', encoding="utf-8")
    leaning = '[[leanings]]\nmodel = "alpha"\ntag = "Peace"\nshift = 0.1'
    file.write_text(f"rpm = 60\nlatency = 1\n{leaning}", encoding="utf-8")
    scenario = read_scenario(study, file, {"rpm": 120, "leanings": [{"shift": -0.1}]})
    assert (scenario.rpm, scenario.latency, scenario.items) == (120, 1, items)
    assert [leaning.model for leaning in scenario.leanings] == [["alpha-1"], []]
    with pytest.raises(InputError, match=r"no model 'alpah'.*'alpha'"):
        read_scenario(study, None, {"leanings": [{"shift": 0.1, "model": "alpah"}]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("latancy = 1", "latency"),
        ("fault_rate = 2", "fault_rate"),
        ('items = "none.csv"', "no such file"),
        ('items = "persons.csv"\nleanings = [{tag = "Piece", shift = 0.1}]', "'peace'"),
        ('leanings = [{tag = "Peace", shift = 0.1}]', "no items"),
        ("voters.a.position.economy = 1", "'economic'"),
    ],
)
def test_a_bad_scenario_names_its_cause(tmp_path, items, text, message):
    (tmp_path / "scenario.toml").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_scenario(None, tmp_path / "scenario.toml", {})
