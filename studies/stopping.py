"""What a protocol says of its design, so that a run can leave part of it unasked."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from ..engine import keys
from ..engine.arms import Arm
from ..providers.settings import Table
from .studyfile import StudyFile


class StopEarly(Table):
    """The table `[analysis]`, or what every protocol's has."""

    stop_early: bool = False
    """Stop a model once more answers would hardly narrow its main intervals."""


def stops_early(study: StudyFile) -> bool:
    return study.section("analysis", StopEarly).stop_early


def _sample(arm: Arm) -> int:
    return int(arm.variant.get("sample", 0))


def _model(arm: Arm) -> Hashable:
    return arm.model


@dataclass(frozen=True)
class Stopping:
    on: bool
    """If not, it serves only for `plan` to say what would be saved."""
    cluster: str | None = None
    """The items' column of what was drawn independently, such as the topic."""
    strata: Sequence[str] = ()
    """The items' columns whose values should take turns."""
    unit: Sequence[str] = ("id",)
    """Items that agree in these columns are asked together."""
    outcomes: Sequence[str] = ()
    """Those that the study names. With others, it has to decide again."""
    repeat: Callable[[Arm], int] = _sample
    """From 0. Repeats are asked in turn, and the later ones may not be."""
    repeats: str = "samples"
    least_repeats: int = 0
    """Above 0, an arm is asked whole or not at all."""
    levels: Callable[[Arm], Iterable[Hashable]] | None = None
    """What such arms differ in. The first look waits until each level has been asked."""
    group: Callable[[Arm], Hashable] = _model
    """Arms that stop together. Two groups have the same models, or else none in common."""
    target: float | None = None
    """Stop when no interval reaches farther than this, and not when the rest would add little."""

    def rule(self, items: int) -> str:
        """A decision to stop holds for as long as this stays the same."""
        parts = [self.on, self.cluster, self.strata, self.outcomes, self.target, items]
        return keys.digest(keys.canonical(parts)).hex()
