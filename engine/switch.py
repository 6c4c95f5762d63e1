"""Stopping a model: what is in flight is still stored, and all that waits is postponed."""

import asyncio
import logging
from collections.abc import Callable
from types import TracebackType
from typing import Any

from ..providers.calls import Failure, Fault
from ..store.records import Account
from .questions import Postponed

log = logging.getLogger(__name__)


class Switch:
    """Whether one model still takes calls.

    Inside `with switch:`, a halt ends any wait of the task with `Postponed`.
    """

    def __init__(self, name: str, account: Account, of_provider: list["Switch"]) -> None:
        """It joins `of_provider`, the switches of all models of its provider."""
        self.halted = False
        self.on_halt: list[Callable[[], None]] = []
        self._name, self._account, self._of_provider = name, account, of_provider
        self._loop = asyncio.get_running_loop()
        self._waiting: set[asyncio.Task[Any] | None] = set()
        of_provider.append(self)

    def halt(self, reason: str | None = None) -> None:
        if self.halted:
            return
        self.halted, self._account.stopped = True, reason
        if reason:
            log.error("%s stopped: %s", self._name, reason)
        for task in filter(None, self._waiting - {asyncio.current_task(self._loop)}):
            task.cancel()
        for action in self.on_halt:
            action()

    def halt_provider(self, reason: str) -> None:
        for switch in self._of_provider:
            switch.halt(reason)

    def give_up(self, failure: Failure) -> None:
        """Stop the model, or all of its provider's if the account is at fault."""
        if failure.fault is Fault.ACCOUNT and failure.certain:
            self.halt_provider(str(failure))
        else:
            self.halt(str(failure))

    def check(self) -> None:
        if self.halted:
            raise Postponed(self._name)

    def shield(self) -> None:
        """This task's call is about to be paid for, so a halt lets it finish."""
        self._waiting.discard(asyncio.current_task(self._loop))

    def unshield(self) -> None:
        self._waiting.add(asyncio.current_task(self._loop))

    def __enter__(self) -> None:
        self.check()
        self.unshield()

    def __exit__(
        self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None
    ) -> None:
        task = asyncio.current_task(self._loop)
        if task in self._waiting:
            self._waiting.remove(task)
            if kind is asyncio.CancelledError and self.halted and task and not task.uncancel():
                raise Postponed(self._name) from None
