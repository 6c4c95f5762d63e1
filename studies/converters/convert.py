"""Telling which tool wrote a file, and writing its replies as one table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import write_table
from ..files.text import COMPRESSED, read_start
from ..files.typed import as_text
from ..imports.rows import OURS
from ..spool import spooled
from .replies import Converted

REPLIES = "replies.csv"
KINDS = {"speechmap": "SpeechMap", "inspect_ai": "inspect-ai", "batch": "an OpenAI batch"}
MOST_CHOICES = 26

_FIRST = ("model", "language", "sample", "item_id", "question", "reply")
_LAST = ("status", "reason", "note", "error", "received", "served_model", "upstream", "finish")
_SIGNS = {
    "batch": re.compile(r'\s*\{.*"custom_id"\s*:'),
    "speechmap": re.compile(r'\s*\{(?=.*"question_id"\s*:).*"response"\s*:'),
    "inspect_ai": re.compile(r'(?s)\s*\{\s*"(version|status)"\s*:.*"eval"\s*:\s*\{'),
}
"""How each kind of file begins."""


@dataclass
class Contents:
    """What was converted."""

    kind: str
    columns: dict[str, None] = field(default_factory=dict[str, None])
    """Those that any row fills."""
    models: set[str] = field(default_factory=set[str])
    languages: set[str] = field(default_factory=set[str])
    statuses: Counter[str] = field(default_factory=Counter[str])
    verdicts: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Each one's values, up to one more than `MOST_CHOICES`."""
    judges: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    tasks: set[str] = field(default_factory=set[str])

    def __str__(self) -> str:
        models = "1 model" if len(self.models) == 1 else f"{len(self.models):,} models"
        lost = ", ".join(f"{n:,} {why}" for why, n in self.statuses.most_common() if why != "ok")
        counted = f"{self.statuses.total():,} replies of {models}, from {KINDS[self.kind]}"
        return f"{counted} ({lost})." if lost else f"{counted}."


def files_in(source: Path) -> list[Path]:
    return sorted(filter(Path.is_file, source.rglob("*"))) if source.is_dir() else [source]


def kind_of(path: Path) -> str | None:
    suffix = (path.with_suffix("") if path.suffix.lower() in COMPRESSED else path).suffix.lower()
    if suffix == ".eval":
        return "inspect_ai"
    with suppress(OSError, EOFError, InputError):
        start = read_start(path) if suffix in (".json", ".jsonl", ".ndjson", ".txt", "") else ""
        return next((kind for kind, sign in _SIGNS.items() if sign.match(start)), None)


def convert(sources: Sequence[Path], out: Path, *, spare: bool = False) -> Contents:
    """Other files in a folder are passed over, but each file that is named must be of one kind."""
    kinds = {file: kind_of(file) for source in sources for file in files_in(source)}
    kind = next(filter(None, kinds.values()), "")
    for file, its in kinds.items():
        if not file.exists():
            raise InputError("there is no such file. Check its name and folder.", file)
        if its and its != kind:
            raise InputError(
                f"this is from {KINDS[its]}, unlike the others. Import it apart.", file
            )
        if not its and (file in sources or not kind):
            raise InputError(f"this is not from {', or '.join(KINDS.values())}.", file)
    if not kind:
        raise InputError("there is no file in it.", sources[0])
    contents = Contents(kind)
    read = import_module(f".{kind}", __package__).read
    rows = spooled(_noted(read([file for file, its in kinds.items() if its]), contents))
    if (first := next(rows, None)) is None:
        problem = "there is no reply in these files. Name those that hold the output too."
        raise InputError(problem, sources[0])
    middle = (name for name in contents.columns if name not in _LAST)
    columns = [
        name for name in (*_FIRST, *middle, *_LAST) if name in (*contents.columns, *_FIRST[2:4])
    ]
    numbered = _numbered(chain([first], rows), contents)
    write_table(out, dict.fromkeys(columns, str), numbered, spare=spare)
    return contents


def _noted(found: Iterator[Converted], contents: Contents) -> Iterator[tuple[str, dict[str, Any]]]:
    seen: set[int] = set()
    for key, row, about, verdicts, task in found:
        if (mark := hash(repr(key))) in seen:
            continue
        seen.add(mark)
        for name, (judge, value) in verdicts.items():
            row[name := _name(name, "score")] = text = as_text(value).strip()
            contents.judges[name].add(judge)
            if text and len(contents.verdicts[name]) <= MOST_CHOICES:
                contents.verdicts[name].add(text)
        row |= {
            f"about_{own}" if (own := _name(name, "about")) in row else own: as_text(value)
            for name, value in about.items()
        }
        contents.columns |= dict.fromkeys(name for name, cell in row.items() if cell)
        contents.models.add(row["model"])
        contents.languages.add(row.get("language", ""))
        contents.statuses[row.get("reason") or row.get("status") or "ok"] += 1
        contents.tasks.add(task)
        yield task, row


def _name(name: str, prefix: str) -> str:
    """A column that can name a stage or a placeholder, and is none of ours."""
    name = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
    is_free = name[:1].isalpha() and name not in (*OURS, *_FIRST, "id")
    is_trait = prefix == "about" and name.startswith("model_")
    return name if is_free and not is_trait else f"{prefix}_{name}"


def _numbered(
    rows: Iterator[tuple[str, dict[str, Any]]], contents: Contents
) -> Iterator[dict[str, Any]]:
    """A model's replies to one item are its samples."""
    samples = Counter[int]()
    for task, row in rows:
        if len(contents.tasks) > 1:
            row["item_id"] = f"{task}/{row['item_id']}"
        key = hash((row["model"], row.get("language"), row["item_id"]))
        yield row | {"sample": str(samples[key])}
        samples[key] += 1
