"""The `vllm` kind: a running vLLM server, or one that hustings starts for each model in turn."""

from .provider import VllmProvider as VllmProvider
