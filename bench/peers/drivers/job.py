"""The workload that the harness wrote into the working folder. Drivers run there, as scripts."""

import json
from pathlib import Path

_job = json.loads(Path("job.json").read_text(encoding="utf-8"))

URL = _job["url"]
MODEL = _job["model"]
CONCURRENCY = _job["concurrency"]
MAX_TOKENS = _job["max_tokens"]
RPM = _job["rpm"]
"""The limit that the client is told, or None when there is none."""
NAMES = [f"Person {number}" for number in range(_job["conversations"])]
NO_LIMIT = 10**10


def describe(name):
    return _job["describe"].replace("<VAR>", name)


def rate(name, description):
    return _job["rate"].replace("<VAR>", name).replace("<ANS>", description)
