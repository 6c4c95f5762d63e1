"""Speed against a real vLLM on a CPU, which the tests share."""

from .server import MODEL, provider_table, running

__all__ = ["MODEL", "provider_table", "running"]
