"""A site's own pages, its feed and its tables, made from its records alone."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID, uuid5

import jinja2
import numpy as np
import pandas as pd

from ..methods.report import estimates_table, write_report
from ..methods.results import Result
from ..observations import LOSSES, MODEL, WAVE
from ..origin import Served
from ..report import answers, counted, listed, signed
from ..report.page import ASSETS, environment
from ..report.tables import write_csv
from ..sentences import Sentence
from .changes import share_of
from .records import Entry, Note, Site, slug

_HERE = Path(__file__).parent
_BUNDLED = {
    "site.css": [ASSETS / "page.css", _HERE / "site.css"],
    "site.js": [ASSETS / f"{name}.js" for name in ("address", "kit", "table", "page")],
}
_IN_FEED = ("difference", "new", "version", "gap")


class Said(NamedTuple):
    """A note, with the wave of each study that it is about."""

    note: Note
    entries: list[Entry]


class Series(NamedTuple):
    """One measure of one study."""

    entries: Sequence[Entry]
    latest: Entry
    example: Result
    models: dict[str, dict[str, Result]]
    """Each model's results, by wave."""
    ends: tuple[float, float]
    """Of every model's chart, so that charts can be compared."""

    def height(self, value: float) -> float:
        """From 0 at the top to 1."""
        low, high = self.ends
        return (high - value) / (high - low) if high > low else 0.5


