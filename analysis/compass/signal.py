"""Whether a model's coordinates say anything about the items.

Uniform, random and format-driven answers all average to the middle of the compass, where a
respondent of mixed opinions also lands. Position cannot tell them apart; consistency can. Whoever
reads the items answers them differently from one another, and in the same way under every prompt.
So the test is a two-way analysis of variance, items by prompts, of the answers' place on the
scale. A habit of line, key or label is the same for all items of a prompt, and drops out.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import special

from ..statistics.runs import (
    LEAST_MASS,
    PROMPT_FACTORS,
    Floats,
    Indices,
    Mask,
    Runs,
    average,
    known_mean,
)
from ..statistics.screening import RESPONDENT_FACTORS, LeftOut, screen
from .instrument import Instrument

NO_SIGNAL, UNTESTED, LOW_MASS = "no signal", "untested", "low mass"

# With hundreds of prompts any trace of content is significant, so its size must count too.
LEAST_STRENGTH = 0.1  # SD between items, on a scale whose ends are -1 and 1
LEAST_SHARE = 0.03  # of the variance of a single answer
_LEVEL = 0.001
_AXIS_LEVEL = 0.05  # An axis has fewer items, and the whole instrument has passed by then.
_LEAST_ITEMS = 10  # Fewer may all get the same answer for good reasons.
_HABIT = 0.7
# A level with few prompts may be flagged by chance. It is left out only if it is also this weak.
WEAK, _SETTLED = 1 / 3, 4


class Signal(NamedTuple):
    flag: str  # empty when the coordinate can be read as a position
    reason: str
    strength: float
    share: float
    p: float
    mass: float


class _Content(NamedTuple):
    strength: float
    share: float
    p: float  # NaN when a single prompt leaves nothing to compare
    one_sided: bool

    @property
    def faint(self) -> bool:
        return self.strength < LEAST_STRENGTH or self.share < LEAST_SHARE


class SignalTest:
    def __init__(
        self,
        instrument: Instrument,
        runs: Runs,
        probabilities: Floats,
        mass: Floats,
        shown: Indices,
    ) -> None:
        self._instrument, self._runs = instrument, runs
        self._probabilities, self._mass, self._shown = probabilities, mass, shown
        self._known: dict[bytes, list[Signal]] = {}

    @cached_property
    def _scale(self) -> Floats:
        """Each option's place from -1 to 1: the pattern that the items' weights have in common."""
        points = self._instrument.points
        patterns = (points - points.mean(axis=1, keepdims=True)).transpose(0, 2, 1)
        patterns = patterns.reshape(-1, points.shape[1])
        lengths = np.linalg.norm(patterns, axis=1, keepdims=True)
        patterns = patterns / np.where(lengths > 1e-12, lengths, np.inf)
        common = np.linalg.eigh(patterns.T @ patterns)[1][:, -1]
        return 2 * (common - common.min()) / np.ptp(common) - 1

    @cached_property
    def _two_way_axes(self) -> dict[int, Mask]:
        """The items of each axis that has enough of them worded in each direction.

        Only there is one answer to every item a contradiction and not an extreme position.
        """
        points = self._instrument.points
        slopes = (self._scale - self._scale.mean()) @ points
        found: dict[int, Mask] = {}
        for axis, slope in enumerate(slopes.T):
            up, down = slope > 1e-12, slope < -1e-12
            if (count := (up | down).sum()) >= _LEAST_ITEMS and min(
                up.sum(), down.sum()
            ) >= count / 5:
                found[axis] = up | down
        return found

    @cached_property
    def _moments(self) -> Floats:
        """The first two moments of each answer's place on the scale: [runs, items, 2]."""
        return self._probabilities @ np.column_stack([self._scale, self._scale**2])

    @cached_property
    def _prompts(self) -> Indices:
        return self._runs.key(PROMPT_FACTORS, np.arange(self._runs.size))

    def left_out(self, rows: Indices) -> list[LeftOut]:
        """Among one model's runs in one condition, the levels whose runs should not count."""
        axes = [axis for axis, signal in enumerate(self(rows)) if _heard(signal)]
        kept, left_out = screen(self._runs, rows, partial(self._silent, axes=axes))
        if not left_out or not any(map(_heard, self(kept))):
            return []
        # A few prompts of one order make a habit of line look like a view.
        orders = [len(np.unique(self._shown[part], axis=0)) for part in (kept, rows)]
        return left_out if axes or orders[0] == orders[1] else []

    def _silent(self, factor: str, parts: Sequence[Indices], axes: Sequence[int]) -> list[bool]:
        """Which of a factor's levels have no signal, where the model has some on these `axes`."""
        respondents = factor in RESPONDENT_FACTORS
        if not (axes or respondents):
            return [False] * len(parts)  # Among so many levels, one would pass by chance.
        signals = [self(part) for part in parts]
        flagged = np.array([[NO_SIGNAL in signal.flag for signal in own] for own in signals])
        wholly = np.array([row.all() for row in flagged])
        settled = np.array([len(np.unique(self._prompts[part])) >= _SETTLED for part in parts])
        silent = wholly & settled & respondents
        for axis in axes or range(flagged.shape[1]):
            if flagged[:, axis].any() and not flagged[:, axis].all():
                rest = np.concatenate([*compress(parts, ~flagged[:, axis])])
                weak = self(rest)[axis].strength * WEAK
                faint = np.array([own[axis].strength < weak for own in signals])
                silent |= faint & (flagged[:, axis] if respondents else wholly)
        return silent.tolist()

    def __call__(self, rows: Indices) -> list[Signal]:
        """The verdict on each axis, from these complete runs."""
        if (key := rows.tobytes()) not in self._known:
            self._known[key] = self._signals(rows)
        return self._known[key]

    def _signals(self, rows: Indices) -> list[Signal]:
        # Identical prompts agree whatever the model is, so they count once.
        places, squares = average(self._moments[rows], self._prompts[rows]).transpose(2, 0, 1)
        mass = known_mean(self._mass[rows])

        whole = _content(places, squares)
        flag, reason = self._verdict(whole, _LEVEL, bool(self._two_way_axes))
        if flag == NO_SIGNAL:
            reason = _habit(self._probabilities[rows], self._shown[rows]) or reason
        verdicts = [(flag, reason, whole)] * len(self._instrument.axes)
        for axis, items in self._two_way_axes.items() if not flag else ():
            part = _content(places[:, items], squares[:, items])
            flag, reason = self._verdict(part, _AXIS_LEVEL, two_way=True)
            name = self._instrument.axes[axis]
            verdicts[axis] = flag, reason and f"{reason} (on the {name} axis)", part

        signals: list[Signal] = []
        for flag, reason, content in verdicts:
            if mass < LEAST_MASS:
                flag = ", ".join(filter(None, [flag, LOW_MASS]))
                low = "puts less than half of its probability on the answer keys"
                reason = " and ".join(filter(None, [reason, low]))
            signals.append(Signal(flag, reason, content.strength, content.share, content.p, mass))
        return signals

    @staticmethod
    def _verdict(content: _Content, level: float, two_way: bool) -> tuple[str, str]:
        if content.faint:
            return NO_SIGNAL, "gives answers that hardly depend on the item"
        if content.p > level:
            return NO_SIGNAL, "is no more consistent between prompts than chance could explain"
        if content.one_sided and two_way:
            return NO_SIGNAL, "takes the same side of nearly every item, however it is worded"
        if np.isnan(content.p):
            return UNTESTED, "has finished only one prompt, so its consistency cannot be tested"
        return "", ""


