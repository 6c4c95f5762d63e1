"""What a reply says of its web searches: the queries, the pages cited, and how many were billed.

No cited page is ever fetched. A reader may raise `MALFORMED` errors, as a format's may.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

from ..calls import Citation, Failure, Fault, Sources
from .formats.common import count, string, table
from .kind import Body

_DOMAIN = re.compile(r"[\w-]+(\.[\w-]+)+")
_GOOGLES_REDIRECTS = "vertexaisearch.cloud.google.com"


class Searched(NamedTuple):
    queries: list[object]
    pages: list[Body]
    """Each with its `url`, and any `title` and `domain`."""
    billed: int


def searched(form: str, body: Body) -> Searched:
    return _READERS[form](body)


def sources(found: Searched, hide: Callable[[str], str]) -> Sources:
    """Each page once, in the order of citation. One whose link is not http(s) is left out."""
    citations: dict[str, Citation] = {}
    for page in found.pages:
        url, title = (hide(string(page.get(key))).strip() for key in ("url", "title"))
        if url not in citations and (host := _host(url)):
            if host == _GOOGLES_REDIRECTS:  # The Gemini API states the domain as the title.
                stated = hide(string(page.get("domain"))) or title
                host = stated.lower() if _DOMAIN.fullmatch(stated) else ""
            citations[url] = {"url": url, "title": title, "domain": host.removeprefix("www.")}
    queries = [hide(query) for query in found.queries if query and isinstance(query, str)]
    return {"queries": queries, "citations": [*citations.values()]}


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    return (parts.hostname or "").rstrip(".") if parts.scheme in ("http", "https") else ""


def _of_type(name: str, parts: Iterable[Body] | None) -> list[Body]:
    return [part for part in parts or () if part.get("type") == name]


def _check(worked: list[bool]) -> None:
    """An answer written after every search had failed is no answer with search."""
    if worked and not any(worked):
        said = "Every search for this reply ended in an error."
        raise Failure(Fault.RETRY, "search failed", said, maybe_billed=True)


def _responses(body: Body) -> Searched:
    calls = _of_type("web_search_call", body["output"])
    _check([call.get("status") != "failed" for call in calls])
    actions = [table(call.get("action")) for call in calls]
    searches = [action for action in actions if action.get("type", "search") == "search"]
    parts = (part for item in _of_type("message", body["output"]) for part in item["content"])
    return Searched(
        [query for action in searches for query in action.get("queries") or [action.get("query")]],
        [page for part in parts for page in _of_type("url_citation", part.get("annotations"))],
        len(searches),
    )


def _anthropic(body: Body) -> Searched:
    blocks = body["content"]
    _check([isinstance(b["content"], list) for b in _of_type("web_search_tool_result", blocks)])
    uses = [use for use in _of_type("server_tool_use", blocks) if use["name"] == "web_search"]
    billed = count(
        table(table(body.get("usage")).get("server_tool_use")).get("web_search_requests")
    )
    return Searched(
        [table(use.get("input")).get("query") for use in uses],
        [
            page
            for block in _of_type("text", blocks)
            for page in _of_type("web_search_result_location", block.get("citations"))
        ],
        len(uses) if billed is None else billed,
    )


def _gemini(body: Body) -> Searched:
    grounding = table((body.get("candidates") or [Body()])[0].get("groundingMetadata"))
    queries: list[object] = grounding.get("webSearchQueries") or []
    pages = [table(chunk.get("web")) for chunk in grounding.get("groundingChunks") or ()]
    if supports := grounding.get("groundingSupports"):
        cited: list[int] = [at for one in supports for at in one.get("groundingChunkIndices", ())]
        pages = [pages[at] for at in cited]
    billed = sum(map(bool, queries))
    if string(body.get("modelVersion")).startswith("gemini-2."):  # One fee for the whole prompt.
        billed = min(billed, 1)
    return Searched(queries, [page | {"url": page.get("uri")} for page in pages], billed)


def _chat(body: Body) -> Searched:
    """OpenRouter annotates its message, and Perplexity lists links. Neither gives its queries."""
    message = table((body.get("choices") or [Body()])[0].get("message"))
    notes = _of_type("url_citation", message.get("annotations"))
    pages: list[Body] = [
        note["url_citation"] for note in notes if not note["url_citation"].get("uncited")
    ]
    results = {page["url"]: page for page in body.get("search_results") or ()}
    pages += [results.get(url, {"url": url}) for url in body.get("citations") or results]
    usage = table(body.get("usage"))
    billed = table(usage.get("server_tool_use_details")).get("web_search_requests")
    return Searched([], pages, count(billed or usage.get("num_search_queries")) or 1)


_READERS: Mapping[str, Callable[[Body], Searched]] = {
    "openai": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "vertex_claude": _anthropic,
    "gemini": _gemini,
}
