"""The thread that owns a model: it loads it, then works on jobs until it is stopped.

It takes turns: a batch of scores, then one more token for each reply that is being written.
Every job is settled, whatever goes wrong. Work that nobody waits for ends at the next layer of
the network. The thread is a daemon, so a download in progress cannot keep the process alive.
"""

import gc
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING

from ..calls import Failure, Fault
from .jobs import Job, Wanted

if TYPE_CHECKING:
    from .generate import Writer
    from .network import Network

_GATHER_SECONDS = 0.02
_GATHER_SECONDS_AT_MOST = 1
_SAMPLE = "The river runs past the old mill and down to the sea."


class _Unwanted(BaseException):
    """Nobody waits for the batch any more."""


class Worker:
    def __init__(self, wanted: Wanted, batch_size: int) -> None:
        self.loaded: Future[None] = Future()
        self.loaded.set_running_or_notify_cancel()
        self.network: Network
        self._batch_size = self._asked_batch_size = batch_size
        self._writer: Writer
        self._jobs: list[Job] = []
        """All that are not settled, oldest first."""
        self._writing: list[Job] = []
        self._batch: Sequence[Job] = ()
        """Those that the network is working on at this moment."""
        self._stopped = False
        self._wake = threading.Condition()
        self._thread = threading.Thread(
            target=self._run, args=(wanted,), name="hustings-local", daemon=True
        )
        self._thread.start()

    def submit(self, job: Job) -> None:
        with self._wake:
            if self._stopped:
                job.future.cancel()
            self._jobs.append(job)
            self._wake.notify()

    def stop(self) -> None:
        """Blocks until the model's memory is free, or briefly if it is still being fetched."""
        with self._wake:
            self._stopped = True
            for job in self._jobs:
                job.future.cancel()
            self._wake.notify()
        self._thread.join(60 if self.loaded.done() else 1)

    def _run(self, wanted: Wanted) -> None:
        try:
            # torch takes seconds to import: too long for the loop.
            from . import generate, linear, network, pages, score, tree

            self.network = network.load(wanted)
            linear.tune(self.network.model)
            sample = tuple(self.network.tokenizer.encode(_SAMPLE))
            with network.torch.inference_mode():
                tree.check(self.network, sample)
                pages.check(self.network, sample)
            self._writer = generate.Writer(self.network)
        except Exception as error:
            cause = "the model could not be loaded"
            self.loaded.set_exception(Failure(Fault.MODEL, cause, _describe(error)))
            return
        self.network.before_each_layer(self._check_wanted)
        self.loaded.set_result(None)
        with network.torch.inference_mode():
            while self._wait():
                scoring = self._fill([], [job for job in self._jobs if job.labels])
                self._attempt(partial(score.score, self.network), scoring)
                waiting = [job for job in self._jobs if not job.labels]
                self._writing = self._fill(self._writing, waiting, self._writer.suits)
                self._attempt(self._writer.step, self._writing)
        del self.network, self._writer
        gc.collect()
        network.release()

    def _check_wanted(self, *_: object) -> None:
        if all(job.future.done() for job in self._batch):
            raise _Unwanted

    def _wait(self) -> bool:
        """Until there is work. False once stopped."""
        with self._wake:
            self._jobs = [job for job in self._jobs if not job.future.done()]
            self._wake.wait_for(lambda: self._jobs or self._stopped)
        if all(job.future.done() for job in self._writing):
            self._gather()
        return not self._stopped

    def _gather(self) -> None:
        """Wait for the end of a burst: a step costs little more for many rows than for one."""
        deadline, count = time.monotonic() + _GATHER_SECONDS_AT_MOST, 0
        while count < len(self._jobs) < self._batch_size and time.monotonic() < deadline:
            count = len(self._jobs)
            time.sleep(_GATHER_SECONDS)

    def _fill(
        self, begun: list[Job], jobs: list[Job], suits: Callable[[Job, Job], bool] | None = None
    ) -> list[Job]:
        """What is left of `begun`, then the oldest other `jobs` that suit it and fit."""
        batch = [job for job in begun if not job.future.done()]
        taken = set(begun)
        waiting = [job for job in jobs if job not in taken and not job.future.done()]
        most = min([self._batch_size, *(job.largest_batch for job in batch)])
        for job in waiting:
            if batch and suits and not suits(batch[0], job):
                if job is waiting[0]:  # The batch runs out, or the oldest might wait for ever.
                    break
                continue
            if len(batch) >= (most := min(most, job.largest_batch)):
                break
            batch.append(job)
        return batch

    def _attempt(self, work: Callable[[Sequence[Job]], None], jobs: list[Job]) -> None:
        """If the work fails, its jobs start again in batches of half the size."""
        from .network import release

        if not jobs:
            return
        self._batch, problem = jobs, ""
        try:
            work(jobs)
            return
        except _Unwanted:
            pass
        except Exception as error:
            problem = _describe(error)
        # Past the handler, whose traceback held the failed pass's tensors.
        full = any(sign in problem for sign in ("out of memory", "allocate memory", "MemoryError"))
        if full and (held := max(len(jobs), len(self._writing))) > 1:
            self._batch_size = min(self._batch_size, held // 2)
        if full or jobs is self._writing:
            self._writing = []
            self._writer.clear()
        release()
        if problem and jobs[0].largest_batch == 1:
            cause = "out of memory" if full else "the model failed"
            jobs[0].settle(Failure(Fault.ITEM, cause, problem))
            if full:  # The job was too large, and not the batch.
                self._batch_size = self._asked_batch_size
        elif problem:
            for job in jobs:
                job.largest_batch = max(len(jobs) // 2, 1)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:600]
