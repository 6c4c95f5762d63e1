"""What a bundle tells its reader: the README and the codebook."""

import tomllib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...analysis.report.words import shorten
from ...engine.conversation import Row
from ..prompting.answers.reasons import REASONS

CODEBOOK: dict[str, type] = dict.fromkeys(("column", "type", "meaning"), str)
_TYPES = {str: "text", int: "integer", float: "number", bool: "true or false"}


def codebook(
    columns: Mapping[str, type], of_items: Collection[str], stages: Mapping[str, str]
) -> Iterator[Row]:
    """`stages` has the meanings of the columns that the user's own stages or protocol name."""
    known = tomllib.loads(Path(__file__).with_name("codebook.toml").read_text(encoding="utf-8"))
    known["reason"] = known["reason"].format(
        reasons="; ".join(f"{reason}, {meaning}" for reason, meaning in REASONS.items())
    )
    for column, kind in columns.items():
        plain = column.removeprefix("item_")
        if column in stages:
            meaning = stages[column]
        elif column in ("model", "language", "item_id", "id", "status", "sample") or (
            column == "tags" and "tags_status" in columns
        ):
            meaning = known[column]
        elif plain in of_items and (plain != column or f"item_{column}" not in columns):
            meaning = f"The column {plain} of the items file."
        elif (ours := column.removeprefix("hustings_")) in known:
            meaning = known[ours]
        elif column.startswith("p_"):
            meaning = f"The probability of the option {column[2:]}, among the options."
        else:
            meaning = "Written by the study's protocol."
        yield {"column": column, "type": _TYPES[kind], "meaning": meaning}


class Contents(NamedTuple):
    version: str
    simulated: bool
    wave: str
    rows: int
    methods: str
    files: Mapping[str, Mapping[str, Any]]
    """Each table and figure, with its `caption`."""
    missing: Mapping[str, str]
    """The inputs that were left out, with their checksums."""
    rekeyed: bool
    """Whether leaving out a key or a path changed what the stored calls are known by."""


def readme(bundle: Contents) -> str:
    wave = " --wave NAME" * bool(bundle.wave)
    lines = ["# Replication package", ""]
    if bundle.simulated:
        lines += ["**Simulated.** These answers say nothing about any real model.", ""]
    lines += [
        "| File | What it holds |",
        "|---|---|",
        *["| `index.html` | The report. Open it in a browser; it needs no server. |"]
        * (not bundle.missing),
        "| `study.toml`, `inputs/` | The study, and the files that it reads |",
        "| `study.db` | The prompts and replies behind the results, in SQLite |",
        f"| `answers.csv`, `codebook.csv` | {bundle.rows:,} rows of data, and what they mean |",
        "| `tables/` | Each table as CSV, and as LaTeX to `\\input` |",
        "| `figures/` | Each figure as SVG, and the main ones as PDF too |",
        "| `data/methods.txt`, `data/references.bib` | The methods, and the works that they cite |",
        "| `SHA256SUMS` | Checksums, for `sha256sum -c SHA256SUMS` |",
        "",
        "## Rebuild the tables",
        "",
        f"With hustings {bundle.version}, this needs no key and no network:",
        "",
        f"    hustings report study.toml --out rebuilt{wave}",
        "",
        *[f"NAME is the wave of these tables, {_code(bundle.wave)}.", ""] * bool(wave),
        "`hustings show study.toml ITEM` prints an item's conversations. To ask the models again,",
        "add your own keys and run `hustings run study.toml --wave replication`. Headers, launch",
        "arguments and anything else that could hold a key were removed from study.toml.",
    ]
    if bundle.rekeyed:
        lines += [
            "Some of that, or a model's local path, was part of how calls are recognised. Reports",
            "are not affected, but `hustings run` would not find the stored replies.",
        ]
    if bundle.missing:
        lines += [
            "",
            "## Inputs that are not included",
            "",
            "Get these from their owners and put them in place before you rebuild:",
            "",
            *(f"- {_code(name)}, with SHA-256 {digest}" for name, digest in bundle.missing.items()),
            "",
            "The prompts, the report's page and the figures that quote them are left out too. In",
            "tables and replies, `[left out]` stands for their text, and a code like `item-3fa0…`",
            "for an id that is made of it. The tables' numbers are those of the whole study.",
        ]
    lines += ["", "## Methods", "", *(f"    {line}" for line in bundle.methods.splitlines())]
    lines += ["", "## Tables and figures", ""]
    for name, file in bundle.files.items():
        lines += [f"    {name}", f"        {shorten(file['caption'], 600)}"]
    return "\n".join(line.rstrip() for line in lines) + "\n"


def _code(text: str) -> str:
    return f"`{shorten(text, 300).replace('`', chr(39))}`"
