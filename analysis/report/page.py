"""A page's parts, and their rendering as `index.html` and as one file that stands alone."""

import base64
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import jinja2
import orjson
from markupsafe import Markup, escape

from .folder import STANDALONE, Folder
from .languages import attributes
from .references import bibliography

Block = dict[str, Any]
ASSETS = Path(__file__).with_name("assets")
CONTENTS = "data/contents.json"
"""Each table's and figure's file and caption, and which of a table's columns hold numbers."""
_OUR_IDS = ("findings", "weaknesses", "answers", "methods", "explorer", "main")


@dataclass
class Page:
    title: str
    subtitle: str
    simulated: bool
    findings: list[Block] = field(default_factory=list[Block])
    weaknesses: list[Block] = field(default_factory=list[Block])
    opening: list[Block] = field(default_factory=list[Block])
    """The models and a prompt, right after the findings."""
    body: list[Block] = field(default_factory=list[Block])
    methods: list[Block] = field(default_factory=list[Block])
    cited: dict[str, None] = field(default_factory=dict[str, None])
    version: str = ""
    home: str = ""
    """The relative address of the site that it is part of."""
    explorer: dict[str, Any] | None = None
    """What the explorer's script is told."""
    finds_any: Callable[[str], bool] = lambda _: False
    """Whether a link to answers would open any."""

    def write(self, folder: Folder) -> Path:
        self._name_blocks()
        numbered = [block for block in self._blocks() if "number" in block]
        contents = {
            block["path"]: {"caption": block["text"], "numeric": block.get("numeric")}
            for block in numbered
        }
        folder.write("data", "contents", ".json", orjson.dumps(contents).decode())
        paragraphs = [block["text"] for block in self.methods if block["kind"] == "paragraph"]
        bibtex = bibliography(self.cited, self.version)
        drawn = [block for block in numbered if block["kind"] == "figure" or block["table"].total]
        targets = {block["name"]: block for block in sorted(drawn, key=_figures_last)}
        for finding in self.findings:
            if (block := targets.get(finding["figure"])) and block["kind"] == "figure":
                block["title"] = block["title"] or finding["text"].removesuffix(".")
                block["answers"] = block["answers"] or finding["answers"]
        parts = vars(self) | {
            "targets": targets,
            "pasted": folder.write("data", "methods", ".txt", "\n\n".join(paragraphs) + "\n"),
            "bibliography": folder.write("data", "references", ".bib", bibtex),
            "bibtex": bibtex,
        }

        def embedded(path: str) -> str:
            data = base64.b64encode((folder.root / path).read_bytes()).decode()
            kind = "image/svg+xml" if path.endswith(".svg") else "text/javascript"
            return f"data:{kind};base64,{data}"

        for name, source in ((STANDALONE, embedded), ("index.html", quote)):
            stream = _template().stream(parts, source=source, standalone=name == STANDALONE)
            stream.dump(str(folder.root / name), encoding="utf-8", errors="replace")
        return folder.root / "index.html"

    def _blocks(self) -> Iterator[Block]:
        return iter([*self.opening, *self.body, *self.methods])

    def _name_blocks(self) -> None:
        """Give ids, which stay the same when more data adds a figure, and numbers."""
        used, numbers = Counter[str](_OUR_IDS), Counter[str]()
        for block in self._blocks():
            kind = block["kind"]
            if kind not in ("section", "figure", "table"):
                continue
            slug = re.sub(r"\W+", "-", block.get("name", block["text"]).lower()).strip("-")
            used[stem := f"{kind}-{slug[:80]}"] += 1
            block["id"] = stem if used[stem] == 1 else f"{stem}--{used[stem]}"
            if kind != "section":
                is_shown = kind == "figure" or bool(block["table"].first)
                numbers[kind] += is_shown
                block["number"] = numbers[kind] if is_shown else None


def _figures_last(block: Block) -> bool:
    return block["kind"] == "figure"


def _with_code(text: str) -> Markup:
    """Our own commands and settings stand in backticks. Any other backtick stays as it is."""
    return Markup(re.sub(r"`((?:hustings|\w+ =) [\w -]+)`", r"<code>\1</code>", str(escape(text))))


def environment(folder: Path) -> jinja2.Environment:
    loader = jinja2.FileSystemLoader(folder)
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


@cache
def _template() -> jinja2.Template:
    pages = environment(ASSETS)
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    helpers = {"in_language": attributes, "with_code": _with_code}
    return pages.get_template("page.html", globals=helpers)
