import os
import sqlite3
import subprocess
import sys

import orjson
import pytest

from hustings.bench.peers.__main__ import main, table
from hustings.bench.peers.clients import CLIENTS, Job, environment
from hustings.bench.peers.comparison import MEASURES, Comparison
from hustings.bench.peers.measures import Bench
from hustings.bench.simulator import Scenario, Simulator

BY_NAME = {client.name: client for client in CLIENTS}
pytestmark = pytest.mark.skipif(os.name != "posix", reason="the comparison needs POSIX")


def test_the_floor_and_hustings_send_the_same_requests(tmp_path):
    sent = {}
    for name in "floor", "hustings":
        with Simulator(Scenario(log=True)).in_thread() as sim:
            Job(sim.url, conversations=6, concurrency=4).write(tmp_path)
            command = BY_NAME[name].command(tmp_path)
            subprocess.run(
                command, cwd=tmp_path, env=environment(tmp_path), check=True, timeout=120
            )
        sent[name] = sorted((ask.model, ask.prompt, ask.max_tokens) for ask in sim.stats.log)
    assert sent["floor"] == sent["hustings"]
    stored = sqlite3.connect(tmp_path / "floor.db")
    assert stored.execute("SELECT count(*) FROM replies").fetchone() == (12,)
    stored.close()


async def test_a_client_that_fails_is_reported_and_left_out(tmp_path, capsys):
    broken = Bench([sys.executable, "-c", "raise SystemExit('no such option')"], tmp_path)
    comparison = Comparison({BY_NAME["curator"]: broken}, 10)
    await comparison.run(MEASURES)
    assert comparison.results() == {BY_NAME["curator"]: {}}
    assert capsys.readouterr().err.count("no such option") == 1
    assert comparison.failed


def test_the_table_leaves_out_what_was_not_measured():
    results = {BY_NAME["floor"]: {"cpu_ms": 0.5}, BY_NAME["curator"]: {"resume_s": 9}}
    head, _, floor, curator = table(results).splitlines()
    assert head == "| Client | Stores | CPU ms a request | Resume s |"
    assert floor == "| floor | yes | 0.50 |  |"
    assert curator.startswith("| curator 0.") and curator.endswith("|  | 9.00 |")


@pytest.mark.slow
def test_every_measure_on_our_own_clients(tmp_path):
    assert main(["--only", "floor,hustings", "--size", "500", "--folder", str(tmp_path)]) == 0
    figures = orjson.loads((tmp_path / "results.json").read_bytes())["clients"]["hustings"]
    assert figures["unanswered"] == 0
    assert figures["repeated"] <= 256
    assert figures["floor_ratio"] > 0
