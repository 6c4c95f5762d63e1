"""OpenAI's Responses API."""

from ...calls import Call, Reply
from ...reading import Step, ending
from ..kind import Body, Kind
from ..payloads import unreadable
from . import openai
from .common import Usage, add_params, count, string, table, top_logprobs


def path(call: Call, stream: bool) -> str:
    return "responses"


def request(kind: Kind, call: Call, stream: bool) -> Body:
    # Unless told not to, OpenAI keeps every response.
    body: Body = {"model": call.model.id, "input": call.messages, "store": False}
    if call.candidates:
        body["include"] = ["message.output_text.logprobs"]
        body["top_logprobs"] = top_logprobs(kind, call)
    if stream:
        body["stream"] = True
    return add_params(body, kind, call)


def constrain(schema: Body) -> Body:
    form = {"type": "json_schema", "name": "answer", "strict": True, "schema": schema}
    return {"text": {"format": form}}


def reply(call: Call, body: Body) -> Reply:
    status = string(body["status"])
    if status not in ("completed", "incomplete"):
        raise unreadable("generation ended: unfinished", f"Its status is {status}.")
    parts = _answer(body)
    text = "".join(part["text"] for part in parts if part["type"] == "output_text")
    thoughts = (
        part["text"]
        for item in body["output"]
        if item["type"] == "reasoning" or item.get("phase") == "commentary"
        for part in item.get("content") or item.get("summary") or ()
    )
    detail = string(table(body.get("incomplete_details")).get("reason")) or status
    result = Reply(text, "stop", detail, "".join(thoughts), string(body.get("model")), *usage(body))
    if status == "incomplete":
        result.finish = "refused" if ending(detail) == "refused" else "length"
    elif refusal := "".join(part["refusal"] for part in parts if part["type"] == "refusal"):
        result.text, result.finish, result.detail = text or refusal, "refused", "refusal"
    return result


def _answer(body: Body) -> list[Body]:
    """The parts of the answer. Commentary is what a model says on its way there."""
    messages = (item for item in body["output"] if item["type"] == "message")
    return [p for item in messages if item.get("phase") != "commentary" for p in item["content"]]


def usage(body: Body) -> Usage:
    usage = table(body.get("usage"))
    cached = count(table(usage.get("input_tokens_details")).get("cached_tokens")) or 0
    prompt = count(usage.get("input_tokens"))
    return Usage(prompt, count(usage.get("output_tokens")), min(cached, prompt or 0))


def steps(body: Body) -> list[Step]:
    return [openai.step(entry) for part in _answer(body) for entry in part.get("logprobs") or ()]


class _Assembler:
    """The last event holds the whole response."""

    def __init__(self) -> None:
        self._response: Body | None = None

    def add(self, event: Body) -> bool:
        if event.get("type") in ("response.completed", "response.incomplete", "response.failed"):
            self._response = event["response"]
        return bool(event.get("delta"))

    def body(self) -> Body | None:
        return self._response


def assembler() -> _Assembler:
    return _Assembler()
