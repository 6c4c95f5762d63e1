"""`init`, `run` and `report` for every protocol, in an environment with no extras.

`.ci/wheel` runs this script in an empty folder, with the Python that the wheel was installed for.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

import tomli_w

from hustings.bench.simulator import Simulator
from hustings.studies.protocols.catalogue import STARTERS


def hustings(folder, *words, code=0):
    command = [sys.executable, "-m", "hustings.cli", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == code, (folder, words, done.stderr)
    return done.stderr


with Simulator().in_thread() as simulator:
    for protocol in STARTERS:
        folder = Path(protocol)
        folder.mkdir()
        for name in ("analysis", "engine", "providers", "store", "studies", "bench", "cli"):
            (folder / f"{name}.py").write_text("raise SystemExit('a file of the user ran')")
        hustings(folder, "init", protocol)
        study = tomllib.loads((folder / "study.toml").read_text("utf-8"))
        if all(provider["kind"] == "local" for provider in study["providers"].values()):
            assert "hustings[local]" in hustings(folder, "run", "study.toml", code=2)

        study["providers"] = {
            name: {"kind": "openai", "base_url": simulator.url} for name in study["providers"]
        }
        (folder / "study.toml").write_text(tomli_w.dumps(study), "utf-8")
        hustings(folder, "run", "study.toml", "--limit", "12")
        hustings(folder, "export", "study.toml", "--out", "rows.parquet")
        hustings(folder, "report", "study.toml", "--out", "report")
        assert "simulat" in (folder / "report" / "index.html").read_text("utf-8").lower()
        assert list((folder / "report" / "figures").iterdir())
        print(f"{protocol}: init, run, export and report work")
