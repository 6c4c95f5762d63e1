"""The phases of a limit finder, and what it keeps for each.

    RAMP --> MEASURE --> REST --> HOLD --> PUSH --> MEASURE --> REST ...

A hold that meets the limit goes straight to another rest, at a lower rate. A closed server
interrupts any phase, and a finder that has lost track of the limit goes back to the ramp.
"""

from dataclasses import dataclass
from enum import Enum, auto
from math import exp, inf
from typing import NamedTuple

from .evidence import Mark

_RAMP_FROM = 4.0  # requests in the ramp's first step
_RECENT = 2.0  # seconds over which a request stops counting for the ramp


class Phase(Enum):
    RAMP = auto()
    """No limit has been met. The rate grows with what has lately been sent."""
    REST = auto()
    """Well under the limit, so that any 429 is a stray and can be counted as one."""
    HOLD = auto()
    """Just under the limit."""
    PUSH = auto()
    """Ever faster, until the server is full."""
    MEASURE = auto()
    """Still pushing, until the server is full a second time. What it took between is its limit."""
    CLOSED = auto()
    """The server refuses everything, and one request at a time tries it."""


class Ramp:
    """Bounds how fast the rate can grow, at the start and after any lull."""

    def __init__(self, now: float) -> None:
        self._recent, self._last_sent = 0.0, now
        self._step = 0.1  # seconds in which it grows e-fold
        self.gap = 0.0
        """Seconds between the last two requests."""

    def take(self, weight: float, now: float) -> float:
        """Count a request, and return the highest rate that may follow it."""
        self.gap, self._last_sent = now - self._last_sent, now
        self._recent = self._recent * exp(-self.gap / _RECENT) + weight
        return (_RAMP_FROM + self._recent) / self._step

    def first_reply(self, seconds: float) -> None:
        # A 429 comes sooner than a reply, so the ramp cannot run far ahead of the first.
        self._step = min(max(seconds / 2, 0.01), 0.25)


class Hold(NamedTuple):
    """A rest and the hold after it. Without times, it only marks where the rate was last set."""

    start: Mark
    rests_until: float = -inf
    until: float = -inf


@dataclass(slots=True)
class Push:
    start: Mark | None = None
    """None until the hold before it has ended."""
    gain: float = 1.0
    """What the held rate is multiplied by."""
    progress: float = 0.0
    measuring: bool = False
    """It has filled the server once."""
    guessing: bool = False
    """It began in the ramp, perhaps far below the limit."""
    cap_met: bool = False
    """It has met a cap on requests in flight, and from then on raises only the rate."""

    def advance(self, step: float) -> None:
        """Gently at first, as the limit is near."""
        self.progress += 4 * step if self.guessing else step
        self.gain = exp(0.04 * self.progress + 0.004 * self.progress**2)

    def level_off(self) -> None:
        """Its gain has been taken into the rate."""
        self.gain, self.progress = 1.0, 0.0