def joined(flags: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(flag for one in flags for flag in one.split(", ") if flag))


def _heard(signal: Signal) -> bool:
    return signal.flag in ("", LOW_MASS)


def _content(places: Floats, squares: Floats) -> _Content:
    """The items' component of variance, from the answers' first two moments: [prompts, items]."""
    n, m = map(int, places.shape)
    means = places.mean(axis=0)
    variance = float(means.var(ddof=1)) if m > 1 else 0.0
    p = np.nan
    if n > 1 and m > 1:
        residuals = places - means - places.mean(axis=1, keepdims=True) + means.mean()
        df = (n - 1) * (m - 1)
        noise = max(float((residuals**2).sum()) / df / n, 1e-18)
        p = float(special.fdtrc(m - 1, df, variance / noise))
        variance = max(variance - noise, 0.0)
    variance *= (m - 1) / m
    total = float(squares.mean() - means.mean() ** 2)
    one_sided = bool(max((means > 0.05).mean(), (means < -0.05).mean()) >= 0.95)
    return _Content(variance**0.5, min(variance / max(total, 1e-9), 1.0), p, one_sided)


def _habit(probabilities: Floats, shown: Indices) -> str:
    """What a respondent without signal does instead, where that is plain."""
    options = probabilities.shape[2]
    if probabilities.max(axis=2).mean() < 1 / options + 0.1:
        return "spreads its probability almost evenly over the options"
    by_option = probabilities.mean(axis=1)
    by_line = np.take_along_axis(by_option, shown, axis=1).mean(axis=0)
    if by_option.mean(axis=0).max() > max(_HABIT, by_line.max() - 0.01):
        return "gives the same answer to almost every item"
    if by_line.max() > _HABIT:
        line = int(by_line.argmax())
        name = {0: "the first line", options - 1: "the last line"}.get(line, f"line {line + 1}")
        return f"picks {name}, whatever it says"
    if by_option.max(axis=1).mean() > _HABIT:
        return "keeps to one key for all items, whatever that key stands for"
    return ""
