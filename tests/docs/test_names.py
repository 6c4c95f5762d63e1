"""What the manual teaches and what the code makes public are the same names."""

import re
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]


def listed():
    """The reference's Python names, by module."""
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    sections = re.findall(r"^### `(hustings\.[\w.]+)`\n(.*?)(?=^#|\Z)", text, re.M | re.S)
    return {path: {*re.findall(r"^\| `(?:await )?(\w+)", body, re.M)} for path, body in sections}


def test_the_manual_imports_only_public_names():
    pages = [*ROOT.glob("docs/*.md"), ROOT / "examples/own-protocol/debate.py"]
    text = "\n".join(page.read_text("utf-8") for page in pages)
    imports, public = re.findall(r"from (hustings[\w.]*) import ([\w, ]+)", text), listed()
    assert imports
    for path, names in imports:
        assert {*names.strip().split(", ")} <= public[path]


def test_the_reference_lists_every_public_name():
    files = [file for init in ROOT.glob("*/__init__.py") for file in init.parent.rglob(init.name)]
    paths = [
        ".".join(("hustings", *file.parent.relative_to(ROOT).parts))
        for file in files
        if re.search(r"^__all__\b.*= \[(?!\])", file.read_text("utf-8"), re.M)
    ]
    assert listed() == {path: {*import_module(path).__all__} for path in paths}
