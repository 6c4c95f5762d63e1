"""What a store holds for the study as it now stands. Rows of other versions are never shown."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from ..engine.arms import Arm, Fingerprints, Item, Row
from ..store.reader import Reader
from ..store.records import Share

SIMULATED = "simulated/"
"""How the ids of the simulator's models begin."""


class Outcome(NamedTuple):
    item: Item
    status: str
    row: Row
    """For the status "failed", `error` and `message`."""


class Provenance(NamedTuple):
    version: str
    first: str | None
    last: str | None
    reported: dict[str, list[str]]
    simulated: bool


class Results:
    def __init__(self, reader: Reader, fingerprint: Fingerprints, models: Collection[str]) -> None:
        self.reader = reader
        self.fingerprint = fingerprint
        self._models = models
        self.item_count = reader.size(Share())
        self.item_columns = reader.columns

    def items(self) -> Iterator[Item]:
        return self.reader.items()

    def outcomes(self, arm: Arm, *, text: bool = True) -> Iterator[Outcome]:
        """Finished and failed ones, in item order. Without `text`, long replies are None."""
        for item, status, row, _ in self.reader.outcomes(self.fingerprint(arm), None, text):
            yield Outcome(item, status, row)

    def rows(self, arm: Arm) -> tuple[list[int], list[Row]]:
        """For analysis: the places of the items with an outcome, from 0, and their short rows."""
        return self.reader.rows(self.fingerprint(arm))

    def judged(
        self, arm: Arm, judge: Arm | None, *, text: bool = True
    ) -> Iterator[tuple[Outcome, Row | None]]:
        """Like `outcomes`, each with the row of the pass over it where that has finished."""
        marks = self.fingerprint(arm), judge and self.fingerprint(judge)
        for item, status, row, verdict in self.reader.outcomes(*marks, text):
            yield Outcome(item, status, row), verdict

    def counts(self, arm: Arm) -> Mapping[str, int]:
        return self.reader.counts(self.fingerprint(arm), Share())

    def complete(self, arm: Arm) -> bool:
        """Whether nothing is pending. A failed conversation is not."""
        return sum(self.counts(arm).values()) == self.item_count

    def carried(self, taken: Collection[str]) -> dict[str, str]:
        """The export's name for each column of the items, where `taken` are its own."""
        names: dict[str, str] = {}
        for column in self.item_columns:
            name = column
            while name in taken or name in names.values():
                name = f"item_{name}"
            if column != "id":
                names[column] = name
        return names

    def provenance(self) -> Provenance:
        runs = self.reader.runs()
        accounts = self.reader.accounts()
        reported = {
            name: sorted(accounts[name].reported) for name in self._models if name in accounts
        }
        times = [time for run in runs for time in (run.started, run.ended) if time]
        days = sorted(datetime.fromtimestamp(time, UTC).date().isoformat() for time in times)
        return Provenance(
            runs[-1].version if runs else version(),
            days[0] if days else None,
            days[-1] if days else None,
            reported,
            any(name.startswith(SIMULATED) for names in reported.values() for name in names),
        )


def version() -> str:
    from importlib import metadata

    return metadata.version("hustings")
