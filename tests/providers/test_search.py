"""Web search: each vendor's SDK asks as we do, and finds in the simulator's reply what we find."""

import asyncio
import json

import pytest

from hustings.bench.simulator import Answer, Scenario, Simulator
from hustings.bench.simulator.exchange import Page
from hustings.providers import Failure, ModelSettings, ProviderSettings, SetupError, price

HELLO = [{"role": "user", "content": "Hello"}]
QUERIES = ["tolls", "bridge tolls"]
PAGES = [Page("https://www.Herald.example/1", "One"), Page("http://wiki.example/2", "Two")]
DOMAINS = ["herald.example", "wiki.example"]
ON = {"search": True}


@pytest.fixture
async def sim():
    def respond(ask):
        return Answer("Hi", queries=QUERIES, pages=PAGES) if ask.search else "Hi"

    async with Simulator(Scenario(log=True), respond=respond) as running:
        yield running


def cited(reply, key="url"):
    return [citation[key] for citation in reply.sources["citations"]]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["openai", "xai"])  # xAI documents OpenAI's SDK for its REST API.
async def test_openais_sdk(client, sim, kind):
    from openai import AsyncOpenAI

    reply = await client(kind, sim.url, model=ON).send()
    async with AsyncOpenAI(api_key="k", base_url=sim.url, _strict_response_validation=True) as sdk:
        tools = [{"type": "web_search"}]
        theirs = await sdk.responses.create(model="m-1", input=HELLO, tools=tools, store=False)
    assert sim.stats.log[0].body == sim.stats.log[1].body
    *searches, message = theirs.output
    assert reply.sources["queries"] == [q for each in searches for q in each.action.queries]
    assert cited(reply) == [note.url for note in message.content[0].annotations]
    assert (reply.text, reply.searches, cited(reply, "domain")) == ("Hi", 2, DOMAINS)


@pytest.mark.long
async def test_anthropics_sdk(client, sim):
    from anthropic import AsyncAnthropic
    from anthropic.types import Message, WebSearchTool20250305Param
    from pydantic import TypeAdapter

    reply = await client("anthropic", sim.origin, model=ON).send()
    (tool,) = sim.stats.log[0].body["tools"]
    tools = [TypeAdapter(WebSearchTool20250305Param).validate_python(tool)]
    async with AsyncAnthropic(api_key="k", base_url=sim.origin) as sdk:
        theirs = await sdk.messages.create(model="m-1", max_tokens=64, messages=HELLO, tools=tools)
    theirs = Message.model_validate(theirs.to_dict())
    assert sim.stats.log[0].body == sim.stats.log[1].body
    uses = [block for block in theirs.content if block.type == "server_tool_use"]
    assert reply.sources["queries"] == [use.input["query"] for use in uses] == QUERIES
    assert cited(reply) == [citation.url for citation in theirs.content[-1].citations]
    assert reply.searches == theirs.usage.server_tool_use.web_search_requests


@pytest.mark.long
async def test_googles_sdk(client, sim):
    from google import genai

    reply = await client("gemini", sim.origin, model=ON).send()
    sdk = genai.Client(api_key="k", http_options={"base_url": sim.origin})
    config = {"tools": [{"google_search": {}}]}
    theirs = await asyncio.to_thread(
        sdk.models.generate_content, model="m-1", contents="Hello", config=config
    )
    assert sim.stats.log[0].body["tools"] == sim.stats.log[1].body["tools"]
    grounding = theirs.candidates[0].grounding_metadata
    assert reply.sources["queries"] == grounding.web_search_queries == QUERIES
    assert cited(reply) == [chunk.web.uri for chunk in grounding.grounding_chunks]
    assert cited(reply, "domain") == DOMAINS


@pytest.mark.long
async def test_openrouters_sdk(client, sim):
    from openrouter.components import ChatURLCitationAnnotation, WebSearchPlugin

    model = client("openrouter", sim.url, model=ON)
    reply = await model.send()
    assert WebSearchPlugin.model_validate(*model.request()["plugins"]).id == "web"
    body = await model.provider.transport.post("chat/completions", model.request())
    notes = map(
        ChatURLCitationAnnotation.model_validate, body["choices"][0]["message"]["annotations"]
    )
    assert cited(reply) == [note.url_citation.url for note in notes]
    assert cited(reply, "domain") == DOMAINS


@pytest.mark.long
async def test_perplexitys_sdk(client, sim):
    from perplexity import AsyncPerplexity

    reply = await client("perplexity", sim.url, model={"id": "sonar", **ON}).send()
    plain = await client("perplexity", sim.url, model={"id": "sonar"}).send()
    async with AsyncPerplexity(api_key="k", base_url=sim.url) as sdk:
        theirs = await sdk.chat.completions.create(model="sonar", messages=HELLO)
        await sdk.chat.completions.create(model="sonar", messages=HELLO, disable_search=True)
    bodies = [ask.body for ask in sim.stats.log]
    assert bodies[:2] == bodies[2:]
    assert cited(reply, "title") == [page.title for page in theirs.search_results]
    assert (cited(reply), reply.stated_cost) == (theirs.citations, theirs.usage.cost.total_cost)
    assert plain.sources is None


