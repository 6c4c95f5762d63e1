"""What the commands say of a cluster. None is started."""

import json

import pytest

from hustings.cli.dashboard import Dashboard, draw, sentence
from hustings.cli.terminal import as_text
from hustings.engine.status import Progress
from hustings.store.records import Account


def test_a_cluster_shows_its_replicas_and_counts_the_models_that_wait():
    def row(name, left, replicas, state=""):
        return Progress(name, 100, left, 0, 0, Account(), state, Account(), replicas=replicas)

    waiting = row("second", 100, 0, "4 GPUs to come free")
    frames = iter([[row("first", 100, 3), waiting], [row("first", 50, 3), waiting]])
    dashboard = Dashboard(lambda: next(frames))
    dashboard.lines(0)
    first, second, whole = lines = dashboard.lines(10)
    assert (first.seconds_left, second.seconds_left, whole.seconds_left) == (10, None, 30)
    assert "replicas 3" in sentence(first) and sentence(second).endswith("4 GPUs to come free")
    header, top, *_ = as_text(lambda console: console.print(draw(lines, 80, 24))).splitlines()
    assert "replicas" in header and top.split()[-1] == "3"


def test_a_pilot_gives_gpu_hours(trial, capsys):
    def planned():
        capsys.readouterr()
        assert trial.command("plan", "--json") == 0
        return json.loads(capsys.readouterr().out)["providers"]["lab"]

    trial.run("--limit", 3)
    trial.data["providers"]["lab"] = provider = {"kind": "vllm", "tensor_parallel_size": 4}
    alone = planned()
    provider["cluster"] = "ray"
    assert alone["gpu_hours"] is None
    assert planned()["gpu_hours"] == pytest.approx(4 * alone["hours"]) != 0
    trial.command("plan")
    assert "GPU hours" in capsys.readouterr().out
