"""From Pantheon to an items file, counting the persons that each step removes."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ..errors import InputError
from ..files import check_output, write_table
from ..files.write import check_unread, writing
from .cache import Cache
from .client import Client, Sources
from .pantheon import CRITERIA, Person, read_pantheon, unqualified
from .wikimedia import Wikimedia

PANTHEON = "https://storage.googleapis.com/pantheon-public-data/person_2020_update.csv.bz2"
LANGUAGES = ("en", "ar", "zh", "fr", "ru", "es")
_DOWNLOAD_BYTES = 256 * 2**20
_OWN_ID = "a Wikidata id of their own"
_FACTS: dict[str, type] = {
    "country": str,
    "occupation": str,
    "born": int,
    "died": int,
    "tier": int,
    "ahpi": float,
}

_Texts = dict[str, dict[str, str]]
"""By person's id, the columns that were fetched."""


class Step(NamedTuple):
    criterion: str
    removed: int | None
    """None when the criterion was not applied."""
    left: int


@dataclass(frozen=True)
class Selection:
    read: int
    steps: list[Step]
    tiers: dict[int, int]
    """How many were kept in each tier."""


class _Funnel:
    def __init__(self, persons: list[Person]) -> None:
        self.persons = persons
        self.steps: list[Step] = []

    def keep(self, criterion: str, test: Callable[[Person], bool]) -> None:
        kept = list(filter(test, self.persons))
        self.steps.append(Step(criterion, len(self.persons) - len(kept), len(kept)))
        self.persons = kept


async def select_persons(
    pantheon: Path | str,
    out: Path,
    *,
    languages: Sequence[str] = LANGUAGES,
    sources: Sources | None,
    cache: Path | None = None,
    yes: bool = False,
    progress: Callable[[str], None] = lambda line: None,
) -> Selection:
    """Write the persons who meet the criteria to `out`, the most popular first.

    `pantheon` is a file or an address. With `sources=None` nothing is fetched, and the criterion
    that needs Wikipedia is not applied. When nobody is left, nothing is written.
    A file that a study reads is replaced only if `yes`.
    """
    check_output(out)
    path = await _local(str(pantheon), out.parent, sources, progress)
    check_unread([out], [path])
    everyone = sorted(read_pantheon(path), key=lambda person: -(person.ahpi or 0))

    # The criteria are independent, so those that cost no request can go first.
    funnel = _Funnel(everyone)
    for criterion, test in CRITERIA.items():
        funnel.keep(criterion, test)
    first = {person.id: person for person in reversed(funnel.persons) if person.id}
    funnel.keep(_OWN_ID, lambda person: first.get(person.id) is person)

    columns: dict[str, type] = {"id": str, "name": str, **_FACTS}
    texts: _Texts = {}
    if sources is None:
        criterion = f"a Wikipedia summary in {', '.join(languages)}"
        funnel.steps.append(Step(criterion, None, len(funnel.persons)))
    else:
        columns |= {f"{kind}_{one}": str for kind in ("name", "summary") for one in languages}
        with closing(Cache(cache or out.with_suffix(".cache.db"))) as stored:
            async with aclosing(Client(sources, progress)) as client:
                texts = await _fetch(
                    funnel, languages, Wikimedia(sources, client, stored, progress)
                )

    if funnel.persons:
        rows = (_row(one, texts.get(one.id, {})) for one in funnel.persons)
        write_table(out, columns, rows, spare=not yes)
    tiers = Counter(person.tier for person in funnel.persons)
    return Selection(len(everyone), funnel.steps, dict(sorted(tiers.items())))


async def _local(
    pantheon: str, folder: Path, sources: Sources | None, progress: Callable[[str], None]
) -> Path:
    """The Pantheon file on disk. An address is downloaded once, into `folder`."""
    if not pantheon.startswith(("http://", "https://")):
        return Path(pantheon)
    path = folder / Path(urlsplit(pantheon).path).name
    if not path.is_file():
        if sources is None:
            raise InputError("Pantheon cannot be downloaded offline. Name a copy of it on disk.")
        progress(f"Downloading {pantheon} to {path}")
        async with aclosing(Client(sources, progress)) as client:
            content = await client.download(pantheon, _DOWNLOAD_BYTES)
        with writing(path) as draft:
            draft.write_bytes(content)
    return path


async def _fetch(funnel: _Funnel, languages: Sequence[str], wikimedia: Wikimedia) -> _Texts:
    articles = await wikimedia.articles([person.id for person in funnel.persons], languages)
    funnel.keep(
        f"a Wikipedia article in {', '.join(languages)}",
        lambda person: all(articles[language][person.id] for language in languages),
    )
    entity = {person.id: articles[languages[0]][person.id]["entity"] for person in funnel.persons}
    first = {merged: id for id, merged in reversed(entity.items())}
    funnel.keep("not merged with another", lambda one: first[entity[one.id]] == one.id)

    texts: _Texts = {person.id: {} for person in funnel.persons}
    for language in languages:
        links = {person.id: articles[language][person.id] for person in funnel.persons}
        pages = await wikimedia.summaries([link["title"] for link in links.values()], language)
        for id, link in links.items():
            page = pages[link["title"]]
            # A link may redirect to an article on someone else, such as a relative.
            if "text" in page and page.get("entity", entity[id]) == entity[id]:
                texts[id] |= {f"name_{language}": link["name"], f"summary_{language}": page["text"]}
        funnel.keep(
            f"a summary in {language}", lambda one, key=f"summary_{language}": key in texts[one.id]
        )
    return texts


def _row(person: Person, texts: dict[str, str]) -> dict[str, Any]:
    name = texts.get("name_en", unqualified(person.name))
    return {"id": person.id, "name": name, **{key: getattr(person, key) for key in _FACTS}, **texts}
