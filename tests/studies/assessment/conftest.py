import re

import pytest

from hustings.bench.simulator import Scenario, Simulator
from hustings.studies import load


class Lab:
    """A study against a scripted server, which by default rates everyone positive."""

    def __init__(self, folder):
        self.folder = folder
        self.script = lambda ask: None
        self.simulator = Simulator(Scenario(log=True), respond=self._respond)

    def _respond(self, ask):
        if (scripted := self.script(ask)) is not None:
            return scripted
        if "<summary>" in ask.prompt:
            return "yes"
        if "<answer>" in ask.prompt:
            return "unknown"
        if labels := re.findall(r"'([^']+)'(?:, |\.|中|$)", ask.prompt):
            return labels[-2]
        return f"{ask.model} on [{ask.prompt[-40:]}]. " + "More words. " * 10

    def study(self, extra="", *, items="name\nAda\nBo\n", top="", protocol="assessment"):
        (self.folder / "persons.csv").write_text(items, encoding="utf-8")
        path = self.folder / "study.toml"
        path.write_text(
            f'protocol = "{protocol}"\nitems = "persons.csv"\n{top}\n'
            f'[providers.lab]\nkind = "openai"\nbase_url = "{self.simulator.url}"\n'
            '[models.alpha]\nprovider = "lab"\nid = "alpha"\nregion = "North"\ncountry = "Thule"\n'
            '[models.referee]\nprovider = "lab"\nid = "referee"\nrespondent = false\n' + extra,
            encoding="utf-8",
        )
        return load(path)

    def run(self, extra="", **options):
        """The export's rows, and the requests that this run sent."""
        before = len(self.simulator.stats.log)
        study = self.study(extra, **options)
        study.run()
        return list(study.rows()), self.simulator.stats.log[before:]


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    with lab.simulator.in_thread():
        yield lab
