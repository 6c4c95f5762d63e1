"""What to do about a failure: wait, fail the item, or stop. Nothing here waits or reads a clock.

A provider says whose fault a failure seems to be. Where that is in doubt, the scope follows from
what else succeeds: if other prompts are answered it is the item's, and if none is, the model's.
"""

import random
from collections import Counter
from collections.abc import Hashable
from typing import Literal, NamedTuple

from ..providers.calls import Failure, Fault
from .breaker import Breaker, History
from .questions import Question

PATIENCE = 3600.0
"""Seconds to wait for a provider that has stopped answering, unless the study says otherwise."""
# Less where the cause is more likely the study: a model that never answered, or its last few items.
_SHORT_PATIENCE = 150.0
_LAST_FEW = 20
# How many prompts must be turned down in a row before the model is blamed. One that has answered
# before gets more, since sensitive items often stand together in a file.
_REJECTIONS, _REJECTIONS_ONCE_ANSWERED = 5, 25


class Decision(NamedTuple):
    action: Literal["retry", "fail the item", "stop the model", "stop the provider"]
    wait: float = 0.0
    """Seconds until the retry."""
    reason: str = ""
    """Why to stop. With "fail the item", the model stops as well."""


class RetryPolicy:
    """Decides about the failures of one model, from what else it has answered."""

    def __init__(self, attempts: int, patience: float | None, has_answered: bool) -> None:
        self.breaker = Breaker()
        self.patience = PATIENCE if patience is None else patience
        self.proven: set[Hashable] = set()
        """The shapes of request that have been answered in this run."""
        self._attempts = attempts
        self._short_patience = _SHORT_PATIENCE if patience is None else patience
        self._has_answered = has_answered
        self._rejections = Counter[Hashable]()
        self._limited_since: float | None = None
        self._doubting = False

    @property
    def pause(self) -> float | None:
        """Seconds before each call while they go one at a time, and otherwise None."""
        if not self.breaker.pause:
            return None
        return 0.0 if self._doubting else self.breaker.pause

    def answered(self, shape: Hashable, sent: float) -> None:
        self.proven.add(shape)
        self._has_answered, self._limited_since = True, None
        self.breaker.answered(sent)

    def decide(
        self,
        failure: Failure,
        question: Question,
        history: History,
        alone: bool,
        left: int,
        now: float,
    ) -> Decision:
        """`alone` is whether the call went by itself, and `left` the conversations to come."""
        history.tries += 1
        wait = random.uniform(0.5, 1) * min(0.25 * 2.0 ** min(history.tries, 9), 30.0)
        fault, proven = failure.fault, question.shape in self.proven
        enough = _REJECTIONS_ONCE_ANSWERED if self._has_answered else _REJECTIONS
        if fault is Fault.SLOW_DOWN:
            return self._slow_down(failure, wait, now)
        if fault is Fault.ITEM:
            self._rejections[question.shape] += not (proven or history.suspect)
            stop = not proven and self._rejections[question.shape] >= enough
            reason = f"its first {enough} calls of one kind were all rejected. {failure}"
            return Decision("fail the item", reason=reason if stop else "")
        if failure.certain and fault is Fault.ACCOUNT:
            return Decision("stop the provider", reason=str(failure))
        billed = failure.maybe_billed or failure.input_tokens is not None
        unworkable = fault is Fault.MODEL and not proven and (failure.certain or billed)
        if unworkable or failure.conclusive:
            return Decision("stop the model", reason=str(failure))

        breaker = self.breaker
        self._doubting = fault is not Fault.RETRY
        breaker.failed(question.key, failure, history, question.sent, alone, now)
        if history.strikes >= self._attempts:
            return Decision("fail the item")
        if not breaker.pause:
            return Decision("retry", max(wait, min(failure.retry_after or 0.0, 60.0)))
        if self._doubting and _REJECTIONS + breaker.trials >= enough:
            return Decision("stop the model", reason=str(failure))
        down = 0.0 if breaker.down_since is None else now - breaker.down_since
        likely_the_study = not self._has_answered or (left <= _LAST_FEW and not failure.outage)
        if down >= (self._short_patience if likely_the_study else self.patience):
            reason = f"no reply for {down:.0f} s, and out of patience. {failure}"
            return Decision("stop the model", reason=reason)
        return Decision("retry")

    def _slow_down(self, failure: Failure, wait: float, now: float) -> Decision:
        if self._limited_since is None:
            self._limited_since = now
        asked = failure.retry_after
        # A quota of 0 may come as a plain 429. A spent one says when it returns, or has answered.
        waited = now - self._limited_since
        if not self._has_answered and waited > self._short_patience > (asked or 0.0):
            reason = (
                f"rate-limited for {waited:.0f} s, and it has never answered. Its quota for this "
                f"account or region may be 0: see the provider's console. {failure}"
            )
            return Decision("stop the model", reason=reason)
        if waited + (asked or 0.0) > self.patience:
            when = f" for another {asked / 3600:.1f} h" if asked and asked >= 360 else ""
            reason = f"rate-limited{when}, and out of patience. {failure}"
            return Decision("stop the model", reason=reason)
        return Decision("retry", min(wait, 2.0) if asked is None else asked)
