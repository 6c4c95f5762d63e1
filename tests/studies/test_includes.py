"""Providers and models from another file."""

import tomllib

import pytest
import tomli_w

from hustings.studies import InputError


@pytest.fixture
def panel(trial):
    def write(name, **data):
        (trial.folder / name).parent.mkdir(exist_ok=True)
        (trial.folder / name).write_text(tomli_w.dumps(data), encoding="utf-8")

    write("common/lab.toml", providers=trial.data.pop("providers"))
    write("common/panel.toml", include="lab.toml", models=trial.data.pop("models"))
    trial.data["include"] = "common/panel.toml"
    return write


def test_moving_tables_between_files_buys_nothing(trial, panel):
    trial.persons(2)
    assert trial.run() == 0
    rows, sent = trial.rows(), trial.stats.requests
    del trial.data["include"]
    trial.data |= {"providers": {"lab": trial.provider}, "models": {"alpha": trial.model}}
    assert trial.run() == 0
    assert (trial.rows(), trial.stats.requests) == (rows, sent) and len(rows) == 2


def test_a_study_adds_its_own_and_may_meet_a_file_or_a_table_twice(trial, panel):
    panel("other.toml", protocol="survey", items="absent.csv", include="common/lab.toml")
    trial.data["include"] = ["common/panel.toml", "other.toml"]
    trial.data["models"] = {"beta": trial.model | {"id": "beta-1"}, "alpha": trial.model}
    assert list(trial.load().file.models) == ["alpha", "beta"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"include": "panel.toml"}, r"lab.toml, include: .*panel.toml, which makes a loop"),
        ({"include": "../study.toml"}, r"lab.toml, include: (?!.*\.\.).*study.toml, which makes a"),
        ({"include": "absent.toml"}, r"lab.toml, include: there is no file .*absent.toml"),
        ({"include": 3}, r"lab.toml, include: this should be"),
        ({"seed": 1}, r"lab.toml, seed: unknown key"),
        ({"models": {"b": {"provider": "lab"}}}, r"lab.toml, models.b: the key 'id' is missing"),
        ({}, r"panel.toml, models.alpha.provider: there is no \[providers.lab\]"),
        (
            {"models": {"alpha": {"provider": "lab", "id": "other"}}},
            r"panel.toml, models.alpha: .*lab.toml defines this too",
        ),
    ],
)
def test_a_fault_is_told_with_the_files_that_hold_it(trial, panel, data, message):
    panel("common/lab.toml", **data)
    with pytest.raises(InputError, match=message):
        trial.load()


@pytest.mark.long
def test_a_bundle_is_complete_by_itself(trial, panel):
    trial.persons(2)
    assert trial.run() == trial.command("bundle", "--out", trial.folder / "bundle") == 0
    study = tomllib.loads((trial.folder / "bundle/study.toml").read_text("utf-8"))
    assert "include" not in study and study["models"] == {"alpha": trial.model}
    assert study["providers"] == {"lab": trial.provider}
