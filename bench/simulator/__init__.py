"""A provider on loopback with a set speed, limits, faults and planted leanings.

It is for tests, for load, and for rehearsing a run without paying. Every model id that it
reports begins with "simulated/", so its answers are never taken for a real model's.
"""

from .exchange import Answer, Ask
from .scenario import Scenario
from .server import Simulator
from .stats import Stats as Stats

__all__ = ["Answer", "Ask", "Scenario", "Simulator"]
