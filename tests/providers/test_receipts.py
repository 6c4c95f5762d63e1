"""What a reply shows of its cost, its tier and its thinking outranks the tables."""

import pytest

from hustings.bench.simulator import openai as simulated
from hustings.engine.cost import Ledger
from hustings.engine.questions import Model, QuestionBuilder
from hustings.providers import Failure, ModelSettings, ProviderSettings, Reply, price, traits
from hustings.providers.hosted.formats import gemini, responses
from hustings.providers.hosted.receipts import receipt
from hustings.store.records import Account


@pytest.mark.parametrize(
    ("usage", "dollars"),
    [
        ({"cost": 0.25}, 0.25),
        ({"cost": {"total_cost": 0.25, "request_cost": 0.005}}, 0.25),
        ({"cost_in_usd_ticks": 37_756_000}, 0.0037756),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, 5.25),
        ({"cost": 0.25, "is_byok": False, "cost_details": {"upstream_inference_cost": 5}}, 0.25),
        ({"cost": 0, "is_byok": False}, 0),
        ({"cost": 0, "is_byok": True}, None),
        *[({"cost": junk}, None) for junk in (0, -1, True, "1", [], float("nan"), 10**400)],
    ],
)
def test_a_stated_cost(usage, dollars):
    assert receipt({"usage": usage}) == (dollars, "")


@pytest.mark.parametrize(
    ("body", "tier"),
    [
        ({"service_tier": "priority", "usage": {}}, "priority"),
        ({"usage": {"service_tier": "standard", "speed": "fast"}}, "fast"),
        ({"usageMetadata": {"serviceTier": "flex"}}, "flex"),
        ({"usageMetadata": {"trafficType": "ON_DEMAND_PRIORITY"}}, "priority"),
        ({"serviceTier": {"type": "priority"}}, "priority"),
        ({"service_tier": {"type": []}}, ""),
    ],
)
def test_a_stated_tier(body, tier):
    assert receipt(body) == (None, tier)


def billed(*replies, batched=False, **keys):
    """What the ledger counts for replies of 1,000 tokens each way."""
    settings = ModelSettings(**{"provider": "p", "id": "gpt-5.4", **keys})
    provider = ProviderSettings(kind="openai")
    model = Model("m", settings, provider, None, traits(provider), price(provider, settings), False)
    ledger, question = (
        Ledger(model, Account()),
        QuestionBuilder(settings, provider).question("", {}),
    )
    for fields in replies:
        ledger.bill(question, Reply("Hi", input_tokens=1000, output_tokens=1000, **fields), batched)
    return ledger.account.cost


def test_the_tier_that_answered_is_billed_and_not_the_one_asked_for():
    standard, flex = billed({}), {"service_tier": "flex"}
    assert billed({}, extra_body=flex) == pytest.approx(standard / 2, rel=0.05)
    assert billed({"tier": "default"}, extra_body=flex) == standard
    assert billed({"tier": "priority"}) == pytest.approx(2 * standard)
    assert billed({"tier": "unheard of"}) == standard


def test_a_stated_cost_needs_no_price_and_gets_no_second_discount():
    stated = {"stated_cost": 0.5}
    assert billed(stated, batched=True) == billed(stated, id="unlisted") == 0.5
    assert billed(stated, {}, stated, id="unlisted") is None


def test_a_budget_goes_by_the_stated_cost(trial, monkeypatch):
    usage = simulated._usage
    monkeypatch.setattr(simulated, "_usage", lambda *given: usage(*given) | {"cost": 0.01})
    trial.model["price"] = {"input": 0.1, "output": 0.1}
    assert trial.run("--budget", 0.105) == 3
    assert trial.stats.answers == 10
    assert trial.load().status().cost == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("name", "cheap", "dear", "multiple"),
    [
        ("gemini-3.5-flash", {"region": "global"}, {"region": "europe-west4"}, 1.1),
        ("gpt-4o", {"region": "global"}, {"region": "eu"}, 1.2),
        ("gpt-4o", {"region": "global"}, {}, 1.38),
        ("openai.gpt-oss-120b-1:0", {"region": "us-east-1"}, {"region": "eu-west-2"}, 1.76),
        ("eu.anthropic.claude-sonnet-4-6", {"region": "us-east-1"}, {"region": "eu-west-2"}, 1),
        ("gpt-5.4", {}, {"base_url": "https://eu.api.openai.com/v1"}, 1.1),
        ("claude-opus-5", {}, {"extra_body": {"inference_geo": "us"}}, 1.1),
    ],
)
def test_a_region_costs_its_own_price_or_the_dearest_known(name, cheap, dear, multiple):
    kinds = {"gem": "vertex", "gpt-4": "azure", "gpt-5": "openai", "claude": "anthropic"}
    kind = next((kind for start, kind in kinds.items() if name.startswith(start)), "bedrock")
    model = ModelSettings(provider="p", id=name)
    low, high = (price(ProviderSettings(kind=kind, **keys), model) for keys in (cheap, dear))
    assert high.cost(900, 90, 9) == pytest.approx(multiple * low.cost(900, 90, 9))


THOUGHT = {"completion_tokens": 310, "completion_tokens_details": {"reasoning_tokens": 300}}


def test_thought_is_refused_only_where_the_request_switched_it_off(client, completion):
    thoughts = [
        completion(usage=THOUGHT),
        completion(message={"reasoning_content": "Hm"}),
        completion("<think>Hm</think>Hi"),
    ]
    for body in thoughts:
        for keys in ({"thinking": False}, {"reasoning_effort": "none"}):
            with pytest.raises(Failure, match="thinks anyway"):
                client(model=keys).read(body)
        for keys in ({}, {"thinking": True}):
            assert client(model=keys).read(body).text == "Hi"
        left_out = client(model={"omit": ["thinking"]})
        assert left_out.provider.reply(left_out.call(thinking=False), body).text == "Hi"
    marks = {"completion_tokens": 5, "completion_tokens_details": {"reasoning_tokens": 3}}
    empty = completion("<think>\n\n</think>Hi", usage=marks)
    assert client(model={"thinking": False}).read(empty).text == "Hi"


def test_geminis_hidden_thought_is_seen_in_its_bill(client):
    body = {
        "candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 9, "thoughtsTokenCount": 300},
    }
    with pytest.raises(Failure, match="thinks anyway") as raised:
        client("gemini", model={"thinking": False}).read(body)
    assert (raised.value.input_tokens, raised.value.output_tokens) == (9, 300)


def test_a_model_that_begins_to_think_late_stops_at_that_reply(trial, monkeypatch):
    usage = simulated._usage

    def thinks_of_one(ask, answer):
        return usage(ask, answer) | (THOUGHT if "0004" in ask.prompt else {})

    monkeypatch.setattr(simulated, "_usage", thinks_of_one)
    trial.provider["concurrency"], trial.model["thinking"], trial.scenario.log = 1, False, True
    assert trial.run() != 0
    assert ["0004" in ask.prompt for ask in trial.stats.log].count(True) == 1
    assert "0004" in trial.stats.log[-1].prompt
    assert "p4" not in {row["item_id"] for row in trial.rows()}


def test_more_cached_tokens_than_the_prompt_has_cannot_make_a_cost_negative():
    to_gemini = {"usageMetadata": {"promptTokenCount": 2, "cachedContentTokenCount": 90}}
    usage = {"input_tokens": 2, "input_tokens_details": {"cached_tokens": 90}}
    assert gemini.usage(to_gemini).cached_tokens == 2
    assert responses.usage({"usage": usage}).cached_tokens == 2
