"""Tokens and money: estimated before a call, and counted after it."""

from collections.abc import Sequence
from typing import NamedTuple

from ..providers.calls import Failure, Reply
from ..store.records import Account, PastCall
from .budget import Reservation
from .limits.limiter import Ticket
from .questions import SCORING_TOKENS, Model, Question

BYTES_PER_TOKEN = 4.0
_TEMPLATE_TOKENS = 32
# Calls go together only while the budget would survive each costing so many times the dearest yet.
# A batch has the smaller margin because it averages over many calls, and each round takes hours.
_MARGIN_LIVE, _MARGIN_BATCHED = 8, 2
_JUMP = 32  # A model can begin to think at any item, whatever its bills have been.
_EVIDENCE = 128  # After n bills the margin is at least this over n.


class Bill(NamedTuple):
    inputs: int
    outputs: int
    cost: float | None


class Ledger:
    """One model's tokens and money. Every billed call, live or batched, goes through `bill`."""

    def __init__(self, model: Model, account: Account) -> None:
        self._model = model
        self.account = account
        account.cost = None if model.price is None else 0.0
        # Stages differ in length, so requests of about one length share an estimate: input
        # tokens for a byte of the request, and output tokens.
        self._seen: dict[int, tuple[float, float]] = {}
        self._overcharge = self._dearest = 0.0
        self._bills = 0
        self._unpriced = False
        self._unbounded = not model.traits.caps_output or bool(model.settings.search)

    def recall(self, calls: Sequence[PastCall]) -> None:
        """Learn from earlier runs how dear a call can be, at today's price."""
        if (price := self._model.price) is None:
            return
        for size, _, inputs, outputs, cap in calls:
            cap = cap or max(self._model.settings.max_tokens or 0, SCORING_TOKENS)
            cost = price.cost(inputs or 0, outputs or 0)
            self._dearest = max(self._dearest, cost)
            over = cost - price.cost(size + _TEMPLATE_TOKENS, cap)
            self._overcharge = max(self._overcharge, over)
            self._unbounded |= (outputs or 0) > cap
        self._bills = min(len(calls), _EVIDENCE // 4)  # Its settings may have changed since.

    def ticket(self, question: Question, token_limit: float) -> Ticket:
        size = len(question.request)
        cap = question.form.most_output
        ratio, outputs = self._seen.get(size.bit_length()) or (1 / BYTES_PER_TOKEN, cap or 256)
        inputs = size * ratio
        most = 1.1 * inputs + (cap or 2 * outputs)
        return Ticket(*self.charged(inputs, outputs, cap, token_limit), most)

    def charged(
        self, inputs: float, outputs: float, cap: int | None, token_limit: float
    ) -> tuple[float, float]:
        """The input and output tokens that count against the provider's limits."""
        charges = self._model.traits.charges
        # A server that counted a max_tokens above its limit would refuse every call.
        if charges == "usage" or cap is None or cap > token_limit:
            return inputs, outputs
        return inputs, cap if charges == "sum" else max(cap - inputs, 0.0)

    def most_cost(self, question: Question) -> float:
        """An upper bound, since no tokenizer makes more than one token of a byte.

        A server that has once billed past that bound is expected to do so again.
        """
        price = self._model.price
        if price is None:
            return 0.0
        inputs = len(question.request) + _TEMPLATE_TOKENS
        return price.cost(inputs, question.form.most_output or 0) + self._overcharge

    def usual_cost(self) -> float:
        """The mean of this run's calls, and before the first a call of the full length."""
        account, model = self.account, self._model
        if account.calls or model.price is None:
            return (account.cost or 0.0) / max(account.calls, 1)
        return self._dearest or model.price.cost(0, model.settings.max_tokens or 0)

    def reservation(self, question: Question, batched: bool = False) -> Reservation:
        most = self.most_cost(question)
        margin = _MARGIN_BATCHED if batched else _MARGIN_LIVE
        if not self._bills:
            risk = margin * most
        else:
            margin = margin if self._unbounded or self._overcharge else 1
            risk = max(most, max(margin, _EVIDENCE / self._bills) * self._dearest)
        share = self._model.traits.batch_share if batched else 1.0
        return Reservation(share * most, share * risk, _JUMP * self._dearest)

    def bill(self, question: Question, used: Reply | Failure, batched: bool) -> Bill:
        """Count a reply, or a failure that says what it used, at the cost that it states if any.

        A gateway that counts no tokens may report zeros, so for a written reply 0 means unknown.
        """
        size, inputs, outputs = len(question.request), used.input_tokens, used.output_tokens
        if not (inputs and outputs) and isinstance(used, Reply) and (used.text or used.reasoning):
            inputs, outputs = inputs or None, outputs or None
        if inputs is None:
            inputs = round(size / BYTES_PER_TOKEN)
        if outputs is None:
            written = used.text + used.reasoning if isinstance(used, Reply) else ""
            outputs = round(len(written.encode()) / BYTES_PER_TOKEN)
        ratio, mean = self._seen.get(size.bit_length()) or (inputs / size, outputs)
        self._seen[size.bit_length()] = (
            ratio + (inputs / size - ratio) / 8,
            mean + (outputs - mean) / 8,
        )
        account, price, cost = self.account, self._model.price, used.stated_cost
        account.input_tokens += inputs
        account.output_tokens += outputs
        # The margins go by the full price, and a cost that a batch states has had its discount.
        share = self._model.traits.batch_share if batched else 1.0
        if cost is not None:
            cost /= share
        elif price is not None:
            if used.tier and price.in_tier and not batched:
                price = price.in_tier(used.tier) or price
            searches = 1 if used.searches is None else used.searches
            cost = price.cost(inputs, outputs, used.cached_tokens, searches)
        if cost is None:
            self._unpriced, account.cost = True, None
        else:
            self._bills += 1
            if cost > self._dearest:
                self._dearest = cost
                self._unbounded |= outputs > (question.form.most_output or outputs)
            self._overcharge += max(cost - self.most_cost(question), 0.0)
            cost *= share
            account.cost = None if self._unpriced else (account.cost or 0.0) + cost
        return Bill(inputs, outputs, cost)
