import signal
from collections import Counter
from pathlib import Path

import psutil
import pytest

from hustings.bench.cluster.lab import Lab
from hustings.studies import load

pytestmark = pytest.mark.cluster
TOKEN = "hf_0123456789abcdefghij"


def test_models_of_two_sizes_run_beside_their_judge_and_past_a_broken_one(cluster, tmp_path):
    lab = Lab(cluster, tmp_path, 20)
    lab.model("large", tensor_parallel_size=2)
    lab.model("broken", args=["--broken"])
    lab.model("gated")
    lab.model("folder", id="./weights")
    lab.model("referee", respondent=False)
    lab.study["stages"] += [{"name": "verdict", "model": "referee", "prompt": "{reply}"}]
    (lab.folder / "weights").mkdir()
    (lab.folder / ".env").write_text(f"HF_TOKEN={TOKEN}\nOPENAI_API_KEY=sk-0123456789\n")
    # No hub answers in the namespace, so no model of it is known to be public.
    lab.finish(lab.start(env={"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": "http://127.0.0.1:1"}), code=3)

    rows = list(load(lab.path).rows())
    assert Counter(row["model"] for row in rows) == {"large": 20, "gated": 20, "folder": 20}
    assert all(row["verdict"] == f"referee read {row['reply'][-16:]}" for row in rows)
    assert "these weights are damaged" in load(lab.path).status().models["broken"].stopped

    starts = {Path(event["model"]).name: event for event in lab.events("gpus")}
    assert len(lab.events("gpus")) == len(starts) == 5
    sizes = {name: len(start["gpus"].split(",")) for name, start in starts.items()}
    assert sizes == dict.fromkeys(starts, 1) | {"large": 2}
    assert "HF_TOKEN" in starts["gated"]["variables"]
    assert "HF_TOKEN" not in starts["weights"]["variables"]
    given = {name for start in starts.values() for name in start["variables"]}
    assert "OPENAI_API_KEY" not in given and not [name for name in given if name[:4] == "RAY_"]
    logs = [*Path(cluster.env["RAY_TMPDIR"]).rglob("*"), *lab.folder.glob("[!.]*")]
    assert not [log for log in logs if log.is_file() and TOKEN.encode() in log.read_bytes()]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_no_server_outlives_the_run(cluster, tmp_path, ending):
    lab = Lab(cluster, tmp_path, 10_000, concurrency=2)
    lab.model("slow", speed=5)
    run = lab.start()
    lab.until(run, lambda: lab.events("asked"))
    server = psutil.Process(lab.events("asked")[0]["pid"])
    run.send_signal(ending)
    lab.finish(run, code=-ending if ending == signal.SIGKILL else 130)
    server.wait(120)
    assert "***" not in lab.output  # Ray's stack trace


def refusal(lab, **env):
    lab.finish(lab.start(env=env), code=2)
    assert not lab.events("gpus") and len(lab.output.splitlines()) == 1
    return lab.output


@pytest.mark.parametrize(
    ("address", "said"),
    [("127.0.0.1:1", "no Ray cluster at 127.0.0.1:1"), ("", "set RAY_ADDRESS")],
)
def test_without_a_cluster_none_is_started(cluster, tmp_path, address, said):
    lab = Lab(cluster, tmp_path, 1)
    lab.model("one")
    assert said in refusal(lab, RAY_ADDRESS=address)


def test_a_model_that_fits_on_no_node_is_refused(cluster, tmp_path):
    lab = Lab(cluster, tmp_path, 1)
    lab.model("huge", tensor_parallel_size=2, args=["-pp", "2"])
    assert "huge needs 4 GPUs on one node, and no node has more than 2" in refusal(lab)


def test_a_node_with_another_version_is_left_out_of_a_run_and_stops_the_next(cluster, tmp_path):
    (info := tmp_path / "hustings-0.0.7.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: hustings\nVersion: 0.0.7\n")
    lab = Lab(cluster, tmp_path, 10_000, concurrency=2, tensor_parallel_size=2)
    for name in ("one", "two", "three"):
        lab.model(name, speed=5)
    run = lab.start()
    lab.until(run, lambda: len(lab.events("gpus")) == 2)
    node = cluster.add_node(2, {"PYTHONPATH": str(tmp_path)})
    log = lab.path.with_suffix(".log")
    lab.until(run, lambda: "has hustings version 0.0.7" in log.read_text())
    run.terminate()
    lab.finish(run, code=130)
    assert len(lab.events("gpus")) == 2

    lab = Lab(cluster, tmp_path, 1)
    lab.model("one")
    assert "has hustings version 0.0.7" in refusal(lab)
    cluster.kill_node(node)
