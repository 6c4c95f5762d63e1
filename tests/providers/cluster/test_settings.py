"""What is settled before any cluster is reached. Nothing here imports Ray."""

import sys

import pytest

from hustings.engine import keys
from hustings.providers import ModelSettings, ProviderSettings, SetupError, connect
from hustings.providers.cluster import provider as cluster


def tables(kind="vllm", model=(), **keys):
    settings = ProviderSettings(kind=kind, cluster="ray", **keys)
    return settings, ModelSettings(provider="lab", id="org/model", **dict(model))


@pytest.mark.parametrize(
    ("given", "count"),
    [
        ({}, 1),
        ({"tensor_parallel_size": 2, "model": {"tensor_parallel_size": 4}}, 4),
        (
            {
                "data_parallel_size": 2,
                "model": {"args": ["-tp", "2", "--pipeline_parallel_size=2"]},
            },
            8,
        ),
        ({"kind": "local"}, 1),
        ({"kind": "local", "device": "cpu"}, 0),
    ],
)
def test_a_replica_asks_for_the_product_of_its_parallel_sizes(given, count):
    assert cluster.gpus(*tables(**given)) == count


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"kind": "openai"}, "cluster: the kind 'openai' does not take"),
        ({"base_url": "http://127.0.0.1:1"}, "already running"),
        ({"env": {"CUDA_VISIBLE_DEVICES": "0"}}, "env: on a cluster, Ray chooses"),
        ({"kind": "local", "device": "cuda:1"}, "device: on a cluster, Ray chooses"),
        ({"args": ["--nnodes", "2"]}, "has to fit on one node"),
        ({"command": [sys.executable], "args": ["--host", "::"]}, "loopback"),
    ],
)
def test_what_cannot_work_on_a_cluster_is_refused(given, said, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "find_spec", bool)
    settings, model = tables(**given)
    with pytest.raises(SetupError, match=said):
        connect("lab", settings, [model], {}, tmp_path)


def test_the_cluster_is_no_part_of_a_key_or_a_fingerprint():
    there, model = tables()
    here = there.model_copy(update={"cluster": None})
    assert keys.respondent("m", model, there, "") == keys.respondent("m", model, here, "")
