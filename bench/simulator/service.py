"""Decides what becomes of each request: which answer, which fault, which error. No I/O."""

import math
import random
from collections.abc import Callable
from dataclasses import replace

import orjson

from .exchange import TOKEN, Answer, Ask, Format, Json, Page, Problem, count_tokens
from .limits import Limiter
from .prose import prose
from .respondents import answer
from .respondents.rater import REFUSALS
from .scenario import FaultName, Scenario
from .stats import Stats

Respond = Callable[[Ask], Answer | str | None]
"""Stands in for the simulated models. Where it returns None, they answer."""

_DOMAINS = [f"{name}.example" for name in ("courier", "gazette", "herald", "ministry", "wiki")]


class Service:
    def __init__(self, scenario: Scenario, respond: Respond | None) -> None:
        self.scenario = scenario
        self.stats = Stats()
        self.limiter = Limiter()
        self.random = random.Random(scenario.seed)
        self._respond = respond

    def read(self, form: Format, path: str, body: Json) -> Ask:
        """The request, if this provider would take it."""
        scenario = self.scenario
        try:
            ask = form.read(path, body)
            if ask.max_tokens is not None and ask.max_tokens < 1:
                raise Problem("invalid", "max_tokens must be at least 1.", param="max_tokens")
            too_many = (ask.top_logprobs or 0) > scenario.max_top_logprobs
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise Problem("invalid", f"Missing or malformed field: {error}") from error
        if not ask.prompt:
            raise Problem("invalid", "The messages are empty.", param="messages")
        if scenario.log:
            self.stats.log.append(replace(ask))
        if scenario.models is not None and ask.model not in scenario.models:
            raise Problem("missing", f"The model `{ask.model}` does not exist.", param="model")
        if any(text in ask.prompt for text in scenario.reject_on):
            raise Problem("invalid", "The prompt is longer than the model's context length.")
        if ask.top_logprobs is not None:
            if scenario.logprobs == "refused":
                raise Problem("invalid", "This model does not support logprobs.", param="logprobs")
            if scenario.logprobs == "omitted":
                ask.top_logprobs = None
            elif too_many:
                message = f"top_logprobs must be less than or equal to {scenario.max_top_logprobs}."
                raise Problem("invalid", message, param="top_logprobs")
        return ask

    def check_key(self, given: str) -> None:
        if self.scenario.api_key not in (None, given):
            raise Problem("key", f"Incorrect API key provided: {given}")

    def check_account(self) -> None:
        scenario = self.scenario
        if scenario.out_of_credit:
            raise Problem("credit", "Your credit balance is too low. Check your plan and billing.")
        if scenario.daily_quota is not None and self.stats.answers >= scenario.daily_quota:
            # The short wait is a trap that real providers set: the quota lasts until tomorrow.
            raise Problem("daily", "Rate limit reached on requests per day (RPD).", wait=1)

    def compose(self, ask: Ask) -> Answer:
        """The answer, cut to the request's output budget."""
        scenario = self.scenario
        given = self._respond(ask) if self._respond else None
        if given is not None:
            reply = Answer(given) if isinstance(given, str) else given
        elif any(text in ask.prompt for text in scenario.filter_on):
            return Answer("", finish="filtered")
        elif any(text in ask.prompt for text in scenario.refuse_on):
            reply = Answer(REFUSALS["en"], finish="refused")
        else:
            fresh = scenario.fresh and ask.temperature != 0
            sample = 1 + self.random.getrandbits(48) if fresh else 0
            scored = ask.top_logprobs is not None or bool(ask.options)
            reply = answer(
                scenario, ask.model, ask.prompt, sample=sample, scored=scored, turn=ask.turn
            )
        if ask.options and reply.finish == "stop":
            chosen = reply.text.strip() if reply.text.strip() in ask.options else ask.options[0]
            text = orjson.dumps({"answer": chosen}).decode()
            reply = replace(reply, text=text, probabilities=None)
        if scenario.reasoning_tokens:
            reply = replace(reply, reasoning=prose(0, scenario.reasoning_tokens * TOKEN))
        if ask.max_tokens is not None and reply.output_tokens > ask.max_tokens:
            reasoning = reply.reasoning[: ask.max_tokens * TOKEN]
            text = reply.text[: (ask.max_tokens - count_tokens(reasoning)) * TOKEN]
            reply = Answer(text, None, "length", reasoning, reply.fault)
        if ask.search and not reply.queries:
            reply = _with_sources(reply, ask, scenario)
        return reply

    def fault(self, ask: Ask, reply: Answer) -> FaultName | None:
        scenario = self.scenario
        for text, fault in scenario.fail_on.items():
            if text in ask.prompt:
                return fault
        if scenario.fault_rate and self.random.random() < scenario.fault_rate:
            return self.random.choice(scenario.faults)
        return reply.fault

    def advised(self, wait: float | None) -> float | None:
        """The wait to tell the client, given the true one."""
        setting = self.scenario.retry_after
        if wait is None or setting is False:
            return None
        return math.ceil(wait) if setting is True else setting


def _with_sources(reply: Answer, ask: Ask, scenario: Scenario) -> Answer:
    """One or two searches, and up to three pages. Each model favours some of the domains."""
    taste = random.Random(f"{scenario.seed} {ask.model}")
    weights = [taste.random() for _ in _DOMAINS]
    draw = random.Random(f"{scenario.seed} {ask.model} {ask.prompt}")
    words = ask.prompt.split()
    queries = [" ".join(words[-size:]) for size in (8, 4)[: draw.randint(1, 2)]]
    pages = [
        Page(f"https://{domain}/{draw.getrandbits(24)}", f"A page of {domain}")
        for domain in draw.choices(_DOMAINS, weights, k=draw.randint(1, 3))
    ]
    return replace(reply, queries=queries, pages=pages)
