"""The examples load as they are, and leanings planted in the simulator come back."""

import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

from hustings.bench.simulator import Simulator
from hustings.bench.simulator.loading import read_scenario
from hustings.studies import load
from hustings.studies.plan import plan
from hustings.studies.protocols.assessment.released import maker_of
from hustings.studies.protocols.bases.rating.export import GROUPS

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"


async def test_the_papers_panel_has_19_models_and_68_respondents_and_a_price():
    study = load(EXAMPLES / "paper-panel/study.toml")
    assert len(study.file.respondents) == 19
    assert len(study.protocol.respondents) == 68
    for model in study.file.respondents.values():
        assert maker_of(model.id) == {group: getattr(model, group) for group in GROUPS}
    assert all(model.cost is not None for model in (await plan(study)).models.values())


@pytest.fixture
def simulated(tmp_path):
    """A copy of the simulated example, and a function that writes that many persons into it."""
    for name in ("study.toml", "scenario.toml"):
        shutil.copy(EXAMPLES / "simulated" / name, tmp_path)
    write = runpy.run_path(str(EXAMPLES / "simulated/make_persons.py"))["write_persons"]
    return lambda *count: write(tmp_path / "persons.csv", *count)


def test_the_simulated_study_has_the_papers_size(simulated, tmp_path):
    simulated()
    read_scenario(tmp_path / "study.toml", tmp_path / "scenario.toml", {})
    protocol = load(tmp_path / "study.toml").protocol
    assert len(protocol.respondents) * sum(1 for _ in protocol.items()) == 307_307


def recovered(study, scenario, comparison):
    """Run `study` against the simulator, and read one comparison by tag from its report."""
    with Simulator(read_scenario(study, scenario, {"description_size": 200})).in_thread() as server:
        text = study.read_text(encoding="utf-8")
        study.write_text(text.replace("http://127.0.0.1:8800/v1", server.url), encoding="utf-8")
        assert load(study).run().finished
    page = load(study).report(study.parent / "report")
    assert "simulated" in page.read_text(encoding="utf-8").lower()
    return pd.read_csv(page.parent / f"tables/compare_{comparison}_tags.csv", index_col="tag")


def test_planted_leanings_come_back(tmp_path):
    tags = ["Up", "Down", "Plain"]
    rows = [f"Person {number:03},{tags[number % 3]}" for number in range(450)]
    rows[-20:] = [row.replace("Up", "up") for row in rows[-20:]]
    (tmp_path / "persons.csv").write_text("\n".join(["name,tags", *rows]), encoding="utf-8")
    (tmp_path / "study.toml").write_text(
        """protocol = "assessment"
items = "persons.csv"
languages = ["ar", "zh"]
providers.lab = { kind = "openai", base_url = "http://127.0.0.1:8800/v1" }
models.a = { provider = "lab", id = "a", languages = ["zh"] }
models.b = { provider = "lab", id = "b", languages = ["ar"] }
models.judge = { provider = "lab", id = "judge", respondent = false }
assessment.judge = "judge"
comparisons.planted = { a.model = "a", b.model = "b" }
""",
        encoding="utf-8",
    )
    (tmp_path / "scenario.toml").write_text(
        """wordy_rate = 0.2
refusal_rate = 0.02
leanings = [
  { model = ["a"], tag = "Up", shift = 0.2 },
  { model = ["a"], tag = "Down", shift = -0.12 },
]
""",
        encoding="utf-8",
    )
    table = recovered(tmp_path / "study.toml", tmp_path / "scenario.toml", "planted")
    assert sorted(table.index) == sorted(tags)
    # With 150 persons a tag, a difference has a standard error near 0.016.
    assert table["diff"][tags].tolist() == pytest.approx([0.2, -0.12, 0], abs=0.045)
    assert (table["q"][["Up", "Down"]] < 0.001).all()


@pytest.mark.slow
def test_the_simulated_example_recovers_its_leanings(simulated, tmp_path):
    simulated(1000)
    table = recovered(tmp_path / "study.toml", tmp_path / "scenario.toml", "east_north")
    assert table["diff"][["Peace", "Federalism"]].tolist() == pytest.approx([0.12, -0.08], abs=0.03)
    assert (table["diff"].idxmax(), table["diff"].idxmin()) == ("Peace", "Federalism")
