"""The retry policy and its breaker, in made-up time."""

from hustings.engine.breaker import Breaker, History
from hustings.engine.questions import QuestionBuilder
from hustings.engine.retry import RetryPolicy
from hustings.providers.calls import Failure, Fault
from hustings.providers.settings import ModelSettings, ProviderSettings

BUILDER = QuestionBuilder(ModelSettings(provider="lab", id="m"), ProviderSettings(kind="openai"))
ERROR = Failure(Fault.RETRY, "HTTP 500")
AWAY = Failure(Fault.RETRY, "HTTP 503", outage=True)
FIREWALL = Failure(Fault.ACCOUNT, "HTTP 403", certain=False)


class Night:
    """A policy, and calls by name that go a second apart."""

    def __init__(self, attempts=3, patience=None, has_answered=False):
        self.policy = RetryPolicy(attempts, patience, has_answered)
        self.now, self.histories = 0.0, {}

    def answer(self):
        self.now += 1
        self.policy.answered(BUILDER.question("any", {}).shape, self.now)

    def fail(self, name, failure, left=1000):
        self.now += 1
        question, breaker = BUILDER.question(str(name), {}), self.policy.breaker
        question.sent = self.now
        history = self.histories.setdefault(name, History(False, breaker.trips))
        return self.policy.decide(failure, question, history, breaker.pause > 0, left, self.now)


def test_an_item_that_fails_among_answers_uses_up_its_attempts():
    for failure in (ERROR, FIREWALL):
        night, actions = Night(), []
        for _ in range(3):
            night.answer()
            actions.append(night.fail("bad", failure).action)
        assert actions == ["retry", "retry", "fail the item"]
        assert night.policy.pause is None


def test_an_outage_uses_up_no_attempts_and_ends_with_the_first_reply():
    night = Night(attempts=2)
    night.answer()
    assert {night.fail(n % 3, AWAY).action for n in range(30)} == {"retry"}
    assert night.policy.pause == 8
    night.answer()
    assert night.policy.pause is None
    assert night.fail(0, AWAY).action == "retry"


def test_patience_bounds_an_outage_and_is_short_for_a_model_that_never_answered():
    def lasts(night):
        while night.fail(night.now, AWAY).action == "retry":
            pass
        return night.now - 1

    assert lasts(Night(patience=20)) == 20
    assert lasts(Night()) == 150
    assert lasts(Night(has_answered=True)) == 3600


def test_a_rejection_without_a_cause_stops_only_the_model_and_only_if_nothing_passes():
    for has_answered, calls in ((False, 5), (True, 25)):
        night = Night(has_answered=has_answered)
        actions = [night.fail(n, FIREWALL).action for n in range(calls)]
        assert actions == ["retry"] * (calls - 1) + ["stop the model"]


def test_a_named_cause_stops_at_once_unless_such_calls_have_been_answered():
    missing = Failure(Fault.MODEL, "no such model")
    assert Night().fail(0, Failure(Fault.ACCOUNT, "out of credit")).action == "stop the provider"
    assert Night().fail(0, missing).action == "stop the model"
    night = Night()
    night.answer()
    assert night.fail(0, missing).action == "retry"


def test_a_429_waits_as_asked_unless_that_is_past_patience():
    night = Night(patience=60)
    assert night.fail(0, Failure(Fault.SLOW_DOWN, "429", retry_after=7))[:2] == ("retry", 7)
    stop = night.fail(0, Failure(Fault.SLOW_DOWN, "429", retry_after=72_000))
    assert stop.action == "stop the model" and "20.0 h" in stop.reason


def test_one_call_alone_cannot_open_the_breaker_unless_the_server_is_away():
    for failure, opens in ((ERROR, False), (AWAY, True)):
        breaker, history = Breaker(), History(False)
        for now in range(10):
            breaker.failed(b"key", failure, history, now, False, now)
        assert (breaker.pause > 0) == opens


def test_a_reply_to_an_earlier_call_is_no_witness():
    breaker, history = Breaker(), History(False)
    breaker.answered(sent=1)
    breaker.failed(b"key", AWAY, history, 2, False, 3)
    assert (history.suspect, history.strikes) == (False, 0)
    breaker.answered(sent=4)
    breaker.failed(b"key", AWAY, history, 5, False, 6)
    assert (history.suspect, history.strikes) == (True, 1)


def test_a_model_that_has_only_ever_been_rate_limited_stops_within_minutes():
    def stop_within(seconds, failure, **past):
        night = Night(**past)
        decisions = [night.fail("first", failure) for _ in range(seconds)]
        return next((each.reason for each in decisions if each.action != "retry"), None)

    plain = Failure(Fault.SLOW_DOWN, "HTTP 429")
    assert "quota" in stop_within(180, plain)
    assert stop_within(600, plain, has_answered=True) is None
    assert stop_within(600, plain, patience=900) is None
    assert stop_within(600, Failure(Fault.SLOW_DOWN, "daily quota", retry_after=1800)) is None
