"""Real Ray clusters, each in a network namespace that has only loopback."""

import pytest

from hustings.bench.cluster import loopback


def started():
    if problem := loopback.obstacle():
        pytest.skip(problem)
    with loopback.cluster() as running:
        yield running


empty_cluster = pytest.fixture(started, name="empty_cluster")


@pytest.fixture(scope="module")
def cluster():
    """Two nodes of two GPUs, started from a shell that had keys in it."""
    for running in started():
        for _ in range(2):
            running.add_node(2, {"HF_TOKEN": "hf_inherited0123456789"})
        yield running
