"""The vendors' error codes and phrases, and whose problem each is. The first match counts.

Vendors reuse statuses for different things (a 429 may mean an empty account, a 400 a bad key), but
their codes and phrases do not clash, so one table serves every kind, and gateways that relay them.
"""

from typing import NamedTuple

from ..calls import Fault


class Rule(NamedTuple):
    statuses: tuple[int, ...]
    pattern: str
    """Sought in the error's fields, written as lines of `name: value`, in any letter case."""
    fault: Fault
    cause: str
    remedy: str = ""
    certain: bool = True
    """False where the same answer may be about one prompt alone."""


_BAD = (400, 422)
_CLIENT = (400, 401, 402, 403, 404, 413, 422, 429)
BLOCKED = "content_filter"
DAILY = "daily quota"
QUEUE_FULL = "batch queue full"
"""It has room again when an earlier batch ends."""
NO_ROOM = "thinking spent max_tokens"
STREAMS_ONLY = "only streams"
PARAMETER_REFUSED, LOGPROBS_REFUSED = "parameter refused", "logprobs refused"
_CREDIT = (Fault.ACCOUNT, "out of credit", "Add credit or raise the spending limit.")
_KEY = (Fault.ACCOUNT, "key refused", "Check the API key, and api_key_env.")
_PARAMETERS = (
    r"temperature|top_?[pk]\b|max_?(completion_?|output_?)?tokens|(\b|_)seed\b|\bstop(\b|_seq)"
    r"|reasoning|thinking"
)
_PARAMETER = (
    Fault.MODEL,
    PARAMETER_REFUSED,
    "Change or remove it in the model's table. If the protocol sets it, list it under `omit`.",
)
NO_CHOOSE = (
    "chat.choose needs logprobs. For this model, use chat.ask and read its text, or serve it with "
    "the vllm or local kind."
)
NO_LOGPROBS = (
    'Use text answers instead (rating = "text" in an assessment, chat.ask for chat.choose in a '
    "Python protocol, logprobs = false on the model in any other study), or serve the model with "
    "the vllm or local kind."
)

