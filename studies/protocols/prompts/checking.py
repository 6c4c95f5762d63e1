"""What a person is shown to check a judge: what the judge saw, and nothing of its verdict."""

from collections.abc import Iterator

from ....engine import Row
from ...labelling.judged import Passage, Rubric
from ...prompting.verdicts import Shares
from ..bases.placeholders import named
from .asking import shares_in
from .script import Script, Step
from .stages import MOST_OPTIONS
from .transcript import Transcript


def verdicts_in(
    script: Script, transcript: Transcript, row: Row
) -> Iterator[tuple[Step, Rubric, Passage, dict[str, Shares | None]]]:
    """Each judged step of a row that is ok, with each judge's verdict."""
    for step in script.steps:
        unseen = step.quotes.intersection(one.name for one in script.steps) - row.keys()
        if step.judges and len(step.options) <= MOST_OPTIONS and step.name in row and not unseen:
            suffixes = {judge: f"_by_{judge}" if step.models[1:] else "" for judge in step.models}
            heard = {judge: shares_in(row, step, suffix) for judge, suffix in suffixes.items()}
            question, passage = (_fenced if step.material else _as_written)(step, transcript)
            yield step, Rubric(step.stage.name, question, step.options), passage, heard
        transcript.add(step, row.get(step.name, ""))


def _fenced(step: Step, transcript: Transcript) -> tuple[str, Passage]:
    texts = {tag: transcript.blind(template) for tag, template in step.material.items()}
    replies = [tag for tag, one in step.material.items() if named(one) & transcript.replies.keys()]
    judged = replies or list(texts)
    context = "\n\n".join(f"{tag}: {text}" for tag, text in texts.items() if tag not in judged)
    text = "\n\n".join(f"{tag}: {texts[tag]}" if judged[1:] else texts[tag] for tag in judged)
    return transcript.blind(step.prompt), Passage(context, text)


def _as_written(step: Step, transcript: Transcript) -> tuple[str, Passage]:
    """The prompt is the question, with the replies that it quotes set apart as the text."""
    quoted = [name for name in transcript.replies if name in step.quotes]
    shown = quoted or list(filter(None, [step.follows]))
    texts = {name: transcript.blind(f"{{{name}}}") for name in shown}
    marks = {name: f"[{name}]" if shown[1:] else "[the text]" for name in shown}
    text = "\n\n".join(f"{marks[name]} {one}" if shown[1:] else one for name, one in texts.items())
    asked = [one["content"] for one in transcript.before(step) if one["role"] == "user"]
    return transcript.cells.fill(step.prompt, marks), Passage("\n\n".join(asked), text)
