"""The conversations that a run has yet to finish: how many, where they are, and which is next.

An unfinished conversation is either parked in the store for one model's next sweep, or open in a
sweep. An open one may also be queued for second models. `Workload` alone counts these.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..store import queries
from ..store.queries import Wanted
from ..store.records import FAILED, Count, Lineage, Pending, Share, lineage_row
from ..store.writer import Store
from .arms import Arm, RowState, Wave

_NONE = Wanted(())
_LONG_PREFIX = 10_000


@dataclass(slots=True, eq=False)
class Work:
    """This run's part of an arm."""

    arm: Arm
    id: int
    share: Share
    size: int
    wanted: Wanted = _NONE
    """Which conversations are the respondent's own to take up."""
    done: int = 0
    failed: int = 0

    def take_stock(
        self,
        counts: Sequence[Count],
        lineages: Mapping[int, Lineage],
        wave: Wave,
        retry: int,
        new: bool,
    ) -> Counter[str]:
        """Note which conversations have ended, and return how many wait for each model.

        Those that failed in another run than `retry` are had again, unless that is 0. Unless
        `new`, it has only those that have begun under the study as it now stands.
        """
        if not new:
            states = (wave.state(self.arm, lineages[count.lineage]) for count in counts)
            counts = [c for c, state in zip(counts, states, strict=True) if state != RowState.STALE]
            self.size = sum(count.number for count in counts)
        respondent, stale = self.arm.lane, set[int]()
        waiting = Counter({respondent: self.size - sum(count.number for count in counts)})
        for lineage, status, _, number in counts:
            state = wave.state(self.arm, lineages[lineage])
            if state is RowState.WAITING:
                waiting[str(lineages[lineage].waits)] += number
            elif state is RowState.STALE:
                stale.add(lineage)
                waiting[respondent] += number
            elif status != FAILED:
                self.done += number
            elif retry:
                waiting[respondent] += number
            else:
                self.failed += number
        self.wanted = Wanted(stale, new=new, retry_before=retry)
        return waiting


class Workload:
    def __init__(self) -> None:
        self._of_work: defaultdict[str, Counter[Work]] = defaultdict(Counter)
        self._of_respondent: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._parked, self._open, self._queued = Counter[str](), Counter[str](), Counter[str]()
        self.second_models: dict[str, set[str]] = {}
        """Those of each respondent whose lane is at work."""

    def park(self, work: Work, model: str, count: int = 1) -> None:
        self._of_work[model][work] += count
        self._of_respondent[work.arm.lane][model] += count
        self._parked[model] += count

    def open(self, work: Work, model: str) -> None:
        self.park(work, model, -1)
        self._open[model] += 1

    def close(self, model: str) -> None:
        """A conversation has left a sweep for `model`, to end or to be parked."""
        self._open[model] -= 1

    def join_queue(self, model: str) -> None:
        self._queued[model] += 1

    def leave_queue(self, model: str) -> None:
        self._queued[model] -= 1

    def parked(self, respondent: str) -> Counter[str]:
        """How many of a respondent's conversations are parked for each model."""
        return self._of_respondent[respondent]

    def parked_in(self, work: Work, model: str) -> int:
        return self._of_work[model][work]

    def parked_by_others(self, model: str) -> int:
        """How many conversations are parked for `model` as their second model."""
        return self._parked[model] - self._of_respondent[model][model]

    def queued(self, model: str) -> int:
        return self._queued[model]

    def with_queues(self) -> set[str]:
        return {model for model, count in list(self._queued.items()) if count}

    def left(self, model: str) -> int:
        """How many conversations are known to need `model` yet."""
        return self._parked[model] + self._open[model] + self._queued[model]


class Cursor:
    """Reads the conversations of an arm that are parked for a model, for one sweep.

    It goes from some item to the last, and round again.
    """

    def __init__(
        self, store: Store, workload: Workload, work: Work, model: str, offset: float
    ) -> None:
        """`offset` is the share of the unfinished items to pass over at first."""
        self.work = work
        self.page: deque[Pending] = deque()
        self._store, self._workload, self._model = store, workload, model
        self._unread = workload.parked_in(work, model)
        wanted = work.wanted if model == work.arm.lane else _NONE
        parked, _ = lineage_row(Lineage(waits=model))
        self._wanted = wanted._replace(lineages=[*wanted.lineages, parked])
        start = work.done if work.done > _LONG_PREFIX else 0  # Finished items mostly come first.
        start += int(offset * (work.size - start))
        self._after = self._start = min(start * work.share.modulus, work.share.limit)
        self._share = work.share

    async def fill(self, count: int) -> bool:
        """Whether there is another conversation, the first of a `page` of up to `count`."""
        while self._unread and not self.page:
            where = (self.work.id, self._wanted, self._share, self._after)
            self.page += await self._store.do(queries.pending, *where, min(count, self._unread))
            self._unread -= len(self.page)
            if self.page:
                self._after = self.page[-1].position
            elif self._start:
                self._share = self._share._replace(limit=self._start)
                self._after = self._start = 0
            else:
                self._workload.park(self.work, self._model, -self._unread)  # The store has no more.
                self._unread = 0
        return bool(self.page)

    def take(self) -> Pending:
        self._workload.open(self.work, self._model)
        return self.page.popleft()
