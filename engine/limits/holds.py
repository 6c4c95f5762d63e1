"""What the holds have shown: how near the limit it is safe to go, and how often to push."""

from math import sqrt

from .evidence import Mark, Refusals

MARGIN = 0.975
"""Of the measured rate, under a limit with a sharp edge."""
ANSWERS_PER_429 = 60
"""A push is paid for with so many answers before the next."""
_LEAST_MARGIN = 0.88
_TOLERATED = 0.01  # of a hold's requests may be 429s, strays apart


class Holds:
    def __init__(self, refusals: Refusals) -> None:
        self.margin = MARGIN
        self.proven = False
        """The measured rate has been held through a whole hold, with few 429s."""
        self._refusals = refusals
        self._steady = self._futile_cuts = 0
        self._accepted = 0.0  # a second, before the last cut

    def end(self, start: Mark, end: Mark) -> float:
        """A hold has run its course. Returns what the rate is to be multiplied by."""
        refusals, before = self._refusals, self.margin
        sent, refused = end.sent - start.sent, end.refused - start.refused
        strays = refusals.likely * sent
        if not (self.proven and refused > 2 * refusals.stray * sent + 3 and refusals.doubt()):
            refusals.bound(sent, refused)
        # Some limits have no sharp edge: sizes vary, or another client sends unevenly.
        self.proven = refused <= strays + 1.5 * sqrt(strays) + _TOLERATED * sent + 1
        if self.proven:
            self.margin, self._futile_cuts = min(before + 0.01, MARGIN), 0
        else:
            self.margin = max(before - 0.03, _LEAST_MARGIN)
        return self.margin / before

    def unsettle(self) -> None:
        """Another rate has been measured."""
        self.proven, self._steady = False, 0

    def price(self, start: Mark, end: Mark, rate: float) -> float:
        """The answers that pay for a push: up to twice as many once the limit has kept still."""
        self._steady = self._steady + 1 if self.proven else 0
        spent = end.refused - start.refused - self._refusals.seen * (end.sent - start.sent)
        patience = min(max(self._steady / 2, 1), 2)
        return ANSWERS_PER_429 * patience * min(max(spent, 4), 30 + rate)

    def slowing_is_futile(self, last: Mark, mark: Mark, holding: bool) -> bool:
        """A limit accepts as much after a cut as before. Strays take their share of any rate."""
        seconds = mark.time - last.time
        accepted = (mark.accepted - last.accepted) / seconds
        if accepted > 0.9 * self._accepted or mark.closed - last.closed > 0.2 * seconds:
            self._futile_cuts = 0
        elif holding:
            self._futile_cuts += 1
        self._accepted = accepted
        return self._futile_cuts >= 3
