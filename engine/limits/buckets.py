"""Counting against a limit. Nothing here waits or reads a clock: the time is an argument."""

from collections import deque


class Bucket:
    """A token bucket that may go into debt.

    It admits any weight while it owes nothing, so no request is too heavy ever to pass. Over any
    span it admits at most its burst, the rate times the span, and one more request.
    """

    __slots__ = ("_at", "_credit", "_level", "burst", "rate")

    def __init__(self, rate: float, burst: float, now: float) -> None:
        """`rate` is weight a second, and `burst` the seconds of it that can be saved up."""
        self.rate = rate
        self.burst = burst
        self._level: float = 0.0
        self._credit: float = 0.0  # refunds that the burst had no room for
        self._at = now

    def delay(self, now: float) -> float:
        """Seconds until the next request may pass."""
        level = self._level + (now - self._at) * self.rate
        return -level / self.rate if level < 0 else 0.0

    def take(self, weight: float, now: float, rate: float | None = None) -> None:
        """Charge `weight`, of which a negative one is a refund, and go on at `rate` if given."""
        level = min(self._level + (now - self._at) * self.rate, self.rate * self.burst)
        self._at = now
        if rate is not None:
            self.rate, level = rate, min(level, rate * self.burst)
        if weight < 0:
            # What is left after the debt pays for the next requests, or an estimate that is too
            # high would slow the rate for as long as it lasts.
            repaid = min(-weight, max(-level, 0.0))
            self._level = level + repaid
            most = max(5 * self.rate * self.burst, -weight, self._credit)
            self._credit = min(self._credit - weight - repaid, most)
        elif self._credit:
            paid = min(self._credit, weight)
            self._level, self._credit = level - weight + paid, self._credit - paid
        else:
            self._level = level - weight


class Charge:
    __slots__ = ("expires", "weight")

    def __init__(self, weight: float, expires: float) -> None:
        self.weight = weight
        self.expires = expires


class Window:
    """A strict cap on the weight in any span of `seconds`, which a bucket's burst could pass."""

    def __init__(self, limit: float, seconds: float) -> None:
        self._limit = limit
        self._seconds = seconds
        self._charges: deque[Charge] = deque()
        self._total = 0.0

    def delay(self, weight: float, now: float) -> float:
        """Seconds until it is worth asking again; 0 if `weight` fits, or nothing else counts."""
        charges = self._charges
        while charges and charges[0].expires <= now:
            self._total -= charges.popleft().weight
        if not charges or self._total + weight <= self._limit:
            return 0.0
        return charges[0].expires - now

    def take(self, weight: float, now: float) -> Charge:
        charge = Charge(weight, now + self._seconds)
        self._charges.append(charge)
        self._total += weight
        return charge

    def settle(self, charge: Charge, weight: float, now: float) -> None:
        """Replace a charge's estimate by what was used."""
        if charge.expires > now:
            self._total += weight - charge.weight
            charge.weight = weight