RULES = (
    Rule(
        (400, 403, 422, 451),
        r"content[_ ]filter|content_?policy_?violation|invalid_prompt|content exists risk"
        r"|censorship_blocked|unsafe_request|\w_unsafe\b|^flagged_input:|requires moderation"
        r"|violates usage guidelines|data_?inspection_?failed|^code: 1301$"
        r"|given topic cannot be generated|\b(cyber|bio)_policy\b|misalignment_policy",
        Fault.ITEM,
        BLOCKED,
    ),
    # Doubao, and MiniMax, which sends its filter's block with any status.
    Rule(
        (*_CLIENT, 500),
        r"sensitivecontentdetected|textriskdetection|new_sensitive|^status_code: 102[67]$",
        Fault.ITEM,
        BLOCKED,
    ),
    # Qwen words its limit on tokens a minute as OpenAI words an empty account.
    Rule((429,), r"error-code#token-limit", Fault.SLOW_DOWN, "HTTP 429"),
    Rule((429,), r"^status_code: (1002|1039)$", Fault.SLOW_DOWN, "HTTP 429"),
    Rule((400,), r"enqueued (token|request)", Fault.SLOW_DOWN, QUEUE_FULL),
    Rule((402,), r"in_flight_budget|^retry-after:", Fault.SLOW_DOWN, "too much in flight"),
    Rule(
        _CLIENT,
        r"insufficient_quota|credit_balance_exhausted|billing_not_active|account_overdue"
        r"|spend_limit_(exceeded|reached)|usage_limit_exceeded|billing_hard_limit"
        r"|credit balance is too low|insufficient balance|credits are depleted"
        r"|reached your specified api usage limits|monthly spend(ing)? (cap|limit)"
        r"|exceeded_current_quota_error|arrearage|accountoverdue"
        r"|^code: 1113$|^status_code: 1008$",
        *_CREDIT,
    ),
    Rule(
        (400, 403, 429),
        r"organization_on_hold|location is not supported|^code: (111[02]|1121)$",
        Fault.ACCOUNT,
        "account restricted",
        "See the provider's console.",
    ),
    Rule(
        (400, 403),
        r"api_key_invalid|api key (not valid|expired)|incorrect api key"
        r"|security token included|signature we calculated|^status_code: (1004|2049)$",
        *_KEY,
    ),
    Rule(
        (403, 429),
        r"\blimit: 0(?![.,]?\d)|freetieronly|setlimitexceeded",
        Fault.MODEL,
        "no quota",
        "This account has no quota for the model. Enable billing, or choose another model.",
    ),
    Rule(
        (429,),
        r"per[ _-]?month|monthly (\w+ )?(quota|limit)|^remaining-tokens-month: 0$",
        Fault.MODEL,
        "monthly quota",
        "It is spent for this month. Raise it in the provider's console, or choose another model.",
    ),
    Rule(
        (403,),
        r"tier_not_allowed|model is not available in your (region|subscription|country)",
        Fault.MODEL,
        "model not allowed",
        "The account's plan or region does not include this model. Choose another.",
    ),
    Rule(
        (404,),
        r"no endpoints found that (can handle|support)",
        Fault.MODEL,
        PARAMETER_REFUSED,
        "No host of this model takes all that was sent. Set logprobs = false on the model, remove "
        "a parameter from its table, or list one that the protocol sets under `omit`.",
    ),
    Rule(
        (404,),
        r"no endpoints.*(data policy|guardrail)",
        Fault.MODEL,
        "model not allowed",
        "The account's privacy settings rule out every host of this model.",
    ),
    Rule(
        (429,),
        r"request too large",
        Fault.ITEM,
        "request too large",
        "One request is more than the account's token limit. Lower max_tokens.",
    ),
    Rule(
        (429,),
        r"per[ _-]?day|\([rt]pd\)|daily (\w+ )?(quota|limit)|^code: 1304$",
        Fault.SLOW_DOWN,
        DAILY,
    ),
    Rule((403, 429), r"^error: .*(credits|spending limit)", *_CREDIT),
    Rule(
        (400, 403, 413, 422),
        r"context[_ ](length|size|window|limit)|maximum model length|(prompt|input) is too long"
        r"|input token count|tokens \+ .?max_new_tokens|characters_too_long|tokens_too_long"
        r"|range of input length|exceeded model token limit|^code: 1261$",
        Fault.ITEM,
        "prompt too long",
    ),
    Rule(
        _BAD,
        r"model output limit was reached",
        Fault.ITEM,
        NO_ROOM,
        "Raise max_tokens, or set thinking = false.",
    ),
    Rule(
        (400, 401, 403, 404, 422),
        r"model_not_(found|available)|(invalid|unknown|no[_ ]such|not a valid)[_ ]model\b"
        r"|deploymentnotfound|access to (the )?model|^param: model$"
        r"|model identifier is invalid|on-demand throughput|modelnotopen|^code: 1211$"
        r"|invalidendpointormodel|not found the model"
        r"|\bmodels?\b.{0,200}\b(not exist|not found)",
        Fault.MODEL,
        "unknown model",
        "Check the model's id.",
    ),
    # Qwen's open models think only in a stream.
    Rule(
        _BAD,
        r"for non-stream|only supports? stream|support.{0,20}stream=false",
        Fault.MODEL,
        STREAMS_ONLY,
        "A batch cannot stream. Set batch = false or thinking = false.",
    ),
    Rule(
        (*_BAD, 403),
        r"log[ -]?prob",
        Fault.MODEL,
        LOGPROBS_REFUSED,
        f"If the top list is too long, set top_logprobs = 5. {NO_LOGPROBS}",
    ),
    Rule(
        _BAD,
        r"extra_forbidden|extra inputs|unrecognized request argument|anthropic-version|system role"
        r"|(unsupported|unknown)[_ ](parameter|value|field|name)"
        r"|^param: (?!messages|prompt|input|content)\w"
        rf"|({_PARAMETERS}).{{0,80}}(not supported|deprecated)",
        *_PARAMETER,
    ),
    Rule(_BAD, _PARAMETERS, *_PARAMETER, certain=False),
    Rule((503,), r"maximum pending requests", Fault.SLOW_DOWN, "queue full"),
)

# A firewall answers one prompt that it dislikes with any of the statuses that are not certain.
BY_STATUS = (
    Rule((401,), "", *_KEY),
    Rule((402,), "", *_CREDIT),
    Rule((403,), "", Fault.ACCOUNT, "access denied", "Check what the key may use.", False),
    Rule(
        (404,),
        "",
        Fault.MODEL,
        "HTTP 404",
        "Check the model's id, and base_url (most end in /v1).",
        False,
    ),
    Rule((405,), "", Fault.ACCOUNT, "HTTP 405", "Check base_url.", False),
    Rule(
        (407,),
        "",
        Fault.ACCOUNT,
        "proxy refused",
        "Check the user and password in the proxy variable.",
    ),
    Rule((429,), "", Fault.SLOW_DOWN, "HTTP 429"),
)
REDIRECTED = Rule(
    (), "", Fault.ACCOUNT, "redirected", "Redirects are not followed. Correct base_url.", False
)
