"""All the rate limits of one provider or model: configured, stated in headers, and found.

A `Limiter` only counts, and the time is an argument. `gate.py` makes requests wait at one.
"""

from math import inf
from typing import Any

from ...providers.calls import Failure, Limits, Unit
from .buckets import Bucket, Charge, Window
from .evidence import Request
from .finder import Found, LimitFinder

_BURST = 0.05  # seconds; providers enforce a minute's limit in slices as short as a second
_MINUTE = 60.5  # a little over, because requests do not all take equally long to arrive
_MARGIN = 0.988
QUOTA = 120.0
"""A 429 that asks for a longer wait is about a quota, perhaps one model's, and not a rate."""


class Ticket:
    """One request's claim on the limits: estimates until it is settled."""

    __slots__ = ("charges", "inputs", "most", "outputs", "request")

    def __init__(self, inputs: float, outputs: float, most: float) -> None:
        self.inputs = inputs
        self.outputs = outputs
        self.most = most
        """The most tokens that it is likely to use, input and output together."""
        self.request: Request | None = None
        """Set while a limit finder counts it as in flight."""
        self.charges: tuple[tuple[Window, Charge], ...] = ()


def _weight(unit: Unit, requests: float, inputs: float, outputs: float) -> float:
    if unit == "requests":
        return requests
    if unit == "tokens":
        return inputs + outputs
    return inputs if unit == "input_tokens" else outputs


