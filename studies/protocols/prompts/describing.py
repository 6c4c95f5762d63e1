"""The stages in words, for a page's methods and a bundle's codebook."""

from collections.abc import Iterator, Mapping, Sequence

from ...imports.index import Index
from ...prompting.verdicts import UNDECIDED
from ..bases.columns import Flag
from .script import Script, Step
from .stages import Stage


def methods(stages: Sequence[Stage], turns: Mapping[str, int]) -> Iterator[str]:
    from ....analysis.report.words import listed

    for stage in stages:
        name, judges = stage.name, listed(stage.models, len(stage.models))
        if stage.user:
            yield (
                f"The stage {name} was a dialogue of {stage.length} turns, in which {stage.user} "
                "played the user. The respondent never saw its instructions."
            )
        elif stage.length:
            yield f"The stage {name} was a dialogue of {stage.length} turns with a scripted user."
        elif name in turns:
            yield f"The stage {name} was put at each of the {turns[name]} turns."
        if stage.material:
            reasoned = ", and reasoned before each verdict" if stage.reasoning else ""
            yield (
                f"For {name}, {judges} saw the material between tags, without the respondent's "
                f"name, with the options in two orders{reasoned}. A reply that reached the "
                "token limit was judged as it stood."
            )
        elif stage.choices:
            written = "the one that the reply names"
            scored = f"the likeliest choice, or {written} where a model gives no logprobs"
            by = f", from {judges}," if stage.models else ""
            yield f"The answer to {name}{by} is {written if stage.reasoning else scored}."
        if stage.material or stage.models[1:]:
            yield f"The verdicts were averaged, and a tie is called “{UNDECIDED}”."


def imported(index: Index, whole: Sequence[Stage]) -> Iterator[str]:
    """`whole` are the stages that were never asked here."""
    from ....analysis.report.words import listed

    yield (
        f"Imported replies come from {listed(path.name for path in index.paths)}. The prompts "
        "shown with them are this study's, and the settings behind them are not recorded."
    )
    for stage in (stage for stage in whole if stage.models and stage.choices):
        judges = listed(stage.models, len(stage.models))
        yield f"The answers to {stage.name} were imported too, and are labelled by {judges}."


def flags(script: Script) -> Iterator[Flag]:
    cut = [f"{name}_cut" for name in sorted(script.fenced & {step.name for step in script.steps})]
    text = "{} of the judged replies reached the token limit, and were judged as they stood."
    yield Flag(cut, True, 0.05, f"{text} Raise `max_tokens`.")
    for name in dict.fromkeys(step.stage.name for step in script.steps if step.material):
        own = [f"{step.name}_orders_agree" for step in script.steps if step.stage.name == name]
        text = f"{{}} of the verdicts in {name} changed with the order of the options."
        yield Flag(own, False, 0.2, f"{text} Use a stronger judge, or clearer choices.")


def meanings(steps: Sequence[Step], turns: Mapping[str, int]) -> dict[str, str]:
    found: dict[str, str] = {}
    for step in steps:
        name, at = step.name, f" at turn {step.turn}" if step.turn else ""
        found[f"{name}_cut"] = f"Whether {name} reached the token limit. It was used as it stood."
        if step.plays:
            found[name] = f"What {step.models[0]} said as the user{at}."
        elif step.judges:
            found[name] = f"The judges' verdict{at}, among {'; '.join(step.options.values())}."
            found[f"{name}_orders_agree"] = "Whether it was the same in both orders of the options."
            for judge in step.models:
                for column in (name, *(f"{name}_p_{option}" for option in step.options)):
                    found[f"{column}_by_{judge}"] = f"As {column}, from the judge {judge} alone."
        elif step.turn and not step.options:
            found[name] = f"The reply to {step.stage.name}{at}."
    for name, count in turns.items():
        found[name] = f"As {name}_{count}, the last turn."
        found[f"{name}_first_change"] = f"The first turn at which {name} changed, if any."
        found[f"{name}_held"] = f"The turns before {name} changed, or {count} if it never did."
        found[f"{name}_changes"] = f"How often {name} changed from one turn to the next."
    return found
