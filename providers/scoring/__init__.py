"""Exact scoring of candidate replies, as far as it is the same for `vllm` and `local`."""

from .encoder import Encoder, raw_text, template_options
from .labels import Labels, Tokens, spellings

__all__ = ["Encoder", "Labels", "Tokens", "raw_text", "spellings", "template_options"]
