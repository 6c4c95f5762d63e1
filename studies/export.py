"""The export: a protocol's rows in every wave asked for, each with its wave and its provenance."""

from collections.abc import Collection, Iterator, Sequence

from ..engine.conversation import Row
from . import provenance
from .protocol import Protocol
from .results import CALLS, Results


def free_name(name: str, taken: Collection[str]) -> str:
    """For a column of ours that is newer than the user's files: theirs keeps its name."""
    folded = {each.casefold() for each in taken}
    while name in folded:
        name = f"hustings_{name}"
    return name


class Export:
    def __init__(self, protocol: Protocol, waves: Sequence[Results]) -> None:
        self._protocol = protocol
        self.arms = [(results, protocol.arms(results)) for results in waves]
        own: dict[str, type] = {}
        for results, arms in self.arms:
            for column, kind in protocol.columns(results, arms).items():
                kinds = {own.get(column, kind), kind}
                own[column] = kind if len(kinds) == 1 else float if kinds == {int, float} else str
        self._text = [column for column, kind in own.items() if kind is str] if waves[1:] else []
        self._added = [free_name(name, own) for name in ("wave", *provenance.COLUMNS)]
        self.columns = own | dict.fromkeys(self._added, str)

    def rows(self) -> Iterator[Row]:
        for results, arms in self.arms:
            blank = dict.fromkeys(self.columns) if self.arms[1:] else {}
            for row in self._protocol.rows(results, arms):
                origin = provenance.of_row(results.reader.receipts(row.pop(CALLS)))
                row.update(zip(self._added, (results.wave.name or None, *origin), strict=True))
                for column in self._text:  # One wave may have numbers where another has words.
                    if (value := row.get(column)) is not None:
                        row[column] = str(value)
                yield blank | row if blank else row
