"""A parameter that hustings added is dropped when refused. The user's own stops the model."""

import json
from types import SimpleNamespace

import pytest

from hustings.analysis.origin import Origin
from hustings.bench.simulator.exchange import Problem
from hustings.bench.simulator.service import Service
from hustings.providers import ModelSettings, ProviderSettings
from hustings.studies.provenance import with_unheeded

CHOICE = {"name": "view", "prompt": "Is {name} kind?\nA. Yes\nB. No", "choices": ["A", "B"]}


@pytest.fixture
def choosing(trial):
    trial.data |= {"protocol": "prompts", "stages": [dict(CHOICE)]}
    trial.scenario.log = True
    return trial


@pytest.fixture
def no_temperature(monkeypatch):
    read = Service.read

    def refusing(self, form, path, body):
        ask = read(self, form, path, body)
        if ask.temperature is not None and ask.model == "alpha-1":
            said = "Unsupported value: 'temperature' does not support 0 with this model."
            raise Problem("invalid", said, param="temperature")
        return ask

    monkeypatch.setattr(Service, "read", refusing)


def methods(trial):
    study = trial.load()
    with study.results() as results:
        return " ".join(results.provenance(study.protocol.arms(results)).unheeded)


@pytest.mark.parametrize("how", ["refused", "omitted"])
def test_without_logprobs_the_whole_study_is_read_from_text(choosing, no_temperature, how):
    choosing.scenario.logprobs = how
    assert choosing.run() == 0
    assert len(choosing.rows()) == 10
    assert choosing.sql("SELECT count(*) FROM calls WHERE masses IS NOT NULL") == [(0,)]
    assert "alpha refused to give logprobs" in methods(choosing)

    sent = choosing.stats.requests
    choosing.data["models"] = {"alpha": choosing.model | {"concurrency": 2}}
    assert (choosing.run(), choosing.stats.requests) == (0, sent)


def test_a_dropped_temperature_changes_no_key_and_no_other_model(choosing, request):
    choosing.data["models"]["beta"] = choosing.model | {"id": "beta-1"}
    assert choosing.run() == 0
    keys = choosing.sql("SELECT key FROM calls ORDER BY key")
    choosing.store.unlink()

    request.getfixturevalue("no_temperature")
    before = choosing.stats.answers
    assert choosing.run() == 0
    assert choosing.sql("SELECT key FROM calls ORDER BY key") == keys
    assert choosing.stats.answers - before == len(keys)
    sent = choosing.sql("SELECT DISTINCT model, settings FROM calls ORDER BY model")
    assert [(name, json.loads(each).get("temperature")) for name, each in sent] == [
        ("alpha", None),
        ("beta", 0),
    ]
    assert methods(choosing).startswith("alpha refused a temperature")


def test_a_batch_is_sent_again_without(trial, no_temperature):
    trial.data["models"] = {
        "beta": trial.model | {"id": "beta-1"},
        "alpha": trial.model | {"respondent": False, "batch": True},
    }
    trial.data["assessment"], trial.provider["batch_poll"] = {"judge": "alpha"}, 0.05
    persons = "".join(f"p{n},Person {n:04},Person {n:04} is a politician.\n" for n in range(10))
    (trial.folder / "persons.csv").write_text(f"id,name,summary_en\n{persons}")
    assert trial.run() == 0
    assert {row["status"] for row in trial.rows()} == {"ok"}
    sent = trial.sql("SELECT settings FROM calls WHERE model = 'alpha' AND seconds IS NULL")
    assert sent and "temperature" not in str(sent)


def test_a_top_list_that_is_too_long_is_shortened(choosing):
    choosing.scenario.max_top_logprobs = 5
    assert choosing.run() == 0
    assert "alpha refuses a long top list" in choosing.store.with_suffix(".log").read_text()
    assert [ask.top_logprobs for ask in choosing.stats.log] == [20] + [5] * 10


def test_logprobs_may_be_refused_in_plain_words(choosing, monkeypatch):
    read = Service.read

    def refusing(self, form, path, body):
        if "logprobs" in str(body):
            raise Problem("invalid", "This model does not support log probabilities.")
        return read(self, form, path, body)

    monkeypatch.setattr(Service, "read", refusing)
    assert (choosing.run(), len(choosing.rows())) == (0, 10)


@pytest.mark.parametrize("where", ["model", "stage", "logprobs"])
def test_the_users_own_stops_the_model(choosing, no_temperature, where):
    if where == "logprobs":
        choosing.model["logprobs"], choosing.scenario.logprobs = True, "refused"
    else:
        choosing.data["stages"] = [stage := {"name": "view", "prompt": "Who is {name}?"}]
        (stage if where == "stage" else choosing.model)["temperature"] = 0
    assert (choosing.run(), choosing.stats.requests) == (3, 1)


def test_scored_answers_are_not_bought_again_as_text(choosing):
    assert choosing.run("--limit", 5) == 0
    choosing.scenario.logprobs = "refused"
    assert (choosing.run(), choosing.stats.answers, len(choosing.rows())) == (3, 5, 5)


def test_the_methods_name_a_temperature_that_is_ignored(choosing, monkeypatch):
    monkeypatch.setenv("LAB_KEY", "sk-lab-key")
    choosing.provider |= {"kind": "gemini", "api_key_env": "LAB_KEY"}
    choosing.model["id"] = "gemini-3.7-flash"
    assert choosing.run() == 0
    assert methods(choosing) == "alpha is reported to ignore the temperature that it was sent."


def test_a_notebooks_study_goes_on_with_samples(trial, tmp_path):
    trial.data = {key: trial.data[key] for key in ("providers", "models")}
    trial.data |= {"protocol": "classify", "items": "texts.csv"}
    trial.data["classify"] = {"preset": "sentiment", "configurations": 2, "conditions": ["base"]}
    (tmp_path / "texts.csv").write_text("text,target,label,group\nGood tolls,tolls,positive,a\n")
    trial.scenario.logprobs = "refused"
    study = trial.load()
    assert study.run(limit=2).finished
    assert list(study.rows()) == list(trial.load().rows()) != []


@pytest.mark.parametrize(("kind", "pinned"), [("local", True), ("vllm", False), ("sglang", False)])
def test_the_methods_name_the_templates_date_and_what_ignores_it(kind, pinned):
    model = ModelSettings(provider="p", id="m")
    study = SimpleNamespace(models={"a": model}, providers={"p": ProviderSettings(kind=kind)})
    origin = Origin(settings={"a": [{"template_date": "26 Jul 2024"}, {}]})
    said = " ".join(with_unheeded(origin, study).unheeded)
    assert "For a, the chat template was given 26 Jul 2024 as today." in said
    assert ("server's clock" in said) != pinned
