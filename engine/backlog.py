"""Money kept back to finish the conversations that have begun.

A conversation may have many calls, and respondents run ahead of a judge. Left alone they would
spend a whole budget on the beginnings of rows, so near the cap a sweep opens only what the rest of
the budget can finish.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from .budget import Budget
from .conversation import Conversation
from .endpoint import Endpoint
from .sweep import Sweep
from .work import Workload

# An open conversation may be the first to show what one costs, so it counts for so many calls more.
# The budget lets fewer calls than these go at once, so no slot is left idle.
_DOUBT = 8
_UNSEEN_CALLS = 8.0  # to a second model in one conversation, until finished ones show how many


class Backlog:
    def __init__(
        self, budget: Budget, endpoints: Mapping[str, Endpoint], workload: Workload
    ) -> None:
        self._budget, self._endpoints, self._workload = budget, endpoints, workload
        self._own_calls: dict[str, float] = {}
        self._second_calls: dict[str, float] = {}
        self._own_claims: dict[str, float] = {}
        self._second_claims: dict[Sweep, float] = {}

    def learn(self, conversation: Conversation, finished: bool) -> None:
        """Note how many calls a conversation makes. One that was parked shows only the least."""
        for model, count in Counter(conversation.models_asked()).items():
            own = model == conversation.respondent
            known = self._own_calls if own else self._second_calls
            usual = known.get(model, 1.0 if own else _UNSEEN_CALLS)
            known[model] = max(count, usual + (count - usual) / 8 if finished else usual)

    def affords(self, sweep: Sweep, second_models: Collection[str]) -> bool:
        """Whether the sweep can open one more conversation, and all that have begun be finished."""
        if not sweep.endpoint.wallet.budget:
            return True
        self._claim(sweep, second_models)
        if sweep.endpoint is sweep.respondent:
            return self.affords_new(sweep.respondent.name, second_models)
        # Second models finish rows, so they come before the claims of respondents.
        return self._budget.fits(sum(self._second_claims.values()))

    def affords_new(self, respondent: str, second_models: Collection[str]) -> bool:
        """Whether a new conversation can be finished after all that have begun."""
        need = sum(self._own_claims.values()) + sum(self._second_claims.values())
        need += self._own_calls.get(respondent, 1.0) * self._call_cost(respondent)
        for name in second_models:
            owed = (self._workload.parked_by_others(name) + 1) * self._second_cost(name)
            need += max(owed - self._budget.queued(name), 0.0)
        return self._budget.fits(need)

    def release(self, sweep: Sweep, second_models: Collection[str]) -> None:
        """The sweep has ended. What a respondent has in its batch still needs its claim."""
        if sweep.endpoint.wallet.budget:
            self._claim(sweep, second_models)
            self._second_claims.pop(sweep, None)

    def drop_claim(self, respondent: str) -> None:
        self._own_claims.pop(respondent, None)

    def _claim(self, sweep: Sweep, second_models: Collection[str]) -> None:
        """Work out what it will cost to finish the conversations that a sweep has begun."""
        model, own = sweep.endpoint.name, sweep.endpoint is sweep.respondent
        begun = len(sweep.tasks) + sweep.parked_again
        each = self._own_calls.get(model, 1.0) if own else self._calls_as_second(model)
        calls = begun * each + len(sweep.tasks) * _DOUBT
        claim = max(calls * self._call_cost(model) - self._budget.queued(model), 0.0)
        later = sum(self._second_cost(name) for name in second_models if name != model)
        if own:
            self._own_claims[model] = claim + begun * later
        else:
            self._second_claims[sweep] = claim + (begun + sweep.passed_on) * later

    def _calls_as_second(self, model: str) -> float:
        return self._second_calls.get(model, _UNSEEN_CALLS)

    def _second_cost(self, model: str) -> float:
        return self._calls_as_second(model) * self._call_cost(model)

    def _call_cost(self, model: str) -> float:
        endpoint = self._endpoints[model]
        return 0.0 if endpoint.switch.halted else endpoint.ledger.usual_cost()
