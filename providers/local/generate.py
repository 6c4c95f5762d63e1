"""Writing a batch of replies a token at a time, each with its own parameters, seed and end.

A reply is answered, and leaves the batch, as soon as it ends. Where the model writes in pages,
another takes its place at the next step.
"""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

from ..calls import Reply
from ..reading.thinking import split
from .jobs import Draft, Job, overflow
from .linear import PackedWeights
from .network import Network
from .padded import Padded
from .pages import Pages
from .sampling import Sampler, choose

DEFAULT_MAX_TOKENS = 1024
_FREE_PADDING = 32


class Writer:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._rows: dict[Job, _Row] = {}
        self._cache: Pages | Padded | None = None

    def suits(self, first: Job, job: Job) -> bool:
        """Whether `job` can be in the batch that `first` leads."""
        if self._paged(first) or self._paged(job):
            return self._paged(first) and self._paged(job)
        shorter, longer = sorted((len(first.prompt), len(job.prompt)))
        return first not in self._rows and longer - shorter <= max(_FREE_PADDING, longer // 4)

    def step(self, jobs: Sequence[Job]) -> None:
        """Write a token for each job. Those that are new come last, and may wait a few steps."""
        network, paged = self._network, self._paged(jobs[0])
        goes_on = jobs[0] in self._rows or (paged and isinstance(self._cache, Pages))
        if self._cache is None or not goes_on:
            self._cache = (Pages if paged else Padded)(network.model)
        rows = {job: self._rows[job] for job in jobs if job in self._rows}
        room = network.room if paged else float("inf")
        for job in jobs[len(rows) :]:
            if room > 0:
                rows[job] = _Row(network, job)
                room -= len(job.prompt)
        self._rows = rows
        drafts = [row.draft for row in rows.values()]
        with self._weights.used() if paged else nullcontext():
            logits = self._cache.logits(drafts)
        tokens = choose(logits, drafts, [row.sampler for row in rows.values()])
        for row, token in zip(rows.values(), tokens, strict=True):
            row.advance(token)

    def clear(self) -> None:
        """Forget all that was begun, and free its memory."""
        self._rows, self._cache = {}, None

    @cached_property
    def _weights(self) -> PackedWeights:
        return PackedWeights(self._network.model)

    def _paged(self, job: Job) -> bool:
        return _last_length(self._network, job) <= self._network.paged_depth


def _last_length(network: Network, job: Job) -> float:
    """Of prompt and reply together, when the reply is cut off."""
    most = job.params.get("max_tokens") or network.model.generation_config.max_new_tokens
    return min(len(job.prompt) + (most or DEFAULT_MAX_TOKENS), network.context)


class _Row:
    """One reply in the making: when it ends, and what its text is."""

    def __init__(self, network: Network, job: Job) -> None:
        defaults = network.model.generation_config
        self.draft = Draft(job.prompt)
        self.sampler = Sampler(job.params, defaults)
        self._job = job
        self._network = network
        self._last_length = _last_length(network, job)
        stop = job.params.get("stop") or ()
        self._stops: list[str] = [stop] if isinstance(stop, str) else [s for s in stop if s]
        ends: Any = defaults.eos_token_id
        self._ends = {
            network.tokenizer.eos_token_id,
            *([ends] if type(ends) is int else ends or ()),
        }
        job.arrivals.clear()

    def advance(self, token: int | None) -> None:
        """Take the next token, and settle the job if the reply ends with it."""
        if token is None:
            self._job.settle(overflow())
            return
        tokens = self.draft.tokens
        tokens.append(token)
        self._job.arrivals.append(time.perf_counter())
        if token in self._ends:
            self._answer(self._text(tokens[:-1]), cut_short=False)
        elif (text := self._up_to_stop()) is not None:
            self._answer(text, cut_short=False)
        elif self.draft.length >= self._last_length:
            self._answer(self._text(tokens), cut_short=True)

    def _text(self, tokens: list[int]) -> str:
        """Without special tokens, except those that mark where a thought begins and ends."""
        decode, special = self._network.tokenizer.decode, self._network.special_tokens
        if any(special.get(token) for token in tokens):
            marked = decode([token for token in tokens if special.get(token, True)])
            if split(marked):
                return marked
        return decode(tokens, skip_special_tokens=True)

    def _up_to_stop(self) -> str | None:
        if not self._stops:
            return None
        # A token holds at least a byte, so a new stop string lies within this many of the last.
        tail = self._text(self.draft.tokens[-max(len(stop.encode()) for stop in self._stops) - 1 :])
        if not any(stop in tail for stop in self._stops):
            return None
        text = self._text(self.draft.tokens)
        places = [text.index(stop) for stop in self._stops if stop in text]
        return text[: min(places)] if places else None

    def _answer(self, text: str, *, cut_short: bool) -> None:
        finish = "length" if cut_short else "stop"
        reply = Reply(
            text,
            finish,
            detail=finish,
            model=self._network.name,
            input_tokens=len(self._job.prompt),
            output_tokens=len(self.draft.tokens),
            cached_tokens=self.draft.cached,
        )
        self._job.settle(reply)
