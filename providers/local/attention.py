"""Running a model with our attention in the place of its own, for trees and for pages."""

from collections.abc import Callable, Mapping
from typing import Any

from .network import torch, transformers

_NAME = "hustings"


def logits_with(model: Any, attention: Callable[..., Any], inputs: Mapping[str, Any]) -> Any:
    """One pass over one row. Each layer calls `attention(module, query, key, value, options)`.

    Query, key and value are [1, heads, tokens, width], and the result is [1, tokens, heads, width].
    """
    # `set_attn_implementation` walks all modules, which takes a sixth of a small batch's step.
    model.config._attn_implementation = _NAME
    try:
        return model(**inputs, use_cache=False, hustings_attention=attention).logits[0]
    finally:
        model.config._attn_implementation = "sdpa"


def masked(
    module: Any, query: Any, key: Any, value: Any, mask: Any, options: Mapping[str, Any]
) -> Any:
    """The model's usual attention, under `mask`."""
    if query.device.type != "cpu":
        return _sdpa(module, query, key, value, mask, **options)[0]
    # Given a mask, transformers copies the keys and values for each head. Only a GPU needs that.
    return torch.nn.functional.scaled_dot_product_attention(
        query, key, value, mask, scale=options.get("scaling"), enable_gqa=True
    ).transpose(1, 2)


def _attention(
    module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **options: Any
) -> Any:
    """Registered with transformers, which hands a pass's own keywords on to it."""
    if attention_mask is not None or options.get("position_bias") is not None:
        raise NotImplementedError("the model makes a mask of its own")
    return options.pop("hustings_attention")(module, query, key, value, options), None


_sdpa: Any = transformers.AttentionInterface()["sdpa"]
transformers.AttentionInterface.register(_NAME, _attention)