class Limiter:
    def __init__(
        self, rpm: float | None, tpm: float | None, learns: bool, share: float, now: float
    ) -> None:
        """`share` is this run's part of every limit. One that `learns` hears from the server."""
        self._share = share
        self._configured: dict[Unit, float] = {}
        self._requests = self._tokens = None
        self.tpm = tpm or inf
        if rpm:
            self._configured["requests"] = rpm * share
            self._requests = Window(rpm * share, _MINUTE)
        if tpm:
            self._configured["tokens"] = tpm * share
            self._tokens = Window(tpm * share, _MINUTE)
        self.stated: Limits = {}
        self._buckets: dict[Unit, Bucket] = {}
        self._tune(now)
        self.finder = LimitFinder(now) if learns else None
        self._typical_tokens = 0.0  # set while it is tokens that the server's 429s speak of
        self._mean_tokens = 0.0
        self._largest_use = 0.0
        self._backoff = self._forgone = 0.0  # stray 429s that are not to be made up for

    def _tune(self, now: float) -> None:
        limits = dict(self._configured)
        for unit, limit in self.stated.items():
            if limit > 0:
                limits[unit] = min(limit * self._share, limits.get(unit, limit))
        for unit, limit in limits.items():
            rate = limit / 60 * _MARGIN
            self._buckets.setdefault(unit, Bucket(rate, _BURST, now)).take(0.0, now, rate)

    def _reserve(self, ticket: Ticket) -> float:
        """Tokens to set aside under `tpm`.

        Calls that may each fill most of a minute would go one a minute, however little they use.
        Those get room for what calls have used lately.
        """
        limit = self._configured["tokens"]
        if ticket.most <= limit / 2:
            return ticket.most
        return min(ticket.most, max(limit / 8, 1.1 * ticket.inputs, 1.25 * self._largest_use))

    def delay(self, ticket: Ticket, now: float) -> float:
        """Seconds until it is worth asking again; 0 if the request may go."""
        delay = self.finder.delay(now) if self.finder else 0.0
        for bucket in self._buckets.values():
            delay = max(delay, bucket.delay(now))
        if self._requests:
            delay = max(delay, self._requests.delay(1, now))
        if self._tokens:
            delay = max(delay, self._tokens.delay(self._reserve(ticket), now))
        return delay

    def take(self, ticket: Ticket, now: float) -> None:
        for unit, bucket in self._buckets.items():
            bucket.take(_weight(unit, 1, ticket.inputs, ticket.outputs), now)
        if self._requests:
            self._requests.take(1, now)
        if self._tokens:
            ticket.charges += ((self._tokens, self._tokens.take(self._reserve(ticket), now)),)
        if self.finder:
            tokens = ticket.inputs + ticket.outputs
            self._mean_tokens += (tokens - self._mean_tokens) * (0.1 if self._mean_tokens else 1)
            weight = tokens / self._typical_tokens if self._typical_tokens else 1.0
            ticket.request = self.finder.take(weight, now)

    def settle(self, ticket: Ticket, inputs: float, outputs: float, now: float) -> None:
        """The request has ended, and the server counted these tokens."""
        for unit, bucket in self._buckets.items():
            bucket.take(_weight(unit, 0, inputs - ticket.inputs, outputs - ticket.outputs), now)
        for window, charge in ticket.charges:
            if window is self._tokens:
                window.settle(charge, inputs + outputs, now)
                self._largest_use = max(inputs + outputs, 0.95 * self._largest_use)
        if self.finder and ticket.request:
            self.finder.finish(ticket.request, inputs > 0, now)
            ticket.request = None

    def learn(self, limits: Limits | None, now: float) -> bool:
        """Take in what a reply's headers state, and say whether that is news."""
        if not limits or not self.finder or limits.items() <= self.stated.items():
            return False
        if self.stated:
            self.finder.forget()
        self.stated = {**self.stated, **limits}
        self._tune(now)
        return True

    def reject(self, ticket: Ticket, failure: Failure, now: float) -> None:
        """The request has ended in a 429."""
        self.learn(failure.limits, now)
        if self.finder and ticket.request and (failure.retry_after or 0) <= QUOTA:
            self._make_up(failure.meter, now)
            if failure.meter == "requests":
                self._typical_tokens = 0.0
            elif failure.meter and not self._typical_tokens:
                self._typical_tokens = self._mean_tokens
            self.finder.refuse(ticket.request, failure.retry_after, now)
            ticket.request = None
        self.settle(ticket, 0, 0, now)

    def _make_up(self, meter: Unit | None, now: float) -> None:
        """Under a stated limit, another request takes the place of one that got a stray 429.

        Where the server counts its strays, that one is refused too. Each such refusal makes us
        leave more of the next strays' places empty.
        """
        if meter and self.stated.get(meter):
            # The stated rate was kept, so this server allows no burst, or counts its 429s.
            self._buckets[meter].burst = _BURST / 10
            self._backoff = self._forgone = min(4 * self._backoff + 1, 200)
        elif self._forgone >= 1:
            self._forgone -= 1
        elif self.stated.get("requests"):
            self._backoff *= 0.8
            self._buckets["requests"].take(-1, now)

    def reason(self, ticket: Ticket, now: float) -> tuple[str, str]:
        """A name for the limit that holds a request up longest, and the words for it."""
        delays: dict[Unit, float] = {unit: it.delay(now) for unit, it in self._buckets.items()}
        if self._requests:
            delays["requests"] = max(delays["requests"], self._requests.delay(1, now))
        if self._tokens:
            delays["tokens"] = max(delays["tokens"], self._tokens.delay(self._reserve(ticket), now))
        unit: Unit | None = max(delays, key=delays.__getitem__, default=None)
        if self.finder and (unit is None or self.finder.delay(now) > delays[unit]):
            return self._found_reason(self.finder)
        if unit is None:
            return "", ""
        stated, own = self.stated.get(unit) or inf, self._configured.get(unit, inf) / self._share
        if own <= stated:
            words = f"{'rpm' if unit == 'requests' else 'tpm'} = {own:,.0f}"
        else:
            words = f"{stated:,.0f} {unit.replace('_', ' ')}/min"
        size = _weight(unit, 0, ticket.inputs, ticket.outputs)
        if size > min(own, stated) * self._share / 10:
            return f"large {unit}", f"rate limit: {words}, and a call counts as {size:,.0f}"
        return unit, f"rate limit: {words}"

    def _found_reason(self, finder: LimitFinder) -> tuple[str, str]:
        if finder.closure.since is not None:
            return "closed", "rate limit: only 429s"
        if finder.capped:
            return "cap", f"rate limit: {finder.cap:,.0f} at once"
        if finder.measured is None:
            return "", ""
        each, unit = (self._typical_tokens, "tokens") if self._typical_tokens else (1, "requests")
        return "found", f"rate limit: about {60 * finder.measured * each:,.0f} {unit}/min"

    def learned(self) -> dict[str, float | None]:
        """What was found, as JSON, for all shards together."""
        found = (self.finder and self.finder.found) or Found(inf, inf, 1)
        return {
            "rate": found.rate / self._share if found.rate < inf else None,
            "in_flight": found.cap / self._share if found.cap < inf else None,
            "window": found.window,
            "tokens": self._typical_tokens,
        }

    def restore(self, learned: Any, now: float) -> None:
        if self.finder and learned and (learned["rate"] or learned["in_flight"]):
            rate, cap = ((learned[key] or inf) * self._share for key in ("rate", "in_flight"))
            self.finder.start_at(Found(rate, max(cap, 1), learned["window"]), now)
            self._typical_tokens = learned["tokens"]
