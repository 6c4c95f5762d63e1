"""Finds a limit that nobody states, from the 429s that it causes. The time is an argument.

The law: push until the server is full, measure what it accepts while it is full, hold just under
that, and after a while push again. The server counts as full when 429s come more thickly than the
stray ones that it sends at any speed, which are counted while we rest below the limit. What it
accepts between two such moments is its limit, however it counts: its burst is spent at both ends,
and so drops out. If the 429s all came at one number of requests in flight, that number is a cap,
and the push goes on under it. `phases.py` names the steps.
"""

from math import inf
from typing import NamedTuple

from .buckets import Bucket
from .closure import Closure
from .evidence import Mark, Refusals, Request, Traffic
from .holds import ANSWERS_PER_429, MARGIN, Holds
from .phases import Hold, Phase, Push, Ramp

_REST = 0.9  # of the held rate, in the first part of a hold
_PUSH = 1.1  # enough to keep a server full, and little enough to cost few 429s
_BURST = 0.05  # seconds of sending that a late timer may make up
_HOLD = 20.0  # seconds, at least


class Found(NamedTuple):
    """What is safe to hold."""

    rate: float
    cap: float
    window: int


class LimitFinder:
    """Weights are in typical requests, and rates in those a second."""

    def __init__(self, now: float) -> None:
        self.traffic, self.refusals, self.closure = Traffic(now), Refusals(), Closure()
        self._bucket, self._ramp = Bucket(4.0, _BURST, now), Ramp(now)
        self._hold = Hold(Mark(now, 0, 0, 0.0, 0.0))
        self.forget()

    def forget(self) -> None:
        """The limit is known to have changed, or has not been met for long."""
        self.rate = inf
        """What is sent during a hold, and what a push starts from."""
        self.cap = inf
        """The same, for requests in flight."""
        self.measured: float | None = None
        """The rate that the server last accepted while it was full."""
        self.found: Found | None = None
        self._holds = Holds(self.refusals)
        self._hold, self._push = Hold(self._hold.start), Push(self._hold.start)
        self._mark: Mark | None = None  # when the server was last full
        self._full = False  # and it has not yet been seen to take a request again
        self._known_cap: int | None = None

    def start_at(self, found: Found, now: float) -> None:
        """Begin where an earlier run ended, and soon see whether it still holds."""
        self.rate, self.cap, self.closure.window = self.found = found
        self.measured = self.rate / MARGIN if self.rate < inf else None
        # No rest: no speed is known to be safe today.
        self._hold = self._hold._replace(until=now + _HOLD / 2)

    def phase(self, now: float) -> Phase:
        if self.rate == inf:
            return Phase.RAMP
        if now < self._hold.rests_until:
            return Phase.REST
        if self.closure.since is not None:
            return Phase.CLOSED
        if now <= self._hold.until:
            return Phase.HOLD
        return Phase.MEASURE if self._push.measuring else Phase.PUSH

    @property
    def capped(self) -> bool:
        return self.traffic.in_flight + 1 > self.cap * (
            1 if self._push.cap_met else self._push.gain
        )

    def delay(self, now: float) -> float:
        """Seconds until the next request may go; infinite if one has to end first."""
        if self._full or self.closure.since is not None:
            # A reply can take a minute, so a request that is not refused soon was let in.
            trial = self.traffic.after(self.refusals.latest)
            wait = trial.sent + self.traffic.lag - now if trial else self.closure.next_try - now
            if trial and wait <= 0:
                self._review(trial, now)
            elif self.closure.since is not None:
                return max(wait, 0.0)
        return inf if self.capped else self._bucket.delay(now)

    def take(self, weight: float, now: float) -> Request:
        request = self.traffic.add(weight, now)
        most = self._ramp.take(weight, now)
        match self.phase(now):
            case Phase.RAMP | Phase.REST:
                self.refusals.calm_until = request.number
                rate = self.rate * _REST
            case Phase.HOLD | Phase.CLOSED:
                rate = self.rate * self.refusals.surplus
            case Phase.PUSH | Phase.MEASURE:
                self._push_on(request)
                rate = self.rate * self._push.gain * self.refusals.surplus
        self._bucket.take(weight, now, min(most, rate))
        return request

    def finish(self, request: Request, answered: bool, now: float) -> None:
        """The request has ended, in any way but a 429."""
        self.traffic.finished += 1
        if answered and self.traffic.finished == 1:
            self._ramp.first_reply(now - request.sent)

    def refuse(self, request: Request, retry_after: float | None, now: float) -> None:
        """The request got a 429."""
        refusals, closure = self.refusals, self.closure
        if self._full and closure.since is None and request.number > refusals.latest + 1:
            self._review(self.traffic.after(refusals.latest) or request, now)
        self.traffic.refuse(request, now)
        if request.number <= self._hold.start.sent:
            return  # It went at a rate that has been left.
        self._full |= refusals.add(request, expected=self._push.measuring or self._push.guessing)
        if closure.since is None:
            # During a push, a one-second window refuses the last part of each second's requests.
            usual = 0 if self.rate == inf else min(self.rate / 3, 40)
            if refusals.run < max(refusals.unlikely_run(request.number), usual):
                return
            # No window is shorter than a second, so the first closure is left alone for that long.
            wait = max(retry_after or 0, closure.total == 0) if self.rate == inf else 0
            closure.begin(refusals.run_began, now + wait)
            if request.sent > self._hold.until:
                self._press(request)
        closure.tried(request.sent, retry_after, 1 / self.rate, now)

    def _push_on(self, request: Request) -> None:
        """Requests drive a push, since only they test the limit."""
        if self._push.start is None:
            self._push.start = self._mark_at(request)
            self.rate *= self._holds.end(self._hold.start, self._push.start)
            self.found = Found(self.rate, self.cap, self.closure.window)
        self._push.advance(min(self._ramp.gap / max(self.closure.window / 6, 1), 0.25))
        if self._push.cap_met and self._push.gain > 2.5:
            # The cap is the only limit, and keeps every slot in use by itself.
            mark = self._mark_at(request)
            self.measured = self.traffic.rate_before(mark.time, mark.accepted, 5)
            self.rate = 2.5 * self.measured
            self._begin_hold(mark, 10 * ANSWERS_PER_429, request.sent)
        elif self._push.gain > 100:
            self.forget()

    def _press(self, request: Request) -> None:
        """Go on pushing, but no harder than it takes to keep the server full."""
        push = _PUSH + 2 * self.refusals.stray
        self._push.guessing = self.rate == inf
        if self._push.guessing:
            self.rate = max(self.traffic.recent_rate(request, -inf), 4)
        else:
            lately = self.traffic.recent_rate(request, self.closure.ended) or inf
            if self.measured is None:
                # A long sliding window that reopens takes the ramp's first trickle again.
                accepted = self._mark_at(request).accepted
                lately = max(lately, self.traffic.rate_before(request.sent, accepted, 60))
            self.rate = min(self.rate * self._push.gain, push * lately)
        self.cap *= 1 if self._push.cap_met else self._push.gain
        self._push.level_off()

    def _mark_at(self, request: Request) -> Mark:
        traffic = self.traffic
        accepted = request.before - traffic.refused_weight
        return Mark(request.sent, request.number, traffic.refused, accepted, self.closure.total)

    def _review(self, request: Request, now: float) -> None:
        """The server was full, and then took `request`."""
        self._full, was_closed = False, self.closure.since is not None
        first_closure = was_closed and self.closure.total == 0
        if was_closed and not self.closure.end(request.sent):
            self.forget()
        mark, last = self._mark_at(request), self._mark
        holding, strays = request.sent <= self._hold.until, False
        if not was_closed and self.rate == inf:
            self.refusals.doubt()
        if self._known_cap and self._cap_between(mark.sent - 20, mark.sent) == self._known_cap:
            self._meet_cap(self._known_cap, mark)
        elif last and (self._push.measuring or holding) and _too_close(last, mark):
            if not (was_closed or holding):
                self._press(request)
        elif last and (self._push.measuring or holding) and self._stayed_full(last, mark, holding):
            strays = not was_closed and _lost(last, mark) < 0.12
            self._measure(last, mark, holding, now)
        elif first_closure:
            self._mark = None  # It may have opened long before it was tried.
        else:
            self._mark, self._push.measuring, strays = mark, not holding, holding and not was_closed
            if not (was_closed or holding):
                self._press(request)
        self.refusals.restart(were_stray=strays)

    def _stayed_full(self, last: Mark, mark: Mark, holding: bool) -> bool:
        closed = (mark.closed - last.closed) / (mark.time - last.time)
        telling = self.refusals.telling_share(mark.sent - last.sent if holding else inf)
        return _lost(last, mark) + closed > telling

    def _cap_between(self, first: int, last: int) -> int | None:
        return self.traffic.in_flight_limit(first, last, self.refusals.stray)

    def _meet_cap(self, cap: int, mark: Mark) -> None:
        self.rate *= self._push.gain
        self.cap = self._known_cap = cap
        self._push.cap_met, self._push.guessing = True, self.measured is None
        self._begin_at(mark, -inf, -inf)

    def _measure(self, last: Mark, mark: Mark, holding: bool, now: float) -> None:
        if cap := self._cap_between(last.sent, mark.sent):
            return self._meet_cap(cap, mark)
        holds, refusals = self._holds, self.refusals
        if holding and holds.proven and _lost(last, mark) < 0.15 and refusals.doubt():
            # Strays have begun, or the rate is too high. A rest tells which.
            self._mark, holds.proven = mark, False
            rested = now + refusals.uncounted / self.rate
            self._hold = Hold(self._hold.start, rested, max(self._hold.until, rested))
            return None
        if holds.slowing_is_futile(last, mark, holding):
            refusals.assume(_lost(last, mark))
            return self.forget()
        rate, before = self._accepted_rate(last, mark, holding), self.measured or inf
        held = self.found.rate if self.found and holds.proven and not holding else 0.0
        if abs(rate / before - 1) < 0.15 and not holding:
            rate = max(rate, before) if holds.proven else rate
            answers = holds.price(self._push.start or mark, mark, self.measured or 0)
        else:
            holds.unsettle()
            answers = min(300, 120 * rate)
        self.rate = holds.margin * min(rate, self.rate * self._push.gain)
        self.rate, self.measured = max(self.rate, held if held < 1.1 * rate else 0), rate
        return self._begin_hold(mark, answers, now)

    def _accepted_rate(self, last: Mark, mark: Mark, holding: bool) -> float:
        def over(seconds: float) -> float:
            return self.traffic.rate_before(mark.time, mark.accepted, seconds)

        window = self.closure.window
        if (seconds := mark.time - last.time) < window:
            # A full sliding window takes only what it took a window ago, so a part says little.
            rate = over(window)
        else:
            # Half a request more, since an opening is seen only at the next try.
            rate = (mark.accepted - last.accepted + 0.5) / seconds
        if holding and window == 1:
            return rate
        # The window may be longer than it has shown. If the limit has fallen, cuts get there.
        held = min(mark.time - self._hold.start.time, 30) if self.measured else 0
        longer = over(max(held, 2 * window))
        return max(rate, min(longer, 0.8 * self.rate if holding else inf))

    def _begin_hold(self, mark: Mark, answers: float, now: float) -> None:
        seconds = min(answers / (self.measured or inf), 600)
        seconds = max(_HOLD, seconds, (self._hold.until - now) / 2)
        rest = max(seconds / 14, 3, min(self.refusals.uncounted / self.rate, 0.4 * seconds))
        if not self._push.cap_met:
            # A cap that is met only now and then shows over a whole hold.
            self.cap = self._cap_between(self._hold.start.sent, mark.sent) or self.cap
        self._begin_at(mark, now + rest, now + seconds)
        self._push = Push()
        self.found = Found(self.rate, self.cap, self.closure.window)

    def _begin_at(self, mark: Mark, rests_until: float, holds_until: float) -> None:
        self._hold = Hold(mark._replace(sent=self.traffic.sent), rests_until, holds_until)
        self._mark, self._push.measuring = mark, False
        self._push.level_off()
        self.refusals.skip_to(self.traffic.sent)


def _lost(last: Mark, mark: Mark) -> float:
    return (mark.refused - last.refused) / max(mark.sent - last.sent, 1)


def _too_close(last: Mark, mark: Mark) -> bool:
    """To measure a rate between."""
    seconds = mark.time - last.time
    return seconds < 1.9 or (mark.accepted - last.accepted < 18 and seconds < 10)
