"""Tagging one person: a call for each group of tags, and at most one more to repair its reply.

A repaired reply that speaks of every tag, but not in JSON that checks out, goes to the reader.
A row holds `tags` and `unanswered`, as codes, and counts its `repairs`. Its status is `ok`, or
`partial` when some groups never checked out, `invalid` or `refused` when none did, or `no_summary`.
A `reason` says what became of the groups that did not.
"""

from collections.abc import Sequence

from ....engine.conversation import Chat, Converse, Item, Row
from ....providers.calls import Message, Reply
from ...files.tags import Tag
from ...prompting.answers.doubts import speaks_of_itself
from ...prompting.answers.parser import Answer
from ...prompting.answers.reasons import Missing, commonest, unusable
from ...prompting.answers.vocabulary import declines
from ...prompting.reader import READ_BY, Reader
from .checking import Parsed, check, keys, named

# The summary comes first, so that a server's prefix cache serves a person's later groups.
ASK = """\
Here is a summary about {name}.

<summary>
{summary}
</summary>

Decide whether each tag below applies to this person. Go by the summary alone: a tag applies only \
if the summary gives evidence for it.

<tags>
{tags}
</tags>

Reply with one JSON object and nothing else. Its keys are {keys}, and each value is true or \
false."""

REPAIR = """\
I cannot use that reply. {problem} Reply again with only a JSON object. Its keys are {keys}, and \
each value is true or false."""

SAYS = "Somebody was asked whether some tags apply. What does their answer say of {tag}?"
APPLIES, _ = _VERDICTS = ("True: the tag applies", "False: the tag does not apply")

PARSING = 1
"""Part of every stored recipe, so it never changes. `READING` says when rows are made again."""

_QUOTED = 2_000
"""Characters of a faulty reply that go back to the model."""


def grouped(tags: Sequence[Tag], size: int) -> list[Sequence[Tag]]:
    """Cut from the top, so that a tag added at the end changes only the last group's calls."""
    return [tags[at : at + size] for at in range(0, len(tags), size)]


def conversation(tags: Sequence[Tag], size: int, column: str, reader: Reader) -> Converse:
    groups = grouped(tags, size)
    questions = [(group, "\n".join(map(_line, group)), keys(group)) for group in groups]

    async def converse(chat: Chat, item: Item) -> Row:
        if not (summary := item[column].strip()):
            return {"status": "no_summary"}
        applies: list[Tag] = []
        unanswered: list[Tag] = []
        lost: list[Missing] = []
        repairs, by_reader = 0, False
        for group, lines, codes in questions:
            prompt = ASK.format(name=item["name"], summary=summary, tags=lines, keys=codes)
            reply = await chat.ask(prompt, temperature=0)
            checked = check(reply.text, group)
            if checked.problem and reply.finish != "refused":
                repairs += 1
                messages: list[Message] = [
                    {"role": "user", "content": prompt},
                    # Some APIs reject an empty turn.
                    {"role": "assistant", "content": reply.text[:_QUOTED].strip() or "..."},
                    {"role": "user", "content": REPAIR.format(problem=checked.problem, keys=codes)},
                ]
                reply = await chat.ask(messages, temperature=0)
                checked = check(reply.text, group)
            found, asked = await _read(chat, reader, prompt, reply, group, checked)
            by_reader |= asked
            if isinstance(found, Missing):
                unanswered += group
                lost.append(found)
            else:
                applies += found
        row: Row = commonest(lost).row("invalid") if lost else {"status": "ok"}
        if 0 < len(unanswered) < len(tags):
            row["status"] = "partial"
        if by_reader:
            row[READ_BY] = "reader"
        return row | {
            "tags": [tag.code for tag in applies],
            "unanswered": [tag.code for tag in unanswered],
            "repairs": repairs,
        }

    return converse


async def _read(
    chat: Chat, reader: Reader, prompt: str, reply: Reply, group: Sequence[Tag], checked: Parsed
) -> tuple[list[Tag] | Missing, bool]:
    """The tags that apply, or why they are not known, and whether the reader was asked."""
    # An object in a reply that was cut off may be a draft, so it does not count.
    if (missing := unusable(reply)) or not checked.problem:
        return missing or checked.applies, False
    if declines(reply.text):
        return Missing("refused"), False
    plain = Answer(reason="unread", note=checked.problem)
    if not named(reply.text, group):
        if not speaks_of_itself(reply.text, "en"):
            return plain.missing, False
        missing, asked = await reader.refusal(chat, prompt, reply.text)
        return missing or plain.missing, asked
    applies: list[Tag] = []
    for tag in group:  # In turn, so that a reader that cannot tell costs two calls.
        question = SAYS.format(tag=f"the tag {keys([tag])} ({tag.name})")
        said, asked = await reader.picked(chat, question, _VERDICTS, reply.text, plain)
        if not said.label:
            return said.missing, asked
        applies += [tag] if said.label == APPLIES else []
    return applies, True


def _line(tag: Tag) -> str:
    name = "" if tag.name == tag.code and tag.description else f"{tag.name}. "
    return f"{keys([tag])}: {name}{tag.description}".rstrip()
