"""The export: the rows of every wave asked for, as it stood, with their wave and provenance."""

from collections.abc import Collection, Iterator, Sequence

from ..engine.conversation import Row
from ..store.records import domains_only
from . import provenance
from .imports.wave import IMPORTED
from .results import CALLS, Results


def free_name(name: str, taken: Collection[str]) -> str:
    """For a column of ours that is newer than the user's files: theirs keeps its name."""
    folded = {each.casefold() for each in taken}
    while name in folded:
        name = f"hustings_{name}"
    return name


class Export:
    def __init__(self, waves: Sequence[Results]) -> None:
        self.arms = [(results, results.arms) for results in waves]
        own: dict[str, type] = {}
        for results, arms in self.arms:
            for column, kind in results.protocol.columns(results, arms).items():
                kinds = {own.get(column, kind), kind}
                own[column] = kind if len(kinds) == 1 else float if kinds == {int, float} else str
        self._text = [column for column, kind in own.items() if kind is str] if waves[1:] else []
        self._searched = any(model.search for each in waves for model in each.models.values())
        self._searched |= any(each.imported and each.imported.index.searched for each in waves)
        added = provenance.COLUMNS + (provenance.SEARCH_COLUMNS if self._searched else ())
        self._added = [free_name(name, own) for name in ("wave", *added)]
        self.columns = own | dict.fromkeys(self._added, str)
        self._imported = any(each.imported for each in waves) and free_name("imported", own)
        self.columns |= {self._imported: bool} if self._imported else {}

    def rows(self, *, withholding: bool = False) -> Iterator[Row]:
        """When `withholding` an input, only the domains of the sources are given."""
        for results, arms in self.arms:
            blank = dict.fromkeys(self.columns) if self.arms[1:] else {}
            wave = results.label if any(results.waves) else None
            for row in results.protocol.rows(results, arms):
                origin = provenance.of_row(results.reader.receipts(calls := row.pop(CALLS)))
                given = row.pop(IMPORTED, None)
                if self._imported:
                    row[self._imported] = bool(given)
                cited = given and given.pop("sources")
                if given and not calls:
                    when, *rest = given.values()
                    origin = (when and provenance.timestamp(when), *rest)
                if self._searched:
                    sources = [*([cited] if cited else ()), *results.reader.sources(calls)]
                    sources = [*map(domains_only, sources)] if withholding else sources
                    origin += provenance.searches_of_row(sources)
                row.update(zip(self._added, (wave, *origin), strict=True))
                if results.restored and row.get("model") in results.names:
                    row["model"] = results.names[row["model"]]
                for column in self._text:  # One wave may have numbers where another has words.
                    if (value := row.get(column)) is not None:
                        row[column] = str(value)
                yield blank | row if blank else row
