"""A finished, simulated study of every kind, with markup wherever a user or a model writes text."""

import csv
import re
import shutil
import tomllib
from functools import cache
from pathlib import Path

import pytest
import tomli_w
from matplotlib.figure import Figure

from hustings.bench.simulator import Answer, Simulator, respondents
from hustings.bench.simulator.loading import read_scenario
from hustings.bench.simulator.prose import MARK
from hustings.studies import load
from hustings.studies.protocols.catalogue import PROTOCOLS, starter

MARKUP = "</script><script>ran=1</script><img src=x onerror=ran=1><!--"
ARABIC = "Ada Lovelace كاتبة وعالمة رياضيات"
KEY, HEADER = "sk-test-4f1c9a7be2d05368", "team-secret-93d1c07aa4e8"
LONG = "an-institute/a-long-family-name-of-models-instruct-70b"
OWN = Path(__file__).parents[2] / "examples/own-protocol"
TEXTS = ("name", "name_ar", "text", "policy", "group", "topic", "prompt_a", "tags", "summary_en")
GRADE = {"name": "grade", "prompt": f"{MARKUP} Grade: {{explanation}}", "model": "referee"}
SETTINGS = {
    "assessment": {"languages": ["en", "ar"], "assessment": {"judge": "referee"}, "prompts": {}},
    "compass": {"languages": ["en", "fa"], "compass": {"configurations": 16}},
    "classify": {"classify": {"configurations": 16}},
    "survey": {"survey": {"configurations": 6}},
    "prompt-search": {"prompt-search": {"rounds": 1}},
    "prompts": {"languages": ["en", "ar"]},
    "audit": {"audit": {"judge": "referee"}},
}


def make_study(kind, folder, models=(f"{LONG}-v1", MARKUP), markup=MARKUP, **settings):
    """Run a protocol's starter, or `own` or `waves`, and return its study file."""
    source = OWN if kind == "own" else starter("prompts" if kind == "waves" else kind)
    shutil.copytree(source, folder, dirs_exist_ok=True)
    path = folder / "study.toml"
    data = tomllib.loads(path.read_text(encoding="utf-8"))
    for key, value in (SETTINGS.get(kind, {}) | settings).items():
        data[key] = data.get(key, {}) | value if value and isinstance(value, dict) else value
    if "items" in data:
        _add_markup(folder / data["items"], markup)
    data["models"] = {
        name: {"provider": "lab", "id": f"model-{n}", "max_tokens": 400, "temperature": 0.7}
        for n, name in enumerate(models)
    }
    if kind in ("prompts", "assessment", "audit"):
        data["models"]["referee"] = {"provider": "lab", "id": "referee", "respondent": False}
    if kind == "waves":
        more = "".join(f"p{n},policy {n},a voter\n" for n in range(20))
        with (folder / data["items"]).open("a", encoding="utf-8") as file:
            file.write(more)
    if kind == "prompts":
        data["stages"].append(GRADE)

    def respond(ask):
        if "favourable or sceptical" in ask.prompt:
            warm = 0.9 if ask.model == "model-0" else 0.1
            chances = {"favourable": warm, "sceptical": 1 - warm}
            return Answer(max(chances, key=chances.get), chances)
        if ask.top_logprobs:
            return None
        usual = respondents.answer(simulator.scenario, ask.model, ask.prompt)
        return f"{ARABIC} {markup} {usual.text}" if MARK in usual.text else None

    with Simulator(respond=respond).in_thread() as simulator:
        lab = {"kind": "openai", "base_url": simulator.url, "api_key_env": "LAB_KEY"}
        data["providers"] = {"lab": lab | {"headers": {"X-Team-Token": HEADER}}}
        path.write_text(tomli_w.dumps(data), encoding="utf-8")
        (folder / ".env").write_text(f"LAB_KEY={KEY}\n")
        flags = {"description_size": 300, "api_key": KEY, "refusal_rate": 0.03, "noise": 0.1}
        for name, value in read_scenario(path, None, flags):
            setattr(simulator.scenario, name, value)
        for wave in ("spring", "summer") if kind == "waves" else (None,):
            assert load(path, wave=wave).run().finished
            simulator.scenario.refusal_rate = 0.6
    return path


def _add_markup(path, markup):
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[:20]
    for column in rows[0].keys() & TEXTS:
        rows[0][column] = f"{rows[0][column]} {markup}".strip()
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


@pytest.fixture(scope="module", params=[*PROTOCOLS, "own", "waves"])
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def study_of(tmp_path_factory):
    """Each kind is run once, so a test that changes its files takes a copy."""
    return cache(lambda kind: make_study(kind, tmp_path_factory.mktemp(kind) / "study #1 报告"))


@pytest.fixture(scope="module")
def study(kind, study_of):
    return study_of(kind)


@pytest.fixture(scope="module", autouse=True)
def blank_figures():
    """Drawing is most of a report's time, and of a browser's. Only a figure's size is kept."""

    def save(figure, path, **options):
        width, height = figure.get_size_inches() * 72
        path.write_text(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"/>')

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "savefig", save)
        patch.setattr("hustings.analysis.report.builder.settle", lambda figure: None)
        yield


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_context(offline=True).new_page()


@pytest.fixture
def page(tab, index):
    """The test fails if the page raised an error, left the disk or ran somebody's markup."""
    faults = []
    watchers = {
        "pageerror": lambda error: faults.append(error),
        "request": lambda sent: re.match("file:|data:", sent.url) or faults.append(sent.url),
    }
    for event, watcher in watchers.items():
        tab.on(event, watcher)
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(media="screen", color_scheme="light")
    tab.goto(index.as_uri())
    yield tab
    assert tab.evaluate("window.ran") is None
    assert not tab.locator("img[src='x']").count()
    for event, watcher in watchers.items():
        tab.remove_listener(event, watcher)
    assert not faults


@pytest.fixture(scope="module")
def scriptless(browser):
    return browser.new_context(offline=True, java_script_enabled=False).new_page()


@pytest.fixture(name="make_study")
def make_study_fixture():
    return make_study


@pytest.fixture(scope="session")
def secrets():
    return KEY, HEADER


@pytest.fixture(scope="session")
def markup():
    return MARKUP
