"""OpenAI's batches: output and error files, and the input files, which alone have the prompts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from .replies import Converted, Json, failed, json_lines, laid_out, last_prompt, of_body

_KIND = "a line of an OpenAI batch"


def read(paths: Sequence[Path]) -> Iterator[Converted]:
    """A request that failed, and was answered in another batch, counts as answered."""
    prompts, models = _requests(paths)
    answered: dict[str, str] = {}
    failures: dict[str, Converted] = {}
    for path in paths:
        for line, record in json_lines(path):
            if "body" not in record:
                with laid_out(_KIND, path, f"line {line}"):
                    id, row = str(record["custom_id"]), _result(record)
                row |= {
                    "item_id": id,
                    "question": prompts.get(id),
                    "model": row.get("served_model"),
                }
                found = Converted((record.get("id"), id, row["model"]), row)
                if not row["model"]:
                    failures[id] = found
                else:
                    answered[id] = row["model"]
                    yield found
    # An error names no model. It can be placed only where one model was asked.
    named = {*answered.values()} or models
    lost = [found for id, found in failures.items() if id not in answered]
    if lost and len(named) > 1:
        problem = f"the request {lost[0].row['item_id'][:80]!r} got an error, which names no model."
        raise InputError(f"{problem} Import each model's batches apart.", paths[0])
    for found in lost if named else ():
        yield found._replace(row=found.row | {"model": next(iter(named))})


def _requests(paths: Sequence[Path]) -> tuple[dict[str, str], set[str]]:
    """Each request's prompt, and all models that were asked."""
    prompts: dict[str, str] = {}
    models: set[str] = set()
    for path in paths:
        for line, record in json_lines(path):
            with laid_out(_KIND, path, f"line {line}"):
                if not (body := record.get("body")):
                    break
                id, prompt = (
                    str(record["custom_id"]),
                    last_prompt(body.get("messages") or body["input"]),
                )
                models.add(body["model"])
            if prompts.setdefault(id, prompt) != prompt:
                problem = f"another batch has the custom_id {id[:80]!r} for another prompt."
                raise InputError(f"{problem} Import each by itself.", path, f"line {line}")
    return prompts, models


def _result(record: Json) -> dict[str, Any]:
    response: Json = record["response"] or {}
    if record.get("error") or not response.get("body"):
        return failed(record.get("error") or f"HTTP {response.get('status_code')}")
    return of_body(response["body"], response["status_code"])
