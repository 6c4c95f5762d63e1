"""Names from Wikidata and summaries from Wikipedia. Nothing that is cached is asked for again."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from .cache import Cache, Entry
from .client import Client, FetchError, Sources
from .pantheon import unqualified

_IDS = 50
_TITLES = 20
"""A call may name 50, but it returns at most 20 extracts, and 50 Russian titles overflow a URL."""
_VARIANTS = {"zh": "zh-hans"}
"""For languages with several scripts, the one that the servers are asked to convert to."""

# PHP writes an empty map as a list.
_Map = BeforeValidator(lambda value: value or {})


class _Label(BaseModel):
    language: str
    value: str


class _Sitelink(BaseModel):
    title: str


class _Entity(BaseModel):
    id: str
    """After a merge, the id that it was merged into."""
    labels: Annotated[dict[str, _Label], _Map] = {}
    sitelinks: Annotated[dict[str, _Sitelink], _Map] = {}


class _Entities(BaseModel):
    entities: dict[str, _Entity]


class _Move(BaseModel):
    source: str = Field(alias="from")
    to: str
    tofragment: str = ""


class _Page(BaseModel):
    title: str
    extract: str = ""
    pageprops: Annotated[dict[str, str], _Map] = {}


class _Query(BaseModel):
    normalized: list[_Move] = []
    converted: list[_Move] = []
    redirects: list[_Move] = []
    pages: list[_Page] = []


class _Pages(BaseModel):
    query: _Query
    more: dict[str, str | int] = Field(default={}, alias="continue")


_Reply = TypeVar("_Reply", bound=BaseModel)


class Wikimedia:
    def __init__(
        self, sources: Sources, client: Client, cache: Cache, progress: Callable[[str], None]
    ) -> None:
        self._sources = sources
        self._client = client
        self._cache = cache
        self._progress = progress

    async def articles(
        self, ids: Sequence[str], languages: Sequence[str]
    ) -> dict[str, dict[str, Entry]]:
        """By language and id: the `entity`, its `name` and its article's `title`, if it has one."""
        sources = {language: f"{self._sources.wikidata} {language}" for language in languages}
        found = {language: self._cache.get(source, ids) for language, source in sources.items()}
        wanted = [id for id in ids if any(id not in known for known in found.values())]
        for batch in self._batches(wanted, _IDS, "Names"):
            entities = await self._entities(batch, languages)
            for language, source in sources.items():
                entries = {id: _article(entities.get(id), language) for id in batch}
                self._cache.put(source, entries)
                found[language] |= entries
        return found

    async def summaries(self, titles: Sequence[str], language: str) -> dict[str, Entry]:
        """By title: the `text` before the first heading, and the `entity` that it is about."""
        address = self._sources.wikipedia.replace("{language}", language)
        found = self._cache.get(address, titles)
        wanted = [title for title in dict.fromkeys(titles) if title not in found]
        for batch in self._batches(wanted, _TITLES, f"Summaries in {language}"):
            entries = await self._extracts(address, batch, language)
            self._cache.put(address, entries)
            found |= entries
        return found

    def _batches(self, keys: list[str], size: int, job: str) -> Iterator[list[str]]:
        for count, at in enumerate(range(0, len(keys), size)):
            if count % 25 == 0:
                self._progress(f"{job}: {len(keys) - at:,} to fetch")
            yield keys[at : at + size]

    async def _entities(self, ids: list[str], languages: Sequence[str]) -> dict[str, _Entity]:
        params = {
            "action": "wbgetentities",
            "props": "labels|sitelinks",
            "languages": "|".join(_VARIANTS.get(language, language) for language in languages),
            "languagefallback": "1",
            "sitefilter": "|".join(f"{language}wiki" for language in languages),
        }
        address = self._sources.wikidata
        while ids:
            reply = await self._client.api(address, params | {"ids": "|".join(ids)})
            match reply:
                # A deleted id is merely marked, but one that never existed fails the whole call.
                case {"error": {"code": "no-such-entity", "id": str(unknown)}} if unknown in ids:
                    ids = [id for id in ids if id != unknown]
                case _:
                    return _checked(_Entities, reply, address).entities
        return {}

    async def _extracts(self, address: str, titles: list[str], language: str) -> dict[str, Entry]:
        params = {
            "action": "query",
            "prop": "extracts|pageprops",
            "exintro": "1",
            "explaintext": "1",
            "exlimit": "max",
            "ppprop": "wikibase_item",
            "redirects": "1",
            "titles": "|".join(titles),
        }
        if language in _VARIANTS:
            params |= {"variant": _VARIANTS[language], "converttitles": "1"}
        moves: dict[str, _Move] = {}
        pages: dict[str, Entry] = {}
        more: dict[str, str] = {}
        for _ in range(2 * len(titles) + 1):
            reply = _checked(_Pages, await self._client.api(address, params | more), address)
            query = reply.query
            moves |= {
                move.source: move for move in query.normalized + query.converted + query.redirects
            }
            # Each part lists every page again, with only the properties that fell into that part.
            for page in query.pages:
                known = {
                    "text": page.extract.strip(),
                    "entity": page.pageprops.get("wikibase_item"),
                }
                pages.setdefault(page.title, {}).update({k: v for k, v in known.items() if v})
            if not (more := {key: str(value) for key, value in reply.more.items()}):
                return {title: pages.get(_destination(title, moves), {}) for title in titles}
        raise FetchError(f"{address} never comes to the end of its reply.")


def _checked(shape: type[_Reply], reply: dict[str, Any], address: str) -> _Reply:
    try:
        return shape.model_validate(reply)
    except ValidationError:
        said = str(reply.get("error", reply))[:200]
        raise FetchError(f"{address} did not give what was asked for: {said}.") from None


def _article(entity: _Entity | None, language: str) -> Entry:
    if entity is None or (link := entity.sitelinks.get(f"{language}wiki")) is None:
        return {}
    name = unqualified(link.title)
    # Falling back converts between a language's scripts, but it also slips in English, or `mul`,
    # the name shared by Latin scripts. The article's title is then the better name.
    if label := entity.labels.get(_VARIANTS.get(language, language)):
        latin = unicodedata.name(link.title[:1] or " ", "").startswith("LATIN")
        if label.language.partition("-")[0] == language or (label.language == "mul" and latin):
            name = label.value
    return {"entity": entity.id, "name": name, "title": link.title}


def _destination(title: str, moves: dict[str, _Move]) -> str:
    """Where a title leads. A redirect into a section leads nowhere: that page is not theirs."""
    for _ in moves:
        if (move := moves.get(title)) is None:
            break
        title = "" if move.tofragment else move.to
    return title
