"""Each release's public names, flags, study keys and columns. Nothing is ever taken away."""

import csv
import inspect
import json
import shutil
import tomllib
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest

from hustings.cli import main
from hustings.studies import InputError
from hustings.studies.protocols.catalogue import starter

HERE = Path(__file__).parent
RELEASES = [json.loads(file.read_bytes()) for file in sorted(HERE.glob("*.json"))]
DESIGNS = {name: one for release in RELEASES for name, one in release.get("designs", {}).items()}


def each(kind):
    return [pytest.param(*pair, id=pair[0]) for one in RELEASES for pair in one[kind].items()]


def begin(trial, protocol):
    shutil.copytree(starter(protocol), trial.folder, dirs_exist_ok=True)
    return tomllib.loads(trial.path.read_text("utf-8"))


@pytest.mark.parametrize(("path", "names"), each("names"))
def test_names_are_public_and_take_their_arguments_in_order(path, names):
    module = import_module(f"hustings.{path}")
    for name, arguments in names.items():
        assert name.partition(".")[0] in module.__all__
        found = reduce(getattr, name.split("."), module)
        if arguments:
            now = inspect.signature(found).parameters
            assert set(arguments) <= set(now)
            placed = [key for key in arguments if now[key].kind is not now[key].KEYWORD_ONLY]
            assert list(now)[: len(placed)] == placed


@pytest.mark.parametrize(("command", "flags"), each("flags"))
def test_commands_take_their_flags(command, flags, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    shown = capsys.readouterr().out.replace("[", " ").replace("]", " ").split()
    assert set(flags) - {"--item"} <= set(shown)  # The manual has only `show STUDY ITEM`.


@pytest.mark.parametrize(("protocol", "tables"), each("keys"))
def test_study_files_take_their_keys(trial, protocol, tables):
    """No key takes this value, but only an unknown key is called unknown."""
    begin(trial, protocol)
    study = tomllib.loads(trial.path.read_text("utf-8"))
    study |= {"providers": {"lab": trial.provider}, "models": {"alpha": trial.model}}

    def complaint(place, key):
        trial.data = table = json.loads(json.dumps(study))
        for step in filter(None, place.split(".")):
            table = table.setdefault(step, {})
            table = table[0] if isinstance(table, list) else table
        table[key] = [[[]]]
        with pytest.raises(InputError) as raised:
            trial.load()
        return str(raised.value)

    for place, keys in tables.items():
        assert "unknown key" in complaint(place, "nonesuch")
        assert [key for key in keys if "unknown key" in complaint(place, key)] == []


def merged(table, changes):
    return table | {
        key: merged(table.get(key, {}), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }


def written(trial, name):
    """Report a starter, or one of the `designs` that more tables need. Returns each header."""
    design = DESIGNS.get(name, {"starter": name})
    if "store" in design:
        shutil.copytree(HERE / design["store"], trial.folder, dirs_exist_ok=True)
        trial.data = tomllib.loads(trial.path.read_text("utf-8"))
    else:
        trial.data = merged(begin(trial, design["starter"]), design.get("changes", {}))
    trial.data["providers"] = dict.fromkeys(trial.data["providers"], trial.provider)
    for model in trial.data["models"].values():
        model.pop("opening", None)  # Only a local model can be given one.
    for setting, value in design.get("scenario", {}).items():
        setattr(trial.scenario, setting, value)
    out = trial.folder / "report"
    assert trial.run("--limit", design.get("limit", 12)) == 0
    if design.get("agree"):
        other = shutil.copy(trial.path, trial.folder / "other.toml")
        shutil.copy(trial.store, other.with_suffix(".db"))
        assert trial.command("agree", other, "--out", out) == 0
    else:
        assert trial.command("report", "--out", out) == 0
        assert trial.command("export", "--out", out / "tables/export.csv") == 0
    return {
        path.stem: next(csv.reader(path.read_text("utf-8-sig").splitlines()))
        for path in out.glob("tables/*.csv")
    }


@pytest.mark.long
@pytest.mark.parametrize("name", sorted({name for one in RELEASES for name in one["columns"]}))
def test_exports_and_tables_keep_their_columns(trial, name, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    now = written(trial, name)
    lost = [
        f"{table}.csv" + (f": {column}" if table in now else "")
        for release in RELEASES
        for table, columns in release["columns"].get(name, {}).items()
        for column in columns
        if column not in now.get(table, ())
    ]
    assert sorted(set(lost)) == []
