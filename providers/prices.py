"""What a model's tokens cost. An unknown price is None, never 0.

A budget is a hard cap, so where a listed price varies with the hour or with a region that we cannot
tell, the highest is taken.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from .hosted.checks import addresses, at_vendor, kind_name, kind_of
from .hosted.receipts import tier_in
from .settings import ModelSettings, ProviderSettings

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice, PriceCalculation

# The price list has the cheapest region. These are the dearest multiples of it for current models
# in LiteLLM 1.115's table, by the kind and the start of the region's name.
_REGIONS = {
    "vertex": {"global": 1.0, "": 1.1},
    "azure": {"global": 1.0, "us": 1.1, "eu": 1.2, "": 1.38},
    "bedrock": {
        **dict.fromkeys(("us-east-", "us-west-2"), 1.0),
        **dict.fromkeys(("eu-west-1", "eu-north-", "ca-"), 1.26),
        **dict.fromkeys(("us-west-1", "ap-"), 1.36),
        "eu-central-1": 1.44,
        "": 1.76,
    },
}
_RESIDENCY = 1.1
"""What OpenAI and Anthropic charge to keep a call in one part of the world."""
_GOVCLOUD = 1.2
_UNLISTED_TIERS = {"priority": 2.0, "fast": 2.0}
"""Multiples of the standard price, where the list has none for a dearer tier."""


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cached_input: float
    long: "tuple[int, Price] | None" = None
    """The higher price of a call whose prompt has more than so many tokens."""
    search: float = 0.0
    """US dollars for one web search. It is 0 for a model without `search`."""
    in_tier: "Callable[[str], Price | None] | None" = field(default=None, compare=False, repr=False)
    """The price in the tier that a reply names. The study's own price has no tiers."""

    def cost(
        self, input_tokens: float, output_tokens: float, cached_tokens: float = 0, searches: int = 1
    ) -> float:
        """Of one call, in US dollars. `input_tokens` includes `cached_tokens`."""
        rate = self.long[1] if self.long and input_tokens > self.long[0] else self
        prompt = (input_tokens - cached_tokens) * rate.input + cached_tokens * rate.cached_input
        return (prompt + output_tokens * rate.output) / 1e6 + searches * self.search


def price(settings: ProviderSettings, model: ModelSettings) -> Price | None:
    """The full price, without a batch's discount: the study's own, or else the listed one."""
    if own := model.price:
        cached = own.input if own.cached_input is None else own.cached_input
        return Price(own.input, own.output, cached, search=_search_fee(settings, model))
    if kind_of(settings).traits.free:
        return Price(0, 0, 0)
    if not (found := _listing(settings, model)):
        return None
    extra = {**settings.extra_body, **model.extra_body}
    # OpenAI writes to its prompt cache unasked, and charges more for it on some models.
    writes = bool(model.cache) or found.provider.id in ("openai", "azure")
    markup = _regional(settings, found.model.id, extra)
    fee = _search_fee(settings, model)

    @lru_cache(16)
    def in_tier(tier: str) -> Price | None:
        listed = _listed(found, writes or "cache_control" in extra, markup, tier)
        return listed and replace(listed, search=fee)

    asked = in_tier(tier_in(extra))
    return asked and replace(asked, in_tier=in_tier)


def deprecated(settings: ProviderSettings, model: ModelSettings) -> bool:
    """Whether the price list says that the vendor is withdrawing the model."""
    kind = kind_of(settings)
    found = not kind.traits.free and at_vendor(kind, settings) and _listing(settings, model)
    return bool(found and found.model.deprecated)


def _listing(settings: ProviderSettings, model: ModelSettings) -> "PriceCalculation | None":
    seller = kind_of(settings).prices
    return _find(model.id.removeprefix("models/"), seller, addresses(settings)) if seller else None


def _search_fee(settings: ProviderSettings, model: ModelSettings) -> float:
    if not model.search:
        return 0.0
    if model.price and model.price.search is not None:
        return model.price.search / 1000
    found = _listing(settings, model)
    listed = found and getattr(found.model_price, "web_searches_kcount", None)
    return float(listed or kind_of(settings).search_fee) / 1000


def _regional(settings: ProviderSettings, listed_as: str, extra: Mapping[str, Any]) -> float:
    """What the provider's region costs, as a multiple of the listed price."""
    name, region = kind_name(settings), settings.region or ""
    if name == "bedrock" and re.match(r"(global|regional)\.(?!amazon)", listed_as):
        return _GOVCLOUD if region.startswith("us-gov") else 1.0  # The listing is the route's own.
    if name in _REGIONS:
        return next(each for start, each in _REGIONS[name].items() if region.startswith(start))
    hosts = (urlsplit(url).hostname or "" for url in addresses(settings))
    resident = any(host.endswith(".api.openai.com") for host in hosts)
    return _RESIDENCY if resident or extra.get("inference_geo", "global") != "global" else 1.0


def _find(model: str, seller: str, urls: list[str]) -> "PriceCalculation | None":
    from genai_prices import Usage, calc_price

    try:
        if seller != "*":
            return calc_price(Usage(), model, provider_id=seller)
        try:
            return calc_price(Usage(), model, provider_api_url=urls[0])
        except LookupError as error:
            if "find provider" not in str(error):
                raise
        # An address that is not in the list may be a gateway to the model's maker.
        return calc_price(Usage(), model)
    except LookupError:
        return None


def _listed(found: "PriceCalculation", writes: bool, markup: float, tier: str) -> Price | None:
    from genai_prices.types import TieredPrices

    listing, now = found.model, datetime.now(UTC)
    context = {"service_tier": tier, "speed": tier}
    if not any(tier in variant.when.values() for variant in listing.price_variants or ()):
        markup *= _UNLISTED_TIERS.get(tier, 1.0)
    day = [listing.get_prices(now + timedelta(minutes=30 * n), context) for n in range(48)]
    sheets = [_rates(prices, writes, long=False) for prices in day]
    if None in sheets:
        return None
    starts = [
        step.start
        for prices in day
        for name in ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
        if isinstance(rate := getattr(prices, name), TieredPrices)
        for step in rate.tiers
    ]
    long = Price(*_highest([_rates(prices, writes, long=True) for prices in day], markup))
    return Price(*_highest(sheets, markup), (min(starts), long) if starts else None)


_Rates = tuple[float, float, float]


def _rates(prices: "ModelPrice", writes: bool, *, long: bool) -> _Rates | None:
    from genai_prices.types import TieredPrices

    def rate(name: str) -> float | None:
        listed = getattr(prices, name)
        if isinstance(listed, TieredPrices):
            listed = (
                max(listed.base, *(tier.price for tier in listed.tiers)) if long else listed.base
            )
        return None if listed is None else float(listed)

    fresh, output, cached = rate("input_mtok"), rate("output_mtok"), rate("cache_read_mtok")
    if fresh is None or output is None:
        return None
    written = (writes and rate("cache_write_mtok")) or 0
    return max(fresh, written), output, fresh if cached is None else cached


def _highest(sheets: list[_Rates | None], markup: float) -> _Rates:
    fresh, output, cached = map(max, zip(*filter(None, sheets), strict=True))
    return markup * fresh, markup * output, markup * cached
