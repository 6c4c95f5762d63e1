"""Every `kind` of provider, as a row of data. A new OpenAI-shaped API needs only a row here."""

from collections.abc import Mapping
from dataclasses import replace

from ..provider import Traits
from .kind import Body, Kind


def _params(*names: str, **renamed: str) -> dict[str, str]:
    return {name: name for name in ("max_tokens", "temperature", "top_p", *names)} | renamed


def _switch(place: str, key: str, off: object, on: object) -> tuple[Body, Body]:
    return {place: {key: off}}, {place: {key: on}}


def _gemini_thinking(budget: int) -> Body:
    return {"generationConfig": {"thinkingConfig": {"thinkingBudget": budget}}}


_BY_EFFORT = ({"reasoning_effort": "none"}, {"reasoning_effort": "medium"})
_BY_TYPE = _switch("thinking", "type", "disabled", "enabled")
_ALWAYS: Body = {"thinking": ({}, {})}

_REASONERS = r"o\d|gpt-5(-mini|-nano)?(-[\d-]+)?$|gpt-[\d.]+-(pro|astra|codex)|gpt-6\.[12]-sol"
_RESPONSES: Body = {
    "format": "responses",
    "params": _params(max_tokens="max_output_tokens", reasoning_effort="reasoning.effort"),
    "thinking": _switch("reasoning", "effort", "none", "medium"),
    "search": {"tools": [{"type": "web_search"}]},
    "exceptions": {_REASONERS: {"thinking": ({}, {"reasoning": {"effort": "medium"}})}},
}


LEAST_THINKING_BUDGET = 1024
_ADAPTIVE = {"type": "adaptive", "display": "summarized"}
_BUDGETED = {"type": "enabled", "budget_tokens": LEAST_THINKING_BUDGET}
# Claude's versions. A date may follow them, as in claude-opus-4-20250514.
_TO_4_5 = r"(3|[a-z]+-4(?!-([6-9]|\d\d)\b))\b"
_FROM_5_5 = r"(5-([5-9]|\d\d)|[6-9]|\d\d)\b"
_SAMPLING = ("temperature", "top_p", "top_k")


def _claude_thinking(prefix: str = "", place: str = "") -> dict[str, Body]:
    """The exceptions for Claude's thinking, by a host's `prefix` to ids and `place` in requests."""

    def fields(off: str, on: Body = _ADAPTIVE) -> Body:
        pair: tuple[Body, Body] = ({"thinking": {"type": off}} if off else {}, {"thinking": on})
        return {"thinking": tuple({place: part} if place and part else part for part in pair)}

    return {
        f"{prefix}claude": fields("disabled"),
        f"{prefix}claude-{_TO_4_5}": fields("disabled", _BUDGETED),
        f"{prefix}claude-(fable|mythos|opus-{_FROM_5_5})": fields(""),
        # Without tools, this setting leaves no thinking at all.
        f"{prefix}claude-sonnet-{_FROM_5_5}": fields("between_tools"),
    }


COMPATIBLE = Kind(
    Traits(concurrency=64, logprobs=True),
    params=_params("top_k", "seed", "stop", "reasoning_effort"),
    thinking=_switch("chat_template_kwargs", "enable_thinking", False, True),
    batches="openai",
    prices="*",
    responses=_RESPONSES,
)
"""The `openai` kind at any address but OpenAI's."""

_OPENAI = Kind(
    Traits(concurrency=128, logprobs=True, limits_per="model", charges="larger"),
    url="https://api.openai.com/v1",
    domains=("api.openai.com",),
    path="/v1",
    key_env="OPENAI_API_KEY",
    params=_params("seed", "stop", "reasoning_effort", max_tokens="max_completion_tokens"),
    thinking=_BY_EFFORT,
    top_logprobs_of={"gpt-5": 5, "gpt-6": 5},
    batches="openai",
    prices="openai",
    exceptions={_REASONERS: {"thinking": ({}, _BY_EFFORT[1])}},
    responses=_RESPONSES,
    responses_only=r"(gpt-[\d.]+|o\d)-(pro|codex)",
)

