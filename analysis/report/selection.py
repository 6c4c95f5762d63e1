"""Whether a link to answers would open any, by the rules that the page's `archive.js` follows."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .links import Filters, alternatives


class Filter:
    """Each conversation has a code, and each value of the filter stands for some of the codes."""

    def __init__(self, codes: NDArray[np.uint32], values: Mapping[str, Sequence[int]]) -> None:
        self.codes, self.values = codes, values

    @cached_property
    def places(self) -> list[NDArray[np.intp]]:
        """For each code, the conversations that have it."""
        ends = np.cumsum(np.bincount(self.codes))
        return np.split(np.argsort(self.codes, kind="stable"), ends[:-1])

    def among(self, codes: Sequence[int]) -> NDArray[np.bool_]:
        """For each code, whether it is one of these."""
        found = np.zeros(len(self.places), np.bool_)
        found[codes] = True
        return found


class Selection:
    def __init__(self, filters: Mapping[str, Filter], wave: str) -> None:
        self._filters, self._wave = filters, wave
        self._settled: dict[str, bool] = {}

    def finds_any(self, link: str) -> bool:
        """False too if it names a filter that the page lacks, and so would open too many."""
        if link not in self._settled:
            self._settled[link] = any(map(self._passes_any, alternatives(link)))
        return self._settled[link]

    def _passes_any(self, wanted: Filters) -> bool:
        if "wave" not in dict(wanted):
            wanted = [*wanted, ("wave", [self._wave])]
        tests: list[tuple[Filter, list[int]]] = []
        for name, values in wanted:
            if name == "wave" and ("*" in values or name not in self._filters):
                continue
            one = self._filters.get(name)
            codes = [code for value in values for code in one.values.get(value, ())] if one else []
            if one is None or not codes:
                return False
            tests.append((one, codes))
        if len(tests) < 2:
            return True
        # The narrowest goes first, so that a table with a row for each item takes linear time.
        (first, codes), *others = sorted(tests, key=lambda t: len(t[1]) / len(t[0].places))
        places = np.concatenate([first.places[code] for code in codes])
        for one, codes in others:
            places = places[one.among(codes)[one.codes[places]]]
        return len(places) > 0
