"""Finding a rate limit that nobody states, from the 429s that it causes.

Sending starts slowly and doubles several times a second, so that a first 429 arrives before
hundreds have been earned. Between two 429s the server's bucket went from empty to empty, so what
it accepted in that time is its rate. From that rate the pace creeps up for twenty seconds, which
keeps 429s rare, and then climbs steeply, which finds a limit that has been raised.

Some servers answer 429 now and then whatever the rate. When slowing down keeps failing to help,
that share of 429s is taken as noise, and only more than that slows the pace.
"""

from math import exp, inf

from .buckets import Bucket

_START = 20.0  # requests a second, after any idle time
_RAMP = 4.5  # more a second, for each recent request
_RECENT = 2.0  # seconds over which a request stops being recent
_SOON = 6.0  # a 429 within this age of the last says that the rate is still too high
_NOISE_AFTER = 5  # so many of those in a row say that the rate is not the cause


class Pace:
    """Weights are in typical requests."""

    def __init__(self, now: float) -> None:
        self._bucket = Bucket(_START, 0.05, now)
        self._recent = 0.0
        self._last = now
        self.found: float | None = None
        """The rate that the server was last seen to allow."""
        self._haste = 1.0
        self._noise = 0.0
        self._streak: list[tuple[int, int]] = []
        self._pause_ends = now
        self._blind_pause = 0.5
        self._found_at = now
        self._new_count(now)

    def _new_count(self, now: float) -> None:
        self._since = now
        self._sent = self._rejected = 0
        self._accepted = 0.0
        self._review_at = inf
        self._paused = False
        self._rate_when_rejected = 0.0

    def paused_for(self, now: float) -> float:
        return max(self._pause_ends - now, 0.0)

    def delay(self, now: float) -> float:
        """Seconds until the next request may go."""
        if now >= self._review_at and now >= self._pause_ends:
            self._review(now)
        if now < self._pause_ends:
            return self._pause_ends - now
        return self._bucket.delay(now)

    def take(self, weight: float, now: float) -> None:
        self._recent = self._recent * exp((self._last - now) / _RECENT) + weight
        self._last = now
        self._sent += 1
        self._accepted += weight
        rate = _START + _RAMP * self._recent
        if self.found is not None:
            age = min(self._age(now) * self._haste, 200.0)
            rate = min(rate, self.found * (1 + 0.002 * age + (age / 32) ** 6))
        self._bucket.take(weight, now)
        self._bucket.rate = rate

    def pause(self, seconds: float, now: float) -> None:
        """Send nothing for `seconds`."""
        self._pause_ends = max(self._pause_ends, now + seconds)

    def reject(self, weight: float, sent: float, retry_after: float | None, now: float) -> None:
        """The request that went at `sent` got a 429."""
        if retry_after:
            self.pause(retry_after, now)
        if sent < self._since:
            return  # It went at a rate that has been reviewed already.
        if not self._rejected:
            # Wait a moment for the other 429s that are on their way.
            self._review_at = now + 0.3
            self._rate_when_rejected = min(self._bucket.rate, 1.3 * self._recent / _RECENT)
        self._paused |= bool(retry_after)
        self._rejected += 1
        self._accepted -= weight
        if self._rejected >= 4 and self._rejected > self._sent / 4:
            self._review_at = now

    def forget(self, now: float) -> None:
        """The limit is known to have changed."""
        self.found = None
        self._new_count(now)

    def _age(self, now: float) -> float:
        # Under a low limit each 429 is a larger share of the replies, so time passes more slowly.
        slowness = min(max((self.found or inf) / 3, 0.4), 1.0)
        return (now - self._found_at) * slowness

    def _review(self, now: float) -> None:
        sent, rejected = self._sent, self._rejected
        if self._noise and rejected <= 2 * self._noise * sent + 3:
            self._review_at = now + 0.3
            if sent > 200:
                self._new_count(now)
            return
        self._noise /= 2
        if rejected == sent:
            # Nothing passes, which says nothing about a rate: wait, and start over.
            if not self._paused:
                self._blind_pause = min(2 * self._blind_pause, 30.0)
                self.pause(self._blind_pause, now)
            self.found, self._recent = None, 0.0
            self._found_at = now = max(now, self._pause_ends)
            self._new_count(now)
            return
        self._blind_pause = 0.5
        measured = self._accepted / (now - self._since) * (1.0 if self._paused else 0.95)
        first = self.found is None
        if self._age(min(now, self._review_at)) < _SOON:
            self._streak.append((sent, rejected))
            rate = measured
        else:
            self._streak.clear()
            rate = max(measured, 0.95 * self._rate_when_rejected)
        # The first measure includes the server's whole burst or none of it, so it is left soon.
        self._haste = 3.0 if first else 1.0
        self.found, self._found_at = max(rate, 0.01), now
        if len(self._streak) >= _NOISE_AFTER:
            sent, rejected = map(sum, zip(*self._streak[-3:], strict=True))
            if rejected < sent / 4:
                self._noise, self.found = rejected / sent, None
                self._streak.clear()
        if self.found is not None:
            self._bucket = Bucket(self.found, 0.05, now)
        self._new_count(now)
