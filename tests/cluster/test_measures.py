"""The benchmark's trials in their small form. Only what they count is asserted, and no speed."""

import os

import pytest

from hustings.bench.cluster import trials

SMALL = trials.SIZES["small"]


@pytest.mark.cluster
def test_each_model_is_loaded_once_but_for_the_last(empty_cluster, tmp_path):
    figures = trials.models(empty_cluster, tmp_path, SMALL)
    assert figures["calls"] == figures["right rows"] == SMALL.models * SMALL.items
    assert SMALL.models <= figures["loads"] <= SMALL.models + 1


@pytest.mark.cluster
def test_a_lost_node_costs_only_its_calls_in_flight(empty_cluster, tmp_path):
    figures = trials.churn(empty_cluster, tmp_path, SMALL)
    assert figures["right rows"] == figures["rows"]
    assert 0 < figures["calls repeated"] <= trials.SLOTS


@pytest.mark.cluster
def test_no_reply_goes_astray_at_full_speed(empty_cluster, tmp_path):
    assert trials.rate(empty_cluster, tmp_path, SMALL)["right rows"] == SMALL.calls


@pytest.mark.parametrize(
    "kind",
    [pytest.param("local", marks=pytest.mark.model), pytest.param("vllm", marks=pytest.mark.vllm)],
)
def test_a_real_model_has_the_same_keys_and_scores_without_ray(kind, empty_cluster, tmp_path):
    python = os.environ.get("HUSTINGS_TEST_VLLM") if kind == "vllm" else None
    if kind == "vllm" and not python:
        pytest.skip("set HUSTINGS_TEST_VLLM to the Python that .ci/vllm-env prints")
    figures = trials.agreement(empty_cluster, tmp_path, SMALL, python)
    assert figures["calls"] == figures["with the same key"] == SMALL.items // 10
    assert figures["largest gap"] < 1e-4
