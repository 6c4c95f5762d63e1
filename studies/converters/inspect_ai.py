"""inspect-ai's logs: `.json`, and `.eval`, which is a zip archive with a member for each sample."""

import json
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from ...providers.calls import Finish, Reply
from ..errors import InputError
from ..files import limits
from ..files.text import read_text
from .replies import Converted, Json, failed, laid_out, last_prompt, of_reply, text_of

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

_KIND = "a log of inspect-ai"
_FINISH: dict[str, Finish] = {
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "refused",
}


def read(paths: Sequence[Path]) -> Iterator[Converted]:
    for path in paths:
        with laid_out(_KIND, path):
            if path.suffix.lower() == ".eval":
                yield from _archived(path)
            else:
                log = json.loads(
                    read_text(path, limits.JSON, "Use `inspect log convert --to eval`.")
                )
                yield from _converted(log["eval"], log.get("samples") or ())


def _archived(path: Path) -> Iterator[Converted]:
    try:
        with zipfile.ZipFile(path) as archive:

            def member(name: str) -> Json:
                if archive.getinfo(name).file_size > limits.JSON:
                    raise InputError(f"{name} is past the limit of {limits.JSON:,} bytes.", path)
                return json.loads(archive.read(name))

            # A sample that was written again is there twice, and the later one counts.
            names = dict.fromkeys(archive.namelist())
            header = member("header.json" if "header.json" in names else "_journal/start.json")
            samples = (n for n in names if n.startswith("samples/") and n.endswith(".json"))
            yield from _converted(header["eval"], map(member, samples))
    except (zipfile.BadZipFile, ZstdError, zlib.error, OSError, EOFError) as error:
        raise InputError(f"it cannot be read ({error}). Check that it is whole.", path) from None


def _converted(run: Json, samples: Iterable[Json]) -> Iterator[Converted]:
    for sample in samples:
        attached: Json = sample.get("attachments") or {}

        def whole(text: str, attached: Json = attached) -> str:
            name = text.removeprefix("attachment://")
            return attached.get(name, text) if name != text else text

        output: Json = sample.get("output") or {}
        choices: list[Json] = output.get("choices") or [{}]
        message: Json = choices[0].get("message") or {}
        text = whole(output.get("completion") or text_of(message.get("content")))
        finish = _FINISH.get(choices[0].get("stop_reason", ""), "stop")
        row = {
            "model": run["model"],
            "item_id": str(sample["id"]),
            "question": whole(last_prompt(sample["input"])),
            "received": sample.get("completed_at") or run["created"],
            **of_reply(Reply(text, finish, model=output.get("model") or "")),
        }
        if (scores := dict(_scores(sample))) and text.strip():
            row.setdefault("status", "ok")  # Though it lacks the scorers of other logs.
        if error := sample.get("error") or (sample.get("invalidation") and "it was invalidated"):
            row |= failed(error)
        metadata: Json = sample.get("metadata") or {}
        about = {"target": sample.get("target"), **metadata}
        key = sample.get("uuid") or (
            run.get("run_id"),
            run.get("task_id"),
            sample["id"],
            sample["epoch"],
        )
        yield Converted(key, row, about, scores, run["task"])


def _scores(sample: Json) -> Iterator[tuple[str, tuple[str, object]]]:
    """A score is a value, or a table of values. Early logs had one, without its scorer's name."""
    scores: Json = sample.get("scores") or (
        {"score": sample["score"]} if sample.get("score") else {}
    )
    for scorer, score in scores.items():
        value: Any = score["value"]
        if isinstance(value, dict):
            yield from ((f"{scorer}_{k}", (scorer, v)) for k, v in cast("Json", value).items())
        else:
            yield scorer, (scorer, value)
