from pathlib import Path

import pytest
from hypothesis import settings

from hustings.bench.simulator import Simulator

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Reference data that may lie beside the checkout. It is not ours to ship."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip("no reference data beside the checkout")
    return path


@pytest.fixture
def simulator():
    """A simulated provider on loopback. Change `simulator.scenario` to make it misbehave."""
    with Simulator().in_thread() as running:
        yield running
