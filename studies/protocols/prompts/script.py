"""From stages to steps: each step is one reply or one verdict, and one column of the export.

A dialogue called `reply` has the steps `reply_1`, `reply_2` and so on, and `reply_user_2` where a
model plays the user. A stage that quotes `{reply}` is put at each of its turns.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...studyfile import StudyFile
from ..bases.placeholders import Text, by_language, named, renamed
from .stages import Stage

Followed = Mapping[str, str | None]
"""For each stage, the one whose conversation it continues."""


@dataclass(frozen=True)
class Step:
    name: str
    stage: Stage
    prompt: str
    models: tuple[str, ...]
    follows: str | None
    """The step whose conversation it continues."""
    turn: int = 0
    material: Mapping[str, str] = field(default_factory=dict[str, str])
    options: Mapping[str, str] = field(default_factory=dict[str, str])
    plays: bool = False
    """Its model plays the user of that conversation, and `prompt` is its instructions."""

    @property
    def quotes(self) -> frozenset[str]:
        return named(self.prompt).union(*map(named, self.material.values()))

    @property
    def judges(self) -> bool:
        return bool(self.models and self.options)


def turns_of(stages: Sequence[Stage]) -> dict[str, int]:
    """The dialogues, and the stages that are put at each of their turns."""
    turns: dict[str, int] = {}
    for stage in stages:
        quoted = [turns[name] for name in stage.quotes & turns.keys()]
        if count := stage.length or min(quoted, default=0):
            turns[stage.name] = count
    return turns


def followed(stages: Sequence[Stage], *, any_model: bool = False) -> Followed:
    """With `any_model`, `follows = true` means the stage before, as in store formats 1 and 2."""
    found: dict[str, str | None] = {}
    for number, stage in enumerate(stages):
        earlier = [one for one in stages[:number] if not one.material]
        own = [one for one in earlier if any_model or one.models == stage.models]
        # A second model that has had no stage, and is shown none, would have nothing to go on.
        if stage.models and not own and stage.quotes.isdisjoint(one.name for one in earlier):
            own = earlier
        last = own[-1].name if own else None
        found[stage.name] = last if stage.follows is True else stage.follows or None
    return found


class Script:
    """What one conversation asks, in one language."""

    def __init__(
        self, study: StudyFile, stages: Sequence[Stage], follows: Followed, language: str
    ) -> None:
        self._study, self._follows, self.language = study, follows, language
        self._turns = turns_of(stages)
        self.rounds: list[list[Step]] = []
        """The steps of one round do not need each other's replies."""
        for stage in stages:
            if stage.length:
                self.rounds += ([step] for step in self._dialogue(stage))
            else:
                count = self._turns.get(stage.name)
                turns = range(1, count + 1) if count else [0]
                self.rounds.append([self._step(stage, turn) for turn in turns])
        self.steps = [step for own in self.rounds for step in own]
        self.fenced = {name for step in self.steps if step.material for name in step.quotes}
        """The steps whose reply is a judge's `material`."""
        self.judged: set[str] = set()
        """The steps whose reply another model sees, to make a choice about it."""
        seen: dict[str | None, frozenset[str]] = {None: frozenset()}
        for step in self.steps:
            self.judged |= seen[step.follows] | step.quotes if step.judges else set()
            seen[step.name] = seen[step.follows] | step.quotes | {step.name}

    def _names(self, turn: int) -> dict[str, str]:
        """The step that each stage with turns stands for: this turn's, or else its last."""
        return {name: f"{name}_{min(turn or last, last)}" for name, last in self._turns.items()}

    def _template(self, text: Text, turn: int = 0) -> str:
        return renamed(by_language(self._study, "", text)[self.language], self._names(turn))

    def _before(self, stage: Stage, turn: int = 0) -> str | None:
        name = self._follows[stage.name]
        return name and self._names(turn).get(name, name)

    def _step(self, stage: Stage, turn: int) -> Step:
        return Step(
            f"{stage.name}_{turn}" if turn else stage.name,
            stage,
            self._template(stage.prompt, turn),
            stage.models,
            self._before(stage, turn),
            turn,
            {tag: self._template(text, turn) for tag, text in stage.material.items()},
            stage.options,
        )

    def _dialogue(self, stage: Stage) -> Iterator[Step]:
        """The user's own lines come first. Then its model goes on, or else the last is repeated."""
        lines, before = [*map(self._template, (stage.prompt, *stage.then))], self._before(stage)
        for turn in range(1, stage.length + 1):
            name, line = f"{stage.name}_{turn}", lines[min(turn, len(lines)) - 1]
            if stage.user and turn > len(lines):
                said, told = f"{stage.name}_user_{turn}", self._template(stage.instructions or "")
                yield Step(said, stage, told, (stage.user,), before, turn, plays=True)
                line = f"{{{said}}}"
            yield Step(name, stage, line, stage.models, before, turn, options=stage.options)
            before = name
