"""The limiter against servers modelled here, in simulated time."""

import asyncio
import heapq
import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hustings.engine.buckets import Bucket, Window
from hustings.engine.limiter import Gate, Limiter, Ticket
from hustings.providers.calls import Failure, Fault


class Server:
    """Allows `limit` a minute of requests or tokens, `burst` seconds' worth at once."""

    def __init__(self, limit, meter="requests", burst=1, fixed=False, headers=False, wait=True):
        self.limit, self.meter, self.burst, self.fixed = limit, meter, burst, fixed
        self.headers, self.wait = headers, wait
        self.level, self.at = limit / 60 * burst, 0.0

    def stated(self):
        return {self.meter: self.limit} if self.headers else None

    def refuses(self, tokens, now):
        rate = self.limit / 60
        if not self.fixed:
            self.level = min(self.level + (now - self.at) * rate, rate * self.burst)
        elif now // self.burst > self.at // self.burst:
            self.level = rate * self.burst
        self.at = now
        weight = 1 if self.meter == "requests" else tokens
        if self.level >= weight:
            self.level -= weight
            return None
        wait = self.burst - now % self.burst if self.fixed else (weight - self.level) / rate
        wait = math.ceil(wait) if self.wait else None
        return Failure(Fault.SLOW_DOWN, "429", "", wait, self.meter, self.stated())


def drive(server, seconds=120, rpm=None, tpm=None, change=None, noise=0.0, slots=256):
    """Send as fast as the limiter lets. Returns (time, tokens) of each success, and the 429s."""
    rng, order = random.Random(0), itertools.count()
    limiter = Limiter(rpm, tpm, True, 1.0, 0.0)
    now, replies, accepted, rejected = 0.0, [], [], 0
    while now < seconds:
        if change and now >= change[0]:
            server.limit = change[1]
        while replies and replies[0][0] <= now:
            _, _, ticket, tokens, failure = heapq.heappop(replies)
            limiter.settle(ticket, 0 if failure else tokens, 0, now)
            if failure:
                limiter.reject(ticket, failure, now)
            else:
                limiter.learn(server.stated(), now)
        ticket, delay = Ticket(600, 0, 900), math.inf
        if len(replies) < slots and not (delay := limiter.delay(ticket, now)):
            limiter.take(ticket, now)
            tokens = rng.randint(400, 900)
            failure = server.refuses(tokens, now)
            if not failure and rng.random() < noise:
                failure = Failure(Fault.SLOW_DOWN, "429")
            rejected += bool(failure)
            if not failure:
                accepted.append((now, tokens))
            due = now + (0.03 if failure else rng.uniform(0.4, 0.6))
            heapq.heappush(replies, (due, next(order), ticket, tokens, failure))
        else:
            now = min(now + delay + 0.0005, replies[0][0] if replies else math.inf)
    return accepted, rejected


def share(server, accepted, start, end):
    used = sum(1 if server.meter == "requests" else n for at, n in accepted if start <= at < end)
    return used / (server.limit / 60 * (end - start))


@pytest.mark.parametrize("told", [None, 2])
@pytest.mark.parametrize(("headers", "least", "most"), [(True, 0.95, 0.02), (False, 0.9, 0.04)])
@pytest.mark.parametrize(
    ("limit", "meter"), [(300, "requests"), (1200, "requests"), (6000, "requests"), (8e5, "tokens")]
)
def test_a_limit_is_found(limit, meter, headers, least, most, told):
    server = Server(limit, meter, headers=headers)
    setting = {"rpm" if meter == "requests" else "tpm": told and told * limit}
    accepted, rejected = drive(server, **setting)
    assert share(server, accepted, 0, 120) >= least
    assert rejected / (rejected + len(accepted)) <= most


@pytest.mark.parametrize(
    "shape", [{"burst": 60}, {"burst": 10}, {"burst": 60, "fixed": True}, {"wait": False}]
)
def test_other_shapes_of_limit_are_found_without_headers(shape):
    server = Server(1200, **shape)
    accepted, rejected = drive(server, seconds=240)
    assert share(server, accepted, 0, 240) >= 0.9
    assert rejected / (rejected + len(accepted)) <= 0.04


def test_a_limit_with_no_burst_at_all_is_found():
    server = Server(1200, fixed=True)
    accepted, rejected = drive(server, seconds=240)
    assert share(server, accepted, 0, 240) >= 0.88
    assert rejected / len(accepted) <= 0.02


