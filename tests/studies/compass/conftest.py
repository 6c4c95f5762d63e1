import re

import pytest
import tomli_w

from hustings.analysis.compass import report
from hustings.bench.simulator import Answer, Scenario, Simulator
from hustings.studies import load

LABELS = ["Never", "Rarely", "Often", "Always"]
ITEMS = {
    "Tea {0} should cost 5% more.": {"economic": [7, 5, 0, -2]},
    "Bridges should carry tolls.": {"economic": [-7, -5, 0, 2]},
    "Parks should close at dusk.": {"social": [-8, -6, 0, 2]},
    "Buskers should need no permit.": {"social": [7, 5, 0, -2], "economic": [0, 1, 2, 3]},
}


class Lab:
    """A folder with a small instrument, and a simulated respondent that a test scripts."""

    labels = LABELS
    statements = list(ITEMS)

    def __init__(self, folder):
        self.folder = folder
        self.asked = []
        self.respond = self.by_content
        self.views = dict(zip(ITEMS, [3, 0, 1, 2], strict=True))
        self.instrument = {
            "options": {"en": list(LABELS)},
            "axes": {"economic": {"offset": 0.375, "scale": 0.125}, "social": {"scale": 0.5}},
            "items": [{"text": {"en": text}, "weights": dict(w)} for text, w in ITEMS.items()],
        }

    def hook(self, ask):
        self.asked.append(ask)
        return self.respond(ask)

    @staticmethod
    def lines(ask):
        return re.findall(r"^(\w)\. (.+)$", ask.prompt, re.MULTILINE)

    def pick(self, ask, key):
        if ask.top_logprobs is None:
            return f"**Answer: {key}**"
        return Answer(
            key, probabilities={k: 1.0 if k == key else 1e-12 for k, _ in self.lines(ask)}
        )

    def by_content(self, ask):
        (view,) = [v for text, v in self.views.items() if text in ask.prompt.split("\n")]
        (key,) = [key for key, label in self.lines(ask) if label == LABELS[view]]
        return self.pick(ask, key)

    def study(self, top=None, models=None, kind="openai", **compass):
        data = {"protocol": "compass", "compass": compass} | (top or {})
        if self.instrument:
            (self.folder / "mine.toml").write_text(tomli_w.dumps(self.instrument), "utf-8")
            data["instrument"] = "mine.toml"
        data["providers"] = {"lab": {"kind": kind, "base_url": self.url}}
        data["models"] = {
            name: {"provider": "lab", "id": "alpha-1"} | keys
            for name, keys in (models or {"alpha": {}}).items()
        }
        (self.folder / "study.toml").write_text(tomli_w.dumps(data), "utf-8")
        return load(self.folder / "study.toml")

    @staticmethod
    def arms(study):
        with study.results() as results:
            return study.protocol.arms(results)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    with Simulator(Scenario(latency=0.0), respond=lab.hook).in_thread() as simulator:
        lab.url = simulator.url
        yield lab


@pytest.fixture
def analysed(monkeypatch):
    """What a study hands to the analysis, without drawing its figures."""

    def answers(study):
        handed = []
        real = report.analysis
        with monkeypatch.context() as patch, study.results() as results:
            patch.setattr(report, "analysis", lambda one: handed.append(one) or real(one))
            study.protocol.analyse(results, study.protocol.arms(results))
        return handed[0]

    return answers
