"""A loopback Wikidata and Wikipedia, with the habits of the real ones."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest


class Wiki:
    def __init__(self):
        self.entities, self.merged, self.pages, self.redirects = {}, {}, {}, {}
        self.files = {}
        self.faults = {}
        """By request number: (status, Retry-After, body)."""
        self.down_from = None
        self.requests, self.agents, self.times = [], set(), []

    def add(self, id, name, languages=("en", "zh")):
        labels = {"en": name, "zh": f"繁{name}", "zh-hans": f"简{name}"}
        self.entities[id] = {
            "id": id,
            "labels": {key: {"language": key, "value": value} for key, value in labels.items()},
            "sitelinks": {f"{one}wiki": {"title": name} for one in languages} or [],
        }
        for language in languages:
            self.pages[language, name] = (id, f"繁 {language}: about {name}.\n")

    def answer(self, path, query):
        self.requests.append((path, query))
        self.times.append(time.monotonic())
        if self.down_from is not None and len(self.requests) > self.down_from:
            return 503, None, b"away"
        if fault := self.faults.get(len(self.requests)):
            return fault
        if path in self.files:
            return 200, None, self.files[path]
        if query.get("maxlag") != "5" or query.get("formatversion") != "2":
            return 404, None, b""
        return 200, None, self.wikidata(query) if path == "/data" else self.query(path[1:], query)

    def wikidata(self, query):
        ids = query["ids"].split("|")
        assert len(ids) <= 50
        entities = {}
        for id in ids:
            if int(id[1:]) > 10**9:
                return {"error": {"code": "no-such-entity", "id": id}}
            entity = dict(self.entities.get(self.merged.get(id, id), {"id": id, "missing": ""}))
            if "labels" in entity:
                asked = query["languages"].split("|")
                entity["labels"] = {k: v for k, v in entity["labels"].items() if k in asked} or []
            entities[id] = entity
        return {"entities": entities}

    def query(self, language, query):
        assert query["exintro"] and query["explaintext"] and query["redirects"]
        normalized, redirects, pages = [], [], []
        start = int(query.get("excontinue", 0))
        for at, title in enumerate(query["titles"].split("|")):
            if "_" in title:
                normalized.append({"from": title, "to": (title := title.replace("_", " "))})
            while move := self.redirects.get((language, title)):
                redirects.append({"from": title, **move})
                title = move["to"]
            pages.append(page := {"title": title})
            if (language, title) not in self.pages:
                page["missing"] = True
                continue
            id, text = self.pages[language, title]
            if not start:
                page["pageprops"] = {"wikibase_item": id}
            if start <= at < start + 8:
                page["extract"] = text.replace("繁", "简") if "variant" in query else text
        reply = {"query": {"normalized": normalized, "redirects": redirects, "pages": pages}}
        if start + 8 < len(pages):
            reply["continue"] = {"excontinue": start + 8, "continue": "||pageprops"}
        return reply


@pytest.fixture
def wiki(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    wiki = Wiki()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            wiki.agents.add(self.headers["User-Agent"])
            status, wait, body = wiki.answer(url.path, dict(parse_qsl(url.query)))
            self.send_response(status)
            if wait is not None:
                self.send_header("Retry-After", wait)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        wiki.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield wiki
        server.shutdown()
