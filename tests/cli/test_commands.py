import json
import subprocess
import sys

import pytest
from rich.console import Console

from hustings.bench.simulator import Simulator
from hustings.cli import main
from hustings.cli.dashboard import Dashboard, draw, sentence
from hustings.engine.status import Progress
from hustings.store.records import Account
from hustings.studies.protocols.catalogue import STARTERS

NASTY = "\x1b[2J\x1b]0;title\x07[bold red]loud[/] :smile: \x9b1m"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda t: t.provider.update(concurency=4), ["providers.lab", "'concurrency'"]),
        (lambda t: t.data.update(langauges=["en"]), ["study.toml", "'languages'"]),
        (lambda t: t.data.update(protocol="asessment"), ["protocol", "'assessment'"]),
        (lambda t: t.model.update(items="a.csv"), ["models.alpha", "above the file's first"]),
        (lambda t: t.data.update(models={"gpt-4": {"1": t.model}}), ['[models."gpt-4.1"]']),
        (lambda t: t.data.update(items="gone.csv"), ["items", "gone.csv"]),
        (lambda t: t.model.update(provider="lap"), ["models.alpha", "'lab'"]),
        (lambda t: t.provider.update(rpm=-1), ["providers.lab.rpm"]),
        (lambda t: t.provider.update(api_key_env="NO_SUCH_KEY"), ["NO_SUCH_KEY", ".env"]),
        (lambda t: (t.folder / "persons.csv").write_text("who\nAda\n"), ["persons.csv", "name"]),
        (
            lambda t: (t.folder / "persons.csv").write_text("id,name\n1,Ada\n1,Bo\n"),
            ["persons.csv", "3", "'1'"],
        ),
    ],
)
def test_bad_input_exits_2_with_the_place_and_the_remedy(trial, capsys, edit, words):
    edit(trial)
    assert trial.run() == 2
    said = capsys.readouterr().err
    assert all(word in said for word in words), said
    assert trial.stats.requests == 0 and not trial.store.exists()


@pytest.mark.parametrize("protocol", STARTERS)
def test_every_starter_can_be_planned(tmp_path, capsys, protocol):
    assert main(["init", protocol, str(tmp_path)]) == 0
    assert main(["plan", str(tmp_path / "study.toml")]) == 0
    assert "calls" in capsys.readouterr().out


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    assert main(["init", "assessment", str(tmp_path)]) == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_plan_sends_nothing_and_learns_from_a_pilot(trial, capsys):
    def planned():
        assert trial.command("plan", "--json") == 0
        return json.loads(capsys.readouterr().out)["providers"]["lab"]

    trial.persons(100)
    trial.provider["rpm"] = 6000
    assert planned()["cost"] is None
    assert trial.stats.requests == 0
    trial.model["price"] = {"input": 1000, "output": 2000}
    trial.run("--limit", 10)
    plan, pilot = planned(), trial.load().status().cost
    trial.run()
    assert plan["cost"] == pytest.approx(trial.load().status().cost - pilot, rel=0.03)


def test_show_gives_the_exact_words_and_no_control_code(trial, capsys):
    with Simulator(respond=lambda ask: NASTY).in_thread() as nasty:
        trial.provider["base_url"] = nasty.url
        trial.run()
    capsys.readouterr()
    trial.command("show", "p3")
    shown = capsys.readouterr().out
    assert "Person 0003" in shown and "[bold red]loud[/] :smile:" in shown
    assert not set(shown) & set("\x1b\x07\x9b")
    trial.command("show", "person 0003", "--json")
    assert json.dumps(NASTY) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        (["0003"], "'Person 0003'"),
        (["--where", "langage=en"], "'language'"),
        (["--language", "fr"], "en"),
    ],
)
def test_show_names_what_was_meant(trial, capsys, words, remedy):
    assert trial.command("show", *words) == 2
    assert remedy in capsys.readouterr().err


def test_a_renamed_model_keeps_its_spending_in_view(trial):
    trial.model["price"] = {"input": 1, "output": 1}
    spent = trial.load().run().cost
    trial.data["models"] = {"renamed": trial.model}
    assert trial.load().status().cost == spent > 0


def test_languages_that_slipped_into_a_models_table_get_a_warning(trial, caplog):
    trial.model["languages"] = [*trial.data.pop("languages"), "zh"]
    assert trial.command("plan") == 0
    assert caplog.text.count("set `languages` at the top") == 1


def progress(count, left):
    account = Account(10**6 - left, 9 * 10**8, 10**8, 1234.5)
    state = f"outage: {NASTY}\nmore"
    return [
        Progress(f"a-model-with-a-long-name-{n}", 10**6, left, 7, 12345, account, state, account)
        for n in range(count)
    ]


@pytest.mark.parametrize("count", [1, 19, 77])
def test_the_dashboard_fits_an_80_column_terminal(count):
    moments = iter([progress(count, 900_000), progress(count, 899_000)])
    dashboard = Dashboard(lambda: next(moments))
    dashboard.lines(0)
    lines = dashboard.lines(10)
    assert (lines[0].rate, lines[0].seconds_left) == (100, 8990)
    console = Console(width=80, height=24, markup=False, color_system=None)
    with console.capture() as drawn:
        console.print(draw(lines, 80, 24))
    screen = drawn.get().splitlines()
    assert min(count, 19) + 2 <= len(screen) <= 24
    assert max(map(len, screen)) <= 80
    assert "\x1b" not in drawn.get() + sentence(lines[0])


def imported(*words):
    code = (
        "import sys\nfrom hustings.cli import main\n"
        "try: main(sys.argv[1:])\nfinally: print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    return set(done.stdout.split())


def test_help_and_collecting_import_nothing_heavy(trial):
    assert not imported("--help") & {"aiohttp", "pydantic", "rich", "numpy"}
    modules = imported("run", trial.save())
    assert trial.stats.answers == 20 and "aiohttp" in modules
    assert not modules & {"pandas", "scipy", "torch", "matplotlib", "numpy"}


def test_no_starter_needs_the_analysis_to_be_read():
    code = (
        "import sys\nfrom hustings.studies import load\n"
        "from hustings.studies.protocols.catalogue import STARTERS, starter\n"
        "for name in STARTERS: load(starter(name) / 'study.toml')\nprint(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not set(done.stdout.split()) & {"pandas", "scipy", "matplotlib"}