_ANTHROPIC = Kind(
    Traits(concurrency=64, logprobs=False, limits_per="model"),
    url="https://api.anthropic.com/v1",
    domains=("api.anthropic.com",),
    path="/v1",
    key_env="ANTHROPIC_API_KEY",
    headers={"anthropic-version": "2026-10-21"},
    format="anthropic",
    params=_params("top_k", stop="stop_sequences", reasoning_effort="output_config.effort"),
    required=("max_tokens",),
    retired=_SAMPLING,
    retired_headers={"anthropic-version": "2023-06-01"},
    thinking=_claude_thinking()["claude"]["thinking"],
    search={"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
    cache_marks=True,
    limit_headers="anthropic",
    batches="anthropic",
    prices="anthropic",
    exceptions=_claude_thinking(),
)

_GEMINI = Kind(
    Traits(concurrency=64, logprobs=True, limits_per="model"),
    url="https://generativelanguage.googleapis.com/v1beta",
    domains=("generativelanguage.googleapis.com",),
    path="/v1beta",
    key_env="GEMINI_API_KEY",
    auth=("x-goog-api-key", "{}"),
    format="gemini",
    params={
        "max_tokens": "generationConfig.maxOutputTokens",
        "temperature": "generationConfig.temperature",
        "top_p": "generationConfig.topP",
        "top_k": "generationConfig.topK",
        "seed": "generationConfig.seed",
        "stop": "generationConfig.stopSequences",
        "reasoning_effort": "generationConfig.thinkingConfig.thinkingLevel",
    },
    thinking=(_gemini_thinking(0), _gemini_thinking(-1)),
    thoughts={"generationConfig": {"thinkingConfig": {"includeThoughts": True}}},
    search={"tools": [{"googleSearch": {}}]},
    search_fee=35,
    batches="gemini",
    prices="google",
    exceptions={
        r"(models/)?gemini-([\d.]+-)?pro": {"thinking": ({}, _gemini_thinking(-1))},
        r"(models/)?gemini-(3\.([6-9]|\d\d)|[4-9]|3\.5-flash-lite)": {"ignored": _SAMPLING},
    },
)

_CONVERSE = {
    "max_tokens": "inferenceConfig.maxTokens",
    "temperature": "inferenceConfig.temperature",
    "top_p": "inferenceConfig.topP",
    "stop": "inferenceConfig.stopSequences",
    "reasoning_effort": "outputConfig.effort",
}

KINDS: Mapping[str, Kind] = {
    "openai": _OPENAI,
    "azure": replace(
        _OPENAI,
        traits=Traits(concurrency=64, logprobs=True, limits_per="model", charges="sum"),
        url="",
        domains=("openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"),
        path="/openai/v1",
        key_env="AZURE_OPENAI_API_KEY",
        auth=("api-key", "{}"),
        top_logprobs=5,
        limit_headers="azure",
        cloud="entra",
        regions=dict.fromkeys(("global", "us", "eu"), ""),  # They differ only in price.
        keys=("sign_in", "scope", "region"),
        batches="azure",
        prices="azure",
    ),
    "anthropic": _ANTHROPIC,
    "gemini": _GEMINI,
    "vertex": replace(
        _GEMINI,
        url="",
        regions={
            name: f"https://{host}.googleapis.com"
            for name, host in (
                ("global", "aiplatform"),
                ("us", "aiplatform.us.rep"),
                ("eu", "aiplatform.eu.rep"),
                ("*", "{region}-aiplatform"),
            )
        },
        domains=(),
        path="/v1/projects/{project}/locations/{region}/publishers/google",
        key_env="",
        cloud="google",
        keys=("project", "region", "sign_in"),
        needs=("project", "region"),
        batches="",
        exceptions={
            **_GEMINI.exceptions,
            "claude-": {
                "traits": _ANTHROPIC.traits,
                "format": "vertex_claude",
                "params": _ANTHROPIC.params,
                "required": _ANTHROPIC.required,
                "retired": _ANTHROPIC.retired,
                "thoughts": {},
                "search": _ANTHROPIC.search,
                "cache_marks": True,
            },
            **_claude_thinking(),
        },
    ),
    "bedrock": Kind(
        Traits(concurrency=32, logprobs=False, limits_per="model"),
        regions={"*": "https://bedrock-runtime.{region}.amazonaws.com"},
        key_env="AWS_BEARER_TOKEN_BEDROCK",
        cloud="aws",
        keys=("region", "sign_in"),
        needs=("region",),
        format="converse",
        params=_CONVERSE,
        cache_marks=True,
        prices="aws",
        exceptions={
            ".*claude-": {"retired": ("temperature", "top_p")},
            **_claude_thinking(".*", "additionalModelRequestFields"),
        },
    ),
    "mistral": Kind(
        Traits(concurrency=32, logprobs=True, limits_per="model"),
        url="https://api.mistral.ai/v1",
        domains=("mistral.ai",),
        key_env="MISTRAL_API_KEY",
        params=_params("top_k", "stop", "reasoning_effort", seed="random_seed"),
        thinking=({"reasoning_effort": "none"}, {"reasoning_effort": "high"}),
        stream_body={},
        limit_headers="mistral",
        batches="mistral",
        prices="mistral",
    ),
    "together": Kind(
        # Only some models are cheaper in a batch, here and at xAI.
        Traits(concurrency=64, logprobs=True, limits_per="model", batch_share=1),
        url="https://api-inference.together.ai/v1",
        domains=("together.ai", "together.xyz"),
        key_env="TOGETHER_API_KEY",
        params=_params("top_k", "seed", "stop", "reasoning_effort"),
        thinking=_switch("reasoning", "enabled", False, True),
        stream_body={},
        integer_logprobs=True,
        batches="together",
        batch_url="https://api.together.ai/v1",
        prices="together",
    ),
    "deepseek": Kind(
        Traits(concurrency=256, logprobs=True),
        url="https://api.deepseek.com",
        domains=("api.deepseek.com",),
        key_env="DEEPSEEK_API_KEY",
        params=_params("stop", "reasoning_effort"),
        thinking=_BY_TYPE,
        ignored_in_thought=("temperature", "top_p"),
        structured=False,
        scoring_temperature=1,
        prices="deepseek",
    ),
    "xai": Kind(
        Traits(concurrency=64, logprobs=True, limits_per="model", caps_output=False, batch_share=1),
        url="https://api.x.ai/v1",
        domains=("api.x.ai",),
        key_env="XAI_API_KEY",
        params=_params("seed", "stop", "reasoning_effort"),
        top_logprobs=8,
        batches="xai",
        prices="x-ai",
        responses=_RESPONSES | {"thinking": None, "exceptions": {}},
    ),
    "perplexity": Kind(
        Traits(concurrency=16, logprobs=False, limits_per="model", caps_output=False),
        url="https://api.perplexity.ai",
        domains=("api.perplexity.ai",),
        key_env="PERPLEXITY_API_KEY",
        params=_params("top_k", "stop", "reasoning_effort"),
        search={},
        without_search={"disable_search": True},
        search_fee=14,
        stream_body={},
        prices="perplexity",
    ),
    "ai21": Kind(
        Traits(concurrency=16, logprobs=False),
        url="https://api.ai21.com/studio/v1",
        domains=("api.ai21.com",),
        key_env="AI21_API_KEY",
        params=_params("stop"),
        structured=False,
        stream_body={},
    ),
    "qianfan": Kind(
        Traits(concurrency=32, logprobs=False),
        url="https://qianfan.baidubce.com/v2",
        domains=("qianfan.baidubce.com",),
        key_env="QIANFAN_API_KEY",
        params=_params("seed", "stop"),
        structured=False,
    ),
    "qwen": Kind(
        Traits(concurrency=32, logprobs=False, limits_per="model", caps_output=False),
        url="https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        regions={"china": "https://dashscope.aliyuncs.com/compatible-mode/v1"},
        domains=("dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com", "maas.aliyuncs.com"),
        path="/compatible-mode/v1",
        key_env="DASHSCOPE_API_KEY",
        keys=("region",),
        params=_params("top_k", "seed", "stop"),
        thinking=({"enable_thinking": False}, {"enable_thinking": True}),
        structured=False,  # It documents only JSON of any shape, which would force no answer.
        cache_marks=True,
        top_logprobs=5,
        exceptions={"qwq|.*-thinking": _ALWAYS},
    ),
    "kimi": Kind(
        Traits(concurrency=32, logprobs=False),
        url="https://api.moonshot.ai/v1",
        regions={"china": "https://api.moonshot.cn/v1"},
        domains=("api.moonshot.ai", "api.moonshot.cn"),
        path="/v1",
        key_env="MOONSHOT_API_KEY",
        keys=("region",),
        params=_params("stop", "reasoning_effort"),
        retired=("temperature", "top_p"),
        thinking=_BY_TYPE,
        prices="moonshotai",
        exceptions={r"kimi-(k3|k2\.7-code|.*thinking)": _ALWAYS},
    ),
    "glm": Kind(
        Traits(concurrency=8, logprobs=False, limits_per="model"),
        url="https://api.z.ai/api/paas/v4",
        regions={"china": "https://open.bigmodel.cn/api/paas/v4"},
        domains=("api.z.ai", "open.bigmodel.cn"),
        path="/api/paas/v4",
        key_env="ZAI_API_KEY",
        keys=("region",),
        params=_params("seed", "stop", "reasoning_effort"),
        thinking=_BY_TYPE,
        greedy={"do_sample": False, "temperature": 0.01},
        structured=False,
        stream_body={},
        prices="*",
        exceptions={r"glm-5\.[34]": _ALWAYS},
    ),
    "doubao": Kind(
        Traits(concurrency=64, logprobs=False, limits_per="model", caps_output=False),
        url="https://ark.ap-southeast.bytepluses.com/api/v3",
        regions={"china": "https://ark.cn-beijing.volces.com/api/v3"},
        domains=("ark.ap-southeast.bytepluses.com", "ark.cn-beijing.volces.com"),
        path="/api/v3",
        key_env="ARK_API_KEY",
        keys=("region",),
        params=_params("stop", "reasoning_effort"),
        thinking=_BY_TYPE,
    ),
    "minimax": Kind(
        Traits(concurrency=16, logprobs=False, limits_per="model"),
        url="https://api.minimax.io/v1",
        regions={"china": "https://api.minimaxi.com/v1"},
        domains=("api.minimax.io", "api.minimaxi.com"),
        path="/v1",
        key_env="MINIMAX_API_KEY",
        keys=("region",),
        params=_params("reasoning_effort"),
        structured=False,
        prices="minimax",
    ),
    "gigachat": Kind(
        Traits(concurrency=1, logprobs=False),
        url="https://api.giga.chat/v1",
        domains=("api.giga.chat", "gigachat.devices.sberbank.ru"),
        key_env="GIGACHAT_CREDENTIALS",
        token_url="https://ngw.devices.sberbank.ru:9443/api/v2/oauth",
        keys=("scope", "token_url"),
        greedy={"temperature": 0.0001},
        structured=False,
        params=_params("reasoning_effort"),
        stream_body={},
    ),
    "yandex": Kind(
        Traits(concurrency=10, logprobs=False),
        url="https://llm.api.cloud.yandex.net/v1",
        domains=("api.cloud.yandex.net",),
        key_env="YANDEX_API_KEY",
        auth=("Authorization", "Api-Key {}"),
        keys=("folder_id",),
        params=_params("reasoning_effort"),
        stream_body={},
    ),
    "openrouter": Kind(
        Traits(concurrency=64, logprobs=True, limits_per="model"),
        url="https://openrouter.ai/api/v1",
        domains=("openrouter.ai",),
        key_env="OPENROUTER_API_KEY",
        params=_params("top_k", "seed", "stop", reasoning_effort="reasoning.effort"),
        thinking=_switch("reasoning", "enabled", False, True),
        search={"plugins": [{"id": "web"}]},
        # Without this, a parameter that the upstream lacks is dropped without a word.
        body={"provider": {"require_parameters": True}},
        stream_body={},
        cache_marks=True,
        prices="openrouter",
    ),
    "ollama": Kind(
        Traits(concurrency=4, logprobs=True, free=True),
        url="http://localhost:11434/v1",
        path="/v1",
        params=_params("seed", "stop", "reasoning_effort"),
        thinking=_BY_EFFORT,
    ),
    "llamacpp": replace(
        COMPATIBLE,
        traits=Traits(concurrency=4, logprobs=True, free=True),
        url="http://localhost:8080/v1",
        path="/v1",
        batches="",
        responses=_RESPONSES | {"search": None},
    ),
    "vllm": replace(
        COMPATIBLE,
        traits=Traits(concurrency=256, logprobs=True, exact=True, free=True),
        path="/v1",
        batches="",
        responses={},
    ),
    "sglang": replace(
        COMPATIBLE,
        traits=Traits(concurrency=128, logprobs=True, exact=True, free=True),
        url="http://localhost:30000/v1",
        path="/v1",
        batches="",
        responses={},
    ),
    "local": Kind(
        Traits(concurrency=64, logprobs=True, exact=True, free=True, one_at_a_time=True),
        structured=False,
    ),
}

ALIASES = {
    "llama.cpp": "llamacpp",
    "dashscope": "qwen",
    "moonshot": "kimi",
    "zai": "glm",
    "zhipu": "glm",
    "volcengine": "doubao",
}
