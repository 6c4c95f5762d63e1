"""Credentials that expire: fetched once for all callers, and renewed before their end."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from time import time

from ..calls import Failure, Fault

_EARLY = 60


@dataclass(eq=False)
class Grant:
    """Leave to send requests until a Unix time."""

    token: str = field(repr=False)
    expires: float
    beside: Mapping[str, str] = field(default_factory=dict[str, str])
    """Headers that go with the token."""

    async def headers(self, method: str, url: str, body: bytes | None) -> Mapping[str, str]:
        return {"Authorization": f"Bearer {self.token}", **self.beside}


class Credentials(ABC):
    remedy: str
    """What to check when no grant can be had."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()
        self._grant: Grant | None = None
        self._renew_at = 0.0
        self._failure: Failure | None = None

    @abstractmethod
    async def fetch(self) -> Grant:
        """A new grant, or a `Failure`."""

    async def close(self) -> None:
        return None

    async def grant(self, refused: Grant | None = None) -> Grant:
        """A live grant, and not the one that was `refused`."""
        earlier = self._failure
        async with self._lock:
            if self._grant is None or self._grant is refused or time() >= self._renew_at:
                # Those who waited for a renewal share its failure, and do not repeat it in turn.
                if self._failure is not None and self._failure is not earlier:
                    raise self._failure
                try:
                    self._grant = await self.fetch()
                except Failure as failure:
                    self._failure = self._of_account(failure)
                    raise self._failure from None
                left = self._grant.expires - time()
                self._renew_at = time() + max(left - _EARLY, left / 2)
            return self._grant

    def _of_account(self, failure: Failure) -> Failure:
        """Without a grant nothing can be asked, so the failure is never an item's or a model's."""
        message = f"While fetching an access token: {failure.message}"
        if failure.fault in (Fault.RETRY, Fault.SLOW_DOWN):
            away = failure.fault is Fault.RETRY
            return Failure(failure.fault, failure.cause, message, failure.retry_after, outage=away)
        return Failure(Fault.ACCOUNT, failure.cause, f"{message} {self.remedy}")
