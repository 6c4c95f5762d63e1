"""What differs from model to model at one vendor: thinking, temperatures and deprecation."""

import pytest

from hustings.providers import (
    Call,
    ModelSettings,
    ProviderSettings,
    SetupError,
    deprecated,
    thinking_obstacle,
)
from hustings.providers.hosted.bodies import Bodies


def model(name="m-1", **keys):
    return ModelSettings(provider="p", id=name, **keys)


def sent(kind, name="m-1", keys=(), **params):
    its = model(name, **dict(keys))
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello"}]
    call = Call(its, messages, its.params | params)
    return Bodies(ProviderSettings(kind=kind)).settings_sent(call)


def test_the_record_leaves_out_a_temperature_that_was_not_sent():
    assert sent("anthropic", max_tokens=9, temperature=0) == {"max_tokens": 9}
    own = {"max_tokens": 9, "temperature": 0.5}
    assert sent("anthropic", keys=own, temperature=0) == {"max_tokens": 9, "temperature": 0}


def test_the_record_has_the_vendors_names_and_no_prompt_or_secret():
    extra = {"extra_body": {"routing": {"api_key": "sk-1234567890"}}}
    assert sent("gemini", keys=extra, max_tokens=9, seed=1) == {
        "generationConfig": {"maxOutputTokens": 9, "seed": 1},
        "routing": {"api_key": "(not recorded)"},
    }


def test_gigachat_gets_a_temperature_just_above_zero():
    assert sent("gigachat", temperature=0) == {"temperature": 0.0001}
    assert sent("gigachat", temperature=0.7) == {"temperature": 0.7}


@pytest.mark.parametrize("params", [{}, {"reasoning_effort": "low"}])
def test_thoughts_are_asked_for_where_they_come_only_on_request(params):
    config = sent("gemini", thinking=True, **params)["generationConfig"]["thinkingConfig"]
    assert config["includeThoughts"]
    thinking = sent("anthropic", thinking=True, **params)["thinking"]
    assert thinking == {"type": "adaptive", "display": "summarized"}


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("anthropic", "claude-fable-5-1"),
        ("anthropic", "claude-opus-5-5"),
        ("gemini", "models/gemini-3.1-pro-preview"),
        ("openai", "gpt-6-astra"),
        ("openai", "o3"),
    ],
)
def test_a_model_that_always_thinks_is_never_told_not_to(client, kind, name):
    assert sent(kind, name, max_tokens=9, thinking=False) == sent(kind, name, max_tokens=9)
    assert "always thinks" in thinking_obstacle(ProviderSettings(kind=kind), model(name))
    with pytest.raises(SetupError, match="always thinks"):
        client(kind, model={"id": name, "thinking": False})


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        *[(kind, {}) for kind in ("xai", "qianfan", "gigachat", "yandex", "ai21")],
        ("openai", {"reasoning_effort": "high"}),
        ("ollama", {"reasoning_effort": "none"}),
        ("deepseek", {"extra_body": {"thinking": {"type": "enabled"}}}),
        ("vllm", {"extra_body": {"chat_template_kwargs": {"enable_thinking": False}}}),
        ("local", {"omit": ["thinking"]}),
    ],
)
def test_thinking_and_not_thinking_would_be_one_request(kind, keys):
    assert thinking_obstacle(ProviderSettings(kind=kind), model(**keys))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *[(kind, "m-1") for kind in ("deepseek", "mistral", "together", "openrouter", "vllm")],
        ("openai", "gpt-6-luna"),
        ("openai", "gpt-5.4-mini"),
        ("anthropic", "claude-sonnet-5-5"),
        ("anthropic", "claude-opus-5"),
        ("gemini", "gemini-3.5-flash"),
    ],
)
def test_a_switch_that_reaches_the_request_is_no_obstacle(kind, name):
    assert thinking_obstacle(ProviderSettings(kind=kind), model(name)) is None
    assert sent(kind, name, thinking=True) != sent(kind, name, thinking=False)


@pytest.mark.parametrize(("thinking", "effort"), [(False, "high"), (True, "none")])
def test_a_models_thinking_may_not_be_overridden(client, thinking, effort):
    with pytest.raises(SetupError, match="says the opposite"):
        client(model={"thinking": thinking, "reasoning_effort": effort})
    agreeing = client(model={"thinking": not thinking, "reasoning_effort": effort})
    assert agreeing.request()["reasoning_effort"] == effort


@pytest.mark.parametrize(
    ("name", "off", "on"),
    [
        ("claude-3-7-sonnet-20250219", "disabled", "enabled"),
        ("claude-opus-4-20250514", "disabled", "enabled"),
        ("claude-haiku-4-5-20251001", "disabled", "enabled"),
        ("claude-opus-4-5", "disabled", "enabled"),
        ("claude-sonnet-4-6", "disabled", "adaptive"),
        ("claude-opus-5-20260701", "disabled", "adaptive"),
        ("claude-haiku-5-5", "disabled", "adaptive"),
        ("claude-sonnet-5-6", "between_tools", "adaptive"),
        ("claude-sonnet-6", "between_tools", "adaptive"),
        ("claude-opus-5-10", None, "adaptive"),
        ("claude-opus-6-1", None, "adaptive"),
    ],
)
def test_claudes_switch_for_thinking_goes_by_its_version(name, off, on):
    for thinking, wanted in ((False, off), (True, on)):
        params = {"thinking": thinking, "max_tokens": 6000}
        switch = sent("anthropic", name, **params).get("thinking", {})
        assert switch.get("type") == wanted
        assert switch.get("budget_tokens") == (3000 if wanted == "enabled" else None)
        on_bedrock = sent("bedrock", f"eu.anthropic.{name}-v1:0", **params)
        assert on_bedrock.get("additionalModelRequestFields", {}).get("thinking", {}) == switch


def test_a_budget_for_thinking_must_fit_and_the_users_own_stays(client):
    keys = {"id": "claude-haiku-4-5", "thinking": True, "max_tokens": 1024}
    with pytest.raises(SetupError, match="max_tokens above 1024"):
        client("anthropic", model=keys)
    keys |= {"max_tokens": 9000, "extra_body": {"thinking": {"budget_tokens": 2000}}}
    assert client("anthropic", model=keys).request()["thinking"]["budget_tokens"] == 2000


def test_gemini_never_gets_a_level_and_a_budget_of_ours(client):
    level = {"generationConfig": {"thinkingConfig": {"thinkingLevel": "low"}}}
    for keys in ({"reasoning_effort": "low"}, {"extra_body": level}):
        for thinking in (False, True):
            config = sent("gemini", keys=keys, thinking=thinking)["generationConfig"]
            assert config["thinkingConfig"].keys() - {"includeThoughts"} == {"thinkingLevel"}
        with pytest.raises(SetupError, match="says the opposite"):
            client("gemini", model={"thinking": False, **keys})
    assert sent("gemini", thinking=False)["generationConfig"]["thinkingConfig"] == {
        "thinkingBudget": 0
    }


def test_a_deprecated_model_is_known_by_the_price_list_and_only_at_its_vendor():
    gemini, old = ProviderSettings(kind="gemini"), model("gemini-2.0-flash")
    assert deprecated(gemini, old)
    assert not deprecated(gemini, model("gemini-3.5-flash"))
    assert not deprecated(ProviderSettings(kind="gemini", base_url="http://127.0.0.1:9"), old)
