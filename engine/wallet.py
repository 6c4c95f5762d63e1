"""One model's dealings with the budget: money is reserved before a call, and settled after it.

A call whose bill will never be seen counts as unconfirmed, at the most that it can have cost.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NoReturn

from .budget import OUT_OF_BUDGET, Budget, Reservation
from .cost import Ledger
from .questions import Model, Postponed, Question
from .switch import Switch


class Wallet:
    def __init__(
        self,
        model: Model,
        ledger: Ledger,
        budget: Budget | None,
        switch: Switch,
        on_shortfall: Callable[[], None],
    ) -> None:
        self.budget = budget if model.price and model.price.cost(1, 1) else None
        """None if the run has no budget, or the model is free."""
        self.shortfall = 0.0
        """The most that a call can cost which did not fit the budget, until money comes back."""
        self._name, self._ledger, self._switch = model.name, ledger, switch
        self._on_shortfall = on_shortfall

    async def reserve(self, question: Question) -> Reservation:
        """Set money aside for a live call, or raise `Postponed`. `settle` must follow."""
        if self.budget:
            self._check_bounded(question)
            reservation = await self.budget.hold(partial(self._ledger.reservation, question))
            if reservation is None:
                self._fall_short(self._ledger.most_cost(question))
        else:
            most = self._ledger.most_cost(question)
            reservation = Reservation(most, most)
        self._ledger.account.unconfirmed += reservation.most
        return reservation

    def settle(self, reservation: Reservation, cost: float, unconfirmed: float) -> None:
        self._ledger.account.unconfirmed += unconfirmed - reservation.most
        if self.budget:
            self.budget.settle(reservation, cost + unconfirmed)

    def reserve_batched(self, question: Question) -> float:
        """Set money aside for a call in a batch and return how much, or raise `Postponed`."""
        reservation = self._ledger.reservation(question, batched=True)
        if self.budget:
            self._check_bounded(question)
            if not self.budget.queue(self._name, reservation):
                self._fall_short(reservation.most)
        return reservation.most

    def settle_batched(self, cost: float, unconfirmed: float) -> None:
        """What was set aside for a batch comes back when the budget next counts the store's."""
        self._ledger.account.unconfirmed += unconfirmed
        if self.budget:
            self.budget.spend(cost + unconfirmed)

    async def wait_for_money(
        self, batches_out: Callable[[], bool], send_queued: Callable[[], Awaitable[bool]]
    ) -> None:
        """Wait until the call that did not fit does. If it never can, stop the model.

        Calls that are queued for a batch hold money too, and nobody else may be about to send them.
        """
        if not (self.budget and (most := self.shortfall)):
            return
        with self._switch:
            while not await self.budget.room_for(most, batches_out):
                if not (await send_queued() or self.budget.fits(most)):
                    self._switch.halt(OUT_OF_BUDGET)
                    break
        self.shortfall = 0.0

    def _check_bounded(self, question: Question) -> None:
        if question.form.most_output is None:
            self._switch.halt("a call without max_tokens has no highest cost, which a budget needs")
        self._switch.check()

    def _fall_short(self, most: float) -> NoReturn:
        self.shortfall = most
        self._on_shortfall()
        raise Postponed(self._name)
