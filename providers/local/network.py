"""Loading a model with transformers, without a word on the terminal."""

import importlib
import json
import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..reading.thinking import is_mark
from ..scoring import Tokens
from .jobs import Wanted

# Imported by name: neither library is typed fully, and neither need be installed to check ours.
torch: Any = importlib.import_module("torch")
transformers: Any = importlib.import_module("transformers")

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_QUANTIZED = {"8bit": "load_in_8bit", "4bit": "load_in_4bit"}
_ROW_FOR_A_THREAD = 1024
"""Enough tokens for a core's full matrix rate, and few enough to stay in its cache."""
_LONGEST_ROW = 4096
_IF_PRESENT = {
    "_raise_exceptions_for_missing_entries": False,
    "_raise_exceptions_for_connection_errors": False,
}


class Prefix(NamedTuple):
    """Tokens that the model has read, with each layer's keys and values for at least those."""

    tokens: Tokens = ()
    layers: Sequence[Sequence[Any]] = ()


@dataclass
class Network:
    model: Any
    tokenizer: Any
    name: str
    context: float
    """The most tokens that the model can read."""
    tree_depth: float
    """The longest sequence for which an attention mask alone decides what each token sees."""
    special_tokens: dict[int, bool]
    """For each, whether it marks thinking."""
    attends_in_blocks: bool = False
    """Its attention can be computed piece by piece, and can go on from `prefix`."""
    paged_depth: float = 0
    """The longest prompt and reply that it can write in pages."""
    prefix: Prefix = field(default_factory=Prefix)

    @property
    def room(self) -> int:
        """How many tokens of prompts one pass should read."""
        if self.model.device.type != "cpu":
            return _LONGEST_ROW
        if not self.attends_in_blocks:  # Its attention grows with the square of the row.
            return _ROW_FOR_A_THREAD
        return min(_ROW_FOR_A_THREAD * torch.get_num_threads(), _LONGEST_ROW)

    def before_each_layer(self, hook: Callable[..., None]) -> None:
        for layers in self.model.modules():
            if isinstance(layers, torch.nn.ModuleList):
                for layer in layers:
                    layer.register_forward_pre_hook(hook)


def load(wanted: Wanted) -> Network:
    _silence()
    source, settings, device = wanted.source, wanted.model, wanted.device
    hub = {"revision": settings.revision, "token": wanted.hub_token}
    if device is None:
        mps = torch.backends.mps.is_available()
        device = "cuda" if torch.cuda.is_available() else "mps" if mps else "cpu"
    precision = settings.precision or ""
    dtype = _DTYPES.get(precision, torch.float32 if device == "cpu" else "auto")
    options: dict[str, Any] = {"dtype": dtype}
    if flag := _QUANTIZED.get(precision):
        options["quantization_config"] = transformers.BitsAndBytesConfig(**{flag: True})
    if flag or device == "auto":
        options["device_map"] = device

    # Left unsaid, `trust_remote_code` asks its question on the terminal.
    safely = {**hub, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(source, **safely)
    # Mistral's own tokenizer takes no chat template's text, and older conversions split wrongly.
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        source, mistral_format=False, fix_mistral_regex=True, **safely
    )
    _fetch_shards(source, hub)
    model, report = _loader(config).from_pretrained(
        source, output_loading_info=True, **safely, **options
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"the checkpoint lacks {len(missing)} weights, such as {missing[0]}")
    if "device_map" not in options:
        model.to(device)
    config = model.config.get_text_config()
    context = getattr(config, "max_position_embeddings", None) or float("inf")
    added = tokenizer.added_tokens_decoder.items()
    special = {number: is_mark(token.content) for number, token in added if token.special}
    depth = _tree_depth(model, config)
    return Network(model.eval(), tokenizer, settings.id, context, depth, special)


def release() -> None:
    """Give the memory of tensors that are gone back to the device."""
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()


def _loader(config: Any) -> Any:
    """Some chat models that also take pictures, such as Mistral 3, have no class for text alone."""
    if (
        type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    ):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _silence() -> None:
    transformers.logging.set_verbosity(logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    for library in ("huggingface_hub", "bitsandbytes"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", module="torch|transformers|huggingface_hub|bitsandbytes")


def _fetch_shards(source: str, hub: dict[str, str | None]) -> None:
    """Download on this thread. The hub's own pool would keep an interrupted process alive."""
    fetch = transformers.utils.cached_file
    index = "model.safetensors.index.json"
    if found := fetch(source, index, **hub, **_IF_PRESENT):
        for shard in sorted(set(json.loads(Path(found).read_bytes())["weight_map"].values())):
            fetch(source, shard, **hub)


def _tree_depth(model: Any, config: Any) -> float:
    """Recurrent and convolutional layers, ALiBi and sliding windows all look past a tree mask."""
    layers = set(getattr(config, "layer_types", None) or ())
    if (
        not model.is_backend_compatible()
        or getattr(model, "_is_stateful", False)
        or not layers <= {"full_attention", "sliding_attention"}
    ):
        return 0
    return min(getattr(config, "sliding_window", None) or float("inf"), rope_depth(config))


def rope_depth(config: Any) -> float:
    """LongRoPE rescales every position of a pass once one passes the length of pretraining."""
    depth, layers = float("inf"), getattr(config, "layer_types", None) or ()
    rope: dict[str, Any] = getattr(config, "rope_parameters", None) or {}
    for each in (rope, *filter(None, map(rope.get, layers))):
        if each.get("rope_type") == "longrope":
            depth = min(depth, each.get("original_max_position_embeddings", 0))
    return depth
