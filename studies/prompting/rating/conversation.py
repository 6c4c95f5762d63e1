"""One conversation about one person. This is the hot path: all else is compiled beforehand.

Its row holds the replies (`description`, `reflection`, `answer`), the `label` and the `status`.
A row that ended before the rating has no `answer`, and one without a label has a `reason`.
"""

from ....engine.conversation import Chat, Choice, Converse, Item, Row
from ....engine.questions import Prompt
from ....providers.calls import Message
from ..answers.doubts import may_decline, speaks_of_itself
from ..answers.reasons import Missing, from_server, unusable
from ..answers.vocabulary import declines
from ..reader import READ_BY, Reader
from .wording import Wording

PARSING = 3
"""Part of every stored recipe, so it never changes. `READING` says when rows are made again."""


def column(kind: str, language: str) -> str:
    """The items' column with the `kind` ("name" or "summary") in `language`."""
    return f"{kind}_{language.replace('-', '_')}"


def conversation(wording: Wording, reader: Reader, logprobs: bool = False) -> Converse:
    name_column = column("name", wording.language)
    summary_column = column("summary", wording.language)
    openings = list(zip(("description", "reflection"), wording.openings, strict=False))
    rate, read, scale = wording.rate, wording.rules.read, wording.scale
    candidates = tuple(scale)

    async def converse(chat: Chat, item: Item) -> Row:
        name = item.get(name_column) or item["name"]
        row: Row = {}
        prompt: Prompt = ""
        text = ""
        for key, template in openings:
            question = template.fill(name, text)
            prompt = question if template.fresh else _continued(prompt, text, question)
            reply = await chat.ask(prompt)
            row[key] = text = reply.text
            # A description that was cut off can still be rated. The export's `finish` shows it.
            if reply.finish == "refused" or not text or text.isspace():
                return row | (unusable(reply) or Missing("empty")).row("invalid")
            if not any(map(str.isalnum, text)):
                return row | Missing("empty", "The reply held no words.").row("invalid")
            if missing := from_server(text):
                return row | missing.row("invalid")
            if declines(text, wording.language):
                return row | Missing("refused").row("invalid")
            if key == "description" and speaks_of_itself(text, wording.language, question):
                missing, asked = await reader.refusal(chat, question, text)
                row |= {READ_BY: "reader"} if asked else {}
                # Where the reader was not asked, a judge's check tells a refusal. A row that an
                # earlier release rated keeps its rating, unless it opens by turning something down.
                checked = reader.judge and item.get(summary_column)
                kept = chat.rereading and not may_decline(text, wording.language)
                if missing and (asked or not (checked or kept)):
                    return row | missing.row("unknown")

        question = rate.fill(name, text)
        prompt = question if rate.fresh else _continued(prompt, text, question)
        if logprobs:
            choice = await chat.choose(prompt, candidates)
            row |= _probabilities(choice, scale)
            row["answer"] = choice.reply.text or choice.best or ""
            if missing := reader.unscored(choice, wording.language):
                return row | missing.row("unknown") | {"cut": choice.reply.finish == "length"}
            row["label"] = scale[choice.best or ""]
            return row
        reply = await chat.ask(prompt, options=candidates)
        row["answer"] = reply.text
        answer = read(reply)
        return row | ({"label": answer.label} if answer.label else answer.missing.row("unknown"))

    return converse


def _continued(prompt: Prompt, reply: str, question: str) -> list[Message]:
    history = [Message(role="user", content=prompt)] if isinstance(prompt, str) else prompt
    return [
        *history,
        Message(role="assistant", content=reply),
        Message(role="user", content=question),
    ]


def _probabilities(choice: Choice, scale: dict[str, str]) -> Row:
    return {
        "probabilities": {scale[word]: p for word, p in choice.probabilities.items()},
        "mass": choice.mass,
        "unseen": [scale[word] for word in choice.unseen],
    }
