"""What becomes of a provider's result, live or batched: it is billed, watched and stored."""

import logging
import time

import orjson

from ..providers.calls import Call, Failure, Fault, Reply
from ..store.writer import Store
from . import keys
from .cost import Bill, Ledger
from .memory import size_of
from .monitor import Monitor
from .questions import Model, Question

log = logging.getLogger(__name__)


class Recorder:
    """Bills, checks and stores the replies of one model."""

    def __init__(self, model: Model, store: Store, ledger: Ledger, monitor: Monitor) -> None:
        self._model, self._store, self._ledger, self._monitor = model, store, ledger, monitor
        self._settings: dict[tuple[object, ...], bytes] = {}
        self.call_size = 0.0
        """Bytes that a request and its reply have lately taken."""
        self.errors = 0
        self.last_failure: Failure | None = None

    def record(self, question: Question, reply: Reply, seconds: float | None) -> Bill:
        """Hand a reply to the store, or raise `Failure` if it is none. A batch has no `seconds`."""
        if (not reply.text or reply.text.isspace()) and self._is_blank(question.call, reply):
            self._monitor.empty(time.time())
            raise Failure(
                Fault.RETRY,
                "empty reply",
                "The server said that the reply was complete, and sent no text.",
                input_tokens=reply.input_tokens or 0,
                output_tokens=reply.output_tokens or 0,
                stated_cost=reply.stated_cost,
                tier=reply.tier,
                searches=reply.searches,
            )
        bill = self._ledger.bill(question, reply, batched=seconds is None)
        account, name, received = self._ledger.account, self._model.name, time.time()
        account.calls += 1
        size = size_of(question, reply)
        self.call_size += (size - self.call_size) / (8 if account.calls > 8 else account.calls)
        account.seconds += seconds or 0.0
        if reply.model and len(account.reported) < 20:
            account.reported.add(reply.model)
        if alert := self._monitor.see(reply, question.stage, received):
            log.info("%s: %s", name, alert)
        self._store.add_call(
            question.key,
            (
                name,
                received,
                seconds,
                bill.cost,
                reply.text,
                reply.finish,
                reply.detail,
                reply.reasoning,
                reply.model,
                reply.input_tokens,
                reply.output_tokens,
                reply.cached_tokens,
                None if reply.masses is None else orjson.dumps(reply.masses),
                reply.bound,
                reply.upstream or None,
                reply.sources and orjson.dumps(reply.sources).decode(),
                self._settings_sent(question),
                question.request,
            ),
            size,
        )
        return bill

    def bill_failure(
        self, question: Question, failure: Failure, most: float, batched: bool
    ) -> tuple[float, float]:
        """What a failed call cost for certain, and what more it may have."""
        if failure.input_tokens is None:
            return 0.0, most if failure.maybe_billed else 0.0
        return self._ledger.bill(question, failure, batched).cost or 0.0, 0.0

    def note(self, failure: Failure) -> None:
        self.errors += 1
        self.last_failure = failure
        if self.errors <= 100 or self.errors % 100 == 0:
            log.info("%s, error %d: %s", self._model.name, self.errors, failure)

    def _is_blank(self, call: Call, reply: Reply) -> bool:
        """Whether nothing explains an empty text. On one's own machine, the model chose it."""
        return not (
            reply.finish != "stop"
            or reply.reasoning
            or any(reply.masses or ())
            or "stop" in call.params
            or call.messages[-1]["role"] == "assistant"
            or self._model.traits.exact
        )

    def _settings_sent(self, question: Question) -> bytes:
        like = question.form.name
        if (settings := self._settings.get(like)) is None:
            if len(self._settings) >= 1000:
                self._settings.clear()
            sent = self._model.provider.settings_sent(question.call)
            settings = self._settings[like] = keys.canonical(sent)
        return settings
