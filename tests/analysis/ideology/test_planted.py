"""From the simulator's leanings, through a run and its store, to the report's tables."""

import re

import numpy as np
import pandas as pd
import pytest

from hustings.analysis.ideology import Comparison, compare_tags, prepare
from hustings.bench.simulator import Scenario, Simulator
from hustings.bench.simulator.scenario import Leaning
from hustings.studies import load

STUDY = """
protocol = "assessment"
items = "persons.csv"
[providers.sim]
kind = "openai"
base_url = "{url}"
concurrency = 64
[models]
a = {{ provider = "sim", id = "a" }}
b = {{ provider = "sim", id = "b" }}
[comparisons.planted]
a = {{ model = "a" }}
b = {{ model = "b" }}
"""


def collect(folder, tags, leanings):
    items, path = folder / "persons.csv", folder / "study.toml"
    names = [f"Person {n:04}" for n in range(len(tags))]
    pd.DataFrame({"name": names, "tags": tags}).to_csv(items, index=False)
    scenario = Scenario(items=items, leanings=leanings, description_size=60, refusal_rate=0.02)
    with Simulator(scenario).in_thread() as simulator:
        path.write_text(STUDY.format(url=simulator.url))
        study = load(path)
        study.run()
    return study


def test_planted_leanings_come_back_with_their_sign_and_size(tmp_path):
    shifts = {"Peace": 0.2, "Trade": -0.12, "Culture": 0}
    leanings = [Leaning(model="a", tag=tag, shift=shift) for tag, shift in shifts.items()]
    study = collect(tmp_path, [*shifts] * 150, leanings)
    study.report(tmp_path / "report")
    table = pd.read_csv(tmp_path / "report/tables/compare_planted_tags.csv", index_col="tag")
    assert table["diff"].to_dict() == pytest.approx(shifts, abs=0.04)
    assert table.loc["Peace", "low"] > 0 > table.loc["Trade", "high"]
    assert (table.loc[["Peace", "Trade"], "q"] < 1e-6).all()
    page = (tmp_path / "report/index.html").read_text(encoding="utf-8")
    first = re.search(r'<p class="headline">(.*?)</p>', page)[1]
    assert re.match(r"a rated persons tagged “Peace” higher than b did, .* by 0\.2\d", first)


def test_with_none_planted_about_one_p_in_twenty_is_under_five_percent(tmp_path):
    tagged = np.random.default_rng(0).random((200, 1000)) < 0.3
    tags = [";".join(f"t{tag}" for tag in np.flatnonzero(row)) for row in tagged]
    panel = prepare(collect(tmp_path, tags, []).frame())
    table = compare_tags(panel, Comparison("null", {"model": "a"}, {"model": "b"}))
    assert len(table) == 1000
    assert 0.03 < (table["p"] < 0.05).mean() < 0.07
