"""What the simulated models say: a pure function of the scenario, the model and the prompt.

A prompt is known by its shape, so a study's own wording works too: quoted labels make a rating,
lines of `KEY. label` a vote, and any other prompt gets filler text. The protocols' code is
imported on first use, so a simulator that only bears load stays small.
"""

from ..exchange import Answer
from ..prose import prose, without_prose
from ..scenario import Scenario
from . import clerk, rater, voter
from .luck import Luck


def answer(
    scenario: Scenario, model: str, prompt: str, *, sample: int = 0, scored: bool = False
) -> Answer:
    """The reply before any fault or truncation.

    `sample` is 0 unless the scenario is `fresh`. `scored` says that logprobs were asked for, and
    gets a bare label.
    """
    luck = Luck(scenario.seed, model, sample, prompt)
    gist = without_prose(prompt)
    return (
        clerk.answer(scenario, prompt)
        or rater.answer(scenario, model, gist, luck, scored)
        or voter.answer(scenario, model, gist, luck, scored)
        or _describe(scenario, gist, luck)
    )


def prepare(scenario: Scenario) -> None:
    """Read the scenario's files now, and raise `InputError` for a bad one."""
    rater.prepare(scenario)
    voter.prepare(scenario)


def _describe(scenario: Scenario, gist: str, luck: Luck) -> Answer:
    if luck.draw() < scenario.refusal_rate:
        return Answer(rater.REFUSALS["en"], finish="refused")
    name, _ = rater.subject(scenario, gist)
    return Answer(prose(luck.key, scenario.description_size, f"{name}. " if name else ""))
