"""Money kept back for the second models of conversations that have begun.

Respondents run ahead of a judge or a grader. Left alone they would spend a whole budget on answers
that nothing has read, so near the cap they begin only what the rest of it can finish.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from .budget import Budget
from .conversation import Conversation
from .endpoint import Endpoint

# An open conversation may be the first to show what a second model costs. The budget lets fewer
# calls than these go at once, so no slot is left idle.
_DOUBT = 8


class Backlog:
    def __init__(self, budget: Budget, endpoints: Mapping[str, Endpoint]) -> None:
        self._budget, self._endpoints = budget, endpoints
        self.parked: dict[str, Counter[str]] = {}
        """For each respondent, how many conversations wait in the store for each model."""
        self._open, self._batched = Counter[str](), Counter[str]()
        self._calls, self._conversations = Counter[str](), Counter[str]()

    def learn(self, finished: Conversation) -> None:
        self._conversations.update(finished.second_models)
        self._calls.update(finished.second_calls())

    def count(self, respondent: str, opened: int, batched: int) -> None:
        """Note how many of a respondent's conversations are open, and how many in its batch."""
        self._open[respondent], self._batched[respondent] = opened, batched

    def affords(self, respondent: str, second_models: Collection[str]) -> bool:
        """Whether one more conversation can be finished beside those that have begun."""
        opened = self._open.total()
        need = (_DOUBT * opened + 1) * self._endpoints[respondent].ledger.usual_cost()
        for name in second_models:
            calls = self._calls[name] / self._conversations[name] if self._calls[name] else 1
            waiting = sum(its[name] for lane, its in self.parked.items() if lane != name)
            each = calls * self._endpoints[name].ledger.usual_cost()
            owed = (waiting + opened + self._batched.total() + 1) * each
            need += max(owed - self._budget.queued(name), 0.0)
        return self._budget.fits(need)
