"""Files and folders appear whole or not at all."""

import subprocess
import sys
from pathlib import Path

import pytest

from hustings.analysis.writing import Draft, whole_file

OLD = {"list": "old", "index.html": "old", "tables/a.csv": "old", "tables/gone.csv": "old"}
NEW = {"list": "new", "index.html": "new", "tables/a.csv": "new", "figures/b.svg": "new"}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize("failure", [PermissionError, KeyboardInterrupt])
@pytest.mark.parametrize("step", range(len(OLD) + len(NEW)))
def test_a_folder_is_never_a_mixture_and_a_failure_restores_it(
    tmp_path, monkeypatch, step, failure
):
    fill(tmp_path, OLD | {"mine.txt": "mine"})
    draft = Draft(tmp_path)
    fill(draft.path, NEW)
    rename, steps = Path.rename, iter(range(100))

    def failing(source, target):
        seen = {name: text for name, text in contents(tmp_path).items() if name in OLD | NEW}
        assert len(set(seen.values())) <= 1 and (not seen or "list" in seen)
        assert "index.html" not in seen or seen in (OLD, NEW)
        if next(steps) == step:
            raise failure
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(failure):
        draft.publish(OLD, ["list"])
    assert contents(tmp_path) == OLD | {"mine.txt": "mine"}


def test_an_abandoned_draft_leaves_no_folder(tmp_path):
    draft = Draft(tmp_path / "new/report")
    fill(draft.path, NEW)
    del draft
    assert not list(tmp_path.iterdir())


def test_the_draft_of_a_killed_writer_goes_and_that_of_a_living_one_stays(tmp_path):
    script = (
        "import os, pathlib, sys\n"
        "from hustings.analysis.writing import whole_file\n"
        "with whole_file(pathlib.Path(sys.argv[1])) as draft:\n"
        "    draft.write_text('half')\n"
        "    os._exit(1)"
    )
    path = tmp_path / "a.csv"
    subprocess.run([sys.executable, "-c", script, path])
    assert not path.exists() and list(contents(tmp_path).values()) == ["half"]
    with whole_file(path) as first:
        first.write_text("first")
        with whole_file(path) as second:
            second.write_text("second")
    assert contents(tmp_path) == {"a.csv": "first"}


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and POSIX permissions")
def test_a_file_keeps_its_link_and_its_permissions(tmp_path):
    (tmp_path / "real.csv").touch(0o600)
    (tmp_path / "link.csv").symlink_to("real.csv")
    with whole_file(tmp_path / "link.csv") as draft:
        draft.write_text("new")
    assert (tmp_path / "real.csv").read_text() == "new"
    assert (tmp_path / "real.csv").stat().st_mode & 0o777 == 0o600
