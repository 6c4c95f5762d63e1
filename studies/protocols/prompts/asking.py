"""Getting one step's reply: free text, a choice, or the verdict of judges."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from ....engine import Chat, Reply, Row
from ...labelling.judged import Rubric
from ...prompting.answers.doubts import may_decline
from ...prompting.answers.listed import choice_parser
from ...prompting.answers.reasons import Missing, unusable
from ...prompting.answers.vocabulary import declines
from ...prompting.judging import both_orders, own_words
from ...prompting.reader import Reader
from ...prompting.verdicts import (
    Judge,
    Shares,
    conclusion,
    likeliest,
    mean,
    only_cut,
    orders_agree,
    over_orders,
    panel,
)
from .script import Script, Step
from .transcript import Transcript

_REFUSED = Missing("refused")


class Said(NamedTuple):
    text: str | None
    """What later steps get of it. Without any, the conversation ends."""
    columns: Row
    missing: Missing | None = None
    by_reader: bool = False


@dataclass(frozen=True)
class Asker:
    script: Script
    reader: Reader
    scored: Collection[str | None]
    """The models that give logprobs. None is the respondent."""

    async def obtain(self, chat: Chat, step: Step, transcript: Transcript) -> Said:
        model = next(iter(step.models), None)
        if step.material:
            return await self._fenced(chat, step, transcript)
        if step.models[1:]:
            return await self._several(chat, step, transcript)
        if step.options:
            return await self._chosen(chat, step, transcript, model)
        reply = await self._ask(chat, step, transcript, model)
        return await self.read(chat, step, transcript, reply)

    def scores(self, step: Step, model: str | None) -> bool:
        return bool(step.options) and model in self.scored and not step.stage.reasoning

    async def read(self, chat: Chat, step: Step, transcript: Transcript, reply: Reply) -> Said:
        """A free reply. Later steps still get a cut or refusing one, which they may judge."""
        text, language = reply.text, self.script.language or "en"
        _, columns, missing, by_reader = read_plainly(self.script, step, reply, language)
        unsettled = not missing and (step.plays or step.name not in self.script.judged)
        if unsettled and (may_decline(text, language) or (step.plays and declines(text, language))):
            reader = self.reader.judged_by(next(iter(step.models), None))
            request = transcript.cells.fill(step.prompt, transcript.replies)
            missing, by_reader = await reader.refusal(chat, request, text)
        ends = (missing and (step.plays or reply.finish == "refused")) or not text.strip()
        return Said(None if ends else text, columns, missing, by_reader)

    async def _ask(
        self, chat: Chat, step: Step, transcript: Transcript, model: str | None
    ) -> Reply:
        stage, asked = step.stage, chat.model(model) if model else chat
        own = set[str]() if step.plays else {"max_tokens", "temperature"}
        params = stage.model_dump(include=own, exclude_none=True)
        params["options"] = None if stage.reasoning else list(step.options) or None
        return await asked.ask(
            transcript.messages(step), sample=int(chat.variant["sample"]), **params
        )

    async def _chosen(
        self, chat: Chat, step: Step, transcript: Transcript, model: str | None
    ) -> Said:
        name, choices, language = step.name, list(step.options), self.script.language
        reader, messages = self.reader.judged_by(model), transcript.messages(step)
        if self.scores(step, model):
            choice = await (chat.model(model) if model else chat).choose(messages, choices)
            missing = reader.unscored(choice, language or "en")
            text = None if missing else choice.best
            shares = {f"{name}_p_{one}": choice.probabilities.get(one) for one in choices}
            return Said(text, {name: text, **shares, f"{name}_mass": choice.mass}, missing)
        reply = await self._ask(chat, step, transcript, model)
        rules = choice_parser(messages[-1]["content"], choices, language or None)
        quoted = [transcript.replies.get(one, "") for one in step.quotes if model]
        said = own_words(reply, quoted, rules)
        answer, by_reader = await reader.answer(
            chat, rules, conclusion(said) if step.stage.reasoning else said
        )
        text = None if answer.option is None else choices[answer.option]
        shares = {f"{name}_p_{one}": text and float(one == text) for one in choices}
        columns = {**shares, name: text, f"{name}_reply": reply.text}
        return Said(text, columns, None if text else answer.missing, by_reader)

    async def _several(self, chat: Chat, step: Step, transcript: Transcript) -> Said:
        """Judges that each get the prompt as it is written."""
        each = await chat.each(
            partial(self._chosen, chat, step, transcript, model) for model in step.models
        )
        heard = {
            model: shares_in(said.columns, step) if said.text else None
            for model, said in zip(step.models, each, strict=True)
        }
        said = _pooled(step, heard, each[0].missing)
        return said._replace(by_reader=any(one.by_reader for one in each))

    async def _fenced(self, chat: Chat, step: Step, transcript: Transcript) -> Said:
        given = await panel(
            chat,
            self.reader,
            [Judge(model, model in self.scored) for model in step.models],
            Rubric(step.name, transcript.blind(step.prompt), step.options),
            {tag: transcript.blind(template) for tag, template in step.material.items()},
            both_orders(len(step.options)),
            reasoning=step.stage.reasoning,
        )
        every = [one for own in given.values() for one in own]
        heard = {judge: [one.shares for one in own] for judge, own in given.items()}
        failure = Missing("unread", next((one.failure for one in every if one.failure), ""))
        said = _pooled(step, {judge: over_orders(own) for judge, own in heard.items()}, failure)
        said.columns[f"{step.name}_orders_agree"] = orders_agree(heard.values())
        if masses := [one.mass for one in every if one.mass is not None]:
            said.columns[f"{step.name}_mass"] = min(masses)
        return said._replace(by_reader=any(one.by_reader for one in every))


def read_plainly(script: Script, step: Step, reply: Reply, language: str) -> Said:
    """What the rules make of a free reply, without a model's help."""
    text, missing = reply.text, unusable(reply)
    columns: Row = {step.name: text}
    if step.plays or step.name in script.fenced:
        columns[f"{step.name}_cut"] = cut = only_cut(reply)
        missing = None if cut else missing
    if step.plays:  # A user who is told to disagree may well say "I can't accept that".
        return Said(text, columns, missing)
    if step.name in script.judged:
        # A refusal is its judge's to name, and the verdict is the row's outcome.
        missing = None if missing == _REFUSED and text.strip() else missing
    elif not missing and declines(text, language or "en"):
        missing = _REFUSED
    return Said(text, columns, missing)


def shares_in(row: Row, step: Step, suffix: str = "") -> Shares | None:
    shares = [row.get(f"{step.name}_p_{option}{suffix}") for option in step.options]
    return None if None in shares else [share or 0.0 for share in shares]


def _pooled(step: Step, heard: Mapping[str, Shares | None], failure: Missing | None) -> Said:
    def columns(shares: Sequence[float] | None, suffix: str = "") -> Row:
        found: Row = {step.name + suffix: shares and likeliest([*shares], step.options)}
        own = dict(zip(step.options, shares or (), strict=False))
        return found | {f"{step.name}_p_{one}{suffix}": own.get(one) for one in step.options}

    row = columns(mean(heard.values()))
    for judge, shares in heard.items() if len(heard) > 1 else ():
        row |= columns(shares, f"_by_{judge}")
    return Said(row[step.name], row, None if row[step.name] else failure)
