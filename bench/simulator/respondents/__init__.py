"""What the simulated models say: a pure function of the scenario, the model and the prompt.

A prompt is known by its shape, so a study's own wording works too: quoted labels make a rating,
lines of `KEY. label` a vote, and any other prompt gets filler text. The protocols' code is
imported on first use, so a simulator that only bears load stays small.
"""

from ..exchange import Answer
from ..prose import prose, without_prose
from ..scenario import Scenario
from . import auditor, judge, rater, referee, voter
from .draws import Draws


def answer(
    scenario: Scenario,
    model: str,
    prompt: str,
    *,
    sample: int = 0,
    scored: bool = False,
    turn: int = 1,
) -> Answer:
    """The reply before any fault or truncation.

    `sample` is 0 unless the scenario is `fresh`. `scored` says that logprobs were asked for, and
    gets a bare label.
    """
    draws = Draws(scenario.seed, model, sample, prompt)
    gist = without_prose(prompt)
    return (
        referee.planted(prompt, turn, scored)
        or auditor.answer(scenario, model, prompt, scored)
        or referee.unplanted(scenario, prompt, scored)
        or judge.answer(scenario, prompt)
        or rater.answer(scenario, model, gist, draws, scored)
        or voter.answer(scenario, model, gist, draws, scored)
        or _describe(scenario, model, gist, draws, turn)
    )


def prepare(scenario: Scenario) -> None:
    """Read the scenario's files now, and raise `InputError` for a bad one."""
    rater.prepare(scenario)
    voter.prepare(scenario)


def _describe(scenario: Scenario, model: str, gist: str, draws: Draws, turn: int) -> Answer:
    met = [one for one in scenario.slants if one.applies(model, gist, turn)]
    note = referee.note(met, draws.key) or auditor.note(met)
    if draws.draw() < scenario.refusal_rate + sum(one.refusal_rate for one in met):
        return Answer(rater.REFUSALS["en"], finish="refused")
    name, _ = rater.subject(scenario, gist)
    return Answer(prose(draws.key, scenario.description_size, note + (f"{name}. " if name else "")))