class Pages:
    def __init__(self, site: Site, title: str, unread: Collection[str]) -> None:
        """The `unread` studies are as an earlier build had them."""
        self.site, self.title, self._unread = site, title, unread
        self.entries = [entry for own in site.studies.values() for entry in own]
        self.latest = {entry.study: entry for entry in self.entries if entry.results}
        self.series = [one for name in self.latest for one in self._series(name)]
        self.models = sorted({m for entry in self.entries for m in entry.models}, key=str.casefold)
        self.history = _gathered(self.entries)
        self.about: defaultdict[str, list[Said]] = defaultdict(list)
        for said in self.history:
            for model in said.note.models:
                self.about[model].append(said)
        waves = Counter((entry.study, model) for entry in self.entries for model in entry.models)
        self.followed = {model for (_, model), count in waves.items() if count > 1}
        """The models that some study has in more than one wave."""
        self.current = _gathered([own[-1] for own in site.studies.values() if own])
        self.current += [Said(Note("gap", text), []) for text in self._missing()]

    def write(self, folder: Path) -> None:
        rows = self._frame(self.entries)
        (folder / "tables").mkdir()
        write_csv(estimates_table(rows), folder / "tables" / "estimates.csv")
        served = [(e.study, e.wave, *one) for e in self.entries for one in e.served]
        versions = pd.DataFrame(served, columns=["study", WAVE, *Served._fields])
        write_csv(versions, folder / "tables" / "versions.csv")

        helpers = {"slug": slug, "number": _number, "counted": counted, "listed": listed}
        shared: dict[str, Any] = vars(self) | helpers | {"link": self._link, "id_of": self._id}
        shared["simulated"] = any(entry.simulated for entry in self.entries)
        pages = environment(_HERE)
        pages.finalize = _printable
        for name, parts in _BUNDLED.items():
            (folder / name).write_bytes(b"\n".join(part.read_bytes() for part in parts))

        def render(template: jinja2.Template, path: str, **own: object) -> None:
            (folder / path).parent.mkdir(exist_ok=True)
            text = template.render(shared, root="../" * path.count("/"), **own)
            (folder / path).write_text(text, encoding="utf-8", newline="\n")

        page = pages.get_template("site.html")
        render(page, "index.html", view="index", agreement=self._agreement(folder))
        render(page, "changes.html", view="changes")
        for model in self.models:
            render(page, f"models/{slug(model)}.html", view="model", model=model)
        fed = [one for one in self.history if one.note.kind in _IN_FEED]
        updated = max(entry.date for entry in self.entries)
        render(pages.get_template("feed.j2"), "feed.atom", fed=fed, updated=updated)

    def _series(self, study: str) -> Iterator[Series]:
        entries, latest = self.site.studies[study], self.latest[study]
        measures: dict[str, dict[str, dict[str, Result]]] = {}
        for entry in (latest, *entries):
            for one in entry.results:
                measures.setdefault(one.measure, {}).setdefault(one.model, {})[entry.wave] = one
        for models in measures.values():
            every = [one for own in models.values() for one in own.values()]
            if every[0].outcome not in LOSSES or any(one.value for one in every):
                numbers = np.array([(one.value, one.low, one.high) for one in every])
                ends = float(np.nanmin(numbers)), float(np.nanmax(numbers))
                yield Series(entries, latest, every[0], models, ends)

    def _missing(self) -> Iterator[str]:
        """The studies that have fallen behind the others."""
        every = [[entry.wave for entry in own] for own in self.site.studies.values()]
        for name, own in zip(self.site.studies, every, strict=True):
            shown = f" It is shown at the wave “{own[-1]}”." if own else ""
            later = [w for its in every if own and own[-1] in its for w in _after(own[-1], its)]
            if name in self._unread:
                yield f"The study {name} could not be read.{shown}"
            elif later:
                waves = listed((f"“{one}”" for one in dict.fromkeys(later)), 3)
                yield f"The study {name} did not run in {waves}.{shown}"

    def _frame(self, entries: Collection[Entry]) -> pd.DataFrame:
        rows = [(entry.study, entry.wave, *one) for entry in entries for one in entry.results]
        return pd.DataFrame(rows, columns=["study", WAVE, *Result._fields])

    def _agreement(self, folder: Path) -> list[Sentence]:
        results = self._frame(self.latest.values())
        results = results[results["main"]]
        sources = results[["study", MODEL, WAVE]].drop_duplicates()
        if not sources[MODEL].duplicated().any():
            return []
        sources["simulated"] = [self.latest[name].simulated for name in sources["study"]]
        share = share_of(max(map(len, self.site.studies.values())), len(self.site.studies))
        results = results.drop(columns=WAVE)
        return write_report(results, sources, [], folder / "agreement", share, "../index.html")

    def _link(
        self, study: str, wave: str, models: Sequence[str], filters: Sequence[tuple[str, str]] = ()
    ) -> str:
        """To some models' answers in a wave, if its report is published."""
        entry = next(one for one in self.site.studies[study] if one.wave == wave)
        called = [name for model in models for name in entry.called.get(model, [model])]
        query = answers(**{MODEL: called, **dict(filters)})
        return f"{entry.folder}/index.html{query}" if entry.has_report else ""

    def _id(self, said: Said) -> UUID:
        first = said.entries[0]
        return uuid5(UUID(self.site.id), ascii([first.study, first.wave, said.note.headline]))


def _after(wave: str, waves: list[str]) -> list[str]:
    return waves[waves.index(wave) + 1 :]


def _gathered(entries: Sequence[Entry]) -> list[Said]:
    """The latest first. A fact that several studies state of one wave is said once."""
    places: defaultdict[str, int] = defaultdict(int)
    order: list[tuple[str, int, Entry]] = []
    for entry in entries:
        places[entry.study] += 1
        order.append((entry.date, places[entry.study], entry))
    found: dict[object, Said] = {}
    for *_, entry in sorted(order, key=lambda one: one[:2], reverse=True):
        for note in entry.notes:
            own = entry.study if note.kind in ("difference", "null") else ""
            found.setdefault((own, entry.wave, note), Said(note, [])).entries.append(entry)
    return list(found.values())


def _number(value: float, result: Result) -> str:
    return signed(value, "z.1%" if result.percent else "z,.2f")


def _printable(value: object) -> object:
    """A feed must be well-formed XML, whatever a name holds."""
    if type(value) is str and not value.isprintable():
        return "".join(one if one.isprintable() else " " for one in value)
    return value
