"""A report, built from top to bottom. Every string given to it is shown as text.

Whenever they are added, findings and weaknesses come first on the page, and the methods last.
"""

from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from ..origin import Origin
from . import methods, weaknesses
from .drawing import drawing
from .evidence import Evidence, Prompt
from .explorer import Explorer
from .folder import Folder
from .labels import settle
from .page import Block, Page
from .references import citation
from .tables import Link, Table, numeric_columns, write_csv
from .tally import Tally
from .words import counted

_OPENING_PROMPTS = 2
_OPENING_LINES = 24
_MOST_PROMPTS = 20


class Report:
    """Nothing of it is in its folder until `write`.

    `answers` is always a link that `links.answers` made.
    """

    def __init__(
        self,
        directory: Path,
        title: str,
        *,
        subtitle: str = "",
        simulated: bool = False,
        evidence: Evidence | None = None,
        home: str = "",
    ) -> None:
        self._folder = Folder(Path(directory))
        self._evidence = evidence
        self.origin = evidence.origin if evidence else Origin()
        simulated = simulated or (evidence is not None and evidence.origin.simulated)
        self._page = Page(title, subtitle, simulated, home=home)
        self._blocks = self._page.body
        self._link_of: Link = lambda _: None
        self._tables: list[tuple[str, Table]] = []

    def finding(
        self,
        headline: str,
        detail: str = "",
        *,
        figure: str | None = None,
        answers: str | None = None,
        kind: Literal["difference", "null", "description"] = "description",
    ) -> None:
        """One sentence with its size, and in `detail` its interval and the models behind it.

        `figure` names a figure or a table. A "difference" has passed a test, and a "null" says
        that none did, with the smallest that could have.
        """
        parts = {"detail": detail, "figure": figure, "answers": answers}
        self._page.findings.append({"kind": kind, "text": headline, **parts})

    def weakness(self, text: str, *, answers: str | None = None) -> None:
        """Something that weakens the findings. It is shown right after them."""
        self._page.weaknesses.append({"text": text, "answers": answers})

    notice = weakness

    def section(self, title: str) -> None:
        if title == "Methods":
            self._blocks = self._page.methods
        else:
            self._blocks = self._page.body
            self._add("section", text=title)

    def heading(self, title: str) -> None:
        """A heading within a section."""
        self._add("heading", text=title)

    def paragraph(self, text: str, *, answers: str | None = None) -> None:
        self._add("paragraph", text=text, answers=answers)

    def quote(self, text: str, *, language: str | None = None) -> None:
        """Text with its line breaks kept, such as a prompt."""
        self._add("quote", text=text, language=language)

    def too_little(self, what: str, why: str) -> None:
        """Shown as "Too little data for WHAT: WHY." in the place of an analysis."""
        self._add("lack", text=f"Too little data for {what}: {why}.")

    def markup(self, html: Markup) -> None:
        """HTML of our own, with everything from outside already escaped."""
        self._add("markup", html=html)

    def cite(self, key: str) -> str:
        """How the text names a work of `references.toml`, which now enters the bibliography."""
        self._page.cited[key] = None
        return citation(key)

    @contextmanager
    def folded(self, title: str) -> Generator[None]:
        """What is added inside is hidden until the reader opens it."""
        self._add("fold", text=title)
        yield
        self._add("unfold")

    @contextmanager
    def figure(
        self,
        name: str,
        caption: str,
        size: tuple[float, float] = (7.0, 4.0),
        *,
        pdf: bool = True,
        title: str = "",
        answers: str | None = None,
    ) -> Generator[Figure]:
        """An empty figure of `size` inches to draw on, saved on leaving as SVG and as PDF.

        The `title` stands above it and should say what it shows to be so. Without one, or without
        `answers`, it takes those of the first finding that names it. The PDF is half of a figure's
        time, so a long series of minor figures may go without.
        """
        svg = self._folder.claim("figures", name, ".svg")
        printed = self._folder.claim("figures", name, ".pdf") if pdf else None
        paths = [self._folder.root / path for path in (svg, printed) if path]
        with drawing(size, paths, self._page.simulated) as figure:
            yield figure
            settle(figure)
        inches = figure.get_figwidth(), figure.get_figheight()
        parts = {"title": title, "answers": answers, "inches": inches}
        self._add("figure", name=name, text=caption, path=svg, pdf=printed, **parts)

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        caption: str,
        *,
        rows: int = 10,
        link: Link | None = None,
        searchable: bool = False,
        headings: Mapping[str, str] | None = None,
        hidden: Collection[str] = (),
    ) -> None:
        """Write all of `frame`, without its index, and show its first `rows` rows at first.

        The reader can sort, filter and expand every table, whatever `searchable` says. An empty one
        is a file only. A row leads to the answers that `link` gives for it, or else to those that
        share its values in the columns that are filters of the explorer; with `rows=0` none does.
        `hidden` columns are in the file only.
        """
        path = self._folder.claim("tables", name, ".csv")
        write_csv(frame, self._folder.root / path)
        table = Table(frame, rows, link, headings or {}, hidden)
        self._tables.append((name, table))
        numeric = numeric_columns(frame)
        self._add("table", name=name, text=caption, path=path, numeric=numeric, table=table)

    def attachment(self, name: str, suffix: str) -> Path:
        """Where to write a file that the page loads, under `data/`."""
        return self._folder.root / self._folder.claim("data", name, suffix)

    def write(self) -> Path:
        """Write the page, replace the earlier report, and return the page's path."""
        if self._evidence:
            self._add_evidence(self._evidence)
        elif self._page.simulated:
            self._page.weaknesses.insert(0, {"text": weaknesses.SIMULATED, "answers": None})
        for name, table in self._tables:
            table.finish(self._folder, name, self._link_of, self._page.finds_any)
        self._page.write(self._folder)
        return self._folder.publish()

    def _add_evidence(self, evidence: Evidence) -> None:
        """What every protocol's page has: its models, answers, common weaknesses and methods."""
        page, explorer, tally = self._page, Explorer(self._folder, evidence), Tally(evidence)
        for conversation in evidence.conversations:
            explorer.add(conversation)
            tally.add(conversation)
        if explorer.size:
            page.explorer = explorer.finish() | {"sample": evidence.ended is not None}
            self._link_of, page.finds_any = explorer.link_of, explorer.selection.finds_any
        page.version = evidence.origin.version
        common = weaknesses.of(evidence, tally)
        page.weaknesses[:0] = [{"text": text, "answers": link} for text, link in common]

        self._blocks = page.opening
        self._add("section", text="Models and prompts")
        models = methods.models_table(evidence)
        caption = (
            "The models as they were asked for, what their servers said had answered, and when."
        )
        self.table("provenance", models, caption, rows=len(models), hidden=["settings_sent"])
        prompts = methods.grouped(evidence.prompts)
        first = prompts[0][:_OPENING_PROMPTS] if prompts else []
        lines = sum(text.count("\n") + 1 for prompt in first for _, text in prompt.messages)
        self._prompts(first if lines <= _OPENING_LINES else first[:1])

        own, page.methods = page.methods, []
        self._blocks = page.methods
        for paragraph in methods.collection(evidence, tally):
            self.paragraph(paragraph)
        self._blocks += own
        self.paragraph(methods.software(evidence))
        losses = methods.losses_table(tally)
        self.table(
            "conversations",
            losses,
            "From conversations asked to answers, by model.",
            rows=len(losses),
        )
        if prompts:
            every = self._folder.write("data", "prompts", ".txt", methods.as_text(prompts))
            some = f"the first {_MOST_PROMPTS} of " if len(prompts) > _MOST_PROMPTS else ""
            with self.folded(f"The prompts as sent ({some}{counted(len(prompts), 'version')})"):
                self._add("file", text="All of them, as text", path=every)
                for version in prompts[:_MOST_PROMPTS]:
                    self._prompts(version)

    def _prompts(self, prompts: Sequence[Prompt]) -> None:
        for prompt in prompts:
            language = None if prompt.model else str(prompt.variant.get("language", ""))
            for role, text in prompt.messages:
                self._add("label", text=methods.prompt_label(prompt, role))
                self.quote(text if len(text) < 1500 else f"{text[:1400]} […]", language=language)

    def _add(self, kind: str, **parts: object) -> None:
        block: Block = {"kind": kind, **parts}
        self._blocks.append(block)
