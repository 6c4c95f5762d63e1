"""What a reply says of its own bill: its cost, its tier, and the tokens that went on thought.

Gateways relay these fields from one format into another, so one reader serves all formats.
"""

from .formats.common import count, table
from .kind import Body

_TICKS_PER_DOLLAR = 1e10  # xAI's unit
_MOST_DOLLARS = 1e4
_FIELDS = {"cost", "cost_in_usd_ticks", "speed", "service_tier", "serviceTier", "trafficType"}


def receipt(body: Body) -> tuple[float | None, str]:
    """The US dollars that the reply states, if any, and the vendor's word for its tier."""
    usage = table(body.get("usage") or body.get("usageMetadata"))
    if _FIELDS.isdisjoint(usage) and _FIELDS.isdisjoint(body):
        return None, ""
    stated = _dollars(usage) if "cost" in usage or "cost_in_usd_ticks" in usage else None
    return stated, tier_in(usage) or tier_in(body)


def tier_in(fields: Body) -> str:
    """The tier that a request, a reply or its usage names."""
    if fields.get("speed") == "fast":
        return "fast"
    tier = fields.get("service_tier") or fields.get("serviceTier") or fields.get("trafficType")
    if not tier:
        return ""
    tier = table(tier).get("type", tier)  # Bedrock wraps it.
    return tier[:40].lower().removeprefix("on_demand_") if isinstance(tier, str) else ""


def thought_tokens(body: Body) -> int:
    usage = table(body.get("usage"))
    details = table(usage.get("completion_tokens_details") or usage.get("output_tokens_details"))
    places = (
        details.get("reasoning_tokens"),
        details.get("thinking_tokens"),
        usage.get("reasoning_tokens"),
        table(body.get("usageMetadata")).get("thoughtsTokenCount"),
    )
    return max(count(place) or 0 for place in places)


def _dollars(usage: Body) -> float | None:
    if ticks := _amount(usage.get("cost_in_usd_ticks"), _TICKS_PER_DOLLAR):
        return ticks
    cost = _amount(table(usage.get("cost")).get("total_cost", usage.get("cost")))
    if usage.get("is_byok"):  # OpenRouter then states its own fee, and the host bills the rest.
        rest = _amount(table(usage.get("cost_details")).get("upstream_inference_cost"))
        return (cost or 0.0) + rest if rest else None
    # A gateway that does not know a price may say 0. OpenRouter, which names `is_byok`, means it.
    return cost if cost or "is_byok" in usage else None


def _amount(value: object, per_dollar: float = 1) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value / per_dollar if 0 <= value < _MOST_DOLLARS * per_dollar else None
