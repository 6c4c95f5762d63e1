"""The model hub: fetching a model's files ahead of a run, and whether that takes a token."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from .calls import SetupError
from .loading import source
from .secrets import Secrets
from .settings import ModelSettings

# What repositories hold beside the weights that vLLM and transformers read.
_UNREAD = [
    *("original/*", "onnx/*", "openvino/*", "coreml/*", "metal/*", "runs/*"),
    *("*.gguf", "*.onnx", "*.onnx_data", "*.h5", "*.msgpack", "*.ot", "*.tflite"),
]
_PICKLES = ["*.bin", "*.pt", "*.pth"]


def fetch(model: ModelSettings, folder: Path, env: Mapping[str, str]) -> Path:
    """Where the model's files lie, once they are all there. Raises `SetupError`."""
    if Path(where := source(model, folder)).is_absolute():
        return Path(where)
    api = _hub().HfApi(endpoint=env.get("HF_ENDPOINT"), token=env.get("HF_TOKEN"))
    # The hub's library looks for these in the process's environment alone.
    cache = env.get("HF_HUB_CACHE") or (f"{home}/hub" if (home := env.get("HF_HOME")) else None)
    try:
        files: list[str] = api.list_repo_files(where, revision=model.revision)
        safe = any(file.endswith(".safetensors") for file in files)
        unread = _UNREAD + _PICKLES if safe else _UNREAD
        options = {"revision": model.revision, "cache_dir": cache, "ignore_patterns": unread}
        return Path(api.snapshot_download(where, **options))
    except Exception as error:  # Its own, its HTTP client's and the disk's.
        said = Secrets([env.get("HF_TOKEN", "")]).hide(" ".join(str(error).split()))
        raise SetupError(f"could not fetch {model.id}: {said[:400]}") from None


def needs_token(model: ModelSettings, folder: Path, env: Mapping[str, str]) -> bool:
    """False for a folder, in offline mode, and for a model that the hub gives to anybody."""
    offline = env.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE")
    if offline or Path(source(model, folder)).is_absolute():
        return False
    try:
        hub = _hub()
        place = {"revision": model.revision, "endpoint": env.get("HF_ENDPOINT")}
        hub.get_hf_file_metadata(hub.hf_hub_url(model.id, "config.json", **place), token=False)
    except Exception:  # Refused or unanswered, it is not known to be public.
        return True
    return False


def _hub() -> Any:
    try:
        return import_module("huggingface_hub")
    except ImportError:
        raise SetupError("fetching weights needs: pip install huggingface-hub") from None
