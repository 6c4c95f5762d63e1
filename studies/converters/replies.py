"""What the converters share: one converted reply, and reading JSON and OpenAI's bodies."""

import json
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ...providers.calls import Call, Failure, Reply
from ...providers.hosted.failures import Blocked, classify
from ...providers.hosted.formats import openai, responses
from ...providers.hosted.headers import LimitReader
from ...providers.reading import reread
from ...providers.secrets import Secrets
from ...providers.settings import ModelSettings
from ...store.records import FAILED
from ..errors import InputError
from ..files.text import read_lines
from ..prompting.answers.reasons import blocked
from ..provenance import timestamp

Json = Mapping[str, Any]

_ANY_CALL = Call(ModelSettings.model_validate({"provider": "", "id": "any"}), [], {})


class Converted(NamedTuple):
    key: object
    """Tells the reply from every other, so that a file which is given twice counts once."""
    row: dict[str, Any]
    """With the columns of an import."""
    about: Json = {}
    """More columns, which describe the item."""
    verdicts: Mapping[str, tuple[str, object]] = {}
    """By name, each with its judge."""
    task: str = ""
    """Items of different tasks may have the same id."""


def json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Python writes NaN and halves of characters, which only its own parser reads."""
    for line, text in enumerate(read_lines(path), 1):
        if text.strip():
            with laid_out("JSON", path, f"line {line}"):
                value = json.loads(text)
            yield line, value


@contextmanager
def laid_out(kind: str, path: Path, place: str = "") -> Generator[None]:
    """Around the reading of one record, which may lack anything."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as e:
        cause = f"it has no {e}" if isinstance(e, KeyError) else str(e)[:100]
        problem = f"this is not {kind} ({cause}). Use the file as its maker wrote it."
        raise InputError(problem, path, place) from None


def text_of(content: Any) -> str:
    """A message's content is a text, or a list of parts of which some are texts."""
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(part["text"] for part in content if part.get("text"))


def last_prompt(messages: Any) -> str:
    if isinstance(messages, str):
        return messages
    said = [text_of(one["content"]) for one in messages if one.get("role") == "user"]
    return said[-1] if said else ""


def of_reply(reply: Reply) -> dict[str, Any]:
    """Its columns, without any thinking in its text."""
    reply = reread(reply)
    row = {"reply": reply.text, "served_model": reply.model, "finish": reply.finish}
    return row | (missing.row("") if (missing := blocked(reply)) else {})


def of_body(body: Json, status: int = 200) -> dict[str, Any]:
    """The columns of a chat completion or of a response, or of the error in its place."""
    created = body.get("created") or body.get("created_at")
    row = {"received": created and timestamp(created, "seconds"), "upstream": body.get("provider")}
    if body.get("error"):
        failure = classify(status, body, {}, LimitReader("openai"), Secrets(), 0)
        is_block = isinstance(failure, Blocked)
        return row | (of_reply(failure.reply(_ANY_CALL)) if is_block else failed(body["error"]))
    try:
        return row | of_reply(
            (responses if "output" in body else openai).reply(_ANY_CALL, {**body})
        )
    except Failure as failure:
        return row | failed(str(failure))


def failed(error: Any) -> dict[str, Any]:
    said = error if isinstance(error, str) else error.get("message") or error.get("code")
    return {"status": FAILED, "error": str(said)[:300]}
