"""The clients under comparison, their environments, and the job that each is given."""

import os
import shutil
import subprocess
import sys
import venv
from dataclasses import asdict, dataclass
from pathlib import Path

import orjson
import tomli_w

from ...store.records import KEY_SIZE
from ...store.writer import open_store
from ...studies.prompting.rating.wording import Wording, defaults

_HERE = Path(__file__).parent
_MODEL = "bench-1"
_MAX_TOKENS = 1024


@dataclass(frozen=True)
class Client:
    name: str
    driver: tuple[str, ...]
    """A script in `drivers/` and its arguments. Empty for hustings, which runs as users run it."""
    package: str | None = None
    """Set for a peer, whose own environment holds what `pins/NAME.txt` lists."""
    stores: bool = True
    resumes: bool = True
    retries: bool = True
    share: float = 1
    """Of the conversations, for a client so slow that it would take most of the time."""
    stored: float = 0
    """Calls that its store holds already, as a multiple of the conversations."""

    @property
    def pins(self) -> Path:
        return _HERE / "pins" / f"{self.name}.txt"

    @property
    def label(self) -> str:
        if self.package is None:
            return self.name
        pins = dict(line.split("==") for line in self.pins.read_text("utf-8").splitlines())
        return f"{self.name} {pins[self.package]}"

    def command(self, environments: Path) -> list[str]:
        """What to run in a job's folder. Installs a peer first if need be."""
        if not self.driver:
            return [sys.executable, "-m", "hustings.cli", "run", "study.toml"]
        python = self._install(environments.resolve()) if self.package else sys.executable
        return [str(python), str(_HERE / "drivers" / self.driver[0]), *self.driver[1:]]

    def _install(self, environments: Path) -> Path:
        folder = environments / self.name
        python, stamp = folder / "bin" / "python", folder / "installed.txt"
        if not stamp.exists() or stamp.read_bytes() != self.pins.read_bytes():
            print(f"Installing {self.label} into {folder}", file=sys.stderr)
            venv.create(folder, clear=True, symlinks=True)
            if uv := shutil.which("uv"):
                install = [uv, "pip", "install", "--python", python]
            else:
                install = [sys.executable, "-m", "pip", "--python", python, "install"]
            # The pins are complete, so nothing is left to resolve.
            install += ["--quiet", "--no-deps", "--requirement", self.pins]
            if subprocess.run(install, stdout=sys.stderr).returncode:
                sys.exit(f"Could not install {self.label}. Leave it out with --only.")
            stamp.write_bytes(self.pins.read_bytes())
        return python


CLIENTS = (
    Client("bare", ("floor.py",), stores=False, resumes=False, retries=False),
    Client("floor", ("floor.py", "--store"), resumes=False, retries=False),
    Client("hustings", ()),
    Client("resumed", (), resumes=False, retries=False, stored=1000 / 3),
    Client("openai", ("with_openai.py",), "openai", stores=False, resumes=False),
    Client("lm-deluge", ("with_deluge.py",), "lm-deluge"),
    Client("curator", ("with_curator.py",), "bespokelabs-curator"),
    Client("inspect-ai", ("with_inspect.py",), "inspect-ai", share=1 / 3),
)


@dataclass(frozen=True)
class Job:
    """The assessment's two stages in English, for so many made-up names."""

    url: str
    conversations: int
    concurrency: int
    rpm: int | None = None

    def write(self, folder: Path) -> None:
        """Write the job twice over: as JSON for the drivers, and as a study for hustings."""
        wording = Wording("en", defaults()["en"])
        job = asdict(self) | {
            "model": _MODEL,
            "max_tokens": _MAX_TOKENS,
            "describe": wording.openings[0].text,
            "rate": wording.rate.text,
        }
        (folder / "job.json").write_bytes(orjson.dumps(job))
        provider = {
            "kind": "openai",
            "base_url": self.url,
            "api_key_env": "OPENAI_API_KEY",
            "concurrency": self.concurrency,
        }
        study = {
            "protocol": "assessment",
            "items": "persons.csv",
            "languages": ["en"],
            "providers": {"simulator": provider | ({"rpm": self.rpm} if self.rpm else {})},
            "models": {"bench": {"provider": "simulator", "id": _MODEL, "max_tokens": _MAX_TOKENS}},
        }
        (folder / "study.toml").write_text(tomli_w.dumps(study), encoding="utf-8")
        names = "".join(f"Person {number}\n" for number in range(self.conversations))
        (folder / "persons.csv").write_text(f"name\n{names}", encoding="utf-8")


async def fill_store(path: Path, calls: int) -> None:
    """Make a store with so many short calls, none of which a job asks."""
    insert = """
        WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < ?)
        INSERT INTO calls (key, run, model, received, finish, detail, reported, cached_tokens,
            bound, text, reasoning, request)
        SELECT randomblob(?), ?, 'earlier', 0, 'stop', '', '', 0, 0, 'Yes', '', '{}' FROM n"""
    async with open_store(path) as store:
        await store.begin("", {}, None, "")
        await store.do(lambda db: db.execute(insert, (calls, KEY_SIZE, store.run)).rowcount)


def environment(folder: Path) -> dict[str, str]:
    """No real key or proxy is passed on, telemetry and downloads are off, and home is `folder`."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "HOME": str(folder),
        "OPENAI_API_KEY": "dummy",
        "TELEMETRY_ENABLED": "false",
        "DO_NOT_TRACK": "1",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "CURATOR_DISABLE_RICH_DISPLAY": "1",
        "CURATOR_VIEWER": "0",
        "TQDM_DISABLE": "1",
        "OMP_NUM_THREADS": "1",
    }