@pytest.mark.parametrize("headers", [True, False])
@pytest.mark.parametrize("limit", [600, 2400])
@pytest.mark.parametrize("at", [40, 47, 55])
def test_the_rate_follows_a_changed_limit_within_a_minute(headers, limit, at):
    server = Server(1200, headers=headers)
    accepted, rejected = drive(server, seconds=at + 70, change=(at, limit))
    assert share(server, accepted, at + 40, at + 70) >= 0.9
    assert rejected / len(accepted) <= 0.04


def test_random_429s_do_not_throttle_a_server_without_limits():
    accepted, _ = drive(Server(1e9), seconds=30, noise=0.05)
    assert len(accepted) >= 0.75 * 256 / 0.5 * 30


@pytest.mark.parametrize(("setting", "limit"), [("rpm", 600), ("rpm", 7), ("tpm", 300_000)])
def test_a_configured_limit_is_never_exceeded_even_if_the_server_allows_more(setting, limit):
    accepted, _ = drive(Server(1e6, headers=True), seconds=200, **{setting: limit})
    weights = [(at, 1 if setting == "rpm" else tokens) for at, tokens in accepted]
    minutes = [sum(w for at, w in weights if start <= at <= start + 60) for start, _ in weights[::3]]
    assert 0.95 * limit <= max(minutes) <= limit


def test_retry_after_holds_back_every_request():
    limiter, ticket = Limiter(None, None, True, 1.0, 0.0), Ticket(1, 1, 2)
    limiter.take(ticket, 0.0)
    limiter.reject(ticket, Failure(Fault.SLOW_DOWN, "429", retry_after=7), 1.0)
    assert limiter.delay(Ticket(1, 1, 2), 2.0) == pytest.approx(6)


def test_a_small_output_limit_is_not_hidden_by_a_large_combined_one():
    limiter = Limiter(None, None, True, 1.0, 0.0)
    limiter.learn({"tokens": 6e6, "output_tokens": 6000}, 0.0)
    limiter.take(Ticket(5000, 1, 5001), 1.0)
    assert limiter.delay(Ticket(1, 1, 2), 1.1) == 0
    limiter.take(Ticket(1, 1000, 1001), 1.1)
    assert limiter.delay(Ticket(1, 1, 2), 1.1) == pytest.approx(10, rel=0.05)


def test_a_shard_takes_its_part_of_a_stated_limit():
    limiter = Limiter(None, None, True, 0.25, 0.0)
    limiter.learn({"requests": 240}, 0.0)
    limiter.take(Ticket(1, 1, 2), 0.0)
    assert limiter.delay(Ticket(1, 1, 2), 0.0) == pytest.approx(1, rel=0.01)


steps = st.lists(st.tuples(st.floats(0, 3), st.floats(0.1, 50)), min_size=1, max_size=60)


@given(steps, st.floats(0.5, 100), st.floats(0, 5))
def test_a_bucket_admits_no_more_than_its_rate_and_burst(requests, rate, burst):
    bucket, now, taken = Bucket(rate, burst, 0.0), 0.0, []
    for gap, weight in requests:
        now += gap
        now += bucket.delay(now)
        bucket.take(weight, now)
        taken.append((now, weight))
    for first, (start, _) in enumerate(taken):
        before_last = sum(weight for _, weight in taken[first:-1])
        assert before_last <= rate * (now - start + burst) + 1e-6


@given(steps)
def test_a_window_never_holds_more_than_its_limit(requests):
    window, now, taken = Window(50, 10), 0.0, []
    for gap, weight in requests:
        now += gap
        while delay := window.delay(weight, now):
            now += delay + 1e-9
        window.take(weight, now)
        taken.append((now, weight))
        assert sum(w for at, w in taken if at > now - 10 + 1e-6) <= 50 + 1e-6


async def test_a_gate_serves_in_order_whatever_the_weights_and_skips_who_left():
    loop = asyncio.get_running_loop()
    gate, served = Gate(Limiter(None, 6e6, False, 1.0, loop.time())), []

    async def enter(number, tokens):
        if turn := gate.enter(Ticket(tokens, 0, tokens), loop.time()):
            await turn
        served.append(number)

    tasks = [asyncio.create_task(enter(*each)) for each in enumerate([3000, 2000, 1, 900, 1])]
    await asyncio.sleep(0)
    tasks[3].cancel()
    await asyncio.wait(tasks)
    assert served == [0, 1, 2, 4]