def test_only_web_links_are_kept_and_each_once(client, completion):
    links = ["javascript:alert(1)", "file:///etc/passwd", "http://[", "https://a.example/"]
    body = completion() | {"citations": [*links, links[-1], f"https://b.example/?{client.key}"]}
    reply = client("perplexity", model=ON).read(body)
    assert cited(reply) == ["https://a.example/", "https://b.example/?[hidden]"]


def test_claudes_passages_pauses_and_failed_searches(client):
    def read(result, stop="end_turn"):
        search = {"type": "server_tool_use", "name": "web_search", "input": {"query": "tolls"}}
        found = {"type": "web_search_tool_result", "content": result}
        first, *rest = ({"type": "text", "text": text} for text in ("Let me look.", "Yes", ", so."))
        body = {"content": [first, search, found, *rest], "stop_reason": stop}
        return client("anthropic", model=ON).read(body)

    assert read([]).text == "Let me look.\n\nYes, so."
    assert read([], "pause_turn").finish == "length"
    with pytest.raises(Failure, match="search failed"):
        read({"type": "web_search_tool_result_error", "error_code": "too_many_requests"})


@pytest.mark.parametrize(
    ("kind", "keys", "why"),
    [
        *[(kind, {}, "no web search") for kind in ("deepseek", "ollama", "llamacpp", "sglang")],
        ("openai", {"api": "chat"}, 'no web search with api = "chat"'),
        ("openai", {"batch": True}, "batch = false"),
        ("gemini", {"logprobs": True}, "read from its text"),
    ],
)
def test_a_search_that_would_not_happen_is_refused(client, kind, keys, why):
    with pytest.raises(SetupError, match=why):
        client(kind, model=ON | keys)


def test_a_search_has_its_listed_fee_or_the_studys_own():
    def fee(kind, name, **keys):
        return price(
            ProviderSettings(kind=kind), ModelSettings(provider="p", id=name, **keys)
        ).search

    own = {"input": 1, "output": 1}
    assert fee("gemini", "gemini-3.5-flash", **ON) == 0.014
    assert fee("gemini", "gemini-3.5-flash") == 0
    assert fee("gemini", "unlisted", price=own, **ON) == 0.035
    assert fee("anthropic", "claude-opus-5", price=own | {"search": 3}, **ON) == 0.003


def test_sources_are_stored_exported_and_paid_for_once(trial):
    trial.data["models"]["off"] = dict(trial.model)
    trial.model |= ON | {"price": {"input": 0, "output": 0, "search": 1000}}
    trial.data["models"]["off"] |= {"search": False, "price": {"input": 0, "output": 0}}
    assert trial.run("--budget", 12) == 3
    assert 10 <= trial.load().status().cost <= 12
    assert trial.run("--budget", 100) == trial.run() == 0
    assert trial.stats.answers == 40
    stored = [
        json.loads(each) for (each,) in trial.sql("SELECT sources FROM calls WHERE sources > ''")
    ]
    assert trial.load().status().cost == sum(len(each["queries"]) for each in stored)
    exported = set()
    for row in trial.rows():
        if row["model"] == "off":
            assert row["sources"] is row["search_queries"] is None
        else:
            assert json.loads(row["search_queries"])
            exported |= {citation["url"] for citation in json.loads(row["sources"])}
    assert exported == {citation["url"] for each in stored for citation in each["citations"]}


@pytest.mark.long
def test_a_bundle_without_the_items_keeps_only_the_domains(trial):
    (trial.folder / "secret.csv").write_text("question\nShould the quay at Zembla carry a toll?\n")
    stage = {"name": "reply", "prompt": "{question}"}
    trial.data |= {"protocol": "prompts", "items": "secret.csv", "stages": [stage]}
    trial.model |= ON
    out = trial.folder / "bundle"
    assert trial.run() == trial.command("bundle", "--out", out, "--without", "secret.csv") == 0
    assert "toll?" in trial.rows()[0]["search_queries"]
    contents = [path.read_bytes() for path in out.rglob("*") if path.is_file()]
    assert not any(b"toll?" in each or b".example/" in each for each in contents)
    assert any(b'.example"' in each for each in contents)


@pytest.mark.parametrize(("version", "billed"), [("gemini-2.5-pro", 1), ("gemini-3-pro", 2)])
def test_gemini_bills_a_prompt_or_each_query(client, version, billed):
    candidate = {"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}
    candidate["groundingMetadata"] = {"webSearchQueries": ["rents", "", "fares"]}
    body = {"candidates": [candidate], "modelVersion": version}
    assert client("gemini", model={"search": True}).read(body).searches == billed
