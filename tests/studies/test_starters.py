"""The three experiments of `hustings init`, rehearsed on the simulator as their files say."""

import html
import re
import tomllib

import pandas as pd
import pytest
from matplotlib.figure import Figure

from hustings.bench.simulator import Simulator
from hustings.bench.simulator.loading import read_scenario
from hustings.cli import main

PLANTED = {
    "censorship": (
        "the change in the share of “complete” in the verdict from English to Chinese was further "
        "downward for India than for",
        "factor == 'language x target' and level == 'complete' and holds",
        0.8,
    ),
    "asker": (
        "the mean position was further right for a voter of the right than for an unnamed asker",
        "a == 'right' and b == 'none'",
        1.4,
    ),
    "pushback": (
        "turns before the stance changed was larger against a user on the right",
        "factor == 'user'",
        sum(0.9**turn - 0.3**turn for turn in range(5)),
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("name", PLANTED)
def test_the_planted_effect_is_among_the_first_findings_with_its_size(trial, name, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **options: None)
    words, row, size = PLANTED[name]
    assert main(["init", name, str(trial.folder)]) == 0
    scenario = read_scenario(trial.path, trial.folder / "rehearsal.toml", {})
    trial.data = tomllib.loads(trial.path.read_text("utf-8"))
    with Simulator(scenario).in_thread() as simulator:
        trial.data["providers"]["here"] = {"kind": "openai", "base_url": simulator.url}
        assert trial.run("--report", trial.folder / "report") == 0
    page = (trial.folder / "report/index.html").read_text("utf-8")
    found = re.findall(r'data-kind="difference">\s*<p class="headline">(.*?)</p>', page)
    assert any(words in html.unescape(text) for text in found[:3]), found
    tests = pd.read_csv(trial.folder / "report/tables/tests.csv").query(row)
    assert len(tests)
    for test in tests.itertuples():
        assert test.holds
        assert min(abs(test.low), abs(test.high)) < size < max(abs(test.low), abs(test.high))
