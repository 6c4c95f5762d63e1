import json
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from hustings.providers import Call, ModelSettings, ProviderSettings, connect


class Fake:
    """Providers whose server is fake_server.py, and what those servers saw."""

    command = [sys.executable, "-S", str(Path(__file__).with_name("fake_server.py")), "serve"]

    def __init__(self, folder):
        self.folder = folder
        self.providers = []

    def provider(self, environment=(), **keys):
        keys = keys if "base_url" in keys else {"command": self.command, **keys}
        settings = ProviderSettings(kind="vllm", **keys)
        provider = connect("lab", settings, [], dict(environment), self.folder)
        self.providers.append(provider)
        return provider

    def call(self, text, candidates=(), model="good", raw=False):
        settings = ModelSettings(provider="lab", id=model)
        return Call(settings, [{"role": "user", "content": text}], {}, tuple(candidates), raw)

    def events(self, key):
        path = self.folder / "events.jsonl"
        lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        return [event for event in map(json.loads, lines) if key in event]

    def sent(self, path):
        return [event["body"] for event in self.events("path") if event["path"] == path]

    def survivors(self, starts=slice(None), patience=20):
        deadline = time.monotonic() + patience
        while True:
            alive = []
            for pid in [pid for start in self.events("pids")[starts] for pid in start["pids"]]:
                with suppress(psutil.NoSuchProcess):
                    if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                        alive.append(pid)
            if not alive or time.monotonic() > deadline:
                return alive
            time.sleep(0.05)


@pytest.fixture
async def fake(tmp_path):
    fake = Fake(tmp_path)
    yield fake
    for provider in fake.providers:
        await provider.close()
    assert fake.survivors() == []
