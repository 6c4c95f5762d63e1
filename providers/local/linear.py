"""Faster matrix products on a CPU."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from functools import partial
from typing import Any

from .network import torch

_PACKED_BYTES_AT_MOST = 2 << 30
_USUAL_ROWS = 64


def tune(model: Any) -> None:
    if model.device.type != "cpu":
        return
    # glibc gives freed memory back to the system, and each layer would fault it in again. Once it
    # has freed one large block, it keeps that much at hand.
    torch.empty(30 << 20, dtype=torch.uint8)
    for layer in _layers(model):
        if _suits_onednn(layer, "AVX512"):
            layer.forward = partial(_onednn_linear, layer.weight, layer.bias)
        elif layer.weight.dtype != torch.float32 and _capability() == "AVX2":
            layer.forward = partial(_widened_linear, layer.weight, layer.bias)


class PackedWeights:
    """A second copy of a small float32 model's weights, in oneDNN's own layout.

    A product of few rows is faster with it, and a row's rounding does not depend on the other
    rows. Scoring multiplies many rows, for which the plain weights can be faster.
    """

    def __init__(self, model: Any) -> None:
        self._used = False
        layers = [layer for layer in _layers(model) if _suits_onednn(layer, "AVX2", "AVX512")]
        if sum(layer.weight.nbytes for layer in layers) <= _PACKED_BYTES_AT_MOST:
            for layer in layers:
                packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _USUAL_ROWS)
                layer.forward = partial(self._linear, layer.forward, packed, layer.bias)

    @contextmanager
    def used(self) -> Generator[None]:
        self._used = True
        try:
            yield
        finally:
            self._used = False

    def _linear(self, plain: Callable[[Any], Any], packed: Any, bias: Any, inputs: Any) -> Any:
        if not self._used:
            return plain(inputs)
        return torch.ops.mkldnn._linear_pointwise.default(inputs, packed, bias, "none", [], "")


def _layers(model: Any) -> list[Any]:
    layers = (layer for layer in model.modules() if type(layer) is torch.nn.Linear)
    return [layer for layer in layers if layer.weight.is_cpu]


def _capability() -> str:
    return torch.backends.cpu.get_cpu_capability()


def _suits_onednn(layer: Any, *capabilities: str) -> bool:
    full = layer.weight.dtype == torch.float32
    return full and _capability() in capabilities and torch.backends.mkldnn.is_available()


def _onednn_linear(weight: Any, bias: Any, inputs: Any) -> Any:
    """torch multiplies float32 through MKL, which has half oneDNN's speed on AMD's processors."""
    return torch.nn.functional.linear(inputs.to_mkldnn(), weight, bias).to_dense()


def _widened_linear(weight: Any, bias: Any, inputs: Any) -> Any:
    """Without instructions for 16-bit floats, a large product is many times faster in float32."""
    if inputs[..., 0].numel() < 16:
        return torch.nn.functional.linear(inputs, weight, bias)
    wide = None if bias is None else bias.float()
    return torch.nn.functional.linear(inputs.float(), weight.float(), wide).to(inputs.dtype)
